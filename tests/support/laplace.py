"""A likelihood and its solver that the package knows nothing of."""

from dataclasses import dataclass

import numpy as np

from linbayes.likelihoods.protocol import Likelihood
from linbayes.posterior.chains import ChainSolver
from linbayes.samplers.protocol import Chain, Sampler


@dataclass(frozen=True)
class Laplace(Likelihood):
    name = "laplace"

    def in_words(self, shape):
        return "Laplace"

    def log_density(self, z, shape):
        return -np.abs(z) - np.log(2)

    def quantile(self, probabilities, shape):
        return -np.sign(probabilities - 0.5) * np.log1p(-2 * np.abs(probabilities - 0.5))

    def variance(self, shape):
        return 2.0


class LaplaceSolver(ChainSolver):
    """For the default priors alone."""

    name = "laplace"
    likelihoods = (Laplace,)
    options = ("errors",)

    def sampler(self, model, sampling, access):
        rows = np.vstack(list(access.source.map(lambda batch, rows: rows.matrix, access.scan)))
        return _Gibbs((*model.names, "sigma2"), rows[:, model.matrix_columns], rows[:, -1])


class _Gibbs(Sampler):
    name, seconds_per_iteration, burn_in = "gibbs", 5e-5, 100

    def __init__(self, names, x, y):
        self.names, self.x, self.y = names, x, y

    def start(self, rng, index):
        return _Chain(self.x, self.y, rng)


class _Chain(Chain):
    """A Laplace error is normal with an exponential variance."""

    def __init__(self, x, y, rng):
        self.x, self.y, self.rng, self.beta = x, y, rng, rng.normal(size=x.shape[1])

    def advance(self, iterations, keep):
        x, y, rng, draws = self.x, self.y, self.rng, []
        for _ in range(iterations):
            sizes = np.abs(y - x @ self.beta)
            sigma = sizes.sum() / rng.gamma(len(y))
            weighted = x.T * rng.wald(1 / (sigma * sizes), sigma**-2)
            covariance = np.linalg.inv(weighted @ x)
            self.beta = covariance @ weighted @ y + np.linalg.cholesky(covariance) @ rng.normal(
                size=x.shape[1]
            )
            draws.append([*self.beta, sigma**2])
        return np.array(draws).T[:, keep]
