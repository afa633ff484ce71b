"""A formula as the builder sees it: each column has a role. Terms that no role stands for are left as typed."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations

ROLES = {
    "plain": ("As it is", ["{0}"]),
    "log": ("Log", ["log({0})"]),
    "square": ("With its square", ["{0}", "I({0}^2)"]),
    "spline": ("Spline", ["s({0})"]),
    "factor": ("Factor", ["factor({0})"]),
    "groups": ("Group effects", ["(1 | {0})"]),
    "absorbed": ("Absorbed effects", []),
}

_NAME = r"`(?:[^`\\]|\\.)*`|[^`()|,^:*+/\s-]+"
_PIECE = re.compile(r"""`(?:[^`\\]|\\.)*`|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|.""", re.DOTALL)
_FORMS = {
    "plain": re.compile(rf"({_NAME})"),
    "log": re.compile(rf"log\(({_NAME})\)"),
    "square": re.compile(rf"I\(({_NAME})\^2\)"),
    "spline": re.compile(rf"(?:s|ns|bs)\(({_NAME})(?:,.*)?\)"),
    "factor": re.compile(rf"(?:factor|as\.factor|C|relevel)\(({_NAME})(?:,.*)?\)"),
    "groups": re.compile(rf"\(.*\|({_NAME})\)"),
}


def _split(text: str, signs: str) -> list[str]:
    """Cut at the signs that are outside brackets and quotes. A minus stays with what follows it."""
    cuts, depth = [""], 0
    for piece in _PIECE.findall(text):
        depth += (piece in ("(", "[")) - (piece in (")", "]"))
        if not depth and piece in tuple(signs):
            cuts.append("-" * (piece == "-"))
        else:
            cuts[-1] += piece
    return [cut.strip() for cut in cuts]


@lru_cache(maxsize=4096)
def reading(term: str) -> tuple[str, str]:
    """The column that a term is made from and the role that it has, or two blanks."""
    bare = "".join(piece for piece in _PIECE.findall(term) if not piece.isspace())
    return next(
        ((found[1], role) for role, form in _FORMS.items() if (found := form.fullmatch(bare))), ("", "")
    )


def _expanded(term: str) -> list[str]:
    """`a * b` as its three terms, so that each can be changed."""
    members = _split(term, "*")
    if len(members) > 4 or not all(reading(member)[0] for member in members):
        return [term]
    return [":".join(some) for size in range(len(members)) for some in combinations(members, size + 1)]


class Formula:
    """`columns` are the file's, in order and spelled as in a formula. `numbers` are those that are not text."""

    def __init__(self, text: str, columns: Sequence[str], numbers: Sequence[str]) -> None:
        self._places, self._numbers = {name: place for place, name in enumerate(columns)}, set(numbers)
        self.response, *right = _split(text, "~")
        terms, *absorbed = _split("~".join(right), "|")
        self.terms = [
            each for term in _split(terms, "+-") if term not in ("", "1") for each in _expanded(term)
        ]
        self.absorbed = [term for term in _split("|".join(absorbed), "+") if term]

    def __str__(self) -> str:
        right = " ".join(f"+ {term}" if term[0] != "-" else term for term in self.terms).removeprefix("+ ")
        return f"{self.response} ~ {right or 1}" + f" | {' + '.join(self.absorbed)}" * bool(self.absorbed)

    @property
    def response_role(self) -> tuple[str, str]:
        return reading(self.response)

    def roles(self) -> dict[str, str]:
        """Of the columns that are in the model."""
        readings = sorted(map(reading, self.terms), key=lambda pair: pair[1] != "plain")
        left_out = {term[1:].strip() for term in self.terms if term[0] == "-"}
        dotted = {name: "plain" for name in self._places if name not in left_out} if "." in self.terms else {}
        return dotted | dict(readings) | dict.fromkeys(self.absorbed, "absorbed")

    def set_response(self, column: str, logged: bool) -> None:
        self.response = column
        self.set_role(column, "")
        self.response = f"log({column})" if logged else column

    def set_role(self, column: str, role: str) -> None:
        """Put a column in the model, or with no role take it out. Its interactions follow it."""
        if role and role == self.roles().get(column):
            return
        wanted = [form.format(column) for form in ROLES[role][1]] if role else []
        if "." in self.terms and column != self.response:
            wanted = wanted[1:] if column in wanted else [*wanted, f"- {column}"]
        own = [term for term in self.terms if reading(term.removeprefix("-"))[0] == column]
        self.terms = [term for term in self.terms if term not in own]
        self.absorbed = [name for name in self.absorbed if name != column] + [column] * (role == "absorbed")
        self.absorbed.sort(key=self._order)
        for term in wanted:
            self._insert(term)
        for term in list(self.terms):
            members = _split(term, ":") if ":" in term else []
            if len(members) > 1 and column in (reading(member)[0] for member in members):
                renamed = ":".join(self._member(column) if reading(m)[0] == column else m for m in members)
                place = self.terms.index(term)
                self.terms[place : place + 1] = [renamed] * bool(role)
            elif term.startswith("(") and (group := reading(term)[0]) and group != column:
                slopes = _split(_split(term[1:-1], "|")[0], "+")
                if column in (reading(slope)[0] for slope in slopes):
                    kept = (
                        self._member(column) * bool(role) if reading(s)[0] == column else s for s in slopes
                    )
                    self.terms[self.terms.index(term)] = f"({' + '.join(filter(None, kept)) or 1} | {group})"

    def interact(self, *columns: str) -> None:
        members = sorted(map(self._member, columns), key=self._order)
        if all(sorted(_split(term, ":")) != sorted(members) for term in self.terms):
            self._insert(":".join(members))

    def vary(self, slope: str, group: str) -> None:
        """Let a column's slope differ between groups."""
        self.set_role(group, "groups")
        term = next(term for term in self.terms if reading(term) == (group, "groups"))
        slopes = {*_split(_split(term[1:-1], "|")[0], "+"), self._member(slope)} - {"1"}
        self.terms[self.terms.index(term)] = f"({' + '.join(sorted(slopes, key=self._order))} | {group})"

    def _member(self, column: str) -> str:
        """The form that a column takes in an interaction."""
        role = self.roles().get(column)
        if role in ("log", "factor"):
            return next(term for term in self.terms if reading(term) == (column, role))
        return f"factor({column})" if role in ("groups", "absorbed") and column in self._numbers else column

    def _order(self, term: str) -> tuple[object, ...]:
        """Terms go in the order of the file's columns, with interactions and then group effects last."""
        readings = [reading(member) for member in _split(term.removeprefix("-"), ":")]
        places = [self._places.get(column, -1) for column, _ in readings]
        return term[0] == "-", readings[0][1] == "groups", len(places), places, readings[0][1] == "square"

    def _insert(self, term: str) -> None:
        order, place = self._order(term), len(self.terms)
        while place and self._order(self.terms[place - 1]) > order:  # type: ignore[operator]
            place -= 1
        self.terms.insert(place, term)
