"""Each parameter's distribution, as the draws of all chains show it."""

from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.diagnostics.series import by_parameter, sorted_quantiles, without_units


@dataclass(frozen=True)
class DrawMarginals:
    """`quantiles` has shape (parameter, probability), and `hpd` has shape (parameter, 2)."""

    mean: FloatArray
    sd: FloatArray
    quantiles: FloatArray
    hpd: FloatArray
    probability_positive: FloatArray


def describe_draws(draws: FloatArray, probabilities: FloatArray, level: float) -> DrawMarginals:
    """From draws of shape (parameter, chain, draw), with HPD intervals that hold `level`."""
    count = draws.shape[1] * draws.shape[2]

    def describe(some: FloatArray) -> DrawMarginals:
        ordered = np.sort(some.reshape(len(some), count))
        scaled, origin, unit = without_units(ordered[:, None])
        mean = scaled.mean(axis=(1, 2))
        scaled -= mean[:, None, None]
        return DrawMarginals(
            origin + unit * mean,
            unit * np.sqrt(np.vecdot(scaled, scaled)[:, 0] / np.float64(count - 1)),
            sorted_quantiles(ordered, probabilities),
            _shortest_interval(ordered, level),
            np.count_nonzero(ordered > 0, axis=1) / count,
        )

    return by_parameter(describe, draws)


def _shortest_interval(ordered: FloatArray, level: float) -> FloatArray:
    """Chen and Shao's (1999) estimate of the HPD interval."""
    count = ordered.shape[1]
    span = min(count - 1, max(1, round(count * level)))
    start = (ordered[:, span:] - ordered[:, : count - span]).argmin(axis=1)
    return np.take_along_axis(ordered, start[:, None] + np.array([0, span]), axis=1)
