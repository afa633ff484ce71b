from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import linbayes as lb
from linbayes.core.compiled import compiled
from linbayes.solvers.normal import gibbs, metropolis
from tests.support.calibration import LEVEL, calibration_p_value, standard_errors_off
from tests.support.oracle import NOISE_PRIORS
from tests.support.shared_data import reference, shared
from tests.support.simulation import codes, column, matrices, regression

DATA = regression(rows=25)
MIXED = ["x3: normal(mean=2, sd=0.5)", "x1: flat", "conjugate(mean=[1, -1], variance=2)"]
CASES = [("gibbs", noise) for noise in list(NOISE_PRIORS)[:3]] + [
    ("metropolis", noise) for noise in NOISE_PRIORS
]


@pytest.mark.parametrize(("sampler", "noise"), CASES)
def test_chains_match_the_exact_posterior(sampler, noise):
    exact = lb.fit("y ~ .", DATA, prior=MIXED, noise_prior=noise)
    fit = lb.fit(
        "y ~ .", DATA, prior=MIXED, noise_prior=noise, sampler=sampler, iterations=200_000, thin=5, seed=1
    )
    assert standard_errors_off(fit.posterior.draws, column(exact, "mean"), column(exact, "sd")).max() < 4
    assert fit.verdict.converged


def replicate_with(sampler):
    data = regression(rows=6, slopes=1)
    x, _ = matrices(data)

    def replicate(rng):
        truth = np.append(rng.normal(1, 2, size=2), stats.invgamma.rvs(3, scale=2, random_state=rng))
        y = x @ truth[:2] + np.sqrt(truth[2]) * rng.normal(size=6)
        options = {"prior": "normal(mean=1, sd=2)", "noise_prior": "inverse_gamma(shape=3, scale=2)"}
        length = {"iterations": 1200, "burn_in": 100, "thin": 30, "seed": int(rng.integers(2**31))}
        fit = lb.fit("y ~ x1", data | {"y": y}, sampler=sampler, **options, **length)
        values = np.column_stack([truth, fit.posterior.draws[:, 0]])
        misfit = ((y[:, None] - x @ values[:2]) ** 2).sum(axis=0) / values[2]
        values = np.vstack([values, misfit])
        return values[:, 0], values[:, 1:]

    return replicate


@pytest.mark.filterwarnings("ignore::linbayes.ConvergenceWarning")
@pytest.mark.parametrize("sampler", ["gibbs", "metropolis"])
def test_calibration_passes_a_sound_sampler_and_fails_a_wrong_one(sampler, monkeypatch):
    assert calibration_p_value(replicate_with(sampler), 250) > LEVEL
    kind = gibbs.Gibbs if sampler == "gibbs" else metropolis.Metropolis
    build = kind.__init__

    def miscounting(self, posterior, sampling):
        rotation = replace(posterior.rotation, observations=posterior.rotation.observations + 2)
        build(self, replace(posterior, rotation=rotation), sampling)

    monkeypatch.setattr(kind, "__init__", miscounting)
    assert calibration_p_value(replicate_with(sampler), 250) < LEVEL


@pytest.mark.filterwarnings("ignore::linbayes.ConvergenceWarning")
def test_interpreted_and_compiled_loops_give_the_same_draws(monkeypatch):
    def draws():
        return lb.fit(
            "y ~ .", DATA, prior=MIXED, sampler="metropolis", iterations=300, seed=3
        ).posterior.draws

    monkeypatch.setattr("linbayes.core.compiled._steps_asked", Counter())
    interpreted = draws()
    monkeypatch.setattr(metropolis, "compiled_if_worthwhile", lambda loop, steps: compiled(loop))
    assert np.array_equal(draws(), interpreted)


@pytest.mark.parametrize("memory", [0.0, 0.1, 0.9, 1.0])
@pytest.mark.parametrize("length", [1, 32, 33, 500])
def test_a_path_worked_out_in_stretches_is_that_of_a_loop(memory, length):
    shocks, path = np.random.default_rng(0).normal(size=length), [3.0]
    for shock in shocks:
        path.append(memory * path[-1] + shock)
    assert gibbs._unrolled(lambda v, t: memory * v + shocks[t], 3.0, length).tolist() == path


def test_gibbs_names_the_noise_priors_that_it_takes():
    with pytest.raises(lb.PriorError, match="jeffreys, inverse_gamma and flat"):
        lb.fit("y ~ .", DATA, prior="weak", sampler="gibbs")


@pytest.mark.filterwarnings("ignore::linbayes.ConvergenceWarning")
def test_starting_values_are_used():
    short = {"iterations": 5, "burn_in": 0, "seed": 1}
    assert lb.fit("y ~ .", DATA, start={"sigma2": 1e12}, **short).draws["sigma2"][0, 0] > 1e8
    assert lb.fit("y ~ .", DATA, start=["x1=1e6"], **short).draws["sigma2"][0, 0] > 1e8
    far = lb.fit("y ~ .", DATA, start={"x1": 1e30}, standardize=True, sampler="metropolis", **short)
    assert abs(far.draws["x1"][0, 0]) > 1e6
    with pytest.raises(lb.LinbayesError, match="cannot start"):
        lb.fit("y ~ .", DATA, start={"sigma2": -1})


def test_a_chain_stuck_in_one_of_two_modes_is_caught():
    y = 40 + 0.5 * stats.norm.ppf(np.linspace(0.02, 0.98, 30))
    priors = {"prior": "normal(mean=0, variance=6)", "noise_prior": "inverse_gamma(shape=1, scale=1)"}
    assert len(lb.fit("y ~ 1", {"y": y}, **priors).posterior.solution.quadrature.modes()) == 2
    with pytest.warns(lb.ConvergenceWarning, match="separate modes"):
        fit = lb.fit("y ~ 1", {"y": y}, sampler="gibbs", iterations=5000, seed=1, **priors)
    assert column(fit, "rhat").max() < 1.01
    assert "not_converged" in codes(fit)


def published(name, **options):
    case = reference("exact.json")[name]
    fit = lb.fit(
        case["formula"], shared(case["data"]), prior=case["prior"], noise_prior=case["noise_prior"], **options
    )
    known = case["parameters"].values()
    return fit, standard_errors_off(
        fit.posterior.draws, [row["mean"] for row in known], [row["sd"] for row in known]
    )


def test_gibbs_on_football():
    fit, errors = published("football", sampler="gibbs", iterations=5000, burn_in=5000, seed=1)
    assert errors.max() < 4
    assert fit.verdict.converged
    effect = fit.derive("exp(NatTeam) - 1")
    assert [effect.low, effect.median, effect.high] == pytest.approx([0.86, 1.34, 1.97], abs=0.15 * effect.sd)


# Means, SDs, medians and 95% intervals that SAS publishes for the standardized baseball run.
SAS_MEANS = [1.6465, -0.00007, 0.000882, 0.00186, 0.00218, 0.1042, 0.000748, -0.00629, -1.46e-7, 0.0595]
SAS_SDS = np.array(
    [0.0666, 0.000938, 0.00167, 0.000993, 0.000980, 0.0205, 0.000163, 0.000978, 5.867e-8, 0.00533]
)
BASEBALL_RUN = {"sampler": "metropolis", "iterations": 20_000, "burn_in": 10_000}


@pytest.mark.parametrize("proposal", ["hessian", "identity"])
def test_standardized_metropolis_on_baseball_over_20_seeds(proposal):
    for seed in range(20):
        fit, errors = published("baseball", standardize=True, proposal=proposal, seed=seed, **BASEBALL_RUN)
        assert errors[:10].max() < 4
        assert fit.verdict.converged
        assert (np.abs(column(fit, "mean") - SAS_MEANS) < 4 * column(fit, "mcse") + 0.15 * SAS_SDS).all()
        assert list(fit.posterior.chains.acceptance.values()) == pytest.approx([0.234, 0.45], abs=0.1)


def test_on_raw_baseball_the_hessian_proposal_converges_and_the_identity_does_not():
    fit, errors = published("baseball", seed=1, **BASEBALL_RUN)
    assert fit.verdict.converged
    assert errors.max() < 4
    with pytest.warns(lb.ConvergenceWarning, match=r"different scales.*standardize"):
        published("baseball", seed=1, proposal="identity", **BASEBALL_RUN)


def test_an_identity_proposal_on_awkward_scales_is_blamed_on_them():
    with pytest.warns(lb.ConvergenceWarning, match=r"SD of Intercept is .* times that of x1"):
        lb.fit("y ~ .", DATA | {"x1": DATA["x1"] * 1e9}, proposal="identity", iterations=5000, seed=1)


def conflict(prior_variance):
    y = 40 + 0.5 * stats.norm.ppf(np.linspace(0.02, 0.98, 30))
    priors = {
        "prior": f"normal(mean=0, variance={prior_variance})",
        "noise_prior": "inverse_gamma(shape=1, scale=1)",
    }
    return {"formula": "y ~ 1", "data": {"y": y}, **priors}


@pytest.mark.filterwarnings("ignore::linbayes.core.errors.ConvergenceWarning")
@pytest.mark.parametrize("chains", [1, 4])
@pytest.mark.parametrize("sampler", ["gibbs", "metropolis"])
@pytest.mark.parametrize("prior_variance", [4, 5.5, 5.7, 6, 6.3, 6.6, 9])
def test_a_prior_against_the_data_gives_the_exact_moments_or_fails(prior_variance, sampler, chains):
    """The second mode's share runs from nothing to all. At 1 in 1,000 it moves no quantile, but rules the SDs."""
    exact = lb.fit(**conflict(prior_variance))
    fit = lb.fit(**conflict(prior_variance), sampler=sampler, iterations=5000, chains=chains, seed=1)
    errors = standard_errors_off(fit.posterior.draws, column(exact, "mean"), column(exact, "sd"))
    if fit.verdict.converged:
        assert errors.max() < 4.5
    else:
        assert 4 < prior_variance < 9 and "separate modes" in fit.verdict.message
