"""How the page behaves: mistakes, Cancel, several visitors, hostile names and the keyboard."""

import numpy as np
import pandas as pd
import polars as pl
import rdata
import xlsxwriter
from playwright.sync_api import expect

from linbayes.api.keywords import FitOptions
from tests.support.web import repeated, wait_until


def test_mistakes_show_in_place_and_keep_the_choices(visitor):
    page, stale = visitor.page, visitor["stale"]
    visitor.send("notes.pdf", b"%PDF-1.4")
    expect(visitor["data_preview"].get_by_role("alert")).to_contain_text("notes.pdf is a PDF document")
    visitor.send("large.csv", b"x\n" * 1_000_001)
    expect(visitor["line"]).to_contain_text("The limit for an upload is 2 MB")
    visitor.open_example()
    page.get_by_text("More reading options").click()
    visitor["skip_rows"].fill("two")
    expect(visitor["data_preview"].get_by_role("alert")).to_contain_text("must be a whole number, not 'two'")
    expect(visitor["skip_rows"]).to_have_attribute("aria-invalid", "true")
    visitor["skip_rows"].fill("")
    expect(visitor["data_preview"]).to_contain_text("log(wage) ~ education")
    good = page.locator(".echo code").inner_text()
    first = visitor.go()
    expect(stale).to_have_count(0)

    visitor.open("Model")
    for formula, message in {
        "wage ~ educaton": "Did you mean 'education'?",
        "wage ~ __import__('os')": "__import__",
        "wage ~ log(experience)": "row",
    }.items():
        visitor["formula"].fill(formula)
        expect(visitor["formula_check"].get_by_role("alert")).to_contain_text(message)
    visitor["go"].click()
    expect(visitor["run_status"].get_by_role("alert")).to_contain_text("log(experience)")
    expect(stale).to_have_count(1)
    assert visitor.table("estimates") == first

    visitor.open("Model")
    visitor.fill(formula=good)
    expect(visitor["run_status"]).to_be_empty()  # An error goes once it is mended.
    visitor.open("Results")
    expect(stale).to_have_count(0)
    visitor.open("Sampling")
    visitor["iterations"].fill("many")
    visitor["go"].click()
    expect(visitor["run_status"]).to_contain_text("Iterations must be a whole number, not 'many'.")
    expect(stale).to_have_count(1)
    visitor.open("Sampling")
    visitor["iterations"].fill("")
    assert visitor.go() == first
    expect(visitor["run_status"]).to_be_empty()


def test_a_long_run_leaves_others_alone_and_cancel_stops_it(arrive, server):
    patient, other = arrive(), arrive()
    patient.upload("patient.csv", b"y,x\n1,1\n3,2\n2,3\n5,4\n4,5\n7,6\n")
    patient.open("Sampling")
    patient.choose("sampler", "Gibbs")
    patient["iterations"].fill("9e8")
    patient["thin"].fill("1e6")
    patient["chains"].fill("100")  # Far longer than any wait below.
    patient["go"].click()
    expect(patient["run_status"]).to_contain_text("Sampling")

    other.upload("neighbour.csv", b"b,a\n2,1\n4,2\n5,4\n9,5\n9,7\n")
    assert list(other.go()) == ["Intercept", "a", "sigma2", "sigma"]
    expect(other["summary_plot"].locator("img")).to_be_visible()
    expect(patient["run_status"]).to_contain_text("Sampling")
    assert "patient" not in other.page.content()

    patient.reload()
    expect(patient["run_status"]).to_contain_text("Sampling")
    wait_until(lambda: not server.is_idle())
    patient["cancel"].click()
    expect(patient["run_status"]).to_contain_text("Cancelled")
    wait_until(server.is_idle)
    patient.open("Sampling")
    expect(patient["iterations"]).to_have_value("9e8")

    patient["go"].click()
    expect(patient["run_status"]).to_contain_text("Sampling")
    patient.open("Data")
    patient.unfold("Close, and delete my files")
    patient.press("Delete them and my results")
    wait_until(lambda: not server.files("patient.csv"))
    wait_until(server.is_idle)
    assert len(server.files("neighbour.csv")) == 1


def test_names_and_values_stay_text(visitor, command, tmp_path):
    script, image = "<script>", "<img src=x onerror=alert(1)>"
    odd = "a + `b` ~ '$(touch x)': \"c\""
    rng = np.random.default_rng(0)
    columns = {"y": rng.normal(size=20), script: rng.normal(size=20), odd: rng.normal(size=20)}
    pl.DataFrame(columns | {"=g": ["</td>", image] * 10}).write_csv(path := tmp_path / "it's & $(this).csv")
    visitor.upload(path)
    expect(visitor["data_preview"]).to_contain_text(image)
    visitor.open("Model")
    visitor.page.get_by_label(f"Include {odd}").uncheck()
    expect(visitor["formula"]).to_have_value("y ~ `<script>` + `=g`")
    visitor.page.get_by_label(f"Include {odd}").check()
    visitor.open("Priors")
    visitor.choose("prior", "Normal")
    for name, mean in (script, "5"), (odd, "-3"):
        visitor.page.get_by_label(f"Prior mean of {name}").fill(mean)
        visitor.page.get_by_label(f"Prior variance of {name}").fill("1e-10")
    table = visitor.go()
    assert list(table) == ["Intercept", script, odd, f"=g[{image}]", "sigma2", "sigma"]
    assert [round(float(table[name]["Mean"]), 4) for name in (script, odd)] == [5, -3]
    visitor.open("Plots")
    visitor["show"].select_option(script)
    visitor.open("Prior scale")
    expect(visitor["scaled"]).to_contain_text(script)

    fit, printed = repeated(visitor, command)
    assert [row["name"] for row in printed["parameters"]] == list(fit.names) == list(table)[:-1]
    assert round(printed["parameters"][2]["mean"], 4) == round(fit.summary()[odd].mean, 4) == -3
    assert visitor.page.locator("#app script, img[src=x]").count() == 0
    visitor.page.set_content(visitor.download("Report").read_text(encoding="utf-8"))
    expect(visitor.page.get_by_role("rowheader", name=script).first).to_be_visible()
    assert visitor.page.locator("script, img[src=x]").count() == 0


def test_the_keyboard_is_enough_and_nothing_is_too_wide(visitor):
    page, press = visitor.page, visitor.page.keyboard.press

    def tab_to(selector):
        for _ in range(20):
            press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        raise AssertionError(f"The Tab key never reaches {selector}.")

    tab_to("#example")
    press("Enter")
    expect(visitor["data_preview"]).to_contain_text("400 rows")
    tab_to(".onward")
    press("Enter")
    expect(page.get_by_label("Include education")).to_be_visible()
    tab_to("[aria-label='Include education']")
    press("Space")
    press("Control+Enter")
    expect(visitor["summary"]).to_contain_text("log(wage) ~ experience +")
    expect(page.get_by_role("tab", name="Results")).to_be_focused()
    press("Home")
    for step in "Data", "Model", "Priors", "Sampling", "Results", "Downloads":
        expect(page.get_by_role("tab", name=step)).to_have_attribute("aria-selected", "true")
        expect(visitor["go"]).to_be_in_viewport()
        assert page.evaluate("document.documentElement.scrollWidth") <= 1280
        press("ArrowRight")


def test_each_option_of_fit_has_a_control(visitor):
    visitor.open_example()
    visitor.enter(sampler="metropolis")
    ids = {"sheet"}  # Only a workbook has it.
    for step in "Data", "Model", "Priors", "Sampling":
        visitor.open(step)
        visitor.settle()
        ids.update(visitor.page.locator("main [id]").evaluate_all("all => all.map(part => part.id)"))
    assert FitOptions.__annotations__.keys() - ids == set()


def test_a_workbook_offers_its_sheets_and_old_files_are_deleted(visitor, server, tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        for name in "First", "Second":
            pl.DataFrame({name: [2.5, 1, 7, 4, 9], "x": [1, 3, 4, 8, 9]}).write_excel(book, name)
    visitor.upload(path)
    visitor["sheet"].select_option("Second")
    expect(visitor["data_preview"]).to_contain_text("Second ~ x")
    visitor.go()
    assert "--sheet Second" in visitor.lines()[1]

    visitor.upload("next.csv", b"Second,x\n1,2\n4,3\n2,7\n8,9\n")
    visitor.open("Results", "Checks")
    expect(visitor["left_out"]).to_contain_text("each of 5")
    visitor.press("Go!")
    expect(visitor["left_out"]).to_contain_text("each of 4")
    visitor.upload("last.csv", b"Second,x\n1,2\n4,3\n2,7\n")
    assert server.files("book.xlsx") == []


def test_a_file_of_several_tables_offers_them(visitor, tmp_path):
    frames = {
        name: pd.DataFrame({name: [2.5, 1, 7, 4, 9], "x": [1.0, 3, 4, 8, 9]}) for name in ("one", "two")
    }
    rdata.write_rda(path := tmp_path / "both.rda", frames)
    visitor.send(path)
    visitor["sheet"].select_option("two")
    expect(visitor["data_preview"]).to_contain_text("two ~ x")
