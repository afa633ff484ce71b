"""A quick version of benchmarks/assumptions.py. Each bound is the claim, less three SEs of a run of this size."""

import numpy as np
import pytest

from tests.support import troubles


def allowed(rate, runs):
    return rate + 3 * np.sqrt(rate * (1 - rate) / runs)


def test_sound_data_seldom_gets_a_finding():
    outcomes = [troubles.outcome(make, seed) for make in troubles.SOUND[:3] for seed in range(1000, 1100)]
    assert np.mean([bool(each.codes) for each in outcomes]) <= allowed(0.05, len(outcomes))


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (troubles.unequal_variance, "unequal_variance"),
        (troubles.sites, "dependent_rows"),
        (troubles.panel, "dependent_rows"),
        (troubles.series, "serial_correlation"),
        (troubles.bend, "curvature"),
        (troubles.slip, "dominant_row"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_trouble_is_named_and_its_remedy_covers(make, code):
    outcomes = [troubles.outcome(make, seed) for seed in range(1000, 1030)]
    found = [each for each in outcomes if each.codes]
    assert np.mean([not each.codes and not each.covered for each in outcomes]) <= allowed(0.05, len(outcomes))
    assert np.mean([not each.mended for each in found]) <= allowed(0.08, len(found))
    assert np.mean([each.codes[0] == code for each in found]) >= 0.8
