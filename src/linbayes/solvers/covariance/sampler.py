"""Independence Metropolis on the hyperparameters and log(sigma2). The coefficients are drawn given them."""

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.parameters import SIGMA2
from linbayes.model.rowwise import runs
from linbayes.samplers.protocol import Chain, ChainReport, Sampler
from linbayes.solvers.covariance.cells import Cells
from linbayes.solvers.covariance.whitening import Sheared, Whitening
from linbayes.solvers.groups.chains.proposal import fit_proposal

_PILOT_A_COORDINATE, _PILOT_SECONDS = 100, 0.2


class HyperparameterSampler(Sampler):
    name = "metropolis"

    def __init__(self, whitening: Whitening, cells: Cells) -> None:
        model, self._structure = whitening.model, whitening.structure
        self.collapsed, width = Sheared(model, whitening), len(model.names) + 1
        self.names = (*model.names, SIGMA2.name, *(each.name for each in self._structure.parameters))
        self.seconds_per_iteration = 5e-6 + 5e-10 * width**3 + len(cells.rows) * (3e-9 + 3e-11 * width**2)
        self.starts = np.array(
            [path[:, self.collapsed.log_density(path).argmax()] for path in whitening.paths()]
        )

    def parameters(self, coefficients: FloatArray, points: FloatArray) -> FloatArray:
        return np.vstack(
            [coefficients, np.exp(self.collapsed.u(points)), self._structure.values(points[:-1].T).T]
        )


class IndependenceSampler(HyperparameterSampler):
    burn_in = 40

    def __init__(self, whitening: Whitening, cells: Cells) -> None:
        super().__init__(whitening, cells)
        each = int(np.clip(_PILOT_SECONDS / self.seconds_per_iteration, 30, _PILOT_A_COORDINATE))
        pilot, rng = each * self.starts.shape[1], np.random.default_rng(0)
        self.proposal = fit_proposal(self.collapsed.log_density, self.starts, pilot, rng)[0]

    def start(self, rng: np.random.Generator, index: int) -> Chain:
        return _IndependenceChain(self, rng)


class _IndependenceChain(Chain):
    def __init__(self, sampler: IndependenceSampler, rng: np.random.Generator) -> None:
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
        heights, triangles = sampler.collapsed.at(points)
        weights, current, path = (heights - sampler.proposal.log_density(points)).tolist(), 0, []
        for place, slack in enumerate(rng.standard_exponential(count).tolist(), 1):
            current = place if weights[place] + slack > weights[current] else current
            path.append(current)
        self._point = points[:, [current]]
        self._accepted, self._tried = self._accepted + len({0, *path}) - 1, self._tried + count
        return sampler.parameters(sampler.collapsed.draw_given(triangles[path], rng), points[:, path])

    def report(self) -> ChainReport:
        return ChainReport((("variances", self._accepted / self._tried),))
