"""Which rows are used: those that meet the subset, weigh something and are complete."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.core.wording import counted, listed, quoted
from linbayes.design.frame import Frame
from linbayes.design.steps import SUMMARIES, Constants, Step

_TOLERANT = ("is.na", "ifelse", *SUMMARIES)


@dataclass(frozen=True)
class Tally:
    """What became of the rows. Each is left out for one reason, but may be missing in several columns."""

    read: int = 0
    outside_subset: int = 0
    zero_weight: int = 0
    missing: int = 0
    missing_by_column: Mapping[str, int] = field(default_factory=dict)

    @property
    def used(self) -> int:
        """The number of rows that are left."""
        return self.read - self.outside_subset - self.zero_weight - self.missing

    def merge(self, other: "Tally") -> "Tally":
        """The tally of the rows of both."""
        return Tally(
            self.read + other.read,
            self.outside_subset + other.outside_subset,
            self.zero_weight + other.zero_weight,
            self.missing + other.missing,
            dict(Counter(self.missing_by_column) + Counter(other.missing_by_column)),
        )

    def require_rows(self) -> None:
        """Say why, if no row is left."""
        if self.used:
            return
        if not self.read:
            raise DataError("The data has no rows.")
        worst = sorted(self.missing_by_column.items(), key=lambda pair: -pair[1])
        gaps = listed((f"{count:,} in {quoted(name)}" for name, count in worst), most=5)
        reasons = {
            "outside the subset": self.outside_subset,
            "with a weight or count of 0": self.zero_weight,
            f"with a missing value ({gaps})": self.missing,
        }
        causes = listed(f"{count:,} {reason}" for reason, count in reasons.items() if count)
        raise DataError(f"No rows are left of the {counted(self.read, 'row')} read: {causes}.")


@dataclass(frozen=True)
class Sieve:
    """The rule for leaving rows out."""

    subset: Step | None = None
    weights: str | None = None
    counts: str | None = None
    required: tuple[str, ...] = ()
    """Columns in which a missing value always drops the row."""
    choices: tuple[Step, ...] = ()
    """Uses of ifelse(), which drop a row only if the outcome that it takes is missing."""
    constants: Constants = field(default_factory=dict)
    """What the subset has learned, from all rows."""
    usual_weight: float | None = None
    """The weight of a row that gives none. `None` drops such a row."""

    def needing(self, steps: Iterable[Step]) -> "Sieve":
        """The same, but for rows in which the steps have values, and only those steps."""
        parts = [part for step in steps for part in step.walk(_TOLERANT)]
        required = dict.fromkeys(part.setting for part in parts if part.operation == "column")
        choices = {part.text: part for part in parts if part.operation == "ifelse"}
        return replace(self, required=tuple(required), choices=tuple(choices.values()))

    def apply(self, frame: Frame, trusted: frozenset[str] = frozenset()) -> tuple[Frame, Tally]:
        """Narrow the frame of a whole batch. The `trusted` columns are taken to be complete."""
        read = frame.size
        outside = zero = 0
        gaps: dict[str, int] = {}
        if self.subset:
            everything = Frame(frame.batch, frame.columns, self.constants)
            met = everything.numbers(self.subset)
            undecided = everything.narrowed(np.isnan(met))
            unknown = _count_gaps(undecided, self.subset.columns(SUMMARIES), (), gaps)
            frame = frame.narrowed(met == 1)
            outside = read - frame.size - int(np.count_nonzero(unknown))
        for name in filter(None, (self.weights, self.counts)):
            before = frame.size
            frame = frame.narrowed(frame.column(name) != 0)
            zero += before - frame.size
        required = [name for name in self.required if name not in trusted]
        amounts = (None if self.usual_weight else self.weights, self.counts)
        required += [name for name in dict.fromkeys(amounts) if name and name not in required]
        if required or self.choices:
            frame = frame.narrowed(~_count_gaps(frame, required, self.choices, gaps))
        return frame, Tally(read, outside, zero, read - outside - zero - frame.size, gaps)

    def weights_of(self, frame: Frame) -> FloatArray | None:
        """The checked weights of the rows that it let through."""
        return _checked(frame, self.weights, "weight", self.usual_weight) if self.weights else None

    def counts_of(self, frame: Frame) -> FloatArray | None:
        """The checked counts of the rows that it let through."""
        return _checked(frame, self.counts, "count") if self.counts else None


def _count_gaps(
    frame: Frame, columns: Iterable[str], choices: Iterable[Step], counts: dict[str, int]
) -> np.ndarray:
    """Mark the incomplete rows, and add each cause to `counts`."""
    incomplete = np.zeros(frame.size, dtype=bool)
    for cause in (*columns, *choices):
        gaps = frame.gaps(cause) if isinstance(cause, str) else frame.absent(cause)
        if count := int(np.count_nonzero(gaps)):
            name = cause if isinstance(cause, str) else cause.text
            counts[name] = counts.get(name, 0) + count
            incomplete |= gaps
    return incomplete


def _checked(frame: Frame, name: str, role: str, usual: float | None = None) -> FloatArray:
    values = np.array(frame.column(name))
    if usual:
        values[np.isnan(values)] = usual
    if role == "weight":
        fine = (values > 0) & (values < 1e100)
        advice = "A weight must be 0 or more, and below 1e100."
    else:
        fine = (values > 0) & (values < 1e15) & (values == np.floor(values))
        advice = "A count must be a whole number from 0 to 1e15. Known precisions are given as weights."
    if not fine.all():
        row = int(fine.argmin())
        raise frame.error(row, f"The {role} {quoted(name)} is {values[row]:.15g}", advice)
    return values
