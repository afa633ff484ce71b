"""A response such as log(y) as a function of one column: its inverse and its Jacobian."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.design.batch_view import BatchView, naming_rows
from linbayes.design.binding import Schema
from linbayes.design.steps import SUMMARIES, Constants, Step
from linbayes.language.arithmetic import apply_infix
from linbayes.language.tree import Name, Span
from linbayes.tables.batch import Batch

_Function = Callable[[Any, float], Any]


class _Rule(NamedTuple):
    """A monotone function of x with one constant c, its inverse, and the log of its slope's size."""

    forward: _Function
    inverse: _Function
    log_slope: _Function


_RULES = {
    "add": _Rule(lambda x, c: x + c, lambda z, c: z - c, lambda x, c: 0.0),
    "multiply": _Rule(lambda x, c: x * c, lambda z, c: z / c, lambda x, c: math.log(abs(c))),
    "log": _Rule(lambda x, c: np.log(x), lambda z, c: np.exp(z), lambda x, c: -np.log(x)),
    "log1p": _Rule(lambda x, c: np.log1p(x), lambda z, c: np.expm1(z), lambda x, c: -np.log1p(x)),
    "exp": _Rule(lambda x, c: np.exp(x), lambda z, c: np.log(np.maximum(z, 0)), lambda x, c: x),
    "asinh": _Rule(lambda x, c: np.asinh(x), lambda z, c: np.sinh(z), lambda x, c: -np.log(np.hypot(1, x))),
    "power": _Rule(
        lambda x, c: x**c,
        lambda z, c: np.maximum(z, 0) ** (1 / c),
        lambda x, c: math.log(abs(c)) + (c - 1) * np.log(x),
    ),
}
_Stage = tuple[str, float]
_FUNCTIONS: dict[str, list[_Stage]] = {
    "log": [("log", 1.0)],
    "log10": [("log", 1.0), ("multiply", 1 / math.log(10))],
    "log2": [("log", 1.0), ("multiply", 1 / math.log(2))],
    "log1p": [("log1p", 1.0)],
    "exp": [("exp", 1.0)],
    "expm1": [("exp", 1.0), ("add", -1.0)],
    "asinh": [("asinh", 1.0)],
    "sqrt": [("power", 0.5)],
}


@dataclass(frozen=True)
class ResponseScale:
    """`column` is `None` unless the response is a monotone function of it. Powers are of positive values."""

    column: str | None
    stages: tuple[_Stage, ...] = ()
    columns: Schema | None = None

    @property
    def increasing(self) -> bool:
        """Whether the response rises with the column."""
        return sum(c < 0 for rule, c in self.stages if rule != "add") % 2 == 0

    @property
    def is_linear(self) -> bool:
        """Whether the response only changes the column's units, so that means carry over too."""
        return self.column is not None and all(rule in ("add", "multiply") for rule, _ in self.stages)

    def inverse(self, values: FloatArray) -> FloatArray:
        """Values of the response in the column's units. One that it cannot take gives the nearest limit."""
        with np.errstate(all="ignore"):
            for rule, constant in self.stages[::-1]:
                values = _RULES[rule].inverse(values, constant)
        return values

    def log_jacobian(self, batch: Batch, kept: IntArray | None) -> FloatArray:
        """log |d response / d column| in each kept row. It is not finite for sqrt(0)."""
        assert self.column is not None and self.columns is not None
        with naming_rows(batch):
            values = BatchView(batch, self.columns, {}, kept).column(self.column)
            total = np.zeros(len(values))
            for rule, constant in self.stages:
                total += _RULES[rule].log_slope(values, constant)
                values = _RULES[rule].forward(values, constant)
        return total


def range_steps(response: Step) -> list[Step]:
    """The least and greatest value of the column, if it takes them to tell whether the response is monotone."""
    found = [step for step in response.walk(SUMMARIES) if step.operation == "column"]
    if len(found) != 1 or not any(map(_is_power, response.walk(SUMMARIES))):
        return []
    texts = {end: f"{end}({found[0].text})" for end in ("min", "max")}
    return [
        Step(end, "number", Name(Span(text, 0, len(text)), text), (found[0],)) for end, text in texts.items()
    ]


def _is_power(step: Step) -> bool:
    """Whether it raises something that varies, or divides by it."""
    if step.operation != "infix":
        return False
    parts = zip(step.setting, step.operands[:-1], step.operands[1:], strict=True)
    return any(
        (operator == "^" and left.columns(SUMMARIES)) or (operator == "/" and right.columns(SUMMARIES))
        for operator, left, right in parts
    )


def response_scale(step: Step, columns: Schema, constants: Constants) -> ResponseScale:
    """How a response is made from its column."""
    ends = np.array([constants[end.text][0] for end in range_steps(step)])
    if not (found := monotone_stages(step, constants, lambda inner: inner.operation == "column")):
        return ResponseScale(None)
    step, stages = found
    for rule, constant in stages:
        if rule == "power" and (ends < 0).any():
            return ResponseScale(None)
        with np.errstate(all="ignore"):
            ends = _RULES[rule].forward(ends, constant)
    return ResponseScale(step.setting, tuple(stages), {step.setting: columns[step.setting]})


def monotone_stages(
    step: Step, constants: Constants, is_inner: Callable[[Step], bool]
) -> tuple[Step, list[_Stage]] | None:
    """Take a step apart from the outside in: the inner step, and what is done to it in turn, if that is monotone."""
    stages: list[_Stage] = []
    # The other operands are the same in every row, so none is read.
    view = BatchView(Batch({}, 1, None), {}, constants)  # type: ignore[arg-type]
    while not is_inner(step):
        varying = [place for place, operand in enumerate(step.operands) if operand.columns(SUMMARIES)]
        if len(varying) != 1 or step.kind != "number" or step.operation in ("ifelse", "powers"):
            return None
        place = varying[0]
        with np.errstate(all="ignore"):
            values = [None if i == place else view.numbers(part)[0] for i, part in enumerate(step.operands)]
            outer = _stages(step, place, values, constants)
        if outer is None or not all(math.isfinite(c) and (c or rule == "add") for rule, c in outer):
            return None
        stages[:0] = [(rule, float(c)) for rule, c in outer if (rule, c) != ("power", 1)]
        step = step.operands[place]
    return step, stages


def _stages(step: Step, place: int, values: list[Any], constants: Constants) -> list[_Stage] | None:
    """What a step does to its operand at `place`, given the values of the others."""
    if step.operation == "scale":
        centre, spread = constants[step.text]
        return [("add", -centre), ("multiply", 1 / spread)]
    if step.operation == "unary":
        return [("multiply", -1.0)] if step.setting == "-" else []
    if step.operation == "function":
        if step.setting == "log" and len(values) == 2:
            return None if place else [("log", 1.0), ("multiply", 1 / np.log(values[1]))]
        return _FUNCTIONS.get(step.setting)
    operators = step.setting
    if operators == ("^",):
        return [("multiply", np.log(values[0])), ("exp", 1.0)] if place else [("power", values[1])]
    if operators[0] not in ("+", "-", "*", "/"):
        return None
    is_sum = operators[0] in "+-"
    values[place] = 0.0 if is_sum else 1.0
    stages = [("add" if is_sum else "multiply", apply_infix(operators, values))]
    if place and operators[place - 1] in "-/":
        stages.insert(0, ("multiply" if is_sum else "power", -1.0))
    return stages
