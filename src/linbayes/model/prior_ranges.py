"""What the priors say before any data: the central 95% of each."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammainccinv, ndtri, stdtrit

from linbayes.core import priors
from linbayes.linalg.factor import column_norms
from linbayes.model.model import Model

Range = tuple[float, float]

_ENDS = np.array([0.025, 0.975])


@dataclass(frozen=True)
class PriorRanges:
    """Only proper priors with a fixed scale have a range."""

    coefficients: dict[str, Range]
    """On the scale that the prior is declared on, which may be that of the standardized covariates."""
    given_sigma: float | None
    """The value of sigma that was assumed, if any of those priors scale with it."""
    centred: bool
    """Whether the intercept's is for covariates at their means."""
    sigma: Range | None
    """An end may be infinite, where it is beyond floating point."""
    response_sd: float


def prior_ranges(model: Model) -> PriorRanges:
    """Priors that scale with sigma take its least-squares estimate, or the response's SD if there is none."""
    response_sd, spare = model.data.response_sd, model.data.observations - len(model.names)
    sigma = math.sqrt(model.residual_sum / spare) if spare > 0 and model.residual_sum else response_sd
    ranges: dict[str, Range] = {}
    for block, unit in (model.prior.conjugate, sigma), (model.prior.declared, 1.0):
        if block.columns.size:
            ends = block.mean[:, None] + unit * column_norms(block.spread.T)[:, None] * ndtri(_ENDS)
            for column, (low, high) in zip(block.columns, ends.tolist(), strict=True):
                ranges[model.names[column]] = low, high
    given = sigma if model.prior.conjugate.columns.size else None
    centred = bool(model.coordinates.centre.any())
    return PriorRanges(ranges, given, centred, sigma_range(model.noise.declared), response_sd)


def sigma_range(prior: priors.Prior) -> Range | None:
    """That of sigma, whether the prior is declared on it or on its square."""
    match prior:
        case priors.InverseGamma():
            shape, scale = prior.shape_and_scale
            with np.errstate(divide="ignore", over="ignore"):
                ends = np.sqrt(scale / gammainccinv(shape, _ENDS))
        case priors.Exponential():
            ends = -np.log1p(-_ENDS) / prior.rate
        case priors.HalfNormal():
            ends = prior.scale * ndtri((1 + _ENDS) / 2)
        case priors.HalfCauchy() | priors.HalfT():
            ends = prior.scale * stdtrit(getattr(prior, "df", 1.0), (1 + _ENDS) / 2)
        case _:
            return None
    return float(ends[0]), float(ends[1])
