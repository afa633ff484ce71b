"""A mixture of multivariate t distributions, one at each mode, that stands in for the posterior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.progress import Progress, silent
from linbayes.linalg.factor import inverse_triangle
from linbayes.samplers.protocol import ModeVisits
from linbayes.samplers.starts import DISPERSION
from linbayes.samplers.student.modes import Mode, find_modes, shares
from linbayes.samplers.student.posterior import StudentPosterior, contrast
from linbayes.samplers.student.search import leverages, likely_places, sketch
from linbayes.samplers.student.ties import collapsed, least_log_variance, tied_places

# A chain that starts at a mode with less of the posterior than this could only mislead by staying there.
_SHARE_WORTH_A_START = 0.01


@dataclass(frozen=True)
class Approximation:
    """Component m is `centres[m] + spreads[m] @ t`, for a standard t with `df` degrees of freedom."""

    posterior: StudentPosterior
    modes: list[Mode]
    df: float
    least_u: float
    influential: FloatArray
    """The whitened columns of the rows of highest leverage."""
    trail: FloatArray
    """The states that the search passed through, unless it saw only a sample of the rows."""

    @cached_property
    def centres(self) -> FloatArray:
        return np.array([mode.centre for mode in self.modes])

    @cached_property
    def roots(self) -> FloatArray:
        return np.array([mode.root for mode in self.modes])

    @cached_property
    def spreads(self) -> FloatArray:
        return np.array([inverse_triangle(root) for root in self.roots])

    @cached_property
    def weights(self) -> FloatArray:
        """More even than Laplace's shares, which may be too low for a skewed mode."""
        weights = np.sqrt(shares(self.modes))
        return weights / weights.sum()

    @cached_property
    def lone(self) -> tuple[int, ...]:
        """The coefficients that can move, at no cost in prior, so that one row's residual alone changes."""
        posterior, centre = self.posterior, self.centres[0]
        whitening = posterior.whitening
        # These columns are orthonormal, so such a row has length 1 in them.
        free = posterior.rows[:, : whitening.rotation.free]
        alone = np.flatnonzero(np.einsum("ij,ij->i", free, free) > 1 - 1e-9)
        # A wild covariate can make that so to rounding, in a row that the model does not follow.
        squares = (posterior.rows[alone] @ contrast(centre[: posterior.size])) ** 2
        moves = free[alone[squares < np.exp(centre[posterior.size])]]
        basis = whitening.basis[:, : free.shape[1]]
        moved = np.abs(basis @ moves.T) > 1e-6 * np.linalg.norm(basis, axis=1, keepdims=True)
        return tuple(np.flatnonzero(moved.any(axis=1)).tolist())

    def log_components(self, states: FloatArray) -> FloatArray:
        """Each component's part of the density, up to one constant, with shape (mode, state)."""
        white = (states - self.centres[:, None]) @ self.roots.mT
        kernel = np.log1p(np.einsum("msj,msj->ms", white, white) / self.df)
        return self._log_heights - (self.df + states.shape[1]) / 2 * kernel

    def log_ratios(self, states: FloatArray) -> FloatArray:
        """The log of the posterior's density over the mixture's, up to a constant."""
        return self.posterior.log_density(states) - np.logaddexp.reduce(self.log_components(states))

    def start(self, given: FloatArray, rng: np.random.Generator, index: int) -> FloatArray:
        """The given values, and dispersed ones where `given` is NaN. Successive chains take the modes in turn."""
        place = index % np.count_nonzero(shares(self.modes) >= _SHARE_WORTH_A_START)
        state = self.centres[place] + DISPERSION * self.spreads[place] @ rng.standard_normal(len(given))
        state[self.posterior.size + 1 :] = np.abs(state[self.posterior.size + 1 :])
        if np.isnan(given).all():
            return state
        dispersed = self.posterior.parameters(state[None])[:, 0]
        return self.posterior.state(np.where(np.isnan(given), dispersed, given))

    def tally(self, states: FloatArray) -> IntArray:
        """How many of the states belong to each mode."""
        if len(self.modes) == 1:
            return np.array([len(states)])
        return np.bincount(self.log_components(states).argmax(axis=0), minlength=len(self.modes))

    def visits(self, tally: IntArray) -> tuple[ModeVisits, ...]:
        """A chain's tally for its report, which says nothing of a single mode."""
        if len(self.modes) == 1:
            return ()
        places, spent = self.posterior.parameters(self.centres).T.tolist(), tally / tally.sum()
        return tuple(map(ModeVisits, map(tuple, places), shares(self.modes).tolist(), spent.tolist()))

    @cached_property
    def _log_heights(self) -> FloatArray:
        return (np.log(self.weights) + np.log(np.diagonal(self.roots, 0, 1, 2)).sum(axis=1))[:, None]


def approximate(posterior: StudentPosterior, progress: Progress = silent) -> Approximation:
    """Find the modes, or say why the posterior is improper."""
    leverage, size = leverages(posterior), posterior.size
    sample = sketch(posterior, leverage)
    least_u = least_log_variance(sample)
    places, trail = likely_places(sample, least_u)
    places = np.vstack([places, *tied_places(posterior, sample, places, least_u)])
    modes = find_modes(posterior, places, least_u, progress)
    if modes[0].centre[size] <= least_u:
        raise collapsed()
    # Heavier tails are safer, and lighter ones are accepted more often, the more so in many dimensions.
    df = float(np.clip((posterior.observations - size) / 10, 5, 20 + 4 * size))
    highest = np.argpartition(-leverage, min(32, len(leverage) - 1))[:32]
    return Approximation(
        posterior,
        modes,
        df,
        least_u,
        posterior.rows[highest, :-1],
        trail if sample is posterior else trail[:0],
    )
