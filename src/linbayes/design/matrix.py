"""Filling the design matrix for the rows of one batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import islice, product

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.core.columns import Columns, taken
from linbayes.core.wording import listed, quoted, suggestion
from linbayes.design.bases import basis_columns
from linbayes.design.batch_view import BatchView, RowError, is_surely_finite, naming_rows
from linbayes.design.bound_formula import BoundFormula
from linbayes.design.groupings import Grouping
from linbayes.design.labels import recode
from linbayes.design.layout import SET_ASIDE, DesignLayout, TermColumns
from linbayes.design.levels import level_names
from linbayes.design.row_filter import NAMED_LEVELS, RowCounts, RowFilter
from linbayes.design.steps import LARGEST, SUMMARIES, Constants, Step
from linbayes.tables.batch import Batch, Labels


@dataclass(frozen=True)
class DesignRows:
    """The rows of one batch that are used."""

    matrix: FloatArray
    """[1 | X without its intercept | y - offset], fresh and in Fortran order. New rows have no y."""
    kept: IntArray | None
    """Their places in the batch; `None` for all."""
    weights: FloatArray | None
    counts: FloatArray | None
    offset: FloatArray | None
    row_counts: RowCounts
    side: Mapping[str, np.ndarray] = field(default_factory=dict)
    """By a grouping's name, each row's group or -1. By a side matrix's key, its columns."""
    ranges: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    """The least and greatest value of some columns of the matrix as it was built, by position."""

    @property
    def response(self) -> FloatArray:
        """y with its offset, as a new array."""
        return self.matrix[:, -1] + (0.0 if self.offset is None else self.offset)

    @property
    def numbers(self) -> IntArray:
        """Each row's number in its batch, from 1."""
        return np.arange(1, len(self.matrix) + 1) if self.kept is None else self.kept + 1

    @property
    def precisions(self) -> FloatArray | float:
        """The weights, which are 1 unless given."""
        return 1.0 if self.weights is None else self.weights

    def at(self, chosen: IntArray | slice) -> "DesignRows":
        """The rows at these places in the matrix."""
        more = {name: getattr(self, name) for name in ("kept", "weights", "counts", "offset")}
        more = {name: values[chosen] for name, values in more.items() if values is not None}
        if self.kept is None:
            more["kept"] = (
                np.arange(*chosen.indices(len(self.matrix))) if isinstance(chosen, slice) else chosen
            )
        return replace(
            self, matrix=self.matrix[chosen], side=taken(dict(self.side), chosen), ranges={}, **more
        )

    def as_columns(self) -> Columns:
        """All that a model needs of them, in a form that can be joined and sorted."""
        weights = self.precisions * np.ones(len(self.matrix))
        columns = {"matrix": self.matrix, "weight": weights} | {f"side {k}": v for k, v in self.side.items()}
        return columns if self.offset is None else columns | {"offset": self.offset}

    @classmethod
    def from_columns(cls, columns: Columns) -> "DesignRows":
        side = {name[5:]: values for name, values in columns.items() if name.startswith("side ")}
        return cls(columns["matrix"], None, columns["weight"], None, columns.get("offset"), RowCounts(), side)


@dataclass(frozen=True)
class Builder:
    """Builds rows with one filter, and with the response or without."""

    bound_formula: BoundFormula
    layout: DesignLayout
    constants: Constants
    levels: Sequence[tuple[str, ...]]
    """For each variable; empty unless it is a factor."""
    row_filter: RowFilter
    response: Step | None
    sides: Mapping[str, "Builder"]
    groupings: Mapping[str, Grouping]

    def __call__(self, batch: Batch) -> DesignRows:
        whole = BatchView(batch, self.bound_formula.columns, self.constants)
        with naming_rows(batch):
            # A column that is copied as it stands is checked in the copy, while that is still in the cache.
            # Only if something is amiss are its gaps looked for.
            try:
                return self._rows(*self.row_filter.apply(whole, self._copied))
            except RowError:
                sifted = self.row_filter.apply(whole)
                return self._rows(*(sifted if self.response else self._without_new_levels(*sifted)))

    @cached_property
    def _copied(self) -> frozenset[str]:
        alone = [self.bound_formula.variables[term[0]] for term in self.bound_formula.terms if len(term) == 1]
        steps = [*(variable.step for variable in alone if not variable.is_factor), self.response]
        return frozenset(step.setting for step in steps if step and step.operation == "column")

    @cached_property
    def _numeric(self) -> list[str]:
        """The columns of numbers that are used as such."""
        steps = [variable.step for variable in self.bound_formula.variables if not variable.is_factor]
        names = dict.fromkeys(name for step in steps for name in step.columns(SUMMARIES))
        return [name for name in names if self.bound_formula.columns[name].kind == "number"]

    @cached_property
    def _codes(self) -> list[dict[str, int]]:
        return [{level: code for code, level in enumerate(levels)} for levels in self.levels]

    def _rows(self, view: BatchView, row_counts: RowCounts) -> DesignRows:
        weights, counts = self.row_filter.weights_of(view), self.row_filter.counts_of(view)
        shape = view.size, 1 + len(self.layout.slopes) + (self.response is not None)
        matrix = (np.zeros if any(self.levels) else np.empty)(shape, order="F")
        matrix[:, 0] = 1.0
        offset = None
        for step in self.bound_formula.offsets:
            offset = view.finite(step) + (0.0 if offset is None else offset)
        if self.response:
            _write(view, self.response, matrix[:, -1])
            if offset is not None:
                matrix[:, -1] -= offset
        worked_out: dict[int, list[FloatArray]] = {}
        ranges, copied = {}, {}
        for block in self.layout.blocks:
            first = block.variables[0]
            variable = self.bound_formula.variables[first]
            if len(block.variables) == 1 and not variable.is_factor and not variable.is_basis:
                worked_out[first] = [target := matrix[:, 1 + block.start]]
                ranges[1 + block.start] = _write(view, variable.step, target)
                if variable.step.operation == "column":
                    copied[variable.step.setting] = ranges[1 + block.start]
                continue
            for member in block.variables:
                if member not in worked_out:
                    worked_out[member] = self._work_out(view, member)
            self._fill(view, block, worked_out, matrix)
        if self.response and view.size:
            by_name = {name: copied.get(name) or _range(view.column(name)) for name in self._numeric}
            row_counts = replace(row_counts, ranges=by_name)
        side: dict[str, np.ndarray] = {name: each.codes(view) for name, each in self.groupings.items()}
        for each in self.absorbed_in(view):
            if side[each.name].min(initial=0) < 0:
                row = int(side[each.name].argmin())
                (level,) = each.labels_in(view.narrowed(np.arange(view.size) == row), 1)
                trouble = f"{quoted(each.name)} has the new level {quoted(level)}"
                raise view.error(
                    row, trouble, "A fixed effect is known only for the levels that were fitted."
                )
        if aside := self.layout.set_aside:
            side[SET_ASIDE] = self._level_codes(view, aside.variables[0])
        for key, builder in self.sides.items():
            side[key] = builder._rows(view, row_counts).matrix[
                :, int(not builder.bound_formula.has_intercept) :
            ]
        return DesignRows(matrix, view.kept, weights, counts, offset, row_counts, side, ranges)

    def absorbed_in(self, view: BatchView) -> list[Grouping]:
        """The absorbed factors, unless the rows lack some of their columns and so stand for the average."""
        absorbed = [self.groupings[name] for name in self.bound_formula.absorbed]
        return absorbed if all(view.has(name) for each in absorbed for name in each.columns) else []

    def _work_out(self, view: BatchView, place: int) -> list[np.ndarray]:
        """A variable's columns, or for a factor the code of each row's level."""
        variable = self.bound_formula.variables[place]
        step = variable.step
        if variable.is_factor:
            return [self._level_codes(view, place)]
        if not variable.is_basis:
            return [view.finite(step)]
        columns = basis_columns(step, view.finite(step.operands[0]), self.constants)
        view.require_finite(step, columns[-1])
        return columns

    def _level_codes(self, view: BatchView, place: int) -> IntArray:
        variable = self.bound_formula.variables[place]
        labels, codes = self._looked_up(view, place)
        if not view.size or codes.min() >= 0:
            return codes
        row = int(codes.argmin())
        if labels.codes[row] < 0:
            raise view.error(row, f"{variable.step.title} is undefined", "Leave the row out with a subset.")
        level = labels.levels[labels.codes[row]]
        names = level_names(variable, self.levels[place], view.columns)
        advice = f"The fit knows only {listed(map(quoted, names), most=15)}."
        if len(names) > 15 and (nearest := suggestion(level, names)).endswith("?"):
            advice += f" {nearest}"
        advice += " To add a level, fit all the rows together."
        raise view.error(row, f"{quoted(variable.label)} has the new level {quoted(level)}", advice)

    def _looked_up(self, view: BatchView, place: int) -> tuple[Labels, IntArray]:
        """A factor's values, and their places among the fitted levels, with -1 for a new one."""
        known = self._codes[place]
        labels = view.matched(self.bound_formula.variables[place].step, known)
        return labels, recode(labels, (known.get(level, -1) for level in labels.levels), -1)

    def _without_new_levels(self, view: BatchView, row_counts: RowCounts) -> tuple[BatchView, RowCounts]:
        left_out = np.zeros(view.size, dtype=bool)
        builders = self, *self.sides.values()
        for builder, place, variable in (
            (b, *v) for b in builders for v in enumerate(b.bound_formula.variables)
        ):
            if variable.is_factor:
                labels, codes = builder._looked_up(view, place)
                if (is_new := (codes < 0) & (labels.codes >= 0)).any():
                    first = islice(dict.fromkeys(labels.codes[is_new].tolist()), NAMED_LEVELS + 1)
                    row_counts = row_counts.merge(
                        RowCounts(new_levels={variable.label: [labels.levels[c] for c in first]})
                    )
                    left_out |= is_new
        for each in self.absorbed_in(view):
            if (is_new := each.codes(view) < 0).any():
                names = each.labels_in(view.narrowed(is_new), NAMED_LEVELS + 1)
                row_counts = row_counts.merge(RowCounts(new_levels={each.name: names}))
                left_out |= is_new
        return view.narrowed(~left_out), replace(row_counts, new_level=int(left_out.sum()))

    def _fill(
        self, view: BatchView, block: TermColumns, worked_out: dict[int, list[np.ndarray]], matrix: FloatArray
    ) -> None:
        """A row is 0 in all cells of the term's factors but its own, so only that one is written."""
        cell: np.ndarray | None = None
        numeric: list[list[tuple[int, FloatArray]]] = []
        stride = 1
        for place, skipped, width in zip(block.variables, block.skipped, block.widths, strict=True):
            if self.levels[place]:
                # A reference level takes the sum below 0, whatever the other factors add.
                shifts = [*[-block.width] * skipped, *range(0, width * stride, stride)]
                shift = np.array(shifts)[worked_out[place][0]]
                cell = shift if cell is None else cell + shift
            else:
                numeric.append([(k * stride, column) for k, column in enumerate(worked_out[place][skipped:])])
            stride *= width
        if cell is not None:
            rows = np.flatnonzero(cell >= 0)
            places = cell[rows] * view.size + rows
        for factors in product(*numeric):
            column = 1 + block.start + sum(shift for shift, _ in factors)
            values = reduce(np.multiply, (values for _, values in factors)) if factors else None
            if values is not None and len(factors) > 1:
                _require_modest(view, values, self.layout.slopes[column - 1])
            if cell is None:
                matrix[:, column] = values
            else:
                matrix[:, column:].ravel(order="F")[places] = 1.0 if values is None else values[rows]


def _range(values: FloatArray) -> tuple[float, float]:
    """Without the missing values, and within what JSON can hold."""
    low, high = np.fmin.reduce(values, initial=LARGEST), np.fmax.reduce(values, initial=-LARGEST)
    return max(float(low), -LARGEST), min(float(high), LARGEST)


def _write(view: BatchView, step: Step, target: FloatArray) -> tuple[float, float]:
    """Fill a column of the matrix, and give its range, which also shows whether every value is finite."""
    if step.operation == "column":
        view.copy_column(step.setting, target)
    else:
        target[:] = view.value(step)
    low, high = float(target.min(initial=LARGEST)), float(target.max(initial=-LARGEST))
    if not (low >= -LARGEST and high <= LARGEST):
        view.require_finite(step, target)
    return low, high


def _require_modest(view: BatchView, values: FloatArray, name: str) -> None:
    if not is_surely_finite(values) and not (fine := np.abs(values) <= LARGEST).all():
        raise view.error(int(fine.argmin()), f"The product {quoted(name)} is too large", "Use larger units.")
