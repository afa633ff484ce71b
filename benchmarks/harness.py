"""What the benchmark modules share. Each has `run()`, which yields rows of the table."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
FOOTBALL = SHARED_DATA / "football.csv"
FOOTBALL_FORMULA = "log(Value) ~ Perf + Age + Age2 + NatTeam + Goals + Exp + Exp2"
LINBAYES = str(Path(sys.executable).with_name("linbayes"))

_R_PRELUDE = """
once <- function(work) {start <- Sys.time(); work(); as.numeric(Sys.time() - start, units = "secs")}
best <- function(work, repeats) min(replicate(repeats, once(work)))
answer <- function(...) cat("\\n", jsonlite::toJSON(list(...), auto_unbox = TRUE, digits = NA), "\\n")
"""


class Row(NamedTuple):
    work: str
    peer: str
    ours: str
    theirs: str
    ratio: str
    target: str


def faster(work: str, peer: str, ours: float, theirs: float, target: float) -> Row:
    """Two times, of which ours should be `target` times shorter."""
    return Row(
        work,
        peer,
        seconds(ours),
        seconds(theirs),
        _times(theirs / ours),
        _met(f"{target:g}x", theirs / ours >= target),
    )


def higher(work: str, peer: str, ours: float, theirs: float, target: float) -> Row:
    """Two rates a second, of which ours should be `target` times higher."""
    return Row(
        work,
        peer,
        f"{ours:,.0f}/s",
        f"{theirs:,.4g}/s",
        _times(ours / theirs),
        _met(f"{target:g}x", ours / theirs >= target),
    )


def within(work: str, baseline: str, ours: float, theirs: float, target: float) -> Row:
    """Two times, of which ours should be at most `target` times as long."""
    ratio = f"{_times(ours / theirs)} as long"
    return Row(
        work,
        baseline,
        seconds(ours),
        seconds(theirs),
        ratio,
        _met(f"within {target:g}x", ours / theirs <= target),
    )


def under(work: str, megabytes: float, target: float) -> Row:
    """Memory, which should stay under `target` megabytes."""
    return Row(work, "", f"{megabytes:,.0f} MB", "", "", _met(f"under {target:,} MB", megabytes < target))


def seconds(value: float) -> str:
    return f"{value:.3g} s" if value >= 1 else f"{1000 * value:.3g} ms"


def best_time(work: Callable[[], object], repeats: int = 5, warm_ups: int = 2) -> float:
    """The shortest of several runs, which is the one that the rest of the machine disturbed least."""
    times = []
    for _ in range(warm_ups + repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times[warm_ups:])


def process_time(command: Sequence[str], repeats: int = 7) -> float:
    """The best time of a whole process."""
    return best_time(lambda: subprocess.run(command, check=True, capture_output=True), repeats, warm_ups=1)


def in_r(script: str, conda: bool = False) -> dict[str, Any]:
    """Run R code that ends in `answer(name = value, ...)`. It can time a function with `best(work, repeats)`.

    `conda` is for the packages that Debian lacks, which are in the R that CONDA_RSCRIPT names.
    """
    return _last_line_of(
        [os.environ.get("CONDA_RSCRIPT", "Rscript") if conda else "Rscript", "-"], _R_PRELUDE + script
    )


def in_fresh_python(script: str) -> dict[str, Any]:
    """Run Python code that ends in `answer(name=value, ...)`. `peak()` is the most megabytes used so far."""
    prelude = (
        "import json, re\n"
        "peak = lambda: int(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]) / 1024\n"
        "answer = lambda **values: print(json.dumps(values))\n"
    )
    return _last_line_of([sys.executable, "-c", prelude + script], "")


def simulated(rows: int, slopes: int, seed: int = 0) -> dict[str, np.ndarray]:
    """Correlated columns x1, x2, ..., and y with normal noise."""
    rng = np.random.default_rng(seed)
    common, y, columns = 0.5 * rng.normal(size=rows), 1 + rng.normal(size=rows), {}
    for place in range(1, slopes + 1):
        columns[f"x{place}"] = x = rng.normal(place % 5, size=rows) + common
        y += rng.normal() * x
    return columns | {"y": y}


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder that is deleted afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def _last_line_of(command: Sequence[str], given: str) -> dict[str, Any]:
    done = subprocess.run(command, input=given, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout.strip().splitlines()[-1])


def _times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.2g}x" if ratio < 1 else f"{ratio:.1f}x"


def _met(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else 'MISSED'}"
