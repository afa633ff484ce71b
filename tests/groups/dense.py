"""One variance component by brute force: the rows' own covariance matrix, on a dense grid of log tau and log sigma."""

import numpy as np
from scipy import stats
from scipy.interpolate import CubicSpline, make_interp_spline
from scipy.special import logsumexp, ndtr


def simulated(sizes, tau=1.0, seed=0):
    rng = np.random.default_rng(seed)
    g = np.repeat(np.arange(len(sizes)), sizes)
    x, w = rng.normal(1, 1, len(g)) + rng.normal(size=len(sizes))[g], rng.uniform(0.3, 3, len(g))
    y = 2 + 0.5 * x + tau * rng.normal(size=len(sizes))[g] + rng.normal(size=len(g))
    return {"y": y, "x": x, "g": g, "w": w, "level": rng.normal(size=len(sizes))[g]}


def half_t(df, scale):
    return lambda sd: stats.t.logpdf(sd, df, scale=scale) + np.log(2)


def jeffreys(sd):
    return -np.log(sd)


class Dense:
    """`prior` is each coefficient's (mean, SD), or None if flat. `noise` is a log density over sigma, or its value."""

    def __init__(
        self, x, y, z, tau_prior, noise=jeffreys, prior=None, weights=None, span=(-19, 11, -5, 6), step=0.05
    ):
        root = np.ones(len(y)) if weights is None else np.sqrt(weights)
        spectrum, axes = np.linalg.eigh((z * root[:, None]) @ (z * root[:, None]).T)
        spectrum[spectrum < 1e-10] = 0
        x, y, z = (axes.T @ (each.T * root).T for each in (x, y, z))
        self.log_tau = np.arange(span[0], span[1], step)
        self.log_sigma = np.arange(span[2], span[3], step / 2) if callable(noise) else np.log([noise])
        tau, sigma = (
            each.ravel() for each in np.meshgrid(np.exp(self.log_tau), np.exp(self.log_sigma), indexing="ij")
        )
        mean, sd = np.array(prior, float).T if prior else (np.zeros(x.shape[1]), np.full(x.shape[1], np.inf))
        inverse = 1 / (sigma[:, None] ** 2 + tau[:, None] ** 2 * spectrum)
        precision = np.tensordot(inverse, x[:, :, None] * x[:, None], 1) + np.diag(sd**-2)
        covariance = np.linalg.inv(precision)
        beta = (covariance @ (inverse @ (x * y[:, None]) + mean / sd**2)[..., None])[..., 0]
        squares = (inverse * (y - beta @ x.T) ** 2).sum(axis=1) + (((beta - mean) / sd) ** 2).sum(axis=1)
        height = (np.log(inverse / (2 * np.pi)).sum(axis=1) - squares - np.linalg.slogdet(precision)[1]) / 2
        height += np.log(root).sum() - np.log(sd[np.isfinite(sd)]).sum() + tau_prior(tau) + np.log(tau * step)
        if callable(noise):
            height += noise(sigma) + np.log(sigma * step / 2)
        self.evidence = logsumexp(height)
        self.grid = np.exp(height - self.evidence).reshape(len(self.log_tau), -1)
        used = self.grid.ravel() > 1e-20
        self.weights, self.tau, self.sigma = self.grid.ravel()[used], tau[used], sigma[used]
        self._parts = x, y, z, inverse[used], beta[used], covariance[used]

    def linear(self, on_beta, on_effects=None):
        """The mean and variance of a combination of coefficients and effects, at each point of the grid."""
        x, y, z, inverse, beta, covariance = self._parts
        on_effects = np.zeros(z.shape[1]) if on_effects is None else on_effects
        link = self.tau[:, None] ** 2 * (z @ on_effects)
        loads = on_beta - (link * inverse) @ x
        variance = self.tau**2 * (on_effects @ on_effects) - (link**2 * inverse).sum(axis=1)
        variance = np.maximum(variance, 0) + np.einsum("ki,kij,kj->k", loads, covariance, loads)
        return (loads * beta).sum(axis=1) + (link * inverse) @ y, variance

    def moments(self, means, variances=0.0):
        mean = self.weights @ means
        return mean, np.sqrt(self.weights @ (variances + (means - mean) ** 2))

    def cdf(self, value, means, variances):
        return self.weights @ ndtr((value - means) / np.sqrt(variances))

    def sd_cdf(self, value, of_tau):
        axis, mass = (
            (self.log_tau, self.grid.sum(axis=1)) if of_tau else (self.log_sigma, self.grid.sum(axis=0))
        )
        fine = np.linspace(axis[0], axis[-1], 20 * len(axis))
        total = CubicSpline(
            fine, np.exp(make_interp_spline(axis, np.log(mass + 1e-300), k=7)(fine).clip(max=0))
        ).antiderivative()
        return total(np.log(value)) / total(axis[-1])
