"""Leaving out whole groups: each draw's density of a group's rows, with the group's own effects integrated out.

The effects of groups nested in it are integrated out too, and all others are held at their draws. The draws are then
reweighted, as for single rows. With one variance component the same is done exactly, by integration.
"""

import math
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.errors import LinbayesError
from linbayes.core.wording import listed, quoted
from linbayes.design.design import Design, DesignRows
from linbayes.linalg.factor import inverse_triangle, triangle
from linbayes.model.rowwise import runs
from linbayes.posterior.pareto import smoothed_elpd
from linbayes.posterior.scoring import ROUNDING
from linbayes.rows.access import RowAccess
from linbayes.rows.small_parts import in_small_parts
from linbayes.solvers.groups.collapsed import Collapsed
from linbayes.solvers.groups.model import GroupModel, Term
from linbayes.solvers.groups.rows import GroupSample
from linbayes.solvers.groups.sums import GroupBlocks, effects_of
from linbayes.tables.batch import Batch

_VALUES_AT_ONCE = 1 << 18


def levels_within(model: GroupModel, grouping: str) -> list[str]:
    """The groupings that are nested in this one, from the innermost out, and then itself."""
    parents = model.sums.parents
    levels = sorted((name for name in parents if grouping in parents[name]), key=lambda a: -len(parents[a]))
    if any(outer not in parents[inner] for inner, outer in pairwise(levels)):
        raise LinbayesError(
            f"Whole groups of {quoted(grouping)} cannot be left out: {listed(levels)} are crossed within them."
        )
    return [*levels, grouping]


def drawn_scores(
    model: GroupModel, levels: list[str], sample: GroupSample, access: RowAccess
) -> tuple[FloatArray, FloatArray]:
    """log p(a group's rows | the other groups) and its Pareto k, for each group of the last of the `levels`."""
    blocks, others = model.sums.blocks[levels[0]], tuple(t for t in model.terms if t.grouping not in levels)
    count, size = len(blocks.top), len(blocks.observations)
    products, densities = np.zeros((count, size, len(sample))), np.zeros((size, len(sample)))
    work = partial(_products, access.source.design, replace(sample, terms=others), levels[0])
    for present, more_products, more_densities in access.source.map(work, in_small_parts(access.scan)):
        products[:, present] += more_products
        densities[present] += more_densities

    z, groups = blocks.top[:, :count].transpose(2, 0, 1), len(model.sums.blocks[levels[-1]].observations)
    # Any basis gives the same densities, but one far from the centre would lose all their digits.
    from_centre = np.eye(count)
    for term in [term for term in model.terms if term.constant and term.grouping in levels][:1]:
        from_centre[np.ix_(term.places, term.places)] = term.from_centre
    z, products = z @ from_centre, np.tensordot(from_centre.T, products, 1)
    to_centre = np.linalg.inv(from_centre)
    step = max(1, _VALUES_AT_ONCE // (size * count**2))
    for run in (slice(start, start + step) for start in range(0, len(sample), step)):
        # Given the effects u that remain, the log density is `density + u'score - u'(information)u / 2`.
        variance, values = sample.variance[run], {name: v[run] for name, v in sample.others.items()}
        information = (z.mT @ z)[:, None] / variance[:, None, None]
        score, density = (products[..., run] / variance).transpose(1, 2, 0)[..., None], densities[:, run]
        for level, outer in zip(levels, [*levels[1:], None], strict=True):
            covariance = np.zeros((len(variance), count, count))
            for term in (term for term in model.terms if term.grouping == level):
                covariance[:, np.array(term.places)[:, None], term.places] += term.covariances(values)
            covariance = to_centre @ covariance @ to_centre.T
            inflation = np.eye(count) + information @ covariance
            shrunk = np.linalg.solve(inflation, np.concatenate([score, information], axis=-1))
            gain = (score.mT @ covariance @ shrunk[..., :1])[..., 0, 0] - np.linalg.slogdet(inflation)[1]
            score, information, density = shrunk[..., :1], shrunk[..., 1:], density + gain / 2
            if outer:
                parents = model.sums.parents[level][outer]
                score, information, density = (
                    _summed(parents, each) for each in (score, information, density)
                )
        densities[:groups, run] = density
    elpd, k = np.hstack([smoothed_elpd(densities[:groups][run]) for run in runs(groups, len(sample))])
    return elpd, k


def _products(
    design: Design, sample: GroupSample, grouping: str, batch: Batch, rows: DesignRows
) -> tuple[IntArray, FloatArray, FloatArray]:
    """The groups in these rows; each one's Z'Wr; and its log density if its effects were 0."""
    groups = np.unique(rows.side[grouping])
    products = np.zeros((len(effects_of(design, rows)), len(groups), len(sample)))
    densities = np.zeros(products.shape[1:])
    for run in runs(len(rows.matrix), len(sample)):
        some = rows.at(run)
        present, codes = np.unique(np.searchsorted(groups, some.side[grouping]), return_inverse=True)
        residuals = some.matrix[:, -1:] - sample.means(some)
        counts = 1.0 if some.counts is None else some.counts[:, None]
        weights = np.reshape(some.precisions, (-1, 1))
        each = np.log(weights / (2 * math.pi * sample.variance)) - weights * residuals**2 / sample.variance
        densities[present] += _summed(codes, counts * each / 2)
        for target, z in zip(products, effects_of(design, some), strict=True):
            target[present] += _summed(codes, z[:, None] * weights * counts * residuals)
    return groups, products, densities


def exact_scores(model: GroupModel, solution: Collapsed, access: RowAccess) -> FloatArray:
    """log p(a group's rows | the other groups) under one variance component. NaN if a flat prior leaves it open."""
    own: dict[int, GroupBlocks] = {}
    term, log_weights = model.terms[0], np.zeros(model.terms[0].size)
    for some, more in access.source.map(partial(_own_blocks, term), access.scan):
        own |= {group: own[group].merge(each) if group in own else each for group, each in some.items()}
        log_weights += more
    scores, flat = np.full(term.size, np.nan), model.fixed.prior.flat
    for group, blocks in own.items():
        top, change = blocks.top[0, :, 0], model.to_working(blocks.within.shift)
        rows = np.vstack([top[1:], blocks.within.r]) @ change
        leverage = rows[:, flat] @ inverse_triangle(triangle(model.fixed.r[:, flat]))
        if np.linalg.svd(leverage, compute_uv=False).max(initial=0.0) < 1 - ROUNDING:
            log_ratio = partial(_log_ratio, solution, top[0], rows, blocks.observations[0])
            scores[group] = -solution.log_mean(log_ratio)
    return np.where(np.isfinite(scores), scores + log_weights / 2, np.nan)


def _own_blocks(term: Term, batch: Batch, rows: DesignRows) -> tuple[dict[int, GroupBlocks], FloatArray]:
    codes, blocks = rows.side[term.grouping], {}
    for group in np.unique(codes).tolist():
        some = rows.at(np.flatnonzero(codes == group))
        blocks[group] = GroupBlocks.of(0 * some.side[term.grouping], 1, list(some.side[term.key].T), some)
    logs = np.log(rows.precisions) * (np.ones(len(codes)) if rows.counts is None else rows.counts)
    return blocks, np.bincount(codes, logs, term.size).astype(float)


def _log_ratio(
    solution: Collapsed, length: float, rows: FloatArray, count: float, points: FloatArray
) -> FloatArray:
    """-log p(a group's rows | the other groups, the variances). The first of its `rows` holds the effect."""
    u, (means, roots) = solution.u(points), solution.conditional(points)
    growth = np.log1p(length**2 * np.exp(solution.covariance.log_size(points[0]) - u))
    whitened = rows * np.exp(-(u[:, None] + growth[:, None] * (np.arange(len(rows)) == 0)) / 2)[..., None]
    loads, residuals = whitened[..., :-1] @ roots, whitened[..., -1:] - whitened[..., :-1] @ means[..., None]
    slack, axes = np.linalg.eigh(np.eye(len(rows)) - loads @ loads.mT)
    slack = np.where(slack > ROUNDING, slack, np.nan)
    deviance = ((axes.mT @ residuals)[..., 0] ** 2 / slack - np.log(slack)).sum(axis=1)
    return (deviance + growth + count * (u + math.log(2 * math.pi))) / 2


def _summed(codes: IntArray, values: FloatArray) -> FloatArray:
    """Along the first axis, by code."""
    members = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    return (members @ values.reshape(len(codes), -1)).reshape(-1, *values.shape[1:])
