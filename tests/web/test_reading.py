"""The page is easy to read: its words, its comparisons, its rows, and its narrow widths."""

import numpy as np
import polars as pl
from playwright.sync_api import expect

_CUT_OFF = """() => {
    const scrolls = (part) => part.parentElement.closest(".scroll, .sheet, pre, select, details:not([open])");
    const parts = [...document.querySelectorAll("#app *")].filter((part) => part.checkVisibility() && !scrolls(part));
    const controls = parts.filter((part) => part.matches("button, select, input:not([type=file]), h1, figure"));
    const boxes = controls.map((part) => part.getBoundingClientRect());
    const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
    return [
        ...parts.filter((part) => part.getBoundingClientRect().right > innerWidth + 1),
        ...controls.filter((_, at) => boxes.some((other, place) => place > at && meet(boxes[at], other))),
    ].map((part) => part.outerHTML.slice(0, 100));
}"""


def houses():
    rng = np.random.default_rng(2)
    area, age = rng.uniform(50, 200, 60).round(), rng.uniform(0, 50, 60).round()
    price = (3000 * area - 1000 * age + rng.normal(0, 20_000, 60)).round() + 400_000 * (np.arange(60) == 40)
    return pl.DataFrame(
        {"house": [f"Lane {n}" for n in range(1, 61)], "price": price, "area": area, "age": age}
    )


def test_rows_are_named_and_every_page_fits_a_narrow_window(visitor):
    lines = houses().write_csv().splitlines()
    visitor.upload("houses.csv", "\n".join(["Sales in May", "", *lines]).encode())
    visitor.open("Priors")
    visitor.choose("prior", "Normal")
    visitor.fill(prior_variance="1e12")
    visitor.go()
    expect(visitor["warnings"]).to_contain_text("row 41 (line 44, house 'Lane 41')")
    visitor.open("Checks")
    row, cells = next(iter(visitor.table("left_out .scroll:last-of-type").items()))
    assert (row, cells["In the file"], cells["house"]) == ("41", "line 44", "Lane 41")
    visitor.open("Predict")
    visitor.send("new.csv", b"house,area,age\nHill 1,100,10\n", slot="open_new_rows")
    predicted = visitor.table("predictions")["1"]
    assert (predicted["house"], predicted["area"], predicted["Mean"][3]) == ("Hill 1", "100", ",")
    assert visitor["level"].bounding_box()["y"] < visitor["tab"].bounding_box()["y"]

    tabs = visitor["tab"].get_by_role("tab").all_inner_texts()
    for name in *tabs, "Data", "Model", "Priors", "Sampling", "Downloads":
        visitor.open(name)
        visitor.settle()
        visitor.page.evaluate("document.querySelectorAll('details').forEach((fold) => fold.open = true)")
        for width in 390, 640:
            visitor.page.set_viewport_size({"width": width, "height": 2400})
            assert visitor.page.evaluate(_CUT_OFF) == [], (name, width)


def test_compare_ranks_what_it_can_and_its_labels_differ(visitor):
    visitor.open_example("wage ~ education")
    visitor.unfold("Subset and weights")
    visitor.fill(subset="hours > 35")
    visitor.go()
    visitor.open("Model")
    visitor.unfold("Subset and weights")
    visitor.fill(subset="")
    for mean in "1", "2":
        visitor.open("Priors")
        visitor.choose("prior", "Normal")
        visitor.label("Prior mean of education").fill(mean)
        visitor.go()
    visitor.open("Compare")
    assert sorted(visitor.table("comparison")) == ["Model 2", "Model 3"]
    expect(visitor["comparison"]).to_contain_text(
        "Model 1 is set aside. Model 3 has 400 rows and model 1 has"
    )
    expect(visitor["comparison"]).not_to_contain_text("linbayes compare")
    labels = [text.strip() for text in visitor["compared"].locator("label").all_inner_texts()]
    assert labels == [
        "Model 1: wage ~ education; Use only the rows where: hours > 35",
        *(f"Model {n + 1}: wage ~ education; Prior: Normal; Prior mean of education: {n}" for n in (1, 2)),
    ]

    visitor.open("Model")
    visitor["robust"].check()
    visitor.press("Go!")
    visitor.open("Compare")
    expect(visitor["comparison"]).to_contain_text("Model 4 is set aside")
    for number in 1, 2:
        visitor["compared"].locator("input").nth(number - 1).uncheck()
    expect(visitor["comparison"]).not_to_contain_text("Model 1")
    expect(visitor["comparison"]).to_contain_text("Model 4 is set aside")


def test_prior_warnings_come_by_size_and_name_the_tab(visitor):
    rng = np.random.default_rng(3)
    a, b, c, noise = np.linalg.qr(np.c_[np.ones(200), rng.normal(size=(200, 4))])[0].T[1:] * np.sqrt(200)
    data = pl.DataFrame({"y": 0.6 * a + 1.5 * b + c + noise, "a": a, "b": b, "c": c})
    visitor.upload("three.csv", data.write_csv().encode())
    visitor.open("Priors")
    visitor.choose("prior", "Normal")
    visitor.fill(prior_variance="0.002")
    visitor.go()
    expect(visitor["warnings"]).to_contain_text("The Prior scale tab shows")
    moved = [
        text.split("moves ")[1].split(":")[0]
        for text in visitor["warnings"].locator("p", has_text="moves").all_inner_texts()
    ]
    assert [name for name in moved if name != "sigma2"][:2] == ["b", "c"]
