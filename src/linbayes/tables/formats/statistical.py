"""SAS, Stata and SPSS files as tables, with their variable labels, value labels and missing codes."""

import codecs
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, Literal

import numpy as np

from linbayes.core.errors import DataError
from linbayes.core.wording import printable
from linbayes.request.reading import Reading
from linbayes.tables.array_columns import list_column
from linbayes.tables.batch import ColumnInfo, Detected
from linbayes.tables.cells.conventions import Conventions
from linbayes.tables.cells.labels import tidy
from linbayes.tables.column import Column, as_doubles
from linbayes.tables.contents import Contents, InMemory, path_or_file
from linbayes.tables.failures import parsing_errors
from linbayes.tables.formats.display_formats import kind_and_unit, unchanged
from linbayes.tables.formats.sheets import chosen
from linbayes.tables.loaded import LoadedTable
from linbayes.tables.origins import RowSpan

_PACKAGES: Mapping[str, Literal["sas", "stata", "spss"]] = {
    "sas7bdat": "sas", "xport": "sas", "dta": "stata", "sav": "spss", "por": "spss",
}  # fmt: skip
_RECORD = 80
_MEMBER = re.compile(rb"HEADER RECORD\*{7}MEMB(ER|V8)  HEADER RECORD")
_Opened = tuple[Any, Callable[[list[str]], Mapping[str, Any]]]
"""pyreadstat's metadata, and a function from some names to the stored values of those columns."""


def statistical_table(kind: str, contents: Contents, title: str, reading: Reading) -> LoadedTable:
    """`kind` names one of pyreadstat's readers."""
    import pyreadstat

    detected = Detected(_PACKAGES[kind])
    if kind == "xport":
        contents, detected = _transport_member(contents, title, reading)
    with parsing_errors(title):
        try:
            about, read = _by_readstat(kind, contents, reading.encoding)
        except pyreadstat.ReadstatError:
            if kind != "sas7bdat":
                raise
            about, read = _by_pandas(contents, reading.encoding)
    header = [str(name) for name in about.column_names]

    def load(positions: list[int]) -> tuple[list[Column], RowSpan]:
        names = [header[position] for position in positions]
        with parsing_errors(title):
            data = read(names or header[:1])
            cells, size = [data[name] for name in names], len(next(iter(data.values())))
        columns = [_column(*pair, about, detected.format) for pair in zip(names, cells, strict=True)]
        return columns, RowSpan(0, size, title)

    return LoadedTable(title, header, Conventions(reading, typed=True), detected, load=load)


def _column(name: str, values: Any, about: Any, package: str) -> Column:
    label = about.column_names_to_labels.get(name) or None
    coded = about.variable_value_labels.get(name, {}).items()
    labels: dict[float | str, str]
    if (stored_as := about.readstat_variable_types[name]) == "string":
        column, labels = list_column(name, values), {tidy(str(code)): tidy(text) for code, text in coded}
        return Column(ColumnInfo(column.info.kind, label, labels), column.cells, declared=bool(labels))
    numbers = as_doubles(np.array(values, np.float32 if stored_as == "float" else np.float64))
    kind, to_days = kind_and_unit(package, about.original_variable_types[name], numbers)
    # Stata's labels for its missing codes .a to .z have text keys even on a column of numbers.
    named = {code: tidy(text) for code, text in coded if not isinstance(code, str)}
    labels = dict(zip(to_days(np.array(list(named), float)).tolist(), named.values(), strict=True))
    info = ColumnInfo(
        kind, label, labels, stored_as="float32" if stored_as == "float" and kind == "number" else None
    )
    if kind == "number" and to_days is not unchanged:
        info = replace(info, stored_as="ticks")
    return Column(info, to_days(numbers))


def _by_readstat(kind: str, contents: Contents, encoding: str | None) -> _Opened:
    import pyreadstat

    options: dict[str, Any] = {"output_format": "dict", "disable_datetime_conversion": True}
    if encoding and kind != "por":
        # ReadStat takes iconv's names, and iconv knows Python's own name for an encoding but not its aliases.
        options["encoding"] = codecs.lookup(encoding).name.replace("_", "-")
    read = getattr(pyreadstat, f"read_{kind}")
    about = read(path_or_file(contents), metadataonly=True, **options)[1]
    return about, lambda names: read(path_or_file(contents), usecols=names, **options)[0]


def _by_pandas(contents: Contents, encoding: str | None) -> _Opened:
    """For the files of old SAS releases, which ReadStat refuses."""
    from pandas.io.sas.sas7bdat import SAS7BDATReader

    with SAS7BDATReader(path_or_file(contents), convert_dates=False, encoding=encoding or "cp1252") as reader:
        frame, columns = reader.read(), {column.name: column for column in reader.columns}
        if len(frame) != reader.row_count:
            raise EOFError("some of its rows are missing")
    about = SimpleNamespace(
        column_names=list(columns),
        column_names_to_labels={name: str(column.label).strip() for name, column in columns.items()},
        original_variable_types={name: column.format for name, column in columns.items()},
        readstat_variable_types={
            name: "string" if c.ctype == b"s" else "double" for name, c in columns.items()
        },
        variable_value_labels={},
    )
    return about, lambda names: {name: frame[name].tolist() for name in names}


def _transport_member(contents: Contents, title: str, reading: Reading) -> tuple[Contents, Detected]:
    """One data set of a SAS transport file, as a file of its own: ReadStat would take the others for its rows.

    The file is a run of 80-byte records, and a data set's name is in the second record after its header.
    """
    if contents.size % _RECORD:
        # The format has no count of rows, so the reader would not notice.
        raise DataError(f"{printable(title)} is cut off: copy or download it again.")
    starts, step = {}, _RECORD << 16
    for block in range(0, contents.size, step):
        for header in _MEMBER.finditer(contents.read(block, block + step)):
            at = block + header.start() + 2 * _RECORD + 8
            name = contents.read(at, at + (32 if header[1] == b"V8" else 8)).decode("latin-1").strip()
            starts[block + header.start()] = name
    if len(starts) < 2 and reading.sheet is None:
        return contents, Detected("sas")
    names, bounds = tuple(starts.values()), [*starts, contents.size]
    place = names.index(chosen(names, reading.sheet, title, "data set"))
    member = contents.read(0, bounds[0]) + contents.read(bounds[place], bounds[place + 1])
    return InMemory(member), Detected("sas", sheet=names[place], sheets=names)
