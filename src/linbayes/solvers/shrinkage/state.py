"""What the compiled steps of the shrinkage samplers share: their inputs, a chain's state, and the scales' priors."""

from typing import Any, NamedTuple

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.linalg.loops import add_multiple, dot, set_multiple
from linbayes.model.noise import NoiseTerms
from linbayes.solvers.shrinkage.regression import LASSO_RATE

RIDGE, LASSO, HORSESHOE = 0, 1, 2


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
    """What the slopes that `stretch_scale` moves add to the fit."""
    roots: FloatArray
    """sqrt(d)."""
    scaled: FloatArray
    """(X sqrt(D))', if `Inputs.gram` is empty."""
    saved: FloatArray
    """The global scale and d before a jump, or which slopes `stretch_scale` moves."""


def log_global_prior(prior: ScalePrior, s: Any) -> Any:
    """The log prior density of s = log(global scale), less a constant, at a number or an array."""
    if prior.family == LASSO:
        return -s - LASSO_RATE * np.exp(-s)
    return s / 2 - np.log(prior.tau_scale2 + np.exp(s))


def log_local_prior(prior: ScalePrior, e: Any) -> Any:
    """The log prior density of e = log(d / global scale), less a constant, at a number or an array."""
    return e - np.exp(e) / 2 if prior.family == LASSO else e / 2 - np.log1p(np.exp(e))


def residuals(problem: Inputs, slopes: FloatArray, out: FloatArray) -> float:
    """Put y - X slopes in `out`, and give its sum of squares."""
    set_multiple(out, 1.0, problem.y)
    for j in range(len(slopes)):
        add_multiple(out[: problem.depths[j]], -slopes[j], problem.xt[j])
    return dot(out, out)
