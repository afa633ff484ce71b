"""Dicts, arrays and frames."""

import io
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
from linbayes.tables.column import as_doubles
from linbayes.tables.memory import numeric_arrays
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
    column_source = select(FRAMES[kind](table))
    assert [info.kind for info in column_source.columns.values()] == [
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
    column_source = select({f"x{i}": column for i in range(width)})
    batches = [part.read() for part in column_source.parts()]
    assert [batch.size for batch in batches] == sizes
    assert (column_source.part_count, column_source.estimated_rows) == (len(sizes), rows)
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


def through_parquet(column):
    pl.DataFrame({"x": column}).write_parquet(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "source",
    [
        lambda values: {"x": np.ma.masked_invalid(np.float32(values))},
        lambda values: {"x": [value and np.float32(value) for value in values]},
        lambda values: pd.DataFrame({"x": values}, dtype="Float32"),
        lambda values: pa.table({"x": pa.array(values, pa.float32())}),
        lambda values: through_parquet(pl.Series(values, dtype=pl.Float32)),
    ],
)
def test_float32_is_the_decimal_that_was_typed(source):
    values = [0.2, -0.07, 1234.567, 3e-9, None, 2.0**30]
    assert read(source(values)) == {"x": values}


def test_float32_never_moves_to_another_float32():
    rng = np.random.default_rng(3)
    singles = rng.integers(0, 2**32, 50_000, dtype=np.uint32).view(np.float32)
    singles = np.append(singles[np.isfinite(singles)], np.float32([np.inf, -np.inf, np.nan, 0]))
    np.testing.assert_array_equal(as_doubles(singles).astype(np.float32), singles)
    typed = [
        float(f"{digits}e{power}")
        for digits, power in rng.integers([-999_999, -15], [999_999, 1], (20_000, 2))
    ]
    assert as_doubles(np.float32(typed)).tolist() == typed


@pytest.mark.parametrize(
    "source",
    [
        lambda ids: {"x": ids},
        lambda ids: {"x": [value and Decimal(value) for value in ids]},
        lambda ids: {"x": np.ma.masked_equal([value or 0 for value in ids], 0)},
        lambda ids: pd.DataFrame({"x": pd.array(ids, "Int64")}),
        lambda ids: pl.DataFrame({"x": ids}),
        lambda ids: pl.LazyFrame({"x": ids}).cast(pl.UInt64),
        lambda ids: pa.table({"x": pa.array(ids, pa.decimal128(20))}),
        through_parquet,
        lambda ids: through_parquet(pl.Series(ids).cast(pl.Decimal(20, 0))),
    ],
)
def test_long_identifiers_stay_apart_as_levels(source):
    ids = [7, 2**60 + 1, 2**60 + 2, None]
    assert read(source(ids), factors=["x"]) == {"x": [*map(str, ids[:3]), None]}
    assert read(source(ids)) == {"x": [7, 2.0**60, 2.0**60, None]}
    assert read(source([7, 8]), factors=["x"]) == {"x": [7, 8]}


def test_series_are_matched_by_index_whichever_are_used():
    data = {
        "x": pd.Series([1, 2, 3], list("abc")),
        "y": pd.Series([30, 10, 20], list("cab")),
        "other": pd.Series([0]),
    }
    assert read(data, ["y", "x"]) == {"y": [10, 20, 30], "x": [1, 2, 3]}
    assert read(data, ["y"]) == {"y": [10, 20, 30]}
    assert read({"x": pd.Series([1, 2], [5, 5]), "y": pd.Series([3, 4], [5, 5]), "z": [5, 6]})["y"] == [3, 4]


def test_arrays_lose_their_masks_and_are_matched_by_index():
    X = pd.DataFrame({"a": pd.array([1, None], "Int64"), "b": [0.5, 1.5]}, index=[7, 8])
    arrays = numeric_arrays({"X": X, "y": pd.Series([80, 70], [8, 7])})
    np.testing.assert_array_equal(arrays["X"], [[1, 0.5], [np.nan, 1.5]])
    np.testing.assert_array_equal(arrays["y"], [70, 80])
    plain = np.ones((2, 2))
    arrays = numeric_arrays({"X": np.ma.masked_equal([[1, -99], [3, 4]], -99), "y": [True, None], "Z": plain})
    np.testing.assert_array_equal(arrays["X"], [[1, np.nan], [3, 4]])
    np.testing.assert_array_equal(arrays["y"], [1, np.nan])
    assert arrays["Z"] is plain
    with pytest.raises(DataError, match="X must hold only real numbers"):
        numeric_arrays({"X": [[1, 2], [3]]})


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
        ({"x": pd.Series([1, 2]), "y": pd.Series([1, 2], [1, 2])}, "'x' and 'y' cannot be matched"),
        ({"x": pd.Series([1, 2, 3], [0, 0, 1]), "y": pd.Series([1, 2, 3], [0, 1, 0])}, "repeated labels"),
        ({"x": pd.Series([1, 2]), "y": pd.Series([1, 2], [1, 0]), "z": [1, 2]}, "'z' has none"),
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


@pytest.mark.parametrize("form", ["id {}", "{}"])
def test_a_column_of_very_many_levels(form):
    cells = [None if i == 7 else form.format(i * 7919 % 60_001) for i in range(120_000)]
    assert read(pl.DataFrame({"g": cells}), factors="g") == {"g": cells}
    expected = cells if form != "{}" else [cell and float(cell) for cell in cells]
    assert read(pl.DataFrame({"g": cells})) == {"g": expected}
