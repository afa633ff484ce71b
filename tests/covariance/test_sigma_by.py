"""A spread that changes: Welch's test, streaming, prediction, and what must not matter."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import linbayes as lb
from tests.covariance.dense import dense, models, panel
from tests.support.calibration import standard_errors_off

DATA = panel()


def simulated(rows, seed=0):
    rng = np.random.default_rng(seed)
    x, g = rng.normal(size=rows), np.resize(list("abc"), rows)
    return pd.DataFrame({"x": x, "g": g, "y": 1 + x + rng.normal(size=rows) * np.exp(0.5 * x + (g == "b"))})


def medians(fit):
    return [row.median for row in fit.posterior.estimates(0.95)]


@pytest.mark.parametrize("ratio", [3.0, 1e-4])
def test_two_groups_give_the_behrens_fisher_distribution(ratio):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=40), 1 + ratio * rng.normal(size=15)
    row = lb.fit(
        "y ~ g", {"y": np.append(a, b), "g": ["a"] * 40 + ["b"] * 15}, sigma_by="g"
    ).posterior.estimates(0.95)[1]
    first = stats.t(39, a.mean(), stats.sem(a)).ppf((np.arange(20_000) + 0.5) / 20_000)
    assert stats.t(14, b.mean(), stats.sem(b)).cdf(first + row.high).mean() == pytest.approx(0.975, abs=0.003)


@pytest.mark.parametrize("terms", ["g", 'g == "a"'])
def test_an_update_equals_one_fit_of_all_the_rows(terms, tmp_path):
    data = simulated(300).sort_values("x")
    lb.fit("y ~ x", data[:100], sigma_by=terms, prior="weak", seed=1).save(tmp_path / "fit.linbayes")
    updated = lb.load(tmp_path / "fit.linbayes").update(data[100:])
    whole = lb.fit("y ~ x", data, sigma_by=terms, prior="weak", seed=1)
    for ours, theirs in zip(updated.posterior.estimates(0.95), whole.posterior.estimates(0.95), strict=True):
        assert ours.mean == pytest.approx(
            theirs.mean, abs=4 * np.hypot(ours.mcse, theirs.mcse) if whole.verdict else 1e-7
        )
    assert len(updated.posterior.data.cells.rows) <= 9


def test_a_fit_by_a_number_saves_no_rows_and_cannot_be_updated(tmp_path):
    (fit := lb.fit("y ~ x", simulated(20_000), sigma_by="x")).save(tmp_path / "fit.linbayes")
    assert (tmp_path / "fit.linbayes").stat().st_size < 20_000
    with pytest.raises(lb.LinbayesError, match="needs all the rows"):
        fit.update(simulated(10))


@pytest.mark.parametrize("terms", ["firm", "x", "g + x"])
def test_counts_are_copies_and_units_do_not_matter(terms):
    copies = {name: np.repeat(values, DATA["n"].astype(int)) for name, values in DATA.items()}
    copies |= {"x": 1e9 + 1e3 * copies["x"], "y": 1e-6 * copies["y"]}
    ours, theirs = (
        np.array(medians(lb.fit("y ~ x", data, sigma_by=terms, prior="weak", counts=counts, seed=1))[1:])
        for data, counts in ((DATA, "n"), (copies, None))
    )
    theirs[[0, 1, -1]] *= 1e9, 1e12, 1e3 if "x" in terms else 1
    assert theirs == pytest.approx(ours, abs=0.03 if "+" in terms else 1e-5)


def test_intervals_and_residuals_follow_the_spread():
    fit, new = lb.fit("y ~ x", simulated(2000), sigma_by="g + x", seed=1), simulated(3000, seed=1)
    prediction, sd = fit.predict(new, draws=200), np.exp(0.5 * new.x + (new.g == "b"))
    covered = np.diff(stats.norm.cdf([prediction["low"], prediction["high"]], 1 + new.x, sd), axis=0)
    assert np.quantile(covered, [0.01, 0.99]) == pytest.approx(0.95, abs=0.025)
    assert np.std((prediction.draws - prediction["mean"]) / prediction["sd"]) == pytest.approx(1, abs=0.01)
    assert max(abs(row["residual"]) for row in fit.loo().influential) < 4.5


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"sigma_by": "1"}, "needs a term"),
        ({"sigma_by": "0 + g"}, "keeps its intercept"),
        ({"sigma_by": "abs(y)"}, "cannot use the response"),
        ({"sigma_by": "x + I(2 * x)"}, r"'I\(2 \* x\)' is constant or follows"),
        ({"sigma_by": "g", "sampler": "exact"}, "no exact posterior"),
        ({"sigma_by": "g", "formula": 'I(y * (g != "b")) ~ g'}, r"log_sigma:g\[b\] has no bound"),
    ],
)
def test_refusals(options, reason):
    with pytest.raises(lb.LinbayesError, match=reason):
        lb.fit(**{"formula": "y ~ x", "data": DATA} | options)


@pytest.mark.parametrize("size", [1, 2, 4])
def test_a_tiny_reference_group_only_turns_the_contrast_round(size):
    rng = np.random.default_rng(0)
    data = {"y": rng.normal(size=500 + size), "g": np.arange(500 + size) < size}
    one, other = (lb.fit("y ~ g", data, sigma_by=terms).posterior for terms in ("g", "I(1 - g)"))
    tails = np.array([0.025, 0.5, 0.975])
    assert other.run.sampler == "exact"
    assert one.quantiles(tails)[:2] == pytest.approx(other.quantiles(tails)[:2], rel=1e-4, abs=1e-6)
    assert one.quantiles(tails)[3] == pytest.approx(-other.quantiles(tails)[3, ::-1], abs=1e-4)
    shares = np.mean(other.draws_of("sigma2").ravel() < other.quantiles(tails)[2, :, None], axis=1)
    assert shares == pytest.approx(tails, abs=0.02)


def test_the_origin_of_a_number_does_not_matter_in_a_product():
    data = simulated(300)
    near, far = (
        lb.fit("y ~ x", data.assign(t=data.x + origin), sigma_by="g * t", seed=1) for origin in (0, 2000)
    )
    for ours, theirs in zip(near.posterior.estimates(0.95), far.posterior.estimates(0.95), strict=True):
        if ours.name not in ("log_sigma:g[b]", "log_sigma:g[c]"):
            assert ours.mean == pytest.approx(theirs.mean, abs=4 * np.hypot(ours.mcse, theirs.mcse))


def test_the_chains_for_many_terms_agree_with_brute_force(monkeypatch):
    monkeypatch.setattr("linbayes.solvers.covariance.solver.MOST_FOR_PROPOSALS", 1)
    mean, sd = dense(DATA, models(DATA)["three groups"][1], "weak", "w").moments()
    fit = lb.fit("y ~ x", DATA, sigma_by="g", prior="weak", weights="w", seed=1)
    assert fit.verdict.converged and fit.posterior.run.burn_in == 100
    assert np.delete(standard_errors_off(fit.posterior.draws, mean, sd), [5, 7]).max() < 4


def test_many_groups_converge():
    rng, g = np.random.default_rng(0), np.repeat(np.arange(40), 8)
    assert lb.fit(
        "y ~ 1", {"y": rng.normal(size=320), "g": g}, sigma_by="factor(g)", seed=1
    ).verdict.converged


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("formula", ["y ~ g", "y ~ 1"])
@pytest.mark.parametrize(("level", "others"), [("a", "bbbbbb"), ("z", "bbbbbb"), ("a", "bbbccc")])
def test_a_small_constant_group_is_refused(size, formula, level, others):
    data = {"y": [0.0] * size + [3, 10, 25, 17, 2, 8], "g": list(level * size + others)}
    with pytest.raises(lb.DataError, match="same throughout a group"):
        lb.fit(formula, data, sigma_by="g")


def test_the_series_for_many_rows_gives_the_posterior_of_the_rows_themselves(monkeypatch):
    rng = np.random.default_rng(0)
    z, x = rng.lognormal(size=3000), rng.normal(size=3000)
    data = {"z": z, "x": x, "y": x + np.exp(0.1 * z) * rng.normal(size=3000)}
    series = lb.fit("y ~ x + z", data, sigma_by="z", checks=False)
    monkeypatch.setattr("linbayes.solvers.covariance.whitening._TALL", 10_000)
    rows = lb.fit("y ~ x + z", data, sigma_by="z", checks=False)
    for found, known in zip(series.summary().parameters, rows.summary().parameters, strict=True):
        assert [found.low, found.high] == pytest.approx([known.low, known.high], abs=1e-5 * known.sd)
