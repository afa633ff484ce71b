"""What a source as a whole, and a fit's earlier file, say about the way cells are written."""

from dataclasses import dataclass
from functools import cached_property

from linbayes.core.notation import ColumnFormat
from linbayes.request.reading import Reading
from linbayes.tables.cells.numbers import MISSING, parse_number


@dataclass(frozen=True)
class Conventions:
    reading: Reading
    typed: bool = False
    """The source stores types, so its text is meant as text unless it plainly is not."""
    shown: str | None = None
    """The decimal mark that the source's first rows show."""
    points_may_group: bool = False
    """Semicolons or decimal commas suggest that 1.234 may mean 1234."""
    commas_separate: bool = False
    marks_text: bool = False
    """The source sets text apart from numbers, by quotes or by a cell's type, so that "1.10" may be a code."""

    def earlier(self, name: str) -> ColumnFormat | None:
        """A column's format in the file that was fitted, where its name may be in another letter case."""
        return self._earlier.get(name) or self._earlier.get(name.casefold())

    @property
    def first_release(self) -> bool:
        return bool(self.reading.earlier and self.reading.earlier.first_release)

    @cached_property
    def _earlier(self) -> dict[str, ColumnFormat]:
        columns = self.reading.earlier.columns if self.reading.earlier else {}
        return {name.casefold(): form for name, form in columns.items()} | dict(columns)

    @cached_property
    def _earlier_marks(self) -> set[str]:
        return {form.decimal for form in self._earlier.values() if form.decimal}

    @cached_property
    def decimal(self) -> str | None:
        """The mark that the source shows, or else that of the fit's file, unless the two seem to differ."""
        marks = self._earlier_marks
        agreed = len(marks) == 1 and not ("," in marks and self.commas_separate)
        return self.shown or (min(marks) if agreed else None)

    @property
    def plain_mark(self) -> str | None:
        """The decimal mark of numbers with no grouping, or `None` if a number such as 1.234 is ambiguous."""
        in_doubt = self.points_may_group or "," in self._earlier_marks
        return self.reading.decimal or self.decimal or (None if in_doubt else ".")

    @cached_property
    def missing(self) -> frozenset[str]:
        return MISSING.union(self.reading.missing)

    @cached_property
    def missing_text(self) -> frozenset[str]:
        """A source with types has a missing value of its own, so there "NA" is a level like any other."""
        return frozenset(("", *self.reading.missing)) if self.typed else self.missing

    @cached_property
    def missing_numbers(self) -> list[float]:
        """The user's codes as numbers, so that -99 also matches -99.0."""
        marks = self.reading.decimal or ".,"
        values = ([parse_number(code, mark) for mark in marks] for code in self.reading.missing)
        return [known[0] for readings in values if (known := [v for v in readings if v is not None])]
