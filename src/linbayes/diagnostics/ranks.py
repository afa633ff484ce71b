"""R-hat and the bulk and tail effective sample sizes of Vehtari et al. (2021), on draws (parameter, chain, draw)."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from linbayes.core.arrays import BoolArray, FloatArray, IntArray
from linbayes.diagnostics.autocorrelation import autocovariance
from linbayes.diagnostics.series import VALUES_AT_ONCE, sorted_quantiles

LEAST_DRAWS = 4
_TAILS = np.array([0.05, 0.95])
_FIRST_LAGS = 9


def rank_statistics(draws: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """R-hat, the bulk ESS and the tail ESS of each parameter."""
    if draws.shape[2] < LEAST_DRAWS:
        return (np.full(len(draws), np.nan),) * 3
    halves = _split(draws)
    bulk, folded, ordered = _normal_scores(halves)
    if halves.size != draws.size:
        ordered = np.sort(draws.reshape(len(draws), -1))
    in_tails = halves <= sorted_quantiles(ordered, _TAILS).T[:, :, None, None]
    rhat, series = np.fmax(_rhat(bulk), _rhat(folded)), [bulk, *in_tails]
    del folded, ordered
    # Short series are quicker together, and long ones take less memory apart.
    batches = [np.concatenate(series)] if draws.size <= VALUES_AT_ONCE else series
    sizes = np.concatenate([_effective_size(np.asarray(batch, dtype=float)) for batch in batches])
    bulk_ess, lower_ess, upper_ess = sizes.reshape(3, -1)
    return rhat, bulk_ess, np.fmin(lower_ess, upper_ess)


def _split(draws: FloatArray) -> FloatArray:
    """Each chain as two, without the middle draw of an odd number."""
    half = draws.shape[2] // 2
    even = np.delete(draws, half, axis=2) if draws.shape[2] % 2 else draws
    return even.reshape(len(draws), 2 * draws.shape[1], half)


def _normal_scores(draws: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Normal quantiles at the ranks of the draws, and of their distances from the median; and the sorted draws."""
    values = draws.reshape(len(draws), draws.shape[1] * draws.shape[2])
    offsets = np.arange(len(values))[:, None] * values.shape[1]
    order = values.argsort() + offsets
    ordered, middle = values.take(order), values.shape[1] // 2
    distances = np.abs(ordered - (ordered[:, middle - 1, None] + ordered[:, middle, None]) / 2)
    # The distances fall and then rise, which a stable sort merges in one pass.
    outwards = distances.argsort(kind="stable") + offsets
    bulk, folded = _scores(ordered, order), _scores(distances.take(outwards), order.take(outwards))
    return bulk.reshape(draws.shape), folded.reshape(draws.shape), ordered


def _scores(ordered: FloatArray, places: IntArray) -> FloatArray:
    """The score of each sorted value, put at its place in a flat array. Ties share their mean rank."""
    count = ordered.shape[1]
    table = _score_table(count)
    ranked = np.tile(table[::2], len(ordered))
    # Whether each value equals the one before it. A run of ties lies between a rise and a fall of that.
    repeats = np.zeros(ordered.size + 1, dtype=bool)
    np.equal(ordered[:, 1:], ordered[:, :-1], out=repeats[:-1].reshape(ordered.shape)[:, 1:])
    first, last = np.flatnonzero(repeats[1:] != repeats[:-1]).reshape(-1, 2).T
    ranked[first] = shared = table[2 * (first % count) + last - first]
    ranked[repeats[:-1]] = np.repeat(shared, last - first)
    scores = np.empty(ordered.size)
    scores[places.ravel()] = ranked
    return scores


@lru_cache(maxsize=1)
def _score_table(count: int) -> FloatArray:
    """Blom's scores at the ranks 1, 1.5, 2 and so on to `count`."""
    lower = ndtri((np.arange(count) / 2 + 5 / 8) / (count + 1 / 4))
    return np.concatenate([lower, -lower[-2::-1]])


def _rhat(draws: FloatArray) -> FloatArray:
    length, means = draws.shape[2], draws.mean(axis=2)
    within = np.maximum(np.vecdot(draws, draws) - length * means**2, 0).mean(axis=1) / (length - 1)
    return np.sqrt((length - 1) / length + means.var(axis=1, ddof=1) / within)


def _effective_size(draws: FloatArray) -> FloatArray:
    count, length = draws.shape[1] * draws.shape[2], draws.shape[2]
    between = draws.mean(axis=2).var(axis=1, ddof=1)[:, None]
    last_lag = max(1, (length - 3) // 2 * 2 + 1)
    time, waiting = np.full(len(draws), np.nan), np.arange(len(draws))
    # Most series decorrelate within a few lags, so longer ones are worked out only for those that need them.
    for lags in sorted({min(_FIRST_LAGS, last_lag), min(length // 8 | 1, last_lag), last_lag}):
        some = draws if len(waiting) == len(draws) else draws[waiting]
        covariance = autocovariance(some, lags, pooled=True)
        within = covariance[:, :1]
        correlation = 1 - (within * length / (length - 1) - covariance) / (within + between[waiting])
        correlation[:, 0] = np.where(np.isnan(correlation[:, 1]), np.nan, 1.0)
        time[waiting], ended = _autocorrelation_time(correlation)
        if not len(waiting := waiting[~ended]):
            break
    return count / np.maximum(time, 1 / math.log10(count))


def _autocorrelation_time(correlation: FloatArray) -> tuple[FloatArray, BoolArray]:
    """Geyer's initial monotone sum over pairs of lags, and whether it ended within the lags given."""
    pairs, rows = correlation[:, ::2] + correlation[:, 1::2], np.arange(len(correlation))
    ends = ~(pairs > 0)
    ended = np.asarray(ends.any(axis=1))
    end = np.where(ended, ends.argmax(axis=1), pairs.shape[1] - 1)
    total = np.minimum.accumulate(pairs, axis=1).sum(axis=1, where=np.arange(pairs.shape[1]) < end[:, None])
    even = correlation[rows, 2 * end]
    return 2 * total - 1 + np.where(pairs[rows, end] >= 0, even, np.maximum(even, 0)), ended
