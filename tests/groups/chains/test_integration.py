"""Both samplers, and the effects that go with their draws, against brute-force integration."""

import numpy as np
import pytest
from scipy import stats

from linbayes.samplers.verdict import verdict_on_chains
from tests.support.calibration import standard_errors_off
from tests.support.group_chains import Run, integrated

rng = np.random.default_rng(0)
ROWS = np.arange(12)
DATA = {
    "a": ROWS // 4,
    "inner": ROWS // 2,
    "top": ROWS // 8,
    "b": ROWS % 3,
    "lone": np.minimum(ROWS, 8),
    "x": rng.normal(size=12),
    "z": rng.normal(size=12),
    "w": rng.uniform(0.5, 2, 12),
    "n": 1 + (ROWS % 5 == 0),
}
DATA["y"] = 1 + DATA["x"] * (DATA["a"] - 1) + DATA["a"] + 0.8 * rng.normal(size=12)
DATA["far"] = 7 + DATA["x"]


def point(value):
    return stats.rv_discrete(values=([value], [1.0]))


NU = stats.truncate(stats.make_distribution(stats.gamma)(a=3.0) * 2.0, lb=1.0)
CASES = {
    "three groups with slopes": ("y ~ x + (x | a)", {}, {}),
    "a far origin": ("y ~ far + (far | a)", {"correlation_prior": "lkj(eta=1)"}, {"eta": 1}),
    "uncorrelated, weighted": ("y ~ x + (x || a)", {"weights": "w", "counts": "n"}, {}),
    "three effects": ("y ~ x + (x + z | a)", {}, {}),
    "groups of one row": ("y ~ x + (x | lone)", {}, {}),
    "three nested levels": ("y ~ x + (1 | top) + (1 | inner) + (x | a)", {}, {}),
    "crossed": ("y ~ x + (1 | a) + (x | b)", {"weights": "w", "counts": "n"}, {}),
    "crossed and nested": ("y ~ 1 + (1 | a/inner) + (1 | b)", {}, {}),
    "a normal prior": ("y ~ 0 + x + z + (x | a)", {"prior": "normal(0, sd=0.5)"}, {"precision": 4.0}),
    "a fixed sigma": ("y ~ x + (x | a)", {"noise_prior": "fixed(sigma=2)"}, {"sigma_prior": point(2)}),
}
STUDENT = {
    "fixed nu": ("y ~ x + (x | a)", {"errors": "t(4)", "weights": "w"}, {"nu_prior": point(4)}),
    "estimated nu": (
        "y ~ x + (1 | a/inner)",
        {"errors": "t(shape=3, rate=0.5)", "counts": "n"},
        {"nu_prior": type("Gamma", (), {"ppf": NU.icdf}), "power": 17},
    ),
}


def agree(formula, options, oracle, samplers):
    priors = {"group_prior": "half_t(df=3, scale=1)", "noise_prior": "half_normal(scale=1.5)"}
    runs = [
        Run(formula, DATA, sampler=each, iterations=2500, chains=4, **priors | options) for each in samplers
    ]
    half_t = type("HalfT", (), {"ppf": lambda p: stats.t.ppf((1 + p) / 2, 3)})
    truth = integrated(
        runs[0], **{"sd_prior": half_t, "sigma_prior": stats.halfnorm(0, 1.5), "eta": 2} | oracle
    )
    for run, sampler in zip(runs, samplers, strict=True):
        assert run.chains.sampler == sampler
        assert verdict_on_chains(run.chains).converged
        logged = [
            np.log(v) if name.startswith(("sd(", "sigma2", "nu")) else v for name, v in run.draws.items()
        ]
        mean, variance = np.transpose([truth[name] for name in run.draws])
        off = standard_errors_off(np.array(logged), mean, np.sqrt(variance))
        assert off.max() < 4.5
        effects, (mean, variance) = run.effects(), truth["sum"]
        drawn, (means, variances) = effects.drawn(run.loads([0])), effects.conditional(run.loads([0]))
        assert standard_errors_off(drawn[None], [mean], [np.sqrt(variance)]).max() < 4.5
        assert abs(means.mean() - mean) < 4.5 * np.sqrt(variance / means.size)
        assert means.var() + variances.mean() == pytest.approx(drawn.var(), rel=0.2)


@pytest.mark.parametrize("case", CASES)
def test_normal_errors(case):
    agree(*CASES[case], ["metropolis", "gibbs"])


@pytest.mark.parametrize("case", STUDENT)
def test_student_errors(case):
    agree(*STUDENT[case], ["gibbs"])
