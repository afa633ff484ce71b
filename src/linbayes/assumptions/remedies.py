"""Remedies that rewrite the formula, and those that suit the model in hand."""

from collections.abc import Collection
from typing import Any

from linbayes.assumptions.residuals import Trouble
from linbayes.core.checking import several
from linbayes.design.design import Design
from linbayes.language.parser import parse
from linbayes.language.tokens import spelled
from linbayes.language.tree import Infix, Node, bare
from linbayes.posterior.protocol import Posterior


def remedies_for(trouble: Trouble, posterior: Posterior) -> list[dict[str, Any]]:
    """In order of preference. None gives up what allows for related rows, unless it clusters them."""
    design, remedy = posterior.design, trouble.remedy or {}
    if not remedy.keys() & {"cluster", "robust"}:
        return [*filter(None, [remedy]), *trouble.fallbacks]
    if "cluster" not in remedy and "serial_correlation" in posterior.allows_for:
        return []
    related, own = several(remedy.get("cluster")), _with_effects(design)
    terms = {spelled(name): "1" for name in related if name not in own}
    varying = [term.label for term in design.terms if trouble.slope and trouble.slope.startswith(term.label)]
    if varying and not any(term.columns[1:] for term in design.group_terms if term.grouping == related[0]):
        terms[spelled(related[0])] = varying[-1]
    added = [f"({columns} | {name})" for name, columns in terms.items()]
    effects = [{"formula": rewritten(design, added, ungrouped=terms)}] if terms else []
    if not own:
        return [remedy, *effects]
    names = list(dict.fromkeys([*related, *own]))[:2]
    clustered = {"formula": rewritten(design, ungrouped=None), "cluster": names if names[1:] else names[0]}
    return [*effects, clustered]


def is_within_effects(trouble: Trouble, design: Design) -> bool:
    """Whether it is of related rows, in groups that already have effects."""
    related = several((trouble.remedy or {}).get("cluster"))
    return bool(related) and set(related) <= set(_with_effects(design))


def _with_effects(design: Design) -> list[str]:
    return [name for term in design.group_terms for name in design.groupings[term.grouping].columns]


def rewritten(
    design: Design,
    added: Collection[str] = (),
    dropped: Collection[str] = (),
    ungrouped: Collection[str] | None = (),
) -> str:
    """The formula with more terms, without those of some labels, and without the effects of some groups or all."""
    tree = parse(formula := design.formula.rstrip())
    assert isinstance(tree, Infix)
    right = tree.operands[1]
    right = right.children[0] if _is_bar(right) else right
    is_sum = isinstance(right, Infix) and set(right.operators) <= {"+", "-"}
    signs = ["+", *right.operators] if isinstance(right, Infix) and is_sum else ["+"]
    labels = {text: term.label for term in design.terms if term.label in dropped for text in term.spellings}
    terms, left = [], list(dropped)
    for sign, term in zip(signs, right.children if is_sum else [right], strict=True):
        bar = bare(term)
        if sign == "+" and labels.get(term.span.text) in left:
            left.remove(labels[term.span.text])
        elif not (_is_bar(bar) and (ungrouped is None or bar.children[-1].span.text in ungrouped)):
            terms.append(f"{sign} {term.span.text}")
    text = " ".join([*terms, *(f"- {label}" for label in left), *(f"+ {term}" for term in added)])
    return formula[: right.span.start] + (text.removeprefix("+ ") or "1") + formula[right.span.end :]


def _is_bar(node: Node) -> bool:
    return isinstance(node, Infix) and node.operators[0] in ("|", "||")
