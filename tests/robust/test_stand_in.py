"""What stands in for CR2 beside absorbed factors that are too large for dummies."""

import numpy as np
import pytest

import linbayes as lb
from linbayes.solvers.robust import absorbed


@pytest.fixture(autouse=True)
def no_dummies(monkeypatch):
    monkeypatch.setattr(absorbed, "_SIDE", 20)


@pytest.mark.parametrize(
    ("movers", "options"),
    [
        (None, {"robust": True}),
        (None, {"cluster": "worker"}),
        (None, {"robust": True, "counts": "n"}),
        (None, {"cluster": "worker", "weights": "w", "counts": "n"}),
        (0.1, {"robust": True}),
    ],
)
def test_two_sparse_factors_give_the_ordinary_variance_on_average(movers, options):
    ratios, rows = [], 2000
    for rng in map(np.random.default_rng, range(1, 9)):
        worker, firm = rng.integers(900, size=(2, rows))
        if movers:
            worker = np.arange(rows) // 2
            firm = np.where(rng.random(rows) < movers, firm, firm[worker])
        data = {"worker": worker, "firm": firm, "x": rng.normal(size=rows), "w": rng.lognormal(size=rows)}
        data["y"] = rng.normal(size=rows) / np.sqrt(data["w"] if "weights" in options else 1)
        data["n"] = np.ones(rows) + (np.arange(rows) < 10)
        shared = {key: options[key] for key in ("weights", "counts") if key in options}
        ordinary, robust = (
            lb.fit("y ~ x | worker + firm", data, checks=False, **each).derive("x").sd
            for each in (shared, options)
        )
        ratios.append(robust / ordinary)
    assert np.mean(ratios) == pytest.approx(1, abs=0.06)
    assert min(ratios) > 0.8


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("factors", ["worker", "worker + firm"])
def test_a_single_treated_cluster_has_no_interval_but_two_have(factors, weights):
    rng = np.random.default_rng(0)
    data = {name: rng.integers(size, size=900) for name, size in (("worker", 300), ("firm", 99), ("c", 20))}
    data |= {"x": rng.normal(size=900), "y": rng.normal(size=900), "w": rng.lognormal(size=900)}
    for count in 1, 2:
        data["treated"] = 1.0 * (data["c"] < count)
        fit = lb.fit(f"y ~ x + treated | {factors}", data, cluster="c", weights=weights, checks=False)
        assert np.isnan(fit.derive("treated").low) == (count == 1)
        assert fit.derive("x").low < fit.derive("x").high
