"""Predictions for new rows, held in memory or written to a file as they are made."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from linbayes.core import limits
from linbayes.core.arrays import FloatArray
from linbayes.core.checking import require_choice, whole_number
from linbayes.core.columns import Columns
from linbayes.core.errors import LinbayesError
from linbayes.core.files import PathLike
from linbayes.core.findings import Finding
from linbayes.core.polars import pl
from linbayes.core.records import as_json
from linbayes.core.wording import counted, printable, quoted
from linbayes.design.matrix import DesignRows
from linbayes.model.rowwise import runs
from linbayes.posterior.predictive import OwnColumn
from linbayes.posterior.protocol import Posterior
from linbayes.render import numbers
from linbayes.render.blocks import Block, Grid, Paragraph
from linbayes.render.frames import write_table
from linbayes.results.forecaster import ForecastChunk, Forecaster
from linbayes.results.output import Output
from linbayes.results.remarks import Remarks, plausible_ranges
from linbayes.rows.small_parts import in_small_parts
from linbayes.rows.source import RowSource, VerifiedRows
from linbayes.tables.batch import Batch, ColumnSource, Scan, Table
from linbayes.tables.verbatim import verbatim_chunks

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
    chunks: list[FloatArray]
    rows: int
    findings: tuple[Finding, ...]
    path: Path | None = None
    """The file that holds the predictions, if they went to one."""
    shown: int = 20
    """How many rows it prints."""
    own: tuple[OwnColumn, ...] = ()
    """The columns that this kind of model adds, which `note` explains."""
    note: str = ""
    at: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The values of each row, if they were given as a grid."""

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, name: str) -> FloatArray:
        require_choice("column of predictions called", name, self.names)
        return self._values[self.names.index(name)]

    @property
    def draws(self) -> FloatArray:
        """New observations, with shape (draw, row). The rows of one draw share its parameters."""
        if len(self._values) == len(self.names):
            raise LinbayesError("No draws were made. Ask for them, as in predict(new_data, draws=1000).")
        return self._values[len(self.names) :]

    def blocks(self) -> Sequence[Block]:
        """The first rows: the centre and its interval, and then the interval for a new observation."""
        if self.path:
            return [Paragraph(f"Wrote {counted(self.rows, 'row')} to {self.path}"), *self.findings]
        centre = self.names[0]
        keys = centre, f"{centre}_low", f"{centre}_high", "low", "high"
        places = [self.names.index(key) for key in keys if key in self.names]
        ends, name = numbers.interval_headers(self.level), centre.capitalize()
        headers = [name, *(f"{name} {end}" for end in ends), *(f"New {end}" for end in ends)][: len(places)]
        printed = [OwnColumn("mean", "Mean", "mean")] * (centre != "mean" and "mean" in self.names)
        printed += sorted(
            (each for each in self.own if each.header), key=lambda each: each.kind == "probability"
        )
        headers += [each.header for each in printed]
        places += [self.names.index(each.name) for each in printed]
        scaled = len(places) - sum(each.kind == "probability" for each in printed)
        needed = np.searchsorted(np.cumsum([chunk.shape[1] for chunk in self.chunks]), self.shown) + 1
        table = np.hstack([chunk[places, : self.shown] for chunk in self.chunks[:needed]])[:, : self.shown]
        with np.errstate(invalid="ignore"):
            spreads = (table[2] - table[1]) / 4
        known = spreads[np.isfinite(spreads)]
        spread = float(np.median(known)) if known.size else 0.0
        rows = [
            [
                f"{row:,}",
                *(printable(str(column[row - 1])) for column in self.at.values()),
                *numbers.to_spread(values[:scaled], spread),
                *map(numbers.probability, values[scaled:]),
            ]
            for row, values in enumerate(table.T.tolist(), 1)
        ]
        new = f"New: the {numbers.percent(self.level)} interval for one new observation."
        notes = [new] * ("low" in self.names)
        notes += [self.note] * bool(self.note)
        if len(rows) < self.rows:
            notes.append(f"These are the first {len(rows):,} of {self.rows:,} rows.")
        grid = Grid(["Row", *self.at, *headers], rows, f"Predictions of {self.response}", notes)
        return [grid, *self.findings]

    def to_dict(self) -> dict[str, Any]:
        record: dict[str, Any] = {"response": self.response, "level": self.level, "rows": self.rows}
        if self.path:
            record["output"] = str(self.path)
        else:
            amount = self.rows * len(self.chunks[0])
            limits.require_within(amount, _MOST_JSON_VALUES, "The number of values for JSON", _USE_A_FILE)
            record["predictions"] = [self._entry(*row) for row in enumerate(as_json(self._values.T), 1)]
        return record | {"findings": as_json(self.findings)}

    def columns(self) -> Mapping[str, Any]:
        return {"row": np.arange(1, self.rows + 1)} | self._inputs | _named(self.names, self._values)

    @cached_property
    def _inputs(self) -> dict[str, Sequence[Any]]:
        return {
            name + "_input" * (name in ("row", *_KEYS, *self.names)): each for name, each in self.at.items()
        }

    def _entry(self, row: int, plain: list[float | None]) -> dict[str, Any]:
        entry = {"row": row} | {name: as_json(each[row - 1]) for name, each in self._inputs.items()}
        entry |= dict.fromkeys(_KEYS) | dict(zip(self.names, plain, strict=False))
        return entry | ({"draws": plain[len(self.names) :]} if len(plain) > len(self.names) else {})

    @cached_property
    def _values(self) -> FloatArray:
        if self.path:
            raise LinbayesError(f"The predictions went to {quoted(self.path, 300)}. Read them from there.")
        if len(self.chunks) != 1:
            self.chunks[:] = [np.concatenate(self.chunks, axis=1)]
        return self.chunks[0]


def predict(
    posterior: Posterior,
    source: RowSource,
    scan: Scan,
    level: float,
    original_units: bool,
    draws: int,
    seed: int | None,
    output: PathLike | None,
) -> Prediction:
    """Make one pass, and keep the predictions or, with `output`, write them with only a few in memory.

    Verified rows are the fit's own, so they keep to its subset.
    """
    draws, own = whole_number("draws", draws, 0), isinstance(source, VerifiedRows)
    limits.require_within(draws, _MOST_DRAWS, "The number of predictive draws")
    if draws:
        posterior.require("new_observations", "New observations cannot be drawn")
    forecaster, scan = prepared(posterior, scan, level, original_units, own, keep_rows=bool(draws))
    rng = posterior.problem.generator(None if seed is None else whole_number("seed", seed, 0))
    sample = posterior.as_sample(posterior.draw(draws, rng)) if draws else None
    names, remarks, width = forecaster.names, Remarks(), len(forecaster.names) + draws

    def made() -> Iterator[FloatArray]:
        on_own_rows = partial(_of_batch, forecaster)
        batches = source.map(on_own_rows, scan) if own else scan(source.column_source, forecaster)
        for chunk in chain.from_iterable(batches):
            remarks.add(chunk.remarks)
            if output is None:
                amount = max(remarks.row_counts.read, source.column_source.estimated_rows or 0) * width
                limits.require_within(amount, limits.STORED_VALUES, "The number of values", _USE_A_FILE)
            if sample is None:
                yield chunk.values
                continue
            for run in runs(chunk.values.shape[1], max(1, width // 16)):
                yield np.vstack([chunk.values[:, run], forecaster.draws(chunk, run, sample, rng)])
        if not remarks.row_counts.read:
            yield np.zeros((width, 0))

    kept = list(made()) if output is None else []
    if output is not None:
        write_table(_beside_inputs((_named(names, values) for values in made()), source.table), output)
    findings = tuple(remarks.findings(posterior, future=bool(forecaster.place) and not own))
    note = " ".join(each.note for each in (forecaster.extension, forecaster.smearing) if each)
    path, added = None if output is None else Path(output), tuple(forecaster.own.values())
    rows = remarks.row_counts.read
    return Prediction(forecaster.response, level, names, kept, rows, findings, path, own=added, note=note)


def prepared(
    posterior: Posterior, scan: Scan, level: float, original_units: bool, own: bool, keep_rows: bool
) -> tuple[Forecaster, Scan]:
    """A forecaster for the fit's `own` rows or for new ones, and the kind of pass that it needs."""
    more = {"ranges": {} if own else plausible_ranges(posterior), "place": posterior.placer(own)}
    forecaster = Forecaster.of(
        posterior, level, original_units, within_subset=own, keep_rows=keep_rows, **more
    )
    scan = in_small_parts(scan) if forecaster.predictor.draws else scan
    return forecaster, partial(_in_order, scan) if forecaster.place else scan


def _in_order(scan: Scan, column_source: ColumnSource, work: Callable[[Batch], Any], /) -> Iterator[Any]:
    return map(work, scan(column_source, copy))


def _of_batch(forecaster: Forecaster, batch: Batch, rows: DesignRows) -> list[ForecastChunk]:
    return forecaster(batch)


def _named(names: Sequence[str], values: FloatArray) -> Columns:
    draws = [f"draw_{number}" for number in range(1, len(values) - len(names) + 1)]
    return dict(zip([*names, *draws], values, strict=True))


def _beside_inputs(chunks: Iterator[Columns], table: Table) -> Iterator[Mapping[str, Any]]:
    """Each row's number and its own columns, and then its predictions. A name that those have gains "_input"."""
    inputs, done = verbatim_chunks(table), 0
    waiting = next(inputs, pl.DataFrame())
    for chunk in chunks:
        size = len(next(iter(chunk.values())))
        while waiting.width and waiting.height < size:
            waiting = pl.concat([waiting, next(inputs)])
        own: dict[str, Any] = {"row": np.arange(done + 1, done + size + 1)}
        for column in waiting.head(size):
            name = column.name
            while name in own or name in chunk:
                name += "_input"
            own[name] = column
        waiting, done = waiting.slice(size), done + size
        yield own | chunk
