"""Columns of the data that are functions of others, such as a square that was worked out in a spreadsheet.

Whatever sets a covariate to made-up values must move these with it, or it asks about rows that cannot exist.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray

_Form = Callable[..., list[FloatArray]]
"""Takes source columns, and then the same standardized, to the columns that a function is a sum of."""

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
_ALL_PAIRS, _MOST_PAIRS = 30, 200


@dataclass(frozen=True)
class Relation:
    """`column` is `function` of the `sources`, to within the rounding of the data."""

    column: str
    sources: tuple[str, ...]
    function: Callable[..., np.ndarray]


def find_relations(
    columns: Mapping[str, np.ndarray], factors: Collection[str] = (), focus: str | None = None
) -> list[Relation]:
    """The relations that hold in these rows, each after those that give its sources.

    They are polynomials, logarithms, roots, reciprocals, sums, products and ratios, in any origin and unit,
    and columns that are constant within the levels of one of the `factors`. Text is held as objects. Where
    either of two columns could be the function of the other, it is the later one.
    """
    numbers = {name: values for name, values in columns.items() if values.dtype != object}
    with np.errstate(all="ignore"):
        ranked = sorted(_formulas(numbers, factors, focus), key=lambda pair: pair[0])
    found: list[Relation] = []
    for relation in [*(relation for _, relation in ranked), *_lookups(columns, factors)]:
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


def _formulas(
    columns: Mapping[str, FloatArray], factors: Collection[str], focus: str | None
) -> Iterator[tuple[tuple[float, int], Relation]]:
    """Every formula that fits, with its rank. A few rows rule out most of them for all columns at once."""
    complete = np.all([np.isfinite(values) for values in columns.values()], axis=0)
    if len(columns) < 2 or not complete.any():
        return
    data = {name: values[complete] for name, values in columns.items() if np.ptp(values[complete])}
    names, few = list(data), slice(None, None, -(-int(complete.sum()) // _SCREENED_ROWS))
    if len(names) < 2:
        return
    targets = np.column_stack([values[few] - values[few].mean() for values in data.values()])
    targets /= np.linalg.norm(targets, axis=0)
    if len(names) <= _ALL_PAIRS:
        groups: list[tuple[str, ...]] = [*combinations(names, 1), *combinations(names, 2)]
    else:
        groups = [(focus, *other) for other in [(), *combinations(names[:_MOST_PAIRS], 1)] if focus in data]
    scales = {name: (values.mean(), values.std()) for name, values in data.items()}
    for sources in groups:
        for order, form in enumerate(_OF_ONE if len(sources) == 1 else _OF_TWO):
            basis_of = partial(_basis, form, [scales[name] for name in sources])
            basis = basis_of(*(data[name][few] for name in sources))
            if len(basis) < basis.shape[1] + _SPARE_ROWS or not np.isfinite(basis).all():
                continue
            explained = np.sum((np.linalg.qr(basis)[0].T @ targets) ** 2, axis=0)
            for place in np.flatnonzero(explained > 1 - (2 * _LOOSEST) ** 2).tolist():
                name = names[place]
                if name not in (*sources, *factors) and (
                    fit := _fit(basis_of, [data[s] for s in sources], data[name])
                ):
                    penalty = _PENALTY ** (order if len(sources) == 1 else len(_OF_ONE))
                    yield (max(fit[0], _EXACT) * penalty, -place), Relation(name, sources, fit[1])


def _basis(form: _Form, scales: list[tuple[float, float]], *sources: FloatArray) -> FloatArray:
    standardized = ((values - mean) / sd for values, (mean, sd) in zip(sources, scales, strict=True))
    return np.column_stack([np.ones(len(sources[0])), *form(*sources, *standardized)])


def _fit(
    basis_of: Callable[..., FloatArray], sources: list[FloatArray], target: FloatArray
) -> tuple[float, Callable[..., FloatArray]] | None:
    """The misfit and the fitted function, if rounding of the target and the sources could be all the misfit."""
    basis = basis_of(*sources)
    if not np.isfinite(basis).all():
        return None
    lengths, centre = np.abs(basis).max(axis=0) + np.finfo(float).tiny, target.mean()
    weights = np.linalg.lstsq(basis / lengths, target - centre, rcond=1e-12)[0] / lengths

    def function(*values: FloatArray) -> FloatArray:
        return centre + basis_of(*values) @ weights

    fitted, slack = function(*sources), _rounding(target)
    for place, values in enumerate(sources):
        nudged = [*sources[:place], values + _rounding(values), *sources[place + 1 :]]
        slack = slack + np.abs(np.nan_to_num(function(*nudged) - fitted))
    misfit = float(np.std(target - fitted) / target.std())
    allowed = np.sqrt(np.mean(slack**2)) / target.std() + _EXACT
    return (misfit, function) if misfit <= min(allowed, _LOOSEST) else None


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


def _lookups(columns: Mapping[str, np.ndarray], factors: Collection[str]) -> Iterator[Relation]:
    """The columns that are constant within a factor's levels, where those repeat enough to show it."""
    for factor in factors:
        keys = columns[factor].tolist()
        first = {key: row for row, key in reversed(list(enumerate(keys)))}
        if len(keys) < 2 * len(first) + _SPARE_ROWS:
            continue
        leaders = np.array([first[key] for key in keys])
        for name, values in columns.items():
            if name != factor and (values[leaders] == values).all() and (values != values[0]).any():
                table = {key: values[row] for key, row in first.items()}
                yield Relation(name, (factor,), partial(_look_up, table, values.dtype))


def _look_up(table: dict[Any, Any], dtype: np.dtype, keys: np.ndarray) -> np.ndarray:
    return np.array([table.get(key) for key in keys.tolist()], dtype=dtype)
