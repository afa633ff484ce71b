"""Posteriors with two modes, or with tails that rest on a few rows."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import linbayes as lb
from linbayes.core.errors import ConvergenceWarning
from linbayes.solvers.student import modes
from linbayes.solvers.student.solver import student_density
from tests.support.calibration import standard_errors_off
from tests.support.rows import access_to
from tests.support.simulation import codes, column
from tests.support.student import Grid, errors_against_grid, formula_of, heavy_tailed, with_leverage

TWO_MODES = with_leverage(30, 2, x=15, y=-5)


def jeffreys(slope, v):
    return -np.log(v) + 0 * slope


def pair_that_disagrees(rows, slopes, gap):
    """A level of two rows, whose effect is either about 0 or about `gap`, with equal probability."""
    data = heavy_tailed(rows, slopes, df=30)
    data["y"][0] += gap
    return data | {"xpair": 1.0 * (np.arange(rows) < 2)}


@pytest.mark.parametrize(
    ("data", "df", "border"),
    [(TWO_MODES, 4, 250), (TWO_MODES, None, 250), (with_leverage(50, 6, x=4, y=-2), None, 280)],
    ids=["fixed", "estimated", "one of them only under light tails"],
)
def test_auto_gives_each_mode_its_share_and_says_that_there_are_two(data, df, border):
    grid = Grid(data, (-2.5, 2.5), jeffreys, df, cells=(500, 45, 24))
    below = grid.mass[:border].sum()
    assert 0.05 < below < 0.95
    fit = lb.fit("y ~ 0 + x1", data, errors=f"t({df})" if df else "t", seed=1)
    assert fit.verdict.converged and codes(fit) == ["several_modes"]
    share = fit.derive(f"x1 < {grid.edges[0][border]}")
    assert abs(share.probability - below) < 4 * share.mcse
    assert errors_against_grid(fit, grid).max() < 4.5


@pytest.mark.parametrize("chains", [1, 4])
def test_the_textbook_sampler_is_caught_in_its_mode_even_with_one_chain(chains, tmp_path):
    data = pair_that_disagrees(100, 1, gap=1000)
    options = {"errors": "t(5)", "sampler": "gibbs", "iterations": 2000, "chains": chains, "seed": 1}
    with pytest.warns(ConvergenceWarning, match="separate modes, near xpair = .* Use the sampler auto"):
        fit = lb.fit(formula_of(data), data, **options)
    fit.save(tmp_path / "fit.linbayes")
    assert lb.load(tmp_path / "fit.linbayes").verdict.message == fit.verdict.message


def test_two_rows_among_thousands_are_not_overlooked():
    data = pair_that_disagrees(3000, 4, gap=100)
    fit = lb.fit(formula_of(data), data, errors="t(5)", iterations=1500, chains=2, seed=1)
    share = fit.derive("xpair > 50")
    assert "several_modes" in codes(fit) and abs(share.probability - 0.5) < 4 * share.mcse < 0.3


def test_a_cluster_that_drags_least_squares_is_distrusted_among_many_rows_and_columns():
    data = heavy_tailed(5000, 8, df=30)
    data["y"] += 4 * data["x1"]
    data["x1"][:100], data["y"][:100] = 40.0, np.linspace(-1, 1, 100)
    assert lb.fit(formula_of(data), data).summary()["x1"].mean < 1
    fit = lb.fit(formula_of(data), data, errors="t(3)", seed=1)
    assert fit.summary()["x1"].mean == pytest.approx(5, abs=0.1)
    assert set(fit.outliers().distrusted[:100]) == set(range(1, 101))


@pytest.mark.parametrize("y", [-3, -5, -6, -7, -9])
def test_auto_finds_a_shoulder_that_is_not_quite_a_mode(y):
    data = with_leverage(25, 3, x=4, y=y)
    fit = lb.fit("y ~ 0 + x1", data, errors="t(3)", iterations=5000, chains=2, seed=1)
    assert errors_against_grid(fit, Grid(data, (-4, 3), jeffreys, 3, cells=(280, 90, 1))).max() < 4.5


def test_a_level_with_one_row_keeps_the_tails_of_the_errors():
    data = heavy_tailed(300, 1) | {"xone": 1.0 * (np.arange(300) == 0)}
    fit = lb.fit(formula_of(data), data, errors="t(2)", iterations=10_000, seed=1)
    draws = fit.draws
    residual = data["y"][0] - draws["Intercept"] - draws["x1"] * data["x1"][0] - draws["xone"]
    beyond = np.mean(np.abs(residual) / np.sqrt(draws["sigma2"]) > stats.t.isf(0.01, 2))
    assert fit.posterior.run.sampler == "gibbs" and beyond == pytest.approx(0.02, abs=0.01)
    with pytest.raises(lb.LinbayesError, match=r"too far from that.*auto or gibbs"):
        lb.fit(formula_of(data), data, errors="t(2)", sampler="metropolis")


@pytest.mark.parametrize(("errors", "has_mean"), [("t(1)", False), ("t(2)", True), ("t", True)])
def test_moments_that_a_level_with_one_row_lacks_are_not_given(errors, has_mean, tmp_path):
    data = heavy_tailed(60, 1, df=1) | {"xone": 1.0 * (np.arange(60) == 0)}
    lb.fit(formula_of(data), data, errors=errors, seed=1).save(tmp_path / "fit.linbayes")
    fit = lb.load(tmp_path / "fit.linbayes")
    assert [row.name for row in map(fit.summary().__getitem__, fit.names) if np.isnan(row.sd)] == ["xone"]
    assert np.isfinite(fit.summary()["xone"].mean) == has_mean and "no_moments" in codes(fit)
    held = lb.fit(formula_of(data), data, errors=errors, prior={"xone": "normal(sd=50)"}, seed=1)
    assert np.isfinite(column(held, "sd")).all()


@pytest.mark.parametrize("rows", [5, 7, 8])
def test_with_few_rows_the_moments_that_exist_are_those_of_normal_errors(rows):
    data = heavy_tailed(rows)
    normal, fit = (lb.fit("y ~ x1 + x2", data, errors=errors, seed=1) for errors in ("normal", "t(8)"))
    for moment in "mean", "sd":
        assert np.array_equal(np.isnan(column(fit, moment)), np.isnan(column(normal, moment)))


@pytest.mark.filterwarnings("ignore:.*adds visibly to the variance")
@pytest.mark.parametrize("noise", ["jeffreys", "inverse_gamma(shape=0.0001, scale=0.0001)"])
def test_a_close_fit_to_just_over_half_of_the_rows_is_found(noise):
    """The broad fit to all the rows is a mode too, and the only one unless nu is near 1."""
    rng = np.random.default_rng(0)
    y = np.append(1e-3 * rng.normal(size=23), 2 + rng.normal(size=17))
    fit = lb.fit("y ~ 1", {"y": y}, errors="t", noise_prior=noise, seed=1)
    mean, u, nu = np.ix_(
        np.sinh(np.linspace(-9, 9, 181)) / 2000, np.arange(-16, 3, 0.25), np.arange(1.01, 2, 0.05)
    )
    height = sum(stats.t.logpdf(each, nu, mean, np.exp(u / 2)) for each in y) + np.log(
        np.gradient(mean, axis=0)
    )
    height += stats.gamma.logpdf(nu, 2, scale=10) - 1e-4 * (noise != "jeffreys") * (u + np.exp(-u))
    expected = np.sum(special.softmax(height) * u)
    assert expected < -8 and np.log(fit.draws["sigma2"]).mean() == pytest.approx(expected, abs=0.15)


def test_a_prior_that_conflicts_with_the_data_gives_the_two_modes_of_normal_errors():
    data = {"y": 10 + 0.55 * stats.norm.ppf(np.arange(0.05, 1, 0.1))}
    priors = {"prior": "normal(mean=0, variance=1.7)", "noise_prior": "inverse_gamma(shape=1, scale=1)"}
    exact, fit = (lb.fit("y ~ 1", data, errors=errors, seed=1, **priors) for errors in ("normal", "t(1e5)"))
    assert "several_modes" in codes(fit)
    assert standard_errors_off(fit.posterior.draws, column(exact, "mean"), column(exact, "sd")).max() < 4


@pytest.mark.parametrize("large", [False, True])
def test_a_long_factor_gives_the_same_density_from_its_sparse_rows(large, monkeypatch):
    monkeypatch.setattr("linbayes.solvers.student.density._LARGE_WORK", 0 if large else np.inf)
    rng = np.random.default_rng(0)
    data = heavy_tailed(3000, 1) | {"g": rng.integers(90, size=3000), "w": rng.uniform(0.5, 2, 3000)}
    fit = lb.fit("y ~ x1 + factor(g)", data, weights="w")
    model = replace(fit.posterior.model, likelihood=lb.StudentT(df=4))
    sparse = student_density(model, access_to(fit))
    dense, z = replace(sparse, sparse=None), sparse.rows[:, :-1]
    states, weights = rng.normal(size=(5, sparse.size + 1)), rng.normal(size=3000)
    assert sparse.sparse.nnz < 4 * 3000
    assert sparse.log_density(states) == pytest.approx(dense.log_density(states), rel=1e-11)
    for density in sparse, dense:
        assert density.products(weights) == pytest.approx(z.T * weights @ z, abs=1e-10)


def test_the_derivatives_are_those_of_the_height():
    data = heavy_tailed() | {"n": np.arange(40) % 3 + 1}
    options = {
        "prior": {"x1": "conjugate(sd=0.5)", "x2": "normal(sd=0.2)"},
        "noise_prior": "half_cauchy(scale=1)",
    }
    fit = lb.fit("y ~ x1 + x2", data, errors="t", counts="n", seed=1, **options)
    posterior = student_density(fit.posterior.model, access_to(fit))
    state, steps = posterior.state(np.array([1.0, 0.7, -0.2, 2.0, 5.0])), 1e-4 * np.eye(5)
    gradient, hessian = modes._derivatives(posterior, state, np.eye(3))

    def slopes(at):
        return (posterior.height(at + steps) - posterior.height(at - steps)) / 2e-4

    assert gradient == pytest.approx(slopes(state), abs=1e-4)
    assert hessian == pytest.approx(
        np.array([slopes(state + s) - slopes(state - s) for s in steps]) / 2e-4, abs=1e-3
    )
