"""One variance component: a single effect for each group, with SD tau.

A group's rows reduce to one, [a | b], and a rest that its effect cannot touch. Whitening divides b by the root of
1 + a² tau² / sigma². So groups of the same size a² pool their cross-products, and an evaluation costs the same
however many rows and groups there are. Where the sizes are many, as with weights, a lattice of sizes stands for them.
"""

import math
from functools import partial

import numpy as np
from scipy.special import wrightomega

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.errors import PriorError
from linbayes.core.wording import counted, quoted
from linbayes.linalg.echelon import reduce_to_echelon
from linbayes.linalg.factor import column_norms
from linbayes.model.noise import LEAST_TAIL_INDEX, NoisePrior, log_noise_prior
from linbayes.posterior.marginals import Marginals
from linbayes.solvers.groups.lattice import ORDER, Function, Lattice, exponential_marginal, interpolation
from linbayes.solvers.groups.model import GroupModel

_MOST_SIZES = 200
# Between the logs of the sizes that stand for the rest. The interpolation is then good to 11 digits.
_SIZE_STEP = 0.15
_FURTHEST = 100.0


class SDAxis:
    """The coordinate h of an SD tau. log(tau²) is `origin + h - exp(-h)`, which shortens its long tail towards 0."""

    def __init__(self, prior: NoisePrior, least: float) -> None:
        """`least` is about the smallest log(tau²) that the rows can tell from tau = 0."""
        self.prior, self.origin = prior, min([least, *prior.landmarks]) - 1

    def log_size(self, h: FloatArray) -> FloatArray:
        """log(tau²)."""
        return self.origin + np.clip(h - np.exp(-h), -2 * _FURTHEST, 2 * _FURTHEST)

    def values(self, h: FloatArray) -> FloatArray:
        return np.exp(self.log_size(h) / 2)

    def h(self, log_size: FloatArray) -> FloatArray:
        """The inverse of `log_size`."""
        return -np.log(wrightomega(self.origin - log_size))

    def log_prior(self, h: FloatArray) -> FloatArray:
        constant, slope = self.prior.log_constant or 0.0, 1 + np.exp(-h).clip(max=4 * _FURTHEST)
        return log_noise_prior(self.log_size(h), self.prior.terms) + constant + np.log(slope)

    def sd(self, lattice: Lattice, tail: float) -> Marginals:
        """The marginal of tau, where the moments of tau² exist below the order `tail`."""
        log_density = partial(self._of_log_sd, lattice.log_marginal(0))
        span = lattice.span(0)
        step = lattice.steps[0] / 4 * (1 + math.exp(-span[1]))
        return exponential_marginal(log_density, self.log_size(span) / 2, step, 2 * tail)

    def _of_log_sd(self, of_h: Function, log_sd: FloatArray) -> FloatArray:
        h = self.h(2 * log_sd)
        return of_h(h) - np.log1p(np.exp(-h))


class VarianceComponent(SDAxis):
    """A `Covariance`."""

    def __init__(self, model: GroupModel) -> None:
        fixed, (term,) = model.fixed, model.terms
        z, between, within = model.blocks(term.grouping)
        self.lengths, self.between, (self.prior,) = z[:, 0, 0], between[:, 0], term.sd_priors

        # In a basis where the rest has no cross-products, the sum below is well conditioned at any tau.
        norms = np.maximum(column_norms(fixed.r), 1e-300)
        inverse = np.linalg.pinv(fixed.r / norms, rtol=0) / norms[:, None]
        _, singular, self._basis = np.linalg.svd(within @ inverse)
        rank = len(reduce_to_echelon(within, fixed.rounding).pivots)
        self._within = np.diag(np.pad(singular[:rank] ** 2, (0, len(fixed.r) - len(singular[:rank]))))
        used = self.lengths > 0
        rows = self.between[used] @ (inverse @ self._basis.T)
        self._sizes, self._counts, self._products = _pooled(self.lengths[used] ** 2, rows)

        taken = len(model.confounded_with(term.grouping, 0))
        self.tail = self.prior.tail_index + (int(used.sum()) - taken) / 2
        if self.tail < LEAST_TAIL_INDEX:
            raise PriorError(
                f"{counted(term.size, 'group')} of {quoted(term.grouping)} are too few for the prior "
                f"{self.prior.declared} on their SD: the posterior is improper. Use a proper prior, such as half_t."
            )
        self._model = fixed
        ratios = np.arange(-4.0, 33.0) - math.log(self._counts @ self._sizes**2) / 2
        self._ratios, self._variances = ratios, self._residual_variances(ratios)
        super().__init__(self.prior, ratios[3] + self._variances[0])

    def whitening(self, h: FloatArray, u: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self._whitening(self.log_size(h) - u)

    def paths(self) -> list[FloatArray]:
        """A ladder of ratios tau / sigma, each with the sigma that fits it. A strong prior may prefer another."""
        paths = [np.array([self.h(self._ratios + self._variances), self._variances])]
        if self.prior.tail_index == math.inf:
            paths.append(np.array([self.h(np.array(self.prior.landmarks[:1])), self._variances[:1]]))
        if self._model.prior.independent.columns.size and not self._model.noise.known:
            at_prior = self._residual_variances(self._ratios, at_prior=True)
            paths.append(np.array([self.h(self._ratios + at_prior), at_prior]))
        return paths

    def ratio(self, lattice: Lattice) -> Marginals:
        """The marginal of tau² / sigma², where sigma is unknown. It sums along the more finely spaced of the two."""
        h, u = lattice.axes
        steps = lattice.steps * [1 + math.exp(-lattice.span(0)[1]), 1]

        def log_density(log_ratios: FloatArray) -> FloatArray:
            if steps[0] < steps[1]:
                terms = lattice.along(1, self.log_size(h) - log_ratios[..., None])
            else:
                at = self.h(log_ratios[..., None] + u)
                terms = lattice.along(0, at) - np.log1p(np.exp(-at))
            return np.logaddexp.reduce(terms, axis=-1)

        ratios = self.log_size(lattice.nodes[0]) - lattice.nodes[1]
        return exponential_marginal(
            log_density, np.array([ratios.min(), ratios.max()]), steps.max() / 1.5, 0.0
        )

    def _whitening(self, log_ratios: FloatArray) -> tuple[FloatArray, FloatArray]:
        growth = np.exp(np.minimum(log_ratios, 2 * _FURTHEST))[:, None] * self._sizes
        products = (1 / (1 + growth) @ self._products).reshape(-1, *self._within.shape) + self._within
        return np.linalg.cholesky(products).mT @ self._basis, np.log1p(growth) @ self._counts

    def _residual_variances(self, log_ratios: FloatArray, at_prior: bool = False) -> FloatArray:
        """log(sigma2) by generalized least squares, perhaps with coefficients held at their priors' means."""
        model, block = self._model, self._model.prior.independent
        if known := model.noise.known:
            return np.full(len(log_ratios), math.log(known))
        r = model.r
        if at_prior or not model.residual_sum:
            r = np.column_stack([r[:, model.prior.flat], r[:, -1] - r[:, block.columns] @ block.mean])
        squares = np.asarray(np.linalg.qr(self._whitening(log_ratios)[0] @ r, mode="r"))[:, -1, -1] ** 2
        return np.log((squares + 2 * model.noise.terms.scale) / model.data.observations)


def _pooled(sizes: FloatArray, rows: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Sizes that stand for all, with the number of groups and the flattened cross-products of the rows at each."""
    distinct = np.unique(sizes)
    places: IntArray
    if len(distinct) <= _MOST_SIZES:
        places, shares = np.searchsorted(distinct, sizes)[:, None], np.ones((len(sizes), 1))
    else:
        positions = np.log(sizes / distinct[0]) / _SIZE_STEP + ORDER // 2
        distinct = distinct[0] * np.exp(_SIZE_STEP * np.arange(-(ORDER // 2), int(positions.max()) + 1))
        places, shares = interpolation(positions, len(distinct))
    order = np.argsort(places, axis=None)
    ends = np.searchsorted(places.ravel()[order], np.arange(1, len(distinct)))
    products = [
        (rows[at // places.shape[1]].T * shares.ravel()[at]) @ rows[at // places.shape[1]]
        for at in np.split(order, ends)
    ]
    counts = np.bincount(places.ravel(), shares.ravel(), len(distinct)).astype(float)
    return distinct, counts, np.reshape(products, (len(distinct), -1))
