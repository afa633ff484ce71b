import datetime

import numpy as np
import pytest

import linbayes as lb
from tests.support.shared_data import shared


def test_each_kind_of_column():
    data = {
        "x": [1.0, 2.0, None, 6.0],
        "f": ["b", "a", "b", None],
        "on": [True, False, True, True],
        "day": [datetime.date(2020, 1, day) for day in (1, 2, 3, 6)],
    }
    output = lb.describe(data)
    x, f, on, _ = output.to_dict()["columns"]
    assert [x[key] for key in ("n", "missing", "mean", "sd", "min", "max")] == pytest.approx(
        [3, 1, 3, 7**0.5, 1, 6]
    )
    assert (f["n"], f["mean"], f["levels"]) == (3, None, {"a": 1, "b": 2})
    assert on["levels"] == {"FALSE": 1, "TRUE": 3}
    assert "2020-01-03" in str(output)
    assert output.to_pandas()["missing"].tolist() == [1, 1, 0, 0]


def test_expressions_and_a_subset_over_many_batches():
    x = np.random.default_rng(0).normal(size=2_500_000) + 1e9
    (row,) = lb.describe({"x": x}, "2 * x", subset="x > 1e9").to_dict()["columns"]
    kept = 2 * (x[x > 1e9] - 1e9)
    assert [row["n"], row["mean"] - 2e9, row["sd"]] == pytest.approx(
        [len(kept), kept.mean(), kept.std(ddof=1)]
    )


def test_one_bad_column_does_not_hide_the_others(tmp_path):
    rows = [f"{n},{'oops' if n == 7 else n},{2 * n}" for n in range(40)]
    (tmp_path / "data.csv").write_text("\n".join(["a,b,c", *rows]))
    a, b, c = lb.describe(tmp_path / "data.csv").to_dict()["columns"]
    assert (a["mean"], c["mean"]) == (19.5, 39)
    assert "'oops'" in b["problem"]
    with pytest.raises(lb.DataError, match="oops"):
        lb.describe(tmp_path / "data.csv", "b")


def test_baseball_matches_what_sas_prints():
    printed = {
        "log10(salary)": ("2.5730111", "0.3864602"),
        "no_hits": ("103.5576324", "44.1548123"),
        "no_runs": ("52.3333333", "25.0098314"),
        "no_rbi": ("49.4485981", "25.5044973"),
        "no_bb": ("39.8878505", "21.1216686"),
        "yr_major": ("7.6292835", "4.8928790"),
        "cr_hits": ("736.7570093", "625.7024129"),
        "yr_major^2": ("82.0716511", "93.8924809"),
        "cr_hits^2": ("933094.76", "1371125.94"),
    }
    lines = str(lb.describe(shared("baseball.csv"), list(printed))).splitlines()[3:]
    for line, figures in zip(lines, printed.values(), strict=True):
        for ours, theirs in zip(line.split()[4:6], figures, strict=True):
            assert f"{float(ours):.{len(theirs.partition('.')[2])}f}" == theirs


def test_factor_counts_the_levels_of_a_numeric_column():
    factor, number = lb.describe({"x": [10, 9, None, 10]}, ["factor(x)", "x"]).to_dict()["columns"]
    assert (list(factor["levels"].items()), factor["missing"]) == ([("9", 1), ("10", 2)], 1)
    assert number["max"] == 10


def test_times_of_day_are_shown():
    times = [datetime.datetime(2024, 1, 1, hour) for hour in (6, 9)]
    assert "2024-01-01 07:30:00" in str(lb.describe({"time": times}))
