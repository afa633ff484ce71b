"""The shrinkage samplers on posteriors with separate regions, against importance sampling over all of them."""

from functools import cache, partial

import numpy as np
import pytest
from scipy import special, stats

import linbayes as lb
from linbayes.diagnostics.mixing import measure_mixing
from tests.samplers.test_shrinkage import PRIORS
from tests.support.hard_cases import Case, block, calendar, timestamps, total_and_parts

pytestmark = pytest.mark.filterwarnings("ignore::linbayes.ConvergenceWarning")

CLEAR = {
    "a year and its square": partial(calendar, t=25),
    "a cubic in the year": partial(calendar, t=12, degree=3),
    "timestamps a second apart": partial(timestamps, t=25, seconds=1.0),
    "two modes of a year and its square": partial(calendar, t=6.5),
    "two modes of a pair": partial(block, t=6),
    "two modes of a total and its parts": partial(total_and_parts, t=9),
}
# In these a region of little mass can hold much of the variance.
DOUBTFUL = {
    "a faint curve": partial(calendar, t=4),
    "an idle pair": partial(block, t=0),
    "a faint pair": partial(block, t=3),
    "a block": partial(block, t=8, size=4),
    "timestamps": partial(timestamps, t=9.5),
    "a pair among more columns than rows": partial(block, t=100, gap=0.02, rows=10, others=10),
}
LOG_SCALES, LIFTS = np.arange(-16.0, 44.0, 2.0), np.arange(0.0, 50.0, 3.0)


def given_variances(case, d):
    """The log marginal likelihood under `jeffreys`, and the means and mean squares of the slopes and log(sigma2)."""
    x, y, df = case.x - case.x.mean(axis=0), case.y - case.y.mean(), len(case.y) - 1
    lengths, count = np.linalg.norm(x, axis=0), x.shape[1]
    data = np.linalg.qr(np.column_stack([x / lengths, y]), mode="r")
    penalty = np.eye(count, count + 1) / np.sqrt(d)[:, :, None]
    r = np.linalg.qr(
        np.concatenate([np.broadcast_to(data, (len(d), *data.shape)), penalty], axis=1), mode="r"
    )
    inverse, squares = np.linalg.inv(r[:, :-1, :-1]), r[:, -1, -1:] ** 2
    slopes = (inverse @ r[:, :-1, -1:])[:, :, 0] / lengths
    log_pivots = np.log(np.abs(np.diagonal(r, axis1=1, axis2=2)))
    evidence = -log_pivots[:, :-1].sum(axis=1) - np.log(d).sum(axis=1) / 2 - df * log_pivots[:, -1]
    means = np.column_stack([slopes, np.log(squares / 2) - special.digamma(df / 2)])
    variances = squares / (df - 2) * (inverse**2).sum(axis=2) / lengths**2
    return (
        evidence,
        means,
        means**2 + np.column_stack([variances, np.full(len(d), special.polygamma(1, df / 2))]),
    )


def by_importance_sampling(prior, case, draws=8000):
    """The means, then the variances, of the slopes and log(sigma2), and the standard errors of both.

    A cell is a range of the log global scale and, for the horseshoe, a lift of the joint columns' log variances above
    their prior. A first round covers all cells alike, and a second those that hold mass or variance.
    """
    rng, count = np.random.default_rng(0), case.x.shape[1]
    lifts = LIFTS if prior == "horseshoe" else LIFTS[:1]
    shares = np.full((len(LOG_SCALES), len(lifts)), 1 / len(LOG_SCALES) / len(lifts))
    for size in draws // 2, draws:
        row, column = np.divmod(rng.choice(shares.size, size, p=shares.ravel()), len(lifts))
        s, density = LOG_SCALES[row] + 2 * rng.random(size), shares[row, column]
        if prior == "lasso":
            log_prior, ratios = -s - 1.78 * np.exp(-s), rng.exponential(2, (size, count))
        else:
            log_prior = stats.hypsecant.logpdf(s / 2 + np.log(count) * (prior == "horseshoe"))
            ratios = np.ones((size, count))
        if prior == "horseshoe":
            ratios = rng.standard_cauchy((size, count)) ** 2
            ratios[:, : case.joint] *= np.exp(lifts[column, None])
            each = np.prod(1 / np.cosh((np.log(ratios[:, : case.joint, None]) - lifts) / 2), axis=1)
            density = (shares[row] * each).sum(axis=1) / each[:, 0]
        evidence, means, squares = given_variances(case, np.exp(s)[:, None] * ratios)
        weights = special.softmax(evidence + log_prior - np.log(density))
        mean = weights @ means
        values = np.column_stack([means, squares - 2 * mean * means + mean**2])
        truth = weights @ values
        stakes = weights * (1 + (values / truth)[:, len(mean) :].mean(axis=1))
        found = np.sqrt(np.bincount(row * len(lifts) + column, stakes, shares.size)).reshape(shares.shape)
        shares = 0.1 * shares + 0.9 * found / found.sum()
    return truth, np.sqrt(weights**2 @ (values - truth) ** 2)


@cache
def case_and_truth(name, prior):
    case = (CLEAR | DOUBTFUL)[name](np.random.default_rng(1))
    return case, *by_importance_sampling(prior, case)


def converges_on_the_truth(name, prior, **options):
    """Whether the run converged. If it did, it must be right."""
    case, truth, truth_se = case_and_truth(name, prior)
    fit, count = lb.fit("y ~ .", case.data, prior=prior, seed=1, **options), len(truth) // 2
    draws = np.concatenate([fit.posterior.draws[1:-2], np.log(fit.posterior.draws[-2:-1])])
    values = np.concatenate([draws, (draws - truth[:count, None, None]) ** 2])
    allowed = 4 * np.hypot(measure_mixing(values).mcse, truth_se)
    # The draws' own standard error cannot see a far region, for which the verdict allows 5% of an SD.
    allowed[count:] += 0.1 * truth[count:] * (name in DOUBTFUL)
    if fit.verdict.converged:
        np.testing.assert_array_less(np.abs(values.mean(axis=(1, 2)) - truth), allowed, name)
    return fit.verdict.converged


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("name", CLEAR)
def test_the_regions_get_their_weights(name, prior):
    assert converges_on_the_truth(name, prior)


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("name", ["a year and its square", "two modes of a total and its parts"])
def test_one_chain_from_small_slopes_crosses_by_itself(name, prior):
    assert converges_on_the_truth(name, prior, iterations=10_000, start=["x0=0", "x1=0"])


def test_long_tails_are_right_or_fail_the_verdict():
    assert np.mean([converges_on_the_truth(name, prior) for name in DOUBTFUL for prior in PRIORS]) > 0.5


@pytest.mark.parametrize("prior", PRIORS)
def test_two_groups_among_many_columns_are_both_found(prior):
    rng = np.random.default_rng(1)
    curve, total = calendar(rng, 40, others=8), total_and_parts(rng, 40, parts=7, others=8)
    case = Case(np.column_stack([curve.x, total.x]), curve.y + total.y, 0)
    fit = lb.fit("y ~ .", case.data, prior=prior, iterations=3000, start="x0=0", seed=1)
    assert fit.verdict.converged
    assert fit.summary()["sigma2"].mean == pytest.approx(2, rel=0.25)


@pytest.mark.parametrize("prior", PRIORS)
def test_regions_are_sought_with_a_single_degree_of_freedom(prior):
    data = block(np.random.default_rng(1), 1, rows=2).data
    assert lb.fit("y ~ .", data, prior=prior, noise_prior="half_normal(scale=1)", seed=1).verdict.converged


def test_the_horseshoe_finds_a_pair_among_more_columns_than_rows():
    case = block(np.random.default_rng(1), 60, gap=0.002, rows=40, others=60)
    fit = lb.fit("y ~ .", case.data, prior="horseshoe", iterations=4000, seed=1)
    assert fit.summary()["sigma2"].median < 2
