"""What operators and functions do to numbers, wherever they are typed.

Truth is 1 or 0, and NaN where it is unknown, as R's NA is. Callers silence NumPy's warnings.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from linbayes.core.errors import FormulaError
from linbayes.core.wording import listed, quoted, suggestion
from linbayes.language.tree import Call, Node

Operation = Callable[..., Any]


def _comparison(test: Operation) -> Operation:
    return lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, test(a, b))


def _both(a: Any, b: Any) -> Any:
    return np.where((a == 0) | (b == 0), 0.0, np.where(np.isnan(a) | np.isnan(b), np.nan, 1.0))


def _not(a: Any) -> Any:
    return 1.0 - np.abs(np.sign(a))


def _log(x: Any, base: Any = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _round(x: Any, digits: Any = 0.0) -> Any:
    unit = np.power(10.0, np.rint(digits))
    return np.rint(x * unit) / unit


BINARY: dict[str, Operation] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": lambda a, b: np.asarray(a) ** b,
    "%%": np.mod,
    "%/%": np.floor_divide,
    "<": _comparison(np.less),
    "<=": _comparison(np.less_equal),
    ">": _comparison(np.greater),
    ">=": _comparison(np.greater_equal),
    "==": _comparison(np.equal),
    "!=": _comparison(np.not_equal),
    "&": _both,
    "|": lambda a, b: _not(_both(_not(a), _not(b))),
}
UNARY: dict[str, Operation] = {"-": np.negative, "+": np.positive, "!": _not}

_NAMED_AS_IN_NUMPY = (
    *("log10", "log2", "log1p", "exp", "expm1", "sqrt", "abs", "sign", "floor", "trunc"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)
FUNCTIONS: dict[str, tuple[Operation, tuple[str, ...], int]] = {
    "log": (_log, ("x", "base"), 1),
    "round": (_round, ("x", "digits"), 1),
    "pmin": (np.minimum, ("x", "y"), 2),
    "pmax": (np.maximum, ("x", "y"), 2),
    "ceiling": (np.ceil, ("x",), 1),
    "signif": (
        lambda x, digits=6.0: _round(x, digits - np.ceil(np.log10(np.abs(x) + (x == 0)))),
        ("x", "digits"),
        1,
    ),
    "qlogis": (lambda p: np.log(p) - np.log1p(-p), ("p",), 1),
    "plogis": (lambda q: 1 / (1 + np.exp(-q)), ("q",), 1),
    **{name: (getattr(np, name), ("x",), 1) for name in _NAMED_AS_IN_NUMPY},
}
"""For each function of numbers: what it does, its parameters, and how many of them must be given."""


def apply_infix(operators: Sequence[str], operands: Iterable[Any]) -> Any:
    """Work from left to right. `a < b < c` means `a < b & b < c`."""
    values = iter(operands)
    result = left = next(values)
    for index, (operator, right) in enumerate(zip(operators, values, strict=True)):
        if index and operator[0] in "<>=!":
            result = _both(result, BINARY[operator](left, right))
        else:
            result = BINARY[operator](result, right)
        left = right
    return result


def match_arguments(call: Call, parameters: Sequence[str], required: int) -> dict[str, Node]:
    """The given arguments by parameter, in the parameters' order. As in R, named ones are placed first."""
    given = dict(call.keywords)
    for keyword, value in given.items():
        if keyword not in parameters:
            raise value.span.error(
                f"{call.function}() has no setting {quoted(keyword)}. {suggestion(keyword, parameters)}"
            )
    free = [parameter for parameter in parameters if parameter not in given]
    if len(call.arguments) > len(free):
        raise call.arguments[len(free)].span.error(f"{call.function}() takes only {listed(parameters)}.")
    given.update(zip(free, call.arguments, strict=False))
    if lacking := [parameter for parameter in parameters[:required] if parameter not in given]:
        raise call.span.error(f"{call.function}() needs a value for {listed(lacking)}.")
    return {parameter: given[parameter] for parameter in parameters if parameter in given}


def function_arguments(call: Call) -> list[Node]:
    """The arguments of a call of one of `FUNCTIONS`, in order."""
    return list(match_arguments(call, *FUNCTIONS[call.function][1:]).values())


def unknown_function(call: Call, known: Iterable[str]) -> FormulaError:
    """The error for a function that is not among the known ones."""
    advice = (
        "The natural logarithm is log()."
        if call.function == "ln"
        else suggestion(call.function, sorted(known), most=100)
    )
    return call.span.error(f"There is no function {quoted(call.function)}. {advice}")
