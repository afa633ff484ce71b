"""The frozen description of a run, which every interface builds and the engine carries out."""

import math
from dataclasses import dataclass, field, replace
from numbers import Integral, Real

import numpy as np

from linbayes.core import limits
from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.core.priors import SLOPES_ONLY, Flat, Prior, StudentT
from linbayes.core.reading import Reading
from linbayes.core.wording import quoted, suggestion

SAMPLERS = ("auto", "exact", "gibbs", "metropolis")
PROPOSALS = ("hessian", "identity")
DEFAULT_LEVEL = 0.95
QUANTILES = (0.025, 0.25, 0.5, 0.75, 0.975)
OTHERS = "*"
"""The target of a prior that covers every coefficient without one of its own."""


@dataclass(frozen=True)
class Sampling:
    """How to draw from the posterior. `None` leaves a choice to the sampler."""

    sampler: str = "auto"
    iterations: int | None = None
    burn_in: int | None = None
    thin: int | None = None
    chains: int | None = None
    seed: int | None = None
    start: tuple[tuple[str, float], ...] = ()
    proposal: str | None = None

    def __post_init__(self) -> None:
        require_choice("sampler", self.sampler, SAMPLERS)
        if self.proposal is not None:
            require_choice("proposal", self.proposal, PROPOSALS)
            if self.sampler == "gibbs":
                raise LinbayesError("The Gibbs sampler has no proposal. Leave it out, or choose metropolis.")
        for option, least in ("iterations", 1), ("burn_in", 0), ("thin", 1), ("chains", 1), ("seed", 0):
            if (value := getattr(self, option)) is not None:
                object.__setattr__(self, option, whole_number(option, value, least))
        limits.require_within(self.chains or 1, limits.CHAINS, "The number of chains")
        length = (self.iterations or self.thin or 0) + (self.burn_in or 0)
        limits.require_within(length, limits.ITERATIONS, "The number of iterations")
        if self.iterations and self.thin and self.thin > self.iterations:
            raise LinbayesError(f"Thinning {self.iterations:,} iterations by {self.thin:,} keeps no draws.")
        for name, value in self.start:
            if not isinstance(value, Real) or not math.isfinite(value):
                raise LinbayesError(f"The start of {quoted(name)} must be a number, not {quoted(value)}.")

    @property
    def chain_options(self) -> list[str]:
        """The given options that only a Markov chain can obey."""
        given = {"burn_in": self.burn_in, "thin": self.thin, "proposal": self.proposal, "start": self.start}
        return [option for option, value in given.items() if value not in (None, ())]


@dataclass(frozen=True)
class Request:
    """Everything about a fit but its data."""

    formula: str
    priors: tuple[tuple[str, Prior], ...] = ()
    """Pairs of a target (a coefficient, a term or `OTHERS`) and its prior. What none covers is flat."""
    noise_prior: Prior | None = None
    errors: StudentT | None = None
    """`None` for normal errors."""
    standardize: bool = False
    subset: str | None = None
    weights: str | None = None
    counts: str | None = None
    reading: Reading = field(default_factory=Reading)
    sampling: Sampling = field(default_factory=Sampling)

    def without_priors(self) -> "Request":
        """The same under the default priors, apart from any shrinkage."""
        kept = tuple((target, p if isinstance(p, SLOPES_ONLY) else Flat()) for target, p in self.priors)
        return replace(self, priors=kept, noise_prior=None)


def require_choice(what: str, value: object, choices: tuple[str, ...]) -> None:
    """Refuse a value that is not one of the choices, and offer the nearest."""
    if value not in choices:
        raise LinbayesError(f"There is no {what} {quoted(value)}. {suggestion(str(value), choices)}")


def whole_number(option: str, value: object, least: int) -> int:
    """The value as an int. Floats such as 1e4 will do."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, Integral) or int(value) < least:
        raise LinbayesError(f"{option} must be a whole number of at least {least}, not {quoted(value)}.")
    return int(value)


def checked_level(level: float) -> float:
    """The probability of an interval."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise LinbayesError(f"level must lie between 0 and 1, as 0.95 does, not {quoted(level)}.")
    return float(level)


def probabilities_for(level: float) -> FloatArray:
    """Those of the standard quantiles, and then of the ends of the equal-tail interval."""
    return np.array([*QUANTILES, (1 - level) / 2, (1 + level) / 2])
