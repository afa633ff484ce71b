"""Independence Metropolis on the hyperparameters and log(sigma2). The coefficients are drawn given them."""

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.parameters import SIGMA2
from linbayes.model.rowwise import runs
from linbayes.samplers.protocol import Chain, ChainReport, Sampler
from linbayes.solvers.covariance.whitening import Whitening
from linbayes.solvers.groups.chains.proposal import fit_proposal
from linbayes.solvers.groups.collapsed import Collapsed

_PILOT_A_COORDINATE, _PILOT_SECONDS = 100, 0.2


class _Collapsed(Collapsed):
    """Points hold every hyperparameter, and then u."""

    def h(self, points: FloatArray) -> FloatArray:
        return points[:-1].T

    def u(self, points: FloatArray) -> FloatArray:
        return points[-1]

    def log_density(self, points: FloatArray) -> FloatArray:
        with np.errstate(all="ignore"):
            return np.fmax(super().log_density(points), -np.inf)


class HyperparameterMetropolis(Sampler):
    name = "metropolis"
    burn_in = 40

    def __init__(self, whitening: Whitening, rows: int) -> None:
        model, self.structure = whitening.model, whitening.structure
        self.collapsed, width = _Collapsed(model, whitening), len(model.names) + 1
        self.names = (*model.names, SIGMA2.name, *(each.name for each in self.structure.parameters))
        self.seconds_per_iteration = 5e-6 + 5e-10 * width**3 + rows * (3e-9 + 3e-11 * width**2)
        starts = np.array([path[:, self.collapsed.log_density(path).argmax()] for path in whitening.paths()])
        pilot = int(np.clip(_PILOT_SECONDS / self.seconds_per_iteration, 30, _PILOT_A_COORDINATE))
        rng = np.random.default_rng(0)
        self.proposal = fit_proposal(self.collapsed.log_density, starts, pilot * starts.shape[1], rng)[0]

    def start(self, rng: np.random.Generator, index: int) -> Chain:
        return _MetropolisChain(self, rng)


class _MetropolisChain(Chain):
    def __init__(self, sampler: HyperparameterMetropolis, rng: np.random.Generator) -> None:
        self._sampler, self._point, self._rng = sampler, sampler.proposal.draw(1, rng), rng
        self._accepted, self._tried = 0, 0

    def advance(self, iterations: int, keep: slice) -> FloatArray:
        sizes = (
            len(range(iterations)[run]) for run in runs(iterations, self._sampler.collapsed.model.r.size)
        )
        return np.hstack([self._steps(size) for size in sizes])[:, keep]

    def _steps(self, count: int) -> FloatArray:
        sampler, rng = self._sampler, self._rng
        points = np.hstack([self._point, sampler.proposal.draw(count, rng)])
        with np.errstate(all="ignore"):
            heights, triangles = sampler.collapsed.at(points)
            weights = np.fmax(heights - sampler.proposal.log_density(points), -np.inf).tolist()
        current, path = 0, []
        for place, slack in enumerate(rng.standard_exponential(count).tolist(), 1):
            current = place if weights[place] + slack > weights[current] else current
            path.append(current)
        self._point, points = points[:, [current]], points[:, path]
        self._accepted, self._tried = self._accepted + len({0, *path}) - 1, self._tried + count
        coefficients = sampler.collapsed.draw_given(triangles[path], rng)
        return np.vstack([coefficients, np.exp(points[-1]), sampler.structure.values(points[:-1].T).T])

    def report(self) -> ChainReport:
        return ChainReport((("variances", self._accepted / self._tried),))
