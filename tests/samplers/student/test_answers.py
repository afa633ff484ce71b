"""The Student-t samplers against grids, published tables, the normal model and each other."""

import numpy as np
import pytest
from scipy import stats

import linbayes as lb
from tests.support.calibration import standard_errors_off
from tests.support.oracle import NOISE_PRIORS
from tests.support.shared_data import reference, shared
from tests.support.simulation import column
from tests.support.student import (
    Grid,
    errors_against_grid,
    errors_between,
    formula_of,
    heavy_tailed,
    with_leverage,
)

# Each test compares up to some dozens of numbers, and one compares 600.
MOST_ERRORS = 4.5
SAMPLERS = ["metropolis", "gibbs"]
PRIORS = {
    "flat": lambda slope, v: 0 * slope,
    "normal(mean=0.5, sd=0.3)": lambda slope, v: stats.norm.logpdf(slope, 0.5, 0.3),
    "conjugate(mean=0.5, sd=0.3)": lambda slope, v: stats.norm.logpdf(slope, 0.5, 0.3 * np.sqrt(v)),
}


def test_the_density_of_a_row_is_scipys_and_tends_to_the_normal():
    residuals, nu = np.array([[-30.0], [0.0], [0.7]]), np.array([0.3, 1.0, 5.0, 400.0])
    assert np.allclose(
        lb.StudentT().log_density(residuals / 2, {"nu": nu}) - np.log(2),
        stats.t.logpdf(residuals, nu, scale=2),
        rtol=1e-12,
    )
    assert np.allclose(
        lb.StudentT(1e18).log_density(residuals / 2, {}) - np.log(2),
        stats.norm.logpdf(residuals, scale=2),
        rtol=1e-12,
    )


@pytest.mark.parametrize(
    ("prior", "noise", "df"),
    [
        ("flat", "jeffreys", None),
        ("flat", "half_cauchy(scale=2.5)", 2),
        ("normal(mean=0.5, sd=0.3)", "exponential(rate=2)", None),
        ("flat", "half_t(df=4, scale=0.3)", 4),
        ("normal(mean=0.5, sd=0.3)", "flat", 5),
        ("conjugate(mean=0.5, sd=0.3)", "inverse_gamma(shape=2, scale=3)", 3),
        ("conjugate(mean=0.5, sd=0.3)", "half_normal(scale=0.5)", None),
    ],
)
def test_both_samplers_match_a_grid_with_known_precisions(prior, noise, df):
    rng = np.random.default_rng(3)
    x, w = rng.normal(size=25), rng.uniform(0.3, 3, 25)
    data = {"x1": x, "w": w, "y": x + rng.standard_t(3, 25) / np.sqrt(w)}
    grid = Grid(data, (-1, 3), lambda slope, v: PRIORS[prior](slope, v) + NOISE_PRIORS[noise](v), df)
    options = {"prior": prior, "noise_prior": noise, "errors": f"t({df})" if df else "t", "weights": "w"}
    for sampler in SAMPLERS:
        fit = lb.fit("y ~ 0 + x1", data, sampler=sampler, iterations=8000, chains=2, seed=1, **options)
        assert fit.posterior.run.sampler == sampler
        assert errors_against_grid(fit, grid).max() < MOST_ERRORS
    given = [(grid.nu + 1) / (grid.nu + squares) for squares in grid.squares]
    mean, square = (np.array([np.sum(grid.mass * each**power) for each in given]) for power in (1, 2))
    # The weights average 4,000 of the draws, and so have at most that effective size.
    ess = min(4000, column(fit, "ess").min())
    assert (np.abs(fit.outliers().weights - mean) / np.sqrt((square - mean**2) / ess)).max() < MOST_ERRORS


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_stack_loss_is_as_openbugs_published_it(sampler):
    case = reference("published/reference.json")["bugs_stacks"]
    priors = {
        "prior": "normal(mean=0, variance=1e5)",
        "noise_prior": "inverse_gamma(shape=0.001, scale=0.001)",
    }
    data = shared("published/stackloss.csv")
    fit = lb.fit(case["formula"], data, errors="t(4)", standardize=True, sampler=sampler, seed=1, **priors)
    for name, row in case["published"]["t4"].items():
        ours = fit.derive("sqrt(2 * sigma2)") if name == "sigma" else fit.summary()[name]
        assert abs(ours.mean - float(row["mean"])) < 4 * np.hypot(ours.mcse, float(row["mc_error"]))
        assert abs(ours.sd - float(row["sd"])) < 0.15 * ours.sd
    assert set(fit.outliers().distrusted[:2]) == {4, 21}


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_football_is_as_published(sampler):
    case = reference("published/reference.json")["football_t5"]
    priors = {
        "prior": "normal(mean=0, variance=1000)",
        "noise_prior": "inverse_gamma(shape=0.0005, scale=0.0005)",
    }
    options = {"errors": "t(5)", "sampler": sampler, "iterations": 10_000, "seed": 1}
    ((expression, row),) = case["published"].items()
    ours = lb.fit(case["formula"], shared("football.csv"), **options, **priors).derive(expression)
    published = [float(row[key]) for key in ("mean", "sd", "q025", "q975")]
    assert [ours.mean, ours.sd, ours.low, ours.high] == pytest.approx(published, abs=0.15 * ours.sd)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize(
    ("df", "prior"),
    [
        ("1e5", "weak"),
        ("1e18", {"x1": "conjugate(sd=0.1)", "x2": "normal(mean=1, sd=0.5)"}),
        ("1e7", "g(g=5)"),
    ],
)
def test_a_very_large_nu_gives_the_normal_answer(sampler, df, prior):
    data, options = heavy_tailed(60, 3, df=8), {"prior": prior, "standardize": True}
    exact = lb.fit(formula_of(data), data, **options)
    fit = lb.fit(formula_of(data), data, errors=f"t({df})", sampler=sampler, seed=1, **options)
    assert (
        standard_errors_off(fit.posterior.draws, column(exact, "mean"), column(exact, "sd")).max()
        < MOST_ERRORS
    )


@pytest.mark.parametrize(
    ("rows", "slopes", "df", "errors"),
    [(20, 3, 3, "t"), (150, 2, 1, "t"), (150, 2, 1, "t(1)"), (700, 2, 100, "t"), (1500, 100, 4, "t")],
)
def test_auto_agrees_with_gibbs_in_the_means_and_the_tails(rows, slopes, df, errors):
    data, length = heavy_tailed(rows, slopes, df), 1500 if rows > 500 else 10_000
    fit = lb.fit(formula_of(data), data, errors=errors, seed=1)
    gibbs = lb.fit(
        formula_of(data), data, errors=errors, sampler="gibbs", iterations=length, chains=2, seed=2
    )
    assert fit.verdict.converged and not fit.posterior.chains.capped
    assert errors_between(fit, gibbs).max() < MOST_ERRORS


@pytest.mark.parametrize("errors", ["t", "t(3)"])
def test_auto_agrees_with_gibbs_on_outliers_at_high_leverage(errors):
    """They are near enough for the textbook sampler to pass between following and distrusting them."""
    data = with_leverage(30, 3, x=5, y=-5)
    fit = lb.fit("y ~ x1", data, errors=errors, seed=1)
    gibbs = lb.fit(
        "y ~ x1", data, errors=errors, sampler="gibbs", iterations=60_000, thin=5, chains=2, seed=2
    )
    assert fit.verdict.converged and gibbs.verdict.converged
    assert errors_between(fit, gibbs).max() < MOST_ERRORS


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_counts_equal_the_expanded_data(sampler):
    rng = np.random.default_rng(0)
    data = heavy_tailed(30) | {"n": rng.integers(0, 6, 30), "w": rng.uniform(0.5, 2, 30)}
    expanded = {name: np.repeat(values, data["n"]) for name, values in data.items()}
    options = {"errors": "t", "weights": "w", "prior": "weak", "iterations": 5000, "chains": 2}
    counted = lb.fit("y ~ x1 + x2", data, counts="n", sampler=sampler, seed=1, **options)
    repeated = lb.fit("y ~ x1 + x2", expanded, sampler="gibbs", seed=2, **options)
    assert errors_between(counted, repeated).max() < MOST_ERRORS
    each_copy = np.repeat(counted.outliers().weights, data["n"][data["n"] > 0])
    assert each_copy == pytest.approx(repeated.outliers().weights, rel=0.05)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_and_unix_times_change_nothing(sampler, unit):
    data = heavy_tailed(80)
    moved = {"x1": data["x1"] * 100 + 1.7e9, "x2": data["x2"] / unit, "y": data["y"] * unit}
    options = {"errors": "t", "sampler": sampler, "iterations": 2000, "seed": 1}
    plain, other = (lb.fit("y ~ x1 + x2", each, **options) for each in (data, moved))
    back = np.array([100 / unit, unit**-2, unit**-2, 1])
    gaps = np.abs(column(other, "mean")[1:] * back - column(plain, "mean")[1:])
    assert (gaps < MOST_ERRORS * np.sqrt(2) * column(plain, "mcse")[1:]).all()
    assert column(other, "sd")[1:] * back == pytest.approx(column(plain, "sd")[1:], rel=0.2)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_how_wild_a_response_is_makes_no_difference(sampler):
    data, fits = heavy_tailed(100), []
    for wild in 1e4, 1e20:
        data["y"][7] = wild
        fits.append(lb.fit("y ~ x1 + x2", data, errors="t(3)", sampler=sampler, seed=len(fits)))
    assert errors_between(*fits).max() < MOST_ERRORS


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_wild_covariate_is_distrusted_without_loss_of_digits(sampler):
    data, fits = heavy_tailed(300, 2, df=30), []
    data["y"] += 5 * data["x1"]
    for wild in 1e4, 1e10:
        data["x1"][7] = wild
        fits.append(
            lb.fit("y ~ x1 + x2", data, errors="t(3)", sampler=sampler, iterations=3000, seed=len(fits))
        )
    assert fits[1].outliers().distrusted[0] == 8
    assert errors_between(*fits).max() < MOST_ERRORS


def test_the_methods_for_wide_models_agree_with_textbook_gibbs(monkeypatch):
    data = heavy_tailed(rows=14, slopes=4) | {"n": np.arange(14) % 2 + 1.0}
    prior = {"x1": "normal(mean=0, sd=0.3)", "x2": "conjugate(mean=2, sd=0.3)"}
    options = {"errors": "t", "prior": prior, "counts": "n", "iterations": 40_000, "seed": 1}
    textbook = lb.fit(formula_of(data), data, sampler="gibbs", **options)
    monkeypatch.setattr("linbayes.solvers.student.solver._WIDE", 1)
    monkeypatch.setattr("linbayes.solvers.student.search._COSTLY_WORK", 1)
    assert errors_between(lb.fit(formula_of(data), data, **options | {"seed": 2}), textbook).max() < 4


def test_an_aliased_column_is_left_out():
    data = heavy_tailed()
    fit = lb.fit("y ~ x1 + I(2 * x1) + x2", data, errors="t", seed=1)
    plain = lb.fit("y ~ x1 + x2", data, errors="t", seed=2)
    assert fit.names == plain.names == ("Intercept", "x1", "x2", "sigma2", "nu")
    assert errors_between(fit, plain).max() < MOST_ERRORS
