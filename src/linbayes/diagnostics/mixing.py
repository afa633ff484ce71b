"""How well chains mixed, and how precise their means are."""

from dataclasses import dataclass

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.diagnostics.ranks import LEAST_DRAWS, rank_statistics
from linbayes.diagnostics.series import by_parameter, without_units
from linbayes.diagnostics.spectral import covariances_for_spectrum, spectrum_from


@dataclass(frozen=True)
class Mixing:
    """One value for each parameter. The first three are coda's naive SE, time-series SE and effective size."""

    naive_se: FloatArray
    mcse: FloatArray
    ess_spectral: FloatArray
    rhat: FloatArray
    ess_bulk: FloatArray
    ess_tail: FloatArray


def measure_mixing(draws: FloatArray) -> Mixing:
    """From draws of shape (parameter, chain, draw)."""
    return by_parameter(lambda some: Mixing(*spectral_statistics(some), *rank_statistics(some)), draws)


def spectral_statistics(draws: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The naive SE, the time-series SE and the spectral ESS. A chain that never moves adds no effective draws."""
    scaled, _, unit = without_units(draws)
    count, length = draws.shape[1] * draws.shape[2], draws.shape[2]
    covariance = covariances_for_spectrum(scaled)
    covariance[np.ptp(scaled, axis=2) == 0] = 0
    variances = covariance[..., 0]
    naive = unit * np.sqrt((variances.mean(axis=1) + scaled.mean(axis=2).var(axis=1)) / np.float64(count - 1))
    if length < LEAST_DRAWS:
        return naive, naive * np.nan, naive * np.nan
    spectra = spectrum_from(covariance, length)
    sizes = np.where(spectra > 0, length * variances * (length / (length - 1)) / spectra, 0)
    return naive, unit * np.sqrt(spectra.mean(axis=1) / count), sizes.sum(axis=1)
