"""Expressions whose names and types have been checked against the columns."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from linbayes.core.wording import printable
from linbayes.language.tree import Node
from linbayes.tables.batch import Kind

SUMMARIES = ("mean", "sd", "var", "min", "max", "quantile")
LEARNED = (*SUMMARIES, "scale", "poly", "s")
"""The operations whose constants come from the data."""

LARGEST = 1e150
"""Squares of larger values overflow."""
ANY_VALUE = (-LARGEST, LARGEST)

Constants = Mapping[str, tuple[float, ...]]
"""What was learned for each such step, by its text."""


class Step(NamedTuple):
    """One operation on the results of others. `setting` is a column's name, a constant or an option."""

    operation: str
    kind: Kind
    node: Node
    operands: tuple["Step", ...] = ()
    setting: Any = None

    @property
    def text(self) -> str:
        """The step as typed."""
        return self.node.span.text

    @property
    def title(self) -> str:
        """What a message calls it."""
        return printable(self.setting) if self.operation == "column" else self.node.brief

    def walk(self, stop: tuple[str, ...] = ()) -> Iterator["Step"]:
        """The step and all within it, but for what is within the operations in `stop`."""
        waiting = [self]
        while waiting:
            step = waiting.pop()
            yield step
            if step.operands and step.operation not in stop:
                waiting.extend(step.operands[::-1])

    def columns(self, stop: tuple[str, ...] = ()) -> list[str]:
        """The columns that it reads."""
        return list(dict.fromkeys(step.setting for step in self.walk(stop) if step.operation == "column"))

    def unlearned(self, constants: Constants) -> list["Step"]:
        """The steps in it that still lack their constants."""
        return [step for step in self.walk() if step.operation in LEARNED and step.text not in constants]


class Quantiles(NamedTuple):
    """The setting of a "quantile" step. A spline or cut() has such a step, with the same text, for its knots."""

    probabilities: tuple[float, ...]
    among: tuple[float, ...] = ()
    """If given, they are those of all values in this range, in rows that are used or not, as R's knots are."""
