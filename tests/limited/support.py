"""R's answers, and a censored posterior by brute force."""

import json
from pathlib import Path

import numpy as np
from scipy import stats
from scipy.special import softmax

PEERS = json.loads((Path(__file__).parent / "reference" / "peers.json").read_text())
DATA = {name: np.array(values) for name, values in PEERS["data"].items()}


def log_likelihood(y, mean, sigma, low, high, nu=None):
    errors = stats.norm(mean, sigma) if nu is None else stats.t(nu, mean, sigma)
    return errors.logcdf(low) if y <= low else errors.logsf(high) if y >= high else errors.logpdf(y)


def on_grid(data, axes, log_prior, low=-np.inf, high=np.inf, nu=None):
    """Points (intercept, slope, log sigma[, log(nu - 1)]) of y ~ x, their masses, and each row's log likelihood."""
    points = np.array([values.ravel() for values in np.meshgrid(*axes, indexing="ij")])
    size, nu = len(data["y"]), 1 + np.exp(points[3]) if len(axes) > 3 else nu
    weights, counts = (data.get(name, np.ones(size)) for name in "wn")
    each = zip(data["x"], data["y"], weights, *np.broadcast_arrays(low, high, weights)[:2], strict=True)
    rows = np.array(
        [
            log_likelihood(y, points[0] + points[1] * x, np.exp(points[2]) / np.sqrt(w), below, above, nu)
            for x, y, w, below, above in each
        ]
    )
    return points, softmax(counts @ rows + log_prior(*points)), rows
