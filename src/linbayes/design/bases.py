"""The variables that give several columns of one number: poly(), ns(), bs() and s()."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from linbayes.core import limits
from linbayes.core.arrays import FloatArray
from linbayes.core.errors import DataError
from linbayes.design.binding import Schema, bind_number, bind_points, flag, literal, whole_number
from linbayes.design.distribution import orthogonal_polynomials
from linbayes.design.splines import SMOOTH_KNOTS, Spline, b_spline, smooth
from linbayes.design.steps import Constants, Points, Step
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
    knots: Points
    """The two of the boundary, and then the interior ones."""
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
    ends, among = Points.at_quantiles([0.0, 1.0]), (-math.inf, math.inf)
    if "Boundary.knots" in given and len((ends := bind_points(given["Boundary.knots"], x)).values) != 2:
        raise given["Boundary.knots"].span.error("Boundary.knots takes two numbers, as in c(0, 100).")
    if "knots" in given:
        interior = bind_points(given["knots"], x)
    else:
        least = intercept + (1 if node.function == "ns" else degree)
        count = (
            whole_number(given.get("df"), least, f"df in {node.brief}", least, limits.SPLINE_COLUMNS) - least
        )
        interior = Points.at_quantiles(np.linspace(0, 1, count + 2)[1:-1].tolist())
        if not ends.probabilities:
            among = min(ends.values), max(ends.values)
        elif count and ends.probabilities != (0, 1):
            raise node.span.error("With Boundary.knots at quantiles, give knots= in place of df.")
    knots = Points(ends.values + interior.values, ends.probabilities + interior.probabilities)
    setting = _SplineSetting(knots, degree, intercept)
    return Step(node.function, "number", node, (x, *knots.to_learn(node, x, among)), setting)


def _spline(step: Step, constants: Constants) -> Spline:
    if step.operation == "s":
        return smooth(constants[step.text])
    knots, degree, intercept = step.setting
    (low, high), interior = map(sorted, np.split(knots.placed(step, constants), [2]))
    if not (0 < high - low < math.inf and all(low <= knot <= high for knot in interior)):
        raise DataError(
            f"{step.title} needs two different boundary knots with all others between them, but the boundary "
            f"is at {low:g} and {high:g}. Unless Boundary.knots is given, it is the range of {step.operands[0].title}."
        )
    if knots.probabilities:
        interior = _moved_inside(_moved_inside(interior, low, step), high, step)
    return b_spline((low, *interior, high), degree, intercept, step.operation == "ns")


def _moved_inside(knots: list[float], end: float, step: Step) -> list[float]:
    """Ties can put quantiles on the boundary. As in R, they move an eighth of the way to the nearest other knot."""
    nearest = min((knot for knot in knots if knot != end), key=lambda knot: abs(knot - end), default=None)
    if nearest is None and knots:
        raise DataError(
            f"{step.title} has no place for its knots, since {step.operands[0].title} is {end:g} in most rows. "
            "Give them, as in knots=c(1, 5)."
        )
    return [end + (nearest - end) / 8 if nearest is not None and knot == end else knot for knot in knots]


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
