"""`linbayes.describe`, and the first look at data that the app shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from linbayes.api.work import working
from linbayes.core.checking import several
from linbayes.core.files import passing_inputs
from linbayes.core.notation import Kind
from linbayes.core.progress import Progress
from linbayes.design.labels import number_name
from linbayes.request.keywords import Client, OnProgress, ReadingOptions, Scheduler, Subset
from linbayes.request.option import documented, known_keywords
from linbayes.request.reading import Reading
from linbayes.results.description import Description, describe_table
from linbayes.tables.batch import Detected, Labels, Table, Values

_ROWS, _COLUMNS = 6, 60


@documented
def describe(
    data: Any,
    columns: str | Sequence[str] = (),
    *,
    subset: Subset = None,
    progress: OnProgress = None,
    scheduler: Scheduler = None,
    client: Client = None,
    **reading: Unpack[ReadingOptions],
) -> Description:
    """Give the count, mean, SD and range of columns, and the levels of factors.

    Args:
        data: As for `fit`.
        columns: Names, or expressions such as "log(wage)". Every column by default.
    """
    with passing_inputs(), working(progress, data, scheduler, client) as work:
        table = work.open(data, Reading(**known_keywords(ReadingOptions, reading)))
        return describe_table(table, work.scan, list(map(str, several(columns))), subset)


@dataclass(frozen=True)
class Preview:
    """`head` has the first values of the first columns as text, with `None` for a missing one."""

    detected: Detected
    description: Description
    head: dict[str, list[str | None]]


def preview(data: Any, *, progress: Progress | None = None, **reading: Unpack[ReadingOptions]) -> Preview:
    """How `data` is being read with the options of `fit` for reading, its columns, and its first rows."""
    with working(progress) as work:
        table = work.open(data, Reading(**known_keywords(ReadingOptions, reading)))
        description = describe_table(table, work.scan)
        names = [column.name for column in description.entries if not column.problem][:_COLUMNS]
        return Preview(table.detected, description, _head(table, names) if names else {})


def _head(table: Table, names: list[str]) -> dict[str, list[str | None]]:
    column_source = table.select(names)
    part = next(column_source.parts(), None)
    columns = part.read().columns if part else {}
    return {
        name: _as_text(columns[name], column_source.columns[name].kind) for name in names if name in columns
    }


def _as_text(values: Values, kind: Kind) -> list[str | None]:
    if isinstance(values, Labels):
        return [values.levels[code] if code >= 0 else None for code in values.codes[:_ROWS]]
    return [None if math.isnan(value) else number_name(value, kind) for value in values[:_ROWS].tolist()]
