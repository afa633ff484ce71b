"""Public data with known answers, which is kept beside the checkout and not in it."""

import json
import os
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data"


def shared(name):
    """The path of one file. Without it the test is skipped, or fails in CI."""
    path = FOLDER / name
    if not path.exists():
        reason = f"../shared/data/{name} is absent"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return path


def reference(name):
    return json.loads(shared(name).read_text(encoding="utf-8"))
