"""Cached machine code follows every source file, and survives damage."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import linbayes


def test_a_change_in_a_helper_and_a_damaged_file_both_give_fresh_code(tmp_path):
    package = tmp_path / "linbayes"
    shutil.copytree(
        Path(linbayes.__file__).parent / "core", package / "core", ignore=lambda *_: ["__pycache__"]
    )
    (package / "__init__.py").touch()
    (package / "loop.py").write_text("from linbayes.helper import value\ndef loop(x): return x * value()\n")
    script = (
        "from linbayes import loop; from linbayes.core.compiled import compiled\n"
        "f = compiled(loop.loop); print(f(1), sum(f.stats.cache_hits.values()))"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}
    environment.pop("NUMBA_CACHE_DIR", None)

    def run():
        return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).split()

    (package / "helper.py").write_text("def value(): return 1\n")
    assert (run(), run()) == (["1", "0"], ["1", "1"])
    (package / "helper.py").write_text("def value(): return 2\n")
    assert run() == ["2", "0"]
    (cached,) = package.rglob("*.nbc")
    cached.write_bytes(cached.read_bytes()[:-200] + bytes(200))
    assert run() == ["2", "0"]
