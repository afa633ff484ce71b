"""For a spread with many terms, where no independent proposal is close enough to be accepted.

Each iteration draws the coefficients, and given those moves (h, u) by Hamiltonian Monte Carlo (Neal, 2011).
"""

import math
from dataclasses import replace

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.model.noise import log_noise_prior
from linbayes.model.weak import WEAK_WIDTH
from linbayes.samplers.protocol import Chain, ChainReport
from linbayes.samplers.starts import DISPERSION
from linbayes.solvers.covariance.cells import Cells
from linbayes.solvers.covariance.sampler import HyperparameterSampler
from linbayes.solvers.covariance.whitening import Sheared, Whitening

_PATH_LENGTH, _NUDGE = 1.6, 1e-4


class HamiltonianSampler(HyperparameterSampler):
    """Its metric is Fisher's information, which is the same everywhere, so nothing is tuned."""

    burn_in = 100

    def __init__(self, whitening: Whitening, names: list[str], cells: Cells) -> None:
        super().__init__(
            Sheared(whitening.model, replace(whitening, shear=0 * whitening.shear)), names, len(cells.rows)
        )
        self.seconds_per_iteration = 5e-4 + 5 * self.seconds_per_iteration
        # Each row's log variance is `loads @ point`.
        self.cells, self.loads = cells, np.column_stack([2 * cells.keys, np.ones(len(cells.keys))])
        self.precisions = np.append(np.full(cells.keys.shape[1], WEAK_WIDTH**-2), 0.0)
        information = self.loads.T * cells.counts @ self.loads / 2 + np.diag(self.precisions)
        self.root = np.linalg.inv(np.linalg.cholesky(information)).T

    def start(self, rng: np.random.Generator, index: int) -> Chain:
        spread = DISPERSION * self.root @ rng.standard_normal(len(self.root))
        return _HamiltonianChain(self, self.starts[index % len(self.starts)] + spread, rng)

    def height(self, point: FloatArray, squares: FloatArray) -> tuple[float, FloatArray]:
        """The log density given the rows' squared residuals, and its gradient along the columns of `root`."""
        logs, counts = self.loads @ point, self.cells.counts
        scaled = squares * np.exp(-logs)
        noise, beside = log_noise_prior(point[-1] + np.array([0, _NUDGE]), self.collapsed.model.noise.terms)
        gradient = (scaled - counts) @ self.loads / 2 - self.precisions * point
        gradient[-1] += (beside - noise) / _NUDGE
        return noise - (counts @ logs + scaled.sum() + self.precisions @ point**2) / 2, gradient @ self.root


class _HamiltonianChain(Chain):
    def __init__(self, sampler: HamiltonianSampler, point: FloatArray, rng: np.random.Generator) -> None:
        self._sampler, self._point, self._rng = sampler, point, rng
        self._accepted, self._tried = 0, 0

    def advance(self, iterations: int, keep: slice) -> FloatArray:
        with np.errstate(all="ignore"):
            return np.hstack([self._step() for _ in range(iterations)])[:, keep]

    def _step(self) -> FloatArray:
        sampler, rng, point, model = self._sampler, self._rng, self._point, self._sampler.collapsed.model
        coefficients = sampler.collapsed.draw_given(sampler.collapsed.at(point[:, None])[1], rng)
        contrast = model.r @ np.append(model.coordinates.from_original(coefficients), -1.0)
        squares, momentum = (sampler.cells.rows @ contrast) ** 2, rng.standard_normal(len(point))
        step, (height, gradient) = rng.uniform(0.2, 1.0) * len(point) ** -0.25, sampler.height(point, squares)
        floor = height - momentum @ momentum / 2 - rng.standard_exponential()
        for _ in range(math.ceil(_PATH_LENGTH / step)):
            momentum += step / 2 * gradient
            point = point + step * sampler.root @ momentum
            height, gradient = sampler.height(point, squares)
            momentum += step / 2 * gradient
        if height - momentum @ momentum / 2 > floor:
            self._point, self._accepted = point, self._accepted + 1
        self._tried += 1
        return sampler.collapsed.parameters(coefficients, self._point[:, None])

    def report(self) -> ChainReport:
        return ChainReport((("variances", self._accepted / self._tried),))
