import numpy as np
import pytest
from scipy import linalg, optimize, stats

import linbayes as lb
from tests.support.calibration import standard_errors_off
from tests.support.oracle import NOISE_PRIORS, Oracle
from tests.support.simulation import codes, column, matrices, regression

DATA = regression(rows=16)
X, Y = matrices(DATA)
MEAN = np.array([1.0, 0.0, -1.0, 2.0])
COVARIANCE = np.array([[4, 1, 0, 0], [1, 2, 0.5, 0], [0, 0.5, 1, -0.3], [0, 0, -0.3, 0.5]])
NONE = np.zeros((4, 4))
CENTRED = X[:, 1:] - X[:, 1:].mean(axis=0)

# The prior as declared, and its independent and conjugate precisions.
PRIORS = {
    "flat": ("flat", MEAN, NONE, NONE),
    "scalar": ("normal(mean=0.5, sd=2)", np.full(4, 0.5), np.eye(4) / 4, NONE),
    "vector": (lb.Normal(MEAN, variance=[1, 2, 3, 4]), MEAN, np.diag(1 / np.arange(1, 5)), NONE),
    "covariance": (lb.Normal(MEAN, covariance=COVARIANCE), MEAN, np.linalg.inv(COVARIANCE), NONE),
    "precision": (lb.Normal(MEAN, precision=COVARIANCE), MEAN, COVARIANCE, NONE),
    "zero precision": (lb.Normal(MEAN, precision=[0, 2, 0, 1]), MEAN, np.diag([0.0, 2, 0, 1]), NONE),
    "conjugate": (lb.Conjugate(MEAN, covariance=COVARIANCE), MEAN, NONE, np.linalg.inv(COVARIANCE)),
    "mixed": (
        ["x3: normal(mean=2, sd=0.5)", "x1: flat", "conjugate(mean=[1, -1], variance=2)"],
        MEAN,
        np.diag([0.0, 0, 0, 4]),
        np.diag([0.5, 0, 0.5, 0]),
    ),
    "g": ("g(g=5)", np.zeros(4), NONE, linalg.block_diag(0, CENTRED.T @ CENTRED / 5)),
}


def assert_matches(fit, oracle):
    assert np.abs((column(fit, "mean") - oracle.mean) / oracle.sd).max() < 1e-7
    assert column(fit, "sd") == pytest.approx(oracle.sd, rel=1e-7)
    for key, probability in ("q2.5", 0.025), ("q75", 0.75):
        expected = [oracle.quantile(place, probability) for place in range(len(oracle.mean))]
        assert np.abs((column(fit, key) - expected) / oracle.sd).max() < 1e-7


@pytest.mark.parametrize("name", PRIORS)
def test_every_coefficient_prior_matches_the_textbook_posterior(name):
    prior, *numbers = PRIORS[name]
    noise = "inverse_gamma(shape=2, scale=3)"
    fit = lb.fit("y ~ .", DATA, prior=prior, noise_prior=noise)
    oracle = Oracle(X, Y, *numbers, NOISE_PRIORS[noise])
    assert_matches(fit, oracle)
    proper = np.diagonal(numbers[1] + numbers[2]).all()
    expected = pytest.approx(oracle.log_evidence, abs=1e-8) if proper else None
    assert fit.summary().to_dict()["log_marginal_likelihood"] == expected


@pytest.mark.parametrize("noise", NOISE_PRIORS)
def test_every_noise_prior_matches_the_textbook_posterior(noise):
    prior, *numbers = PRIORS["covariance"]
    fit = lb.fit("y ~ .", DATA, prior=prior, noise_prior=noise)
    oracle = Oracle(X, Y, *numbers, NOISE_PRIORS[noise])
    assert_matches(fit, oracle)
    expected = None if noise in ("jeffreys", "flat") else pytest.approx(oracle.log_evidence, abs=1e-8)
    assert fit.summary().to_dict()["log_marginal_likelihood"] == expected


@pytest.mark.parametrize("spare_rows", [1, 2, 3, 4, 5, 30, 100_000])
def test_the_default_prior_gives_student_t_and_inverse_gamma(spare_rows):
    data = regression(rows=4 + spare_rows)
    x, y = matrices(data)
    estimate, (rss,), *_ = np.linalg.lstsq(x, y)
    coefficients = stats.t(
        spare_rows, estimate, np.sqrt(np.diagonal(np.linalg.inv(x.T @ x)) * rss / spare_rows)
    )
    variance = stats.invgamma(spare_rows / 2, scale=rss / 2)
    fit = lb.fit("y ~ .", data)

    def both(what):
        values = np.append(what(coefficients), what(variance))
        return pytest.approx(np.where(np.isfinite(values), values, np.nan), rel=1e-6, nan_ok=True)

    assert column(fit, "mean") == both(lambda d: d.mean())
    assert column(fit, "sd") == both(lambda d: d.std())
    assert column(fit, "low", level=0.9) == both(lambda d: d.ppf(0.05))
    assert column(fit, "q97.5") == both(lambda d: d.ppf(0.975))
    assert column(fit, "probability_positive") == both(lambda d: d.sf(0))
    assert ("no_moments" in codes(fit)) == (spare_rows <= 4)

    def width(below):
        return variance.ppf(below + 0.95) - variance.ppf(below)

    row = fit.summary()["sigma2"]
    assert variance.cdf(row.hpd_high) - variance.cdf(row.hpd_low) == pytest.approx(0.95, abs=1e-7)
    assert row.hpd_high - row.hpd_low <= optimize.minimize_scalar(width, bounds=(0, 0.05)).fun * (1 + 1e-7)


def conflicting():
    """A prior so far from the data that either it or the data must be wrong: two modes."""
    y = 10 + 0.5 * stats.norm.ppf(np.linspace(0.05, 0.95, 10))
    fit = lb.fit(
        "y ~ 1", {"y": y}, prior="normal(mean=0, variance=1.7)", noise_prior="inverse_gamma(shape=1, scale=1)"
    )
    oracle = Oracle(
        np.ones((10, 1)), y, np.zeros(1), np.eye(1) / 1.7, np.zeros((1, 1)), stats.invgamma(1).logpdf
    )
    return fit, oracle


def test_both_modes_are_integrated():
    fit, oracle = conflicting()
    assert len(fit.posterior.solution.quadrature.modes()) == 2
    assert_matches(fit, oracle)


@pytest.mark.parametrize("level", [0.3, 0.95])
def test_the_hpd_interval_is_the_shortest_even_with_two_modes(level):
    fit, oracle = conflicting()
    row, parts = fit.summary(level)["Intercept"], oracle.combination(np.ones(1))
    assert oracle.weights @ (parts.cdf(row.hpd_high) - parts.cdf(row.hpd_low)) == pytest.approx(
        level, abs=1e-7
    )
    tails = np.linspace(0.01, 0.99, 25) * (1 - level)
    widths = [oracle.quantile(0, below + level) - oracle.quantile(0, below) for below in tails]
    assert row.hpd_high - row.hpd_low <= min(widths) + 1e-7


def test_exact_draws_follow_the_posterior_and_its_correlations():
    prior, *numbers = PRIORS["mixed"]
    fit = lb.fit("y ~ .", DATA, prior=prior, noise_prior="half_cauchy(scale=2.5)", iterations=40_000, seed=1)
    oracle = Oracle(X, Y, *numbers, NOISE_PRIORS["half_cauchy(scale=2.5)"])
    assert standard_errors_off(fit.posterior.draws, oracle.mean, oracle.sd).max() < 4
    weights = np.array([1.0, 2, 1, 3])
    parts = oracle.combination(weights)
    drawn = weights @ fit.posterior.draws[:4, 0, :400]
    assert stats.kstest(drawn, lambda z: parts.cdf(z[:, None]) @ oracle.weights).pvalue > 0.001


def test_exact_draws_visit_both_modes_in_proportion():
    fit, oracle = conflicting()
    draws = fit.posterior.solution.variance.draw(100_000, np.random.default_rng(0))
    cumulative = np.cumsum(oracle.weights) - oracle.weights / 2
    assert stats.kstest(np.log(draws), lambda u: np.interp(u, oracle.u, cumulative)).pvalue > 0.001


@pytest.mark.parametrize("kind", ["normal", "conjugate"])
def test_a_proper_prior_fits_collinear_columns_and_more_columns_than_rows(kind):
    data = regression(rows=5, slopes=7)
    data["x8"] = data["x1"] + data["x2"]
    noise = "inverse_gamma(shape=2, scale=3)"
    fit = lb.fit("y ~ .", data, prior=f"{kind}(mean=0.2, sd=1)", noise_prior=noise)
    precisions = (np.eye(9), np.zeros((9, 9)))[:: 1 if kind == "normal" else -1]
    oracle = Oracle(*matrices(data), np.full(9, 0.2), *precisions, NOISE_PRIORS[noise], span=(-8, 25))
    assert_matches(fit, oracle)
    assert fit.summary().to_dict()["log_marginal_likelihood"] == pytest.approx(oracle.log_evidence, abs=1e-8)


@pytest.mark.parametrize("standardize", [False, True])
def test_the_weak_prior_is_scaled_to_the_data(standardize):
    sd_y = Y.std(ddof=1)
    to_centred = np.eye(4)
    to_centred[0] = X.mean(axis=0)
    root = np.diag([1, *X[:, 1:].std(axis=0, ddof=1)]) @ to_centred / (2.5 * sd_y)
    noise = NOISE_PRIORS["exponential(rate=2)"]
    oracle = Oracle(
        X, Y, np.array([Y.mean(), 0, 0, 0]), root.T @ root, NONE, lambda v: noise(v / (2 * sd_y) ** 2)
    )
    assert_matches(lb.fit("y ~ .", DATA, prior="weak", standardize=standardize), oracle)


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ 0 + ."])
def test_standardize_puts_the_prior_on_standardized_covariates(formula):
    centred = formula == "y ~ ."
    by_hand = {name: (x - centred * x.mean()) / x.std(ddof=1) for name, x in DATA.items()} | {"y": Y}
    options = {"prior": "normal(mean=0.3, sd=0.5)", "noise_prior": "half_normal(scale=2)"}
    ours = lb.fit(formula, DATA, standardize=True, **options).summary(show_standardized=True).to_dict()
    theirs = lb.fit(formula, by_hand, **options).summary().to_dict()
    assert ours["log_marginal_likelihood"] == pytest.approx(theirs["log_marginal_likelihood"])
    for mine, expected in zip(ours["standardized"], theirs["parameters"][:-1], strict=True):
        assert mine == pytest.approx(expected)
    assert ours["parameters"][-2]["mean"] * DATA["x3"].std(ddof=1) == pytest.approx(
        ours["standardized"][-1]["mean"]
    )


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_units_change_the_answer_only_as_the_algebra_says(factor):
    plain = lb.fit("y ~ .", DATA)
    rescaled = lb.fit("y ~ .", DATA | {"x2": DATA["x2"] * factor})
    response = lb.fit("y ~ .", DATA | {"y": Y * factor})
    for key in "mean", "sd", "hpd_low", "q97.5":
        assert column(rescaled, key) * [1, 1, factor, 1, 1] == pytest.approx(column(plain, key), rel=1e-9)
        assert column(response, key) / factor / [1, 1, 1, 1, factor] == pytest.approx(
            column(plain, key), rel=1e-7
        )


def test_a_large_offset_changes_only_the_intercept():
    data = DATA | {"x2": np.round(DATA["x2"] * 1024) / 1024}
    plain, shifted = lb.fit("y ~ .", data), lb.fit("y ~ .", data | {"x2": data["x2"] + 1e9})
    for key in "mean", "sd", "low":
        assert column(shifted, key)[1:] == pytest.approx(column(plain, key)[1:], rel=1e-9)
    assert shifted.summary()["Intercept"].mean == pytest.approx(
        plain.derive("Intercept - 1e9 * x2").mean, rel=1e-12
    )


def test_weights_give_weighted_least_squares_and_the_weighted_evidence():
    weights = np.linspace(0.2, 5, len(Y))
    root = np.sqrt(weights)
    noise = "inverse_gamma(shape=2, scale=3)"
    fit = lb.fit("y ~ .", DATA | {"w": weights}, weights="w")
    assert column(fit, "mean")[:4] == pytest.approx(np.linalg.lstsq(X * root[:, None], Y * root)[0])
    fit = lb.fit("y ~ .", DATA | {"w": weights}, weights="w", prior=PRIORS["vector"][0], noise_prior=noise)
    oracle = Oracle(X * root[:, None], Y * root, *PRIORS["vector"][1:], NOISE_PRIORS[noise])
    assert_matches(fit, oracle)
    evidence = fit.summary().to_dict()["log_marginal_likelihood"]
    assert evidence == pytest.approx(oracle.log_evidence + np.log(root).sum())


@pytest.mark.parametrize("weighted", [False, True])
def test_counts_equal_the_expanded_data(weighted):
    counts = np.arange(len(Y)) % 4
    data = DATA | {"w": np.linspace(0.5, 2, len(Y))}
    options = {"prior": "weak", "weights": "w" if weighted else None}
    formula = "y ~ scale(x1) + poly(x2, 2)"
    counted = lb.fit(formula, data | {"n": counts}, counts="n", **options)
    expanded = lb.fit(formula, {name: np.repeat(values, counts) for name, values in data.items()}, **options)
    for key in "mean", "sd", "hpd_high":
        assert column(counted, key) == pytest.approx(column(expanded, key), rel=1e-7)
    assert counted.posterior.log_marginal_likelihood == pytest.approx(
        expanded.posterior.log_marginal_likelihood
    )


def test_the_units_of_the_weights_do_not_matter_to_the_weak_prior():
    data = regression(rows=30, slopes=2)
    weights = np.linspace(1, 3, 30)
    small, large = (
        lb.fit("y ~ x1 + x2", data | {"w": weights * unit}, weights="w", prior="weak") for unit in (1, 1e6)
    )
    assert column(large, "sd") == pytest.approx(column(small, "sd") * np.array([1, 1, 1, 1e6]))
    assert not large.findings


@pytest.mark.parametrize(
    ("y_unit", "x_unit"), [(1e-170, 1e-170), (1e-120, 1e100), (1e120, 1e-100), (1, 1e-170)]
)
def test_units_whose_squares_no_float_holds_are_refused(y_unit, x_unit):
    data = regression(rows=30, slopes=1)
    with pytest.raises(lb.DataError, match="other units"):
        lb.fit("y ~ x1", {"y": data["y"] * y_unit, "x1": data["x1"] * x_unit})


def test_a_column_with_no_part_in_a_perfect_fit_gets_exactly_zero():
    data = regression(rows=30, slopes=2)
    fit = lb.fit("y ~ x1 + x2", data | {"y": 0.1 + 1e-9 * data["x1"]})
    assert fit.summary()["x1"].mean == pytest.approx(1e-9, rel=1e-6, abs=0)
    assert fit.summary()["x2"].mean == 0
    assert "<0.001" not in str(fit)
