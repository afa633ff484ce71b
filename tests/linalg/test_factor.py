import numpy as np
import pytest

from linbayes.linalg.echelon import reduce_to_echelon
from linbayes.linalg.factor import fold_rows
from linbayes.linalg.moments import Moments
from linbayes.linalg.svd import graded_svd


def columns(rows, nearness):
    values = np.random.default_rng(0).normal(size=(rows, 6))
    values[:, 0], values[:, 3] = 1, values[:, 2] + nearness * values[:, 3]
    values[:, 1] += 1.7e9
    return values


def same_up_to_signs(r, expected, tolerance):
    signs = np.sign(np.diagonal(r) * np.diagonal(expected))[:, None]
    return np.abs(np.linalg.solve(expected.T, (signs * r).T) - np.eye(len(r))).max() < tolerance


@pytest.mark.parametrize("nearness", [1, 1e-4, 1e-8])
@pytest.mark.parametrize("batch", [3, 700, 30_000])
def test_any_batching_and_conditioning_gives_the_householder_factor(batch, nearness):
    values = columns(min(30_000, 100 * batch), nearness)
    factor = fold_rows(np.array(values[:batch], order="F"))
    for start in range(batch, len(values), batch):
        factor = factor.merge(fold_rows(np.array(values[start : start + batch], order="F")))
    centre = np.array([0, 1.7e9, 0, 0, 0, 0])
    assert same_up_to_signs(factor.about(centre), np.linalg.qr(values - centre, mode="r"), 1e-13 / nearness)
    assert factor.centred_norms == pytest.approx(
        np.sqrt(len(values)) * (values - centre).std(axis=0), abs=1e-9
    )


def test_moments_merge():
    values, counts = columns(50, 1), np.arange(50.0) % 3
    merged = Moments.of(values[:20], counts[:20]).merge(Moments.of(values[20:], counts[20:]))
    expanded = np.repeat(values, counts.astype(int), axis=0)
    assert merged.mean == pytest.approx(expanded.mean(axis=0), rel=1e-14)
    assert merged.sd == pytest.approx(expanded.std(axis=0, ddof=1))


def test_the_echelon_form_passes_over_dependent_columns():
    values = np.random.default_rng(0).normal(size=(9, 5))
    values[:, 2] = values[:, 0] - 2 * values[:, 1]
    echelon = reduce_to_echelon(values, np.full(5, 1e-12))
    assert echelon.pivots.tolist() == [0, 1, 3, 4]
    assert echelon.combination(2) == pytest.approx([1, -2, 0, 0])
    assert echelon.r.T @ echelon.r == pytest.approx(values.T @ values)


def test_the_svd_keeps_small_singular_values_beside_huge_ones():
    matrix = np.random.default_rng(0).normal(size=(4, 4))
    scales = np.array([1, 1e20, 1e-5, 1e10])
    left, singular, right = graded_svd(matrix * scales)
    assert singular.prod() == pytest.approx(abs(np.linalg.det(matrix)) * scales.prod(), rel=1e-12)
    assert left * singular @ right.T / scales == pytest.approx(matrix, rel=1e-9)
