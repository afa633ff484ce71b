"""Whole analyses by clicks, with their numbers held against independent answers."""

import shutil

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import linbayes as lb
from tests.support.shared_data import shared
from tests.support.web import agrees, repeated

# Means and SDs that MCMCpack's MCMCregress gives for this analysis, from 5,000 draws.
FOOTBALL = {
    "Intercept": (3.695499, 2.228060),
    "Perf": (0.035445, 0.004299),
    "Age": (0.778410, 0.181362),
    "I(Age^2)": (-0.016617, 0.003380),
    "NatTeam": (0.850362, 0.116861),
    "Goals": (0.009097, 0.001603),
    "Exp": (0.206208, 0.062713),
    "I(Exp^2)": (-0.006992, 0.002718),
    "sigma2": (0.969590, 0.076091),
}


def test_the_football_analysis(visitor, command, tmp_path):
    page = visitor.page
    visitor.upload(shutil.copy(shared("football.csv"), tmp_path))
    assert visitor.table("data_preview")["Age"]["N"] == "335"

    visitor.open("Model")
    page.get_by_label("Response", exact=True).select_option("Value")
    page.get_by_label("Log", exact=True).check()
    visitor.press("None")
    for name in "Perf", "NatTeam", "Goals":
        visitor.label(f"Include {name}").check()
    for name in "Age", "Exp":
        visitor.label(f"How {name} enters").select_option("square")
    expect(visitor["formula_check"]).to_contain_text("8 coefficients, 335 rows")

    visitor.open("Priors")
    visitor.choose("prior", "Normal")
    visitor["noise_prior"].select_option("inverse_gamma")
    expect(page.locator("[data-range=NatTeam]")).to_have_text("-62 to 62")

    visitor.open("Sampling")
    visitor.choose("sampler", "Gibbs")
    page.get_by_label("Iterations slider").fill("6")
    expect(visitor["iterations"]).to_have_value("5000")
    for id, value in ("burn_in", "5,000"), ("thin", "1"), ("seed", "10101"):
        visitor[id].fill(value)
    table = visitor.go()
    expect(visitor["summary"]).to_contain_text("gibbs, 1 chain of 5,000 iterations after a burn-in of 5,000")
    expect(visitor["summary"]).to_contain_text("inverse_gamma(shape=0.0005, scale=0.0005)")
    expect(visitor["summary"]).to_contain_text("above 0 for Perf, Age, NatTeam, Goals and Exp. It lies below")

    visitor.open("Diagnostics")
    expect(visitor["diagnostics"]).to_contain_text("Geweke")
    visitor.open("Derived")
    visitor["derive"].fill("exp(NatTeam) - 1\nexp(Nat)")
    expect(visitor["derived"].get_by_role("alert")).to_contain_text("There is no parameter 'Nat'")
    gain = visitor.table("derived")["exp(NatTeam) - 1"]
    assert [float(gain[key]) for key in ("Median", "2.5%", "97.5%")] == pytest.approx(
        [1.34, 0.86, 1.97], abs=0.06
    )

    visitor.open("Downloads")
    chains = pl.read_csv(visitor.download("Posterior chains"))
    assert chains.columns == ["chain", "iteration", *FOOTBALL]
    assert len(chains) == 5000
    for name, (mean, sd) in FOOTBALL.items():
        assert chains[name].mean() == pytest.approx(mean, abs=4 * sd * np.sqrt(2 / 5000))
        assert chains[name].std() == pytest.approx(sd, rel=4 * np.sqrt(1 / 5000))
        assert agrees(table[name]["Mean"], chains[name].mean())

    fit, printed = repeated(visitor, command)
    saved = lb.load(visitor.download("Saved fit"))
    for row in printed["parameters"]:
        name = row["name"]
        np.testing.assert_array_equal(fit.draws[name][0], chains[name])
        np.testing.assert_array_equal(saved.draws[name][0], chains[name])
        assert row["mean"] == pytest.approx(chains[name].mean(), rel=1e-12)
    assert agrees(gain["Median"], printed["derived"][0]["q50"])


def test_a_semicolon_file_takes_one_press_and_follows_the_reading_options(visitor, command, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=30).round(2)
    y = (1 + 2 * x + rng.normal(size=30)).round(2)
    lines = [
        "Nr;Größe;Maß",
        *(f"{n + 1};{b};{a}".replace(".", ",") for n, (a, b) in enumerate(zip(x, y, strict=True))),
    ]
    (path := tmp_path / "Messung 1.csv").write_text("\n".join([*lines, "31;1,5;-99"]), encoding="cp1252")
    visitor.upload(path)
    expect(visitor["separator"].locator("option:checked")).to_have_text("Semicolon (detected)")
    expect(visitor["decimal"].locator("option:checked")).to_have_text("Comma (detected)")
    assert list(visitor.go()) == ["Intercept", "Maß", "sigma2", "sigma"]

    visitor.open("Data")
    visitor["header"].select_option("no")
    expect(visitor["data_preview"]).to_contain_text("Column 'V1' holds numbers, but has 'Nr'")
    visitor["header"].select_option("")
    visitor.page.get_by_text("More reading options").click()
    visitor["missing"].fill("-99")
    expect(visitor["data_preview"].locator("tr", has_text="Maß").first.locator("td").first).to_have_text("30")
    slope = np.polyfit(x, y, 1)[0]
    assert agrees(visitor.go()["Maß"]["Mean"], slope)
    fit, printed = repeated(visitor, command)
    assert [fit.summary()["Maß"].mean, printed["parameters"][1]["mean"]] == pytest.approx([slope, slope])


def test_priors_by_name_and_the_tabs_that_follow(visitor):
    page, data = visitor.page, lb.example_data()
    visitor.open_example()
    visitor.open("Model")
    visitor["formula"].fill("log(wage) ~ education + hours")
    visitor.go()
    visitor.open("Priors")
    visitor.choose("prior", "Conjugate")
    visitor["prior_variance"].fill("10/4")
    page.get_by_label("Prior mean of hours").fill("0.5")
    page.get_by_label("Prior variance of hours").fill("1e-3")
    visitor["full_covariance"].check()
    page.get_by_label("Prior covariance of hours and education").fill("0.03")
    expect(page.get_by_label("Prior covariance of education and hours")).to_have_value("0.03")
    table = visitor.go()

    x, y = np.c_[np.ones(400), data["education"], data["hours"]], np.log(data["wage"].to_numpy())

    def means(scale):
        precision = np.linalg.inv(scale**2 * np.array([[2.5, 0, 0], [0, 2.5, 0.03], [0, 0.03, 1e-3]]))
        return np.linalg.solve(precision + x.T @ x, precision @ [0, 0, 0.5] + x.T @ y)

    assert all(map(agrees, (row["Mean"] for row in table.values()), means(1)))

    visitor.open("Prior scale")
    expect(visitor["scaled"]).to_contain_text("At ×1")
    for _ in range(6):
        visitor["scaled"].locator("input").press("ArrowLeft")
    expect(visitor["scaled"]).to_contain_text("At ×0.1")
    assert agrees(visitor.table("scaled")["hours"]["Median"], means(0.1)[2])

    visitor.open("Predict")
    visitor.send("new.csv", b"hours,education\n40,12\n", slot="open_new_rows")
    expect(visitor["predictions"]).to_contain_text("new.csv")
    assert agrees(visitor.table("predictions")["1"]["Mean"], means(1) @ [1, 12, 40])
    visitor["original_units"].check()
    predicted = pl.read_csv(visitor.download("Download predictions"))
    assert predicted["median"][0] == pytest.approx(np.exp(means(1) @ [1, 12, 40]))

    visitor.open("Compare")
    expect(visitor["comparison"]).to_contain_text("elpd_loo")
    flat, informed = visitor.table("comparison").values()
    assert float(informed["elpd_diff"]) < float(flat["elpd_diff"]) == 0

    visitor.open("Checks")
    expect(visitor["left_out"]).to_contain_text("The most influential rows")
    expect(visitor["check_residuals"].locator("img")).to_be_visible()


def test_shrinkage_student_t_and_model_averaging(visitor, command):
    command("example")
    visitor.open_example()
    visitor.open("Model")
    visitor.page.get_by_label("Include hours").check()
    visitor.choose("errors", "Student-t, which resists outliers")
    assert "nu" in visitor.go()

    visitor.open("Priors")
    visitor.choose("prior", "Model averaging")
    visitor["go"].click()
    expect(visitor["run_status"]).to_contain_text("Model averaging cannot go with Errors: Student-t")
    visitor.open("Model")
    visitor.choose("errors", "Normal")
    visitor.open("Priors")
    visitor["model_prior"].select_option("binomial")
    visitor.fill(model_prior_binomial_p="0.2", force="region")
    terms = visitor.go()
    assert terms["region"]["Probability"] == "forced"
    expect(visitor["summary"]).to_contain_text("More likely out than in: hours.")
    expect(visitor.page.get_by_role("tab", name="Derived")).to_be_visible()
    expect(visitor["summary_plot"].locator("img")).to_be_visible()
    average, printed = repeated(visitor, command)
    assert (average.options["model_prior"], average.options["force"]) == (lb.Binomial(0.2), ("region",))
    assert agrees(terms["hours"]["Probability"], average.inclusion["hours"])
    assert {term["name"]: term["inclusion_probability"] for term in printed["terms"]} == average.inclusion
    table = pl.read_csv(visitor.download("Summary table"))
    assert table["mean"][1] == average["education"].mean

    visitor.open("Priors")
    visitor.choose("prior", "Horseshoe")
    table = visitor.go()
    expect(visitor["summary"]).to_contain_text("chains converged")
    fit, _ = repeated(visitor, command)
    assert all(
        agrees(table[name]["Mean"], fit.summary()[name].mean) for name in ("education", "sigma2", "tau")
    )
