"""A result that is read without the fit's summary must not mislead."""

import numpy as np
import pytest

import linbayes as lb
from linbayes.posterior.estimates import Estimate

RNG = np.random.default_rng(0)
DATA = {"x": RNG.normal(size=30), "y": RNG.normal(size=30), "arm": ["FT", "CBT"] * 15, "t": np.arange(30)}


def test_derived_quantities_and_tests_say_that_the_chains_failed():
    with pytest.warns(lb.ConvergenceWarning):
        failed = lb.fit("y ~ x", DATA, sampler="metropolis", iterations=150, seed=1)
    for fit, warned in (failed, True), (lb.fit("y ~ x", DATA), False):
        for result in fit.derive("2 * x"), fit.derive({"up": "x > 0"}), fit.test("x"):
            assert ("did not converge" in result.to_latex()) == warned


def test_a_table_has_no_least_squares_r_squared_for_other_errors():
    fits = (lb.fit("y ~ x", DATA, checks=False, **options) for options in ({}, {"errors": "ar1(t)"}))
    footers = [model["footer"] for model in lb.table(*fits).to_dict()["models"]]
    assert ["R² (least squares)" in footer for footer in footers] == [True, False]


def test_leaving_out_a_study_of_a_meta_analysis_predicts_a_new_one():
    fit = lb.fit("y ~ 1 + (1 | t)", DATA, noise_prior="fixed(sigma=0.5)", checks=False, seed=1)
    assert "a new group, since each has one row" in repr(fit.loo())


def test_a_mistyped_level_to_predict_at_is_refused():
    with pytest.raises(lb.LinbayesError, match="Did you mean 'FT'"):
        lb.fit("y ~ arm", DATA).predict(at={"arm": "ft"})


def test_a_spike_at_zero_is_printed_to_the_digits_of_its_interval():
    row = Estimate("x", 0.0123456789, 0.0456789123, (0.0, 0.0, 0.0, 0.0, 0.16), low=0.0, high=0.16)
    assert row.cells()["Mean"] == "0.0123"


def test_models_under_g_with_different_offsets_are_told_why_they_have_no_bayes_factors():
    (finding,) = lb.compare("y ~ x", "y ~ x + offset(t)", data=DATA, prior="g").findings
    assert "the same response, offset and weights" in finding.message


def test_a_censored_mean_in_original_units_is_said_to_be_latent():
    data = DATA | {"y": np.exp(DATA["y"])}
    fit = lb.fit("log(y) ~ x", data, censored_below=-0.5, checks=False, seed=1)
    assert "A Mean or Median is of the latent" in repr(fit.predict({"x": 0}, original_units=True))
