"""The deviance information criterion (Spiegelhalter, Best, Carlin and van der Linde, 2002).

The deviance is -2 log likelihood. It is plugged in at the posterior means of the coefficients, sigma2 and nu.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from linbayes.analysis.sample import thinned
from linbayes.core.arrays import FloatArray
from linbayes.design.design import Rows
from linbayes.engine.result import Result
from linbayes.model.model import Model
from linbayes.model.rowwise import column_squares, runs
from linbayes.model.sample import Sample
from linbayes.rows.scan import LocalScan
from linbayes.rows.source import RowSource
from linbayes.solvers.normal.exact import ExactPosterior
from linbayes.tables.batch import Batch, Scan

_MOST_DRAWS = 4000


@dataclass(frozen=True)
class Deviance:
    """`at_mean` is NaN where sigma2 has no posterior mean."""

    mean: float
    at_mean: float

    @property
    def p_dic(self) -> float:
        """The effective number of parameters."""
        return self.mean - self.at_mean

    @property
    def dic(self) -> float:
        return self.mean + self.p_dic


def dic(result: Result, rows: RowSource | None = None, scan: Scan | None = None) -> Deviance | None:
    """`None` for a perfect fit, and for Student-t errors without the rows. Normal errors need none."""
    model = result.model
    if result.exact:
        return _exact(result.exact) if result.exact.rule else None
    if not model.errors:
        sample = thinned(result, 10 * _MOST_DRAWS)
        return Deviance(*(_of_draws(model, each) for each in (sample, sample.at_mean())))
    if rows is None:
        return None
    sample = thinned(result, _MOST_DRAWS)
    sums = sum(rows.map(partial(_of_rows, (sample, sample.at_mean())), scan or LocalScan()), np.zeros(2))
    return Deviance(*sums.tolist())


def _normal(model: Model, squares: FloatArray, v: FloatArray) -> FloatArray:
    """The deviance from the weighted sum of squared residuals."""
    return model.data.observations * np.log(2 * math.pi * v) - model.data.log_weights + squares / v


def _squares(model: Model, working: FloatArray) -> FloatArray:
    return column_squares(model.r[:, :-1] @ working - model.r[:, -1:])


def _exact(posterior: ExactPosterior) -> Deviance:
    model, rotation, rule = posterior.model, posterior.rotation, posterior.rule
    assert rule is not None and posterior.variance is not None
    v = np.exp(rule.nodes)
    means, variances = rotation.conditional(v)
    working = rotation.offset[:, None] + rotation.basis @ means.T
    squares = _squares(model, working) + variances @ column_squares(model.r[:, :-1] @ rotation.basis)
    at_mean = _normal(model, _squares(model, working @ rule.weights[:, None]), posterior.variance.mean)
    return Deviance(float(rule.weights @ _normal(model, squares, v)), float(at_mean[0]))


def _of_draws(model: Model, sample: Sample) -> float:
    working = model.coordinates.from_original(sample.coefficients[:, model.matrix_columns].T)
    return float(_normal(model, _squares(model, working), sample.variance).mean())


def _of_rows(samples: tuple[Sample, Sample], batch: Batch, rows: Rows) -> FloatArray:
    sums = np.zeros(2)
    for run in runs(len(rows.matrix), 4 * len(samples[0].variance)):
        weights = None if rows.weights is None else rows.weights[run]
        each = np.array([s.log_likelihood(rows.matrix[run], weights).mean(axis=1) for s in samples])
        sums -= 2 * (each.sum(axis=1) if rows.counts is None else each @ rows.counts[run])
    return sums
