"""Opening any source of data as a `Table`."""

import os
from dataclasses import replace
from typing import Any

from linbayes.core.errors import DataError
from linbayes.core.files import protect
from linbayes.core.wording import printable
from linbayes.request.reading import Reading
from linbayes.tables.batch import Table
from linbayes.tables.contents import Contents, decompressed
from linbayes.tables.memory import library_of, memory_table


def open_table(source: Any, reading: Reading = Reading()) -> Table:  # noqa: B008
    """Open a file, a folder, a pattern, a URL, "-" for standard input or an open file, or wrap a frame.

    A `pathlib.Path` is always the one file or folder that it names, and never a URL, a pattern or "-".
    The files are listed once, here, and from then on no output can replace them.
    """
    table: Table
    if library_of(source) == "polars" and hasattr(source, "collect_batches"):
        from linbayes.tables.lazy import lazy_table

        table = lazy_table(source, reading)
    elif library_of(source) is None and (isinstance(source, str | os.PathLike) or hasattr(source, "read")):
        from linbayes.tables.files.locating import locate

        found = locate(source)
        sources = [(name, decompressed(contents, name)) for name, contents in found.sources]
        opened = _file_table(sources, found.title, reading)
        table = replace(opened, paths=found.paths, remarks=(*found.remarks, *opened.remarks))
    else:
        table = memory_table(source, reading)
    protect(table.paths)
    return table


def with_empty_rows(table: Table) -> Table:
    """The table with its empty rows as rows of missing values, so that rows are numbered as in predictions."""
    reopen = getattr(table, "with_empty_rows", None)
    return (reopen and reopen()) or table


def _file_table(sources: list[tuple[str, Contents]], title: str, reading: Reading) -> Any:
    from linbayes.tables.files.signatures import format_of

    kinds = {format_of(name, contents): name for name, contents in reversed(sources)}
    kind = next(iter(kinds))
    if len(kinds) > 1 or not (len(sources) == 1 or kind in ("text", "parquet")):
        raise DataError(
            f"Files that are read together must be all delimited text or all Parquet, unlike "
            f"{' and '.join(map(printable, kinds.values()))}. Give one file or a narrower pattern."
        )
    name, contents = sources[0]
    if reading.sheet is not None and kind not in ("workbook", "xport", "r"):
        raise DataError(f"{printable(name)} is not a workbook, so it has no sheets to choose from.")

    if kind == "text":
        from linbayes.tables.text.table import text_table

        return text_table(sources, title, reading)
    if kind == "parquet":
        from linbayes.tables.formats.parquet import parquet_table

        return parquet_table(sources, title, reading)
    if kind == "workbook":
        from linbayes.tables.formats.workbook import workbook_table

        return workbook_table(contents.read(0, contents.size), name, reading)
    if kind == "r":
        from linbayes.tables.formats.r_data import r_table

        return r_table(contents.read(0, contents.size), name, reading)
    from linbayes.tables.formats.statistical import statistical_table

    return statistical_table(kind, contents, name, reading)
