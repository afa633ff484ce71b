"""Times, gaps, forecasts and residuals under AR(1) errors."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal, stats

import linbayes as lb
from tests.covariance.dense import ar1, dense, over_rho, panel

DATA = panel()


def series(rows=60, rho=0.8, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    return {
        "t": np.arange(rows) * 1.0,
        "x": x,
        "y": 1 + x + signal.lfilter([1], [1, -rho], rng.normal(size=rows)),
    }


def medians(data, errors, formula="y ~ x", **options):
    return [row.median for row in lb.fit(formula, data, errors=errors, **options).posterior.estimates(0.95)]


@pytest.mark.parametrize(
    ("times", "words"),
    [
        (pd.date_range("2001-01-01", periods=60, freq="MS"), "1 month apart"),
        (pd.date_range("2001-01-01", periods=60, freq="BME"), "1 month apart"),
        (pd.date_range("2001-01-01", periods=60, freq="QE"), "3 months apart"),
        (pd.date_range("1950-01-01", periods=60, freq="YS"), "1 year apart"),
        (pd.date_range("2001-01-01", periods=60, freq="W"), "7 days apart"),
        (pd.date_range("2001-01-01", periods=60, freq="28D"), "28 days apart"),
        (pd.date_range("2001-01-01", periods=60, freq="15min"), "15 minutes apart"),
        (np.round(1990 + np.arange(60) / 12, 3), "apart in time"),
        (1.7e9 + 5 * np.arange(60), "5 apart in time"),
    ],
)
def test_evenly_spaced_times_are_steps_in_any_units_and_order(times, words):
    data = (
        pd.DataFrame(series())
        .assign(when=times)
        .drop([5, 20, 21, 22, *range(30, 45)])
        .sample(frac=1, random_state=0)
    )
    assert medians(data, "ar1(when)") == pytest.approx(medians(data, "ar1(t)"), abs=1e-7)
    assert words in " ".join(str(lb.fit("y ~ x", data, errors="ar1(when)").summary()).split())


def test_a_missing_row_is_a_gap_and_a_subset_is_not():
    data = series()
    data["y"][[10, 11, 30]] = np.nan
    assert medians(data, "ar1") == pytest.approx(medians(data, "ar1(t)"))
    assert medians(series(), "ar1", subset="t %% 2 == 0") == pytest.approx(
        medians(series(), "ar1(t)", subset="t %% 2 == 0")
    )
    fit = lb.fit("y ~ x", data | {"firm": np.arange(60) % 2}, errors="ar1(by=firm)")
    assert "gaps_closed" in [finding.code for finding in fit.findings]


@pytest.mark.parametrize(
    "text", ["AR1(time=`the year`, by=firm)", 'ar1("the year", by="firm")', "ar1(by=firm, time=t - 1)"]
)
def test_spellings(text):
    assert medians(DATA | {"the year": DATA["t"]}, text) == pytest.approx(medians(DATA, "ar1(t, by=firm)"))


def test_a_repeated_time_names_its_rows(tmp_path):
    (tmp_path / "d.csv").write_text(
        "day,firm,y\n2020-01-02,a,1\n2020-01-01,a,\n2020-01-02,b,2\n2020-01-03,a,5\n2020-01-02,a,3\n"
    )
    with pytest.raises(
        lb.DataError, match=r"2020-01-02 is repeated in the series 'a'.*row 1 \(line 2\).*row 5 \(line 6\)"
    ):
        lb.fit("y ~ 1", tmp_path / "d.csv", errors="ar1(day, by=firm)")


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"errors": "ar1(firm)"}, "'firm' must be numbers or dates"),
        ({"errors": "ar1(0.5)"}, "should be a column"),
        ({"errors": "ar1(t, firm)"}, "Name this setting"),
        ({"errors": "ar1(year)"}, "no column 'year'"),
        ({"errors": "ar1(by=x)"}, "more than one row"),
        ({"errors": "ar1", "counts": "n"}, "no counts"),
    ],
)
def test_refusals(options, reason):
    with pytest.raises(lb.LinbayesError, match=reason):
        lb.fit("y ~ x", DATA, **options)


@pytest.mark.parametrize("rho", [-0.99, 1.0, 1.03])
def test_near_a_unit_root(rho):
    data = series(80, rho)
    truth, fit = dense(data, over_rho(data["t"], 0 * data["t"])), lb.fit("y ~ x", data, errors="ar1")
    rows, (mean, sd) = fit.posterior.estimates(0.95), truth.moments()
    assert [row.mean for row in rows] == pytest.approx(mean, abs=1e-4)
    assert [row.sd for row in rows[1:]] == pytest.approx(sd[1:], rel=1e-3)
    assert truth.cdf(0, rows[0].high) == pytest.approx(0.975, abs=1e-5)
    assert all(0 < row["leverage"] < 0.99 for row in fit.loo().influential if row["row"] > 1)
    new = fit.predict({"x": [0.0]}), fit.predict()
    assert new[1]["mean"] == pytest.approx(mean[0] + mean[1] * data["x"], abs=0.05 * sd[2] ** 0.5)
    assert np.isfinite(new[0]["sd"]).all() and np.isnan(new[1]["sd"]).all() == (rho > 0)
    assert np.isnan(rows[0].sd) == (rho > 0) == ("no_moments" in [finding.code for finding in fit.findings])


def test_a_long_random_walk_far_from_zero_keeps_its_digits():
    data = series(100_000, 1.0)
    changes = np.diff(data["x"]), np.diff(data["y"])
    _, slope, sigma2, rho = medians({"x": data["x"] + 1e6, "y": data["y"] + 1e9}, "ar1")
    assert slope == pytest.approx(changes[0] @ changes[1] / (changes[0] @ changes[0]), abs=1e-5)
    assert sigma2 == pytest.approx(np.var(changes[1] - slope * changes[0]), rel=1e-3)
    assert 0.9998 < rho < 1


def test_forecasts_are_the_conditional_normal_of_the_whole_covariance():
    fit = lb.fit("y ~ x", DATA, errors="ar1(t, by=firm)", weights="w", prior="weak", seed=1)
    last = DATA["t"][DATA["firm"] == "p"].max()
    new = {
        "t": last + np.array([3, 1, 2, 1]),
        "firm": np.array(list("pppz")),
        "x": np.arange(4.0),
        "w": np.full(4, 2.0),
    }
    both, means, covariances = {name: np.append(DATA[name], new[name]) for name in new}, [], []
    used = fit.posterior.predictor(0.95).sample
    for (a, b), v, rho in zip(used.coefficients, used.variance, used.others["rho"], strict=True):
        whole = v * ar1(rho, both["t"], both["firm"]) / np.sqrt(np.outer(both["w"], both["w"]))
        gain = np.linalg.solve(whole[:-4, :-4], whole[:-4, -4:]).T
        means.append(a + b * new["x"] + gain @ (DATA["y"] - a - b * DATA["x"]))
        covariances.append(whole[-4:, -4:] - gain @ whole[:-4, -4:])
    prediction, sds = fit.predict(new, draws=20_000), np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    assert prediction["mean"] == pytest.approx(np.mean(means, axis=0))
    assert stats.norm.cdf(prediction["high"], means, sds).mean(axis=0) == pytest.approx(
        [0.975] * 4, abs=0.005
    )
    expected = np.mean(covariances, axis=0) + np.cov(np.transpose(means))
    assert prediction["sd"] == pytest.approx(np.sqrt(np.diag(expected)), rel=1e-3)
    assert np.cov(prediction.draws.T)[:3, :3] == pytest.approx(expected[:3, :3], rel=0.08)
    assert prediction.draws.mean(axis=0) == pytest.approx(prediction["mean"], abs=0.06)


@pytest.mark.parametrize("by", ["", "by=firm"])
def test_without_times_new_rows_are_the_next_steps(by):
    data = series() | {"firm": np.repeat(["p", "q"], 30)}
    new = {"x": np.zeros(3000), "firm": np.tile(["p", "q"], 1500)}
    new["t"] = np.tile([30, 60], 1500) + np.arange(3000) // 2 if by else 60 + np.arange(3000)
    fits = (
        lb.fit("y ~ x", data, errors=errors, seed=1, iterations=200)
        for errors in (f"ar1({by})", f"ar1(t, {by})".replace(", )", ")"))
    )
    counted, timed = (fit.predict(new)["mean"] for fit in fits)
    assert counted == pytest.approx(timed) and abs(timed[0] - timed[-2]) > 0.1


def test_residuals_are_innovations_and_the_deviance_is_joint(tmp_path):
    data = series(3000)
    order = np.random.default_rng(0).permutation(3000)
    fit = lb.fit("y ~ x", {name: values[order] for name, values in data.items()}, errors="ar1(t)", seed=1)
    a, b, v, rho = fit.posterior.draws.mean(axis=(1, 2))
    errors, loo = data["y"] - a - b * data["x"], fit.loo()
    innovations = np.append(errors[0] * np.sqrt(1 - rho**2), errors[1:] - rho * errors[:-1]) / np.sqrt(v)
    assert [row["residual"] for row in loo.influential] == pytest.approx(
        innovations[order][[row["row"] - 1 for row in loo.influential]], abs=0.02
    )
    at_mean = np.sum(innovations**2) + 3000 * np.log(2 * np.pi * v) - np.log(1 - rho**2)
    assert loo.dic == pytest.approx(at_mean + 2 * 4, abs=0.6)


def test_a_saved_fit_forecasts_and_knows_the_order_of_its_rows(tmp_path):
    data, new = series(), {"x": [0.0, 1.0]}
    (fit := lb.fit("y ~ x", data, errors="ar1", seed=1)).save(tmp_path / "fit.linbayes")
    loaded = lb.load(tmp_path / "fit.linbayes")
    assert loaded.predict(new).to_dict() == fit.predict(new).to_dict()
    assert loaded.loo(data).elpd_loo == fit.loo().elpd_loo
    with pytest.raises(lb.DataError, match="another order"):
        loaded.loo(pd.DataFrame(data).sort_values("x"))
    with pytest.raises(lb.LinbayesError, match="cannot be updated"):
        loaded.update(series(seed=1))


@pytest.mark.parametrize(("y", "rho"), [(np.repeat([1.0, 4, 2], 4), "1"), (np.tile([1.0, -1], 6), "-1")])
def test_errors_that_follow_each_other_exactly_are_refused(y, rho):
    with pytest.raises(lb.DataError, match=f"With rho = {rho} each error"):
        lb.fit("y ~ 1", {"y": y, "firm": np.repeat([1, 2, 3], 4)}, errors="ar1(by=firm)")


def test_a_series_may_run_across_files(tmp_path):
    data = pd.DataFrame(series())
    for part in range(3):
        data[20 * part : 20 * part + 20].to_parquet(tmp_path / f"{part}.parquet", index=False)
    whole, parts = (lb.fit("y ~ x", source, errors="ar1", seed=1) for source in (data, tmp_path))
    assert parts.loo().pointwise["elpd_loo"] == pytest.approx(whole.loo().pointwise["elpd_loo"], abs=1e-5)
    assert whole.predict(tmp_path)["mean"] == pytest.approx(whole.predict(data)["mean"])


@pytest.mark.parametrize(
    "times",
    [pd.date_range("2020-02-01", periods=120, tz="Europe/London"), np.round(2000 + np.arange(120) / 12, 2)],
)
def test_nearly_even_times_keep_a_negative_rho(times):
    data = pd.DataFrame(series(120, -0.7)).assign(when=times)
    assert medians(data, "ar1(when)") == pytest.approx(medians(data, "ar1(t)"), abs=1e-7)


def test_uneven_times_refuse_errors_that_alternate_but_not_those_that_fitting_opposes():
    uneven = {"t": np.random.default_rng(1).uniform(0.5, 1.5, 120).cumsum(), "firm": np.arange(120) // 2}
    with pytest.raises(lb.DataError, match=r"negatively correlated.*unevenly spaced"):
        medians(series(120, -0.7) | uneven, "ar1(t)")
    assert medians(series(120, 0.0) | uneven, "ar1(t, by=firm)", "y ~ factor(firm)")[-1] > 0


@pytest.mark.parametrize(("frequency", "spelling"), [("MS", "%Y%m"), ("D", "%Y%m%d")])
def test_dates_run_together_as_numbers_are_refused(frequency, spelling):
    times = pd.date_range("2000-01-01", periods=60, freq=frequency).strftime(spelling).astype(int).to_numpy()
    with pytest.raises(lb.DataError, match=f"dates run together, such as {times[0]}"):
        medians(series() | {"t": times}, "ar1(t)")
    assert medians(series() | {"t": times[0] + np.arange(60)}, "ar1(t)") == pytest.approx(
        medians(series(), "ar1")
    )


def test_new_rows_that_may_be_the_fitted_ones_are_remarked():
    untimed, timed = (lb.fit("y ~ x", series(), errors=errors, seed=1) for errors in ("ar1", "ar1(t)"))
    assert [finding.code for finding in untimed.predict(series()).findings] == ["rows_taken_as_future"]
    assert not (
        untimed.predict().findings or untimed.predict(series(5)).findings or timed.predict(series()).findings
    )
