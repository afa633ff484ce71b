"""The posterior the slow, obvious way: textbook conditionals on a dense grid of log(sigma2)."""

import numpy as np
from scipy import optimize, special, stats


class Oracle:
    """The coefficients have prior precision `independent + conjugate / sigma2`, where a zero row is flat.

    `log_prior` is the log density of sigma2.
    """

    def __init__(self, x, y, mean, independent, conjugate, log_prior, span=(-25.0, 25.0)):
        self.u = np.linspace(*span, 5001)
        v, (n, k) = np.exp(self.u), x.shape
        prior = independent + conjugate / v[:, None, None]
        precision = prior + x.T @ x / v[:, None, None]
        self.covariances = np.linalg.inv(precision)
        self.means = np.einsum("vij,vj->vi", self.covariances, prior @ mean + x.T @ y / v[:, None])
        informed = np.flatnonzero(np.diagonal(independent + conjugate))
        gap = self.means - mean
        squares = ((y - self.means @ x.T) ** 2).sum(axis=1) / v + np.einsum("vi,vij,vj->v", gap, prior, gap)
        volume = np.linalg.slogdet(prior[:, informed][:, :, informed])[1] - np.linalg.slogdet(precision)[1]
        height = (volume - squares - n * self.u - (n - k + len(informed)) * np.log(2 * np.pi)) / 2
        self.height = height + log_prior(v) + self.u
        self.log_evidence = special.logsumexp(self.height) + np.log(self.u[1] - self.u[0])
        self.weights = special.softmax(self.height)
        centres = np.column_stack([self.means, v])
        within = np.column_stack([np.diagonal(self.covariances, axis1=1, axis2=2), 0 * v])
        self.mean = self.weights @ centres
        self.sd = np.sqrt(self.weights @ (within + (centres - self.mean) ** 2))

    def combination(self, weights):
        """The normals that `weights @ coefficients` is a mixture of."""
        return stats.norm(self.means @ weights, np.sqrt(self.covariances @ weights @ weights))

    def quantile(self, place, probability):
        if place == self.means.shape[1]:
            from scipy.interpolate import make_interp_spline

            cdf = make_interp_spline(self.u, np.exp(self.height - self.log_evidence), k=5).antiderivative()
            return np.exp(optimize.brentq(lambda u: cdf(u) - probability, *self.u[[0, -1]], xtol=1e-13))
        parts, reach = self.combination(np.eye(self.means.shape[1])[place]), 50 * self.sd[place]
        bounds = self.mean[place] - reach, self.mean[place] + reach
        return optimize.brentq(lambda z: self.weights @ parts.cdf(z) - probability, *bounds, xtol=1e-13)


def on_sigma(distribution):
    """A distribution of sigma as a log density of sigma2."""
    return lambda v: distribution.logpdf(np.sqrt(v)) - np.log(2 * np.sqrt(v))


NOISE_PRIORS = {
    "jeffreys": lambda v: -np.log(v),
    "flat": lambda v: -np.log(v) / 2,
    "inverse_gamma(shape=2, scale=3)": stats.invgamma(2, scale=3).logpdf,
    "inverse_gamma(alpha0=3, delta0=1)": stats.invgamma(1.5, scale=0.5).logpdf,
    "exponential(rate=2)": on_sigma(stats.expon(scale=0.5)),
    "half_normal(scale=0.5)": on_sigma(stats.halfnorm(scale=0.5)),
    "half_cauchy(scale=2.5)": on_sigma(stats.halfcauchy(scale=2.5)),
    "half_t(df=4, scale=0.3)": lambda v: np.log(2) + on_sigma(stats.t(4, scale=0.3))(v),
}
