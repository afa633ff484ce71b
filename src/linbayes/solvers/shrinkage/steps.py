"""The compiled steps of the shrinkage samplers, in the notation of `linbayes.solvers.shrinkage.regression`.

With D = diag(d), the slopes integrate out to leave the likelihood

    sigma2^(-n/2) |I + X D X'|^(-1/2) exp(-Q / 2 sigma2),   Q = y' (I + X D X')^-1 y + RSS.

An iteration has two parts, each quick where the other is slow. Sweeps move one slope at a time, at O(K^2). The block
step draws the global scale, which is tau^2 or 1 / lambda^2, from that likelihood with all of d moving in proportion,
as in Johndrow, Orenstein and Bhattacharya (2020), and then all the slopes together, at O(K^3). Before it, jumps cross
between the regions that `regions.find_regions` finds.
"""

import math

from numpy.random import Generator

from linbayes.core.arrays import FloatArray
from linbayes.linalg.loops import add_multiple, dot, rotate_in, set_multiple
from linbayes.linalg.routines import Routines, cholesky, cross_products, solve_lower
from linbayes.solvers.shrinkage.regression import log_noise_density
from linbayes.solvers.shrinkage.state import (
    RIDGE,
    Inputs,
    Jumps,
    State,
    log_global_prior,
    log_local_prior,
    residuals,
)
from linbayes.solvers.shrinkage.sweeps import draw_variance, stretch_scale, sweep

# A pivot of Cholesky's below this share of its diagonal entry has fewer than three good digits, and one of Givens
# rotations, below the second, has fewer than four.
_LEAST_PIVOT, _LEAST_ROTATED_PIVOT = 1e-13, 1e-24
# A prior variance beyond this puts sigma far below the rounding error of the response.
_GREATEST_VARIANCE = 1e40
# The slice moves, in turn, change the global scale and sigma2 together, the scale alone, and sigma2 alone.
_BOTH, _VARIANCE_ALONE = 0, 2
_MOST_SHRINKS = 100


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
        residuals(problem, state.slopes, state.residual)
        for _ in range(problem.sweeps):
            sweep(problem, state, rng)
            if problem.block_chance < 1:
                stretch_scale(problem, state, rng)
                draw_variance(problem, state, rng)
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
        squares += residuals(problem, state.slopes, state.residual)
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
    residuals(problem, slopes, state.residual)
    add_multiple(solved, 1.0, state.residual)
    solve_lower(lib, state.factor, solved, 0)
    solve_lower(lib, state.factor, solved, 1)
    for j in range(len(d)):
        slopes[j] += d[j] * dot(solved, xt[j])
