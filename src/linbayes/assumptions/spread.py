"""Whether the errors have one spread, and under heavy tails whether they are symmetric."""

import re

import numpy as np
from scipy.special import ndtr

from linbayes.assumptions.excerpt import Excerpt
from linbayes.assumptions.residuals import MATTERS, Residuals, Trouble, upper_tail
from linbayes.core.wording import figure, quoted
from linbayes.model.rowwise import column_squares

_VARIANCE_LEVEL, _SKEW_LEVEL = 0.02, 0.005
_LEAST_SPREADS, _SPREADS_THAT_MATTER, _TAILS_THAT_MATTER = 1.05, 1.4, 1.3
_OF_A_BASIS = re.compile(r"(?<=\))\[\w+\]")  # The [3] of s(x)[3]


def unequal_variance(residuals: Residuals, excerpt: Excerpt) -> Trouble | None:
    """Glejser's test, as Machado and Santos Silva (2000) correct it for skewed errors.

    It is aimed at the fitted value, and at each row's influence on each slope, with its sign and without.
    """
    free = slice(None) if residuals.slack.min() > 1e-6 else residuals.slack > 1e-6
    errors, influence = residuals.studentized[free], residuals.influence[free].T
    sizes = np.abs(errors) - np.sign(errors).mean() * errors
    sizes -= sizes.mean()
    aims = np.vstack([excerpt.fitted["fitted"][free], influence, np.abs(influence)])
    means = aims.mean(axis=1, keepdims=True)
    aims -= means
    lengths = np.sqrt(column_squares(aims.T))
    lengths[lengths <= 1e-12 * np.abs(means[:, 0]) * np.sqrt(len(errors))] = np.inf
    # Residuals that share much leverage, as the two of a pair do, repeat each other.
    sums, variance = aims @ sizes / lengths, sizes @ sizes / residuals.slack[free].sum()
    if np.abs(sums).max() < 2 * np.sqrt(variance):
        return None
    skews = sizes**2 @ sizes / len(sizes) * np.einsum("ij,ij,ij->i", aims, aims, aims) / lengths**3
    tails = upper_tail(np.abs(sums), variance, np.sign(sums) * skews)
    best = int(np.abs(sums).argmax() if tails.min() == 0 else tails.argmin())
    # A single slope's influence repeats the fitted value, and its size can only rise with the spread to matter.
    if not tails[best] * (3 * len(residuals.slopes) + 1) <= _VARIANCE_LEVEL:
        return None
    inflation, high = float(np.max(influence**2 @ errors**2, initial=1.0)), aims[best] > 0
    ratio = float(np.sqrt(np.mean(errors[high] ** 2) / np.mean(errors[~high] ** 2)))
    ratio = max(ratio, 1 / ratio)
    if ratio < (_SPREADS_THAT_MATTER if inflation < MATTERS**2 else _LEAST_SPREADS):
        return None
    names = ["the fitted value", *(quoted(_OF_A_BASIS.sub("", name)) for name in residuals.slopes * 2)]
    words = (
        f"The errors' spread changes with {names[best]}: it is {figure(ratio, 2)} times as wide in "
        "one part of the rows as in the rest, so intervals for new observations are too narrow there."
    )
    return Trouble("unequal_variance", words, {"robust": True}, inflation, inflation)


def skewed_errors(excerpt: Excerpt) -> Trouble | None:
    """By the 10% and 90% points, which a few wild rows on one side do not move."""
    rows = excerpt.fitted
    errors = rows["error"] * np.sqrt(rows["weight"])
    low, middle, high = np.quantile(errors, [0.1, 0.5, 0.9])
    below, above = middle - low, high - middle
    if max(below, above) <= _TAILS_THAT_MATTER * min(below, above):
        return None
    # Under Student-t errors of 3 degrees of freedom this skewness has SD 1.5 / sqrt(n), and less under lighter tails.
    if 2 * ndtr(-abs(above - below) / (above + below) * np.sqrt(len(errors)) / 1.5) > _SKEW_LEVEL:
        return None
    words = (
        f"The errors are skewed: their 10% and 90% points lie {figure(below)} below and {figure(above)} above their "
        "median. Student-t errors discount the long side, so the coefficients describe something nearer the "
        "commonest response than the mean, which normal errors estimate."
    )
    return Trouble("skewed_errors", words, {"errors": "normal", "robust": True})
