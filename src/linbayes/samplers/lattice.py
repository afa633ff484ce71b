"""A move along one line that takes a single call of a vectorised density."""

from collections.abc import Callable

import numpy as np

from linbayes.core.arrays import FloatArray

_LATTICE = np.arange(12.0)


def along_line(
    log_density: Callable[[FloatArray], FloatArray],
    state: FloatArray,
    step: FloatArray,
    rng: np.random.Generator,
) -> FloatArray:
    """A Gibbs draw among evenly spaced points, of which the state is any one with the same chance."""
    places = (_LATTICE - rng.integers(len(_LATTICE))) * np.exp(rng.uniform(-1.5, 0.7))
    states = state + places[:, None] * step
    return states[np.argmax(log_density(states) + rng.gumbel(size=len(states)))]
