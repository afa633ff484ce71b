import warnings
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.font_manager import fontManager
from scipy import stats

import linbayes as lb
from tests.support.simulation import regression

DATA = regression(rows=50, slopes=2)


def test_curves_are_the_densities_that_they_claim():
    fit = lb.fit(
        "y ~ .", DATA, prior="normal(mean=1, sd=2)", noise_prior="inverse_gamma(shape=2, scale=3)", seed=1
    )
    for name, prior in ("x1", stats.norm(1, 2)), ("sigma2", stats.invgamma(2, scale=3)):
        points, heights = fit.posterior.density(name)
        assert np.trapezoid(heights, points) == pytest.approx(0.999, abs=1e-4)
        assert np.trapezoid(heights * points, points) == pytest.approx(fit.summary()[name].mean, rel=0.005)
        assert np.interp(points, *fit.posterior.drawn_density(name)) == pytest.approx(
            heights, abs=0.08 * heights.max()
        )
        _, (points, heights) = fit.posterior.prior_density(name, 0.2, 3, 1)
        assert heights == pytest.approx(prior.pdf(points))


def test_the_coefficient_plot_draws_the_summary():
    fit = lb.fit("y ~ .", DATA)
    (axes,) = fit.plot("coefficients", level=0.8).axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["x1", "x2"]
    row = fit.summary(0.8)["x2"]
    assert axes.collections[0].get_segments()[1][:, 0] == pytest.approx([row.low, row.high])


def test_coefficients_in_different_units_stay_visible_and_long_names_distinct():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(300, 30))
    names = [f"{'spending_' * 8}{j}{'_adjusted' * 8}" for j in range(30)]
    data = dict(zip(names, (X * np.logspace(-6, 6, 30)).T, strict=True))
    figure = lb.fit("y ~ .", data | {"y": X.sum(axis=1) + rng.normal(size=300)}).plot("coefficients")
    (axes,) = figure.axes
    assert len({label.get_text() for label in axes.get_yticklabels()}) == 30
    assert axes.lines[-1].get_xdata().min() > 0.5 * axes.get_xlim()[1]


def test_ordered_levels_run_left_to_right_with_their_reference():
    rng = np.random.default_rng(2)
    time = rng.integers(-10, 11, 600)
    fit = lb.fit("y ~ factor(time, reference=-1)", {"time": time, "y": (time >= 0) + rng.normal(size=600)})
    (axes,) = fit.plot("coefficients").axes
    medians = [0 if t == -1 else fit.summary()[f"time[{t}]"].median for t in range(-10, 11)]
    assert axes.lines[-1].get_ydata() == pytest.approx(medians)
    assert axes.get_xlabel() == "time, against -1"


def test_a_chosen_pair_is_one_cloud_and_long_ticks_do_not_collide():
    fit = lb.fit("y ~ .", {**DATA, "y": 98765 + 1e-2 * np.asarray(DATA["y"])})
    (axes,) = fit.plot("pairs", ["x1", "x2"]).axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("x1", "x2")
    figure = fit.plot("pairs")
    figure.draw_without_rendering()
    for axes in figure.axes:
        boxes = [label.get_window_extent() for label in axes.get_xticklabels()]
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_saved_plots_are_named_by_parameter_and_stay_in_their_folder(tmp_path):
    data = {"../$x^$": DATA["x1"], "INTERCEPT": DATA["x2"], "y": DATA["y"]}
    lb.fit("y ~ .", data, sampler="gibbs", prior="normal(mean=0, sd=5)", seed=1).save(
        tmp_path / "fit.linbayes"
    )
    paths = lb.load(tmp_path / "fit.linbayes").save_plots(tmp_path / "plots", "svg")
    assert sorted(paths) == sorted((tmp_path / "plots").iterdir())
    names = {path.stem for path in paths}
    assert {
        "trace-Intercept",
        "trace-INTERCEPT_2",
        "trace-_x",
        "trace-sigma2",
        "coefficients",
        "prior",
        "pairs",
    } <= names
    assert all(b"<svg" in path.read_bytes()[:500] for path in paths)


def test_an_unknown_plot_offers_the_nearest():
    with pytest.raises(lb.LinbayesError, match="Did you mean 'trace'"):
        lb.fit("y ~ .", DATA).plot("traces")


def test_a_name_in_another_script_falls_back_on_an_installed_font(monkeypatch):
    stand_in = replace(next(f for f in fontManager.ttflist if f.name == "DejaVu Sans"), name="Yu Gothic")
    monkeypatch.setattr(fontManager, "ttflist", [*fontManager.ttflist, stand_in])
    figure = lb.fit("y ~ 体重", {"y": [1, 3, 2, 5, 4, 7], "体重": range(6)}).plot("effect", variable="体重")
    with warnings.catch_warnings(action="ignore"):  # The stand-in lacks the glyphs.
        figure.draw_without_rendering()
    assert "Yu Gothic" in figure.axes[0].xaxis.label.get_fontfamily()
