"""The web app as a visitor meets it, in Chromium, against Rscript with MCMCpack."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import polars as pl
from playwright.sync_api import expect

from benchmarks import harness
from benchmarks.harness import FOOTBALL, FOOTBALL_FORMULA, Row, faster, seconds
from benchmarks.normal import REGRESS
from linbayes.api.example import EXAMPLE_FORMULA
from tests.support.web import Visitor, chromium, running_app

# Timed in the page, from the click until the frame after the new table has been painted.
_GO = """async (then) => {
    const shown = (selector) => new Promise((done) => {
        const visible = () => document.querySelector(selector)?.checkVisibility();
        const look = () => (visible() ? setTimeout(done) : requestAnimationFrame(look));
        look();
    });
    const start = performance.now();
    document.getElementById("go").click();
    await shown("body:not([data-state=editing]) .results:not([data-dimmed]) #summary:not([aria-busy]) table");
    const time = (performance.now() - start) / 1000;
    await shown(then);
    return time;
}"""


def run() -> Iterator[Row]:
    with harness.scratch() as folder, running_app(folder) as server, chromium() as browser:
        while not server.is_idle():  # It is warming up, as it does while a visitor chooses a file.
            pass
        for measure in _every_model, _football, _large_upload, _wide_model:
            visitor = Visitor(browser, server)
            yield from measure(visitor, folder)
            visitor.page.close()


def _to_table(visitor: Visitor, start: str = "Model", then: str = "body[data-state=idle]") -> float:
    """Press Go! in one step, and afterwards wait for `then`."""
    visitor.open(start)
    visitor.settle()
    return visitor.page.evaluate(_GO, then)


def _every_model(visitor: Visitor, folder: Path) -> Iterator[Row]:
    """Each is the server's first such fit for a visitor."""
    visitor.open_example()
    terms = EXAMPLE_FORMULA.replace(" + region", "")
    models = {
        "Plain": {},
        "Robust": {"robust": "yes"},
        "Clusters": {"cluster": "hours"},
        "Absorbed effects": {"formula": f"{terms} | region"},
        "Groups": {"formula": f"{terms} + (1 | region)"},
        "Group slopes": {"formula": f"{terms} + (education | hours)"},
        "Spline": {"formula": "log(wage) ~ education + s(experience) + union + region"},
        "Sigma by": {"sigma_by": "union"},
        "AR(1)": {"errors": "ar1"},
        "Censoring": {"censored_above": "3.5"},
        "Quantile": {"quantile": "0.9"},
        "Student-t": {"errors": "t"},
        **{prior.capitalize(): {"prior": prior} for prior in ("weak", "lasso", "horseshoe", "averaging")},
    }
    plain = {name: "" for boxes in models.values() for name in boxes} | {
        "formula": EXAMPLE_FORMULA,
        "prior": "flat",
    }
    for name, boxes in models.items():
        visitor.enter(**plain | boxes)
        yield _usable(f"400 rows, {name}: Go! to a visible table", _to_table(visitor), 0.5)


def _football(visitor: Visitor, folder: Path) -> Iterator[Row]:
    script = f'data <- read.csv("{FOOTBALL}"); print(summary({REGRESS.format(FOOTBALL_FORMULA)}))'
    theirs = harness.process_time(["Rscript", "-e", script])
    visitor.upload(FOOTBALL)
    visitor.open("Model")
    visitor["formula"].fill(FOOTBALL_FORMULA)
    visitor.open("Priors")
    visitor.choose("prior", "Normal")
    visitor["noise_prior"].select_option("inverse_gamma")
    visitor.open("Sampling")
    visitor.choose("sampler", "Gibbs")
    for id in "iterations", "burn_in":
        visitor[id].fill("5000")
    first, *later = (_to_table(visitor) for _ in range(8))
    yield faster("Football, Gibbs, Go! to a visible table, first time", "Rscript", first, theirs, 3)
    yield faster("The same, again", "Rscript", min(later), theirs, 3)
    times = []
    for _ in range(5):
        _to_table(visitor, then="#summary table")
        times.append(visitor.page.evaluate(_GO, "body[data-state=idle]"))
    yield faster("The same, while the last fit's plot is being drawn", "Rscript", sorted(times)[2], theirs, 3)


def _large_upload(visitor: Visitor, folder: Path) -> Iterator[Row]:
    path = folder / "large.csv"
    pl.DataFrame(harness.simulated(530_000, 20)).write_csv(path, float_precision=6)
    size = f"{path.stat().st_size / 1e6:.0f} MB"
    yield _usable(f"{size}: upload and preview", _timed(lambda: visitor.upload(path)), 5)
    yield _usable(f"{size}: Go! to a visible table", _to_table(visitor, "Data"), 3)


def _wide_model(visitor: Visitor, folder: Path) -> Iterator[Row]:
    path = folder / "wide.csv"
    pl.DataFrame(harness.simulated(2000, 199)).write_csv(path)
    yield _usable("2,000 x 200: upload and preview", _timed(lambda: visitor.upload(path)), 2)

    def grid() -> None:
        visitor.open("Priors")
        visitor.choose("prior", "Normal")
        expect(visitor.page.locator("[data-range=x1]")).to_have_text("-62 to 62")

    yield _usable("2,000 x 200: the grid of priors, with ranges", _timed(grid), 2)
    yield _usable("2,000 x 200: Go! to a visible table", _to_table(visitor, "Priors"), 2)


def _timed(action: Callable[[], None]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def _usable(work: str, taken: float, most: float) -> Row:
    return Row(work, "", seconds(taken), "", "", f"under {most:g} s: {'met' if taken < most else 'MISSED'}")
