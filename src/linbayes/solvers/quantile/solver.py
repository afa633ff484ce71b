"""Quantiles: gathering the rows, and refusing what they cannot support."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError, LinbayesError
from linbayes.core.priors import Flat, Normal, Weak
from linbayes.core.records import rebuilt
from linbayes.core.threads import single_threaded_blas
from linbayes.core.wording import counted
from linbayes.design.design import Design
from linbayes.likelihoods.normal import NormalErrors
from linbayes.model.model import Model
from linbayes.model.rescaling import without_penalty
from linbayes.model.rotation import rotate
from linbayes.model.whitening import Whitening
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.solver import Solver
from linbayes.request.request import Request
from linbayes.rows.access import RowAccess
from linbayes.rows.gathering import require_memory, whitened_rows
from linbayes.solvers.quantile.estimate import WhitenedRows, estimate_quantile
from linbayes.solvers.quantile.posterior import QuantileFit, QuantilePosterior
from linbayes.solvers.quantile.several import SeveralQuantiles
from linbayes.solvers.robust.solver import require_determined

_FEWEST_BEYOND = 5
# A pile has over this many times the rows of the values on either side.
_PILE = 8
_NEEDS_ROWS = "Quantiles"


class QuantileSolver(Solver):
    name = "quantile"
    likelihoods = (NormalErrors,)
    priors = (Flat, Normal, Weak)
    options = (*(name for name in Solver.options if name != "noise_prior"), "quantile")

    def supports(self, request: Request, design: Design) -> bool:
        return bool(request.quantile) and super().supports(request, design)

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        request.sampling.require_no_chains("A quantile's posterior needs no chains")
        if not design.columns:
            raise LinbayesError("The model has no coefficients to estimate a quantile by.")
        require_memory(rows or 0, len(design.columns), _NEEDS_ROWS)

    def solve(self, problem: Problem, access: RowAccess) -> Posterior:
        for quantile in problem.request.quantile:
            _require_rows_beyond(quantile, problem.data.observations, 0)
        model, flat = problem.model(), problem.without_priors().model()
        require_determined(model, flat, "A quantile needs")
        for quantile in problem.request.quantile:
            _require_rows_beyond(quantile, problem.data.observations, len(flat.names))
        if not flat.residual_sum:
            raise DataError("The columns give the response exactly, so all its quantiles are the same.")
        with single_threaded_blas(len(flat.names)):
            whitening = Whitening(flat, rotate(without_penalty(flat)))
            rows, basis, estimates = _gather(whitening, access), whitening.basis, []
            for quantile in problem.request.quantile:
                white = estimate_quantile(rows, quantile, access.progress)
                coefficients = basis @ white.coefficients + whitening.origin
                estimates.append(replace(white, coefficients=coefficients, root=basis @ white.root))
            fit = QuantileFit(tuple(estimates), basis, _rows_behind(rows, basis))
        return self._posterior(problem, model, flat, fit)

    def restore(self, problem: Problem, state: Mapping[str, Any]) -> Posterior:
        flat = problem.without_priors().model(state["flat"])
        return self._posterior(problem, problem.model(state), flat, rebuilt(QuantileFit, state["fit"]))

    def _posterior(self, problem: Problem, model: Model, flat: Model, fit: QuantileFit) -> Posterior:
        parts = [
            QuantilePosterior(self.name, problem, model, flat, replace(fit, estimates=(estimate,)))
            for estimate in fit.estimates
        ]
        return parts[0] if len(parts) == 1 else SeveralQuantiles(parts)


def _require_rows_beyond(quantile: float, observations: float, coefficients: int) -> None:
    share, needed = min(quantile, 1 - quantile), max(_FEWEST_BEYOND, coefficients)
    if round(share * observations, 6) >= needed:
        return
    least = math.ceil(1000 * needed / observations) / 1000
    raise DataError(
        f"The {quantile:g} quantile is too extreme for {counted(round(observations), 'row')}: about "
        f"{share * observations:.2g} would lie beyond it, and an interval needs {_FEWEST_BEYOND} there, and one for "
        f"each coefficient. It takes {math.ceil(round(needed / share, 6)):,} rows"
        + f", and these allow quantiles from {least:g} to {1 - least:g}" * (least <= 0.5)
        + "."
    )


def _gather(whitening: Whitening, access: RowAccess) -> WhitenedRows:
    require_memory(whitening.model.data.rows, len(whitening.origin), _NEEDS_ROWS)
    values, counts, weights, responses, sparse = whitened_rows(whitening, access)
    distinct, places = np.unique(responses, return_inverse=True)
    steps, sizes = np.diff(distinct), np.pad(np.bincount(places, counts), 1, constant_values=1)
    piles = sizes[1:-1] > _PILE * np.maximum(sizes[:-2], sizes[2:])
    rounded = 0 < len(steps) < sizes[1:-1][~piles].sum() / 2
    resolution = np.median(steps) * np.sqrt(weights) if rounded else 0.0
    return WhitenedRows(values, counts, resolution, piles[places], sparse, whitening.transform[:, :-1])


def _rows_behind(rows: WhitenedRows, basis: FloatArray) -> FloatArray:
    """One over the sum of the squares of the rows' shares in each coefficient's least-squares variance."""
    directions = (basis / np.linalg.norm(basis, axis=1, keepdims=True)).T
    return 1 / np.sum(
        [rows.counts[run] @ np.square(np.square(part)) for run, part in rows.times(directions)], axis=0
    )
