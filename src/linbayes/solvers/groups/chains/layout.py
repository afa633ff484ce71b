"""A multilevel model as both samplers see it: its groupings, its rows, and one triangular root for all the variances.

The root is lower triangular and block diagonal. It has a row for each effect of each grouping, and a last one for
sigma, and its product with its own transpose holds the covariances. Columns, effects and roots are all about
each term's centre. Only the parameters are on the original scale.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.errors import DataError, LimitError, LinbayesError
from linbayes.core.memory import free_memory
from linbayes.core.wording import quoted
from linbayes.design.design import DesignRows
from linbayes.linalg.factor import inverse_triangle, solve_triangle, triangle
from linbayes.model.noise import NoiseTerms
from linbayes.request.sampling import Sampling
from linbayes.rows.access import RowAccess
from linbayes.samplers.starts import given_starts
from linbayes.solvers.groups.model import GroupModel, Term
from linbayes.tables.batch import Batch

# The rows as they are read, joined and whitened, and each chain's residuals and weights.
_COPIES, _OTHER_VALUES_A_ROW = 3, 12
# Below this share of the response's spread, sigma is lost in rounding error.
_LEAST_SIGMA = 1e-14


@dataclass(frozen=True, eq=False)
class Level:
    """A grouping with all of its terms."""

    name: str
    size: int
    span: slice
    """Its effects' rows in the root."""
    columns: list[frozenset[tuple[int, float]]]
    """Each effect's centred column, as the places of columns among those of the sums, each with its multiple."""

    @property
    def width(self) -> int:
        return len(self.columns)


class Rows(NamedTuple):
    """Rows times the roots of their weights, or any that have the same cross-products within each group."""

    z: FloatArray
    """Of shape (effect, row), with the effects in the order of the root."""
    xy: FloatArray
    """The whitened [X y], of shape (column, row)."""
    codes: Mapping[str, IntArray]
    counts: FloatArray


class Layout:
    """The coefficients are whitened, and the response is the residual of least squares with their prior."""

    def __init__(self, model: GroupModel) -> None:
        self.model, self.names, fixed = model, model.names, model.fixed
        self.levels: list[Level] = []
        self.spans: dict[Term, slice] = {}
        self.priors: list[NoiseTerms] = []
        for name in sorted(model.sums.parents, key=lambda name: -self._effects_of(name)):
            first, terms = len(self.priors), [term for term in model.terms if term.grouping == name]
            for term in terms:
                self.spans[term] = slice(len(self.priors), len(self.priors) + len(term.columns))
                self.priors += [prior.terms for prior in term.sd_priors]
            columns = [
                frozenset(each for each in zip(term.places, column, strict=True) if each[1])
                for term in terms
                for column in term.from_centre.T
            ]
            self.levels.append(Level(name, terms[0].size, slice(first, len(self.priors)), columns))
        self.priors.append(fixed.noise.terms)
        self.size, self.observations, self.known = (
            len(fixed.names),
            fixed.data.observations,
            fixed.noise.known,
        )
        block, self._spread = fixed.prior.independent, fixed.data.response_sd or np.sqrt(self.known or 1.0)
        prior = np.zeros((len(block.columns), self.size + 1))
        prior[:, block.columns], prior[:, -1] = block.root, block.root @ block.mean
        r = triangle(np.vstack([fixed.r, self._spread * prior]))[: self.size]
        self.whiten = np.eye(self.size + 1)
        self.whiten[:-1, :-1] = inverse = inverse_triangle(r[:, :-1])
        self.whiten[:-1, -1] = -inverse @ r[:, -1]
        self.prior_rows = prior @ self.whiten
        """The coefficients' prior, as rows of the whitened [X y] whose residuals are standard normal."""

    def _effects_of(self, grouping: str) -> int:
        return sum(term.size * len(term.columns) for term in self.model.terms if term.grouping == grouping)

    @cached_property
    def nest(self) -> list[Level]:
        """The level with the most effects, within the next that holds it, and so on outwards."""
        named, parents = {level.name: level for level in self.levels}, self.model.sums.parents
        nest = [named[self.model.nesting[0]] if self.model.nesting else self.levels[0]]
        for level in sorted(self.levels, key=lambda level: (-level.size, -len(parents[level.name]))):
            if level not in nest and level.name in parents[nest[-1].name]:
                nest.append(level)
        return nest

    def centred(self, z: FloatArray) -> FloatArray:
        """A copy of Z about the centres. Its first axis holds the effects, in the order of the root."""
        z = z.copy()
        for term, span in self.spans.items():
            if term.constant:
                z[span] = np.tensordot(term.from_centre.T, z[span], 1)
        return z

    def inner_blocks(self) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The model's blocks for the innermost level, but with Z centred and of shape (effect, group, row)."""
        z, between, within = self.model.blocks(self.nest[0].name)
        places = [place for term in self.spans for place in term.places]
        return self.centred(z.transpose(2, 0, 1)[places]), between, within

    def summed_rows(self) -> Rows:
        """A few rows for each innermost group of nested groupings, which stand for all of them under normal errors."""
        name = self.nest[0].name
        z, between, within = self.inner_blocks()
        inner = np.append(np.arange(z.shape[1]).repeat(z.shape[2]), np.zeros(len(within), np.intp))
        codes = {outer: parents[inner] for outer, parents in self.model.sums.parents[name].items()}
        z = np.pad(z.reshape(len(z), -1), ((0, 0), (0, len(within))))
        xy = self.whiten.T @ np.vstack([between.reshape(-1, self.size + 1), within]).T
        return Rows(z, xy, codes | {name: inner}, np.ones(len(inner)))

    def read_rows(self, access: RowAccess, with_counts: bool) -> Rows:
        """The rows themselves. Unless they are to come `with_counts`, those are taken into the weights."""
        count, free = self.model.sums.rows, free_memory()
        needed = 8 * count * (_COPIES * (self.size + len(self.priors)) + _OTHER_VALUES_A_ROW)
        if free is not None and needed > 0.9 * free:
            raise LimitError(
                f"Crossed groupings, and groups with Student-t errors, need all the rows in memory. These {count:,} "
                f"take {needed / 1e9:,.1f} GB, and only {free / 1e9:,.1f} GB is free. Use a subset of the rows."
            )
        shift, names = self.model.sums.factor.shift, [level.name for level in self.levels]
        change = self.model.to_working(shift) @ self.whiten
        work = partial(_read, [term.key for term in self.spans], names, shift, change, with_counts)
        z, xy, codes, counts = map(np.hstack, zip(*access.source.map(work, access.scan), strict=True))
        return Rows(self.centred(z), xy, dict(zip(names, codes, strict=True)), counts)

    @cached_property
    def residual_sds(self) -> tuple[float, float]:
        """Without the groups: that of least squares, and that left when the coefficients obey their prior."""
        fixed, r = self.model.fixed, self.model.fixed.r
        block, flat = fixed.prior.independent, r[:, fixed.prior.flat]
        left = r[:, -1] - r[:, block.columns] @ block.mean
        left -= flat @ np.linalg.lstsq(flat, left)[0]
        usual = np.sqrt(fixed.residual_sum / self.observations) or self._spread
        return usual, max(usual, float(np.linalg.norm(left) / np.sqrt(self.observations)))

    def regions(self, rows: Rows) -> FloatArray:
        """A root in each region that could hold the mass, of shape (region, row, column).

        In the first, the errors and the effects share what least squares leaves, and effects are as correlated as
        the origins of their columns make them. In each other there is no correlation, and the errors or one level
        alone takes up all that is left when the coefficients obey their prior.
        """
        usual, obedient = self.residual_sds
        squares = rows.z * rows.counts @ rows.z.T / self.observations
        units = np.diag(np.append(np.diagonal(squares) ** -0.5, 1.0))
        regions = np.tile(usual * units / 20, (2 + len(self.levels), 1, 1))
        regions[0] *= 10
        for span in (span for term, span in self.spans.items() if term.eta):
            precision = squares[span, span] * (1 + 1e-13 * np.eye(span.stop - span.start))
            regions[0, span, span] = (
                usual / 2 * np.linalg.inv(np.linalg.cholesky(precision[::-1, ::-1]).T)[::-1, ::-1]
            )
        spans = [slice(-1, None), *(level.span for level in self.levels[::-1])]
        for region, span in zip(regions[1:], spans, strict=True):
            region[span] = obedient * units[span]
        if self.known:
            regions[:, -1, -1] = np.sqrt(self.known)
        return regions

    def given_starts(self, sampling: Sampling) -> tuple[FloatArray, float]:
        """The user's starts for the SDs and sigma in the order of the root, and for nu. NaN stands for none."""
        given = dict(zip(self.names, given_starts(sampling, self.names), strict=True))
        sds = [given.pop(name) for term in self.spans for name in term.sd_names]
        diagonal = np.array([*sds, np.nan if self.known else np.sqrt(given.pop("sigma2"))])
        nu = np.nan if "nu" in self.model.fixed.names else given.pop("nu", np.nan)
        if nu <= 1:
            raise LinbayesError(f"'nu' cannot start at {nu:g}: an estimated nu is above 1.")
        for name in (name for name, value in given.items() if not np.isnan(value)):
            raise LinbayesError(f"{quoted(name)} takes no start: with groups, only sigma, nu and the SDs do.")
        return diagonal, nu

    def parameters(self, whitened: FloatArray, roots: FloatArray, *shape: FloatArray) -> FloatArray:
        """The draws in the order of `names`, from whitened coefficients, roots, and any of nu. Draws come last."""
        if not (
            np.isfinite(whitened).all()
            and (self.known or (roots[-1, -1] > _LEAST_SIGMA * self._spread).all())
        ):
            raise DataError(
                "Beside the groups' effects, sigma falls to rounding error: they can fit the response exactly. Leave "
                "out a group term, or give sigma a prior that keeps it from 0, such as inverse_gamma."
            )
        working = self.whiten[:-1, :-1] @ whitened - self.whiten[:-1, -1:]
        values = [
            *self.model.fixed.coordinates.to_original(working),
            *[roots[-1, -1] ** 2] * (not self.known),
            *shape,
        ]
        for term in self.model.terms:
            root = np.tensordot(term.from_centre, roots[self.spans[term], self.spans[term]], 1)
            sds = np.linalg.norm(root, axis=1)
            values += [
                *sds,
                *((root[i] * root[j]).sum(axis=0) / (sds[i] * sds[j]) for i, j in term.pairs.values()),
            ]
        return np.array(values)

    def states(self, draws: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The inverse of `parameters`, but for nu. These roots are not triangular."""
        values = dict(zip(self.names[self.size :], draws[self.size :], strict=True))
        roots = np.zeros((len(self.priors), len(self.priors), draws.shape[1]))
        roots[-1, -1] = np.sqrt(self.known or values["sigma2"])
        for term, span in self.spans.items():
            squares, axes = np.linalg.eigh(term.correlations(values))
            sds = np.array([values[name] for name in term.sd_names])
            root = sds[:, None] * axes.transpose(1, 2, 0) * np.sqrt(squares.clip(0)).T
            roots[span, span] = np.tensordot(term.to_centre, root, 1)
        working = self.model.fixed.coordinates.from_original(draws[: self.size])
        return solve_triangle(self.whiten[:-1, :-1], working + self.whiten[:-1, -1:]), roots


def _read(
    keys: list[str],
    groupings: list[str],
    shift: FloatArray,
    change: FloatArray,
    with_counts: bool,
    batch: Batch,
    rows: DesignRows,
) -> tuple[FloatArray, FloatArray, IntArray, FloatArray]:
    ones = np.ones(len(rows.matrix))
    counts = ones if rows.counts is None else rows.counts
    roots = np.sqrt(rows.precisions * (ones if with_counts else counts))
    z, xy = np.vstack([rows.side[key].T for key in keys]), change.T @ (rows.matrix - shift).T
    return (
        z * roots,
        xy * roots,
        np.array([rows.side[name] for name in groupings]),
        counts if with_counts else ones,
    )
