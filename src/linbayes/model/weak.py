"""The weak prior: independent normals that are scaled to the data, as rstanarm's default is."""

from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.errors import PriorError
from linbayes.model.blocks import NormalBlock
from linbayes.model.data import DataSummary

WEAK_WIDTH = 2.5
"""How many SDs of the response the weak prior's SD is, for a change of one SD in a covariate."""


@dataclass(frozen=True)
class WeakPrior:
    """The coefficient of design column j has SD `width / steps[j]`, and mean 0 unless it is the intercept."""

    intercept_mean: float
    width: float
    steps: tuple[float, ...]
    """For each column, the change in it that may move the response by `width`."""
    sigma_mean: float
    """The mean of the exponential prior that sigma has by default."""
    about_zero: bool
    """Whether the response is measured from 0, and not from its mean."""

    def block(self, columns: IntArray, has_intercept: bool, scale: FloatArray) -> NormalBlock:
        """The prior of these columns' coefficients, once each design column is divided by its `scale`."""
        mean = np.where((columns == 0) & has_intercept, self.intercept_mean, 0.0)
        return NormalBlock(columns, mean, np.diag((np.array(self.steps) / scale)[columns] / self.width))

    def in_words(self, columns: IntArray, has_intercept: bool) -> str:
        """What it says of these columns' coefficients."""
        intercept = has_intercept and 0 in columns
        slopes = len(columns) > intercept
        width = f"{self.width:.4g}"
        if self.about_zero:
            return f"weak: normal(mean=0, sd={width} / SD of the covariate), and wider for columns far from 0"
        parts = {
            f"normal(mean={self.intercept_mean:.4g}, sd={width}) for the intercept at the means": intercept,
            f"normal(mean=0, sd={width} / SD of the covariate) for slopes": slopes,
        }
        return "weak: " + "; ".join(words for words, applies in parts.items() if applies)


def weak_about_means(data: DataSummary, has_intercept: bool) -> WeakPrior:
    """The prior for a model whose intercept takes up the response's level."""
    moments = data.moments
    if not moments.sd[-1]:
        raise PriorError(
            "The weak prior is scaled by the SD of the response, which is the same in every row."
        )
    sd = moments.sd[int(not has_intercept) : -1]
    steps = tuple(np.where(sd > 0, sd, 1.0).tolist())
    return WeakPrior(
        float(moments.mean[-1]), WEAK_WIDTH * float(moments.sd[-1]), steps, data.response_sd, False
    )


def weak_about_zero(data: DataSummary) -> WeakPrior:
    """The prior for a model with no intercept, where the coefficients or the noise must take up the level.

    So the response's size is its root mean square. Beside acting as a slope, a column may carry the level
    at the origin, which lies `reach` SDs from the covariates' means. Its part in that is the coefficient of
    the constant 1 regressed on it: 1 for a dummy, and 0 for a centred column.
    """
    about_means, moments = weak_about_means(data, False), data.moments
    mean, sd = moments.mean[1:-1], moments.sd[1:-1]
    per_sd = np.divide(1.0, sd, out=np.zeros(len(sd)), where=sd > 0)
    reach = np.hypot(1.0, np.linalg.norm(mean * per_sd))
    size = np.hypot(mean, sd)
    size[size == 0] = 1.0
    widening = np.hypot(per_sd, reach * mean / size / size)
    steps = tuple((1 / np.where(widening > 0, widening, 1.0)).tolist())
    level = data.factor.means[-1] * data.factor.r[0, 0] / np.sqrt(data.observations)
    width = WEAK_WIDTH * float(np.hypot(moments.mean[-1], moments.sd[-1]))
    return WeakPrior(0.0, width, steps, float(np.hypot(level, about_means.sigma_mean)), True)
