"""What a robust fit says, withholds and saves."""

import pickle

import numpy as np
import pytest

import linbayes as lb
from tests.robust.obvious import panel

DATA = panel()
DATA |= {"treated": 1.0 * (DATA["g"] == 9), "first": 1.0 * (np.arange(150) == 0)}
DATA["post"] = DATA["treated"] * (DATA["t"] > 2)


def test_the_summary_names_the_method_the_clusters_and_the_degrees_of_freedom():
    codes = np.where(np.arange(150) < 7, np.nan, DATA["g"])
    summary = lb.fit("y ~ x", DATA | {"g": codes}, cluster="g", prior="weak").summary(derive="2 * x")
    record, text = summary.to_dict(), str(summary)
    assert (record["rows_dropped"], record["missing_by_column"]) == (7, {"g": 7})
    assert record["robust"]["clusters"] == {"g": 12}
    assert (
        record["robust"]["df"]["x"]
        == record["parameters"][1]["df"]
        == pytest.approx(record["derived"][0]["df"])
    )
    assert record["log_marginal_likelihood"] is None
    assert all(part in text for part in ("12 clusters of g", "CR2", f"  {summary['x'].df:.1f}\n"))


@pytest.mark.parametrize(
    ("formula", "options", "name"),
    [
        ("y ~ x + treated", {"cluster": "g"}, "treated"),
        ("y ~ x + treated", {"cluster": ["t", "g"], "weights": "w", "prior": "weak"}, "treated"),
        ("y ~ x + post | g + t", {"cluster": "g"}, "post"),
        ("y ~ x + post | g + t", {"cluster": "g", "weights": "w"}, "post"),
        ("y ~ x + first", {"robust": True}, "first"),
    ],
)
def test_what_rests_on_one_cluster_has_no_interval(formula, options, name):
    fit = lb.fit(formula, DATA, checks=False, **options)
    summary = fit.summary(derive=f"x + {name}")
    for row in summary[name], summary.derived[0]:
        assert np.isfinite(row.mean)
        assert np.isnan([row.sd, row.low, row.high, row.hpd_low, row.probability_positive, row.df]).all()
    assert summary["x"].low < summary["x"].high
    assert (fit.findings[0].code, fit.findings[0].parameter, fit.findings[0].serious) == (
        "no_interval",
        name,
        True,
    )
    with pytest.raises(lb.LinbayesError, match="has no draws"):
        fit.derive(f"exp({name})")


def test_only_the_means_that_rest_on_one_cluster_lack_an_interval():
    fit = lb.fit("y ~ x + treated", DATA, cluster="g")
    control, treated = fit.predict({"x": [0, 0], "treated": [0, 1]}).to_dict()["predictions"]
    assert control["mean_low"] == pytest.approx(fit.summary()["Intercept"].low)
    assert treated["mean"] is not None
    assert treated["mean_low"] is control["low"] is None


def test_the_dummies_of_the_clusters_are_no_cause_for_alarm():
    findings = lb.fit("y ~ x + factor(g)", DATA, cluster="g").findings
    assert [finding.serious for finding in findings if finding.code == "no_interval"] == [False]


def test_absorbed_effects_predict_the_mean_of_the_dummies_without_an_interval():
    new = {name: values[:5] for name, values in DATA.items()}
    ours, theirs = (
        lb.fit(formula, DATA, cluster="g").predict(new).to_dict()["predictions"]
        for formula in ("y ~ x | g + t", "y ~ x + factor(g) + factor(t)")
    )
    assert [row["mean"] for row in ours] == pytest.approx([row["mean"] for row in theirs])
    assert {row["mean_low"] for row in ours + theirs} == {None}


@pytest.mark.parametrize(
    ("formula", "options", "reason"),
    [
        ("y ~ x", {"cluster": "g", "subset": "g == 9"}, "one cluster of 'g'"),
        ("y ~ treated | g", {"cluster": "g"}, "No coefficient is left"),
        ("I(2 * x) ~ x", {"robust": True}, "no residuals"),
        ("y ~ x + I(2 * x)", {"robust": True, "prior": "weak"}, "data alone"),
        ("y ~ x", {"robust": True, "sampler": "gibbs"}, "no use for the sampler gibbs"),
        ("y ~ x", {"robust": True, "prior": "g"}, "the g prior and robust"),
        ("y ~ x", {"cluster": "g", "errors": "t"}, "works with normal errors"),
    ],
)
def test_what_cannot_be_done_is_refused(formula, options, reason):
    with pytest.raises(lb.LinbayesError, match=reason):
        lb.fit(formula, DATA, **options)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x | g"])
def test_what_needs_a_likelihood_or_the_old_rows_is_withheld(formula):
    fit = lb.fit(formula, DATA, cluster="g", prior="weak")
    for work in fit.loo, fit.to_arviz, lambda: fit.predict(DATA, draws=3), lambda: fit.update(DATA):
        with pytest.raises(lb.LinbayesError, match="robust"):
            work()
    with pytest.raises(lb.LinbayesError, match="robust"):
        lb.compare(fit, lb.fit("y ~ z", DATA, prior="weak"))
    assert str(pickle.loads(pickle.dumps(fit))) == str(fit)


@pytest.mark.parametrize("formula", ["y ~ treated", "y ~ x + post | g + t"])
def test_every_plot_and_the_report_cope_with_a_missing_interval(formula, tmp_path):
    fit = lb.fit(formula, DATA, cluster="g", prior="weak")
    fit.report(tmp_path / "report.html")
    assert "CR2 sandwich" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "sigma2" in str(fit.diagnose())
    assert "×10" in str(fit.sensitivity())


@pytest.mark.parametrize("options", [{"robust": True}, {"cluster": "g"}])
def test_a_saved_fit_does_not_grow_with_the_rows(options, tmp_path):
    sizes = []
    for rows in 200, 20_000:
        lb.fit("y ~ x + z", panel(rows), checks=False, **options).save(tmp_path / "fit")
        sizes.append((tmp_path / "fit").stat().st_size)
    assert sizes[1] < 1.05 * sizes[0]


def test_a_prior_on_what_has_no_interval_moves_only_its_own_mean():
    flat = lb.fit("y ~ x + treated", DATA, cluster="g").summary()
    tight, wide = (
        lb.fit("y ~ x + treated", DATA, cluster="g", prior={"treated": lb.Normal(mean=5, sd=sd)}).summary()
        for sd in (1e-4, 1e4)
    )
    for name in "Intercept", "x":
        assert (tight[name].low, tight[name].high) == pytest.approx((flat[name].low, flat[name].high))
    assert (tight["treated"].mean, wide["treated"].mean) == pytest.approx((5, flat["treated"].mean), abs=1e-4)


@pytest.mark.parametrize("prior", [None, "weak"])
def test_a_function_of_a_sum_follows_the_sum_when_one_term_has_a_heavy_tail(prior):
    data = DATA | {"z": np.append(60.0, DATA["z"][1:]) + 20}
    fit = lb.fit("y ~ x + z", data, robust=True, prior=prior, seed=1, iterations=40_000)
    inner = fit.derive("Intercept + 21 * z")
    assert fit.derive("z").df < 2 < 50 < inner.df
    ends, width = (inner.low, inner.high), inner.high - inner.low
    outer = fit.derive("exp(Intercept + 21 * z)")
    assert np.log([outer.low, outer.high]) == pytest.approx(ends, abs=0.015 * width)
    apart = fit.derive("sign(sigma2) * Intercept + 21 * z")
    assert (apart.low, apart.high) == pytest.approx(ends, abs=0.1 * width)
