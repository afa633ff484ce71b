import shlex
from html.parser import HTMLParser
from pathlib import Path

import polars as pl
import pytest

import linbayes as lb
from tests.support.simulation import regression

NAME = "<script>'$a$\""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())

    def starting(self, words):
        return next(text for text in self.texts if text.startswith(words))


def test_the_report_stands_alone_keeps_names_as_text_and_its_lines_repeat_the_run(command):
    data = regression(slopes=1)
    pl.DataFrame({NAME: data["x1"], "y": data["y"]}).write_csv("my data.csv", separator=";")
    options = [
        "--prior=normal(mean=0, sd=0.1)",
        "--sampler=gibbs",
        "--iterations=900",
        "--level=0.9",
        "--json",
    ]
    first = command("fit", "my data.csv", f"y ~ `{NAME}`", *options, "--derive=sigma", "--report=r.html").json
    page = Page("r.html")
    assert "script" not in page.tags
    assert page.tags.count("img") >= 6
    assert all(link.startswith("data:") for link in page.links)
    assert {NAME, "Findings", "Posterior", "Chains", "Model checks", "Methods"} <= set(page.texts)
    assert any(first["findings"][0]["message"] in text for text in page.texts)

    assert (
        command(*shlex.split(page.starting("linbayes fit").replace("\\\n", ""))[1:], "--json").json == first
    )
    names = {}
    exec(page.starting("import linbayes"), names)  # noqa: S102
    assert names["fit"].summary(0.9).to_dict()["parameters"] == first["parameters"]


@pytest.mark.parametrize("perfect", [False, True])
def test_a_loaded_fit_has_a_report_without_its_rows(perfect, tmp_path):
    lb.fit("y ~ x1", regression(slopes=1, noise=float(not perfect))).save(tmp_path / "fit.linbayes")
    lb.load(tmp_path / "fit.linbayes").report(tmp_path / "r.html")
    texts = Page(tmp_path / "r.html").texts
    assert "x1" in texts
    assert "Residuals against fitted values" not in texts


def test_the_lines_repeat_an_update_from_memory():
    rows = lb.example_data()
    fit = lb.fit("wage ~ education", rows[:300]).update(rows[300:])
    (script,) = fit.code().values()
    variables = {"data": rows[:300], "data_2": rows[300:]}
    exec(script, variables)  # noqa: S102
    assert str(variables["fit"]) == str(fit)
