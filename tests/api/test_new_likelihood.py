"""A likelihood that is defined only here gets every result, held against integration on a grid."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln, logsumexp

import linbayes as lb
from linbayes.solvers.catalogue import SOLVERS
from tests.support.laplace import Laplace, LaplaceSolver

RNG = np.random.default_rng(0)
X = RNG.normal(size=40)
Y = 1 + 2 * X + RNG.laplace(size=40)
DATA = {"x": X, "y": Y}
A, B = (grid.ravel() for grid in np.meshgrid(np.linspace(-0.5, 2.5, 301), np.linspace(0.5, 3.5, 301)))
SIZES = np.abs(Y - A[:, None] - B[:, None] * X)
TOTAL = SIZES.sum(axis=1)
# With sigma integrated out. Given the line, sigma is inverse gamma with shape n and scale TOTAL.
WEIGHTS = np.exp(-40 * np.log(TOTAL) - logsumexp(-40 * np.log(TOTAL)))


@pytest.fixture(scope="module")
def fit():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(SOLVERS, "laplace", LaplaceSolver())
        yield lb.fit("y ~ x", DATA, errors="laplace", seed=1)


def test_summary_and_derived_quantities(fit):
    summary = fit.summary(derive=["Intercept + 2 * x", "x > 2"])
    assert fit.verdict.converged and "Laplace" in repr(summary)
    expected = {"x": B, "sigma2": TOTAL**2 / (39 * 38), "Intercept + 2 * x": A + 2 * B, "x > 2": B > 2.005}
    for name, values in expected.items():
        assert abs(summary[name].mean - WEIGHTS @ values) < 4 * summary[name].mcse + 0.01 * (name == "x > 2")


def test_prediction_has_the_tails_of_the_errors(fit):
    got, rng = fit.predict({"x": 1.0}, 0.99, draws=20_000), np.random.default_rng(1)
    cells = rng.choice(len(A), 400_000, p=WEIGHTS)
    new = rng.laplace(A[cells] + B[cells], TOTAL[cells] / rng.gamma(40, size=len(cells)))
    assert [got["low"][0], got["high"][0]] == pytest.approx(np.quantile(new, [0.005, 0.995]), abs=0.2)
    assert got["sd"][0] == pytest.approx(new.std(), rel=0.02)
    assert stats.kurtosis(got.draws[:, 0]) > 2


def test_leave_one_out_and_comparison(fit):
    without = logsumexp(-39 * np.log(TOTAL[:, None] - SIZES), axis=0) + gammaln(39)
    expected = logsumexp(-40 * np.log(TOTAL)) + gammaln(40) - np.log(2) - without
    assert fit.loo().pointwise["elpd_loo"] == pytest.approx(expected, abs=0.05)
    assert lb.compare(fit, lb.fit("y ~ x", DATA))[0].criteria.elpd_loo == pytest.approx(
        expected.sum(), abs=0.3
    )


def test_plots_report_and_saving(fit, tmp_path):
    assert {"qq", "residuals", "effect-x", "trace-x", "prior"} <= {
        path.stem for path in fit.save_plots(tmp_path)
    }
    fit.report(tmp_path / "report.html")
    assert "whose errors are Laplace" in (tmp_path / "report.html").read_text(encoding="utf-8")
    fit.save(tmp_path / "fit.linbayes")
    loaded = lb.load(tmp_path / "fit.linbayes")
    assert loaded.summary().to_dict() == fit.summary().to_dict()
    assert loaded.loo(DATA).to_dict() == fit.loo().to_dict()


def test_a_model_that_no_solver_supports_is_an_error(fit, monkeypatch):
    with pytest.raises(lb.LinbayesError, match="No solver supports laplace errors and the weak prior"):
        lb.fit("y ~ x", DATA, errors=Laplace(), prior="weak")
    monkeypatch.delitem(SOLVERS, "laplace")
    with pytest.raises(lb.LinbayesError, match="No solver supports laplace errors"):
        lb.fit("y ~ x", DATA, errors=Laplace())
