"""Predictions for the rows of a table, batch by batch and row for row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from linbayes.analysis.sample import thinned
from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.wording import counted, listed, printable, quoted
from linbayes.design.design import Design, Rows, Tally
from linbayes.engine.result import Result
from linbayes.model.rowwise import Estimability, runs
from linbayes.model.sample import Sample
from linbayes.posterior.predictive import SIMULATED, DrawnPredictor, Predictor, exact_predictor
from linbayes.tables.batch import Batch

_ON_RESPONSE_SCALE = ("mean", "mean_low", "mean_high", "low", "high", "sd")
_SOURCES = {"median_low": "mean_low", "median_high": "mean_high"}
_NAMED_ROWS = 5


def predictor_for(result: Result, level: float, median: bool = False) -> Predictor:
    """The exact predictor wherever there is one, even if a chain ran."""
    if result.exact:
        return exact_predictor(result.exact, level, median)
    return DrawnPredictor.of(thinned(result, SIMULATED), level, median)


@dataclass(frozen=True)
class Piece:
    """The predictions for consecutive rows, with shape (column, row) and NaN where there is none."""

    values: FloatArray
    tally: Tally
    not_estimable: list[int]
    broken: set[int]
    """The places among the model's aliases of those that such rows break."""
    rows: Rows | None


@dataclass(frozen=True)
class Forecaster:
    """Takes a batch of data to predictions, on any thread or machine."""

    design: Design
    predictor: Predictor
    estimability: Estimability | None = None
    original_units: bool = False
    within_subset: bool = False
    """Whether rows outside the fit's subset are passed over."""
    keep_rows: bool = False
    """Whether each piece holds its rows of the design matrix, which draws are made from."""

    def __post_init__(self) -> None:
        if self.original_units and self.design.response_scale.column is None:
            raise LinbayesError(
                f"The response {quoted(self.design.response)} is not a rising or falling function of one "
                "column, with powers only of positive values, so it has no original units. Leave that option out."
            )

    @property
    def names(self) -> tuple[str, ...]:
        """The columns. A curved transform carries quantiles over, but not means."""
        if not self.original_units:
            return _ON_RESPONSE_SCALE
        if self.design.response_scale.is_linear:
            return (*_ON_RESPONSE_SCALE, "median")
        return "median", "median_low", "median_high", "low", "high"

    def __call__(self, batch: Batch) -> list[Piece]:
        return [self._piece(piece) for piece in self.design.pieces(batch)]

    def draws(self, piece: Piece, run: slice, sample: Sample, rng: np.random.Generator) -> FloatArray:
        """New observations for a run of a piece's rows, with shape (draw, row)."""
        rows = piece.rows
        assert rows is not None
        start, stop, _ = run.indices(piece.values.shape[1])
        kept = np.arange(len(rows.matrix)) if rows.kept is None else rows.kept
        used = slice(*np.searchsorted(kept, [start, stop]))
        values = sample.errors(len(kept[used]), rng)
        if rows.weights is not None:
            values /= np.sqrt(rows.weights[used, None])
        values += sample.means(rows.matrix[used])
        if rows.offset is not None:
            values += rows.offset[used, None]
        draws = np.full((len(sample.variance), stop - start), np.nan)
        draws[:, kept[used] - start] = values.T
        draws[:, np.isnan(piece.values[0, run])] = np.nan
        return self.design.response_scale.inverse(draws) if self.original_units else draws

    def _piece(self, batch: Batch) -> Piece:
        rows = self.design.build_new(batch, self.within_subset)
        sources = [_SOURCES.get(name, name) for name in self.names]
        values = np.empty((len(sources), len(rows.matrix)))
        for run in runs(len(rows.matrix), self.predictor.values_per_row):
            forecast = self.predictor(rows.matrix[run], 1.0 if rows.weights is None else rows.weights[run])
            for target, source in zip(values, sources, strict=True):
                target[run] = getattr(forecast, source)
        if rows.offset is not None:
            np.add(values, rows.offset, out=values, where=np.array(sources)[:, None] != "sd")
        if self.original_units:
            values = self._in_original_units(values, sources)
        unknown, aliases = np.zeros(0, int), set[int]()
        if self.estimability:
            broken = self.estimability.broken(rows.matrix)
            unknown = np.flatnonzero(broken.any(axis=1))
            aliases = set(np.flatnonzero(broken.any(axis=0)).tolist())
            values[:, unknown] = np.nan
        if rows.kept is not None:
            values, given = np.full((len(sources), batch.size), np.nan), values
            values[:, rows.kept], unknown = given, rows.kept[unknown]
        return Piece(values, rows.tally, unknown.tolist(), aliases, rows if self.keep_rows else None)

    def _in_original_units(self, values: FloatArray, sources: list[str]) -> FloatArray:
        scale = self.design.response_scale
        original = scale.inverse(values)
        if "sd" in sources:
            unit = np.exp(-sum(np.log(abs(c)) for rule, c in scale.stages if rule == "multiply"))
            original[sources.index("sd")] = unit * values[sources.index("sd")]
        if not scale.increasing:
            for low in sources.index("mean_low"), sources.index("low"):
                original[[low, low + 1]] = original[[low + 1, low]]
        return original


@dataclass
class Gaps:
    """A running account of the rows that got no prediction."""

    aliased: Sequence[str] = ()
    """The names of the model's aliased columns."""
    tally: Tally = field(default_factory=Tally)
    not_estimable: int = 0
    first_not_estimable: list[int] = field(default_factory=list)
    broken: set[int] = field(default_factory=set)

    def add(self, piece: Piece) -> None:
        room = _NAMED_ROWS - len(self.first_not_estimable)
        self.first_not_estimable += [self.tally.read + row + 1 for row in piece.not_estimable[:room]]
        self.not_estimable += len(piece.not_estimable)
        self.tally, self.broken = self.tally.merge(piece.tally), self.broken | piece.broken

    def findings(self) -> Iterator[Finding]:
        if empty := self.tally.read - self.tally.used:
            message = f"There is no prediction for {counted(empty, 'row')}: {self.tally.reasons()}."
            yield Finding("rows_without_prediction", message)
        if self.not_estimable:
            columns = listed(printable(self.aliased[place]) for place in sorted(self.broken))
            yield Finding(
                "not_estimable",
                f"The mean of {rows_in_words(self.first_not_estimable, self.not_estimable)} is not estimable, "
                f"so it is left empty. In the fitted rows {columns} followed from the other columns, and here "
                "it does not: the data cannot say what that does. A normal or ridge prior would give an answer.",
                serious=True,
            )


def rows_in_words(first: Sequence[int], count: int) -> str:
    """For example "row 3", or "rows 3, 8 and 12 more"."""
    more = [f"{count - len(first):,} more"] * (count > len(first))
    return f"{'row' if count == 1 else 'rows'} {listed([*map(str, first), *more])}"
