"""The compiled sweep of the Gibbs sampler for Student-t errors.

In order: nu by a slice step with the weights integrated out, the weights, the coefficients, and sigma2. Where
sigma2 has no full conditional it takes a slice step too, before the weights are drawn.
"""

import math
from typing import NamedTuple

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.model.noise import NoiseTerms, log_noise_prior
from linbayes.samplers.student.posterior import LARGEST_NU_FOR_PRODUCTS
from linbayes.samplers.student.reweighting import LEAST_PIVOT_SHARE

_BLOCK_ROWS = 256
_MOST_WIDTHS = 50


class Problem(NamedTuple):
    """A `StudentPosterior` as plain numbers."""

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


def sweep(state: FloatArray, path: FloatArray, problem: Problem, rng: np.random.Generator) -> bool:
    """Advance the state in place, once for each row of `path`. False if sigma2 has fallen to rounding error."""
    rows, size = problem.rows, problem.rows.shape[1] - 1
    contrast, weights = np.ones(size + 1), np.empty(len(rows))
    for j in range(size):
        contrast[j] = -state[j]
    residuals, prior_squares = np.dot(rows, contrast), _squares(problem.conjugate, contrast)
    u, w = state[size], 1.0 if problem.fixed_nu else state[-1]
    shape = problem.noise.shape + (problem.observations + len(problem.conjugate)) / 2
    for t in range(len(path)):
        for which in range(2):
            if not (problem.fixed_nu > 0 if which else problem.has_conditional):
                u, w = _slice_step(u, w, problem.directions[which], residuals, prior_squares, problem, rng)
        v, nu = math.exp(u), problem.fixed_nu or 1 + w**3
        for i in range(len(rows)):
            # The weights of a row's copies matter only through their sum, which is one gamma variable.
            copies = problem.counts[i] if len(problem.counts) else 1.0
            weights[i] = 2 * rng.standard_gamma(copies * (nu + 1) / 2) / (nu + residuals[i] ** 2 / v)
        _draw_coefficients(contrast, residuals, weights, v, problem, rng)
        np.dot(rows, contrast, residuals)
        prior_squares = _squares(problem.conjugate, contrast)
        if problem.has_conditional:
            squares = prior_squares
            for i in range(len(rows)):
                squares += weights[i] * residuals[i] ** 2
            u = math.log((problem.noise.scale + squares / 2) / rng.standard_gamma(shape))
        if not u > problem.least_u:
            return False
        state[-1] = w
        state[size] = u
        for j in range(len(state)):
            if j < size:
                state[j] = -contrast[j]
            path[t, j] = state[j]
    return True


def _squares(rows: FloatArray, contrast: FloatArray) -> float:
    total = 0.0
    for i in range(len(rows)):
        total += np.dot(rows[i], contrast) ** 2
    return total


def _slice_step(
    u: float,
    w: float,
    direction: FloatArray,
    residuals: FloatArray,
    prior_squares: float,
    problem: Problem,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Neal's slice sampler, with stepping out and shrinkage, along a line through (u, w)."""
    du, dw = direction[0], direction[1]
    level = _log_density(u, w, residuals, prior_squares, problem) - rng.standard_exponential()
    low, to_left = -rng.random(), int(_MOST_WIDTHS * rng.random())
    high = low + 1
    for _ in range(to_left):
        if not _log_density(u + low * du, w + low * dw, residuals, prior_squares, problem) > level:
            break
        low -= 1
    for _ in range(_MOST_WIDTHS - 1 - to_left):
        if not _log_density(u + high * du, w + high * dw, residuals, prior_squares, problem) > level:
            break
        high += 1
    while high - low > 1e-12:
        x = low + (high - low) * rng.random()
        if _log_density(u + x * du, w + x * dw, residuals, prior_squares, problem) >= level:
            return u + x * du, w + x * dw
        low, high = (x, high) if x < 0 else (low, x)
    return u, w


def _log_density(u: float, w: float, residuals: FloatArray, prior_squares: float, problem: Problem) -> float:
    """That of (u, w) given the coefficients, with the weights integrated out."""
    if w <= 0:
        return -math.inf
    v, nu = math.exp(u), problem.fixed_nu or 1 + w**3
    unit, kernel = 1 / (nu * v), 0.0
    if len(problem.counts) or nu > LARGEST_NU_FOR_PRODUCTS:
        for i in range(len(residuals)):
            kernel += (problem.counts[i] if len(problem.counts) else 1.0) * math.log1p(
                unit * residuals[i] ** 2
            )
    else:
        product = 1.0
        for i in range(len(residuals)):
            product *= 1 + unit * residuals[i] ** 2
            if product > 1e50:
                kernel, product = kernel + math.log(product), 1.0
        kernel += math.log(product)
    value = log_noise_prior(u, problem.noise) - (nu + 1) / 2 * kernel - prior_squares / (2 * v)
    value -= (problem.observations + len(problem.conjugate)) * u / 2
    if problem.fixed_nu:
        return value
    # The log-gammas cancel as nu grows, and by 10,000 the first term of their series is exact to rounding.
    constant = (
        math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - math.log(nu / 2) / 2 if nu < 1e4 else -0.25 / nu
    )
    shape, rate = problem.nu_prior
    return value + problem.observations * constant + (shape - 1) * math.log(nu) - rate * nu + 2 * math.log(w)


def _draw_coefficients(
    contrast: FloatArray,
    residuals: FloatArray,
    weights: FloatArray,
    v: float,
    problem: Problem,
    rng: np.random.Generator,
) -> None:
    """Draw the change in theta, by regressing the residuals, so that a close fit costs no digits."""
    rows, size = problem.rows, len(contrast) - 1
    r = np.empty((size + 1, size + 1))
    for j in range(size + 1):
        for k in range(size + 1):
            r[j, k] = v * problem.prior_products[0, j, k] + problem.prior_products[1, j, k]
        r[j, size] = np.dot(r[j], contrast)
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = np.empty((min(_BLOCK_ROWS, len(rows) - start), size + 1))
        for i in range(len(block)):
            row, target, root = rows[start + i], block[i], math.sqrt(weights[start + i])
            for j in range(size):
                target[j] = root * row[j]
            target[size] = root * residuals[start + i]
        products = np.dot(block.T, block)
        for j in range(size):
            _subtract(r[j], -1.0, products[j], j)
    if not _cholesky(r):
        r = np.zeros((size + 1, size + 1))
        for i in range(len(rows)):
            _rotate_in(r, rows[i], contrast, math.sqrt(weights[i]))
        for prior, root in ((problem.independent, math.sqrt(v)), (problem.conjugate, 1.0)):
            for i in range(len(prior)):
                _rotate_in(r, prior[i], contrast, root)
    change = np.empty(size)
    for j in range(size - 1, -1, -1):
        total = r[j, size] + math.sqrt(v) * rng.standard_normal()
        for k in range(j + 1, size):
            total -= r[j, k] * change[k]
        change[j] = total / r[j, j]
        contrast[j] -= change[j]


def _subtract(target: FloatArray, multiple: float, source: FloatArray, start: int) -> None:
    target, source = target[start:], source[start:]
    for k in range(len(target)):
        target[k] -= multiple * source[k]


def _cholesky(r: FloatArray) -> bool:
    """Factor the upper triangle in place, but for its last row. False if that would lose too many digits."""
    for j in range(len(r) - 1):
        diagonal = r[j, j]
        for i in range(j):
            _subtract(r[j], r[i, j], r[i], j)
        if not r[j, j] > LEAST_PIVOT_SHARE * diagonal:
            return False
        inverse = 1 / math.sqrt(r[j, j])
        for k in range(j, len(r)):
            r[j, k] *= inverse
    return True


def _rotate_in(r: FloatArray, row: FloatArray, contrast: FloatArray, root: float) -> None:
    """Add a weighted row, with its residual in place of y, to the factor by Givens rotations."""
    x = row.copy()
    x[-1] = np.dot(row, contrast)
    for j in range(len(x)):
        x[j] *= root
    for j in range(len(x) - 1):
        length = math.sqrt(r[j, j] ** 2 + x[j] ** 2)
        if length > 0:
            cosine, sine = r[j, j] / length, x[j] / length
            for k in range(j, len(x)):
                r[j, k], x[k] = cosine * r[j, k] + sine * x[k], cosine * x[k] - sine * r[j, k]


HELPERS = (
    log_noise_prior,
    _squares,
    _slice_step,
    _log_density,
    _draw_coefficients,
    _subtract,
    _cholesky,
    _rotate_in,
)
