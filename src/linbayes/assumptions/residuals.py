"""Least squares on an excerpt: the residuals that every check starts from, and the tail of a test on them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from linbayes.assumptions.excerpt import Excerpt, codes_of, swept_groupings
from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.parameters import Role
from linbayes.model.rowwise import column_squares
from linbayes.posterior.protocol import Posterior

MATTERS = 1.12
"""An SD that is understated by this factor leaves a 95% interval covering 92%."""
_MOST_LEVELS, _MOST_SWEEPS = 4, 50
_SPARE_SHARE, _NOTHING = 0.9, 1e-12


class Trouble(NamedTuple):
    """A broken assumption. It may make the variance of an estimate `inflation` times what the model thinks."""

    code: str
    words: str
    remedy: dict[str, Any] | None
    inflation: float = 1.0
    of_slopes: float = 1.0
    """The same for the slopes alone."""
    fallbacks: tuple[dict[str, Any], ...] = ()
    """Remedies for a model that cannot take the first."""
    slope: str | None = None
    """See `Groups.slope`."""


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
        errors = rows["error"] * roots
        if posterior.likelihood.has_weights:
            reach = 3.5 * np.median(np.abs(errors))
            errors = errors.clip(-reach, reach)
        swept, slack, spare = list[IntArray](), np.ones(len(roots)), len(roots) - 1
        groupings = [codes_of(rows[f"side {name}"]) for name in swept_groupings(design)]
        for codes in groupings or [np.zeros(len(roots), dtype=int)] * design.has_intercept:
            left, spare = slack * (1 - roots**2 / np.bincount(codes, roots**2)[codes]), spare - codes.max()
            # A sparsely crossed factor would take more than that. The fit's own errors are free of it already.
            if not swept or spare >= _SPARE_SHARE * left.sum():
                swept, slack = [*swept, codes], left
        bare = cls(roots, tuple(swept), np.zeros((len(roots), 0)), errors, slack)
        bare = replace(bare, errors=bare.swept_from((errors / roots)[:, None])[:, 0])
        basis, loadings = bare.spanning(rows["matrix"][:, 1:-1])
        slopes = main_slopes(posterior)
        columns = np.array([posterior.parameters.by_name[name].column for name in slopes], dtype=int) - 1
        lengths = np.sqrt(column_squares(loadings[columns].T))
        seen = lengths > _NOTHING**0.5
        influence = (loadings[columns[seen]] / lengths[seen, None] @ basis.T).T
        return replace(bare.given(basis), slopes=tuple(compress(slopes, seen)), influence=influence)

    @classmethod
    def bare(cls, errors: FloatArray) -> "Residuals":
        """Of a model with a mean alone."""
        ones, none = np.ones(len(errors)), np.zeros((len(errors), 0))
        return cls(ones, (np.zeros(len(errors), int),), none, errors - errors.mean(), ones, (), none)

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

    def variances(self, values: FloatArray) -> FloatArray:
        """Of each row's error, with mean 1, if its SD is linear in the values on either side of their mean."""
        lines = np.column_stack([np.ones(len(values)), centred := values - values.mean(), np.abs(centred)])
        variances = (lines @ np.linalg.lstsq(lines, np.abs(self.studentized))[0]) ** 2
        return variances / variances.mean()

    def swept_from(self, columns: FloatArray) -> FloatArray:
        """What the swept effects leave of columns that are not yet weighted. It works in place."""
        weights, is_single = self.roots**2, len(self.swept) < 2
        for _ in range(_MOST_SWEEPS):
            before = 0.0 if is_single else column_squares(columns)
            for codes in self.swept:
                if not codes.any():
                    columns -= weights @ columns / weights.sum()
                    continue
                sizes = np.bincount(codes, weights)
                for column in columns.T:
                    column -= (np.bincount(codes, column * weights) / sizes)[codes]
            if is_single or np.all(np.abs(before - column_squares(columns)) <= 1e-6 * before):
                break
        return np.multiply(columns, self.roots[:, None], out=columns)

    def spanning(self, columns: FloatArray) -> tuple[FloatArray, FloatArray]:
        """An orthonormal basis of what the columns add, and the loadings of their coefficients on it."""
        left = np.subtract(columns, columns[0] if self.swept else 0.0, order="F")
        scales = np.sqrt(column_squares(left))
        left = self.swept_from(left).T
        if self.basis.size:
            left -= left @ self.basis @ self.basis.T
        step, loadings = np.diag(1 / np.where(scales > 0, scales, np.inf)), np.eye(len(left))
        for _ in range(2):  # Nearly collinear columns are not quite orthogonal after once.
            values, vectors = np.linalg.eigh(step @ (left @ left.T) @ step)
            vectors, values = vectors[:, values > _NOTHING], values[values > _NOTHING]
            vectors /= np.sqrt(values)
            left, loadings, step = (step @ vectors).T @ left, loadings @ vectors, np.eye(len(values))
            if values.min(initial=1.0) > 1e-4:
                break
        return left.T, loadings

    def given(self, more: FloatArray) -> "Residuals":
        """With more orthonormal columns in the model."""
        errors, slack = self.errors - more @ (self.errors @ more), self.slack - column_squares(more.T)
        basis = np.vstack([self.basis.T, more.T]).T if self.basis.size else more
        return replace(self, basis=basis, errors=errors, slack=slack.clip(0))


def main_slopes(posterior: Posterior) -> list[str]:
    """Those that a reader looks at: not the levels of long factors, which are mostly there to be allowed for."""
    design, slopes = posterior.design, posterior.parameters.names(Role.SLOPE)
    long = {design.columns[c] for term in design.terms if term.columns[_MOST_LEVELS:] for c in term.columns}
    return [name for name in slopes if name not in long] or list(slopes)


def upper_tail(values: Any, variances: Any, third_cumulants: Any) -> Any:
    """The chance of as much from a statistic of mean 0, by Wilson and Hilferty's form of the like gamma."""
    sds = np.sqrt(np.where(variances > _NOTHING, variances, np.inf))
    skews = np.maximum(third_cumulants / sds**3, 0.01)
    return ndtr((1 - np.cbrt(1 + skews * values / sds / 2)) * 6 / skews - skews / 6)
