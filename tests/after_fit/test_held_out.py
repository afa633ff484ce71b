"""Scores on held-out rows, means in original units, far rows, typed values and residuals."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import integrate, stats

import linbayes as lb
from linbayes.cli.main import run


def rows(size, seed):
    rng = np.random.default_rng(seed)
    x, w, g = rng.normal(size=size), rng.uniform(0.5, 2, size), rng.integers(0, 12, size)
    z = 1 + 0.5 * x + 0.6 * np.sin(3.0 * g) + 0.5 * rng.normal(size=size)
    return pl.DataFrame({"x": x, "w": w, "g": [f"g{k}" for k in g], "z": z, "y": np.exp(z)})


TRAIN, TEST = rows(80, 1), rows(50, 2)


def codes(result):
    return [finding.code for finding in result.findings]


def test_the_flat_prior_scores_as_students_t_even_for_a_wild_row():
    test = TEST.with_columns(z=pl.when(pl.int_range(50) == 0).then(500.0).otherwise("z"))
    X, new = (np.column_stack([np.ones(len(each)), each["x"]]) for each in (TRAIN, test))
    w, z = TRAIN["w"].to_numpy(), TRAIN["z"].to_numpy()
    inverse = np.linalg.inv(X.T * w @ X)
    beta = inverse @ X.T @ (w * z)
    variances = w @ (z - X @ beta) ** 2 / 78 * (1 / test["w"].to_numpy() + np.diag(new @ inverse @ new.T))
    t, seen = stats.t(78, new @ beta, np.sqrt(variances)), test["z"].to_numpy()
    score = lb.fit("z ~ x", TRAIN, weights="w").score(test, 0.8)
    assert score.log_score == pytest.approx(t.logpdf(seen).mean(), rel=1e-9)
    assert score.rmse == pytest.approx(np.sqrt(np.mean((seen - new @ beta) ** 2)))
    assert score.coverage == pytest.approx(np.mean(np.abs(t.cdf(seen) - 0.5) < 0.4))


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        ("x", {"prior": "normal(mean=0, sd=0.1)"}),
        ("x", {"noise_prior": "half_normal(scale=1)"}),
        ("x | g", {}),
        ("x + (1 | g)", {}),
        ("x + offset(w)", {"errors": "t"}),
        ("x", {"sigma_by": "x"}),
        ("x", {"errors": "ar1"}),
    ],
)
def test_the_scored_density_holds_the_level_within_the_predicted_interval(terms, options):
    fit = lb.fit(f"z ~ {terms}", TRAIN, seed=1, checks=False, **options)
    row = {"x": 1.5, "w": 1.0, "g": "new" if "(1" in terms else "g3"}
    ends = fit.predict(row, 0.8)
    density = np.vectorize(lambda z: np.exp(fit.score(row | {"z": z}).log_score))
    mass = integrate.fixed_quad(density, ends["low"][0], ends["high"][0], n=6)[0]
    assert mass == pytest.approx(0.8, abs=0.01 if fit.posterior.predictor(0.8).draws else 1e-5)


def test_a_censored_row_scores_its_chance():
    fit = lb.fit("z ~ x", TRAIN, censored_below=0.5, seed=1)
    mean, sigma = fit.draws["Intercept"] - fit.draws["x"], np.sqrt(fit.draws["sigma2"])
    chance = stats.norm.cdf(0.5, mean, sigma).mean()
    assert fit.score({"x": -1, "z": 0.2}).log_score == pytest.approx(np.log(chance), abs=0.01)


def test_quantiles_and_robust_fits_score_only_what_they_predict():
    fit = lb.fit("z ~ x", TRAIN, quantile=0.8)
    errors = TEST["z"].to_numpy() - fit.predict(TEST)["mean"]
    assert fit.score(TEST)["check_loss"] == pytest.approx(np.maximum(0.8 * errors, -0.2 * errors).mean())
    robust = lb.fit("z ~ x", TRAIN, robust=True).score(TEST)
    assert robust.log_score is None and robust.rmse > 0 and "means_only" in codes(robust)


def test_a_score_counts_copies_leaves_out_gaps_and_changes_units():
    fit = lb.fit("log(y) ~ x", TRAIN.with_columns(n=1), counts="n")
    counted = fit.score({"x": [0, 1, None, 2], "y": [2, 3, 4, None], "n": [1, 2, 1, 1]})
    copied = {"x": [0, 1, 1], "y": [2, 3, 3]}
    assert (counted.rows, counted.log_score) == (3, pytest.approx(fit.score(copied).log_score))
    assert {"rows_without_prediction", "rows_without_response"} <= set(codes(counted))
    original = fit.score(copied, original_units=True)
    assert original.log_score == pytest.approx(counted.log_score - np.log([2, 3, 3]).mean())
    with pytest.raises(lb.LinbayesError, match="needs the response's column 'y'"):
        fit.score({"x": 1})
    with pytest.raises(lb.LinbayesError, match="has both a response and a prediction"):
        fit.score({"x": [1.0], "y": [np.nan]})


def test_the_mean_in_original_units_holds_for_skewed_errors_and_is_saved(tmp_path):
    rng = np.random.default_rng(3)
    x = rng.normal(size=20_000)
    fit = lb.fit("log(y) ~ x", {"x": x, "y": np.exp(x) * rng.exponential(size=len(x))}, checks=False)
    fit.save(tmp_path / "fit")
    for each in fit, lb.load(tmp_path / "fit"):
        found = each.predict({"x": 1}, original_units=True)
        # The formula for normal errors would give 28% more.
        assert found["mean"][0] == pytest.approx(np.e, rel=0.03)
        smeared = found["median"] * np.exp(fit.residuals()).mean()
        assert found["mean"] == pytest.approx(smeared, rel=1e-3)
        assert found["mean_low"] < found["mean"] < found["mean_high"]


def test_the_mean_of_a_new_group_includes_the_spread_between_groups():
    fit = lb.fit("log(y) ~ x + (1 | g)", TRAIN, seed=1)
    found = fit.predict({"x": 0, "g": ["g1", "new"]}, original_units=True)
    known, new = found["mean"] / found["median"]
    assert new / known == pytest.approx(np.exp(fit.draws["sd(Intercept | g)"].mean() ** 2 / 2), rel=0.01)


def test_far_rows_are_named_from_a_saved_fit_and_ordinary_ones_are_not(tmp_path):
    rng = np.random.default_rng(4)
    data = pl.DataFrame(
        {"quality": rng.integers(1, 11, 600), "area": rng.lognormal(size=600), "y": rng.normal(size=600)}
    )
    lb.fit("y ~ poly(quality, 2) + area", data[:200]).update(data[200:300]).save(tmp_path / "fit")
    fit = lb.load(tmp_path / "fit")
    assert not fit.predict(data[300:]).findings
    far, _ = fit.predict({"quality": [None, 11, 60], "area": 1}).findings
    assert "'quality' is 60 in row 3, far outside its fitted range of 1 to 10" in far.message


def test_a_prediction_says_when_an_assumption_is_broken():
    assert "assumption_in_doubt" in codes(lb.fit("z ~ x", rows(300, 5)).predict({"x": 0}))


def test_the_command_takes_a_grid_of_values_and_scores_a_file(tmp_path, capsys):
    fit, saved = lb.fit("z ~ x + g", TRAIN), str(tmp_path / "fit")
    fit.save(saved)
    assert run(["predict", saved, "--at", "x=-1,2.5", "--at", "g=g1", "--at", "g=g2", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)["predictions"]
    grid = {"x": [-1, -1, 2.5, 2.5], "g": ["g1", "g2"] * 2}
    assert {name: [row[name] for row in printed] for name in grid} == grid
    assert [row["mean"] for row in printed] == pytest.approx(fit.predict(grid)["mean"])
    assert run(["predict", saved, "--at", "x=1"]) == 2
    assert "also needs a value of 'g'" in capsys.readouterr().err
    TEST.write_csv(tmp_path / "test.csv")
    assert run(["score", saved, str(tmp_path / "test.csv"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["log_score"] == pytest.approx(fit.score(TEST).log_score)


def test_residuals_line_up_with_the_rows_of_the_data():
    x, z = TRAIN["x"].to_numpy().copy(), TRAIN["z"].to_numpy()
    x[5] = np.nan
    fit, used = lb.fit("z ~ x", {"x": x, "z": z}, subset="x < 1"), x < 1
    line = np.where(used, np.polyval(np.polyfit(x[used], z[used], 1), x), np.nan)
    np.testing.assert_allclose(fit.fitted(), line)
    np.testing.assert_allclose(fit.residuals(), z - line)


@pytest.mark.parametrize("options", [{"errors": "t"}, {"prior": "horseshoe"}])
def test_quick_quantiles_agree_with_ordering_all_the_draws(options):
    fit, new = lb.fit("z ~ x + w", rows(300, 6), seed=1, checks=False, **options), rows(200, 7)
    new = new.with_columns(x=pl.col("x") ** 3)
    sample, found = fit.posterior.thinned(8000), fit.predict(new)
    means = np.column_stack([np.ones(200), new["x"], new["w"]]) @ sample.coefficients.T
    ends = np.array([found["mean_low"], found["mean_high"]])
    # The Monte Carlo SE of such a quantile of 8,000 independent draws is 0.03 SD.
    assert np.abs((ends - np.quantile(means, [0.025, 0.975], axis=1)) / means.std(axis=1)).mean() < 0.015
    errors = stats.t(sample.others["nu"]) if "errors" in options else stats.norm()
    below = errors.cdf((found["high"][:40, None] - means[:40]) / np.sqrt(sample.variance)).mean(axis=1)
    assert below == pytest.approx(0.975, abs=0.002)
