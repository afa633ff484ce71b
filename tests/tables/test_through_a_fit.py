"""Files as people saved them, all the way to a posterior, from Python and from the command line."""

import csv
import io
import re
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import linbayes as lb
from tests.support.shared_data import reference, shared
from tests.tables.support import TEXT_WAYS, WAYS, pieces_of, read, saved, simulated, text_of

REAL_FILES = [
    "Alfalfa.xpt", "Employee data.sav", "Real estate valuation data set.xlsx", "auto.dta", "azodyn.csv",
    "cars.sas7bdat", "fitness.sas7bdat", "ozone.csv", "penguins_raw.csv",
]  # fmt: skip
FOOTBALL_FORMULA = "log(Value) ~ Perf + Age + Age2 + NatTeam + Goals + Exp + Exp2"
FORMULA = "income ~ change + visits + region + hired"
TABLE = simulated()


def posterior(formula, data, **options):
    parameters = lb.fit(formula, data, **options).summary().to_dict()["parameters"]
    return {(row["name"], key): row[key] for row in parameters for key in ("mean", "sd")}


@pytest.mark.parametrize("name", REAL_FILES)
def test_real_files_need_no_options(name, command):
    known, path = reference("files/reference.json")[name], shared(f"files/{name}")
    found = command("fit", path, known["formula"], "--json").json
    assert found["rows_used"] == known["complete_rows"]
    assert len(found["parameters"]) == known["coefficients"] + 1
    assert found["r_squared"] == pytest.approx(known["ols_r_squared"], abs=1e-6)
    assert "unreadable" not in {column["kind"] for column in lb.describe(path).to_dict()["columns"]}


def test_labels_show_and_name_levels_but_make_no_factor(command):
    path = shared("files/auto.dta")
    assert "Mileage (mpg)" in command("describe", path).out
    assert ("foreign", "mean") in posterior("mpg ~ foreign", path)
    assert ("foreign[Foreign]", "mean") in posterior("mpg ~ factor(foreign)", path)


@pytest.mark.parametrize("way", WAYS)
def test_football_gives_one_posterior_however_it_is_saved(way, tmp_path):
    clean = shared("football.csv")
    again = saved(pl.read_csv(clean, infer_schema_length=None).to_dict(as_series=False), way, tmp_path)
    assert posterior(FOOTBALL_FORMULA, again) == pytest.approx(posterior(FOOTBALL_FORMULA, clean), rel=1e-10)


@pytest.mark.parametrize("way", WAYS)
def test_factors_dates_and_gaps_give_the_posterior_of_the_table_in_memory(way, tmp_path):
    with pieces_of(900 if way in TEXT_WAYS else 1 << 20, polars=False):
        found = posterior(FORMULA, saved(TABLE, way, tmp_path))
    assert found == pytest.approx(posterior(FORMULA, TABLE), rel=1e-9)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y%m%d", "%d %B %Y", "%m/%d/%Y %H:%M"])
def test_a_date_has_one_slope_per_day(form):
    days = np.arange(0, 900, 3)
    y = 0.5 * days + np.sin(days)
    table = {"when": [date(2020, 1, 1) + timedelta(int(n)) for n in days], "y": y.tolist()}
    found = posterior("y ~ when", io.StringIO(text_of(table, dated=form)))
    assert found["when", "mean"] == pytest.approx(np.polyfit(days, y, 1)[0], rel=1e-10)


def test_the_output_says_how_the_file_was_read(command, tmp_path):
    path = saved(TABLE, "decimal commas", tmp_path)
    for arguments in ("fit", path, FORMULA), ("describe", path):
        assert "semicolons between fields; decimal commas" in command(*arguments).out


def test_standard_input_without_a_header(command, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("1 2\n2 3\n3 7\n4 8\n5 9\n"))
    assert command("fit", "-", "V2 ~ V1", "--no-header", "--json").json["rows_used"] == 5


@pytest.mark.parametrize(
    ("change", "formula", "message"),
    [
        (lambda text: text.replace("Genève", "genève", 1), FORMULA, "differ only in letter case"),
        (lambda text: text, "income ~ .", "'name', which looks like an identifier"),
        (lambda text: text.replace("change", "visits"), "income ~ visits", "'visits' is repeated"),
        (lambda text: text + "Total,1,1,1,,\n", FORMULA, r"totals row at row 61 \(line 62\) of a.csv"),
        (lambda text: text[:-30], FORMULA, "may be cut off"),
    ],
)
def test_the_command_stops_with_the_cause(change, formula, message, command, tmp_path):
    (tmp_path / "a.csv").write_bytes(change(text_of(TABLE)).encode())
    outcome = command("fit", "a.csv", formula)
    assert (outcome.status, outcome.out) == (2, "")
    assert re.search(message, " ".join(outcome.err.split()))


def test_names_from_a_file_stay_text(command, tmp_path):
    names = ["=1+1", "../../up", r"$\frac{$", "[bold]\x1b[31mred"]
    rng = np.random.default_rng(0)
    table = {name: rng.normal(size=30).tolist() for name in ["y", *names]}
    (tmp_path / "a.csv").write_text(text_of(table))
    outcome = command("fit", "a.csv", "y ~ .", "--save-draws", "draws.csv", "--save-plots", "in/plots")
    assert outcome.status == 0, outcome.err
    for text in outcome.out, command("describe", "a.csv").out:
        assert "\x1b" not in text and r"[bold]\x1b[31mred" in text
    with (tmp_path / "draws.csv").open(encoding="utf-8-sig") as file:
        assert not any(name.startswith("=") for name in next(csv.reader(file)))
    assert len(read(tmp_path / "draws.csv")) >= 6
    folders = {path.parent for path in tmp_path.rglob("*") if path.is_file()}
    assert folders == {tmp_path, tmp_path / "in" / "plots"}


def test_a_fits_own_rows_are_numbered_as_in_predictions_from_its_file(tmp_path):
    (path := tmp_path / "gap.csv").write_text("id,x,y\na,1,2.1\n,,\nb,2,3.9\nc,3,6.2\nd,4,7.9\ne,5,10.3\n")
    fit = lb.fit("y ~ x", path)
    assert "rows_dropped" not in [finding.code for finding in fit.findings]
    np.testing.assert_array_equal(fit.predict()["mean"], fit.predict(path)["mean"])
    assert fit.loo().to_polars()["row"].to_list() == [1, 3, 4, 5, 6]


def test_patients_numbered_within_sites_stay_apart(tmp_path):
    for labels, levels in ([f"1.{patient}" for patient in range(1, 13)], 12), (["0.1", "0.10", "0.5"], 2):
        rows = "".join(f"{label},{place * 7 % 5}\n" for place, label in enumerate(labels * 3))
        (path := tmp_path / f"{levels}.csv").write_text("id,y\n" + rows)
        assert len(lb.fit("y ~ 0 + factor(id)", path).terms["id"]) == levels
