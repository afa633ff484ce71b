"""A slope whose covariate lies far from 0, as a year does."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import linbayes as lb
from tests.support.calibration import standard_errors_off
from tests.support.group_chains import Run, integrated

SLOPES, SHIFT = "y ~ x + (x | g)", 2000
rng, G = np.random.default_rng(0), np.arange(20).repeat(8)
NEAR = pd.DataFrame({"x": rng.normal(size=160), "g": G, "top": G // 2, "item": np.arange(160) % 8})
NEAR["y"] = (1 + rng.normal(0, 0.5, 20)[G]) * NEAR["x"] + rng.normal(size=20)[G] + rng.normal(size=160)
FAR = NEAR.assign(x=NEAR["x"] + SHIFT)


def draws(fit):
    return dict(zip(fit.names, fit.posterior.draws.reshape(len(fit.names), -1), strict=True))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (SLOPES, {}),
        (SLOPES, {"errors": "t(5)", "prior": "sd(x | g): half_normal(scale=1)"}),
        (SLOPES + " + (x | top)", {"sampler": "gibbs"}),
        (SLOPES + " + (1 | item)", {}),
    ],
)
def test_shifting_the_covariate_changes_only_the_intercepts(formula, options):
    near, far = (lb.fit(formula, data, seed=1, **options) for data in (NEAR, FAR))
    ours, theirs = draws(far), draws(near)
    # The far intercept is the near one less SHIFT slopes.
    a, b, r = (theirs[name] for name in ("sd(Intercept | g)", "sd(x | g)", "cor(Intercept, x | g)"))
    theirs["sd(Intercept | g)"] = sd = np.sqrt(a**2 - 2 * SHIFT * r * a * b + (SHIFT * b) ** 2)
    theirs["cor(Intercept, x | g)"] = (r * a - SHIFT * b) / sd
    for name in "x", "sd(x | g)", "sd(Intercept | g)", "cor(Intercept, x | g)":
        shares = [np.mean(ours[name] < each) for each in np.quantile(theirs[name], [0.05, 0.5, 0.95])]
        assert shares == pytest.approx([0.05, 0.5, 0.95], abs=0.04)
    new = {"g": [0, 7, 99], "top": [0, 3, 99], "item": [1, 2, 3]}
    ours, theirs = (
        fit.predict(new | {"x": np.array([-1.0, 2.0, 2.0]) + at}).columns()
        for fit, at in ((far, SHIFT), (near, 0))
    )
    for key in "mean", "low", "high":
        assert ours[key] == pytest.approx(theirs[key], abs=0.15)
    (at_zero, slopes), (intercepts, near_slopes) = (fit.group_effects().effects[:2] for fit in (far, near))
    assert slopes.mean == pytest.approx(near_slopes.mean, abs=0.05)
    assert at_zero.mean + SHIFT * slopes.mean == pytest.approx(intercepts.mean, abs=0.1)
    assert {f.code for f in far.posterior.findings} == {f.code for f in near.posterior.findings}


@pytest.mark.parametrize("sampler", ["metropolis", "gibbs"])
def test_the_default_priors_are_at_the_mean(sampler):
    """Against integration over centred rows. Both columns have SD 1, so that each default scale is 1."""
    rows = NEAR[::2][:16].copy()
    rows[["x", "y"]] = stats.zscore(rows[["x", "y"]], ddof=1)
    options = {"noise_prior": "half_normal(scale=1)", "sampler": sampler, "iterations": 2500, "chains": 4}
    half_t = type("HalfT", (), {"ppf": lambda p: stats.t.ppf((1 + p) / 2, 3)})
    truth = integrated(Run(SLOPES, rows, iterations=10), half_t, stats.halfnorm(), eta=2)
    far = Run(SLOPES, rows.assign(x=rows["x"] + SHIFT), **options).draws
    mean, variance = np.transpose([truth["x"], truth["sd(x | g)"]])
    found = np.array([far["x"], np.log(far["sd(x | g)"])])
    assert standard_errors_off(found, mean, np.sqrt(variance)).max() < 4.5


@pytest.mark.parametrize(
    "options",
    [
        {"prior": "sd(Intercept | g): half_normal(scale=2)"},
        {"group_prior": "half_normal(scale=2)"},
        {"correlation_prior": "lkj(eta=2)"},
    ],
)
@pytest.mark.filterwarnings("ignore::linbayes.ConvergenceWarning")
def test_a_given_prior_is_on_the_intercept_at_zero_and_its_influence_is_reported(options):
    posterior = (fit := lb.fit(SLOPES, FAR, seed=1, **options)).posterior
    assert np.median(draws(fit)["sd(x | g)"]) < 0.01
    assert "at the mean" not in str(posterior.priors_in_words())
    assert ("prior_influential", "sd(x | g)") in {(f.code, f.parameter) for f in posterior.findings}


def test_a_prior_is_drawn_only_over_the_parameter_that_it_is_on():
    fit = lb.fit(SLOPES, FAR, seed=1)
    drawn = [name for name in fit.names[3:] if fit.posterior.prior_density(name, 0.1, 0.9, 1.0)]
    assert drawn == ["sd(x | g)"]


@pytest.mark.parametrize(("slope", "sampler"), [("", "metropolis"), ("x + ", "gibbs")])
def test_an_effect_for_each_level_is_the_same_model_as_an_intercept_and_differences(slope, sampler):
    """The groups differ far more than their levels do, so the levels' correlations are near 1."""
    data = FAR.assign(c=np.array(list("abc"))[np.arange(160) % 3], y=FAR["y"] + 30 * np.sin(G))
    usual, levels = (
        lb.fit(f"y ~ x + c + ({zero}{slope}c | g)", data, seed=1, sampler=sampler) for zero in ("", "0 + ")
    )
    for name in "c[b]", "c[c]", "x":
        assert draws(levels)[name].std() == pytest.approx(draws(usual)[name].std(), rel=0.1)
    ours, theirs = draws(levels)["sd(c[a] | g)"], draws(usual)["sd(Intercept | g)"]
    assert np.median(ours) == pytest.approx(np.median(theirs), rel=0.05)
    ours, theirs = (fit.predict(data[:20]).columns()["mean"] for fit in (levels, usual))
    assert ours == pytest.approx(theirs, abs=0.15)
    assert dict(levels.posterior.priors_in_words())["sd(c[b] | g)"].endswith("its difference from c[a]")


def test_whole_groups_score_the_same_on_a_julian_day():
    near, far = (lb.fit(SLOPES, NEAR.assign(x=NEAR["x"] + at), seed=1).loo(by="g") for at in (0, 2_460_000))
    assert far.elpd_loo == pytest.approx(near.elpd_loo, abs=0.5)


@pytest.mark.parametrize("formula", ["y ~ x + (x || g)", "y ~ x + (1 | g) + (0 + x | g)"])
def test_a_model_that_does_depend_on_the_origin_says_so(formula):
    for data, is_far in (NEAR, False), (FAR, True):
        assert ("uncentred_slope" in [each.code for each in lb.fit(formula, data, seed=1).findings]) == is_far
