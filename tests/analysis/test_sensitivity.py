import numpy as np
import pytest

import linbayes as lb
from linbayes.diagnostics.verdict import Failure
from tests.support.simulation import column, regression

DATA = regression(rows=50)
CASES = {
    "normal": lambda f: {"prior": ["Intercept: flat", lb.Normal(0.1, sd=2 * f)]},
    "conjugate": lambda f: {"prior": lb.Conjugate(0.1, sd=2 * f)},
    "g": lambda f: {"prior": lb.G(50 * f**2)},
    "inverse_gamma": lambda f: {"noise_prior": lb.InverseGamma(alpha0=4, delta0=2 * f**2)},
    "exponential": lambda f: {"noise_prior": lb.Exponential(rate=1 / f)},
    "half_t": lambda f: {"noise_prior": lb.HalfT(df=3, scale=f)},
}


@pytest.mark.parametrize("name", CASES)
def test_each_scale_equals_a_fit_with_that_prior(name):
    table = lb.fit("y ~ .", DATA, **CASES[name](1)).sensitivity([0.02, 30], level=0.9).to_polars()
    for factor in 0.02, 30:
        refit, rows = lb.fit("y ~ .", DATA, **CASES[name](factor)), table.filter(scale=factor)
        for ours, theirs in ("low", "low"), ("median", "q50"), ("high", "high"):
            assert rows[ours].to_numpy() == pytest.approx(column(refit, theirs, level=0.9), rel=1e-6)


def test_at_the_crossing_the_interval_touches_zero():
    output = lb.fit("y ~ .", DATA, prior="x1: normal(mean=0, sd=100)").sensitivity(show="x1")
    (crossing,) = output.crossings
    row = lb.fit("y ~ .", DATA, prior={"x1": lb.Normal(sd=100 * crossing.scale)}).summary()["x1"]
    assert abs(row.low) < 0.005 * row.sd
    assert f"includes 0 below ×{crossing.scale:.3g}" in str(output)
    assert output.plot().axes[0].get_xscale() == "log"


def test_student_t_with_many_degrees_of_freedom_follows_the_exact_path():
    exact, drawn = (
        lb.fit("y ~ .", DATA, prior="normal(mean=0, sd=1)", errors=errors, seed=1).sensitivity([0.1, 1, 10])
        for errors in ("normal", "t(1000)")
    )
    widths = exact.values[:, :, 2] - exact.values[:, :, 0]
    assert np.abs((drawn.values - exact.values)[:, :, 1] / widths).max() < 0.06


def test_a_prior_without_a_scale_is_refused():
    with pytest.raises(lb.PriorError, match="no prior scale to vary"):
        lb.fit("y ~ .", DATA).sensitivity()


def test_the_chains_behind_the_prior_check_and_each_scale_are_judged(monkeypatch):
    options = {"errors": "t(4)", "prior": "normal(sd=0.05)", "seed": 1}
    sound = lb.fit("log(wage) ~ education", lb.example_data(), **options)
    assert not sound.sensitivity([1, 2]).findings
    monkeypatch.setattr(
        "linbayes.samplers.verdict.judge", lambda *_: [Failure("education", "rhat", "R-hat 2")]
    )
    with pytest.warns(lb.ConvergenceWarning, match="Do not rely on the figures at ×2"):
        assert sound.sensitivity([1, 2]).to_dict()["findings"][0]["code"] == "not_converged"
    with pytest.warns(lb.ConvergenceWarning):
        codes = {
            finding.code for finding in lb.fit("log(wage) ~ education", lb.example_data(), **options).findings
        }
    assert codes == {"not_converged", "prior_unchecked"}
