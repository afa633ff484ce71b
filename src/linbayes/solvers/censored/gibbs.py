"""The Gibbs sampler for a censored posterior that independence Metropolis does not suit."""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh, lapack

from linbayes.core.arrays import FloatArray
from linbayes.likelihoods.censored import truncated
from linbayes.likelihoods.normal import NormalErrors
from linbayes.rows.gathering import require_memory
from linbayes.samplers.lattice import along_line
from linbayes.samplers.modes import KnownModes
from linbayes.samplers.protocol import Chain, ChainReport, Sampler
from linbayes.solvers.censored.density import Rows
from linbayes.solvers.censored.proposal import Proposal

# Along a direction where censoring hides all but this share of the information, imputing moves slowly.
_SLOW_BELOW = 0.2


class CensoredGibbs(Sampler):
    """Imputes the censored responses and the latent weights. With those responses integrated out, it also moves along
    the directions that they would hold back, and jumps between modes."""

    name = "gibbs"
    burn_in = 300

    def __init__(self, proposal: Proposal, given: FloatArray) -> None:
        density, width = proposal.density, proposal.density.size + 1
        parts, h = (density.observed, density.censored), proposal.centres[0, width - 1]
        require_memory(round(sum(part.counts.sum() for part in parts)), width, "Censored models", copies=3)
        # Each copy of a row has latent values of its own.
        self.rows = np.vstack(
            [np.repeat(part.values, part.counts.round().astype(int), axis=0) for part in parts]
        )
        self.split, self.ones = round(density.observed.counts.sum()), np.ones(len(self.rows))
        self.proposal, self.given, self.names, self.density = proposal, given, density.names, density
        products = 1e-9 * width * (width if density.errors.has_weights else 2)
        self.seconds_per_iteration = 1.5e-4 + len(self.rows) * (3e-7 + products)
        independent, conjugate = density.priors
        self.squares = self.rows.T @ self.rows + conjugate.T @ conjugate
        self.prior_precision = independent.T @ independent
        root, complete = proposal.roots[0, :width, :width], self.squares + self.prior_precision / h**2
        complete[-1, -1] += 2 * (len(self.rows) - self.split) / h**2
        spread = proposal.spreads[0, :width, :width]
        hidden, directions = eigh(spread.T @ complete @ spread)
        slow = hidden * _SLOW_BELOW > 1
        self.slow, self.log_chances = (spread @ directions[:, slow]).T, np.log(hidden[slow]) / 2
        self.log_h_step = min(
            (2 * (density.uncensored + len(self.rows) - self.split)) ** -0.5, 2 / abs(root[-1, -1] * h)
        )

    def start(self, rng: np.random.Generator, index: int) -> Chain:
        return _GibbsChain(self, self.proposal.start(self.given, rng, index), rng)


class _GibbsChain(Chain):
    def __init__(self, sampler: CensoredGibbs, state: FloatArray, rng: np.random.Generator) -> None:
        self._sampler, self._state, self._rng = sampler, state, rng
        self._roots: FloatArray | None = None
        """The square roots of the latent weights, or `None` where they have been integrated out."""
        self._visits = np.zeros(len(sampler.proposal.centres), dtype=int)

    def advance(self, iterations: int, keep: slice) -> FloatArray:
        proposal, states = self._sampler.proposal, np.empty((iterations, len(self._state)))
        for state in states:
            if len(self._visits) > 1 or len(self._sampler.slow) > 1:
                self._jump()
            if len(self._sampler.slow):
                self._move_slow()
            self._sweep()
            state[:] = self._state
        nearest = proposal.log_components(states).argmax(axis=0)
        self._visits += np.bincount(nearest, minlength=len(self._visits))
        return proposal.density.parameters(states[keep])

    def report(self) -> ChainReport:
        proposal, density = self._sampler.proposal, self._sampler.density
        size = density.size
        spreads = density.whitening.basis @ proposal.spreads[:, :size, :size]
        variances = np.square(spreads).sum(axis=2) / proposal.centres[:, size, None] ** 2
        known = KnownModes(proposal.shares, density.parameters(proposal.centres).T, variances)
        return ChainReport(modes=known.visits(self._visits))

    def _jump(self) -> None:
        proposal = self._sampler.proposal
        states = np.vstack([self._state, proposal.draw(1, self._rng)])
        here, there = proposal.log_ratios(states)
        if there + self._rng.standard_exponential() > here:
            self._state, self._roots = states[1], None

    def _move_slow(self) -> None:
        sampler, rng, width = self._sampler, self._rng, self._sampler.density.size + 1
        density, split, direction = sampler.density, sampler.split, np.zeros(len(self._state))
        direction[:width] = sampler.slow[np.argmax(sampler.log_chances + rng.gumbel(size=len(sampler.slow)))]
        if self._roots is not None:
            rows, ones = sampler.rows * self._roots[:, None], sampler.ones
            parts = Rows(rows[:split], ones[:split]), Rows(rows[split:], ones[split:])
            density = replace(density, errors=NormalErrors(), observed=parts[0], censored=parts[1])
        self._state = along_line(density.log_density, self._state, direction, rng)

    def _sweep(self) -> None:
        """Impute the censored responses, and then draw the parameters as in a regression on the completed rows."""
        sampler, rng, density, split = self._sampler, self._rng, self._sampler.density, self._sampler.split
        width, nu, y = density.size + 1, density.nu(self._state), sampler.rows[:, -1].copy()
        z, shares = sampler.rows[split:] @ self._state[:width], 1 - rng.random(len(y) - split)
        if self._roots is None:
            errors = truncated(z, shares, nu)
        else:
            errors = truncated(z * self._roots[split:], shares, None) / self._roots[split:]
        y[split:] += (errors - z) / self._state[width - 1]
        self._draw_scale(*(self._regress(y) if nu is None else self._regress_weighted(y)))

    def _regress(self, y: FloatArray) -> tuple[FloatArray, float]:
        """Under normal errors: a draw of [-theta 1], and its sum of squares. The thetas are independent."""
        sampler, conjugate = self._sampler, self._sampler.density.priors[1]
        size, squares, prior = sampler.density.size, sampler.squares.diagonal()[:-1], sampler.prior_precision
        h, cross = self._state[size], (y @ sampler.rows + conjugate[:, -1] @ conjugate)[:size]
        precision = squares * h**2 + prior.diagonal()[:size]
        noise = np.sqrt(precision) * self._rng.standard_normal(size)
        point = (noise - cross * h**2 - prior[:size, -1]) / precision
        total = y @ y + conjugate[:, -1] @ conjugate[:, -1] + point @ (2 * cross + squares * point)
        return np.append(point, 1.0), total

    def _regress_weighted(self, y: FloatArray) -> tuple[FloatArray, float]:
        """The same under Student-t errors, after draws of nu and of the latent weights."""
        sampler, rng, density = self._sampler, self._rng, self._sampler.density
        size, rows = density.size, np.column_stack([sampler.rows[:, :-1], y])
        if density.errors.parameters:
            none = Rows(rows[:0], sampler.ones[:0])
            complete = replace(
                density, observed=Rows(rows, sampler.ones), uncensored=len(rows), censored=none
            )
            self._state = along_line(
                complete.log_density, self._state, sampler.proposal.spreads[0, :, -1], rng
            )
        nu = density.nu(self._state)
        rates = (nu + np.square(rows @ self._state[: size + 1])) / 2
        self._roots = np.sqrt(rng.standard_gamma((nu + 1) / 2, len(rows)) / rates)
        rows = np.vstack([rows * self._roots[:, None], density.priors[1]])
        squares, h, point = rows.T @ rows, self._state[size], np.ones(size + 1)
        if size:
            precision = squares * h**2 + sampler.prior_precision
            root = lapack.dpotrf(precision[:size, :size])[0]
            centre = lapack.dtrtrs(root, -precision[:size, -1], trans=1)[0]
            point[:size] = lapack.dtrtrs(root, centre + rng.standard_normal(size))[0]
        return point, point @ squares @ point

    def _draw_scale(self, point: FloatArray, total: float) -> None:
        """Draw h, given [-theta 1] and the sum of squares that it leaves."""
        sampler, rng, size = self._sampler, self._rng, self._sampler.density.size
        h, power = self._state[size], len(sampler.rows) - sampler.split + size + 1

        def log_density(log_h: FloatArray) -> FloatArray:
            return (sampler.density.scale_term(log_h) + power * log_h - total * np.exp(2 * log_h) / 2)[:, 0]

        log_h = along_line(log_density, np.log([h]), np.array([sampler.log_h_step]), rng)
        self._state = np.append(point * np.exp(log_h), self._state[size + 1 :])
