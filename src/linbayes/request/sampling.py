"""How to draw from a posterior."""

import math
import os
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

from linbayes.core import limits
from linbayes.core.checking import several
from linbayes.core.errors import LinbayesError
from linbayes.core.wording import listed, quoted
from linbayes.language.priors import parse_start
from linbayes.request.keywords import SamplingOptions
from linbayes.request.option import Settings


class Start(NamedTuple):
    name: str
    value: float

    def __str__(self) -> str:
        return f"{self.name}={self.value!r}"


class Sampling(Settings, keywords=SamplingOptions):
    """`None` leaves a choice to the sampler."""

    def __post_init__(self) -> None:
        super().__post_init__()
        given = self.start.items() if isinstance(self.start, Mapping) else several(self.start)
        self._set(start=tuple(_start(*(parse_start(e) if isinstance(e, str) else e)) for e in given))
        if self.proposal and self.sampler == "gibbs":
            raise LinbayesError("The Gibbs sampler has no proposal. Leave it out, or choose metropolis.")
        limits.require_within(self.chains or 1, limits.CHAINS, "The number of chains")
        length = (self.iterations or self.thin or 0) + (self.burn_in or 0)
        limits.require_within(length, limits.ITERATIONS, "The number of iterations")
        if self.iterations and self.thin and self.thin > self.iterations:
            raise LinbayesError(f"Thinning {self.iterations:,} iterations by {self.thin:,} keeps no draws.")

    @property
    def chain_options(self) -> list[str]:
        """The given options that only a Markov chain can obey."""
        return [option for option in ("burn_in", "thin", "proposal", "start") if option in self.given()]

    def require_no_chains(self, reason: str) -> None:
        """Refuse a sampler that runs chains, and any option for them. The `reason` begins the sentence."""
        chosen = [f"the sampler {self.sampler}"] * (self.sampler not in ("auto", "exact"))
        if unused := [*chosen, *self.chain_options]:
            raise LinbayesError(f"{reason}, so there is no use for {listed(unused)}. Leave that out.")

    def seeded(self) -> "Sampling":
        """The same with a seed, which is chosen if none was given."""
        return self.but(seed=int.from_bytes(os.urandom(3))) if self.seed is None else self


def _start(name: object, value: Any) -> Start:
    if not isinstance(value, Real) or not math.isfinite(value):
        raise LinbayesError(f"The start of {quoted(name)} must be a number, not {quoted(value)}.")
    return Start(str(name), float(value))
