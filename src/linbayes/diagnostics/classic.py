"""The diagnostics that coda and SAS give for each chain, worked out together."""

from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.diagnostics.geweke import geweke
from linbayes.diagnostics.heidelberger import heidelberger_welch
from linbayes.diagnostics.raftery import INDEPENDENT_DRAWS, raftery_lewis
from linbayes.diagnostics.series import by_parameter, without_units

LEAST_DRAWS = 20
RELATIVE_HALF_WIDTH = 0.1
"""The half-width test passes where the mean is known to within this share of itself."""


@dataclass(frozen=True)
class Classic:
    """Arrays of shape (parameter, chain), with NaN where a test does not apply. Lengths count kept draws."""

    geweke_z: FloatArray
    stationarity_p: FloatArray
    discarded: FloatArray
    stationary_mean: FloatArray
    half_width: FloatArray
    burn_in_needed: FloatArray
    total_needed: FloatArray

    @property
    def dependence(self) -> FloatArray:
        """How many times longer the run must be than one of independent draws."""
        return self.total_needed / INDEPENDENT_DRAWS


def classic_diagnostics(draws: FloatArray) -> Classic:
    """From draws of shape (parameter, chain, draw)."""
    if draws.shape[2] < LEAST_DRAWS:
        return Classic(*np.full((7, *draws.shape[:2]), np.nan))
    return by_parameter(_classic, draws)


def _classic(draws: FloatArray) -> Classic:
    # Each chain has its own origin here, so that one which never moves is exactly 0.
    chains = draws.reshape(-1, draws.shape[2])
    scaled, origin, unit = without_units(chains[:, None])
    p_value, discarded, mean, half_width = heidelberger_welch(scaled[:, 0])
    columns = geweke(scaled[:, 0]), p_value, discarded, origin + unit * mean, unit * half_width
    return Classic(*(column.reshape(draws.shape[:2]) for column in (*columns, *raftery_lewis(chains))))
