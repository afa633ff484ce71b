"""Independence Metropolis: every proposal comes from one distribution, whatever the state.

So proposals can be made in advance and scored together by matrix products, and only the choice between them is
sequential. It suits a posterior that is near that distribution, which `suits` judges.
"""

import numpy as np
from scipy.special import softmax

from linbayes.core.arrays import FloatArray
from linbayes.samplers.protocol import Chain, ChainReport, Sampler
from linbayes.solvers.student.approximation import Approximation
from linbayes.solvers.student.density import StudentDensity
from linbayes.solvers.student.proposal import Proposal

_LEAST_EFFICIENCY = 0.25
# A chain lingers where the posterior is this many times denser than the proposal, and seldom gets there.
_STICKY_RATIO = 20.0
_MOST_STICKY_MASS = 0.001
# In log height below the mode.
_SHOULDER_DEPTH = 8.0
_LEAST_FITTED_VARIANCE = 0.02
# With fewer observations to spare than this, or than this many for each coefficient, a pilot can miss a tail.
_FEWEST_SPARE, _FEWEST_SPARE_A_COEFFICIENT = 30, 4
# Where a chain takes no longer than this, it goes on past the goal, since tails gain from more draws.
_UNFELT_SECONDS = 0.005
_PROBES = np.sinh(np.linspace(-4.0, 4.0, 33))


class Independence(Sampler):
    """The sampler for a posterior with one mode. It takes every noise prior."""

    name = "metropolis"
    burn_in = 30

    def __init__(self, approximation: Approximation, given: FloatArray) -> None:
        density = approximation.density
        self._approximation, self._proposal, self._given = approximation, Proposal(approximation), given
        self.names = density.names
        size, each_row = len(self.names), 6e-10 if density.counts is None else 6e-9
        products = 4e-11 * density.rows.size if density.sparse is None else 3e-10 * density.sparse.nnz
        self.seconds_per_iteration = 2e-7 + 3e-8 * size + len(density.rows) * each_row + products
        self.first_draws = 500 * int(np.clip(_UNFELT_SECONDS / self.seconds_per_iteration / 500, 1, 5))

    def suits(self) -> bool:
        """Whether the proposal is good in the bulk and in the tails. The pilot's random numbers are fixed."""
        approximation, proposal = self._approximation, self._proposal
        if not approximation.has_one_mode or _has_heavy_tail(approximation) or self._has_shoulder():
            return False
        # With many rows a pilot costs more, and the posterior has less room to surprise.
        count = int(np.clip(4e5 / len(proposal.density.rows), 200, 2000))
        weights = count * softmax(proposal.log_ratios(proposal.draw(count, np.random.default_rng(0))))
        return bool(1 / np.mean(weights**2) >= _LEAST_EFFICIENCY and weights.max() < _STICKY_RATIO)

    def start(self, rng: np.random.Generator, index: int) -> Chain:
        return IndependenceChain(self._proposal, self._approximation.start(self._given, rng, index), rng)

    def _has_shoulder(self) -> bool:
        """Look for a second account of the outliers that falls just short of being a mode.

        It lies along a curved ridge, which random proposals miss but the search from robust starts has followed.
        """
        density, trail = self._proposal.density, self._approximation.trail
        centre = self._approximation.centres[0]
        states = np.vstack([centre, trail])
        if density.errors.df is None:
            states = np.vstack([states, np.column_stack([trail[:, :-1], np.full(len(trail), centre[-1])])])
        heights = density.height(states)
        ratios = self._proposal.log_ratios(states[heights >= heights[0] - _SHOULDER_DEPTH])
        return bool(ratios.max() - ratios[0] > np.log(_STICKY_RATIO))


def has_rows_to_spare(density: StudentDensity) -> bool:
    """Whether a pilot can be relied on. Where it cannot, the rows are so few that Gibbs is as fast."""
    spare = density.observations - density.size
    return spare >= max(_FEWEST_SPARE, _FEWEST_SPARE_A_COEFFICIENT * density.size)


class IndependenceChain(Chain):
    """A chain that scores a block of proposals together, and then accepts or rejects each in turn."""

    def __init__(self, proposal: Proposal, state: FloatArray, rng: np.random.Generator) -> None:
        self._proposal, self._state, self._rng = proposal, state, rng
        self._accepted, self._iterations = 0, 0

    def advance(self, iterations: int, keep: slice) -> FloatArray:
        states = np.vstack([self._state, self._proposal.draw(iterations, self._rng)])
        ratios = self._proposal.log_ratios(states)
        reaches = (ratios[1:] + self._rng.standard_exponential(iterations)).tolist()
        levels, current, path = ratios.tolist(), 0, []
        for proposed, reach in enumerate(reaches, 1):
            if reach > levels[current]:
                current = proposed
            path.append(current)
        self._state = states[current].copy()
        self._accepted += len(set(path) - {0})
        self._iterations += iterations
        return self._proposal.density.parameters(states[path[keep]])

    def report(self) -> ChainReport:
        return ChainReport((("independent proposals", self._accepted / self._iterations),))


def _has_heavy_tail(approximation: Approximation) -> bool:
    """Probe the directions that rest on a few rows, which random proposals would seldom try.

    A level of a factor with one row, for one, gives its coefficient the tails of the errors themselves.
    """
    density, centre, spread = approximation.density, approximation.centres[0], approximation.spreads[0]
    loadings = approximation.influential @ spread[: density.size]
    variances = np.square(loadings).sum(axis=1)
    loose = variances > _LEAST_FITTED_VARIANCE * np.exp(centre[density.size])
    if not loose.any():
        return False
    directions = (loadings[loose] / np.sqrt(variances[loose, None])) @ spread.T
    states = centre + directions[:, None] * _PROBES[:, None]
    heights = density.log_density(states.reshape(-1, len(centre))).reshape(len(directions), -1)
    widths = np.log(np.gradient(_PROBES))
    mass = softmax(heights + widths, axis=1)
    # The other coordinates of a proposal pin down the scale of its t, so along one line it is nearly normal.
    df = approximation.df + len(centre) - 1
    proposed = softmax(widths - (df + 1) / 2 * np.log1p(_PROBES**2 / df))
    return bool((mass * (mass > _STICKY_RATIO * proposed)).sum(axis=1).max() > _MOST_STICKY_MASS)
