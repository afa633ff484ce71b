"""The posterior of y ~ x1 + x2 under any options, by importance sampling straight from the documented densities."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import gammaln, logsumexp

PRIORS = {
    "flat": "flat",
    "normal": "normal(mean=0.5, sd=0.6)",
    "conjugate": "conjugate(mean=0.5, sd=0.6)",
    "weak": "weak",
    "g": "g(g=4)",
    "ridge": "ridge",
    "lasso": "lasso",
    "horseshoe": "horseshoe",
}
NOISE_PRIOR = "inverse_gamma(shape=2, scale=2)"


@dataclass
class Weighted:
    """Draws of the intercept, the slopes and sigma2, with weights that sum to 1, and each row's log likelihood."""

    draws: np.ndarray
    weights: np.ndarray
    log_likelihood: np.ndarray

    def mean(self, values):
        """The posterior mean of each row of values, and its standard error."""
        mean = values @ self.weights
        return mean, np.sqrt((values - mean[..., None]) ** 2 @ self.weights**2)

    def left_out(self):
        """Each row's log density given all the other observations."""
        kept = self.weights > 0
        return -logsumexp(np.log(self.weights[kept]) - self.log_likelihood[:, kept], axis=1)


def brute_force(data, prior, errors, weights, counts, standardize):
    rng = np.random.default_rng(0)
    x, y = np.column_stack([data["x1"], data["x2"]]), data["y"]
    w, n = (data[name] if name else np.ones(len(y)) for name in (weights, counts))
    centre, spread = np.array([0, 0, 0, 0, 2.5]), np.diag([4, 1, 1, 0.5, 0.5])
    for size in 5000, 5000, 40_000:
        proposal = stats.multivariate_t(centre, spread, df=5, seed=rng)
        points = proposal.rvs(size).T
        points[3:] = points[3:].clip(-30, 30)
        beta, v, nu = points[:3], np.exp(points[3]), 1 + np.exp(points[4])
        squares = (y[:, None] - beta[0] - x @ beta[1:]) ** 2 * w[:, None] / v
        each = np.log(w[:, None] / v) / 2 + log_error_density(squares, {"t": nu, "t(5)": 5.0}.get(errors))
        log_weights = (
            n @ each + log_prior(prior, beta, v, x, y, w, n, standardize, rng) - proposal.logpdf(points.T)
        )
        log_weights += -2 * points[3] - 2 / v + np.log(nu) - 0.1 * nu + points[4]
        normalised = np.exp(log_weights - logsumexp(log_weights))
        centre, spread = points @ normalised, 1.2 * np.cov(points, aweights=normalised, ddof=0) + spread / 50
    return Weighted(np.vstack([beta, v]), normalised, each)


def log_error_density(squares, nu):
    if nu is None:
        return -(squares + np.log(2 * np.pi)) / 2
    return (
        gammaln((nu + 1) / 2)
        - gammaln(nu / 2)
        - np.log(nu * np.pi) / 2
        - (nu + 1) / 2 * np.log1p(squares / nu)
    )


def log_prior(prior, beta, v, x, y, w, n, standardize, rng):
    expanded, response = np.repeat(x, n.astype(int), axis=0), np.repeat(y, n.astype(int))
    sds = expanded.std(axis=0, ddof=1)
    standardized = np.vstack([beta[0] + expanded.mean(axis=0) @ beta[1:], beta[1:] * sds[:, None]])
    centred = np.sqrt(w * n)[:, None] * (x - np.average(x, axis=0, weights=w * n))
    if prior == "flat":
        return 0
    if prior in ("normal", "conjugate"):
        sd = 0.6 * np.sqrt(v if prior == "conjugate" else 1)
        return stats.norm.logpdf(standardized if standardize else beta, 0.5, sd).sum(axis=0)
    if prior == "weak":
        return stats.norm.logpdf(standardized.T, [response.mean(), 0, 0], 2.5 * response.std(ddof=1)).sum(
            axis=1
        )
    if prior == "g":
        return -np.log(v) - ((centred @ beta[1:]) ** 2).sum(axis=0) / (2 * 4 * v)
    # A hyperparameter is integrated out by drawing it from its own prior.
    slopes, cauchy = (
        beta[1:] * np.linalg.norm(centred, axis=0)[:, None],
        np.abs(rng.standard_cauchy((3, len(v)))),
    )
    if prior == "lasso":
        return stats.laplace.logpdf(slopes, 0, np.sqrt(v / rng.exponential(1 / 1.78, len(v)))).sum(axis=0)
    return stats.norm.logpdf(
        slopes, 0, np.sqrt(v) * (cauchy[0] if prior == "ridge" else cauchy[0] / 2 * cauchy[1:])
    ).sum(axis=0)
