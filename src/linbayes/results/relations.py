"""Columns of the data that are functions of others, such as a square that was worked out in a spreadsheet.

Whatever sets a covariate to made-up values must move these with it, or it asks about rows that cannot exist.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray

_Form = Callable[..., list[FloatArray]]
"""Takes source columns, and then the same standardized, to the columns that a function is a sum of."""
_Basis = tuple[tuple[str, ...], Callable[..., FloatArray], int]
"""The names of some sources, a function from them to the columns that a target may be a sum of, and its complexity."""
_Data = Mapping[str, np.ndarray]

_OF_ONE: tuple[_Form, ...] = (
    lambda x, u: [u],
    lambda x, u: [u, u**2],
    lambda x, u: [np.log(x)],
    lambda x, u: [np.log1p(x)],
    lambda x, u: [np.sqrt(x)],
    lambda x, u: [1 / x],
    lambda x, u: [u, u**2, u**3],
    lambda x, u: [u, u**2, u**3, u**4],
)
_OF_TWO: tuple[_Form, ...] = (
    lambda x, z, u, v: [u, v, u * v],
    lambda x, z, u, v: [x / z],
    lambda x, z, u, v: [z / x],
    lambda x, z, u, v: [x / z**2],
    lambda x, z, u, v: [z / x**2],
)
# Misfits are residual SDs over the column's SD. Each later form of one column must fit `_PENALTY` times better.
_EXACT, _LOOSEST, _PENALTY = 1e-9, 0.05, 1.3
_SCREENED_ROWS, _SPARE_ROWS, _MOST_CODES = 200, 5, 30
# Among more columns than the first, only functions of the focus are sought, and among the second no more products.
ALL_PAIRS, _MOST_PAIRS = 30, 200
# A hinge or a band may hold few of the rows, so those are screened on more.
_ROWS_FOR_PIECES, _MOST_CROSSED = 2000, 10


@dataclass(frozen=True)
class Relation:
    """`column` is `function` of the `sources`, to within the rounding of the data."""

    column: str
    sources: tuple[str, ...]
    function: Callable[..., np.ndarray]


def find_relations(
    columns: Mapping[str, np.ndarray],
    factors: Collection[str] = (),
    focus: str | None = None,
    in_steps: bool = True,
) -> list[Relation]:
    """The relations that hold in these rows, each after those that give its sources.

    They are polynomials, logarithms, roots, reciprocals, sums, products and ratios, in any origin and unit;
    hinges, caps and bands of a number; and columns that are constant within the levels of one or two of the
    `factors`, or a straight line in some number within each level. Text is held as objects. Where either of two
    columns could be the function of the other, it is the later one. Without `in_steps`, bands and columns that
    are constant within levels are passed over.
    """
    numbers = {name: values for name, values in columns.items() if values.dtype != object}
    complete = np.all([np.isfinite(values) for values in numbers.values()], axis=0)
    rows = {name: values[complete] for name, values in columns.items()} if numbers and complete.any() else {}
    rows = {name: values for name, values in rows.items() if (values != values[0]).any()}
    with np.errstate(all="ignore"):
        # The simplest account of a column comes first.
        candidates = [
            *_formulas(rows, factors, _smooth_bases(rows, focus)),
            *_lookups(columns, combinations(factors, 1) if in_steps else ()),
            *_formulas(rows, factors, _lines_by_level(rows, factors, focus)),
            *_lookups(columns, combinations(list(factors)[:_MOST_CROSSED], 2) if in_steps else ()),
            *_piecewise(rows, factors, focus, in_steps),
        ]
    found: list[Relation] = []
    for relation in candidates:
        is_new = all(other.column != relation.column for other in found)
        if is_new and {relation.column, *dependents(found, relation.column)}.isdisjoint(relation.sources):
            found.append(relation)
    return sorted(found, key=lambda relation: -len(dependents(found, relation.column)))


def dependents(relations: Sequence[Relation], name: str) -> set[str]:
    """The columns that move when this one does."""
    moving, before = {name}, 0
    while len(moving) > before:
        before = len(moving)
        moving |= {each.column for each in relations if not moving.isdisjoint(each.sources)}
    return moving - {name}


def follow(relations: Sequence[Relation], columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The columns, with each that is a function of others worked out from them."""
    moved = dict(columns)
    with np.errstate(all="ignore"):
        for relation in relations:
            moved[relation.column] = relation.function(*(moved[name] for name in relation.sources))
    return moved


def _numbers(rows: _Data) -> list[str]:
    return [name for name, values in rows.items() if values.dtype != object]


def _screened(rows: _Data, most: int) -> _Data:
    """A fixed random sample. Even steps could miss a level of a factor that cycles."""
    count = max(map(len, rows.values()), default=0)
    chosen = np.random.default_rng(0).permutation(count)[:most]
    return {name: values[chosen] for name, values in rows.items()}


def _formulas(rows: _Data, factors: Collection[str], bases: Iterable[_Basis]) -> list[Relation]:
    """Every formula that fits, the best first. A few rows rule out most of them for all columns at once."""
    names, few, ranked = _numbers(rows), _screened(rows, _SCREENED_ROWS), []
    if len(names) < 2:
        return []
    targets = np.column_stack([few[name] - few[name].mean() for name in names])
    targets /= np.linalg.norm(targets, axis=0)
    for (sources, basis_of, complexity), place in _near_fits(bases, few, targets):
        name, exact = names[place], [each in factors for each in sources]
        if name in (*sources, *factors):
            continue
        if fit := _fit(basis_of, [rows[each] for each in sources], rows[name], exact):
            rank = max(fit[0], _EXACT) * _PENALTY**complexity, -place
            ranked.append((rank, Relation(name, sources, fit[1])))
    return [relation for _, relation in sorted(ranked, key=lambda pair: pair[0])]


def _near_fits(bases: Iterable[_Basis], rows: _Data, targets: FloatArray) -> Iterator[tuple[_Basis, int]]:
    """Each basis with the place of each target of length 1 that it nearly fits. Those of one width go together."""
    by_width: dict[int, list[tuple[_Basis, FloatArray]]] = {}
    for basis in bases:
        values = basis[1](*(rows[name] for name in basis[0]))
        if len(values) >= values.shape[1] + _SPARE_ROWS and np.isfinite(values).all():
            by_width.setdefault(values.shape[1], []).append((basis, values))
    for width, group in by_width.items():
        axes = np.linalg.qr(np.array([values for _, values in group]))[0].mT.reshape(-1, len(targets))
        explained = np.square(axes @ targets).reshape(len(group), width, -1).sum(axis=1)
        for which, place in np.argwhere(explained > 1 - (2 * _LOOSEST) ** 2).tolist():
            yield group[which][0], place


def _smooth_bases(rows: _Data, focus: str | None) -> Iterator[_Basis]:
    names = _numbers(rows)
    if len(names) <= ALL_PAIRS:
        groups: list[tuple[str, ...]] = [*combinations(names, 1), *combinations(names, 2)]
    else:
        groups = [(focus, *other) for other in [(), *combinations(names[:_MOST_PAIRS], 1)] if focus in names]
    scales = {name: (rows[name].mean(), rows[name].std()) for name in names}
    for sources in groups:
        for order, form in enumerate(_OF_ONE if len(sources) == 1 else _OF_TWO):
            basis_of = partial(_basis, form, [scales[name] for name in sources])
            yield sources, basis_of, order if len(sources) == 1 else len(_OF_ONE)


def _lines_by_level(rows: _Data, factors: Collection[str], focus: str | None) -> Iterator[_Basis]:
    """A line in one number for each level of a factor, which covers its product with any coding of the factor."""

    def basis(mean: float, levels: np.ndarray, x: FloatArray, factor: np.ndarray) -> FloatArray:
        dummies = factor[:, None] == levels
        return np.hstack([dummies, dummies * (x - mean)[:, None]])

    for factor in (name for name in factors if name in rows):
        levels = np.array(list(dict.fromkeys(rows[factor].tolist())), dtype=rows[factor].dtype)
        most_levels = min(_MOST_CODES, len(rows[factor]) / (2 * _SPARE_ROWS))
        for name in _numbers(rows) if len(levels) <= most_levels else ():
            if name not in factors and (len(rows) <= ALL_PAIRS or focus in (name, factor)):
                yield (name, factor), partial(basis, rows[name].mean(), levels), 0


def _piecewise(rows: _Data, factors: Collection[str], focus: str | None, bands: bool) -> Iterator[Relation]:
    """The columns that are hinges or bands of one number."""
    few = _screened(rows, _ROWS_FOR_PIECES)
    sources = [name for name in _numbers(rows) if name not in factors]
    # Bands, and the level part of a hinge, repeat their values.
    tied = [name for name in reversed(list(rows)) if few[name].dtype == object or _has_ties(few[name])]
    for source, name in product(sources, tied):
        if source != name and (len(rows) <= ALL_PAIRS or focus in (source, name)):
            for find in [_bands] * bands + [_hinge] * (name in sources):
                if find(few[source], few[name]) and (function := find(rows[source], rows[name])):
                    yield Relation(name, (source,), function)


def _has_ties(values: FloatArray) -> bool:
    """Whether the least or the greatest value repeats."""
    return bool(max(np.count_nonzero(values == end) for end in (values.min(), values.max())) > 1)


def _bands(x: FloatArray, target: np.ndarray) -> Callable[..., np.ndarray] | None:
    """The step function, if each value of the target has a range of x to itself, with several rows in it."""
    order = np.argsort(x)
    x, target = x[order], target[order]
    starts = np.append(0, 1 + np.flatnonzero(target[1:] != target[:-1]))
    if np.diff(starts, append=len(x)).min() < _SPARE_ROWS or len(set(target[starts])) < len(starts):
        return None
    below, above = x[starts[1:] - 1], x[starts[1:]]
    if (below == above).any() or not 1 < len(starts) <= len(np.unique(x)) / 2:
        return None
    return lambda values: target[starts][np.searchsorted((below + above) / 2, values)]


def _hinge(x: FloatArray, target: FloatArray) -> Callable[..., np.ndarray] | None:
    """The function, if the target is level at one end of x or at both, and otherwise a line or a cubic."""
    leaves, reaches = x[target != target[x.argmin()]], x[target != target[x.argmax()]]
    first = x.max(where=x < leaves.min(initial=np.inf), initial=-np.inf)
    last = x.min(where=x > reaches.max(initial=-np.inf), initial=np.inf)
    between = np.count_nonzero((first < x) & (x < last))

    def basis(degree: int, values: FloatArray) -> FloatArray:
        powers = np.vander((values - mean) / sd, degree + 1) * ((first < values) & (values < last))[:, None]
        return np.column_stack([values <= first, values >= last, powers])

    mean, sd = x.mean(), x.std()
    for degree in 1, 3:
        enough = min(between - degree, len(x) - between) > _SPARE_ROWS
        if enough and (fit := _fit(partial(basis, degree), [x], target, [False])):
            return fit[1]
    return None


def _basis(form: _Form, scales: list[tuple[float, float]], *sources: FloatArray) -> FloatArray:
    standardized = ((values - mean) / sd for values, (mean, sd) in zip(sources, scales, strict=True))
    return np.column_stack([np.ones(len(sources[0])), *form(*sources, *standardized)])


def _fit(
    basis_of: Callable[..., FloatArray], sources: list[FloatArray], target: FloatArray, exact: list[bool]
) -> tuple[float, Callable[..., FloatArray]] | None:
    """The misfit and the fitted function, if rounding of the target and of inexact sources could be all of it."""
    basis = basis_of(*sources)
    if not np.isfinite(basis).all():
        return None
    lengths, centre = np.abs(basis).max(axis=0) + np.finfo(float).tiny, target.mean()
    weights = np.linalg.lstsq(basis / lengths, target - centre, rcond=1e-12)[0] / lengths

    def function(*values: FloatArray) -> FloatArray:
        return centre + basis_of(*values) @ weights

    fitted = function(*sources)
    if not (misfit := float(np.std(target - fitted) / target.std())) <= _LOOSEST:
        return None
    slack = _rounding(target)
    for place in np.flatnonzero(np.logical_not(exact)):
        nudged = [*sources[:place], sources[place] + _rounding(sources[place]), *sources[place + 1 :]]
        slack = slack + np.abs(np.nan_to_num(function(*nudged) - fitted))
    return (misfit, function) if misfit <= np.sqrt(np.mean(slack**2)) / target.std() + _EXACT else None


def _rounding(values: FloatArray) -> FloatArray:
    """Half a unit in the last place, whether the values were cut to some decimals or to some digits."""
    sizes = 10 ** np.floor(np.log10(np.abs(values) + 1e-290))

    def last_place(shown: FloatArray) -> float:
        return next((10.0**-n for n in range(13) if np.allclose(shown.round(n), shown, 1e-14, 0)), 0.0)

    decimal, digit = last_place(values), last_place(values / sizes)
    if decimal == 1:  # A few different whole numbers are counts or codes, which are exact.
        return np.full(len(values), 0.5 * (len(np.unique(values)) > _MOST_CODES))
    # Single precision has about seven digits, however many are printed.
    is_single = 1e-9 < digit < 1e-6 or (values.astype(np.float32) == values).all()
    return np.maximum(decimal, sizes * max(digit, 1e-6 * is_single)) / 2


def _lookups(columns: _Data, groups: Iterable[tuple[str, ...]]) -> Iterator[Relation]:
    """The columns that are constant within the cells of a group of factors, where those repeat enough to show it."""
    few = _screened(columns, _ROWS_FOR_PIECES)
    for factors in groups:
        suspects = _constant_within(few, factors, [name for name in columns if name not in factors])[0]
        names, first = _constant_within(columns, factors, suspects) if suspects else ([], {})
        for name in names:
            values = columns[name]
            if len(values) >= 2 * len(factors) * len(first) + _SPARE_ROWS and (values != values[0]).any():
                table = {cell: values[row] for cell, row in first.items()}
                yield Relation(name, factors, partial(_look_up, table, values.dtype))


def _constant_within(
    columns: _Data, factors: tuple[str, ...], names: list[str]
) -> tuple[list[str], dict[Any, int]]:
    """Which of the named columns are constant within each cell of the factors, and the first row of each cell."""
    first: dict[Any, int] = {}
    cells = zip(*(columns[factor].tolist() for factor in factors), strict=True)
    leaders = np.array([first.setdefault(cell, row) for row, cell in enumerate(cells)])
    return [name for name in names if (columns[name][leaders] == columns[name]).all()], first


def _look_up(table: dict[Any, Any], dtype: np.dtype, *factors: np.ndarray) -> np.ndarray:
    return np.array([table.get(cell) for cell in zip(*factors, strict=True)], dtype=dtype)
