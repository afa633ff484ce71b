"""The variables that give several columns of one number: poly(), ns(), bs() and s()."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from linbayes.core import limits
from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.core.wording import listed
from linbayes.design.binding import Schema, bind_number
from linbayes.design.distribution import orthogonal_polynomials
from linbayes.design.literals import flag, literal, numbers_in, whole_number
from linbayes.design.splines import SMOOTH_KNOTS, Spline, b_spline, smooth
from linbayes.design.steps import ANY_VALUE, Constants, Quantiles, Step
from linbayes.language.arithmetic import match_arguments
from linbayes.language.tree import Call, Name, Node

BASES = ("poly", "powers", "ns", "bs", "s")
_PARAMETERS = {
    "poly": ("x", "degree", "raw"),
    "ns": ("x", "df", "knots", "intercept", "Boundary.knots"),
    "bs": ("x", "df", "knots", "degree", "intercept", "Boundary.knots"),
    "s": ("x", "k", "by", "bs"),
}


class _SplineSetting(NamedTuple):
    boundary: tuple[float, ...]
    knots: tuple[float, ...]
    """Either is empty if it is learned."""
    degree: int
    intercept: bool


def bind_basis(node: Node, columns: Schema) -> Step | None:
    """Check a call of one of these functions, if the node is one."""
    if not isinstance(node, Call) or node.function not in _PARAMETERS:
        return None
    given = match_arguments(node, _PARAMETERS[node.function], 1)
    x = bind_number(given["x"], columns)
    if node.function == "s":
        if len(node.arguments) > 1:
            raise node.span.error("s() takes one variable, and its settings by name, as in s(x, k=20, by=g).")
        if "bs" in given and literal(given["bs"]) != "tp":
            raise given["bs"].span.error("The only basis of s() is the thin-plate spline. Leave bs= out.")
        return Step("s", "number", node, (x,), whole_number(given.get("k"), 10, "k", 3, SMOOTH_KNOTS))
    if "degree" in given and isinstance(given["degree"], Name):
        raise given["degree"].span.error(
            f"{node.function}() takes one variable, and a number for its degree."
        )
    what = f"The degree of {node.function}()"
    degree = whole_number(
        given.get("degree"), 1 if node.function == "poly" else 3, what, 1, limits.POLY_DEGREE
    )
    if node.function == "poly":
        return Step("powers" if flag(given.get("raw")) else "poly", "number", node, (x,), degree)
    return _bind_spline(node, given, x, degree)


def _bind_spline(node: Call, given: Mapping[str, Node], x: Step, degree: int) -> Step:
    intercept = flag(given.get("intercept"))
    boundary, knots = (numbers_in(given[key]) if key in given else () for key in ("Boundary.knots", "knots"))
    if len(boundary) not in (0, 2):
        raise given["Boundary.knots"].span.error("Boundary.knots takes two numbers, as in c(0, 100).")
    least = intercept + (1 if node.function == "ns" else degree)
    df = whole_number(None if knots else given.get("df"), least, "df", least, limits.SPLINE_COLUMNS)
    probabilities = [0.0, 1.0] * (not boundary) + np.linspace(0, 1, df - least + 2)[1:-1].tolist()
    learned = Step("quantile", "number", node, (x,), Quantiles(tuple(probabilities), boundary or ANY_VALUE))
    operands = (x, learned) if probabilities else (x,)
    return Step(node.function, "number", node, operands, _SplineSetting(boundary, knots, degree, intercept))


def _spline(step: Step, constants: Constants) -> Spline:
    if step.operation == "s":
        return smooth(constants[step.text])
    boundary, typed, degree, intercept = step.setting
    knots = *boundary, *constants.get(step.text, ()), *typed
    (low, high), interior = sorted(knots[:2]), np.sort(knots[2:])
    # Ties can put quantiles on the boundary. As in R, they move an eighth of the way to the nearest other knot.
    for end, nearest in (low, np.min), (high, np.max):
        if not typed and (others := interior[interior != end]).size:
            interior[interior == end] = end + (nearest(others) - end) / 8
    if not (0 < high - low < math.inf and all((low < interior) & (interior < high))):
        raise DataError(
            f"{step.title} needs its knots strictly between its boundary knots, {low:g} and {high:g}, and has "
            f"{listed(f'{knot:g}' for knot in interior) or 'none'}. Give them with knots= or Boundary.knots=."
        )
    return b_spline((low, *interior, high), degree, intercept, step.operation == "ns")


def basis_names(step: Step, constants: Constants) -> tuple[str, ...]:
    """What stands in brackets in the name of each column."""
    is_polynomial = step.operation in ("poly", "powers")
    count = step.setting if is_polynomial else _spline(step, constants).coefficients.shape[1]
    numbers = tuple(map(str, range(1, count + 1)))
    return ("linear", *numbers[:-1]) if step.operation == "s" else numbers


def basis_columns(step: Step, values: FloatArray, constants: Constants) -> list[FloatArray]:
    """The columns at these values of the step's variable."""
    if step.operation == "poly":
        return orthogonal_polynomials(values, constants[step.text])
    if step.operation == "powers":
        return [values**power for power in range(1, step.setting + 1)]
    return _spline(step, constants)(values)
