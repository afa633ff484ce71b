"""Public data against lme4: `coef(summary(m))` and `VarCorr(m)` of `m <- lmer(formula, data)`."""

import numpy as np
import pytest

import linbayes as lb
from tests.support.group_chains import Run
from tests.support.shared_data import shared

# The formula, the sampler that should be chosen, each coefficient with its SE, and the other REML estimates.
LME4 = {
    "sleepstudy": (
        "Reaction ~ Days + (Days | Subject)",
        "metropolis",
        {"Intercept": (251.40510, 6.824597), "Days": (10.46729, 1.545790)},
        {
            "sigma2": 654.940008,
            "sd(Intercept | Subject)": 24.740658,
            "sd(Days | Subject)": 5.922138,
            "cor(Intercept, Days | Subject)": 0.065551,
        },
    ),
    "pastes": (
        "strength ~ 1 + (1 | batch/cask)",
        "metropolis",
        {"Intercept": (60.05333, 0.6768702)},
        {"sigma2": 0.6779999, "sd(Intercept | batch)": 1.2873659, "sd(Intercept | batch:cask)": 2.9040775},
    ),
    "penicillin": (
        "diameter ~ 1 + (1 | plate) + (1 | sample)",
        "metropolis",
        {"Intercept": (22.97222, 0.8085954)},
        {"sigma2": 0.3024150, "sd(Intercept | plate)": 0.8467025, "sd(Intercept | sample)": 1.9316138},
    ),
    "insteval": (
        "y ~ service + (1 | s) + (1 | d)",
        "gibbs",
        {"Intercept": (3.28328481, 0.01881420), "service": (-0.09113217, 0.01327112)},
        {"sigma2": 1.3866136, "sd(Intercept | s)": 0.3250459, "sd(Intercept | d)": 0.5210405},
    ),
}


@pytest.mark.parametrize("name", LME4)
def test_the_posterior_is_centred_near_reml(name):
    """With few groups the coefficients' SDs are rightly wider, since lme4 takes the variances as known."""
    formula, sampler, coefficients, others = LME4[name]
    # LKJ draws a correlation towards 0, which in sleepstudy is near REML's only for the intercept at day 0.
    options = {"correlation_prior": "lkj(eta=2)"} if name == "sleepstudy" else {}
    run = Run(formula, shared(f"structured/{name}.csv"), **options)
    assert run.chains.sampler == sampler
    for parameter, (estimate, error) in coefficients.items():
        assert abs(run.draws[parameter].mean() - estimate) < 0.1 * error
        assert 0.95 < run.draws[parameter].std() / error < (1.05 if name == "insteval" else 1.3)
    for parameter, estimate in others.items():
        assert 0.3 < np.mean(run.draws[parameter] < estimate) < 0.7


def test_the_default_priors_leave_reml_inside_the_intervals():
    formula, _, coefficients, others = LME4["sleepstudy"]
    draws = Run(formula, shared("structured/sleepstudy.csv")).draws
    for parameter, estimate in (others | {name: pair[0] for name, pair in coefficients.items()}).items():
        assert 0.05 < np.mean(draws[parameter] < estimate) < 0.95


def test_a_crossed_fit_predicts_the_same_once_saved(tmp_path):
    fit = lb.fit(LME4["penicillin"][0], shared("structured/penicillin.csv"), seed=1)
    fit.save(tmp_path / "fit.lb")
    new = {"plate": ["a", "b", "new"], "sample": ["A", "new", "F"]}
    assert str(lb.load(tmp_path / "fit.lb").predict(new)) == str(fit.predict(new))
