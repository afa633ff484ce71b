"""Models whose exact answers the slow oracle can give, and R's answers for least squares."""

import json
from pathlib import Path

import numpy as np

from tests.support.oracle import NOISE_PRIORS, Oracle
from tests.support.simulation import matrices

R = json.loads((Path(__file__).parent / "reference" / "least_squares.json").read_text(encoding="utf-8"))

# For three coefficients: the prior mean, and the precisions that do not and do scale with sigma2.
PRIORS = {
    "flat": (0.0, 0.0, 0.0),
    "conjugate(mean=0.5, variance=4)": (0.5, 0.0, 0.25),
    "normal(mean=0.5, sd=2)": (0.5, 0.25, 0.0),
    "normal(mean=3, sd=0.2)": (3.0, 25.0, 0.0),
    "x2: normal(mean=1, sd=0.5)": (1.0, [0, 0, 4.0], 0.0),
}
MODELS = [
    ("flat", "jeffreys"),
    ("flat", "half_cauchy(scale=2.5)"),
    ("conjugate(mean=0.5, variance=4)", "inverse_gamma(shape=2, scale=3)"),
    ("normal(mean=0.5, sd=2)", "inverse_gamma(shape=2, scale=3)"),
    ("normal(mean=3, sd=0.2)", "exponential(rate=2)"),
    ("x2: normal(mean=1, sd=0.5)", "jeffreys"),
]


def oracle(data, prior, noise, rows=slice(None)):
    """A row of weight w is a row of weight 1 that has been multiplied by the root of w."""
    (x, y), (mean, *precisions) = matrices(data), PRIORS[prior]
    root = np.sqrt(data.get("w", np.ones(len(y))))
    independent, conjugate = (np.eye(3) * each for each in precisions)
    x, y = (x * root[:, None])[rows], (y * root)[rows]
    return Oracle(x, y, np.full(3, mean), independent, conjugate, NOISE_PRIORS[noise], span=(-8.0, 14.0))


def codes(output):
    return [finding.code for finding in output.findings]
