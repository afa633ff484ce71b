"""The ordinary fit under the flat prior, and then a pass over its residuals."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError, LinbayesError, PriorError
from linbayes.core.priors import Flat, Normal, Weak
from linbayes.core.records import rebuilt
from linbayes.core.wording import listed, printable, quoted
from linbayes.design.design import Design, DesignRows
from linbayes.likelihoods.normal import NormalErrors
from linbayes.linalg.factor import inverse_triangle, triangle
from linbayes.model.model import Model
from linbayes.model.rowwise import on_matrix
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.single_model import ModelPosterior
from linbayes.posterior.solver import Solver
from linbayes.request.request import Request
from linbayes.rows.access import RowAccess
from linbayes.solvers.normal.solver import NormalSolver
from linbayes.solvers.robust.estimate import Residuals, RobustEstimate, sandwiches
from linbayes.solvers.robust.posterior import RobustPosterior
from linbayes.tables.batch import Batch


@dataclass(frozen=True)
class Whitening:
    """Takes rows of [1 X y] to `Residuals`, on any thread or machine."""

    centre: FloatArray
    loadings: FloatArray
    """Of shape (column of [Z e], column of [1 X y] less its centre)."""
    mean_weight: float
    groupings: tuple[str, ...]

    def __call__(self, batch: Batch, rows: DesignRows) -> Residuals:
        return self.residuals(np.subtract(rows.matrix, self.centre, out=rows.matrix), rows)

    def residuals(self, centred: FloatArray, rows: DesignRows) -> Residuals:
        weights = None if rows.weights is None else rows.weights / self.mean_weight
        return Residuals(
            centred @ self.loadings.T, weights, rows.counts, [rows.side[name] for name in self.groupings]
        )


class RobustSolver(Solver):
    name = "robust"
    likelihoods = (NormalErrors,)
    priors = (Flat, Normal, Weak)
    options = (*(name for name in Solver.options if name != "noise_prior"), "robust", "cluster")
    plain: ClassVar[Solver] = NormalSolver()

    def supports(self, request: Request, design: Design) -> bool:
        return bool(request.robust or request.cluster) and super().supports(request, design)

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        if request.sampling.sampler not in ("auto", "exact") or request.sampling.chain_options:
            raise LinbayesError(
                "Robust and clustered intervals are exact, so they take no sampler or options for chains."
            )
        if not design.columns:
            raise LinbayesError("The model has no coefficients to give robust intervals for.")
        for name in design.clusters:
            if design.groupings[name].size == 1:
                raise DataError(
                    f"All the rows are in one cluster of {quoted(name)}, and how clusters vary cannot be estimated "
                    "from one. Cluster by something finer, or use robust if the rows are independent."
                )

    def solve(self, problem: Problem, access: RowAccess) -> Posterior:
        plain, model = self.plain.solve(_without_priors(problem), access), self.model(problem)
        assert isinstance(plain, ModelPosterior)
        flat, data = plain.model, problem.data
        if extra := [printable(name) for name in model.names if name not in flat.names]:
            raise PriorError(
                f"Robust intervals need the data alone to determine every coefficient, and other columns add up to "
                f"{listed(extra)}. Leave that out."
            )
        if not flat.residual_sum:
            raise DataError(
                "The columns give the response exactly, so there are no residuals to make robust intervals from."
            )
        r, mean_weight = triangle(flat.r), data.factor.r[0, 0] ** 2 / data.observations
        inverse = flat.coordinates.to_original(inverse_triangle(r[:-1, :-1]))
        estimate = RobustEstimate(inverse @ r[:-1, -1], inverse * math.sqrt(mean_weight), ())
        loadings = on_matrix(flat, np.column_stack([estimate.basis, -estimate.coefficients]))
        loadings, centre = np.column_stack([loadings, np.eye(len(loadings))[-1]]), 0 * data.factor.means
        if flat.has_intercept:  # Centring the rows first keeps the digits of a column such as a Unix time.
            centre[1:], loadings[1:, 0] = data.factor.means[1:], 0.0
        whitening = Whitening(centre, loadings, mean_weight, problem.design.clusters)
        return self.posterior(problem, model, plain, self.with_sandwiches(estimate, whitening, plain, access))

    def restore(self, problem: Problem, state: Mapping[str, Any]) -> Posterior:
        plain = self.plain.restore(_without_priors(problem), state["plain"])
        assert isinstance(plain, ModelPosterior)
        return self.posterior(
            problem, self.model(problem, state), plain, rebuilt(RobustEstimate, state["estimate"])
        )

    def model(self, problem: Problem, state: Mapping[str, Any] | None = None) -> Model:
        return problem.model(state)

    def posterior(
        self, problem: Problem, model: Model, plain: ModelPosterior, estimate: RobustEstimate
    ) -> Posterior:
        return RobustPosterior(self.name, problem, model, plain, estimate)

    def with_sandwiches(
        self, estimate: RobustEstimate, whitening: Whitening, plain: ModelPosterior, access: RowAccess
    ) -> RobustEstimate:
        sizes = [plain.design.groupings[name].size for name in plain.design.clusters]
        found = sandwiches(
            lambda: access.source.map(whitening, access.scan),
            estimate.basis.T,
            sizes,
            plain.data.rows,
            bool(plain.request.weights),
        )
        return replace(estimate, sandwiches=found)


def _without_priors(problem: Problem) -> Problem:
    return replace(problem, request=problem.request.without_priors())
