"""What every source of data looks like to the rest of the program.

A `Table` knows only its column names. `Table.select` settles the types of the columns that a job uses and
gives a `ColumnSource`, whose parts can be read in any order, on any thread or machine, any number of times.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, TypeVar

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.notation import Kind as Kind
from linbayes.core.notation import Notation

T = TypeVar("T")


@dataclass(frozen=True)
class Labels:
    """A text column: `levels[codes[i]]` is row i's value, and code -1 is missing.

    The levels belong to one batch, come in no particular order, and need not all occur.
    """

    codes: IntArray
    levels: tuple[str, ...]


Values = FloatArray | Labels
"""One column of a batch. Numbers, dates (days since 1970-01-01) and booleans (0, 1) have NaN for missing.

An array may be a strided view of the user's own memory: never write to it.
"""


@dataclass(frozen=True)
class ColumnInfo:
    """What the source says about one column."""

    kind: Kind
    label: str | None = None
    value_labels: Mapping[float | str, str] = field(default_factory=dict)
    """Names for coded values, from SPSS or Stata."""
    level_order: tuple[str, ...] | None = None
    """The order of the levels, where the source declares one (a pandas categorical, a Polars enum)."""
    stored_as: Literal["float32", "ticks"] | None = field(default=None, compare=False)
    """Single precision, or the seconds or milliseconds of a SAS, SPSS or Stata duration."""


class Origin(Protocol):
    """Where a batch's rows came from."""

    @property
    def file(self) -> str | None:
        """The name of their file, if they came from one."""

    def row_numbers(self) -> IntArray:
        """Each row's number in its own file or frame, from 1 at the first row of data."""

    def place(self, index: int) -> str:
        """The row at `index` for a message, such as "row 17 (line 18) of players.csv"."""


@dataclass(frozen=True)
class Batch:
    """Some consecutive rows of the selected columns."""

    columns: Mapping[str, Values]
    size: int
    origin: Origin


class Part(Protocol):
    """A piece of a source that is small enough for memory. One that stands for a file holds no data."""

    def read(self) -> Batch:
        """Read the rows, or raise `DataError` naming the file and row."""


@dataclass(frozen=True)
class InMemoryPart:
    batch: Batch

    def read(self) -> Batch:
        return self.batch


@dataclass(frozen=True)
class ColumnSource:
    """Some columns of a table, with their types settled."""

    columns: Mapping[str, ColumnInfo]
    parts: Callable[[], Iterator[Part]]
    """Starts a new pass over the rows, in order."""
    part_count: int | None
    """For progress; `None` where it cannot be known without reading."""
    estimated_rows: int | None
    note: str | None = None
    """One line on how the file was read, where that was not plain."""
    notation: Notation = field(default_factory=Notation)
    """How these columns were written, for `Reading.earlier`."""


@dataclass(frozen=True)
class Detected:
    """How a source is being read, whether guessed or told. What does not apply to its format is `None`."""

    format: Literal["memory", "text", "workbook", "parquet", "sas", "stata", "spss", "r"] = "memory"
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    encoding: str | None = None
    sheet: str | None = None
    sheets: tuple[str, ...] = ()
    header_rows: int | None = None
    row_names: str | None = None
    """The name given to a first column of row names, as R and pandas write them. `.` leaves it out."""


class Table(Protocol):
    """A source of data whose column names are known."""

    @property
    def title(self) -> str:
        """What messages call it: a file name, or "the data"."""

    @property
    def names(self) -> tuple[str, ...]:
        """The column names, in order."""

    @property
    def paths(self) -> tuple[Path, ...]:
        """The files that it reads, which no output may overwrite."""

    @property
    def detected(self) -> Detected:
        """The format, and the reading options in force."""

    def select(self, names: Sequence[str], factors: Collection[str] = ()) -> ColumnSource:
        """Settle the types of these columns. Trouble in any other column is ignored.

        Columns in `factors` are wanted as categories, so a mix of numbers and text is read as text there.
        """


class Scan(Protocol):
    """One pass over a selection, on threads or on a cluster."""

    def __call__(self, column_source: ColumnSource, work: Callable[[Batch], T], /) -> Iterator[T]:
        """Apply `work` to every batch, and give the results in the order of the rows."""
