"""What is particular to workbooks, and times as a sheet and its CSV export have them."""

import io
import zipfile

import pytest
import xlsxwriter
import xlwt

from linbayes.core.errors import DataError
from tests.tables.support import day, read, select


def xlsx(values, form, **options):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True} | options) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "x")
        sheet.write_column(1, 0, values, book.add_format({"num_format": form}))
    return out.getvalue()


def xls(values, form="General"):
    book, out = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("Data")
    for row, value in enumerate(["x", *values]):
        sheet.write(row, 0, value, xlwt.easyxf(num_format_str=form))
    book.save(out)
    return out.getvalue()


@pytest.mark.parametrize("save", [xlsx, xls, lambda *given: xlsx(*given, date_1904=True)])
@pytest.mark.parametrize(
    ("form", "days"),
    [
        ("h:mm", [0, 0.25, 0.75]),
        ("h:mm:ss", [1.5, 2.25]),
        ("[h]:mm:ss", [400.5, -0.5]),
        ("mm:ss.0", [0.001, 0.002]),
    ],
)
def test_times_and_durations_are_days(save, form, days):
    data = save([*days, "NA"], form)
    assert select(data).columns["x"].kind == "number"
    assert read(data)["x"] == pytest.approx([*days, None], abs=1e-12)


def test_early_dates_stay_dates():
    data = xlsx([456, 800], "yyyy-mm-dd")
    assert read(data)["x"] == [day(1901, 3, 31), day(1902, 3, 10)]


def test_durations_in_an_open_document_do_not_wrap():
    cells = ['office:value-type="string" office:string-value="x"'] + [
        f'office:value-type="time" office:time-value="{time}"' for time in ("PT01H30M00S", "PT36H00M00S")
    ]
    rows = "".join(f"<table:table-row><table:table-cell {cell}/></table:table-row>" for cell in cells)
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr(
            "content.xml", f'<office:body><table:table table:name="s">{rows}</table:table></office:body>'
        )
    assert read(out.getvalue()) == {"x": [1.5 / 24, 1.5]}


@pytest.mark.parametrize(
    ("cell", "hours"),
    [
        ("1:30:00", 1.5), ("27:15:00", 27.25), ("14:30:00", 14.5), ("2:30 PM", 14.5), ("12:15:00 am", 0.25),
        ("-0:30:00", -0.5), ("22:30.0", 0.375), ("1 days 03:00:00", 27), ("-1 day, 23:00:00", -1),
    ],
)  # fmt: skip
def test_typed_times_are_days(cell, hours):
    assert read(f"x;y\n{cell};1\n".encode())["x"] == [pytest.approx(hours / 24, rel=1e-12)]


def test_ratios_and_factors_of_times_stay_text():
    assert read(b"x,y\n1:10,1\n1:20,2\n1:40,3\n")["x"] == ["1:10", "1:20", "1:40"]
    assert read(xlsx([0.25, 0.5], "h:mm"), factors="x")["x"] == ["6:00:00", "12:00:00"]


@pytest.mark.parametrize("code_page", [1252, 1251, 932])
def test_a_declared_code_page_does_not_garble_unicode(code_page):
    record = b"\x42\x00\x02\x00"
    data = xls(["año", "Имя", "clay"])
    declared = data.replace(record + (1200).to_bytes(2, "little"), record + code_page.to_bytes(2, "little"))
    assert declared != data
    assert read(declared) == {"x": ["año", "Имя", "clay"]}


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!", "#DIV/0!"])
def test_error_cells_are_missing(error):
    out, changed = io.BytesIO(), io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1, 2, 3])
        sheet.write_column(0, 1, ["y", 4, 5])
        sheet.write_formula(3, 1, "=1/0", None, "#NUM!")
    with zipfile.ZipFile(out) as old, zipfile.ZipFile(changed, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#NUM!", error.encode()))
    assert read(changed.getvalue()) == {"x": [1, 2, 3], "y": [4, 5, None]}


def test_a_password_is_named_as_the_cause():
    locked = xls([1, 2]).replace(b"\xc1\x00\x02\x00\x00\x00", b"\x2f\x00\x02\x00\x01\x00")
    with pytest.raises(DataError, match="is locked by a password"):
        read(locked)


def test_a_stray_cell_among_times_is_refused():
    with pytest.raises(DataError, match="holds times, but has 'DNF' in row 3"):
        read(b"x,y\n1:30:00,1\n1:45:10,2\nDNF,3\n")


def test_a_time_that_could_be_in_hours_or_minutes_is_refused_among_others():
    with pytest.raises(DataError, match="holds times, but has '58:30' in row 2"):
        read(b"x,y\n1:01:05,1\n58:30,2\n1:02:00,3\n")


def test_stored_numbers_keep_every_digit():
    values = [1e-12, 0.1 + 0.2, 2.0000000001, 1.2345678901234e20, 100]
    assert read(xls(values))["x"] == values
