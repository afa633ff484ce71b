"""What is particular to workbooks and to the files of SAS, Stata and SPSS."""

import re

import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

from linbayes.core.errors import DataError
from linbayes.tables.open import open_table
from tests.support.shared_data import shared
from tests.tables.support import read, saved, select, simulated


def workbook(folder, **sheets):
    with xlsxwriter.Workbook(path := folder / "book.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def test_sheets_by_name_or_position(tmp_path):
    path = workbook(tmp_path, Empty=[], First=[["x", "y"], [1, 2]], Second=[["x", "y"], [3, 4]])
    assert [read(path, sheet=sheet)["x"] for sheet in (None, "Second", 3, "2")] == [[1], [3], [3], [1]]
    detected = open_table(path).detected
    assert (detected.sheet, detected.sheets) == ("First", ("Empty", "First", "Second"))
    for sheet, message in [("Secnd", "Did you mean 'Second'"), (0, "numbered from 1"), ("Empty", "is empty")]:
        with pytest.raises(DataError, match=message):
            read(path, sheet=sheet)


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        (
            [["x", "y"], [1 / 3, 1e-13], [2, "2.5"], [4, "NA"]],
            {},
            {"x": [1 / 3, 2, 4], "y": [1e-13, 2.5, None]},
        ),
        ([["x", "y"], [1.234, "1.234"], ["2,5", "3,5"]], {}, {"x": [1.234, 2.5], "y": [1234, 3.5]}),
        ([["x", "y"], [1, True], [2, False]], {}, {"x": [1, 2], "y": [1, 0]}),
        ([[1, 2], [3, 4]], {}, {"V1": [1, 3], "V2": [2, 4]}),
        ([["a", "b"], ["x", "y"], [1, 2]], {"skip_rows": 1}, {"x": [1], "y": [2]}),
        ([["land", 2019, 2020], ["A", 1, 2]], {}, {"land": ["A"], "2019": [1], "2020": [2]}),
        ([["a", "x"], ["u", 1], ["Total", 1]], {"skip_footer": 1}, {"a": ["u"], "x": [1]}),
    ],
)
def test_cells_of_a_sheet(rows, options, expected, tmp_path):
    assert read(workbook(tmp_path, Data=rows), **options) == expected


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (["z", "oops"], "'oops' in row 2001 (sheet row 2003) of book.xlsx"),
        (["Total", 5], "totals row at row 2001"),
    ],
)
def test_trouble_far_down_a_sheet(last, message, tmp_path):
    path = workbook(tmp_path, Data=[[], ["a", "x"], *([f"p{i}", i] for i in range(2000)), last])
    with pytest.raises(DataError, match=re.escape(message)):
        read(path, ["x"])


def test_an_old_workbook_whose_table_of_sectors_is_wiped(tmp_path):
    content = bytearray(saved(simulated(), "old.xls", tmp_path).read_bytes())
    start = 512 * (1 + int.from_bytes(content[76:80], "little"))
    content[start : start + 512] = bytes(512)
    with pytest.raises(DataError, match="damaged"):
        read(bytes(content))


def test_text_that_is_named_xls(tmp_path):
    (path := tmp_path / "export.xls").write_text("x\ty\n1\t2\n")
    assert read(path) == {"x": [1], "y": [2]}
    with pytest.raises(DataError, match="not a workbook"):
        read(path, sheet="Data")


@pytest.mark.parametrize(
    ("suffix", "code", "declaration"),
    [("sav", 9, {"missing_ranges": {"job": [9]}}), ("dta", "a", {"missing_user_values": {"job": ["a"]}})],
)
def test_labels_and_missing_codes(suffix, code, declaration, tmp_path):
    getattr(pyreadstat, f"write_{suffix}")(
        pd.DataFrame({"job": [1, 2, code]}),
        path := tmp_path / f"a.{suffix}",
        column_labels=["Kind of job"],
        variable_value_labels={"job": {1: "Clerk", 2: "Manager", code: "Refused"}},
        **declaration,
    )
    info = select(path).columns["job"]
    assert (info.kind, info.label) == ("number", "Kind of job")
    assert (info.value_labels[1], info.value_labels[2]) == ("Clerk", "Manager")
    assert read(path) == {"job": [1, 2, None]}


def test_the_sas_baseball_file_reads_whole():
    table = read(shared("baseball.sas7bdat"))
    assert {len(column) for column in table.values()} == {322}
    assert sum(salary is not None for salary in table["salary"]) == 263
    assert set(read(shared("baseball.csv"))["name"]) == set(table["name"]) - {"Rose, Pete"}


@pytest.mark.parametrize("name", ["cars.sas7bdat", "fitness.sas7bdat"])
def test_a_sas_file_that_is_cut_off(name):
    content = shared(f"files/{name}").read_bytes()
    with pytest.raises(DataError, match="cut off"):
        read(content[: len(content) * 2 // 3])
