"""The modes of a censored posterior, and a mixture of t distributions about them to draw proposals from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import softmax

from linbayes.core.arrays import FloatArray
from linbayes.core.progress import Progress
from linbayes.linalg.factor import inverse_triangle, triangle
from linbayes.samplers.independence import has_heavy_tail, is_efficient
from linbayes.samplers.starts import DISPERSION, SHARE_WORTH_A_START
from linbayes.solvers.censored.density import CensoredDensity
from linbayes.solvers.censored.expansion import quick_log_density

_MOST_STEPS = 200
_LEAST_SHARE = 1e-8
_GOOD_EFFICIENCY = 0.6
# Student-t errors with fewer uncensored rows to spare than this may have tails that a pilot misses.
_FEWEST_SPARE = 15
# In SDs. Beyond this the coordinates are so correlated that their curvature loses its digits.
_FAR_FROM_ORIGIN = 1e4
_LOOSE_SD, _MOST_PROBED = 0.3, 32


@dataclass(frozen=True)
class Proposal:
    """Near mode m, `roots[m] @ (state - centres[m])` is about standard normal. The heaviest mode is first."""

    density: CensoredDensity
    centres: FloatArray
    roots: FloatArray
    shares: FloatArray

    @classmethod
    def about_modes(cls, density: CensoredDensity, starts: FloatArray, progress: Progress) -> "Proposal":
        modes: list[tuple[FloatArray, FloatArray]] = []
        for done, start in enumerate(starts):
            progress("Finding modes", done / len(starts))
            centre, root = _climb(density, start)
            if all(np.square(other @ (centre - known)).sum() > 1 for known, other in modes):
                modes.append((centre, root))
        centres, roots = map(np.array, zip(*modes, strict=True))
        shares = softmax(density.log_density(centres) - np.linalg.slogdet(roots)[1])
        kept, size = np.argsort(-shares)[: np.count_nonzero(shares > _LEAST_SHARE)], density.size
        best = centres[kept[0]]
        if np.linalg.norm(roots[kept[0], :size, :size] @ best[:size]) > _FAR_FROM_ORIGIN:
            shift = best[:size] / best[size]
            centres[:, :size] -= np.outer(centres[:, size], shift)
            return cls.about_modes(density.recentred(-shift), centres[kept], progress)
        return cls(density, centres[kept], roots[kept], shares[kept] / shares[kept].sum())

    @cached_property
    def spreads(self) -> FloatArray:
        return np.array([inverse_triangle(root) for root in self.roots])

    @cached_property
    def df(self) -> float:
        """Heavier tails are safer, and lighter ones are accepted more often, the more so in many dimensions."""
        size = self.density.size
        return float(np.clip((self.density.uncensored - size) / 5, 5, 20 + 4 * size))

    @cached_property
    def _quick(self) -> tuple[Callable[[FloatArray], FloatArray], int]:
        return quick_log_density(self.density, self.centres[0], self.roots[0])

    @property
    def seconds(self) -> float:
        """The rough cost of one of many proposals."""
        each = 2e-8 if self.density.nu(self.centres[0]) is None else 3e-7
        return 1e-7 * self.centres.shape[1] + each * self._quick[1] + 1e-8 * len(self.density.observed)

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        """Independent states, from each mode alike."""
        white = rng.standard_normal((count, self.centres.shape[1]))
        white *= np.sqrt(self.df / rng.chisquare(self.df, (count, 1)))
        states = self.centres[:, None] + white @ self.spreads.mT
        return states[rng.integers(len(states), size=count), np.arange(count)]

    def log_components(self, states: FloatArray) -> FloatArray:
        """Each mode's part of the density, up to one constant, with shape (mode, state)."""
        white = (states - self.centres[:, None]) @ self.roots.mT
        heights = np.log(np.abs(np.diagonal(self.roots, 0, 1, 2))).sum(axis=1, keepdims=True)
        return heights - (self.df + states.shape[1]) / 2 * np.log1p(np.vecdot(white, white) / self.df)

    def log_ratios(self, states: FloatArray) -> FloatArray:
        """The log of the posterior's density over the proposal's, up to a constant."""
        return self._quick[0](states) - np.logaddexp.reduce(self.log_components(states))

    def start(self, given: FloatArray, rng: np.random.Generator, index: int) -> FloatArray:
        """The given values, and dispersed ones where `given` is NaN. Successive chains take the modes in turn."""
        place, size = index % np.count_nonzero(self.shares >= SHARE_WORTH_A_START), self.density.size
        state = self.centres[place] + DISPERSION * self.spreads[place] @ rng.standard_normal(len(given))
        state[size:] = np.maximum(state[size:], self.centres[place, size:] / 4)
        dispersed = self.density.parameters(state[None])[:, 0]
        return self.density.state(np.where(np.isnan(given), dispersed, given))

    def suited(self) -> "Proposal | None":
        """For independence Metropolis, after a pilot with fixed random numbers. `None` if that would not do."""
        fewest = self.density.size + (_FEWEST_SPARE if self.density.errors.has_weights else 4)
        if len(self.centres) > 1 or self.density.uncensored < fewest or self._has_heavy_tail():
            return None
        proposal, rng = self, np.random.default_rng(0)
        count = int(np.clip(0.02 / self.seconds, 200, 1000 + 1000 * len(self.density.errors.parameters)))
        for last in False, True:
            states = proposal.draw(count, rng)
            weights = softmax(proposal.log_ratios(states))
            effective = 1 / (weights @ weights)
            if last or effective > _GOOD_EFFICIENCY * count or effective < 20 * states.shape[1]:
                break
            # A skewed posterior is better met at its mean and covariance.
            mean = weights @ states
            covariance = (weights * (states - mean).T) @ (states - mean)
            root = np.linalg.inv(np.linalg.cholesky(covariance[::-1, ::-1])[::-1, ::-1])
            proposal = replace(self, centres=mean[None], roots=root[None])
        return proposal if is_efficient(weights) else None

    def _has_heavy_tail(self) -> bool:
        """Probe the directions that rest on a few rows, such as a level that is nearly all censored."""
        density, size, spread = self.density, self.density.size, self.spreads[0]
        parts = [density.censored, *[density.observed] * density.errors.has_weights]
        blocks = (rows for part in parts for rows, _ in part.runs(size + 1))
        loadings = (rows[:, :size] @ spread[:size, :size] for rows in blocks)
        each = (block[np.vecdot(block, block) > _LOOSE_SD**2] for block in loadings)
        loose = np.unique(np.vstack([np.zeros((0, size)), *each]), axis=0)
        lengths = np.linalg.norm(loose, axis=1, keepdims=True)
        directions = (loose / lengths)[np.argsort(-lengths[:, 0])[:_MOST_PROBED]] @ spread[:, :size].T
        return has_heavy_tail(self._quick[0], self.centres[0], directions, self.df)


def _climb(density: CensoredDensity, state: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The top of the height by Newton's method, and an upper triangular root of the curvature there."""
    level = density.height(state[None])[0]
    for _ in range(_MOST_STEPS):
        gradient, hessian = density.derivatives(state)
        scales = np.sqrt(np.maximum(np.abs(np.diagonal(hessian)), 1e-300))
        signed, directions = np.linalg.eigh(-hessian / scales / scales[:, None])
        sizes = np.sqrt(np.maximum(np.abs(signed), 1e-13))
        slopes = (gradient / scales) @ directions / sizes
        if slopes @ slopes < 1e-3:
            break
        for share in 0.5 ** np.arange(40):
            trial = state + share * (directions @ (slopes / sizes)) / scales
            if (height := density.height(trial[None])[0]) > level:
                state, level = trial, height
                break
        else:
            break
    return state, triangle(sizes[:, None] * directions.T * scales)
