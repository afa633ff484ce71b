"""The censored rows' log likelihood under normal errors, at a cost that does not grow with their number.

Where the rows are many, the posterior moves most of their standardized residuals by under a twentieth. Such rows are
summed as one polynomial of degree 4, whose error in the log density is about 1e-5. The other rows, and states that are
far from the mode, are worked out in full.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import log_ndtr

from linbayes.core.arrays import FloatArray
from linbayes.likelihoods.normal import NormalErrors
from linbayes.model.rowwise import column_squares, runs
from linbayes.solvers.censored.density import CensoredDensity, Rows

_QUIET_SD = 0.05
_FEWEST_ROWS, _MOST_COORDINATES = 1000, 36
# A state is far if its squared distance in SDs is this much more than twice the number of coordinates.
_FAR = 40


@dataclass(frozen=True)
class _Polynomial:
    """In the coordinates `root @ (state - centre)`, where `pairs` index their products."""

    whole: CensoredDensity
    rest: CensoredDensity
    centre: FloatArray
    root: FloatArray
    pairs: tuple[np.ndarray, ...]
    form: FloatArray
    """The polynomial as a quadratic form in the products of [1, coordinates]."""

    def __call__(self, states: FloatArray) -> FloatArray:
        white = self.root @ (states - self.centre).T
        products = _products(white, self.pairs)
        values = self.rest.log_density(states) + np.einsum("ij,ij->j", self.form @ products, products)
        if (far := column_squares(white) > _FAR + 2 * len(white)).any():
            values[far] = self.whole.log_density(states[far])
        return values


def quick_log_density(
    density: CensoredDensity, centre: FloatArray, root: FloatArray
) -> tuple[Callable[[FloatArray], FloatArray], int]:
    """`density.log_density`, and how many censored rows it takes one by one."""
    rows, width = density.censored, len(centre)
    if density.nu(centre) is not None or len(rows) < _FEWEST_ROWS or width > _MOST_COORDINATES:
        return density.log_density, len(rows)
    spread, pairs = np.linalg.inv(root), np.triu_indices(width + 1)
    form, loud = np.zeros((len(pairs[0]),) * 2), np.empty(len(rows), dtype=bool)
    # In the square of a shift, each product of two different coordinates comes twice.
    twice, order = 2.0 - (pairs[0] == pairs[1]), (pairs[0] > 0).astype(int) + (pairs[1] > 0)
    twice[order == 1] = 1.0
    for run in runs(len(rows), width):
        loadings, z = spread.T @ rows.values[run].T, rows.values[run] @ centre
        loud[run] = column_squares(loadings) > _QUIET_SD**2
        terms = _taylor_terms(z) * np.where(loud[run], 0.0, rows.counts[run])
        for part in runs(len(z), len(form)):
            products = _products(loadings[:, part], pairs) * twice[:, None]
            linear, square = products[order == 1], products[order == 2]
            form[0, 0] += terms[0, part].sum()
            form[0, order == 1] += linear @ terms[1, part]
            form[0, order == 2] += square @ terms[2, part]
            form[1:, order == 2] += np.vstack([linear * terms[3, part], square * terms[4, part]]) @ square.T
    rest = replace(density, censored=Rows(rows.values[loud], rows.counts[loud]))
    return _Polynomial(density, rest, centre, root, pairs, form), len(rest.censored)


def _products(columns: FloatArray, pairs: tuple[np.ndarray, ...]) -> FloatArray:
    """1, each coordinate, and the product of each pair of them, from shape (coordinate, any)."""
    padded = np.vstack([np.ones(columns.shape[1]), columns])
    return padded[pairs[0]] * padded[pairs[1]]


def _taylor_terms(z: FloatArray) -> FloatArray:
    """The first five coefficients of log Phi about each z."""
    value = log_ndtr(z)
    first = np.exp(NormalErrors().log_density(z.copy(), {}) - value)
    second = -first * (z + first)
    third = -first - second * (z + 2 * first)
    fourth = -2 * second * (1 + second) - third * (z + 2 * first)
    return np.array([value, first, second / 2, third / 6, fourth / 24])
