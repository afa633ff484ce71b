"""Rows to predict: read as the fitted ones were, one for one, with their own cells on hand."""

import io
import json
from contextlib import nullcontext
from datetime import date

import numpy as np
import polars as pl
import pyreadstat
import pytest

from linbayes.core.errors import DataError
from linbayes.core.notation import ColumnFormat, Notation
from linbayes.core.records import as_json, rebuilt
from linbayes.request.reading import Reading
from linbayes.tables.open import open_table, with_empty_rows
from linbayes.tables.verbatim import verbatim_chunks
from tests.tables.support import day, pieces_of, read, select, values_in
from tests.tables.test_finding_the_table import as_sheet

GERMAN = "x;y\n2.813;26,86\n875;8,22\n"
ENGLISH = "x,y\n2.813,26.86\n875,8.22\n"
PERCENT = "x,y\n12%,1\n7.5%,2\n"


@pytest.fixture(params=[None, 1 << 20, 4], ids=["python", "polars", "streamed"], autouse=True)
def _every_reader(request):
    with pieces_of(request.param) if request.param else nullcontext():
        yield


def after(old, new, encoding="utf-8", **options):
    record = as_json(select(old.encode(encoding), **options).notation)
    earlier = rebuilt(Notation, json.loads(json.dumps(record)))
    return read(new.encode() if isinstance(new, str) else new, ["x"], earlier=earlier)["x"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (GERMAN, "x\n1.500\n800\n", [1500, 800]),
        (GERMAN, "x;z\n1,500;a\n800;b\n", [1.5, 800]),
        (GERMAN, "x\n1.500\n0.25\n", [1.5, 0.25]),
        (GERMAN, "x,z\n1.500,0.25\n2,3\n", [1.5, 2]),
        (GERMAN, {"x": [1.5]}, [1.5]),
        (ENGLISH, 'x,z\n"1,500",a\n800,b\n', [1500, 800]),
        ('x,y\n"1,234.5",1\n', "x\n1,500\n800\n", [1500, 800]),
        (ENGLISH, "x;z\n1.500;a\n800;b\n", [1.5, 800]),
        (ENGLISH, "x\n1,500\n0,25\n", [1.5, 0.25]),
        (PERCENT, "x\n3%\n0\n", [3, 0]),
        (PERCENT, {"x": [3]}, [3]),
        (PERCENT, {"x": ["0.5%"]}, [0.5]),
        ("x,y\n0.2%,1\n0.7%,2\n", {"x": [0.5]}, [0.5]),
        ("x,y\n$5,1\n$6,2\n", "x\n7\n", [7]),
        ("x,y\n13/02/2024,1\n", "x\n01/02/2024\n", [day(2024, 2, 1)]),
        ("x,y\n02/13/2024,1\n", "x\n01/02/2024\n", [day(2024, 1, 2)]),
        ("x,y\n02/13/2024,1\n", "x\n01/02/2024\n13/02/2024\n", [day(2024, 2, 1), day(2024, 2, 13)]),
        ("x,y\n20240131,1\n35000000,2\n", "x\n20240131\n", [20240131]),
        ("X,y\n007,1\nA1,2\nB2,3\n", "x\n007\n", ["007"]),
        ("x,y\n007,1\nA1,2\nB2,3\n", "x\n007\n", ["007"]),
    ],
)
def test_new_rows_are_read_as_the_old_were_unless_they_show_otherwise(old, new, expected):
    assert after(old, new) == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (GERMAN, "x,z\n1.500,a\n800,b\n", "ambiguous"),
        ("x,y\n1,2\n3,4\n", "x;z\n1.500;a\n800;b\n", "ambiguous"),
        (ENGLISH, "x;z\n1,500;a\n800;b\n", "ambiguous"),
        (ENGLISH, "x\n1,500\n800\n", "ambiguous"),
        (PERCENT, {"x": [0.12]}, "all below 1"),
        (PERCENT, pl.LazyFrame({"x": [0.12]}), "all below 1"),
        (PERCENT, "x\n0.12\n", "have no sign, but those that were fitted had the sign %"),
        (PERCENT, as_sheet([["x"], [0.12]]), "have no sign"),
        (ENGLISH, "x\n12%\n", "have the sign %"),
        ("x,y\n$5,1\n$6,2\n", "x\n7 €\n", "other units"),
    ],
)
def test_a_conflict_is_refused(old, new, message):
    with pytest.raises(DataError, match=message):
        after(old, new)


def test_what_options_settled_is_remembered():
    assert after("x;y\n2.813;1\n", "x\n1.500\n", decimal=",") == [1500]
    assert after("x,y\n03/04/2024,1\n", "x\n01/02/2024\n", date_order="dmy") == [day(2024, 2, 1)]
    old = "x,y\nДа,1\n".encode("cp1251")
    earlier = select(old, encoding="cp1251").notation
    for encoding in ("cp1251", "utf-8", "utf-16"):
        assert read("x\nДа\nНет\n".encode(encoding), earlier=earlier) == {"x": ["Да", "Нет"]}


@pytest.mark.parametrize("change", [{"kind": []}, {"decimal": 1}, {"sign": {}}, {"other": 1}])
def test_a_damaged_record_is_refused(change):
    record = as_json(select(GERMAN.encode()).notation)
    with pytest.raises((TypeError, KeyError)):
        rebuilt(Notation, record | {"columns": {"x": record["columns"]["x"] | change}})


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r\r\n"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1\n\n\n3\n4\n\n \n", [1, None, None, 3, 4]),
        ("x\n\n2\n3\n", [None, 2, 3]),
        ('x\n1\n""\n3\n""\n', [1, None, 3, None]),
        ("z,x\n1,1\n,\n3,3\n\n5,5\n,\n\n", [1, None, 3, None, 5, None]),
        ("z,x\n1,1\n\n3,3\n4,4\n\nSource: us\n", [1, None, 3, 4]),
    ],
)
def test_empty_rows_can_be_kept(text, expected, end):
    data = text.replace("\n", end).encode()
    assert read(data, keep_empty_rows=True)["x"] == expected
    assert values_in(with_empty_rows(open_table(io.BytesIO(data))).select(["x"]))["x"] == expected
    assert read(data)["x"] == [value for value in expected if value]


def test_empty_rows_of_a_sheet_can_be_kept():
    table = open_table(io.BytesIO(as_sheet([["x"], [1], [], [3]])))
    assert values_in(with_empty_rows(table).select(["x"])) == {"x": [1, None, 3]}


def test_rows_for_a_fit_of_the_first_release_are_read_as_it_read_them_or_refused(tmp_path):
    earlier = Notation(None, {"x": ColumnFormat("number")}, first_release=True)
    singles = pl.DataFrame({"x": np.float32([0.2])})
    for frame in singles, singles.lazy(), singles.to_pandas():
        assert read(frame, earlier=earlier) == {"x": [float(np.float32(0.2))]}
    pyreadstat.write_sav(singles.to_pandas(), path := tmp_path / "a.sav", variable_format={"x": "TIME8"})
    for data in path, {"x": [date(2024, 1, 31)]}:
        with pytest.raises(DataError, match=r"saved by linbayes 0\.1\.0"):
            read(data, earlier=earlier)


def test_factors_keep_apart_what_floats_would_merge():
    ids = [str(1234567890123456000 + i) for i in (1, 2, 1)]
    codes = ["1.1", "1.10", "1.2"]
    text = "id,code,dose\n" + "".join(f'{i},"{code}",0.50\n' for i, code in zip(ids, codes, strict=True))
    sheet = as_sheet([["id", "code", "dose"], *([i, code, 0.5] for i, code in zip(ids, codes, strict=True))])
    for data in (text.encode(), sheet):
        assert read(data, factors=["id", "code", "dose"]) == {"id": ids, "code": codes, "dose": [0.5] * 3}
        assert read(data)["code"] == [1.1, 1.1, 1.2]
    assert read(b"x,y\n1,1\n1.0,2\n", factors="x")["x"] == [1, 1]


def verbatim_columns(table):
    return pl.concat(verbatim_chunks(table)).to_dict(as_series=False)


def test_a_file_gives_its_cells_as_typed():
    text = b"id,x,x\n007,1.50,01/02/2024\n\n1234567890123456789,NA,?\n"
    assert verbatim_columns(open_table(io.BytesIO(text), Reading(keep_empty_rows=True))) == {
        "id": ["007", None, "1234567890123456789"],
        "x": ["1.50", None, "NA"],
        "x.1": ["01/02/2024", None, "?"],
    }


def test_cells_are_given_whatever_is_wrong_with_other_columns():
    sheet = as_sheet([["a", "a", "b"], ["007", 1.5, 2], ["x", 2.5, 3]])
    assert verbatim_columns(open_table(io.BytesIO(sheet))) == {
        "a": ["007", "x"],
        "a.1": [1.5, 2.5],
        "b": [2, 3],
    }
    frame = {"when": [date(2024, 1, 31), None], "odd": [{}, {}], "sure": [True, False]}
    assert verbatim_columns(open_table(frame)) == {"when": ["2024-01-31", None], "sure": [True, False]}
    stored = pl.DataFrame({"id": [2**60 + 1, None], "when": [date(2024, 1, 31), None], "odd": [[1], [2]]})
    assert verbatim_columns(open_table(stored)) == {"id": [2**60 + 1, None], "when": ["2024-01-31", None]}
    assert verbatim_columns(open_table(stored.drop("id").lazy())) == {"when": ["2024-01-31", None]}


@pytest.mark.parametrize(("header", "names"), [(True, ["0", "1"]), (False, ["V1", "V2"])])
def test_a_first_row_in_doubt_is_read_as_the_fit_read_it(header, names):
    text = b"0,1\n1.5,2.5\n3.5,4.5\n"
    earlier = select(text, header=header).notation
    assert read(text, earlier=earlier) == read(text, names, header=header)
