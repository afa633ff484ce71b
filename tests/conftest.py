import json
import os
import subprocess
import sys
from dataclasses import dataclass

import pytest


def pytest_configure(config):
    """ArviZ's first import of the day writes a stamp, for which workers would race. So it is made before they start."""
    if getattr(config.option, "numprocesses", None) and not hasattr(config, "workerinput"):
        subprocess.run([sys.executable, "-c", "import arviz"], capture_output=True, check=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI has everything that any test needs, so there a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr}"
    return report


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `linbayes` in this process, in an empty folder."""
    from linbayes.cli.main import run

    monkeypatch.chdir(tmp_path)

    def linbayes(*arguments):
        return Outcome(run([str(argument) for argument in arguments]), *capsys.readouterr())

    return linbayes
