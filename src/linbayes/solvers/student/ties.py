"""Responses so tied that the posterior is improper, or has a sharp mode at a small sigma2.

If s of the n observations lie exactly on one plane, then near that plane the density of log(sigma) goes as
sigma ** (K - s + nu (n - s)), times the prior's, as sigma falls to 0. That must vanish for the posterior to exist.
"""

import math
from collections.abc import Iterator

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import PriorError
from linbayes.model.whitening import contrast
from linbayes.solvers.student.density import StudentDensity

# Of a typical response, and of the level that was taken off it: what whitening and a file of 15 digits may lose.
_OF_SPREAD = 1e-12
_OF_SIZE = 1e-14
_MOST_STEPS = 20
# In log(sigma2), below the places that the search found.
_SEPARATE_SCALE = 2.0
# The w of nu = 1.05. An estimated nu is at its least where most rows are fitted very closely.
_LOW_W = 0.37
_ADVICE = (
    "Use the noise prior inverse_gamma, which keeps sigma2 from 0, or more degrees of freedom, or normal "
    "errors. A response that is mostly one value may need another kind of model."
)


def least_log_variance(density: StudentDensity) -> float:
    """The u below which residuals cannot be told from rounding."""
    sizes = np.abs(density.rows[:, -1])
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
    data = density.whitening.model.data
    level = abs(data.factor.shift[-1]) * math.exp(data.log_weights / data.observations / 2)
    resolution = 2 * math.log(max(_OF_SPREAD * typical + _OF_SIZE * level, 1e-140))
    # Under an inverse-gamma prior sigma2 stays near its scale over n even if every residual is 0.
    terms = density.whitening.model.noise.terms
    if terms.scale:
        return min(resolution, math.log(terms.scale / (data.observations + terms.shape)) - 10)
    return resolution


def collapsed() -> PriorError:
    """The refusal for a search or a chain that has gone below `least_log_variance`."""
    return PriorError(
        "So many rows can be fitted exactly that, with Student-t errors, the posterior piles up at sigma2 = 0 "
        f"and is improper or nearly so. {_ADVICE}"
    )


def tied_places(
    density: StudentDensity, sample: StudentDensity, places: FloatArray, least_u: float
) -> Iterator[FloatArray]:
    """In a sample of the rows, look for a plane of tied rows near each place and near the most crowded level line.

    Refuse one that leaves the posterior improper. Otherwise give the state at any mode that it makes.
    """
    whitening, total, size = density.whitening, density.observations, density.size
    rotation, terms, nu = whitening.rotation, whitening.model.noise.terms, density.errors.df or 1.0
    informed = rotation.free + rotation.contested - len(whitening.conjugate)
    spare = informed - 2 * terms.shape * (not terms.scale)
    too_many = (spare + nu * total) / (1 + nu)
    share, tolerance = too_many / total * (1.0 if sample is density else 0.9), math.exp(least_u / 2)
    for start in [*places[:, :size], _crowded_level(sample, share)]:
        theta, radius = _closest_plane(sample, start, share, tolerance)
        if radius <= tolerance and not terms.scale:
            tied = density.copies[np.abs(density.rows @ contrast(theta)) <= tolerance].sum()
            if tied >= too_many * (1 - 1e-12):
                raise _too_tied(density, tied)
        us = np.arange(2 * math.log(max(radius, tolerance)) - 2, places[:, size].max() - _SEPARATE_SCALE)
        if len(us := us[us > least_u]) > 2:
            states = np.tile(np.append(theta, [0.0, _LOW_W])[: places.shape[1]], (len(us), 1))
            states[:, size] = us
            yield from states[:-1][np.diff(density.height(states)) < 0][:1]


def _too_tied(density: StudentDensity, tied: float) -> PriorError:
    df = density.errors.df
    errors = "an estimated nu, which can be as low as 1," if df is None else f"t({df:g})"
    return PriorError(
        f"The response is too tied for Student-t errors: the columns fit {tied:,.0f} of the "
        f"{density.observations:,.0f} rows exactly. With {errors} and the noise prior "
        f"{density.whitening.model.noise.declared}, the posterior is improper: it piles up at sigma2 = 0. {_ADVICE}"
    )


def _crowded_level(sample: StudentDensity, share: float) -> FloatArray:
    """The theta of the level line amid the shortest range of the response that holds the share."""
    if not sample.whitening.model.has_intercept:
        return np.zeros(sample.size)
    unit = sample.whitening.rotation.inverse_basis[:, 0]
    with np.errstate(all="ignore"):
        levels = np.nan_to_num(sample.rows[:, -1] / (sample.rows[:, :-1] @ unit), posinf=0.0, neginf=0.0)
    order = np.argsort(levels)
    cumulative = np.cumsum(sample.copies[order])
    before, width = cumulative - sample.copies[order], min(max(share, 0.0), 1.0) * cumulative[-1] * (1 - 1e-9)
    ends = np.searchsorted(cumulative, before + width)
    firsts = np.flatnonzero(ends < len(order))
    first = firsts[np.argmin(levels[order[ends[firsts]]] - levels[order[firsts]])]
    return unit * levels[order[np.searchsorted(cumulative, before[first] + width / 2)]]


def _closest_plane(
    sample: StudentDensity, theta: FloatArray, share: float, tolerance: float
) -> tuple[FloatArray, float]:
    """Refit to the nearest share of the rows while that halves their squares, and give their largest residual.

    A conjugate prior must fit too.
    """
    previous = math.inf
    for steps_left in range(_MOST_STEPS, -1, -1):
        order = np.argsort(np.abs(sample.rows @ contrast(theta)))
        cumulative = np.cumsum(sample.copies[order])
        nearest = order[: np.searchsorted(cumulative, share * cumulative[-1] * (1 - 1e-12)) + 1]
        rows = np.vstack([sample.rows[nearest], sample.whitening.conjugate])
        residuals = rows @ contrast(theta)
        radius, length = float(np.abs(residuals).max()), float(np.linalg.norm(residuals))
        if radius <= tolerance or length > 0.7 * previous or not steps_left:
            break
        scales = np.maximum(np.abs(rows[:, :-1]).max(axis=0), 1e-300)
        theta, previous = theta + np.linalg.lstsq(rows[:, :-1] / scales, residuals)[0] / scales, length
    return theta, radius
