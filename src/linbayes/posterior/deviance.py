"""The deviance information criterion (Spiegelhalter, Best, Carlin and van der Linde, 2002).

The deviance is -2 log likelihood. It is plugged in at the posterior means of all the parameters.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.design.matrix import DesignRows
from linbayes.model.data import DataSummary
from linbayes.model.rowwise import column_squares, runs
from linbayes.model.sample import Sample
from linbayes.rows.access import RowAccess
from linbayes.tables.batch import Batch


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


def deviance_of_squares(data: DataSummary, squares: FloatArray, v: FloatArray) -> FloatArray:
    """Under normal errors of variance v, from the weighted sum of squared residuals."""
    return data.observations * np.log(2 * math.pi * v) - data.log_weights + squares / v


def normal_deviance(sample: Sample, data: DataSummary) -> Deviance:
    """From the triangular factor, without the rows."""
    r = data.factor.about(np.zeros(len(data.factor.shift)))
    means = (
        deviance_of_squares(
            data, column_squares(r[:, :-1] @ each.coefficients.T - r[:, -1:]), each.variance
        ).mean()
        for each in (sample, sample.at_mean())
    )
    return Deviance(*map(float, means))


def deviance_of_rows(sample: Sample, access: RowAccess) -> Deviance:
    """Under any likelihood, by one pass."""
    sums = access.source.map(partial(_of_rows, (sample, sample.at_mean())), access.scan)
    return Deviance(*sum(sums, np.zeros(2)).tolist())


def _of_rows(samples: tuple[Sample, Sample], batch: Batch, rows: DesignRows) -> FloatArray:
    sums = np.zeros(2)
    for run in runs(len(rows.matrix), 4 * len(samples[0])):
        each = np.array([s.log_likelihood(rows.at(run)).mean(axis=1) for s in samples])
        sums -= 2 * (each.sum(axis=1) if rows.counts is None else each @ rows.counts[run])
    return sums
