"""What absorbed effects need of the rows: the effects on every column, and the factor of what those leave."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from linbayes.core.arrays import FloatArray
from linbayes.core.threads import single_threaded_blas
from linbayes.design.design import DesignRows, RowCounts
from linbayes.linalg.echelon import reduce_to_echelon, rounding_errors
from linbayes.linalg.factor import column_norms, inverse_triangle, triangle
from linbayes.model.data import DataSummary
from linbayes.rows.source import RowSource
from linbayes.solvers.absorbed.equations import Cross, NormalEquations
from linbayes.solvers.absorbed.sums import Addends, BatchSums, LevelSums
from linbayes.tables.batch import Batch, Scan

# By whether the effects were solved for directly: the share of a column's spread that may be their error, and how
# many times a column may shrink before a difference of cross-products has too few digits.
_ERROR = {True: 1e-10, False: 1e-6}
_MOST_SHRINKAGE = {True: 100.0, False: 10.0}
_OF_ROOT = 1e-7


@dataclass(frozen=True)
class SavedCross:
    """The weights of pairs of levels: one array, or the three of a sparse matrix."""

    pair: tuple[int, int]
    arrays: tuple[FloatArray, ...]


@dataclass(frozen=True)
class AbsorbedSummary(DataSummary):
    """`factor` is that of the rows as they are. The tuples have an entry for each absorbed factor."""

    sizes: tuple[FloatArray, ...] = ()
    """The observations at each level."""
    weights: tuple[FloatArray, ...] = ()
    tables: tuple[FloatArray, ...] = ()
    """Of shape (level, column of [1 X y]): the least-squares effects on each column."""
    crosses: tuple[SavedCross, ...] = ()
    swept: FloatArray | None = None
    """A factor of [X y] less those effects."""
    rank: int = 0
    """The number of effects that are not redundant."""
    rank_is_certain: bool = True

    @cached_property
    def equations(self) -> NormalEquations:
        return self._equations(list(map(len, self.weights)))

    def _equations(self, sizes: Sequence[int]) -> NormalEquations:
        """The equations, padded to `sizes` for the levels that an update adds."""
        crosses = {}
        for (j, k), (values, *places) in ((each.pair, each.arrays) for each in self.crosses):
            cross, shape = values, (len(self.weights[j]), len(self.weights[k]))
            if places or shape != (sizes[j], sizes[k]):
                cross = sparse.csr_array((values, *places) if places else values, shape=shape)
                cross.check_format()
                cross.resize(sizes[j], sizes[k])
            crosses[j, k] = cross
        return NormalEquations(_padded(self.weights, sizes), crosses)

    def merge(self, other: DataSummary) -> "AbsorbedSummary":
        """Each part keeps its own residuals, and adds the gap between its effects and those of the whole."""
        assert isinstance(other, AbsorbedSummary) and self.swept is not None and other.swept is not None
        data, sizes = DataSummary.merge(self, other), list(map(len, other.weights))
        ours, theirs = self._equations(sizes), other.equations
        equations = NormalEquations(
            list(map(np.add, ours.weights, theirs.weights)),
            {pair: _added(cross, ours.cross(*pair)) for pair, cross in theirs.crosses.items()},
        )
        own = [[table[:, 1:] for table in _padded(part.tables, sizes)] for part in (self, other)]
        for effects, part in zip(own, (self, other), strict=True):
            effects[part.equations.first] -= data.factor.shift[1:]
        sums = list(map(np.add, ours.times(own[0]), theirs.times(own[1])))
        tables, rank = equations.solve_and_rank(sums, column_norms(data.factor.r[:, 1:]) ** 2)
        products, squares = np.zeros((2, self.swept.shape[1], self.swept.shape[1]))
        for half, effects in zip((ours, theirs), own, strict=True):
            gaps = list(map(np.subtract, effects, tables))
            products += sum(gap.T @ more for gap, more in zip(gaps, half.times(gaps), strict=True))
            squares += sum(gap.T * weights @ gap for gap, weights in zip(gaps, half.weights, strict=True))
        lengths = np.sqrt(squares.diagonal())
        units = np.where(lengths > 0, lengths, 1.0)
        values, vectors = np.linalg.eigh(products / units / units[:, None])
        between = np.sqrt(values.clip(0))[:, None] * vectors.T * lengths
        counts = list(map(np.add, _padded(self.sizes, sizes), other.sizes))
        whole = _assembled(data, counts, equations, tables, rank)
        return whole.with_swept(np.vstack([self.swept, other.swept, between]), equations, _OF_ROOT * lengths)

    def with_swept(
        self, swept: FloatArray, equations: NormalEquations, noise: FloatArray | float = 0.0
    ) -> "AbsorbedSummary":
        """What is left of a column is exactly 0 if it could be the error of the sweep."""
        error = rounding_errors(self.factor) + _ERROR[equations.is_direct] * self.factor.centred_norms
        error = error[1:] + noise
        return replace(self, swept=reduce_to_echelon(swept * (column_norms(swept) > error), error).r)


def summarize(source: RowSource, scan: Scan) -> tuple[AbsorbedSummary, RowCounts]:
    """One pass, and a second only if the effects leave too little of some column for the first to measure."""
    design, data, row_counts = source.design, None, RowCounts()
    sizes = [design.groupings[name].size for name in design.absorbed]
    sums, counts = LevelSums(sizes, len(design.columns) + 2), [np.zeros((1, size)) for size in sizes]
    for more, part, batch, tallies in source.map(partial(_of_rows, design.absorbed, sizes), scan):
        row_counts = row_counts.merge(more)
        if part and batch:
            data = data.merge(part) if data else part
            sums.add(batch, part.factor.shift - data.factor.shift)
            for table, addends in zip(counts, tallies, strict=False):
                addends.add_to(table)
    row_counts.require_rows()
    assert data is not None
    equations, raw = sums.equations(), data.factor.r[:, 1:]
    totals, squares = [table[1:].T for table in sums.levels], column_norms(raw) ** 2
    with single_threaded_blas(equations.size * equations.is_direct):
        tables, rank = equations.solve_and_rank(totals, squares)
        products = raw.T @ raw - sum(table.T @ total for table, total in zip(tables, totals, strict=True))
        squares += sum(weights @ table**2 for weights, table in zip(equations.weights, tables, strict=True))
    is_plain = not (design.bound_formula.row_filter.weights or design.bound_formula.row_filter.counts)
    observations = equations.weights if is_plain else [table[0] for table in counts]
    summary = _assembled(data, observations, equations, tables, rank)
    swept, failed = lapack.dpotrf(products)
    shrinkage = np.inf if failed else column_norms(inverse_triangle(swept).T * np.sqrt(squares)).max()
    if not shrinkage < _MOST_SHRINKAGE[equations.is_direct]:
        swept = raw[:0]
        for rest in source.map(partial(_swept_factor, design.absorbed, summary.tables), scan):
            swept = triangle(np.vstack([swept, rest]))
    return summary.with_swept(swept, equations), row_counts


def _of_rows(
    names: Sequence[str], sizes: Sequence[int], batch: Batch, rows: DesignRows
) -> tuple[RowCounts, DataSummary | None, BatchSums | None, list[Addends]]:
    if not len(rows.matrix):
        return rows.row_counts, None, None, []
    codes, tallies = [rows.side[name] for name in names], []
    # This leaves the rows less their shift, and times the roots of their weights.
    data, weighted = DataSummary.of(rows.matrix, rows.weights, rows.counts), rows.matrix.T
    if rows.weights is not None or rows.counts is not None:
        weighted *= weighted[0].copy()
        copies = np.ones(len(rows.matrix)) if rows.counts is None else rows.counts
        tallies = [Addends.of(each, copies[None]) for each in codes]
    return rows.row_counts, data, BatchSums.of(weighted, codes, sizes), tallies


def _swept_factor(
    names: Sequence[str], tables: Sequence[FloatArray], batch: Batch, rows: DesignRows
) -> FloatArray:
    effects = sum(table.take(rows.side[name], 0) for name, table in zip(names, tables, strict=True))
    matrix = np.asfortranarray(rows.matrix - effects)
    if not len(matrix):
        return matrix[:, 1:]
    matrix[:, 0] = 1.0
    return DataSummary.of(matrix, rows.weights, rows.counts).factor.about(np.zeros(matrix.shape[1]))[:, 1:]


def _assembled(
    data: DataSummary,
    sizes: Sequence[FloatArray],
    equations: NormalEquations,
    tables: Sequence[FloatArray],
    rank: tuple[int, bool],
) -> AbsorbedSummary:
    """The summary without `swept`. `tables` are the effects on [X y] less its shift."""
    whole = [np.empty((len(table), table.shape[1] + 1)) for table in tables]
    for k, (target, table) in enumerate(zip(whole, tables, strict=True)):
        target[:, 0] = is_first = k == equations.first
        np.add(table, is_first * data.factor.shift[1:], out=target[:, 1:])
    crosses = tuple(
        SavedCross(pair, (cross.data, cross.indices, cross.indptr) if sparse.issparse(cross) else (cross,))
        for pair, cross in equations.crosses.items()
    )
    plain = (getattr(data, each.name) for each in fields(DataSummary))
    return AbsorbedSummary(*plain, tuple(sizes), tuple(equations.weights), tuple(whole), crosses, None, *rank)  # type: ignore[arg-type,call-arg]


def _padded(tables: Sequence[FloatArray], sizes: Sequence[int]) -> list[FloatArray]:
    return [
        np.concatenate([table, np.zeros((size - len(table), *table.shape[1:]))])
        for table, size in zip(tables, sizes, strict=True)
    ]


def _added(one: Cross, other: Cross) -> Cross:
    return sparse.csr_array(one) + sparse.csr_array(other)
