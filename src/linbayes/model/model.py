"""A model ready for any sampler: the data in the prior's coordinates, and the prior as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.priors import Gaussian, Jeffreys, Shrinkage, Weak
from linbayes.likelihoods.protocol import Likelihood
from linbayes.model.aliases import Alias
from linbayes.model.assignment import Assignment
from linbayes.model.blocks import NormalBlock
from linbayes.model.coordinates import Coordinates
from linbayes.model.data import DataSummary
from linbayes.model.noise import NoisePrior
from linbayes.model.smooths import Penalty


@dataclass(frozen=True)
class CoefficientPrior:
    """Each coefficient is in one of four sets. All index `Model.names`, and are in working coordinates."""

    flat: IntArray
    conjugate: NormalBlock
    """Its covariance is multiplied by sigma2."""
    independent: NormalBlock
    shrunk: IntArray
    shrinkage: Shrinkage | None
    penalised: IntArray
    """The coefficients of the smooths' penalised columns, which are the last in `independent`."""

    @property
    def declared(self) -> NormalBlock:
        """`independent` without the penalised coefficients."""
        block, own = self.independent, slice(len(self.independent.columns) - len(self.penalised))
        return NormalBlock(block.columns[own], block.mean[own], block.root[own, own])


@dataclass(frozen=True)
class Model:
    """The prior sits on the coefficients of the working columns, which `coordinates` defines."""

    names: tuple[str, ...]
    """The coefficients, without the aliased ones."""
    columns: IntArray
    """Their places among the design's columns."""
    has_intercept: bool
    data: DataSummary
    coordinates: Coordinates
    r: FloatArray
    """A matrix with the cross-products of the working [X y], and as many rows as that has rank."""
    rounding: FloatArray
    """How much of each column of `r` may be rounding error."""
    residual_sum: float
    """That of least squares: exactly 0 where the columns can fit y."""
    prior: CoefficientPrior
    noise: NoisePrior
    likelihood: Likelihood
    assignments: tuple[Assignment, ...]
    aliases: tuple[Alias, ...]
    smooths: tuple[Penalty, ...]
    """Their columns index `names`."""

    @property
    def matrix_columns(self) -> IntArray:
        """The coefficients' places in a matrix [1 X y]."""
        return self.columns + (not self.has_intercept)

    @property
    def standardized(self) -> Coordinates:
        """The standardized covariates, whether or not the prior is on them."""
        moments, places = self.data.moments, self.matrix_columns
        return Coordinates.standard(moments.mean[places], moments.sd[places], centred=self.has_intercept)

    @property
    def has_priors(self) -> bool:
        """Whether any prior says something, apart from shrinkage."""
        declared = [self.noise.declared, *(assignment.prior for assignment in self.assignments)]
        return declared[0] != Jeffreys() or any(isinstance(prior, Gaussian | Weak) for prior in declared)

    def determined(self, names: Sequence[str], rows: FloatArray) -> dict[str, FloatArray]:
        """The rows by name, without those of coefficients that include the effect of an aliased column."""
        mixed = {part for alias in self.aliases for part in alias.multiples}
        unclear = {name for name, column in zip(self.names, self.columns, strict=True) if column in mixed}
        return {name: row for name, row in zip(names, rows, strict=True) if name not in unclear}

    @property
    def r_squared(self) -> float | None:
        """That of least squares: about the mean if there is an intercept, and about 0 if not, as in R."""
        total = self.data.factor.centred_norms[-1] ** 2 if self.has_intercept else np.sum(self.r[:, -1] ** 2)
        return max(0.0, float(1 - self.residual_sum / total)) if total else None


def variance_tail(model: Model, uncensored: float | None = None) -> float:
    """The posterior probability that sigma2 is above t falls as t to minus this power.

    As sigma2 grows, every row comes to lie at the middle of its density, so this holds for any likelihood.
    A censored row's chance does not fall with sigma2, so under censoring only the `uncensored` rows count.
    """
    rows = model.data.observations if uncensored is None else uncensored
    return model.noise.tail_index + (rows - len(model.prior.flat)) / 2
