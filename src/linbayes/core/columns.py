"""Tables as plain dicts of equally long arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.records import as_json

Columns = dict[str, np.ndarray]


def taken(columns: Columns, chosen: slice | np.ndarray) -> Columns:
    """The same rows of every column."""
    return {name: values[chosen] for name, values in columns.items()}


def joined(chunks: list[Columns]) -> Columns:
    """The rows of one or more chunks."""
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def highest(values: FloatArray, count: int) -> np.ndarray:
    """The places of the largest values, the largest first. NaN is the largest of all."""
    places = np.argpartition(values, -count)[-count:] if len(values) > count else np.arange(len(values))
    return places[np.lexsort((-places, values[places]))[::-1]]


def by_column(rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """JSON rows as columns, with the keys of the first row. `None` in a column of numbers becomes NaN."""
    columns = {key: [row.get(key) for row in rows] for key in (rows[0] if rows else ())}
    return {
        key: values if any(isinstance(v, str | bool | int) for v in values) else np.array(values, dtype=float)
        for key, values in columns.items()
    }


def by_row(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The reverse of `by_column`."""
    rows = zip(*map(as_json, columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
