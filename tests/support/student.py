"""Data with heavy tails, and the Student-t posterior the slow, obvious way."""

import numpy as np
from scipy import special, stats

from linbayes.diagnostics.mixing import measure_mixing
from tests.support.simulation import regression

TAILS = np.array([0.01, 0.1, 0.5, 0.9, 0.99])


def heavy_tailed(rows=40, slopes=2, df=3, seed=0):
    data = regression(rows, slopes, seed, noise=0.0)
    return data | {"y": data["y"] + np.random.default_rng(seed + 1).standard_t(df, rows)}


def formula_of(data):
    return f"y ~ {' + '.join(name for name in data if name.startswith('x'))}"


def with_leverage(rows, outliers, x, y, seed=0):
    """A line of slope 1 through the origin, and a cluster of outliers about (x, y)."""
    rng = np.random.default_rng(seed)
    data = {"x1": rng.normal(size=rows)}
    data["y"] = data["x1"] + 0.5 * rng.normal(size=rows)
    data["x1"][:outliers] = x + 0.1 * rng.normal(size=outliers)
    data["y"][:outliers] = y + 0.3 * rng.normal(size=outliers)
    return data


class Grid:
    """The posterior of `y ~ 0 + x1` at the midpoints of cells of the slope, log(sigma2) and log(nu - 1)."""

    def __init__(self, data, slopes, log_prior, df=None, cells=(120, 60, 30)):
        spans = slopes, (-4.0, 5.0), (-6.0, 5.5)
        self.edges = [np.linspace(*span, count + 1) for span, count in zip(spans, cells, strict=True)]
        slope, u, w = np.ix_(*[(edges[1:] + edges[:-1]) / 2 for edges in self.edges])
        v, nu = np.exp(u), df or 1 + np.exp(w)
        height = log_prior(slope, v) + u + (0 if df else stats.gamma.logpdf(nu, 2, scale=10) + w)
        self.squares, self.nu = [], nu
        for x, y, weight in zip(data["x1"], data["y"], data.get("w", np.ones(len(data["y"]))), strict=True):
            scale = np.sqrt(v / weight)
            height = height + stats.t.logpdf(y, nu, slope * x, scale)
            self.squares.append(((y - slope * x) / scale) ** 2)
        self.mass = special.softmax(height)

    def quantiles(self):
        """About those at `TAILS` for each parameter, and the probability below each. They are edges of cells."""
        found = []
        for axis, back in enumerate([np.array, np.exp, lambda w: 1 + np.exp(w)][: 2 + np.ndim(self.nu) // 3]):
            mass = self.mass.sum(axis=tuple({0, 1, 2} - {axis}))
            # The second term corrects the midpoint rule at the end of a sum.
            below = np.cumsum(mass)[:-1] + np.diff(mass) / 24
            places = np.abs(special.ndtri(below.clip(1e-9, 1 - 1e-9))[:, None] - special.ndtri(TAILS)).argmin(
                axis=0
            )
            found.append((back(self.edges[axis][places + 1]), below[places]))
        return np.array(found).transpose(1, 0, 2)


def shares_below(draws, values):
    """The share of each parameter's draws below each of its values, and the Monte Carlo SE of that."""
    below = (draws[:, None] < values[:, :, None, None]).astype(float).reshape(-1, *draws.shape[1:])
    return below.mean(axis=(1, 2)).reshape(values.shape), measure_mixing(below).mcse.reshape(values.shape)


def errors_against_grid(fit, grid):
    """In Monte Carlo SEs, at each of the grid's quantiles."""
    values, probabilities = grid.quantiles()
    shares, errors = shares_below(fit.posterior.draws, values)
    return np.abs(shares - probabilities) / errors


def errors_between(fit, other):
    """The gaps between two runs' means, and their tail probabilities, in their joint Monte Carlo SEs."""
    runs = fit.posterior.draws, other.posterior.draws
    values = np.quantile(np.concatenate([run.reshape(len(run), -1) for run in runs], axis=1), TAILS, axis=1).T
    (first, first_error), (second, second_error) = (shares_below(run, values) for run in runs)
    mean_error = np.hypot(*(measure_mixing(run).mcse for run in runs))
    means = np.abs(runs[0].mean(axis=(1, 2)) - runs[1].mean(axis=(1, 2))) / mean_error
    return np.column_stack([means, np.abs(first - second) / np.hypot(first_error, second_error)])
