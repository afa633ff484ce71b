"""The compiled sweep of the Gibbs sampler for Student-t errors.

In order: shifts between modes and a slice step for nu, both with the weights integrated out; the weights; the
coefficients; and sigma2. Where sigma2 has no full conditional it takes a slice step too, before the weights are
drawn. The coefficients are drawn together, at O(N K^2), or else along one direction after another, at O(N K).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.linalg.loops import add_multiple, dot, rotate_in, set_multiple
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
    priors: FloatArray
    """The rows of the independent prior, and then the last `conjugate` rows, which are the conjugate prior's."""
    conjugate: int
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
    axis_loadings: NDArray[np.float32]
    """For each of `axes`, its product with each of `rows`, and then of `priors`. Reading them is most of a sweep."""
    shifts: FloatArray
    """Those of all the forks, as changes in the state."""
    shift_loadings: FloatArray
    fork_bounds: IntArray
    """Where each fork begins in `shifts`, and where the last one ends."""


class Workspace(NamedTuple):
    """What one chain works in. Matrices are over the columns of [z residual], and only lower triangles count."""

    contrast: FloatArray
    residuals: FloatArray
    """For `rows` and then for `priors`. So are `weights`."""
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
    residuals, weights = np.zeros((2, count + len(problem.priors)))
    block, (products, factor) = np.zeros((_BLOCK_ROWS, width)), np.zeros((2, width, width))
    vector = np.zeros(width)
    return Workspace(np.ones(width), residuals, weights, block, products, factor, vector, np.zeros(2))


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
    residuals, weights, conjugate = work.residuals, work.weights, len(work.weights) - problem.conjugate
    set_multiple(work.contrast[:size], -1.0, state)
    _measure(problem, work)
    u, w = state[size], 1.0 if problem.fixed_nu else state[-1]
    shape = problem.noise.shape + (problem.observations + problem.conjugate) / 2
    for t in range(len(path)):
        if len(problem.shifts):
            u, w = _shift(u, w, problem, work, rng)
        for which in range(2):
            if not (problem.fixed_nu > 0 if which else problem.has_conditional):
                u, w = _slice_step(u, w, problem.directions[which], work.residuals, problem, rng)
        v, nu = math.exp(u), problem.fixed_nu or 1 + w**3
        for i in range(count):
            # The weights of a row's copies matter only through their sum, which is one gamma variable.
            copies = problem.counts[i] if len(problem.counts) else 1.0
            weights[i] = 2 * rng.standard_gamma(copies * (nu + 1) / 2) / (nu + residuals[i] ** 2 / v)
        weights[count:conjugate], weights[conjugate:] = v, 1.0
        if len(problem.axes):
            _draw_along_axes(v, problem, work, rng)
        else:
            _draw_whole(v, problem, work, lib, rng)
        set_multiple(state[:size], -1.0, work.contrast)
        if problem.has_conditional:
            squares = dot(residuals[conjugate:], residuals[conjugate:])
            for i in range(count):
                squares += weights[i] * residuals[i] ** 2
            u = math.log((problem.noise.scale + squares / 2) / rng.standard_gamma(shape))
        if not u > problem.least_u:
            return False
        state[-1] = w
        state[size] = u
        set_multiple(path[t], 1.0, state)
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
            set_multiple(residuals, 1.0, trial)
            for j in range(size):
                work.contrast[j] += problem.shifts[source, j] - problem.shifts[target, j]
    return u, w


def _draw_whole(
    v: float, problem: SweepInputs, work: Workspace, lib: Routines, rng: np.random.Generator
) -> None:
    """The change in theta is drawn, by regressing the residuals, so that a close fit costs no digits."""
    size = len(work.contrast) - 1
    if not _factor_products(problem, work, lib):
        work.factor[:] = 0.0
        for i in range(len(work.weights)):
            _weighted_row(problem, work, i, work.vector)
            rotate_in(work.factor, work.vector)
    for j in range(size):
        work.vector[j] = work.factor[size, j] + math.sqrt(v) * rng.standard_normal()
    work.vector[size], work.factor[size, size] = 0.0, 1.0
    solve_lower(lib, work.factor, work.vector, 1)
    add_multiple(work.contrast[:size], -1.0, work.vector)
    _measure(problem, work)


def _draw_along_axes(v: float, problem: SweepInputs, work: Workspace, rng: np.random.Generator) -> None:
    """Each step is drawn from its own full conditional, and the residuals follow it."""
    loadings, residuals, weights = problem.axis_loadings, work.residuals, work.weights
    for j in range(len(loadings)):
        precision, pull = 0.0, 0.0
        for i in range(len(residuals)):
            precision += weights[i] * loadings[j, i] * loadings[j, i]
            pull += weights[i] * loadings[j, i] * residuals[i]
        step = work.vector[j] = pull / precision + math.sqrt(v / precision) * rng.standard_normal()
        add_multiple(residuals, -step, loadings[j])
    for j in range(len(loadings)):
        work.contrast[j] -= dot(problem.axes[j], work.vector)


def _measure(problem: SweepInputs, work: Workspace) -> None:
    """Work out all the residuals afresh."""
    for i in range(len(problem.rows)):
        work.residuals[i] = dot(work.contrast, problem.rows[i])
    for i in range(len(problem.priors)):
        work.residuals[len(problem.rows) + i] = dot(work.contrast, problem.priors[i])


def _weighted_row(problem: SweepInputs, work: Workspace, i: int, out: FloatArray) -> None:
    """Put [z residual], times the root of the row's weight, in `out`."""
    root, count = math.sqrt(work.weights[i]), len(problem.rows)
    set_multiple(out, root, problem.rows[i] if i < count else problem.priors[i - count])
    out[-1] = root * work.residuals[i]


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
    first = len(residuals) - problem.conjugate
    independent, conjugate = residuals[count:first], residuals[first:]
    prior_squares = dot(independent, independent) + dot(conjugate, conjugate) / v
    if len(problem.counts) or nu > LARGEST_NU_FOR_PRODUCTS:
        for i in range(count):
            copies = problem.counts[i] if len(problem.counts) else 1.0
            kernel += copies * math.log1p(unit * residuals[i] ** 2)
    else:
        product = 1.0
        for i in range(count):
            product *= 1 + unit * residuals[i] ** 2
            if product > 1e50:
                kernel, product = kernel + math.log(product), 1.0
        kernel += math.log(product)
    value = log_noise_prior(u, problem.noise) - (nu + 1) / 2 * kernel - prior_squares / 2
    value -= (problem.observations + problem.conjugate) * u / 2
    if problem.fixed_nu:
        return value
    # The log-gammas cancel as nu grows, and by 10,000 the first term of their series is exact to rounding.
    constant = -0.25 / nu
    if nu < 1e4:
        constant = math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - math.log(nu / 2) / 2
    shape, rate = problem.nu_prior
    return value + problem.observations * constant + (shape - 1) * math.log(nu) - rate * nu + 2 * math.log(w)


def _factor_products(problem: SweepInputs, work: Workspace, lib: Routines) -> bool:
    """Cholesky's factor of the weighted cross-products. False if it has lost too many digits."""
    factor, size = work.factor, len(work.contrast) - 1
    factor[:] = 0.0
    for start in range(0, len(work.weights), _BLOCK_ROWS):
        block = work.block[: len(work.weights) - start]
        for i in range(len(block)):
            _weighted_row(problem, work, start + i, block[i])
        cross_products(lib, block, work.products)
        for j in range(size + 1):
            add_multiple(factor[j, : j + 1], 1.0, work.products[j])
    for j in range(size):
        work.vector[j] = LEAST_PIVOT_SHARE * factor[j, j]
    factor[size, size] = 1e300  # The last pivot is not needed, and must not fail.
    sound = cholesky(lib, factor)
    for j in range(size):
        sound &= factor[j, j] ** 2 > work.vector[j]
    return sound
