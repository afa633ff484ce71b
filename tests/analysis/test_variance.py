"""Sigma, R² and the coefficients' covariance, against closed forms and against work on the rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import gammaln

import linbayes as lb

ROWS = 90
RNG = np.random.default_rng(3)
GROUP = np.arange(ROWS) // 6
X, Z = RNG.normal(size=(2, ROWS)) + RNG.normal(size=ROWS)
Y = 1 + X + 0.3 * Z + RNG.normal(size=15)[GROUP] + RNG.normal(size=ROWS)
DATA = {"x": X, "z": Z, "y": Y, "g": GROUP, "w": RNG.uniform(0.5, 2, ROWS)}
MATRIX = np.column_stack([np.ones(ROWS), X, Z])
SHORT = {"iterations": 1000, "chains": 2}


def fitted(formula="y ~ x + z", data=DATA, **options):
    return lb.fit(formula, data, seed=1, checks=False, **options)


def least_squares(matrix, y):
    estimate = np.linalg.lstsq(matrix, y)[0]
    return estimate, np.sum((y - matrix @ estimate) ** 2), len(y) - np.linalg.matrix_rank(matrix)


@pytest.mark.parametrize("rows", [7, ROWS, 20_000])
def test_sigma_is_the_root_of_an_inverse_gamma(rows):
    x, y = np.random.default_rng(rows).normal(size=(2, rows))
    _, squares, df = least_squares(np.column_stack([np.ones(rows), x]), y)
    expected = stats.gengamma(df / 2, -2, scale=np.sqrt(squares / 2))
    mean = np.sqrt(squares / 2) * np.exp(gammaln((df - 1) / 2) - gammaln(df / 2))
    row = fitted("y ~ x", {"x": x, "y": y}).summary(0.9)["sigma"]
    assert [row.low, row.median, row.high] == pytest.approx(expected.ppf([0.05, 0.5, 0.95]), rel=1e-6)
    assert [row.mean, row.sd] == pytest.approx([mean, np.sqrt(squares / (df - 2) - mean**2)], rel=1e-4)
    assert expected.cdf(row.hpd_high) - expected.cdf(row.hpd_low) == pytest.approx(0.9)
    assert expected.pdf(row.hpd_low) == pytest.approx(expected.pdf(row.hpd_high), rel=1e-3)


def test_sigma_is_shown_but_is_not_a_parameter():
    fit = fitted(sampler="gibbs", **SHORT)
    summary, names = fit.summary(), ["Intercept", "x", "z", "sigma2"]
    assert [*fit.names] == [*fit.draws] == [row["name"] for row in summary.to_dict()["parameters"]] == names
    assert summary.to_dict()["sigma"]["mean"] == pytest.approx(np.sqrt(fit.draws["sigma2"]).mean())
    assert np.array_equal(fit.draws["sigma"], np.sqrt(fit.draws["sigma2"]))
    assert "\nsigma " in str(fit.summary(show="sigma"))


@pytest.mark.parametrize("absorbed", [False, True])
def test_r_squared_is_a_mixture_of_noncentral_chi_squares(absorbed):
    """Given sigma2, the fitted sum of squares over it is noncentral chi-square."""
    controls = np.eye(15)[GROUP] if absorbed else MATRIX[:, :1]
    _, total, free = least_squares(controls, Y)
    _, squares, df = least_squares(np.column_stack([controls, X, Z]), Y)
    centrality = (total - squares) / squares * stats.chi2.ppf(np.linspace(0, 1, 801)[1::2], df)
    (share,) = fitted("y ~ x + z" + " | g" * absorbed).summary().bayesian_r_squared
    assert share.kind == "within" * absorbed
    for value, p in zip(share[1:], [0.5, 0.025, 0.975], strict=True):
        below = stats.ncx2.cdf(free * value / (1 - value), 2, centrality).mean()
        assert abs(below - p) < 4 * np.sqrt(p * (1 - p) / 2000)


def groups_with_slopes(draws):
    first, second = draws["sd(Intercept | g)"], draws["sd(x | g)"]
    cross = 2 * first * second * draws["cor(Intercept, x | g)"]
    return first**2 + cross * X.mean() + second**2 * np.mean(X**2)


@pytest.mark.filterwarnings("ignore::linbayes.ConvergenceWarning")
@pytest.mark.parametrize(
    ("term", "options", "errors", "groups", "kinds"),
    [
        ("", {"errors": "ar1"}, lambda d: d["sigma2"] / (1 - d["rho"] ** 2), None, [""]),
        ("", {"errors": "t(4)", **SHORT}, lambda d: 2 * d["sigma2"], None, [""]),
        ("", {"censored_below": 0, **SHORT}, lambda d: d["sigma2"], None, ["latent"]),
        ("+ (x | g)", SHORT, lambda d: d["sigma2"], groups_with_slopes, ["marginal", "conditional"]),
        (
            "+ (1 | g)",
            {"noise_prior": "fixed(sigma=2)"},
            lambda d: 4,
            lambda d: d["sd(Intercept | g)"] ** 2,
            ["marginal", "conditional"],
        ),
    ],
)
def test_r_squared_is_that_of_the_rows(term, options, errors, groups, kinds):
    fit = fitted("y ~ x + z" + term, **options)
    draws = {name: values.ravel() for name, values in fit.draws.items()}
    explained = np.var(np.outer(X, draws["x"]) + np.outer(Z, draws["z"]), axis=0, ddof=1)
    both = explained + (groups(draws) if groups else 0)
    shares = fit.summary().bayesian_r_squared
    assert [share.kind for share in shares] == kinds
    for share, part in zip(shares, [explained, both], strict=False):
        for value, p in zip(share[1:], [0.5, 0.025, 0.975], strict=True):
            assert abs(np.mean(part / (both + errors(draws)) < value) - p) < 4 * np.sqrt(p * (1 - p) / 1600)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"robust": True}, "no distribution"),
        ({"quantile": 0.5}, "no distribution"),
        ({"sigma_by": "x"}, "differs"),
    ],
)
def test_a_missing_r_squared_has_a_reason(options, reason):
    summary = fitted(**options).summary()
    assert summary.to_dict()["bayesian_r_squared"] == []
    assert reason in dict(summary.facts().lines)["R²"]


def test_the_flat_covariance_is_that_of_a_multivariate_t():
    estimate, squares, df = least_squares(MATRIX, Y)
    expected = np.linalg.inv(MATRIX.T @ MATRIX) * squares / (df - 2)
    fit = pickle.loads(pickle.dumps(fitted()))
    beta, covariance = fit.coefficients, fit.covariance
    assert MATRIX @ beta == pytest.approx(MATRIX @ estimate)
    assert dict(beta) == pytest.approx(dict(zip(["Intercept", "x", "z"], estimate, strict=True)))
    assert np.asarray(covariance) == pytest.approx(expected, rel=1e-9)
    assert (
        covariance["x", "z"]
        == covariance["x"]["z"]
        == covariance.to_pandas().loc["x", "z"]
        == covariance[1, 2]
    )
    assert covariance[["z", "x"], ["z", "x"]] == pytest.approx(expected[:0:-1, :0:-1])
    assert pd.Series(beta).equals(beta.to_pandas())
    with pytest.raises(lb.LinbayesError, match="no parameter 'w'"):
        beta["w"]


def test_the_covariance_under_a_normal_prior_is_the_integral_over_sigma2():
    variances = np.geomspace(0.1, 1000, 400)
    weights = np.array(
        [
            stats.multivariate_normal.pdf(Y[:20], cov=v * np.eye(20) + 0.09 * MATRIX[:20] @ MATRIX[:20].T)
            for v in variances
        ]
    )
    weights /= weights.sum()
    within = np.linalg.inv(MATRIX[:20].T @ MATRIX[:20] / variances[:, None, None] + np.eye(3) / 0.09)
    means = within @ (MATRIX[:20].T @ Y[:20]) / variances[:, None]
    expected = np.tensordot(weights, within, 1) + np.cov(means.T, aweights=weights, bias=True)
    fit = fitted(data={name: column[:20] for name, column in DATA.items()}, prior="normal(mean=0, sd=0.3)")
    assert np.asarray(fit.covariance) == pytest.approx(expected, rel=1e-5)


def test_a_robust_covariance_has_the_correlations_of_hc2():
    bread = np.linalg.pinv(MATRIX)
    squares = (Y - MATRIX @ bread @ Y) ** 2 / (1 - np.diag(MATRIX @ bread))
    sandwich, fit = (bread * squares) @ bread.T, fitted(robust=True)
    scale = [row.sd for row in fit.summary().parameters[:3]] / np.sqrt(np.diag(sandwich))
    assert np.asarray(fit.covariance) == pytest.approx(sandwich * np.outer(scale, scale))


@pytest.mark.parametrize(("term", "options"), [("+ (1 | g)", {}), ("", {"quantile": [0.3, 0.6]})])
def test_other_covariances_agree_with_independent_draws(term, options):
    fit = fitted("y ~ x + z" + term, **options)
    drawn = np.cov([fit.draws[name].ravel() for name in fit.coefficients])
    sd = np.sqrt(np.diag(drawn))
    assert np.abs((fit.covariance - drawn) / np.outer(sd, sd)).max() < 4 * np.sqrt(2 / 10_000)
