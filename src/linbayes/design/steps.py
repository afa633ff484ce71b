"""Expressions whose names and types have been checked against the columns."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.wording import printable
from linbayes.language.tree import Node
from linbayes.tables.batch import Kind

SUMMARIES = ("mean", "sd", "var", "min", "max", "quantile")
LEARNED = (*SUMMARIES, "scale", "poly", "s")
"""The operations whose constants come from the data."""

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
    """The setting of a "quantile" step."""

    probabilities: tuple[float, ...]
    among: tuple[float, float] | None = None
    """If given, they are those of all values in this range, in rows that are used or not, as R's knots are."""


class Points(NamedTuple):
    """Knots or breaks. Each NaN in `values` stands for the quantile at the next of the `probabilities`."""

    values: tuple[float, ...]
    probabilities: tuple[float, ...] = ()

    @classmethod
    def at_quantiles(cls, probabilities: Sequence[float]) -> "Points":
        """Points that are all quantiles."""
        return cls((math.nan,) * len(probabilities), tuple(probabilities))

    def to_learn(self, node: Node, x: Step, among: tuple[float, float] = (-math.inf, math.inf)) -> list[Step]:
        """The operand, if one is needed, by which the step at `node` learns its quantiles of `x`."""
        setting = Quantiles(self.probabilities, among)
        return [Step("quantile", "number", node, (x,), setting)] if self.probabilities else []

    def placed(self, step: Step, constants: Constants) -> FloatArray:
        """The points, with what their step has learned."""
        values = np.array(self.values)
        values[np.isnan(values)] = constants.get(step.text, ())
        return values
