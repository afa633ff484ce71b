"""The one record of a visitor's analysis. The page shows it and edits it, and holds nothing of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import linbayes as lb
from linbayes.api.preview import Preview
from linbayes.web.choices import OF_THE_FIT, Choices
from linbayes.web.columns import suggested_formula

MOST_RUNS = 8
"""Each holds its draws in memory."""
_SHARED_COLUMNS = 0.8
"""A table that has this share of the last one's columns is taken for a version of it."""


@dataclass(eq=False)
class Run:
    """A fit on show or kept for comparison."""

    fit: lb.Fit
    choices: Choices | None = None
    """Those that made it, unless it is a saved fit."""
    files: tuple[Path, ...] = ()
    """The uploads that it comes from."""
    before: "Run | None" = None
    """The fit that it is a remedy for."""
    identifiers: Sequence[str] = ()
    """The columns that name its rows."""
    unused: Sequence[str] = ()
    """Typed priors that it had no coefficient for."""
    statements: str = ""
    """The Python that gives it, where that is more than a call of `fit`."""
    first_tab: str = ""
    """The tab that opens with it, if not the present one."""
    number: int = 0
    compared: bool = True
    shown: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    """For each tab that was opened, the Python and the arguments of `linbayes` that repeat what it showed."""

    @property
    def python(self) -> str:
        return self.statements or self.fit.code()["Python"].partition("\n\n")[2].rpartition("\nprint(")[0]


@dataclass
class Analysis:
    choices: Choices = field(default_factory=Choices)
    seen: Preview | None = None
    """The last reading of a file that went well. The choices are about its columns."""
    is_new_file: bool = False
    """Until it is known whether the file is a version of the last one."""
    shelved: dict[tuple[str, ...], Choices] = field(default_factory=dict)
    """The choices that went with other columns of this file, as on another sheet."""
    kept: list[str] = field(default_factory=list)
    """What was carried over to a new file, until the visitor has seen it."""
    runs: list[Run] = field(default_factory=list)
    new_rows: Path | None = None
    before_menu: tuple[str, str, str] = ("", "", "")
    """The builder's menu that was last moved, the formula that it wrote, and the one before it was first moved."""

    @property
    def title(self) -> str:
        """The name of its file, if that could be read."""
        file = self.choices.file or (self.latest and self.latest.files[0])
        return file.name if file and not self.is_new_file else ""

    @property
    def latest(self) -> Run | None:
        return self.runs[-1] if self.runs else None

    @property
    def is_stale(self) -> bool:
        made_by = self.latest and self.latest.choices
        return bool(made_by and made_by != self.choices.only(*OF_THE_FIT))

    @property
    def files(self) -> set[Path | None]:
        return {self.choices.file, self.new_rows, *(file for run in self.runs for file in run.files)}

    def open(self, file: Path) -> None:
        self.choices, self.is_new_file, self.shelved = replace(self.choices, file=file), True, {}

    def start_clean(self, file: Path | None) -> None:
        """Forget everything but the step."""
        vars(self).update(vars(Analysis(Choices(file).but(step=self.choices["step"]))))

    def is_related(self, seen: Preview | None) -> bool:
        """Whether a table is a version of the one that the choices are about."""
        if not (seen and self.seen):
            return False
        return len(self.seen.columns.keys() & seen.columns.keys()) >= _SHARED_COLUMNS * len(self.seen.columns)

    def follow(self, seen: Preview) -> None:
        """Take in a reading of the file. Choices never pass to unrelated columns."""
        if not self.is_related(seen):
            staying = self.choices.only("Reading").but(step=self.choices["step"])
            if self.is_new_file:
                self.start_clean(staying.file)
            elif self.seen:
                self.shelved[tuple(self.seen.columns)] = self.choices.without("Reading", "Page")
            other = self.shelved.get(tuple(seen.columns)) or Choices().but(formula=suggested_formula(seen))
            self.choices = Choices(staying.file, {**other.boxes, **staying.boxes}, other.cells)
        elif self.is_new_file:
            self.kept = self.choices.only(*OF_THE_FIT, "Results").in_words()
            self.kept += [f"New rows: {self.new_rows.name}"] if self.new_rows else []
        self.seen, self.is_new_file = seen, False

    def add(self, run: Run) -> None:
        """Show it, and keep the recent others that have the same file."""
        if not run.choices and len(run.files) == 1:
            self.start_clean(None)
        self.choices = self.choices.but(tab=run.first_tab or self.choices["tab"])
        run.number = self.latest.number + 1 if self.latest else 1
        others = (each for each in self.runs if (each.choices, each.files) != (run.choices, run.files))
        self.runs = [*(each for each in others if each.files[0] == run.files[0]), run][-MOST_RUNS:]
