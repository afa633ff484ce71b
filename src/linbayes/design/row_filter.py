"""Which rows are used: those that meet the subset, weigh something and are complete."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError, LinbayesError
from linbayes.core.wording import counted, listed, quoted
from linbayes.design.batch_view import BatchView
from linbayes.design.steps import SUMMARIES, Constants, Step

_CHOICES = ("ifelse", "cut")
_TOLERANT = ("is.na", "addNA", *_CHOICES, *SUMMARIES)
NAMED_LEVELS = 5


@dataclass(frozen=True)
class RowCounts:
    """What became of the rows. Each is left out for one reason, but may be missing in several columns."""

    read: int = 0
    outside_subset: int = 0
    zero_weight: int = 0
    missing: int = 0
    missing_by_column: Mapping[str, int] = field(default_factory=dict)
    new_level: int = 0
    """The new rows that have a level which the fit never saw."""
    new_levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The first of those levels by factor: one more than `NAMED_LEVELS` shows that there are others."""
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict, compare=False)
    """The least and greatest value of each numeric covariate in the fitted rows."""

    @property
    def used(self) -> int:
        """The number of rows that are left."""
        return self.read - self.outside_subset - self.zero_weight - self.missing - self.new_level

    def merge(self, other: "RowCounts") -> "RowCounts":
        """The tally of the rows of both."""
        levels = dict(self.new_levels)
        for factor, more in other.new_levels.items():
            levels[factor] = list(dict.fromkeys([*levels.get(factor, ()), *more]))[: NAMED_LEVELS + 1]
        ranges = {
            name: (min(low, other.ranges[name][0]), max(high, other.ranges[name][1]))
            for name, (low, high) in self.ranges.items()
            if name in other.ranges
        }
        return RowCounts(
            self.read + other.read,
            self.outside_subset + other.outside_subset,
            self.zero_weight + other.zero_weight,
            self.missing + other.missing,
            dict(Counter(self.missing_by_column) + Counter(other.missing_by_column)),
            self.new_level + other.new_level,
            levels,
            ranges if self.used and other.used else self.ranges or other.ranges,
        )

    def reasons(self) -> str:
        """Why rows were left out, such as "3 with a missing value (2 in 'Age' and 1 in 'Goals')"."""
        columns = list(self.missing_by_column)
        gaps = quoted(columns[0]) if len(columns) == 1 else f"value ({self._gaps()})"
        unseen = []
        for factor, levels in self.new_levels.items():
            names = [*map(quoted, levels[:NAMED_LEVELS]), *["others"] * (len(levels) > NAMED_LEVELS)]
            unseen.append(f"{listed(names)} of {quoted(factor)}")
        reasons = {
            "outside the subset": self.outside_subset,
            "with a weight or count of 0": self.zero_weight,
            f"with a missing {gaps}": self.missing,
            f"with a level that the fit never saw ({'; '.join(unseen[:8])})": self.new_level,
        }
        return listed(f"{count:,} {reason}" for reason, count in reasons.items() if count)

    def _gaps(self) -> str:
        worst = Counter(self.missing_by_column).most_common()
        return listed(f"{count:,} in {quoted(name)}" for name, count in worst)

    @contextmanager
    def blaming_missing_values(self) -> Iterator[None]:
        """If they removed most rows, that is the likely cause of any error in the rest, and so is said first."""
        try:
            yield
        except LinbayesError as error:
            if self.missing > self.used:
                error.args = (
                    f"Missing values leave only {self.used:,} of {self.used + self.missing:,} rows: "
                    f"{self._gaps()}. Leave such a column out, or for a factor write addNA(g) to make "
                    f"missing a level.\n{error}",
                )
            raise

    def require_rows(self) -> None:
        """Say why, if no row is left."""
        if not self.read:
            raise DataError("The data has no rows.")
        if not self.used:
            raise DataError(f"No rows are left of the {counted(self.read, 'row')} read: {self.reasons()}.")


@dataclass(frozen=True)
class RowFilter:
    """The rule for leaving rows out."""

    subset: Step | None = None
    weights: str | None = None
    counts: str | None = None
    required: tuple[str, ...] = ()
    """Columns in which a missing value always drops the row."""
    choices: tuple[Step, ...] = ()
    """Uses of ifelse() and cut(), which drop a row if their own value is missing."""
    constants: Constants = field(default_factory=dict)
    """What the subset has learned, from all rows."""
    weights_optional: bool = False
    """Whether a weight that is missing or 0 comes back as NaN, where it would drop the row."""

    def needing(self, steps: Iterable[Step]) -> "RowFilter":
        """A copy that keeps the rows in which these steps have values, whatever it required before."""
        parts = [part for step in steps for part in step.walk(_TOLERANT)]
        required = dict.fromkeys(part.setting for part in parts if part.operation == "column")
        choices = {part.text: part for part in parts if part.operation in _CHOICES}
        return replace(self, required=tuple(required), choices=tuple(choices.values()))

    def apply(self, view: BatchView, trusted: frozenset[str] = frozenset()) -> tuple[BatchView, RowCounts]:
        """Narrow the view of a whole batch. The `trusted` columns are taken to be complete."""
        read = view.size
        outside = zero = 0
        gaps: dict[str, int] = {}
        if self.subset:
            everything = BatchView(view.batch, view.columns, self.constants)
            met = everything.numbers(self.subset)
            undecided = everything.narrowed(np.isnan(met))
            unknown = _count_gaps(undecided, self.subset.columns(SUMMARIES), (), gaps)
            view = view.narrowed(met == 1)
            outside = read - view.size - int(np.count_nonzero(unknown))
        amounts = [name for name in (None if self.weights_optional else self.weights, self.counts) if name]
        for name in amounts:
            before = view.size
            view = view.narrowed(view.column(name) != 0)
            zero += before - view.size
        required = dict.fromkeys([name for name in self.required if name not in trusted] + amounts)
        if required or self.choices:
            incomplete = _count_gaps(view, required, self.choices, gaps)
            if incomplete.any():  # No later check sees these rows, so their other gaps are counted now.
                others = [name for name in self.required if name not in required]
                view = view.narrowed(~(incomplete | _count_gaps(view, others, (), gaps)))
        return view, RowCounts(read, outside, zero, read - outside - zero - view.size, gaps)

    def weights_of(self, view: BatchView) -> FloatArray | None:
        """The checked weights of the rows that are kept."""
        return _checked(view, self.weights, "weight", self.weights_optional) if self.weights else None

    def counts_of(self, view: BatchView) -> FloatArray | None:
        """The checked counts of the rows that are kept."""
        return _checked(view, self.counts, "count") if self.counts else None


def _count_gaps(
    view: BatchView, columns: Iterable[str], choices: Iterable[Step], counts: dict[str, int]
) -> np.ndarray:
    """Mark the incomplete rows, and add each cause to `counts`."""
    incomplete = np.zeros(view.size, dtype=bool)
    in_columns = ((name, view.gaps(name)) for name in columns)
    for name, gaps in chain(in_columns, ((step.text, view.absent(step)) for step in choices)):
        if count := int(np.count_nonzero(gaps)):
            counts[name] = counts.get(name, 0) + count
            incomplete |= gaps
    return incomplete


def _checked(view: BatchView, name: str, role: str, optional: bool = False) -> FloatArray:
    values = np.array(view.column(name))
    if optional:
        values[values == 0] = np.nan
    if role == "weight":
        fine = np.isnan(values) | (values > 0) & (values < 1e100)
        advice = "A weight must be 0 or more, and below 1e100."
    else:
        fine = (values > 0) & (values < 1e15) & (values == np.floor(values))
        advice = "A count must be a whole number from 0 to 1e15. Known precisions are given as weights."
    if not fine.all():
        row = int(fine.argmin())
        raise view.error(row, f"The {role} {quoted(name)} is {values[row]:.15g}", advice)
    return values
