"""Letter case, value labels, long identifiers, and levels that are new."""

import numpy as np
import pytest

import linbayes as lb
from linbayes.design.design import Design
from linbayes.tables.batch import ColumnInfo, Detected
from tests.design.building import Built, Table, new_rows
from tests.support.simulation import column

DATA = {
    "Wage": [1.0, 2, 4, 3, 7, 5, 9, 6],
    "Age": [0.5, 1.5, 1, 3, 2, 4, 2.5, 5],
    "Area": list("BACABCAB"),
    "Wt": [1.0, 3, 2, 2, 1, 4, 1, 2],
}
IDS = [f"123456789012345678{last}" for last in "12312312"]


def test_a_row_with_a_new_level_is_left_out_and_counted():
    design = Built("Wage ~ Area + factor(Wt) + Age", DATA).design
    new = {"Area": ["A", "D", "C", "D", None], "Wt": ["1", "1", "2", "x", "9"], "Age": [1, 2, 3, 4, 5]}
    rows = new_rows(design, new)
    assert (rows.kept.tolist(), rows.matrix[:, -1].tolist(), rows.row_counts.used) == ([0, 2], [1, 3], 2)
    assert rows.row_counts.reasons() == (
        "1 with a missing 'Area' and 2 with a level that the fit never saw ('D' of 'Area'; 'x' of 'Wt')"
    )
    many = new_rows(design, {"Area": list("QRSTUVWXYZ"), "Wt": [1] * 10, "Age": [1] * 10}).row_counts
    assert many.merge(rows.row_counts).reasons().endswith("'T', 'U' and others of 'Area'; 'x' of 'Wt')")
    with pytest.raises(lb.DataError, match=r"'Area' has the new level 'D' in row 2. The fit knows only 'A'"):
        lb.fit("Wage ~ Area", DATA).update({"Wage": [1, 2], "Area": ["A", "D"]})


def test_any_letter_case_names_the_column(tmp_path):
    exact = lb.fit(
        "Wage ~ Age + Area", DATA, subset="Age > 0.7", weights="Wt", prior="Age: normal(mean=0, sd=1)"
    )
    fit = lb.fit("WAGE ~ . + age", DATA, subset="AGE > 0.7", weights="wt", prior="aGe: normal(mean=0, sd=1)")
    fit.save(tmp_path / "fit.linbayes")
    fit = lb.load(tmp_path / "fit.linbayes")
    assert fit.names == exact.names
    assert column(fit, "mean", show=["AREA"]) == pytest.approx(column(exact, "mean", show=["Area"]))
    assert fit.derive("AGE + area[B]").mean == pytest.approx(exact.derive("Age + Area[B]").mean)
    shouted = {name.upper(): values for name, values in DATA.items()}
    assert fit.predict(shouted).to_dict()["predictions"][3]["high"] == pytest.approx(
        exact.predict(DATA).to_dict()["predictions"][3]["high"]
    )
    assert column(fit.update(shouted), "sd") == pytest.approx(column(exact.update(DATA), "sd"))
    assert lb.fit("Wage ~ . - AREA - wt", DATA).names == ("Intercept", "Age", "sigma2")
    assert lb.describe(DATA, ["AGE"]).to_dict() == lb.describe(DATA, ["Age"]).to_dict()


def test_columns_that_differ_only_in_case_stay_apart():
    data = DATA | {"AGE": DATA["Wt"]}
    with pytest.raises(lb.FormulaError, match="'age' matches 'Age' and 'AGE'"):
        Built("Wage ~ age", data)
    with pytest.raises(lb.DataError, match="needs the column 'AGE'"):
        new_rows(Built("Wage ~ Age + AGE", data).design, DATA)
    assert Built(
        "Wage ~ C(Area, ref=B) + poly(Age, 1, raw=T)", data | {"b": IDS, "t": IDS}
    ).design.columns == (("Intercept", "Area[A]", "Area[C]", "poly(Age, 1, raw=T)[1]"))


@pytest.mark.parametrize(("formula", "last"), [("Wage ~ .", "Wt"), ("Wage ~ . + V1", "V1")])
def test_the_dot_leaves_out_row_names(formula, last):
    table = Table({"V1": list(range(8))} | DATA)
    table.detected = Detected(row_names="V1")
    design = Design.from_dict(Built(formula, table, subset="V1 < 9").design.to_dict())
    assert (design.columns[1], design.columns[-1]) == ("Age", last)


@pytest.mark.parametrize(
    ("term", "others"),
    [
        ("relevel(factor(g), ref=2)", [2, 9]),
        ('relevel(factor(g), ref="2")', [5, 9]),
        ("C(g, reference=2)", [5, 9]),
        ("relevel(factor(g, levels=c(9, 2, 5)), 3)", [9, 2]),
        ('relevel(relevel(factor(g), "9"), 2)', [9, 5]),
    ],
)
def test_a_number_in_relevel_is_a_position(term, others):
    data = {"y": [1.0, 2, 3], "g": [2, 5, 9]}
    assert Built(f"y ~ {term}", data).design.columns[1:] == tuple(f"g[{level}]" for level in others)
    with pytest.raises(lb.FormulaError, match=r'a position.*ref="9"'):
        Built("y ~ relevel(factor(g), ref=9)", data)


@pytest.mark.parametrize("codes", [[1, 2, 3, 4], ["1", "2", "3", "4"]])
def test_a_label_that_two_codes_share_selects_both(codes):
    labels = dict(zip(codes, ["low", "mid", "mid", "high"], strict=True))
    info = ColumnInfo("text" if isinstance(codes[0], str) else "number", value_labels=labels)
    table = Table({"y": [1.0, 2, 4, 8], "q": codes}, q=info)
    for subset, kept in {
        'q == "mid"': [1, 2],
        '"mid" != q': [0, 3],
        'q %in% c("mid", "low")': [0, 1, 2],
    }.items():
        assert Built("y ~ 1", table, subset=subset).kept.tolist() == kept
    condition, factor = (Built(formula, table).design for formula in ('y ~ I(q == "mid")', "y ~ factor(q)"))
    assert new_rows(condition, {"q": ["mid", "low", "3"]}).matrix[:, 1].tolist() == [1, 0, 1]
    assert new_rows(factor, {"q": ["mid (3)", "2"]}).matrix[:, 1:].tolist() == [[0, 1, 0], [1, 0, 0]]
    with pytest.raises(lb.DataError, match=r"'mid' in row 1. That fits '2' and '3'"):
        new_rows(factor, {"q": ["mid"]})
    with pytest.raises(lb.FormulaError, match="Several codes"):
        Built("y ~ 1", table, subset='q <= "mid"')


def test_long_identifiers_are_matched_by_their_digits():
    data = DATA | {"id": IDS}
    assert Built("Wage ~ 1", data, subset=f"id == {IDS[1]}").kept.tolist() == [1, 4, 7]
    assert Built("Wage ~ 1", data, subset=f"!id %in% c({IDS[0]}, {IDS[1]})").kept.tolist() == [2, 5]
    assert Built(f"Wage ~ I(id == {IDS[0]}) + I(id != {IDS[1]})", data).x[:3, 1:].tolist() == [
        [1, 1],
        [0, 0],
        [0, 1],
    ]
    assert Built(f"Wage ~ C(id, ref={IDS[1]})", data).design.columns[1:] == (f"id[{IDS[0]}]", f"id[{IDS[2]}]")


@pytest.mark.parametrize(
    ("formula", "subset"),
    [
        ("Wage ~ factor(id)", None),
        *(("Wage ~ 1", f"id {test} {IDS[0]}") for test in ("==", "!=", ">", "%in%")),
    ],
)
def test_identifiers_that_are_floats_already_are_refused(formula, subset):
    with pytest.raises(lb.LinbayesError, match="floating-point"):
        Built(formula, DATA | {"id": np.array(IDS, dtype=float)}, subset=subset)


def test_large_round_numbers_are_not_identifiers():
    built = Built(
        "Wage ~ factor(dose)", DATA | {"dose": [1e17, 2.5e18] * 4}, subset="dose < 3000000000000000000"
    )
    assert built.design.columns == ("Intercept", "dose[2.5e+18]")


def test_codes_that_arrive_as_numbers_are_matched_only_where_that_is_safe():
    design = Built("y ~ code", {"y": [1.0, 2, 3], "code": ["1.1", "1.10", "1.20"]}).design
    assert new_rows(design, {"code": [1.2]}).matrix.tolist() == [[1, 0, 1]]
    with pytest.raises(lb.DataError, match=r"fits '1\.1' and '1\.10'"):
        new_rows(design, {"code": [1.1]})
    condition = Built('y ~ I(code == "1.10")', {"y": [1.0, 2], "code": ["1.1", "1.10"]}).design
    with pytest.raises(lb.DataError, match=r"fits '1\.1' and '1\.10'"):
        new_rows(condition, {"code": [1.1]})
    with pytest.raises(lb.DataError, match="too long for floating point"):
        new_rows(Built(f"Wage ~ I(id == {IDS[0]})", DATA | {"id": IDS}).design, {"id": [float(IDS[0])]})


def test_two_columns_of_long_identifiers_are_compared_by_their_digits():
    first = 10**18 + np.arange(8)
    data = {"y": np.arange(8.0) ** 2, "a": first, "b": first + np.arange(8) % 3 // 2}
    assert lb.fit("y ~ 1", data, subset="a == b").posterior.data.rows == 6
    with pytest.raises(lb.DataError, match="too long for floating point"):
        lb.fit("y ~ 1", data | {"a": first.astype(float), "b": first.astype(float)}, subset="a == b")


def test_an_update_takes_a_number_for_the_group_that_it_spells():
    data = {"y": np.arange(9.0) ** 2, "x": np.arange(9.0) % 4, "g": ["000", "010", "abc"] * 3}
    more = {"y": [3.0, 1.0], "x": [1.0, 2.0], "g": [0, 10]}
    design = lb.fit("y ~ x | g", data).update(more).posterior.design
    assert design.groupings["g"].labels() == ["000", "010", "abc"]
