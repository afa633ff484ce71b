"""How well a fit predicts rows that it has not seen. The sums are taken batch by batch."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from linbayes.core.columns import Columns
from linbayes.core.errors import DataError, LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.records import as_json
from linbayes.core.wording import counted, quoted
from linbayes.design.batch_view import BatchView, naming_rows
from linbayes.design.design import Design
from linbayes.design.steps import SUMMARIES
from linbayes.language.names import in_any_case
from linbayes.linalg.moments import Moments
from linbayes.model.rowwise import runs
from linbayes.posterior.predictive import DensityPredictor, LimitedPredictor
from linbayes.posterior.protocol import Posterior
from linbayes.render import numbers
from linbayes.render.blocks import Block, Grid
from linbayes.results.forecaster import ForecastChunk, Forecaster
from linbayes.results.output import Output
from linbayes.results.prediction import prepared
from linbayes.results.remarks import Remarks
from linbayes.tables.batch import Batch, ColumnSource, Scan, Table

_LABELS = {
    "rmse": "RMSE",
    "mae": "Mean absolute error",
    "log_score": "Log score",
    "coverage": "Coverage",
    "check_loss": "Check loss",
    "share_below": "Share below",
}


@dataclass(frozen=True, repr=False, eq=False)
class Score(Output):
    """Averages over the rows that have a response and a prediction. One that the model lacks is `None`."""

    response: str
    level: float
    rows: int
    measures: Mapping[str, tuple[float, float]]
    """Each value, and its standard error if the rows are independent."""
    notes: tuple[str, ...]
    findings: tuple[Finding, ...]

    def __getitem__(self, name: str) -> Any:
        return self.to_dict()[name]

    rmse = property(lambda self: self["rmse"], doc="The root mean squared error.")
    log_score = property(lambda self: self["log_score"], doc="The mean log predictive density.")
    coverage = property(lambda self: self["coverage"], doc="The share of responses within their intervals.")

    def blocks(self) -> Sequence[Block]:
        rows = []
        for name, (value, error) in self.measures.items():
            measure, _, quantile = name.partition(" ")
            rows.append([f"{_LABELS[measure]} {quantile}".strip(), *numbers.to_spread([value, error], error)])
        title = f"Predictions of {self.response} in {counted(self.rows, 'held-out row')}"
        return [Grid(["Measure", "Value", "SE"], rows, title, list(self.notes)), *self.findings]

    def to_dict(self) -> dict[str, Any]:
        values, errors = ({name: pair[part] for name, pair in self.measures.items()} for part in (0, 1))
        record = {"response": self.response, "level": self.level, "rows": self.rows} | dict.fromkeys(_LABELS)
        return as_json(record | values | {"standard_errors": errors, "findings": self.findings})

    def columns(self) -> Mapping[str, Any]:
        values, errors = np.array(list(self.measures.values())).T
        return {"measure": list(self.measures), "value": values, "se": errors}


def score(posterior: Posterior, table: Table, scan: Scan, level: float, original_units: bool) -> Score:
    """Each row is predicted as by `predict`, from the fitted rows alone."""
    forecaster, scan = prepared(posterior, scan, level, original_units, own=False, keep_rows=True)
    quantiles = _quantile_columns(posterior, original_units)
    censored = isinstance(forecaster.predictor, LimitedPredictor)
    if not quantiles and ("observed_mean" if censored else "mean") not in forecaster.names:
        raise LinbayesError(
            "This fit has no mean of what is recorded in original units. Leave that option out."
        )
    remarks, total, names, unanswered = Remarks(), None, list[str](), 0
    work = partial(_of_batch, forecaster, quantiles)
    for remarked, lacking, names, more in chain.from_iterable(scan(_columns(posterior.design, table), work)):  # noqa: B007
        remarks.add(remarked)
        total, unanswered = total.merge(more) if total and more else total or more, unanswered + lacking
    findings = list(remarks.findings(posterior, future=bool(forecaster.place)))
    if unanswered:
        message = f"Left out: {counted(unanswered, 'row')} with no response."
        findings.append(Finding("rows_without_response", message))
    if total is None:
        reasons = " ".join(finding.message for finding in findings)
        raise DataError(f"No row of {table.title} has both a response and a prediction. {reasons}".strip())
    errors = total.sd / math.sqrt(total.count) if total.count > 1 else np.full(len(names), np.nan)
    measures = dict(zip(names, zip(total.mean.tolist(), errors.tolist(), strict=True), strict=True))
    if "rmse" in measures:
        root = math.sqrt(measures["rmse"][0])
        measures["rmse"] = root, measures["rmse"][1] / (2 * root or 1)
    notes = {
        "Log score: the mean log predictive density of a row. Higher is better.": "log_score" in measures,
        f"Coverage: the share of rows within their {numbers.percent(level)} intervals.": "coverage"
        in measures,
        "Check loss: lower is better. The share of rows below a quantile should equal it.": quantiles,
        "A censored row scores its chance, and counts at its limit, which raises the coverage.": censored,
        "Every row is forecast from the fitted rows, and none from earlier held-out ones.": forecaster.place,
        "The SEs take the rows to be independent.": True,
    }
    shown = tuple(note for note, applies in notes.items() if applies)
    return Score(forecaster.response, level, round(total.count), measures, shown, tuple(findings))


def _quantile_columns(posterior: Posterior, original_units: bool) -> dict[str, float]:
    """The columns of a prediction that are fitted quantiles, each with its probability."""
    falls = original_units and not posterior.design.response_scale.increasing
    quantiles = sorted(1 - q if falls else q for q in posterior.request.quantile or ())
    if len(quantiles) == 1:
        return {"median" if original_units else "mean": quantiles[0]}
    return {f"q{quantile:g}": quantile for quantile in quantiles}


def _columns(design: Design, table: Table) -> ColumnSource:
    """Those of a prediction, with the response's and any counts."""
    formula, given = design.bound_formula, design.select(table, response=False).columns
    names = list(given)
    for name in [*formula.response.columns(SUMMARIES), formula.row_filter.counts]:
        if found := name and (name if name in table.names else in_any_case(name, table.names)):
            names.append(found)
        elif name != formula.row_filter.counts:
            raise DataError(
                f"A score needs the response's column {quoted(name)}, which is not in {table.title}."
            )
    factors = [name for name, column in given.items() if column.kind == "text" or name in formula.factors]
    return table.select(list(dict.fromkeys(names)), factors)


def _of_batch(
    forecaster: Forecaster, quantiles: Mapping[str, float], batch: Batch
) -> list[tuple[Remarks, int, list[str], Moments | None]]:
    """For each chunk: its remarks, how many rows lack a response, and the measures' names and moments."""
    design, formula, results = forecaster.design, forecaster.design.bound_formula, []
    for piece in design.chunks(batch):
        chunk = forecaster.chunk(piece)
        with naming_rows(piece):
            view = BatchView(piece, formula.columns, design.constants).narrowed(~np.isnan(chunk.values[0]))
            predicted, view = view.size, view.narrowed(~view.absent(formula.response))
            lacking, counts = predicted - view.size, None
            if (name := formula.row_filter.counts) and view.has(name):
                view = view.narrowed(view.column(name) != 0)
                counts = formula.row_filter.counts_of(view)
            losses = dict(_losses(forecaster, quantiles, chunk, view))
            moments = Moments.of(np.array(list(losses.values()), float).T, counts) if view.size else None
        results.append((chunk.remarks, lacking, list(losses), moments))
    return results


def _losses(
    forecaster: Forecaster, quantiles: Mapping[str, float], chunk: ForecastChunk, view: BatchView
) -> Iterator[tuple[str, np.ndarray]]:
    """Each measure's value in each of the view's rows. Under "rmse" is the squared error."""
    assert chunk.rows is not None
    design, predictor = forecaster.design, forecaster.predictor
    kept = np.arange(view.size) if view.kept is None else view.kept
    rows = chunk.rows.at(np.searchsorted(chunk.rows.numbers - 1, kept))
    predicted: Columns = dict(zip(forecaster.names, chunk.values[:, kept], strict=True))
    response, offset = view.finite(design.bound_formula.response), 0.0 if rows.offset is None else rows.offset
    if isinstance(predictor, LimitedPredictor):
        response = response.clip(*(limit + offset for limit in predictor.limits(rows)))
    observed = design.response_scale.inverse(response) if forecaster.original_units else response
    for name, quantile in quantiles.items():
        errors, suffix = observed - predicted[name], f" {name}" * (len(quantiles) > 1)
        yield "check_loss" + suffix, errors * (quantile - (errors < 0))
        yield "share_below" + suffix, errors < 0
    if quantiles:
        return
    errors = observed - predicted.get("observed_mean", predicted["mean"])
    yield from (("rmse", errors**2), ("mae", np.abs(errors)))
    if forecaster.means_only:
        return
    if isinstance(predictor, DensityPredictor):
        densities, centred = np.zeros(view.size), response - offset
        for run in runs(view.size, predictor.values_per_row):
            densities[run] = predictor.log_density(rows.at(run), centred[run])
        if forecaster.original_units:
            exact = np.ones(view.size, dtype=bool)
            if isinstance(predictor, LimitedPredictor):
                low, high = predictor.limits(rows)
                exact = (low < centred) & (centred < high)
            densities += design.response_scale.log_jacobian(view.batch, view.kept) * exact
        yield "log_score", densities
    slack = 1e-12 * np.abs(observed)
    yield "coverage", (predicted["low"] - slack <= observed) & (observed <= predicted["high"] + slack)
