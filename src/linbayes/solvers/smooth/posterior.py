"""The posterior with the smooths' SDs integrated over, as results see it: exact for one smooth, and else sampled."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.core.parameters import SIGMA2, Parameter, Role
from linbayes.core.quantiles import QUANTILES
from linbayes.core.threads import single_threaded_blas
from linbayes.linalg.factor import triangle
from linbayes.model.model import Model
from linbayes.model.rescaling import with_scale
from linbayes.model.rowwise import on_matrix
from linbayes.model.smooths import Smoothness
from linbayes.posterior.chains import ChainPosterior
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.marginals import Curve, Marginals
from linbayes.posterior.predictive import Predictor
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.scoring import Scorer
from linbayes.posterior.single_model import ModelPosterior, sd_prior_density
from linbayes.rows.access import RowAccess
from linbayes.solvers.groups.effects import Loads
from linbayes.solvers.groups.exact import NodeLeftOut
from linbayes.solvers.groups.integrated import LatticePosterior
from linbayes.solvers.groups.rows import Mixture, MixturePredictor
from linbayes.solvers.smooth.collapsed import Penalised, SmoothSDs

_MIXED_DRAWS = 400
# Past so many rows times coefficients, draws score the rows as well as the nodes do, and sooner.
_MOST_FOR_EXACT_SCORES = 100_000


@dataclass(frozen=True)
class CoefficientMixture(Mixture):
    """Normal coefficients in each component. `loadings` holds their mean and then a root of their covariance."""

    loadings: FloatArray
    """Of shape (component, 1 + coefficient, column of [1 X])."""

    @property
    def values_per_row(self) -> int:
        return self.loadings[..., 0].size + super().values_per_row

    def known(self, matrix: FloatArray, loads: Loads) -> tuple[FloatArray, FloatArray]:
        width = self.loadings.shape[2]
        values = (matrix[:, :width] @ self.loadings.reshape(-1, width).T).reshape(
            -1, *self.loadings.shape[:2]
        )
        return values[..., 0], np.einsum("rki,rki->rk", values[..., 1:], values[..., 1:])


class SmoothPosterior(ModelPosterior):
    scaled_priors: ClassVar = {
        **ModelPosterior.scaled_priors,
        "groups": "scale of the priors on the smooths' SDs",
    }

    @cached_property
    def solution(self) -> Penalised:
        return Penalised(self.model, SmoothSDs(self.model))

    def hyperparameters(self) -> tuple[Parameter, ...]:
        return tuple(Parameter(each.sd_name, Role.GROUP, positive=True) for each in self.model.smooths)

    @cached_property
    def components(self) -> tuple[FloatArray, ...]:
        """Points, their weights, and the coefficients' `conditional` there. These are some of the draws."""
        variance, *sds = self.spaced_draws(_MIXED_DRAWS)[len(self.model.names) :]
        h = [axis.h(2 * np.log(sd)) for axis, sd in zip(self.solution.covariance.axes, sds, strict=True)]
        points = np.array([*h, np.log(variance)])
        return points, np.full(_MIXED_DRAWS, 1 / _MIXED_DRAWS), *self.solution.conditional(points)

    def mixture_at(
        self, points: FloatArray, weights: FloatArray, means: FloatArray, roots: FloatArray
    ) -> CoefficientMixture:
        to_matrix = on_matrix(self.model, self.model.coordinates.to_original(np.eye(len(self.model.names))))
        loadings = np.hstack([means[:, None], roots.mT]) @ to_matrix
        return CoefficientMixture((), weights / weights.sum(), {SIGMA2.name: np.exp(points[-1])}, loadings)

    @cached_property
    def smoothness(self) -> tuple[Smoothness, ...]:
        points, weights, _, roots = self.components
        degrees = self.solution.effective_df(points, roots) @ weights
        return tuple(
            Smoothness(each.name, float(df)) for each, df in zip(self.model.smooths, degrees, strict=True)
        )

    def prior_density(self, name: str, low: float, high: float, peak: float) -> tuple[str, Curve] | None:
        own = (sd_prior_density(s.prior, low, high, peak) for s in self.model.smooths if s.sd_name == name)
        return next(own, None) or super().prior_density(name, low, high, peak)


class ExactSmoothPosterior(SmoothPosterior, LatticePosterior):
    solution: Penalised

    def __init__(self, solver: str, problem: Problem, model: Model) -> None:
        super().__init__(solver, problem, model)
        with single_threaded_blas(len(self.names)):
            self.lattice = self.solution.lattice
        self.log_marginal_likelihood = self.solution.log_marginal_likelihood
        self.run = self.exact_run("the coefficients", f"sigma2 and {self.names[-1]}")

    def hyperparameter_marginal(self) -> Marginals:
        return self.solution.covariance.axes[0].sd(self.lattice, self.solution.covariance.tail)

    @cached_property
    def components(self) -> tuple[FloatArray, ...]:
        return self.solution.components

    def predictor(self, level: float, median: bool = False) -> Predictor:
        return MixturePredictor(self.mixture_at(*self.components), level, order=2 * min(self.solution.tails))

    def scorer(self) -> Scorer:
        if self.data.rows * len(self.names) > _MOST_FOR_EXACT_SCORES:
            return super().scorer()
        return NodeLeftOut.of(self.solution, self.mixture_at, self.flat_loadings())

    def fitted(self) -> Fitted:
        mixture = self.mixture_at(*self.components)
        loadings, precisions = mixture.loadings, mixture.weights / mixture.values[SIGMA2.name]
        loadings[:, 0] -= (mean := mixture.weights @ loadings[:, 0])
        root = triangle(np.vstack(list(loadings * np.sqrt(precisions)[:, None, None])))
        return Fitted(np.vstack([mean, root]), float(1 / precisions.sum()), self.likelihood)

    @cached_property
    def without_priors(self) -> Mapping[str, FloatArray] | None:
        if not self.model.has_priors:
            return None
        problem = replace(self.problem, request=self.request.without_priors())
        with suppress(LinbayesError):  # The posterior is improper without the priors.
            alone = ExactSmoothPosterior(self.solver, problem, problem.model())
            return alone.model.determined(alone.names, alone.quantiles(np.array(QUANTILES)))
        return {}

    def rescaled(self, part: str, factor: float, access: RowAccess) -> Posterior:
        return ExactSmoothPosterior(self.solver, self.problem, with_scale(self.model, part, factor))


class SampledSmoothPosterior(SmoothPosterior, ChainPosterior):
    methods: ClassVar = {
        "metropolis": "a Metropolis sampler on the variances, with the coefficients drawn given them,"
    }

    def moment_orders(self) -> dict[str, float]:
        tails = zip(self.model.smooths, self.solution.covariance.tails, strict=True)
        return super().moment_orders() | {each.sd_name: 2 * tail for each, tail in tails}
