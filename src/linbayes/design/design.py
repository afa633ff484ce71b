"""A formula with its levels and constants frozen, which turns any batch into rows of the design matrix."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from linbayes.core.errors import DataError, FormulaError
from linbayes.core.wording import quoted, suggestion
from linbayes.design import saved
from linbayes.design.bases import basis_names
from linbayes.design.batch_view import BatchView
from linbayes.design.bound_formula import BoundFormula
from linbayes.design.chunks import cut
from linbayes.design.groupings import Grouping
from linbayes.design.labels import TRUTH
from linbayes.design.layout import DesignLayout, Smooth, Term, lay_out
from linbayes.design.levels import level_names, ordered_levels
from linbayes.design.matrix import Builder, DesignRows
from linbayes.design.response import ResponseScale, response_scale
from linbayes.design.row_filter import RowCounts, RowFilter
from linbayes.design.steps import SUMMARIES, Constants
from linbayes.design.survey import Levels
from linbayes.design.variables import Variable
from linbayes.language.names import in_any_case
from linbayes.tables.batch import Batch, ColumnSource, Kind, Table

__all__ = ["Covariate", "Design", "DesignRows", "GroupTerm", "Grouping", "RowCounts", "Smooth", "Term"]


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
class GroupTerm:
    """A term such as `(x | g)`. `DesignRows.side[key]` has its columns, and `side[grouping]` the rows' groups."""

    key: str
    grouping: str
    columns: tuple[str, ...]
    correlated: bool


@dataclass(frozen=True)
class Design:
    """Made by `learn_design` or `Design.from_dict`. Any number of threads may build with it at once."""

    bound_formula: BoundFormula
    constants: Constants
    levels: Levels
    layout: DesignLayout
    groupings: Mapping[str, Grouping] = field(default_factory=dict)

    @classmethod
    def assemble(
        cls,
        bound_formula: BoundFormula,
        constants: Constants,
        levels: Levels,
        groupings: Mapping[str, Grouping],
    ) -> "Design":
        """Lay out the columns, given what was learned."""
        names = [
            basis_names(variable.step, constants)
            if variable.is_basis
            else values and level_names(variable, values, bound_formula.columns)
            for variable, values in zip(
                bound_formula.variables, _levels_by_variable(bound_formula, levels), strict=True
            )
        ]
        design = cls(bound_formula, constants, levels, lay_out(bound_formula, names), groupings)
        effects = [(column, term.grouping) for term in design.group_terms for column in term.columns]
        for column, grouping in (effect for effect in effects if effects.count(effect) > 1):
            raise FormulaError(
                f"Two terms let {quoted(column)} vary by {quoted(grouping)}. A term has an intercept unless "
                "it starts with 0, as in (1 | g) + (0 + x | g)."
            )
        return design

    @property
    def absorbed(self) -> tuple[str, ...]:
        """The names of the groupings whose fixed effects are absorbed."""
        return self.bound_formula.absorbed

    @property
    def clusters(self) -> tuple[str, ...]:
        """The names of the groupings within which errors may be dependent."""
        return self.bound_formula.clusters

    @cached_property
    def group_terms(self) -> tuple[GroupTerm, ...]:
        """The terms of group effects, with `(1 | a/b)` as two."""
        return tuple(
            GroupTerm(each.key, each.grouping.name, self.sides[each.key].columns, each.correlated)
            for each in self.bound_formula.group_effects
        )

    @property
    def smooths(self) -> tuple[Smooth, ...]:
        """The penalised curves, in the order of their columns."""
        return self.layout.smooths

    @property
    def structure(self) -> frozenset[str]:
        """The kinds of term that the formula has besides plain columns: "absorbed", "groups" and "smooths"."""
        terms = {"absorbed": self.absorbed, "groups": self.group_terms, "smooths": self.smooths}
        return frozenset(kind for kind, found in terms.items() if found)

    @cached_property
    def sides(self) -> Mapping[str, "Design"]:
        """The designs of the side matrices, which share this one's levels and constants."""
        sides = self.bound_formula.sides
        return {key: self.assemble(side, self.constants, self.levels, {}) for key, side in sides.items()}

    @cached_property
    def ungrouped(self) -> "Design":
        """The same columns, for rows that are in no group or absorbed level."""
        return replace(self, bound_formula=replace(self.bound_formula, absorbed=()), groupings={})

    @property
    def formula(self) -> str:
        """The formula as typed."""
        return self.bound_formula.recipe.formulas[0]

    @property
    def response(self) -> str:
        """The response as typed."""
        return self.bound_formula.response_text

    @property
    def has_intercept(self) -> bool:
        """Whether the model has an intercept."""
        return self.bound_formula.has_intercept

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

    def coefficients_by_level(self, term: Term) -> dict[str, str | None]:
        """For a term of one factor and any plain numbers, each level's coefficient, which the reference lacks.

        The levels are in their own order, wherever `reference=` has moved one. Other terms give nothing.
        """
        block, variables = self.layout.blocks[self.terms.index(term)], self.bound_formula.variables
        factors = [variables[v] for v in block.variables if variables[v].is_factor]
        if len(factors) != 1 or any(variables[v].is_basis for v in block.variables):
            return {}
        factor, columns = factors[0], self.bound_formula.columns
        levels = self.levels.get(factor.text, TRUTH)
        coefficients = [None] * sum(block.skipped) + [self.columns[place] for place in term.columns]
        pairs = dict(
            zip(levels, zip(level_names(factor, levels, columns), coefficients, strict=True), strict=True)
        )
        if factor.references and not factor.listed_levels:
            seen = {part.text: self.levels[part.text] for part in factor.factor_parts[1:]}
            levels = tuple(
                ordered_levels(factor.step, seen | {factor.step.text: levels}, columns, self.constants)
            )
        return dict(map(pairs.__getitem__, levels))

    @cached_property
    def covariates(self) -> tuple[Covariate, ...]:
        """The columns that a new row needs."""
        bound_formula = self.bound_formula
        factors = [variable for variable in bound_formula.all_variables if variable.is_factor]
        parts = [Variable(part.text, part.text, part) for each in factors for part in each.factor_parts[1:]]
        levels = {}
        for factor in (each for each in parts + factors if each.step.operation == "column"):
            values, unlabelled = self.levels.get(factor.text, TRUTH), factor._replace(level_labels=())
            levels[factor.step.setting] = level_names(unlabelled, values, bound_formula.columns)
        names = dict.fromkeys(name for step in bound_formula.right_side for name in step.columns(SUMMARIES))
        return tuple(Covariate(name, bound_formula.columns[name].kind, levels.get(name)) for name in names)

    @cached_property
    def response_scale(self) -> ResponseScale:
        """How the response is made from its column."""
        return response_scale(self.bound_formula.response, self.bound_formula.columns, self.constants)

    def select(self, table: Table, response: bool = True) -> ColumnSource:
        """The columns of other data that `build` needs or, without the response, `build_new`."""
        bound_formula = self.bound_formula
        present = dict.fromkeys(table.names)
        spare = [name for name in present if name not in bound_formula.names]
        found_as = {
            name: name if name in present else in_any_case(name, spare) for name in bound_formula.columns
        }
        names: Iterable[str] = bound_formula.columns
        if not response:
            needed = [name for key in self.absorbed for name in self.groupings[key].columns]
            optional = [name for each in self.groupings.values() for name in each.columns]
            optional += filter(None, [bound_formula.row_filter.weights])
            names = [
                *(covariate.name for covariate in self.covariates),
                *needed,
                *filter(found_as.get, optional),
            ]
        kinds, factors = {}, []
        for name in names:
            if (column := found_as[name]) is None:
                raise DataError(
                    f"The model needs the column {quoted(name)}, which is not in {table.title}."
                    + (f" {suggestion(name, spare)}" if spare else "")
                )
            kinds[column] = bound_formula.columns[name].kind
            factors += [column] * (kinds[column] == "text" or name in bound_formula.factors)
        column_source = table.select(list(kinds), factors)
        for name, kind in kinds.items():
            if "date" in (kind, found := column_source.columns[name].kind) and found not in (kind, "text"):
                raise DataError(
                    f"{quoted(name)} is a {found} column in {table.title}, but a {kind} column in the fit."
                )
        return column_source

    def chunks(self, batch: Batch) -> Iterator[Batch]:
        """The batch, cut up if its matrix would be large. Build each piece in turn to keep memory level."""
        return cut(batch, len(self.layout.slopes) + 2)

    def build(self, batch: Batch) -> DesignRows:
        """[1 | X without its intercept | y - offset] for the rows that are used."""
        return self._builder(batch)

    def build_new(self, batch: Batch, within_subset: bool = False) -> DesignRows:
        """[1 | X without its intercept] for the rows whose covariates are complete and whose levels are known.

        A row whose weight is missing, or is the 0 that kept it out of the fit, has weight NaN.
        """
        fitted, builder = self.bound_formula.row_filter, self._new_builder
        row_filter, view = builder.row_filter, BatchView(batch, self.bound_formula.columns, {})
        if steps := [step for each in builder.absorbed_in(view) for step in each.steps]:
            row_filter = row_filter.needing([*self.bound_formula.right_side, *steps])
        if within_subset and fitted.subset:
            row_filter = replace(row_filter, subset=fitted.subset, constants=fitted.constants)
        if fitted.weights and view.has(fitted.weights):
            row_filter = replace(row_filter, weights=fitted.weights, weights_optional=True)
        return (builder if row_filter is builder.row_filter else replace(builder, row_filter=row_filter))(
            batch
        )

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON and arrays, with no rows of the data."""
        return saved.write(self.bound_formula, self.constants, self.levels, self.groupings, self.columns)

    @classmethod
    def from_dict(cls, record: Any) -> "Design":
        """The reverse of `to_dict`. A damaged record raises `LinbayesError`."""
        bound_formula, constants, levels, groupings, columns = saved.read(record)
        design = cls.assemble(bound_formula, constants, levels, groupings)
        saved.require(design.columns == columns, "coefficients")
        return design

    @cached_property
    def _builder(self) -> Builder:
        bound_formula = self.bound_formula
        levels = _levels_by_variable(bound_formula, self.levels)
        return Builder(
            bound_formula,
            self.layout,
            self.constants,
            levels,
            bound_formula.row_filter,
            bound_formula.response,
            {key: side._new_builder for key, side in self.sides.items()},
            self.groupings,
        )

    @cached_property
    def _new_builder(self) -> Builder:
        return replace(
            self._builder, row_filter=RowFilter().needing(self.bound_formula.right_side), response=None
        )


def _levels_by_variable(bound_formula: BoundFormula, levels: Levels) -> list[tuple[str, ...]]:
    return [
        levels.get(variable.text, TRUTH) if variable.is_factor else () for variable in bound_formula.variables
    ]
