"""Chains over the models, run until the inclusion probabilities are known well enough.

Their draws are models and not numbers, so they keep running sums where the other samplers keep draws.
"""

import math
from operator import methodcaller
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp

from linbayes.core.arrays import BoolArray, FloatArray, IntArray
from linbayes.core.compiled import await_compiling, compiled
from linbayes.core.errors import DataError
from linbayes.core.progress import Progress
from linbayes.core.request import Sampling
from linbayes.core.threads import map_in_order
from linbayes.model.averaging.search import BEST_MODELS, Sampled, Search, room_for_models
from linbayes.model.averaging.space import ModelSpace
from linbayes.samplers import selection_steps as steps
from linbayes.samplers.driver import DEFAULT_CHAINS, chain_generators

GOAL_MCSE = 0.005
CAP_SECONDS = 60.0
"""Of nominal work, over all chains. Work is counted and never timed, so that a seed fixes the result."""

# A run takes the first of these whatever its error, which helps rare terms, and up to the second to halve the goal.
_FREE_SECONDS, _QUICK_SECONDS = 0.25, 1.0
_BURN_IN = 200
_FIRST_ITERATIONS = 1024
_BATCHES = 16
_PARTNERS = 4
_SECONDS_A_STEP = 4e-10
_BLOCK_SECONDS = 0.04
_BLOCK_VALUES = 200_000
# Cross-products resolve what is left of a column to about this share of its sum of squares.
_LEAST_PIVOT = 1e-10
# With fewer visits than this to the best models, their share of the posterior is too rough to give.
_LEAST_VISITS = 400


def sample_models(space: ModelSpace, sampling: Sampling, progress: Progress) -> Search:
    """Run for the set length, or else double the length until the goal or the cap is reached."""
    problem, count = _pose(space), sampling.chains or (1 if sampling.iterations else DEFAULT_CHAINS)
    room = max(16, room_for_models(space) // count)
    chains = [_Chain(space, problem, rng, room) for rng in chain_generators(sampling.seed, count)]
    burn_in = _BURN_IN if sampling.burn_in is None else sampling.burn_in
    length = sampling.iterations or _FIRST_ITERATIONS
    await_compiling(lambda: chains[0].start(scattered=False), progress)
    for chain in chains[1:]:
        chain.start(scattered=True)
    for goal, keeping in (burn_in, False), (length, True):
        _advance(chains, goal, keeping, progress)
    capped = False
    while not sampling.iterations:
        doubled = 2 * sum(chain.seconds for chain in chains)
        goal_mcse = GOAL_MCSE / 2 if doubled < _QUICK_SECONDS else GOAL_MCSE
        if doubled > _FREE_SECONDS and _mcse(chains).max() <= goal_mcse:
            break
        if capped := doubled > CAP_SECONDS:
            break
        length *= 2
        _advance(chains, length, True, progress)
    return _gather(space, chains, Sampled(count, length, burn_in, _mcse(chains), capped))


class _Chain:
    """Its iterations fall into equal batches, which merge in pairs when the length doubles."""

    def __init__(
        self, space: ModelSpace, problem: steps.Problem, rng: np.random.Generator, room: int
    ) -> None:
        self._problem, self._rng, self._room = problem, rng, room
        terms, columns = len(space.forced), len(space.owners)
        rank, length = min(columns, len(space.r)), len(problem.gram)
        moving = min(columns, int(space.widths.max()) * max(2, 1 + max(map(len, space.needs)))) + 1
        self.state = steps.State(
            chosen=space.forced.copy(),
            table=np.zeros((rank, length)),
            diagonal=np.zeros(length),
            with_y=np.zeros(length),
            members=np.zeros(rank, np.int64),
            places=np.full(length, -1, np.int64),
            counts=np.zeros(3, np.int64),
            reals=np.array([0.0, math.inf]),
            moments=np.zeros((2, columns + 2)),
            move=np.zeros(terms + 1, np.int64),
            changing=np.zeros(moving, np.int64),
            small=np.zeros((moving, moving)),
            row=np.zeros(length),
        )
        self._block = 1
        self.done = self._goal = 0
        self._keeping = False
        self.sums, self.lengths = np.zeros((_BATCHES, terms)), np.zeros(_BATCHES)
        self.sizes = np.zeros(len(space.log_prior))
        self._times, self.models = np.zeros(0, np.int64), np.zeros((0, terms), bool)
        """Those at even steps along the whole chain."""
        self.best = _Visits(self._times, np.zeros(0), np.zeros(0), self.models)
        self._bar = -math.inf

    @property
    def seconds(self) -> float:
        return float(self.state.counts[steps.WORK]) * _SECONDS_A_STEP

    def start(self, scattered: bool) -> None:
        """From the forced terms alone, or from a random model of up to half the largest size."""
        most = min(len(self.state.members), 100) / 2
        self._run(1, scatter=scattered * min(0.5, most / max(1, len(self.sizes) - 1)))

    def aim(self, goal: int, keeping: bool) -> None:
        """Set the number of iterations to reach, which after the first to be kept is twice the last."""
        if self._keeping:
            for sums in self.sums, self.lengths:
                sums[:] = np.concatenate([sums[::2] + sums[1::2], np.zeros_like(sums[::2])])
        else:
            self.done, self.state.moments[:] = 0, 0.0
        self._goal, self._keeping = goal, keeping

    def advance(self) -> None:
        """Run one short block."""
        count = min(self._block, self._goal - self.done)
        before, record = self.seconds, self._run(count)
        affordable = int(_BLOCK_SECONDS * count / max(self.seconds - before, 1e-9))
        self._block = max(1, min(affordable, 32 * self._block, _BLOCK_VALUES // len(self.state.chosen)))
        if self._keeping:
            self._note(record)
        self.done += count

    def _run(self, count: int, scatter: float = -1.0) -> steps.Record:
        shape = count, len(self.state.chosen)
        record = steps.Record(
            np.ones(shape), np.empty(shape, bool), np.empty(count), np.empty(count, np.int64)
        )
        compiled(steps.iterate, steps.HELPERS, tight=True)(
            self._problem, self.state, self._rng, record, scatter
        )
        return record

    def _note(self, record: steps.Record) -> None:
        times = self.done + np.arange(len(record.scores))
        batches, starts, lengths = np.unique(
            times * _BATCHES // self._goal, return_index=True, return_counts=True
        )
        self.sums[batches] += np.add.reduceat(record.probabilities, starts)
        self.lengths[batches] += lengths
        sizes = np.count_nonzero(record.models & ~self._problem.forced, axis=1)
        self.sizes += np.bincount(sizes, minlength=len(self.sizes))

        stride = 1 << max(0, math.ceil(math.log2(self._goal / self._room)))
        kept, old = times % stride == 0, self._times % stride == 0
        self._times = np.append(self._times[old], times[kept])
        self.models = np.concatenate([self.models[old], record.models[kept]])

        # The bar only rises, so a model that ends above it has had all its visits counted.
        good = np.flatnonzero(record.scores >= self._bar)
        visits = _Visits(record.keys[good], record.scores[good], np.ones(len(good)), record.models[good])
        self.best = _best_of([self.best, visits])
        if len(self.best.keys) == BEST_MODELS:
            self._bar = self.best.scores[-1] - 1e-6


class _Visits(NamedTuple):
    keys: IntArray
    scores: FloatArray
    counts: FloatArray
    models: BoolArray


def _best_of(parts: list[_Visits]) -> _Visits:
    """The distinct models with the highest scores, the best first."""
    keys, scores, counts, models = map(np.concatenate, zip(*parts, strict=True))
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(-scores[first], kind="stable")[:BEST_MODELS]
    best = first[order]
    return _Visits(keys[best], scores[best], np.bincount(which, counts)[order].astype(float), models[best])


def _advance(chains: list[_Chain], goal: int, keeping: bool, progress: Progress) -> None:
    for chain in chains:
        chain.aim(goal, keeping)
    while waiting := [chain for chain in chains if chain.done < goal]:
        for _ in map_in_order(methodcaller("advance"), waiting):
            progress(
                "Sampling" if keeping else "Burn-in", sum(chain.done for chain in chains) / goal / len(chains)
            )


def _mcse(chains: list[_Chain]) -> FloatArray:
    """By batch means. It is the larger of that from short batches and that from halves of chains, which is large if
    the chains are in different places."""
    if not chains[0].lengths.all():
        return np.full(chains[0].sums.shape[1], np.nan)
    short = np.concatenate([chain.sums / chain.lengths[:, None] for chain in chains])
    halves = short.reshape(2 * len(chains), _BATCHES // 2, -1).mean(axis=1)
    return np.maximum(*(means.std(axis=0, ddof=1) / math.sqrt(len(means)) for means in (short, halves)))


def _gather(space: ModelSpace, chains: list[_Chain], sampled: Sampled) -> Search:
    total, best = sampled.chains * sampled.iterations, _best_of([chain.best for chain in chains])
    moments = np.sum([chain.state.moments for chain in chains], axis=0) / total
    # The intercept's mean follows from those of the slopes, which are known better than visits would give it.
    spread = moments[1, 0] - moments[0, 0] ** 2
    moments[0, 0] = space.centre @ moments[0, 1:-1]
    moments[1, 0] = spread + moments[0, 0] ** 2
    # The ratios among the best models are exact, so the visits need only give their share together.
    visits = best.counts.sum()
    share = visits / total if visits >= min(_LEAST_VISITS, total) else math.nan
    models, copies = np.unique(np.concatenate([chain.models for chain in chains]), axis=0, return_counts=True)
    prior_sizes = _prior_sizes(space)
    return Search(
        inclusion=np.sum([chain.sums for chain in chains], axis=(0, 1)) / total,
        prior_inclusion=np.where(space.forced, 1.0, prior_sizes @ np.linspace(0, 1, len(prior_sizes))),
        sizes=np.sum([chain.sizes for chain in chains], axis=0) / total,
        prior_sizes=prior_sizes,
        moments=moments[:, :-1],
        variance=float(moments[0, -1]),
        best=best.models,
        best_probabilities=share * np.exp(best.scores - logsumexp(best.scores)),
        models=models,
        weights=copies / copies.sum(),
        count=None,
        sampled=sampled,
    )


def _prior_sizes(space: ModelSpace) -> FloatArray:
    """Known only if no model is ruled out."""
    count, sizes = len(space.free), np.arange(len(space.log_prior))
    if space.least_pivot or any(not space.forced[list(needs)].all() for needs in space.needs):
        return np.full(count + 1, np.nan)
    return np.exp(space.log_prior + gammaln(count + 1) - gammaln(sizes + 1) - gammaln(count - sizes + 1))


def _pose(space: ModelSpace) -> steps.Problem:
    least_pivot, forced = max(_LEAST_PIVOT, space.least_pivot**2), space.factor_of(space.forced)
    if forced is None or (np.diagonal(forced) ** 2 <= least_pivot).any():
        raise DataError(
            "The forced terms are too nearly dependent to sample with. Centre them, or force fewer."
        )
    parents = [[other for other in needs if not space.forced[other]] for needs in space.needs]
    children: list[list[int]] = [[] for _ in parents]
    for term, needs in enumerate(parents):
        for other in needs:
            children[other].append(term)
    counts = np.column_stack([space.widths, list(map(len, parents)), list(map(len, children))])
    starts, gram = np.cumsum(np.pad(counts, ((1, 0), (0, 0))), axis=0, dtype=np.int64), space.r.T @ space.r
    return steps.Problem(
        gram,
        starts,
        parents=np.array([term for terms in parents for term in terms], np.int64),
        children=np.array([term for terms in children for term in terms], np.int64),
        partners=_partners(space, gram, starts[:-1, 0]),
        forced=space.forced,
        keys=np.random.default_rng(0).integers(2**62, size=len(parents)),
        log_prior=space.log_prior,
        centre=space.centre,
        g=space.g,
        df=space.df,
        least_pivot=least_pivot,
    )


def _partners(space: ModelSpace, gram: FloatArray, starts: IntArray) -> IntArray:
    """For each term, the free terms that are most correlated with it, or itself where there are too few."""
    likeness = np.maximum.reduceat(np.maximum.reduceat(np.abs(gram[:-1, :-1]), starts), starts, axis=1)
    likeness[:, space.forced] = -1.0
    np.fill_diagonal(likeness, -0.5)
    count = max(1, min(_PARTNERS, len(space.free) - 1))
    return np.ascontiguousarray(np.argpartition(-likeness, count - 1, axis=1)[:, :count], np.int64)
