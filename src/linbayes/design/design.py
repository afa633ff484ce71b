"""A formula with its levels and constants frozen, which turns any batch into rows of the design matrix."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from linbayes.core.errors import DataError
from linbayes.core.wording import quoted, suggestion
from linbayes.design import saved
from linbayes.design.bound_formula import BoundFormula
from linbayes.design.labels import TRUTH
from linbayes.design.layout import DesignLayout, Term, lay_out
from linbayes.design.levels import level_names
from linbayes.design.matrix import Builder, Rows
from linbayes.design.pieces import cut
from linbayes.design.response import ResponseScale, response_scale
from linbayes.design.row_filter import RowFilter, Tally
from linbayes.design.steps import SUMMARIES, Constants
from linbayes.design.survey import Levels
from linbayes.language.names import in_any_case
from linbayes.tables.batch import Batch, Kind, Selection, Table

__all__ = ["Covariate", "Design", "Rows", "Tally", "Term"]


@dataclass(frozen=True)
class Covariate:
    """A column of the data that the right side uses."""

    name: str
    kind: Kind
    levels: tuple[str, ...] | None
    """The names of its levels, the reference first, if it is used as a factor.

    A batch may give any such column as `Labels` with these names.
    """


@dataclass(frozen=True)
class Design:
    """Made by `learn_design` or `Design.from_dict`. Any number of threads may build with it at once."""

    outline: BoundFormula
    constants: Constants
    levels: Levels
    layout: DesignLayout

    @classmethod
    def assemble(cls, outline: BoundFormula, constants: Constants, levels: Levels) -> "Design":
        """Lay out the columns, given what was learned."""
        names = [
            values and level_names(variable, values, outline.columns)
            for variable, values in zip(outline.variables, _levels_by_variable(outline, levels), strict=True)
        ]
        return cls(outline, constants, levels, lay_out(outline, names))

    @property
    def formula(self) -> str:
        """The formula as typed."""
        return self.outline.recipe.formulas[0]

    @property
    def response(self) -> str:
        """The response as typed."""
        return self.outline.response_text

    @property
    def has_intercept(self) -> bool:
        """Whether the model has an intercept."""
        return self.outline.has_intercept

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names of the coefficients, in R's order."""
        return ("Intercept", *self.layout.slopes) if self.has_intercept else self.layout.slopes

    @property
    def terms(self) -> tuple[Term, ...]:
        """The terms, without the intercept."""
        return self.layout.terms

    @cached_property
    def reference_levels(self) -> tuple[str, ...]:
        """Names such as "x[A]" and "x[A]:z", which have no column because their coefficients are 0."""
        return self.layout.reference_levels()

    @cached_property
    def covariates(self) -> tuple[Covariate, ...]:
        """The columns that a new row needs."""
        outline = self.outline
        levels = {
            variable.step.setting: level_names(variable, values, outline.columns)
            for variable, values in zip(outline.variables, self._builder.levels, strict=True)
            if values and variable.step.operation == "column"
        }
        names = dict.fromkeys(name for step in outline.right_side for name in step.columns(SUMMARIES))
        return tuple(Covariate(name, outline.columns[name].kind, levels.get(name)) for name in names)

    @cached_property
    def response_scale(self) -> ResponseScale:
        """How the response is made from its column."""
        return response_scale(self.outline.response, self.outline.columns, self.constants)

    def select(self, table: Table, response: bool = True) -> Selection:
        """The columns of other data that `build` needs or, without the response, `build_new`."""
        outline = self.outline
        present = dict.fromkeys(table.names)
        spare = [name for name in present if name not in outline.names]
        found_as = {name: name if name in present else in_any_case(name, spare) for name in outline.columns}
        names: Iterable[str] = outline.columns
        if not response:
            weights = [name for name in names if name == outline.row_filter.weights and found_as[name]]
            names = [*(covariate.name for covariate in self.covariates), *weights]
        kinds, factors = {}, []
        for name in names:
            if (column := found_as[name]) is None:
                raise DataError(
                    f"The model needs the column {quoted(name)}, which is not in {table.title}."
                    + (f" {suggestion(name, spare)}" if spare else "")
                )
            kinds[column] = outline.columns[name].kind
            factors += [column] * (kinds[column] == "text" or name in outline.factors)
        selection = table.select(list(kinds), factors)
        for name, kind in kinds.items():
            if "date" in (kind, found := selection.columns[name].kind) and found not in (kind, "text"):
                raise DataError(
                    f"{quoted(name)} is a {found} column in {table.title}, but a {kind} column in the fit."
                )
        return selection

    def pieces(self, batch: Batch) -> Iterator[Batch]:
        """The batch, cut up if its matrix would be large. Build each piece in turn to keep memory level."""
        return cut(batch, len(self.layout.slopes) + 2)

    def build(self, batch: Batch) -> Rows:
        """[1 | X without its intercept | y - offset] for the rows that are used."""
        return self._builder(batch)

    def build_new(self, batch: Batch, within_subset: bool = False) -> Rows:
        """[1 | X without its intercept] for the rows whose covariates are complete and whose levels are known.

        A row whose weight is missing, or is the 0 that kept it out of the fit, has weight NaN.
        """
        fitted, builder = self.outline.row_filter, self._new_builder
        row_filter = builder.row_filter
        if within_subset and fitted.subset:
            row_filter = replace(row_filter, subset=fitted.subset, constants=fitted.constants)
        if fitted.weights and self._has_column(batch, fitted.weights):
            row_filter = replace(row_filter, weights=fitted.weights, weights_optional=True)
        return (builder if row_filter is builder.row_filter else replace(builder, row_filter=row_filter))(
            batch
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON, with no rows of the data."""
        return saved.write(self.outline, self.constants, self.levels, self.columns)

    @classmethod
    def from_dict(cls, record: Any) -> "Design":
        """The reverse of `to_dict`. A damaged record raises `LinbayesError`."""
        outline, constants, levels, columns = saved.read(record)
        design = cls.assemble(outline, constants, levels)
        saved.require(design.columns == columns, "coefficients")
        return design

    def _has_column(self, batch: Batch, name: str) -> bool:
        return name in batch.columns or bool(
            in_any_case(name, batch.columns.keys() - self.outline.columns.keys())
        )

    @cached_property
    def _builder(self) -> Builder:
        outline = self.outline
        levels = _levels_by_variable(outline, self.levels)
        return Builder(outline, self.layout, self.constants, levels, outline.row_filter, outline.response)

    @cached_property
    def _new_builder(self) -> Builder:
        return replace(self._builder, row_filter=RowFilter().needing(self.outline.right_side), response=None)


def _levels_by_variable(outline: BoundFormula, levels: Levels) -> list[tuple[str, ...]]:
    return [levels.get(variable.text, TRUTH) if variable.is_factor else () for variable in outline.variables]
