"""The columns of data on the right of a formula: the values that they took, and made-up rows of them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from linbayes.core.arrays import IntArray
from linbayes.core.columns import Columns, joined
from linbayes.core.errors import LinbayesError
from linbayes.core.wording import figure, listed, quoted, suggestion
from linbayes.design.batch_view import BatchView, naming_rows
from linbayes.design.design import Covariate, Design, DesignRows
from linbayes.design.labels import number_name, readings_of, recode, values_at
from linbayes.design.levels import level_names as labelled_levels
from linbayes.design.steps import SUMMARIES
from linbayes.language.names import resolve_name
from linbayes.posterior.protocol import Posterior
from linbayes.results.relations import ALL_PAIRS, Relation, dependents, find_relations, follow
from linbayes.results.residual_sample import as_array, as_values
from linbayes.rows.access import RowAccess
from linbayes.tables.batch import Batch, Labels, Values

_MOST_VALUES, _SAMPLED_ROWS = 100, 3000


def covariate_named(design: Design, name: str) -> Covariate:
    """The column that the user means."""
    known = {covariate.name: covariate for covariate in design.covariates}
    if not (found := resolve_name(str(name), known)):
        if resolve_name(str(name), [column for each in design.groupings.values() for column in each.columns]):
            raise LinbayesError(
                f"{quoted(name)} only groups the rows, and effects are for the average group."
            )
        raise LinbayesError(f"The model has no variable {quoted(name)}. {suggestion(str(name), known)}")
    return known[found]


def is_categorical(covariate: Covariate) -> bool:
    return covariate.levels is not None or covariate.kind in ("text", "boolean")


def columns_by_term(design: Design) -> list[set[str]]:
    """The columns of data that each term reads, and last those that the offsets read."""
    variables = design.bound_formula.variables
    steps = [[variables[place].step for place in term] for term in design.bound_formula.terms]
    return [
        {name for step in own for name in step.columns(SUMMARIES)}
        for own in (*steps, design.bound_formula.offsets)
    ]


def partners(design: Design, relations: Sequence[Relation], names: Collection[str]) -> set[str]:
    """The covariates that share a term or a relation with one of these, or with a column that moves with them."""
    moving = set(names).union(*(dependents(relations, name) for name in names))
    groups = [*columns_by_term(design), *(set(relation.sources) for relation in relations)]
    return {name for group in groups if group & moving for name in group} - moving


def level_names(design: Design, covariate: Covariate) -> dict[Any, str]:
    """The name of each level of a factor, by the value that stands for it in the data."""
    if not (names := covariate.levels):
        return {}
    batch = Batch({covariate.name: Labels(np.arange(len(names)), names)}, len(names), MadeUp())
    values = as_array(BatchView(batch, design.bound_formula.columns, {}).column(covariate.name))
    for factor in design.bound_formula.variables:
        if factor.level_labels and factor.step.setting == covariate.name:
            names = labelled_levels(factor, design.levels[factor.text], design.bound_formula.columns)
    return dict(zip(values.tolist(), names, strict=True))


def value_name(covariate: Covariate, value: Any, levels: Mapping[Any, str]) -> str:
    """A value in words, given the covariate's `level_names`."""
    if value in levels:
        return levels[value]
    if value is None or value != value:
        return "missing"
    if covariate.kind == "text":
        return value
    if covariate.kind == "number":
        return figure(value, 5 if value % 1 else 15)
    return number_name(float(value), covariate.kind)


def places_among(values: Values, known: Sequence[Any]) -> IntArray:
    """The place of each value among those `known`, or -1."""
    place = {value: place for place, value in enumerate(known)}
    if isinstance(values, Labels):
        return recode(values, (place.get(level, -1) for level in values.levels), place.get(None, -1))
    distinct, codes = np.unique(values, return_inverse=True)
    return np.array([place.get(value, -1) for value in distinct.tolist()], dtype=int)[codes]


def picked(choices: Sequence[Any], codes: IntArray) -> Values:
    """A column in which each row has the choice at its code."""
    is_text = any(choice is None or isinstance(choice, str) for choice in choices)
    return values_at(as_values(np.array(choices, dtype=object if is_text else float)), codes)


class MadeUp:
    """Where made-up rows come from, for an error in one of them."""

    file = None

    def row_numbers(self) -> IntArray:
        return np.zeros(0, int)

    def place(self, index: int) -> str:
        return "a row that was made up to work out an effect"


@dataclass(frozen=True)
class Covariates:
    """What the fitted rows say of each covariate, by name. Counts apply, and weights do not."""

    design: Design
    means: Mapping[str, float]
    sds: Mapping[str, float]
    distinct: Mapping[str, list[Any]]
    """The values of each category, and of each number that has few, in order."""
    sample: Columns | None
    """Some rows in which to look for relations. `None` if the fit's rows are not to be had."""
    offset: float | None = None
    """Its mean, where that is known."""
    _relations: dict[str | None, list[Relation]] = field(default_factory=dict)

    @classmethod
    def of(cls, posterior: Posterior, access: RowAccess) -> "Covariates":
        """From one pass over the rows, or without them from the moments that every fit keeps."""
        design, data = posterior.design, posterior.data
        levels = {each.name: list(level_names(design, each)) for each in design.covariates if each.levels}
        if not access.open:
            plain, kept = plain_columns(design), data.moments
            means = {name: float(kept.mean[place]) for name, place in plain.items()}
            sds = {name: kept.sd[place] * np.sqrt(1 - 1 / data.observations) for name, place in plain.items()}
            for name, mean in means.items():
                # The variance of a number that takes just two neighbouring whole values follows from its mean.
                if np.isclose(sds[name] ** 2, mean % 1 * (1 - mean % 1), 1e-9, 0):
                    levels.setdefault(name, [mean // 1, mean // 1 + 1])
            return cls(design, means, sds, levels, None)
        work = partial(_survey, design, _SAMPLED_ROWS / data.rows)
        surveys, samples, offsets = zip(*access.source.map(work, access.scan), strict=True)
        means, sds = {}, {}
        for each in design.covariates:
            values, moments = zip(*(survey[each.name] for survey in surveys), strict=True)
            if len(seen := set().union(*values)) <= _MOST_VALUES or is_categorical(each):
                # Where missing text was kept, as by addNA(), it is a level too.
                levels[each.name] = levels.get(each.name, sorted(seen - {None})) + [None] * (None in seen)
            if each.kind != "text":
                counts, centres, squares = np.transpose(moments)
                means[each.name] = mean = float(counts @ centres / counts.sum())
                sds[each.name] = float(
                    np.sqrt(np.sum(squares + counts * (centres - mean) ** 2) / counts.sum())
                )
        return cls(design, means, sds, levels, joined(list(samples)), sum(offsets) / data.observations)

    @cached_property
    def known(self) -> dict[str, Covariate]:
        return {covariate.name: covariate for covariate in self.design.covariates}

    @cached_property
    def _level_names(self) -> dict[str, dict[Any, str]]:
        return {name: level_names(self.design, covariate) for name, covariate in self.known.items()}

    def label(self, name: str, value: Any) -> str:
        return value_name(self.known[name], value, self._level_names[name])

    def levels(self, name: str) -> list[Any]:
        """The values of a category, or of a number that takes just two. Any other number has none."""
        values = self.distinct.get(name, [])
        return values if is_categorical(self.known[name]) or len(values) == 2 else []

    def value(self, name: str, typed: Any) -> Any:
        """The value of a covariate that the user means."""
        text, covariate = str(typed).strip(), self.known[name]
        labels = {self.label(name, value): value for value in self.distinct.get(name, ())}
        readings = readings_of(text, self.design.bound_formula.columns[name])
        if not is_categorical(covariate):
            if len(readings) != 1 or not np.isfinite(readings[0]):
                raise LinbayesError(f"{quoted(name)} takes a {covariate.kind}, not {quoted(text)}.")
            return readings[0]
        if len(readings) == 1 and readings[0] in labels.values():
            return readings[0]
        if (label := resolve_name(text, labels)) is None:
            raise LinbayesError(f"{quoted(name)} has no level {quoted(text)}. {suggestion(text, labels)}")
        return labels[label]

    def relations(self, focus: str) -> list[Relation]:
        """The columns that are formulas of others, such as squares and products, with all that `focus` is in."""
        key = focus if len(self.known) > ALL_PAIRS else None
        if self.sample and key not in self._relations:
            factors = [name for name, covariate in self.known.items() if is_categorical(covariate)]
            self._relations[key] = find_relations(self.sample, factors, key, in_steps=False)
        return self._relations.get(key, [])

    def following(self, names: Collection[str]) -> list[Relation]:
        """The relations that give the other columns which move when these are set, in the order to work them out."""
        found = {each.column: each for name in names for each in self.relations(name)}
        free = [relation for column, relation in found.items() if column not in names]
        moving = set[str]().union(*(dependents(free, name) for name in names))
        return [relation for relation in free if relation.column in moving]

    def rows(self, columns: Mapping[str, Values], relations: Sequence[Relation], size: int) -> DesignRows:
        """Rows of [1 X] for these values of the covariates, once the relations have been followed."""
        sources = {name: as_array(columns[name]) for relation in relations for name in relation.sources}
        moved = follow(relations, sources)
        columns = {**columns, **{relation.column: moved[relation.column] for relation in relations}}
        rows = self.design.ungrouped.build_new(Batch(columns, size, MadeUp()))
        if len(rows.matrix) < size:
            factors = listed(map(quoted, rows.row_counts.new_levels)) or "a variable"
            raise LinbayesError(f"That needs {factors} at a value which the fit never saw.")
        return rows


def single_columns(design: Design) -> dict[str, int]:
    """The numeric variables that are terms by themselves, by their text, with their places in [1 X]."""
    formula, first = design.bound_formula, not design.has_intercept
    terms = zip(formula.terms, design.terms, strict=True)
    alone = [(formula.variables[own[0]], term.columns) for own, term in terms if len(own) == 1]
    return {each.step.text: columns[0] + first for each, columns in alone if not each.is_factor}


def plain_columns(design: Design) -> dict[str, int]:
    """The numbers that are columns of [1 X] as they stand, with their places there."""
    places, steps = single_columns(design), (each.step for each in design.bound_formula.variables)
    return {s.setting: places[s.text] for s in steps if s.operation == "column" and s.text in places}


def covariates_in(design: Design, batch: Batch, rows: DesignRows) -> dict[str, Values]:
    """The covariates' values in those rows of a batch that are used."""
    with naming_rows(batch):
        view = BatchView(batch, design.bound_formula.columns, design.constants, rows.kept)
        return {covariate.name: view.column(covariate.name) for covariate in design.covariates}


def _survey(
    design: Design, rate: float, batch: Batch, rows: DesignRows
) -> tuple[dict[str, Any], Columns, float]:
    """Each covariate's values and its count, mean and sum of squares; a random sample of the rows; the offsets' sum."""
    size, survey, sample = len(rows.matrix), dict[str, Any](), Columns()
    counts = np.ones(size) if rows.counts is None else rows.counts
    chosen = np.flatnonzero(np.random.default_rng(size).random(size) < rate)
    for name, values in covariates_in(design, batch, rows).items():
        if isinstance(values, Labels):
            survey[name] = as_array(replace(values, codes=np.unique(values.codes))).tolist(), None
            sample[name] = as_array(values_at(values, chosen))
            continue
        sample[name], present = values[chosen], np.isfinite(values)
        values, amounts = values[present], counts[present]
        mean = np.sum(amounts * values) / max(amounts.sum(), np.finfo(float).tiny)
        moments = amounts.sum(), mean, np.sum(amounts * (values - mean) ** 2)
        survey[name] = np.unique(values)[: _MOST_VALUES + 1].tolist(), moments
    return survey, sample, 0.0 if rows.offset is None else float(np.sum(counts * rows.offset))
