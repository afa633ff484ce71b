"""The prior of a smooth: the coefficients of its penalised columns are independent N(0, sd²), and sd has a prior."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linbayes.core import priors
from linbayes.core.arrays import IntArray
from linbayes.core.errors import DataError, PriorError
from linbayes.core.wording import quoted
from linbayes.design.design import Design
from linbayes.model.assignment import priors_on_sds
from linbayes.model.data import DataSummary
from linbayes.model.noise import DEFAULT_DF, NoisePrior, sd_prior
from linbayes.request.request import Request

WIDER = 5.0
"""An SD so many times its likely size is almost no penalty."""


@dataclass(frozen=True)
class Smoothness:
    """What a fit found of one smooth."""

    name: str
    effective_df: float
    """How many unpenalised columns it is worth. A straight line has 1."""
    held_sd: float = 0.0
    """Its SD where that is held at one value, and 0 where it is integrated over."""


@dataclass(frozen=True)
class Penalty:
    """One smooth's penalised coefficients. `CoefficientPrior.independent` gives each of them the SD `sd`."""

    name: str
    columns: IntArray
    has_line: bool
    prior: NoisePrior
    """A density over the log of sd²."""
    scale: float
    """That of its default prior: the SD at which the curve would leave a straight line by one SD of the response."""
    sd: float

    @property
    def sd_name(self) -> str:
        return f"sd({self.name})"


def penalties(
    request: Request, design: Design, data: DataSummary, held: Sequence[Smoothness], scales: Sequence[float]
) -> list[Penalty]:
    """On the design's columns. An SD that is not `held` starts wide. Any `scales` are those of an earlier build."""
    own, moments, found = priors_on_sds(request.prior, design), data.moments, []
    sds = {each.name: each.held_sd for each in held}
    if design.smooths and not moments.sd[-1]:
        raise DataError(f"The response {quoted(design.response)} is the same in every row.")
    for place, smooth in enumerate(design.smooths):
        name, columns = f"sd({smooth.name})", np.array(smooth.penalised)
        size = np.linalg.norm(np.hypot(moments.mean, moments.sd)[columns + (not design.has_intercept)])
        scale = scales[place] if scales else float(moments.sd[-1] / (size or 1.0))
        declared = own.get(name, request.group_prior or priors.HalfT(df=DEFAULT_DF, scale=scale))
        if isinstance(declared, priors.Flat):
            raise PriorError(f"{name} needs a proper prior, such as half_t, and flat is not one.")
        prior, sd = sd_prior(name, declared), sds.get(smooth.name) or WIDER * scale
        found.append(Penalty(smooth.name, columns, smooth.line is not None, prior, scale, sd))
    return found
