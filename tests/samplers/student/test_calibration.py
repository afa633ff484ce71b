"""Simulation-based calibration of each Student-t sampler, with nu fixed and estimated."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import linbayes as lb
from linbayes.request.sampling import Sampling
from linbayes.samplers.driver import run_chains
from linbayes.samplers.independence import Independence
from linbayes.solvers.student.approximation import approximate
from linbayes.solvers.student.gibbs import StudentGibbs
from linbayes.solvers.student.proposal import Proposal
from linbayes.solvers.student.solver import student_density
from tests.support.calibration import LEVEL, calibration_p_value
from tests.support.rows import access_to

REPLICATES = 100
X = np.linspace(-1, 2, 12)
PRIORS = {"prior": "normal(mean=0, sd=1)", "noise_prior": "inverse_gamma(shape=4, scale=2)"}
METHODS = {
    "independence": lambda approximation, given: Independence(Proposal(approximation), given),
    "gibbs": lambda approximation, given: StudentGibbs(approximation, given, jumps=False),
    "axes": lambda approximation, given: StudentGibbs(approximation, given, jumps=False, by_axes=True),
    "jumps": lambda approximation, given: StudentGibbs(approximation, given, jumps=True),
}


def p_value(method, df, x=X, told_df=None):
    # The whitening is any fixed change of coordinates, so that of one fit serves every replicate.
    errors = lb.StudentT(told_df or df) if df else lb.StudentT(shape=2, rate=0.5)
    fit = lb.fit("y ~ x", {"x": x, "y": np.cos(x)}, errors=errors, seed=0, **PRIORS)
    template = student_density(fit.posterior.model, access_to(fit))

    def replicate(rng):
        beta, v = rng.normal(size=2), 2 / rng.gamma(4)
        nu = df or stats.gamma.isf(rng.random() * stats.gamma.sf(1, 2, scale=2), 2, scale=2)
        y = beta[0] + beta[1] * x + np.sqrt(v) * rng.standard_t(nu, len(x))
        posterior = replace(template, rows=template.whitening.rows(np.column_stack([x**0, x, y]), None))
        sampler = METHODS[method](approximate(posterior), np.full(len(posterior.names), np.nan))
        sampling = Sampling(iterations=380, thin=20, burn_in=40, seed=int(rng.integers(2**32)))
        draws = run_chains(sampler, sampling).draws[:, 0]
        values = np.column_stack([[*beta, v, nu][: len(draws)], draws])
        # The likelihood tests the parameters jointly, and against the data.
        fitted, spread = values[0] + values[1] * x[:, None], np.sqrt(values[2])
        values = np.vstack([values, stats.t.logpdf(y[:, None], df or values[3], fitted, spread).sum(axis=0)])
        return values[:, 0], values[:, 1:]

    return calibration_p_value(replicate, REPLICATES)


@pytest.mark.parametrize("df", [3, None])
@pytest.mark.parametrize("method", ["independence", "gibbs", "axes"])
def test_the_sampler_is_calibrated(method, df):
    assert p_value(method, df) > LEVEL


@pytest.mark.parametrize("df", [1, None])
def test_jumps_are_calibrated_where_two_rows_have_all_the_leverage(df):
    assert p_value("jumps", df, x=np.array([0, 0, 0, 0, 0, 0, 30.0, 30.0])) > LEVEL


def test_a_sampler_with_the_wrong_tails_fails():
    assert p_value("gibbs", 1, told_df=4) < LEVEL
