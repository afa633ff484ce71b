"""A fit in ArviZ's form."""

from typing import Any

import numpy as np

from linbayes.analysis.sample import thinned
from linbayes.core import limits
from linbayes.core.errors import LinbayesError
from linbayes.core.version import __version__
from linbayes.design.design import Rows
from linbayes.engine.result import Result
from linbayes.model.rowwise import runs
from linbayes.posterior.fitted import Columns, joined, row_numbers, some_rows
from linbayes.rows.source import RowSource
from linbayes.tables.batch import Batch, Scan

_DIMENSIONS = ("chain", "draw", "row")


def inference_data(result: Result, rows: RowSource | None, scan: Scan) -> Any:
    """The posterior, and with `rows` the log likelihood and the observed data."""
    try:
        import arviz
    except ImportError:
        raise LinbayesError('This needs ArviZ. Install it with: pip install "linbayes[arviz]"') from None

    groups = {"posterior": dict(zip(map(_variable, result.names), result.draws.copy(), strict=True))}
    layout: dict[str, Any] = {}
    if rows is not None:
        response = _variable(result.design.response)
        while response in groups["posterior"]:
            response += "_"
        observed, log_likelihood = _pointwise(result, rows, scan)
        groups["observed_data"] = {response: observed["observed"]}
        groups["log_likelihood"] = {response: log_likelihood}
        # Copies of a counted row would share a label, so they are numbered in order instead.
        labels = np.arange(1, log_likelihood.shape[-1] + 1) if result.request.counts else observed["row"]
        layout = {"dims": {response: ["row"]}, "coords": {"row": labels}}
    # From version 1.0 the groups are one argument.
    data = (
        arviz.from_dict(**groups, **layout) if arviz.__version__ < "1" else arviz.from_dict(groups, **layout)
    )
    data.posterior.attrs.update(inference_library="linbayes", inference_library_version=__version__)
    return data


def _variable(name: str) -> str:
    """A variable cannot be named as a dimension is, and a slash would make a group of it."""
    return name + "_" if name in _DIMENSIONS else name.replace("/", "÷")


def _pointwise(result: Result, source: RowSource, scan: Scan) -> tuple[Columns, np.ndarray]:
    """With a column for each copy of a counted row, so that ArviZ leaves out one at a time."""
    if result.exact and not result.exact.rule:
        raise LinbayesError("A perfect fit has no log likelihood. Use to_arviz(log_likelihood=False).")
    sample, observations = thinned(result), round(result.model.data.observations)
    advice = "Fit with fewer iterations, or use to_arviz(log_likelihood=False)."
    size = observations * len(sample.variance)
    limits.require_within(size, limits.STORED_VALUES, "The number of log likelihoods", advice)
    values = np.empty((observations, len(sample.variance)))
    pieces, read, filled = [], 0, 0
    for batch_size, rows in source.map(_copies, scan):
        # Rows that are not the fit's are refused when the pass ends.
        if (filled := filled + len(rows.matrix)) <= observations:
            target = values[filled - len(rows.matrix) : filled]
            for run in runs(len(target), len(sample.variance)):
                weights = None if rows.weights is None else rows.weights[run]
                target[run] = sample.log_likelihood(rows.matrix[run], weights)
            observed = rows.matrix[:, -1] + (0.0 if rows.offset is None else rows.offset)
            pieces.append({"row": row_numbers(rows) + read, "observed": observed})
        read += batch_size
    return joined(pieces), values.T.reshape(*result.draws.shape[1:], observations)


def _copies(batch: Batch, rows: Rows) -> tuple[int, Rows]:
    if rows.counts is not None:
        limits.require_within(int(rows.counts.sum()), limits.STORED_VALUES, "The sum of the counts")
        rows = some_rows(rows, np.repeat(np.arange(len(rows.matrix)), rows.counts.astype(int)))
    return batch.size, rows
