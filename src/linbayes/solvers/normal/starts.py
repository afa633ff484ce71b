"""Where the chains of the normal model start."""

import math

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.samplers.starts import DISPERSION
from linbayes.solvers.normal.exact import ExactSolution
from linbayes.solvers.normal.variance_modes import VarianceModes


def rotated_start(
    posterior: ExactSolution,
    modes: VarianceModes | None,
    given: FloatArray,
    rng: np.random.Generator,
    index: int,
) -> tuple[FloatArray, float]:
    """Theta and sigma2 at the given values, and where none is given dispersed about the next mode."""
    rotation, variance = posterior.rotation, posterior.variance
    assert variance is not None, "a perfect fit runs no chain"
    v = modes.starts[[index % len(modes.starts)]] if modes else variance.draw(1, rng)
    v *= math.exp(rng.normal(scale=DISPERSION / math.sqrt(rotation.observations)))
    theta = rotation.draw(v, DISPERSION * rng.standard_normal((1, len(rotation.offset))))
    if np.isnan(given).all():
        return theta[0], float(v[0])
    values = np.where(np.isnan(given), posterior.parameters(theta, v)[:, 0], given)
    size = len(posterior.model.names)
    working = posterior.model.coordinates.from_original(values[:size])
    return rotation.inverse_basis @ (working - rotation.offset), float(values[size])
