"""Hard cases, far modes, the options, and what is kept of the effects."""

import numpy as np
import pytest

import linbayes as lb
from linbayes.core.errors import DataError, LinbayesError
from linbayes.samplers import driver
from linbayes.samplers.verdict import verdict_on_chains
from linbayes.solvers.groups.chains import kept
from tests.support.group_chains import Run

SLOPES = "y ~ x + (x | g)"


def simulated(groups=20, rows=8, slope_sd=0.5, sigma=1.0, level=0.0, origin=0.0):
    rng, g = np.random.default_rng(0), np.arange(groups).repeat(rows)
    x, noise = rng.normal(size=(2, len(g)))
    y = level + x + rng.normal(size=groups)[g] + slope_sd * rng.normal(size=groups)[g] * x + sigma * noise
    return {"y": y, "x": x + origin, "g": g, "h": rng.integers(0, 5, len(g))}


def median(run, name):
    assert verdict_on_chains(run.chains).converged
    return np.median(run.draws[name])


@pytest.mark.parametrize("sampler", ["metropolis", "gibbs"])
class TestHardCases:
    def test_effects_a_million_times_the_errors(self, sampler):
        data = simulated(sigma=1e-6)
        each = zip(data["x"].reshape(20, 8), data["y"].reshape(20, 8), strict=True)
        within = sum(np.polyfit(x, y, 1, full=True)[1][0] for x, y in each) / (20 * 6)
        assert median(Run(SLOPES, data, sampler=sampler), "sigma2") == pytest.approx(within, rel=0.03)

    def test_slopes_on_the_year_are_found(self, sampler):
        """The mode with no varying slopes is far the lighter, and traps a chain that cannot jump."""
        options = {"sampler": sampler, "correlation_prior": "lkj(eta=2)"}
        centred, far = (Run(SLOPES, simulated(200, origin=at), **options) for at in (0, 2000))
        assert median(far, "sd(x | g)") == pytest.approx(median(centred, "sd(x | g)"), rel=0.05)

    def test_the_groups_take_up_a_conflict_with_the_prior(self, sampler):
        run = Run(SLOPES, simulated(level=100), prior="normal(0, sd=1)", sampler=sampler)
        assert median(run, "sd(Intercept | g)") == pytest.approx(100, rel=0.1)

    def test_units_do_not_matter(self, sampler):
        data = simulated()
        plain = Run(SLOPES, data, sampler=sampler)
        scaled = Run(SLOPES, data | {"y": 1e-20 * (data["y"] + 1e6), "x": 1e9 * data["x"]}, sampler=sampler)
        assert 1e29 * median(scaled, "sd(x | g)") == pytest.approx(median(plain, "sd(x | g)"), rel=0.03)


def test_of_two_modes_metropolis_finds_the_heavier_and_gibbs_does_not_pass():
    """The intercept m costs m² / 2, which is 1,000 at 45. Or the effects cost 200 log(45 - m), least at m = 5."""
    data, options = simulated(200, level=45), {"prior": "normal(0, sd=1)"}
    assert median(Run(SLOPES, data, **options), "sd(Intercept | g)") == pytest.approx(40, rel=0.05)
    assert not verdict_on_chains(
        Run(SLOPES, data, sampler="gibbs", iterations=1000, **options).chains
    ).converged


def test_a_wild_response_does_not_move_a_student_fit():
    data = simulated()
    wild = data | {"y": np.where(np.arange(160) == 3, 1e10, data["y"])}
    fits = [Run(SLOPES, each, errors="t(4)", group_prior="half_normal(scale=2)") for each in (data, wild)]
    assert median(fits[1], "x") == pytest.approx(median(fits[0], "x"), abs=0.05)


def test_crossed_effects_that_fit_exactly_are_refused():
    data = simulated()
    with pytest.raises(DataError, match="fit the response exactly"):
        Run("y ~ x + (1 | g) + (1 | h)", data | {"y": data["x"] + np.sin(data["g"]) + np.cos(data["h"])})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": "metropolis", "errors": "t"}, "Metropolis needs normal errors"),
        ({"proposal": "identity"}, "no identity proposal"),
        ({"start": {"x": 1}}, "'x' takes no start"),
        ({"start": {"nu": 0.5}, "errors": "t"}, "above 1"),
    ],
)
def test_options_that_cannot_be_obeyed_are_refused(options, message):
    with pytest.raises(LinbayesError, match=message):
        lb.fit(SLOPES, simulated(), **options)


def test_a_chain_starts_where_it_is_told():
    run = Run(SLOPES, simulated(), sampler="gibbs", start={"sigma": 1e9}, burn_in=0, iterations=10)
    assert run.draws["sigma2"][0, 0] > 1e9


@pytest.mark.parametrize("sampler", ["metropolis", "gibbs"])
def test_a_large_grouping_keeps_only_its_moments(sampler, monkeypatch):
    def effects():
        run = Run("y ~ x + (x | g) + (1 | h)", simulated(), sampler=sampler)
        loads = {key: load for key, load in run.loads().items() if key.endswith("g)")}
        means, variances = run.effects().conditional(loads)
        return run.kept, means.mean(axis=1), np.sqrt(means.var(axis=1) + variances.mean(axis=1))

    whole, mean, sd = effects()
    monkeypatch.setattr(kept, "_MOST_VALUES", 5000)
    reduced, other_mean, other_sd = effects()
    assert (set(whole.draws), set(reduced.draws), set(reduced.moments)) == ({"g", "h"}, {"h"}, {"g"})
    assert np.abs((other_mean - mean) / sd).max() < 0.2
    assert other_sd == pytest.approx(sd, rel=0.15)


def test_kept_effects_go_with_their_draws_when_a_long_run_is_thinned(monkeypatch):
    """With a tiny sigma the fitted values are all but exact, but only if the effects and coefficients match."""
    monkeypatch.setattr(driver, "_MOST_DRAWS", 1000)
    monkeypatch.setattr(driver, "GOAL_ESS", 10**6)
    monkeypatch.setattr(driver, "CAP_ITERATIONS", 10_000)
    data = simulated(sigma=0.001)
    run = Run(SLOPES, data, errors="t(5)")
    effects = run.effects()
    intercept, slope = (run.draws[name].ravel()[effects.places] for name in ("Intercept", "x"))
    assert run.chains.thin > 1 and len(effects.places) >= 400
    fitted = intercept + np.outer(data["x"], slope) + effects.drawn(run.loads())
    assert np.abs(fitted - data["y"][:, None]).max() < 0.02
