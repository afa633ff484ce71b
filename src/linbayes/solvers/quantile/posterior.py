"""The posterior of one regression quantile, which treats the estimate as the data, as the robust posterior does."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy.special import ndtri

from linbayes.core.arrays import FloatArray
from linbayes.core.columns import Columns
from linbayes.core.findings import Finding
from linbayes.core.parameters import SIGMA2
from linbayes.core.wording import listed, printable
from linbayes.design.matrix import DesignRows
from linbayes.model.model import Model
from linbayes.model.rescaling import with_scale, without_penalty
from linbayes.model.rowwise import column_squares, on_matrix
from linbayes.posterior.closed_form import ClosedFormPosterior
from linbayes.posterior.estimates import Estimate
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.marginals import Marginals
from linbayes.posterior.predictive import Forecast, OwnColumn
from linbayes.posterior.problem import Problem
from linbayes.posterior.run import Run
from linbayes.posterior.scoring import ROUNDING, Densities, Scorer
from linbayes.render.blocks import Grid
from linbayes.render.plot_kinds import Plot
from linbayes.rows.access import RowAccess
from linbayes.solvers.normal.exact import ExactSolution
from linbayes.solvers.quantile.estimate import QuantileEstimate, check_loss
from linbayes.solvers.robust.estimate import RobustEstimate
from linbayes.solvers.robust.solution import RobustSolution

_NO_DISTRIBUTION = "a quantile model assumes no distribution for the errors"
_METHODS = (
    "The check loss was minimised with induced smoothing (Brown and Wang, 2005), and that estimate was taken as the "
    "data (Müller, 2013), with a sandwich covariance and a t distribution that allows for the error in it."
)
# A coefficient is thinly supported if fewer than this many of the rows behind it should lie beyond the quantile.
_THIN = 1.5


@dataclass(frozen=True)
class QuantileFit:
    """What the posterior keeps of the rows. The columns of [1 X] times `basis` are orthonormal."""

    estimates: tuple[QuantileEstimate, ...]
    basis: FloatArray
    rows_behind: FloatArray
    """For each coefficient, the effective number of rows that decide it."""


@dataclass(frozen=True)
class QuantilePredictor:
    """Predicts the quantile of new rows, with no interval for a new observation."""

    solution: ExactSolution
    level: float
    note: str
    draws = None
    columns: Sequence[OwnColumn] = ()

    @property
    def values_per_row(self) -> int:
        return len(self.solution.offset) + 3 * len(self.solution.quadrature.nodes)

    def __call__(self, rows: DesignRows, /) -> Forecast:
        marginals = self.solution.combinations(rows.matrix[:, self.solution.model.matrix_columns])
        low, median, high = marginals.quantiles(np.array([1 - self.level, 1, 1 + self.level]) / 2).T
        unknown = np.full(len(low), np.nan)
        return Forecast(marginals.location, low, high, unknown, unknown, unknown, median)

    def extended(self, rows: DesignRows, /) -> tuple[Forecast, Sequence[FloatArray]]:
        return self(rows), ()


@dataclass(frozen=True, kw_only=True)
class QuantileFitted(Fitted):
    quantile: float

    def plain(self, rows: DesignRows, fitted: FloatArray) -> tuple[DesignRows, FloatArray]:
        """The estimate rests only on the side of it that each row lies on."""
        sides = self.quantile - (1 - np.sign(rows.response - fitted)) / 2
        return rows, sides * np.sqrt(self.variance / rows.precisions)


@dataclass(frozen=True)
class CheckLossScorer(Scorer):
    """The working density of each row about a fit without it, so that a higher score is a lower check loss."""

    estimate: QuantileEstimate
    mean: FloatArray
    """This and the next two are loadings on [1 X]."""
    basis: FloatArray
    pulls: FloatArray
    """How far a unit of each whitened column's score moves the coefficients."""
    kept: FloatArray
    """The share of the score's variance that the prior leaves to the data, as a matrix."""
    approximation = "by one Newton step, and scored by the check loss"
    values_per_row = 64

    def densities(self, rows: DesignRows) -> tuple[Densities, Columns]:
        q, scale, roots = self.estimate.quantile, self.estimate.loss, np.sqrt(rows.precisions)
        columns = rows.matrix[:, :-1].T * roots
        white, residuals = self.basis @ columns, roots * rows.matrix[:, -1] - self.mean @ columns
        squares = np.square(q - (residuals < 0))
        lpd = np.log(q * (1 - q) * roots / scale) - check_loss(residuals, q) / scale
        optimism = squares * np.einsum("ij,ij->j", white, self.pulls @ columns) / scale
        elpd = np.where(column_squares(white) > 1 - ROUNDING, np.nan, lpd - optimism)
        influence = squares * np.einsum("ij,ij->j", white, self.kept @ white) / (2 * q * (1 - q))
        deviance_terms = {"mean": np.full(len(lpd), np.nan), "at_mean": lpd}
        return Densities(elpd, lpd, elpd + influence, optimism), deviance_terms


class QuantilePosterior(ClosedFormPosterior):
    """`flat` is the model without its priors."""

    title = "Bayesian quantile regression"
    plots: ClassVar[Mapping[str, Plot]] = {
        "coefficients": Plot("Coefficients", "linbayes.plots.coefficients:coefficients"),
        "residuals": Plot(
            "Rows below the fitted quantile", "linbayes.plots.quantiles:shares_below", of="rows"
        ),
    }

    def __init__(self, solver: str, problem: Problem, model: Model, flat: Model, fit: QuantileFit) -> None:
        super().__init__(solver, problem, replace(model, noise=flat.noise))
        self.flat, self.fit, (self.estimate,) = flat, fit, fit.estimates
        self.estimand = f"{self.estimate.quantile:g} quantile"
        self.run = Run("exact", [f"exact, with no chains; seed {self.request.sampling.seed}"], _METHODS)

    def state(self) -> dict[str, Any]:
        return super().state() | {"fit": self.fit, "flat": super(QuantilePosterior, self._alone).state()}

    @property
    def withheld(self) -> dict[str, str]:
        lacking = "likelihood", "new_observations", "error_quantiles", "weights"
        withheld = dict.fromkeys(lacking, _NO_DISTRIBUTION) | {
            "evidence": "a quantile, whose likelihood is only a working one",
            "update": "a quantile needs all the rows",
        }
        return super().withheld | withheld

    @property
    def allows_for(self) -> frozenset[str]:
        return super().allows_for | {"unequal_variance", "dominant_row", "piled_at_bound"}

    @cached_property
    def solution(self) -> ExactSolution:
        """The coefficients' posterior. In place of sigma2 it has the estimate's variance over the sandwich."""
        return self._given(self.model, self.estimate.degrees, 1.0)

    @cached_property
    def _variance(self) -> Any:
        """The marginal of sigma2, which is the square of the mean check loss."""
        estimate = self.estimate
        return self._given(without_penalty(self.flat), estimate.loss_degrees, estimate.loss**2).variance

    def _given(self, model: Model, degrees: float, multiple: float) -> ExactSolution:
        estimate = RobustEstimate(self.estimate.coefficients, self.fit.basis, ())
        return RobustSolution(estimate, model, self.estimate.root, 1.0).given(degrees, multiple)

    @cached_property
    def _axes(self) -> FloatArray:
        """The solution's axes among the whitened scores. They are orthonormal."""
        rotation = self.solution.rotation
        return np.linalg.solve(self.estimate.root, rotation.basis / rotation.singular).astype(float)

    def draw(self, count: int, rng: np.random.Generator) -> FloatArray:
        return self.draw_from(rng.standard_normal((count, len(self.model.names))), rng)

    def draw_from(self, scores: FloatArray, rng: np.random.Generator) -> FloatArray:
        """From standard normals of shape (draw, whitened column), which may be tied to another quantile's."""
        v, solution = self.solution.variance.draw(len(scores), rng), self.solution
        theta = solution.rotation.draw(v, scores @ self._axes)
        return solution.parameters(theta, self._variance.draw(len(scores), rng))

    @property
    def _marginals(self) -> tuple[Marginals, Marginals]:
        return self.solution.coefficients, self._variance

    def _combinations(self, weights: FloatArray, constant: float) -> Marginals:
        return self.solution.combinations(weights, constant)

    def predicted(self, original_units: bool) -> tuple[float, str]:
        """Which quantile a prediction is, and of what. A falling transform turns the order round."""
        q, scale = self.estimate.quantile, self.design.response_scale
        if original_units and scale.column:
            return q if scale.increasing else 1 - q, scale.column
        return q, self.design.response

    def predictor(self, level: float, median: bool = False) -> QuantilePredictor:
        q, response = self.predicted(median)
        note = f"These are posterior summaries of the {q:g} quantile of {response}, and not of its mean."
        return QuantilePredictor(self.solution, level, note)

    def fitted(self) -> Fitted:
        """Residuals are in units of the SD that normal errors with this check loss would have."""
        mean = self.solution.coefficients.location
        loadings = on_matrix(self.model, np.column_stack([mean, self.fit.basis]))
        variance = 2 * math.pi * math.exp(ndtri(self.estimate.quantile) ** 2) * self.estimate.loss**2
        return QuantileFitted(loadings, variance, self.likelihood, quantile=self.estimate.quantile)

    def scorer(self) -> Scorer:
        rotation, q, loadings = self.solution.rotation, self.estimate.quantile, self.fitted().loadings
        kept = (self._axes * rotation.conditional(np.ones(1))[1][0] * rotation.singular**2) @ self._axes.T
        pulls = on_matrix(self.model, self.estimate.root @ kept / math.sqrt(q * (1 - q)))
        return CheckLossScorer(self.estimate, loadings[0], loadings[1:], pulls, kept)

    def deviance(self, access: RowAccess | None = None) -> None:
        return None

    @cached_property
    def _alone(self) -> "QuantilePosterior":
        return QuantilePosterior(self.solver, self.problem, self.flat, self.flat, self.fit)

    def priors_in_words(self) -> list[tuple[str, str]]:
        return [pair for pair in super().priors_in_words() if pair[0] != SIGMA2.name]

    def rescaled(self, part: str, factor: float, access: RowAccess) -> "QuantilePosterior":
        model = with_scale(self.model, part, factor)
        return QuantilePosterior(self.solver, self.problem, model, self.flat, self.fit)

    def remarks(self) -> Iterator[Finding]:
        q = self.estimate.quantile
        if self.estimate.tied:
            message = (
                f"Many rows share one value of the response near its {self.estimand}. If the values are rounded, "
                "these results are for the unrounded ones. If they are counts, the intervals cannot be trusted."
            )
            yield Finding("tied_response", message, serious=True)
        elif self.estimate.piled:
            message = (
                f"Rows pile up at one value of the response near its {self.estimand}, which can move further one way "
                "than the other. Intervals reach as far both ways, so they are on the wide side."
            )
            yield Finding("tied_response", message)
        beyond = dict(zip(self.model.names, self.fit.rows_behind * min(q, 1 - q), strict=True))
        if thin := [name for name, rows in beyond.items() if rows < _THIN]:
            message = (
                f"So few rows decide {listed(map(printable, thin))} that hardly any of them should lie beyond the "
                f"{self.estimand}. Such intervals are rough."
            )
            yield Finding("few_rows_beyond", message, thin[0])
        yield from super().remarks()

    def facts(self) -> list[tuple[str, str]]:
        intervals = f"a sandwich posterior with {self.estimate.degrees:,.0f} degrees of freedom"
        return [("Quantile", f"{self.estimate.quantile:g}, from {intervals}")]

    def details(self) -> dict[str, Any]:
        own = {"quantile": self.estimate.quantile, "check_loss": self.estimate.loss}
        return own | {"errors": "unspecified", "r_squared": None}

    def tables(self, rows: Sequence[Estimate], level: float, full: bool) -> list[Grid]:
        main, *others = super().tables(rows, level, full)
        note = ["sigma2 is the square of the mean check loss."] * any(row.name == SIGMA2.name for row in rows)
        return [replace(main, notes=[*main.notes, *note]), *others]

    def model_in_words(self) -> str:
        return f"We fitted the linear regression {self.request.formula} for the {self.estimand} of the response to"
