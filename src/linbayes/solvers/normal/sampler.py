"""What the chains of the normal model share: where they start, and which of the posterior's modes they visit.

A prior in conflict with the data can give separate modes. Given sigma2 the posterior is normal, so its modes are
those of sigma2, and the exact solution knows them all.
"""

import math

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.parameters import SIGMA2
from linbayes.request.sampling import Sampling
from linbayes.samplers.modes import KnownModes
from linbayes.samplers.protocol import ModeVisits, Sampler
from linbayes.samplers.starts import DISPERSION, given_starts
from linbayes.solvers.normal.exact import ExactSolution

_LEAST_VARIANCE_SHARE = 1e-3


class NormalSampler(Sampler):
    """`modes` is `None` if one mode is all that a run could show. `borders` are the values of sigma2 between modes."""

    def __init__(self, solution: ExactSolution, sampling: Sampling) -> None:
        self.solution, self.names = solution, (*solution.model.names, SIGMA2.name)
        self.given = given_starts(sampling, self.names)
        self.modes, self.borders = _variance_modes(solution)

    def first_state(self, rng: np.random.Generator, index: int) -> tuple[FloatArray, float]:
        """Theta and sigma2 at the given values, and where none is given dispersed about the next mode."""
        solution, rotation, modes = self.solution, self.solution.rotation, self.modes
        if modes:
            material = [place for place in np.argsort(-modes.shares) if modes.is_material(place)]
            v = modes.parameters[[material[index % len(material)]], self.names.index(SIGMA2.name)]
        else:
            v = solution.variance.draw(1, rng)
        v *= math.exp(rng.normal(scale=DISPERSION / math.sqrt(rotation.observations)))
        theta = rotation.draw(v, DISPERSION * rng.standard_normal((1, len(rotation.offset))))
        if np.isnan(self.given).all():
            return theta[0], float(v[0])
        dispersed = solution.parameters(theta, v)[:, 0]
        *coefficients, variance = np.where(np.isnan(self.given), dispersed, self.given)
        working = solution.model.coordinates.from_original(np.array(coefficients))
        return rotation.inverse_basis @ (working - rotation.offset), float(variance)

    def draws_by_mode(self, v: FloatArray) -> IntArray:
        """How many of the draws of sigma2 belong to each mode."""
        return np.bincount(np.searchsorted(self.borders, v), minlength=len(self.borders) + 1)

    def visits(self, draws_by_mode: IntArray) -> tuple[ModeVisits, ...]:
        """The modes for a chain's report."""
        return self.modes.visits(draws_by_mode) if self.modes else ()


def _variance_modes(solution: ExactSolution) -> tuple[KnownModes | None, FloatArray]:
    weights, v = solution.quadrature.weights, np.exp(solution.quadrature.nodes)
    steps = np.diff(weights)
    valleys = 1 + np.flatnonzero((steps[:-1] < 0) & (steps[1:] > 0))
    basins = np.split(np.arange(len(v)), valleys)
    if len(basins) == 1:
        return None, v[valleys]
    peaks = v[[basin[weights[basin].argmax()] for basin in basins]]
    theta, theta_variances = solution.rotation.conditional(peaks)
    spreads = [np.cov(v[basin], aweights=weights[basin], ddof=0) for basin in basins]
    modes = KnownModes(
        np.array([weights[basin].sum() for basin in basins]),
        solution.parameters(theta, peaks).T,
        np.column_stack([theta_variances @ np.square(solution.basis).T, spreads]),
    )
    visible = np.count_nonzero(modes.variance_shares > _LEAST_VARIANCE_SHARE)
    return modes if visible > 1 else None, v[valleys]
