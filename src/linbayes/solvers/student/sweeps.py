"""The compiled sweep of the Gibbs sampler for Student-t errors.

In order: shifts between modes and a slice step for nu, both with the weights integrated out; the weights; the
coefficients; and sigma2. Where sigma2 has no full conditional it takes a slice step too, before the weights are
drawn. The coefficients are drawn together, at O(N K^2), or else along one direction after another, at O(N K).
"""

import math
from typing import NamedTuple

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.linalg.routines import Routines, cholesky, cross_products, solve_lower
from linbayes.model.noise import NoiseTerms, log_noise_prior
from linbayes.solvers.student.density import LARGEST_NU_FOR_PRODUCTS
from linbayes.solvers.student.reweighting import LEAST_PIVOT_SHARE

_BLOCK_ROWS = 256
_MOST_WIDTHS = 50


class SweepInputs(NamedTuple):
    """A `StudentDensity` as plain numbers."""

    rows: FloatArray
    counts: FloatArray
    """Empty if each row is one observation."""
    observations: float
    independent: FloatArray
    conjugate: FloatArray
    prior_products: FloatArray
    """The cross-products of `independent` and of `conjugate`."""
    noise: NoiseTerms
    has_conditional: bool
    fixed_nu: float
    """0 if nu is estimated."""
    nu_prior: tuple[float, float]
    directions: FloatArray
    """The first interval of the slice step for sigma2, and of that for nu, each as a change in (u, w)."""
    least_u: float
    axes: FloatArray
    """Directions in theta, as columns, that are about independent given the weights. Empty to draw theta whole."""
    axis_loadings: FloatArray
    """For each of `axes`, its product with each of `rows`, and then of `independent` and of `conjugate`."""
    shifts: FloatArray
    """Those of all the forks, as changes in the state."""
    shift_loadings: FloatArray
    fork_bounds: IntArray
    """Where each fork begins in `shifts`, and where the last one ends."""


class Workspace(NamedTuple):
    """What one chain works in. Matrices are over the columns of [z residual], and only lower triangles count."""

    contrast: FloatArray
    residuals: FloatArray
    """For the rows, then the independent prior, and then the conjugate one. So are `weights`."""
    weights: FloatArray
    block: FloatArray
    products: FloatArray
    factor: FloatArray
    vector: FloatArray
    shift_counts: FloatArray
    """How many shifts have been accepted, and how many tried."""


def workspace_for(problem: SweepInputs) -> Workspace:
    """The arrays for a new chain."""
    count, width = problem.rows.shape
    count += len(problem.independent) + len(problem.conjugate)
    block, (products, factor) = np.zeros((_BLOCK_ROWS, width)), np.zeros((2, width, width))
    return Workspace(
        np.ones(width),
        np.zeros(count),
        np.zeros(count),
        block,
        products,
        factor,
        np.zeros(width),
        np.zeros(2),
    )


def sweep(
    state: FloatArray,
    path: FloatArray,
    problem: SweepInputs,
    work: Workspace,
    lib: Routines,
    rng: np.random.Generator,
) -> bool:
    """Advance the state in place, once for each row of `path`. False if sigma2 has fallen to rounding error."""
    size, count = len(work.contrast) - 1, len(problem.rows)
    residuals, weights = work.residuals[:count], work.weights[:count]
    for j in range(size):
        work.contrast[j] = -state[j]
    _measure(problem, work)
    u, w = state[size], 1.0 if problem.fixed_nu else state[-1]
    shape = problem.noise.shape + (problem.observations + len(problem.conjugate)) / 2
    for t in range(len(path)):
        if len(problem.shifts):
            u, w = _shift(u, w, problem, work, rng)
        for which in range(2):
            if not (problem.fixed_nu > 0 if which else problem.has_conditional):
                u, w = _slice_step(u, w, problem.directions[which], work.residuals, problem, rng)
        v, nu = math.exp(u), problem.fixed_nu or 1 + w**3
        for i in range(len(weights)):
            # The weights of a row's copies matter only through their sum, which is one gamma variable.
            copies = problem.counts[i] if len(problem.counts) else 1.0
            weights[i] = 2 * rng.standard_gamma(copies * (nu + 1) / 2) / (nu + residuals[i] ** 2 / v)
        if len(problem.axes):
            _draw_along_axes(v, problem, work, rng)
        else:
            _draw_whole(v, problem, work, lib, rng)
        for j in range(size):
            state[j] = -work.contrast[j]
        if problem.has_conditional:
            squares = _squares(work.residuals[count + len(problem.independent) :])
            for i in range(len(weights)):
                squares += weights[i] * residuals[i] ** 2
            u = math.log((problem.noise.scale + squares / 2) / rng.standard_gamma(shape))
        if not u > problem.least_u:
            return False
        state[-1] = w
        state[size] = u
        for j in range(len(state)):
            path[t, j] = state[j]
    return True


def _shift(
    u: float, w: float, problem: SweepInputs, work: Workspace, rng: np.random.Generator
) -> tuple[float, float]:
    """At each fork, a Metropolis step from one random branch to another, wherever the state is. It gives (u, w)."""
    size, residuals, trial = len(work.contrast) - 1, work.residuals, work.weights
    level = _log_density(u, w, residuals, problem)
    for fork in range(len(problem.fork_bounds) - 1):
        first, count = problem.fork_bounds[fork], problem.fork_bounds[fork + 1] - problem.fork_bounds[fork]
        source = int(count * rng.random())
        source, target = first + source, first + (source + 1 + int((count - 1) * rng.random())) % count
        for i in range(len(residuals)):
            trial[i] = residuals[i] + problem.shift_loadings[source, i] - problem.shift_loadings[target, i]
        new_u = u + problem.shifts[target, size] - problem.shifts[source, size]
        new_w = w if problem.fixed_nu else w + problem.shifts[target, -1] - problem.shifts[source, -1]
        new_level = _log_density(new_u, new_w, trial, problem)
        work.shift_counts[1] += 1
        if new_level > level - rng.standard_exponential():
            u, w, level = new_u, new_w, new_level
            work.shift_counts[0] += 1
            for i in range(len(residuals)):
                residuals[i] = trial[i]
            for j in range(size):
                work.contrast[j] += problem.shifts[source, j] - problem.shifts[target, j]
    return u, w


def _draw_whole(
    v: float, problem: SweepInputs, work: Workspace, lib: Routines, rng: np.random.Generator
) -> None:
    """The change in theta is drawn, by regressing the residuals, so that a close fit costs no digits."""
    size = len(work.contrast) - 1
    if not _factor_products(v, problem, work, lib):
        _factor_rows(v, problem, work)
    for j in range(size):
        work.vector[j] = work.factor[size, j] + math.sqrt(v) * rng.standard_normal()
    work.vector[size], work.factor[size, size] = 0.0, 1.0
    solve_lower(lib, work.factor, work.vector, 1)
    for j in range(size):
        work.contrast[j] -= work.vector[j]
    _measure(problem, work)


def _draw_along_axes(v: float, problem: SweepInputs, work: Workspace, rng: np.random.Generator) -> None:
    """Each step is drawn from its own full conditional, and the residuals follow it."""
    loadings, residuals, weights = problem.axis_loadings, work.residuals, work.weights
    for i in range(len(problem.rows), len(weights)):
        weights[i] = v if i < len(problem.rows) + len(problem.independent) else 1.0
    for j in range(len(loadings)):
        precision, pull = 0.0, 0.0
        for i in range(len(residuals)):
            precision += weights[i] * loadings[j, i] * loadings[j, i]
            pull += weights[i] * loadings[j, i] * residuals[i]
        step = work.vector[j] = pull / precision + math.sqrt(v / precision) * rng.standard_normal()
        for i in range(len(residuals)):
            residuals[i] -= step * loadings[j, i]
    for j in range(len(loadings)):
        work.contrast[j] -= _product(problem.axes, j, work.vector[: len(loadings)])


def _measure(problem: SweepInputs, work: Workspace) -> None:
    """Work out all the residuals afresh."""
    at = 0
    for which in range(3):
        rows = problem.rows if which == 0 else problem.independent if which == 1 else problem.conjugate
        for i in range(len(rows)):
            work.residuals[at + i] = _product(rows, i, work.contrast)
        at += len(rows)


def _squares(values: FloatArray) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i] ** 2
    return total


def _product(rows: FloatArray, i: int, contrast: FloatArray) -> float:
    total = 0.0
    for j in range(len(contrast)):
        total += rows[i, j] * contrast[j]
    return total


def _slice_step(
    u: float,
    w: float,
    direction: FloatArray,
    residuals: FloatArray,
    problem: SweepInputs,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Neal's slice sampler, with stepping out and shrinkage, along a line through (u, w)."""
    du, dw = direction[0], direction[1]
    level = _log_density(u, w, residuals, problem) - rng.standard_exponential()
    low, to_left = -rng.random(), int(_MOST_WIDTHS * rng.random())
    high = low + 1
    for side in range(2):
        for _ in range(_MOST_WIDTHS - 1 - to_left if side else to_left):
            x = high if side else low
            if not _log_density(u + x * du, w + x * dw, residuals, problem) > level:
                break
            low, high = (low, high + 1) if side else (low - 1, high)
    while high - low > 1e-12:
        x = low + (high - low) * rng.random()
        if _log_density(u + x * du, w + x * dw, residuals, problem) >= level:
            return u + x * du, w + x * dw
        low, high = (x, high) if x < 0 else (low, x)
    return u, w


def _log_density(u: float, w: float, residuals: FloatArray, problem: SweepInputs) -> float:
    """The log posterior density, with the weights integrated out, from residuals laid out as a workspace's."""
    if w <= 0:
        return -math.inf
    v, nu = math.exp(u), problem.fixed_nu or 1 + w**3
    unit, kernel, count = 1 / (nu * v), 0.0, len(problem.rows)
    conjugate = count + len(problem.independent)
    prior_squares = _squares(residuals[count:conjugate]) + _squares(residuals[conjugate:]) / v
    if len(problem.counts) or nu > LARGEST_NU_FOR_PRODUCTS:
        for i in range(count):
            kernel += (problem.counts[i] if len(problem.counts) else 1.0) * math.log1p(
                unit * residuals[i] ** 2
            )
    else:
        product = 1.0
        for i in range(count):
            product *= 1 + unit * residuals[i] ** 2
            if product > 1e50:
                kernel, product = kernel + math.log(product), 1.0
        kernel += math.log(product)
    value = log_noise_prior(u, problem.noise) - (nu + 1) / 2 * kernel - prior_squares / 2
    value -= (problem.observations + len(problem.conjugate)) * u / 2
    if problem.fixed_nu:
        return value
    # The log-gammas cancel as nu grows, and by 10,000 the first term of their series is exact to rounding.
    constant = (
        math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - math.log(nu / 2) / 2 if nu < 1e4 else -0.25 / nu
    )
    shape, rate = problem.nu_prior
    return value + problem.observations * constant + (shape - 1) * math.log(nu) - rate * nu + 2 * math.log(w)


def _factor_products(v: float, problem: SweepInputs, work: Workspace, lib: Routines) -> bool:
    """Cholesky's factor of the weighted cross-products. False if it has lost too many digits."""
    rows, factor, block, size = problem.rows, work.factor, work.block, len(work.contrast) - 1
    for j in range(size + 1):
        for k in range(size + 1):
            factor[j, k] = v * problem.prior_products[0, j, k] + problem.prior_products[1, j, k]
    for j in range(size):
        factor[size, j] = _product(factor, j, work.contrast)
    for start in range(0, len(rows), _BLOCK_ROWS):
        count = _BLOCK_ROWS if start + _BLOCK_ROWS < len(rows) else len(rows) - start
        for i in range(count):
            root = math.sqrt(work.weights[start + i])
            for j in range(size):
                block[i, j] = root * rows[start + i, j]
            block[i, size] = root * work.residuals[start + i]
        cross_products(lib, block[:count], work.products)
        for j in range(size + 1):
            for k in range(j + 1):
                factor[j, k] += work.products[j, k]
    for j in range(size):
        work.vector[j] = LEAST_PIVOT_SHARE * factor[j, j]
    factor[size, size] = 1e300  # The last pivot is not needed, and must not fail.
    sound = cholesky(lib, factor)
    for j in range(size):
        sound &= factor[j, j] ** 2 > work.vector[j]
    return sound


def _factor_rows(v: float, problem: SweepInputs, work: Workspace) -> None:
    """The same factor from the rows themselves, by Givens rotations."""
    factor, x, size = work.factor, work.vector, len(work.contrast) - 1
    for j in range(size + 1):
        for k in range(size + 1):
            factor[j, k] = 0.0
    for which in range(3):
        rows = problem.rows if which == 0 else problem.independent if which == 1 else problem.conjugate
        for i in range(len(rows)):
            root = math.sqrt(work.weights[i] if which == 0 else v if which == 1 else 1.0)
            for j in range(size):
                x[j] = root * rows[i, j]
            x[size] = root * _product(rows, i, work.contrast)
            for j in range(size):
                length = math.sqrt(factor[j, j] ** 2 + x[j] ** 2)
                if length > 0:
                    cosine, sine = factor[j, j] / length, x[j] / length
                    for k in range(j, size + 1):
                        old = factor[k, j]
                        factor[k, j], x[k] = cosine * old + sine * x[k], cosine * x[k] - sine * old


HELPERS = (
    log_noise_prior,
    cholesky,
    cross_products,
    solve_lower,
    _draw_whole,
    _draw_along_axes,
    _measure,
    _squares,
    _shift,
    _product,
    _slice_step,
    _log_density,
    _factor_products,
    _factor_rows,
)
