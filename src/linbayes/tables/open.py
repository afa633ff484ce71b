"""The one way in: any source of data as a `Table`."""

import os
from pathlib import PurePath
from typing import Any

from linbayes.core.errors import DataError
from linbayes.core.reading import Reading
from linbayes.core.wording import printable
from linbayes.tables.batch import Table
from linbayes.tables.contents import GZIP_MAGIC, Contents, Unpacked
from linbayes.tables.memory import library_of, memory_table

_SIGNATURES = (
    (b"PAR1\x15", "parquet"),
    (b"PK\x03\x04", "workbook"),
    (b"\xd0\xcf\x11\xe0", "workbook"),
    (bytes(12) + b"\xc2\xea\x81\x60", "sas7bdat"),
    (b"HEADER RECORD*******LIB", "xport"),
    (b"<stata_dta>", "dta"),
    (b"$FL2", "sav"),
    (b"$FL3", "sav"),
)
# Exports named .xls are often text, so that name decides nothing.
_SUFFIXES = {
    ".parquet": "parquet", ".pq": "parquet", ".xlsx": "workbook", ".sas7bdat": "sas7bdat",
    ".xpt": "xport", ".dta": "dta", ".sav": "sav",
}  # fmt: skip
_NOT_TABLES = (
    ((b"<!doctype html", b"<html", b"<?xml", b"<table"), "a web page or XML"),
    ((b'{"', b"{\n", b"{\r", b"[{", b"[\n", b"[\r"), "JSON"),
    ((b"%pdf-",), "a PDF document"),
    ((b"rdx2\n", b"rdx3\n", b"x\n\0\0\0"), "an R data file"),
    ((b"bzh9", b"\xfd7zxz", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf"), "compressed by something other than gzip"),
    ((b"**compressed**",), "a SAS CPORT file, which only SAS can read"),
)


def open_table(source: Any, reading: Reading = Reading()) -> Table:  # noqa: B008
    """Open a file, a folder, a pattern, a URL, "-" for standard input or an open file, or wrap a frame.

    A `pathlib.Path` is always the one file or folder that it names, and never a URL, a pattern or "-".
    """
    if library_of(source) == "polars" and hasattr(source, "collect_batches"):
        from linbayes.tables.lazy import lazy_table

        return lazy_table(source, reading)
    if library_of(source) is None and (isinstance(source, str | os.PathLike) or hasattr(source, "read")):
        return _open_files(source, reading)
    return memory_table(source, reading)


def _open_files(source: Any, reading: Reading) -> Table:
    from linbayes.tables.locating import locate

    found = locate(source)
    sources = [(name, _unpacked(name, contents)) for name, contents in found.sources]
    kinds = {_format_of(name, contents): name for name, contents in reversed(sources)}
    kind = next(iter(kinds))
    if len(kinds) > 1 or not (len(sources) == 1 or kind in ("text", "parquet")):
        raise DataError(
            f"Files that are read together must be all delimited text or all Parquet, unlike "
            f"{' and '.join(map(printable, kinds.values()))}. Give one file or a narrower pattern."
        )
    title, contents = sources[0]
    if reading.sheet is not None and kind != "workbook":
        raise DataError(f"{printable(title)} is not a workbook, so it has no sheets to choose from.")

    if kind == "text":
        from linbayes.tables.text.table import text_table

        return text_table(sources, found.title, found.paths, reading)
    if kind == "parquet":
        from linbayes.tables.parquet import parquet_table

        return parquet_table(sources, found.title, found.paths, reading)
    if kind == "workbook":
        from linbayes.tables.workbook import workbook_table

        return workbook_table(contents.read(0, contents.size), title, found.paths, reading)
    from linbayes.tables.statistical import statistical_table

    return statistical_table(kind, contents, title, found.paths, reading)


def _unpacked(name: str, contents: Contents) -> Contents:
    if not contents.size:
        raise DataError(f"{printable(name)} is empty: there is no data to read.")
    return Unpacked(contents, name) if contents.read(0, 2) == GZIP_MAGIC else contents


def _format_of(name: str, contents: Contents) -> str:
    """What a file holds counts for more than what it is called."""
    start = contents.read(0, 64)
    suffix = PurePath(name.lower().removesuffix(".gz")).suffix
    if suffix == ".zip":
        raise DataError(f"{printable(name)} is a zip archive. Unpack it, and give the data file in it.")
    for signature, kind in _SIGNATURES:
        if start.startswith(signature):
            return kind
    for signatures, what in _NOT_TABLES:
        if start.lstrip().lower().startswith(signatures):
            raise DataError(
                f"{printable(name)} is {what}, not a table that linbayes reads. Save the data as CSV, "
                "Parquet or .xlsx."
            )
    return _SUFFIXES.get(suffix, "text")
