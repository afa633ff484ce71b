"""The marginal likelihood of a model of some of the terms, up to a constant that all such models share.

The effects of each term are N(0, g sigma2), with its own g ~ inverse gamma(1/2, r^2 / 2). All terms with a covariate
share one g, under Zellner's prior. The intercept and log(sigma) are flat. Only the g's are integrated numerically.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np
from scipy.special import logsumexp

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.solvers.anova.integration import distinct_modes, log_integral
from linbayes.solvers.anova.sums import Coding, Sums

GROUP_SCALE, COVARIATE_SHARE = 1.0, math.sqrt(0.5)
"""r for group effects, and for covariates as a share of that for factors."""
# Cross-products hold no smaller share of a column's squares, so a g beyond its inverse cannot be told from infinity.
_ROUNDING, _LARGEST_LOG_G = 1e-13, 23.0
_VALUES_AT_ONCE = 200_000
# Up to so many g's, the lattice is as quick as integrating term by term.
_FEW_TERMS = 4
_PERFECT = "The terms fit the response perfectly, so there is no noise to judge them by."


class Collinear(Exception):
    """Zellner's prior does not exist for these covariates."""


class Evidence:
    """For the model with all the group effects, and with the terms at the places `chosen`."""

    def __init__(self, coding: Coding, sums: Sums, chosen: Collection[int]) -> None:
        crossed, identity = len(coding.crossed), np.eye(len(sums.products))
        self.observations = sums.products[0, 0]
        blocks = [identity[:, columns] for columns in coding.columns[:crossed]]
        covariates: list[FloatArray] = []
        for term in sorted(chosen):
            is_factor = all(coding.variables[v].is_factor for v in coding.terms[term])
            (blocks if is_factor else covariates).append(identity[:, coding.columns[crossed + term]])
        self.groups, self.within = len(coding.within) + crossed, len(coding.within)
        self.shares: FloatArray = np.repeat([1.0, COVARIATE_SHARE], [len(blocks) - crossed, bool(covariates)])
        if covariates:
            blocks.append(_whitened(np.hstack(covariates), sums.products / self.observations))
        self.widths, self.within_widths = [block.shape[1] for block in blocks], coding.within_widths
        change = np.hstack([identity[:, :1], *blocks, identity[:, -1:]])
        self.products = change.T @ sums.products @ change
        self.products += np.diag(_ROUNDING * self.products.diagonal())
        if q := coding.shape[0]:
            self._pool(sums.by_subject[:, :, :q], sums.by_subject[:, :, q:] @ change)

    def _pool(self, zz: FloatArray, zw: FloatArray) -> None:
        """Subjects with the same Z'Z need only their summed products, so a balanced design costs as one subject."""
        _, first, pattern, self.subjects = np.unique(
            zz.round(9) + 0.0, axis=0, return_index=True, return_inverse=True, return_counts=True
        )
        members = np.split(zw[np.argsort(pattern.ravel())], np.cumsum(self.subjects)[:-1])
        self.zz = zz[first].transpose(1, 2, 0)
        pooled = np.array([np.tensordot(each, each, (0, 0)) for each in members])
        self.pooled = pooled.transpose(1, 3, 0, 2, 4).reshape(self.zz.size, -1)

    def at(self, scales: Sequence[float], tolerances: Sequence[float]) -> Iterator[tuple[float, float]]:
        """The log marginal likelihood and its standard error, for each scale r of the factors."""
        # The same spread may be put down to noise, to group effects or to the terms, and each can be a mode.
        starts = [np.repeat(pair, [self.groups, len(self.shares)]) for pair in product((-1.0, 6.0), repeat=2)]
        starts = list(np.unique(starts, axis=0))
        orthogonal = len(self.shares) > _FEW_TERMS and not self.within and self._is_orthogonal()
        for scale, tolerance in zip(scales, tolerances, strict=True):
            squares = np.append(np.full(self.groups, GROUP_SCALE), scale * self.shares) ** 2
            if orthogonal:
                yield self._term_by_term(squares), 0.0
                continue
            density = partial(self._log_density, squares)
            if not len(squares):
                yield density(np.zeros((1, 0)))[0], 0.0
                continue
            modes = distinct_modes(density, starts)
            starts = [mode.point for mode in modes]
            if starts[0].max() > _LARGEST_LOG_G:
                raise DataError(_PERFECT)
            yield log_integral(density, modes, tolerance)

    def _is_orthogonal(self) -> bool:
        """Whether all columns are, with one length for each term, as in a balanced design."""
        lengths = np.repeat(self.products.diagonal()[np.cumsum([0, *self.widths])], [1, *self.widths])
        return np.allclose(self.products[:-1, :-1], np.diag(lengths), rtol=0, atol=1e-10 * self.observations)

    def _term_by_term(self, squares: FloatArray) -> float:
        """Given sigma2 the g's of orthogonal terms are independent, so each has an integral of its own."""
        lengths, half = self.products.diagonal()[:-1], (self.observations - 1) / 2
        explained = self.products[:-1, -1] ** 2 / lengths
        total, starts = self.products[-1, -1] - explained[0], np.cumsum([1, *self.widths[:-1]])
        terms = list(
            zip(squares, self.widths, lengths[starts], np.add.reduceat(explained, starts), strict=True)
        )
        residual = max(total - explained[1:].sum(), _ROUNDING * total)
        low, high = math.log(residual / half) - 5, math.log(total / half) + 12
        for _ in range(4):  # Each grid covers what mattered in the last.
            log_v, step = np.linspace(low, high, 100, retstep=True)
            heights = -half * log_v - residual / 2 / np.exp(log_v)
            for square, width, length, between in terms:
                spacing = min(0.5, width**-0.5)
                log_g = np.arange(math.log(square) - 5, 40, spacing)
                inflation = 1 + length * np.exp(log_g)
                own = _log_prior(square, log_g) - width / 2 * np.log(inflation) + math.log(spacing)
                heights += logsumexp(own - between / 2 / np.outer(np.exp(log_v), inflation), axis=1)
            low, high = log_v[heights > heights.max() - 25][[0, -1]] + [-step, step]
        if log_v[heights.argmax()] < math.log(total / half) - _LARGEST_LOG_G:
            raise DataError(_PERFECT)
        # The constant is the one that the integral over sigma2 leaves out of `_log_likelihood`.
        constant = math.lgamma(half) + half * math.log(2) + math.log(self.observations) / 2
        return float(logsumexp(heights)) + math.log(step) - constant

    def _log_density(self, squares: FloatArray, log_g: FloatArray) -> FloatArray:
        prior = _log_prior(squares, log_g).sum(axis=1)
        step = 1 + _VALUES_AT_ONCE // (self.products.size + (self.zz.size // 4 if self.within else 0))
        parts = np.split(log_g.clip(-60, 60), range(step, len(log_g), step))
        return prior + np.concatenate([self._log_likelihood(part) for part in parts])

    def _log_likelihood(self, log_g: FloatArray) -> FloatArray:
        matrices, log_determinant = np.tile(self.products, (len(log_g), 1, 1)), np.zeros(len(log_g))
        if self.within:
            distinct, places = np.unique(log_g[:, : self.within], axis=0, return_inverse=True)
            explained, log_determinant = (each[places.ravel()] for each in self._of_subjects(distinct))
            matrices -= explained.reshape(matrices.shape)
        own = np.repeat(log_g[:, self.within :], self.widths, axis=1)
        np.einsum("nii->ni", matrices)[:, 1:-1] += np.exp(-own)
        logs = np.log(np.einsum("nii->ni", np.linalg.cholesky(matrices)))
        log_determinant += own.sum(axis=1) + 2 * logs[:, :-1].sum(axis=1)
        return -log_determinant / 2 - (self.observations - 1) * logs[:, -1]

    def _of_subjects(self, log_g: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Summed over subjects: W'Z (Z'Z + 1/G)^-1 Z'W, and log det(I + Z'Z G). All are inverted at once, by sweeps."""
        own = np.repeat(log_g, self.within_widths, axis=1)
        inverse = np.tile(self.zz, (len(own), 1, 1, 1))
        log_determinants = own.sum(axis=1, keepdims=True)
        for place in range(len(self.zz)):
            pivot = (
                inverse[:, place, place] + _ROUNDING * self.zz[place, place] + np.exp(-own[:, place, None])
            )
            log_determinants = log_determinants + np.log(pivot)
            column = inverse[:, :, place].copy()
            inverse[:, :, place], inverse[:, place, place] = 0.0, 1.0
            row = inverse[:, place] / pivot[:, None]
            inverse -= column[:, :, None] * row[:, None]
            inverse[:, place] = row
        return inverse.reshape(len(own), -1) @ self.pooled, log_determinants @ self.subjects


def _log_prior(squares: FloatArray, log_g: FloatArray) -> FloatArray:
    """The density of log(g), given r^2."""
    ratio = np.minimum(np.log(squares / 2) - log_g, 50.0)
    return ratio / 2 - np.exp(ratio) - math.log(math.pi) / 2


def _whitened(columns: FloatArray, mean_products: FloatArray) -> FloatArray:
    """Combinations of W's columns that span these, with mean 0 and covariance I. Zellner's prior on them is N(0, g)."""
    columns[0] = -mean_products[0] @ columns
    variances, directions = np.linalg.eigh(columns.T @ mean_products @ columns)
    if variances[0] <= 10 * _ROUNDING * variances[-1]:
        raise Collinear
    return columns @ directions / np.sqrt(variances)
