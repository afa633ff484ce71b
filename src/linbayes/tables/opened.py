"""What loaded and streamed tables share: a header, and the record of how their source was read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from linbayes.core.errors import DataError
from linbayes.core.notation import ColumnFormat, Notation
from linbayes.core.wording import counted, printable, quoted, suggestion
from linbayes.tables.batch import Detected, Table
from linbayes.tables.cells.conventions import Conventions

PART_VALUES = 1 << 20


@dataclass(frozen=True)
class OpenedTable:
    title: str
    header: Sequence[str | None]
    """A name for each column of the source. `None` marks one that is not data."""
    conventions: Conventions
    detected: Detected = field(default_factory=Detected)
    remarks: tuple[str, ...] = ()
    with_empty_rows: Callable[[], Table | None] | None = None
    """Gives the table with the empty rows that this one skips, if there are any."""
    paths: tuple[Path, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for name in self.header if name is not None))

    def note_and_notation(self, formats: Mapping[str, ColumnFormat]) -> tuple[str | None, Notation]:
        """The line on how some columns were read, and their notation."""
        said = list(filter(None, [*self.remarks, *(each.remark for each in formats.values())]))
        if len(said) > 8:
            said[7:] = [f"and the like in {counted(len(said) - 7, 'more column')}"]
        note = f"Read {printable(self.title)} with {'; '.join(said)}." if said else None
        return note, Notation(self.detected.encoding, formats)


def part_rows(width: int, times: int = 1) -> int:
    """Rows for one part: enough that folding it in outweighs merging its factor, whatever the width."""
    return max(times * PART_VALUES // max(width, 1), 4096, 4 * width)


def positions(header: Sequence[str | None], names: Iterable[str], title: str) -> list[int]:
    """Where each name is in a header. A repeated name is refused only here, when it is used."""
    places: dict[str | None, list[int]] = {}
    for position, known in enumerate(header):
        places.setdefault(known, []).append(position)
    for name in (names := list(names)):
        if name not in places:
            hint = suggestion(name, filter(None, places))
            raise DataError(f"There is no column {quoted(name)} in {printable(title)}. {hint}")
        if len(places[name]) > 1:
            raise DataError(
                f"The name {quoted(name)} is repeated in {printable(title)}, as columns {places[name][0] + 1} and "
                f"{places[name][1] + 1}, so it is not clear which is meant. Rename one of them."
            )
    return [places[name][0] for name in names]
