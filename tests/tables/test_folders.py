"""Folders and patterns, Parquet's types, and the files behind each kind of source."""

import bz2
import gzip
import json
import lzma
import os
import subprocess
import sys

import dask.dataframe as dd
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from linbayes.core.errors import DataError, LinbayesError
from linbayes.core.files import writable_path
from linbayes.request.reading import Reading
from linbayes.rows.partitions import open_data
from linbayes.tables import contents
from tests.tables.support import read, select, values_in


def put(folder, files):
    """Write a file with one row for each name, whose `x` is given."""
    for name, x in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        getattr(pl.DataFrame({"x": [x]}), f"write_{path.suffix[1:]}")(path)


def test_work_folders_are_left_out_unless_they_are_spelled_out(tmp_path):
    put(
        tmp_path,
        {"a.csv": 1, "old/b.csv": 2, "_temporary/0/c.csv": 3, "old/.cache/d.csv": 4, "_k=1/e.csv": 5},
    )
    assert sorted(read(f"{tmp_path}/**/*.csv")["x"]) == [1, 2, 5]
    assert read(f"{tmp_path}/_temporary/*/*.csv") == {"x": [3]}


def test_subfolders_are_read_or_named(tmp_path):
    put(tmp_path, {"2023/a.csv": 1, "2024/jan/a.csv": 2})
    assert read(tmp_path) == {"x": [1, 2]}
    put(tmp_path, {"all.csv": 3})
    assert read(tmp_path) == {"x": [3]}
    assert "2 subfolders left out ('2023' and '2024')" in select(tmp_path).note


def test_the_keys_of_folders_have_types(tmp_path):
    put(tmp_path, {
        "year=2020/dose=0.5/site=7/a.parquet": 1,
        "year=2021/dose=1/site=a%2Fb/a.parquet": 2,
        "year=__HIVE_DEFAULT_PARTITION__/dose=2/site=c/a.parquet": 3,
    })  # fmt: skip
    assert read(tmp_path) == {
        "x": [1, 2, 3],
        "year": [2020, 2021, None],
        "dose": [0.5, 1, 2],
        "site": ["7", "a/b", "c"],
    }


def commit(table, version, *actions):
    (log := table / "_delta_log").mkdir(exist_ok=True)
    (log / f"{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def test_a_delta_table_gives_its_live_rows(tmp_path):
    put(
        table := tmp_path / "t",
        {"k=a b/1.parquet": 1, "k=c/2.parquet": 2, "k=c/3.parquet": 3, "k=c/aborted.parquet": 4},
    )
    commit(table, 0, {"add": {"path": "k=a%20b/1.parquet"}}, {"add": {"path": "k=c/2.parquet"}})
    commit(table, 1, {"add": {"path": "k=c/3.parquet"}}, {"remove": {"path": "k=c/2.parquet"}})
    for source in table, tmp_path, f"{tmp_path}/**/*.parquet":
        assert read(source) == {"x": [1, 3], "k": ["a b", "c"]}
    assert read(table / "k=c") == {"x": [3]}

    commit(table, 2, {"add": {"path": "k=c/3.parquet", "deletionVector": {"cardinality": 1}}})
    with pytest.raises(DataError, match="Delta Lake table with deletion vectors"):
        read(table)
    (table / "_delta_log" / f"{0:020}.json").unlink()
    with pytest.raises(DataError, match="does not go back to its start"):
        read(table)


def test_an_iceberg_table_is_refused(tmp_path):
    put(tmp_path, {"data/a.parquet": 1, "metadata/snap-1.avro": 0})
    with pytest.raises(DataError, match="Iceberg"):
        read(tmp_path)


@pytest.mark.parametrize("kept", [contents.KEPT_BYTES, 20])
def test_compressed_files_are_unpacked_once_while_there_is_room(kept, tmp_path, monkeypatch):
    for number in range(40):
        module, suffix = [(gzip, "gz"), (bz2, "bz2"), (lzma, "xz")][number % 3]
        (tmp_path / f"{number}.csv.{suffix}").write_bytes(module.compress(f"x,y\n{number},1\n".encode()))
    unpacked, blocks = [], contents.Unpacked.blocks
    monkeypatch.setattr(contents.Unpacked, "blocks", lambda self: unpacked.append(self.title) or blocks(self))
    monkeypatch.setattr(contents, "KEPT_BYTES", kept)
    column_source = select(tmp_path, ["x"])
    assert values_in(column_source) == values_in(column_source) == {"x": list(range(40))}
    assert (len(unpacked) == 40) == (kept > 20)


def test_a_zone_that_is_an_offset(tmp_path):
    table = pa.table({"y": [1.0], "t": pa.array([129_600], pa.timestamp("s", "+05:30"))})
    parquet.write_table(table, path := tmp_path / "a.parquet")
    assert read(path) == read(table) == {"y": [1], "t": [1.5]}


def test_a_type_that_polars_lacks_is_named_only_when_used(tmp_path):
    table = pa.table({"y": [1.0], "big": pa.array([1], pa.decimal256(60))})
    parquet.write_table(table, path := tmp_path / "a.parquet")
    assert read(path, ["y"]) == read(table, ["y"]) == {"y": [1]}
    for source, message in (path, "a column that Polars cannot read"), (table, "'big' holds values of type"):
        with pytest.raises(DataError, match=message):
            read(source)


ORDER = ("placebo", "low", "unused", "high")


@pytest.mark.parametrize("ordered", [True, False])
def test_a_declared_order_of_levels_survives_every_route(ordered, tmp_path):
    frame = pd.DataFrame({"g": pd.Categorical(["high", "low", None, "placebo"] * 2, ORDER, ordered)})
    frame.to_parquet(path := tmp_path / "a.parquet", row_group_size=2)
    frame[:1].apply(lambda g: g.cat.remove_unused_categories()).to_parquet(tmp_path / "0.parquet")
    table = pa.table(frame)
    enum = pl.DataFrame(table).cast(pl.Enum(ORDER))
    enum.write_parquet(tmp_path / "enum.parquet")
    for source in (
        path, tmp_path, tmp_path / "enum.parquet", enum.lazy(), table, table.to_reader(),
        table.to_pandas(types_mapper=pd.ArrowDtype), dd.from_pandas(frame, npartitions=4), dd.read_parquet(path),
    ):  # fmt: skip
        column_source = open_data(source, Reading()).select(["g"])
        assert column_source.columns["g"].level_order == ORDER
        assert values_in(column_source)["g"][-4:] == ["high", "low", None, "placebo"]


def test_an_order_that_nobody_declared_is_not_kept(tmp_path):
    pl.DataFrame({"g": ["b", "a"]}).cast(pl.Categorical).write_parquet(path := tmp_path / "polars")
    assert select(path).columns["g"].level_order is None


@pytest.mark.parametrize(
    ("first", "second", "order"), [("ca", "bc", ("b", "c", "a")), ("bc", "ac", None), ("ab", "ba", None)]
)
def test_pieces_that_declare_some_of_the_levels(first, second, order, tmp_path):
    for name, levels in ("1.parquet", list(first)), ("2.parquet", list(second)):
        pd.DataFrame({"g": pd.Categorical(levels, levels)}).to_parquet(tmp_path / name)
    for source in tmp_path, dd.read_parquet(tmp_path):
        assert open_data(source, Reading()).select(["g"]).columns["g"].level_order == order


SOURCES = {
    "folder": ("csv", lambda pattern: os.path.dirname(pattern)),  # noqa: PTH120
    "pattern": ("parquet", str),
    "lazy CSV": (
        "csv",
        lambda pattern: pl.scan_csv(pattern).join(pl.LazyFrame({"x": [1, 2, 3]}), on="x").sort("x"),
    ),
    "lazy Parquet": ("parquet", lambda pattern: pl.scan_parquet(pattern).filter(pl.col("x") > 0)),
    "Dask CSV": ("csv", lambda pattern: dd.read_csv(pattern).assign(z=1)),
    "Dask Parquet": ("parquet", dd.read_parquet),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_the_files_of_a_source_are_protected_and_fixed(kind, tmp_path):
    suffix, source = SOURCES[kind]
    put(tmp_path, files := {f"a.{suffix}": 1, f"b.{suffix}": 2})
    table = open_data(source(f"{tmp_path}/*.{suffix}"), Reading())
    assert sorted(table.paths) == [tmp_path / name for name in files]
    with pytest.raises(LinbayesError, match="it is an input"):
        writable_path(tmp_path / f"b.{suffix}")
    put(tmp_path, {f"output.{suffix}": 3})
    assert values_in(table.select(["x"])) == {"x": [1, 2]}


def test_the_file_behind_standard_input_is_protected(tmp_path, monkeypatch):
    put(tmp_path, {"a.csv": 1})
    with os.fdopen(os.open(tmp_path / "a.csv", os.O_RDONLY)) as nameless:
        monkeypatch.setattr("sys.stdin", nameless)
        assert read("-") == {"x": [1]}
    with pytest.raises(LinbayesError, match="it is an input"):
        writable_path(tmp_path / "a.csv")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_pool_works_or_fails_at_once(tmp_path):
    put(tmp_path, {"a.parquet": 1})
    code = """
import multiprocessing, polars
from linbayes.tables.open import open_table
def rows(name):
    return sum(part.read().size for part in open_table(name).select(["x"]).parts())
for _ in range(2):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            print(pool.apply_async(rows, ["a.parquet"]).get(60))
        except Exception as error:
            print(error)
    rows("a.parquet")
"""
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    before, after = run.stdout.splitlines()
    assert before == "1"
    assert "get_context('spawn')" in after
