"""Priors as the user declares them. `linbayes.model` does their arithmetic."""

from dataclasses import KW_ONLY, dataclass

import numpy as np
from numpy.typing import ArrayLike

from linbayes.core.declaration import Declaration
from linbayes.core.errors import PriorError
from linbayes.core.wording import quoted

SPREADS = ("sd", "variance", "precision", "covariance")


OTHERS = "*"
"""The target of a prior that covers every coefficient without one of its own."""


@dataclass(frozen=True)
class Prior(Declaration):
    """A prior on coefficients, on the noise, on group effects or on models."""

    family = "prior"


@dataclass(frozen=True)
class Flat(Prior):
    """Uniform over all values of a coefficient, or of sigma."""

    name = "flat"


@dataclass(frozen=True)
class Gaussian(Prior):
    """A mean and exactly one of `sd`, `variance`, `precision` and `covariance`.

    Each is one number for all coefficients or a list with one for each. All but `sd` may be a full matrix.
    """

    mean: ArrayLike = 0.0
    _: KW_ONLY
    sd: ArrayLike | None = None
    variance: ArrayLike | None = None
    precision: ArrayLike | None = None
    covariance: ArrayLike | None = None

    def __post_init__(self) -> None:
        if sum(getattr(self, spread) is not None for spread in SPREADS) != 1:
            raise PriorError(
                f"{self.name} needs exactly one of sd=, variance=, precision= and covariance=, "
                f"as in {self.name}(mean=0, sd=10)."
            )
        super().__post_init__()

    @property
    def spread(self) -> str:
        """The name of the spread that was given."""
        return next(spread for spread in SPREADS if getattr(self, spread) is not None)

    def _check(self, setting: str, value: np.ndarray) -> None:
        if value.ndim > (1 if setting in ("mean", "sd") else 2) or value.size == 0:
            shapes = "a number or a list" if setting in ("mean", "sd") else "a number, a list or a matrix"
            raise PriorError(f"In {self.name}, {setting} must be {shapes}.")
        if setting == "mean" or value.ndim == 2:
            return
        # A precision of 0 is how MCMCregress spells a flat prior.
        if (value < 0).any() or (setting != "precision" and (value == 0).any()):
            raise PriorError(f"In {self.name}, {setting} must be positive, not {value.min():g}.")


@dataclass(frozen=True)
class Normal(Gaussian):
    """A normal prior on coefficients that is independent of sigma2."""

    name = "normal"


@dataclass(frozen=True)
class Conjugate(Gaussian):
    """A normal prior on coefficients whose covariance is sigma2 times the one given."""

    name = "conjugate"


@dataclass(frozen=True)
class Weak(Prior):
    """Normal priors scaled to the data, as rstanarm's default is."""

    name = "weak"


@dataclass(frozen=True)
class G(Prior):
    """Zellner's g-prior on the slopes. `g` defaults to the number of observations."""

    name = "g"
    g: float | None = None


@dataclass(frozen=True)
class Shrinkage(Prior):
    """A prior on the slopes whose strength is learned from the data."""


@dataclass(frozen=True)
class Ridge(Shrinkage):
    """Normal slopes with one learned scale."""

    name = "ridge"


@dataclass(frozen=True)
class Lasso(Shrinkage):
    """Park and Casella's Bayesian lasso."""

    name = "lasso"


@dataclass(frozen=True)
class Horseshoe(Shrinkage):
    """Carvalho, Polson and Scott's horseshoe."""

    name = "horseshoe"


@dataclass(frozen=True)
class Jeffreys(Prior):
    """p(sigma2) proportional to 1 / sigma2."""

    name = "jeffreys"


@dataclass(frozen=True, kw_only=True)
class InverseGamma(Prior):
    """IG(shape, scale) on sigma2, or IG(alpha0 / 2, delta0 / 2)."""

    name = "inverse_gamma"
    shape: float | None = None
    scale: float | None = None
    alpha0: float | None = None
    delta0: float | None = None

    def __post_init__(self) -> None:
        if set(self.settings()) not in ({"shape", "scale"}, {"alpha0", "delta0"}):
            raise PriorError(
                "inverse_gamma needs shape= and scale=, or alpha0= and delta0= for IG(alpha0/2, delta0/2)."
            )
        super().__post_init__()

    @property
    def shape_and_scale(self) -> tuple[float, float]:
        """The same two numbers whichever way they were given."""
        first, second = self.settings().values()
        return (first, second) if self.alpha0 is None else (first / 2, second / 2)


@dataclass(frozen=True, kw_only=True)
class Exponential(Prior):
    """An exponential prior on sigma."""

    name = "exponential"
    rate: float


@dataclass(frozen=True, kw_only=True)
class HalfNormal(Prior):
    """A half-normal prior on sigma."""

    name = "half_normal"
    scale: float


@dataclass(frozen=True, kw_only=True)
class HalfCauchy(Prior):
    """A half-Cauchy prior on sigma."""

    name = "half_cauchy"
    scale: float


@dataclass(frozen=True, kw_only=True)
class HalfT(Prior):
    """A half-Student-t prior on sigma."""

    name = "half_t"
    df: float
    scale: float


@dataclass(frozen=True, kw_only=True)
class Fixed(Prior):
    """A known sigma. With weights of 1 / se² and group effects, it gives a meta-analysis."""

    name = "fixed"
    sigma: float


@dataclass(frozen=True)
class LKJ(Prior):
    """Lewandowski, Kurowicka and Joe's prior on a correlation matrix C: det(C) to the power eta - 1."""

    name = "lkj"
    eta: float


@dataclass(frozen=True)
class Uniform(Prior):
    """Every model is equally likely."""

    name = "uniform"


@dataclass(frozen=True)
class Binomial(Prior):
    """Each term is in the model with probability `p`."""

    name = "binomial"
    p: float

    def _check(self, setting: str, value: np.ndarray) -> None:
        if value.ndim or not 0 < value < 1:
            raise PriorError(f"In binomial, p must lie between 0 and 1, not {quoted(value)}.")


@dataclass(frozen=True)
class BetaBinomial(Prior):
    """Each term is in the model with a probability that has a Beta(a, b) prior."""

    name = "beta_binomial"
    a: float = 1.0
    b: float = 1.0


def is_on_sd(target: str) -> bool:
    """Whether a prior's target is the SD of some group effects or of a smooth, such as "sd(x | g)"."""
    return target.strip().startswith("sd(") and ("|" in target or target.replace(" ", "").startswith("sd(s("))


COEFFICIENT_PRIORS = (Flat, Normal, Conjugate, Weak, G, Ridge, Lasso, Horseshoe)
SLOPES_ONLY = (G, Shrinkage)
GROUP_PRIORS = (InverseGamma, Flat, Exponential, HalfNormal, HalfCauchy, HalfT)
NOISE_PRIORS = (Jeffreys, *GROUP_PRIORS, Fixed)
CORRELATION_PRIORS = (LKJ,)
MODEL_PRIORS = (Uniform, Binomial, BetaBinomial)
