"""Settling a factor's levels: their order, their names, and the mistakes that they show in the data."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import product

import numpy as np

from linbayes.core import limits
from linbayes.core.errors import DataError
from linbayes.core.wording import counted, listed, quoted, suggestion
from linbayes.design.binding import Schema, info_of
from linbayes.design.intervals import cut_labels
from linbayes.design.labels import TRUTH, in_order, number_name, require_few_levels, value_names
from linbayes.design.literals import literal, texts_in, whole_range
from linbayes.design.steps import Constants, Step
from linbayes.design.variables import Variable
from linbayes.language.tree import Name, Node

# A whole number beyond 2^53 that is not round, as a dose of 1e18 is.
_ROUNDED_IDENTIFIER = re.compile(r"-?\d\.\d{6,}e\+\d+")


def level_names(variable: Variable, levels: Collection[str], columns: Schema) -> tuple[str, ...]:
    """What the levels are called: by `labels=`, or else by their value labels, where those tell them apart."""
    labels = value_names(info_of(variable.step, columns))
    if variable.level_labels:
        listed_levels = [name for node in variable.listed_levels for name in texts_in(node)] or in_order(
            levels, info_of(variable.step, columns).level_order
        )
        if len(listed_levels) != len(variable.level_labels):
            raise DataError(
                f"{variable.text} has {counted(len(variable.level_labels), 'label')} for the levels "
                f"{listed(map(quoted, listed_levels))}. Give one for each, and list their levels with levels=."
            )
        given = dict(zip(listed_levels, variable.level_labels, strict=True))
        return tuple(given.get(level) or given.get(labels.get(level, level), level) for level in levels)
    names = [labels.get(level) or level for level in levels]
    uses = Counter(names)
    return tuple(
        name if uses[name] == 1 or name == level else f"{name} ({level})"
        for name, level in zip(names, levels, strict=True)
    )


def ordered_levels(
    step: Step, seen: Mapping[str, Collection[str]], columns: Schema, constants: Constants
) -> list[str]:
    """A step's levels in R's order. `seen` has those that occur, by the text of the step and of its parts."""
    order = info_of(step, columns).level_order
    if step.operation == "cut" and step.kind == "text":
        order = cut_labels(step, np.empty(0), constants).levels
    elif step.operation in ("interaction", "addNA"):
        parts = []
        for part in step.operands:
            names = value_names(info_of(part, columns))
            parts.append(
                [names.get(level, level) for level in ordered_levels(part, seen, columns, constants)]
            )
        what = f"The number of combinations in {step.title}"
        limits.require_within(math.prod(map(len, parts)), limits.FACTOR_LEVELS**2 // 10, what)
        order = (*(step.setting.join(cell[::-1]) for cell in product(*parts[::-1])), "NA")
    return in_order(seen[step.text], order)


def settle_levels(variable: Variable, levels: list[str], rows: float, columns: Schema) -> tuple[str, ...]:
    """The levels of a factor as the formula asks for them, the reference first, from those of so many rows."""
    require_factor_like(variable, len(levels), rows)
    names = level_names(variable, levels, columns)
    by_value_label = level_names(variable._replace(level_labels=()), levels, columns)
    by_name = dict(zip([*by_value_label, *levels], levels * 2, strict=True))
    title = quoted(variable.label)
    if variable.step.kind == "number" and (long := next(filter(_ROUNDED_IDENTIFIER.fullmatch, levels), None)):
        raise DataError(
            f"The factor {title} is held as floating-point numbers, and has some as long as {long}, which "
            "cannot be told from their neighbours. Store identifiers as text or integers."
        )
    if len(levels) < 2:
        raise DataError(
            f"The factor {title} has only the level {listed(map(quoted, names))} in the rows used, so it "
            "has no effect to estimate. Leave it out of the formula."
        )
    if variable.listed_levels:
        wanted = dict.fromkeys(
            level for node in variable.listed_levels for level in _find_levels(node, by_name)
        )
        if others := [level for level in levels if level not in wanted]:
            raise DataError(
                f"The factor {title} also has {listed(map(quoted, others))}, which levels= does not list. "
                "List every level, or leave those rows out with a subset."
            )
        levels = list(wanted)
    elif not variable.match_case:
        _require_distinct_spellings(variable, levels)
    if variable.level_labels:
        by_name |= dict(zip(level_names(variable, levels, columns), levels, strict=True))
    for node, by_position in variable.references:
        if by_position and isinstance(position := literal(node), float):
            if position not in range(1, len(levels) + 1):
                raise node.span.error(
                    f"In relevel() a number is a position, and {title} has {len(levels):,} levels in the rows "
                    f'used. To name a level, put it in quotes: ref="{node.brief}".'
                )
            reference = levels[int(position) - 1]
        elif (found := _find_level(node, by_name)) is None:
            raise node.span.error(
                f"The factor {title} has no level {node.brief} in the rows used. "
                + suggestion(str(literal(node)), names)
            )
        else:
            reference = found
        levels.insert(0, levels.pop(levels.index(reference)))
    return tuple(levels)


def require_factor_like(variable: Variable, count: int, rows: float, final: bool = True) -> None:
    """Refuse too many levels and, once the counts are `final`, a factor that `.` made of identifiers."""
    seldom_repeats = final and (count == rows > 4 or count > max(20, rows / 2))
    if variable.unnamed and (seldom_repeats or count > limits.FACTOR_LEVELS):
        name = variable.step.node.brief
        raise DataError(
            f"'.' takes in the text column {quoted(variable.label)}, which looks like an identifier: it has "
            f"{count:,} different values in {rows:,.0f} rows. Write '. - {name}' to leave it out, or "
            f"'. + {name}' to use it as a factor."
        )
    require_few_levels(variable.label, count)


def _find_levels(node: Node, by_name: dict[str, str]) -> list[str]:
    if not (ends := whole_range(node)):
        level = _find_level(node, by_name)
        return [] if level is None else [level]
    whole = (level for level in by_name.values() if re.fullmatch(r"-?[0-9]{1,16}", level))
    within = (level for level in whole if min(ends) <= int(level) <= max(ends))
    return sorted(within, key=int, reverse=ends[0] > ends[1])


def _find_level(node: Node, by_name: dict[str, str]) -> str | None:
    if isinstance(node, Name) and node.typed in by_name:
        return by_name[node.typed]
    value = literal(node)
    if isinstance(value, bool):
        return by_name.get(TRUTH[value])
    return by_name.get(value if isinstance(value, str) else number_name(value))


def _require_distinct_spellings(variable: Variable, levels: list[str]) -> None:
    first: dict[str, str] = {}
    for level in levels:
        key = unicodedata.normalize("NFKC", level).casefold().removesuffix(".")
        if (other := first.setdefault(key, level)) != level:
            text = variable.step.node.brief
            how = "a final period or the form of a character. Correct the data"
            if other.casefold() == level.casefold():
                how = f"letter case. Write tolower({text})"
            raise DataError(
                f"The levels {quoted(other)} and {quoted(level)} of {quoted(variable.label)} differ only in {how} "
                f"if they are the same, or write factor({text}, match_case=TRUE) if they are not."
            )
