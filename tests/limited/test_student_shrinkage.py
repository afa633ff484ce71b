"""tests/test_crossed_features.py holds these fits against brute force."""

import numpy as np
import pytest

import linbayes as lb


@pytest.mark.filterwarnings("ignore::linbayes.ConvergenceWarning")
@pytest.mark.parametrize(("rows", "columns", "wild"), [(100, 6, 1e6), (30, 40, 40)])
def test_a_wild_response_hides_no_large_slope(rows, columns, wild):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(columns, rows))
    y = np.append(wild, 3 * x[0, 1:] + rng.normal(size=rows - 1))
    data = {f"x{place}": values for place, values in enumerate(x)} | {"y": y}
    fit = lb.fit("y ~ .", data, prior="horseshoe", errors="t(4)", iterations=500, seed=1)
    assert fit.summary()["x0"].median == pytest.approx(3, abs=0.6)
    assert fit.outliers().distrusted[0] == 1
