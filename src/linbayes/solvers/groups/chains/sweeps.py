"""The compiled sweep of the collapsed Gibbs sampler.

Each level in turn has its effects drawn jointly with the coefficients, given the other levels (Papaspiliopoulos,
Roberts and Zanella, 2020). Its root then moves twice: with the effects held, and with the standardized effects held.
The first mixes well where the groups are informative and the second where they are not, so there is no funnel (Yu and
Meng, 2011). A level that holds another takes one more such step, in which the inner effects make up for its changes.

A root moves by adding a multiple of one column to an earlier one, or by scaling a column. Those moves do not depend
on the units or origins of the effects' columns, so a correlation near 1 does not slow them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.linalg.loops import add_multiple, dot, set_multiple
from linbayes.model.noise import NoiseTerms, log_noise_prior

_SLICE_WIDTH, _MOST_SHRINKS = 8.0, 100

Likelihood = tuple[float, float, float, float]
"""(sign, slope, bend, count): a move by t adds slope s - bend s² / 2 to the log likelihood, where s is sign t. If it
scales a column, s is exp(sign t) - 1, and it also adds -count t."""


class Inputs(NamedTuple):
    """What the chains share. Effects are numbered as in the root."""

    columns: FloatArray
    """[Z X], of shape (column, row)."""
    codes: Any
    """Of shape (level, row). They are unsigned, which spares a check at each use."""
    counts: FloatArray
    observations: float
    prior_products: FloatArray
    """The cross-products of the rows [X y] of the coefficients' prior."""
    steps: IntArray
    """For each: the level, its first effect, its numbers of effects and of groups, and the number of inner groups."""
    twins: IntArray
    """For each step and effect, the inner level's effect that makes up for it, or -1."""
    parents: IntArray
    """For each step, the group that holds each inner group."""
    ends: IntArray
    """Where the entries of each column of the root end."""
    priors: FloatArray
    """For each row of the root: its `NoiseTerms`, and the powers of its variance and diagonal in the root's density."""
    draws_sigma: bool
    has_weights: bool
    nu_prior: FloatArray
    """The shape and rate, or nothing if nu is not estimated."""


class State(NamedTuple):
    """One chain's position, and then its workspace. Where an array has an axis of groups, that is the last."""

    coefficients: FloatArray
    root: FloatArray
    nu: FloatArray
    standardized: FloatArray
    """The effects are the root times these."""
    residuals: FloatArray
    weights: FloatArray
    products: FloatArray
    """Of each effect's column with those of its level and then with X, within each group."""
    gram: FloatArray
    """X'X. It starts as 0, which says that it and `products` are yet to be found."""
    shifts: FloatArray
    """For each effect of a level, what a unit of its twin is in standardized effects."""
    curvature: FloatArray
    """Of the log likelihood in one level's effects: with themselves, with the coefficients, and last the gradient."""
    block: FloatArray
    dense: FloatArray
    changes: FloatArray
    """In the level's effects, since the step began."""


def sweep(inputs: Inputs, state: State, path: FloatArray, rng: np.random.Generator) -> None:
    """Advance once for each row of `path`, which is given the coefficients, the root and nu."""
    size, order = len(state.coefficients), len(state.root)
    for t in range(len(path)):
        stale = inputs.has_weights or state.gram[0, 0] == 0
        for step in range(len(inputs.steps)):
            if stale and not inputs.steps[step, 4]:
                _cross_products(inputs, state, step)
            _differentiate(inputs, state, step)
            if inputs.steps[step, 4]:
                _add_inner_prior(inputs, state, step)
            _draw_effects(inputs, state, step, rng)
            _move_root(inputs, state, step, rng)
            _follow_effects(inputs, state, step)
        _draw_noise(inputs, state, rng)
        for j in range(size + order**2):
            path[t, j] = state.coefficients[j] if j < size else state.root[divmod(j - size, order)]
        path[t, -1] = state.nu[0]


def _cross_products(inputs: Inputs, state: State, step: int) -> None:
    level, first, width, _, _ = inputs.steps[step]
    size, columns = len(state.coefficients), inputs.columns
    x = columns[len(state.standardized) :]
    for a in range(first, first + width):
        for c in range(width + size):
            other = columns[first + c] if c < width else x[c - width]
            _group_sums(state.products[a, c], inputs.codes[level], state.weights, columns[a], other, 1.0)
    for j in range(0 if step else size):
        for k in range(j, size):
            state.gram[j, k] = _dot(state.weights, x[j], x[k])


def _differentiate(inputs: Inputs, state: State, step: int) -> None:
    """The likelihood's curvature in the level's effects and in the coefficients."""
    level, first, width, groups, _ = inputs.steps[step]
    size, twins, noise = len(state.coefficients), inputs.twins[step], state.root[-1, -1] ** -2
    for a in range(width):
        row, factor = state.curvature[a], noise * (twins[a] < 0)
        for c in range(width + size):
            set_multiple(row[c, :groups], factor * (c >= width or twins[c] < 0), state.products[first + a, c])
        z = inputs.columns[first + a]
        _group_sums(row[width + size], inputs.codes[level], state.weights, z, state.residuals, factor)
    for j in range(size):
        gradient = noise * _dot(state.weights, inputs.columns[len(state.standardized) + j], state.residuals)
        for k in range(size):
            state.dense[j, k, 0] = noise * state.gram[j, k] + inputs.prior_products[j, k]
            gradient -= inputs.prior_products[j, k] * state.coefficients[k]
        state.dense[j, size, 0] = gradient + inputs.prior_products[j, size]


def _add_inner_prior(inputs: Inputs, state: State, step: int) -> None:
    """For an effect that has a twin, the likelihood is the prior of the inner effects."""
    _, _, width, _, inner = inputs.steps[step]
    twins, parents, shifts = inputs.twins[step], inputs.parents[step], state.shifts
    for k in range(len(state.standardized)):
        for a in range(width):
            shifts[a, k] = ((k == twins[a]) - dot(state.root[k, :k], shifts[a])) / state.root[k, k]
            for g in range(inner if shifts[a, k] else 0):
                state.curvature[a, width + len(state.coefficients), parents[g]] += (
                    shifts[a, k] * state.standardized[k, g]
                )
        for a in range(width**2):
            for g in range(inner):
                state.curvature[a // width, a % width, parents[g]] += (
                    shifts[a // width, k] * shifts[a % width, k]
                )


def _draw_effects(inputs: Inputs, state: State, step: int, rng: np.random.Generator) -> None:
    """The changes are drawn, so that a close fit costs no digits. That of the coefficients is left in `dense`."""
    _, first, width, groups, _ = inputs.steps[step]
    size, block, dense, root = len(state.coefficients), state.block, state.dense, state.root[first:, first:]
    last, u = width + size, state.standardized[first:]
    for a in range(width):
        for c in range(last + 1):
            set_multiple(block[a, c, :groups], -1.0 * (c == last), u[a])
            for i in range(a, width):
                for k in range(c, width if c < width else c + 1):
                    multiple = root[i, a] * (root[k, c] if c < width else 1.0)
                    add_multiple(block[a, c, :groups], multiple, state.curvature[i, k])
    _eliminate(block, width, last, groups, 1.0)
    for a in range(width):
        for j in range(size):
            for k in range(j, size + 1):
                dense[j, k, 0] -= dot(block[a, width + j, :groups], block[a, width + k])
    _eliminate(dense, size, size, 1, 0.0)
    _draw_back(dense, size, size, 1, rng)
    for j in range(size):
        state.coefficients[j] += dense[j, size, 0]
        for a in range(width):
            add_multiple(block[a, last, :groups], -dense[j, size, 0], block[a, width + j])
            add_multiple(state.curvature[a, last, :groups], -dense[j, size, 0], state.curvature[a, width + j])
    _draw_back(block, width, last, groups, rng)
    for a in range(width):
        for g in range(groups):
            u[a, g] += block[a, last, g]
            state.changes[a, g] = 0.0
        for c in range(a + 1):
            add_multiple(state.changes[a, :groups], root[a, c], block[c, last])


def _eliminate(block: FloatArray, count: int, last: int, groups: int, prior: float) -> None:
    """Each group's upper Cholesky factor in place, after adding `prior` to the diagonal. Later columns are solved."""
    for a in range(count):
        for g in range(groups):
            block[a, a, g] = 1 / math.sqrt(block[a, a, g] + prior)
        for c in range(a + 1, last + 1):
            for g in range(groups):
                block[a, c, g] *= block[a, a, g]
            for b in range(a + 1, min(c + 1, count)):
                for g in range(groups):
                    block[b, c, g] -= block[a, b, g] * block[a, c, g]


def _draw_back(block: FloatArray, count: int, last: int, groups: int, rng: np.random.Generator) -> None:
    """Replace column `last` of what `_eliminate` left, whose diagonal is inverted, by a normal draw."""
    for a in range(count - 1, -1, -1):
        for g in range(groups):
            total = block[a, last, g] + rng.standard_normal()
            for c in range(a + 1, count):
                total -= block[a, c, g] * block[c, last, g]
            block[a, last, g] = total * block[a, a, g]


def _move_root(inputs: Inputs, state: State, step: int, rng: np.random.Generator) -> None:
    """Every move of column k along column j, first with the effects held and then with the standardized ones held."""
    _, first, width, groups, _ = inputs.steps[step]
    root, u, gradient = (
        state.root[first:, first:],
        state.standardized[first:],
        width + len(state.coefficients),
    )
    for turn in range(2 * width):
        k, centred = turn % width, turn < width
        along = u[k, :groups]
        for j in range(k, inputs.ends[first + k] - first):
            slope, bend = (-dot(along, u[j]), dot(along, along)) if centred else (0.0, 0.0)
            for a in range(width if centred else j, width):
                slope += root[a, j] * dot(along, state.curvature[a, gradient])
                for c in range(width):
                    slope -= root[a, j] * _dot(along, state.curvature[a, c], state.changes[c])
                    bend += root[a, j] * root[c, j] * _dot(along, state.curvature[a, c], along)
            likelihood = 1.0 - 2 * centred, slope, bend, 1.0 * groups * centred
            t = _slice(inputs, state, first + k, first + j, likelihood, rng)
            change = math.expm1(t) if j == k else t
            if centred:
                add_multiple(u[j, :groups], math.expm1(-t) if j == k else -t, along)
            for a in range(j, width):
                add_multiple(state.changes[a, : 0 if centred else groups], change * root[a, j], along)
                root[a, k] += change * root[a, j]


def _follow_effects(inputs: Inputs, state: State, step: int) -> None:
    """Take the step's changes from the residuals, or from the inner effects."""
    level, first, width, _, inner = inputs.steps[step]
    size, codes, residuals = len(state.coefficients), inputs.codes[level], state.residuals
    for a in range(width):
        change, z = state.changes[a], inputs.columns[first + a]
        for i in range(len(residuals) * (inputs.twins[step, a] < 0)):
            residuals[i] -= z[i] * change[codes[i]]
        for k in range(len(state.standardized)):
            for g in range(inner):
                state.standardized[k, g] -= state.shifts[a, k] * change[inputs.parents[step, g]]
    for j in range(size):
        add_multiple(residuals, -state.dense[j, size, 0], inputs.columns[len(state.standardized) + j])


def _draw_noise(inputs: Inputs, state: State, rng: np.random.Generator) -> None:
    """Sigma given the rows' weights, then nu with those integrated out, and then the weights."""
    last, residuals = len(state.standardized), state.residuals
    squares = _dot(state.weights, residuals, residuals) / state.root[last, last] ** 2
    for j in range(1 - inputs.draws_sigma, 1 + (len(inputs.nu_prior) > 0)):
        t = _slice(inputs, state, last, last + j, (-1.0, -squares, squares, inputs.observations), rng)
        if j:
            state.nu[0], state.root[last, last] = _moved_nu(inputs, state, t)
        else:
            state.root[last, last] *= math.exp(t)
    nu, variance = state.nu[0], state.root[last, last] ** 2
    for i in range(len(residuals) * inputs.has_weights):
        # The weights of a row's copies matter only through their sum, which is one gamma variable.
        state.weights[i] = (
            2 * rng.standard_gamma(inputs.counts[i] * (nu + 1) / 2) / (nu + residuals[i] ** 2 / variance)
        )


def _slice(
    inputs: Inputs, state: State, k: int, j: int, likelihood: Likelihood, rng: np.random.Generator
) -> float:
    """How far to move column k of the root along column j. A j beyond the root stands for nu."""
    low = -_SLICE_WIDTH * rng.random()
    high, t, level = low + _SLICE_WIDTH, 0.0, 0.0
    for attempt in range(_MOST_SHRINKS):
        value = (
            _log_nu_density(inputs, state, t)
            if j == len(state.root)
            else _log_density(inputs, state, k, j, likelihood, t)
        )
        if not attempt:
            level = value + math.log(rng.random())
        elif value > level:
            return t
        else:
            low, high = (t, high) if t < 0 else (low, t)
        t = low + (high - low) * rng.random()
    return 0.0


def _log_density(inputs: Inputs, state: State, k: int, j: int, likelihood: Likelihood, t: float) -> float:
    sign, slope, bend, count = likelihood
    shift, change = (math.expm1(sign * t), math.expm1(t)) if j == k else (sign * t, t)
    value = shift * (slope - bend * shift / 2) + (inputs.priors[k, 7] - count) * t * (j == k)
    for i in range(j, inputs.ends[k]):
        variance = 0.0
        for c in range(i + 1):
            variance += (state.root[i, c] + (c == k) * change * state.root[i, j]) ** 2
        value += log_prior(inputs.priors[i], variance) - inputs.priors[i, 6] * math.log(variance)
    return value


def _moved_nu(inputs: Inputs, state: State, t: float) -> tuple[float, float]:
    """log(nu - 1) moves by t. Sigma keeps sigma (1 + 1 / nu) as it is, which the data estimate apart from nu."""
    nu = 1 + (state.nu[0] - 1) * math.exp(t)
    return nu, state.root[-1, -1] * ((1 + 1 / state.nu[0]) / (1 + 1 / nu) if inputs.draws_sigma else 1.0)


def _log_nu_density(inputs: Inputs, state: State, t: float) -> float:
    nu, sigma = _moved_nu(inputs, state, t)
    total, scale = 0.0, nu * sigma**2
    for i in range(len(state.residuals)):
        total += inputs.counts[i] * math.log(1 + state.residuals[i] ** 2 / scale)
    each = math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - math.log(scale) / 2
    prior = t + (inputs.nu_prior[0] - 1) * math.log(nu) - inputs.nu_prior[1] * nu
    return inputs.observations * each - (nu + 1) / 2 * total + prior + log_prior(inputs.priors[-1], sigma**2)


def log_prior(row: FloatArray, variance: float) -> float:
    """The density of the log of a variance, from its row of `Inputs.priors`."""
    return log_noise_prior(math.log(variance), NoiseTerms(row[0], row[1], row[2], row[3], row[4], row[5]))


def _group_sums(
    sums: FloatArray, codes: Any, a: FloatArray, b: FloatArray, c: FloatArray, factor: float
) -> None:
    for g in range(len(sums)):
        sums[g] = 0.0
    for i in range(len(codes) if factor else 0):
        sums[codes[i]] += factor * a[i] * b[i] * c[i]


def _dot(a: FloatArray, b: FloatArray, c: FloatArray) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i] * c[i]
    return total
