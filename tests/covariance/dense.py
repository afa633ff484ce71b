"""Posteriors of y ~ x on a plain grid, from the rows' whole covariance matrix and the documented priors."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import stats
from scipy.special import logsumexp

NORMAL, NOISE = "normal(mean=0.5, sd=0.6)", "inverse_gamma(shape=2, scale=2)"
PRIORS = {"flat": {}, "normal": {"prior": NORMAL, "noise_prior": NOISE}, "weak": {"prior": "weak"}}


def panel(seed=0, rho=0.6, rows=24):
    """Two series with gaps, in no order."""
    rng = np.random.default_rng(seed)
    times = np.concatenate([np.sort(rng.choice(rows, rows // 2, replace=False)) for _ in range(2)]) + 1990.0
    data = {"t": times, "firm": np.repeat(["p", "q"], rows // 2), "x": rng.normal(1, 1, rows)}
    data |= {
        "w": rng.uniform(0.5, 2, rows),
        "n": np.resize([1.0, 2, 3], rows),
        "g": np.resize(list("abc"), rows),
    }
    data["uneven"] = times + rng.uniform(0, 0.9, rows)
    data["y"] = 1 + data["x"] + np.linalg.cholesky(ar1(rho, times, data["firm"])) @ rng.normal(size=rows)
    order = rng.permutation(rows)
    return {name: values[order] for name, values in data.items()}


def ar1(rho, times, series):
    return (series[:, None] == series) * rho ** np.abs(times[:, None] - times) / (1 - rho**2)


def over_rho(times, series, lowest=-1.0):
    """Nodes, the log of their prior masses, and the covariance as a function of one."""
    roots, masses = np.polynomial.legendre.leggauss(150)
    angles = np.pi * (roots + 1) / 2
    rho = lowest + (1 - lowest) * (1 - np.cos(angles)) / 2
    return (
        rho[:, None],
        np.log(masses * np.sin(angles) * np.pi / 4),
        lambda value: ar1(value[0], times, series),
    )


def over_log_sigma(columns, steps, size=121):
    axis = np.linspace(-3.6, 3.6, size)
    nodes = np.array(list(product(axis, repeat=len(steps))))
    masses = (stats.norm.logpdf(nodes, 0, 2.5) + np.log(axis[1] - axis[0])).sum(axis=1)
    return nodes / steps, masses, lambda value: np.diag(np.exp(2 * value @ np.array(columns)))


@dataclass
class Dense:
    """Arrays are over (node, sigma2). The moments are of the intercept, the slope, sigma2 and the hyperparameters."""

    evidence: float
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray
    nodes: np.ndarray
    v: np.ndarray

    def moments(self):
        others = np.broadcast_arrays(self.v, *self.nodes.T[:, :, None])
        values = np.concatenate([self.means, np.stack(others, axis=-1)], axis=-1)
        mean = np.einsum("hv,hvp->p", self.weights, values)
        variance = np.einsum("hv,hvp->p", self.weights, (values - mean) ** 2)
        variance[:2] += np.einsum("hv,hvpp->p", self.weights, self.covariances)
        return mean, np.sqrt(variance)

    def cdf(self, place, value):
        sd = np.sqrt(self.covariances[..., place, place])
        return np.sum(self.weights * stats.norm.cdf(value, self.means[..., place], sd))


def dense(data, grid, prior="flat", weights=None, without=None):
    """`without` is a row that is left out, though the weak prior is still scaled to all."""
    x, y = np.column_stack([np.ones(len(data["y"])), data["x"]]), data["y"]
    w, kept, u = (
        data[weights] if weights else np.ones(len(y)),
        np.arange(len(y)) != without,
        np.arange(-6, 7, 0.125),
    )
    v, (nodes, masses, covariance) = np.exp(u), grid
    precision, centre, noise = np.zeros((2, 2)), np.zeros(2), 0 * u
    if prior == "normal":
        precision, centre, noise = np.eye(2) / 0.36, centre + 0.5, stats.invgamma.logpdf(v, 2, scale=2) + u
    if prior == "weak":
        root = np.array([[1, data["x"].mean()], [0, data["x"].std(ddof=1)]]) / (2.5 * y.std(ddof=1))
        precision, centre = root.T @ root, np.array([y.mean(), 0])
        scale = np.sqrt(w @ (y - np.average(y, weights=w)) ** 2 / (len(y) - 1))
        noise = stats.expon.logpdf(np.sqrt(v), scale=scale) + u / 2 - np.log(2)
    matrices = np.array([(covariance(node) / np.sqrt(np.outer(w, w)))[np.ix_(kept, kept)] for node in nodes])
    both = np.column_stack([x, y - x @ centre])[kept]
    sums = (both.T @ np.linalg.solve(matrices, both))[:, None] / v[:, None, None]
    covariances = np.linalg.inv(sums[..., :2, :2] + precision)
    moves = (covariances @ sums[..., :2, 2:])[..., 0]
    deviance = np.linalg.slogdet(matrices)[1][:, None] + kept.sum() * np.log(2 * np.pi * v) + sums[..., 2, 2]
    deviance -= (moves * sums[..., :2, 2]).sum(axis=-1) + np.linalg.slogdet(covariances)[1]
    deviance -= 0 if prior == "flat" else np.linalg.slogdet(precision)[1]
    logs = masses[:, None] + noise + np.log(0.125) - deviance / 2
    return Dense(logsumexp(logs), np.exp(logs - logsumexp(logs)), centre + moves, covariances, nodes, v)


def models(data):
    """By name: the options of the fit, and the grid."""
    x, g, firm = data["x"], data["g"], data["firm"]
    usual = np.median(np.concatenate([np.diff(np.sort(data["uneven"][firm == f])) for f in "pq"]))
    return {
        "in order": ({"errors": "ar1"}, over_rho(np.arange(len(x)), 0 * x)),
        "by": (
            {"errors": "ar1(by=firm)"},
            over_rho(np.where(firm == "p", np.cumsum(firm == "p"), np.cumsum(firm == "q")), firm),
        ),
        "panel": ({"errors": "ar1(t, by=firm)"}, over_rho(data["t"], firm)),
        "uneven": ({"errors": "ar1(uneven, by=firm)"}, over_rho(data["uneven"] / usual, firm, 0.0)),
        "two groups": ({"sigma_by": "firm"}, over_log_sigma([firm == "q"], [1.0])),
        "number": ({"sigma_by": "x"}, over_log_sigma([x - x.mean()], [x.std(ddof=1)])),
        "three groups": ({"sigma_by": "g"}, over_log_sigma([g == "b", g == "c"], [1.0, 1.0], 25)),
    }
