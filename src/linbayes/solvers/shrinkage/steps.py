"""The compiled steps of the shrinkage samplers, in the notation of `linbayes.solvers.shrinkage.regression`.

With D = diag(d), the slopes integrate out to leave the likelihood

    sigma2^(-n/2) |I + X D X'|^(-1/2) exp(-Q / 2 sigma2),   Q = y' (I + X D X')^-1 y + RSS.

An iteration has two parts, each quick where the other is slow. Sweeps move one slope at a time, at O(K^2). The block
step draws the global scale, which is tau^2 or 1 / lambda^2, from that likelihood with all of d moving in proportion,
as in Johndrow, Orenstein and Bhattacharya (2020), and then all the slopes together, at O(K^3). Before it, jumps cross
between the regions that `regions.find_regions` finds.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.linalg.loops import add_multiple, dot, rotate_in, set_multiple
from linbayes.linalg.routines import Routines, cholesky, cross_products, solve_lower
from linbayes.model.noise import NoiseTerms, log_noise_prior
from linbayes.solvers.shrinkage.regression import LASSO_RATE, log_noise_density

RIDGE, LASSO, HORSESHOE = 0, 1, 2
# A pivot of Cholesky's below this share of its diagonal entry has fewer than three good digits, and one of Givens
# rotations, below the second, has fewer than four.
_LEAST_PIVOT, _LEAST_ROTATED_PIVOT = 1e-13, 1e-24
# A prior variance beyond this puts sigma far below the rounding error of the response.
_GREATEST_VARIANCE = 1e40
# The slice moves, in turn, change the global scale and sigma2 together, the scale alone, and sigma2 alone.
_BOTH, _VARIANCE_ALONE = 0, 2
_MOST_SHRINKS = 100
# The SDs of the steps in the log of the global scale that `_stretch` tries.
_STRETCHES = (0.8, 0.5, 0.2)
# The prior variance at which a slope is as likely as not to be stretched.
_SMALL = 4.0


class ScalePrior(NamedTuple):
    """The prior on the global scale and on d."""

    family: int
    tau_scale2: float
    """The square of the scale of tau's half-Cauchy prior."""


class Jumps(NamedTuple):
    """Fields of `regions.Region`, with shape (jump, 2, coordinate). The heavier region comes first."""

    centres: FloatArray
    spreads: FloatArray
    pulls: FloatArray
    chances: FloatArray
    """How often an iteration tries each jump, with shape (jump,)."""


class Inputs(NamedTuple):
    """What all chains share."""

    prior: ScalePrior
    xt: FloatArray
    """X transposed. The ridge prior rotates X to a diagonal, and this has only that, as one row."""
    depths: IntArray
    """X is in echelon form: each column is 0 after so many rows."""
    sizes: FloatArray
    """Each column's sum of squares."""
    y: FloatArray
    gram: FloatArray
    """X'X, or empty if it is cheaper to work with X D X'."""
    xy: FloatArray
    residual_sum: float
    observations: float
    noise: NoiseTerms
    conjugate: bool
    sweeps: int
    """How many an iteration makes."""
    block_chance: float
    """The share of the iterations that take the block step."""
    width: float
    """The width of the slice sampler's first interval, on a log scale."""


class State(NamedTuple):
    """One chain's position, and its workspace."""

    slopes: FloatArray
    d: FloatArray
    scalars: FloatArray
    """The global scale and sigma2."""
    products: FloatArray
    """The lower triangle of X D X', or of sqrt(D) X'X sqrt(D)."""
    factor: FloatArray
    """The Cholesky factor of the identity plus a multiple of `products`."""
    solved: FloatArray
    residual: FloatArray
    small_fit: FloatArray
    """What the slopes that `_stretch` moves add to the fit."""
    roots: FloatArray
    """sqrt(d)."""
    scaled: FloatArray
    """(X sqrt(D))', if `Inputs.gram` is empty."""
    saved: FloatArray
    """The global scale and d before a jump, or which slopes `_stretch` moves."""


def iterate(
    problem: Inputs,
    jumps: Jumps | None,
    state: State,
    lib: Routines,
    rng: Generator,
    out: FloatArray,
    owed: FloatArray,
) -> bool:
    """Fill each row of `out` with the global scale, sigma2 and the slopes. False if rounding takes over.

    `owed`, of shape (iteration, jump), gets the expected less the actual number of moves to each lighter region.
    Without `jumps`, their code is not compiled.
    """
    for t in range(len(out)):
        _residuals(problem, state.slopes, state.residual)
        for _ in range(problem.sweeps):
            _sweep(problem, state, rng)
            if problem.block_chance < 1:
                _stretch(problem, state, rng)
                _draw_variance(problem, state, rng)
        if rng.random() < problem.block_chance:
            if jumps is not None:
                for jump, chance in enumerate(jumps.chances):
                    if rng.random() < chance:
                        owed[t, jump] = _jump(problem, jumps, state, lib, rng, jump) / chance
            _form_products(problem, state, lib)
            multiple = _draw_scales(problem, state, lib, rng)
            if not multiple > 0:
                return False
            if problem.prior.family != RIDGE:
                _draw_slopes(problem, state, lib, rng, multiple)
        out[t, 0], out[t, 1] = state.scalars[0], state.scalars[1]
        set_multiple(out[t, 2:], 1.0, state.slopes)
    return True


def log_global_prior(prior: ScalePrior, s: Any) -> Any:
    """The log prior density of s = log(global scale), less a constant, at a number or an array."""
    if prior.family == LASSO:
        return -s - LASSO_RATE * np.exp(-s)
    return s / 2 - np.log(prior.tau_scale2 + np.exp(s))


def log_local_prior(prior: ScalePrior, e: Any) -> Any:
    """The log prior density of e = log(d / global scale), less a constant, at a number or an array."""
    return e - np.exp(e) / 2 if prior.family == LASSO else e / 2 - np.log1p(np.exp(e))


def _jump(problem: Inputs, jumps: Jumps, state: State, lib: Routines, rng: Generator, jump: int) -> float:
    """A Metropolis step from the nearer region of a pair to the other, with sigma2 kept in proportion to Q.

    It gives the expected less the actual move towards the lighter region.
    """
    d, saved, side = state.d, state.saved, _nearer(jumps, jump, state)
    saved[0], u, log_odds, level = state.scalars[0], math.log(state.scalars[1]), 0.0, 0.0
    set_multiple(saved[1:], 1.0, d)
    for proposed in range(2):
        if proposed:
            log_odds += _map_across(jumps, jump, side, state)
        _form_products(problem, state, lib)
        half_log, squares = _collapse(problem, state, lib, 1.0)
        old_level, level = level, math.log(squares + 2 * problem.noise.scale)
        u += (level - old_level) * proposed
        height = _log_density(problem, math.log(state.scalars[0]), u, half_log, squares)
        for j in range(len(d)):
            height += log_local_prior(problem.prior, math.log(d[j] / state.scalars[0]))
        log_odds += height if proposed else -height
    # The move back must be the one that the proposal would make.
    possible = log_odds > -math.inf and _nearer(jumps, jump, state) != side
    chance = math.exp(min(0.0, log_odds)) if possible else 0.0
    accepted = rng.random() < chance
    if accepted:
        state.scalars[1] = math.exp(u)
    else:
        state.scalars[0] = saved[0]
        set_multiple(d, 1.0, saved[1:])
    return (1 - 2 * side) * (chance - accepted)


def _nearer(jumps: Jumps, jump: int, state: State) -> int:
    """Which of a jump's two regions the chain is nearer to."""
    centres, spreads, total = jumps.centres, jumps.spreads, 0.0
    for j in range(len(state.saved)):
        z = math.log(state.d[j - 1] / state.scalars[0] if j else state.scalars[0])
        first, second = centres[jump, 0, j], centres[jump, 1, j]
        share = spreads[jump, 0, j] / (spreads[jump, 0, j] + spreads[jump, 1, j])
        total += (z - first - share * (second - first)) * (second - first)
    return int(total > 0)


def _map_across(jumps: Jumps, jump: int, side: int, state: State) -> float:
    """Move the global scale and d from one region to the other, and give the log of the Jacobian."""
    centres, spreads, pulls, other = jumps.centres[jump], jumps.spreads[jump], jumps.pulls[jump], 1 - side
    scale, jacobian = state.scalars[0], spreads[other, 0] / spreads[side, 0]
    before = math.log(scale) - centres[side, 0]
    after, stretch = before * jacobian, math.log(jacobian)
    state.scalars[0] = math.exp(centres[other, 0] + after)
    for j in range(1, len(state.saved)):
        ratio = spreads[other, j] / spreads[side, j]
        offset = math.log(state.d[j - 1] / scale) - centres[side, j] + pulls[side, j] * before
        local = centres[other, j] + ratio * offset - pulls[other, j] * after
        state.d[j - 1] = state.scalars[0] * math.exp(local)
        stretch += math.log(ratio)
    return stretch


def _lasso_variances(state: State, rng: Generator) -> None:
    """Park and Casella's steps. 1 / d is inverse Gaussian, drawn in a form that is sound at a slope of 0."""
    d, (scale, v), total = state.d, (state.scalars[0], state.scalars[1]), 0.0
    for j in range(len(d)):
        centre, half = abs(state.slopes[j]) * math.sqrt(scale / v), 0.5 * scale * rng.standard_normal() ** 2
        larger = centre + half + math.sqrt(half * (half + 2 * centre))
        d[j] = larger if rng.random() * (larger + centre) <= larger else centre * centre / larger
        total += d[j]
    state.scalars[0] = (LASSO_RATE + total / 2) / rng.standard_gamma(len(d) + 1.0)


def _sweep(problem: Inputs, state: State, rng: Generator) -> None:
    """Draw each slope given the others, and then d and the global scale. The residuals follow."""
    d, slopes, sigma = state.d, state.slopes, math.sqrt(state.scalars[1])
    for j in range(len(d)):
        column, size = problem.xt[j, : problem.depths[j]], problem.sizes[j]
        score = (dot(column, state.residual) + size * slopes[j]) / sigma
        if problem.prior.family == HORSESHOE:
            d[j] = _horseshoe_leap(d[j], state.scalars[0], score, size, rng)
        spread = d[j] / (1 + size * d[j])
        slope = sigma * (spread * score + math.sqrt(spread) * rng.standard_normal())
        add_multiple(state.residual[: len(column)], slopes[j] - slope, column)
        slopes[j] = slope
    if problem.prior.family == HORSESHOE:
        _horseshoe_variances(problem.prior, state, rng)
    else:
        _lasso_variances(state, rng)


def _horseshoe_leap(old: float, scale: float, score: float, size: float, rng: Generator) -> float:
    """A Metropolis step for one d, with its slope integrated out.

    Gibbs steps alone take long to carry a slope between 0 and its estimate. So a new d is proposed from the prior,
    or from a half-Cauchy as wide as the estimate.
    """
    tau = math.sqrt(scale)
    far = max(tau, abs(score)) if score * score > 2 * size else tau
    width = far if far > tau and rng.random() < 0.5 else tau
    new = (width * rng.standard_normal() / rng.standard_normal()) ** 2 + 1e-200
    odds = math.exp(0.5 * score * score * (new - old) / ((1 + size * new) * (1 + size * old)))
    odds *= math.sqrt((1 + size * old) / (1 + size * new))
    odds *= tau + far * (scale + old) / (far * far + old)
    odds /= tau + far * (scale + new) / (far * far + new)
    return new if rng.random() < odds else old


def _horseshoe_variances(prior: ScalePrior, state: State, rng: Generator) -> None:
    """A half-Cauchy is a gamma mixture of inverse gammas (Makalic and Schmidt, 2016)."""
    d, scale, v = state.d, state.scalars[0], state.scalars[1]
    total = rng.standard_exponential() / (1 / prior.tau_scale2 + 1 / scale)
    for j in range(len(d)):
        mixing = rng.standard_exponential() / (1 / d[j] + 1 / scale)
        d[j] = (mixing + 0.5 * state.slopes[j] ** 2 / v) / rng.standard_exponential()
        total += mixing
    state.scalars[0] = total / rng.standard_gamma((len(d) + 1) / 2)


def _stretch(problem: Inputs, state: State, rng: Generator) -> None:
    """Metropolis steps that multiply the global scale, and with it the slopes that the data says little of.

    Those slopes and the scale hold each other still in a sweep. Each is chosen with chance 1 / (1 + d / 4), which
    so joins the density. This is the partial non-centring of Papaspiliopoulos, Roberts and Skold (2007).
    """
    d, small, fit, scale = state.d, state.saved, state.small_fit, state.scalars[0]
    fit[:] = 0.0
    for j in range(len(d)):
        small[j] = rng.random() * (1 + d[j] / _SMALL) < 1
        add_multiple(fit[: problem.depths[j] * int(small[j])], state.slopes[j], problem.xt[j])
    pull, size = dot(fit, state.residual) / state.scalars[1], dot(fit, fit) / state.scalars[1]
    taken, level = 0.0, -math.inf
    for width in (0.0, *_STRETCHES):
        step = taken + width * rng.standard_normal()
        s, multiple, change = math.log(scale) + step, math.exp(step), math.exp(step / 2) - 1
        height = log_global_prior(problem.prior, s) + change * (pull - size * change / 2)
        for j in range(len(d)):
            if small[j]:
                height -= math.log(1 + multiple * d[j] / _SMALL)
            else:
                height += log_local_prior(problem.prior, math.log(d[j]) - s)
        if height > level - rng.standard_exponential():
            taken, level = step, height
    root = math.exp(taken / 2)
    state.scalars[0] *= root * root
    add_multiple(state.residual, 1 - root, fit)
    for j in range(len(d)):
        if small[j]:
            state.slopes[j], d[j] = root * state.slopes[j], root * root * d[j]


def _draw_variance(problem: Inputs, state: State, rng: Generator) -> None:
    """Propose sigma2 from the inverse-gamma part of its conditional, and accept it by the rest of its prior."""
    noise, squares = problem.noise, problem.residual_sum + dot(state.residual, state.residual)
    for j in range(len(state.d)):
        squares += state.slopes[j] ** 2 / state.d[j]
    shape = noise.shape + (problem.observations + len(state.d)) / 2
    old, new = state.scalars[1], (noise.scale + squares / 2) / rng.standard_gamma(shape)
    rest = NoiseTerms(0.0, 0.0, noise.rate, noise.curvature, noise.power, noise.width)
    if (
        log_noise_prior(math.log(old), rest) - log_noise_prior(math.log(new), rest)
        < rng.standard_exponential()
    ):
        state.scalars[1] = new


def _form_products(problem: Inputs, state: State, lib: Routines) -> None:
    xt, gram, roots, products, scaled = problem.xt, problem.gram, state.roots, state.products, state.scaled
    for j in range(len(roots)):
        root = roots[j] = math.sqrt(state.d[j])
        if len(gram):
            for i in range(j + 1):
                products[j, i] = root * gram[j, i] * roots[i]
        else:
            set_multiple(scaled[j], root, xt[j])
    if len(scaled):
        cross_products(lib, scaled, products)


def _collapse(problem: Inputs, state: State, lib: Routines, multiple: float) -> tuple[float, float]:
    """Half the log determinant, and Q, at a multiple of d. The first is infinite if rounding spoils them."""
    y, half_log, squares = problem.y, 0.0, problem.residual_sum
    if problem.prior.family == RIDGE:
        for i in range(len(y)):
            spread = 1 + multiple * state.scalars[0] * problem.xt[0, i] ** 2
            half_log += 0.5 * math.log(spread)
            squares += y[i] * y[i] / spread
        return half_log, squares
    products, factor, solved = state.products, state.factor, state.solved
    for j in range(len(factor)):
        set_multiple(factor[j, : j + 1], multiple, products[j])
        factor[j, j] += 1
    tall, root = len(problem.gram) > 0, math.sqrt(multiple)
    if not (cholesky(lib, factor) and _pivots_exceed(_LEAST_PIVOT, state, multiple)):
        if not tall:
            return math.inf, 1.0
        _factor_by_rotations(problem, state, root)
        if not _pivots_exceed(_LEAST_ROTATED_PIVOT, state, multiple):
            return math.inf, 1.0
    for j in range(len(factor)):
        half_log += math.log(factor[j, j])
        solved[j] = root * state.roots[j] * problem.xy[j] if tall else y[j]
    solve_lower(lib, factor, solved, 0)
    if tall:
        # Q as a penalised sum of squares at its minimum, which loses no digits when the fit is close.
        solve_lower(lib, factor, solved, 1)
        for j in range(len(solved)):
            state.slopes[j] = root * state.roots[j] * solved[j]
        squares += _residuals(problem, state.slopes, state.residual)
    return half_log, squares + dot(solved, solved)


def _pivots_exceed(share: float, state: State, multiple: float) -> bool:
    sound = True
    for j in range(len(state.factor)):
        entry = 1 + multiple * state.products[j, j]
        sound &= state.factor[j, j] ** 2 > share * entry and entry < _GREATEST_VARIANCE
    return sound


def _factor_by_rotations(problem: Inputs, state: State, root: float) -> None:
    """The same factor as Cholesky's, by rotating each row of X sqrt(D) into the identity."""
    factor, row = state.factor, state.solved
    for j in range(len(row)):
        factor[j, :j], factor[j, j] = 0.0, 1.0
    for i in range(len(problem.y)):
        for j in range(len(row)):
            row[j] = root * state.roots[j] * problem.xt[j, i]
        rotate_in(factor, row)


def _draw_scales(problem: Inputs, state: State, lib: Routines, rng: Generator) -> float:
    """Draw the global scale and sigma2 by slice sampling (Neal, 2003), and give the multiple of d that results.

    The first move keeps sigma2 in proportion to Q, which under a conjugate noise prior integrates it out.
    """
    first, extra = math.log(state.scalars[0]), 2 * problem.noise.scale
    s, u = first, math.log(state.scalars[1])
    half_log, squares = _collapse(problem, state, lib, 1.0)
    if not half_log < math.inf:
        return 0.0
    for move in range(1 if problem.conjugate else 3):
        s0, u0, squares0 = s, u, squares
        level = _log_density(problem, s, u, half_log, squares) - rng.standard_exponential()
        low = -problem.width * rng.random()
        high = low + problem.width
        for shrinks in range(_MOST_SHRINKS + 1):
            step = low + (high - low) * rng.random() if shrinks < _MOST_SHRINKS else 0.0
            if move == _VARIANCE_ALONE:
                u = u0 + step
            else:
                s = s0 + step
                half_log, squares = _collapse(problem, state, lib, math.exp(s - first))
                u = u0 + math.log((squares + extra) / (squares0 + extra)) * (move == _BOTH)
            if _log_density(problem, s, u, half_log, squares) >= level:
                break
            low, high = (step, high) if step < 0 else (low, step)
    state.scalars[0], state.scalars[1] = math.exp(s), math.exp(u)
    if problem.conjugate:
        shape = problem.noise.shape + problem.observations / 2
        state.scalars[1] = (squares + extra) / (2 * rng.standard_gamma(shape))
    return math.exp(s - first)


def _log_density(problem: Inputs, s: float, u: float, half_log: float, squares: float) -> float:
    """The log density of s = log(global scale) and u = log(sigma2), given the ratios of d to the global scale."""
    noise = log_noise_density(u, squares, problem.observations, problem.noise)
    return log_global_prior(problem.prior, s) - half_log + noise


def _draw_slopes(problem: Inputs, state: State, lib: Routines, rng: Generator, multiple: float) -> None:
    """Draw all slopes from the last `_collapse`. Wide data uses Bhattacharya, Chakraborty and Mallick (2016)."""
    xt, d, slopes, solved = problem.xt, state.d, state.slopes, state.solved
    sigma, tall = math.sqrt(state.scalars[1]), len(problem.gram) > 0
    for i in range(len(solved)):
        solved[i] = sigma * rng.standard_normal()
    set_multiple(d, multiple, d)
    if tall:
        solve_lower(lib, state.factor, solved, 1)
        for j in range(len(d)):
            slopes[j] += math.sqrt(d[j]) * solved[j]
        return
    for j in range(len(d)):
        slopes[j] = sigma * math.sqrt(d[j]) * rng.standard_normal()
    _residuals(problem, slopes, state.residual)
    add_multiple(solved, 1.0, state.residual)
    solve_lower(lib, state.factor, solved, 0)
    solve_lower(lib, state.factor, solved, 1)
    for j in range(len(d)):
        slopes[j] += d[j] * dot(solved, xt[j])


def _residuals(problem: Inputs, slopes: FloatArray, out: FloatArray) -> float:
    """Put y - X slopes in `out`, and give its sum of squares."""
    set_multiple(out, 1.0, problem.y)
    for j in range(len(slopes)):
        add_multiple(out[: problem.depths[j]], -slopes[j], problem.xt[j])
    return dot(out, out)
