"""Looks at a data file: how it is read, its columns, and the cells of chosen rows."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

from linbayes.api.fit import Fit
from linbayes.api.work import working
from linbayes.core.notation import Kind
from linbayes.core.progress import Progress
from linbayes.design.labels import number_name, value_names
from linbayes.request.keywords import ReadingOptions
from linbayes.request.option import known_keywords
from linbayes.request.reading import Reading
from linbayes.results.description import ColumnDescription, Description, describe_table
from linbayes.tables.batch import Detected, Labels, Values
from linbayes.tables.verbatim import verbatim_chunks

_ROWS, _COLUMNS = 6, 60


@dataclass(frozen=True, eq=False)
class Preview:
    detected: Detected
    description: Description
    head: dict[str, list[str | None]]
    """The first values of the first columns as text, with `None` for a missing one."""
    categories: Mapping[str, Mapping[str, str]]
    """The label of each code, for the columns whose least and greatest values both have one."""

    @property
    def columns(self) -> dict[str, ColumnDescription]:
        return {column.name: column for column in self.description.entries}


def preview(data: Any, *, progress: Progress | None = None, **reading: Unpack[ReadingOptions]) -> Preview:
    """How `data` is being read with the options of `fit` for reading, its columns, and its first rows."""
    with working(progress) as work:
        table = work.open(data, Reading(**known_keywords(ReadingOptions, reading)))
        description = describe_table(table, work.scan)
        readable = {column.name: column for column in description.entries if not column.problem}
        column_source = table.select(list(readable))
        part = next(column_source.parts(), None)
        first = part.read().columns if part else {}
    infos, categories = column_source.columns, {}
    for name, column in readable.items():
        if {number_name(column.min), number_name(column.max)} <= set(labels := value_names(infos[name])):
            categories[name] = labels
    head = {name: _as_text(first[name], infos[name].kind) for name in [*readable][:_COLUMNS] if name in first}
    return Preview(table.detected, description, head, categories)


def _as_text(values: Values, kind: Kind, rows: slice = slice(_ROWS)) -> list[str | None]:
    if isinstance(values, Labels):
        return [values.levels[code] if code >= 0 else None for code in values.codes[rows]]
    return [None if math.isnan(value) else number_name(value, kind) for value in values[rows].tolist()]


def first_rows(fit: Fit, data: Any, count: int) -> dict[str, list[Any]]:
    """The first cells of each column of new data, read as `fit.predict` reads it."""
    with working(None) as work:
        rows: dict[str, list[Any]] = {}
        for chunk in verbatim_chunks(work.open(data, fit._reading({}).but(keep_empty_rows=True))):
            for column in chunk.head(count):
                rows.setdefault(column.name, []).extend(column)
            if (count := count - chunk.height) <= 0:
                break
        return rows


def fitted_rows(
    fit: Fit, numbers: Collection[int], columns: Collection[str], progress: Progress
) -> dict[int, list[str]]:
    """For some of a fit's rows, by number: the place in the file, such as "line 18", and the cells of `columns`."""
    found, start = {}, 0
    with working(progress) as work:
        source = fit._rows_in(None, work).source
        column_source = source.table.select([*columns] or [*source.column_source.columns][:1])
        for part in column_source.parts():
            progress("Finding rows", start / max(numbers, default=1))
            batch = part.read()
            for row in (number - start - 1 for number in numbers if 0 < number - start <= batch.size):
                place = batch.origin.place(row).partition(" of ")[0].partition("(")[2].removesuffix(")")
                kinds = ((batch.columns[name], column_source.columns[name].kind) for name in columns)
                cells = (_as_text(values, kind, slice(row, row + 1))[0] or "" for values, kind in kinds)
                found[start + row + 1] = [place, *cells]
            if (start := start + batch.size) >= max(numbers, default=0):
                break
    return found
