"""The weak prior without an intercept, the choice among aliased columns, and both as saved fits had them."""

import json
from itertools import permutations

import numpy as np
import pytest

import linbayes as lb
from linbayes.core.quantiles import QUANTILES
from linbayes.model.building import build_model
from linbayes.model.decisions import Decisions
from linbayes.model.weak import weak_about_means
from linbayes.solvers.normal.posterior import ExactPosterior
from tests.support.simulation import column

RNG = np.random.default_rng(3)
SCHOOL = np.arange(120) % 6
DATA = {
    "school": np.array(list("abcdef"))[SCHOOL],
    "sector": np.where(SCHOOL % 3, "public", "private"),
    "size": np.array([3.0, 1, 4, 1.5, 9, 2])[SCHOOL],
    "wave": np.array(list("pqrst"))[np.arange(120) // 24],
    "year": 2000.0 + RNG.integers(0, 20, 120),
    "time": 1.7e9 + RNG.uniform(0, 1e4, 120),
    "x": RNG.normal(size=120),
    "one": np.ones(120),
}
DATA["y"] = 1000 + SCHOOL + DATA["x"] + 2 * (DATA["year"] - 2010) + RNG.normal(size=120)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 0 + school",
        "y ~ 0 + school:wave",
        "y ~ 0 + one + x",
        "y ~ 0 + one + time",
        "I(y - 1000) ~ 0 + school + year",
        "I(y + 1e7) ~ 0 + one + year",
        "I(1e6 * y) ~ 0 + year",
        "I(x + 1e6) ~ 0 + time",
        "y ~ 0 + scale(x)",
    ],
)
@pytest.mark.parametrize("standardize", [False, True])
def test_weak_without_an_intercept_is_close_to_least_squares(formula, standardize):
    weak, flat = lb.fit(formula, DATA, prior="weak", standardize=standardize), lb.fit(formula, DATA)
    assert (abs(column(weak, "mean") - column(flat, "mean")) < 0.15 * column(flat, "sd")).all()
    assert column(weak, "sd") == pytest.approx(column(flat, "sd"), rel=0.03)


def test_the_estimator_without_an_intercept_finds_group_means():
    from linbayes.api.estimator import BayesianRegressor

    y = 1000 + SCHOOL + DATA["x"]
    found = BayesianRegressor(fit_intercept=False).fit(np.eye(6)[SCHOOL], y).coef_
    assert found == pytest.approx([y[k == SCHOOL].mean() for k in range(6)], abs=1e-3)


def aliased(fit):
    return [finding.parameter for finding in fit.findings if finding.code == "aliased"]


@pytest.mark.parametrize(
    ("terms", "left_out"),
    [
        (["sector", "school", "x"], ["sector[public]"]),
        (["size", "C(school, ref='d')", "sector"], ["sector[public]", "size"]),
        (["poly(size, 2)", "school"], ["poly(size, 2)[1]", "poly(size, 2)[2]"]),
        (["sector * wave", "school"], ["sector[public]"]),
        (["sector * x", "school * x"], ["sector[public]", "sector[public]:x"]),
        (["I(size * (wave == 'q'))", "school * wave"], ["I(size * (wave == 'q'))"]),
        (["I(size + (wave == 'q'))", "school", "wave"], ["I(size + (wave == 'q'))"]),
    ],
)
@pytest.mark.parametrize("prior", ["flat", "g"])
def test_a_covariate_that_a_factor_absorbs_is_left_out_in_any_order(terms, left_out, prior):
    for order in permutations(terms):
        fit = lb.fit("y ~ " + " + ".join(order), DATA, prior=prior)
        assert (
            sorted(name.replace("x:sector[public]", "sector[public]:x") for name in aliased(fit)) == left_out
        )
        assert all("cannot be estimated" in f.message for f in fit.findings if f.code == "aliased")


@pytest.mark.parametrize("prior", ["flat", "g", {"x": "normal(mean=0, sd=0.1)"}])
def test_the_rest_is_the_fit_without_the_covariate(prior):
    fit, without = (
        lb.fit(formula, DATA, prior=prior) for formula in ("y ~ sector + x + school", "y ~ x + school")
    )
    np.testing.assert_allclose(
        fit.posterior.quantiles(np.array(QUANTILES)), without.posterior.quantiles(np.array(QUANTILES))
    )
    new = {"sector": ["public", "private"], "school": ["b", "b"], "x": [1, 1]}
    (seen, unseen), (expected, _) = (each.predict(new).to_dict()["predictions"] for each in (fit, without))
    assert (seen["mean"], unseen["mean"]) == (pytest.approx(expected["mean"]), None)
    with pytest.raises(lb.FormulaError, match="no estimate"):
        fit.derive("sector[public] > 0")


@pytest.mark.parametrize("prior", ["weak", "ridge"])
def test_under_a_proper_prior_it_stays_and_is_said_to_rest_on_the_prior(prior):
    fit = lb.fit("y ~ sector + school", DATA, prior=prior)
    assert "sector[public]" in fit.names
    assert any("sector[public]" in f.message and "rests on the prior" in f.message for f in fit.findings)


def test_an_empty_cell_costs_the_interaction_a_column_and_not_a_main_effect():
    subset = "!(school == 'a' & wave == 'q')"
    assert aliased(lb.fit("y ~ school * wave", DATA, subset=subset)) == ["school[f]:wave[q]"]
    assert aliased(lb.fit("y ~ size + school * wave", DATA, subset=subset)) == ["size", "school[f]:wave[q]"]


def test_a_level_that_stands_in_for_the_intercept_is_named():
    (finding,) = lb.fit("y ~ 0 + sector + school", DATA).findings
    assert "Nor is sector[private] an effect of sector" in finding.message


def test_decisions_survive_json_and_overrule_the_rules():
    result = lb.fit("y ~ 0 + size + school + x", DATA, prior={"x": "weak"}).posterior
    parts = result.request, result.design, result.model.data
    old = build_model(*parts, Decisions(weak_about_means(result.data, False), None))
    assert ("size" in old.names, "size" in result.names) == (True, False)
    for model in old, result.model:
        record = json.loads(json.dumps(Decisions.of(model).to_dict()))
        again = build_model(*parts, Decisions.from_dict(record, len(result.design.columns)))
        np.testing.assert_array_equal(
            *(
                ExactPosterior.of(result.problem, each).quantiles(np.array(QUANTILES))
                for each in (again, model)
            )
        )
    with pytest.raises(ValueError, match="does not match"):
        Decisions.from_dict(record, 3)
