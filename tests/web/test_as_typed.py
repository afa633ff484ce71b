"""Nothing is fitted unseen: the grid of priors, the builder, and the warnings."""

import zipfile

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from playwright.sync_api import expect

from tests.support.web import repeated


def test_priors_follow_their_coefficient_or_are_listed_as_unused(visitor):
    visitor.open_example("wage ~ education * union + region")
    visitor.open("Priors")
    visitor.choose("prior", "Normal")
    expect(visitor.page.get_by_role("rowheader", name="region[West]")).to_contain_text("against region[East]")
    for name, mean in ("education:union[yes]", "7"), ("region[West]", "50"):
        visitor.label(f"Prior mean of {name}").fill(mean)
        visitor.label(f"Prior variance of {name}").fill("1e-10")
    visitor.open("Model")
    visitor.fill(formula='wage ~ union * education + C(region, reference="North")')
    table = visitor.go()
    assert round(float(table["union[yes]:education"]["Mean"]), 4) == 7
    assert abs(float(table["region[West]"]["Mean"])) < 20
    expect(visitor["unused"]).to_contain_text("Prior mean of region[West] against region[East]: 50")
    visitor.open("Priors")
    expect(visitor.label("Prior mean of region[West]")).to_have_value("")
    expect(visitor["unused"]).to_contain_text("region[West] against region[East]")
    visitor.press("Clear the grid")
    expect(visitor.label("Prior mean of union[yes]:education")).to_have_value("")
    expect(visitor["unused"]).to_have_count(0)


def test_a_prior_that_holds_at_a_reference_level_goes_with_it(visitor):
    visitor.open_example("wage ~ education * union + hours")
    visitor.open("Priors")
    visitor.choose("prior", "Normal")
    expect(visitor.page.get_by_role("rowheader", name="Intercept")).to_contain_text("at union[no]")
    for name in "Intercept", "education", "hours":
        visitor.label(f"Prior mean of {name}").fill("3")
    visitor.open("Model")
    visitor.fill(formula='wage ~ education * C(union, reference="yes") + hours')
    visitor.open("Priors")
    expect(visitor["unused"]).to_contain_text(
        "Prior mean of Intercept at union[no]: 3; Prior mean of education at union[no]: 3."
    )
    expect(visitor.label("Prior mean of education")).to_have_value("")
    expect(visitor.label("Prior mean of hours")).to_have_value("3")


def test_a_pasted_block_lands_as_it_was_copied_or_not_at_all(visitor):
    def cells():
        return visitor["prior_grid"].locator("input").evaluate_all("all => all.map(cell => cell.value)")

    marked, first = visitor.page.locator("[aria-invalid]"), "Prior variance of Intercept"
    visitor.open_example("wage ~ education + hours")
    visitor.open("Priors")
    visitor.choose("prior", "Normal")
    visitor.paste("Prior mean of Intercept", "\t4\r\n\t\r\n3\t\r\n")
    assert cells() == ["", "4", "", "", "3", ""]
    visitor.paste("Prior mean of Intercept", "\n2\n\n")
    assert cells() == ["", "4", "2", "", "", ""]
    visitor.paste("Prior mean of education", "1\n2\n3\n")
    expect(visitor["prior_grid"]).to_contain_text("no room for 3 rows")

    visitor["full_covariance"].check()
    expect(visitor["prior_grid"].locator("input")).to_have_count(12)
    before = cells()
    visitor.paste(first, "4\t1\n1\t4")
    expect(visitor["prior_grid"]).to_contain_text("must be 3 by 3")
    visitor.paste(first, "4 0 0\n0 4 1\n0 2 4")
    expect(visitor["prior_grid"]).to_contain_text("not symmetric")
    expect(marked.first).to_have_attribute("aria-label", "Prior covariance of education and hours")
    assert cells() == before
    visitor.paste(first, "4\t\t\n0\t4\t\n0\t1\t4")
    assert cells() == ["", "4", "0", "0", "2", "0", "4", "1", "", "0", "1", "4"]

    for label, text, words in (
        ("Prior mean of hours", "1,5", "must be a number"),
        ("Prior variance of hours", "-1", "positive"),
    ):
        visitor.label(label).fill(text)
        expect(visitor["prior_remarks"]).to_contain_text(words)
        expect(marked).to_have_attribute("aria-label", label)
        visitor.label(label).fill("")
    expect(marked).to_have_count(0)


def test_the_builder_and_the_formula_box_follow_each_other(visitor):
    formula = visitor["formula"]
    visitor.open_example("wage~I( hours ^2 )+poly(experience, 1 + 1)")
    expect(visitor.label("How hours enters")).to_have_value("square")
    visitor.label("Include hours").uncheck()
    visitor.label("How education enters").select_option("log")
    visitor.fill(first="union", second="education")
    visitor.press("Add the interaction")
    whole = "wage ~ poly(experience, 1 + 1) + log(education) + union + log(education):union"
    expect(formula).to_have_value(whole)
    visitor["response"].press("ArrowDown")
    expect(formula).to_have_value("education ~ poly(experience, 1 + 1) + union")
    for key in "ArrowDown", "ArrowDown", "ArrowUp", "ArrowUp", "ArrowUp":
        visitor["response"].press(key)
    visitor.heard()
    expect(formula).to_have_value(whole)
    visitor.label("How union enters").press("ArrowUp")
    expect(formula).to_have_value("wage ~ poly(experience, 1 + 1) + log(education)")
    visitor.label("How union enters").press("ArrowDown")
    expect(formula).to_have_value(whole)
    visitor.fill(formula="wage ~ hours + (hours | region)")
    for role, terms in ("absorbed", "hours | region"), ("groups", "hours + (hours | region)"):
        visitor.label("How region enters").select_option(role)
        expect(formula).to_have_value(f"wage ~ {terms}")

    visitor.unfold("Subset and weights")
    visitor.fill(subset='region %in% c("West", "Nrth")')
    expect(visitor["formula_check"]).to_contain_text("no level 'Nrth'. Did you mean 'North'?")
    visitor.press("Go!")
    expect(visitor["run_status"]).to_contain_text("no level 'Nrth'")


def test_labelled_categories_and_a_stray_cell(visitor, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": rng.normal(size=30), "educ": rng.normal(size=30), "jobcat": [1.0, 2, 3] * 10})
    labels = {"jobcat": {1: "Clerical", 2: "Custodial", 3: "Manager"}}
    pyreadstat.write_sav(frame, path := tmp_path / "staff.sav", variable_value_labels=labels)
    visitor.upload(path)
    visitor.open("Model")
    expect(visitor["formula"]).to_have_value("y ~ educ + factor(jobcat)")
    expect(visitor["builder"]).to_contain_text("1 = Clerical, 2 = Custodial and 3 = Manager")
    visitor.page.set_viewport_size({"width": 390, "height": 720})
    assert visitor.label("How jobcat enters").bounding_box()["width"] > 150  # Labels leave it room.
    visitor.label("How jobcat enters").select_option("plain")
    visitor.fill(first="educ", second="jobcat")
    visitor.press("Add the interaction")
    visitor.label("How jobcat enters").select_option("factor")
    assert [name for name in visitor.go() if ":" in name] == [
        "educ:jobcat[Custodial]",
        "educ:jobcat[Manager]",
    ]

    frame = frame.rename(columns={"educ": "dose", "jobcat": "arm"}).astype({"dose": object})
    frame.loc[12, "dose"] = "lost"
    visitor.upload("stray.csv", frame.to_csv(index=False).encode())
    visitor.open("Model")
    alert = visitor["builder"].get_by_role("alert")
    expect(alert).to_contain_text("Column 'dose' holds numbers, but has 'lost' in row 13")
    expect(alert).to_contain_text("declare it missing with 'lost' in “Codes for a missing value”, or")


@pytest.mark.filterwarnings("ignore::linbayes.ConvergenceWarning")
def test_a_warning_stands_above_every_tab_and_the_code_repeats_them(visitor, command, tmp_path):
    command("example")
    (tmp_path / "new.csv").write_text("education\n12\n")
    visitor.open_example("log(wage) ~ education + union")
    visitor.go()
    visitor.open("Model")
    visitor.fill(formula="log(wage) ~ education")
    visitor.open("Sampling")
    visitor.choose("sampler", "Metropolis")
    visitor.fill(iterations="40", burn_in="0", seed="1", start="education=3")
    visitor.go()
    for tab in visitor["tab"].get_by_role("tab").all_inner_texts():
        visitor.open(tab)
        expect(visitor["warnings"]).to_contain_text("Warning")
        if tab == "Plots":
            visitor.fill(plot_kind="pairs", show="education", show_2="sigma2")
        if tab == "Derived":
            visitor.fill(derive="gain = exp(education) - 1", level="0.8")
        if tab == "Terms":
            visitor.fill(tested="education")
        if tab == "Predict":
            visitor.send(tmp_path / "new.csv", slot="open_new_rows")
            shown = visitor.table("predictions")["1"]["Mean"]
        visitor.settle()
    python, commands = visitor.lines()
    expect(visitor["warnings"]).to_contain_text("Warning")
    for words in (
        "gain = exp",
        "level=0.8",
        ".slopes(",
        "lb.anova(",
        ".diagnose(",
        ".loo(",
        ".predict(",
        "lb.compare(",
    ):
        assert words in python
    assert [line.split()[1] for line in commands.splitlines() if line[0] != " "][-3:] == [
        "diagnose",
        "loo",
        "predict",
    ]
    fit, _ = repeated(visitor, command)
    assert shown in visitor.printed
    drawn = {"coefficients", "slopes", "pairs", "trace", "residuals", "qq", "predictive", "influence"}
    assert {path.stem for path in tmp_path.glob("*.png")} == drawn
    assert "fit.plot('pairs', show=('education', 'sigma2'), level=0.95)" in python

    with zipfile.ZipFile(visitor.download("Posterior graphs")) as graphs:
        assert sum(name.startswith("trace-") for name in graphs.namelist()) == 3
        assert {"coefficients.png", "density.png", "residuals.png"} <= set(graphs.namelist())
        assert graphs.read("trace-education.png") == fit.plot("trace", "education", level=0.8).image("png")
