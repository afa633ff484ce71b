import numpy as np
import polars as pl
import pytest
from scipy import integrate, special, stats

import linbayes as lb
from linbayes.core.quantiles import QUANTILES
from linbayes.solvers.shrinkage import left_out as shrinkage_left_out
from tests.samplers.test_shrinkage import NOISE, PRIORS, from_the_prior
from tests.support.simulation import codes, matrices, regression


def left_out_by_quadrature(prior, x, y, weights):
    """log p(y) - log p(y without the row) under `NOISE`, with the prior variances on Sobol points."""
    centred = (x - np.average(x, axis=0, weights=weights)) * np.sqrt(weights)[:, None]
    x = x / np.linalg.norm(centred, axis=0)
    d = from_the_prior(prior, stats.qmc.Sobol(x.shape[1] + 1, seed=0).random(2**14).clip(1e-5, 1 - 1e-5))[1]
    covariance = (x * d[:, None]) @ x.T + np.diag(1 / weights)

    def log_evidence(rows):
        # Differences from the first row are free of the flat intercept.
        contrasts = (np.eye(len(y))[rows] - np.eye(len(y))[rows[0]])[1:]
        spread, values, count = contrasts @ covariance @ contrasts.T, contrasts @ y, len(rows) - 1
        squares = np.linalg.solve(spread, values) @ values
        each = -np.linalg.slogdet(spread)[1] / 2 - (4 + count / 2) * np.log(3 + squares / 2)
        return special.logsumexp(each) + special.gammaln(4 + count / 2) - count / 2 * np.log(2 * np.pi)

    every = np.arange(len(y))
    return np.array([log_evidence(every) - log_evidence(np.delete(every, row)) for row in every])


@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize(("rows", "slopes"), [(6, 7), (9, 3)])
def test_leave_one_out_against_quadrature(prior, rows, slopes, tmp_path):
    data, weights = regression(rows, slopes), np.linspace(0.5, 2, rows)
    x, y = matrices(data)
    formula = f"y ~ {' + '.join(list(data)[:-1])}"
    options = {"prior": prior, "noise_prior": NOISE, "weights": "w", "iterations": 12_000, "seed": 1}
    lb.fit(formula, data | {"w": weights}, **options).loo(output=tmp_path / "rows.csv")
    found = pl.read_csv(tmp_path / "rows.csv")
    errors = found["elpd_loo"].to_numpy() - left_out_by_quadrature(prior, x[:, 1:], y, weights)
    # Four standard errors of 4,000 weights whose logs have an SD of 1, for every row that gets no warning.
    sound = found["pareto_k"].to_numpy() <= 0.7
    assert sound.mean() >= 0.8
    assert np.abs(errors[sound]).max() < 4 * 1.3 / 4000**0.5


@pytest.mark.parametrize("rate", [1e-9, 0.3, 1e7])
def test_the_horseshoes_variances_are_drawn_from_their_conditional(rate):
    draws = shrinkage_left_out._local_precisions(np.full(20_000, rate), np.random.default_rng(0))
    grid = np.geomspace(1e-6 * min(1, 1 / rate), 40 / rate, 20_000)
    cdf = integrate.cumulative_trapezoid(np.exp(-rate * grid) / (1 + grid), grid, initial=0)
    assert stats.kstest(draws, lambda x: np.interp(x, grid, cdf / cdf[-1])).pvalue > 0.001


def wide(rows=30, columns=80, seed=0):
    rng = np.random.default_rng(seed)
    data = {f"x{j}": rng.normal(size=rows) for j in range(columns)}
    return data | {"y": 4 * data["x3"] + rng.normal(size=rows)}


@pytest.mark.filterwarnings("ignore::linbayes.ConvergenceWarning")
@pytest.mark.parametrize("prior", PRIORS)
def test_a_wide_fit_is_saved_updated_and_predicts_as_leave_one_out_says(prior, tmp_path):
    data, new = wide(), wide(400, seed=1)
    fit = lb.fit("y ~ .", data, prior=prior, iterations=2000, seed=1)
    fit.save(tmp_path / "fit.linbayes")
    loaded = lb.load(tmp_path / "fit.linbayes")
    assert loaded.summary().to_dict() == fit.summary().to_dict()
    assert loaded.diagnose().to_dict() == fit.diagnose().to_dict()
    assert loaded.update(wide(10, seed=2)).summary().to_dict()["rows_used"] == 40

    found, loo = loaded.predict(new), loaded.loo(data).to_dict()
    assert np.mean((found["low"] < new["y"]) & (new["y"] < found["high"])) > 0.85
    held_out = stats.norm.logpdf(new["y"], found["mean"], found["sd"]).mean()
    assert loo["elpd_loo"] == pytest.approx(30 * held_out, abs=3 * loo["se"])
    residuals = fit.plot("qq").axes[0].lines[1].get_ydata()
    assert 0.6 < np.std(residuals) < 1.4
    assert fit.plot("density").axes[0].get_title("left") == "x3"


@pytest.mark.parametrize("prior", PRIORS)
def test_the_plotted_priors_are_those_that_are_simulated(prior):
    data = regression(30, 3)
    fit = lb.fit("y ~ .", data, prior=prior, standardize=True, seed=1)
    strength, d = from_the_prior(prior, stats.qmc.Sobol(4, seed=0).random(2**14).clip(1e-9, 1 - 1e-9))
    v, median = fit.posterior.quantiles(np.array(QUANTILES))[-2:, 2]
    at_median = d[:, 0] * (median / strength) ** (-2 if prior == "lasso" else 2)
    sd = np.sqrt(v * at_median) / np.linalg.norm(data["x1"] - data["x1"].mean())
    truths = {
        "x1": np.mean(stats.norm.cdf(1 / sd) - stats.norm.cdf(0.1 / sd)),
        fit.names[-1]: np.mean((strength > 0.1) & (strength < 1)),
    }
    for name, truth in truths.items():
        _, (points, heights) = fit.posterior.prior_density(name, 0.1, 1.0, 1.0)
        assert integrate.trapezoid(heights, points) == pytest.approx(truth, abs=0.001)


def test_the_prior_check_speaks_of_the_noise_prior_and_not_of_the_shrinkage():
    fit = lb.fit("y ~ .", wide(), prior="horseshoe", noise_prior="inverse_gamma(shape=20, scale=60)", seed=1)
    assert [f.parameter for f in fit.findings if f.code == "prior_influential"] == ["sigma2"]
    assert codes(lb.fit("y ~ .", regression(), prior="g(g=0.1)")) == []


@pytest.mark.parametrize(("prior", "strength"), [("ridge", "tau"), ("lasso", "lambda"), ("horseshoe", "tau")])
def test_the_command_and_the_plots(prior, strength, command):
    pl.DataFrame(regression(40, 2)).write_csv("data.csv")
    record = command(
        "fit", "data.csv", "y ~ .", "--prior", prior, "--seed", 1, "--save", "fit", "--json"
    ).json
    assert record["parameters"][-1]["name"] == strength
    assert command("show", "fit", "--json").json["parameters"] == record["parameters"]
    titles = [axes.get_title("left") for axes in lb.load("fit").plot("prior").axes]
    assert any(title.startswith(strength) for title in titles)
