"""Files that are read in pieces: one file, a folder or a pattern."""

import gzip
import pickle
import re

import numpy as np
import polars as pl
import pytest

from linbayes.core.errors import DataError
from linbayes.core.threads import map_in_order
from linbayes.tables.open import open_table
from tests.tables.support import as_read, day, pieces_of, read, select, simulated, text_of, values_in

TABLE = simulated()
WRITERS = {
    "csv": lambda table, path: path.write_bytes(text_of(table).encode()),
    "csv.gz": lambda table, path: path.write_bytes(gzip.compress(text_of(table).encode())),
    "parquet": lambda table, path: pl.DataFrame(table).write_parquet(path),
}


def long_file(folder, cell, changes, rows=40_000):
    """Far more rows than the sample takes in. `changes` replaces some lines, by row number."""
    path = folder / "long.csv"
    lines = (changes.get(row, f"{row},{cell},padding to spread the rows") for row in range(1, rows + 1))
    path.write_bytes(("id,x,note\n" + "\n".join(lines) + "\n").encode("cp1252"))
    return path


@pytest.mark.parametrize("kind", WRITERS)
def test_a_folder_or_a_pattern_reads_in_natural_order(kind, tmp_path):
    for number in range(12):
        table = {name: values[5 * number : 5 * number + 5] for name, values in TABLE.items()}
        WRITERS[kind](dict(reversed(table.items())) if number else table, tmp_path / f"part-{number}.{kind}")
    (tmp_path / "_SUCCESS").touch()
    assert read(tmp_path) == read(f"{tmp_path}/*") == as_read(TABLE)
    assert len(open_table(tmp_path).paths) == 12
    *_, last = select(tmp_path).parts()
    assert re.fullmatch(rf"row 2 (\(line 3\) )?of part-11\.{kind}", last.read().origin.place(1))


@pytest.mark.parametrize("kind", WRITERS)
def test_parts_hold_no_data_and_can_be_sent_elsewhere(kind, tmp_path):
    x = np.random.default_rng(0).normal(size=20_000).tolist()
    WRITERS[kind]({"x": x, "g": ["a", "b"] * 10_000}, path := tmp_path / f"data.{kind}")
    with pieces_of(50_000):
        sent = [pickle.dumps(part) for part in select(path).parts()]
        batches = list(map_in_order(lambda message: pickle.loads(message).read(), sent))
        assert max(map(len, sent)) < 3000
        assert np.concatenate([batch.columns["x"] for batch in batches]).tolist() == x
        assert batches[-1].origin.row_numbers()[-1] == 20_000


@pytest.mark.parametrize("size", [97, 256, 1000])
@pytest.mark.parametrize("first", [True, False])
def test_line_breaks_in_cells_survive_any_cut(size, first):
    notes = [("plain", 'a "b"\n1,2\n3', "c,\nd")[i % 3] for i in range(200)]
    table = {"note": notes, "x": list(map(float, range(200)))}
    table = table if first else dict(reversed(table.items()))
    with pieces_of(size, polars=size > 100):
        assert read(text_of(table).encode()) == table


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,oops,a", "Column 'x' holds numbers, but has 'oops' in row 31234 (line 31236) of long.csv"),
        ("1,2", "Row 31234 (line 31236) of long.csv has too few fields"),
        ("1,2,a,b", "Row 31234 (line 31236) of long.csv has too many fields"),
        ('1,2,"a', "Row 31234 (line 31236) of long.csv has a quotation mark"),
    ],
)
def test_late_trouble_is_named_by_its_row_even_when_read_first(line, message, tmp_path):
    path = long_file(tmp_path, "1.5", {5: "5,1.5,a\n", 31_234: line})
    with pieces_of(200_000), pytest.raises(DataError, match=re.escape(message)):
        [part.read() for part in reversed(list(select(path, ["x"]).parts()))]


@pytest.mark.parametrize(
    ("cell", "late", "factors", "first", "found"),
    [
        ("", "rare", (), None, "rare"),
        ("", "2024-01-31", (), None, day(2024, 1, 31)),
        ("01/02/2024", "13/02/2024", (), day(2024, 2, 1), day(2024, 2, 13)),
        ("01/02/2024", "02/13/2024", (), day(2024, 1, 2), day(2024, 2, 13)),
        ('"1,234"', '"1,5"', (), 1.234, 1.5),
        ("1", "3+", ("x",), "1", "3+"),
        ("1", "01", ("x",), "1", "01"),
        ("1", " NA", (), 1, None),
        ("1", "2.5", (), 1, 2.5),
        ("a", "é", (), "a", "é"),
    ],
)
def test_one_late_cell_can_settle_a_column(cell, late, factors, first, found, tmp_path):
    path = long_file(tmp_path, cell, {31_234: f"1,{late},a"})
    with pieces_of(200_000):
        x = read(path, ["x"], factors)["x"]
    assert (len(x), x[0], x[31_233]) == (40_000, first, found)


@pytest.mark.parametrize("label", ["Total", ""])
def test_totals_below_a_long_file(label, tmp_path):
    path = long_file(tmp_path, "1", {40_000: f"{label},39999,"})
    with pieces_of(200_000):
        with pytest.raises(DataError, match=r"totals row at row 40000 \(line 40001\)"):
            select(path, ["x"])
        column_source = select(path, ["x"], skip_footer=1)
        assert values_in(column_source)["x"] == [1] * 39_999
        assert column_source.estimated_rows == pytest.approx(40_000, rel=0.05)


@pytest.mark.parametrize(
    ("kind", "second", "message"),
    [
        ("csv", {"y": [1.0], "z": [2.0]}, "a.csv has 'x', but b.csv does not"),
        ("parquet", {"y": [1.0]}, "a.parquet has 'x', but b.parquet does not"),
        ("csv", {"x": ["u"], "y": [1.0]}, "'u' in row 1 (line 2) of b.csv"),
        ("parquet", {"x": ["u"], "y": [1.0]}, "numbers in a.parquet, but text in b.parquet"),
    ],
)
def test_files_that_disagree(kind, second, message, tmp_path):
    WRITERS[kind]({"x": [1.0, 2.0], "y": [3.0, 4.0]}, tmp_path / f"a.{kind}")
    WRITERS[kind](second, tmp_path / f"b.{kind}")
    with pytest.raises(DataError, match=re.escape(message)):
        read(tmp_path)
    assert read(tmp_path, ["y"]) == {"y": [3, 4, 1]}


@pytest.mark.parametrize("cell", ["20240131", "20240131.0", "020240131"])
def test_a_number_is_a_date_or_not_whatever_the_size_of_the_file(cell):
    content = ("x,y\n" + f"{cell},1\n" * 20).encode()
    with pieces_of(50, polars=False):
        streamed = read(content)
    assert streamed == read(content) == {"x": [day(2024, 1, 31)] * 20, "y": [1] * 20}


def test_files_with_different_decimal_marks_or_formats(tmp_path):
    (tmp_path / "a.csv").write_text("x;y\n1.5;1.234\n")
    (tmp_path / "b.csv").write_text("x;y\n1,5;1.234\n")
    with pytest.raises(DataError, match=r"b\.csv has decimal commas"):
        read(tmp_path, ["y"])
    WRITERS["parquet"]({"x": [1.0]}, tmp_path / "c.parquet")
    with pytest.raises(DataError, match="all delimited text or all Parquet"):
        read(tmp_path)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_file_with_no_rows_or_no_values_among_others(kind, tmp_path):
    for name, x, g in [("a", [], []), ("b", [1.0], [None]), ("c", [2.0], ["u"])]:
        WRITERS[kind]({"x": x, "g": g}, tmp_path / f"{name}.{kind}")
    assert read(tmp_path) == {"x": [1, 2], "g": [None, "u"]}


@pytest.mark.parametrize("kind", ["csv.gz", "parquet"])
@pytest.mark.parametrize("damage", [lambda data: data[:-20], lambda data: data[:4] + bytes(200) + data[204:]])
def test_a_damaged_file_is_named(kind, damage, tmp_path):
    for name in "ab":
        WRITERS[kind](TABLE, path := tmp_path / f"{name}.{kind}")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(DataError, match=re.escape(path.name)):
        read(tmp_path)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_file_that_changes_between_passes(kind, tmp_path):
    WRITERS[kind](TABLE, path := tmp_path / f"a.{kind}")
    with pieces_of(500):
        column_source = select(path)
        WRITERS[kind](simulated(30), path)
        with pytest.raises(DataError, match="changed while it was being read"):
            values_in(column_source)


def test_partition_folders_give_columns(tmp_path):
    pl.DataFrame({"g": ["a b", "a b", "c"], "x": [1, 2, 3]}).to_pandas().to_parquet(
        tmp_path, partition_cols=["g"]
    )
    assert read(tmp_path) == {"x": [1, 2, 3], "g": ["a b", "a b", "c"]}


@pytest.mark.parametrize("keys", [["1.1", "1.10", "1.2"], ["01", "02", "10"]])
def test_partition_keys_that_are_codes_stay_apart(keys, tmp_path):
    pl.DataFrame({"g": keys, "x": [1, 2, 3]}).to_pandas().to_parquet(tmp_path, partition_cols=["g"])
    assert sorted(read(tmp_path, factors="g")["g"]) == keys


def test_parquet_names_are_not_patterns_and_an_index_is_not_data(tmp_path):
    import pandas as pd

    pd.DataFrame({"*": [1, 2, 3], "^a.*$": [4, 5, 6], "ab": [7, 8, 9]}, index=[5, 9, 2]).to_parquet(
        tmp_path / "a[1].parquet"
    )
    assert read(tmp_path / "a[1].parquet") == {"*": [1, 2, 3], "^a.*$": [4, 5, 6], "ab": [7, 8, 9]}


@pytest.mark.parametrize("by_arrow", [True, False])
def test_parquet_pieces_follow_the_row_groups(by_arrow, tmp_path, monkeypatch):
    monkeypatch.setattr("linbayes.tables.opened.PART_VALUES", 10_000)
    frame, path = pl.DataFrame({"x": np.arange(30_000.0)}), tmp_path / "a.parquet"
    frame.write_parquet(path, row_group_size=3000, use_pyarrow=by_arrow)
    assert [part.read().size for part in select(path).parts()] == [9000, 9000, 9000, 3000]
    assert read(path)["x"] == frame["x"].to_list()


def test_a_large_row_group_is_read_a_few_columns_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr("linbayes.tables.formats.parquet._VALUES_AT_ONCE", 130)
    WRITERS["parquet"](TABLE, path := tmp_path / "a.parquet")
    assert read(path) == as_read(TABLE)


def test_a_lazy_frame_is_streamed_and_only_in_its_used_columns(monkeypatch):
    monkeypatch.setattr("linbayes.tables.opened.PART_VALUES", 10_000)
    frame = pl.LazyFrame({"x": np.arange(30_000), "g": ["u"] * 29_999 + ["v"]})
    frame = frame.with_columns(broken=pl.col("g").cast(pl.Int64))
    assert len(list(select(frame, ["x", "g"]).parts())) > 1
    assert read(frame, ["x", "g"]) == {"x": list(range(30_000)), "g": ["u"] * 29_999 + ["v"]}
    assert read(frame.filter(pl.col("x") < 0), ["x", "g"]) == {"x": [], "g": []}
    with pytest.raises(DataError, match="query failed"):
        read(frame, ["broken"])
