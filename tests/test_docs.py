"""Runs the examples in the README and the docs, page by page, and holds the pages to what they print."""

import inspect
import re
from decimal import Decimal
from pathlib import Path

import pytest

import linbayes as lb
from tests.support.manual import BLOCK, PAGES, PICTURE, ROOT, refreshed, text_of
from tests.support.python_reference import python_reference

NUMBER = re.compile(r"(?<![\w.])\d+\.\d+(?![\w.]\d)")
STALE = "The page is out of date. Run python -m tests.support.manual, and read the text around what changes."


def last_digit(number):
    return 10.0 ** Decimal(number).as_tuple().exponent


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(text_of(page))], ids=lambda page: page.name
)
def test_the_examples_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old, new = text_of(page), refreshed(page)
    assert NUMBER.sub("#", old).split() == NUMBER.sub("#", new).split(), STALE
    for shown, printed in zip(NUMBER.findall(old), NUMBER.findall(new), strict=True):
        assert float(shown) == pytest.approx(float(printed), abs=1.01 * last_digit(shown)), STALE
    assert {Path(target).name for target in PICTURE.findall(old)} <= {
        "app.png",
        *(each.name for each in tmp_path.iterdir()),
    }


@pytest.mark.parametrize("name", ["tutorial.md", "examples.md"])
def test_the_text_quotes_the_output_or_the_truth(name):
    for section in text_of(ROOT / "docs" / name).split("\n## "):
        known = NUMBER.findall(
            " ".join(code for _, code in BLOCK.findall(section)) + inspect.getdoc(lb.example_data)
        )
        for quoted in NUMBER.findall(BLOCK.sub("", section)):
            assert any(abs(float(quoted) - float(each)) <= 0.501 * last_digit(quoted) for each in known), (
                quoted
            )


def test_the_python_reference_is_that_of_the_docstrings():
    assert text_of(ROOT / "docs" / "reference.md") == python_reference(), STALE


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([\w./-]+)[#)]", BLOCK.sub("", text_of(page)))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_every_command_and_option(command):
    from linbayes.cli.main import COMMANDS

    reference = text_of(ROOT / "docs" / "commands.md")
    for name in (each.__name__ for each in COMMANDS):
        assert f"linbayes {name}" in reference
        options = set(re.findall(r"^  (--[a-z-]+)", command(name, "--help").out, re.MULTILINE))
        assert options
        assert {option for option in options if option not in reference} == set()
