"""Student-t errors: z ~ N(0, 1 / tau), where the row's latent weight tau is Gamma(nu / 2, nu / 2)."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy.special import betaln, stdtrit

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import PriorError
from linbayes.core.parameters import Parameter, Role
from linbayes.likelihoods.protocol import Likelihood, Shape

NU = Parameter("nu", Role.SHAPE, positive=True)


@dataclass(frozen=True)
class StudentT(Likelihood):
    """Student-t errors with `df` degrees of freedom.

    Without `df` they are estimated as `nu`, under a Gamma(shape, rate) prior cut off below 1.
    """

    name = "t"
    has_weights = True
    df: float | None = None
    _: KW_ONLY
    shape: float | None = None
    rate: float | None = None

    def __post_init__(self) -> None:
        if self.df is not None and len(self.settings()) > 1:
            raise PriorError(
                "t takes fixed degrees of freedom, or shape= and rate= of their prior, not both."
            )
        super().__post_init__()

    @property
    def shape_and_rate(self) -> tuple[float, float]:
        """The Gamma prior on `nu`."""
        return self.shape or 2.0, self.rate or 0.1

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return () if self.df else (NU,)

    def nu(self, shape: Shape) -> Any:
        return self.df or shape[NU.name]

    def in_words(self, shape: Shape) -> str:
        return f"Student-t with {f'{self.nu(shape):.3g}' if self.df or shape else 'nu'} degrees of freedom"

    def log_density(self, z: FloatArray, shape: Shape) -> FloatArray:
        nu = self.nu(shape)
        return log_t_constant(nu) - (nu + 1) / 2 * np.log1p(np.square(z) / nu)

    def quantile(self, probabilities: FloatArray, shape: Shape) -> FloatArray:
        return stdtrit(self.nu(shape), probabilities)

    def variance(self, shape: Shape) -> FloatArray:
        nu = self.nu(shape)
        return nu / np.where(nu > 2, nu - 2, np.nan)

    def draw(self, size: tuple[int, ...], shape: Shape, rng: np.random.Generator) -> FloatArray:
        return rng.standard_t(self.nu(shape), size)

    def information(self, shape: Shape) -> float:
        return (self.nu(shape) + 1) / (self.nu(shape) + 3)

    def weight(self, squared: FloatArray, shape: Shape) -> FloatArray:
        return expected_weight(squared, self.nu(shape))

    def priors_in_words(self) -> list[tuple[str, str]]:
        words = "gamma(shape={:g}, rate={:g}), above 1".format(*self.shape_and_rate)
        return [(parameter.name, words) for parameter in self.parameters]


def log_t_constant(nu: Any) -> FloatArray:
    """The log density of the standard t at 0. A difference of log-gammas would lose it for a very large nu."""
    return -betaln(nu / 2, 0.5) - np.log(nu) / 2


def expected_weight(squared: FloatArray, nu: Any) -> FloatArray:
    """The mean of tau, given the square of z."""
    return (nu + 1) / (nu + squared)
