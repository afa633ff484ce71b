"""Simulation-based calibration, and nlme's gls on rows enough for the posterior to be near its estimate."""

import json
from pathlib import Path

import numpy as np
import pytest

import linbayes as lb
from tests.covariance.dense import PRIORS, ar1, panel
from tests.support.calibration import LEVEL, calibration_p_value

REFERENCE = Path(__file__).with_name("reference")
DATA = panel()


@pytest.mark.filterwarnings("ignore::linbayes.ConvergenceWarning")
@pytest.mark.parametrize("model", ["ar1", "firm", "firm + x"])
def test_true_values_have_uniform_ranks(model):
    x, q = DATA["x"], DATA["firm"] == "q"
    sd = np.std(x - np.where(q, x[q].mean(), x[~q].mean()), ddof=1)
    steps = np.array([[1, (x[~q].mean() - x[q].mean()) / sd], [0, 1 / sd]])

    def replicate(rng):
        beta, v = rng.normal(0.5, 0.6, 2), 2 / rng.gamma(2)
        if model == "ar1":
            own, options = rng.uniform(-1, 1, 1), {"errors": "ar1(t, by=firm)"}
            root = np.linalg.cholesky(ar1(own[0], DATA["t"], DATA["firm"]))
        else:
            h, options = rng.normal(0, 2.5, 1 + ("x" in model)), {"sigma_by": model}
            own = steps[: len(h), : len(h)] @ h
            root = np.diag(np.exp(own @ np.array([q, x - x[~q].mean()])[: len(h)]))
        y = beta[0] + beta[1] * x + np.sqrt(v) * root @ rng.normal(size=len(x))
        seed = int(rng.integers(10**6))
        fit = lb.fit("y ~ x", DATA | {"y": y}, iterations=300, seed=seed, **options, **PRIORS["normal"])
        return [*beta, v, *own], fit.posterior.draws[:, 0, ::6]

    assert calibration_p_value(replicate, 60) > LEVEL


@pytest.mark.parametrize("model", ["ar1", "g", "x"])
def test_it_agrees_with_gls(model):
    gls = json.loads((REFERENCE / "gls.json").read_text())[model]
    options = {"errors": "ar1(t, by=firm)", "weights": "w"} if model == "ar1" else {"sigma_by": model}
    fit = lb.fit("serial ~ x" if model == "ar1" else "spread ~ x", REFERENCE / "panel.csv", seed=1, **options)
    rows = fit.posterior.estimates(0.95)
    for row, value in zip([*rows[:2], *rows[3:]], gls["mean"] + gls["own"], strict=True):
        assert row.mean == pytest.approx(value, abs=0.15 * row.sd)
    assert [row.sd for row in rows[:2]] == pytest.approx(gls["sd"], rel=0.06)
    if model != "x":
        innovations = gls["sigma"][0] ** 2 * (1 - gls["own"][0] ** 2 * (model == "ar1"))
        assert rows[2].median == pytest.approx(innovations, abs=0.15 * rows[2].sd)
