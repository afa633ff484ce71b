"""Whatever is typed gives a sound result or a LinbayesError, and nothing else."""

import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linbayes.core.errors import LinbayesError
from linbayes.design.design import Design
from linbayes.language import priors
from linbayes.language.quantities import parse_quantity
from linbayes.tables.batch import ColumnInfo
from tests.design.building import Built, Table

DATA = {
    "y": [1, 2, 4, 3, 7, 5, 6, None],
    "x": [0.5, -1.5, 0, 3, None, 4, 2, 1],
    "g": ["a", "b", "c", "a", "b", None, "c", "a"],
    "f": [True, False, None, True, False, True, True, False],
    "d": [19000, 19001, 19000, 19500, 19002, 0, 1, 2],
    "k": [1, 2, 1, 2, 3, 0, 1, 2],
}
TABLE = Table(DATA, 5, d=ColumnInfo("date"), k=ColumnInfo("number", value_labels={1.0: "a", 2.0: "two"}))
NAMES = ["x", "y", "g[b]", "x:g[b]", "log(x)", "`sigma2`", "sigma2"]

ATOMS = [
    *DATA,
    "x",
    "g",
    ".",
    "0",
    "1",
    "2",
    "0.5",
    "1e999",
    "'a'",
    "'2022-01-09'",
    "TRUE",
    "NA",
    "g[b]",
    "`x`",
]
OPERATORS = ["+", "+", "-", "*", "/", ":", "^", "%in%", "%%", "<", ">=", "==", "!=", "&", "|", "~"]
FUNCTIONS = [
    *("", "I", "log", "sqrt", "exp", "round", "pmin", "scale", "poly", "factor", "C", "offset", "mean", "sd"),
    *("ifelse", "is.na", "c", "tolower", "as.Date", "as.numeric", "normal", "g", "t", "half_t", "binomial"),
]
KEYWORDS = ["", "", "", "", "", "", "reference=", "levels=", "raw=", "scale=", "mean=", "sd=", "df="]


def _extend(inner):
    arguments = st.lists(st.tuples(st.sampled_from(KEYWORDS), inner).map("".join), max_size=3).map(", ".join)
    return st.one_of(
        st.tuples(inner, st.sampled_from(OPERATORS), inner).map(" ".join),
        st.tuples(st.sampled_from("-!"), inner).map("".join),
        st.builds("{}({})".format, st.sampled_from(FUNCTIONS), inner | arguments),
    )


EXPRESSIONS = st.recursive(st.sampled_from(ATOMS), _extend, max_leaves=6)
TEXTS = EXPRESSIONS | st.lists(st.sampled_from([*ATOMS, *OPERATORS, *"()[],=`'\" \\é\0"])).map("".join)
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def check_design(formula, subset=None):
    try:
        built = Built(formula, TABLE, subset=subset)
    except LinbayesError:
        return
    design = built.design
    assert np.isfinite(built.matrix).all()
    assert built.x.shape == (built.row_counts.used, len(set(design.columns)))
    assert not set(design.reference_levels) & set(design.columns)
    assert design.response_scale.column in (None, *DATA)
    record = design.to_dict()
    arrays = {"groupings": record.pop("groupings")}
    loaded = Design.from_dict(json.loads(json.dumps(record, allow_nan=False)) | arrays)
    np.testing.assert_array_equal(loaded.build(built.batches[0]).matrix, built.rows[0].matrix)
    assert loaded.covariates == design.covariates


def check_prior(text):
    readers = priors.parse_noise_prior, priors.parse_errors, priors.parse_model_prior
    for read in (lambda text: priors.parse_prior(text)[1], *readers):
        try:
            prior = read(text)
        except LinbayesError:
            continue
        assert prior is None or read(str(prior)) == prior
    with suppress(LinbayesError):
        assert np.isfinite(priors.parse_start(text)[1])


def check_quantity(text):
    with suppress(LinbayesError):
        quantity = parse_quantity(text, NAMES, ["g[a]"])
        assert quantity.evaluate(lambda name: np.array([-1.0, 0.0, 2.0])).shape == (3,)


def check_everywhere(text):
    for formula in (text, f"y ~ {text}", f"y ~ I({text})", f"{text} ~ k"):
        check_design(formula)
    check_design("y ~ x", text)
    check_prior(text)
    check_quantity(text)


@SEEDED
@given(EXPRESSIONS)
def test_expressions(text):
    check_everywhere(text)


@SEEDED
@given(TEXTS | st.text(max_size=20))
def test_any_text(text):
    check_everywhere(text)


AWKWARD = [
    *("ifelse(f, NA, NA)", "ifelse(f, (NA), 'a')", "ifelse(1, 'a', 'b') == g", "'a' %in% g", "x %in% c()"),
    *("x + ('a' == 'a')", "y + ('a' < 'b')", "y * is.na(1)", "y * ifelse(1, 2, 3)", "y + (1 %in% 1:2)"),
    *("k * mean(1)", "k + scale(1)", "k * sd(k * 1e-320)", "scale(k, 1e308, 1e-320)", "scale(k, -1.79e308)"),
    *("poly(k * 1e149, 3)", "poly(k * 1e-320, 2)", "poly(1e140 * k, 3, raw=TRUE)", "poly(k, 1e999)"),
    *("factor(d * 1e9)", "factor(ifelse(f, d, d))", "factor(k, reference=0/0)", "factor(k, levels=0:1e300)"),
    *("x + offset(1e150) + offset(1e150)", "d > '0001-01-01T00:00+23:00'", "x == 'nan'", "x == 'inf'"),
    *(
        "y + (tolower('A') %in% 'a')",
        "y + is.na('a')",
        "y + mean(tolower('A') == g)",
        "ifelse(x > mean(x), NA, g)",
    ),
    *("factor(x=k)", "C(k, Treatment())", "``", "\ud800", "k %in% NA", "g %in% NA", "log(y, 1)", "y^1e999"),
]


@pytest.mark.parametrize("text", AWKWARD)
def test_awkward_text(text):
    check_everywhere(text)
