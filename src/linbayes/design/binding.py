"""From a tree to steps: every name, function and type is checked before any row is read."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from linbayes.core import limits
from linbayes.core.wording import quoted, suggestion
from linbayes.design.intervals import Intervals
from linbayes.design.labels import named_codes, named_number
from linbayes.design.literals import (
    CONSTANTS,
    flag,
    list_items,
    literal,
    long_digits,
    numbers_in,
    texts_in,
    whole_number,
    whole_range,
)
from linbayes.design.mentions import MATCHES
from linbayes.design.steps import ANY_VALUE, LARGEST, SUMMARIES, Quantiles, Step
from linbayes.language.arithmetic import FUNCTIONS, function_arguments, match_arguments, unknown_function
from linbayes.language.groups import FACTOR_FUNCTIONS
from linbayes.language.parser import COMPARISONS
from linbayes.language.quantities import constant_value
from linbayes.language.tree import (
    EXACT_INTEGERS,
    Call,
    Dot,
    Infix,
    Name,
    Node,
    Number,
    Text,
    Unary,
)
from linbayes.tables.batch import ColumnInfo, Kind

Schema = Mapping[str, ColumnInfo]

TEXT_FUNCTIONS: dict[str, Callable[[str], str]] = {
    "tolower": str.lower,
    "toupper": str.upper,
    "trimws": str.strip,
}
_BASES = ("poly", "ns", "bs", "s")
_OF_LEVELS = ("cut", "interaction", "addNA")
_OTHERS = ("I", "ifelse", "is.na", "as.numeric", "as.integer", "as.Date", "scale", "median", "offset")
_ADVICE = {
    ("offset", *_BASES, *FACTOR_FUNCTIONS): "{}() can stand only by itself among a formula's covariates.",
    ("c",): 'A list can stand only after %in%, as in x %in% c("a", "b").',
    ("cbind",): "A formula has one response, and its covariates are joined with +.",
    ("Q",): "Put a name with spaces or signs in backticks, as in `Body Mass`.",
    ("center", "standardize"): "Write scale(x) to standardize x, or scale(x, scale=FALSE) to centre it.",
    ("te", "ti", "cr", "rcs", "lo"): "{}() is not supported. The splines are s(x), ns(x, 4) and bs(x, 5).",
    (
        "lag",
        "diff",
        "cumsum",
        "rank",
    ): "{}() is not supported, as rows are read apart. Add the column to the data.",
    ("isnan", "isna", "isnull"): "Write is.na(x).",
    ("power", "pow", "square"): "Write a power as I(x^2).",
    ("ordered", "as.ordered", "as.character"): "Write factor(x).",
}


def require_exact_comparisons(steps: Iterable[Step], columns: Schema) -> None:
    """Refuse a comparison that rounding, or a label that codes share, would decide."""
    for step in (part for whole in steps for part in whole.walk()):
        if step.operation not in ("in", "infix", "collate") or step.kind != "boolean":
            continue
        subject = next((side for side in step.operands if side.columns()), step.operands[0])
        for item in (item for side in step.node.children for item in list_items(side)):
            text = item.value if isinstance(item, Text) else long_digits(item)
            if step.operation != "in" and len(named_codes(text, info_of(subject, columns))) > 1:
                raise item.span.error("Several codes have this label. Compare with one of the codes.")
            digits = text.lstrip("-") if step.operation == "in" else text.strip("-0")
            if subject.kind != "text" and digits.isdecimal() and float(digits) >= EXACT_INTEGERS:
                raise item.span.error(
                    f"{quoted(subject.title)} is held as floating-point numbers here, which cannot tell "
                    f"{item.brief} from its neighbours. An identifier must be stored as text or integers, and "
                    "be matched with ==, != or %in%. A measurement can be written as 1.5e18."
                )


def bind(node: Node, columns: Schema) -> Step:
    """The steps that work out an expression."""
    match node:
        case Name(name=name):
            if name in columns:
                return Step("column", columns[name].kind, node, (), name)
            if name not in CONSTANTS:
                raise node.span.error(f"A value should stand here, not {quoted(name)}.")
            return Step("constant", CONSTANTS[name][0], node, (), CONSTANTS[name][1])
        case Number():
            return Step("constant", "number", node, (), node.value)
        case Text():
            return Step("constant", "text", node, (), node.value)
        case Unary(operator=operator):
            operand = bind_number(node.operand, columns)
            return Step("unary", "boolean" if operator == "!" else "number", node, (operand,), operator)
        case Infix():
            return _infix(node, columns)
        case Call():
            return _call(node, columns)
    assert isinstance(node, Dot)
    raise node.span.error("'.' stands for all other columns only among a formula's terms.")


def bind_number(node: Node, columns: Schema) -> Step:
    """Like `bind`, where text will not do."""
    step = bind(node, columns)
    if step.kind == "text":
        advice = "A column's name goes in backticks." if step.operation == "constant" else ""
        raise node.span.error(f"Numbers are needed here, but {quoted(step.title)} is text. {advice}".strip())
    return step


def bind_condition(node: Node, columns: Schema) -> Step:
    """Like `bind`, for what must be true or false."""
    step = bind(node, columns)
    if step.kind != "boolean":
        example = f"{node.brief} == " + ('"a"' if step.kind == "text" else "1")
        raise node.span.error(f"A condition is needed here, such as {example}.")
    return step


def info_of(step: Step, columns: Schema) -> ColumnInfo:
    """What the source says about a step's values, if they are a column's."""
    return columns[step.setting] if step.operation == "column" else ColumnInfo(step.kind)


def _infix(node: Infix, columns: Schema) -> Step:
    operators = node.operators
    if operators == ("%in%",):
        return _membership(node, bind(node.operands[0], columns), list_items(node.operands[1]), columns)
    if operators[0] in COMPARISONS:
        sides = [bind(operand, columns) for operand in node.operands]
        subject = next((side for side in sides if side.operation != "constant"), sides[0])
        if operators in MATCHES:
            other = sides[subject is sides[0]]
            if other.operation == "constant" or long_digits(other.node):
                found = _membership(node, subject, [other.node], columns)
                return found if operators == ("==",) else Step("unary", "boolean", node, (found,), "!")
        operands = tuple(_comparable(side, subject, columns) for side in sides)
        if subject.kind == "text":
            return Step(
                "collate", "boolean", node, operands, (operators, info_of(subject, columns).level_order)
            )
        return Step("infix", "boolean", node, operands, operators)
    if stray := next((operator for operator in operators if operator in (":", "~", "%in%")), None):
        raise node.span.error(f"'{stray}' has no meaning here. Multiply with *, and group with parentheses.")
    operands = tuple(bind_number(operand, columns) for operand in node.operands)
    return Step("infix", "boolean" if operators[0] in "&|" else "number", node, operands, operators)


def _membership(node: Infix, subject: Step, items: list[Node], columns: Schema) -> Step:
    values: set[float | str] = set()
    ranges = []
    for item in items:
        ends = whole_range(item)
        step = Step("constant", "number", item, (), 0.0) if ends else bind(item, columns)
        if subject.kind == "text" and (digits := long_digits(item)):
            step = Step("constant", "text", item, (), digits)
        elif step.operation != "constant":
            step = Step("constant", "number", item, (), constant_value(item))
        if step.kind == "text" and (codes := named_codes(step.setting, info_of(subject, columns))):
            values.update(codes)
            continue
        value = _comparable(step, subject, columns).setting
        if ends:
            ranges.append(sorted(ends))
        else:
            values.add(value)
    return Step("in", "boolean", node, (subject,), (frozenset(values), ranges))


def _comparable(side: Step, subject: Step, columns: Schema) -> Step:
    """One side of a comparison, with a date or a value label in quotes turned into what it stands for."""
    info = info_of(subject, columns)
    if side.operation == "constant" and side.kind == "text":
        codes = named_codes(side.setting, info)
        if codes or subject.kind == "text":
            return Step("constant", subject.kind, side.node, (), codes[0] if codes else side.setting)
        if (value := named_number(side.setting, info)) is not None:
            return Step("constant", subject.kind, side.node, (), value)
        if subject.kind == "date":
            raise side.node.span.error('Write a date as "2024-03-31".')
        labels = info.value_labels.values()
        holds = "TRUE or FALSE" if subject.kind == "boolean" else "numbers"
        advice = suggestion(side.setting, labels) if labels else ""
        raise side.node.span.error(f"{quoted(subject.title)} holds {holds}, not this text. {advice}".strip())
    if side.operation == "constant" and math.isnan(side.setting):
        raise side.node.span.error("Nothing compares with NA. Test for a missing value with is.na(x).")
    if (side.kind == "text") != (subject.kind == "text"):
        text, other = (side, subject) if side.kind == "text" else (subject, side)
        raise side.node.span.error(
            f"{quoted(text.title)} is text, so it cannot be compared with {other.title}. Text goes in quotes."
        )
    if subject.kind == "date" and side.kind == "number" and not side.columns():
        raise side.node.span.error('Compare a date with one in quotes, such as "2024-03-31".')
    return side


def _call(node: Call, columns: Schema) -> Step:
    function = node.function
    if function in ("(", "I"):
        return bind(match_arguments(node, ("x",), 1)["x"], columns)
    if function in FUNCTIONS:
        operands = tuple(bind_number(argument, columns) for argument in function_arguments(node))
        return Step("function", "number", node, operands, function)
    if function in (*SUMMARIES, "median"):
        return _summary(node, columns)
    if function == "scale":
        given = match_arguments(node, ("x", "center", "scale"), 1)
        options = [literal(given[name]) if name in given else True for name in ("center", "scale")]
        if any(isinstance(option, str) or not abs(option) < LARGEST for option in options):
            raise node.span.error("center= and scale= must each be TRUE, FALSE or a number.")
        return Step("scale", "number", node, (bind_number(given["x"], columns),), tuple(options))
    if function == "ifelse":
        return _ifelse(node, columns)
    if function == "cut":
        return _cut(node, columns)
    if function in ("interaction", "addNA"):
        return _of_factors(node, columns)
    if function in ("is.na", "as.numeric", "as.integer", "as.Date", *TEXT_FUNCTIONS):
        return _conversion(node, match_arguments(node, ("x",), 1)["x"], columns)
    for functions, advice in _ADVICE.items():
        if function in functions:
            raise node.span.error(advice.format(function))
    raise unknown_function(
        node, [*FUNCTIONS, *FACTOR_FUNCTIONS, *_OTHERS, *_BASES, *_OF_LEVELS, *SUMMARIES, *TEXT_FUNCTIONS]
    )


def _summary(node: Call, columns: Schema) -> Step:
    function, is_quantile = node.function, node.function == "quantile"
    given = match_arguments(node, ("x", *["probs"] * is_quantile, "na.rm"), 1 + is_quantile)
    operand = bind_number(given["x"], columns)
    kind: Kind = "date" if operand.kind == "date" and function not in ("sd", "var") else "number"
    if len(node.arguments) > 1 + is_quantile:
        raise node.span.error(f"{function}() sums up one column. pmin() and pmax() compare row by row.")
    if function not in ("median", "quantile"):
        return Step(function, kind, node, (operand,))
    probabilities = numbers_in(given["probs"]) if is_quantile else (0.5,)
    if len(probabilities) > 1 or not 0 <= probabilities[0] <= 1:
        raise node.span.error("quantile() takes one probability between 0 and 1, as in quantile(x, 0.9).")
    return Step("quantile", kind, node, (operand,), Quantiles(probabilities))


def _cut(node: Call, columns: Schema) -> Step:
    parameters = "x", "breaks", "labels", "include.lowest", "right", "dig.lab", "ordered_result"
    given = match_arguments(node, parameters, 2)
    x = bind_number(given["x"], columns)
    if x.kind == "date":
        raise node.span.error(
            'cut() takes numbers. Compare a date with one in quotes: I(day >= "2024-03-31").'
        )
    breaks, operands = numbers_in(given["breaks"]), [x]
    if len(breaks) == 1:
        whole_number(given["breaks"], 0, "The number of intervals", 2, limits.FACTOR_LEVELS)
        operands.append(Step("quantile", "number", node, (x,), Quantiles((0.0, 1.0), ANY_VALUE)))
    elif len(set(breaks)) < len(breaks):
        raise given["breaks"].span.error("The breaks must differ.")
    labels = texts_in(given["labels"]) if "labels" in given else ()
    is_numbered = labels == ("FALSE",)
    setting = Intervals(
        breaks,
        () if is_numbered else labels,
        flag(given.get("include.lowest")),
        "right" not in given or flag(given["right"]),
        whole_number(given.get("dig.lab"), 3, "dig.lab", 1, 22),
    )
    return Step("cut", "number" if is_numbered else "text", node, tuple(operands), setting)


def _of_factors(node: Call, columns: Schema) -> Step:
    """interaction() or addNA(). Neither `drop` nor `ifany` matters, as unused levels are always dropped."""
    if node.function == "addNA":
        parts, separator = [match_arguments(node, ("x", "ifany"), 1)["x"]], ""
    else:
        given = match_arguments(replace(node, arguments=node.arguments[:1]), ("x", "sep", "drop"), 1)
        parts = [given["x"], *node.arguments[1:]]
        separator = str(literal(given["sep"])) if "sep" in given else "."
    for place, part in enumerate(parts):
        if isinstance(part, Call) and part.function in FACTOR_FUNCTIONS and len(part.children) == 1:
            parts[place] = part.children[0]
    return Step(node.function, "text", node, tuple(bind(part, columns) for part in parts), separator)


def _ifelse(node: Call, columns: Schema) -> Step:
    test, *given = match_arguments(node, ("test", "yes", "no"), 3).values()
    branches = [bind(branch, columns) for branch in given]
    kinds = {branch.kind for branch in branches if branch.operation != "constant" or branch.text != "NA"}
    if "text" in kinds and len(kinds) > 1:
        raise node.span.error("The two outcomes of ifelse() must both be text or both be numbers.")
    kind = kinds.pop() if len(kinds) == 1 else "number"
    return Step("ifelse", kind, node, (bind_number(test, columns), *branches))


def _conversion(node: Call, argument: Node, columns: Schema) -> Step:
    if node.function == "as.numeric":
        return Step("unary", "number", node, (bind_number(argument, columns),), "+")
    if node.function == "as.integer":
        return Step("function", "number", node, (bind_number(argument, columns),), "trunc")
    operand = bind(argument, columns)
    if node.function == "is.na":
        return Step("is.na", "boolean", node, (operand,))
    if node.function == "as.Date":
        if operand.kind != "date" and (operand.operation, operand.kind) != ("constant", "text"):
            raise node.span.error('as.Date() takes a date in quotes, such as "2024-03-31".')
        return _comparable(operand, Step("constant", "date", node), columns)
    if operand.kind != "text":
        raise argument.span.error(f"{node.function}() needs text, which {quoted(operand.title)} is not.")
    return Step("relabel", "text", node, (operand,), node.function)
