"""Independence Metropolis on the variances and correlations alone. The coefficients are drawn given them.

A point holds the log of each SD and of sigma, and then the inverse tanh of each canonical partial correlation, which
the LKJ prior makes independent (Lewandowski, Kurowicka and Joe, 2009). Proposals do not depend on the state, so a
whole block of them is weighed at once.
"""

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.threads import map_in_order
from linbayes.model.noise import log_noise_prior
from linbayes.samplers.protocol import Chain, ChainReport, Sampler
from linbayes.solvers.groups.chains.collapsed import Collapsed, seconds_per_value
from linbayes.solvers.groups.chains.proposal import fit_proposal

_PILOT_SECONDS, _LEAST_PILOT, _PILOT_A_COORDINATE = 0.1, 40, 300
_SECONDS_WORTH_THREADS = 0.01


class CollapsedMetropolis(Sampler):
    """The proposal covers every mode that a search from each of `regions` finds, so each chain moves among them."""

    name = "metropolis"
    burn_in = 40

    def __init__(self, collapsed: Collapsed, regions: FloatArray, given: FloatArray) -> None:
        self.collapsed, self.layout, self.names = collapsed, collapsed.layout, collapsed.layout.names
        self.seconds_per_iteration = seconds_per_value(self.layout)
        self.first_draws = 1000 if self.seconds_per_iteration < 1e-5 else 500
        self._sds = len(given) - bool(self.layout.known)
        self._pairs = [
            (span.start + j, span.start + i, 2 * (term.eta or 1) + len(term.columns) - 2 - i)
            for term, span in self.layout.spans.items()
            for i, j in term.pairs.values()
        ]
        angles = [
            np.arcsinh(regions[:, row, column] / np.linalg.norm(regions[:, row, column + 1 :], axis=1))
            for row, column, _ in self._pairs
        ]
        self._starts = np.column_stack([np.log(np.linalg.norm(regions[:, : self._sds], axis=2)), *angles])
        self._given = np.append(np.log(given[: self._sds]), np.full(len(self._pairs), np.nan))
        each = np.clip(_PILOT_SECONDS / self.seconds_per_iteration, _LEAST_PILOT, _PILOT_A_COORDINATE)
        self.proposal, self.efficiency = fit_proposal(
            self._log_density, self._starts, int(each * len(self._given)), np.random.default_rng(0)
        )

    def start(self, rng: np.random.Generator, index: int) -> Chain:
        region = self._starts[index % len(self._starts)]
        return _MetropolisChain(self, np.where(np.isnan(self._given), region, self._given)[:, None], rng)

    def weigh(self, points: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """For each point: the log posterior density less a constant, the root, and the coefficients' factor."""
        layout, batch = self.layout, self.collapsed.batch
        roots = np.zeros((len(layout.priors), len(layout.priors), points.shape[1]))
        with np.errstate(all="ignore"):
            prior = sum(
                log_noise_prior(2 * u, terms)
                for u, terms in zip(points[: self._sds], layout.priors, strict=False)
            )
            roots[-1, -1] = np.sqrt(layout.known or 1.0)
            roots[range(self._sds), range(self._sds)] = np.exp(points[: self._sds])
            for (row, column, power), angle in zip(self._pairs, points[self._sds :], strict=True):
                roots[row, column] = roots[row, row] * np.tanh(angle)
                roots[row, row] /= np.cosh(angle)
                prior = prior - power * np.log(np.cosh(angle))
            parts = [
                self.collapsed.likelihood(roots[..., i : i + batch]) for i in range(0, points.shape[1], batch)
            ]
            values, factors = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
            values += prior
        return np.where(np.isfinite(values), values, -np.inf), roots, factors

    def _log_density(self, points: FloatArray) -> FloatArray:
        count = int(
            np.clip(points.shape[1] * self.seconds_per_iteration / _SECONDS_WORTH_THREADS, 1, points.shape[1])
        )
        return np.concatenate(
            [values for values, _, _ in map_in_order(self.weigh, np.array_split(points, count, axis=1))]
        )


class _MetropolisChain(Chain):
    def __init__(self, sampler: CollapsedMetropolis, point: FloatArray, rng: np.random.Generator) -> None:
        self._sampler, self._point, self._rng = sampler, point, rng
        self._accepted, self._tried = 0, 0

    def advance(self, iterations: int, keep: slice) -> FloatArray:
        sampler, rng = self._sampler, self._rng
        points = np.hstack([self._point, sampler.proposal.draw(iterations, rng)])
        values, roots, factors = sampler.weigh(points)
        weights = (values - sampler.proposal.log_density(points)).tolist()
        current, path = 0, []
        for place, slack in enumerate(rng.standard_exponential(iterations).tolist(), 1):
            if weights[place] + slack > weights[current]:
                current = place
            path.append(current)
        self._point = points[:, [current]]
        self._accepted, self._tried = self._accepted + len({0, *path}) - 1, self._tried + iterations
        kept = np.array(path[keep], np.intp)
        roots = roots.take(kept, axis=-1)
        return sampler.layout.parameters(
            sampler.collapsed.coefficients(factors.take(kept, axis=-1), roots, rng), roots
        )

    def report(self) -> ChainReport:
        return ChainReport((("variances", self._accepted / self._tried),))
