"""The mean of y, where the model is of a curved function of it such as log(y): Duan's (1983) smearing estimate.

It averages the inverse of (centre + residual) over the fit's own residuals. So it holds for skewed errors, and exists
where the mean of exp(y) under a posterior predictive t does not.
"""

import copy
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from linbayes.core.arrays import FloatArray
from linbayes.design.distribution import Distribution
from linbayes.design.matrix import DesignRows
from linbayes.design.response import ResponseScale
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.protocol import Posterior
from linbayes.rows.access import RowAccess
from linbayes.tables.batch import Batch

_NODES = 16
_NORMAL = hermegauss(_NODES)


@dataclass(frozen=True)
class Smearing:
    scale: ResponseScale
    fitted: Fitted
    errors: FloatArray
    """The nodes of a Gauss rule for the standardized errors."""
    weights: FloatArray
    note: str

    @classmethod
    def of(cls, posterior: Posterior) -> "Smearing | None":
        """`None` where the model has no mean, or its errors are not normal and its residuals are not known."""
        if not has_smearing(posterior):
            return None
        if rule := posterior.problem.provenance.residuals:
            (errors, weights), over = np.array(rule).T, "the fit's residuals (Duan's smearing)"
        elif posterior.likelihood.name == "normal":
            (errors, weights), over = _NORMAL, "normal errors, since this fit does not have its residuals"
        else:
            return None
        scale = posterior.design.response_scale
        note = f"The mean of {scale.column} is averaged over {over}."
        return cls(scale, posterior.fitted(), errors, weights / weights.sum(), note)

    @property
    def variance(self) -> float:
        """The errors' squared scale in a row of weight 1."""
        return self.fitted.variance

    def mean(self, centres: FloatArray, variance: Any, between_groups: Any = 0.0) -> FloatArray:
        """From values on the response's scale, with the errors' variance and that of any unknown group effects."""
        if np.any(between_groups):
            means = (self.mean(centres + z * np.sqrt(between_groups), variance) for z in _NORMAL[0])
            return np.average(list(means), axis=0, weights=_NORMAL[1])
        sd, total = np.sqrt(variance), np.zeros(np.broadcast(centres, variance).shape)
        for error, weight in zip(self.errors, self.weights, strict=True):
            total += weight * self.scale.inverse(centres + error * sd)
        return total


def has_smearing(posterior: Posterior) -> bool:
    """Whether the model is of a mean, and its response a curved function of one column."""
    scale = posterior.design.response_scale
    return scale.column is not None and not scale.is_linear and not posterior.request.quantile


def with_residuals(posterior: Posterior, access: RowAccess) -> Posterior:
    """A copy that has the distribution of its residuals, from one pass over its rows."""
    parts = list(filter(None, access.source.map(partial(_distribution, posterior.fitted()), access.scan)))
    rule = [(0.0, 1.0)]
    if parts:
        whole = reduce(Distribution.merge, parts)
        rule = list(zip((whole.origin + whole.nodes).tolist(), whole.weights.tolist(), strict=True))
    known, problem = copy.copy(posterior), posterior.problem
    known.problem = replace(problem, provenance=replace(problem.provenance, residuals=tuple(rule)))
    return known


def _distribution(fitted: Fitted, batch: Batch, rows: DesignRows) -> Distribution | None:
    residuals = fitted(rows)["residual"]
    known = np.isfinite(residuals)
    counts = None if rows.counts is None else rows.counts[known]
    return Distribution.of(residuals[known], counts, _NODES - 1) if known.any() else None
