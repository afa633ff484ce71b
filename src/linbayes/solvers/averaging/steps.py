"""The compiled steps of the chain over models.

The cross-products of [X y] are kept swept on the model's k columns (Goodnight, 1979), but only those k rows are
stored, with the diagonal and y's column. So a change of one column is scored in O(1) and made in O(k K),
however many rows the data has.

A model with a set of nearly dependent terms has huge variances, so it can be rare and still decide an averaged SD. The
chain therefore visits such models more often than the posterior does, by a boost, and weights its sums to undo that.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from linbayes.core.arrays import BoolArray, FloatArray, IntArray
from linbayes.linalg.loops import add_multiple, set_multiple
from linbayes.solvers.averaging.space import log_bayes_factor, mean_variance

# Metropolis's rule mixes faster than a Gibbs step, but at even odds it would flip a term back and forth for ever.
_HESITATION = 0.1
# How often a term is offered a move with a partner: a swap, or more rarely both in or both out.
_SWAP_CHANCE, _PAIR_CHANCE = 0.3, 0.04
_SLOPES, _SIZE, WORK = 0, 1, 2
_SCORE, _WEAR, _BOOST, _WEIGHT = range(4)
TOTAL, INCLUDED, FIRST, SECOND, VISITED = range(5)
"""The rows of `ModelState.sums`."""


class ModelInputs(NamedTuple):
    """What all chains share. `starts[t]` is where term t begins among the columns, `parents` and `children`."""

    gram: FloatArray
    starts: IntArray
    """Offsets, with shape (term + 1, 3)."""
    parents: IntArray
    """The free terms that each free term needs."""
    children: IntArray
    partners: IntArray
    """For each term, some that it may stand in for."""
    groups: IntArray
    """Free terms that may matter only together, with shape (group, member). Short rows end in -1."""
    boosted_groups: int
    """How many of the groups, from the first, have a boost."""
    group_chances: FloatArray
    """How often an iteration tries each group."""
    boosted: BoolArray
    """Whether each term is in a group that has a boost."""
    forced: BoolArray
    keys: IntArray
    """Random bits for each term. A model is known by their exclusive or."""
    log_prior: FloatArray
    centre: FloatArray
    g: float
    df: float
    least_pivot: float
    most_wear: float
    """Sweeping back and forth piles up rounding error, as the inverse of the pivots. Past this much, rebuild."""


class ModelState(NamedTuple):
    """One chain's model, its sums so far, and its workspace."""

    chosen: BoolArray
    table: FloatArray
    """The swept rows: minus the inverse of X'X in the model's columns, and slopes on the model in the others."""
    diagonal: FloatArray
    """The diagonal of the whole swept matrix. Its last entry is the residual sum of squares."""
    with_y: FloatArray
    """The last column of the whole swept matrix."""
    members: IntArray
    """The column of each row."""
    places: IntArray
    """The row of each column, or -1."""
    counts: IntArray
    """The numbers of slopes and of free terms in the model, and of arithmetic steps so far."""
    reals: FloatArray
    """The model's log posterior, the wear since the last rebuild, the log boost, and the weight that undoes it."""
    boosts: FloatArray
    """The log boost of a model that has all of a group. A model takes the largest that it can."""
    sums: FloatArray
    """Weighted sums, with a column for `centre @ slopes`, for each slope and for sigma2.

    The rows are of 1, of inclusion, of the value and its square given the other terms, and of the value in the model.
    """
    move: IntArray
    """The terms that would be flipped."""
    changing: IntArray
    """The columns of those terms."""
    small: FloatArray
    """The swept matrix among the changing columns and y."""
    row: FloatArray


class Record(NamedTuple):
    """A row for each iteration."""

    weights: FloatArray
    models: BoolArray
    scores: FloatArray
    keys: IntArray


def iterate(problem: ModelInputs, state: ModelState, rng: Generator, out: Record, start: BoolArray) -> None:
    """An iteration is a Metropolis step for each term alone, for some a second with companions, and for some groups.

    If `start` is not empty, its terms enter where they can, whatever the data says, and nothing else moves.
    """
    chosen, reals = state.chosen, state.reals
    reals[_BOOST] = _boost_after(problem, state, 0)
    reals[_WEIGHT] = math.exp(-reals[_BOOST])
    for t in range(len(out.scores)):
        for step in range(2 * len(chosen) + len(problem.groups)):
            term, alone, log_hastings = step // 2, False, 0.0
            if term >= len(chosen):
                count, log_hastings = _propose_group(problem, state, rng, step - 2 * len(chosen))
            elif step % 2:
                count = _propose_companions(problem, state, rng, term)
            else:
                state.move[0], count, alone = term, 1, True
            if not count:
                continue
            if reals[_WEAR] > problem.most_wear:
                _rebuild(problem, state)
            score = -math.inf if problem.forced[state.move[0]] else _score_after(problem, state, count)
            odds = math.exp(min(score - reals[_SCORE] + log_hastings, 600.0))
            boost, weight, staying = reals[_BOOST], reals[_WEIGHT], 1 / (1 + odds)
            moving = odds * staying
            if len(state.boosts) and (count > 1 or problem.boosted[state.move[0]]):
                boost = _boost_after(problem, state, count)
            if boost != reals[_BOOST]:
                gain = math.exp(boost - reals[_BOOST])
                # The weight is averaged over whether the term is in, as its moments are.
                weight, odds = weight / (staying + moving * gain), odds * gain
            if alone:
                _add_slopes(problem, state, term, staying if chosen[term] else moving, weight)
            if len(start):
                accepted = alone and start[term] and odds > 0
            else:
                accepted = rng.random() * (max(odds, 1.0) + _HESITATION * min(odds, 1.0)) < odds
            if accepted:
                _flip(problem, state, count)
                reals[_SCORE], reals[_BOOST] = score, boost
                reals[_WEIGHT] = math.exp(-boost) if boost else 1.0
        key = 0
        for term in range(len(chosen)):
            out.models[t, term] = chosen[term]
            key ^= problem.keys[term] * chosen[term]
        out.scores[t], out.keys[t], out.weights[t] = reals[_SCORE], key, reals[_WEIGHT]
        _add_moments(problem, state)


def _propose_companions(problem: ModelInputs, state: ModelState, rng: Generator, term: int) -> int:
    """Put a term and some others in `move`, and give their number or 0. The move back is as likely as the move.

    One-term steps cannot pass between two covariates that say the same, nor to an interaction without main effects.
    """
    chosen, first, last = state.chosen, problem.starts[term, 1], problem.starts[term + 1, 1]
    state.move[0], count = term, 1
    if last > first and rng.random() < 0.5:
        share = 1.0 if rng.random() < 0.5 else 0.5
        for place in range(first, last):
            if rng.random() < share:
                if chosen[problem.parents[place]] != chosen[term]:
                    return 0
                state.move[count] = problem.parents[place]
                count += 1
        return count if count > 1 else 0
    choice = rng.random()
    if choice >= _SWAP_CHANCE:
        return 0
    state.move[1] = partner = problem.partners[term, int(rng.random() * problem.partners.shape[1])]
    if partner == term or (chosen[partner] == chosen[term] and choice >= _PAIR_CHANCE):
        return 0
    return 2


def _propose_group(problem: ModelInputs, state: ModelState, rng: Generator, group: int) -> tuple[int, float]:
    """Put in `move` all the group's terms that are out, or if none is, a random subset of a random size.

    Give their number, and the log of the chance of the move back over that of the move.
    """
    if rng.random() >= problem.group_chances[group]:
        return 0, 0.0
    members, size, count = problem.groups[group], 0, 0
    while size < len(members) and members[size] >= 0:
        if not state.chosen[members[size]]:
            state.move[count] = members[size]
            count += 1
        size += 1
    filling = count > 0
    if not filling:
        wanted = 1 + int(rng.random() * size)
        for place in range(size):
            if rng.random() * (size - place) < wanted - count:
                state.move[count] = members[place]
                count += 1
    log_subsets = math.lgamma(size + 1) - math.lgamma(count + 1) - math.lgamma(size - count + 1)
    log_choices = math.log(size) + log_subsets
    return count, -log_choices if filling else log_choices


def _score_after(problem: ModelInputs, state: ModelState, count: int) -> float:
    """The log posterior of the model after the move, which is -inf if there is no such model.

    It leaves in `small` the diagonal and y's column that the changing columns and y would then have.
    """
    chosen, small, term = state.chosen, state.small, state.move[0]
    slopes, size, column = state.counts[_SLOPES], state.counts[_SIZE], problem.starts[term, 0]
    if len(problem.parents) and not _keeps_hierarchy(problem, state, count):
        return -math.inf
    if count == 1 and problem.starts[term + 1, 0] == column + 1:
        total, step, pivot = 1, 1 - 2 * chosen[term], state.diagonal[column]
        slopes, size = slopes + step, size + step
        if step > 0 and not (pivot > problem.least_pivot and slopes <= len(state.members)):
            return -math.inf
        small[0, 0], small[0, 1] = -1 / pivot, state.with_y[column] / pivot
        small[1, 1] = state.diagonal[-1] - state.with_y[column] * small[0, 1]
    else:
        leaving, total = _list_changes(problem, state, count)
        slopes += total - 2 * leaving
        if slopes > len(state.members) or not _sweep_small(problem, state, leaving, total):
            return -math.inf
        for place in range(count):
            size += 1 - 2 * chosen[state.move[place]]
    evidence = log_bayes_factor(max(small[total, total], 0.0), slopes, problem.g, problem.df)
    return evidence + problem.log_prior[size]


def _sweep_small(problem: ModelInputs, state: ModelState, leaving: int, total: int) -> bool:
    """Make the move among the changing columns and y alone. False if those that enter are dependent."""
    small, changing = state.small, state.changing
    for a in range(total):
        small[a, a] = state.diagonal[changing[a]]
        small[a, total] = small[total, a] = state.with_y[changing[a]]
        for b in range(a + 1, total):
            small[a, b] = small[b, a] = _entry(problem, state, changing[a], changing[b])
    small[total, total] = state.diagonal[-1]
    state.counts[WORK] += 100 + total * total * (total + 2 * state.counts[_SLOPES])
    for a in range(total):
        if a >= leaving and not small[a, a] > problem.least_pivot:
            return False
        inverse = 1 / small[a, a]
        for b in range(total + 1):
            if b != a:
                multiple = small[b, a] * inverse
                add_multiple(small[b, : total + 1], -multiple, small[a])
                small[b, a] = multiple
        set_multiple(small[a, : total + 1], inverse, small[a])
        small[a, a] = -inverse
    return True


def _keeps_hierarchy(problem: ModelInputs, state: ModelState, count: int) -> bool:
    chosen, starts, kept = state.chosen, problem.starts, True
    _toggle(state, count)
    for place in range(count):
        term = state.move[place]
        if chosen[term]:
            for at in range(starts[term, 1], starts[term + 1, 1]):
                kept &= chosen[problem.parents[at]]
        else:
            for at in range(starts[term, 2], starts[term + 1, 2]):
                kept &= not chosen[problem.children[at]]
    _toggle(state, count)
    return kept


def _boost_after(problem: ModelInputs, state: ModelState, count: int) -> float:
    """The log boost of the model after the move."""
    boost, groups = 0.0, problem.groups
    _toggle(state, count)
    for group in range(len(state.boosts)):
        whole = state.boosts[group] > boost
        for place in range(groups.shape[1]):
            if not whole or groups[group, place] < 0:
                break
            whole = state.chosen[groups[group, place]]
        boost = state.boosts[group] if whole else boost
    _toggle(state, count)
    return boost


def _toggle(state: ModelState, count: int) -> None:
    for place in range(count):
        state.chosen[state.move[place]] = not state.chosen[state.move[place]]


def _list_changes(problem: ModelInputs, state: ModelState, count: int) -> tuple[int, int]:
    """Put the columns that leave and then those that enter in `changing`. Give the number of the first, and of all."""
    leaving = total = 0
    for entering in range(2):
        leaving = total
        for place in range(count):
            term = state.move[place]
            if state.chosen[term] != entering:
                for column in range(problem.starts[term, 0], problem.starts[term + 1, 0]):
                    state.changing[total] = column
                    total += 1
    return leaving, total


def _entry(problem: ModelInputs, state: ModelState, i: int, j: int) -> float:
    """An entry of the whole swept matrix. If either column is in the model, the first is."""
    if state.places[i] >= 0:
        return state.table[state.places[i], j]
    value = problem.gram[i, j]
    for row in range(state.counts[_SLOPES]):
        value -= problem.gram[i, state.members[row]] * state.table[row, j]
    return value


def _flip(problem: ModelInputs, state: ModelState, count: int) -> None:
    for place in range(_list_changes(problem, state, count)[1]):
        _sweep(problem, state, state.changing[place])
    for place in range(count):
        state.counts[_SIZE] += 1 - 2 * state.chosen[state.move[place]]
    _toggle(state, count)


def _sweep(problem: ModelInputs, state: ModelState, column: int) -> None:
    """Move one column into the model or out of it."""
    table, row, members, places, gram = state.table, state.row, state.members, state.places, problem.gram
    slopes, place = state.counts[_SLOPES], places[column]
    if place >= 0:
        slopes -= 1
        for j in range(len(row)):
            row[j], table[place, j] = table[place, j], table[slopes, j]
        members[place] = members[slopes]
        places[members[place]] = place
        places[column] = -1
    else:
        set_multiple(row, 1.0, gram[column])
        for a in range(slopes):
            add_multiple(row, -gram[column, members[a]], table[a])
        for a in range(slopes):
            row[members[a]] = table[a, column]
    inverse = 1 / row[column]
    for a in range(slopes):
        multiple = table[a, column] * inverse
        add_multiple(table[a], -multiple, row)
        table[a, column] = -multiple if place >= 0 else multiple
    slope = row[-1] * inverse
    for j in range(len(row)):
        state.diagonal[j] -= row[j] * row[j] * inverse
        state.with_y[j] -= row[j] * slope
    state.diagonal[column], state.with_y[column] = -inverse, -slope if place >= 0 else slope
    if place >= 0:
        state.reals[_WEAR] += abs(row[column])
    else:
        set_multiple(table[slopes], inverse, row)
        table[slopes, column], members[slopes], places[column] = -inverse, column, slopes
        slopes += 1
    state.counts[_SLOPES] = slopes
    state.counts[WORK] += slopes * len(row)


def _rebuild(problem: ModelInputs, state: ModelState) -> None:
    state.counts[_SLOPES], state.reals[_WEAR] = 0, 0.0
    for j in range(len(state.diagonal)):
        state.diagonal[j], state.with_y[j], state.places[j] = problem.gram[j, j], problem.gram[-1, j], -1
    for term in range(len(state.chosen)):
        if state.chosen[term]:
            for column in range(problem.starts[term, 0], problem.starts[term + 1, 0]):
                _sweep(problem, state, column)
    evidence = log_bayes_factor(max(state.diagonal[-1], 0.0), state.counts[_SLOPES], problem.g, problem.df)
    state.reals[_SCORE] = evidence + problem.log_prior[state.counts[_SIZE]]


def _add_slopes(
    problem: ModelInputs, state: ModelState, term: int, probability: float, weight: float
) -> None:
    """Add the moments of a term's slopes given the other terms, so that a rare term need not be visited."""
    first, small, inside = problem.starts[term, 0], state.small, state.chosen[term]
    width = problem.starts[term + 1, 0] - first
    rss = state.diagonal[-1] if inside else small[width, width]
    noise = mean_variance(max(rss, 0.0), problem.g, problem.df) * (1 + 1 / problem.g)
    for a in range(width):
        state.sums[TOTAL, first + a + 1] += weight
        if probability:
            slope = state.with_y[first + a] if inside else small[a, width]
            spread = -(state.diagonal[first + a] if inside else small[a, a])
            state.sums[INCLUDED, first + a + 1] += weight * probability
            state.sums[FIRST, first + a + 1] += weight * probability * slope
            state.sums[SECOND, first + a + 1] += weight * probability * (slope * slope + noise * spread)


def _add_moments(problem: ModelInputs, state: ModelState) -> None:
    """Add the model's slopes, the moments of their part in the intercept, and the mean of sigma2."""
    table, members, sums, centre = state.table, state.members, state.sums, problem.centre
    variance = mean_variance(max(state.diagonal[-1], 0.0), problem.g, problem.df)
    weight = state.reals[_WEIGHT]
    at_centre = spread = 0.0
    for a in range(state.counts[_SLOPES]):
        column = members[a]
        sums[VISITED, column + 1] += weight * state.with_y[column]
        at_centre += centre[column] * state.with_y[column]
        for b in range(state.counts[_SLOPES]):
            spread -= centre[column] * table[a, members[b]] * centre[members[b]]
    sums[TOTAL, 0] += weight
    sums[FIRST, 0] += weight * at_centre
    sums[SECOND, 0] += weight * (at_centre * at_centre + variance * (1 + 1 / problem.g) * spread)
    sums[TOTAL, -1] += weight
    sums[FIRST, -1] += weight * variance
    state.counts[WORK] += 150 * len(state.chosen)
