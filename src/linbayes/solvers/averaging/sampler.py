"""Chains over the models, run until the inclusion probabilities and the slopes' SDs are known well enough.

Their draws are models and not numbers, so they keep running sums where the other samplers keep draws.
"""

import math
from operator import methodcaller
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, logsumexp

from linbayes.core.arrays import BoolArray, FloatArray, IntArray
from linbayes.core.compiled import await_compiling, compiled
from linbayes.core.errors import DataError
from linbayes.core.progress import Progress
from linbayes.core.threads import map_in_order, single_threaded_blas
from linbayes.request.sampling import Sampling
from linbayes.samplers.driver import DEFAULT_CHAINS, chain_generators
from linbayes.samplers.joint_columns import JointColumns, joint_columns
from linbayes.solvers.averaging import steps
from linbayes.solvers.averaging.search import BEST_MODELS, Sampled, Search, most_stand_ins
from linbayes.solvers.averaging.space import ModelSpace

GOAL_MCSE = 0.005
GOAL_SD_ERROR = 0.03
"""The Monte Carlo error of a slope's SD, as a share of it."""
CAP_SECONDS = 60.0
"""Nominal work over all chains. Work is counted and never timed, so that a seed fixes the result."""

# A run takes the first of these whatever its error, which helps rare terms, and up to the second to halve the goal.
_FREE_SECONDS, _QUICK_SECONDS = 0.25, 1.0
# Past this, rough SDs no longer lengthen a run. Those of terms that are rarer than the second never do.
_SECONDS_FOR_SDS, _LEAST_INCLUSION = 8.0, 1e-3
_BURN_IN = 200
_FIRST_ITERATIONS = 1024
_BATCHES = 16
_PARTNERS = 4
_SECONDS_A_STEP = 4e-10
_BLOCK_SECONDS = 0.04
_BLOCK_VALUES = 200_000
# Cross-products resolve what is left of a column to the first share of its sum of squares when they are freshly swept,
# and to the second after `_MOST_WEAR`.
_FINEST_PIVOT, _WORN_PIVOT, _MOST_WEAR = 1e-13, 1e-10, 1e5
_MOST_IN_A_START = 600
# The boosts aim to give their groups this share of the iterations together, and their logs stop at the second.
_BOOSTED_SHARE, _MOST_BOOST = 0.1, 25.0
# Past this inflation, the errors of two slopes' means must cancel as the slopes do, or predictions would be far off.
_CANCELLING_INFLATION = 10.0
# A t statistic above this is no accident.
_TELLING_T = 5.0
# With fewer visits than this to the best models, their share of the posterior is too rough to give.
_LEAST_VISITS = 400

_Terms = tuple[int, ...]


def sample_models(space: ModelSpace, sampling: Sampling, progress: Progress) -> Search:
    """Run for the set length, or else double the length until the goal or the cap is reached."""
    with single_threaded_blas():
        joint = joint_columns(space.r[:, :-1], space.r[:, -1], 0.0, space.df)
    problem, count = _pose(space, joint), sampling.chains or (1 if sampling.iterations else DEFAULT_CHAINS)
    most_kept, generators = max(16, most_stand_ins(space) // count), chain_generators(sampling.seed, count)
    chains = [_Chain(space, problem, rng, most_kept) for rng in generators]
    starts = [_start(space, joint, rng, index) for index, rng in enumerate(generators)]
    burn_in = _BURN_IN if sampling.burn_in is None else sampling.burn_in
    await_compiling(lambda: list(map(_Chain.start, chains, starts)), progress)
    _advance(chains, burn_in, False, progress)
    seconds_each = sum(chain.seconds for chain in chains) / (burn_in + 1)
    free = 2 ** int(math.log2(1 + min(_FREE_SECONDS, CAP_SECONDS) / seconds_each))
    length = sampling.iterations or max(_FIRST_ITERATIONS, free)
    _advance(chains, length, True, progress)
    capped = False
    while not sampling.iterations:
        doubled = 2 * sum(chain.seconds for chain in chains)
        goal_mcse = GOAL_MCSE / 2 if doubled < _QUICK_SECONDS else GOAL_MCSE
        mcse, sd_errors = _errors(space, chains)
        rough = sd_errors.max() > GOAL_SD_ERROR and doubled < _SECONDS_FOR_SDS
        if mcse.max() <= goal_mcse and not rough:
            break
        if capped := doubled > CAP_SECONDS:
            break
        length *= 2
        _advance(chains, length, True, progress)
    mcse, sd_errors = _errors(space, chains)
    return _gather(space, joint, chains, Sampled(count, length, burn_in, mcse, capped, sd_errors))


def _start(space: ModelSpace, joint: JointColumns, rng: Generator, index: int) -> BoolArray:
    """The terms that chain `index` starts with: those that least squares needs, none, all, and then random ones."""
    terms = np.arange(len(space.forced))
    if index < 2:
        return np.isin(terms, [] if index else _terms_of(space, joint.kept))
    if index == 2 and len(space.owners) < min(space.df, _MOST_IN_A_START):
        return np.ones(len(terms), bool)
    return rng.random(len(terms)) < min(len(space.r), len(terms), 100) / 2 / len(terms)


def _terms_of(space: ModelSpace, columns: IntArray) -> _Terms:
    """The free terms that a model must have in order to have the columns."""
    needed = {other for term in space.owners[columns].tolist() for other in (term, *space.needs[term])}
    return tuple(sorted(term for term in needed if not space.forced[term]))


class _Chain:
    """A chain over models. Its iterations fall into equal batches, which merge in pairs when the length doubles."""

    def __init__(self, space: ModelSpace, problem: steps.ModelInputs, rng: Generator, most_kept: int) -> None:
        self._problem, self._rng, self._most_kept = problem, rng, most_kept
        terms, columns = len(space.forced), len(space.owners)
        rank, length = min(columns, len(space.r)), len(problem.gram)
        most_terms = max(2, 1 + max(map(len, space.needs)), problem.groups.shape[1])
        moving = int(np.sort(space.widths)[-most_terms:].sum()) + 1
        self.state = steps.ModelState(
            chosen=space.forced.copy(),
            table=np.zeros((rank, length)),
            diagonal=np.zeros(length),
            with_y=np.zeros(length),
            members=np.zeros(rank, np.int64),
            places=np.full(length, -1, np.int64),
            counts=np.zeros(3, np.int64),
            reals=np.array([0.0, math.inf, 0.0, 1.0]),
            boosts=np.zeros(problem.boosted_groups),
            sums=np.zeros((5, columns + 2)),
            move=np.zeros(terms + 1, np.int64),
            changing=np.zeros(moving, np.int64),
            small=np.zeros((moving, moving)),
            row=np.zeros(length),
        )
        self._block = 1
        self.done = self._goal = 0
        self._keeping = False
        self.sums = np.zeros((_BATCHES, *self.state.sums.shape))
        self.sizes = np.zeros(len(space.log_prior))
        self._times, self.models = np.zeros(0, np.int64), np.zeros((0, terms), bool)
        """The models at even steps along the whole chain."""
        self.weights = np.zeros(0)
        self.best = _Visits(self._times, np.zeros(0), np.zeros(0), self.models)
        self._bar = -math.inf

    @property
    def seconds(self) -> float:
        return float(self.state.counts[steps.WORK]) * _SECONDS_A_STEP

    def start(self, terms: BoolArray) -> None:
        """Take in as many of the terms as a model can have together."""
        self._run(1, terms)

    def aim(self, goal: int, keeping: bool) -> None:
        """Set the number of iterations to reach, which after the first to be kept is twice the last."""
        if self._keeping:
            self.sums = np.concatenate([self.sums[::2] + self.sums[1::2], np.zeros_like(self.sums[::2])])
        else:
            self.done = 0
        self._goal, self._keeping = goal, keeping

    def advance(self) -> None:
        """Run one short block, which ends within a batch."""
        batch = self.done * _BATCHES // self._goal
        end = math.ceil((batch + 1) * self._goal / _BATCHES) if self._keeping else self._goal
        count = min(self._block, end - self.done)
        before, record = self.seconds, self._run(count, np.zeros(0, bool))
        affordable = int(_BLOCK_SECONDS * count / max(self.seconds - before, 1e-9))
        self._block = max(1, min(affordable, 32 * self._block, _BLOCK_VALUES // len(self.state.chosen)))
        if self._keeping:
            self._note(record, batch)
        self.done += count
        self._adjust_boosts(record.models)

    def _adjust_boosts(self, models: BoolArray) -> None:
        boosts = self.state.boosts
        for group, terms in enumerate(self._problem.groups[: len(boosts)]):
            visits = np.count_nonzero(models[:, terms[terms >= 0]].all(axis=1))
            change = math.log((len(models) * _BOOSTED_SHARE / len(boosts) + 1) / (visits + 1))
            boosts[group] = min(max(boosts[group] + min(change, 2.0), 0.0), _MOST_BOOST)

    def _run(self, count: int, start: BoolArray) -> steps.Record:
        self.state.sums[:] = 0.0
        models = np.empty((count, len(self.state.chosen)), bool)
        record = steps.Record(np.empty(count), models, np.empty(count), np.empty(count, np.int64))
        compiled(steps.iterate, tight=True)(self._problem, self.state, self._rng, record, start)
        return record

    def _note(self, record: steps.Record, batch: int) -> None:
        times = self.done + np.arange(len(record.scores))
        self.sums[batch] += self.state.sums
        sizes = np.count_nonzero(record.models & ~self._problem.forced, axis=1)
        self.sizes += np.bincount(sizes, record.weights, minlength=len(self.sizes))

        stride = 1 << max(0, math.ceil(math.log2(self._goal / self._most_kept)))
        kept, old = times % stride == 0, self._times % stride == 0
        self._times = np.append(self._times[old], times[kept])
        self.models = np.concatenate([self.models[old], record.models[kept]])
        self.weights = np.append(self.weights[old], record.weights[kept])

        # The bar only rises, so a model that ends above it has had all its visits counted.
        good = np.flatnonzero(record.scores >= self._bar)
        visits = _Visits(record.keys[good], record.scores[good], record.weights[good], record.models[good])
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
            done = sum(chain.done for chain in chains)
            progress("Sampling" if keeping else "Burn-in", done / goal / len(chains))


def _errors(space: ModelSpace, chains: list[_Chain]) -> tuple[FloatArray, FloatArray]:
    """`Sampled.mcse` and `Sampled.sd_errors`."""
    sums = np.concatenate([chain.sums[:, :, :-1] for chain in chains]).swapaxes(0, 1)
    weight, included, first, second = sums[: steps.VISITED] / sums[steps.TOTAL].mean(axis=0)
    if not weight.all():
        return np.full(len(space.forced), np.nan), np.full(weight.shape[1], np.nan)
    # Each estimate is a ratio of weighted sums, so its error is that of the batches' departures from the ratio.
    inclusion, mean = included.mean(axis=0), first.mean(axis=0)
    squares = second - 2 * mean * first + mean**2 * weight
    variance = squares.mean(axis=0)
    matters = (np.append(1.0, inclusion[1:]) > _LEAST_INCLUSION) & (variance > 0)
    sd_errors = _mcse(squares - variance * weight) / np.where(matters, 2 * variance, np.inf)
    return _mcse(included - inclusion * weight)[np.cumsum(space.widths)], sd_errors


def _mcse(short: FloatArray) -> FloatArray:
    """The error of a mean from its batch means, or if larger from halves of chains, which tell if the chains differ."""
    halves = short.reshape(-1, _BATCHES // 2, short.shape[1]).mean(axis=1)
    return np.maximum(*(means.std(axis=0, ddof=1) / math.sqrt(len(means)) for means in (short, halves)))


def _gather(space: ModelSpace, joint: JointColumns, chains: list[_Chain], sampled: Sampled) -> Search:
    sums = np.sum([chain.sums for chain in chains], axis=(0, 1))
    best = _best_of([chain.best for chain in chains])
    total, averages = sums[steps.TOTAL, 0], sums / sums[steps.TOTAL]
    first, second = averages[[steps.FIRST, steps.SECOND], :-1]
    slopes = np.where(joint.inflation > _CANCELLING_INFLATION, sums[steps.VISITED, 1:-1] / total, first[1:])
    # The intercept's mean follows from those of the slopes, which are known better than visits would give it.
    means = np.append(space.centre @ slopes, slopes)
    # The ratios among the best models are exact, so the visits need only give their share together.
    visits = best.counts.sum()
    share = visits / total if visits >= min(_LEAST_VISITS, 0.99 * total) else math.nan
    models, which = np.unique(np.concatenate([chain.models for chain in chains]), axis=0, return_inverse=True)
    copies = np.bincount(which.ravel(), np.concatenate([chain.weights for chain in chains]))
    prior_sizes = _prior_sizes(space)
    return Search(
        inclusion=np.where(space.forced, 1.0, averages[steps.INCLUDED, np.cumsum(space.widths)]),
        prior_inclusion=np.where(space.forced, 1.0, prior_sizes @ np.linspace(0, 1, len(prior_sizes))),
        sizes=np.sum([chain.sizes for chain in chains], axis=0) / total,
        prior_sizes=prior_sizes,
        moments=np.array([means, second - first**2 + means**2]),
        variance=float(averages[steps.FIRST, -1]),
        best=best.models,
        best_probabilities=share * np.exp(best.scores - logsumexp(best.scores)),
        models=models,
        weights=copies / copies.sum(),
        count=None,
        sampled=sampled,
    )


def _prior_sizes(space: ModelSpace) -> FloatArray:
    """The prior of the number of free terms, which is known only if no model is ruled out."""
    count, sizes = len(space.free), np.arange(len(space.log_prior))
    if space.least_pivot or any(not space.forced[list(needs)].all() for needs in space.needs):
        return np.full(count + 1, np.nan)
    return np.exp(space.log_prior + gammaln(count + 1) - gammaln(sizes + 1) - gammaln(count - sizes + 1))


def _pose(space: ModelSpace, joint: JointColumns) -> steps.ModelInputs:
    pivots = joint.inflation**-2.0
    telling = np.abs(joint.slopes) / joint.inflation > _TELLING_T
    if (telling & (pivots > space.least_pivot**2) & (pivots < 2 * _FINEST_PIVOT)).any():
        raise DataError(
            "Some terms matter, but are too nearly dependent to sample with. Centre the covariates before taking "
            "powers, replace near twins by one of them and their difference, or use the exact sampler."
        )
    smallest = np.min(pivots, where=pivots > _FINEST_PIVOT, initial=1.0)
    least_pivot = max(float(np.clip(smallest / 100, _FINEST_PIVOT, _WORN_PIVOT)), space.least_pivot**2)
    forced = space.factor_of(space.forced)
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
    dependencies = sorted({_terms_of(space, columns) for columns in joint.dependencies} - {()})
    groups, group_chances = _groups(space, joint, dependencies)
    return steps.ModelInputs(
        gram,
        starts,
        parents=np.array([term for terms in parents for term in terms], np.int64),
        children=np.array([term for terms in children for term in terms], np.int64),
        partners=_partners(space, gram, starts[:-1, 0]),
        groups=groups,
        group_chances=group_chances,
        boosted_groups=len(dependencies),
        boosted=np.isin(np.arange(len(parents)), groups[: len(dependencies)]),
        forced=space.forced,
        keys=np.random.default_rng(0).integers(2**62, size=len(parents)),
        log_prior=space.log_prior,
        centre=space.centre,
        g=space.g,
        df=space.df,
        least_pivot=least_pivot,
        most_wear=_MOST_WEAR * min(1.0, smallest / (1000 * _WORN_PIVOT)),
    )


def _groups(space: ModelSpace, joint: JointColumns, first: list[_Terms]) -> tuple[IntArray, FloatArray]:
    """The groups of terms to move whole, and chances that give them a small share of the work.

    All that least squares needs make one more, since terms can be weak alone only because the others look like noise.
    """
    others = {_terms_of(space, columns) for columns in (*joint.groups, joint.kept)}
    groups = first + sorted(others - {(), *first})
    table = np.full((len(groups), max(map(len, groups), default=0)), -1, np.int64)
    for row, group in zip(table, groups, strict=True):
        row[: len(group)] = group
    widths = np.sum(space.widths[table] * (table >= 0), axis=1)
    work = len(groups) * widths**2 * (widths + len(joint.kept))
    return table, np.clip(10 * len(space.forced) / work, 0.01, 1.0)


def _partners(space: ModelSpace, gram: FloatArray, starts: IntArray) -> IntArray:
    """For each term, the free terms that are most correlated with it, or itself where there are too few."""
    likeness = np.maximum.reduceat(np.maximum.reduceat(np.abs(gram[:-1, :-1]), starts), starts, axis=1)
    likeness[:, space.forced] = -1.0
    np.fill_diagonal(likeness, -0.5)
    count = max(1, min(_PARTNERS, len(space.free) - 1))
    return np.ascontiguousarray(np.argpartition(-likeness, count - 1, axis=1)[:, :count], np.int64)
