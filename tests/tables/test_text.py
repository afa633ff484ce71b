"""Layouts of delimited text, and the messages for files that are ambiguous or broken."""

import io
import re
from contextlib import nullcontext

import pytest

from linbayes.core.errors import DataError, LinbayesError
from linbayes.request.reading import Reading
from linbayes.tables.batch import Detected
from linbayes.tables.open import open_table
from tests.tables.support import day, pieces_of, read, select

XY = {"x": [1, 3], "y": [2, 4]}
V = {"V1": [1, 3, 5], "V2": [2, 4, 6]}
SIX = "".join(f"p{i},{i},{i * i}\n" for i in range(1, 7))


@pytest.fixture(params=["python", "polars"], autouse=True)
def _either_reader(request):
    with pieces_of(1 << 20) if request.param == "polars" else nullcontext():
        yield


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("x\n1\n2\n", {}, {"x": [1, 2]}),
        ("x\n1,5\n2,25\n", {}, {"x": [1.5, 2.25]}),
        ("city\nNew York\nSan Jose\n", {}, {"city": ["New York", "San Jose"]}),
        ("x\n1 234\n2 500\n", {}, {"x": [1234, 2500]}),
        ("a,b\nu,v\nw,v\n", {}, {"a": ["u", "w"], "b": ["v", "v"]}),
        ("u,v\nw,v\nu,z\n", {}, {"V1": ["u", "w", "u"], "V2": ["v", "v", "z"]}),
        ("1,2\n3,4\n5,6\n", {}, V),
        ("1,2\n3,4\n5,6\n", {"header": False}, V),
        ("A title\n1;2\n3;4\n5;6\n", {}, V),
        ("Ann,2\nBob,4\n", {}, {"V1": ["Ann", "Bob"], "V2": [2, 4]}),
        ("Ann,NA\nBob,4\nCy,5\n", {}, {"V1": ["Ann", "Bob", "Cy"], "V2": [None, 4, 5]}),
        (
            "Ann,,\nBob,4,1\nCy,5,2\n",
            {"header": False},
            {"V1": ["Ann", "Bob", "Cy"], "V2": [None, 4, 5], "V3": [None, 1, 2]},
        ),
        (
            "1,,,\n2,3,4,5\n6,7,8,9\n",
            {},
            {"V1": [1, 2, 6], "V2": [None, 3, 7], "V3": [None, 4, 8], "V4": [None, 5, 9]},
        ),
        ("1,5;2,5\n3,5;4,5\n", {}, {"V1": [1.5, 3.5], "V2": [2.5, 4.5]}),
        ("1,2\n3,4\n", {"header": True}, {"1": [3], "2": [4]}),
        ("land,2019,2020\nA,1.5,2\nB,3,4\n", {}, {"land": ["A", "B"], "2019": [1.5, 3], "2020": [2, 4]}),
        ("y,1,2\n5.5,1.2,3.4\n6.5,1.3,3.1\n", {}, {"y": [5.5, 6.5], "1": [1.2, 1.3], "2": [3.4, 3.1]}),
        ("# x y\n1 2\n3 4\n", {}, XY),
        ("# x,y\n1,2\n3,4\n", {}, XY),
        ("# x y\n0 1\n1 2.5\n", {}, {"x": [0, 1], "y": [1, 2.5]}),
        ("#,y\n1,2\n3,4\n", {}, {"#": [1, 3], "y": [2, 4]}),
        ("# of cars,y\n1,2\n3,4\n", {}, {"# of cars": [1, 3], "y": [2, 4]}),
        ("Author,Ann\n\nx,y\n1,2\n3,4\n", {}, XY),
        ("Our counts\n\nx,y\n1,2\n3,4\n", {}, XY),
        ("Our counts\n\ndays\n1\n2\n", {}, {"days": [1, 2]}),
        ("x,y\nE,1\nS,2\n\nN,3\n", {}, {"x": ["E", "S", "N"], "y": [1, 2, 3]}),
        ("Rows,2\n\nx,y\n1,2\n3,4\n", {}, XY),
        ("Before,Before\nx,y\n1,2\n3,4\n", {}, XY),
        ("a,b\nx,y\n1,2\n3,4\n", {"skip_rows": 1}, XY),
        ("x,y\n1,2\n3,4\nSource: us\n\n", {"skip_footer": 1}, XY),
        ("x:y\n1:2\n3:4\n", {"separator": ":"}, XY),
        ("x\ty\n1\t2\n3\t4\n", {"separator": "tab"}, XY),
        ("```csv\nx,y\n1,2\n3,4\n```\n", {}, XY),
        ("x,y\n1,2\n3,4\n\x1a", {}, XY),
        (",x,y\n0,1,2\n0,3,4\n", {}, {"V1": [0, 0]} | XY),
        ("x,y\nMazda,1,2\nFiat,3,4\n", {"header": True}, {"V1": ["Mazda", "Fiat"]} | XY),
        ("x\ty\nMazda\t1\t2\nFiat\t3\t4\n", {}, {"V1": ["Mazda", "Fiat"]} | XY),
        ("0,1\n1.5,2\n3,4.5\n", {"header": True}, {"0": [1.5, 3], "1": [2, 4.5]}),
        ("0,1\n1,0\n0,0\n1,1\n", {}, {"V1": [0, 1, 0, 1], "V2": [1, 0, 0, 1]}),
        ("t,x,y\nUTC,m s-1,1\n1970-01-02,1,2\n1970-01-03,3,4\n", {}, {"t": [1, 2]} | XY),
        ("t,x,y\nlocal,knots,1\n1970-01-02,1,2\n1970-01-03,3,4\n", {}, {"t": [1, 2]} | XY),
        ("t,x,y\nUTC,1,1\n1970-01-02,1,2\n1970-01-03,3,4\n", {}, {"t": [1, 2]} | XY),
        ("Smith lab, Boston\nMarch run, final\n1,2\n3,4\n5,6\n", {"skip_rows": 2}, V),
        ("x,y\n1,01\n01,02\n2,02\n", {"factors": "xy"}, {"x": ["1", "01", "2"], "y": [1, 2, 2]}),
        ("x,y\n01,1\n001,01\n", {"factors": "x"}, {"x": ["01", "001"], "y": [1, 1]}),
        ("x,,y\n1,a,2\n3,b,4\n", {}, {"x": [1, 3], "V2": ["a", "b"], "y": [2, 4]}),
        ("x,y,z\n1,2,\n3,4,\n", {}, XY | {"z": [None, None]}),
        ('a,y\n"two\nlines",2\n"say ""hi""",4\n', {}, {"a": ["two\nlines", 'say "hi"'], "y": [2, 4]}),
        ('a,y\n"u"" ,v" ,2\nw,4\n', {}, {"a": ['u" ,v', "w"], "y": [2, 4]}),
        ("a,y\n5'10\",2\n6'1\",4\n", {}, {"a": ["5'10\"", "6'1\""], "y": [2, 4]}),
        ('a,y\n"Bud" Smith,2\nAl,4\n', {}, {"a": ["Bud Smith", "Al"], "y": [2, 4]}),
        ("a,y\nu|v;w,2\nw|u;v,4\n", {}, {"a": ["u|v;w", "w|u;v"], "y": [2, 4]}),
        (
            "x,y\n-99,a\n-99.0,?\n3,b\n",
            {"missing": ("-99", "?")},
            {"x": [None, None, 3], "y": ["a", None, "b"]},
        ),
        ("x,y\n1,TRUE\n2,false\n3,NA\n", {}, {"x": [1, 2, 3], "y": [1, 0, None]}),
        ("x,y\n1,1_2\n2,3_4\n", {}, {"x": [1, 2], "y": ["1_2", "3_4"]}),
        ("x,y\n1,12%\n2,0\n3,7.5 %\n", {}, {"x": [1, 2, 3], "y": [12, 0, 7.5]}),
        ("x,y\n1,e\u0301\n2, é\n", {}, {"x": [1, 2], "y": ["é", "é"]}),
        ('x,y\n"1,234",1\n"1,234,567",2\n', {}, {"x": [1234, 1234567], "y": [1, 2]}),
        ('x,y\n"1,234",0.5\n12,2\n', {}, {"x": [1234, 12], "y": [0.5, 2]}),
        ('x,y\n"1,234",1\n12,2\n', {"decimal": ","}, {"x": [1.234, 12], "y": [1, 2]}),
        ('x,y\n"1,234",1\n12,2\n', {"decimal": "."}, {"x": [1234, 12], "y": [1, 2]}),
        ("x,y\n1.234,1\n12,2\n", {}, {"x": [1.234, 12], "y": [1, 2]}),
        ("x;y\n1.234;0,5\n12;2\n", {}, {"x": [1234, 12], "y": [0.5, 2]}),
        ("x;y\n1.234;0.5\n12;2\n", {}, {"x": [1.234, 12], "y": [0.5, 2]}),
        ("x,y\n01/02/2024,1\n", {"date_order": "dmy"}, {"x": [day(2024, 2, 1)], "y": [1]}),
        ("x,y\n01/02/2024,1\n", {"date_order": "mdy"}, {"x": [day(2024, 1, 2)], "y": [1]}),
        ("x,y\n01/02/24,1\n", {"date_order": "ymd"}, {"x": [day(2001, 2, 24)], "y": [1]}),
        ("x,y\n2008/09,1\n2009/10,2\n", {}, {"x": ["2008/09", "2009/10"], "y": [1, 2]}),
        ("x,y\n20240131,1\n20240132,2\n", {}, {"x": [20240131, 20240132], "y": [1, 2]}),
        ("x,y\n20240131,1\n0,2\n", {"missing": "0"}, {"x": [day(2024, 1, 31), None], "y": [1, 2]}),
        ("x,y\n20240131,2024Q1\n", {"date_order": "none"}, {"x": [20240131], "y": ["2024Q1"]}),
        ("x,y\n20240131,2024Q1\n", {"factors": "xy"}, {"x": [20240131], "y": ["2024Q1"]}),
        ("x,y\n#DIV/0!,1\n2,#VALUE!\n", {}, {"x": [None, 2], "y": [1, None]}),
        ("x,y\n–1.5,#NULL!\n2,3\n", {}, {"x": [-1.5, 2], "y": [None, 3]}),
        (",x\n1.5,2\n2.5,3\n", {}, {"V1": [1.5, 2.5], "x": [2, 3]}),
        ("x,y\n1.2.10,1\n1.3.11,2\n", {}, {"x": ["1.2.10", "1.3.11"], "y": [1, 2]}),
    ],
)
def test_layouts(text, options, expected):
    assert read(text.encode(), **options) == expected


@pytest.mark.parametrize(
    ("cell", "hours"),
    [
        ("2024-01-31T06:00:00Z", 6),
        ("2024-01-31 06:00:00.000", 6),
        ("2024-01-31T08:00+02:00", 6),
        ("1/31/2024 6:00 PM", 18),
        ("1/31/2024 12:00 AM", 0),
        ("31JAN2024:12:00:00", 12),
        ("Wednesday 31st January 2024", 0),
        ("2024-01", -30 * 24),
    ],
)
def test_times_are_fractions_of_a_day(cell, hours):
    assert read(f"x,y\n{cell},1\n".encode())["x"] == [day(2024, 1, 31) + hours / 24]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (
            ["20240401", "2024Q2", "2024-q2", "Q2 2024", "2024m4", "2024M04", "2024 Apr", "2024-W14"],
            (2024, 4, 1),
        ),
        (
            ["3 août 2024", "3. Aug. 2024", "3 de agosto de 2024", "03-ago-24", "3 augustus 2024"],
            (2024, 8, 3),
        ),
        (["15-Mar-55", "15. März 1955", "15MAR55"], (1955, 3, 15)),
    ],
)
def test_other_spellings_of_a_date(cells, expected):
    for cell in cells:
        assert read(f"x,y\n{cell},1\n".encode())["x"] == [day(*expected)], cell


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("x,y\n", "a header but no rows"),
        (
            "a,x,y\n" + SIX + "p,1\n" + SIX,
            "Row 7 (line 8) of the data has too few fields: 2 where the table has 3",
        ),
        ("a,x,y\n" + SIX + "\np,1,2,3\n" + SIX, "Row 7 (line 9) of the data has too many fields: 4"),
        ("a,x,y\np,1\n" + SIX, "Row 1 (line 2) of the data has too few fields"),
        ("a,x,y\np,1,2,3\n" + SIX, "Row 1 (line 2) of the data has too many fields"),
        ("a,x,y\n" + SIX + "p,1,5,\n" + SIX, "Row 7 (line 8) of the data has too many fields"),
        ("a,x,y\n" + SIX + "p,1\np,1,2,3\n", "too few fields"),
        ("x,y\n1,2\n3,4,5\n", "Row 2 (line 3) of the data has too many fields"),
        ("x,y\n1,5,2\n1,25,3\n7,5,4\n", "Line 1 of the data has 2 fields, but the rows below it have 3"),
        ("0,1\n1.5,2.5\n3.5,4.5\n", "--header or --no-header"),
        ("0,1\n12,25\n31,40\n", "--header or --no-header"),
        ("0,1,2\n1,0,2\n0,1,2\n", "--header or --no-header"),
        ("name,1,2,3\nAnn,4,2,3\nBob,1,5,3\n", "starts with 'name, 1, 2, 3'"),
        ("Smith lab, Boston\nMarch run, final\n1,2\n3,4\n5,6\n", "--skip-rows 2"),
        ("Plant growth data\nCollected by Smith\n1 2 4\n3 4 5\n5 6 7\n", "--skip-rows 2"),
        ("x,y\nMazda,1,2\nFiat,3,4\n", "If they start with R's row names, give --header"),
        ("id\tx\n1\t5\t2\n2\t7\t4\n", "Line 1 of the data has 2 fields, but the rows below it have 3"),
        ("a,b,c,d\n1,2\n3,4\n5,6\n", "too few fields"),
        ("a,x,y\n" + SIX + "p7,", "may be cut off"),
        ("a,x,y\n" + SIX + '"p,1,2\n' + SIX + '"q,1,2\n', "Row 7 (line 8) of the data has a quotation mark"),
        ("a,x,y\n" + SIX + "p,oops,2\n", "Column 'x' holds numbers, but has 'oops' in row 7 (line 8)"),
        ("a,x,y\n" + SIX + "p,\x1b[31m,2\n", r"'\x1b[31m'"),
        ("a,x,y\np,absent,absent\n" + SIX, "say so with --header-rows 2"),
        (
            "a,x,y\n" + SIX + "Total,21,91\n",
            "totals row at row 7 (line 8) of the data: it is labelled 'Total'",
        ),
        ("a,x,y\n" + SIX + "Mean,3.5,15\nSD,1,2\n", "--skip-footer 2"),
        ("a,x,y\n" + SIX + ",21,91\n", "holds the sums of the rows above"),
        ("a,x,y\n" + SIX + "All,21.01,91.1\n", "holds the sums of the rows above"),
        ("a,x,y\n" + SIX + ",21,91\nSource: us,,\n", "--skip-footer 2"),
        ("a,x,y\nWorld,21,91\n" + SIX, "row 1 (line 2) of the data: it holds the sums of the rows below"),
        (
            f"a,x,y\n{SIX}East,21,91\nq,7,1\nr,8,2\nWest,15,3\n",
            "row 7 (line 8) of the data: it holds the sums",
        ),
        ("x,y\n" + "1,-\n" * 30 + "2,5.5\n3,6.5\n", "holds numbers, but has '-' in row 1"),
        ("y,2,1\n5.5,1.2,3.4\n6.5,1.3,3.1\n", "--header"),
        ("x,y\n15-Jan-38,1\n15-Jan-43,2\n", "two-digit years 38 and 43"),
        ("x,y\n" + "".join(f"Jan-{i:02},1\n" for i in range(30)), "could be a day or a year"),
        ("x,y\n" + "".join(f"USD {i}.50,1\n" for i in range(30)), "has 'USD 0.50' in row 1"),
        (
            'x,y\n"1,234",1\n12,2\n',
            "'1,234' in row 1 (line 2) of the data, which is ambiguous: it could be 1234 or 1.234",
        ),
        ("x;y\n1.234;1\n12;2\n", "it could be 1.234 or 1234"),
        ("x;y\n1,5;1\n2,5;2\n3.5;3\n", "has '3.5' in row 3"),
        ("x,y\n12%,1\n15%,2\n0.3,3\n", "has '0.3' in row 3"),
        ("x,y\n01/02/2024,1\n03/04/2024,2\n", "--date-order"),
        ("x,y\n13/02/2024,1\n14/02/2024,1\n02/13/2024,2\n", "holds dates, but has '02/13/2024' in row 3"),
        ("x,y\n2024-02-28,1\n2024-02-30,2\n", "holds dates, but has '2024-02-30' in row 2"),
        ("x,y\n" + "".join(f"{i}.5 kg,1\n" for i in range(30)), "has '0.5 kg' in row 1"),
        ("x,y\n" + "<1,1\n" * 30 + "".join(f"{i}.5,1\n" for i in range(9)), "has '<1' in row 1"),
        ("x,y,x\n1,2,3\n", "The name 'x' is repeated in the data, as columns 1 and 3"),
        ("<!DOCTYPE html><html>", "a web page"),
        ('[{"x": 1}]', "JSON"),
        ("".join(map(chr, range(1, 128))), "If it is text"),
        ("x\0,\0y\0\n\x001\0,\x002\0", "--encoding"),
    ],
)
def test_the_message_names_the_cause(text, message):
    with pytest.raises(DataError, match=re.escape(message)):
        read(text.encode())


def test_trouble_in_an_unused_column_is_no_trouble():
    text = b'x,a,a,b,c,d,y\n1,1,1,oops,"1,234",01/02/2024,2\n3,2,2,5,7,03/04/2024,4\n'
    assert read(text, ["x", "y"]) == XY


def test_text_of_an_unknown_encoding_in_an_unused_column_is_no_trouble():
    assert read("x,町,y\n1,東京、大阪,2\n3,京都,4\n".encode("shift_jis"), ["x", "y"]) == XY


def test_a_totals_row_can_be_left_out_or_kept():
    text = f"a,x,y\n{SIX}Total,21,91\n".encode()
    assert read(text, skip_footer=1)["x"] == [1, 2, 3, 4, 5, 6]
    assert read(text, skip_footer=0)["x"] == [1, 2, 3, 4, 5, 6, 21]


@pytest.mark.parametrize("levels", ["Total Shell Total", "Good Poor Good Poor Good Average"])
def test_a_level_is_not_taken_for_totals(levels):
    text = "a,x\n" + "".join(f"{level},1\n" for level in levels.split())
    assert read(text.encode())["a"] == levels.split()


def test_a_mix_is_text_where_a_factor_is_wanted():
    text = b"x,y\n1,1\n2,2\n3+,3\n"
    assert read(text, factors={"x", "y"}) == {"x": ["1", "2", "3+"], "y": [1, 2, 3]}


@pytest.mark.parametrize("encoding", ["cp1251", "shift_jis", "utf-16-le", "utf-32"])
def test_any_encoding_can_be_named(encoding):
    assert read("Имя,y\nДа,2\n".encode(encoding), encoding=encoding) == {"Имя": ["Да"], "y": [2]}


def test_a_wrong_encoding_is_refused():
    with pytest.raises(DataError, match="is not utf-8 text"):
        read("é,y\n1,2\n".encode("cp1252"), encoding="utf-8")


def test_what_was_detected_is_on_record():
    table = open_table(io.BytesIO("Titre\né;y\n1,5;2\n3;4\n".encode("cp1252")))
    assert table.detected == Detected("text", ";", ",", True, 1, "cp1252", header_rows=1)


def test_an_unknown_column_gets_the_nearest_name():
    with pytest.raises(DataError, match="Did you mean 'height'"):
        select(b"height,y\n1,2\n", ["hieght"])


@pytest.mark.parametrize(
    "option",
    [
        {"separator": "ab"}, {"separator": '"'}, {"decimal": ";"}, {"skip_rows": -1}, {"skip_footer": 1.5},
        {"encoding": "nothing"}, {"encoding": "hex"}, {"date_order": "dym"}, {"header": "no"}, {"sheet": 1.5},
    ],
)  # fmt: skip
def test_a_bad_option_is_refused_by_name(option):
    with pytest.raises(LinbayesError, match=next(iter(option))):
        Reading(**option)
