import numpy as np
import pytest

import linbayes as lb
from tests.after_fit.support import R, codes
from tests.support.shared_data import reference, shared

DATA = {name: np.array(values) for name, values in R["data"].items()}
PROPER = {"prior": "normal(mean=0, sd=5)", "noise_prior": "inverse_gamma(shape=2, scale=1)"}


def test_differences_and_their_errors_come_from_the_pointwise_values():
    fits = [lb.fit(formula, DATA) for formula in ("log(y) ~ x", "log(y) ~ x + z + g", "log(y) ~ 1")]
    got, values = lb.compare(*fits), np.array([fit.loo().pointwise["elpd_loo"] for fit in fits])
    gaps = values - values[1]
    assert [entry.elpd_diff for entry in got] == pytest.approx(gaps.sum(axis=1))
    assert [entry.se_diff for entry in got] == pytest.approx(np.sqrt(30 * gaps.var(axis=1, ddof=1)))
    assert got.to_polars()["formula"].to_list() == [fit.formula for fit in fits]


def test_radiata_pine_gives_the_published_bayes_factor():
    published = reference("published/reference.json")["radiata_conjugate"]
    got = lb.compare(
        *published["models"],
        data=shared("published/radiata_friel.csv"),
        prior="conjugate(mean=[3000, 185], precision=[0.06, 6])",
        noise_prior="inverse_gamma(shape=3, scale=180000)",
    )
    first, second = map(float, published["published"]["log_marginal_likelihood"])
    assert [entry.log_marginal_likelihood for entry in got] == pytest.approx([first, second], abs=1e-3)
    assert got[0].probability == pytest.approx(1 / (1 + np.exp(second - first)), rel=1e-3)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({}, "improper prior on the coefficients and noise"),
        ({"prior": PROPER["prior"]}, "improper prior on the noise"),
        (PROPER | {"errors": "t(5)"}, "Student-t"),
        ({"prior": "ridge"}, "shrinkage"),
    ],
)
def test_where_there_are_no_bayes_factors_there_is_a_reason(options, reason):
    got = lb.compare("log(y) ~ x", "log(y) ~ x + z", data=DATA, seed=1, **options)
    assert [model["probability"] for model in got.to_dict()["models"]] == [None, None]
    assert reason in got.findings[codes(got).index("no_bayes_factors")].message


def test_another_response_brings_its_jacobian():
    logged, jacobian = lb.fit("log(y) ~ x", DATA, **PROPER), -np.log(DATA["y"]).sum()
    alone, got = logged.loo(), lb.compare(lb.fit("y ~ x", DATA, **PROPER), logged)
    assert got[1].criteria.elpd_loo == pytest.approx(alone.elpd_loo + jacobian)
    assert got[1].criteria.waic == pytest.approx(alone.waic - 2 * jacobian)
    assert got[1].criteria.dic == pytest.approx(alone.dic - 2 * jacobian)
    evidence = logged.summary().to_dict()["log_marginal_likelihood"]
    assert got[1].log_marginal_likelihood == pytest.approx(evidence + jacobian)
    assert "Jacobian" in repr(got)


def test_the_units_of_the_response_do_not_matter():
    got = lb.compare("y ~ x", "I(y / 1000) ~ x", "scale(y) ~ x", "y ~ x + offset(3 * x)", data=DATA)
    assert [entry.elpd_diff for entry in got] == pytest.approx([0] * 4, abs=1e-9)


def test_formulas_are_fitted_to_the_rows_that_all_can_use():
    gappy = DATA | {"z": np.where(np.arange(30) < 4, np.nan, DATA["z"])}
    got = lb.compare("y ~ x", "y ~ x + z", data=gappy)
    complete = {name: values[4:] for name, values in DATA.items()}
    assert got[0].criteria.elpd_loo == pytest.approx(lb.fit("y ~ x", complete).loo().elpd_loo)
    assert "rows_dropped" in codes(got)


def test_a_prior_or_start_for_one_coefficient_goes_to_the_models_that_have_it():
    prior = {"*": PROPER["prior"], "z": "normal(mean=1, sd=0.1)"}
    options = {"data": DATA, "noise_prior": PROPER["noise_prior"]}
    got = lb.compare("y ~ x", "y ~ x + z", prior=prior, start={"z": 1}, sampler="gibbs", seed=1, **options)
    fits = lb.fit("y ~ x", prior=prior["*"], **options), lb.fit("y ~ x + z", prior=prior, **options)
    assert got.to_dict()["models"] == lb.compare(*fits).to_dict()["models"]
    assert repr(got).count("z: normal(mean=1, sd=0.1)") == 1
    with pytest.raises(lb.PriorError, match="'zz'"):
        lb.compare("y ~ x", "y ~ x + z", data=DATA, prior={"zz": "weak"})


def test_what_the_fits_found_is_passed_on():
    got = lb.compare("y ~ x", "y ~ x + I(2 * x)", data=DATA)
    assert got.findings[codes(got).index("aliased")].message.startswith("Model 2: ")


def test_loaded_fits_take_the_data(tmp_path):
    fits = lb.fit("y ~ x", DATA), lb.fit("y ~ z", DATA, errors="t(5)", seed=1)
    for number, fit in enumerate(fits):
        fit.save(tmp_path / f"{number}.linbayes")
    loaded = [lb.load(tmp_path / f"{number}.linbayes") for number in (0, 1)]
    assert repr(lb.compare(*loaded, data=DATA)) == repr(lb.compare(*fits))


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({}, {"subset": "x > 9"}, "Model 1 has 30 rows"),
        ({"subset": "id != 1"}, {"subset": "id != 2"}, "different rows"),
        ({}, {"data": DATA | {"y": DATA["y"] + 1}}, "different rows"),
        ({}, {"formula": "z ~ x"}, "different responses"),
        ({}, {"formula": "log(z) ~ x"}, "different responses"),
        ({"formula": "log(y) ~ x"}, {"formula": "I(y / z) ~ x"}, "different responses"),
    ],
)
def test_fits_of_different_rows_or_responses_are_refused(first, second, message):
    usual = {"formula": "y ~ x", "data": DATA | {"id": np.arange(30)}}
    with pytest.raises(lb.LinbayesError, match=message):
        lb.compare(lb.fit(**usual | first), lb.fit(**usual | second))


def test_a_call_that_makes_no_sense_is_refused():
    fit = lb.fit("y ~ x", DATA)
    for models, options, message in [
        ([fit], {}, "two or more"),
        ([fit, "y ~ z"], {}, "two or more"),
        (["y ~ x", "y ~ z"], {}, "data="),
        ([fit, fit], {"prior": "weak"}, "no use for prior"),
    ]:
        with pytest.raises(lb.LinbayesError, match=message):
            lb.compare(*models, **options)
