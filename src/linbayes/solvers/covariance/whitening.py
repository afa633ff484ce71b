"""The factor of the whitened rows as a function of h, in the form that `Collapsed` integrates."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.linalg.factor import inverse_triangle, triangle
from linbayes.model.model import Model
from linbayes.model.rowwise import runs
from linbayes.posterior.marginals import Marginals
from linbayes.solvers.covariance.cells import Cells
from linbayes.solvers.covariance.sigma_by import Spread
from linbayes.solvers.covariance.structure import Structure
from linbayes.solvers.groups.collapsed import Collapsed
from linbayes.solvers.groups.lattice import Lattice, exponential_marginal, interpolation
from linbayes.solvers.normal.exact import exact_solution

Factors = Callable[[FloatArray], tuple[FloatArray, FloatArray]]
"""From h to the triangular factors of the whitened cells, and log det V."""

MOST_FOR_PROPOSALS = 10
"""Hyperparameters. With more, the samplers ask for one value of them at a time."""
_TALL, _VALUES_AT_ONCE, _FAR = 2000, 200_000, 24.0
# The series is good to 1e-9 within 12 posterior SDs of the mode, even for 2,000 rows whose z spans 15 SDs.
_BINS, _TERMS = 8, 9


def in_basis(cells: Cells, model: Model) -> Cells:
    """With the orthonormal columns Q for which the working [X y] is `Q @ model.r`."""
    columns, shift, coordinates = (
        np.append(model.matrix_columns, -1),
        model.data.factor.shift,
        model.coordinates,
    )
    to_working = np.eye(len(shift))[:, columns]
    to_working[0] += shift[columns] - np.append(coordinates.centre, 0.0)
    to_working /= np.append(coordinates.scale, 1.0)
    # The factor is an echelon with its columns out of order. Its own triangle inverts with no loss of digits.
    depths = ((model.r != 0) * np.arange(1, len(model.r) + 1)[:, None]).max(axis=0)
    pivots = [
        np.where(depths == row + 1, abs(model.r[row]) / model.rounding.clip(1e-300), 0).argmax()
        for row in range(len(model.r))
    ]
    basis = to_working[:, pivots] @ inverse_triangle(model.r[:, pivots])
    blocks = np.hsplit(cells.rows, cells.rows.shape[1] // len(shift))
    return replace(cells, rows=np.hstack([block @ basis for block in blocks]))


@dataclass(frozen=True)
class ExactFactors:
    structure: Structure
    cells: Cells

    def __call__(self, h: FloatArray) -> tuple[FloatArray, FloatArray]:
        factors, determinants, step = [], [], max(1, _VALUES_AT_ONCE // self.cells.rows.size)
        for start in range(0, len(h), step):
            rows, determinant = self.structure.whitened(self.cells, h[start : start + step])
            tall = rows.shape[1] > _TALL
            factors.append(np.array(list(map(triangle, rows))) if tall else np.linalg.qr(rows, mode="r"))
            determinants.append(determinant)
        return np.concatenate(factors), np.concatenate(determinants)


class ProductFactors:
    """For `sigma_by`, from weighted sums of cross-products, which is many times faster than QR.

    The columns are first made orthonormal at `centre`, so near that Cholesky's method loses no digits.
    """

    def __init__(self, exact: ExactFactors, centre: FloatArray) -> None:
        self._exact, self._centre, cells = exact, centre, exact.cells
        rows = exact.structure.whitened(cells, centre[None])[0][0]
        self._factor, self._totals = triangle(rows), 2 * cells.counts @ cells.keys
        self._rows = rows @ inverse_triangle(self._factor)

    def __call__(self, h: FloatArray) -> tuple[FloatArray, FloatArray]:
        size, moves = len(self._factor), 2 * (self._centre - h)
        products = self._products(moves)
        # Far out, as a proposal's tails may be, the products have lost the digits of the lighter rows.
        far = np.abs(moves) @ self._ranges > _FAR
        products[far] = np.eye(size)
        try:
            factors = np.linalg.cholesky(products).mT @ self._factor
        except np.linalg.LinAlgError:
            return self._exact(h)
        determinants = h @ self._totals
        if far.any():
            factors[far], determinants[far] = self._exact(h[far])
        return factors, determinants

    def _products(self, moves: FloatArray) -> FloatArray:
        """Under the weights `exp(keys @ move)`. Only the lower triangles count."""
        size = len(self._factor)
        first, second = np.tril_indices(size)
        sums, products = np.zeros((len(moves), len(first))), np.zeros((len(moves), size, size))
        for run in runs(len(self._rows), len(moves) + len(first)):
            weights, rows = moves @ self._exact.cells.keys[run].T, self._rows[run]
            sums += np.exp(weights.clip(max=300.0, out=weights), out=weights) @ (
                rows[:, first] * rows[:, second]
            )
        products[:, first, second] = sums
        return products

    @cached_property
    def _ranges(self) -> FloatArray:
        return np.ptp(self._exact.cells.keys, axis=0)


class TaylorFactors(ProductFactors):
    """For one number z. In each bin of z the weights are a short Taylor series, so the rows are summed only once."""

    def _products(self, moves: FloatArray) -> FloatArray:
        centres, moments = self._moments
        terms = np.exp((moves * centres).clip(max=300.0))[:, :, None] * moves[:, :, None] ** np.arange(_TERMS)
        return np.tensordot(terms, moments, 2)

    @cached_property
    def _moments(self) -> tuple[FloatArray, FloatArray]:
        """The bins' centres, and for each bin and term the cross-products of the rows."""
        z, size = self._exact.cells.keys[:, 0], len(self._factor)
        step = np.ptp(z) / _BINS
        bins = np.minimum((z - z.min()) / step, _BINS - 1).astype(np.uint8)
        centres, moments = z.min() + step * (np.arange(_BINS) + 0.5), np.zeros((_BINS, _TERMS, size, size))
        for place, centre in enumerate(centres):
            members = np.flatnonzero(bins == place)
            for chosen in (members[run] for run in runs(len(members), size)):
                weighted = (rows := self._rows[chosen]).T.copy()
                for power, moment in enumerate(moments[place], 1):
                    moment += weighted @ rows
                    weighted *= (z[chosen] - centre) / power
        return centres, moments


@dataclass(frozen=True)
class FactorTable:
    """The factors at even steps of one hyperparameter. They stand in for rows that fold into no few cells."""

    start: float
    step: float
    factors: FloatArray
    determinants: FloatArray
    path: FloatArray

    @classmethod
    def of(cls, exact: Factors, lattice: Lattice, path: FloatArray) -> "FactorTable":
        (low, high), step = lattice.span(0), float(lattice.steps[0]) / 2
        nodes = np.arange(low - 16 * step, high + 16 * step, step)
        factors, determinants = exact(nodes[:, None])
        factors *= np.sign(np.diagonal(factors, axis1=1, axis2=2))[:, :, None]
        mode = lattice.nodes[0, lattice.weights.argmax()]
        path = np.union1d(path[(low < path) & (path < high)], [mode])
        return cls(float(nodes[0]), step, factors, determinants, path[:, None])

    def __call__(self, h: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Beyond the table, where there is no mass to speak of, the density falls away as a normal one."""
        positions = (h[:, 0] - self.start) / self.step
        inside = positions.clip(0, len(self.factors) - 1)
        places, weights = interpolation(inside, len(self.factors))
        determinants = (self.determinants[places] * weights).sum(axis=1) + (positions - inside) ** 2
        return np.einsum("pk,pkij->pij", weights, self.factors[places]), determinants


@dataclass
class Whitening:
    """A `Covariance` of any number of hyperparameters. `candidates` are values of them near every mode."""

    structure: Structure
    model: Model
    factors: Factors
    candidates: FloatArray
    shear: FloatArray
    tail: float = math.inf

    def whitening(self, h: FloatArray, u: FloatArray) -> tuple[FloatArray, FloatArray]:
        if h.shape[1] > 1:
            return self.factors(h)
        distinct, places = np.unique(h[:, 0], return_inverse=True)
        factors, determinants = self.factors(distinct[:, None])
        return factors[places], determinants[places]

    def log_prior(self, h: FloatArray) -> FloatArray:
        return self.structure.log_prior(h).sum(axis=1)

    def log_size(self, h: FloatArray) -> FloatArray:
        return np.zeros_like(h)

    def values(self, h: FloatArray) -> FloatArray:
        return self.structure.values(h).T

    def paths(self) -> list[FloatArray]:
        """Sigma2 is what least squares leaves, or else what is left if the priors have their way."""
        model, block = self.model, self.model.prior.independent
        r = self.factors(self.candidates)[0] @ model.r
        obeyed = np.dstack([r[:, :, model.prior.flat], r[:, :, -1] - r[:, :, block.columns] @ block.mean])
        fits = [r] * bool(model.residual_sum) + [obeyed] * bool(block.columns.size or not model.residual_sum)
        squares = (np.linalg.qr(each)[1][:, -1, -1] ** 2 + 2 * model.noise.terms.scale for each in fits)
        levels = (np.log(each / model.data.observations) + self.candidates @ self.shear for each in squares)
        return [np.vstack([self.candidates.T, level]) for level in levels]


@dataclass(frozen=True)
class Sheared(Collapsed):
    """Points hold every hyperparameter, and then `u + shear @ h`: the log variance of an average row.

    That is nearly independent of h, whereas u and h lie on a thin ridge if the reference group is small.
    """

    covariance: Whitening

    def h(self, points: FloatArray) -> FloatArray:
        return points[:-1].T

    def u(self, points: FloatArray) -> FloatArray:
        return points[-1] - self.covariance.shear @ points[:-1]

    @cached_property
    def variance(self) -> Marginals:
        nodes, step = self.u(self.lattice.nodes), (self.lattice.steps * [*self.covariance.shear, 1]).max()
        return exponential_marginal(
            self._log_marginal, np.array([nodes.min(), nodes.max()]), step / 2, self.tails[1]
        )

    def _log_marginal(self, u: FloatArray) -> FloatArray:
        """Less a constant: a sum over the finer axis, with the other interpolated."""
        lattice, shear = self.lattice, self.covariance.shear[0]
        if shear * lattice.steps[0] < lattice.steps[1]:
            return np.logaddexp.reduce(lattice.along(1, u[..., None] + shear * lattice.axes[0]), axis=-1)
        return np.logaddexp.reduce(lattice.along(0, (lattice.axes[1] - u[..., None]) / shear), axis=-1)


def whitening_of(structure: Structure, model: Model, cells: Cells) -> Whitening:
    """From cells `in_basis`. It refuses a posterior that is improper."""
    if exact_solution(model) is None:
        raise DataError("The columns give the response exactly, so there are no errors to model.")
    factors: Factors = ExactFactors(structure, cells)
    candidates = structure.candidates(cells, len(model.r) - bool(model.residual_sum))
    count = candidates.shape[1]
    if (
        isinstance(structure, Spread)
        and count <= MOST_FOR_PROPOSALS
        and (count > 1 or len(cells.rows) > _TALL)
    ):
        kind = ProductFactors if count > 1 else TaylorFactors
        factors = kind(ExactFactors(structure, cells), candidates[len(candidates) // 2])
    return Whitening(structure, model, factors, candidates, structure.shear)
