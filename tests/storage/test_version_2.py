import json
import zipfile
from pathlib import Path

import pytest

import linbayes as lb
from linbayes.solvers.catalogue import SOLVERS
from tests.storage.kept_fits import FITS, record_of

KEPT = Path(__file__).with_name("version_2")


@pytest.mark.parametrize("name", FITS)
def test_files_of_version_2_open_whole(name):
    expected = json.loads((KEPT / f"{name}.json").read_text(encoding="utf-8"))
    found = record_of(lb.load(KEPT / f"{name}.linbayes"), expected["new_row"])
    for row, known in zip(found.pop("parameters"), expected.pop("parameters"), strict=True):
        assert row.pop("name") == known.pop("name")
        assert row == pytest.approx(known, rel=1e-5)
    assert found.pop("prediction") == pytest.approx(expected.pop("prediction"), rel=0.005)
    assert found == expected


def test_every_solver_has_a_kept_file():
    def solver(path):
        with zipfile.ZipFile(path) as archive:
            return json.loads(archive.read("fit.json"))["solver"]

    assert set(map(solver, KEPT.glob("*.linbayes"))) == set(SOLVERS)
