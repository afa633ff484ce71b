"""What a model leaves and what it explains: sigma, and the Bayesian R².

R² is var(X beta) over that plus the errors' variance, at each draw (Gelman, Goodrich, Gabry and Vehtari 2019). With
group effects it is marginal or conditional on them (Nakagawa and Schielzeth 2013; Johnson 2014).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from linbayes.core.arrays import FloatArray
from linbayes.core.parameters import SIGMA2
from linbayes.core.threads import single_threaded_blas
from linbayes.posterior.estimates import Estimate, exact_estimates
from linbayes.posterior.marginals import Marginals
from linbayes.posterior.protocol import Posterior
from linbayes.render import numbers

SIGMA = "sigma"
_FEWEST_DRAWS, _MOST_DRAWS, _DRAWN_VALUES = 500, 1000, 100_000
_NORMAL_SCORES = np.arange(-5.0, 5.1)


class _Root(Marginals):
    """The distribution of the square root of one positive quantity."""

    def __init__(self, square: Marginals) -> None:
        self._square, weights = square, np.exp(-(_NORMAL_SCORES**2) / 2)
        roots = np.sqrt(square.quantiles(ndtr(_NORMAL_SCORES)))
        self.mean = np.where(np.isnan(square.mean), np.nan, np.average(roots, 1, weights))
        # The sum misses a heavy tail, and the difference loses the digits of a narrow peak.
        summed, narrow = np.average((roots - self.mean) ** 2, 1, weights), square.sd < 0.1 * square.mean
        self.sd = np.sqrt(np.where(narrow, summed, square.mean - self.mean**2))

    def cdf(self, values: FloatArray) -> FloatArray:
        return self._square.cdf(values * np.abs(values))

    def density(self, values: FloatArray) -> FloatArray:
        return 2 * np.maximum(values, 0) * self._square.density(values**2)

    def _evaluate(self, z: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self._square._evaluate(z)

    def _log_density(self, z: FloatArray) -> FloatArray:
        return self._square._log_density(z) + np.log(self._values(z))

    def _bracket(self, probabilities: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        return self._square._bracket(probabilities)

    def _values(self, z: FloatArray) -> FloatArray:
        return np.sqrt(self._square._values(z))


def sigma_estimate(posterior: Posterior, sigma2: Estimate, level: float) -> Estimate:
    """The row for the root of sigma2, given that of sigma2. It is exact where that is."""
    if sigma2.mean == 0:
        return replace(sigma2, name=SIGMA)
    if exact := posterior.reported_marginals(posterior.weights_on({SIGMA2.name: 1.0})):
        return exact_estimates([SIGMA], _Root(exact), level)[0]
    (row,) = posterior.summarize([SIGMA], np.sqrt(posterior.draws_of(SIGMA2.name))[None], level)
    low, high, *quantiles = np.sqrt([sigma2.low, sigma2.high, *sigma2.quantiles]).tolist()
    row = replace(row.without(False, np.isnan(sigma2.mean)), low=low, high=high, quantiles=quantiles)
    return replace(sigma2, **vars(row))  # Of the same class, which a model's own tables may need.


class RSquared(NamedTuple):
    """A posterior median and equal-tail interval. `kind` is "", "within", "marginal", "conditional" and so on."""

    kind: str
    median: float
    low: float
    high: float

    def cells(self) -> tuple[str, str]:
        return numbers.with_interval(self.median, self.low, self.high)


def r_squared(posterior: Posterior, level: float) -> tuple[list[RSquared], str | None]:
    """Each kind that the model has, or else why it has none."""
    withheld = posterior.withheld
    if reason := withheld.get("r_squared") or withheld.get("likelihood") or withheld.get("spread"):
        return [], reason
    count = min(max(_DRAWN_VALUES // len(posterior.names), _FEWEST_DRAWS), _MOST_DRAWS)
    with single_threaded_blas(len(posterior.names)):
        parts = posterior.variance_parts(posterior.rough_draws(count))
    if np.isnan(parts["errors"]).mean() > 0.5:
        return [], "the errors' tails are too heavy for a variance"
    total = sum(parts.values())
    explained = {"within" * bool(posterior.design.absorbed): parts["coefficients"]}
    if "groups" in parts:
        fixed = parts["coefficients"]
        explained = {"marginal": fixed, "conditional": fixed + parts["groups"]}
    # Errors of infinite variance take all of it.
    shares = np.divide([*explained.values()], total, out=np.zeros((len(explained), count)), where=total > 0)
    quantiles = np.quantile(shares, [0.5, (1 - level) / 2, (1 + level) / 2], axis=1).T.tolist()
    latent = "latent " * posterior.estimand.startswith("latent")
    return [
        RSquared((latent + kind).strip(), *row) for kind, row in zip(explained, quantiles, strict=True)
    ], None
