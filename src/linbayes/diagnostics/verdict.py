"""The checks that chains must pass.

The limits are lax and the one test is corrected for the number of parameters, so that healthy runs fail less than
once in 100, however many parameters they have.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from linbayes.core.arrays import FloatArray
from linbayes.diagnostics.mixing import Mixing
from linbayes.diagnostics.ranks import LEAST_DRAWS

LEAST_ESS = 100
MOST_RHAT = 1.05
_FALSE_ALARMS = 0.001


@dataclass(frozen=True)
class ExactQuantiles:
    """Known quantiles of the posterior. `values` has shape (parameter, probability)."""

    probabilities: FloatArray
    values: FloatArray


@dataclass(frozen=True)
class Failure:
    """One check that a parameter failed. `detail` is a few words, such as "ESS 12"."""

    parameter: str
    kind: str
    detail: str


def judge(
    names: Sequence[str], draws: FloatArray, mixing: Mixing, exact: ExactQuantiles | None = None
) -> Iterator[Failure]:
    """The failures of draws of shape (parameter, chain, draw), in the order of the parameters."""
    ess = least_ess(mixing)
    misplaced = _misplaced(draws, ess, exact) if exact else {}
    for place, name in enumerate(names):
        if draws.shape[2] < LEAST_DRAWS:
            yield Failure(name, "short", "too few draws")
            continue
        if np.isnan(mixing.ess_bulk[place]) or not mixing.ess_spectral[place]:
            yield Failure(name, "stuck", "it never moves")
            continue
        if ess[place] < LEAST_ESS:
            yield Failure(name, "ess", f"ESS {int(ess[place])}")
        if mixing.rhat[place] > MOST_RHAT:
            yield Failure(name, "rhat", f"R-hat {mixing.rhat[place]:.3g}")
        if place in misplaced:
            yield Failure(name, "exact", misplaced[place])


def least_ess(mixing: Mixing) -> FloatArray:
    """The smallest of each parameter's three effective sample sizes."""
    return np.fmin(np.fmin(mixing.ess_bulk, mixing.ess_tail), mixing.ess_spectral)


def _misplaced(draws: FloatArray, ess: FloatArray, exact: ExactQuantiles) -> dict[int, str]:
    """Where the share of draws below an exact quantile is not that of a binomial sample of the effective size."""
    count, wanted = draws.shape[1] * draws.shape[2], exact.probabilities
    below = [np.count_nonzero(draws <= value[:, None, None], axis=(1, 2)) for value in exact.values.T]
    shares = np.transpose(below) / count
    size = np.minimum(ess, count)[:, None]
    hits, misses = size * shares, size * (1 - shares)
    with np.errstate(invalid="ignore"):
        too_few, too_many = betainc(misses, hits + 1, 1 - wanted), betainc(hits, misses + 1, wanted)
    chance, worst = np.where(shares < wanted, too_few, too_many), np.abs(shares - wanted).argmax(axis=1)
    failed = np.flatnonzero((2 * chance * chance.size < _FALSE_ALARMS).any(axis=1)).tolist()
    return {
        row: f"{shares[row, worst[row]]:.1%} of draws are below the exact {100 * wanted[worst[row]]:g}% point"
        for row in failed
    }
