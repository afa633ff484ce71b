"""What the driver needs from a sampler, and what it gives back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.quantiles import probabilities_for
from linbayes.diagnostics.marginals import DrawMarginals
from linbayes.diagnostics.mixing import Mixing, spectral_statistics
from linbayes.diagnostics.summary import summarize_chains
from linbayes.request.keywords import DEFAULT_LEVEL


@dataclass(frozen=True)
class TuningLoop:
    """One block's proposal during one loop of tuning. `scale` is relative to the first proposal."""

    loop: int
    block: str
    scale: float
    acceptance: float


@dataclass(frozen=True)
class ModeVisits:
    """One of several modes, with its rough `share` of the posterior and the share of a chain `spent` there."""

    parameters: tuple[float, ...]
    share: float
    spent: float
    variance_share: float = 0.0
    """The largest share of any parameter's variance that is due to this mode. A light but distant one can hold most."""
    partition: int = 0
    """The modes of one partition cover the posterior between them. Modes that combine freely, such as the two
    of each of ten groups, are reported as ten partitions and not as 1,024 modes."""


@dataclass(frozen=True)
class ChainReport:
    """What one chain says about itself: the acceptance rate of each block, and how it was tuned."""

    acceptance: tuple[tuple[str, float], ...] = ()
    tuning: tuple[TuningLoop, ...] = ()
    modes: tuple[ModeVisits, ...] = ()
    """Empty unless the sampler knows of more than one mode."""
    lone: tuple[int, ...] = ()
    """The places of the coefficients that rest on a single row, and so have the tails of the errors."""
    missed_variance: tuple[float, ...] = ()
    """For each coefficient, the variance that the draws lack by too few visits to far regions, or if negative have
    in excess. Empty unless the sampler measures it."""


class Chain(ABC):
    """One Markov chain with its own random numbers. Chains advance on separate threads."""

    def tune(self) -> bool:
        """Do one short round of tuning before burn-in, and say whether another is needed."""
        return False

    @abstractmethod
    def advance(self, iterations: int, keep: slice) -> FloatArray:
        """Run on, and give the iterations in `keep` with shape (parameter, draw), on the original scale."""

    def report(self) -> ChainReport:
        """The record of the run so far."""
        return ChainReport()


class Sampler(ABC):
    """A way to draw from one posterior.

    R-hat and ESS cannot see a region that no chain has entered. So every sampler starts its chains in every region
    that could hold the mass, such as the prior's and that of least squares, and the verdict fails unless they
    agree or the sampler moves between the regions with the right weights. A run may have only one chain, so a
    sampler that knows of several modes also lists them in its reports, and the verdict fails if one was missed.
    """

    name: str
    """What the JSON calls it."""
    names: tuple[str, ...]
    """The coefficients, sigma2, and then any other parameters."""
    seconds_per_iteration: float
    """A rough cost from the size of the model. It is never measured, so that a seed fixes the result."""
    burn_in: int = 1000
    first_draws: int = 500
    """What each chain keeps, in a run of no set length, before convergence is first judged."""

    @abstractmethod
    def start(self, rng: np.random.Generator, index: int) -> Chain:
        """Chain number `index`, from the given starting values or else from dispersed ones in the next region."""


@dataclass(frozen=True)
class Chains:
    """A finished run. `draws` has shape (parameter, chain, draw), and `iterations` follow the burn-in."""

    sampler: str
    names: tuple[str, ...]
    draws: FloatArray
    iterations: int
    burn_in: int
    thin: int
    reports: tuple[ChainReport, ...]
    capped: bool = False
    """Whether a run of no set length stopped at the cap, short of its goal."""

    @property
    def acceptance(self) -> dict[str, float]:
        """Each block's acceptance rate, averaged over the chains."""
        rates = [dict(report.acceptance) for report in self.reports]
        return {block: sum(chain[block] for chain in rates) / len(rates) for block in rates[0]}

    @cached_property
    def sd_errors(self) -> FloatArray:
        """The relative error of each coefficient's SD, where `ChainReport.missed_variance` shows a far region.

        It is what the draws lack, or their own Monte Carlo error if that is more, as after a few long visits.
        """
        missed = np.mean([report.missed_variance for report in self.reports], axis=0)
        errors = np.zeros(len(missed))
        for place in np.flatnonzero(missed):
            with np.errstate(all="ignore"):
                squares = (self.draws[place] - self.draws[place].mean()) ** 2
                variance, mcse = squares.mean(), spectral_statistics(squares[None])[1][0]
                lack = abs(np.sqrt(max(1 + missed[place] / variance, 0)) - 1)
                errors[place] = np.fmax(lack, mcse / (2 * variance))
        return errors

    @cached_property
    def statistics(self) -> tuple[DrawMarginals, Mixing]:
        """The marginals at the default level, and how well the chains mixed."""
        return summarize_chains(self.draws, probabilities_for(DEFAULT_LEVEL), DEFAULT_LEVEL)
