"""Families of modes: one mode, and every combination of the shifts that lead from it to its neighbours.

A family of 2^F modes is described by its F shifts, so it need never be listed. Nothing here depends on the likelihood.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.solvers.student.modes import Mode

# In log mass: a share of about 1e-5.
_NEGLIGIBLE = 11.5
# From this many SDs away, a mode that is lighter still can hold a tenth of a variance.
_FAR = 100.0
# Two shifts move the same part of the fit if one goes this share of the other's length along it.
_OVERLAP = 0.2
# The sum of squared log ratios of two modes' widths, beyond which a mere shift from one seldom lands in the other.
_UNLIKE = 6.0
# Up to this many neighbours of another shape found families of their own, between which a jump can change scale.
_MOST_UNLIKE = 4
_MOST_FAMILIES = 32


@dataclass(frozen=True)
class Fork:
    """Places for one part of the fit, such as one group's mean, that exclude each other. The first shift is 0."""

    shifts: FloatArray
    log_odds: FloatArray
    """Of each place against the first."""

    @cached_property
    def shares(self) -> FloatArray:
        return softmax(self.log_odds)


@dataclass(frozen=True)
class Family:
    """A member is `base` moved by one shift of each fork. Arrays of `branches` say which, with shape (fork, state)."""

    base: Mode
    forks: list[Fork]

    @cached_property
    def log_mass(self) -> float:
        return self.base.log_mass + sum(float(logsumexp(fork.log_odds)) for fork in self.forks)

    def branches(self, states: FloatArray) -> IntArray:
        """The branches of the member that is nearest to each state."""
        white = (states - self.base.centre) @ self.base.root.T
        nearest = [(white @ each.T - np.vecdot(each, each) / 2).argmax(axis=1) for each in self._white_shifts]
        return np.array(nearest, dtype=int).reshape(len(self.forks), len(states))

    def random_branches(self, rng: np.random.Generator) -> IntArray:
        """The branches of one member, drawn by its share."""
        drawn = [np.argmax(fork.log_odds + rng.gumbel(size=len(fork.shifts))) for fork in self.forks]
        return np.array(drawn, dtype=int)[:, None]

    def centres(self, branches: IntArray) -> FloatArray:
        """The members' modes, with shape (state, coordinate)."""
        centres = np.tile(self.base.centre, (branches.shape[1], 1))
        for fork, branch in zip(self.forks, branches, strict=True):
            centres += fork.shifts[branch]
        return centres

    def standardize(self, states: FloatArray) -> tuple[FloatArray, FloatArray | float]:
        """Each state as SDs from its nearest member, and the log of that member's share of the family."""
        if not self.forks:
            return (states - self.base.centre) @ self.base.root.T, 0.0
        branches = self.branches(states)
        log_shares = sum(np.log(fork.shares[at]) for fork, at in zip(self.forks, branches, strict=True))
        return (states - self.centres(branches)) @ self.base.root.T, log_shares

    def holds(self, mode: Mode) -> bool:
        """Whether a member lies at the mode, as nearly as shifts add up."""
        white = self.standardize(mode.centre[None])[0][0]
        return bool(white @ white < 1 + 4 * len(self.forks))

    @cached_property
    def _white_shifts(self) -> list[FloatArray]:
        return [fork.shifts @ self.base.root.T for fork in self.forks]


def gather_families(modes: list[Mode], neighbours: Callable[[Mode], Iterable[Mode]]) -> list[Family]:
    """The families of the modes and of their neighbours, the heaviest first, without the negligible ones."""
    families: list[Family] = []
    waiting = list(modes)
    while waiting and len(families) < _MOST_FAMILIES:
        waiting.sort(key=lambda mode: mode.log_mass)
        mode = waiting.pop()
        # A light mode may head a heavy family, with about one fork for each coordinate.
        if families and mode.log_mass + len(mode.centre) < max(f.log_mass for f in families) - _NEGLIGIBLE:
            break
        if any(family.holds(mode) for family in families):
            continue
        near = [other for other in neighbours(mode) if _matters(other, mode, other.log_mass - mode.log_mass)]
        if sum(not _alike(mode, other) for other in near) <= _MOST_UNLIKE:
            waiting += [other for other in near if not _alike(mode, other)]
            near = [other for other in near if _alike(mode, other)]
        near = [other for other in near if not any(family.holds(other) for family in families)]
        families.append(Family(mode, _forks(mode, near)))
    families.sort(key=lambda family: -family.log_mass)
    return [f for f in families if _matters(f.base, families[0].base, f.log_mass - families[0].log_mass)]


def _matters(mode: Mode, main: Mode, log_odds: float) -> bool:
    distance = np.linalg.norm(main.root @ (mode.centre - main.centre))
    return bool(log_odds + 2 * np.log(max(distance / _FAR, 1.0)) > -_NEGLIGIBLE)


def _alike(mode: Mode, other: Mode) -> bool:
    return bool(np.square(np.log(np.diagonal(other.root) / np.diagonal(mode.root))).sum() < _UNLIKE)


def _forks(base: Mode, others: list[Mode]) -> list[Fork]:
    """One for each set of neighbours whose shifts overlap."""
    if not others:
        return []
    shifts = np.array([other.centre - base.centre for other in others])
    log_odds = np.array([other.log_mass - base.log_mass for other in others])
    white = shifts @ base.root.T
    squares, labels = np.vecdot(white, white), np.arange(len(others))
    for overlapping in np.abs(white @ white.T) > _OVERLAP * np.minimum.outer(squares, squares):
        labels[np.isin(labels, labels[overlapping])] = labels[overlapping].min()
    return [
        Fork(np.vstack([0 * base.centre, shifts[labels == label]]), np.append(0.0, log_odds[labels == label]))
        for label in np.unique(labels)
    ]
