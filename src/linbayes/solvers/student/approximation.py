"""A mixture of multivariate t distributions, one at each mode, that stands in for the posterior."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import softmax

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.progress import Progress, silent
from linbayes.linalg.factor import inverse_triangle
from linbayes.model.whitening import contrast
from linbayes.samplers.modes import KnownModes
from linbayes.samplers.protocol import ModeVisits
from linbayes.samplers.starts import DISPERSION, SHARE_WORTH_A_START
from linbayes.solvers.student.density import StudentDensity
from linbayes.solvers.student.families import Family, gather_families
from linbayes.solvers.student.modes import find_modes
from linbayes.solvers.student.neighbours import neighbours
from linbayes.solvers.student.search import leverages, likely_places, sketch
from linbayes.solvers.student.ties import collapsed, least_log_variance, tied_places


@dataclass(frozen=True)
class Approximation:
    """Component m is a member of `families[m]` plus `spreads[m] @ t`, for a standard t with `df` degrees of freedom."""

    density: StudentDensity
    families: list[Family]
    df: float
    least_u: float
    influential: FloatArray
    """The whitened columns of the rows of highest leverage."""
    trail: FloatArray
    """The states that the search passed through, unless it saw only a sample of the rows."""

    @property
    def has_one_mode(self) -> bool:
        return len(self.families) == 1 and not self.families[0].forks

    @cached_property
    def shares(self) -> FloatArray:
        """About how much of the posterior each family holds."""
        return softmax([family.log_mass for family in self.families])

    @cached_property
    def centres(self) -> FloatArray:
        return np.array([family.base.centre for family in self.families])

    @cached_property
    def roots(self) -> FloatArray:
        return np.array([family.base.root for family in self.families])

    @cached_property
    def spreads(self) -> FloatArray:
        return np.array([inverse_triangle(root) for root in self.roots])

    @cached_property
    def weights(self) -> FloatArray:
        """More even than Laplace's shares, which may be too low for a skewed mode."""
        weights = np.sqrt(self.shares)
        return weights / weights.sum()

    @cached_property
    def lone(self) -> tuple[int, ...]:
        """The coefficients that can move, at no cost in prior, so that one row's residual alone changes."""
        density, centre = self.density, self.centres[0]
        whitening = density.whitening
        # These columns are orthonormal, so such a row has length 1 in them.
        free = density.rows[:, : whitening.rotation.free]
        alone = np.flatnonzero(np.einsum("ij,ij->i", free, free) > 1 - 1e-9)
        # A wild covariate can make that so to rounding, in a row that the model does not follow.
        squares = (density.rows[alone] @ contrast(centre[: density.size])) ** 2
        moves = free[alone[squares < np.exp(centre[density.size])]]
        basis = whitening.basis[:, : free.shape[1]]
        moved = np.abs(basis @ moves.T) > 1e-6 * np.linalg.norm(basis, axis=1, keepdims=True)
        return tuple(np.flatnonzero(moved.any(axis=1)).tolist())

    def log_components(self, states: FloatArray) -> FloatArray:
        """Each component's part of the density, up to one constant, with shape (family, state)."""
        values = np.empty((len(self.families), len(states)))
        power = (self.df + states.shape[1]) / 2
        for value, family in zip(values, self.families, strict=True):
            white, log_shares = family.standardize(states)
            value[:] = log_shares - power * np.log1p(np.vecdot(white, white) / self.df)
        return values + (np.log(self.weights) + np.log(np.diagonal(self.roots, 0, 1, 2)).sum(axis=1))[:, None]

    def log_ratios(self, states: FloatArray) -> FloatArray:
        """The log of the posterior's density over the mixture's, up to a constant."""
        return self.density.log_density(states) - np.logaddexp.reduce(self.log_components(states))

    def start(self, given: FloatArray, rng: np.random.Generator, index: int) -> FloatArray:
        """The given values, and dispersed ones where `given` is NaN. Successive chains take the families in turn."""
        place = index % np.count_nonzero(self.shares >= SHARE_WORTH_A_START)
        centre = self.families[place].centres(self.families[place].random_branches(rng))[0]
        state = centre + DISPERSION * self.spreads[place] @ rng.standard_normal(len(given))
        state[self.density.size + 1 :] = np.abs(state[self.density.size + 1 :])
        if np.isnan(given).all():
            return state
        dispersed = self.density.parameters(state[None])[:, 0]
        return self.density.state(np.where(np.isnan(given), dispersed, given))

    def jump(self, state: FloatArray, rng: np.random.Generator) -> FloatArray | None:
        """The like place about a mode of another family, or `None` to stay. The move keeps the posterior.

        The state is given to a component m in proportion to its density there, and written as that component's
        standard t. Each other family draws a member. Given those and t, m has a full conditional: its weight times
        the posterior over the mixture, or 0 if the place is nearer to another member, whence there is no way back.
        """
        noise = rng.gumbel(size=(2, len(self.families)))
        here = np.argmax(self.log_components(state[None])[:, 0] + noise[0])
        states = self.spreads @ self.families[here].standardize(state[None])[0][0]
        for place, family in enumerate(self.families):
            branches = family.branches(state[None]) if place == here else family.random_branches(rng)
            states[place] += family.centres(branches)[0]
            if family.forks and (family.branches(states[place, None]) != branches).any():
                noise[1, place] = -np.inf
        there = np.argmax(np.log(self.weights) + self.log_ratios(states) + noise[1])
        return None if there == here else states[there]

    def draws_by_mode(self, states: FloatArray) -> list[IntArray]:
        """How many states belong to each family, and then to each branch of each fork of the heaviest family."""
        nearest, heaviest = np.zeros(len(states), dtype=int), self.families[0]
        if len(self.families) > 1:
            nearest = self.log_components(states).argmax(axis=0)
        branches = heaviest.branches(states[nearest == 0]) if heaviest.forks else ()
        return [
            np.bincount(each, minlength=len(known.shares))
            for each, known in zip([nearest, *branches], self._partitions, strict=True)
        ]

    def visits(self, draws_by_mode: list[IntArray]) -> tuple[ModeVisits, ...]:
        """The modes for a chain's report."""
        counted = enumerate(zip(self._partitions, draws_by_mode, strict=True))
        return tuple(visit for number, (known, counts) in counted for visit in known.visits(counts, number))

    @cached_property
    def _partitions(self) -> list[KnownModes]:
        """The families, and then each fork of the heaviest."""
        density, forks = self.density, self.families[0].forks
        variances = np.square(density.whitening.basis @ self.spreads[:, : density.size]).sum(axis=2)
        known = [KnownModes(self.shares, density.parameters(self.centres).T, variances)]
        for fork in forks:
            parameters = density.parameters(self.centres[0] + fork.shifts).T
            known.append(KnownModes(fork.shares, parameters, variances[0]))
        return known


def approximate(density: StudentDensity, progress: Progress = silent) -> Approximation:
    """Find the modes, or say why the posterior is improper."""
    leverage, size = leverages(density), density.size
    sample = sketch(density, leverage)
    least_u = least_log_variance(sample)
    places, trail = likely_places(sample, least_u)
    places = np.vstack([places, *tied_places(density, sample, places, least_u)])
    modes = find_modes(density, places, least_u, progress)
    report = partial(progress, "Finding modes", 1.0)
    near = partial(neighbours, density, leverage, least_u=least_u, report=report)
    families = gather_families(modes, near)
    if families[0].base.centre[size] <= least_u:
        raise collapsed()
    # Heavier tails are safer, and lighter ones are accepted more often, the more so in many dimensions.
    df = float(np.clip((density.observations - size) / 10, 5, 20 + 4 * size))
    highest = np.argpartition(-leverage, min(32, len(leverage) - 1))[:32]
    trail = trail if sample is density else trail[:0]
    return Approximation(density, families, df, least_u, density.rows[highest, :-1], trail)
