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
    own = [name for term in design.group_terms for name in design.groupings[term.grouping].columns]
    if not remedy.keys() & {"cluster", "robust"}:
        return [*filter(None, [remedy]), *trouble.fallbacks]
    if "cluster" not in remedy and "serial_correlation" in posterior.allows_for:
        return []
    new = [name for name in several(remedy.get("cluster")) if name not in own]
    effects = [{"formula": rewritten(design, [f"(1 | {spelled(name)})" for name in new])}] if new else []
    if not own:
        return [remedy, *effects]
    related = several(remedy.get("cluster"))
    if not new and len(own) == 1 and design.group_terms[0].columns == ("Intercept",) and trouble.slope:
        varying = [term.label for term in design.terms if trouble.slope.startswith(term.label)][-1:]
        effects = [
            {"formula": rewritten(design, [f"({x} | {spelled(own[0])})"], groups=False)} for x in varying
        ]
    names = list(dict.fromkeys([*related, *own]))[:2]
    return [
        *effects,
        {"formula": rewritten(design, groups=False), "cluster": names if names[1:] else names[0]},
    ]


def rewritten(
    design: Design, added: Collection[str] = (), dropped: Collection[str] = (), groups: bool = True
) -> str:
    """The formula with more terms, and without those of some labels or without its group effects."""
    tree = parse(formula := design.formula.rstrip())
    assert isinstance(tree, Infix)
    right = tree.operands[1]
    right = right.children[0] if _is_bar(right) else right
    is_sum = isinstance(right, Infix) and set(right.operators) <= {"+", "-"}
    signs = ["+", *right.operators] if isinstance(right, Infix) and is_sum else ["+"]
    labels = {text: term.label for term in design.terms if term.label in dropped for text in term.spellings}
    terms, left = [], list(dropped)
    for sign, term in zip(signs, right.children if is_sum else [right], strict=True):
        if sign == "+" and labels.get(term.span.text) in left:
            left.remove(labels[term.span.text])
        elif groups or not _is_bar(bare(term)):
            terms.append(f"{sign} {term.span.text}")
    text = " ".join([*terms, *(f"- {label}" for label in left), *(f"+ {term}" for term in added)])
    return formula[: right.span.start] + (text.removeprefix("+ ") or "1") + formula[right.span.end :]


def _is_bar(node: Node) -> bool:
    return isinstance(node, Infix) and node.operators[0] in ("|", "||")
