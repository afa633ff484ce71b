"""The exact posterior, as results see it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import PriorError
from linbayes.core.findings import Finding
from linbayes.linalg.factor import column_norms
from linbayes.model.model import Model
from linbayes.model.noise import LEAST_TAIL_INDEX
from linbayes.model.rescaling import with_scale
from linbayes.model.rotation import Rotation, rotate
from linbayes.model.rowwise import column_squares, on_matrix
from linbayes.posterior.closed_form import ClosedFormPosterior
from linbayes.posterior.deviance import Deviance, deviance_of_squares
from linbayes.posterior.estimates import Estimate, exact_estimates
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.joint import ZeroTail
from linbayes.posterior.marginals import Marginals
from linbayes.posterior.mixtures import known_values
from linbayes.posterior.predictive import Predictor
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.run import Run
from linbayes.posterior.scoring import Scorer
from linbayes.posterior.single_model import ModelPosterior
from linbayes.rows.access import RowAccess
from linbayes.solvers.normal.exact import ExactSolution, exact_solution
from linbayes.solvers.normal.left_out import ExactLeftOut
from linbayes.solvers.normal.predictive import ScaledPredictor, exact_predictor

_NO_ROW_TO_SPARE = (
    "with one row fewer the posterior would be improper. Use fewer terms, or a proper prior such as weak"
)


class ExactPosterior(ClosedFormPosterior):
    solution: ExactSolution

    @classmethod
    def of(cls, problem: Problem, model: Model, rotation: Rotation | None = None) -> ModelPosterior:
        """The posterior, or the reason why it is improper."""
        if (solution := exact_solution(model, rotation)) is None:
            return PerfectFit(problem, model)
        posterior = cls("normal", problem, model)
        posterior.solution, posterior.run = solution, exact_run(problem)
        return posterior

    @property
    def log_marginal_likelihood(self) -> float | None:  # type: ignore[override]
        return None if self.problem.held else self.solution.log_marginal_likelihood

    @property
    def withheld(self) -> dict[str, str]:
        withheld = super().withheld
        if self.solution.quadrature.tail_index - 0.5 < LEAST_TAIL_INDEX:
            withheld["leave_one_out"] = _NO_ROW_TO_SPARE
        return withheld

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        return self.solution.draw(count, rng)

    @property
    def _marginals(self) -> tuple[Marginals, Marginals]:
        return self.solution.coefficients, self.solution.variance

    def _combinations(self, weights: FloatArray, constant: float) -> Marginals:
        return self.solution.combinations(weights, constant)

    def zero_tail(self, names: Sequence[str]) -> ZeroTail:
        return self.solution.zero_tail(list(map(self.model.names.index, names))) or super().zero_tail(names)

    def covariance(self) -> FloatArray:
        solution, weights = self.solution, self.solution.quadrature.weights
        means, variances = solution.rotation.conditional(np.exp(solution.quadrature.nodes))
        within = weights @ variances
        if np.isfinite(mean := solution.variance.mean[0]):
            within[: solution.rotation.free] = mean  # The plain weights would miss its tail.
        between = solution.basis @ (means - weights @ means).T
        return (solution.basis * within) @ solution.basis.T + (between * weights) @ between.T

    def predictor(self, level: float, median: bool = False) -> Predictor:
        return exact_predictor(self.solution, level, median)

    def scorer(self) -> Scorer:
        return ExactLeftOut.of(self.solution)

    def fitted(self) -> Fitted:
        solution, quadrature, rotation = self.solution, self.solution.quadrature, self.solution.rotation
        v = np.exp(quadrature.nodes)
        variance = 1 / (quadrature.weights @ (1 / v))
        root = solution.basis * np.sqrt(rotation.conditional(np.array([variance]))[1] / variance)
        loadings = solution.loadings(quadrature.weights @ rotation.conditional(v)[0], root)
        return Fitted(loadings, float(variance), self.likelihood)

    def deviance(self, access: RowAccess | None = None) -> Deviance:
        quadrature, rotation, r = self.solution.quadrature, self.solution.rotation, self.model.r
        v = np.exp(quadrature.nodes)
        means, variances = rotation.conditional(v)
        residuals = r[:, :-1] @ (rotation.offset[:, None] + rotation.basis @ means.T) - r[:, -1:]
        squares = column_squares(residuals) + variances @ column_squares(r[:, :-1] @ rotation.basis)
        at_mean = column_squares(residuals @ quadrature.weights[:, None]), self.solution.variance.mean
        mean = quadrature.weights @ deviance_of_squares(self.data, squares, v)
        return Deviance(float(mean), float(deviance_of_squares(self.data, *at_mean)[0]))

    def remarks(self) -> Iterator[Finding]:
        if self.solution.quadrature.tail_index <= 2:
            yield Finding(
                "no_moments",
                "With so few rows to spare, the posterior's tails are too heavy for some means or SDs to exist. "
                "Those are not given; medians and intervals are sound.",
            )
        yield from ModelPosterior.remarks(self)

    @cached_property
    def _alone(self) -> "ExactPosterior | None":
        problem = self.problem.without_priors()
        with suppress(PriorError):
            if isinstance(alone := ExactPosterior.of(problem, problem.model()), ExactPosterior):
                return alone
        return None

    def rescaled(self, part: str, factor: float, access: RowAccess) -> Posterior:
        """An independent prior's scale changes only the singular values, so the SVD is not repeated."""
        model, old = with_scale(self.model, part, factor), self.solution.rotation
        if part == "coefficients" and (model.prior.conjugate.columns.size or model.smooths):
            return ExactPosterior.of(self.problem, model)
        stretch = np.where((old.prior_precision > 0) & (part == "coefficients"), factor, 1.0)
        rotation = replace(
            old,
            basis=old.basis * stretch,
            inverse_basis=old.inverse_basis / stretch[:, None],
            singular=old.singular * stretch,
            prior_mean=old.prior_mean / stretch,
        )
        return ExactPosterior.of(self.problem, model, rotation)


class PerfectFit(ModelPosterior):
    """The columns give the response exactly, so under the default priors the posterior is a single point."""

    exact, without_priors = True, None

    def __init__(self, problem: Problem, model: Model) -> None:
        super().__init__("normal", problem, model)
        self.run, rotation, factor = exact_run(problem), rotate(model), model.data.factor
        point, basis = map(model.coordinates.to_original, (rotation.offset, rotation.basis))
        # With no spread to measure it against, rounding error would pass for a certain effect.
        lengths = column_norms(factor.about(np.zeros_like(factor.shift)))[model.matrix_columns]
        point[np.abs(point) * lengths <= model.rounding[-1]] = 0.0
        self._values = np.append(point, 0.0)
        self._loadings = on_matrix(model, np.column_stack([point, basis]))

    @property
    def withheld(self) -> dict[str, str]:
        parts = "spread", "trace", "prior_density", "leave_one_out"
        return super().withheld | dict.fromkeys(parts, "the fit is perfect")

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        return np.repeat(self._values[:, None], count, axis=1)

    def estimates(self, level: float) -> list[Estimate]:
        return exact_estimates(self.names, known_values(self._values), level)

    def marginals(self, weights: FloatArray, constant: float = 0.0) -> Marginals:
        return known_values(weights @ self._values + constant)

    def predictor(self, level: float, median: bool = False) -> Predictor:
        return ScaledPredictor(self._loadings, 0.0, 0.0)

    def fitted(self) -> Fitted:
        return Fitted(self._loadings, 0.0, self.likelihood)

    def deviance(self, access: RowAccess | None = None) -> None:
        return None

    def remarks(self) -> Iterator[Finding]:
        yield Finding(
            "perfect_fit",
            "The fit is perfect: the columns give the response exactly, to rounding, so sigma2 is 0 and the "
            "coefficients have no spread. Check that no covariate is made from the response.",
            serious=True,
        )
        yield from super().remarks()


def exact_run(problem: Problem) -> Run:
    line = f"exact, with no Monte Carlo error; seed {problem.request.sampling.seed} for any draws"
    methods = (
        "The posterior was computed without simulation, by integrating the coefficients analytically and the "
        "error variance by numerical quadrature."
    )
    return Run("exact", [line], methods)
