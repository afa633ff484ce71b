"""What the exact and the sampled posterior have in common, as results see them."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.findings import Finding
from linbayes.core.parameters import Parameter
from linbayes.design.design import DesignRows
from linbayes.model.model import variance_tail
from linbayes.model.noise import LEAST_TAIL_INDEX
from linbayes.posterior.chains import ChainPosterior
from linbayes.posterior.deviance import Deviance, deviance_of_rows
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.marginals import CURVE_POINTS, Curve
from linbayes.posterior.predictive import SIMULATED, DrawnPredictor, Predictor
from linbayes.posterior.problem import Problem
from linbayes.posterior.scoring import Scorer
from linbayes.posterior.single_model import ModelPosterior
from linbayes.rows.access import RowAccess
from linbayes.rows.source import RowSource
from linbayes.solvers.covariance.autoregression import Autoregression
from linbayes.solvers.covariance.sigma_by import Spread
from linbayes.solvers.covariance.structure import ErrorPredictor, ErrorSample, Structure, WhitenedFitted

_DEVIANCE_DRAWS, _RESIDUAL_DRAWS = 2000, 10_000


def structure_of(problem: Problem) -> Structure:
    return Spread(problem) if problem.request.sigma_by else Autoregression(problem)


class CovariancePosterior(ModelPosterior):
    @cached_property
    def structure(self) -> Structure:
        return structure_of(self.problem)

    def hyperparameters(self) -> tuple[Parameter, ...]:
        return self.structure.parameters

    @property
    def residual_note(self) -> str:  # type: ignore[override]
        return self.structure.residual_note

    @property
    def withheld(self) -> dict[str, str]:
        withheld = super().withheld
        if variance_tail(self.model) - 0.5 < LEAST_TAIL_INDEX:
            withheld["leave_one_out"] = (
                "with one row fewer the posterior would be improper. Use a proper prior"
            )
        return withheld | ({"update": reason} if (reason := self.structure.why_no_update) else {})

    def as_sample(self, draws: FloatArray) -> ErrorSample:
        return self.structure.sample(super().as_sample(draws))

    @property
    def allows_for(self) -> frozenset[str]:
        return super().allows_for.union(self.structure.allows_for)

    def in_context(self, source: RowSource) -> RowSource:
        return self.structure.in_context(source)

    def placer(self, own: bool) -> Callable[[DesignRows], DesignRows] | None:
        return self.structure.placer(own)

    def predictor(self, level: float, median: bool = False) -> Predictor:
        sample = self.as_sample(self.spaced_draws(min(SIMULATED, self.draws[0].size)))
        return ErrorPredictor(sample, DrawnPredictor.of(sample, level, median))

    def scorer(self) -> Scorer:
        return self.structure.scorer(self.exact_scorer() or super().scorer(), self._joint)

    def exact_scorer(self) -> Scorer | None:
        return None

    def fitted(self) -> Fitted:
        typical = self.as_sample(np.array([[self.median(name)] for name in self.names]))
        draws = self.rough_draws(_RESIDUAL_DRAWS)
        if len(self.structure.parameters) == 1:
            # Leverages are given the hyperparameter. Near a unit root its other values would swamp them.
            nearest = np.argsort(np.abs(draws[-1] - self.median(self.names[-1])))
            draws = draws[:, nearest[: len(nearest) // 5]]
        return WhitenedFitted(**vars(Fitted.of(self.as_sample(draws))), typical=typical)

    def rough_fitted(self) -> Fitted:
        typical = self.as_sample(np.array([[self.median(name)] for name in self.names]))
        return WhitenedFitted(typical.coefficients, typical.variance[0], self.likelihood, typical=typical)

    def deviance(self, access: RowAccess | None = None) -> Deviance | None:
        return deviance_of_rows(self._joint, access) if access and access.open else None

    @property
    def _joint(self) -> ErrorSample:
        return self.as_sample(self.spaced_draws(_DEVIANCE_DRAWS)).joint()

    def variance_parts(self, draws: FloatArray) -> dict[str, FloatArray]:
        """Only for AR(1) errors, whose sigma2 is the variance of an innovation."""
        parts = super().variance_parts(draws)
        return parts | {"errors": parts["errors"] / (1 - draws[self.parameters.place["rho"]] ** 2)}

    def priors_in_words(self) -> list[tuple[str, str]]:
        return super().priors_in_words() + self.structure.priors_in_words()

    def prior_density(self, name: str, low: float, high: float, peak: float) -> tuple[str, Curve] | None:
        names = [each.name for each in self.structure.parameters]
        if name not in names:
            return super().prior_density(name, low, high, peak)
        points = np.linspace(low, high, CURVE_POINTS)
        with np.errstate(all="ignore"):
            h, slope = self.structure.coordinates(points[:, None])
            heights = np.nan_to_num(np.exp(self.structure.log_prior(h)) * slope)
        return "Prior", (points, heights[:, names.index(name)])

    def remarks(self) -> Iterator[Finding]:
        yield from self.structure.remarks()
        yield from super().remarks()

    def facts(self) -> list[tuple[str, str]]:
        label, lines = self.structure.in_words()
        return [(label * (not place), line) for place, line in enumerate(lines)] + super().facts()

    def model_in_words(self) -> str:
        return f"{super().model_in_words().removesuffix(', to')} ({'; '.join(self.structure.in_words()[1][-2:])}), to"


class SampledPosterior(ChainPosterior, CovariancePosterior):
    methods = ChainPosterior.methods | {
        "metropolis": "a Metropolis sampler on the variances, with the coefficients drawn given them,"
    }
