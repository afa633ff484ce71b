"""R's .rds and .RData files as tables.

`rdata` parses the file. Its own conversion is not used: that drops the attributes which hold labels, units and
missing codes, and it fails for the whole file on one column or object that it does not know.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from linbayes.core.errors import DataError
from linbayes.core.wording import printable
from linbayes.request.reading import Reading
from linbayes.tables.array_columns import array_column
from linbayes.tables.batch import ColumnInfo, Detected, Labels
from linbayes.tables.cells.conventions import Conventions
from linbayes.tables.cells.labels import labels_of, tidy
from linbayes.tables.column import Column, unusable
from linbayes.tables.failures import parsing_errors
from linbayes.tables.formats.sheets import chosen
from linbayes.tables.loaded import LoadedTable
from linbayes.tables.origins import RowSpan

_IN_A_DAY = {"secs": 86_400, "mins": 1440, "hours": 24, "days": 1, "weeks": 1 / 7}
_LATIN_1, _UTF_8 = 4, 8
"""Flags on a string. One with neither is in the encoding of the session that saved it."""


@dataclass(frozen=True)
class _Object:
    """A parsed R object."""

    node: Any
    encoding: str

    @property
    def type(self) -> str:
        return self.node.info.type.name

    @cached_property
    def attributes(self) -> dict[str, "_Object"]:
        return dict(self._pairs(self.node.attributes))

    @cached_property
    def values(self) -> Any:
        """An array, a list of strings or a list of objects. NA is masked, NaN or `None`."""
        if self.type == "STR":
            return [self._string(node) for node in self.node.value]
        if self.type == "VEC":
            return [_Object(node, self.encoding) for node in self.node.value]
        return self.node.value

    def get(self, attribute: str) -> Any:
        return self.attributes[attribute].values if attribute in self.attributes else []

    def members(self) -> list[tuple[str, "_Object"]]:
        """The objects in a workspace or a list, with their names or else their positions."""
        if self.type != "VEC":
            return list(self._pairs(self.node))
        names = dict(enumerate(self.get("names")))
        return [(names.get(place) or f"V{place + 1}", item) for place, item in enumerate(self.values)]

    def _pairs(self, node: Any) -> Iterator[tuple[str, "_Object"]]:
        while node is not None and node.info.type.name == "LIST":
            if node.tag is not None:
                symbol = node.tag.referenced_object or node.tag
                yield self._string(symbol.value) or "", _Object(node.value[0], self.encoding)
            node = node.value[1]

    def _string(self, node: Any) -> str | None:
        flags = node.info.gp
        encoding = "utf-8" if flags & _UTF_8 else "latin-1" if flags & _LATIN_1 else self.encoding
        return None if node.value is None else node.value.decode(encoding)


def r_table(data: bytes, title: str, reading: Reading) -> LoadedTable:
    from rdata.parser import parse_data

    with parsing_errors(title), warnings.catch_warnings(action="ignore"):
        try:
            parsed = parse_data(data)
        except (ValueError, NotImplementedError, RecursionError) as error:
            raise DataError(
                f"{printable(title)} holds an R object that cannot be read, such as a glm or a function, or "
                "is damaged or cut off. In R, save the data frame alone with saveRDS()."
            ) from error
        top = _Object(parsed.object, reading.encoding or parsed.extra.encoding or "utf-8")
        tables = dict(_tables(top, "", depth=2))
        if not tables:
            raise DataError(
                f"{printable(title)} holds no data frame or matrix. Save one from R with saveRDS()."
            )
        sheet = chosen(list(tables), reading.sheet, title, "table")
        columns, size = _columns(table := tables[sheet])
    detected = Detected("r", sheet=sheet, sheets=tuple(tables)) if len(tables) > 1 else Detected("r")
    row_names = table.attributes.get("row.names")
    if row_names and row_names.type == "STR" and "V1" not in dict(columns):
        columns, detected = [("V1", row_names), *columns], replace(detected, row_names="V1")

    def load(positions: list[int]) -> tuple[list[Column], RowSpan]:
        with parsing_errors(title):
            return [_column(*columns[position], size) for position in positions], RowSpan(0, size, title)

    return LoadedTable(
        title, [name for name, _ in columns], Conventions(reading, typed=True), detected, load=load
    )


def _tables(item: _Object, name: str, depth: int) -> Iterator[tuple[str, _Object]]:
    """The data frames and matrices in a workspace or in plain lists."""
    if "data.frame" in item.get("class") or (len(item.get("dim")) == 2 and item.type in ("REAL", "INT")):
        yield name, item
    elif depth and item.type in ("LIST", "VEC") and not item.get("class"):
        for inner, member in item.members():
            yield from _tables(member, f"{name}${inner}" if name else inner, depth - 1)


def _columns(table: _Object) -> tuple[list[tuple[str, _Object]], int]:
    """The named columns of a data frame or a matrix, and the number of rows."""
    if table.type == "VEC":
        rows = table.attributes["row.names"].node.value
        # Rows that are only numbered are stored as NA and their count.
        return table.members(), abs(int(rows[1])) if np.ma.is_masked(rows) else len(rows)
    size, width = table.get("dim")
    names = (table.get("dimnames") and table.get("dimnames")[1].values) or [f"V{i + 1}" for i in range(width)]
    nodes = (
        replace(table.node, value=values, attributes=None) for values in table.values.reshape(width, size)
    )
    return [(name, replace(table, node=node)) for name, node in zip(names, nodes, strict=True)], int(size)


def _column(name: str, item: _Object, size: int) -> Column:
    if item.type not in ("STR", "REAL", "INT", "LGL") or len(item.values) != size:
        raise unusable(
            name, "matrix" if len(item.get("dim")) else "list" if item.type == "VEC" else item.type
        )
    classes, values = item.get("class"), item.values
    label = next((text for text in item.get("label") if isinstance(text, str)), None)
    if "factor" in classes:
        levels = tuple("NA" if level is None else level for level in item.get("levels"))
        codes = Labels(np.ma.filled(values, 0) - 1, levels)
        return Column(ColumnInfo("text", label, level_order=levels), codes, declared=True)

    # The labels and the missing codes of SPSS and Stata, as haven keeps them.
    names = item.attributes["labels"].get("names") if "labels" in item.attributes else []
    coded = zip(item.get("labels"), names, strict=False)
    labels = {
        tidy(c) if isinstance(c, str) else float(c): tidy(text)
        for c, text in coded
        if c is not None and c == c
    }
    if item.type == "STR":
        missing = set(item.get("na_values"))
        cells = labels_of(None if value in missing else value for value in values)
        return Column(ColumnInfo("text", label, labels), cells, declared=bool(labels))

    if "integer64" in classes:
        values = np.ma.masked_equal(values.view(np.int64), np.iinfo(np.int64).min)
    low, high = item.get("na_range") if "na_range" in item.attributes else (np.inf, -np.inf)
    # NA is a signalling NaN, which NumPy would warn of at each use.
    absent = np.isnan(values) | np.isin(values, item.get("na_values")) | ((low <= values) & (values <= high))
    column = array_column(name, np.ma.masked_where(absent, values))
    kind = "date" if "Date" in classes or "POSIXct" in classes else column.info.kind
    if "difftime" in classes or "POSIXct" in classes or "ITime" in classes:
        column = replace(column, cells=column.cells / _IN_A_DAY[(item.get("units") or ["secs"])[0]])
    return Column(ColumnInfo(kind, label, labels), column.cells)
