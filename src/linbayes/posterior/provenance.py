"""Where a fit's rows came from, and what became of them."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from linbayes.core.errors import DataError
from linbayes.core.files import Fingerprint
from linbayes.core.findings import Finding
from linbayes.core.notation import Notation
from linbayes.core.wording import counted, printable, quoted
from linbayes.design.row_filter import RowCounts
from linbayes.model.data import DataSummary
from linbayes.tables.batch import Table


@dataclass(frozen=True)
class Source:
    """The data of a fit, or of one of its updates."""

    title: str
    in_memory: bool
    files: tuple[Fingerprint, ...]
    digest: str | None
    """Of its rows' sums and products, which are the same in any format and order."""

    @classmethod
    def of(cls, table: Table, data: DataSummary) -> "Source":
        files = tuple(Fingerprint.of(path) for path in table.paths if path.is_file())
        return cls(table.title, table.detected.format == "memory", files, digest_of(data))


def digest_of(data: DataSummary) -> str:
    r = data.factor.about(np.zeros(len(data.factor.shift)))
    sums = " ".join(f"{value + 0.0:.8g}" for value in (r[:, [0, -1]].T @ r).ravel().tolist())
    return hashlib.sha256(sums.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Provenance:
    """The first source was fitted, and the others are updates."""

    sources: tuple[Source, ...]
    row_counts: RowCounts
    note: str | None
    """How the last file was read, where that was not plain."""
    notation: Notation | None
    """How the values in the first were written."""
    precision: float = 1e-12
    """How closely the same rows, read again, give the same values."""
    kept_constants: str | None = None
    """Why an update could not learn the formula's constants again."""
    residuals: tuple[tuple[float, float], ...] = ()
    """The nodes and weights of a Gauss rule for the standardized residuals, once smearing has needed them."""

    @property
    def files(self) -> list[Fingerprint]:
        return [file for source in self.sources for file in source.files]

    def require_new(self, paths: Sequence[Path]) -> None:
        """Refuse files whose rows are in the fit already, under whatever name."""
        for path, file in product(paths, self.files):
            if file.size and path.is_file() and file == Fingerprint.of(path, file.size):
                same = "" if path.name == file.name else f" as {quoted(file.name)}"
                which = "The rows" if path.stat().st_size == file.size else "The first rows"
                raise DataError(
                    f"{which} of {quoted(path.name)} are in the fit already{same}, and would count twice. "
                    "Update with the new rows alone, or fit all the rows afresh."
                )

    def findings(self) -> Iterator[Finding]:
        row_counts = self.row_counts
        if row_counts.missing or row_counts.zero_weight:
            yield Finding(
                "rows_dropped", f"Left out of the {counted(row_counts.read, 'row')}: {row_counts.reasons()}."
            )
        if self.kept_constants:
            yield Finding(
                "constants_kept",
                f"{self.kept_constants} So do any others. The posterior is right for the columns as they were "
                "first made, but one fit of all the rows would make them otherwise, and give other coefficients.",
            )
        for place, source in enumerate(self.sources):
            if any(_alike(source, earlier) for earlier in self.sources[:place]):
                yield Finding(
                    "added_again",
                    f"The rows of {printable(source.title)} seem to have been in the fit before they were added. "
                    "If so they count more than once, and the intervals are too narrow.",
                    serious=True,
                )


def _alike(one: Source, other: Source) -> bool:
    if one.digest and other.digest:
        return one.digest == other.digest
    return one.title == other.title and not one.in_memory
