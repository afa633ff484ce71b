from functools import partial

import numpy as np
import pytest

import linbayes as lb
from linbayes.solvers.averaging import sampler as selection
from tests.support.calibration import LEVEL, calibration_p_value
from tests.support.hard_cases import block, calendar, timestamps, total_and_parts
from tests.support.simulation import regression


def values(average, key, of="terms"):
    return np.array([row[key] for row in average.to_dict()[of]], dtype=float)


def assert_agrees_with_enumeration(formula, data, **options):
    exact, sampled = (lb.select(formula, data, sampler=s, seed=1, **options) for s in ("exact", "gibbs"))
    assert sampled.verdict.converged
    error = values(sampled, "inclusion_probability") - values(exact, "inclusion_probability")
    assert (np.abs(error) <= 4 * values(sampled, "mcse") + 1e-4).all()
    # The run is as good as 40,000 independent draws of the worst term, and aims at an error of 3% in the worst SD.
    sd = values(exact, "sd", "parameters")
    for key, share in ("mean", 0.03), ("sd", 0.1):
        assert (
            np.abs(values(sampled, key, "parameters") - values(exact, key, "parameters")) <= share * sd
        ).all()
    assert sampled.models[0].probability == pytest.approx(exact.models[0].probability, rel=0.05)
    assert sampled.models[0].log_bayes_factor == pytest.approx(exact.models[0].log_bayes_factor)
    sizes = [average.posterior.mixture.search.sizes for average in (sampled, exact)]
    np.testing.assert_allclose(*sizes, atol=0.015)
    return exact, sampled


def test_sampling_agrees_with_enumeration_on_twenty_terms():
    exact, sampled = assert_agrees_with_enumeration("y ~ .", regression(100, 20, noise=3.0))
    assert exact.to_dict()["models_enumerated"] == 2**20
    np.testing.assert_allclose(values(sampled, "prior_probability"), values(exact, "prior_probability"))
    for key in "low", "high":
        gap = values(sampled, key, "parameters") - values(exact, key, "parameters")
        assert np.median(np.abs(gap) / values(exact, "sd", "parameters")) < 0.03


@pytest.mark.parametrize(("effect", "with_x4"), [(0.4, 0.0), (0.9, 0.5)])
def test_factors_interactions_weights_and_forced_terms(effect, with_x4):
    data = regression(80, 5, noise=2.0) | {"f": list("abcd") * 20, "w": np.arange(80) % 3 + 1.0}
    data["y"] += 0.5 * data["x1"] * data["x2"] + np.arange(80) % 4 * (
        effect + with_x4 * (data["x4"] - data["x4"].mean())
    )
    formula = "y ~ x1 * x2 * x3 + f * x4 + x5"
    exact = assert_agrees_with_enumeration(formula, data, weights="w", force="x4", model_prior="uniform")[0]
    assert 0 < exact.inclusion["f:x4"] < exact.inclusion["f"] < 0.99


def test_twins_that_cannot_be_in_together_share_the_probability():
    data = regression(200, 4, noise=0.5)
    data |= {"twin": -2 * data["x1"], "total": data["x2"] + data["x4"]}
    sampled = assert_agrees_with_enumeration("y ~ .", data)[1]
    assert sampled.inclusion["twin"] == pytest.approx(0.5, abs=0.01)


def test_more_columns_than_rows():
    assert_agrees_with_enumeration("y ~ .", regression(9, 12, noise=0.5))


JOINT = {
    "an idle year and its square": partial(calendar, t=0),
    "a cubic in the year": partial(calendar, t=25, degree=3),
    "two modes of timestamps": partial(timestamps, t=4, seconds=10.0),
    "a faint block": partial(block, t=3, size=5),
    "a total and its parts": partial(total_and_parts, t=20, parts=7),
    "two modes of a total and its parts": partial(total_and_parts, t=7.5, parts=7),
    "a total and its parts that are rare and decide the SDs": partial(total_and_parts, t=5, parts=7),
}


@pytest.mark.parametrize("name", JOINT)
def test_terms_that_matter_only_together(name):
    assert_agrees_with_enumeration("y ~ .", JOINT[name](np.random.default_rng(1), others=10).data)


def test_one_chain_weighs_a_group_of_which_one_term_also_matters_alone():
    case = total_and_parts(np.random.default_rng(1), t=7, parts=7, others=10)
    data = case.data | {"y": case.y + case.x[:, 7]}
    exact = assert_agrees_with_enumeration("y ~ .", data, iterations=200_000)[0]
    assert 0.05 < exact.inclusion["x0"] < 0.95


def test_a_pair_among_more_columns_than_rows():
    case = block(np.random.default_rng(1), t=30, gap=0.002, rows=50, others=100)
    average = lb.select("y ~ .", case.data, model_prior="binomial(p=0.001)", iterations=2000, seed=1)
    assert average.models[0].terms == ["x0", "x1"]


def test_sds_that_rest_on_nearly_singular_models_fail_the_verdict():
    case = block(np.random.default_rng(1), t=10, gap=0.02, rows=12, others=14)
    with pytest.warns(lb.ConvergenceWarning, match="SDs"):
        lb.select("y ~ .", case.data, sampler="gibbs", iterations=200_000, seed=1)


def test_terms_that_cross_products_cannot_tell_apart_are_refused():
    case = timestamps(np.random.default_rng(1), t=25, seconds=1.0)
    with pytest.raises(lb.DataError, match="too nearly dependent"):
        lb.select("y ~ .", case.data, sampler="gibbs")


def test_the_enumerated_intercept_keeps_its_digits_beside_slopes_that_cancel():
    """The model with both timestamps has all the probability, so the average is its fit."""
    data = timestamps(np.random.default_rng(1), t=25, seconds=1.0, others=0).data
    alone = lb.fit("y ~ .", data, prior="g").summary()["Intercept"]
    assert lb.select("y ~ .", data)["Intercept"].sd == pytest.approx(alone.sd, rel=1e-6)


def test_an_interaction_is_found_when_its_main_effects_alone_explain_nothing():
    rng = np.random.default_rng(2)
    data = {f"x{j}": rng.normal(size=3000) for j in range(40)}
    data["y"] = data["x0"] * data["x1"] + rng.normal(size=3000)
    average = lb.select("y ~ . + x0:x1", data, model_prior="binomial(p=0.001)", seed=1)
    assert average.to_dict()["sampler"] == "gibbs"
    assert average.models[0].terms == ["x0", "x1", "x0:x1"]


def test_the_joint_distribution_by_calibration():
    """The posterior does not depend on the intercept or sigma, so fixing them calibrates the rest."""
    x = np.column_stack(list(regression(15, 4).values())[:-1])
    x -= x.mean(axis=0)

    def replicate(rng):
        model = rng.random(4) < rng.random()
        slopes, part = np.zeros(4), x[:, model]
        slopes[model] = np.linalg.cholesky(6 * np.linalg.inv(part.T @ part)) @ rng.normal(size=model.sum())
        data = {f"x{j}": x[:, j] for j in range(4)} | {"y": x @ slopes + rng.normal(size=15)}
        options = {"sampler": "gibbs", "iterations": 400, "burn_in": 20, "seed": int(rng.integers(2**31))}
        draws = lb.select("y ~ .", data, g=6, **options).posterior.mixture.draw(50, rng)
        # A little noise breaks the ties at 0.
        draws = np.vstack([draws[1:5] / np.sqrt(draws[5]), np.count_nonzero(draws[1:5], axis=0)])
        return np.append(slopes, model.sum()) + 1e-9 * rng.normal(size=5), draws + 1e-9 * rng.normal(
            size=draws.shape
        )

    with pytest.warns(lb.ConvergenceWarning):
        assert calibration_p_value(replicate, 150) > LEVEL


def test_a_seed_fixes_the_result_and_a_set_length_is_obeyed():
    data = regression(60, 30, noise=3.0)
    options = {"iterations": 5001, "burn_in": 7, "chains": 3, "seed": 5}
    first, second = (lb.select("y ~ .", data, **options).to_dict() for _ in range(2))
    assert first == second
    assert {key: first[key] for key in options} == options


@pytest.mark.parametrize("iterations", [1, 20, 150])
def test_a_short_run_says_that_it_has_not_converged(iterations):
    with pytest.warns(lb.ConvergenceWarning, match="cannot be trusted"):
        average = lb.select("y ~ .", regression(60, 30, noise=3.0), iterations=iterations, seed=1)
    assert average.findings[0].code == "not_converged"
    assert "cannot be trusted" in repr(average)


def test_the_cap_stops_a_run(monkeypatch):
    monkeypatch.setattr(selection, "CAP_SECONDS", 1e-3)
    monkeypatch.setattr(selection, "_FIRST_ITERATIONS", 128)
    with pytest.warns(lb.ConvergenceWarning, match="reached its cap"):
        lb.select("y ~ .", regression(60, 30, noise=3.0), seed=1)


def test_a_few_strong_terms_among_many_more_than_there_are_rows():
    rng = np.random.default_rng(3)
    data = {f"x{j}": rng.normal(size=100) for j in range(1000)}
    average = lb.select(
        "y ~ .", data | {"y": 2 * data["x7"] - 2 * data["x99"] + rng.normal(size=100)}, seed=1
    )
    assert average.verdict.converged
    assert average.posterior.median_model == ["x7", "x99"]
    assert "60 most probable of 1,000" in repr(average)
