"""Model averaging done the slow and obvious way: one least-squares fit for each model."""

from itertools import product
from types import SimpleNamespace

import numpy as np
from scipy import optimize, special, stats


def beta_binomial(size, count):
    return 1 / special.comb(count, size)


def brute_force(blocks, y, prior=beta_binomial, g=None, allowed=None, weights=None, intercept=True, forced=0):
    """`blocks` holds each term's columns, the first `forced` of which are always in.

    Arrays over models have a column for the intercept, if there is one, and then for each slope.
    """
    blocks = [np.reshape(block, (len(y), -1)) for block in blocks]
    x, owners = np.hstack(blocks), np.repeat(range(len(blocks)), [block.shape[1] for block in blocks])
    weights = np.ones(len(y)) if weights is None else weights
    g, df = g or len(y), len(y) - intercept
    x_mean, y_mean = (intercept * np.average(a, axis=0, weights=weights) for a in (x, y))
    x, y = (x - x_mean) * np.sqrt(weights)[:, None], (y - y_mean) * np.sqrt(weights)
    found = []
    for model in product([False, True], repeat=len(blocks)):
        used = np.array(model)[owners]
        part = x[:, used]
        if not all(model[:forced]) or (allowed and not allowed(*model)):
            continue
        if part.size and np.linalg.matrix_rank(part, tol=1e-8) < part.shape[1]:
            continue
        inverse = np.linalg.inv(part.T @ part) * g / (1 + g)
        slopes = inverse @ part.T @ y
        squares = y @ y - y @ part @ slopes
        evidence = -used.sum() / 2 * np.log(1 + g) - df / 2 * np.log(squares / (y @ y))
        lift = np.vstack([-x_mean[used], np.eye(len(owners))[:, used]])
        centre, covariance = lift @ slopes, lift @ inverse @ lift.T
        centre[0], covariance[0, 0] = centre[0] + y_mean, covariance[0, 0] + 1 / weights.sum()
        before = prior(sum(model) - forced, len(blocks) - forced)
        shown = slice(not intercept, None)
        found.append((model, before, evidence, centre[shown], covariance[shown, shown], squares))
    models, before, evidence, centres, covariances, squares = map(np.array, zip(*found, strict=True))
    after = special.softmax(np.log(before) + evidence)
    spreads = np.diagonal(covariances, axis1=1, axis2=2) * squares[:, None]
    mean = after @ centres
    return SimpleNamespace(
        models=models,
        probabilities=after,
        evidence=evidence,
        inclusion=after @ models,
        prior_inclusion=before @ models / before.sum(),
        mean=mean,
        sd=np.sqrt(after @ ((centres - mean) ** 2 + spreads / (df - 2))),
        centres=centres,
        covariances=covariances,
        scales=np.sqrt(spreads / df),
        squares=squares,
        df=df,
    )


def mixture_quantile(truth, centres, scales, probability):
    """Of Student t distributions mixed over the models. One with no scale is a spike."""

    def gap(value):
        each = stats.t.cdf((value - centres) / np.where(scales > 0, scales, 1e-200), truth.df)
        return truth.probabilities @ each - probability

    reach = np.abs(centres).max() + 100 * scales.max()
    return optimize.bisect(gap, -reach, 1.1 * reach, xtol=1e-8 * reach)
