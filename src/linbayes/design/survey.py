"""Passes over the data that learn constants and find levels. What a batch gives is small, and merges."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from linbayes.core.errors import DataError, FormulaError
from linbayes.core.threads import single_threaded_blas
from linbayes.core.wording import counted, quoted, suggestion
from linbayes.design.batch_view import BatchView, naming_rows
from linbayes.design.binding import Schema, require_exact_comparisons
from linbayes.design.distribution import Distribution
from linbayes.design.groupings import BatchGroups, GroupCollector, Grouping
from linbayes.design.labels import occurring
from linbayes.design.levels import ordered_levels, require_factor_like, settle_levels
from linbayes.design.row_filter import RowCounts, RowFilter
from linbayes.design.splines import learn_smooth
from linbayes.design.steps import Constants, Step
from linbayes.design.tally import Tally
from linbayes.design.variables import Variable
from linbayes.tables.batch import Batch, ColumnSource, Scan

Levels = dict[str, tuple[str, ...]]
"""The levels of each factor and of its parts, by their text, with the reference first."""


@dataclass
class SurveyTotals:
    row_counts: RowCounts
    observations: float
    distributions: list[Any]
    """For each step a `Distribution` or a `Tally`, or `None` if it has no values."""
    levels: dict[str, set[str]]
    """Those that occur, by the text of a factor's step or of a part of it."""
    groups: Sequence[BatchGroups] = ()

    def absorb(self, other: "SurveyTotals") -> None:
        self.row_counts = self.row_counts.merge(other.row_counts)
        self.observations += other.observations
        pairs = zip(self.distributions, other.distributions, strict=True)
        self.distributions = [
            ours.merge(theirs) if ours and theirs else ours or theirs for ours, theirs in pairs
        ]
        for text, more in other.levels.items():
            self.levels.setdefault(text, set()).update(more)


@dataclass(frozen=True)
class Survey:
    """The work of one pass."""

    columns: Schema
    row_filter: RowFilter
    constants: Constants
    steps: Sequence[Step]
    factors: Sequence[Variable] = ()
    groupings: Sequence[Grouping] = ()
    bins: Tally | None = None
    """The only values to tally, in a pass that narrows quantiles down."""

    def __call__(self, batch: Batch) -> SurveyTotals:
        with naming_rows(batch):
            view, row_counts = self.row_filter.apply(BatchView(batch, self.columns, self.constants))
            counts = self.row_filter.counts_of(view)
            observations = view.size if counts is None else float(counts.sum())
            distributions = [self._distribution(view, step) for step in self.steps]
            levels = {
                part.text: occurring(view.labels(part)) for each in self.factors for part in each.factor_parts
            }
            groups = [each.groups_in(view) for each in self.groupings]
        return SurveyTotals(row_counts, observations, distributions, levels, groups)

    def _distribution(self, view: BatchView, step: Step) -> Distribution | Tally | None:
        operand = step.operands[0]
        if step.operation == "quantile" and step.setting.among:
            view, _ = RowFilter(counts=self.row_filter.counts).apply(
                BatchView(view.batch, self.columns, self.constants)
            )
            values, among = view.numbers(operand), step.setting.among
            view = view.narrowed((min(among) <= values) & (values <= max(among)))
        view = view.narrowed(~view.absent(operand))
        if self.bins:
            view = view.narrowed(self.bins.holds(view.numbers(operand)))
        if not view.size:
            return None
        values, counts = view.finite(operand), self.row_filter.counts_of(view)
        if step.operation in ("quantile", "s"):
            return Tally.of(values, counts)
        return Distribution.of(values, counts, step.setting if step.operation == "poly" else 1)

    def recount(self, step: Step, column_source: ColumnSource, scan: Scan, bins: Tally) -> Tally:
        """A further pass for a step's values in these bins."""
        return replace(self, steps=[step], factors=[], bins=bins).run(column_source, scan).distributions[0]

    def run(
        self, column_source: ColumnSource, scan: Scan, collectors: Sequence[GroupCollector] = ()
    ) -> SurveyTotals:
        found = SurveyTotals(RowCounts(), 0, [None] * len(self.steps), {})
        for more in scan(column_source, replace(self, groupings=[each.known for each in collectors])):
            for collector, seen in zip(collectors, more.groups, strict=True):
                collector.add(seen)
            found.absorb(more)
            for factor in self.factors:
                count = len(found.levels[factor.step.text])
                require_factor_like(factor, count, found.observations, final=False)
        found.row_counts.require_rows()
        return found


def learn(
    steps: Sequence[Step],
    factors: Sequence[Variable],
    row_filter: RowFilter,
    column_source: ColumnSource,
    scan: Scan,
    collectors: Sequence[GroupCollector] = (),
) -> tuple[Constants, Levels]:
    """Learn over the rows that the filter lets through, in one pass for each depth of nesting.

    The first pass also shows each collector its groups.
    """
    columns = column_source.columns
    require_exact_comparisons(steps, columns)
    constants: dict[str, tuple[float, ...]] = {}
    levels: Levels = {}
    while True:
        waiting = {part.text: part for step in steps if step.operands for part in step.unlearned(constants)}
        ready = [step for step in waiting.values() if not step.operands[0].unlearned(constants)]
        open_factors = [f for f in factors if f.text not in levels and not f.step.unlearned(constants)]
        if not ready and not open_factors and not collectors:
            return constants, levels
        survey = Survey(columns, row_filter, dict(constants), ready, open_factors)
        found = survey.run(column_source, scan, collectors)
        collectors = ()
        with found.row_counts.blaming_missing_values():
            for step, distribution in zip(ready, found.distributions, strict=True):
                if distribution and step.operation == "quantile":
                    recount = partial(survey.recount, step, column_source, scan)
                    constants[step.text] = distribution.quantiles(step.setting.probabilities, recount)
                else:
                    constants[step.text] = constants_of(step, distribution)
            for factor in open_factors:
                whole, *parts = factor.factor_parts
                in_order = partial(ordered_levels, seen=found.levels, columns=columns, constants=constants)
                levels |= {part.text: tuple(in_order(part)) for part in parts}
                levels[factor.text] = settle_levels(factor, in_order(whole), found.observations, columns)


def learn_subset(row_filter: RowFilter, column_source: ColumnSource, scan: Scan) -> RowFilter:
    """The filter with the constants of a subset such as `x > mean(x)`, which come from all rows."""
    if row_filter.subset is None:
        return row_filter
    constants, _ = learn([row_filter.subset], [], RowFilter(counts=row_filter.counts), column_source, scan)
    for step in row_filter.subset.walk():
        if step.operation == "in" and (step.operands[0].operation, step.operands[0].kind) == (
            "column",
            "text",
        ):
            _require_levels(step.operands[0], step.setting[0], column_source, scan)
    return replace(row_filter, constants=constants)


def _require_levels(column: Step, wanted: frozenset[str], column_source: ColumnSource, scan: Scan) -> None:
    """Refuse a subset that names a level which no row has. The pass ends as soon as all have been seen."""
    info = column_source.columns[column.setting]
    wanted -= {*info.value_labels, *(info.level_order or ())}  # A level that the source declares is no slip.
    seen: set[str] = set()
    for levels in scan(column_source, partial(_levels_in, column, column_source.columns)):
        if wanted <= (seen := seen | levels):
            return
    if seen:
        level = min(wanted - seen)
        raise FormulaError(
            f"In the subset, {quoted(column.title)} has no level {quoted(level)}. {suggestion(level, sorted(seen))}"
        )


def _levels_in(column: Step, columns: Schema, batch: Batch) -> set[str]:
    with naming_rows(batch):
        return occurring(BatchView(batch, columns, {}).labels(column))


def constants_of(step: Step, values: Distribution | Tally | None) -> tuple[float, ...]:
    """What a step learns from its operand's values."""
    operand = step.operands[0].title
    if values is None:
        raise DataError(f"{step.title} cannot be worked out: {operand} has no value that it can use.")
    if isinstance(values, Tally):
        if len(values.keys) < 2:
            raise DataError(f"{step.title} has no curve to fit: {operand} is the same in every row used.")
        with single_threaded_blas():
            return learn_smooth(values, step.setting)
    if step.operation == "poly":
        if (constants := values.polynomials()) is None:
            raise DataError(
                f"{step.title} needs more than {counted(step.setting, 'different value')} of {operand} "
                f"in the rows used, and there are {len(values.nodes)}. Lower the degree."
            )
        return constants
    if step.operation == "scale":
        center, scale = step.setting
        centre = values.mean if center is True else float(center)
        if isinstance(scale, bool):
            scale = values.spread(None if center is True else centre) if scale else 1.0
        if scale == 0:
            raise DataError(f"{step.title} would divide by 0. Does {operand} vary in the rows used?")
        return centre, scale
    sd = values.spread()
    summaries = {"mean": values.mean, "sd": sd, "var": sd * sd, "min": values.low, "max": values.high}
    return (summaries[step.operation],)
