"""Dicts, arrays and frames."""

import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from linbayes.core.errors import DataError
from tests.tables.support import as_read, day, read, select, simulated

FRAMES = {
    "dict": dict,
    "records": lambda table: pl.DataFrame(table).to_dicts(),
    "pandas": pd.DataFrame,
    "pandas nullable": lambda table: pd.DataFrame(table).convert_dtypes(),
    "pandas on arrow": lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas objects": lambda table: pd.DataFrame(table, dtype=object),
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "arrow": pa.table,
    "arrow batch": pa.record_batch,
    "arrow stream": lambda table: pa.table(table).to_reader(),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_every_frame_reads_the_same(kind):
    table = simulated() | {"union": [True, False, None] * 20}
    selection = select(FRAMES[kind](table))
    assert [info.kind for info in selection.columns.values()] == [
        "text", "number", "number", "number", "text", "date", "boolean",
    ]  # fmt: skip
    assert read(FRAMES[kind](table)) == as_read(table)
    assert sum(part.read().size for part in select(FRAMES[kind](table), []).parts()) == 60


@pytest.mark.parametrize("wrap", [dict, lambda d: pd.DataFrame(d, copy=False), pl.DataFrame, pa.table])
def test_floats_are_not_copied(wrap):
    x = np.arange(5000.0)
    (part,) = select(wrap({"x": x})).parts()
    assert np.shares_memory(part.read().columns["x"], x)


def test_arrays():
    structured = np.array([(1, 2.5, "a", b"u")], dtype=[("i", "i2"), ("f", "f8"), ("s", "U2"), ("b", "S2")])
    assert read(structured) == {"i": [1], "f": [2.5], "s": ["a"], "b": ["u"]}
    assert read(np.array([[1, 2], [3, 4]])) == {"V1": [1, 3], "V2": [2, 4]}


@pytest.mark.parametrize(
    ("rows", "width", "sizes"),
    [(10, 2, [10]), (0, 1, [0]), (60_000, 50, [30_000] * 2), (16_000, 2000, [8000] * 2)],
)
def test_parts_suit_the_width(rows, width, sizes):
    column = np.zeros(rows)
    selection = select({f"x{i}": column for i in range(width)})
    batches = [part.read() for part in selection.parts()]
    assert [batch.size for batch in batches] == sizes
    assert (selection.part_count, selection.estimated_rows) == (len(sizes), rows)
    assert np.concatenate([batch.origin.row_numbers() for batch in batches]).tolist() == list(
        range(1, rows + 1)
    )


NOON = day(2024, 1, 31) + 0.5


@pytest.mark.parametrize(
    ("column", "kind", "values"),
    [
        (np.ma.array([1, 2], mask=[0, 1]), "number", [1, None]),
        (np.array([[1], [2]]), "number", [1, 2]),
        (range(2), "number", [0, 1]),
        ([Decimal("1.234"), np.float32(2), pd.NA], "number", [1.234, 2, None]),
        ([timedelta(hours=36)], "number", [1.5]),
        (np.array(["2024-01-31T12", "NaT"], "datetime64[s]"), "date", [NOON, None]),
        (np.array(["2024-02"], "datetime64[M]"), "date", [day(2024, 2, 1)]),
        ([datetime(2024, 1, 31, 12, tzinfo=UTC), pd.NaT], "date", [NOON, None]),
        (pd.Series(pd.to_datetime(["2024-01-31 13:00"]).tz_localize("Europe/Paris")), "date", [NOON]),
        (pd.period_range("2024-02", periods=1, freq="M"), "date", [day(2024, 2, 1)]),
        (pl.Series([datetime(2024, 1, 31, 12), None]), "date", [NOON, None]),
        (pl.Series([timedelta(hours=36)]), "number", [1.5]),
        (pl.Series([Decimal("1.5"), None]), "number", [1.5, None]),
        (pl.Series([1, None], dtype=pl.UInt8), "number", [1, None]),
        (pl.Series(["1", "2"], dtype=pl.Categorical), "text", ["1", "2"]),
        (pa.array(["b", None]).dictionary_encode(), "text", ["b", None]),
        (["2024-01-31", ""], "date", [day(2024, 1, 31), None]),
        (["NA", "EU", np.nan, " "], "text", ["NA", "EU", None, None]),
        (["01", "02", "01", "02"], "text", ["01", "02", "01", "02"]),
        (["1.5", "2.5", "NA"], "number", [1.5, 2.5, None]),
        ([1.234, "2.5"], "number", [1.234, 2.5]),
        ([None, None], "number", [None, None]),
    ],
)
def test_column_types(column, kind, values):
    assert select({"x": column}).columns["x"].kind == kind
    assert read({"x": column}) == {"x": values}


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical(["low", None], ["low", "high"]),
        pl.Series(["low", None], dtype=pl.Enum(["low", "high"])),
    ],
)
def test_a_declared_order_is_kept(column):
    assert select({"x": column}).columns["x"].level_order == ("low", "high")
    assert read({"x": column}) == {"x": ["low", None]}


def test_missing_codes_leave_the_users_array_alone():
    x = np.array([1.0, -99.0])
    assert read({"x": x}, missing=-99) == {"x": [1, None]}
    assert x[1] == -99


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": [1, 2], "y": [1]}, "'y' has 1 value, but 'x' has 2"),
        ({"x": 3}, "must be a list or an array"),
        ({"x": "abc"}, "must be a list or an array"),
        ({"x": np.zeros((2, 2))}, "shape"),
        ({"x": [[1], [2]]}, "type 'list'"),
        ({"x": [1j]}, "type 'complex'"),
        ({"x": [10**400]}, "too large"),
        (pl.DataFrame({"x": [[1]]}), "type 'List"),
        ({"x": [1, 2, "oops", 1, 2, 1]}, "'oops' in row 3"),
        (pd.DataFrame({"x": ["1.5", "2.5", "oops"]}), "'oops' in row 3"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "repeated"),
        ({}, "no columns"),
        (None, "type 'NoneType'"),
        (pd.Series([1]), "type 'Series'"),
    ],
)
def test_refusals(data, message):
    with pytest.raises(DataError, match=message):
        read(data)


def test_an_unused_column_may_hold_anything():
    assert read({"junk": [[1], {}], "x": [date(1970, 1, 2), None]}, ["x"]) == {"x": [1, None]}


def test_a_dict_or_a_small_file_imports_no_frame_library(tmp_path):
    (tmp_path / "a.csv").write_text("x,g\n1,a\n2,b\n")
    code = """
import sys
from linbayes.tables.open import open_table
for source in {"x": [1.0], "g": ["a"]}, "a.csv":
    [part.read() for part in open_table(source).select(["x", "g"]).parts()]
print(sorted({"polars", "pandas", "pyarrow"} & set(sys.modules)))
"""
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert run.stdout == "[]\n"
