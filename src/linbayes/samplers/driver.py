"""Runs any sampler: seeds, chains, tuning, burn-in, thinning, progress and stopping."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from operator import methodcaller
from typing import TypeVar

import numpy as np

from linbayes.core import limits
from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LimitError
from linbayes.core.progress import Progress, silent
from linbayes.core.threads import map_in_order, single_threaded_blas
from linbayes.diagnostics.series import WORKING_COPIES, fits_in_memory
from linbayes.diagnostics.verdict import least_ess
from linbayes.request.sampling import Sampling
from linbayes.samplers.modes import FEWEST_DRAWS_A_MODE, lightest_share
from linbayes.samplers.protocol import Chain, ChainReport, Chains, Sampler

T = TypeVar("T")

GOAL_ESS = 1000
GOAL_RHAT = 1.01
DEFAULT_CHAINS = 4
CAP_ITERATIONS = 1_000_000
CAP_SECONDS = 120.0
"""Of nominal work, over all chains."""

_GOAL_DRAWS_A_MODE = 100
_GOAL_SD_ERROR = 0.02
_MOST_DRAWS = 20_000
_MOST_VALUES = 16_000_000
# A block is short enough for progress and Ctrl-C to feel immediate, and for its numbers to stay in the cache.
_BLOCK_SECONDS = 0.1
_BLOCK_VALUES = 100_000
_SECONDS_WORTH_THREADS = 0.002


def chain_generators(seed: int | None, count: int) -> list[np.random.Generator]:
    """One independent stream for each chain. A chain's stream does not depend on how many there are."""
    children = np.random.SeedSequence(seed).spawn(count)
    return [np.random.Generator(np.random.SFC64(child)) for child in children]


def require_room(parameters: int, draws: int) -> None:
    """Refuse, before any is made, more draws than the limit allows or than there is memory to summarise."""
    advice = "Use fewer iterations, or thin them."
    limits.require_within(parameters * draws, limits.STORED_VALUES, "Kept draws times parameters", advice)
    if not fits_in_memory(values := (parameters + WORKING_COPIES) * draws):
        raise LimitError(
            f"Keeping and summarising {draws:,} draws of {parameters:,} parameters takes about "
            f"{8 * values / 1e9:,.1f} GB, which is more memory than is free. {advice}"
        )


def run_chains(sampler: Sampler, sampling: Sampling, progress: Progress = silent) -> Chains:
    """Run for the set length, or else until the chains have converged or reach the cap."""
    count = sampling.chains or (1 if sampling.iterations else DEFAULT_CHAINS)
    burn_in = sampler.burn_in if sampling.burn_in is None else sampling.burn_in
    thin = sampling.thin or 1
    iterations = sampling.iterations or sampler.first_draws * thin
    require_room(len(sampler.names), count * (iterations // thin))
    with single_threaded_blas():
        run = _Run(sampler, chain_generators(sampling.seed, count), progress)
        run.tune()
        run.planned = burn_in + iterations
        run.advance(burn_in, burn_in + 1)
        draws = run.advance(iterations, thin)
        chains = Chains(sampler.name, sampler.names, draws, iterations, burn_in, thin, run.reports())
        return chains if sampling.iterations else _run_on(run, chains, may_thin=sampling.thin is None)


class _Run:
    """All the chains, advanced together in blocks whose size depends on the model alone."""

    def __init__(self, sampler: Sampler, generators: list[np.random.Generator], progress: Progress) -> None:
        self.sampler, self._progress = sampler, progress
        self._chains = [sampler.start(rng, index) for index, rng in enumerate(generators)]
        in_time = _BLOCK_SECONDS / sampler.seconds_per_iteration
        self._block = max(1, int(min(in_time, max(256, _BLOCK_VALUES // len(sampler.names)))))
        self._done, self.planned = 0, 1

    def tune(self) -> None:
        waiting = [chain for chain in self._chains if type(chain).tune is not Chain.tune]
        while waiting:
            self._progress("Tuning", 1 - len(waiting) / len(self._chains))
            again = list(self._each(methodcaller("tune"), waiting, 500))
            waiting = [chain for chain, more in zip(waiting, again, strict=True) if more]

    def advance(self, iterations: int, thin: int) -> FloatArray:
        draws = np.empty((len(self.sampler.names), len(self._chains), iterations // thin))
        for start in range(0, iterations, self._block):
            size = min(self._block, iterations - start)
            keep = slice((thin - 1 - start) % thin, None, thin)
            blocks = self._each(methodcaller("advance", size, keep), self._chains, size)
            for index, block in enumerate(blocks):
                draws[:, index, start // thin : (start + size) // thin] = block
                done = self._done + size * (index + 1) / len(self._chains)
                self._progress("Sampling", done / self.planned)
            self._done += size
        return draws

    def reports(self) -> tuple[ChainReport, ...]:
        return tuple(chain.report() for chain in self._chains)

    def _each(self, work: Callable[[Chain], T], chains: list[Chain], iterations: int) -> Iterator[T]:
        threaded = iterations * self.sampler.seconds_per_iteration > _SECONDS_WORTH_THREADS
        return map_in_order(work, chains) if threaded else map(work, chains)


def _run_on(run: _Run, chains: Chains, may_thin: bool) -> Chains:
    """Lengthen the chains by what their ESS says is missing, thinning them to bound memory."""
    width = chains.draws[:, :, 0].size
    cap = int(min(CAP_ITERATIONS, CAP_SECONDS / run.sampler.seconds_per_iteration / len(chains.reports)))
    most_draws = max(2 * run.sampler.first_draws, min(_MOST_DRAWS, _MOST_VALUES // width))
    if not may_thin:
        cap = min(cap, chains.thin * (limits.STORED_VALUES // 4 // width))
    while (shortfall := _shortfall(chains)) > 1:
        wanted = min(cap, math.ceil(chains.iterations * min(max(1.15 * shortfall, 1.3), 4.0)))
        factor = math.ceil(wanted / chains.thin / most_draws) if may_thin else 1
        thin = chains.thin * factor
        more = (wanted - chains.iterations) // thin * thin
        if more <= 0:
            return replace(chains, capped=True)
        run.planned += more
        # Counting back from the last draw keeps the spacing even across the join.
        old = chains.draws[:, :, ::-factor][:, :, : chains.iterations // thin][:, :, ::-1]
        draws = np.concatenate([old, run.advance(more, thin)], axis=2)
        iterations = chains.iterations + more
        chains = replace(chains, draws=draws, iterations=iterations, thin=thin, reports=run.reports())
    return chains


def _shortfall(chains: Chains) -> float:
    """About how many times longer the chains must be to meet the goal."""
    mixing = chains.statistics[1]
    ess = least_ess(mixing).min()
    gaps = [GOAL_ESS / max(ess, 1.0), (np.max(mixing.rhat) - 1) / (GOAL_RHAT - 1)]
    # Far regions of little mass need more draws, and a longer run that is thinned has no more.
    if chains.thin == 1:
        share = lightest_share(chains, least=FEWEST_DRAWS_A_MODE / (_MOST_DRAWS * len(chains.reports)))
        gaps.append(_GOAL_DRAWS_A_MODE / (share * chains.draws[0].size))
        gaps.append(chains.sd_errors.max(initial=0) / _GOAL_SD_ERROR)
    return float(np.nan_to_num(gaps, nan=np.inf).max())
