"""Simulated regressions, and a way to read a fit's rows."""

import numpy as np


def regression(rows=40, slopes=3, seed=0, noise=1.0):
    """Columns x1, x2, ... that are correlated and off-centre, and y."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, slopes)) + 0.6 * rng.normal(size=(rows, 1)) + np.arange(slopes) % 4
    y = 1.5 + x @ np.linspace(1, -0.5, slopes) + noise * rng.normal(size=rows)
    return {f"x{j + 1}": x[:, j].copy() for j in range(slopes)} | {"y": y}


def matrices(data):
    """X, with an intercept, and y."""
    x = [values for name, values in data.items() if name.startswith("x")]
    return np.column_stack([np.ones(len(data["y"])), *x]), data["y"]


def column(fit, key, **options):
    """One column of the summary as an array, with NaN for null."""
    return np.array([row[key] for row in fit.summary(**options).to_dict()["parameters"]], dtype=float)


def codes(fit):
    return [finding.code for finding in fit.findings]
