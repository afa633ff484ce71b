import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

import linbayes as lb
from linbayes.diagnostics.mixing import measure_mixing

FOLDER = Path(__file__).parent / "reference"
CODA = json.loads((FOLDER / "coda.json").read_text())
IN_UNITS = {
    "mean",
    "sd",
    "naive_se",
    "mcse",
    "q2.5",
    "q75",
    "hpd_low",
    "hpd_high",
    "stationary_mean",
    "half_width",
}


def values(diagnosis, key):
    cells = [row[key] for row in diagnosis.to_dict()["parameters"]]
    return np.array([list(cell.values()) if isinstance(cell, dict) else cell for cell in cells], dtype=float)


@pytest.mark.parametrize("unit", [1, 2.0**-600, 2.0**600])
def test_stored_chains_agree_with_coda_in_any_units(unit):
    chains = FOLDER / "chains.csv.gz"
    if unit != 1:
        chains = pl.read_csv(chains).with_columns(pl.exclude("chain") * unit)
    diagnosis = lb.diagnose(chains, level=0.9)
    for key, expected in CODA.items():
        found = values(diagnosis, key) / (unit if key in IN_UNITS else 1)
        np.testing.assert_allclose(found, np.array(expected, dtype=float), rtol=1e-6, atol=1e-9, err_msg=key)


@pytest.mark.parametrize("shape", [(2, 8), (2, 21), (4, 100), (3, 1001), (2, 6000)])
def test_rank_statistics_agree_with_arviz(shape):
    rng = np.random.default_rng(5)
    noise = rng.normal(size=(7, *shape))
    draws = np.array(
        [
            lfilter([1], [1, -rho], each)
            for rho, each in zip([0, 0.6, 0.99, -0.7, 0, 0, 0.5], noise, strict=True)
        ]
    )
    draws[4, 0] += 2
    draws[5, 0] *= 3
    draws[6] = draws[6].round(1)
    ours = measure_mixing(draws)
    np.testing.assert_allclose(ours.rhat, array_stats.rhat(draws), rtol=1e-9)
    np.testing.assert_allclose(ours.ess_bulk, array_stats.ess(draws, method="bulk"), rtol=1e-9)
    np.testing.assert_allclose(
        ours.ess_tail, array_stats.ess(draws, method="tail", prob=(0.05, 0.95)), rtol=1e-9
    )
