"""Writing columns to CSV or Parquet."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from linbayes.core.errors import LinbayesError
from linbayes.core.files import PathLike, replacing, writable_path
from linbayes.core.polars import pl
from linbayes.core.wording import quoted

Columns = Mapping[str, Any]

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
# What makes a spreadsheet read a cell as a formula.
_FORMULA_START = r"^[=+\-@\t\r]"
_SIGNED_NUMBER = r"^[+-][$€£¥₹]?([0-9][0-9.,]*|[.,][0-9]+)([eE][+-]?[0-9]+)? ?[%€]?$"


def as_frame(columns: Columns) -> "pl.DataFrame":
    """A Polars frame in which NaN is missing."""
    return pl.DataFrame(dict(columns), nan_to_null=True, strict=False)


def as_csv(columns: Columns, separator: str = ",") -> str:
    """The columns as CSV text."""
    return _inert(as_frame(columns)).write_csv(separator=separator)


def table_path(target: PathLike) -> Path:
    """Refuse a target that `write_table` could not write."""
    path = writable_path(target)
    if path.suffix.lower() not in (*_SEPARATORS, ".parquet"):
        raise LinbayesError(
            f"Cannot tell what format {quoted(path.name)} should have. End it in .csv or .parquet."
        )
    return path


def write_table(chunks: Iterable[Columns], target: PathLike) -> None:
    """Write one or more runs of rows with the same columns, with only one in memory at a time."""
    path = table_path(target)
    frames = map(as_frame, chunks)
    with replacing(path) as scratch:
        if separator := _SEPARATORS.get(path.suffix.lower()):
            with scratch.open("wb") as file:
                for index, frame in enumerate(frames):
                    _inert(frame).write_csv(file, separator=separator, include_header=index == 0)
        else:
            _write_parquet(frames, scratch)


def _write_parquet(frames: Iterable["pl.DataFrame"], path: Path) -> None:
    """Polars cannot append to Parquet, so the chunks wait beside `path`, in its scratch folder."""
    chunks = []
    for index, frame in enumerate(frames):
        chunks.append(path.with_name(f"{index}.arrow"))
        frame.write_ipc(chunks[-1])
    pl.scan_ipc(chunks, glob=False).sink_parquet(path)


def _inert(frame: "pl.DataFrame") -> "pl.DataFrame":
    """Put an apostrophe before any header or text that a spreadsheet would run. A number stays as it is."""
    text = pl.col(pl.String)
    frame = frame.with_columns(
        pl.when(text.str.contains(_SIGNED_NUMBER))
        .then(text)
        .otherwise(text.str.replace(_FORMULA_START, "'$0"))
    )
    return frame.rename(lambda name: "'" + name if re.match(_FORMULA_START, name) else name)
