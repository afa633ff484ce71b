"""Which columns each term gets and what they are called, as in R's model.matrix with treatment contrasts."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from linbayes.core import limits
from linbayes.design.bound_formula import BoundFormula
from linbayes.design.variables import Variable
from linbayes.language.tokens import backticked

PARAMETERS = frozenset({"Intercept", "sigma2", "sigma", "nu", "lambda", "tau"})
# An interaction of more factors than this has too many reference cells to list.
_MOST_CONTRASTS = 4
_MANY_LEVELS = 64
SET_ASIDE = "(levels)"
"""The key in `DesignRows.side` of the levels of `DesignLayout.set_aside`."""


@dataclass(frozen=True)
class Term:
    """One term of the formula, which enters or leaves a model whole."""

    label: str
    columns: tuple[int, ...] = field(hash=False)
    """Places in `Design.columns`."""
    variables: frozenset[str]
    """The labels of the variables that it multiplies."""
    spellings: tuple[str, ...]
    """All that it may be called: its label, and its text as typed."""
    cells: int
    """The number of combinations of its factors' levels, which is 1 if it has no factor."""
    references: tuple[str, ...] = ()
    """The levels, such as "region[North]", that its coefficients are differences from."""


@dataclass(frozen=True)
class Smooth:
    """One curve of a term such as `s(x)` or `s(x, by=g)`, with places in `Design.columns`."""

    name: str
    term: str
    """The label of its term."""
    line: int | None
    """The unpenalised straight line, unless the variable is a term of its own."""
    penalised: tuple[int, ...]
    """The columns whose coefficients are independent and normal, with mean 0 and one SD."""


class TermColumns(NamedTuple):
    """The adjacent columns of one term. The first of its variables varies fastest."""

    variables: tuple[int, ...]
    skipped: tuple[int, ...]
    """For each variable, 1 if its reference level or straight line has no column and otherwise 0."""
    widths: tuple[int, ...]
    start: int
    """The place of its first column among the slopes."""

    @property
    def width(self) -> int:
        """The number of columns that the term has."""
        return math.prod(self.widths)


@dataclass(frozen=True)
class DesignLayout:
    """`parts` holds, for each variable, the name of each of its levels or columns."""

    blocks: tuple[TermColumns, ...]
    parts: tuple[tuple[str, ...], ...]
    slopes: tuple[str, ...]
    terms: tuple[Term, ...]
    smooths: tuple[Smooth, ...]
    set_aside: TermColumns | None = None
    """A factor whose dummies are left out of the matrix."""

    def without_long_factor(self, variables: Sequence[Variable]) -> "DesignLayout":
        """For building rows alone. The widest factor is set aside, if it has many of the columns."""
        factors = [b for b in self.blocks if len(b.variables) == 1 and variables[b.variables[0]].is_factor]
        aside = max(factors, key=lambda block: block.width, default=None)
        if not aside or aside.width < max(_MANY_LEVELS, len(self.slopes) / 2):
            return self
        others = (block for block in self.blocks if block is not aside)
        blocks = tuple(b._replace(start=b.start - aside.width * (b.start > aside.start)) for b in others)
        slopes = self.slopes[: aside.start] + self.slopes[aside.start + aside.width :]
        return replace(self, blocks=blocks, slopes=slopes, terms=(), set_aside=aside)

    def reference_levels(self) -> tuple[str, ...]:
        """The names of the levels, and of the cells of interactions, that have no column."""
        cells = (
            name
            for block in self.blocks
            if 0 < sum(block.skipped) <= _MOST_CONTRASTS
            for name in _cells([self.parts[variable] for variable in block.variables])
        )
        slopes = set(self.slopes)
        return tuple(name for name in dict.fromkeys(cells) if name not in slopes)


def lay_out(bound_formula: BoundFormula, suffixes: Sequence[tuple[str, ...]]) -> DesignLayout:
    """`suffixes` names each variable's levels, or the columns of its basis. A plain number has none."""
    variables = bound_formula.variables
    sizes = [len(names) or 1 for names in suffixes]
    blocks, start = [], 0
    for term, skipped in zip(bound_formula.terms, _contrasts(bound_formula), strict=True):
        if variables[term[0]].is_smooth and sizes[term[0]] > 1 and _has_line(bound_formula, term):
            skipped = (1, *skipped[1:])
        blocks.append(
            TermColumns(term, skipped, tuple(sizes[v] - s for v, s in zip(term, skipped, strict=True)), start)
        )
        start += blocks[-1].width
    advice = "Use fewer interactions, or factors with fewer levels."
    limits.require_within(min(start, 10**18), limits.DESIGN_COLUMNS, "The number of design columns", advice)

    labels = _labels(variables)
    parts = [
        tuple(f"{label}[{suffix}]" for suffix in names) or (label,)
        for label, names in zip(labels, suffixes, strict=True)
    ]
    slopes: list[str] = []
    smooths: dict[str, Smooth] = {}
    terms = []
    for block in blocks:
        first = len(slopes) + bound_formula.has_intercept
        names = [parts[v][skip:] for v, skip in zip(block.variables, block.skipped, strict=True)]
        slopes += _cells(names)
        members = [labels[v] for v in block.variables]
        label, text = ":".join(members), ":".join([variables[v].text for v in block.variables])
        spellings = (
            (label,)
            if text.replace("`", "").casefold() == label.casefold() or text in PARAMETERS
            else (label, text)
        )
        if (leader := variables[block.variables[0]]).is_smooth and sizes[block.variables[0]] > 1:
            spellings, width, has_line = (label, leader.text), block.widths[0], not block.skipped[0]
            for index, name in enumerate(_cells([members[:1], *names[1:]])):
                if name in smooths:
                    raise leader.step.node.span.error(f"The formula has the smooth {name} twice.")
                own = range(first + index * width, first + (index + 1) * width)
                smooths[name] = Smooth(name, label, own[0] if has_line else None, tuple(own[has_line:]))
        cells = math.prod(sizes[v] for v in block.variables if variables[v].is_factor)
        pairs = zip(block.variables, block.skipped, strict=True)
        references = tuple(parts[v][0] for v, skipped in pairs if skipped and variables[v].is_factor)
        columns = tuple(range(first, first + block.width))
        terms.append(Term(label, columns, frozenset(members), spellings, cells, references))
    return DesignLayout(
        tuple(blocks), tuple(parts), _numbered_if_repeated(slopes), tuple(terms), tuple(smooths.values())
    )


def _has_line(bound_formula: BoundFormula, term: tuple[int, ...]) -> bool:
    """Whether the model also has this term with x in the place of s(x)."""
    nodes = [variable.step.node for variable in bound_formula.variables]
    line = {bound_formula.variables[term[0]].step.operands[0].node, *(nodes[v] for v in term[1:])}
    return any({nodes[v] for v in other} == line for other in bound_formula.terms)


def _contrasts(bound_formula: BoundFormula) -> Iterator[tuple[int, ...]]:
    """R's rule: a factor loses its first level if an earlier term holds the rest of its own term.

    Without an intercept or absorbed effects, the first factor in the model keeps all its levels.
    """
    is_factor = [variable.is_factor for variable in bound_formula.variables]
    # For each variable, the earlier terms that hold it, as the bits of an integer.
    holders = [0] * len(is_factor)
    owed_intercept = not (bound_formula.has_intercept or bound_formula.absorbed)
    for index, term in enumerate(bound_formula.terms):
        skipped = [0] * len(term)
        for place, variable in enumerate(term):
            if is_factor[variable]:
                earlier = -1
                for other in term:
                    earlier &= -1 if other == variable else holders[other]
                skipped[place] = int(earlier != 0 and not owed_intercept)
                owed_intercept = False
        for variable in term:
            holders[variable] |= 1 << index
        yield tuple(skipped)


def _labels(variables: Sequence[Variable]) -> list[str]:
    """Labels that differ from each other and from the parameters' names, and cannot pass for a cell's."""
    uses = Counter(variable.label for variable in variables)
    labels = []
    for variable in variables:
        label = variable.label
        if uses[label] > 1 and not variable.is_smooth:
            label = variable.text
        if variable.step.operation == "column" and label == variable.step.setting:
            stem = label.partition(":")[0].partition("[")[0]
            if label in PARAMETERS or not label.strip() or (stem != label and stem in uses):
                label = backticked(label)
        labels.append(label)
    return labels


def _cells(parts: Sequence[Sequence[str]]) -> list[str]:
    cells = list(parts[0])
    for names in parts[1:]:
        cells = [f"{cell}:{name}" for name in names for cell in cells]
    return cells


def _numbered_if_repeated(names: list[str]) -> tuple[str, ...]:
    """A level's own text can hold brackets and colons, and so spell another column's name."""
    seen: dict[str, None] = {}
    for place, name in enumerate(names, 1):
        while name in seen:
            name = f"{name} #{place}"
        seen[name] = None
    return tuple(seen)
