"""Names, rows, levels and errors of designs."""

import copy
import json
from pathlib import Path

import mpmath
import numpy as np
import pytest

from linbayes.core.errors import DataError, FormulaError, LimitError, LinbayesError
from linbayes.design.design import Covariate, Design, RowCounts
from linbayes.design.expressions import learn_expressions
from linbayes.tables.batch import ColumnInfo
from tests.design.building import Built, Scan, Table, new_rows, shipped

DATA = {
    "y": [1.0, 2, 4, 3, 7, 5],
    "x": [0.5, 1.5, 1, 3, 2, 4],
    "z": [2.0, 0, 1, 5, 3, 1],
    "g": ["B", "A", "C", "A", "B", "C"],
    "n": [1, 3, 0, 2, 1, 4],
}


def changed(**columns):
    return DATA | columns


@pytest.mark.parametrize(
    ("formula", "columns"),
    [
        ("y ~ I(x ^2) + log(x)", "Intercept, I(x ^2), log(x)"),
        ('y ~ C(g, reference="B") * z', "Intercept, g[A], g[C], z, g[A]:z, g[C]:z"),
        ("y ~ 0 + poly(x, 2) + I(z > 1)", "poly(x, 2)[1], poly(x, 2)[2], I(z > 1)[FALSE], I(z > 1)[TRUE]"),
        (
            "y ~ g + relevel(g, ref='C')",
            "Intercept, g[B], g[C], relevel(g, ref='C')[A], relevel(g, ref='C')[B]",
        ),
        ("y ~ factor(n, levels=4:0)", "Intercept, n[3], n[2], n[1], n[0]"),
        ("y ~ sigma2 * Intercept", "Intercept, `sigma2`, `Intercept`, `sigma2`:`Intercept`"),
        ("y ~ `a b` + x * z + `x:z`", "Intercept, a b, x, z, `x:z`, x:z"),
        ("y ~ log(x) + `log(x)`", "Intercept, log(x), `log(x)`"),
        ("y ~ T + pi", "Intercept, T, pi"),
    ],
)
def test_names(formula, columns):
    others = dict.fromkeys(["sigma2", "Intercept", "a b", "x:z", "log(x)", "T", "pi"], DATA["x"])
    assert ", ".join(Built(formula, DATA | others).design.columns) == columns


def test_terms_and_covariates():
    design = Built('log( y ) ~ C(g, reference="B") * log(x) + offset(z)', DATA).design
    assert design.response == "log( y )"
    factor, _, interaction = design.terms
    assert (factor.label, factor.columns, factor.spellings) == ("g", (1, 2), ("g", 'C(g, reference="B")'))
    assert (interaction.columns, interaction.variables) == ((4, 5), {"g", "log(x)"})
    assert design.reference_levels == ("g[B]", "g[B]:log(x)")
    assert design.covariates == (
        Covariate("g", "text", ("B", "A", "C")),
        Covariate("x", "number", None),
        Covariate("z", "number", None),
    )


def test_the_matrix_is_fresh_and_has_ones_without_an_intercept():
    data = {name: np.array(DATA[name]) for name in "yxz"}
    rows = Built("y ~ 0 + x + offset(z)", data).rows[0]
    np.testing.assert_array_equal(rows.matrix.T, [np.ones(6), data["x"], data["y"] - data["z"]])
    np.testing.assert_array_equal(rows.offset, data["z"])
    assert rows.matrix.flags.f_contiguous
    assert rows.kept is None
    assert not any(
        np.shares_memory(made, given) for made in (rows.matrix, rows.offset) for given in data.values()
    )


@pytest.mark.parametrize(
    ("formula", "subset", "passes"),
    [
        ("log(y) ~ x * I(z > 1) + poly(x, 2, raw=TRUE)", "x != 1", 0),
        ("y ~ x", "g != 'A'", 1),  # It ends at the first batch that has the level.
        ("scale(y) ~ g + poly(x, 2) + I(z - mean(z)) + factor(n)", None, 1),
        ("y ~ g + poly(scale(x), 2)", None, 2),
        ("y ~ g", "x > mean(x)", 2),
    ],
)
def test_passes(formula, subset, passes):
    assert Built(formula, DATA, subset=subset).passes == passes


@pytest.mark.parametrize("batch", [1, 4, 100])
def test_each_row_is_left_out_for_one_reason(batch):
    data = {
        "y": [1, None, 0, 1, None, 2, 3, 4, 5],
        "x": [1, None, None, 1, 1, 2, 3, 4, 5],
        "s": [1, 1, 1, 0, 0, None, 1, 1, 1],
        "w": [1, 1, 1, -1, 1, 1, 0, None, 2],
        "unused": [None] * 9,
    }
    built = Built("log(y) ~ . - unused - s", Table(data, batch), subset="s == 1", weights="w")
    assert built.row_counts == RowCounts(9, 2, 1, 4, {"y": 1, "x": 2, "s": 1, "w": 1})
    assert built.design.columns == ("Intercept", "x")
    assert built.kept.tolist() == [0, 8]
    assert np.concatenate([rows.weights for rows in built.rows]).tolist() == [1, 2]


def test_other_formulas_drop_their_rows_before_anything_is_learned():
    built = Built("y ~ scale(x)", changed(z=[None, 1, 2, 3, 4, None]), also_complete=["y ~ log(z)"])
    x = np.array(DATA["x"][1:5])
    np.testing.assert_allclose(built.x[:, 1], (x - x.mean()) / x.std(ddof=1))
    assert built.row_counts.missing_by_column == {"z": 2}


@pytest.mark.parametrize("batch", [2, 100])
def test_counts_equal_the_expanded_data(batch):
    formula, subset = "scale(y) ~ poly(x, 2) + I(z - mean(z)) + factor(z)", "x > mean(x) - 2"
    expanded = Built(formula, {name: np.repeat(v, DATA["n"]) for name, v in DATA.items()}, subset=subset)
    built = Built(formula, Table(DATA, batch), counts="n", subset=subset)
    counts = np.concatenate([rows.counts for rows in built.rows]).astype(int)
    np.testing.assert_allclose(np.repeat(built.matrix, counts, axis=0), expanded.matrix, atol=1e-14)


@pytest.mark.parametrize("batch", [1, 9, 100])
@pytest.mark.parametrize("shape", ["unix times", "skewed", "tied"])
def test_poly_equals_exact_gram_schmidt(shape, batch):
    random = np.random.default_rng(3)
    x = {
        "unix times": np.sort(1.7e9 + random.uniform(0, 600, 60)),
        "skewed": random.lognormal(0, 1.5, 60),
        "tied": np.repeat(np.arange(9) * 1e-9, 7)[:60],
    }[shape]
    with mpmath.workdps(150):
        columns = []
        for power in range(9):
            column = np.array([mpmath.mpf(value) ** power for value in x])
            for earlier in columns:
                column = column - earlier * column.dot(earlier)
            columns.append(column / mpmath.sqrt(column.dot(column)))
    built = Built("y ~ poly(x, 8)", Table({"x": x, "y": x}, batch))
    # At a far outlier the highest degree is ill-conditioned: R's poly() is out by 1.2e-7 on these values.
    tolerance = 1e-7 if shape == "skewed" else 1e-12
    np.testing.assert_allclose(built.x[:, 1:], np.array(columns[1:], dtype=float).T, rtol=0, atol=tolerance)


def test_levels_follow_the_source():
    labels = {1.0: "Clerk", 2.0: "Boss", 3.0: "Boss", 9.0: "Unused"}
    table = Table(
        changed(job=[1, 2, 3, 10, 1, 2], code=["10", "9", "9", "100", "10", "9"], day=[0, 1.5, 0, 365, 0, 0]),
        g=ColumnInfo("text", level_order=("C", "D", "A", "B")),
        job=ColumnInfo("number", value_labels=labels),
        day=ColumnInfo("date"),
    )

    def slopes(formula, **options):
        return Built(formula, table, **options).design.columns[1:]

    assert slopes("y ~ g + code") == ("g[A]", "g[B]", "code[10]", "code[100]")
    assert slopes("y ~ g", subset="g > 'C'") == ("g[B]",)
    assert slopes("day ~ job") == ("job",)
    assert slopes("y ~ C(job)") == ("job[Boss (2)]", "job[Boss (3)]", "job[10]")
    assert slopes("y ~ C(job, reference=10)", subset="job != 3") == ("job[Clerk]", "job[Boss]")
    assert slopes("y ~ C(job, 'Boss')", subset="job != 3") == ("job[Clerk]", "job[10]")
    assert slopes("y ~ C(day)") == ("day[1970-01-02T12:00:00]", "day[1971-01-01]")
    assert Built("y ~ x", table, subset="job == 'Clerk'").kept.tolist() == [0, 4]
    assert Built("y ~ x", table, subset="day > '1970-01-02' & day < as.Date('1971-01-01')").kept.tolist() == [
        1
    ]
    design = Built("y ~ C(job)", table, subset="job != 3").design
    assert new_rows(design, {"job": ["Boss", "10", "Clerk"]}).matrix.tolist() == [
        [1, 1, 0],
        [1, 0, 1],
        [1, 0, 0],
    ]


def test_text_codes_are_named_by_their_labels():
    table = Table(DATA, g=ColumnInfo("text", value_labels={"A": "Zinc", "B": "Iron"}))
    assert Built("y ~ g", table).design.columns[1:] == ("g[Iron]", "g[C]")
    assert Built("y ~ x", table, subset="g %in% c('Zinc', 'B')").kept.tolist() == [0, 1, 3, 4]


def test_levels_that_differ_in_case_can_be_merged_or_kept():
    data = changed(g=["aa", "AA", "Aa", "b", "b", "aa"])
    assert Built("y ~ tolower(g)", data).x[:, 1].tolist() == [0, 0, 0, 1, 1, 0]
    assert Built("y ~ factor(g, match_case=TRUE)", data).design.columns[1:] == ("g[Aa]", "g[AA]", "g[b]")


IDS = {"y": np.arange(6000.0), "id": np.arange(6000).astype("U4")}


@pytest.mark.parametrize(
    ("formula", "data", "options", "kind", "message"),
    [
        ("y ~ x²", DATA, {}, FormulaError, "Write a power as I(x^2)"),
        ("y ~ zz", DATA, {}, FormulaError, "Did you mean 'z'"),
        ("y ~ . - zz", DATA, {}, FormulaError, "no column 'zz'"),
        ("y ~ log-in", changed(**{"log-in": DATA["x"]}), {}, FormulaError, "'log-in' in backticks"),
        ("y ~ lgo(x)", DATA, {}, FormulaError, "Did you mean 'log'"),
        ("y ~ log(g)", DATA, {}, FormulaError, "'g' is text"),
        ("y ~ x + 'z'", DATA, {}, FormulaError, "backticks, not quotes"),
        ("y ~ mean(x)", DATA, {}, FormulaError, "same in every row"),
        ("y ~ rank(x)", DATA, {}, FormulaError, "Add the column"),
        ("y ~ log(poly(x, 2))", DATA, {}, FormulaError, "only by itself"),
        ("y ~ poly(x, z, degree=2)", DATA, {}, FormulaError, "TRUE or FALSE"),
        ("y ~ poly(x, z)", DATA, {}, FormulaError, "one variable"),
        ("y ~ C(g, Sum)", DATA, {}, FormulaError, "treatment contrasts"),
        ("y ~ C(g, reference='b')", DATA, {}, FormulaError, "Did you mean 'B'"),
        ("y ~ x", DATA, {"subset": "x"}, FormulaError, "such as x == 1"),
        ("y ~ x", DATA, {"subset": "g == A"}, FormulaError, 'in quotes: "A"'),
        ("y ~ x", DATA, {"subset": "g == 1"}, FormulaError, "'g' is text"),
        ("y ~ x", DATA, {"subset": "x != NA"}, FormulaError, "is.na"),
        ("y ~ x", DATA, {"weights": "nn"}, FormulaError, "Did you mean 'n'"),
        ("y ~ x", DATA, {"weights": "g"}, DataError, "must be numbers"),
        ("g ~ x", DATA, {}, DataError, "response 'g' is text"),
        ("y ~ log(z)", DATA, {}, DataError, "log(z) is infinite where 'z' is 0, in row 2."),
        ("y ~ sqrt(2 - x)", DATA, {"subset": "y > 1"}, DataError, "undefined where 'x' is 3, in row 4."),
        ("y ~ scale(1 / (z - 3))", DATA, {}, DataError, "infinite where 'z' is 3, in row 5."),
        ("y ~ I(log(2 - x) > 0)", DATA, {}, DataError, "undefined where 'x' is 3, in row 4."),
        ("y ~ x", changed(x=[None, 1, 2, 3, -np.inf, 1]), {}, DataError, "'x' is infinite in row 5."),
        ("y ~ C(x)", changed(x=[1, 1, 2, 3, np.inf, 1]), {}, DataError, "'x' is infinite in row 5."),
        ("y ~ x", changed(y=[1, 1, 2, 3, 4, 2e150]), {}, DataError, "too large (2e+150) in row 6."),
        ("y ~ x:z", changed(x=[1e100] * 6, z=[1e100] * 6), {}, DataError, "'x:z' is too large in row 1."),
        ("y ~ x", changed(n=[1, 1, 1, -2, 1, 1]), {"weights": "n"}, DataError, "'n' is -2 in row 4."),
        ("y ~ x", changed(n=[1, 1, 1, -2, 1, 1]), {"counts": "n"}, DataError, "'n' is -2 in row 4."),
        ("y ~ z", DATA, {"counts": "x"}, DataError, "'x' is 0.5 in row 1. A count must be a whole"),
        ("y ~ g", DATA, {"subset": "g == 'A'"}, DataError, "only the level 'A'"),
        ("y ~ g", changed(y=[None] * 6), {"subset": "x > 1"}, DataError, "2 outside the subset and 4 with"),
        ("y ~ g", changed(g=list("abAbab")), {}, DataError, "'a' and 'A' of 'g' differ only in letter case"),
        ("y ~ factor(g, levels=c('A', 'B'))", DATA, {}, DataError, "also has 'C'"),
        ("y ~ .", changed(g=list("abcdef")), {}, DataError, "Write '. - g'"),
        ("y ~ .", IDS, {}, DataError, "looks like an identifier"),
        ("y ~ poly(z, 5)", DATA, {}, DataError, "there are 5"),
        ("y ~ scale(x)", changed(x=[0.1] * 6), {}, DataError, "divide by 0"),
        ("y ~ id", IDS, {}, LimitError, "levels found in 'id'"),
        ("y ~ C(y / 7)", IDS, {}, LimitError, "levels found in"),
        ("y ~ C(y %% 200):C(y %/% 30)", IDS, {}, LimitError, "design columns is 40,000"),
        ("y ~ poly(x, 26)", DATA, {}, LimitError, "degree"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes_are_named(formula, data, options, kind, message):
    with pytest.raises(kind) as error:
        Built(formula, Table(data, 3000 if data is IDS else 4), **options)
    assert message in str(error.value)


def test_a_named_identifier_is_a_factor():
    assert len(Built("y ~ . + g", changed(g=list("abcdef"))).design.columns) == 9


def test_a_new_row_alone_equals_its_fitted_row():
    built = Built("log(y) ~ g * scale(z) + poly(x, 2) + offset(z)", DATA, weights="n", subset="y > 0")
    design = shipped(built.design)
    rows = new_rows(design, {"g": ["A", None, "B"], "z": [5, 1, None], "x": [3, 1, 1]})
    np.testing.assert_array_equal(rows.matrix, built.matrix[2:3, :-1])
    assert (rows.kept.tolist(), rows.offset.tolist(), rows.weights) == ([0], [5], None)
    weights = new_rows(design, changed(n=[2, None, 0, 1, 1, 1])).weights
    np.testing.assert_array_equal(weights, [2, np.nan, np.nan, 1, 1, 1])


def test_new_data_may_be_read_as_another_kind():
    design = Built("y ~ g + x", changed(g=["1", "2", "n/a"] * 2)).design
    assert new_rows(design, {"g": [2, None], "x": ["1.5", None]}).matrix.tolist() == [[1, 1, 0, 1.5]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"g": ["A", "B"], "x": ["1", "two"]}, "'x' holds 'two' in row 2"),
        ({"g": ["A"], "xx": [1]}, "needs the column 'x', which is not in the data. The choices are 'xx'"),
        (Table({"g": ["A"], "x": [1]}, x=ColumnInfo("date")), "'x' is a date column"),
    ],
)
def test_mistakes_in_new_data(data, message):
    with pytest.raises(DataError, match=message):
        new_rows(Built("y ~ g + x", DATA).design, data)


def test_a_wide_design_is_built_in_pieces():
    codes = np.arange(9000) % 1000
    design = Built("y ~ C(k)", {"y": codes[:1000], "k": codes[:1000]}).design
    batch = next(design.select(Table({"y": codes, "k": np.append(codes[:-1], 1000)})).parts()).read()
    *chunks, last = design.chunks(batch)
    matrices = [design.build(chunk).matrix for chunk in chunks]
    assert max(matrix.nbytes for matrix in matrices) < 40e6
    found = np.concatenate([matrix[:, 1:-1] @ np.arange(1, 1000) for matrix in matrices])
    np.testing.assert_array_equal(found, codes[: -last.size])
    with pytest.raises(DataError, match="row 9000"):
        design.build(last)


@pytest.mark.parametrize(
    "response",
    [
        *(
            "y",
            "I(y)",
            "log(y)",
            "log10(y)",
            "log2(y)",
            "log(y, 0.5)",
            "log1p(y)",
            "sqrt(y)",
            "exp(y)",
            "2^y",
        ),
        *(
            "y/1000",
            "log(y + 1)",
            "scale(y)",
            "100 * log(y / mean(y))",
            "-y",
            "1 / y",
            "10 - y - 1",
            "y^-0.5",
        ),
        *("(y^0.3 - 1) / 0.3", "-1 / sqrt(y)", "expm1(-y)"),
    ],
)
def test_response_scale(response):
    y, step = np.array(DATA["y"]), 1e-6
    built = Built(f"{response} ~ x", DATA, subset="z > 0")
    scale = built.design.response_scale
    assert scale.column == "y"
    np.testing.assert_allclose(scale.inverse(built.y), y[built.kept])
    above, below = (
        built.design.build(next(built.design.select(Table(changed(y=y + h))).parts()).read()).matrix[:, -1]
        for h in (step, -step)
    )
    slope = (above - below) / (2 * step)
    assert scale.increasing == (slope > 0).all()
    np.testing.assert_allclose(
        scale.log_jacobian(built.batches[0], built.kept), np.log(abs(slope)), atol=1e-6
    )


@pytest.mark.parametrize("response", ["y / x", "abs(y)", "y > 2", "y * y", "0 * y", "floor(y)", "y %% 2"])
def test_responses_with_no_inverse(response):
    assert Built(f"{response} ~ z", DATA).design.response_scale.column is None


def test_expressions_keep_missing_values():
    table = Table(changed(x=[1, None, 2, 3, 4, 100], **{"a-b": DATA["z"]}), batch=100)
    texts = ["a-b", "`g`", "x - mean(x)", "x > 2"]
    expressions, column_source = learn_expressions(texts, table, Scan(), "y != 5")
    (plain, text, centred, condition), row_counts = expressions.evaluate(next(column_source.parts()).read())
    assert expressions.names == ("a-b", "g", "x - mean(x)", "x > 2")
    assert [info.kind for info in expressions.infos] == ["number", "text", "number", "boolean"]
    assert (plain.tolist(), row_counts.outside_subset) == (DATA["z"][:5], 1)
    assert [text.levels[code] for code in text.codes] == DATA["g"][:5]
    np.testing.assert_array_equal(
        [centred, condition], [[-1.5, np.nan, -0.5, 0.5, 1.5], [0, np.nan, 0, 1, 1]]
    )


SAVED = json.loads((Path(__file__).parent / "reference" / "saved_design.json").read_text())


def test_a_design_saved_by_the_first_release_still_builds():
    rows = new_rows(Design.from_dict(SAVED), {"g": ["C"], "x": [3], "z": [4]})
    # Over the five rows used, x is 0.5, 1.5, 3, 2, 4 and z is 2, 0, 5, 3, 1.
    np.testing.assert_allclose(rows.matrix, [[1, 0, 1, 3, 4, 0.8 / 7.3**0.5, 1.8 / 3.7**0.5]])


def _places(record, path=()):
    keys = record if isinstance(record, dict) else range(len(record)) if isinstance(record, list) else ()
    for key in keys:
        yield (*path, key)
        yield from _places(record[key], (*path, key))


def test_a_damaged_design_is_refused_or_harmless():
    refused = 0
    for *path, last in _places(SAVED):
        for damage in (None, "x", "", 0, 10**400, float("nan"), [], [[]], {}):
            record = inner = copy.deepcopy(SAVED)
            for key in path:
                inner = inner[key]
            inner[last] = damage
            try:
                design = Design.from_dict(record)
                assert np.isfinite(new_rows(design, DATA).matrix).all()
                assert list(design.columns) == SAVED["coefficients"]
            except LinbayesError:
                refused += 1
    assert refused > 300
