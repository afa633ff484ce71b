import tracemalloc

import numpy as np
import pytest
from scipy import signal

import linbayes as lb
from linbayes.diagnostics.series import WORKING_COPIES
from linbayes.request.sampling import Sampling
from linbayes.samplers import driver
from linbayes.samplers.protocol import Chain, ChainReport, Chains, Sampler
from linbayes.samplers.verdict import verdict_on_chains
from tests.support.simulation import regression

DATA = regression()


class Sticky(Sampler, Chain):
    """Its one parameter is an AR(1) series."""

    name, names, seconds_per_iteration = "sticky", ("x",), 1e-7

    def __init__(self, correlation, rng=None):
        self.correlation, self.rng, self.state = correlation, rng, np.zeros(1)

    def start(self, rng, index):
        return type(self)(self.correlation, rng)

    def advance(self, iterations, keep):
        path, self.state = signal.lfilter(
            [1], [1, -self.correlation], self.rng.normal(size=iterations), zi=self.state
        )
        return path[None, keep]


class Counter(Sticky):
    seconds_per_iteration = 0.003

    def advance(self, iterations, keep):
        self.state += iterations
        return np.arange(self.state[0] - iterations + 1, self.state[0] + 1)[None, keep]


@pytest.mark.parametrize("thin", [1, 7, 50])
def test_every_thinth_iteration_after_burn_in_is_kept(thin):
    chains = driver.run_chains(Counter(0), Sampling(iterations=333, burn_in=100, thin=thin, chains=2))
    assert chains.draws.tolist() == [[list(range(100 + thin, 434, thin))] * 2]


def test_with_no_length_four_chains_run_to_the_goal_and_thin_themselves():
    chains = driver.run_chains(Sticky(0.995), Sampling(seed=1))
    mixing = chains.statistics[1]
    assert chains.draws.shape[1] == 4
    assert not chains.capped
    assert mixing.ess_bulk.min() >= 1000
    assert mixing.rhat.max() <= 1.01
    assert chains.thin > 1
    assert chains.draws.shape[2] == chains.iterations // chains.thin <= 20_000


def test_a_run_that_cannot_converge_stops_at_the_cap_with_even_spacing(monkeypatch):
    monkeypatch.setattr(Counter, "seconds_per_iteration", 1e-4)
    chains = driver.run_chains(Counter(0), Sampling(seed=1))
    assert chains.capped
    assert chains.iterations <= 300_000
    assert set(np.diff(chains.draws).ravel()) == {chains.thin}


def test_a_seed_reproduces_a_run_and_chains_differ():
    first = lb.fit("y ~ .", DATA, sampler="gibbs", iterations=2000, chains=3)
    again = lb.fit(
        "y ~ .", DATA, sampler="gibbs", iterations=2000, chains=2, seed=first.summary().to_dict()["seed"]
    )
    assert np.array_equal(first.draws["x1"][:2], again.draws["x1"])
    assert abs(np.corrcoef(again.draws["x1"])[0, 1]) < 0.2


def test_raising_from_progress_stops_a_long_run():
    shares = []

    def progress(stage, share):
        if stage == "Sampling":
            shares.append(share)
        if len(shares) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lb.fit("y ~ .", DATA, iterations=10**9 - 1000, thin=10**5, progress=progress)
    assert 0 < shares[0] < shares[2] < 0.01


@pytest.mark.parametrize(
    ("options", "sampler"),
    [
        ({}, "exact"),
        ({"iterations": 500, "chains": 2}, "exact"),
        ({"burn_in": 0}, "gibbs"),
        ({"thin": 2, "prior": "weak"}, "metropolis"),
        ({"proposal": "hessian"}, "metropolis"),
    ],
)
def test_auto_ignores_no_option(options, sampler):
    assert lb.fit("y ~ .", DATA, seed=1, **options).summary().to_dict()["sampler"] == sampler


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": "exact", "burn_in": 10}, "no use for burn_in"),
        ({"sampler": "gibbs", "proposal": "identity"}, "no proposal"),
        ({"sampler": "gibs"}, "Did you mean 'gibbs'"),
        ({"burnin": 5}, "Did you mean 'burn_in'"),
        ({"iterations": 0}, "at least 1"),
        ({"iterations": 5, "thin": 10}, "keeps no draws"),
        ({"iterations": 10**8}, "Kept draws times parameters"),
        ({"iterations": 10**8, "sampler": "gibbs"}, "Kept draws times parameters"),
    ],
)
def test_options_that_cannot_be_obeyed_are_refused(options, message):
    with pytest.raises(lb.LinbayesError, match=message):
        lb.fit("y ~ .", DATA, **options)


@pytest.mark.parametrize("sampler", ["exact", "gibbs"])
def test_draws_that_could_be_kept_but_not_summarised_are_refused(sampler, monkeypatch):
    monkeypatch.setattr("linbayes.diagnostics.series.free_memory", lambda: 4e9)
    with pytest.raises(lb.LinbayesError, match=r"80,000,000 draws of 3 parameters takes about 12\.2 GB"):
        lb.fit("y ~ x1", DATA, iterations=80_000_000, sampler=sampler)


def test_a_run_and_its_diagnostics_stay_within_the_memory_that_was_asked_for(monkeypatch):
    options, draws = {"sampler": "metropolis", "seed": 1}, 600_001
    lb.fit("y ~ x1", DATA, iterations=100_000, **options).diagnose()
    allowed = 8 * draws * (3 + WORKING_COPIES)
    monkeypatch.setattr("linbayes.diagnostics.series.free_memory", lambda: allowed / 0.89)
    tracemalloc.start()
    lb.fit("y ~ x1", DATA, iterations=draws, **options).diagnose()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert allowed / 2 < peak < allowed


@pytest.mark.parametrize(
    ("missed", "visit", "converged"), [(0.01, 0, True), (0.5, 0, False), (1e-9, 30, False)]
)
def test_an_sd_that_a_far_region_puts_in_doubt_fails_the_verdict(missed, visit, converged):
    draws = np.random.default_rng(0).normal(size=(1, 1, 20_000))
    draws[..., 100:110] += visit
    chains = Chains("any", ("x",), draws, 20_000, 0, 1, (ChainReport(missed_variance=(missed,)),))
    verdict = verdict_on_chains(chains)
    assert verdict.converged == converged and ("its SD is off" in verdict.message) != converged
