import pickle

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

import linbayes as lb
from linbayes.solvers.censored import proposal as proposals
from tests.limited.support import DATA, PEERS, on_grid
from tests.support.calibration import LEVEL, calibration_p_value, standard_errors_off

# Sound code fails one of the 150 or so comparisons with brute force once in a thousand runs.
STANDARD_ERRORS = 4.5
SMALL = {name: values[:45] for name, values in DATA.items()}
AXES = np.linspace(-2.5, 3.5, 27), np.linspace(-1.5, 3.9, 27), np.linspace(-1.2, 1.3, 21)
NORMAL = {"prior": "normal(mean=0, sd=1)", "noise_prior": "half_normal(scale=1)"}


def normal_priors(a, b, log_sigma, *_):
    return -(a**2 + b**2 + np.exp(2 * log_sigma)) / 2 + log_sigma


def assert_matches(fit, points, masses):
    draws = np.array(fit.posterior.draws)
    draws[2], draws[3:] = np.log(draws[2]) / 2, np.log(draws[3:] - 1)
    mean = points @ masses
    assert fit.verdict.converged
    assert (
        standard_errors_off(draws, mean, np.sqrt((points - mean[:, None]) ** 2 @ masses)).max()
        < STANDARD_ERRORS
    )


@pytest.fixture(scope="module")
def fit():
    return lb.fit("y ~ x + z", DATA, censored_below="limit", censored_above=3, seed=1)


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("below", {"censored_below": "3/2"}),
        ("above", {"censored_above": 2.5}),
        ("both", {"censored_below": "limit", "censored_above": 3}),
        ("student", {"censored_below": "limit", "censored_above": 3, "errors": "t(5)"}),
    ],
)
def test_agrees_with_survreg(case, options):
    """With 600 rows a posterior's mean is within a small part of an SE of the maximum."""
    rows, peer = lb.fit("y ~ x + z", DATA, seed=1, **options).summary().parameters, PEERS[case]
    assert np.abs((np.array([row.mean for row in rows[:3]]) - peer["estimate"]) / peer["se"]).max() < 0.2
    assert [row.sd for row in rows[:3]] == pytest.approx(peer["se"], rel=0.08)
    assert rows[3].median ** 0.5 == pytest.approx(peer["scale"], rel=0.02)


@pytest.mark.parametrize("nu", [None, 4])
@pytest.mark.parametrize("priors", ["flat", "normal", "conjugate"])
def test_both_samplers_match_brute_force(priors, nu):
    data = SMALL | {"w": np.linspace(0.5, 2, 45), "n": np.tile([1.0, 1, 2], 15)}
    options, log_prior = {
        "flat": ({}, lambda *_: 0),
        "normal": (NORMAL, normal_priors),
        "conjugate": (
            {"prior": "conjugate(mean=0, sd=1)"},
            lambda a, b, s: -(a**2 + b**2) / np.exp(2 * s) / 2 - 2 * s,
        ),
    }[priors]
    points, masses, rows = on_grid(data, AXES, log_prior, data["limit"], 3.5, nu)
    options = options | {"censored_below": "limit", "censored_above": 3.5, "errors": nu and f"t({nu})"}
    for sampler in "metropolis", "gibbs":
        fit = lb.fit("y ~ x", data, weights="w", counts="n", sampler=sampler, seed=1, **options)
        assert_matches(fit, points, masses)
    assert (
        np.median(
            np.abs(
                fit.loo().pointwise["elpd_loo"]
                + logsumexp((np.log(masses[masses > 0]) - rows[:, masses > 0]), axis=1)
            )
        )
        < 0.01
    )


def test_estimated_nu_matches_brute_force():
    axes = (
        np.linspace(-1.5, 2.6, 15),
        np.linspace(-0.6, 2.9, 15),
        np.linspace(-1.1, 1.0, 15),
        np.linspace(-3, 5, 14),
    )

    def log_prior(a, b, s, w):
        return normal_priors(a, b, s) + stats.gamma.logpdf(1 + np.exp(w), 2, scale=10) + w

    points, masses, _ = on_grid(SMALL, axes, log_prior, 1.0)
    for sampler in "auto", "gibbs":
        fit = lb.fit("y ~ x", SMALL, censored_below=1, errors="t", sampler=sampler, seed=1, **NORMAL)
        assert_matches(fit, points, masses)


def test_a_prior_that_contradicts_the_rows_gives_two_modes():
    data = {name: values[:14] for name, values in DATA.items()}
    axes = np.linspace(-1.5, 19, 110), np.linspace(-0.5, 0.5, 9), np.linspace(-1, 4.2, 45)
    points, masses, _ = on_grid(
        data, axes, lambda a, b, s: -(((a - 13.5) / 1.5) ** 2) / 2 - (b / 0.1) ** 2 / 2, 1.0
    )
    prior = {"Intercept": "normal(mean=13.5, sd=1.5)", "x": "normal(mean=0, sd=0.1)"}
    assert_matches(lb.fit("y ~ x", data, censored_below=1, prior=prior, seed=1), points, masses)


def test_calibration():
    x = np.linspace(-1, 1, 25)

    def replicate(rng):
        beta, variance = rng.normal(size=2), 3 / rng.gamma(4)
        y = beta[0] + beta[1] * x + np.sqrt(variance) * rng.normal(size=25)
        # A limit may depend on earlier rows, and this one leaves the first uncensored.
        limit = np.where(np.arange(25) < 1, -100, y[0])
        options = {"prior": "normal(mean=0, sd=1)", "noise_prior": "inverse_gamma(shape=4, scale=3)"}
        options |= {"iterations": 150, "burn_in": 20, "seed": int(rng.integers(1e6))}
        fit = lb.fit("y ~ x", {"x": x, "y": y, "limit": limit}, censored_below="limit", **options)
        return [*beta, variance], fit.posterior.draws[:, 0, ::5]

    with pytest.MonkeyPatch.context() as patch, pytest.warns(lb.ConvergenceWarning):
        patch.setattr(
            "linbayes.posterior.chains.ChainPosterior.check_priors", lambda self, _: self.prior_check
        )
        assert calibration_p_value(replicate, 80) > LEVEL


def test_the_polynomial_for_many_rows_is_the_density(monkeypatch):
    seen, quick = [], proposals.quick_log_density
    monkeypatch.setattr(proposals, "quick_log_density", lambda *given: seen.append(given) or quick(*given))
    rng = np.random.default_rng(0)
    x = rng.standard_t(4, 12_000)
    lb.fit("y ~ x", {"x": x, "y": x + rng.normal(size=len(x))}, censored_above=0.2, seed=1)
    density, centre, root = seen[0]
    function, one_by_one = quick(*seen[0])
    states = centre + np.linalg.solve(root, rng.normal(size=(3, 60)) * np.geomspace(0.5, 30, 60)).T
    assert 0 < one_by_one < len(density.censored) / 4
    assert function(states) == pytest.approx(density.log_density(states), abs=1e-3)


@pytest.mark.parametrize("level", ["a", "c"])
def test_a_level_that_is_all_censored_is_named(level):
    g = np.tile(["a", "b", "c"], 15)
    data = SMALL | {"g": g, "y": np.where(g == level, 0, SMALL["y"])}
    with pytest.raises(lb.PriorError, match=rf"of g\[{level}\] are all censored \(15 rows\).*weak"):
        lb.fit("y ~ x + g", data, censored_below=0)


def test_such_a_level_is_right_under_a_proper_prior():
    data = {"x": np.arange(45) % 3 // 2.0}
    data["y"] = np.where(data["x"], 0, SMALL["y"])
    axes = np.linspace(0.5, 3.5, 21), np.linspace(-55, 0, 140), np.linspace(-0.5, 1.2, 17)
    points, masses, _ = on_grid(data, axes, lambda a, b, s: -(a**2 + b**2) / 200, 0.0)
    fit = lb.fit("y ~ x", data, censored_below=0, prior="normal(mean=0, sd=10)", seed=1)
    assert_matches(fit, points, masses)


def test_a_level_that_is_censored_on_both_sides_is_proper():
    x = np.arange(45) % 3 // 2.0
    y = np.where(x, np.arange(45) % 2 * 5.0, SMALL["y"])
    assert lb.fit("y ~ x", {"x": x, "y": y}, censored_below=0, censored_above=5, seed=1).verdict.converged


def test_few_uncensored_rows_match_brute_force_without_a_long_run():
    data = {name: values[:120] for name, values in DATA.items()}
    limit = np.sort(data["y"])[-9]
    axes = np.linspace(-9, 5, 43), np.linspace(-2.5, 6, 37), np.linspace(-1, 1.5, 21)
    points, masses, _ = on_grid(
        data, axes, lambda a, b, s: -(a**2 + b**2) / 18 - np.exp(2 * s) / 2 + s, limit
    )
    options = NORMAL | {"prior": "normal(mean=0, sd=3)", "censored_below": limit, "seed": 1}
    for sampler in "auto", "gibbs":
        fit = lb.fit("y ~ x", data, sampler=sampler, **options)
        assert_matches(fit, points, masses)
        assert fit.posterior.run.iterations < 3000


def test_tiny_noise_keeps_its_digits():
    noise = np.random.default_rng(0).normal(size=600)
    fit = lb.fit("y ~ z", DATA | {"y": DATA["z"] + 1e-9 * noise}, censored_below=0, seed=1)
    assert fit.summary()["sigma2"].median ** 0.5 == pytest.approx(
        1e-9 * noise[DATA["z"] > 0].std(), rel=0.02, abs=0
    )


def test_counts_and_predictions(fit):
    record = fit.summary().to_dict()
    below, above = np.sum(DATA["y"] <= DATA["limit"]), np.sum(DATA["y"] >= 3)
    assert record["censoring"] == {"below": "limit", "above": 3, "rows_below": below, "rows_above": above}
    assert f"{below} ({below / 600:.1%}) at or below limit" in repr(fit)
    new = {"x": np.array([0.0, 1, 2]), "z": np.array([1.0, 0, -2]), "limit": np.array([1.0, 0.5, 2])}
    found, draws = fit.predict(new, draws=500), fit.posterior.draws.reshape(4, -1)
    mean, sd = np.column_stack([np.ones(3), new["x"], new["z"]]) @ draws[:3], np.sqrt(draws[3])
    a, b = (new["limit"][:, None] - mean) / sd, (3 - mean) / sd
    cdf, pdf = stats.norm.cdf, stats.norm.pdf
    observed = mean + sd * (a * cdf(a) + pdf(a) + b * cdf(-b) - pdf(b))
    assert found["mean"] == pytest.approx(mean.mean(axis=1), abs=0.01)
    assert found["observed_mean"] == pytest.approx(observed.mean(axis=1), abs=0.01)
    assert found["probability_censored"] == pytest.approx((cdf(a) + cdf(-b)).mean(axis=1), abs=0.005)
    assert (found.draws >= new["limit"]).all() and found.draws.max() == found["high"].max() == 3


def test_original_units_keep_the_chance_and_drop_the_mean():
    data = DATA | {"value": np.exp(DATA["y"])}
    fit = lb.fit("log(value) ~ x", data, censored_above="log(20)", seed=1)
    logged, original = (fit.predict({"x": [1.5]}, original_units=units) for units in (False, True))
    assert "observed_mean" not in original.names and original["high"] == pytest.approx(20)
    assert original["probability_censored"] == logged["probability_censored"]


def test_offsets_units_and_values_beyond_the_limit_do_not_matter():
    options = {"prior": "weak", "seed": 1}
    data = DATA | {"rest": DATA["y"] - DATA["z"], "coded": np.where(DATA["y"] <= 1, -999, DATA["y"])}
    base = lb.fit("y ~ x + offset(z)", data, censored_below=1, **options)
    for formula, limit, unit in (
        ("rest ~ x", "1 - z", 1),
        ("coded ~ x + offset(z)", 1, 1),
        ("I(1e9 * rest) ~ x", "1e9 * (1 - z)", 1e9),
    ):
        other = lb.fit(formula, data, censored_below=limit, **options)
        assert other.summary()["x"].mean / unit == pytest.approx(base.summary()["x"].mean, abs=0.01)
        if unit == 1:
            assert other.loo().elpd_loo == pytest.approx(base.loo().elpd_loo, abs=0.5)


def test_residuals_are_as_the_errors_are():
    from linbayes.results.residual_sample import residual_sample

    rng = np.random.default_rng(3)
    x = rng.normal(size=1500)
    fit = lb.fit(
        "y ~ x", {"x": x, "y": x + rng.normal(size=1500)}, censored_below=0, censored_above=1, seed=1
    )
    with fit._access(None, None) as access:
        assert stats.kstest(residual_sample(fit.posterior, access).points["residual"], "norm").pvalue > 0.01


def test_a_censored_rows_weight_is_its_posterior_mean():
    data = SMALL | {"y": np.append(-50, SMALL["y"][1:])}
    fit = lb.fit("y ~ 1", data, censored_below=-1, errors="t(4)", seed=1)
    mean, variance = fit.posterior.draws.reshape(2, -1, 1)
    weights = stats.gamma.ppf((np.arange(400) + 0.5) / 400, 2, scale=0.5)
    chances = stats.norm.cdf((-1 - mean) * np.sqrt(weights / variance))
    assert fit.outliers().weights[0] == pytest.approx(
        np.mean(chances @ weights / chances.sum(axis=1)), rel=0.03
    )


def test_comparison(fit):
    limits = {"censored_below": "limit", "censored_above": 3, "seed": 1}
    assert lb.compare(fit, lb.fit("y ~ x", DATA, **limits))[1].elpd_diff < -10
    doubled = lb.fit("I(2 * y) ~ x + z", DATA, censored_below="2 * limit", censored_above=6, seed=1)
    assert abs(min(entry.elpd_diff for entry in lb.compare(fit, doubled).entries)) < 0.5
    with pytest.raises(lb.LinbayesError, match="latent mean and model 2 of the mean"):
        lb.compare(fit, lb.fit("y ~ x", DATA))
    with pytest.raises(lb.LinbayesError, match="censor different rows"):
        lb.compare(fit, lb.fit("y ~ x", DATA, censored_above=3))


def test_saved_reported_and_diagnosed(fit, tmp_path):
    fit.save(tmp_path / "fit.linbayes")
    for other in lb.load(tmp_path / "fit.linbayes"), pickle.loads(pickle.dumps(fit)):
        assert other.summary().to_dict() == fit.summary().to_dict()
        assert other.predict(SMALL).to_dict() == fit.predict(SMALL).to_dict()
    assert fit.diagnose().deviance.dic == pytest.approx(fit.loo().looic, abs=1.5)
    fit.report(tmp_path / "report.html")
    assert "whose response is censored at or below limit" in (tmp_path / "report.html").read_text()
    with pytest.raises(lb.LinbayesError, match="censoring needs all the rows"):
        fit.update(SMALL)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"censored_below": 100}, "Every row is censored"),
        ({"censored_below": "limit", "censored_above": 1}, "must be under censored_above.*row"),
        ({"censored_below": "y < 1"}, "limit itself"),
        ({"censored_below": "lod"}, "no column 'lod'"),
        ({"censored_below": "log(0)"}, "finite number"),
        ({"censored_below": np.sort(SMALL["y"])[-3]}, "too few uncensored rows"),
        ({"censored_below": 1, "sampler": "exact"}, "no exact"),
        ({"censored_below": 1, "prior": "lasso"}, "No solver supports"),
        ({"censored_below": 1, "quantile": 0.5}, "No solver supports"),
        ({"censored_below": 1, "robust": True}, "No solver supports"),
    ],
)
def test_refusals(options, reason):
    with pytest.raises(lb.LinbayesError, match=reason):
        lb.fit("y ~ x", SMALL, **options)


def test_a_limit_that_censors_nothing_is_remarked():
    assert "nothing_censored" in [
        each.code for each in lb.fit("y ~ x", SMALL, censored_above=1e6, seed=1).findings
    ]
