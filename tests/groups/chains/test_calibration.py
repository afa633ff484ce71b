"""Simulation-based calibration of both samplers on the hard cases, the groups' effects included."""

import numpy as np
import pytest

from tests.support.calibration import LEVEL, calibration_p_value
from tests.support.group_chains import Run

ROWS = np.arange(24)
THREE, LONE, INNER, CROSSING = ROWS // 8, np.minimum(ROWS, 16), ROWS // 2, ROWS % 4
# The terms are (grouping, codes, whether it has a slope). Then come the scale of the SDs' prior, eta, and options.
CASES = {
    "three groups": ([("g", THREE, True)], 3.0, 2.0, {}),
    "groups of one row, variances near 0": ([("g", LONE, True)], 0.05, 2.0, {}),
    "correlations near 1": ([("g", CROSSING, True)], 10.0, 0.3, {}),
    "nested and crossed": ([("g", THREE, False), ("h", INNER, False), ("k", CROSSING, False)], 2.0, 2.0, {}),
    "crossed, by Gibbs": ([("g", THREE, True), ("h", CROSSING, True)], 2.0, 0.5, {"sampler": "gibbs"}),
    "nested, Student-t": ([("g", THREE, True), ("h", INNER, False)], 2.0, 1.0, {"errors": "t"}),
}


def replicate(rng, terms, scale, eta, options):
    x, weights = rng.normal(1, 1, len(ROWS)), rng.uniform(0.5, 2, len(ROWS))
    truth = {"Intercept": rng.normal(0, 2), "x": rng.normal(0, 2), "sigma2": rng.normal() ** 2}
    errors, effects = rng.normal(size=len(ROWS)), 0.0
    if "errors" in options:
        truth["nu"] = next(nu for nu in rng.gamma(2, 10, 50) if nu > 1)
        errors = rng.standard_t(truth["nu"], len(ROWS))
    for name, codes, sloped in terms:
        sds, r = abs(rng.normal(0, scale, 2)), 2 * rng.beta(eta, eta) - 1
        first, second = rng.normal(size=(2, len(ROWS)))[:, codes]
        effects += sds[0] * first + sloped * x * sds[1] * (r * first + np.sqrt(1 - r**2) * second)
        truth |= {
            f"sd(Intercept | {name})": sds[0],
            f"sd(x | {name})": sds[1],
            f"cor(Intercept, x | {name})": r,
        }
    y = truth["Intercept"] + truth["x"] * x + effects + errors * np.sqrt(truth["sigma2"] / weights)
    run = Run(
        "y ~ x" + "".join(f" + ({'x' if sloped else 1} | {name})" for name, _, sloped in terms),
        {"y": y, "x": x, "w": weights} | {name: codes for name, codes, _ in terms},
        seed=int(rng.integers(1 << 30)),
        prior="normal(0, sd=2)",
        noise_prior="half_normal(scale=1)",
        group_prior=f"half_normal(scale={scale})",
        correlation_prior=f"lkj(eta={eta})" if any(term[2] for term in terms) else None,
        weights="w",
        chains=1,
        iterations=800,
        thin=20,
        **options,
    )
    drawn = run.effects()
    draws = np.vstack([run.chains.draws[:, 0, drawn.places], drawn.drawn(run.loads([0]))])
    return [*(truth[name] for name in run.draws), effects[0]], draws


@pytest.mark.parametrize("case", CASES)
def test_the_truth_ranks_uniformly_among_the_draws(case):
    assert calibration_p_value(lambda rng: replicate(rng, *CASES[case]), 50) > LEVEL
