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
from linbayes.model.noise import NoiseTerms, log_noise_prior

_SLICE_WIDTH, _MOST_SHRINKS = 4.0, 100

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
    effects: FloatArray
    residuals: FloatArray
    weights: FloatArray
    products: FloatArray
    """Of each effect's column with those of its level and then with X, within each group."""
    gram: FloatArray
    """X'X. It starts as 0, which says that it and `products` are yet to be found."""
    precision: FloatArray
    """The inverse of the root, and that of the covariance."""
    curvature: FloatArray
    """Of the log likelihood in one level's effects: with themselves, with the coefficients, and last the gradient."""
    block: FloatArray
    dense: FloatArray
    before: FloatArray
    standardized: FloatArray


def sweep(inputs: Inputs, state: State, path: FloatArray, rng: np.random.Generator) -> None:
    """Advance once for each row of `path`, which is given the coefficients, the root and nu."""
    size, order = len(state.coefficients), len(state.root)
    for t in range(len(path)):
        stale = inputs.has_weights or state.gram[0, 0] == 0
        for step in range(len(inputs.steps)):
            if stale and not inputs.steps[step, 4]:
                _cross_products(inputs, state, step)
            _invert(state.root, state.precision[0], state.precision[1])
            _differentiate(inputs, state, step)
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
    x = columns[len(state.effects) :]
    for a in range(first, first + width):
        for c in range(width + size):
            other = columns[first + c] if c < width else x[c - width]
            _group_sums(state.products[a, c], inputs.codes[level], state.weights, columns[a], other, 1.0)
    for j in range(0 if step else size):
        for k in range(j, size):
            state.gram[j, k] = _dot(state.weights, x[j], x[k])


def _invert(root: FloatArray, inverse: FloatArray, precision: FloatArray) -> None:
    for i in range(len(root)):
        for j in range(i + 1):
            total = 1.0 * (i == j)
            for k in range(j, i):
                total -= root[i, k] * inverse[k, j]
            inverse[i, j] = total / root[i, i]
    for i in range(len(root)):
        for j in range(len(root)):
            precision[i, j] = 0.0
            for k in range(len(root)):
                precision[i, j] += inverse[k, i] * inverse[k, j]


def _differentiate(inputs: Inputs, state: State, step: int) -> None:
    """The likelihood's curvature. For an effect that has a twin, the likelihood is the prior of the inner effects."""
    level, first, width, groups, inner = inputs.steps[step]
    size, twins, parents, precision = (
        len(state.coefficients),
        inputs.twins[step],
        inputs.parents[step],
        state.precision[1],
    )
    noise, prior = precision[-1, -1], inputs.prior_products
    for a in range(width):
        row = state.curvature[a]
        for c in range(width + size):
            factor = noise * (twins[a] < 0 and (c >= width or twins[c] < 0))
            for g in range(groups):
                row[c, g] = factor * state.products[first + a, c, g]
        z, factor = inputs.columns[first + a], noise * (twins[a] < 0)
        _group_sums(row[width + size], inputs.codes[level], state.weights, z, state.residuals, factor)
        for g in range(inner * (twins[a] >= 0)):
            for k in range(len(state.effects)):
                row[width + size, parents[g]] += precision[twins[a], k] * state.effects[k, g]
                if k < width and twins[k] >= 0:
                    row[k, parents[g]] += precision[twins[a], twins[k]]
    for j in range(size):
        gradient = noise * _dot(state.weights, inputs.columns[len(state.effects) + j], state.residuals)
        for k in range(size):
            state.dense[j, k, 0] = noise * state.gram[j, k] + prior[j, k]
            gradient -= prior[j, k] * state.coefficients[k]
        state.dense[j, size, 0] = gradient + prior[j, size]


def _draw_effects(inputs: Inputs, state: State, step: int, rng: np.random.Generator) -> None:
    """The changes are drawn, so that a close fit costs no digits. That of the coefficients is left in `dense`."""
    _, first, width, groups, _ = inputs.steps[step]
    size, block, dense = len(state.coefficients), state.block, state.dense
    last, precision = width + size, state.precision[1]
    for a in range(width):
        for c in range(last, -1, -1):
            prior = precision[first + a, first + c] if c < width else 0.0
            for g in range(groups):
                block[a, c, g] = state.curvature[a, c, g] + prior
            if c < width:
                _add(block[a, last], -prior, state.effects[first + c], groups)
    _eliminate(block, width, last, groups)
    for a in range(width):
        for j in range(size):
            for k in range(j, size + 1):
                dense[j, k, 0] -= _inner(block[a, width + j], block[a, width + k], groups)
    _eliminate(dense, size, size, 1)
    _draw_back(dense, size, size, 1, rng)
    for j in range(size):
        state.coefficients[j] += dense[j, size, 0]
        for a in range(width):
            _add(block[a, last], -dense[j, size, 0], block[a, width + j], groups)
            _add(state.curvature[a, last], -dense[j, size, 0], state.curvature[a, width + j], groups)
    _draw_back(block, width, last, groups, rng)
    for a in range(width):
        for g in range(groups):
            state.before[a, g], state.standardized[a, g] = state.effects[first + a, g], 0.0
            state.effects[first + a, g] += block[a, last, g]
        for c in range(a + 1):
            _add(
                state.standardized[a],
                state.precision[0, first + a, first + c],
                state.effects[first + c],
                groups,
            )


def _eliminate(block: FloatArray, count: int, last: int, groups: int) -> None:
    """Each group's upper Cholesky factor in place, with the columns up to `last` solved for."""
    for a in range(count):
        for g in range(groups):
            block[a, a, g] = 1 / math.sqrt(block[a, a, g])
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
    root, effects, u = state.root[first:, first:], state.effects[first:], state.standardized
    gradient = width + len(state.coefficients)
    for turn in range(2 * width):
        k, centred = turn % width, turn < width
        for j in range(k, inputs.ends[first + k] - first):
            slope, bend = 0.0, 0.0
            if centred:
                slope, bend = -_inner(u[j], u[k], groups), _inner(u[k], u[k], groups)
            for a in range(width if centred else j, width):
                slope += root[a, j] * _inner(state.curvature[a, gradient], u[k], groups)
                for c in range(width):
                    for g in range(groups):
                        pull = root[a, j] * state.curvature[a, c, g] * u[k, g]
                        slope -= pull * (effects[c, g] - state.before[c, g])
                        bend += pull * root[c, j] * u[k, g]
            sign = -1.0 if centred else 1.0
            t = _slice(inputs, state, first + k, first + j, (sign, slope, bend, 1.0 * groups * centred), rng)
            change = math.expm1(t) if j == k else t
            if centred:
                _add(u[j], math.expm1(-t) if j == k else -t, u[k], groups)
            for a in range(j, width):
                _add(effects[a], change * root[a, j], u[k], 0 if centred else groups)
                root[a, k] += change * root[a, j]


def _follow_effects(inputs: Inputs, state: State, step: int) -> None:
    """Take the step's changes from the residuals, or from the inner effects."""
    level, first, width, groups, inner = inputs.steps[step]
    size, codes, residuals = len(state.coefficients), inputs.codes[level], state.residuals
    for a in range(width):
        fall, twin, z = state.before[a], inputs.twins[step, a], inputs.columns[first + a]
        _add(fall, -1.0, state.effects[first + a], groups)
        for i in range(len(residuals) * (twin < 0)):
            residuals[i] += z[i] * fall[codes[i]]
        for g in range(inner * (twin >= 0)):
            state.effects[twin, g] += fall[inputs.parents[step, g]]
    for j in range(size):
        _add(residuals, -state.dense[j, size, 0], inputs.columns[len(state.effects) + j], len(residuals))


def _draw_noise(inputs: Inputs, state: State, rng: np.random.Generator) -> None:
    """Sigma given the rows' weights, then nu with those integrated out, and then the weights."""
    last, residuals = len(state.effects), state.residuals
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
        value += _log_prior(inputs.priors[i], variance) - inputs.priors[i, 6] * math.log(variance)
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
    return inputs.observations * each - (nu + 1) / 2 * total + prior + _log_prior(inputs.priors[-1], sigma**2)


def _log_prior(row: FloatArray, variance: float) -> float:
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


def _inner(a: FloatArray, b: FloatArray, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


def _add(target: FloatArray, factor: float, source: FloatArray, count: int) -> None:
    for i in range(count):
        target[i] += factor * source[i]


HELPERS = (
    *(
        _cross_products,
        _invert,
        _differentiate,
        _draw_effects,
        _eliminate,
        _draw_back,
        _move_root,
        _follow_effects,
    ),
    *(_draw_noise, _slice, _log_density, _moved_nu, _log_nu_density, _log_prior, log_noise_prior),
    *(_group_sums, _dot, _inner, _add),
)
