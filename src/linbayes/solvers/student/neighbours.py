"""The modes next to a known one, found by moving the fit through rows that it distrusts.

Modes multiply: ten groups whose rows each fall in two clusters give 1,024, and random starts find only a few. But
each is a few steps from any other, where a step exchanges trusted for distrusted rows in one part of the design.
"""

from collections.abc import Callable, Iterator

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.likelihoods.student import expected_weight
from linbayes.linalg.factor import inverse_triangle
from linbayes.model.whitening import contrast
from linbayes.solvers.student.density import StudentDensity
from linbayes.solvers.student.modes import Mode, climb
from linbayes.solvers.student.reweighting import reweighted_steps, weighted_roots
from linbayes.solvers.student.search import LEFT_OUT, reweight

# In units of sigma, or of a prior's SD.
_DISTRUSTED = 3.0
# A row is tried if, in its direction, distrusted rows hold this much information against that of the trusted ones.
_LEAST_SUPPORT = 0.3
_LEAST_RELATIVE_LEVERAGE = 1e-6
# The rows whose fitted values move by this much, when that of one row is moved by 1, are in its part of the design.
_RELATED = 0.15
# In log height below the known mode.
_HOPELESS_DEPTH = 20.0
# Tries that lead nowhere, times the rows, times the square of the columns.
_WASTED_WORK = 3e9


def neighbours(
    density: StudentDensity, leverage: FloatArray, mode: Mode, least_u: float, report: Callable[[], None]
) -> Iterator[Mode]:
    """The other modes that one exchange of rows leads to. `report` is called often, to show progress."""
    rows, size, nu = density.rows, density.size, float(density.nu(mode.centre))
    theta, u = mode.centre[:size], mode.centre[size : size + 1]
    v, residuals = np.exp(u), rows @ contrast(theta)
    distrusted = residuals**2 > _DISTRUSTED**2 * v
    priors = np.vstack([density.whitening.independent * np.sqrt(v), density.whitening.conjugate])
    conflicting = priors[(priors @ contrast(theta)) ** 2 > _DISTRUSTED**2 * v]
    if not size or not (distrusted.any() or len(conflicting)):
        return
    weights = density.copies * expected_weight(residuals**2 / v, nu)
    spread, waiting = _rows_to_try(density, leverage, np.flatnonzero(distrusted), weights, v, nu)
    tries_left = int(np.clip(_WASTED_WORK / (len(rows) * (size + 10) ** 2), 3, 30 + size))
    known, floor = [mode], density.height(mode.centre[None])[0] - _HOPELESS_DEPTH
    while tries_left and (len(waiting) or len(conflicting)):
        target = rows[waiting[0]] if len(waiting) else conflicting[0]
        direction = spread @ (target[:-1] @ spread)
        related = np.abs(rows[:, :-1] @ direction) > _RELATED * (target[:-1] @ direction)
        exchanged = np.where(related, density.copies * np.where(distrusted, 1.0, LEFT_OUT), weights)
        if len(waiting):
            exchanged[waiting[0]] = 100 * exchanged[related].sum()
            waiting = waiting[1:]
        else:
            conflicting = conflicting[1:]
        start = theta + reweighted_steps(density, theta[None], residuals[None], exchanged[None], v)[0]
        place = reweight(density, start, u, nu, least_u)[-1][0]
        # Rows that this fit passes through would only lead to it again.
        waiting = waiting[(rows[waiting] @ contrast(place[:size])) ** 2 > _DISTRUSTED**2 * v]
        report()
        hopeful = density.height(place[None])[0] > floor
        if hopeful and (found := climb(density, place, least_u, known, report)):
            known.append(found)
            yield found
        else:
            tries_left -= 1


def _rows_to_try(
    density: StudentDensity,
    leverage: FloatArray,
    distrusted: IntArray,
    weights: FloatArray,
    v: FloatArray,
    nu: float,
) -> tuple[FloatArray, IntArray]:
    """A root of theta's covariance over v, and the distrusted rows that could draw the fit, the likeliest first."""
    # A few trusted rows of high leverage can hide many distrusted ones, so a second count gives each row one vote.
    relative = np.maximum(leverage / (leverage.mean() or 1.0), _LEAST_RELATIVE_LEVERAGE)
    votes = np.stack([np.ones(len(relative)), 1 / relative])
    spreads = [inverse_triangle(root) for root in weighted_roots(density, weights * votes, np.tile(v, 2))]
    support = np.zeros(len(distrusted))
    for spread, vote in zip(spreads, votes[:, distrusted] * density.copies[distrusted], strict=True):
        white = density.rows[distrusted, :-1] @ spread
        squares = np.maximum(np.vecdot(white, white), 1e-300)
        together = np.vecdot(white @ ((white.T * vote) @ white), white) / squares
        # Alone, a row is set against trusted rows at the weight of (nu + 1) / nu that it would have itself.
        support = np.max([support, together, vote * squares * (nu + 1) / nu], axis=0)
    likeliest = np.argsort(-support, kind="stable")[: np.count_nonzero(support > _LEAST_SUPPORT)]
    return spreads[0], distrusted[likeliest]
