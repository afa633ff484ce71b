import sys

import numpy as np
import pytest
from scipy import stats

import linbayes as lb
from tests.support.simulation import regression

arviz = pytest.importorskip("arviz")

DATA = regression(rows=40, slopes=2) | {"w": np.linspace(0.5, 2, 40), "n": np.arange(40) % 3}


def test_the_groups_hold_the_draws_the_rows_and_their_log_likelihood():
    data = DATA | {"x1": np.append(np.nan, DATA["x1"][1:])}
    fit = lb.fit("y ~ x1 + offset(x2)", data, weights="w", errors="t", chains=2, iterations=3000, seed=1)
    got, draws = fit.to_arviz(), {name: fit.draws[name][..., None] for name in fit.names}
    assert all((got.posterior[name].values == fit.draws[name]).all() for name in fit.names)
    assert got.observed_data["y"].values == pytest.approx(data["y"][1:])
    assert got.log_likelihood["row"].values.tolist() == list(range(2, 41))
    means = draws["Intercept"] + draws["x1"] * DATA["x1"] + DATA["x2"]
    expected = stats.t(draws["nu"], means, np.sqrt(draws["sigma2"] / DATA["w"])).logpdf(DATA["y"])
    np.testing.assert_allclose(got.log_likelihood["y"].values, expected[..., 1:])


def test_arviz_finds_the_same_leave_one_out_and_summary():
    fit = lb.fit("y ~ x1 + I(x2 / 2)", DATA, counts="n", seed=1)
    got = fit.to_arviz()
    theirs = arviz.loo(got)
    assert (theirs.elpd_loo if arviz.__version__ < "1" else theirs.elpd) == pytest.approx(
        fit.loo().elpd_loo, abs=0.2
    )
    assert float(arviz.summary(got).loc["x1", "mean"]) == pytest.approx(fit.summary()["x1"].mean, abs=0.02)


def test_a_loaded_fit_needs_its_rows_only_for_the_log_likelihood(tmp_path):
    lb.fit("y ~ chain", DATA | {"chain": DATA["x1"]}, iterations=100).save(tmp_path / "fit.linbayes")
    fit = lb.load(tmp_path / "fit.linbayes")
    assert list(fit.to_arviz(log_likelihood=False).posterior.data_vars) == ["Intercept", "chain_", "sigma2"]
    assert fit.to_arviz(DATA | {"chain": DATA["x1"]}).log_likelihood["y"].shape == (1, 100, 40)
    with pytest.raises(lb.LinbayesError, match="data="):
        fit.to_arviz()


def test_too_large_a_log_likelihood_is_refused_before_it_is_made():
    with pytest.raises(lb.LimitError, match="log_likelihood=False"):
        lb.fit("y ~ x1", DATA | {"n": np.full(40, 10**6)}, counts="n").to_arviz()


def test_without_arviz_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz", None)
    with pytest.raises(lb.LinbayesError, match=r"linbayes\[arviz\]"):
        lb.fit("y ~ x1", DATA).to_arviz()
