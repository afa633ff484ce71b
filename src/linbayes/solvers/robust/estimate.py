"""The least-squares estimate with its sandwiches: standard errors, degrees of freedom and joint tests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from scipy.special import fdtrc, stdtrit

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.posterior.joint import ZeroTail
from linbayes.solvers.robust.sandwich import Sandwich

T = TypeVar("T")


@dataclass(frozen=True)
class RobustEstimate:
    """Weights have shape (any, coefficient), and give one linear combination to a row."""

    coefficients: FloatArray
    basis: FloatArray
    """Takes the coefficients of the orthonormal columns Z to the model's."""
    sandwiches: tuple[Sandwich, ...]
    """One, or with two-way clustering one for each way and one for their cells."""
    stand_ins: tuple[str, ...] = ()
    """In words, what replaces the parts of CR2 that were out of reach."""

    def without_rows(self) -> "RobustEstimate":
        """The same without blocks from which a row of the data could be read."""
        return replace(self, sandwiches=tuple(way.without_rows() for way in self.sandwiches))

    def spread(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Standard errors and degrees of freedom, which are NaN where the residuals cannot show them.

        Two ways add their variances less that of the cells (Cameron, Gelbach and Miller 2011), unless either alone
        gives more (MacKinnon, Nielsen and Webb 2024), and have the fewer degrees of freedom.
        """
        contrasts, ways = (weights @ self.basis).T, self.sandwiches[:2]
        variances = [sandwich.variances(contrasts) for sandwich in self.sandwiches]
        if len(variances) > 1:
            variances[2] = variances[0] + variances[1] - variances[2]
        error = np.sqrt(np.max(variances, axis=0, initial=0.0))
        known, degrees = ~np.any([way.misses(contrasts) for way in ways], axis=0), np.full(len(error), np.nan)
        degrees[known] = np.min([way.degrees(contrasts[:, known]) for way in ways], axis=0)
        return np.where(known, error, np.nan), degrees

    def zero_tail(self, weights: FloatArray) -> ZeroTail:
        """Hotelling's test that the combinations are all zero. Two ways are put together as in `covariance_root`."""
        contrasts, count, ways = (weights @ self.basis).T, len(weights), self.sandwiches[:2]
        axes, r = np.linalg.qr(contrasts)
        *own, cells = (axes.T @ way.covariance @ axes for way in self.sandwiches)
        covariance = cells + sum(_square(_root(each - cells)) for each in own)
        is_blind = any(way.misses(axes @ np.linalg.eigh(covariance)[1]).any() for way in ways)
        wishart = 0.0 if is_blind else min(way.joint_degrees(axes) for way in ways)
        if (degrees := wishart - count + 1) <= 0:
            raise LinbayesError(
                "Too few clusters or rows bear on these coefficients for the residuals to show how they vary "
                "together. Test fewer of them, or derive their average."
            )
        estimate = np.linalg.solve(r.T, weights @ self.coefficients)
        f = float(estimate @ np.linalg.solve(covariance, estimate)) * degrees / (wishart * count)
        return ZeroTail(
            float(fdtrc(count, degrees, f)), "Hotelling's test on CR2, without any prior", f, degrees
        )

    def intervals(self, weights: FloatArray, level: float) -> tuple[FloatArray, FloatArray]:
        """The lower and the upper ends."""
        (error, degrees), centre = self.spread(weights), weights @ self.coefficients
        reach = error * stdtrit(degrees, (1 + level) / 2)
        return centre - reach, centre + reach

    def blind_directions(self) -> FloatArray:
        """Of shape (coefficient, any): the moves of the estimate that leave no residual, of length 1 in Z."""
        values, vectors = np.linalg.eigh(sum((way.blind for way in self.sandwiches[:2]), 0 * self.basis))
        directions = self.basis @ vectors[:, values > 1e-8]
        return directions * (abs(directions) > 1e-5 * np.linalg.norm(self.basis, axis=1, keepdims=True))

    def covariance_root(self, variance: float) -> FloatArray:
        """For joint statements. Where a sandwich is blind, errors of the given variance fill in."""
        cells = self.sandwiches[-1].covariance
        total = cells + sum(
            _square(_root(way.covariance - cells)) + variance * way.blind for way in self.sandwiches[:2]
        )
        return self.basis @ _root(total)


def ways_of(clusterings: Sequence[T]) -> list[Sequence[T]]:
    """What each of an estimate's sandwiches clusters by."""
    return [clusterings[:1], clusterings[1:], clusterings] if len(clusterings) > 1 else [clusterings]


def _root(form: FloatArray) -> FloatArray:
    """A square root of the positive part."""
    eigenvalues, vectors = np.linalg.eigh(form)
    return vectors * np.sqrt(np.maximum(eigenvalues, 0.0))


def _square(root: FloatArray) -> FloatArray:
    return root @ root.T
