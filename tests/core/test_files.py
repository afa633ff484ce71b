"""No output replaces an input, and a write that is cut short leaves nothing behind."""

import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import linbayes as lb
from linbayes.core.files import replacing

DATA = lb.example_data()
FORMULA = "wage ~ education"


@pytest.fixture
def folder(command):
    Path("parts").mkdir()
    DATA[:200].write_csv("parts/a.csv")
    DATA[200:].write_csv("parts/b.csv")
    DATA[:9].write_csv("new.csv")
    assert command("fit", "parts", FORMULA, "--prior", "weak", "--save", "f.linbayes").status == 0
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    yield
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before


@pytest.mark.parametrize(
    "arguments",
    [
        ["fit", "parts", FORMULA, "--save-draws", "parts/a.csv"],
        ["fit", "parts/*.csv", FORMULA, "--report", "parts/b.csv"],
        ["show", "f.linbayes", "--data", "parts", "--save-draws", "parts/a.csv"],
        ["show", "f.linbayes", "--save", "f.linbayes"],
        ["show", "f.linbayes", "--report", "f.linbayes"],
        ["predict", "f.linbayes", "new.csv", "--output", "parts/a.csv"],
        ["predict", "f.linbayes", "new.csv", "--output", "./new.csv"],
        ["loo", "f.linbayes", "--data", "parts", "--output", "parts/b.csv"],
        ["update", "f.linbayes", "new.csv", "--save", "f.linbayes"],
        ["select", "parts", FORMULA, "--predict", "new.csv", "--report", "new.csv"],
        ["select", "parts", FORMULA, "--predict", "new.csv", "--output", "parts/a.csv"],
    ],
)
def test_a_command_will_not_write_over_an_input(arguments, command, folder):
    outcome = command(*arguments)
    assert outcome.status == 2 and "it is an input" in outcome.err


def test_nor_will_python(folder):
    for write in (
        lambda: lb.load("f.linbayes").report("parts/a.csv", data="parts"),
        lambda: lb.fit(FORMULA, pl.scan_csv("new.csv")).draws.save("new.csv"),
    ):
        with pytest.raises(lb.LinbayesError, match="it is an input"):
            write()


def test_a_notebook_can_write_its_own_outputs_again(tmp_path):
    for _ in range(2):
        fit = lb.fit(FORMULA, DATA)
        fit.save(tmp_path / "fit.linbayes")
        fit.draws.save(tmp_path / "draws.csv")
        assert lb.load(tmp_path / "fit.linbayes").names == fit.names
        assert lb.diagnose(tmp_path / "draws.csv").converged


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    (path := tmp_path / "private.csv").touch(0o600)
    with replacing(path) as scratch:
        scratch.write_text("new")
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", 0o600)


def test_sigterm_leaves_the_old_file_and_no_scratch(tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    script = (
        "import signal, sys; from linbayes.core.files import replacing\n"
        "with replacing(sys.argv[1]) as scratch: scratch.write_text('half'); signal.raise_signal(signal.SIGTERM)"
    )
    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode == -signal.SIGTERM
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


@pytest.mark.parametrize("format", ["csv", "json"])
def test_a_windows_code_page_loses_no_name(format, tmp_path):
    DATA.rename({"education": "教育"}).write_csv(path := tmp_path / "data.csv")
    command = [sys.executable, "-m", "linbayes", "fit", path, "wage ~ 教育", "--format", format]
    out = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True
    )
    assert "教育" in out.stdout.decode("utf-8" if format == "csv" else "unicode_escape")


def test_a_step_of_an_analysis_can_be_run_again(tmp_path):
    first, made = lb.fit("wage ~ education", lb.example_data()), tmp_path / "predictions.csv"
    for _ in range(2):
        first.predict(output=made)
        assert lb.describe(made).rows == 400
        second = lb.fit("hours ~ mean", made)
    for write in lambda: second.predict(output=made), lambda: first.predict(made, output=made):
        with pytest.raises(lb.LinbayesError, match="it is an input"):
            write()


def test_carried_numbers_stay_numbers_and_formulas_become_text(tmp_path):
    (new := tmp_path / "new.csv").write_text("education,change,note\n-2.5,+3e-2,=1+1\n-12,-4%,-1+A1\n")
    lb.fit("wage ~ education", lb.example_data()).predict(new, output=tmp_path / "out.csv")
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert lines[1].startswith("1,-2.5,+3e-2,'=1+1,") and lines[2].startswith("2,-12,-4%,'-1+A1,")
