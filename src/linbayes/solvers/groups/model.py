"""A multilevel model as numbers: y = X beta + the sum over terms of z'u[group] + error.

The effects u of one term are normal about 0, independent between groups, with SDs and correlations that have priors
of their own. Those are independent of sigma.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from linbayes.core import priors
from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError, PriorError
from linbayes.core.parameters import Parameter, Role
from linbayes.core.wording import counted, quoted
from linbayes.design.design import Design
from linbayes.linalg.echelon import reduce_to_echelon
from linbayes.model.assignment import priors_on_sds
from linbayes.model.building import too_few_rows
from linbayes.model.model import Model, variance_tail
from linbayes.model.noise import DEFAULT_DF, LEAST_TAIL_INDEX, NoisePrior, log_noise_prior, sd_prior
from linbayes.model.rescaling import with_scale
from linbayes.request.request import Request
from linbayes.solvers.groups.sums import GroupBlocks, GroupSums, effect_columns

DEFAULT_ETA = 2.0
# What is left of a column within its groups is rounding error below this share of its length.
_ROUNDING = 1e-11


@dataclass(frozen=True)
class Term:
    """One group term with its priors."""

    key: str
    """Where `DesignRows.side` holds its columns."""
    grouping: str
    size: int
    columns: tuple[str, ...]
    places: tuple[int, ...]
    """Of its columns among those of Z."""
    sd_priors: tuple[NoisePrior, ...]
    """Each is a density over the log of that effect's variance."""
    scales: tuple[float, ...]
    """Those of the default priors: for each effect, an SD that is large for this data."""
    eta: float | None
    """Of the LKJ prior. `None` if there are no correlations."""
    means: tuple[float, ...]
    """Of its columns."""
    constant: tuple[int, ...]
    """Which of its columns add up to 1, if it is centred. Empty if the priors are on the effects as reported."""

    @property
    def sd_names(self) -> list[str]:
        return [f"sd({column} | {self.grouping})" for column in self.columns]

    @property
    def pairs(self) -> dict[str, tuple[int, int]]:
        """The correlations by name, in the order of `np.triu_indices(effects, 1)`."""
        pairs = combinations(enumerate(self.columns), 2) if self.eta else ()
        return {f"cor({a}, {b} | {self.grouping})": (i, j) for (i, a), (j, b) in pairs}

    def correlations(self, values: Mapping[str, FloatArray]) -> FloatArray:
        """Of shape (draw, effect, effect), from the draws of the parameters by name."""
        matrices = np.tile(np.eye(len(self.columns)), (len(values[self.sd_names[0]]), 1, 1))
        for name, (i, j) in self.pairs.items():
            matrices[:, i, j] = matrices[:, j, i] = values[name]
        return matrices

    def covariances(self, values: Mapping[str, FloatArray]) -> FloatArray:
        """Of one group's effects, in the same shape."""
        sd = np.column_stack([values[name] for name in self.sd_names])
        return self.correlations(values) * sd[:, :, None] * sd[:, None]

    @property
    def to_centre(self) -> FloatArray:
        """The matrix that takes a group's effects to those that the priors are on.

        The first of `constant` becomes the intercept at the means, and each other its difference from the first.
        """
        matrix = np.eye(len(self.columns))
        if self.constant:
            matrix[self.constant, self.constant[0]] = -1.0
            matrix[self.constant[0]] = self.means
        return matrix

    @property
    def from_centre(self) -> FloatArray:
        """The inverse of `to_centre`. Its transpose centres the columns."""
        return np.asarray(np.linalg.inv(self.to_centre), float)

    def log_prior(self, values: Mapping[str, FloatArray]) -> FloatArray:
        """The density over the covariance matrix, less a constant. Centring keeps volumes and determinants."""
        covariances = self.to_centre @ self.covariances(values) @ self.to_centre.T
        logs = np.log(np.diagonal(covariances, axis1=1, axis2=2).T)
        total = sum(log_noise_prior(u, prior.terms) for u, prior in zip(logs, self.sd_priors, strict=True))
        if not self.eta:
            return total - logs.sum(axis=0)
        determinant = (np.linalg.slogdet(covariances)[1] - logs.sum(axis=0)).clip(-40)
        return total + (self.eta - 1) * determinant - (len(logs) + 1) / 2 * logs.sum(axis=0)


@dataclass(frozen=True)
class GroupModel:
    """`fixed` has the coefficients' priors, the noise prior and the likelihood."""

    fixed: Model
    sums: GroupSums
    terms: tuple[Term, ...]

    @property
    def hyperparameters(self) -> tuple[Parameter, ...]:
        """Term by term, the SDs and then the correlations."""
        return tuple(
            Parameter(name, Role.GROUP, positive=name not in term.pairs)
            for term in self.terms
            for name in (*term.sd_names, *term.pairs)
        )

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters in the order of the draws. A fixed sigma is not among them."""
        others = *self.fixed.likelihood.parameters, *self.hyperparameters
        return *self.fixed.names, *["sigma2"] * (not self.fixed.noise.known), *(each.name for each in others)

    @cached_property
    def nesting(self) -> tuple[str, ...] | None:
        """The groupings from the innermost out, if each lies within the next, as a single one does."""
        parents = self.sums.parents
        order = sorted(parents, key=lambda name: -len(parents[name]))
        return tuple(order) if all(b in parents[a] for a, b in combinations(order, 2)) else None

    def to_working(self, shift: FloatArray) -> FloatArray:
        """The matrix that takes columns [1 X y] less `shift` to the working [X y], whose factor is `fixed.r`."""
        coordinates, places = self.fixed.coordinates, np.append(self.fixed.matrix_columns, len(shift) - 1)
        change = np.eye(len(shift))[:, places]
        change[0] += shift[places] - np.append(coordinates.centre, 0.0)
        return change / np.append(coordinates.scale, 1.0)

    def blocks(self, grouping: str) -> tuple[FloatArray, FloatArray, FloatArray]:
        """In working coordinates: Z of shape (group, q, q), [X y] of shape (group, q, column), and the pooled rest."""
        blocks = self.sums.blocks[grouping]
        top, change = blocks.top.transpose(2, 0, 1), self.to_working(blocks.within.shift)
        count = top.shape[1]
        between = (change.T @ blocks.top[:, count:]).transpose(2, 0, 1)
        return top[:, :, :count], between, blocks.within.r @ change

    def confounded_with(self, grouping: str, place: int) -> list[str]:
        """Coefficients with a flat prior that one effect of the groups can stand in for, as many as it can at once."""
        (z, between, within), flat = self.blocks(grouping), self.fixed.prior.flat
        unit = z[:, :, [place]] / np.linalg.norm(z[:, :, [place]], axis=1, keepdims=True).clip(1e-300)
        rest = np.vstack([within, *(between - unit @ (unit.mT @ between))] if z.shape[1] > 1 else [within])
        kept = reduce_to_echelon(rest[:, flat], self.fixed.rounding[flat]).pivots if flat.size else flat
        return [self.fixed.names[column] for column in np.delete(flat, kept)]

    def with_scale(self, part: str, factor: float) -> "GroupModel":
        """One kind of prior made `factor` times as wide. For "correlations" that divides eta by its square."""
        if part == "groups":
            terms = [replace(t, sd_priors=tuple(p.scaled(factor) for p in t.sd_priors)) for t in self.terms]
        elif part == "correlations":
            terms = [replace(term, eta=term.eta and term.eta / factor**2) for term in self.terms]
        else:
            return replace(self, fixed=with_scale(self.fixed, part, factor))
        return replace(self, terms=tuple(terms))

    def log_prior(self, values: Mapping[str, FloatArray]) -> FloatArray:
        """Of the SDs and correlations, from their draws by name."""
        return np.sum([term.log_prior(values) for term in self.terms], axis=0)


def group_model(request: Request, design: Design, fixed: Model) -> GroupModel:
    """Give each term its priors, or say why the rows cannot support it."""
    sums, names, terms = fixed.data, effect_columns(design), []
    assert isinstance(sums, GroupSums)
    own = priors_on_sds(request.prior, design)
    spread = float(sums.moments.sd[-1])
    if known := fixed.noise.known:
        spread = max(spread, math.sqrt(known / math.exp(sums.log_weights / sums.observations)))
    if not spread:
        raise DataError(f"The response {quoted(design.response)} is the same in every row.")
    for declared in design.group_terms:
        grouping, places = declared.grouping, [names.index(column) for column in declared.columns]
        levelled = any(t.grouping == grouping and "Intercept" in t.columns for t in design.group_terms)
        slopes = {names[place]: place for place in places if names[place] != "Intercept"}
        _require_support(grouping, sums.blocks[grouping], slopes, levelled, bool(known))
        mean, sd = sums.effect_moments.mean[places], sums.effect_moments.sd[places]
        steps = np.where(levelled & (sd > 0), sd, np.hypot(mean, sd))
        constant: tuple[int, ...] = ()
        if declared.correlated and len(places) > 1 and levelled == ("Intercept" in declared.columns):
            constant = (0,) if levelled else _adding_to_one(sums.blocks[grouping], places)
        given = any(f"sd({declared.columns[i]} | {grouping})" in own for i in constant)
        if given or request.group_prior or request.correlation_prior:
            # A prior that the user gives is on the parameter as reported, so any intercept is where the columns are 0.
            steps[0] /= np.linalg.norm(mean / steps) if constant and levelled else 1.0
            constant = ()
        elif constant:
            steps = np.where(sd > 0, sd, steps)
            steps[constant[0]] = 1.0
        scales = tuple(float(f"{scale:.3g}") for scale in spread / steps)
        eta = request.correlation_prior.eta if request.correlation_prior else DEFAULT_ETA
        eta = eta if declared.correlated and len(places) > 1 else None
        size = design.groupings[grouping].size
        term = Term(
            declared.key,
            grouping,
            size,
            declared.columns,
            tuple(places),
            (),
            scales,
            eta,
            tuple(mean),
            constant,
        )
        sd_priors = (
            _sd_prior(
                name, own.get(name, request.group_prior or priors.HalfT(df=DEFAULT_DF, scale=scale)), term
            )
            for name, scale in zip(term.sd_names, scales, strict=True)
        )
        terms.append(replace(term, sd_priors=tuple(sd_priors)))
    if request.correlation_prior and not any(term.eta for term in terms):
        raise PriorError("There is a correlation prior, but the group effects have no correlations.")
    model = GroupModel(fixed, sums, tuple(terms))
    _require_proper(model)
    return model


def _adding_to_one(blocks: GroupBlocks, places: list[int]) -> tuple[int, ...]:
    """Which of these columns of Z add up to 1 in every row, as those of a factor do. Empty if none do."""
    z, ones = np.hstack(list(blocks.top[:, places])).T, blocks.top[:, len(blocks.top)].ravel()
    chosen = np.flatnonzero(np.linalg.lstsq(z, ones)[0].round(3) == 1)
    left = np.append(ones - z[:, chosen].sum(axis=1), blocks.within.r[0, 0])
    return tuple(chosen.tolist()) if np.linalg.norm(left) <= _ROUNDING * np.linalg.norm(ones) else ()


def _require_proper(model: GroupModel) -> None:
    fixed, noise, width = model.fixed, model.fixed.noise, len(model.sums.effect_moments.mean)
    if variance_tail(fixed) < LEAST_TAIL_INDEX:
        raise too_few_rows("flat", len(fixed.prior.flat), fixed.data.observations)
    for name, blocks in model.sums.blocks.items():
        places = {place for term in model.terms if term.grouping == name for place in term.places}
        if noise.known or noise.terms.scale or len(places) < width:
            continue
        within = blocks.within.r @ model.to_working(blocks.within.shift)
        pivots = reduce_to_echelon(within, fixed.rounding).pivots
        spare = np.maximum(blocks.observations - width, 0).sum() - len(pivots)
        if len(fixed.names) not in pivots and noise.terms.shape + max(spare, 0) / 2 >= 0:
            raise DataError(
                f"The columns and the effects of {quoted(name)} can fit the response exactly, so the posterior "
                "piles up at sigma2 = 0. Either the response does not vary within the groups, or they have too few "
                "rows for their effects. Use fewer group effects, or the noise prior inverse_gamma."
            )


def _sd_prior(name: str, declared: priors.Prior, term: Term) -> NoisePrior:
    if isinstance(declared, priors.Flat) and term.size < 2 + len(term.columns):
        raise PriorError(
            f"With {counted(term.size, 'group')}, a flat prior on {name} leaves the posterior improper."
        )
    return sd_prior(name, declared)


def _require_support(
    grouping: str, blocks: GroupBlocks, slopes: Mapping[str, int], levelled: bool, known_sigma: bool
) -> None:
    """`levelled` is whether the groups have intercepts, which are then the first column of Z."""
    name = quoted(grouping)
    if len(blocks.observations) < 2:
        raise DataError(
            f"The grouping {name} has one level in the rows used, so it says nothing of how groups differ. "
            "Leave its term out."
        )
    if blocks.observations.max() <= 1 and not known_sigma:
        raise DataError(
            f"The grouping {name} has a level for every row, so its effects cannot be told from the errors. Leave "
            "its term out. For a meta-analysis, give the weights 1 / se² and the noise prior fixed(sigma=1)."
        )
    for column, place in slopes.items():
        whole, left = (np.linalg.norm(blocks.top[first:, place]) for first in (0, int(levelled)))
        if left <= _ROUNDING * whole:
            raise DataError(
                f"{quoted(column)} never varies within a group of {name}, so the groups cannot have slopes of "
                "their own for it. Keep it among the ordinary terms, and take it out of the group term."
            )
