"""Where chains start."""

import math
from collections.abc import Sequence

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.core.request import Sampling
from linbayes.core.wording import quoted, suggestion
from linbayes.language.quantities import resolve_name
from linbayes.solvers.normal.exact import ExactPosterior
from linbayes.solvers.normal.variance_modes import VarianceModes

# Starts are spread this much wider than the posterior, so that R-hat can see a chain that has not mixed.
DISPERSION = 1.5


def given_starts(sampling: Sampling, names: Sequence[str]) -> FloatArray:
    """The user's starting value for each parameter, on the original scale, and NaN where there is none."""
    values = np.full(len(names), np.nan)
    for typed, value in sampling.start:
        name = resolve_name(typed, [*names, "sigma"])
        if name is None:
            raise LinbayesError(f"There is no parameter {quoted(typed)} to start. {suggestion(typed, names)}")
        place = names.index("sigma2" if name == "sigma" else name)
        if abs(value) > 1e70 or (place >= names.index("sigma2") and value < 1e-70):
            raise LinbayesError(f"{quoted(name)} cannot start at {value:g}: that is outside its range.")
        values[place] = value**2 if name == "sigma" else value
    return values


def rotated_start(
    posterior: ExactPosterior,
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
