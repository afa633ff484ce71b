"""Every prior on the noise or on a group SD, as one family of densities over u, the log of the variance."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from linbayes.core import priors
from linbayes.core.errors import PriorError

# With a heavier tail than this, much of the posterior of sigma2 lies beyond what a float can hold.
LEAST_TAIL_INDEX = 0.1
DEFAULT_DF = 3
"""Of the half-t prior that the SD of group effects or of a smooth has by default."""


class NoiseTerms(NamedTuple):
    """With v = exp(u), the log density of u is a constant and

    -shape u - scale / v - rate sqrt(v) - curvature v - power log(1 + v / width).
    """

    shape: float = -0.5  # A density over sigma has this Jacobian.
    scale: float = 0.0
    rate: float = 0.0
    curvature: float = 0.0
    power: float = 0.0
    width: float = math.inf


def log_noise_prior(u: Any, terms: NoiseTerms) -> Any:
    """The log density, less its constant, at a number or an array. Compiled loops can call it."""
    v = np.exp(u)
    value = -terms.shape * u - terms.scale / v
    if terms.rate or terms.curvature or terms.power:
        value -= terms.rate * np.sqrt(v) + terms.curvature * v + terms.power * np.log1p(v / terms.width)
    return value


@dataclass(frozen=True)
class NoisePrior:
    """A declared prior and its arithmetic. `log_constant` is `None` if the prior is improper."""

    declared: priors.Prior
    terms: NoiseTerms
    log_constant: float | None

    @property
    def parameter(self) -> str:
        """What the declared prior is on."""
        return "sigma2" if isinstance(self.declared, priors.Jeffreys | priors.InverseGamma) else "sigma"

    @property
    def known(self) -> float | None:
        """sigma2, if it is fixed."""
        return self.declared.sigma**2 if isinstance(self.declared, priors.Fixed) else None

    def scaled(self, factor: float) -> "NoisePrior":
        """The prior with its scale multiplied by `factor`, if it has one."""
        declared = self.declared
        if isinstance(declared, priors.InverseGamma):
            shape, scale = declared.shape_and_scale
            declared = priors.InverseGamma(shape=shape, scale=scale * factor**2)
        elif isinstance(declared, priors.Exponential):
            declared = priors.Exponential(rate=declared.rate / factor)
        elif isinstance(declared, priors.HalfNormal | priors.HalfCauchy | priors.HalfT):
            declared = replace(declared, scale=declared.scale * factor)
        return noise_prior(declared)

    @property
    def is_conjugate(self) -> bool:
        """Whether sigma2 has an inverse-gamma full conditional, with `terms.shape` and `terms.scale`."""
        return not (self.terms.rate or self.terms.curvature or self.terms.power)

    @property
    def tail_index(self) -> float:
        """The density of u falls as exp(-tail_index u) far to the right."""
        t = self.terms
        return math.inf if t.rate or t.curvature or self.known else t.shape + t.power

    @property
    def landmarks(self) -> list[float]:
        """Values of u about which the density bends."""
        t = self.terms
        sizes = [
            (t.scale / max(t.shape, 1), 1),
            (t.rate, -2),
            (t.curvature, -1),
            (t.width / max(t.power, 1), 1),
        ]
        return [power * math.log(size) for size, power in sizes if 0 < size < math.inf]


def noise_prior(declared: priors.Prior) -> NoisePrior:
    """The arithmetic of a declared prior."""
    constant: float | None = None
    match declared:
        case priors.Jeffreys():
            terms = NoiseTerms(shape=0.0)
        case priors.Fixed():
            terms, constant = NoiseTerms(shape=0.0), 0.0
        case priors.Flat():
            terms = NoiseTerms()
        case priors.InverseGamma():
            shape, scale = declared.shape_and_scale
            terms, constant = NoiseTerms(shape, scale), shape * math.log(scale) - math.lgamma(shape)
        case priors.Exponential(rate=rate):
            terms, constant = NoiseTerms(rate=rate), math.log(rate / 2)
        case priors.HalfNormal(scale=scale):
            terms, constant = NoiseTerms(curvature=0.5 / scale**2), -math.log(scale * math.sqrt(2 * math.pi))
        case priors.HalfCauchy() | priors.HalfT():
            df, scale = getattr(declared, "df", 1.0), declared.scale
            terms = NoiseTerms(power=(df + 1) / 2, width=df * scale**2)
            constant = (
                math.lgamma(terms.power) - math.lgamma(df / 2) - math.log(scale * math.sqrt(df * math.pi))
            )
        case _:
            choices = ", ".join(kind.name for kind in priors.NOISE_PRIORS)
            raise PriorError(f"{declared.name} is not a prior for the noise. The choices are {choices}.")
    return NoisePrior(declared, terms, constant)


def sd_prior(name: str, declared: priors.Prior) -> NoisePrior:
    """The same for the SD of group effects or of a smooth."""
    if not isinstance(declared, priors.GROUP_PRIORS):
        choices = ", ".join(kind.name for kind in priors.GROUP_PRIORS)
        why = ": the posterior would pile up at 0" * isinstance(declared, priors.Jeffreys)
        raise PriorError(f"{declared.name} is no prior for {name}{why}. The choices are {choices}.")
    return noise_prior(declared)
