"""Independence Metropolis: every proposal comes from one distribution, whatever the state.

So proposals can be made in advance and scored together by matrix products, and only the choice between them is
sequential. It suits a posterior that is near that distribution, which a pilot and some probes judge.
"""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from scipy.special import softmax

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.request.sampling import Sampling
from linbayes.samplers.protocol import Chain, ChainReport, Sampler

STICKY_RATIO = 20.0
"""A chain lingers where the posterior is this many times denser than the proposal, and seldom gets there."""
_MOST_STICKY_MASS = 0.001
_LEAST_EFFICIENCY = 0.25
# Where a chain takes no longer than this, it goes on past the goal, since tails gain from more draws.
_UNFELT_SECONDS = 0.005
_PROBES = np.sinh(np.linspace(-4.0, 4.0, 33))


class Proposal(Protocol):
    """Arrays of states have shape (state, coordinate)."""

    @property
    def density(self) -> Any:
        """The posterior. It has `names`, and its `parameters` takes states to the original scale."""

    @property
    def seconds(self) -> float:
        """The rough cost of one of many proposals."""

    def start(self, given: FloatArray, rng: np.random.Generator, index: int) -> FloatArray:
        """The first state of a chain: the given values, and dispersed ones where `given` is NaN."""

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray: ...

    def log_ratios(self, states: FloatArray) -> FloatArray:
        """The log of the posterior's density over the proposal's, up to a constant."""


class Independence(Sampler):
    name = "metropolis"
    burn_in = 30

    def __init__(self, proposal: Proposal, given: FloatArray) -> None:
        self._proposal, self._given = proposal, given
        self.names, self.seconds_per_iteration = proposal.density.names, proposal.seconds
        self.first_draws = 500 * int(np.clip(_UNFELT_SECONDS / proposal.seconds / 500, 1, 5))

    def start(self, rng: np.random.Generator, index: int) -> Chain:
        return _Chain(self._proposal, self._proposal.start(self._given, rng, index), rng)


class _Chain(Chain):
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


def is_efficient(weights: FloatArray) -> bool:
    """Whether a pilot's importance weights, which add up to 1, are even enough."""
    ratios = len(weights) * weights
    return bool(1 / np.mean(ratios**2) >= _LEAST_EFFICIENCY and ratios.max() < STICKY_RATIO)


def has_heavy_tail(
    log_density: Callable[[FloatArray], FloatArray], centre: FloatArray, directions: FloatArray, df: float
) -> bool:
    """Whether along any direction, each one SD long, a t proposal would miss part of the posterior."""
    if not len(directions):
        return False
    states = (centre + directions[:, None] * _PROBES[:, None]).reshape(-1, len(centre))
    widths = np.log(np.gradient(_PROBES))
    mass = softmax(log_density(states).reshape(len(directions), -1) + widths, axis=1)
    # The other coordinates of a proposal pin down the scale of its t, so along one line it is nearly normal.
    df += len(centre) - 1
    proposed = softmax(widths - (df + 1) / 2 * np.log1p(_PROBES**2 / df))
    return bool((mass * (mass > STICKY_RATIO * proposed)).sum(axis=1).max() > _MOST_STICKY_MASS)


def require_options(sampling: Sampling, what: str) -> None:
    """Refuse the options that suit neither this sampler nor Gibbs. `what` names the model, as in "censoring"."""
    if sampling.sampler == "exact":
        raise LinbayesError(f"With {what} there is no exact posterior. Use the sampler auto or gibbs.")
    if sampling.proposal == "identity":
        raise LinbayesError(
            f"With {what}, Metropolis draws its proposals about the mode with the Hessian there, "
            "so it has no identity proposal. Leave the proposal out."
        )


def unsuited(what: str) -> LinbayesError:
    """The error for a request for this sampler where it does not suit."""
    return LinbayesError(
        f"With {what}, Metropolis draws its proposals from one t about the mode, and this posterior is too far from "
        "that for the draws to be trusted. Use the sampler auto or gibbs, with no proposal."
    )
