"""The grammar, and what a formula's operators make of terms."""

import time

import pytest

from linbayes.core.errors import FormulaError, LimitError
from linbayes.language.formulas import parse_formula
from linbayes.language.parser import parse
from linbayes.language.tree import Call, Infix, Unary, bare


def bracketed(node):
    node = bare(node)
    if isinstance(node, Infix):
        rest = "".join(f" {operator} {bracketed(operand)}" for operator, operand in node.rest())
        return f"({bracketed(node.operands[0])}{rest})"
    if isinstance(node, Unary):
        return f"({node.operator}{bracketed(node.operand)})"
    if isinstance(node, Call):
        return f"{node.function}({', '.join(map(bracketed, node.children))})"
    return node.span.text


def terms(text, columns="yabc"):
    formula = parse_formula(text, columns)
    names = [":".join(formula.variables[place].span.text for place in term) for term in formula.terms]
    return " ".join(["1"] * formula.has_intercept + names)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a + b * c", "(a + (b * c))"),
        ("-a^2", "(-(a ^ 2))"),
        ("a^-b * c", "((a ^ (-b)) * c)"),
        ("a^b^c", "(a ^ (b ^ c))"),
        ("-a:b", "((-a) : b)"),
        ("a:b %in% c * d", "(((a : b) %in% c) * d)"),
        ("!a == b & c | d", "(((!(a == b)) & c) | d)"),
        ("x<-1", "(x < (-1))"),
        ("not a > 1 and b in [1, 2] or c", "(((!(a > 1)) & (b %in% c(1, 2))) | c)"),
        ("np.log(a)**2", "(log(a) ^ 2)"),
        ("in + or + not", "(in + or + not)"),
        ("a && b || c", "((a & b) | c)"),
        (".5e-3 + 1. + .x", "(.5e-3 + 1. + .x)"),
    ],
)
def test_precedence_is_rs(text, expected):
    assert bracketed(parse(text)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y ~ 1", "1"),
        ("y ~ a + b + a", "1 a b"),
        ("y ~ 0 + a", "a"),
        ("y ~ -1 + a", "a"),
        ("y ~ a - 1 + 1", "1 a"),
        ("y ~ a - 0", "1 a"),
        ("y ~ a * b", "1 a b a:b"),
        ("y ~ b:a + a", "1 a b:a"),
        ("y ~ a * b - b:a", "1 a b"),
        ("y ~ a * b * c", "1 a b c a:b a:c b:c a:b:c"),
        ("y ~ (a + b + c)^2", "1 a b c a:b a:c b:c"),
        ("y ~ (a + b)^1000000000", "1 a b a:b"),
        ("y ~ a / (b + c)", "1 a a:b a:c"),
        ("y ~ (a + b) / c", "1 a b a:b:c"),
        ("y ~ b %in% a", "1 b:a"),
        ("y ~ .", "1 a b c"),
        ("log(y / a) ~ . - c", "1 b"),
        ("y ~ .^2 - a:b", "1 a b c a:c b:c"),
        ("y ~ log( a ) + log(a) + `a` + a", "1 log( a ) `a`"),
        ("y ~ a + offset(b)", "1 a"),
        ("y ~ a +\n  I(b *\n  c)", "1 a I(b * c)"),
        ("y ~ (a + b > 1) * c", "1 a + b > 1 c a + b > 1:c"),
        ("größe ~ Sepal.Length + 年齢 + आयु + m²", "1 Sepal.Length 年齢 आयु m²"),
    ],
)
def test_terms(text, expected):
    assert terms(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ Age^2", "Write I(Age^2)"),
        ("y ~ Age**2", "Write I(Age**2)"),
        ("y ~ log(a)^2", "Write I(log(a)^2)"),
        ("y ~ (a - 1)^2", "Write I((a - 1)^2)"),
        ("y ~ (a + b)^0.5", "Write I((a + b)^0.5)"),
        ("y ~ a * a", "Write I(a^2)"),
        ("y ~ a / 100", "Write I(a / 100)"),
        ("y ~ 1 / a", "Write I(1 / a)"),
        ("y ~ a %in% c(1, 2)", "Write I(a %in% c(1, 2))"),
        ("y ~ a + 2", "cannot be a term"),
        ("y ~ a * (1 | g)", "can only be added"),
        ("y ~ a + b > 3", "inside I()"),
        ("y ~ !a + b", "inside I()"),
        ("y ~ a:offset(b)", "Add it by itself"),
        ("y ~ a - offset(b)", "offset(-(b))"),
        ("y ~ a + y", "cannot be a covariate too"),
        ("~ a", "no response"),
        ("", "no response"),
        ("a + b", "one ~"),
        ("y ~ a ~ b", "one ~"),
        ("y = a + b", "~ between"),
        ("y ~ a +", "ends too soon"),
        ("y ~ a, b", "joined with +"),
        ("y ~ log(a", "never closed"),
        ("y ~ `a b", "never closed"),
        ("y ~ a)", "closes nothing"),
        ("y ~ Body Mass", "backticks"),
        ("y ~ d$a", "not data$x"),
        ("y ~ a − 1", "plain minus"),
        ("y ~ f(a, b=1, b=2)", "given twice"),
        ("y ~ __import__('os').system('ls')", "operator is missing"),
        (None, "must be text"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(FormulaError) as error:
        parse_formula(text)
    assert message in str(error.value)


def test_a_caret_shows_the_place():
    with pytest.raises(FormulaError) as error:
        parse_formula("年 ~ a + * b")
    assert str(error.value).splitlines()[1:] == ["  年 ~ a + * b", "           ^"]


def test_a_long_text_is_shown_around_the_place_and_without_control_characters():
    with pytest.raises(FormulaError) as error:
        parse_formula("y ~ " + "a + " * 500 + "\x1b[2J" + " + a" * 500)
    _, shown, carets = str(error.value).splitlines()
    assert len(shown) < 100
    assert shown[carets.index("^") :].startswith("\\x1b[2J")


def test_a_long_sum_is_quick():
    start = time.process_time()
    assert len(parse_formula("y ~ " + " + ".join(f"x{i}" for i in range(10_000))).terms) == 10_000
    assert time.process_time() - start < 2


THIRTEEN = "(" + "*".join("abcdefghijklm") + ")"


@pytest.mark.parametrize(
    "text",
    [
        "y ~ .^9",
        "y ~ " + "*".join(f"x{i}" for i in range(40)),
        f"y ~ {THIRTEEN}:({THIRTEEN} + a)",
        "y ~ " + "+".join([".:."] * 5000),
        "y ~ " + "(" * 5000 + "a" + ")" * 5000,
        "y ~ " + "-" * 5000 + "a",
        "y ~ I(" + "a^" * 5000 + "a)",
        "y ~ I(" + "(" * 25 + "a" + "*b+c<d&e|f)" * 25 + ")",
        "y ~ " + "a+" * 100_000 + "a",
    ],
    ids=lambda text: text[:20],
)
def test_limits_refuse_quickly(text):
    start = time.process_time()
    with pytest.raises(LimitError):
        parse_formula(text, [f"x{i}" for i in range(50)])
    assert time.process_time() - start < 4
