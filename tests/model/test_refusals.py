import numpy as np
import pytest

import linbayes as lb
from tests.support.simulation import codes, column, regression

DATA = regression(rows=20, slopes=2) | {"f": list("abcd") * 5}


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        (
            "normal(mean=[0, 1], sd=1)",
            "mean has 2 values, but the prior covers 3 coefficients: Intercept, x1 and x2",
        ),
        (lb.Normal(covariance=np.eye(2)), "covariance is 2 by 2, but the prior covers 3"),
        (lb.Normal(covariance=[[1, 2, 0], [2, 1, 0], [0, 0, 1]]), "not positive definite"),
        (lb.Normal(covariance=np.diag([1, -1, 1])), "not positive definite: row 2"),
        (lb.Normal(covariance=[[1, 0.5, 0], [0.4, 1, 0], [0, 0, 1]]), "not symmetric: row 1, column 2"),
        ("x11: normal(mean=0, sd=1)", "The choices are 'x1'"),
        ("sigma2: flat", "as the noise prior"),
        (["flat", "weak"], "two priors"),
        ("Intercept: lasso", "never the intercept"),
        (["lasso", "x1: normal(mean=0, sd=1)"], "cannot be mixed"),
        (lb.HalfCauchy(scale=1), "not a prior for coefficients"),
    ],
)
def test_a_prior_that_does_not_fit_the_model_says_why(prior, message):
    with pytest.raises(lb.PriorError, match=message):
        lb.fit("y ~ x1 + x2", DATA, prior=prior)


def test_an_interaction_in_another_order_is_offered_its_printed_name():
    with pytest.raises(lb.PriorError, match=r"Did you mean 'x1:f\[b\]'"):
        lb.fit("y ~ x1 * f", DATA, prior="f[b]:x1: normal(mean=0, sd=1)")


def test_standardize_is_true_or_false():
    with pytest.raises(lb.LinbayesError, match="standardize must be True or False"):
        lb.fit("y ~ x1", DATA, standardize="no")


def test_rounding_level_asymmetry_is_fine():
    covariance = np.array([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])
    rounded = covariance + np.triu(np.full((3, 3), 1e-9), 1)
    fits = [
        lb.fit("y ~ x1 + x2", DATA, prior=lb.Normal(covariance=matrix)) for matrix in (covariance, rounded)
    ]
    assert column(fits[0], "mean") == pytest.approx(column(fits[1], "mean"))


def test_a_level_beats_its_factor_and_the_factor_beats_the_rest():
    prior = {"*": "normal(mean=1, sd=1e-6)", "f[c]": "normal(mean=3, sd=1e-6)", "f": lb.Normal(2, sd=1e-6)}
    assert column(lb.fit("y ~ x1 + f", DATA, prior=prior), "mean")[:5] == pytest.approx([1, 1, 2, 3, 2])
    with pytest.raises(lb.PriorError, match="reference level"):
        lb.fit("y ~ f", DATA, prior="f[a]: flat")


@pytest.mark.parametrize("standardize", [False, True])
def test_aliased_columns_are_left_out_later_ones_first(standardize):
    data = DATA | {"total": 2 * DATA["x1"] - DATA["x2"], "five": np.full(20, 5.0), "zero": np.zeros(20)}
    fit = lb.fit("y ~ x1 + x2 + total + five + zero + f", data, standardize=standardize)
    assert column(fit, "sd") == pytest.approx(column(lb.fit("y ~ x1 + x2 + f", data), "sd"))
    messages = {finding.parameter: finding.message for finding in fit.findings if finding.code == "aliased"}
    assert list(messages) == ["total", "five", "zero"]
    assert "combination of x1 and x2," in messages["total"]
    assert "same in every row" in messages["five"]
    assert fit.summary().posterior.confounded == {"Intercept", "x1", "x2"}
    assert "x1 *" in str(fit)
    with pytest.raises(lb.LinbayesError, match="aliased"):
        fit.derive("total + 1")


def test_a_nearly_dependent_column_is_kept():
    nudge = 1e-9 * np.random.default_rng(1).normal(size=20)
    assert "near" in lb.fit("y ~ x1 + near", DATA | {"near": DATA["x1"] + nudge}).names


@pytest.mark.parametrize(("rows", "prior"), [(2, "flat"), (3, "flat"), (2, "g")])
def test_too_few_rows_names_the_priors_that_work(rows, prior):
    with pytest.raises(lb.PriorError, match=f"too few rows for the {prior} prior.*weak, conjugate, ridge"):
        lb.fit("y ~ .", regression(rows=rows, slopes=2), prior=prior)


def test_an_exact_fit_under_normal_and_jeffreys_is_improper():
    data = regression(rows=3, slopes=5)
    with pytest.raises(lb.PriorError, match=r"improper.*inverse_gamma"):
        lb.fit("y ~ .", data, prior="normal(mean=0, sd=1)")
    assert lb.fit("y ~ .", data, prior="weak").summary()["x1"].sd > 0


@pytest.mark.parametrize("sampler", ["auto", "gibbs"])
def test_a_perfect_fit_is_reported_with_its_coefficients(sampler):
    fit = lb.fit("y ~ x1 + x2", DATA | {"y": 2 + 3 * DATA["x1"] - DATA["x2"]}, sampler=sampler)
    assert codes(fit) == ["perfect_fit"]
    assert column(fit, "mean") == pytest.approx([2, 3, -1, 0])
    assert not column(fit, "sd").any()
    assert fit.draws["x1"] == pytest.approx(3)
    assert "perfect" in str(fit)


def test_columns_named_like_parameters_work():
    data = {"sigma2": DATA["x1"], "Intercept": DATA["x2"], "y": DATA["y"]}
    fit = lb.fit("y ~ sigma2 + Intercept", data)
    assert fit.names == ("Intercept", "`sigma2`", "`Intercept`", "sigma2")
    assert fit.derive("`sigma2`").mean == pytest.approx(lb.fit("y ~ x1 + x2", DATA).summary()["x1"].mean)


@pytest.mark.parametrize("slip", ["Süd.", "Ｓüd"])
def test_a_level_that_is_another_spelt_differently_is_refused(slip):
    data = {"y": [1.0, 2, 4, 3, 7, 5], "g": ["Süd", "Süd", slip, "Ost", "Ost", slip]}
    with pytest.raises(lb.DataError, match="differ only in a final period or the form"):
        lb.fit("y ~ g", data)
    assert len(lb.fit("y ~ factor(g, match_case=TRUE)", data).names) == 4


def test_a_composed_and_a_decomposed_accent_are_one_level():
    data = {"y": [1.0, 2, 4, 3], "g": ["Süd", "Su\u0308d", "Ost", "Ost"]}
    assert lb.fit("y ~ g", data).names == ("Intercept", "g[Süd]", "sigma2")
