"""What a fit with Student-t errors refuses, and the options that it obeys."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import linbayes as lb
from linbayes.core.errors import LimitError, PriorError
from linbayes.core.memory import free_memory
from linbayes.rows import gathering
from linbayes.rows.source import RowSource
from tests.support.student import formula_of, heavy_tailed

DATA = heavy_tailed(60)
FORMULA = formula_of(DATA)
SHORT = {"iterations": 500, "seed": 1}
pytestmark = pytest.mark.filterwarnings("ignore::linbayes.core.errors.ConvergenceWarning")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": "exact"}, "no exact posterior"),
        ({"proposal": "identity"}, "no identity proposal"),
        ({"start": {"nu": 1}}, "'nu' cannot start at 1"),
        ({"start": {"nu": 4}, "errors": "t(4)"}, "no parameter 'nu'"),
        ({"subset": "x1 > 100"}, "No rows are left"),
    ],
)
def test_what_cannot_be_obeyed_is_refused(options, message):
    with pytest.raises(lb.LinbayesError, match=message):
        lb.fit(FORMULA, DATA, **{"errors": "t"} | options)


def test_too_few_rows_are_refused_unless_a_prior_makes_up_for_them():
    data = heavy_tailed(4, 6)
    with pytest.raises(PriorError, match="too few rows"):
        lb.fit("y ~ x1 + x2 + x3", data, errors="t")
    assert lb.fit(formula_of(data), data, errors="t", prior="conjugate(sd=3)", seed=1).verdict.converged


def test_rows_that_will_not_fit_in_memory_are_refused_before_they_are_read(monkeypatch):
    monkeypatch.setattr(gathering, "free_memory", lambda: 2000)
    with pytest.raises(LimitError, match="all the rows in memory"):
        lb.fit(FORMULA, DATA, errors="t", subset="x1 > -100")
    monkeypatch.delattr(RowSource, "summarize")
    with pytest.raises(LimitError, match="About 60 rows of 3 columns"):
        lb.fit(FORMULA, DATA, errors="t")


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux says what a process has mapped.")
def test_free_memory_is_at_most_the_machines_and_obeys_a_limit_on_the_process():
    assert 0 < free_memory() <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    script = "from linbayes.core.memory import free_memory; print(free_memory())"
    command = ["sh", "-c", 'ulimit -v 300000; exec "$0" -c "$1"', sys.executable, script]
    assert 1e8 < int(subprocess.run(command, check=True, capture_output=True).stdout) < 300_000 * 1024


def tied(count, on_slope=False):
    data = heavy_tailed(100)
    data["y"][:count] = (3.3 + 0.1 * data["x1"] - data["x2"] * 7)[:count] if on_slope else 0.0
    return data


@pytest.mark.parametrize("on_slope", [False, True])
@pytest.mark.parametrize(("errors", "fewest"), [("t", 52), ("t(1)", 52), ("t(4)", 81)])
def test_a_response_is_refused_from_the_tie_at_which_the_posterior_is_improper(errors, fewest, on_slope):
    """With 100 rows and 3 coefficients that is the least s for which 3 - s + nu (100 - s) <= 0."""
    with pytest.raises(PriorError, match=f"too tied.* fit {fewest} of the 100 rows exactly.*inverse_gamma"):
        lb.fit(FORMULA, tied(fewest, on_slope), errors=errors)
    assert lb.fit(FORMULA, tied(fewest - 3, on_slope), errors=errors, **SHORT).draws["sigma2"].min() > 0


def test_ties_are_found_in_counts_in_many_rows_and_in_a_perfect_fit():
    many = heavy_tailed(20_000)
    many["y"][:10_010] = 5.0
    cases = [
        (many, {}),
        (DATA | {"n": np.where(np.arange(60) == 9, 70, 1)}, {"counts": "n"}),
        (DATA | {"y": DATA["x1"] * 2}, {}),
        (DATA | {"y": np.full(60, 7.0)}, {}),
        (tied(60), {"prior": "g"}),
    ]
    for data, options in cases:
        with pytest.raises(PriorError, match="too tied"):
            lb.fit(FORMULA, data, errors="t", **options)


def test_a_prior_that_keeps_sigma2_from_zero_allows_ties():
    fit = lb.fit(FORMULA, tied(90), errors="t(4)", noise_prior="inverse_gamma(shape=1, scale=0.01)", seed=1)
    assert fit.verdict.converged and abs(fit.summary()["x1"].mean) < 0.01
    assert lb.fit(FORMULA, tied(90), errors="t(4)", prior="conjugate(mean=1, sd=1)", seed=1).verdict.converged


@pytest.mark.parametrize("start", [{"x1": 1e4}, {"sigma2": 1e-60}, {"nu": 5000}])
def test_gibbs_starts_where_it_is_told_to_and_recovers(start):
    options = {"errors": "t", "sampler": "gibbs", "burn_in": 0, "iterations": 1000, "seed": 1}
    plain, moved = (
        lb.fit(FORMULA, DATA, start=each, **options).posterior.draws[:, 0] for each in ({}, start)
    )
    assert ((moved[:, 0] < plain.min(axis=1)) | (moved[:, 0] > plain.max(axis=1))).any()
    assert (np.abs(np.median(moved[:, 500:], axis=1) - np.median(plain, axis=1)) < plain.std(axis=1)).all()


def test_metropolis_starts_where_it_is_told_to():
    """It stays at its start until it first accepts a proposal."""
    start = {"Intercept": 1.5, "x1": 1.0, "x2": -0.5, "sigma2": 1.2, "nu": 6.0}
    fit = lb.fit(
        FORMULA,
        DATA,
        errors="t",
        proposal="hessian",
        start=start,
        burn_in=0,
        iterations=10,
        chains=60,
        seed=1,
    )
    assert np.isclose(fit.posterior.draws[:, :, 0].T, list(start.values())).all(axis=1).any()


@pytest.mark.parametrize("sampler", ["auto", "gibbs"])
def test_a_seed_fixes_the_draws(sampler):
    first, second = (
        lb.fit(FORMULA, DATA, errors="t", sampler=sampler, seed=5).posterior.draws for _ in range(2)
    )
    assert np.array_equal(first, second)


def test_the_prior_of_nu_is_stated_and_obeyed():
    fit = lb.fit(FORMULA, DATA, errors="t(shape=4000, rate=200)", seed=1)
    assert fit.summary().to_dict()["priors"][-1] == {
        "on": "nu",
        "prior": "gamma(shape=4000, rate=200), above 1",
    }
    assert fit.summary()["nu"].mean == pytest.approx(20, abs=0.1)


def test_memory_does_not_grow_as_rows_times_draws():
    data = heavy_tailed(30_000)
    lb.fit(FORMULA, DATA, errors="t", seed=1).outliers()
    tracemalloc.start()
    fit = lb.fit(FORMULA, data, errors="t", seed=1)
    fit.outliers()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert fit.verdict.converged and peak < 0.05 * 30_000 * fit.posterior.draws[0].nbytes
