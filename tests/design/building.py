"""A table whose batch size and column details the tests choose, and designs built from it."""

import pickle
from dataclasses import dataclass
from functools import reduce

import numpy as np

from linbayes.design.learn import learn_design
from linbayes.design.row_filter import RowCounts
from linbayes.request.request import Request
from linbayes.tables.batch import Batch, ColumnInfo, ColumnSource, Detected, Labels


@dataclass
class Slice:
    columns: dict
    start: int
    size: int

    def read(self):
        return Batch(self.columns, self.size, self)

    def place(self, index):
        return f"row {self.start + index + 1}"


def _kind(values):
    if isinstance(values, np.ndarray):
        return {"U": "text", "b": "boolean"}.get(values.dtype.kind, "number")
    present = [value for value in values if value is not None]
    return {str: "text", bool: "boolean"}.get(type(present[0]), "number") if present else "number"


def _values(values, kind):
    if kind != "text":
        return np.asarray(values, dtype=float)
    levels = {"never seen": 0}
    codes = [-1 if value is None else levels.setdefault(str(value), len(levels)) for value in values]
    return Labels(np.array(codes, dtype=np.int32), tuple(levels))


class Table:
    """Lists or arrays as columns. `None` is missing."""

    title = "the data"
    paths = ()
    detected = Detected()

    def __init__(self, data, batch=10**9, **infos):
        self.data, self.batch, self.infos = data, batch, infos
        self.names = tuple(data)

    def select(self, names, factors=()):
        infos = {name: self.infos.get(name) or ColumnInfo(_kind(self.data[name])) for name in names}
        rows = len(next(iter(self.data.values())))
        parts = [
            Slice(
                {name: _values(self.data[name][at : at + self.batch], infos[name].kind) for name in names},
                at,
                min(self.batch, rows - at),
            )
            for at in range(0, rows, self.batch)
        ]
        return ColumnSource(infos, lambda: iter(parts), len(parts), rows)


def shipped(value):
    return pickle.loads(pickle.dumps(value))


class Scan:
    """Counts the passes, and pickles the work and its results as a cluster would."""

    passes = 0

    def __call__(self, column_source, work):
        self.passes += 1
        work = shipped(work)
        return (shipped(work(part.read())) for part in column_source.parts())


class Built:
    """A design and all its rows."""

    def __init__(self, formula, data, also_complete=(), **options):
        table = data if isinstance(data, Table) else Table(data)
        scan = Scan()
        self.design, column_source = learn_design(Request(formula, **options), table, scan, also_complete)
        self.passes = scan.passes
        self.batches = [part.read() for part in column_source.parts()]
        self.rows = [self.design.build(batch) for batch in self.batches]
        self.matrix = np.vstack([rows.matrix for rows in self.rows])
        self.x = self.matrix[:, int(not self.design.has_intercept) : -1]
        self.y = self.matrix[:, -1]
        self.row_counts = reduce(RowCounts.merge, (rows.row_counts for rows in self.rows))
        self.kept = np.concatenate(
            [
                batch.origin.start + (np.arange(batch.size) if rows.kept is None else rows.kept)
                for batch, rows in zip(self.batches, self.rows, strict=True)
            ]
        )


def new_rows(design, data):
    table = data if isinstance(data, Table) else Table(data)
    return design.build_new(next(design.select(table, response=False).parts()).read())
