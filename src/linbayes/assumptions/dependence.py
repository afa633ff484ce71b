"""Whether rows have related errors: those that share a value of some column, or those that are near in time."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, ndtr

from linbayes.assumptions.excerpt import Excerpt
from linbayes.assumptions.residuals import MATTERS, Residuals, Trouble, upper_tail
from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.wording import figure, quoted
from linbayes.design.design import Design
from linbayes.language.tokens import spelled
from linbayes.model.rowwise import column_squares

_GROUPS_LEVEL, _SERIAL_LEVEL, _TREND_LEVEL = 0.016, 0.008, 0.003
_FEWEST_GROUPS, _FEWEST_PAIRS = 5, 5
# Of the variance of the overall mean, which concerns users less than a slope does.
_MEAN_THAT_MATTERS = 1.5
_TIME_NAME = re.compile(r"(?i)(^t$|^yr$|time|year|date|day|week|month|quarter|period|wave)")


class _Groups(NamedTuple):
    """A column whose groups have related errors. `tail` is the chance of as much evidence, allowing for the search."""

    name: str
    codes: IntArray
    tail: float
    inflation: float
    of_slopes: float


@dataclass(frozen=True)
class Candidates:
    """The columns that could be groups, with each row's group, and those that could be times."""

    groups: Mapping[str, IntArray]
    times: list[str]

    @classmethod
    def of(cls, design: Design, excerpt: Excerpt) -> "Candidates":
        """Fractions count as groups only in the model's own columns, where they show a covariate of whole groups."""
        groups, times, used = {}, [], design.bound_formula.columns
        for name, values in excerpt.columns.items():
            whole = not np.any(values[:50] % 1 > 0)
            if name in design.bound_formula.response.columns() or not (
                whole or name in used or excerpt.kinds[name] == "date"
            ):
                continue
            found, codes = np.unique(values, return_inverse=True, equal_nan=False)
            if len(found) < len(values):
                if len(found) > 2 and len(values) - len(found) >= max(_FEWEST_PAIRS, len(values) / 50):
                    groups[name] = codes
            elif excerpt.kinds[name] == "date" or (
                excerpt.kinds[name] == "number"
                and whole
                and (is_time(name) or np.ptp(found) < 3 * len(found))
            ):
                times += [name] * bool(np.isfinite(found[-1]))
        return cls(groups, times)


def is_time(name: str) -> bool:
    return bool(_TIME_NAME.search(name))


def related_rows(residuals: Residuals, excerpt: Excerpt, design: Design) -> Trouble | None:
    """One finding, since a series is also related within its years, and a panel from row to row."""
    candidates = Candidates.of(design, excerpt)
    clusters = [np.unique(excerpt.fitted[f"side {name}"], return_inverse=True)[1] for name in design.clusters]
    if clusters:
        second = (
            _second_way(residuals, excerpt, candidates.groups, clusters[0]) if len(clusters) == 1 else None
        )
        return second and _in_groups([second], design.clusters)
    groups = _likeliest(list(_related(residuals, residuals.errors, excerpt, candidates.groups)), design)
    serial = _serial(residuals, excerpt, candidates.times, groups)
    if serial or not groups:
        return serial
    second = _second_way(residuals, excerpt, candidates.groups, groups.codes)
    return _in_groups([groups, *filter(None, [second])], ())


def _in_groups(found: Sequence[_Groups], given: Sequence[str]) -> Trouble:
    names, shared = [*given, *(each.name for each in found)], " or ".join(quoted(each.name) for each in found)
    remedy = {"cluster": names if names[1:] else names[0]}
    return Trouble(
        "dependent_rows", f"Rows that share {shared} have related errors.", remedy, found[0].inflation
    )


def _related(
    residuals: Residuals, errors: FloatArray, excerpt: Excerpt, groups: Mapping[str, IntArray]
) -> Iterator[_Groups]:
    """Test the squared sums by group of the residuals, and of their products with each slope's influence.

    The second kind shows what is left when the groups' own means are in the model. The null distribution is
    that under random signs, so unequal variance does not disturb it.
    """
    aims = np.vstack([residuals.roots, residuals.influence.T])
    scores = aims * errors / np.sqrt(residuals.variance)
    squares = scores**2 / np.where(residuals.slack > 1e-6, residuals.slack, np.inf)
    expected, fourth = np.maximum(squares.sum(axis=1), 1e-300), column_squares(squares.T)
    searched = 2 * len(groups) * np.array([1, *[len(residuals.slopes)] * len(residuals.slopes)])
    for name, codes in groups.items():
        sums, sizes = (
            np.array([np.bincount(codes, row) for row in rows], float) for rows in (scores, squares)
        )
        ratios, second = column_squares(sums.T) / expected, np.maximum(column_squares(sizes.T), 1e-300)
        shared = 1 - fourth / second
        third = 8 * np.einsum("ij,ij->i", sizes * sizes, sizes) * shared**2
        tails = searched * upper_tail(ratios - 1, 2 * second * shared / expected**2, third / expected**3)
        if tails.min() > _GROUPS_LEVEL:
            continue
        # Moulton's (1986) factor for a random intercept, which is far less noisy than the ratio itself.
        together = np.array([np.sum(np.bincount(codes, aim) ** 2) / (aim @ aim) for aim in aims]) - 1
        ratios = np.where(tails < _GROUPS_LEVEL, ratios, 1.0)
        of_slopes = np.max([ratios, 1 + (ratios[0] - 1) * together / together[0]], axis=0)[1:].max(
            initial=1.0
        )
        if (
            sums.shape[1] < _FEWEST_GROUPS
        ):  # Such a column is a left-out covariate, unless a slope rests on it.
            matters = tails[0] < _GROUPS_LEVEL and together[1:].max(initial=0.0) > 0.8 * together[0]
        else:
            matters = of_slopes > MATTERS**2 or ratios[0] > _MEAN_THAT_MATTERS
        if matters and not (tails[0] < _GROUPS_LEVEL and _is_covariate(name, codes, errors, excerpt)):
            yield _Groups(name, codes, float(tails.min()), float(max(of_slopes, ratios[0])), float(of_slopes))


def _is_covariate(name: str, codes: IntArray, errors: FloatArray, excerpt: Excerpt) -> bool:
    """Whether the groups' errors follow the column's own values, or the column is a copy of the response."""
    sizes, observed = np.bincount(codes), excerpt.fitted["observed"]
    means = np.bincount(codes, errors) / sizes
    within = observed - (np.bincount(codes, observed) / sizes)[codes]
    if within.var() < 1e-6 * observed.var() and (errors - means[codes]).var() > 1e-6 * errors.var():
        return True
    if excerpt.kinds[name] == "text" or len(sizes) < _FEWEST_GROUPS:
        return False
    ranks, means = (np.cumsum(sizes) - sizes / 2) / len(codes) - 0.5, means * np.sqrt(sizes)
    trend = np.linalg.qr(np.vander(ranks, 3) * np.sqrt(sizes)[:, None])[0]
    explained, spare = np.sum((means @ trend) ** 2), len(sizes) - 3
    rest = max(means @ means - explained, 1e-300) / spare
    return bool(fdtrc(2, spare, explained / 2 / rest) < _TREND_LEVEL and explained > rest * spare / 4)


def _likeliest(found: Sequence[_Groups], design: Design) -> _Groups | None:
    """The clearest of those that matter about as much as any. An identifier goes before a covariate."""
    most = max((each.of_slopes for each in found), default=0.0)
    covariates = {each.name for each in design.covariates if each.levels is None}
    return min(
        (each for each in found if each.of_slopes >= 0.6 * most),
        key=lambda each: (each.name in covariates, max(each.tail, 1e-100), -each.codes.max()),
        default=None,
    )


def _second_way(
    residuals: Residuals, excerpt: Excerpt, groups: Mapping[str, IntArray], first: IntArray
) -> _Groups | None:
    """A grouping that crosses the first, and is related once the first's means are taken off."""
    errors = residuals.errors - (np.bincount(first, residuals.errors) / np.bincount(first))[first]
    crossed = {
        name: codes
        for name, codes in groups.items()
        if len(np.unique(first * len(first) + codes)) > 2 * max(first.max(), codes.max())
    }
    found = [
        each for each in _related(residuals, errors, excerpt, crossed) if each.of_slopes > _MEAN_THAT_MATTERS
    ]
    return min(found, key=lambda each: each.tail, default=None)


def _serial(
    residuals: Residuals, excerpt: Excerpt, times: Sequence[str], groups: _Groups | None
) -> Trouble | None:
    """The correlation of neighbours, in the order of the rows or of any time column."""
    orders = {"": np.arange(len(excerpt))} | {name: np.argsort(excerpt.columns[name]) for name in times}
    found = []
    for name, order in orders.items():
        is_named = bool(name) and (is_time(name) or excerpt.kinds[name] == "date")
        errors, steps = residuals.studentized[order], np.diff(excerpt.fitted["observed"][order])
        if not is_named and (steps.min() >= 0 or steps.max() <= 0):  # The rows are sorted by the response.
            continue
        products = errors[1:] * errors[:-1]
        correlation = min(float(products.sum() / (errors @ errors)), 0.98)
        # Fitting smooth columns takes some correlation from the residuals of independent errors.
        basis = residuals.basis[order]
        taken = (1 + np.einsum("ij,ij->", basis[1:], basis[:-1])) / residuals.spare
        clarity = (correlation + taken) * np.sqrt(len(errors))
        clarity = min(
            clarity, 2 * (products.sum() + taken * len(errors)) / np.sqrt(products @ products + 1e-300)
        )
        if ndtr(-clarity) * len(orders) > _SERIAL_LEVEL:
            continue
        if groups is not None:
            across = products[np.diff(groups.codes[order]) != 0]
            if across.mean() < correlation / 2 or across.sum() < 2 * np.sqrt(len(across)):
                continue
        influence = residuals.influence[order]
        lagged = correlation * np.einsum("ij,ij->j", influence[1:], influence[:-1]).max(initial=0.0)
        inflation = (1 + correlation) / (1 - correlation)
        if (1 + lagged) / (1 - lagged) > MATTERS**2 or inflation > _MEAN_THAT_MATTERS:
            found.append(
                (clarity * (1.1 if is_named else 1.0 if name else 1.05), name, correlation, inflation)
            )
    if not found:
        return None
    _, name, correlation, inflation = max(found)
    order_words = f"in the order of {quoted(name)}" if name else "in the order of the rows"
    words = (
        f"Each error follows the one before it {order_words}, with a correlation of {figure(correlation, 2)}."
    )
    return Trouble(
        "serial_correlation", words, {"errors": f"ar1({spelled(name)})" if name else "ar1"}, inflation
    )
