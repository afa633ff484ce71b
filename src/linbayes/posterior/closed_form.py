"""A posterior of coefficients and sigma2 whose marginal distributions are known without draws."""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.parameters import SIGMA2
from linbayes.core.quantiles import QUANTILES
from linbayes.posterior.estimates import Estimate, exact_estimates
from linbayes.posterior.marginals import Curve, Marginals
from linbayes.posterior.single_model import ModelPosterior


class ClosedFormPosterior(ModelPosterior):
    exact = True

    @property
    @abstractmethod
    def _marginals(self) -> tuple[Marginals, Marginals]:
        """The marginals of the coefficients, and of sigma2."""

    @abstractmethod
    def _combinations(self, weights: FloatArray, constant: float) -> Marginals:
        """The marginals of `weights @ coefficients + constant`."""

    @property
    @abstractmethod
    def _alone(self) -> ModelPosterior | None:
        """The posterior under the default priors, unless that is improper or a single point."""

    def estimates(self, level: float) -> list[Estimate]:
        coefficients, variance = self._marginals
        rows = exact_estimates(self.model.names, coefficients, level)
        return rows + exact_estimates([SIGMA2.name], variance, level)

    def quantiles(self, probabilities: FloatArray) -> FloatArray:
        return np.vstack([each.quantiles(probabilities) for each in self._marginals])

    def marginals(self, weights: FloatArray, constant: float = 0.0) -> Marginals | None:
        if not weights[:, self.parameters.place[SIGMA2.name]].any():
            return self._combinations(weights[:, self.parameters.places(self.model.names)], constant)
        is_sigma2 = not constant and np.array_equal(weights, self.weights_on({SIGMA2.name: 1.0}))
        return self._marginals[1] if is_sigma2 else None

    @cached_property
    def without_priors(self) -> Mapping[str, FloatArray] | None:
        if not self.model.has_priors:
            return None
        alone = self._alone
        return alone.model.determined(alone.names, alone.quantiles(np.array(QUANTILES))) if alone else {}

    def density_without_priors(self, name: str) -> Curve | None:
        return self._alone.density(name) if name in (self.without_priors or ()) and self._alone else None
