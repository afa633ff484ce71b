import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import special, stats

import linbayes as lb
from linbayes.posterior.pareto import smoothed_elpd
from tests.after_fit.support import MODELS, R, codes, oracle
from tests.support.rows import access_to
from tests.support.shared_data import reference, shared
from tests.support.simulation import matrices, regression

DATA = regression(rows=12, slopes=2)


def with_outlier(data, size):
    return data | {"y": data["y"] + size * (np.arange(len(data["y"])) == 3)}


def refits(data, prior, noise, rows):
    """p(y_i | y_-i) is the evidence of all the rows over that of the others."""
    everyone = np.arange(len(data["y"]))
    whole = oracle(data, prior, noise).log_evidence
    values = [whole - oracle(data, prior, noise, everyone != row).log_evidence for row in rows]
    return values + np.log(data.get("w", np.ones(len(everyone))))[rows] / 2


def log_likelihood(fit, data, nu=None):
    """Of shape (row, draw)."""
    (x, y), draws = matrices(data), np.array([fit.draws[name].ravel() for name in fit.names])
    scale = np.sqrt(draws[3] / data.get("w", np.ones(len(y)))[:, None])
    errors = stats.norm(0, scale) if nu is None else stats.t(nu, 0, scale)
    return errors.logpdf(y[:, None] - x @ draws[:3])


@pytest.mark.parametrize("outlier", [0, 30])
@pytest.mark.parametrize(("prior", "noise"), MODELS)
def test_exact_leave_one_out_equals_refits(prior, noise, outlier):
    data = with_outlier(DATA, outlier) | {"w": np.linspace(0.7, 1.5, 12)}
    got = lb.fit("y ~ x1 + x2", data, prior=prior, noise_prior=noise, weights="w").loo()
    expected = refits(data, prior, noise, np.arange(12))
    assert got.pointwise["elpd_loo"] == pytest.approx(expected, abs=1e-7)
    assert got.elpd_loo == pytest.approx(expected.sum())
    assert got.se == pytest.approx(np.sqrt(12 * expected.var(ddof=1)))


@pytest.mark.parametrize(("prior", "noise"), [MODELS[1], MODELS[3]])
def test_many_rows_share_few_nodes_and_still_equal_refits(prior, noise):
    data = with_outlier(regression(rows=600, slopes=2), 30)
    got = lb.fit("y ~ x1 + x2", data, prior=prior, noise_prior=noise).loo().pointwise["elpd_loo"]
    rows = np.argsort(got)[[0, 1, 5, 40, 300]]
    assert rows[0] == 3
    assert got[rows] == pytest.approx(refits(data, prior, noise, rows), abs=1e-7)


@pytest.mark.parametrize(("prior", "noise"), MODELS[:4])
def test_exact_waic_and_dic_equal_their_definitions_over_draws(prior, noise):
    data = regression(rows=30, slopes=2) | {"w": np.linspace(0.5, 2, 30)}
    fit = lb.fit("y ~ x1 + x2", data, prior=prior, noise_prior=noise, weights="w", iterations=40_000, seed=1)
    got, values, (x, y) = fit.loo(), log_likelihood(fit, data), matrices(data)
    lpd, variance = special.logsumexp(values, axis=1, b=1 / 40_000), values.var(axis=1)
    means = np.array([fit.summary()[name].mean for name in fit.names])
    at_mean = -2 * stats.norm(x @ means[:3], np.sqrt(means[3] / data["w"])).logpdf(y).sum()
    deviance = -2 * values.sum(axis=0)
    assert got.p_dic == pytest.approx(deviance.mean() - at_mean, abs=4 * deviance.std() / 200)
    assert got.dic - 2 * got.p_dic == pytest.approx(at_mean)
    squares = ((values - values.mean(axis=1, keepdims=True)) ** 2).sum(axis=0)
    assert got.p_waic == pytest.approx(variance.sum(), abs=4 * squares.std() / 200)
    ratios = np.exp(values - lpd[:, None]).sum(axis=0)
    assert got.elpd_waic + got.p_waic == pytest.approx(lpd.sum(), abs=4 * ratios.std() / 200)


@pytest.mark.parametrize("tail", [0.1, 0.5, 0.9])
def test_pareto_smoothing_agrees_with_arviz(tail):
    """With 3,600 draws the tail has 180, which leaves no choice of rounding."""
    values = -tail * np.random.default_rng(0).exponential(size=(6, 3600))
    weights, k = array_stats.psislw(values, r_eff=1, axis=-1)
    elpd, ours = smoothed_elpd(values.copy())
    assert ours == pytest.approx(k, abs=1e-6)
    assert elpd == pytest.approx(special.logsumexp(weights + values, axis=1), abs=1e-6)


def test_student_errors_agree_with_refits_on_a_grid():
    y = np.append(np.random.default_rng(0).normal(size=24), 9.0)
    location, log_scale = np.meshgrid(np.linspace(-3, 3, 200), np.linspace(-2.5, 2, 200))
    values = stats.t(4, location.ravel(), np.exp(log_scale.ravel())).logpdf(y[:, None])
    whole = values.sum(axis=0)
    expected = special.logsumexp(whole) - special.logsumexp(whole - values, axis=1)
    got = lb.fit("y ~ 1", {"y": y}, errors="t(4)", iterations=20_000, seed=1).loo()
    assert got.pointwise["elpd_loo"] == pytest.approx(expected, abs=0.04)
    assert got.to_dict()["method"] == "psis"
    assert not got.findings


@pytest.mark.parametrize("options", [{"errors": "t(4)"}, {"prior": "lasso"}], ids=str)
def test_waic_and_dic_from_chains_equal_their_definitions(options):
    data = DATA | {"w": np.linspace(0.5, 2, 12), "n": np.arange(12) % 3 + 1}
    fit = lb.fit("y ~ x1 + x2", data, weights="w", counts="n", iterations=4000, seed=1, **options)
    got, values = fit.loo(), log_likelihood(fit, data, 4 if "errors" in options else None)
    assert got.p_waic == pytest.approx(data["n"] @ values.var(axis=1, ddof=1))
    assert got.dic - got.p_dic == pytest.approx(-2 * data["n"] @ values.mean(axis=1))
    assert fit.posterior.deviance(access_to(fit)).dic == pytest.approx(got.dic)


def test_a_row_that_the_draws_cannot_follow_is_named():
    got = lb.fit("y ~ .", with_outlier(regression(rows=30, slopes=2), 30), prior="ridge", seed=1).loo()
    assert codes(got) == ["pareto_k"]
    assert "row 4 " in got.findings[0].message


@pytest.mark.parametrize("prior", ["flat", "normal(mean=0, sd=2)"])
def test_with_counts_one_copy_is_left_out(prior):
    counts = np.arange(12) % 4
    counted = lb.fit("y ~ x1 + x2", DATA | {"n": counts}, counts="n", prior=prior).loo()
    repeated = lb.fit("y ~ .", {name: np.repeat(v, counts) for name, v in DATA.items()}, prior=prior).loo()
    assert counted.totals() == pytest.approx(repeated.totals())


@pytest.mark.parametrize(
    "options",
    [{}, {"noise_prior": "half_cauchy(scale=1)"}, {"prior": "x1: normal(mean=0, sd=1)"}, {"errors": "t(5)"}],
)
def test_a_row_of_leverage_one_is_named_as_undefined(options):
    got = lb.fit("y ~ x1 + g", DATA | {"g": ["a"] * 6 + ["lone"] + ["a"] * 5}, seed=1, **options).loo()
    assert np.flatnonzero(np.isnan(got.pointwise["elpd_loo"])).tolist() == [6]
    assert got.elpd_loo == pytest.approx(np.nansum(got.pointwise["elpd_loo"]))
    assert got.findings[0].code == "leverage_one"
    assert "row 7," in got.findings[0].message


def test_a_proper_prior_predicts_a_level_that_occurs_once():
    data = DATA | {"x2": 1.0 * (np.arange(12) == 6)}
    got = lb.fit("y ~ .", data, prior=MODELS[3][0], noise_prior=MODELS[3][1]).loo()
    assert got.pointwise["elpd_loo"][[6]] == pytest.approx(refits(data, *MODELS[3], [6]), abs=1e-7)


@pytest.mark.parametrize("prior", ["flat", "weak"])
@pytest.mark.parametrize("count", [1, 10**9])
def test_a_unix_time_and_a_large_response_keep_their_digits(prior, count):
    near, far = (
        lb.fit(
            "y ~ t",
            {"t": 200 * DATA["x1"] + 1.7 * shift, "y": DATA["y"] + shift, "n": [count] * 12},
            prior=prior,
            counts="n",
        )
        for shift in (0, 1e9)
    )
    assert far.loo().pointwise["elpd_loo"] == pytest.approx(near.loo().pointwise["elpd_loo"], abs=1e-5)
    assert far.predict()["high"] - 1e9 == pytest.approx(near.predict()["high"], abs=1e-5)


def test_what_has_no_density_says_why():
    x = np.arange(6.0)
    with pytest.raises(lb.LinbayesError, match="is perfect"):
        lb.fit("y ~ x", {"x": x, "y": 2 * x}).loo()
    with pytest.raises(lb.LinbayesError, match="one row fewer"):
        lb.fit("y ~ x", {"x": [1, 2, 3], "y": [1, 3, 2]}).loo()
    assert codes(lb.fit("y ~ x", with_outlier({"x": x, "y": 2 * x}, 1)).loo()) == ["others_fit_perfectly"]
    priors = {"prior": "normal(mean=0, sd=5)", "noise_prior": "inverse_gamma(shape=1, scale=1)"}
    assert codes(lb.fit("y ~ .", with_outlier(DATA, 1e10), **priors).loo()) == ["others_fit_perfectly"]


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: case["formula"])
def test_influential_rows_have_the_residuals_and_leverages_of_lm(case):
    rows = (
        lb.fit(case["formula"], R["data"], weights="w" if case["weighted"] else None).loo(top=5).influential
    )
    for name in "residual", "leverage":
        assert [row[name] for row in rows] == pytest.approx([case[name][row["row"] - 1] for row in rows])
    assert sorted(rows, key=lambda row: -row["influence"]) == rows


def test_influence_is_the_divergence_from_the_posterior_without_the_row():
    """With sigma2 all but known to be 1, both posteriors of the mean are normal."""
    y = DATA["y"]
    got = (
        lb.fit("y ~ 1", DATA, noise_prior="inverse_gamma(shape=1e7, scale=1e7)").loo().pointwise["influence"]
    )
    shift = (y - y.mean()) / 11
    assert got == pytest.approx((np.log(12 / 11) + 11 / 12 - 1 + 11 * shift**2) / 2, rel=1e-3)


def test_kidiq_gives_the_published_values():
    published = reference("published/reference.json")["ros_kidiq_loo"]["published"]
    differences, formulas = published.pop("elpd_diff"), list(published)
    got = lb.compare(*formulas, data=shared("posteriordb/kidiq.csv"), prior="weak")
    for entry in got:
        for name in "elpd_loo", "se", "p_loo":
            assert getattr(entry.criteria, name) == pytest.approx(
                float(published[entry.formula][name]), abs=0.5
            )
    expected = [float(value) for value in differences["second minus third"]]
    assert [got[1].elpd_diff, got[1].se_diff] == pytest.approx(expected, abs=0.5)


def test_a_loaded_fit_takes_its_own_rows_and_no_others(tmp_path):
    fit = lb.fit("y ~ .", DATA)
    fit.save(tmp_path / "fit.linbayes")
    loaded = lb.load(tmp_path / "fit.linbayes")
    assert loaded.loo({name: values[::-1] for name, values in DATA.items()}).elpd_loo == pytest.approx(
        fit.loo().elpd_loo
    )
    for data, message in [
        (None, "data="),
        ({name: values[1:] for name, values in DATA.items()}, "11 usable rows"),
        (with_outlier(DATA, 1e-4), "other values"),
        (DATA | {"y": DATA["y"][::-1]}, "other values"),
    ]:
        with pytest.raises(lb.LinbayesError, match=message):
            loaded.loo(data, output=tmp_path / "rows.csv")
    assert not (tmp_path / "rows.csv").exists()
