"""Every prior with every sampler, error model, weighting and standardization: a right answer, or a reason."""

from itertools import product

import numpy as np
import pytest
from scipy import stats

import linbayes as lb
from linbayes.diagnostics.mixing import measure_mixing
from tests.support.brute_force import NOISE_PRIOR, PRIORS, brute_force
from tests.support.simulation import regression

DATA = regression(rows=30, slopes=2, seed=4, noise=1.5) | {
    "w": np.linspace(0.5, 2, 30),
    "n": np.tile([1.0, 2, 3], 10),
}
ROWS = {"plain": (None, None), "weights": ("w", None), "counts": (None, "n")}
SAMPLERS = ("auto", "exact", "gibbs", "metropolis")
LEARNED = ("ridge", "lasso", "horseshoe")
# A learned prior with Student-t errors is slow, so it has only enough cells to meet each other choice once or more.
MODELS = [
    *(
        cell
        for cell in product(PRIORS, ["normal", "t(5)", "t"], ROWS, [False, True])
        if cell[0] not in LEARNED or cell[1] == "normal"
    ),
    ("ridge", "t", "weights", False),
    ("lasso", "t(5)", "plain", False),
    ("horseshoe", "t", "counts", True),
]
# Each fit has nine comparisons, and sound code fails one of them all with probability 0.001.
STANDARD_ERRORS = stats.norm.isf(0.001 / (2 * 9 * len(MODELS) * len(SAMPLERS)))
# With nu estimated, these posteriors of this data do not suit independent proposals.
TOO_FAR_FROM_ONE_T = {
    *product(["flat", "weak"], ["weights", "counts"], [False, True]),
    *product(["g"], ["weights"], [False, True]),
    *product(["normal"], ["weights", "counts"], [True]),
    ("conjugate", "weights", True),
}


def refusal(prior, errors, rows, standardize, sampler):
    """What the error must say, for the combinations that are not offered. Every other cell must give an answer."""
    learned = prior in LEARNED
    if sampler == "exact" and (learned or errors != "normal"):
        return "no exact"
    if sampler == "metropolis" and errors == "t" and (prior, rows, standardize) in TOO_FAR_FROM_ONE_T:
        return "auto or gibbs"
    return "[Gg]ibbs" if learned and sampler == "metropolis" else None


@pytest.mark.parametrize(("prior", "errors", "rows", "standardize"), MODELS)
def test_right_answer_or_a_reason(prior, errors, rows, standardize, tmp_path):
    weights, counts = ROWS[rows]
    options = {
        "prior": PRIORS[prior],
        "noise_prior": NOISE_PRIOR,
        "errors": errors,
        "standardize": standardize,
    }
    options |= {"weights": weights, "counts": counts, "seed": 1}
    truth = None
    for sampler in SAMPLERS:
        if reason := refusal(prior, errors, rows, standardize, sampler):
            with pytest.raises(lb.LinbayesError, match=reason):
                lb.fit("y ~ x1 + x2", DATA, sampler=sampler, **options)
            continue
        truth = truth or brute_force(DATA, prior, errors, weights, counts, standardize)
        fit = lb.fit("y ~ x1 + x2", DATA, sampler=sampler, **options)
        assert fit.verdict is None or fit.verdict.converged
        fit.save(tmp_path / "fit.linbayes")
        loaded = lb.load(tmp_path / "fit.linbayes")
        assert loaded.summary().to_dict() == fit.summary().to_dict()
        check_draws(loaded.posterior.draws[:4], truth)
        if sampler in ("auto", "gibbs"):
            check_rows(loaded, truth)


def check_draws(draws, truth):
    """The means, and the mean distances from them, which unlike variances have light enough tails to test."""
    mean = truth.mean(truth.draws)[0]
    expected, error = truth.mean(np.vstack([truth.draws, np.abs(truth.draws - mean[:, None])]))
    values = np.vstack([draws, np.abs(draws - mean[:, None, None])])
    off = (values.mean(axis=(1, 2)) - expected) / np.hypot(error, measure_mixing(values).mcse)
    assert np.abs(off).max() < STANDARD_ERRORS


def check_rows(fit, truth):
    line = np.array([1, 2, -1]) @ truth.draws[:3]
    expected, error = truth.mean(line)
    ours = np.sqrt(
        truth.mean((line - expected) ** 2)[0] / 1000
    )  # A default run is worth 1,000 draws or more.
    predicted = fit.predict({"x1": [2.0], "x2": [-1.0]}).to_dict()["predictions"][0]["mean"]
    assert abs(predicted - expected) < STANDARD_ERRORS * np.hypot(error, ours)
    # Both sides are noisy, most of all for the worst row; a wrong weight or count would shift most rows by far more.
    assert np.median(np.abs(fit.loo(DATA).pointwise["elpd_loo"] - truth.left_out())) < 0.02


@pytest.mark.parametrize(
    "option", [{"censored_below": -1e3}, {"quantile": 0.5}], ids=["censored", "quantile"]
)
@pytest.mark.parametrize(("prior", "errors", "rows"), list(product(PRIORS, ["normal", "t(5)"], ROWS)))
def test_censoring_and_quantiles(prior, errors, rows, option):
    """A limit that no row reaches must change nothing, and a median must be near the mean of these normal errors."""
    weights, counts = ROWS[rows]
    options = {
        "prior": PRIORS[prior],
        "errors": errors,
        "weights": weights,
        "counts": counts,
        "seed": 1,
    } | option
    offered = prior not in LEARNED
    if "quantile" in option:
        offered = errors == "normal" and prior in ("flat", "normal", "weak")
    else:
        options["noise_prior"] = NOISE_PRIOR
    if not offered:
        with pytest.raises(lb.LinbayesError, match="No solver supports"):
            lb.fit("y ~ x1 + x2", DATA, **options)
        return
    truth = brute_force(DATA, prior, errors, weights, counts, False)
    draws = lb.fit("y ~ x1 + x2", DATA, **options).posterior.draws
    if "quantile" in option:
        gaps = draws[:3].mean(axis=(1, 2)) - truth.mean(truth.draws[:3])[0]
        assert (np.abs(gaps) < 2 * draws[:3].std(axis=(1, 2))).all()
    else:
        check_draws(draws, truth)
