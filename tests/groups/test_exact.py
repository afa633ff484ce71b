"""One variance component against a dense integration, and against lme4."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import linbayes as lb
from linbayes.solvers.groups.component import VarianceComponent
from tests.groups.dense import Dense, half_t, simulated
from tests.support.shared_data import shared

LMER = json.loads(Path(__file__).with_name("lmer.json").read_text(encoding="utf-8"))
HALF_T = "half_t(df=3, scale=2)"
NORMAL = {"prior": "normal(mean=0.5, sd=2)"}, {"prior": [(0.5, 2.0)] * 2}
NOISE = {"noise_prior": "exponential(rate=1)"}, {"noise": stats.expon.logpdf}
PLAIN = simulated([3, 5, 2, 7, 4, 1, 3])
CASES = {
    "flat": (PLAIN, {}, {}),
    "proper": (PLAIN, NORMAL[0] | NOISE[0], NORMAL[1] | NOISE[1]),
    "weights": (
        PLAIN,
        NORMAL[0] | NOISE[0] | {"weights": "w"},
        NORMAL[1] | NOISE[1] | {"weights": PLAIN["w"]},
    ),
    "two groups": (simulated([6, 9], seed=1), {}, {}),
    "three groups": (simulated([5, 6, 4], seed=2), {}, {}),
    "groups of one row": (simulated([1] * 20 + [2, 3, 3], seed=3), {}, {}),
    "no variance": (simulated([6] * 6, tau=0, seed=4), {}, {}),
    "a prior in conflict": (
        PLAIN,
        {"prior": "normal(mean=9, sd=0.5)"} | NOISE[0],
        {"prior": [(9, 0.5)] * 2} | NOISE[1],
    ),
    "two modes": (
        simulated([4] * 5, tau=3, seed=21),
        {
            "prior": ["normal(0, sd=1)", "Intercept: normal(30, sd=1)"],
            "group_prior": "half_normal(scale=3)",
            "noise_prior": "half_cauchy(scale=1)",
        },
        {
            "prior": [(30, 1), (0, 1)],
            "tau_prior": stats.halfnorm(0, 3).logpdf,
            "noise": half_t(1, 1),
            "step": 0.05,
        },
    ),
    "fixed sigma": (PLAIN, NORMAL[0] | {"noise_prior": "fixed(sigma=1.5)"}, NORMAL[1] | {"noise": 1.5}),
    "exponential": (
        PLAIN,
        {"group_prior": "exponential(rate=30)"},
        {"tau_prior": stats.expon(0, 1 / 30).logpdf},
    ),
    "flat SD": (PLAIN, {"group_prior": "flat"}, {"tau_prior": np.zeros_like}),
    "inverse gamma": (
        PLAIN,
        {"group_prior": "inverse_gamma(shape=0.01, scale=0.01)"},
        {"tau_prior": lambda sd: stats.invgamma.logpdf(sd**2, 0.01, scale=0.01) + np.log(2 * sd)},
    ),
}


def dense(data, keep=slice(None), slope=False, **settings):
    x, z = np.column_stack([np.ones(len(data["x"])), data["x"]]), np.eye(data["g"].max() + 1)[data["g"]]
    if "weights" in settings:
        settings["weights"] = settings["weights"][keep]
    z = z * data["x"][:, None] if slope else z
    return Dense(x[keep], data["y"][keep], z[keep], **{"tau_prior": half_t(3, 2), "step": 0.1} | settings)


def fitted(data, formula="y ~ x + (1 | g)", **options):
    return lb.fit(formula, data, **{"group_prior": HALF_T, "seed": 1} | options)


def assert_matches(fit, oracle):
    """Moments to 1e-5 SD. An error of 1e-5 SD in a 2.5% quantile is about 5e-7 in probability."""
    summary = fit.summary()
    for row, unit in zip(summary.parameters, np.eye(2), strict=False):
        mean, sd = oracle.moments(*oracle.linear(unit))
        assert (row.mean, row.sd) == pytest.approx((mean, sd), abs=1e-5 * sd)
        assert oracle.cdf(row.low, *oracle.linear(unit)) == pytest.approx(0.025, abs=5e-7)
    for row in summary.parameters[2:]:
        of_tau = row.name != "sigma2"
        mean, sd = oracle.moments(oracle.tau if of_tau else oracle.sigma**2)
        assert (row.mean, row.sd) == pytest.approx((mean, sd), abs=1e-5 * sd)
        ends = np.array([row.low, row.median, row.high]) ** (1 if of_tau else 0.5)
        assert oracle.sd_cdf(ends, of_tau) == pytest.approx([0.025, 0.5, 0.975], abs=1e-6)


@pytest.mark.parametrize("case", CASES)
def test_the_posterior_matches_a_dense_integration(case):
    data, options, settings = CASES[case]
    fit, oracle = fitted(data, **options), dense(data, **settings)
    assert_matches(fit, oracle)
    proper = "prior" in options and "noise_prior" in options
    assert fit.posterior.log_marginal_likelihood == (
        pytest.approx(oracle.evidence, abs=1e-6) if proper else None
    )


def test_a_slope_may_be_the_one_component():
    assert_matches(fitted(PLAIN, "y ~ x + (0 + x | g)"), dense(PLAIN, slope=True))


def test_many_sizes_are_pooled_without_loss():
    data = simulated([1, 2] * 150, seed=5)
    fit = fitted(data, weights="w", **NORMAL[0], **NOISE[0])
    oracle = dense(data, weights=data["w"], span=(-1, 0.8, -0.3, 0.9), step=0.02, **NORMAL[1], **NOISE[1])
    assert len(fit.posterior.component._sizes) < 50
    assert_matches(fit, oracle)
    assert fit.posterior.log_marginal_likelihood == pytest.approx(oracle.evidence, abs=1e-6)


def test_the_cost_of_the_integration_does_not_grow_with_the_groups():
    small, large = (fitted(simulated([4, 5] * groups)).posterior for groups in (100, 10_000))
    assert VarianceComponent(large.groups)._products.shape == VarianceComponent(small.groups)._products.shape
    assert large.lattice.heights.size <= 1.2 * small.lattice.heights.size


def test_effects_predictions_and_shares_match():
    fit, oracle = fitted(PLAIN, weights="w"), dense(PLAIN, weights=PLAIN["w"])
    (effects,), one = fit.group_effects().effects, np.eye(7)
    assert effects.rows.tolist() == [3, 5, 2, 7, 4, 1, 3]
    for group in 0, 5:
        effect = oracle.linear(np.zeros(2), one[group])
        assert (effects.mean[group], effects.sd[group]) == pytest.approx(oracle.moments(*effect), abs=1e-5)
        assert oracle.cdf(effects.high[group], *effect) == pytest.approx(0.975, abs=1e-6)

    prediction = fit.predict({"x": [2.0, 2.0], "g": [3, 99], "w": [4.0, 4.0]})
    known, new = prediction.to_dict()["predictions"]
    means, variances = oracle.linear(np.array([1, 2.0]))
    for row, (m, v) in (
        (known, oracle.linear(np.array([1, 2.0]), one[3])),
        (new, (means, variances + oracle.tau**2)),
    ):
        assert (row["mean"], row["sd"]) == pytest.approx(oracle.moments(m, v + oracle.sigma**2 / 4), abs=1e-5)
        assert oracle.cdf(row["mean_low"], m, v) == pytest.approx(0.025, abs=1e-6)
        assert oracle.cdf(row["high"], m, v + oracle.sigma**2 / 4) == pytest.approx(0.975, abs=1e-6)
    assert [finding.code for finding in prediction.findings] == ["new_groups"]
    assert "For 1 row" in prediction.findings[0].message

    shares = oracle.tau**2 / (oracle.tau**2 + oracle.sigma**2 / PLAIN["w"].mean())
    groups, errors = fit.summary().to_dict()["variance_shares"]
    smoothed = (
        stats.norm.cdf((np.array([[groups["q25"]], [1 - errors["q25"]]]) - shares) / 0.01) @ oracle.weights
    )
    assert smoothed == pytest.approx([0.25, 0.75], abs=2e-3)


@pytest.mark.parametrize("blunder", [0, 40])
def test_leaving_out_a_row_matches_a_fit_without_it(blunder):
    data, rows = PLAIN | {"y": PLAIN["y"] + blunder * (np.arange(25) == 4)}, np.arange(25)
    scores, whole = (
        fitted(data, weights="w").loo().pointwise["elpd_loo"],
        dense(data, weights=data["w"], step=0.2),
    )
    for row in 4, 21:  # The second is a group of one row.
        rest = dense(data, rows != row, weights=data["w"], step=0.2)
        assert scores[row] == pytest.approx(whole.evidence - rest.evidence, abs=1e-4)


def test_leaving_out_a_group_matches_a_fit_without_it():
    scores, whole = (
        fitted(PLAIN, weights="w").loo(by="g").pointwise,
        dense(PLAIN, weights=PLAIN["w"], step=0.2),
    )
    for group in 1, 3, 5:
        rest = dense(PLAIN, PLAIN["g"] != group, weights=PLAIN["w"], step=0.2)
        assert scores["elpd_loo"][group] == pytest.approx(whole.evidence - rest.evidence, abs=1e-4)


def test_the_draws_follow_the_exact_posterior():
    posterior = fitted(CASES["three groups"][0], iterations=40_000).posterior
    for name in posterior.names:
        assert (
            stats.kstest(
                posterior.draws_of(name)[0, ::4], lambda v, n=name: posterior.marginal(n).cdf(v[None])[0]
            ).pvalue
            > 1e-3
        )


def test_units_and_offsets_do_not_matter():
    data = simulated([4, 6] * 20)
    moved = data | {"y": 1e9 + 1e3 * data["y"], "x": 1.7e9 + 3600 * data["x"]}
    first, second = (
        lb.fit("y ~ x + (1 | g)", each, group_prior=f"half_t(df=3, scale={s})").summary()
        for each, s in ((data, 2), (moved, 2e3))
    )
    for name, unit in ("x", 1e3 / 3600), ("sigma2", 1e6), ("sd(Intercept | g)", 1e3):
        assert (second[name].mean / unit, second[name].sd / unit) == pytest.approx(
            (first[name].mean, first[name].sd), rel=1e-6
        )


def test_groups_that_differ_a_million_times_more_than_rows():
    data = simulated([5] * 30, tau=1e6)
    ours, within = lb.fit("y ~ x + (1 | g)", data).summary(), lb.fit("y ~ x + factor(g)", data).summary()
    for name in "x", "sigma2":
        assert (ours[name].mean, ours[name].sd) == pytest.approx(
            (within[name].mean, within[name].sd), rel=1e-5
        )


def test_moments_that_do_not_exist_are_withheld():
    fit = fitted(CASES["two groups"][0], group_prior="half_cauchy(scale=1)")
    summary = fit.summary()
    assert np.isnan([summary["Intercept"].sd, summary["sd(Intercept | g)"].sd]).all()
    assert np.isfinite([summary["Intercept"].mean, summary["x"].sd, summary["sigma2"].sd]).all()
    assert "no_moments" in [finding.code for finding in fit.posterior.findings]


def test_the_eight_schools():
    """Rubin's (1981) data, against the means of posteriordb's draws, whose Monte Carlo error is 0.03."""
    schools = pd.read_csv(shared("structured/eight_schools.csv")).eval("w = 1 / se ** 2")
    priors = {"Intercept": "normal(mean=0, sd=5)", "sd(Intercept | school)": "half_cauchy(scale=5)"}
    fit = lb.fit("y ~ 1 + (1 | school)", schools, weights="w", noise_prior="fixed(sigma=1)", prior=priors)
    assert [row.mean for row in fit.summary().parameters] == pytest.approx([4.41, 3.60], abs=0.06)


@pytest.mark.parametrize("peer", LMER, ids=lambda peer: peer["data"])
def test_real_data_agrees_with_lmer(peer):
    """REML ignores the doubt about the variances, so its standard errors are lower, and more so with six batches."""
    *coefficients, sigma2, sd = (
        lb.fit(peer["formula"], shared(f"structured/{peer['data']}.csv")).summary().parameters
    )
    for row, estimate, se in zip(coefficients, peer["estimate"], peer["se"], strict=True):
        assert row.mean == pytest.approx(estimate, abs=0.05 * se)
        assert 1 < row.sd / se < (1.05 if peer["sd"] else 1.6)
    assert sigma2.median == pytest.approx(peer["sigma"] ** 2, abs=0.25 * sigma2.sd)
    assert sd.hpd_low - 1e-3 < peer["sd"] < sd.hpd_high
