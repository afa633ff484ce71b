"""Which declared prior covers which coefficient."""

from dataclasses import dataclass

import numpy as np

from linbayes.core import priors
from linbayes.core.arrays import IntArray
from linbayes.core.errors import PriorError
from linbayes.core.priors import OTHERS
from linbayes.core.wording import quoted, suggestion
from linbayes.design.design import Design
from linbayes.language.names import resolve_name
from linbayes.model.weak import WeakPrior


@dataclass(frozen=True)
class Assignment:
    """A prior, the name that it was given under, and the design columns that it covers."""

    target: str
    prior: priors.Prior
    columns: IntArray
    weak: WeakPrior | None = None
    """For the weak prior in a model, what it comes to on that model's data."""


def assign_priors(declared: tuple[tuple[str, priors.Prior], ...], design: Design) -> list[Assignment]:
    """Give each column one prior: its own, or else its term's, or else the general one, or else flat.

    A smooth's penalised columns get none, since they have the prior that its SD sets.
    """
    priors_on_sds(declared, design)
    penalised = [column for smooth in design.smooths for column in smooth.penalised]
    wanted: dict[tuple[int, ...] | None, tuple[str, priors.Prior]] = {}
    for target, prior in declared:
        if priors.is_on_sd(target):
            continue
        if not isinstance(prior, priors.COEFFICIENT_PRIORS):
            choices = ", ".join(kind.name for kind in priors.COEFFICIENT_PRIORS)
            raise PriorError(f"{prior.name} is not a prior for coefficients. The choices are {choices}.")
        key = None if target == OTHERS else _columns_named(target, design)
        if key and set(key) <= set(penalised):
            raise PriorError(
                f"{quoted(target)} has the prior that its smooth's SD sets. Give one for that SD."
            )
        if key in wanted:
            what = "the coefficients in general" if key is None else quoted(target)
            raise PriorError(f"There are two priors for {what}: {wanted[key][1]} and {prior}. Give one.")
        if design.has_intercept and key == (0,) and isinstance(prior, priors.SLOPES_ONLY):
            raise PriorError(f"{prior.name} shrinks slopes, never the intercept.")
        wanted[key] = target, prior

    general = wanted.pop(None, (OTHERS, priors.Flat()))
    if design.has_intercept and isinstance(general[1], priors.SLOPES_ONLY):
        wanted.setdefault((0,), (design.columns[0], priors.Flat()))
    narrowest_first = sorted(wanted.items(), key=lambda item: len(item[0] or ()))
    assignments = []
    uncovered = np.ones(len(design.columns), dtype=bool)
    uncovered[penalised] = False
    for key, (target, prior) in [*narrowest_first, (None, general)]:
        columns = np.flatnonzero(uncovered) if key is None else np.array(key)[uncovered[list(key)]]
        uncovered[columns] = False
        if columns.size:
            assignments.append(Assignment(target, prior, columns))
    return sorted(assignments, key=lambda assignment: (assignment.target == OTHERS, assignment.columns[0]))


def priors_on_sds(declared: tuple[tuple[str, priors.Prior], ...], design: Design) -> dict[str, priors.Prior]:
    """Those on the SDs of group effects and of smooths, by the parameter's name."""
    given = [(_sd_named(target, design), prior) for target, prior in declared if priors.is_on_sd(target)]
    if len(dict(given)) < len(given):
        raise PriorError("There are two priors for one group SD or smooth. Give one.")
    return dict(given)


def _sd_named(target: str, design: Design) -> str:
    """The SD that a prior's target names. Blanks do not matter, and 1 stands for the intercept."""
    names = [f"sd({column} | {term.grouping})" for term in design.group_terms for column in term.columns]
    names += [f"sd({smooth.name})" for smooth in design.smooths]
    for name in names:
        if name.replace(" ", "") == target.replace(" ", "").replace("(1|", "(Intercept|"):
            return name
    advice = suggestion(target, names) if names else "The formula has no group effects or smooths."
    raise PriorError(f"There is a prior for {quoted(target)}, which is not a parameter. {advice}")


def _columns_named(target: str, design: Design) -> tuple[int, ...]:
    known = {name: term.columns for term in design.terms for name in (*term.spellings, term.label)}
    known |= {name: (column,) for column, name in enumerate(design.columns)}
    if (name := resolve_name(target, list(known))) is not None:
        return tuple(known[name])
    if resolve_name(target, design.reference_levels):
        advice = "It is a reference level, which is 0 by definition."
    elif target in ("sigma", "sigma2"):
        advice = "Give its prior as the noise prior."
    else:
        advice = suggestion(target, known)
    raise PriorError(f"There is a prior for {quoted(target)}, which is not a coefficient. {advice}")
