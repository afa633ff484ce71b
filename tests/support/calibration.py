"""Checks that any sampler can be put through."""

import numpy as np
from scipy import stats

from linbayes.diagnostics.mixing import measure_mixing

LEVEL = 0.001
"""A sound sampler fails `calibration_p_value` this often."""


def calibration_p_value(replicate, replicates, seed=0):
    """Simulation-based calibration (Talts and others, 2018), corrected for the number of quantities.

    `replicate(rng)` draws parameters from the prior and data from the model, runs the sampler, and gives the
    true values of some quantities, with shape (quantity,), and nearly independent posterior draws of them, with
    shape (quantity, draw). Under a sound sampler the truth's rank among the draws is uniform.
    """
    rng = np.random.default_rng(seed)
    scores = []
    for _ in range(replicates):
        truth, draws = replicate(rng)
        ranks = (draws < np.asarray(truth)[:, None]).sum(axis=1) + rng.random(len(draws))
        scores.append(stats.norm.ppf(ranks / (draws.shape[1] + 1)))
    scores = np.array(scores)
    shifted = 2 * stats.norm.sf(np.abs(scores.sum(axis=0)) / np.sqrt(replicates))
    spread = stats.chi2.cdf((scores**2).sum(axis=0), replicates)
    shape = stats.kstest(scores, "norm", axis=0).pvalue
    each = np.concatenate([shifted, 2 * np.minimum(spread, 1 - spread), shape])
    return min(1.0, each.min() * len(each))


def standard_errors_off(draws, mean, sd):
    """How many Monte Carlo SEs each parameter's mean, and then its variance, lies from the truth."""
    centred = draws - np.asarray(mean)[:, None, None]
    errors = np.concatenate([centred, centred**2 - np.asarray(sd)[:, None, None] ** 2])
    return np.abs(errors.mean(axis=(1, 2))) / measure_mixing(errors).mcse
