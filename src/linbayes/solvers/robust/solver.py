"""The ordinary fit under the flat prior, and then a pass over its residuals."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError, PriorError
from linbayes.core.priors import Flat, Normal, Weak
from linbayes.core.records import rebuilt
from linbayes.core.threads import single_threaded_blas
from linbayes.core.wording import listed, printable, quoted
from linbayes.design.design import Design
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
from linbayes.solvers.robust.estimate import RobustEstimate, ways_of
from linbayes.solvers.robust.posterior import RobustPosterior
from linbayes.solvers.robust.residuals import Residualizer, sandwich
from linbayes.solvers.robust.sandwich import Sandwich


class RobustSolver(Solver):
    name = "robust"
    likelihoods = (NormalErrors,)
    priors = (Flat, Normal, Weak)
    options = (*(name for name in Solver.options if name != "noise_prior"), "robust", "cluster")
    plain: ClassVar[Solver] = NormalSolver()
    posterior_type: ClassVar[type[RobustPosterior]] = RobustPosterior

    def supports(self, request: Request, design: Design) -> bool:
        return bool(request.robust or request.cluster) and super().supports(request, design)

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        request.sampling.require_no_chains("Robust and clustered intervals are exact")
        for name in design.clusters:
            if design.groupings[name].size == 1:
                raise DataError(
                    f"All the rows are in one cluster of {quoted(name)}, and how clusters vary cannot be estimated "
                    "from one. Cluster by something finer, or use robust if the rows are independent."
                )

    def solve(self, problem: Problem, access: RowAccess) -> Posterior:
        plain, model = self.plain.solve(problem.without_priors(), access), self.model(problem)
        assert isinstance(plain, ModelPosterior)
        flat = plain.model
        require_determined(model, flat, "Robust intervals need")
        if not flat.names:
            raise DataError(
                "No coefficient is left to give a robust interval for. Fit without one to see why."
            )
        if not flat.residual_sum:
            raise DataError(
                "The columns give the response exactly, so there are no residuals to make robust intervals from."
            )
        with single_threaded_blas():
            return self.posterior_type(self.name, problem, model, plain, self._estimate(plain, access))

    def _estimate(self, plain: ModelPosterior, access: RowAccess) -> RobustEstimate:
        coefficients, basis, unclustered = self.least_squares(plain)
        found, stand_ins = [], dict[str, None]()
        for way in ways_of(plain.design.clusters):
            residualizer = self.with_effects(replace(unclustered, clusters=way), plain, access)
            found.append(self.sandwich(residualizer, basis, plain, access))
            stand_ins |= dict.fromkeys(residualizer.stand_ins())
        return RobustEstimate(coefficients, basis, tuple(found), tuple(stand_ins))

    def least_squares(self, plain: ModelPosterior) -> tuple[FloatArray, FloatArray, Residualizer]:
        """The estimate, the `basis` of a `RobustEstimate`, and the way from rows to residuals."""
        flat, data = plain.model, plain.data
        r, mean_weight = triangle(flat.r), data.factor.r[0, 0] ** 2 / data.observations
        inverse = flat.coordinates.to_original(inverse_triangle(r[:-1, :-1]))
        coefficients, basis = inverse @ r[:-1, -1], inverse * math.sqrt(mean_weight)
        loadings, centre = on_matrix(flat, np.column_stack([basis, -coefficients])).T, 0 * data.factor.means
        loadings = np.vstack([loadings, np.eye(len(basis) + 1)[-1]])
        if flat.has_intercept:  # Centring the rows first keeps the digits of a column such as a Unix time.
            centre[1:], loadings[0, 1:] = data.factor.means[1:], 0.0
        return coefficients, basis, Residualizer(centre, loadings, mean_weight, ())

    def sandwich(
        self, residualizer: Residualizer, basis: FloatArray, plain: ModelPosterior, access: RowAccess
    ) -> Sandwich:
        """The sandwich for the clusters of `residualizer`. `basis` takes the coefficients of Z to the model's."""
        read, columns = (
            partial(access.source.map, residualizer, access.scan),
            residualizer.loadings.shape[1] - 1,
        )
        sizes = [plain.design.groupings[name].size for name in residualizer.clusters]
        weighted = bool(plain.request.weights) and not residualizer.as_precisions
        return residualizer.discounted(sandwich(read, basis.T, columns, sizes, plain.data.rows, weighted))

    def restore(self, problem: Problem, state: Mapping[str, Any]) -> Posterior:
        plain = self.plain.restore(problem.without_priors(), state["plain"])
        assert isinstance(plain, ModelPosterior)
        estimate = rebuilt(RobustEstimate, state["estimate"])
        return self.posterior_type(self.name, problem, self.model(problem, state), plain, estimate)

    def model(self, problem: Problem, state: Mapping[str, Any] | None = None) -> Model:
        return problem.model(state)

    def with_effects(
        self, residualizer: Residualizer, plain: ModelPosterior, access: RowAccess
    ) -> Residualizer:
        """The same, taking out any absorbed effects too."""
        return residualizer


def require_determined(model: Model, flat: Model, needs: str) -> None:
    """Refuse coefficients that only a prior tells apart. `flat` is the model without its declared priors."""
    if extra := [printable(name) for name in model.names if name not in flat.names]:
        raise PriorError(
            f"{needs} the data alone to determine every coefficient, and other columns add up to {listed(extra)}. "
            "Leave that out."
        )
    if len(flat.r) - bool(flat.residual_sum) < len(flat.names):
        raise PriorError(
            f"{needs} the data alone to determine every coefficient, and other columns add up to part of a smooth. "
            "Leave out any term that it overlaps, give it a smaller k, or use a spline of fixed smoothness, such as "
            "ns(x, 5)."
        )
