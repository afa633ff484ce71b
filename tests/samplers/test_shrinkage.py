import numpy as np
import pytest
from scipy import special, stats

import linbayes as lb
from linbayes.model.building import build_model
from linbayes.model.data import DataSummary
from linbayes.request.request import Request
from linbayes.solvers.shrinkage.sampler import ShrinkageSampler, shrinkage_sampler
from tests.support.calibration import LEVEL, calibration_p_value, standard_errors_off
from tests.support.shared_data import reference, shared
from tests.support.simulation import codes, column, matrices, regression

PRIORS = ["ridge", "lasso", "horseshoe"]
NOISE = "inverse_gamma(shape=4, scale=3)"


def from_the_prior(prior, uniforms):
    """The hyperparameter and each slope's variance over sigma2, from uniforms of shape (draw, 1 + slope)."""
    first, others = uniforms[:, 0], uniforms[:, 1:]
    if prior == "lasso":
        squared = stats.gamma.ppf(first, 1, scale=1 / 1.78)
        return np.sqrt(squared), stats.expon.ppf(others) * 2 / squared[:, None]
    tau = stats.halfcauchy.ppf(first) / (others.shape[1] if prior == "horseshoe" else 1)
    local = stats.halfcauchy.ppf(others) if prior == "horseshoe" else np.ones(others.shape)
    return tau, (tau[:, None] * local) ** 2


def by_quadrature(prior, x, y, log_noise_prior):
    """Posterior means and SDs of the slopes, log(sigma2) and the log hyperparameter, for a few rows or columns.

    The variances are integrated on Sobol points of their prior, and log(sigma2) on a grid.
    """
    x, y, u = x - x.mean(axis=0), y - y.mean(), np.linspace(-5, 5, 60)
    lengths = np.linalg.norm(x, axis=0)
    x = x / lengths
    strength, d = from_the_prior(
        prior, stats.qmc.Sobol(x.shape[1] + 1, seed=0).random(2**14).clip(1e-6, 1 - 1e-6)
    )
    precision = x.T @ x + np.eye(x.shape[1]) / d[:, None]
    covariance = np.linalg.inv(precision)
    slopes = covariance @ (x.T @ y)
    log_size = np.linalg.slogdet(precision)[1] + np.log(d).sum(axis=1)
    squares = y @ y - slopes @ (x.T @ y)
    weights = special.softmax(
        log_noise_prior(u) - (log_size[:, None] + (len(y) - 1) * u + np.outer(squares, np.exp(-u))) / 2
    )
    each, grid = weights.sum(axis=1), weights.sum(axis=0)
    spread = weights @ np.exp(u) @ np.diagonal(covariance, axis1=1, axis2=2)
    mean = np.append(each @ slopes / lengths, [grid @ u, each @ np.log(strength)])
    second = np.append((each @ slopes**2 + spread) / lengths**2, [grid @ u**2, each @ np.log(strength) ** 2])
    return mean, np.sqrt(second - mean**2)


def on_sigma(law):
    return lambda u: law.logpdf(np.exp(u / 2)) + u / 2


@pytest.mark.parametrize(
    ("prior", "block_chance"),
    [*((prior, 1.0) for prior in PRIORS), ("lasso", 0.0), ("horseshoe", 0.0), ("horseshoe", 0.3)],
)
@pytest.mark.parametrize(
    ("rows", "slopes", "noise", "density"),
    [
        (15, 3, "jeffreys", lambda u: 0 * u),
        (15, 3, "half_normal(scale=0.3)", on_sigma(stats.halfnorm(scale=0.3))),
        (15, 2, "half_t(df=3, scale=2)", on_sigma(stats.t(3, scale=2))),
        (4, 5, NOISE, lambda u: stats.invgamma.logpdf(np.exp(u), 4, scale=3) + u),
    ],
)
def test_against_quadrature(prior, block_chance, rows, slopes, noise, density, monkeypatch):
    """Large models skip most block steps, so the sweeps must be right by themselves."""
    if block_chance < 1:
        pose = ShrinkageSampler._pose
        monkeypatch.setattr(
            ShrinkageSampler, "_pose", lambda self: pose(self)._replace(block_chance=block_chance, sweeps=8)
        )
    data = regression(rows, slopes)
    x, y = matrices(data)
    draws = lb.fit(
        "y ~ .", data, prior=prior, noise_prior=noise, iterations=5000, chains=2, seed=1
    ).posterior.draws
    draws = np.concatenate([draws[1:-2], np.log(draws[-2:])])
    assert standard_errors_off(draws, *by_quadrature(prior, x[:, 1:], y, density)).max() < 4


def calibration(prior, rows, slopes, noise, law, stretch=1.0):
    """Flat coefficients can take any value, since the posterior only moves with them."""
    data = regression(rows, slopes + 1)
    x = matrices(data)[0]
    priors = {"x1": "flat", "*": prior}
    design = lb.fit("y ~ .", data, prior="conjugate(variance=1)").posterior.design
    request = Request.of("y ~ .", {"prior": priors, "noise_prior": noise})
    lengths = np.linalg.norm(x - x.mean(axis=0), axis=0)[2:]

    def replicate(rng):
        (strength,), (d,) = from_the_prior(prior, rng.random((1, slopes + 1)))
        sigma = law(rng)
        coefficients = np.append(
            [3.0, -1.0], stretch * sigma * np.sqrt(d) * rng.normal(size=slopes) / lengths
        )
        y = x @ coefficients + sigma * rng.normal(size=rows)
        summary = DataSummary.of(np.asfortranarray(np.column_stack([x, y])))
        chain = shrinkage_sampler(build_model(request, design, summary), request.sampling).start(rng, 0)
        both = np.column_stack(
            [[*coefficients, sigma**2, strength], chain.advance(500, slice(100, None, 20))]
        )
        # The standardized sum of squares is wrong unless the parameters are right together.
        both = np.vstack([both, np.sum((y[:, None] - x @ both[:-2]) ** 2, axis=0) / both[-2]])
        return both[:, 0], both[:, 1:]

    return calibration_p_value(replicate, 150)


def inverse_gamma_sigma(rng):
    return np.sqrt(3 / rng.gamma(4))


@pytest.mark.parametrize("prior", PRIORS)
def test_the_joint_distribution_by_calibration(prior):
    assert calibration(prior, 20, 4, NOISE, inverse_gamma_sigma) > LEVEL
    assert calibration(prior, 7, 10, "exponential(rate=2)", lambda rng: rng.exponential(0.5)) > LEVEL


def test_calibration_can_fail():
    assert calibration("lasso", 20, 4, NOISE, inverse_gamma_sigma, stretch=2.0) < LEVEL


def test_the_published_lambda_of_the_diabetes_data():
    known = reference("published/reference.json")["park_casella_lasso"]
    fit = lb.fit(known["formula"], shared("published/diabetes.csv"), prior="lasso", iterations=20_000, seed=1)
    row, published = fit.summary()["lambda"], known["published"]
    expected = [float(value) for value in (published["lambda_median"], *published["lambda_95"])]
    assert [row.median, row.low, row.high] == pytest.approx(expected, abs=0.15 * row.sd)


@pytest.mark.parametrize("prior", PRIORS)
def test_the_default_run_converges_and_prints_its_hyperprior(prior):
    fit = lb.fit("y ~ .", regression(50, 8), prior=prior, seed=1)
    strength = "lambda" if prior == "lasso" else "tau"
    assert fit.names[-2:] == ("sigma2", strength)
    assert fit.verdict.converged
    assert not fit.findings
    expected = {
        "ridge": "half_cauchy(scale=1)",
        "lasso": "rate=1.78",
        "horseshoe": "half_cauchy(scale=0.125)",
    }
    assert expected[prior] in {row["on"]: row["prior"] for row in fit.summary().to_dict()["priors"]}[strength]


@pytest.mark.parametrize(
    ("prior", "rows", "columns"), [("ridge", 100, 1000), ("lasso", 30, 100), ("horseshoe", 30, 100)]
)
def test_wide_data_converges(prior, rows, columns):
    """The benchmarks take all three to 100 rows by 1,000 columns."""
    rng = np.random.default_rng(0)
    data = {f"x{j}": rng.normal(size=rows) for j in range(columns)}
    fit = lb.fit("y ~ .", data | {"y": 4 * data["x3"] + rng.normal(size=rows)}, prior=prior, seed=1)
    assert fit.verdict.converged
    assert fit.names[np.abs(column(fit, "q50")[1:-2]).argmax() + 1] == "x3"


@pytest.mark.filterwarnings("ignore::linbayes.ConvergenceWarning")
@pytest.mark.parametrize("prior", PRIORS)
def test_what_must_not_matter(prior):
    """Rounding differs, but over a short run with one seed the chains stay together."""
    data, formula = regression(30, 3), "y ~ x1 + x2 + x3"
    options = {"prior": prior, "iterations": 20, "burn_in": 0, "seed": 1}

    def draws(fit):
        return fit.posterior.draws[1:, 0]

    first = draws(lb.fit(formula, data, **options))
    units = data | {"x1": 1e6 * data["x1"] + 1e8, "y": 1e-3 * data["y"]}
    factors = np.array([1e-9, 1e-3, 1e-3, 1e-6, 1])[:, None]
    np.testing.assert_allclose(draws(lb.fit(formula, units, **options)), first * factors, rtol=1e-5)
    np.testing.assert_allclose(draws(lb.fit(formula, data, standardize=True, **options)), first, rtol=1e-5)
    weighted = lb.fit(formula, data | {"w": np.full(30, 9.0)}, weights="w", **options)
    np.testing.assert_allclose(draws(weighted), first * np.array([1, 1, 1, 9, 1])[:, None], rtol=1e-5)


@pytest.mark.parametrize("prior", PRIORS)
def test_an_update_and_counts_give_the_posterior_of_all_the_rows(prior):
    data, options = regression(12, 2), {"prior": prior, "iterations": 8000, "seed": 1}
    x, y = matrices({name: np.tile(values, 2) for name, values in data.items()})
    truth = by_quadrature(prior, x[:, 1:], y, lambda u: 0 * u)
    counted = lb.fit("y ~ x1 + x2", data | {"n": np.full(12, 2)}, counts="n", **options)
    for fit in counted, lb.fit("y ~ x1 + x2", data, **options).update(data):
        draws = np.concatenate([fit.posterior.draws[1:-2], np.log(fit.posterior.draws[-2:])])
        assert standard_errors_off(draws, *truth).max() < 4


@pytest.mark.parametrize("prior", PRIORS)
def test_twins_share_their_effect_and_a_constant_is_left_out(prior):
    data = regression(200, 1, noise=0.1)
    fit = lb.fit("y ~ .", data | {"twin": data["x1"], "same": np.ones(200)}, prior=prior, seed=1)
    assert codes(fit) == [*["no_moments"] * (prior != "lasso"), "aliased"]
    assert fit.derive("x1 + twin").mean == pytest.approx(1, abs=0.03)
    row = fit.derive("x1 - twin")
    assert abs(row.probability_positive - 0.5) < 0.06


@pytest.mark.parametrize("prior", PRIORS)
def test_a_nearly_perfect_fit_keeps_its_digits(prior):
    fit = lb.fit("y ~ .", regression(60, 2, noise=1e-9), prior=prior, seed=1)
    assert fit.summary()["x1"].mean == pytest.approx(1, abs=1e-8)
    assert 0.5e-18 < fit.summary()["sigma2"].median < 2e-18


@pytest.mark.filterwarnings("ignore::linbayes.ConvergenceWarning")
@pytest.mark.parametrize(
    ("prior", "start"), [("ridge", "tau=1e-9"), ("lasso", "lambda=1e9"), ("horseshoe", "tau=1e-9")]
)
def test_a_chain_starts_where_it_is_told_and_leaves(prior, start):
    fit = lb.fit(
        "y ~ x1", regression(), prior=prior, start=[start, "x1=0"], burn_in=0, iterations=3000, seed=1
    )
    # The horseshoe's slopes can jump out at once, and the lasso's lambda can.
    assert abs(fit.draws["tau" if prior == "horseshoe" else "x1"][0, 0]) < 1e-3
    assert fit.draws["x1"][0, -500:].mean() > 0.3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": "exact"}, "no exact posterior"),
        ({"sampler": "metropolis"}, "its own Gibbs sampler"),
        ({"proposal": "hessian"}, "Leave out the proposal"),
        ({"errors": "t", "start": {"nu": 1}}, "'nu' cannot start at 1"),
        ({"start": {"tau": -1}}, "outside its range"),
    ],
)
def test_options_that_cannot_be_obeyed(options, message):
    with pytest.raises(lb.LinbayesError, match=message):
        lb.fit("y ~ .", regression(), prior="horseshoe", **options)


@pytest.mark.parametrize("prior", PRIORS)
def test_an_improper_posterior_is_refused(prior):
    perfect, constant = regression(noise=0.0), regression(5, 8) | {"y": np.ones(5)}
    for data in perfect, constant:
        with pytest.raises(lb.PriorError, match="fit the response exactly"):
            lb.fit("y ~ .", data, prior=prior)
    assert lb.fit("y ~ .", perfect, prior=prior, noise_prior=NOISE, seed=1).verdict.converged


@pytest.mark.parametrize("seed", range(4))
def test_a_few_of_many_columns_that_give_the_response_exactly_are_noticed(seed):
    data = regression(20, 40)
    with pytest.raises(lb.PriorError, match="to within rounding"):
        lb.fit("y ~ .", data | {"y": data["x1"] - data["x2"]}, prior="horseshoe", seed=seed)


def test_the_g_prior_names_those_that_take_wide_data():
    with pytest.raises(lb.PriorError, match="ridge, lasso, horseshoe"):
        lb.fit("y ~ .", regression(5, 8), prior="g")


def test_moments_that_do_not_exist_are_not_given():
    """With as many columns as rows the likelihood levels off as tau grows, which leaves it the prior's tail."""
    summary = lb.fit("y ~ .", regression(12, 20), prior="ridge", seed=1).summary()
    assert np.isnan([summary["tau"].mean, summary["tau"].sd]).all()
    assert np.isfinite([summary["tau"].median, summary["sigma2"].sd, summary["x1"].sd]).all()
