"""Rough places of the posterior's modes, by iteratively reweighted least squares from many starts.

Least squares alone is no guide, since outliers at high leverage draw it to themselves. So the starts also
leave out the outer rows, or keep only a few at random, as searches for least trimmed squares do.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.likelihoods.student import expected_weight
from linbayes.model.whitening import contrast
from linbayes.samplers.differences import slope_and_curvature
from linbayes.solvers.student.density import StudentDensity, log_inefficiency
from linbayes.solvers.student.reweighting import reweighted_steps

_MOST_STEPS = 30
_MOST_PLACES = 8
# Where nu is estimated the search uses heavy tails, under which modes are the most distinct. But a mode that
# follows the outliers may exist only under light tails, so least squares is tried with those too.
_HEAVY_NU, _LIGHT_NU = 1.25, 15.0
# In log height: a place this far below the best, and this much more for each observation, leads to no rival.
_HOPELESS_DEPTH, _DEPTH_AN_OBSERVATION = 20.0, 0.1
# The weight of a row that a start leaves out. It is not 0, so that every column keeps some rows.
LEFT_OUT = 1e-7
_WORK = 8e6
"""Starts times rows times the square of the columns."""
# Where one start alone takes this much work, the search has three starts and takes only a few steps from each.
_COSTLY_WORK, _COSTLY_STEPS = 2e8, 5


def leverages(density: StudentDensity) -> FloatArray:
    """The least-squares leverage of one copy of each row."""
    singular, z = density.whitening.rotation.singular, density.rows[:, :-1]
    return np.einsum("ij,ij,j->i", z, z, np.where(singular > 0, singular, np.inf) ** -2.0)


def sketch(density: StudentDensity, leverage: FloatArray) -> StudentDensity:
    """A sample of the rows whose counts stand for all of them. Rows of high leverage are sure to be in it."""
    wanted, copies = 500 + 15 * density.size, density.copies
    if len(copies) <= wanted:
        return density
    importance = copies * (leverage / max(density.size, 1) + 1 / density.observations)
    chances = np.minimum(1.0, wanted * importance / importance.sum())
    chosen = np.flatnonzero(np.random.default_rng(0).random(len(chances)) < chances)
    sparse = None if density.sparse is None else density.sparse[chosen]
    return replace(density, rows=density.rows[chosen], counts=copies[chosen] / chances[chosen], sparse=sparse)


def likely_places(density: StudentDensity, least_u: float) -> tuple[FloatArray, FloatArray]:
    """States near the modes, and all states that the search passed through. The user's seed plays no part."""
    starts = np.array(list(_starting_weights(density)))
    theta, u = _first_fits(density, starts, least_u)
    trail = reweight(density, theta, u, density.errors.df or _HEAVY_NU, least_u)
    heights = density.height(trail[-1])
    places = trail[-1][np.argsort(-heights)[:_MOST_PLACES]]
    if density.errors.df is None:
        trail += reweight(density, theta[:1], u[:1], _LIGHT_NU, least_u)
        depth = heights.max() - density.height(trail[-1])[0]
        if depth < _HOPELESS_DEPTH + _DEPTH_AN_OBSERVATION * density.observations:
            places = np.insert(places, 0 if depth < 0 else len(places), trail[-1], axis=0)
    return places, np.concatenate(trail)


def _first_fits(
    density: StudentDensity, weights: FloatArray, least_u: float
) -> tuple[FloatArray, FloatArray]:
    """Theta by least squares under weights of shape (start, row), and u from the median residual of each fit."""
    rows, size = density.rows, density.size
    theta = np.zeros((len(weights), size))
    residual_variance = density.whitening.rotation.residual_sum / density.observations
    v = np.full(len(theta), max(min(residual_variance, np.median(rows[:, -1] ** 2)), np.exp(least_u)))
    theta += reweighted_steps(density, theta, rows[:, -1], weights * density.copies, v)[0]
    residuals = contrast(theta) @ rows.T
    middle = min((len(rows) + size) // 2, len(rows) - 1)
    return theta, np.log(np.maximum(np.partition(residuals**2, middle, axis=1)[:, middle], np.exp(least_u)))


def reweight(
    density: StudentDensity, theta: FloatArray, u: FloatArray, nu: float, least_u: float
) -> list[FloatArray]:
    """The distinct states after each step of iteratively reweighted least squares, from several starts at once."""
    rows = density.rows
    residuals = contrast(theta) @ rows.T
    # Distances are in the posterior SDs that these rows would give without their counts.
    unit = len(rows) / density.observations
    trail = []
    for _ in range(_COSTLY_STEPS if _is_costly(density) else _MOST_STEPS):
        u_steps = _scale_steps(density, theta, residuals**2, u, nu)
        u = np.maximum(u + u_steps, least_u)
        v = np.exp(u)
        weights = density.copies * expected_weight(residuals**2 / v[:, None], nu)
        steps, roots = reweighted_steps(density, theta, residuals, weights, v)
        roots *= np.sqrt(unit / v)[:, None, None]
        kept = _distinct(theta + steps, u, roots)
        theta, u = (theta + steps)[kept], u[kept]
        trail.append(np.column_stack([theta, u, np.full(len(u), np.cbrt(nu - 1))])[:, : len(density.names)])
        moves = np.square(roots @ steps[..., None]).sum(axis=(1, 2)) + len(rows) * u_steps**2
        if moves[kept].max() < (1.0 if len(kept) == 1 else 0.01):
            break
        residuals = contrast(theta) @ rows.T
    return trail


def _is_costly(density: StudentDensity) -> bool:
    return len(density.rows) * density.size**2 > _COSTLY_WORK


def _starting_weights(density: StudentDensity) -> Iterator[FloatArray]:
    rows, size, rng = density.rows, density.size, np.random.default_rng(0)
    count = len(rows)
    yield np.ones(count)
    if not (costly := _is_costly(density)):
        yield np.full(count, LEFT_OUT)  # The prior alone, where there is one.
    # The model's own columns, in which a cluster of outliers is not masked as it is in the whitened ones.
    columns = rows[:, :-1] @ density.whitening.rotation.inverse_basis
    deviations = np.abs(columns - np.median(columns, axis=0))
    spreads = np.median(deviations, axis=0) + deviations.mean(axis=0) / 100
    distances = np.square(deviations / np.where(spreads > 0, spreads, np.inf)).sum(axis=1)
    for outlying in distances, np.abs(rows[:, -1] - np.median(rows[:, -1])):
        ranks = np.argsort(np.argsort(outlying))
        for share in (0.9,) if costly else (0.5, 0.9):
            yield np.where(ranks < share * (count - 1), 1.0, LEFT_OUT)
    for _ in range(0 if costly else int(np.clip(_WORK / (count * (size + 10) ** 2), 6, 40))):
        # The weights differ, so that a level with two rows that disagree is drawn to one of them.
        weights = LEFT_OUT * rng.random(count) ** 4
        weights[rng.choice(count, min(size + 1, count), replace=False)] = rng.random(min(size + 1, count))
        yield weights


def _scale_steps(
    density: StudentDensity, theta: FloatArray, squares: FloatArray, u: FloatArray, nu: float
) -> FloatArray:
    """A short Newton step for each u."""
    whitening, extra = density.whitening, log_inefficiency(nu)
    slope, curvature = slope_and_curvature(
        lambda u: density.noise_term(u) + whitening.log_volume(u + extra), u
    )
    shares = squares / (squares + nu * np.exp(u)[:, None])
    prior = np.square(contrast(theta) @ whitening.conjugate.T).sum(axis=1) * np.exp(-u) / 2
    slope += (nu + 1) / 2 * (shares @ density.copies) + prior
    curvature -= (nu + 1) / 2 * ((shares - shares**2) @ density.copies) + prior
    return np.clip(slope / np.maximum(-curvature, 1e-3), -1.5, 1.5)


def _distinct(theta: FloatArray, u: FloatArray, roots: FloatArray) -> IntArray:
    """The starts that are not within one SD of an earlier one."""
    gaps = np.square((theta - theta[:, None]) @ roots.mT).sum(axis=2)
    near = (np.maximum(gaps, gaps.T) < 1) & (np.abs(u - u[:, None]) < 0.5)
    return np.flatnonzero(~np.tril(near, -1).any(axis=1))
