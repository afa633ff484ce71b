"""Runs a page of the manual, and gives it back with what its commands print today.

`python -m tests.support.manual` rewrites every page's output and pictures, and the Python reference. A command's output
stands under it in a `console` block, where a line of "..." stands for lines left out. A picture is a file that the
page's code saves under the name that the page links to. Lines in a `text` block straight after Python must be among
those that it prints, and are not rewritten.
"""

import io
import re
import shlex
import shutil
import sys
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

from linbayes.api.example import EXAMPLES, example_data
from linbayes.cli.main import run
from tests.support.python_reference import python_reference
from tests.support.shared_data import shared

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)
PICTURE = re.compile(r"!\[.*?\]\((.*?)\)", re.DOTALL)
_QUOTED = re.compile(r"\n\n```text\n(.*?)^```", re.DOTALL | re.MULTILINE)
_COMMAND = re.compile(r"^(\$ linbayes ((?:.*\\\n)*.*)\n)((?:(?!\$ ).*\n)*)", re.MULTILINE)


def text_of(page):
    return page.read_text(encoding="utf-8")


def refreshed(page):
    """The page's text with today's output. It runs in the current folder, which gets the example data."""
    for name, example in EXAMPLES.items():
        example_data(name).write_csv(example.file)
    if page.name == "published-analyses.md":
        for name in "football.csv", "baseball.csv":
            shutil.copy(shared(name), name)
    names = {}

    def block(match):
        kind, code = match.groups()
        if kind == "python":
            with redirect_stdout(io.StringIO()) as out:
                exec(compile(code, page.name, "exec"), names)  # noqa: S102
            if quoted := _QUOTED.match(match.string, match.end()):
                missing = set(quoted[1].splitlines()) - set(out.getvalue().splitlines())
                assert not missing, f"{page.name} quotes {missing}, but its code prints:\n{out.getvalue()}"
            return match[0]
        return f"```console\n{_COMMAND.sub(_with_output, code)}```"

    return BLOCK.sub(block, text_of(page))


def _with_output(match):
    typed, line, shown = match.groups()
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        status = run(shlex.split(line.replace("\\\n", " ")))
    assert status == 0, f"{line}\n{err.getvalue()}"
    return typed + "".join(f"{line}\n" for line in _excerpt(shown, out.getvalue().splitlines()) if shown)


def _excerpt(shown, lines):
    """A stretch between dots is found by the first words of its first and last lines."""
    stretches, at = [part.splitlines() for part in f"\n{shown}".split("\n...\n")], 0
    stretches[0] = stretches[0][1:]

    def find(old, start):
        places = (place for place in range(start, len(lines)) if lines[place].split()[:1] == old.split()[:1])
        place = next(places, None)
        assert place is not None, f"No line starts like {old!r} in:\n" + "\n".join(lines)
        return place

    for number, stretch in enumerate(stretches):
        yield from ["..."] * bool(number)
        if stretch:
            first = find(stretch[0], at) if number else 0
            at = (
                len(lines)
                if number == len(stretches) - 1
                else find(stretch[-1], first + len(stretch) - 1) + 1
            )
            yield from lines[first:at]


if __name__ == "__main__":
    (ROOT / "docs" / "reference.md").write_text(python_reference(), encoding="utf-8")
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            page.write_text(text := refreshed(page), encoding="utf-8")
            for target in PICTURE.findall(text):
                if Path(Path(target).name).exists():
                    shutil.copy(Path(target).name, page.parent / target)
