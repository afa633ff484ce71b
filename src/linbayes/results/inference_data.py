"""A fit in ArviZ's form."""

from typing import Any

import numpy as np

from linbayes.core import limits
from linbayes.core.columns import Columns, joined
from linbayes.core.errors import LinbayesError
from linbayes.core.version import __version__
from linbayes.design.design import DesignRows
from linbayes.model.rowwise import runs
from linbayes.posterior.protocol import Posterior
from linbayes.rows.access import RowAccess
from linbayes.tables.batch import Batch

_DIMENSIONS = ("chain", "draw", "row")


def inference_data(posterior: Posterior, access: RowAccess | None) -> Any:
    """The posterior, and with `access` the log likelihood and the observed data."""
    try:
        import arviz
    except ImportError:
        raise LinbayesError('This needs ArviZ. Install it with: pip install "linbayes[arviz]"') from None

    draws = posterior.draws if access is None else posterior.draws_for_rows
    groups = {"posterior": dict(zip(map(_variable, posterior.names), draws.copy(), strict=True))}
    layout: dict[str, Any] = {}
    if access is not None:
        response = _variable(posterior.design.response)
        while response in groups["posterior"]:
            response += "_"
        observed, log_likelihood = _pointwise(posterior, access)
        groups["observed_data"] = {response: observed["observed"]}
        groups["log_likelihood"] = {response: log_likelihood}
        # Copies of a counted row would share a label, so they are numbered in order instead.
        labels = np.arange(1, log_likelihood.shape[-1] + 1) if posterior.request.counts else observed["row"]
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


def _pointwise(posterior: Posterior, access: RowAccess) -> tuple[Columns, np.ndarray]:
    """With a column for each copy of a counted row, so that ArviZ leaves out one at a time."""
    if reason := posterior.withheld.get("likelihood"):
        raise LinbayesError(f"There is no log likelihood: {reason}. Use to_arviz(log_likelihood=False).")
    sample, observations = posterior.thinned(), round(posterior.data.observations)
    advice = "Fit with fewer iterations, or use to_arviz(log_likelihood=False)."
    size = observations * len(sample)
    limits.require_within(size, limits.STORED_VALUES, "The number of log likelihoods", advice)
    values = np.empty((observations, len(sample)))
    chunks, read, filled = [], 0, 0
    for batch_size, rows in access.source.map(_copies, access.scan):
        # Rows that are not the fit's are refused when the pass ends.
        if (filled := filled + len(rows.matrix)) <= observations:
            target = values[filled - len(rows.matrix) : filled]
            for run in runs(len(target), len(sample)):
                target[run] = sample.log_likelihood(rows.at(run))
            chunks.append({"row": rows.numbers + read, "observed": rows.response})
        read += batch_size
    return joined(chunks), values.T.reshape(*posterior.draws_for_rows.shape[1:], observations)


def _copies(batch: Batch, rows: DesignRows) -> tuple[int, DesignRows]:
    if rows.counts is not None:
        limits.require_within(int(rows.counts.sum()), limits.STORED_VALUES, "The sum of the counts")
        rows = rows.at(np.repeat(np.arange(len(rows.matrix)), rows.counts.astype(int)))
    return batch.size, rows
