"""What a pass over the models gives, whether it enumerates or samples them."""

from dataclasses import dataclass

from linbayes.core.arrays import BoolArray, FloatArray
from linbayes.solvers.averaging.space import ModelSpace

BEST_MODELS = 100
"""How many of the most probable models are kept."""

_MOST_STANDING_IN = 4096
_STANDING_IN_VALUES = 2_000_000


@dataclass(frozen=True)
class Sampled:
    """How the chains ran."""

    chains: int
    iterations: int
    burn_in: int
    mcse: FloatArray
    """The Monte Carlo error of each term's inclusion probability."""
    capped: bool
    sd_errors: FloatArray
    """The relative Monte Carlo error of each SD in `Search.moments`, or 0 for a term that is hardly ever in."""


@dataclass(frozen=True)
class Search:
    """Sizes count the terms that are not forced. What sampling cannot find is NaN."""

    inclusion: FloatArray
    prior_inclusion: FloatArray
    sizes: FloatArray
    prior_sizes: FloatArray
    moments: FloatArray
    """The mean and mean square of `space.centre @ b` and then of each of b, the scaled slopes over the shrinkage."""
    variance: float
    """The mean of sigma2, for the scaled response."""
    best: BoolArray
    """The most probable models, the best first, with shape (model, term)."""
    best_probabilities: FloatArray
    models: BoolArray
    """A weighted sample of models that stands in for all. If there are few models they are all here."""
    weights: FloatArray
    count: int | None
    """The number of models, if they were enumerated."""
    sampled: Sampled | None


def most_stand_ins(space: ModelSpace) -> int:
    """How many models may stand in for all."""
    return max(512, min(_MOST_STANDING_IN, _STANDING_IN_VALUES // len(space.owners)))
