from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy import stats

import linbayes as lb
from tests.after_fit.support import MODELS, R, codes, oracle
from tests.support.simulation import matrices, regression

DATA = regression(rows=15, slopes=2)
NEW = {"x1": np.array([0.0, 4.0, -9.0]), "x2": np.array([1.0, -2.0, 7.0]), "w": np.array([1.0, 4.0, 0.3])}
NEW_X = matrices(NEW | {"y": np.zeros(3)})[0]
ENDS = ("mean", "mean_low", "mean_high", "low", "high")


def table(prediction, names=ENDS):
    return np.column_stack([prediction[name] for name in names])


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: case["formula"])
def test_the_flat_prior_gives_the_intervals_of_predict_lm(case):
    fit = lb.fit(case["formula"], R["data"], weights="w" if case["weighted"] else None)
    expected = np.column_stack([case["confidence"], np.array(case["prediction"])[:, 1:]])
    assert table(fit.predict(R["new"], level=0.9)) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(("prior", "noise"), MODELS)
def test_exact_intervals_hold_their_level_under_the_oracle(prior, noise):
    data = DATA | {"w": np.linspace(0.5, 2, 15)}
    got = lb.fit("y ~ x1 + x2", data, prior=prior, noise_prior=noise, weights="w").predict(NEW, 0.8)
    slow = oracle(data, prior, noise)
    for row, (x, weight) in enumerate(zip(NEW_X, NEW["w"], strict=True)):
        inner = slow.combination(x)
        outer = stats.norm(inner.mean(), np.sqrt(inner.var() + np.exp(slow.u) / weight))
        shares = [
            slow.weights @ parts.cdf(got[name][row])
            for parts, name in zip((inner, inner, outer, outer), ENDS[1:], strict=True)
        ]
        assert shares == pytest.approx([0.1, 0.9, 0.1, 0.9], abs=1e-7)
        mean = slow.weights @ inner.mean()
        assert got["mean"][row] == pytest.approx(mean, rel=1e-8)
        assert got["sd"][row] ** 2 == pytest.approx(slow.weights @ outer.moment(2) - mean**2, rel=1e-6)


@pytest.mark.parametrize("options", [{"errors": "t(4)"}, {"errors": "t"}, {"prior": "horseshoe"}], ids=str)
def test_intervals_from_draws_hold_their_level_over_those_draws(options):
    data = DATA | {"w": np.linspace(0.5, 2, 15)}
    fit = lb.fit("y ~ x1 + x2", data, weights="w", seed=1, iterations=8000, **options)
    got, draws = fit.predict(NEW), {name: fit.draws[name].ravel() for name in fit.names}
    means = NEW_X @ np.array([draws[name] for name in fit.names[:3]])
    nu = draws.get("nu", 4 if "errors" in options else 1e9)
    new = stats.t(nu, means, np.sqrt(draws["sigma2"] / NEW["w"][:, None]))
    assert got["mean"] == pytest.approx(means.mean(axis=1))
    medians = fit.predict(NEW, original_units=True)["median"]
    assert medians == pytest.approx(np.median(means, axis=1), rel=1e-5)
    for end, share in ("low", 0.025), ("high", 0.975):
        assert (means < got[f"mean_{end}"][:, None]).mean(axis=1) == pytest.approx(share, abs=2e-4)
        # Four standard errors of a share among 8,000 simulated observations.
        assert new.cdf(got[end][:, None]).mean(axis=1) == pytest.approx(share, abs=0.007)


def test_intervals_cover_as_often_as_they_say():
    """Parameters come from the prior, and the rows are so few that plugging in estimates would cover 80%."""
    rng, runs, covered = np.random.default_rng(0), 400, np.zeros(2)
    for _ in range(runs):
        x, beta, sigma = rng.normal(size=25), rng.normal(size=2), rng.gamma(2) ** -0.5
        mean = beta[0] + beta[1] * x
        y = mean + sigma * rng.normal(size=25)
        priors = {"prior": lb.Normal(mean=0, sd=1), "noise_prior": lb.InverseGamma(shape=2, scale=1)}
        got = lb.fit("y ~ x", {"x": x[:5], "y": y[:5]}, **priors).predict({"x": x[5:]})
        covered[0] += np.mean((got["low"] < y[5:]) & (y[5:] < got["high"])) / runs
        covered[1] += np.mean((got["mean_low"] < mean[5:]) & (mean[5:] < got["mean_high"])) / runs
    # A run's share has an SD of about 0.1 for new observations, and 0.17 for means.
    assert (np.abs(covered - 0.95) < 4 * np.array([0.1, 0.17]) / runs**0.5).all()


def test_one_row_alone_after_saving_is_its_fitted_value(tmp_path):
    fit = lb.fit("log(y) ~ poly(x, 3) + scale(z) * g", R["data"])
    fit.save(tmp_path / "fit.linbayes")
    alone = lb.load(tmp_path / "fit.linbayes").predict({name: R["data"][name][7] for name in "xzg"})
    assert table(alone) == pytest.approx(table(fit.predict())[7:8], rel=1e-12)


def test_a_missing_covariate_leaves_a_gap_and_a_missing_response_is_filled_in():
    data = {"x": [1, 2, None, 4, 5, 6], "y": [1.1, 1.9, 3, None, 5.1, 5.9]}
    got = lb.fit("y ~ x", data).predict(draws=3)
    slope, intercept = np.polyfit([1, 2, 5, 6], [1.1, 1.9, 5.1, 5.9], 1)
    assert got["mean"] == pytest.approx(intercept + slope * np.array(data["x"], float), nan_ok=True)
    assert np.isnan(got.draws).all(axis=0).tolist() == [False, False, True, False, False, False]
    assert got.to_dict()["predictions"][2]["low"] is None
    assert codes(got) == ["rows_without_prediction"]


def test_a_new_row_has_the_typical_weight_unless_it_gives_one():
    fit, typical = lb.fit("y ~ x", R["data"], weights="w"), np.exp(np.log(R["data"]["w"]).mean())
    given, without = fit.predict({"x": 9, "w": [typical, None, 4 * typical]}), fit.predict({"x": 9})
    assert given["high"][:2] == pytest.approx(without["high"][0])
    assert given["high"][2] < given["high"][0]
    assert codes(given) == codes(without) == ["typical_weight"]
    assert not fit.predict({"x": 9, "w": 1}).findings


def test_intervals_cover_when_the_weights_add_up_to_one():
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=4400), rng.uniform(0.5, 2, 4400)
    y = x + rng.normal(size=4400) / np.sqrt(w)
    fit = lb.fit("y ~ x", {"x": x[:400], "y": y[:400], "w": w[:400] / w[:400].sum()}, weights="w")
    got = fit.predict({"x": x[400:]})
    assert 0.92 < np.mean((got["low"] < y[400:]) & (y[400:] < got["high"])) < 0.97


def test_a_matrix_holds_the_covariates_in_the_order_of_the_formula():
    rng = np.random.default_rng(0)
    data = dict(zip(["V3", "V1", "V2"], (matrix := rng.normal(size=(30, 3))).T, strict=True))
    fit = lb.fit("y ~ .", data | {"y": matrix @ [1.0, 10, 100] + rng.normal(size=30)})
    assert fit.predict(matrix)["mean"] == pytest.approx(fit.predict(data)["mean"])


def test_own_rows_that_have_changed_are_noticed():
    x, y = np.random.default_rng(0).normal(size=(2, 30))
    fit = lb.fit_arrays(x, y)
    x[3] += 1
    with pytest.raises(lb.DataError, match="changed since the fit"):
        fit.predict()


def test_an_empty_row_keeps_its_place_and_the_file_has_the_inputs(tmp_path):
    (tmp_path / "new.csv").write_text("id,x,mean\n007,1,a\n,,\n\n009,3,=b\n")
    fit = lb.fit("y ~ x", R["data"])
    fit.predict(tmp_path / "new.csv", output=tmp_path / "out.csv")
    out = pl.read_csv(tmp_path / "out.csv", infer_schema=False)
    assert out.columns[:5] == ["row", "id", "x", "mean_input", "mean"]
    assert out["id"].to_list() == ["007", None, None, "009"]
    assert out["mean_input"][3] == "'=b"
    assert float(out["mean"][3]) == pytest.approx(fit.predict({"x": 3})["mean"][0])


def test_counts_predict_as_the_repeated_rows_do():
    counts = np.arange(15) % 3 + 1
    repeated = lb.fit("y ~ x1", {name: np.repeat(values, counts) for name, values in DATA.items()})
    counted = lb.fit("y ~ x1", DATA | {"n": counts}, counts="n")
    assert table(counted.predict(NEW)) == pytest.approx(table(repeated.predict(NEW)))


@pytest.mark.parametrize(
    ("response", "back"),
    [("log(y)", np.exp), ("I(-log10(y + 2))", lambda z: 10**-z - 2), ("sqrt(y)", np.square)],
)
def test_original_units_carry_the_quantiles_over(response, back):
    fit = lb.fit(f"{response} ~ x + z", R["data"])
    plain, got = back(table(fit.predict(R["new"]))), fit.predict(R["new"], original_units=True)
    assert got["median"] == pytest.approx(plain[:, 0])
    assert table(got, ("median_low", "median_high")) == pytest.approx(np.sort(plain[:, 1:3]))
    assert table(got, ("low", "high")) == pytest.approx(np.sort(plain[:, 3:]))
    assert "sd" not in got.to_polars().columns and np.all(got["mean"] > got["median"])


def test_a_response_with_no_original_units_says_so():
    with pytest.raises(lb.LinbayesError, match="no original units"):
        lb.fit("I(y / z) ~ x", R["data"]).predict(original_units=True)


def test_draws_follow_the_predictive_distribution_and_share_their_parameters():
    data = DATA | {"w": np.ones(15)}
    fit = lb.fit("y ~ x1 + x2 + offset(2 * x1)", data, weights="w", seed=1)
    got, (x, _) = fit.predict(NEW, draws=20_000), matrices(DATA)
    for row in range(3):
        scale = (got["high"][row] - got["mean"][row]) / stats.t(12).ppf(0.975)
        assert stats.kstest(got.draws[:, row], stats.t(12, got["mean"][row], scale).cdf).pvalue > 0.001
    covariance = NEW_X @ np.linalg.solve(x.T @ x, NEW_X.T) + np.diag(1 / NEW["w"])
    spread = np.sqrt(np.diag(covariance))
    assert np.corrcoef(got.draws.T) == pytest.approx(covariance / np.outer(spread, spread), abs=0.03)
    assert (fit.predict(NEW, draws=5).draws == fit.predict(NEW, draws=5).draws).all()
    assert (fit.predict(NEW, draws=5).draws != fit.predict(NEW, draws=5, seed=2).draws).all()


def test_a_row_that_breaks_an_alias_gets_no_prediction():
    fit = lb.fit("y ~ x1 + twice", DATA | {"twice": 2 * DATA["x1"]})
    got = fit.predict({"x1": [1, 1], "twice": [2, 3]})
    assert got["mean"] == pytest.approx(
        [lb.fit("y ~ x1", DATA).predict({"x1": 1})["mean"][0], np.nan], nan_ok=True
    )
    assert codes(got) == ["not_estimable"]


def test_a_perfect_fit_predicts_points():
    got = lb.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [3, 5, 7, 9]}).predict({"x": 10})
    assert table(got) == pytest.approx(np.full((1, 5), 21))


def test_a_single_date_stands_for_all_rows():
    fit = lb.fit("y ~ day", {"day": [date(2020, 1, day) for day in (1, 2, 3, 4)], "y": [1, 2, 3, 4]})
    assert fit.predict({"day": date(2020, 1, 20)})["mean"] == pytest.approx([20])


def test_a_matrix_stands_for_the_covariates():
    fit = lb.fit_arrays(*matrices(DATA))
    assert table(fit.predict(NEW_X)) == pytest.approx(table(lb.fit("y ~ .", DATA).predict(NEW)))


def test_no_rows_give_no_predictions():
    got = lb.fit("y ~ x1", DATA).predict(pl.DataFrame(schema={"x1": pl.Float64}))
    assert len(got) == got.to_polars().height == 0
    assert "Predictions of y" in repr(got)


@pytest.mark.parametrize(
    ("new", "options", "message"),
    [
        ({"g": "a"}, {}, "needs the column 'x'"),
        ({"x": "tall", "g": "a"}, {}, "tall"),
        (np.ones((2, 3)), {}, "3 columns"),
        (None, {"level": 95}, "level"),
        (None, {"draws": -1}, "draws"),
        (None, {"draws": 10**9}, "limit"),
    ],
)
def test_bad_input_is_named(new, options, message):
    with pytest.raises(lb.LinbayesError, match=message):
        lb.fit("y ~ x + g", R["data"]).predict(new, **options)


@pytest.mark.parametrize("response", ["(y - 5)^2", "1 / (y - 5.5)", "(y - 20)^3", "log(y / 5)^2"])
def test_a_power_of_negative_values_has_no_original_units(response, tmp_path):
    data = {"y": [1, 3, 2, 6, 8, 7, 9], "x": range(7)}
    lb.fit(f"{response} ~ x", data).save(tmp_path / "fit")
    with pytest.raises(lb.LinbayesError, match="no original units"):
        lb.load(tmp_path / "fit").predict(data, original_units=True)


def test_a_missing_column_is_named_without_an_empty_offer():
    with pytest.raises(lb.DataError, match=r"needs the column 'x2', which is not in the data\.$"):
        lb.fit("y ~ x1 + x2", regression(rows=20, slopes=2)).predict({"x1": 1})
