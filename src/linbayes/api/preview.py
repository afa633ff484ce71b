"""A first look at data: how it is being read, its columns, and its first rows."""

import math
from dataclasses import dataclass
from typing import Any, Unpack

from linbayes.api.options import ReadingOptions, make_reading
from linbayes.api.work import working_on
from linbayes.core.progress import Progress
from linbayes.design.labels import number_name
from linbayes.results.description import Description, describe
from linbayes.tables.batch import Detected, Kind, Labels, Table, Values

_ROWS, _COLUMNS = 6, 60


@dataclass(frozen=True)
class Preview:
    """`head` has the first values of the first columns as text, with `None` for a missing one."""

    detected: Detected
    description: Description
    head: dict[str, list[str | None]]


def preview(data: Any, *, progress: Progress | None = None, **reading: Unpack[ReadingOptions]) -> Preview:
    """Read the data once."""
    with working_on(data, make_reading(reading), progress) as work:
        description = describe(work.table, work.scan)
        names = [column.name for column in description.columns if not column.problem][:_COLUMNS]
        return Preview(work.table.detected, description, _head(work.table, names) if names else {})


def _head(table: Table, names: list[str]) -> dict[str, list[str | None]]:
    selection = table.select(names)
    part = next(selection.parts(), None)
    columns = part.read().columns if part else {}
    return {name: _as_text(columns[name], selection.columns[name].kind) for name in names if name in columns}


def _as_text(values: Values, kind: Kind) -> list[str | None]:
    if isinstance(values, Labels):
        return [values.levels[code] if code >= 0 else None for code in values.codes[:_ROWS]]
    return [None if math.isnan(value) else number_name(value, kind) for value in values[:_ROWS].tolist()]
