"""Whether independence Metropolis suits a posterior under Student-t errors."""

import numpy as np
from scipy.special import softmax

from linbayes.samplers.independence import STICKY_RATIO, has_heavy_tail, is_efficient
from linbayes.solvers.student.approximation import Approximation
from linbayes.solvers.student.density import StudentDensity
from linbayes.solvers.student.proposal import Proposal

# In log height below the mode.
_SHOULDER_DEPTH = 8.0
_LEAST_FITTED_VARIANCE = 0.02
# With fewer observations to spare than this, or than this many for each coefficient, a pilot can miss a tail.
_FEWEST_SPARE, _FEWEST_SPARE_A_COEFFICIENT = 30, 4


def suited_proposal(approximation: Approximation) -> Proposal | None:
    """`None` unless it is good in the bulk and in the tails. The pilot's random numbers are fixed."""
    if not approximation.has_one_mode or _has_heavy_tail(approximation):
        return None
    if _has_shoulder(approximation, proposal := Proposal(approximation)):
        return None
    # With many rows a pilot costs more, and the posterior has less room to surprise.
    count = int(np.clip(4e5 / len(proposal.density.rows), 200, 2000))
    weights = softmax(proposal.log_ratios(proposal.draw(count, np.random.default_rng(0))))
    return proposal if is_efficient(weights) else None


def _has_shoulder(approximation: Approximation, proposal: Proposal) -> bool:
    """Look for a second account of the outliers that falls just short of being a mode.

    It lies along a curved ridge, which random proposals miss but the search from robust starts has followed.
    """
    density, trail, centre = approximation.density, approximation.trail, approximation.centres[0]
    states = np.vstack([centre, trail])
    if density.errors.df is None:
        states = np.vstack([states, np.column_stack([trail[:, :-1], np.full(len(trail), centre[-1])])])
    heights = density.height(states)
    ratios = proposal.log_ratios(states[heights >= heights[0] - _SHOULDER_DEPTH])
    return bool(ratios.max() - ratios[0] > np.log(STICKY_RATIO))


def has_rows_to_spare(density: StudentDensity) -> bool:
    """Whether a pilot can be relied on. Where it cannot, the rows are so few that Gibbs is as fast."""
    spare = density.observations - density.size
    return spare >= max(_FEWEST_SPARE, _FEWEST_SPARE_A_COEFFICIENT * density.size)


def _has_heavy_tail(approximation: Approximation) -> bool:
    """Probe the directions that rest on a few rows, which random proposals would seldom try.

    A level of a factor with one row, for one, gives its coefficient the tails of the errors themselves.
    """
    density, centre, spread = approximation.density, approximation.centres[0], approximation.spreads[0]
    loadings = approximation.influential @ spread[: density.size]
    variances = np.square(loadings).sum(axis=1)
    loose = variances > _LEAST_FITTED_VARIANCE * np.exp(centre[density.size])
    directions = (loadings[loose] / np.sqrt(variances[loose, None])) @ spread.T
    return has_heavy_tail(density.log_density, centre, directions, approximation.df)
