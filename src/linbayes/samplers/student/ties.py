"""Responses so tied that the posterior is improper.

If s of the n observations lie exactly on one plane, then near that plane the density of log(sigma) goes as
sigma ** (K - s + nu (n - s)), times the prior's, as sigma falls to 0. That must vanish for the posterior to exist.
"""

import math

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import PriorError
from linbayes.samplers.student.posterior import StudentPosterior, contrast

# Of a typical response, and of the level that was taken off it: what whitening and a file of 15 digits may lose.
_OF_SPREAD = 1e-12
_OF_SIZE = 1e-14
_MOST_STEPS = 20
_ADVICE = (
    "Use the noise prior inverse_gamma, which keeps sigma2 from 0, or more degrees of freedom, or normal "
    "errors. A response that is mostly one value may need another kind of model."
)


def least_log_variance(posterior: StudentPosterior) -> float:
    """The u below which residuals cannot be told from rounding."""
    sizes = np.abs(posterior.rows[:, -1])
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 1.0
    data = posterior.whitening.model.data
    level = abs(data.factor.shift[-1]) * math.exp(data.log_weights / data.observations / 2)
    resolution = 2 * math.log(max(_OF_SPREAD * typical + _OF_SIZE * level, 1e-140))
    # Under an inverse-gamma prior sigma2 stays near its scale over n even if every residual is 0.
    terms = posterior.whitening.model.noise.terms
    if terms.scale:
        return min(resolution, math.log(terms.scale / (data.observations + terms.shape)) - 10)
    return resolution


def collapsed() -> PriorError:
    """The refusal for a search or a chain that has gone below `least_log_variance`."""
    return PriorError(
        "So many rows can be fitted exactly that, with Student-t errors, the posterior piles up at sigma2 = 0 "
        f"and is improper or nearly so. {_ADVICE}"
    )


def require_untied(
    posterior: StudentPosterior, sample: StudentPosterior, places: FloatArray, least_u: float
) -> None:
    """Look for such a plane near each place and near the level line, in a sample of the rows."""
    whitening, total = posterior.whitening, posterior.observations
    rotation, terms, nu = whitening.rotation, whitening.model.noise.terms, posterior.errors.df or 1.0
    if terms.scale:
        return
    spare = rotation.free + rotation.contested - len(whitening.conjugate) - 2 * terms.shape
    too_many = (spare + nu * total) / (1 + nu)
    share, tolerance = too_many / total * (1.0 if sample is posterior else 0.9), math.exp(least_u / 2)
    for start in [*places[:, : posterior.size], np.zeros(posterior.size)]:
        theta = _exact_plane(sample, start, share, tolerance)
        if theta is None:
            continue
        tied = posterior.copies[np.abs(posterior.rows @ contrast(theta)) <= tolerance].sum()
        if tied >= too_many * (1 - 1e-12):
            errors = "nu, which can be as low as 1" if posterior.errors.df is None else f"{nu:g}"
            raise PriorError(
                f"The response is too tied for Student-t errors: the columns fit {tied:,.0f} of the "
                f"{total:,.0f} rows exactly. With degrees of freedom {errors}{',' * (posterior.errors.df is None)} "
                f"and the noise prior {whitening.model.noise.declared}, the posterior is improper: it piles up "
                f"at sigma2 = 0. {_ADVICE}"
            )


def _exact_plane(
    sample: StudentPosterior, theta: FloatArray, share: float, tolerance: float
) -> FloatArray | None:
    """Refit to the nearest share of the rows while that halves their residuals. A conjugate prior must fit too."""
    previous = math.inf
    for _ in range(_MOST_STEPS):
        order = np.argsort(np.abs(sample.rows @ contrast(theta)))
        cumulative = np.cumsum(sample.copies[order])
        nearest = order[: np.searchsorted(cumulative, share * cumulative[-1] * (1 - 1e-12)) + 1]
        rows = np.vstack([sample.rows[nearest], sample.whitening.conjugate])
        residuals = rows @ contrast(theta)
        if np.abs(residuals).max() <= tolerance:
            return theta
        if (length := float(np.linalg.norm(residuals))) > 0.7 * previous:
            break
        scales = np.maximum(np.abs(rows[:, :-1]).max(axis=0), 1e-300)
        theta, previous = theta + np.linalg.lstsq(rows[:, :-1] / scales, residuals)[0] / scales, length
    return None
