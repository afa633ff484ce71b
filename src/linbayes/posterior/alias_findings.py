"""Why a column was left out of a model."""

from linbayes.core.findings import Finding
from linbayes.core.wording import listed, printable
from linbayes.design.design import Design
from linbayes.model.aliases import Alias
from linbayes.model.model import Model


def alias_finding(alias: Alias, design: Design, model: Model) -> Finding:
    columns = design.columns
    name, parts = printable(columns[alias.column]), [printable(columns[part]) for part in alias.multiples]
    if not parts:
        message = f"{name} is left out: it is 0 in every row used."
    elif design.has_intercept and list(alias.multiples) == [0]:
        message = f"{name} is left out: it is the same in every row used, so Intercept includes its effect."
    elif factors := absorbing_terms(design, alias):
        message = (
            f"{name} cannot be estimated, and is left out: it does not vary apart from {listed(factors)}, whose "
            "coefficients include its effect. To estimate it, fit the model without that."
        )
        (own,) = (term for term in design.terms if alias.column in term.columns)
        if not design.has_intercept and (kept := set(own.columns) & set(model.columns.tolist())):
            others = listed(printable(columns[column]) for column in sorted(kept))
            message += (
                f" Nor is {others} an effect of {printable(own.label)}: it stands in for the intercept."
            )
    else:
        message = (
            f"{name} is left out: it is {'a multiple' if len(parts) == 1 else 'a combination'} of {listed(parts)}, "
            f"whose {'coefficient includes' if len(parts) == 1 else 'coefficients include'} its effect."
        )
    return Finding("aliased", message, columns[alias.column])


def absorbing_terms(design: Design, alias: Alias) -> list[str]:
    """The other terms in an alias, if one has more cells than the aliased column's own, as a finer factor has."""
    own = next((term for term in design.terms if alias.column in term.columns), None)
    others = [t for t in design.terms if t is not own and not alias.multiples.keys().isdisjoint(t.columns)]
    is_absorbed = own and any(term.cells > own.cells for term in others)
    return [printable(term.label) for term in others] if is_absorbed else []
