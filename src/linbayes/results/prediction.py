"""Predictions for new rows, held in memory or written to a file as they are made."""

from collections.abc import Iterator, Mapping, Sequence, Sized
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from linbayes.analysis.sample import fresh, generator
from linbayes.api.work import Work
from linbayes.core import limits
from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.core.files import PathLike
from linbayes.core.findings import Finding
from linbayes.core.request import checked_level, whole_number
from linbayes.core.wording import counted, quoted, suggestion
from linbayes.design.design import Design
from linbayes.engine.result import Result
from linbayes.model.rowwise import Estimability, runs
from linbayes.model.sample import Sample
from linbayes.posterior.estimates import finite_or_none
from linbayes.render.blocks import Block, Paragraph
from linbayes.render.frames import write_table
from linbayes.render.prediction import prediction_grid
from linbayes.results.forecaster import Forecaster, Gaps, Piece, predictor_for
from linbayes.results.output import Output
from linbayes.rows.small_parts import in_small_parts
from linbayes.tables.batch import Scan, Selection

# Every prediction has these keys in JSON, if only as null.
_KEYS = ("mean", "mean_low", "mean_high", "low", "high")
_MOST_DRAWS = 100_000
_MOST_JSON_VALUES = 10_000_000
_USE_A_FILE = "Write them to a file, with output= or --output."


@dataclass(frozen=True, repr=False, eq=False)
class Prediction(Output):
    """One row for each row of the new data. `prediction["mean"]` is a column, with NaN where there is none."""

    response: str
    level: float
    names: tuple[str, ...]
    """The columns, without those of any draws."""
    pieces: list[FloatArray]
    rows: int
    findings: tuple[Finding, ...]
    path: Path | None = None
    """The file that holds the predictions, if they went to one."""
    shown: int = 20
    """How many rows it prints."""

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, name: str) -> FloatArray:
        if name not in self.names:
            raise LinbayesError(
                f"The predictions have no {quoted(name)}. {suggestion(str(name), self.names)}"
            )
        return self._values[self.names.index(name)]

    @property
    def draws(self) -> FloatArray:
        """New observations, with shape (draw, row). The rows of one draw share its parameters."""
        if len(self._values) == len(self.names):
            raise LinbayesError("No draws were made. Ask for them, as in predict(new_data, draws=1000).")
        return self._values[len(self.names) :]

    def blocks(self) -> Sequence[Block]:
        if self.path:
            return [Paragraph(f"Wrote {counted(self.rows, 'row')} to {self.path}"), *self.findings]
        needed = np.searchsorted(np.cumsum([piece.shape[1] for piece in self.pieces]), self.shown) + 1
        values = np.hstack([piece[: len(self.names), : self.shown] for piece in self.pieces[:needed]])
        first = dict(zip(self.names, values[:, : self.shown], strict=True))
        return [prediction_grid(first, self.rows, self.response, self.level), *self.findings]

    def to_dict(self) -> dict[str, Any]:
        record: dict[str, Any] = {"response": self.response, "level": self.level, "rows": self.rows}
        if self.path:
            record["output"] = str(self.path)
        else:
            amount = self.rows * len(self.pieces[0])
            limits.require_within(amount, _MOST_JSON_VALUES, "The number of values for JSON", _USE_A_FILE)
            record["predictions"] = [self._entry(values) for values in self._values.T.tolist()]
        return record | {"findings": [asdict(finding) for finding in self.findings]}

    def columns(self) -> Mapping[str, Any]:
        return _named(self.names, self._values)

    def _entry(self, values: list[float]) -> dict[str, Any]:
        plain = [finite_or_none(value) for value in values]
        entry = dict.fromkeys(_KEYS) | dict(zip(self.names, plain, strict=False))
        return entry | ({"draws": plain[len(self.names) :]} if len(plain) > len(self.names) else {})

    @cached_property
    def _values(self) -> FloatArray:
        if self.path:
            raise LinbayesError(f"The predictions went to {quoted(self.path, 300)}. Read them from there.")
        if len(self.pieces) != 1:
            self.pieces[:] = [np.concatenate(self.pieces, axis=1)]
        return self.pieces[0]


def as_table(new_data: Any, design: Design) -> Any:
    """Besides any table: a dict in which single values stand for all rows, or a matrix of the covariates."""
    if isinstance(new_data, Mapping):
        single = {name for name, values in new_data.items() if _is_single(values)}
        rows = next((len(values) for name, values in new_data.items() if name not in single), 1)
        return {name: [values] * rows if name in single else values for name, values in new_data.items()}
    names = [covariate.name for covariate in design.covariates]
    if isinstance(new_data, np.ndarray) and not new_data.dtype.names:
        matrix = new_data[:, None] if new_data.ndim == 1 and len(names) == 1 else np.atleast_2d(new_data)
        # Columns V1, V2 and so on are the names that a matrix gets when it is fitted as it is.
        if matrix.ndim == 2 and names and not all(name[:1] == "V" and name[1:].isdigit() for name in names):
            from linbayes.api.fitting import array_columns

            if matrix.shape[1] != len(names):
                raise LinbayesError(
                    f"The matrix has {counted(matrix.shape[1], 'column')}, and the model uses {len(names):,}."
                )
            return array_columns(matrix, names)
    return new_data


def _is_single(values: object) -> bool:
    return np.isscalar(values) or not isinstance(values, Sized) or getattr(values, "ndim", 1) == 0


def predict(
    result: Result,
    work: Work,
    own_rows: bool,
    level: float,
    original_units: bool,
    draws: int,
    seed: int | None,
    output: PathLike | None,
) -> Prediction:
    """Predict the rows of `work.table`, which is the fit's own table if `own_rows`."""
    level, draws = checked_level(level), checked_draws(draws)
    design, model = result.design, result.model
    forecaster = Forecaster(
        design,
        predictor_for(result, level, original_units),
        Estimability.of(model) if model.aliases else None,
        original_units,
        within_subset=own_rows,
        keep_rows=bool(draws),
    )
    selection = (
        result.rows.selection if own_rows and result.rows else design.select(work.table, response=False)
    )
    rng = generator(result, None if seed is None else whole_number("seed", seed, 0))
    return gather(
        forecaster,
        selection,
        work.scan if result.exact else in_small_parts(work.scan),
        level,
        output,
        [design.columns[alias.column] for alias in model.aliases],
        (fresh(result, draws, rng), rng) if draws else None,
    )


def checked_draws(draws: int) -> int:
    """The number of predictive draws of each row."""
    draws = whole_number("draws", draws, 0)
    limits.require_within(draws, _MOST_DRAWS, "The number of predictive draws")
    return draws


def gather(
    forecaster: Forecaster,
    selection: Selection,
    scan: Scan,
    level: float,
    output: PathLike | None = None,
    aliased: Sequence[str] = (),
    drawing: tuple[Sample, np.random.Generator] | None = None,
) -> Prediction:
    """Make one pass, and keep the predictions or, with `output`, write them with only a few in memory."""
    names, gaps = forecaster.names, Gaps(aliased)
    width = len(names) + (len(drawing[0].variance) if drawing else 0)

    def with_draws(piece: Piece) -> Iterator[FloatArray]:
        assert drawing is not None
        for run in runs(piece.values.shape[1], max(1, width // 16)):
            yield np.vstack([piece.values[:, run], forecaster.draws(piece, run, *drawing)])

    def made() -> Iterator[FloatArray]:
        for pieces in scan(selection, forecaster):
            for piece in pieces:
                gaps.add(piece)
                if output is None:
                    amount = max(gaps.tally.read, selection.estimated_rows or 0) * width
                    limits.require_within(amount, limits.STORED_VALUES, "The number of values", _USE_A_FILE)
                yield from with_draws(piece) if drawing else [piece.values]
        if not gaps.tally.read:
            yield np.zeros((width, 0))

    kept = [] if output is not None else list(made())
    if output is not None:
        write_table((_named(names, values) for values in made()), output)
    design = forecaster.design
    response = design.response_scale.column if forecaster.original_units else None
    path = None if output is None else Path(output)
    return Prediction(
        response or design.response, level, names, kept, gaps.tally.read, tuple(gaps.findings()), path
    )


def _named(names: Sequence[str], values: FloatArray) -> dict[str, FloatArray]:
    draws = [f"draw_{number}" for number in range(1, len(values) - len(names) + 1)]
    return dict(zip([*names, *draws], values, strict=True))
