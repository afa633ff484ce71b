"""The separate modes of a normal model, which a prior in conflict with the data can give.

Given sigma2 the posterior is normal, so its modes are those of sigma2, and the exact posterior knows them all.
"""

from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.samplers.modes import KnownModes
from linbayes.solvers.normal.exact import ExactSolution

_LEAST_VARIANCE_SHARE = 1e-3


@dataclass(frozen=True)
class VarianceModes:
    """`borders` are the values of sigma2 between the modes. Chains take the values in `starts` in turn."""

    known: KnownModes
    borders: FloatArray
    starts: FloatArray

    def row_counts(self, v: FloatArray) -> IntArray:
        """How many of the draws of sigma2 belong to each mode."""
        return np.bincount(np.searchsorted(self.borders, v), minlength=len(self.borders) + 1)


def variance_modes(posterior: ExactSolution) -> VarianceModes | None:
    """`None` if one mode is all that any run could show."""
    quadrature = posterior.quadrature
    assert quadrature is not None, "a perfect fit runs no chain"
    steps, v = np.diff(quadrature.weights), np.exp(quadrature.nodes)
    valleys = 1 + np.flatnonzero((steps[:-1] < 0) & (steps[1:] > 0))
    if not len(valleys):
        return None
    basins = np.split(np.arange(len(v)), valleys)
    peaks = v[[basin[quadrature.weights[basin].argmax()] for basin in basins]]
    theta, theta_variances = posterior.rotation.conditional(peaks)
    spreads = [np.cov(v[basin], aweights=quadrature.weights[basin], ddof=0) for basin in basins]
    known = KnownModes(
        np.array([quadrature.weights[basin].sum() for basin in basins]),
        posterior.parameters(theta, peaks).T,
        np.column_stack([theta_variances @ np.square(posterior.basis).T, spreads]),
    )
    starts = peaks[[place for place in np.argsort(-known.shares) if known.is_material(place)]]
    visible = np.count_nonzero(known.variance_shares > _LEAST_VARIANCE_SHARE)
    return VarianceModes(known, v[valleys], starts) if visible > 1 else None
