"""The proposal of the independence sampler: a multivariate t at the mode, bent to follow the posterior.

It is bent in two ways. The spread of theta grows with sigma2, as it does under normal errors. And an estimated nu,
whose likelihood levels off to the right and leaves a long tail, is drawn from its own profile.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from linbayes.core.arrays import FloatArray
from linbayes.solvers.student.approximation import Approximation

# In SDs from the mode.
_PROFILE_NODES = 1.5 * np.sinh(np.linspace(-2.5, 4.0, 27))
_CELLS_A_NODE = 12
_FLATTENING = 0.85
# This share of nu's proposals comes from a Cauchy distribution, so that none of its range is out of reach.
_DEFENSIVE_SHARE = 0.02


@dataclass(frozen=True)
class _Profile:
    """A histogram of w, and how far the best u at each of its edges lies from the straight ridge."""

    edges: FloatArray
    masses: FloatArray
    u_shifts: FloatArray


class Proposal:
    """The distribution of the proposals, about the heaviest mode."""

    def __init__(self, approximation: Approximation) -> None:
        self.density = density = approximation.density
        self._centre, self._df, width = approximation.centres[0], approximation.df, density.size + 1
        # The root is triangular, so its first block is that of (theta, u) given w.
        self._root = approximation.roots[0, :width, :width]
        self._spread = approximation.spreads[0, :width, :width]
        self._with_w = approximation.spreads[0, :, -1]
        self._volume = density.log_volume(self._centre)
        self._profile = self._measure_profile() if density.errors.df is None else None
        self.start = approximation.start
        each_row = 6e-10 if density.counts is None else 6e-9
        products = 4e-11 * density.rows.size if density.sparse is None else 3e-10 * density.sparse.nnz
        self.seconds = 2e-7 + 3e-8 * len(density.names) + len(density.rows) * each_row + products

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Independent states."""
        size, profile = self.density.size, self._profile
        deviations = rng.standard_normal((count, size + 1)) @ self._spread.T
        deviations *= np.sqrt(self._df / rng.chisquare(self._df, (count, 1)))
        w = np.zeros(count)
        if profile:
            w = np.interp(rng.random(count), np.append(0.0, np.cumsum(profile.masses)), profile.edges)
            wild = rng.random(count) < _DEFENSIVE_SHARE
            w[wild] = self._centre[-1] + self._with_w[-1] * rng.standard_cauchy(np.count_nonzero(wild))
        with np.errstate(all="ignore"):
            states = self._centres(w)
            states[:, size] += deviations[:, size]
            growth = np.exp(self._log_growth(states) / max(size, 1))
            states[:, :size] += deviations[:, :size] * growth[:, None]
        return states

    def log_ratios(self, states: FloatArray) -> FloatArray:
        """The log of the posterior's density over the proposal's, up to a constant."""
        size, profile, w, w_sd = self.density.size, self._profile, states[:, -1], self._with_w[-1]
        with np.errstate(all="ignore"):
            deviations, growth = (states - self._centres(w))[:, : size + 1], self._log_growth(states)
            deviations[:, :size] *= np.exp(-growth / max(size, 1))[:, None]
            white = deviations @ self._root.T
            value = self.density.log_density(states) + growth
            value += (self._df + size + 1) / 2 * np.log1p(np.einsum("ij,ij->i", white, white) / self._df)
            if profile:
                heights = np.concatenate([[0.0], profile.masses / np.diff(profile.edges), [0.0]])
                cauchy = 1 / (np.pi * w_sd * (1 + ((w - self._centre[-1]) / w_sd) ** 2))
                binned = heights[np.searchsorted(profile.edges, w)]
                value -= np.log((1 - _DEFENSIVE_SHARE) * binned + _DEFENSIVE_SHARE * cauchy)
        return np.where(np.isfinite(value), value, -np.inf)

    def _log_growth(self, states: FloatArray) -> FloatArray:
        return self.density.log_volume(states) - self._volume

    def _centres(self, w: FloatArray) -> FloatArray:
        if self._profile is None:
            return np.tile(self._centre, (len(w), 1))
        states = self._ridge(w)
        states[:, -2] += np.interp(w, self._profile.edges, self._profile.u_shifts)
        return states

    def _ridge(self, w: FloatArray) -> FloatArray:
        """The states that follow the mode's correlations along a line in 1 / nu, which is nearly straight."""
        at = self._centre[-1]
        along = (1 - (1 + at**3) / (1 + w**3)) * (1 + at**3) / (3 * at**2)
        states = self._centre + np.outer(along / self._with_w[-1], self._with_w)
        states[:, -1] = w
        return states

    def _measure_profile(self) -> _Profile:
        at = self._centre[-1]
        nodes = np.unique(np.maximum(at + self._with_w[-1] * _PROFILE_NODES, at / 50))
        step, states = 2 * self._spread[-1, -1], np.tile(self._ridge(nodes), (3, 1, 1))
        states[:, :, -2] += np.array([[-step], [0.0], [step]])
        heights = self.density.height(states.reshape(-1, len(self._centre)))
        below, middle, above = np.maximum(heights, heights.max() - 1e4).reshape(3, -1)
        # The top of the parabola through the three heights, if that is near.
        slope, bend = (above - below) / 2, np.maximum(2 * middle - above - below, 0.5)
        shifts = np.clip(slope / bend, -3, 3)
        profile = middle + shifts * (slope - bend * shifts / 2)
        places = np.arange((len(nodes) - 1) * _CELLS_A_NODE + 1) / _CELLS_A_NODE
        edges = np.interp(places, range(len(nodes)), nodes)
        middles = (edges[1:] + edges[:-1]) / 2
        masses = softmax(_FLATTENING * np.interp(middles, nodes, profile) + np.log(np.diff(edges)))
        return _Profile(edges, masses, np.interp(edges, nodes, step * shifts))
