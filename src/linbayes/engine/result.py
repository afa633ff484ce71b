"""Everything that a fit produced."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.notation import Notation
from linbayes.core.request import QUANTILES, Request
from linbayes.core.threads import single_threaded_blas
from linbayes.design.design import Design, Tally
from linbayes.model.model import Model
from linbayes.rows.source import RowSource
from linbayes.samplers.driver import chain_generators
from linbayes.samplers.protocol import Chains
from linbayes.solvers.normal.exact import ExactPosterior

EXACT_DRAWS = 10_000


@dataclass(frozen=True)
class Provenance:
    """Where the rows came from, and what became of them."""

    titles: tuple[str, ...]
    """The source that was fitted, and then that of each update."""
    tally: Tally
    note: str | None = None
    """How the file was read, where that was not plain."""
    paths: tuple[Path, ...] = ()
    notation: Notation | None = None
    """How the values in the first source were written."""

    @property
    def files(self) -> list[str | None]:
        """The titles, with `None` for data that was in memory."""
        return [None if title.startswith("the ") and "." not in title else title for title in self.titles]


@dataclass(frozen=True)
class Result:
    """It has an exact posterior, or chains, or both. The request's seed is always set."""

    request: Request
    design: Design
    provenance: Provenance
    model: Model
    exact: ExactPosterior | None
    chains: Chains | None
    rows: RowSource | None
    """`None` once the fit has been loaded or updated."""
    without_priors: Mapping[str, FloatArray] | None = None
    """From `engine.reference`, for a fit with no exact posterior."""

    @property
    def sampler(self) -> str:
        return self.chains.sampler if self.chains else "exact"

    @property
    def names(self) -> tuple[str, ...]:
        """The coefficients, sigma2, and then any other parameters."""
        return self.chains.names if self.chains else (*self.model.names, "sigma2")

    @property
    def quantiles(self) -> FloatArray:
        """The best that is known of each parameter's quantiles at `QUANTILES`."""
        if self.exact:
            return self.exact.quantiles
        assert self.chains is not None
        return self.chains.statistics[0].quantiles[:, : len(QUANTILES)]

    @cached_property
    def draws(self) -> FloatArray:
        """Read-only, of shape (parameter, chain, draw). The exact sampler makes them on first use."""
        if self.chains:
            draws = self.chains.draws
        else:
            assert self.exact is not None
            sampling = self.request.sampling
            generators = chain_generators(sampling.seed, sampling.chains or 1)
            with single_threaded_blas(len(self.names)):
                each = [self.exact.draw(sampling.iterations or EXACT_DRAWS, rng) for rng in generators]
            draws = np.stack(each, axis=1) if len(each) > 1 else each[0][:, None]
        draws.flags.writeable = False
        return draws
