"""A design as plain JSON and arrays: what was typed, what the columns are, and what was learned.

The terms are worked out again on reading, and the saved names of the coefficients must match them.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from linbayes.core.errors import LinbayesError
from linbayes.design.bound_formula import BoundFormula, Recipe, bind_formula
from linbayes.design.groupings import Grouping
from linbayes.design.steps import Constants, Step
from linbayes.design.survey import Levels
from linbayes.tables.batch import ColumnInfo, Kind


def write(
    bound_formula: BoundFormula,
    constants: Constants,
    levels: Levels,
    groupings: Mapping[str, Grouping],
    names: tuple[str, ...],
) -> dict[str, Any]:
    """`names` are the coefficients'."""
    recipe = bound_formula.recipe
    return {
        "formula": recipe.formulas[0],
        "also_complete": list(recipe.formulas[1:]),
        "subset": recipe.subset,
        "weights": recipe.weights,
        "counts": recipe.counts,
        "row_names": recipe.row_names,
        "data_names": list(bound_formula.names),
        "data_columns": {name: _write_column(info) for name, info in bound_formula.columns.items()},
        "constants": {text: list(numbers) for text, numbers in constants.items()},
        "subset_constants": {
            text: list(numbers) for text, numbers in bound_formula.row_filter.constants.items()
        },
        "levels": {text: list(values) for text, values in levels.items()},
        "clusters": list(recipe.clusters),
        "sides": dict(recipe.sides),
        "grouped_by": list(recipe.grouped_by),
        "groupings": {
            name: {"keys": each.keys, "texts": list(map(list, each.texts))}
            for name, each in groupings.items()
        },
        "coefficients": list(names),
    }


def _write_column(info: ColumnInfo) -> dict[str, Any]:
    labels = [[value, label] for value, label in info.value_labels.items() if _is_label(value, label)]
    order = None if info.level_order is None else list(info.level_order)
    return {"kind": info.kind, "value_labels": labels, "level_order": order}


def read(saved: Any) -> tuple[BoundFormula, Constants, Levels, dict[str, Grouping], tuple[str, ...]]:
    """The reverse of `write`, which trusts nothing."""
    options = [_field(saved, key, str | None) for key in ("subset", "weights", "counts")]
    options.append(_field(saved, "row_names", str | None) if "row_names" in saved else None)
    options.append(_texts(saved, "clusters") if "clusters" in saved else ())
    options.append(tuple(_field(saved, "sides", dict).items()) if "sides" in saved else ())
    options.append(_texts(saved, "grouped_by") if "grouped_by" in saved else ())
    recipe = Recipe((_field(saved, "formula", str), *_texts(saved, "also_complete")), *options)
    columns = {name: _read_column(info) for name, info in _field(saved, "data_columns", dict).items()}

    def select(names: list[str], factors: frozenset[str]) -> dict[str, ColumnInfo]:
        require(set(names) == set(columns), "data_columns")
        return columns

    bound_formula = bind_formula(recipe, _texts(saved, "data_names"), "the saved design", select)
    constants = _constants(saved, "constants", bound_formula.with_constants)
    subset_constants = _constants(
        saved, "subset_constants", list(filter(None, [bound_formula.row_filter.subset]))
    )
    factors = [variable.text for variable in bound_formula.learned_factors]
    levels = {text: _texts(_field(saved, "levels", dict), text) for text in factors}
    require(all(len(set(values)) == len(values) > 1 for values in levels.values()), "levels")
    parts = [part.text for variable in bound_formula.learned_factors for part in variable.factor_parts[1:]]
    levels |= {text: _texts(saved["levels"], text) for text in parts}
    bound_formula = replace(
        bound_formula, row_filter=replace(bound_formula.row_filter, constants=subset_constants)
    )
    groupings = {
        name: _read_grouping(Grouping.empty(name, steps, columns), _field(saved, "groupings", dict))
        for name, steps in bound_formula.groupings.items()
    }
    return bound_formula, constants, levels, groupings, _texts(saved, "coefficients")


def _read_grouping(empty: Grouping, records: Any) -> Grouping:
    record = _field(records, empty.name, dict)
    keys = _field(record, "keys", np.ndarray).astype(float)
    texts = tuple(_texts({"texts": each}, "texts") for each in _field(record, "texts", list))
    require(
        keys.ndim == 2 and len(keys) == len(texts) == len(empty.steps) and np.isfinite(keys).all(), "keys"
    )
    for values, names, step in zip(keys, texts, empty.steps, strict=True):
        require(step.kind != "text" or 0 <= values.min() <= values.max() < len(names), "keys")
    return replace(empty, keys=keys, texts=texts)


def require(condition: bool | np.bool_, key: str) -> None:
    """Refuse a saved design whose entry `key` is not sound."""
    if not condition:
        raise LinbayesError(f"The saved design is damaged: its entry {key!r} is missing or wrong.")


def _field(record: Any, key: str, kind: Any) -> Any:
    require(isinstance(record, dict) and key in record and isinstance(record[key], kind), key)
    return record[key]


def _texts(record: Any, key: str) -> tuple[str, ...]:
    texts = tuple(_field(record, key, list))
    require(all(isinstance(text, str) for text in texts), key)
    return texts


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and -1.7e308 < value < 1.7e308 and math.isfinite(value)


def _is_label(value: Any, label: Any) -> bool:
    return isinstance(label, str) and (isinstance(value, str) or _is_number(value))


def _read_column(record: Any) -> ColumnInfo:
    kind, pairs = _field(record, "kind", str), _field(record, "value_labels", list)
    require(kind in get_args(Kind), "kind")
    require(all(isinstance(p, list) and len(p) == 2 and _is_label(*p) for p in pairs), "value_labels")
    order = None if _field(record, "level_order", list | None) is None else _texts(record, "level_order")
    return ColumnInfo(kind, None, dict(pairs), order)


def _constants(saved: Any, key: str, steps: list[Step]) -> Constants:
    constants = {}
    for step in (part for whole in steps for part in whole.unlearned({})):
        numbers = _field(_field(saved, key, dict), step.text, list)
        require(bool(numbers) and all(map(_is_number, numbers)) and _are_sound(step, numbers), key)
        constants[step.text] = tuple(map(float, numbers))
    return constants


def _are_sound(step: Step, numbers: list[float]) -> bool:
    """Whether a step could have learned these constants."""
    match step.operation:
        case "poly":
            return len(numbers) == 2 + 2 * step.setting and numbers[1] > 0
        case "scale":
            return len(numbers) == 2 and numbers[1] != 0
        case "quantile":
            return len(numbers) == len(step.setting.probabilities)
        case "s":
            count = int(numbers[0])
            knots, weights = numbers[1 : 1 + count], len(numbers) - 1 - count
            return 1 < count < weights and weights % (count + 2) == 0 and knots == sorted(set(knots))
    return len(numbers) == 1
