"""Least squares on an excerpt: the residuals that every check starts from, and the tail of a test on them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from linbayes.assumptions.excerpt import Excerpt
from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.parameters import Role
from linbayes.model.rowwise import column_squares
from linbayes.posterior.protocol import Posterior

MATTERS = 1.12
"""An SD that is understated by this factor leaves a 95% interval covering 92%."""
_MOST_SLOPES, _MOST_LEVELS, _MOST_SWEEPS = 10, 4, 50
_SPARE_SHARE, _NOTHING = 0.9, 1e-12


class Trouble(NamedTuple):
    """A broken assumption. It may make the variance of an estimate `inflation` times what the model thinks."""

    code: str
    words: str
    remedy: dict[str, Any] | None
    inflation: float = 1.0
    of_slopes: float = 1.0
    """The same for the slopes alone."""


@dataclass(frozen=True)
class Residuals:
    """Rows are scaled to weight 1, and the intercept or the absorbed effects are swept out of every column."""

    roots: FloatArray
    """The square roots of the weights."""
    swept: tuple[IntArray, ...]
    basis: FloatArray
    """Orthonormal columns that span the others."""
    errors: FloatArray
    slack: FloatArray
    """1 - leverage."""
    slopes: tuple[str, ...] = ()
    influence: FloatArray = field(default_factory=lambda: np.zeros((0, 0)))
    """Of shape (row, slope), with columns of length 1: how each row's response moves each of the `slopes`."""

    @classmethod
    def of(cls, posterior: Posterior, excerpt: Excerpt) -> "Residuals":
        """Under heavy tails the residuals are first limited, since the model expects wild ones."""
        design, rows = posterior.design, excerpt.fitted
        roots = np.sqrt(rows["weight"] / rows["weight"].mean())
        errors = (rows["observed"] - rows["fitted"]) * roots
        if posterior.likelihood.has_weights:
            reach = 3.5 * np.median(np.abs(errors))
            errors = errors.clip(-reach, reach)
        swept = [np.unique(rows[f"side {name}"], return_inverse=True)[1] for name in design.absorbed]
        swept = swept or [np.zeros(len(roots), dtype=int)] * design.has_intercept
        slack = np.ones(len(roots))
        for codes in swept:
            slack *= 1 - roots**2 / np.bincount(codes, roots**2)[codes]
        # Sparsely crossed factors take more than that, and leave too little to judge by.
        spare = len(roots) - sum(int(codes.max()) for codes in swept) - 1
        if len(swept) > 1 and spare < _SPARE_SHARE * slack.sum():
            return cls(roots, (), np.zeros((len(roots), 0)), 0 * errors, 0 * slack)
        bare = cls(roots, tuple(swept), np.zeros((len(roots), 0)), errors, slack)
        bare = replace(bare, errors=bare.unexplained(errors[:, None] / roots[:, None])[:, 0])
        basis, loadings = bare.spanning(rows["matrix"][:, 1:-1])
        slopes = main_slopes(posterior)[:_MOST_SLOPES]
        columns = np.array([posterior.parameters.by_name[name].column for name in slopes], dtype=int) - 1
        influence = basis @ loadings[columns].T
        lengths = np.sqrt(column_squares(influence))
        known = tuple(name for name, length in zip(slopes, lengths, strict=True) if length > 0)
        return replace(
            bare.given(basis), slopes=known, influence=influence[:, lengths > 0] / lengths[lengths > 0]
        )

    @cached_property
    def spare(self) -> float:
        """The degrees of freedom."""
        return float(self.slack.sum())

    @cached_property
    def variance(self) -> float:
        return float(self.errors @ self.errors / self.spare)

    @cached_property
    def studentized(self) -> FloatArray:
        """Each has variance 1 if the model holds, but is 0 where the leverage is 1."""
        return self.errors / np.sqrt(self.variance * np.where(self.slack > 1e-6, self.slack, np.inf))

    def unexplained(self, columns: FloatArray) -> FloatArray:
        """What the model's own columns leave of others, which are not yet weighted."""
        columns = self.swept_from(np.array(columns, order="F"))
        return columns - self.basis @ (self.basis.T @ columns) if self.basis.size else columns

    def swept_from(self, columns: FloatArray) -> FloatArray:
        """The same for the swept effects alone, in place."""
        weights, is_single = self.roots**2, len(self.swept) < 2
        for _ in range(_MOST_SWEEPS):
            before = 0.0 if is_single else column_squares(columns)
            for codes in self.swept:
                if len(sizes := np.bincount(codes, weights)) == 1:
                    columns -= weights @ columns / sizes
                    continue
                for column in columns.T:
                    column -= (np.bincount(codes, column * weights) / sizes)[codes]
            if is_single or np.all(np.abs(before - column_squares(columns)) <= 1e-6 * before):
                break
        return np.multiply(columns, self.roots[:, None], out=columns)

    def spanning(self, columns: FloatArray) -> tuple[FloatArray, FloatArray]:
        """An orthonormal basis of what the columns add, and the loadings of their coefficients on it."""
        if self.swept:
            columns = columns - columns[0]
        scales = np.sqrt(column_squares(columns))
        left = self.unexplained(columns) / np.where(scales > 0, scales, np.inf)
        loadings = np.eye(left.shape[1])
        for _ in range(2):  # Nearly collinear columns are not quite orthogonal after once.
            values, vectors = np.linalg.eigh(left.T @ left)
            step = vectors[:, values > _NOTHING] / np.sqrt(values[values > _NOTHING])
            left, loadings = left @ step, loadings @ step
            if values[values > _NOTHING].min(initial=1.0) > 1e-4:
                break
        return left, loadings

    def given(self, more: FloatArray) -> "Residuals":
        """With more orthonormal columns in the model."""
        errors, slack = self.errors - more @ (self.errors @ more), self.slack - column_squares(more.T)
        return replace(self, basis=np.hstack([self.basis, more]), errors=errors, slack=slack.clip(0))


def main_slopes(posterior: Posterior) -> list[str]:
    """Those that a reader looks at: not the levels of long factors, which are mostly there to be allowed for."""
    design, slopes = posterior.design, posterior.parameters.names(Role.SLOPE)
    long = {
        design.columns[c] for term in design.terms if len(term.columns) > _MOST_LEVELS for c in term.columns
    }
    return [name for name in slopes if name not in long] or list(slopes)


def upper_tail(values: Any, variances: Any, third_cumulants: Any) -> Any:
    """The chance of as much from a statistic of mean 0, by Wilson and Hilferty's form of the like gamma."""
    sds = np.sqrt(np.where(variances > _NOTHING, variances, np.inf))
    skews = np.maximum(third_cumulants / sds**3, 0.01)
    return ndtr((1 - np.cbrt(1 + skews * values / sds / 2)) * 6 / skews - skews / 6)
