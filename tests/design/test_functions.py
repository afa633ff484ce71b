"""Splines, cut() and their like against R (numbers from reference/functions.R and reference/smooths.R)."""

import json

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import norm

import linbayes as lb
from linbayes.core.errors import LinbayesError
from linbayes.design import tally
from linbayes.design.design import Design
from tests.design.building import Built, Table, new_rows
from tests.design.test_against_peers import DATA, FOLDER, PROBES

CASES = json.loads((FOLDER / "functions.json").read_text())
*SMOOTHS, SKEWED = json.loads((FOLDER / "smooths.json").read_text())
WIDER = DATA | {"x": 3 * np.array(DATA["x"]), "z": 2 * np.array(DATA["z"]) - 5, "gappy": 3 * PROBES[0]}


def reloaded(design):
    return Design.from_dict(json.loads(json.dumps(design.to_dict())))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["formula"])
def test_columns_and_levels_equal_r(case):
    for batch in (48, 7):
        built = Built(case["formula"], Table(DATA, batch), subset=case["subset"])
        assert len(built.y) == case["rows"]
        np.testing.assert_allclose(PROBES[:, built.kept] @ built.x, case["products"], rtol=1e-9, atol=1e-10)
    design = reloaded(built.design)
    for levels in case["levels"]:
        endings = [f"[{level or 'NA'}]" for level in levels]
        assert any(
            len(part) == len(endings) and all(map(str.endswith, part, endings))
            for part in design.layout.parts
        )
    if case["wider"]:
        new = new_rows(design, WIDER)
        products = PROBES[:, new.numbers - 1] @ new.matrix[:, int(not design.has_intercept) :]
        np.testing.assert_allclose(products, case["wider"], rtol=1e-9, atol=1e-9)


def penalised_predictions(built, edf, new):
    """From ridge regression on the penalised columns, with these effective degrees of freedom."""
    gram, penalty = built.x.T @ built.x, np.zeros(built.x.shape[1])
    penalty[[place for smooth in built.design.smooths for place in smooth.penalised]] = 1

    def solve(log_weight, right):
        return np.linalg.solve(gram + np.diag(penalty) * np.exp(log_weight), right)

    log_weight = brentq(lambda each: np.trace(solve(each, gram)) - edf, -25, 25)
    return new_rows(reloaded(built.design), new).matrix @ solve(log_weight, built.x.T @ built.y)


@pytest.mark.parametrize("case", SMOOTHS, ids=lambda case: case["formula"])
def test_smooths_equal_mgcv_within_the_range_and_beyond(case):
    predicted = penalised_predictions(Built(case["formula"], Table(DATA, 7)), case["edf"], WIDER)
    np.testing.assert_allclose(predicted, case["predicted"], atol=1e-6)


def test_a_smooth_of_more_values_than_knots_is_close_to_mgcv():
    x = np.exp(norm.ppf(np.arange(1, 1501) / 1501))
    built = Built("y ~ s(x)", {"x": x, "y": np.sin(2 * np.log(x))})
    predicted = penalised_predictions(built, SKEWED["edf"], {"x": np.arange(1.0, 21)})
    np.testing.assert_allclose(predicted, SKEWED["predicted"], atol=0.005)


def test_a_smooth_is_centred_scaled_and_free_of_units():
    x = np.random.default_rng(1).integers(0, 5000, 700).astype(float)
    plain, moved = (Built("y ~ s(x)", Table({"x": each, "y": x}, 90)).x for each in (x, 1.7e9 + 60 * x))
    np.testing.assert_allclose(moved, plain, atol=1e-7)
    np.testing.assert_allclose(plain[:, :2].T @ plain / 700, np.eye(2, 10), atol=1e-10)
    assert (plain[:, 2:] ** 2).sum() == pytest.approx(700)


@pytest.mark.parametrize(
    ("terms", "columns", "smooths"),
    [
        ("s(x) + x", 10, [("s(x)", None, 8)]),
        ("s(k)", 3, [("s(k)", 1, 1)]),
        ("s(as.integer(flag))", 2, []),
        ("s(x, k=4, by=b) + b", 8, [("s(x):b[no]", 2, 2), ("s(x):b[yes]", 5, 2)]),
        ("s(x, k=4, by=z)", 5, [("s(x):z", 2, 2)]),
    ],
)
def test_the_columns_of_smooths(terms, columns, smooths):
    built = Built(f"y ~ {terms}", DATA)
    assert np.linalg.matrix_rank(built.x) == len(built.design.columns) == columns
    assert [(each.name, each.line, len(each.penalised)) for each in built.design.smooths] == smooths


@pytest.mark.parametrize("most_keys", [32, 10_000])
def test_quantiles_are_exact_whatever_the_room(monkeypatch, most_keys):
    monkeypatch.setattr(tally, "MOST_KEYS", most_keys)
    rng = np.random.default_rng(2)
    x = np.concatenate([rng.standard_cauchy(600), 1 + 1e-12 * rng.random(300), [0.0, -0.0] * 50])
    counts = rng.integers(0, 4, 1000)
    built = Built("y ~ bs(x, 8)", Table({"x": x, "y": x, "n": counts}, 77), counts="n")
    expected = np.quantile(np.repeat(x, counts), [0, 1, *np.arange(1, 6) / 6])
    np.testing.assert_allclose(built.design.constants["bs(x, 8)"], expected, rtol=1e-13)
    assert (built.passes > 1) == (most_keys == 32)


def test_new_data_may_give_labels_or_values():
    design = Built("y ~ factor(k, labels=c('few', 'some', 'many'))", DATA).design
    assert design.covariates[0].levels == ("few", "some", "many")
    for values in (["many", "few"], [10, 1.5]):
        assert new_rows(design, {"k": values}).matrix.tolist() == [[1, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("s(x, z)", "one variable"),
        ("s(x, k=2)", "at least 3"),
        ("s(x):s(z)", "Two smooths"),
        ("s(x) + s(x, k=5)", "twice"),
        ("s(0 * x)", "same in every row"),
        ("(s(x) | a)", "cannot stand in"),
        ("log(ns(x, 2))", "only by itself"),
        ("bs(x, 2)", "at least 3"),
        ("ns(x, knots=50)", "strictly between"),
        ("ns(x, knots=median(z))", "Type the numbers"),
        ("ns(pmax(z, 8), 3)", "Give them with knots="),
        ("cut(x, c(0, 1, 1))", "must differ"),
        ("cut(x, 3, labels=c('a', 'b'))", "3 intervals"),
        ("factor(a, labels=c('p', 'q'))", "2 labels"),
        ("factor(a, labels=c('p', 'q', 'q'))", "must differ"),
        ("I(x - quantile(x, 50))", "between 0 and 1"),
    ],
)
def test_mistakes_are_named(terms, message):
    with pytest.raises(LinbayesError, match=message):
        Built(f"y ~ {terms}", DATA)


def test_coefficients_by_level_keep_the_reference_in_its_place():
    design = Built("y ~ x + relevel(factor(k), ref='2') + a:z", DATA).design
    assert [list(design.coefficients_by_level(term).items()) for term in design.terms] == [
        [],
        [("1.5", "k[1.5]"), ("2", None), ("10", "k[10]")],
        [("high", "a[high]:z"), ("low", "a[low]:z"), ("Mid", "a[Mid]:z")],
    ]
    assert [term.references for term in design.terms] == [(), ("k[2]",), ()]


def test_gaps_that_remove_most_rows_are_named_before_the_error_that_follows():
    data = DATA | {"pool": ["yes"] * 4 + [None] * 44}
    with pytest.raises(
        LinbayesError, match=r"^Missing values leave only 3 of 48 rows: 44 in 'pool' and 3 in 'gappy'"
    ):
        Built("y ~ gappy + pool", Table(data, 7))
    with pytest.raises(LinbayesError, match=r"^The factor 'b' has only the level"):
        Built("y ~ gappy + b", DATA, subset="b == 'no'")


def test_adjusted_means_are_named_by_the_labels():
    means = lb.fit("y ~ factor(k, labels=c('few', 'some', 'many'))", DATA).means("k")
    assert all(label in str(means) for label in ("few", "some", "many"))
