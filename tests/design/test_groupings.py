"""Groupings and side matrices, held against plain Python on the same rows."""

import pickle

import numpy as np
import pytest

from linbayes.core.errors import DataError, FormulaError
from linbayes.design.design import Design
from linbayes.design.learn import learn_design, with_new_groups
from linbayes.request.reading import Reading
from linbayes.request.request import Request
from linbayes.rows.scan import LocalScan
from linbayes.tables import opened
from linbayes.tables.open import open_table

rng = np.random.default_rng(0)
N = 9000
DATA = {
    "y": rng.normal(size=N),
    "x": rng.normal(size=N),
    "a": rng.integers(-3, 40, N),
    "b": [f"b{i}" for i in rng.integers(0, 6000, N)],
    "c": rng.integers(0, 50, N) * 1e9 + 0.5,
    "k": list(rng.choice(["p", "q", "r"], N)),
}


def learned(formula, data=DATA, others=(), **options):
    request = Request.from_plain(formula, options)
    return learn_design(request, open_table(data, Reading()), LocalScan(), others)[0]


def side(design, data, key, new=False):
    source = design.select(open_table(data, Reading()), response=not new)
    build = design.build_new if new else design.build
    return np.concatenate([build(part.read()).side[key] for part in source.parts()])


@pytest.mark.parametrize("name", ["a", "b", "c", "a^k", "b^c^a"])
def test_codes_name_each_rows_own_values(name, monkeypatch):
    monkeypatch.setattr(opened, "PART_VALUES", 1)
    design = learned(f"y ~ x | {name}")
    expected = [":".join(map(str, row)) for row in zip(*(DATA[c] for c in name.split("^")), strict=True)]
    for copy in design, Design.from_dict(design.to_dict()), pickle.loads(pickle.dumps(design)):
        grouping = copy.groupings[name]
        assert grouping.size == len(set(expected))
        assert grouping.labels(side(copy, DATA, name)) == expected


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("y ~ x + (1 | a)", [("a", ("Intercept",), True)]),
        ("y ~ (x || a) - 1", [("a", ("Intercept", "x"), False)]),
        ("y ~ (1 | a) + (0 + x | a)", [("a", ("Intercept",), True), ("a", ("x",), True)]),
        ("y ~ (1 | a/k)", [("a", ("Intercept",), True), ("a:k", ("Intercept",), True)]),
        ("y ~ (k | factor(a):c)", [("a:c", ("Intercept", "k[q]", "k[r]"), True)]),
    ],
)
def test_group_terms(formula, expected):
    design = learned(formula)
    assert [(t.grouping, t.columns, t.correlated) for t in design.group_terms] == expected
    assert design.structure == {"groups"}


def test_a_side_matrix_is_the_design_matrix_of_its_terms():
    design, plain = learned("y ~ (0 + poly(x, 2):k | a)"), learned("y ~ 0 + poly(x, 2):k")
    batch = next(plain.select(open_table(DATA, Reading())).parts()).read()
    found = side(Design.from_dict(design.to_dict()), DATA, design.group_terms[0].key, new=True)
    np.testing.assert_allclose(found, plain.build(batch).matrix[:, 1:-1])


def test_the_dot_leaves_out_groupings_and_missing_codes_drop_rows():
    data = DATA | {"a": [None, *DATA["a"][1:]], "c": [1, None, *DATA["c"][2:]]}
    assert learned("y ~ . + (1 | k) | a + b^c", data).layout.slopes == ("x",)
    design = learned("y ~ x", data, ["y ~ x | a"], cluster=["C"])
    assert design.clusters == ("c",) and not design.structure and len(side(design, data, "c")) == N - 2


def test_new_groups_have_no_code_until_they_are_added_at_the_end():
    old = {"y": [1, 2, 3], "g": ["m", "z", "1.10"], "n": [5, 7, 5]}
    new = {"y": [1, 2, 3], "g": ["a", "z", "z"], "n": [6, 7, 5]}
    design = learned("y ~ 1", old, cluster=["g", "n", "g^n"])
    assert side(design, new, "g^n").tolist() == [-1, 2, -1]
    assert side(design, {"n": ["7", "new", None], "g": [1.1, 2, None]}, "n", True).tolist() == [1, -1, -1]
    assert side(design, {"g": [1.1, 2, None]}, "g", True).tolist() == [0, -1, -1]
    assert side(design, {"g": ["m"]}, "n", True).tolist() == [-1]
    grown = with_new_groups(design, design.select(open_table(new, Reading())), LocalScan())
    assert grown.groupings["n"].labels() == ["5", "7", "6"]
    assert grown.groupings["g^n"].labels() == ["1.10:5", "m:5", "z:7", "z:5", "a:6"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x:(1 | a)", "can only be added"),
        ("y ~ x - (1 | a)", "can only be added"),
        ("y ~ (0 | a)", "effects that vary"),
        ("y ~ (1 | a) + (x | a)", "Two terms let 'Intercept' vary"),
        ("y ~ (1 | a + b)", "column of groups"),
        ("y ~ x | a | b", "one bar"),
        ("y ~ 1 | a | x ~ c", "Instrumental"),
        ("y ~ x + c | a + c", "both sides of the bar. Instrumental"),
        ("y ~ c + (x = a)", "Instrumental"),
        ("y ~ x + i.a", r"Write factor\(a\)"),
        ("y ~ x + ib3.a", r"Write factor\(a, reference=3\)"),
        ("y ~ L.x", "Lags"),
        ("y ~ x + i(a, ref=2)", r"Write factor\(year\)"),
        ("y ~ c.x##i.a", "a:b for an interaction"),
        ("y ~ x, robust", "--robust"),
        ("y ~ x + vce(robust)", "--robust"),
        ("y ~ x, vce(cluster a)", "--cluster"),
        ("y ~ x, absorb(a)", "after a bar"),
        ("y ~ x | a[x]", "Slopes cannot be absorbed"),
        ("y ~ x | I(x > mean(x))", "own values"),
        ("y ~ x | I(c * 1e9)", "too long"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises((FormulaError, DataError), match=message):
        learned(formula)
