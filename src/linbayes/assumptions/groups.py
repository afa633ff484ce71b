"""Whether rows that share a value of some column have related errors."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from linbayes.assumptions.excerpt import Excerpt, codes_of
from linbayes.assumptions.residuals import MATTERS, Residuals, upper_tail
from linbayes.core.arrays import FloatArray, IntArray
from linbayes.design.design import Design
from linbayes.model.rowwise import column_squares

_GROUPS_LEVEL, _TREND_LEVEL = 0.025, 0.003
# The values of one of the model's covariates more often show a misfit of the mean than groups.
_OWN_LEVEL, _OWN_TREND_LEVEL = 0.005, 0.05
FEWEST_GROUPS, _MOST_SLOPES = 5, 10
# The inflation of the variance of the overall mean, which concerns users less than a slope does.
_MEAN_THAT_MATTERS, _TOO_LITTLE = 1.5, 0.05


class Groups(NamedTuple):
    """A column whose groups have related errors. `tail` is the chance of as much evidence, allowing for the search."""

    name: str
    codes: IntArray
    tail: float
    inflation: float
    of_slopes: float
    slope: str | None = None
    """The one that seems to differ from group to group, if any does."""


def related_groups(
    residuals: Residuals, excerpt: Excerpt, groups: Mapping[str, IntArray], design: Design, share: float = 1.0
) -> Groups | None:
    """The clearest of those that matter about as much as any. One without gaps goes first, and then an identifier.

    The excerpt has a `share` of each group's rows.
    """
    covariates = {each.name for each in design.covariates if each.levels is None}
    found = [
        each
        for each in _related(residuals, residuals.errors, excerpt, groups, share)
        if each.name not in covariates
        or (
            each.tail < _OWN_LEVEL
            and not _is_covariate(each.name, each.codes, residuals.errors, excerpt, _OWN_TREND_LEVEL)
        )
    ]
    most = max((each.of_slopes for each in found), default=0.0)
    return min(
        (each for each in found if each.of_slopes >= 0.6 * most),
        key=lambda each: (
            np.isnan(excerpt.columns[each.name]).mean().round(2),
            each.name in covariates,
            max(each.tail, 1e-100),
            -each.codes.max(),
        ),
        default=None,
    )


def _related(
    residuals: Residuals,
    errors: FloatArray,
    excerpt: Excerpt,
    groups: Mapping[str, IntArray],
    share: float = 1.0,
) -> Iterator[Groups]:
    """Test the squared sums by group of the residuals, and of their products with each slope's influence.

    The second kind shows what is left when the groups' own means are in the model. The null distribution is
    that under random signs, so unequal variance does not disturb it.
    """
    if not groups:
        return
    aims = np.vstack([residuals.roots, residuals.influence.T[:_MOST_SLOPES]])
    scores = aims * (errors / np.sqrt(residuals.variance))
    squares = scores**2 / np.where(residuals.slack > 1e-6, residuals.slack, np.inf)
    expected, fourth = np.maximum(squares.sum(axis=1), 1e-300), column_squares(squares.T)
    searched = min(len(aims), 2) * len(groups) * np.array([1, *[len(aims) - 1] * (len(aims) - 1)])
    for name, codes in groups.items():
        sums = sums_by(codes, scores)
        ratios = column_squares(sums.T) / expected
        if ratios.max() < 1 + _TOO_LITTLE * share:
            continue
        sizes = sums_by(codes, squares)
        second = np.maximum(column_squares(sizes.T), 1e-300)
        shared = 1 - fourth / second
        third = 8 * np.einsum("ij,ij,ij->i", sizes, sizes, sizes) * shared**2
        second, third = 2 * second * shared / expected**2, third / expected**3
        # The model's own columns take a share of the sums, which is large if the groups are few.
        if ratios[0] > 1.05:
            intercept = [residuals.roots / np.sqrt(len(errors))] * bool(residuals.swept)
            taken = sums_by(codes, np.vstack([*intercept, residuals.basis.T[: len(aims)]]) * residuals.roots)
            left = max(1 - np.sum(taken**2) / len(codes), 0.05)
            ratios[0], second[0], third[0] = ratios[0] / left, second[0] / left, third[0] / left**2
        tails = searched * upper_tail(ratios - 1, second, third)
        if tails.min() > _GROUPS_LEVEL:
            continue
        # Moulton's (1986) factor for a random intercept, which is far less noisy than the ratio itself.
        together = column_squares(sums_by(codes, aims).T) / column_squares(aims.T) - 1
        ratios = np.where(tails < _GROUPS_LEVEL, 1 + (ratios - 1) / share, 1.0)
        by_intercept = 1 + (ratios[0] - 1) * together / together[0]
        of_slopes = np.maximum(ratios, by_intercept)[1:].max(initial=1.0)
        # Such a column is a left-out covariate, unless a slope rests on it.
        if sums.shape[1] < FEWEST_GROUPS:
            matters = tails[0] < _GROUPS_LEVEL and together[1:].max(initial=0.0) > 0.8 * together[0]
        else:
            matters = of_slopes > MATTERS**2 or ratios[0] > _MEAN_THAT_MATTERS
        if matters and not (tails[0] < _GROUPS_LEVEL and _is_covariate(name, codes, errors, excerpt)):
            # A slope varies if it can within the groups, and their own effects do not explain its sums.
            varies = (together < 0.8 * together[0]) & (ratios > by_intercept * (2 if ratios[0] > 1 else 1))
            slope = residuals.slopes[np.where(varies, tails, np.inf).argmin() - 1] if varies.any() else None
            yield Groups(
                name, codes, float(tails.min()), float(max(of_slopes, ratios[0])), float(of_slopes), slope
            )


def sums_by(codes: IntArray, rows: FloatArray) -> FloatArray:
    """Of shape (variable, group), from rows of shape (variable, row)."""
    return np.array([np.bincount(codes, row) for row in rows])


def _is_covariate(
    name: str, codes: IntArray, errors: FloatArray, excerpt: Excerpt, level: float = _TREND_LEVEL
) -> bool:
    """Whether the groups' errors follow the column's own values, or the column is the response in bands."""
    sizes, observed = np.bincount(codes), excerpt.fitted["observed"]
    means = np.bincount(codes, errors) / sizes
    order = np.lexsort((observed, codes))
    lows, highs = observed[order[np.cumsum(sizes) - sizes]], observed[order[np.cumsum(sizes) - 1]]
    if np.all(np.sort(highs)[:-1] <= np.sort(lows)[1:]):
        are_bands = np.sum(highs - lows) > np.ptp(observed) / 2
        if are_bands or (np.all(highs == lows) and (errors - means[codes]).var() > 1e-6 * errors.var()):
            return True
    if excerpt.kinds[name] == "text" or len(sizes) < FEWEST_GROUPS:
        return False
    ranks, means = (np.cumsum(sizes) - sizes / 2) / len(codes) - 0.5, means * np.sqrt(sizes)
    trend = np.linalg.qr(np.vander(ranks, 3) * np.sqrt(sizes)[:, None])[0]
    explained, spare = np.sum((means @ trend) ** 2), len(sizes) - 3
    rest = max(means @ means - explained, 1e-300) / spare
    return bool(fdtrc(2, spare, explained / 2 / rest) < level and explained > rest * spare / 4)


def second_way(
    residuals: Residuals, excerpt: Excerpt, groups: Mapping[str, IntArray], first: IntArray
) -> Groups | None:
    """A grouping that crosses the first, and is related once the first's means are taken off."""
    errors = residuals.errors - (np.bincount(first, residuals.errors) / np.bincount(first))[first]
    errors = errors - residuals.basis @ (errors @ residuals.basis)  # Or the model's own factors would show.
    crossed = {
        name: codes
        for name, codes in groups.items()
        if codes.max() + 1 >= FEWEST_GROUPS
        and codes_of(first * (codes.max() + 1) + codes).max() >= 2 * max(first.max(), codes.max())
    }
    found = _related(residuals, errors, excerpt, crossed)
    matter = (each for each in found if each.of_slopes > _MEAN_THAT_MATTERS)
    return min(matter, key=lambda each: each.tail, default=None)
