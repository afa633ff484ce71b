"""Work is kept: through reloads, breaks in the connection, Back and Forward, corrected files and saved fits."""

import json
import zipfile

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import linbayes as lb
from tests.support.web import agrees

DATA = lb.example_data()


def least_squares(data, *columns):
    return np.linalg.lstsq(np.c_[np.ones(len(data)), data.select(columns)], data["wage"].to_numpy())[0]


def test_a_reload_back_forward_and_a_break_keep_everything(visitor):
    page = visitor.page
    visitor.open_example("wage ~ education")
    visitor.open("Priors")
    visitor.choose("prior", "Normal")
    visitor.label("Prior mean of education").fill("2")
    first = visitor.go()
    visitor.open("Derived")
    visitor.fill(derive="education > 1", level="0.9")

    visitor.reload()
    expect(visitor["derive"]).to_have_value("education > 1")
    for _ in range(3):
        page.go_back()
        visitor.heard()
    expect(visitor["formula"]).to_have_value("wage ~ education")
    page.go_forward()
    expect(visitor.label("Prior mean of education")).to_have_value("2")

    # Another site and back, which is when browsers restore forms.
    page.goto("data:text/html,elsewhere")
    page.go_back()
    visitor.heard()
    visitor.open("Model")
    expect(visitor["standardize"]).not_to_be_checked()
    visitor.open("Results", "Summary")
    expect(visitor["level"]).to_have_value("0.9")
    expect(visitor["stale"]).to_have_count(0)
    assert visitor.estimates()["education"]["Mean"] == first["education"]["Mean"]

    visitor.open("Model")
    page.context.set_offline(True)
    visitor["formula"].fill("wage ~ hours")
    expect(visitor["line"]).to_contain_text("The connection to linbayes is broken")
    page.context.set_offline(False)
    expect(visitor["formula_check"]).to_contain_text("Intercept and hours")
    expect(visitor["line"]).to_have_text("")
    visitor.trouble[:] = [each for each in visitor.trouble if "ERR_INTERNET_DISCONNECTED" not in str(each)]


def test_a_copied_tab_takes_over_and_an_ended_visit_says_so(arrive):
    first, second = arrive(), arrive()
    first.open_example()
    second.page.evaluate("token => sessionStorage.token = token", first.page.evaluate("sessionStorage.token"))
    second.reload()
    expect(second["data_preview"]).to_contain_text("simulated.csv")
    first["go"].click()
    expect(first["line"]).to_contain_text("now open in another tab")
    first.trouble[:] = [each for each in first.trouble if "409" not in str(each)]

    second.settle()
    second.page.evaluate("sessionStorage.token = 'ended'")
    second.reload()
    expect(second["run_status"]).to_contain_text("Your earlier work is gone")


def test_a_corrected_file_keeps_the_choices_and_an_unrelated_one_does_not(visitor):
    coded = DATA.with_columns(
        pl.when(pl.col("hours") > 50)
        .then(-99)
        .when(pl.col("hours") < 26)
        .then(-98)
        .otherwise("hours")
        .alias("hours")
    )
    visitor.upload("wages.csv", coded.write_csv().encode())
    visitor.unfold("More reading options")
    visitor.fill(missing="-99, -98")
    visitor.open("Model")
    visitor.unfold("Subset and weights")
    visitor.fill(formula="wage ~ hours", subset="education > 10", weights="education")

    visitor.open("Data")
    expect(visitor["reading"].locator("summary")).to_contain_text("Codes for a missing value: -99, -98")
    for header in "no", "":
        visitor.fill(header=header)
        visitor.settle()
    visitor.send("wrong.pdf", b"%PDF-1.4")
    expect(visitor["data_preview"]).to_contain_text("PDF")
    visitor.upload("corrected.csv", coded[1:].write_csv().encode())
    for words in "-99, -98", "education > 10", "Weights (precisions): education":
        expect(visitor["kept"]).to_contain_text(words)
    visitor.open("Model")
    expect(visitor.page.locator("summary", has_text="Subset")).to_contain_text("education > 10")
    used = coded[1:].filter(pl.col("hours") > 0, pl.col("education") > 10)
    slope = np.polyfit(used["hours"], used["wage"], 1, w=np.sqrt(used["education"]))[0]
    assert agrees(visitor.go()["hours"]["Mean"], slope)

    visitor.open("Derived")
    visitor.fill(derive="hours > 0")
    visitor.open("Predict")
    visitor.send("new.csv", b"hours\n40\n", slot="open_new_rows")
    expect(visitor["predictions"]).to_contain_text("new.csv")
    visitor.open("Priors")
    visitor.choose("prior", "Normal")
    visitor.label("Prior mean of hours").fill("0.72")
    visitor.label("Prior variance of hours").fill("1e-8")
    visitor.upload("other.csv", b"y,hours\n1,1\n3,2\n2,-99\n5,4\n4,5\n7,6\n")
    expect(visitor["kept"]).to_have_count(0)
    assert agrees(visitor.go()["hours"]["Mean"], np.polyfit([1, 2, -99, 4, 5, 6], [1, 3, 2, 5, 4, 7], 1)[0])
    visitor.open("Predict")
    expect(visitor["predictions"]).to_have_count(0)
    visitor.open("Derived")
    expect(visitor["derive"]).to_have_value("")

    visitor.open("Data")
    visitor.press("Return to corrected.csv")
    visitor.open("Results")
    assert agrees(visitor.estimates()["hours"]["Mean"], slope)
    visitor.open("Priors")
    expect(visitor.label("Prior mean of hours")).to_have_value("0.72")
    assert visitor.server.files("wrong.pdf") == []


def test_the_first_guess_passes_over_numberings_and_switches(visitor):
    rows = [f"{10 + n // 2},{300 + n % 3},{n % 2},{n * n % 7}.5,{n % 5}" for n in range(12)]
    visitor.upload("panel.csv", "\n".join(["sid,Subject,post,rate,paid", *rows]).encode())
    expect(visitor.page.locator(".echo code")).to_have_text("rate ~ post + paid")


def test_a_saved_fit_shows_predicts_and_updates(visitor, tmp_path):
    lb.fit("wage ~ education", DATA[:300]).save(path := tmp_path / "first.linbayes")
    visitor.send(path)
    assert agrees(visitor.estimates()["education"]["Mean"], least_squares(DATA[:300], "education")[1])
    visitor.open("Predict")
    visitor.send("new.csv", b"education\n12\n", slot="open_new_rows")
    assert agrees(visitor.table("predictions")["1"]["Mean"], least_squares(DATA[:300], "education") @ [1, 12])
    visitor.open("Update")
    visitor.send("wrong.csv", b"a,b\n1,2\n", slot="add_rows")
    expect(visitor["run_status"].get_by_role("alert")).to_contain_text("wage")
    expect(visitor["Update_tab"]).to_be_visible()
    visitor.send("more.csv", DATA[300:].write_csv().encode(), slot="add_rows")
    expect(visitor["summary"]).to_contain_text("400 rows")
    assert agrees(visitor.estimates()["education"]["Mean"], least_squares(DATA, "education")[1])
    visitor.open("Update")
    visitor.send("all.csv", DATA.write_csv().encode(), slot="give_rows")
    expect(visitor["left_out"]).to_contain_text("each of 400 rows")
    (python,) = visitor.lines()
    assert "lb.load('first.linbayes')\nfit = fit.update('more.csv')\nfit = fit.with_rows('all.csv')" in python
    saved = lb.load(visitor.download("Saved fit"))
    assert saved.summary()["education"].mean == pytest.approx(least_squares(DATA, "education")[1])


def test_a_saved_fit_cannot_reach_the_file_that_it_names(visitor, tmp_path):
    DATA.write_csv(private := tmp_path / "private.csv")
    lb.fit("wage ~ education", private).save(path := tmp_path / "a.linbayes")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(edited := tmp_path / "b.linbayes", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"private.csv"', json.dumps(str(private)).encode()))
    visitor.send(edited)
    expect(visitor["summary"]).to_contain_text(str(private))
    visitor.open("Checks")
    expect(visitor["Checks_tab"]).to_contain_text("need the rows that were fitted")
    visitor.open("Terms")
    expect(visitor["terms"]).to_contain_text("need all the rows in one file")
    visitor.open("Data")
    visitor.send("broken.linbayes", b"nothing")
    expect(visitor["run_status"]).to_contain_text("'broken.linbayes' is damaged")
