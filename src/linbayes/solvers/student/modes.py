"""The modes of the posterior and the curvature at each, by Newton's method."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import lapack

from linbayes.core.arrays import FloatArray
from linbayes.core.progress import Progress
from linbayes.likelihoods.student import expected_weight
from linbayes.linalg.factor import inverse_triangle
from linbayes.model.whitening import contrast
from linbayes.samplers.differences import slope_and_curvature
from linbayes.solvers.student.density import StudentDensity, log_inefficiency
from linbayes.solvers.student.reweighting import weighted_roots

_MOST_STEPS = 60
_STEP_SHARES = np.array([1.0, 2.0, 0.5, 0.2, 0.05, 0.01, 1e-3, 1e-4])
_LEAST_CURVATURE = 0.02


@dataclass(frozen=True)
class Mode:
    """Near the mode, `root @ (state - centre)` is about standard normal. `root` is upper triangular."""

    centre: FloatArray
    root: FloatArray
    log_mass: float
    """Laplace's approximation, up to a constant that all modes share."""


def find_modes(density: StudentDensity, places: FloatArray, least_u: float, progress: Progress) -> list[Mode]:
    """The distinct modes that lie uphill of the places."""
    modes: list[Mode] = []
    for done, place in enumerate(places):
        report = partial(progress, "Finding modes", done / len(places))
        if mode := climb(density, place, least_u, modes, report):
            modes.append(mode)
    return modes


def climb(
    density: StudentDensity, state: FloatArray, least_u: float, known: list[Mode], report: Callable[[], None]
) -> Mode | None:
    """The top of `density.height`, or `None` if the way leads to a known mode."""
    size, level, frame = density.size, density.height(state[None])[0], _frame(density, state)
    for _ in range(_MOST_STEPS):
        report()
        if any(np.square(mode.root @ (state - mode.centre)).sum() < 1 for mode in known):
            return None
        inverse, taken_in = inverse_triangle(frame), frame
        gradient, hessian = _derivatives(density, state, inverse[:size, :size])
        scales = np.append(np.ones(size), np.maximum(np.abs(np.diagonal(hessian)[size:]), 0.1) ** -0.5)
        step, root, gain, suits = _newton_step(gradient * scales, -hessian * scales * scales[:, None], size)
        step = inverse @ (scales * step)
        trials = state + np.outer(_STEP_SHARES, step / max(1.0, np.abs(step[size:]).max() / 2))
        heights = density.height(trials)
        if heights.max() <= level:
            break
        state, level = trials[heights.argmax()], heights.max()
        if gain < 0.1 or state[size] < least_u:
            break
        if not suits:
            frame = _frame(density, state)
    root = (root / scales) @ taken_in
    root *= np.sign(np.diagonal(root))[:, None]
    log_density = level - density.log_volume(state)
    return Mode(state, root, float(log_density - np.log(np.diagonal(root)).sum()))


def _newton_step(
    gradient: FloatArray, curvature: FloatArray, size: int
) -> tuple[FloatArray, FloatArray, float, bool]:
    """The step, a root of the curvature made positive, the step's squared length in SDs, and if the frame suits."""
    try:
        np.linalg.cholesky(curvature - _LEAST_CURVATURE * np.eye(len(gradient)))
    except np.linalg.LinAlgError:
        signed, directions = np.linalg.eigh(curvature)
        curvatures, slopes = np.maximum(np.abs(signed), _LEAST_CURVATURE), gradient @ directions
        # At a saddle the slope is 0, so the step is at least one SD along any direction that curves upwards.
        lengths = np.maximum(np.abs(slopes) / curvatures, (signed < 0) / np.sqrt(curvatures))
        root: Any = np.linalg.qr(np.sqrt(curvatures)[:, None] * directions.T, mode="r")
        return directions @ np.copysign(lengths, slopes), root, curvatures @ lengths**2, False
    root = np.linalg.cholesky(curvature, upper=True)
    step = lapack.dpotrs(root, gradient)[0]
    return step, root, step @ gradient, bool(0.1 < np.median(np.diagonal(curvature)[: size + 1]) < 10)


def _frame(density: StudentDensity, state: FloatArray) -> FloatArray:
    """A root of theta's precision given the rows' expected weights, and the identity for u and w."""
    size, frame = density.size, np.eye(len(state))
    v = np.exp(state[size : size + 1])
    weights = expected_weight((density.rows @ contrast(state[:size])) ** 2 / v, density.nu(state))
    frame[:size, :size] = weighted_roots(density, (weights * density.copies)[None], v)[0] / np.sqrt(v)
    return frame


def _derivatives(
    density: StudentDensity, state: FloatArray, basis: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The gradient and Hessian of the height, with theta moving along the columns of `basis`."""
    size, whitening, nu = density.size, density.whitening, float(density.nu(state))
    u, half = state[size], (nu + 1) / 2
    # A row times this gives the derivatives of its residual with the sign changed, and then the residual.
    local = np.column_stack([np.vstack([basis, np.zeros(size)]), contrast(state[:size])])
    kernel, first, second = _kernel_derivatives(density, local * np.exp(-u / 2) / np.sqrt(nu))
    gradient, hessian = np.zeros(len(state)), np.zeros((len(state), len(state)))
    gradient[: size + 1], hessian[: size + 1, : size + 1] = -half * first, -half * second
    growth, bend = slope_and_curvature(whitening.log_volume, u + log_inefficiency(nu))
    if density.errors.df is None:
        # The kernel depends on u and w only through u + log(nu).
        slope, curvature = slope_and_curvature(lambda x: density.nu_term(np.exp(x)), np.log(nu))
        loss, loss_bend = slope_and_curvature(lambda x: log_inefficiency(np.exp(x)), np.log(nu))
        slope += growth * loss - nu * kernel / 2 - half * first[-1]
        curvature += growth * loss_bend + bend * loss**2
        curvature -= nu * (kernel / 2 + first[-1]) + half * second[-1, -1]
        mixed = -nu * first / 2 - half * second[-1]
        mixed[-1] += bend * loss
        w = state[-1]
        link = 3 * w**2 / nu  # The derivative of log(nu) in w.
        gradient[-1] = link * slope + 2 / w
        hessian[-1, :-1] = hessian[:-1, -1] = link * mixed
        hessian[-1, -1] = link**2 * (curvature - slope) + 6 * w / nu * slope - 2 / w**2
    independent, conjugate = whitening.independent @ local, whitening.conjugate @ local * np.exp(-u / 2)
    fixed, scaled = independent.T @ independent, conjugate.T @ conjugate
    scaled[-1, -1] /= 2
    fixed[-1, -1] = 0.0
    gradient[: size + 1] += fixed[-1] + scaled[-1]
    hessian[: size + 1, : size + 1] -= scaled
    hessian[:size, :size] -= fixed[:-1, :-1]
    slope, curvature = slope_and_curvature(density.noise_term, u)
    gradient[size] += slope + growth
    hessian[size, size] += curvature + bend
    return gradient, hessian


def _kernel_derivatives(density: StudentDensity, local: FloatArray) -> tuple[float, FloatArray, FloatArray]:
    """The sum of log(1 + e^2), where e is a row's product with the last column, and its derivatives in theta and u."""
    e, copies, basis = density.rows @ local[:, -1], density.copies, local[:-1, :-1]
    q = 1 / (1 + e**2)
    slopes = 2 * copies * e * q
    slopes = np.stack([-slopes, slopes * q])
    first, mixed = np.column_stack([(slopes @ density.rows)[:, :-1] @ basis, slopes @ e / 2])
    second = np.empty_like(local)
    second[:-1, :-1] = density.products(2 * copies * q * (2 * q - 1), basis)
    second[-1] = second[:, -1] = mixed
    return float(copies @ np.log1p(e**2)), first, second
