"""SAS, Stata and SPSS files as tables, with their variable labels, value labels and missing codes."""

import io
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from linbayes.core.errors import DataError
from linbayes.core.reading import Reading
from linbayes.core.wording import printable
from linbayes.tables.arrays import list_column, pandas_column
from linbayes.tables.batch import Detected
from linbayes.tables.contents import Contents, OnDisk
from linbayes.tables.held import Column, HeldTable
from linbayes.tables.origins import Rows
from linbayes.tables.series import first_line
from linbayes.tables.spelling import Conventions, tidy

_PACKAGES: Mapping[str, Literal["sas", "stata", "spss"]] = {
    "sas7bdat": "sas",
    "xport": "sas",
    "dta": "stata",
    "sav": "spss",
}
_Load = Callable[[list[int]], tuple[list[Column], Rows]]


@contextmanager
def _file_errors(title: str) -> Iterator[None]:
    # On a damaged file these readers raise whatever the step in hand happens to.
    try:
        yield
    except Exception as error:
        advice = " If its text is in another encoding, name it with --encoding."
        raise DataError(
            f"{printable(title)} is damaged or cut off, or is of a kind that cannot be read: "
            f"{first_line(error)}{advice if 'cod' in str(error) or 'byte seq' in str(error) else ''}"
        ) from error


def statistical_table(
    kind: str, contents: Contents, title: str, paths: tuple[Path, ...], reading: Reading
) -> HeldTable:
    """`kind` names one of pyreadstat's readers."""
    import pyreadstat

    def source() -> Any:
        if isinstance(contents, OnDisk):
            contents.require_unchanged()
            return contents.path
        return io.BytesIO(contents.read(0, contents.size))

    def read(**options: Any) -> Any:
        reader = getattr(pyreadstat, f"read_{kind}")
        return reader(source(), output_format="dict", encoding=reading.encoding, **options)

    if kind == "xport" and contents.size % 80:
        # The format has no count of rows, so the reader would not notice.
        raise DataError(f"{printable(title)} is cut off: copy or download it again.")
    with _file_errors(title):
        try:
            header, load = _by_readstat(read, title)
        except pyreadstat.ReadstatError:
            if kind != "sas7bdat":
                raise
            header, load = _by_pandas(source(), title, reading)
    return HeldTable(title, header, load, Conventions(reading, typed=True), Detected(_PACKAGES[kind]), paths)


def _by_readstat(read: Callable[..., Any], title: str) -> tuple[list[str], _Load]:
    about = read(metadataonly=True)[1]
    header = [str(name) for name in about.column_names]

    def load(positions: list[int]) -> tuple[list[Column], Rows]:
        names = [header[position] for position in positions]
        with _file_errors(title):
            data = read(usecols=names or header[:1])[0]
            cells = [data[name] for name in names]
            size = len(next(iter(data.values())))
        columns = []
        for name, values in zip(names, cells, strict=True):
            column = list_column(name, values)
            # Stata's labels for its missing codes .a to .z have text keys even on a column of numbers.
            labels = {
                tidy(code) if isinstance(code, str) else float(code): tidy(label)
                for code, label in about.variable_value_labels.get(name, {}).items()
                if isinstance(code, str) == (column.info.kind == "text")
            }
            label = about.column_names_to_labels.get(name) or None
            info = replace(column.info, label=label, value_labels=labels)
            columns.append(Column(info, column.cells, declared=bool(labels)))
        return columns, Rows(0, size, title)

    return header, load


def _by_pandas(source: Any, title: str, reading: Reading) -> tuple[list[str], _Load]:
    """For the files of old SAS releases, which ReadStat refuses."""
    import pandas as pd

    encoding = reading.encoding or "cp1252"
    with pd.read_sas(source, format="sas7bdat", encoding=encoding, iterator=True) as reader:
        frame = reader.read()
        if len(frame) != reader.row_count:
            raise EOFError("some of its rows are missing")
        labels = [str(column.label).strip() or None for column in reader.columns]
    header = [str(name) for name in frame.columns]

    def load(positions: list[int]) -> tuple[list[Column], Rows]:
        columns = [(pandas_column(header[i], frame.iloc[:, i]), labels[i]) for i in positions]
        labelled = [replace(column, info=replace(column.info, label=label)) for column, label in columns]
        return labelled, Rows(0, len(frame), title)

    return header, load
