"""R's own files, which r_files/make.R wrote."""

from pathlib import Path

import pytest

from linbayes.core.errors import DataError
from linbayes.request.reading import Reading
from linbayes.tables.open import open_table
from tests.tables.support import day, read, select

FILES = Path(__file__).parent / "r_files"
PEOPLE = {
    "y": [1.5, None, 3, None],
    "count": [1, 2, None, 4],
    "serial": [1, 2, 3, 4],
    "smoker": [1, None, 0, 1],
    "town": ["Zürich", None, "Genève", "NA"],
    "dose": ["low", "high", None, "placebo"],
    "grade": ["3", "1", "1", "2"],
    "born": [day(2024, 1, 31), None, day(1950, 6, 1), 1],
    "seen": [day(2024, 1, 31) + 0.5, None, None, None],
    "wait": [1.5, 0.25, None, 10],
    "scaled": [0, 0.5, 1, 1.5],
}


@pytest.mark.parametrize("name", ["people.rds", "people_version_2.rds", "people_ascii.rds", "people.rda"])
def test_a_data_frame_however_it_was_saved(name):
    content = (FILES / name).read_bytes()
    assert read(content, PEOPLE) == PEOPLE
    columns = select(content, PEOPLE).columns
    assert [columns[name].kind for name in ("smoker", "born", "seen", "wait")] == [
        "boolean",
        "date",
        "date",
        "number",
    ]
    assert columns["dose"].level_order == ("placebo", "low", "unused", "high")
    assert columns["grade"].level_order == ("3", "2", "1")


@pytest.mark.parametrize(("name", "message"), [("nested", "type 'list'"), ("wide", "type 'matrix'")])
def test_a_column_that_is_not_a_vector_is_refused_only_when_used(name, message):
    with pytest.raises(DataError, match=message):
        read(FILES / "people.rds", [name])


def test_a_tibble_with_labels_and_missing_codes():
    assert read(FILES / "tibble.rds", factors=["id"]) == {
        "job": [1, 2, None],
        "age": [40, None, None],
        "sex": ["f", "m", "f"],
        "start": [0.25, 1.5, None],
        "id": [str(2**60 + 1), str(2**60 + 2), None],
    }
    columns = select(FILES / "tibble.rds").columns
    assert (columns["job"].label, columns["job"].value_labels[2]) == ("Kind of job", "Manager")
    assert columns["sex"].value_labels == {"f": "Female", "m": "Male"}


def test_the_tables_of_a_workspace_are_chosen_by_name_or_position():
    path = FILES / "workspace.RData"
    with pytest.raises(
        DataError, match=r"3 tables: 'named', 'grid' and 'splits\$train'. Choose one with --sheet"
    ):
        open_table(path)
    assert read(path, sheet="grid") == {"a": [1, 2, 3], "b": [4, 5, 6]}
    assert read(path, sheet=3) == {"x": [7]}
    assert read(path, sheet="named") == {"V1": ["first", "second"], "x": [1, 2], "y": [3, 5]}
    assert open_table(path, Reading(sheet="named")).detected.row_names == "V1"
    with pytest.raises(DataError, match="Did you mean 'grid'"):
        read(path, sheet="gird")


def test_files_without_a_whole_table():
    with pytest.raises(DataError, match="holds no data frame"):
        read(FILES / "model.rds")
    with pytest.raises(DataError, match="such as a glm or a function"):
        read(FILES / "with_glm.RData")
    for name in "people.rds", "people.rda", "people_version_2.rds", "people_ascii.rds":
        with pytest.raises(DataError, match="cut off"):
            read((FILES / name).read_bytes()[:300])
