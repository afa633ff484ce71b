"""Raftery and Lewis's (1992) run length for estimating a quantile to a given accuracy."""

import math

import numpy as np
from scipy.special import ndtri, xlogy

from linbayes.core.arrays import BoolArray, FloatArray

QUANTILE, ACCURACY, PROBABILITY = 0.025, 0.005, 0.95
_CLOSENESS = 0.001
_SIZE_FACTOR = (ndtri((1 + PROBABILITY) / 2) / ACCURACY) ** 2
INDEPENDENT_DRAWS = math.ceil(QUANTILE * (1 - QUANTILE) * _SIZE_FACTOR)
"""How many draws would be needed if they were independent. A shorter chain cannot be judged."""


def raftery_lewis(series: FloatArray) -> tuple[FloatArray, FloatArray]:
    """For each row, the draws needed as burn-in and in all."""
    if series.shape[1] < INDEPENDENT_DRAWS:
        return (np.full(len(series), np.nan),) * 2
    # No draw lies between the quantile and the order statistic below it, so either gives the same states.
    place = int((series.shape[1] - 1) * QUANTILE)
    states = series <= np.partition(series, place, axis=1)[:, place, None]
    spacing, rises, falls = np.full((3, len(series)), np.nan)
    waiting, thin = np.arange(len(series)), 0
    while len(waiting) and series.shape[1] > 3 * (thin := thin + 1):
        thinned = states[waiting, ::thin]
        settled = _is_first_order(_patterns(thinned, 3))
        done, waiting = waiting[settled], waiting[~settled]
        moves = _patterns(thinned[settled], 2)
        spacing[done] = thin
        rises[done], falls[done] = moves[:, 0, 1] / moves[:, 0].sum(1), moves[:, 1, 0] / moves[:, 1].sum(1)
    change = rises + falls
    burn_in = np.ceil(np.log(_CLOSENESS * change / np.maximum(rises, falls)) / np.log(np.abs(1 - change)))
    kept = np.ceil((2 - change) * rises * falls / change**3 * _SIZE_FACTOR)
    # A chain that never comes back to one of the states says nothing of how long a run must be.
    spacing[rises * falls == 0] = np.nan
    return burn_in * spacing, (burn_in + kept) * spacing


def _patterns(states: BoolArray, span: int) -> FloatArray:
    """How often each run of `span` states occurs in each row, of shape (row, 2, ..., 2)."""
    bits, length = states.view(np.uint8), states.shape[1] - span + 1
    codes = bits[:, :length]
    for step in range(1, span):
        codes = codes + codes + bits[:, step : step + length]
    counts = [np.bincount(row, minlength=2**span) for row in codes]
    return np.array(counts, dtype=float).reshape(-1, *(2,) * span)


def _is_first_order(triples: FloatArray) -> BoolArray:
    """Whether BIC prefers a Markov chain of order one to one of order two."""
    pairs = triples.sum(3, keepdims=True) * triples.sum(1, keepdims=True)
    fitted = pairs / triples.sum((1, 3), keepdims=True)
    deviance = 2 * np.nansum(xlogy(triples, triples / fitted), axis=(1, 2, 3))
    return deviance < 2 * np.log(triples.sum(axis=(1, 2, 3)))
