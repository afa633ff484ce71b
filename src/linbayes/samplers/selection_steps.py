"""The compiled steps of the chain over models.

The cross-products of [X y] are kept swept on the model's k columns (Goodnight, 1979), but only those k rows are
stored, with the diagonal and y's column. So a change of one column is scored in O(1) and made in O(k K),
however many rows the data has.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from linbayes.core.arrays import BoolArray, FloatArray, IntArray
from linbayes.model.averaging.space import log_bayes_factor, mean_variance

# Sweeping back and forth piles up rounding error, as the inverse of the pivots. Past this much, start afresh.
_MOST_WEAR = 1e5
# Metropolis's rule mixes faster than a Gibbs step, but at even odds it would flip a term back and forth for ever.
_HESITATION = 0.1
_SHARE_OF_SWAPS = 0.3
_SLOPES, _SIZE, WORK = 0, 1, 2
_SCORE, _WEAR = 0, 1


class Problem(NamedTuple):
    """What all chains share. `starts[t]` is where term t begins among the columns, `parents` and `children`."""

    gram: FloatArray
    starts: IntArray
    """Of shape (term + 1, 3)."""
    parents: IntArray
    """The free terms that each free term needs."""
    children: IntArray
    partners: IntArray
    """For each term, some that it may stand in for."""
    forced: BoolArray
    keys: IntArray
    """Random bits for each term. A model is known by their exclusive or."""
    log_prior: FloatArray
    centre: FloatArray
    g: float
    df: float
    least_pivot: float


class State(NamedTuple):
    """One chain's model, its sums so far, and its room for working."""

    chosen: BoolArray
    table: FloatArray
    """The swept rows: minus the inverse of X'X in the model's columns, and slopes on the model in the others."""
    diagonal: FloatArray
    """That of the whole swept matrix. Its last entry is the residual sum of squares."""
    with_y: FloatArray
    members: IntArray
    """The column of each row."""
    places: IntArray
    """The row of each column, or -1."""
    counts: IntArray
    reals: FloatArray
    moments: FloatArray
    """Sums for `Search.moments`, and in the last column for the mean of sigma2."""
    move: IntArray
    """The terms that would be flipped."""
    changing: IntArray
    small: FloatArray
    row: FloatArray


class Record(NamedTuple):
    """A row for each iteration."""

    probabilities: FloatArray
    """Of each term's being in, given the others."""
    models: BoolArray
    scores: FloatArray
    keys: IntArray


def iterate(problem: Problem, state: State, rng: Generator, out: Record, scatter: float) -> None:
    """An iteration is a Metropolis step for each free term alone, and for some a second along with others.

    With `scatter` at 0 or above, each term that can enter does so with that probability, whatever the data says.
    """
    chosen, reals = state.chosen, state.reals
    for t in range(len(out.scores)):
        for term in range(len(chosen)):
            state.move[0], count = term, 1
            for joint in range(1 if scatter >= 0 else 2):
                if joint:
                    count = _companions(problem, state, rng)
                    if count == 1:
                        break
                if reals[_WEAR] > _MOST_WEAR:
                    _rebuild(problem, state)
                score = -math.inf if problem.forced[term] else _score_after(problem, state, count)
                odds = math.exp(min(score - reals[_SCORE], 700.0))
                if not joint:
                    out.probabilities[t, term] = (1.0 if chosen[term] else odds) / (1 + odds)
                    _add_slopes(problem, state, term, out.probabilities[t, term])
                chance = odds / (max(odds, 1.0) + _HESITATION * min(odds, 1.0))
                if rng.random() < (chance if scatter < 0 else scatter * (odds > 0)):
                    _flip(problem, state, count)
                    reals[_SCORE] = score
        key = 0
        for term in range(len(chosen)):
            out.models[t, term] = chosen[term]
            key ^= problem.keys[term] * chosen[term]
        out.scores[t], out.keys[t] = reals[_SCORE], key
        _add_moments(problem, state)


def _companions(problem: Problem, state: State, rng: Generator) -> int:
    """Add terms to the move, and give their number. The move back is as likely as the move.

    One-term steps cannot pass between two covariates that say the same, nor to an interaction without main effects.
    """
    term, count, choice = state.move[0], 1, rng.random()
    first, last = problem.starts[term, 1], problem.starts[term + 1, 1]
    if last > first and choice < 0.5:
        for place in range(first, last):
            parent = problem.parents[place]
            if choice < 0.25 or rng.random() < 0.5:
                if state.chosen[parent] != state.chosen[term]:
                    return 1
                state.move[count] = parent
                count += 1
        return count
    if choice < 1 - _SHARE_OF_SWAPS or problem.forced[term]:
        return 1
    pick = int(choice * 2**20)
    partner = problem.partners[term, pick % problem.partners.shape[1]]
    if partner == term or (state.chosen[partner] == state.chosen[term] and pick >> 8 & 7):
        return 1
    state.move[1] = partner
    return 2


def _score_after(problem: Problem, state: State, count: int) -> float:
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
    return (
        log_bayes_factor(max(small[total, total], 0.0), slopes, problem.g, problem.df)
        + problem.log_prior[size]
    )


def _sweep_small(problem: Problem, state: State, leaving: int, total: int) -> bool:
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
                for c in range(total + 1):
                    small[b, c] -= multiple * small[a, c]
                small[b, a] = multiple
        for c in range(total + 1):
            small[a, c] *= inverse
        small[a, a] = -inverse
    return True


def _keeps_hierarchy(problem: Problem, state: State, count: int) -> bool:
    chosen, starts, kept = state.chosen, problem.starts, True
    for place in range(count):
        chosen[state.move[place]] = not chosen[state.move[place]]
    for place in range(count):
        term = state.move[place]
        if chosen[term]:
            for at in range(starts[term, 1], starts[term + 1, 1]):
                kept &= chosen[problem.parents[at]]
        else:
            for at in range(starts[term, 2], starts[term + 1, 2]):
                kept &= not chosen[problem.children[at]]
    for place in range(count):
        chosen[state.move[place]] = not chosen[state.move[place]]
    return kept


def _list_changes(problem: Problem, state: State, count: int) -> tuple[int, int]:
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


def _entry(problem: Problem, state: State, i: int, j: int) -> float:
    """Of the whole swept matrix. If either column is in the model, the first is."""
    if state.places[i] >= 0:
        return state.table[state.places[i], j]
    value = problem.gram[i, j]
    for row in range(state.counts[_SLOPES]):
        value -= problem.gram[i, state.members[row]] * state.table[row, j]
    return value


def _flip(problem: Problem, state: State, count: int) -> None:
    for place in range(_list_changes(problem, state, count)[1]):
        _sweep(problem, state, state.changing[place])
    for place in range(count):
        term = state.move[place]
        state.counts[_SIZE] += 1 - 2 * state.chosen[term]
        state.chosen[term] = not state.chosen[term]


def _sweep(problem: Problem, state: State, column: int) -> None:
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
        for j in range(len(row)):
            row[j] = gram[column, j]
        for a in range(slopes):
            multiple = gram[column, members[a]]
            for j in range(len(row)):
                row[j] -= multiple * table[a, j]
        for a in range(slopes):
            row[members[a]] = table[a, column]
    inverse = 1 / row[column]
    for a in range(slopes):
        multiple = table[a, column] * inverse
        for j in range(len(row)):
            table[a, j] -= multiple * row[j]
        table[a, column] = -multiple if place >= 0 else multiple
    slope = row[-1] * inverse
    for j in range(len(row)):
        state.diagonal[j] -= row[j] * row[j] * inverse
        state.with_y[j] -= row[j] * slope
    state.diagonal[column], state.with_y[column] = -inverse, -slope if place >= 0 else slope
    if place >= 0:
        state.reals[_WEAR] += abs(row[column])
    else:
        for j in range(len(row)):
            table[slopes, j] = row[j] * inverse
        table[slopes, column], members[slopes], places[column] = -inverse, column, slopes
        slopes += 1
    state.counts[_SLOPES] = slopes
    state.counts[WORK] += slopes * len(row)


def _rebuild(problem: Problem, state: State) -> None:
    state.counts[_SLOPES], state.reals[_WEAR] = 0, 0.0
    for j in range(len(state.diagonal)):
        state.diagonal[j], state.with_y[j], state.places[j] = problem.gram[j, j], problem.gram[-1, j], -1
    for term in range(len(state.chosen)):
        if state.chosen[term]:
            for column in range(problem.starts[term, 0], problem.starts[term + 1, 0]):
                _sweep(problem, state, column)
    evidence = log_bayes_factor(max(state.diagonal[-1], 0.0), state.counts[_SLOPES], problem.g, problem.df)
    state.reals[_SCORE] = evidence + problem.log_prior[state.counts[_SIZE]]


def _add_slopes(problem: Problem, state: State, term: int, probability: float) -> None:
    """Add the moments of a term's slopes given the other terms, so that a rare term need not be visited."""
    if not probability:
        return
    first, small, inside = problem.starts[term, 0], state.small, state.chosen[term]
    width = problem.starts[term + 1, 0] - first
    rss = state.diagonal[-1] if inside else small[width, width]
    noise = mean_variance(max(rss, 0.0), problem.g, problem.df) * (1 + 1 / problem.g)
    for a in range(width):
        slope = state.with_y[first + a] if inside else small[a, width]
        spread = -(state.diagonal[first + a] if inside else small[a, a])
        state.moments[0, first + a + 1] += probability * slope
        state.moments[1, first + a + 1] += probability * (slope * slope + noise * spread)


def _add_moments(problem: Problem, state: State) -> None:
    """Those of the slopes' part in the intercept, and of sigma2."""
    table, members, moments, centre = state.table, state.members, state.moments, problem.centre
    variance = mean_variance(max(state.diagonal[-1], 0.0), problem.g, problem.df)
    at_centre = spread = 0.0
    for a in range(state.counts[_SLOPES]):
        column = members[a]
        at_centre += centre[column] * state.with_y[column]
        for b in range(state.counts[_SLOPES]):
            spread -= centre[column] * table[a, members[b]] * centre[members[b]]
    moments[0, 0] += at_centre
    moments[1, 0] += at_centre * at_centre + variance * (1 + 1 / problem.g) * spread
    moments[0, -1] += variance
    state.counts[WORK] += 150 * len(state.chosen)


HELPERS = (
    _companions,
    _score_after,
    _sweep_small,
    _keeps_hierarchy,
    _list_changes,
    _entry,
    _flip,
    _sweep,
    _rebuild,
    _add_slopes,
    _add_moments,
    log_bayes_factor,
    mean_variance,
)
