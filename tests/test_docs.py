"""Runs the examples in the README and the docs, page by page, in a folder that holds the example data."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from tests.support.shared_data import shared

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(text_of(page))], ids=lambda page: page.name
)
def test_the_examples_run(page, command):
    assert command("example").status == 0
    if page.name == "examples.md":
        for name in "football.csv", "baseball.csv":
            shutil.copy(shared(name), name)
    names = {}
    for kind, code in BLOCK.findall(text_of(page)):
        if kind == "python":
            exec(compile(code, page.name, "exec"), names)  # noqa: S102
            continue
        for line in re.findall(r"^\$ linbayes (.*)", code.replace("\\\n", " "), re.MULTILINE):
            outcome = command(*shlex.split(line))
            assert outcome.status == 0, f"{line}\n{outcome.err}"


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
