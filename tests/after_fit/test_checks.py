from datetime import date, timedelta

import numpy as np
import pytest
from scipy import stats

import linbayes as lb
from linbayes.results import checks
from linbayes.results.residual_sample import residual_sample
from tests.after_fit.support import R
from tests.support.rows import access_to

DATA = {name: np.array(values) for name, values in R["data"].items()}
KINDS = ("residuals", "qq", "predictive", "influence")


def seen(fit):
    return residual_sample(fit.posterior, access_to(fit))


def lines(figure):
    return {line.get_label(): line.get_xydata() for line in figure.axes[0].lines}


def test_the_residual_and_quantile_plots_draw_the_residuals_of_lm():
    case = R["cases"][2]
    fit = lb.fit(case["formula"], DATA, weights="w")
    dots = fit.plot("residuals").axes[0].lines[0].get_xydata()
    assert dots == pytest.approx(np.column_stack([fit.predict()["mean"], case["residual"]]))
    dots = fit.plot("qq").axes[0].lines[1].get_xydata()
    expected = stats.norm.ppf((np.arange(30) + 0.5) / 30)
    assert dots == pytest.approx(np.column_stack([expected, np.sort(case["residual"])]))


def test_the_trend_shows_a_missing_square_and_a_growing_spread():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(-1, 1, 5000), rng.normal(size=5000)
    right, bent, funnel = (
        checks.residual_trend(seen(lb.fit("y ~ x", {"x": x, "y": 5 * x + rest})).points, robust=False)
        for rest in (noise, noise + 2 * x**2, noise * (1.5 + x))
    )
    assert np.abs(right.mean).max() < 0.15 and np.abs(right.sd - 1).max() < 0.15
    assert min(bent.mean[[0, -1]]) > 0.5 and bent.mean[50] < -0.3
    assert funnel.sd[-1] > 3 * funnel.sd[0]


def test_replicates_match_a_right_model_and_not_a_skewed_response():
    rng = np.random.default_rng(0)
    x, w, noise = rng.normal(size=1000), rng.uniform(0.2, 5, 1000), rng.normal(size=1000)

    def is_odd_one_out(errors):
        data = {"x": x, "w": w, "y": 10 + x + errors / np.sqrt(w)}
        fit = lb.fit("y ~ offset(x + 3)", data, weights="w", seed=1)
        record = checks.replicates(fit.posterior, seen(fit))
        assert np.trapezoid(record.observed, record.points) == pytest.approx(1, abs=0.01)
        gaps = np.abs(np.vstack([record.observed, record.replicated]) - record.replicated.mean(axis=0))
        return gaps.sum(axis=1).argmax() == 0

    assert not is_odd_one_out(noise)
    assert is_odd_one_out(np.exp(noise))


def test_the_influence_plot_ranks_rows_as_leave_one_out_does():
    fit = lb.fit("log(wage) ~ education + region", lb.example_data(), prior="weak")
    labels = [label.get_text() for label in fit.plot("influence").axes[1].get_yticklabels()]
    assert labels == [f"Row {row['row']}" for row in fit.loo().influential]


def test_an_effect_goes_through_squares_and_interactions():
    fit = lb.fit("y ~ x * g + I(x^2) + z", DATA)
    figure, mean = fit.plot("effect", variable="x", level=0.8), {n: fit.summary()[n].mean for n in fit.names}
    x, y = lines(figure)["g = b"].T
    z = np.sort(DATA["z"])[14]
    slope = mean["x"] + mean["x:g[b]"]
    assert y == pytest.approx(
        mean["Intercept"] + mean["g[b]"] + slope * x + mean["I(x^2)"] * x**2 + mean["z"] * z
    )
    assert x[[0, -1]].tolist() == [DATA["x"].min(), DATA["x"].max()]
    band, ends = (
        figure.axes[0].collections[1].get_paths()[0].vertices,
        fit.predict({"x": x, "g": "b", "z": z}, 0.8),
    )
    assert [band[:, 1].min(), band[:, 1].max()] == pytest.approx(
        [ends["mean_low"].min(), ends["mean_high"].max()]
    )


def test_the_effect_of_a_factor_has_a_point_for_each_level():
    (axes,) = lb.fit("y ~ g", DATA).plot("effect").axes
    assert [label.get_text() for label in axes.get_xticklabels()] == ["a", "b", "c"]
    assert axes.lines[0].get_ydata() == pytest.approx(
        [DATA["y"][DATA["g"] == level].mean() for level in "abc"]
    )


def test_a_rare_dummy_counts_as_two_levels():
    fit = lb.fit("y ~ x * d", DATA | {"d": 1 * (np.arange(30) < 2)})
    assert {"d = 0", "d = 1"} <= set(lines(fit.plot("effect", variable="x")))
    assert [label.get_text() for label in fit.plot("effect", variable="d").axes[0].get_xticklabels()] == [
        "0",
        "1",
    ]


@pytest.mark.parametrize(("variable", "message"), [(None, "Say which"), ("zz", "Did you mean 'z'")])
def test_an_effect_needs_a_variable_of_the_model(variable, message):
    with pytest.raises(lb.LinbayesError, match=message):
        lb.fit("y ~ x + z", DATA).plot("effect", variable=variable)


def test_a_sample_of_many_rows_keeps_the_extremes_and_the_distribution(monkeypatch):
    monkeypatch.setattr("linbayes.results.residual_sample._POINTS", 5000)
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 100_000))
    y[77_776] = 12
    fit = lb.fit("y ~ x", {"x": x, "y": y})
    sample = seen(fit)
    assert len(sample.points["row"]) < 10_000
    assert sample.points["stands_for"].sum() == pytest.approx(100_000, rel=0.02)
    assert checks.most_influential(fit.posterior, sample, 1)["row"].tolist() == [77_777]
    record = checks.residual_quantiles(fit.posterior, sample, 0.95)
    assert record.rows[-1] == 77_777
    inner = np.abs(record.expected) < 3
    assert record.observed[inner] == pytest.approx(record.expected[inner], abs=0.1)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ day + flag * C(n) + offset(z)", {"errors": "t", "weights": "w", "counts": "n"}),
        ("y ~ `$x^$` * z + lone", {"prior": "lasso"}),
        ("y ~ lone + z", {}),
    ],
)
def test_every_check_of_a_loaded_fit_draws(formula, options, tmp_path):
    rows = np.arange(30)
    days = [date(2020, 1, 1) + timedelta(int(row) * 9) for row in rows]
    data = DATA | {
        "day": days,
        "flag": rows % 2 == 0,
        "n": rows % 3 + 1,
        "$x^$": DATA["x"],
        "lone": rows == 4,
    }
    lb.fit(formula, data, seed=1, **options).save(tmp_path / "fit.linbayes")
    fit = lb.load(tmp_path / "fit.linbayes")
    with pytest.raises(lb.LinbayesError, match="data="):
        fit.plot("qq")
    first = fit.posterior.design.covariates[0].name
    for kind in *KINDS, "effect":
        assert fit.plot(kind, variable=first, data=data).image("png", dpi=30).startswith(b"\x89PNG")
