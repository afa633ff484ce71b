"""However a table was saved, it reads back the same, with no options given."""

import gzip

import pytest

from linbayes.core.errors import DataError
from tests.tables.support import (
    BINARY_WAYS,
    TEXT_WAYS,
    WAYS,
    as_read,
    pieces_of,
    read,
    saved,
    select,
    simulated,
)

TABLE = simulated()


def expected(way):
    row_names = {"V1": list(range(1, 61))} if way.startswith("write.") else {}
    return row_names | as_read(TABLE)


@pytest.mark.parametrize("way", WAYS)
def test_it_reads_back(way, tmp_path):
    assert read(saved(TABLE, way, tmp_path)) == expected(way)


@pytest.mark.parametrize("size", [900, 1 << 20])
@pytest.mark.parametrize("way", TEXT_WAYS)
def test_it_reads_back_by_the_paths_of_large_files(way, size, tmp_path):
    with pieces_of(size):
        assert read(saved(TABLE, way, tmp_path)) == expected(way)


@pytest.mark.parametrize("way", BINARY_WAYS)
def test_the_format_is_known_without_a_name_and_through_gzip(way, tmp_path):
    assert read(gzip.compress(saved(TABLE, way, tmp_path).read_bytes())) == as_read(TABLE)


@pytest.mark.parametrize("way", ["plain", "gzip", *BINARY_WAYS])
def test_no_columns_still_gives_the_rows(way, tmp_path):
    assert sum(part.read().size for part in select(saved(TABLE, way, tmp_path), []).parts()) == 60


@pytest.mark.parametrize("way", ["plain", "gzip", "utf-16", *BINARY_WAYS])
@pytest.mark.parametrize("share", [0, 0.1, 0.7])
def test_a_file_that_is_cut_off_is_refused_by_name(way, share, tmp_path):
    path = saved(TABLE, way, tmp_path)
    content = path.read_bytes()
    end = int(share * len(content)) | (way == "utf-16" and share > 0)
    path.write_bytes(content[: content.rfind(b"Person", 0, end) + 12 if way == "plain" and share else end])
    with pytest.raises(DataError, match=r"empty|cut off") as refusal:
        read(path)
    assert path.name in str(refusal.value)


@pytest.mark.parametrize(
    ("way", "note"),
    [
        ("plain", None),
        ("crlf", None),
        ("plain.xlsx", None),
        ("decimal commas", "Read data.csv with semicolons between fields; decimal commas."),
        ("windows-1252", "Read data.csv with Windows-1252 text."),
        ("titles", "Read data.csv with 3 lines skipped at the top."),
        ("write.csv", "Read data.csv with row names as 'V1'."),
        ("dates as %m/%d/%Y", "Read data.csv with dates with month first in 'hired'."),
        ("titles.xlsx", "Read titles.xlsx with sheet 'Data', one of 2; 3 rows skipped at the top."),
    ],
)
def test_one_line_says_what_was_not_plain(way, note, tmp_path):
    assert select(saved(TABLE, way, tmp_path)).note == note
