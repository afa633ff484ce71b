"""The models beyond the plain one, by clicks, with the tabs that explain them."""

import re
from base64 import b64encode

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import linbayes as lb
from tests.support.web import agrees


def sites():
    rng, site = np.random.default_rng(1), np.repeat(np.arange(30), 20)
    x, z = rng.normal(size=30)[site], rng.normal(size=600)
    y = x + z + rng.normal(size=30)[site] + rng.normal(size=600)
    columns = {
        "y": y,
        "x": x,
        "z": z,
        "half": np.where(z > 0, "up", "down"),
        "year": np.tile(np.arange(20), 30),
    }
    return pl.DataFrame(columns | {"site": np.char.add("s", site.astype(str))})


def test_each_model_by_clicks_is_the_librarys(visitor):
    data = sites()
    visitor.upload("sites.csv", data.write_csv().encode())
    visitor.open("Sampling")
    visitor.fill(seed="1")

    def enters(column, role):
        visitor.label(f"How {column} enters").select_option(role)

    def varying_slope():
        visitor.unfold("Slopes that vary")
        visitor.fill(slope="z", slope_by="site")
        visitor.press("Add the varying slope")

    def series():
        visitor.choose("errors", "Autocorrelated")
        visitor.fill(errors_ar1_time="year", errors_ar1_by="site")

    for clicks, formula, options in [
        (lambda: visitor.fill(cluster="site", cluster_2="year"), "y ~ z", {"cluster": ["site", "year"]}),
        (lambda: enters("site", "absorbed"), "y ~ z | site", {}),
        (lambda: enters("site", "groups"), "y ~ z + (1 | site)", {}),
        (varying_slope, "y ~ z + (z | site)", {}),
        (lambda: enters("x", "spline"), "y ~ s(x) + z", {}),
        (lambda: visitor.label("Add to Sigma by").select_option("half"), "y ~ z", {"sigma_by": "half"}),
        (series, "y ~ z", {"errors": "ar1(year, by=site)"}),
        (lambda: visitor.fill(censored_below="-2"), "y ~ z", {"censored_below": -2}),
        (lambda: visitor.fill(quantile="0.9"), "y ~ z", {"quantile": 0.9}),
    ]:
        visitor.open("Model")
        visitor.unfold("Spread, censoring")
        plain = dict.fromkeys(["errors", "sigma_by", "censored_below", "cluster"], "") | {"formula": "y ~ z"}
        visitor.enter(**plain)
        clicks()
        shown, fit = visitor.go()["z"], lb.fit(formula, data, seed=1, checks=False, **options)
        expect(visitor.page.locator(".fitted code")).to_have_text(formula)
        assert agrees(shown["SD"], fit.summary()["z"].sd), options
        assert agrees(shown["Mean"], fit.summary()["z"].mean), options
        if "s(x)" in formula:
            expect(visitor["summary_plot"].locator("figcaption")).to_have_text("Effect")


def test_a_remedy_is_a_button_that_shows_both_answers(visitor):
    data = sites()
    visitor.upload("sites.csv", data.write_csv().encode())
    visitor.open("Model")
    visitor.fill(formula="y ~ x + z | half")
    before = visitor.go()["x"]
    expect(visitor["warnings"]).to_contain_text('Use Cluster "site"')
    visitor.open("Groups")
    assert list(visitor.table("groups")) == ["down", "up"]
    assert len(pl.read_csv(visitor.download("Download all the groups"))) == 2
    visitor.press("Refit for dependent rows")
    after = visitor.estimates()["x"]
    assert float(after["2.5%"]) == pytest.approx(float(before["Revised 2.5%"]), abs=0.002)
    for column, alone in ("Before", before), ("With the remedy", after):
        _, low, _ = re.findall(r"[\d.]+", visitor.table("both")["x"][column])
        assert float(low) == pytest.approx(float(alone["2.5%"]), abs=0.006)

    expect(visitor["tab_Groups"]).to_have_count(0)
    visitor.open("Checks")
    expect(visitor["Checks_tab"]).to_contain_text("Not for this fit: robust and clustered intervals")
    expect(visitor["Checks_tab"].get_by_role("alert")).to_have_count(0)

    visitor.open("Downloads")
    visitor.choose("table_format", "LaTeX")
    assert "Model 1 & Model 2" in visitor.download("Table of models").read_text().replace("{", "").replace(
        "}", ""
    )
    visitor.open("Model")
    expect(visitor["cluster"]).to_have_value("site")


def test_effects_terms_and_pairs(visitor):
    data = lb.example_data()
    visitor.open_example("wage ~ region")
    visitor.open("Sampling")
    visitor.fill(seed="1")
    visitor.go()
    visitor.open("Effects")
    visitor.fill(effect="means", effect_of="region")
    means = dict(data.group_by("region").agg(pl.col("wage").mean()).iter_rows())
    assert agrees(visitor.table("effects")["region[West]"]["Mean"], means["West"])
    visitor.fill(effect="contrasts")
    assert agrees(
        visitor.table("effects")["region[West] - region[South]"]["Mean"], means["West"] - means["South"]
    )
    visitor.open("Terms")
    assert visitor.table("terms")["region"]["Evidence"] == lb.anova("wage ~ region", data)["region"].evidence
    visitor.fill(tested="region")
    expect(visitor["joint_test"]).to_contain_text("region")

    visitor.open("Plots")
    visitor.fill(plot_kind="pairs", show="region[West]", show_2="sigma2")
    visitor.settle()
    drawn = lb.fit("wage ~ region", data, seed=1).plot("pairs", ["region[West]", "sigma2"]).image("png", 160)
    assert visitor["plot"].locator("img").get_attribute("src").endswith(b64encode(drawn).decode())
