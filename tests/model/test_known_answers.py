"""Public data sets whose answers were worked out elsewhere."""

import mpmath
import numpy as np
import polars as pl
import pytest

import linbayes as lb
from tests.support.shared_data import reference, shared
from tests.support.simulation import codes, column

KEYS = ["mean", "sd", "q2.5", "q25", "q50", "q75", "q97.5"]


def fit_case(case, data=None, **options):
    data = shared(case["data"]) if data is None else data
    return lb.fit(case["formula"], data, prior=case["prior"], noise_prior=case["noise_prior"], **options)


@pytest.mark.parametrize("name", ["football", "baseball", "two_modes"])
def test_exact_results_match_high_precision_quadrature(name):
    case = reference("exact.json")[name]
    summary = fit_case(case).summary().to_dict()
    assert summary["rows_used"] == case["rows_used"]
    assert summary["log_marginal_likelihood"] == pytest.approx(case["log_marginal_likelihood"], abs=1e-6)
    for row, (parameter, known) in zip(summary["parameters"], case["parameters"].items(), strict=True):
        assert row["name"] == parameter
        assert max(abs(row[key] - known[key]) for key in KEYS) < 1e-6 * known["sd"]


def test_the_standardized_marginal_likelihood_of_baseball():
    case = reference("exact.json")["baseball"]
    evidence = fit_case(case, standardize=True).summary().to_dict()["log_marginal_likelihood"]
    assert evidence == pytest.approx(case["log_marginal_likelihood_standardized"], abs=1e-6)


@pytest.mark.parametrize("scaled", ["no_hits", "cr_hits"])
def test_a_column_times_1e9_against_high_precision_arithmetic(scaled):
    case = reference("exact.json")["baseball"]
    data = pl.read_csv(shared("baseball.csv"), null_values=["NA", "."]).drop_nulls("salary")
    data = data.with_columns(pl.col(scaled) * 1e9)
    names = ["no_hits", "no_runs", "no_rbi", "no_bb", "yr_major", "cr_hits"]
    x = data.select(pl.lit(1.0), *names, a=pl.col("yr_major") ** 2, b=pl.col("cr_hits") ** 2).to_numpy()
    with mpmath.workdps(90):
        x, y = mpmath.matrix(x.tolist()), mpmath.matrix(np.log10(data["salary"].to_numpy()).tolist())
        xx, xy, yy = x.T * x, x.T * y, (y.T * y)[0]
        heights, centres, spreads = [], [], []
        for u in np.arange(-3.6, -1.9, 0.05):
            v = mpmath.exp(u)
            precision = xx / v + mpmath.eye(9) / 1000
            covariance = precision**-1
            mean = covariance * xy / v
            squares = yy - (xy.T * mean)[0] + mpmath.mpf(20) / 3
            heights.append(
                float(-(131.3 * mpmath.mpf(u) + (squares / v + mpmath.log(mpmath.det(precision))) / 2))
            )
            centres.append([*map(float, mean), float(v)])
            spreads.append([*(float(covariance[j, j]) for j in range(9)), 0.0])
    weights = np.exp(np.array(heights) - max(heights))
    mean = np.average(centres, axis=0, weights=weights)
    sd = np.sqrt(np.average(np.array(spreads) + (centres - mean) ** 2, axis=0, weights=weights))
    fit = fit_case(case, data)
    assert np.abs((column(fit, "mean") - mean) / sd).max() < 1e-6
    assert column(fit, "sd") / sd == pytest.approx(1, abs=1e-6)


def test_all_posteriordb_posteriors_within_monte_carlo_error():
    def declared(prior):
        spread = prior.get("sd", prior.get("scale"))
        if prior["dist"] == "normal":
            return lb.Normal(prior["mean"], sd=spread)
        return "flat" if prior["dist"] == "flat" else f"{prior['dist']}(scale={spread})"

    cases = reference("posteriordb/reference.json")["posteriors"]
    assert len(cases) == 18
    for name, case in cases.items():
        priors = {
            "prior": declared(case["priors"]["slopes"]),
            "noise_prior": declared(case["priors"]["sigma"]),
        }
        fit = lb.fit(case["formula"], shared(f"posteriordb/{case['data']}"), seed=1, **priors)
        summary = fit.summary(derive="sigma")
        for parameter, known in case["parameters"].items():
            row = summary[parameter]
            ours = np.nan_to_num(row.mcse)
            assert abs(row.mean - known["mean"]) < 4 * np.hypot(known["mcse_mean"], ours), (name, parameter)
            assert abs(row.sd - known["sd"]) < 4 * np.hypot(known["mcse_sd"], ours), (name, parameter)
            ends = np.array([row.low, row.median, row.high]) - [known[key] for key in ("q025", "q50", "q975")]
            assert np.abs(ends).max() < 0.15 * known["sd"], (name, parameter)


def test_radiata_marginal_likelihoods():
    case = reference("published/reference.json")["radiata_conjugate"]
    priors = {
        "prior": "conjugate(mean=[3000, 185], precision=[0.06, 6])",
        "noise_prior": "inverse_gamma(shape=3, scale=180000)",
    }
    for formula, known in zip(case["models"], case["published"]["log_marginal_likelihood"], strict=True):
        fit = lb.fit(formula, shared(f"published/{case['data']}"), **priors)
        assert fit.summary().to_dict()["log_marginal_likelihood"] == pytest.approx(float(known), abs=0.001)


def test_every_nist_set_keeps_its_terms_and_digits():
    for name, case in reference("nist/certified.json").items():
        fit = lb.fit(case["formula"], shared(f"nist/{case['file']}"))
        assert "aliased" not in codes(fit), name
        assert ("perfect_fit" in codes(fit)) == (name in ("Wampler1", "Wampler2")), name
        errors = column(fit, "q50")[:-1] / np.array(case["estimates"], dtype=float) - 1
        assert np.abs(errors).max() < 10 ** -{"Filip": 6.5, "Wampler5": 5}.get(name, 7), name
        assert fit.summary().to_dict()["r_squared"] == pytest.approx(float(case["r_squared"]), abs=1e-8), name
