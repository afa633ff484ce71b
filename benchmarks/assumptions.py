"""The scoreboard of the checks of assumptions, on simulated data, and what the checks cost."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

import linbayes as lb
from benchmarks.harness import Row, best_time, scratch, simulated, within
from tests.support import troubles

_RUNS, _RUNS_WITH_CHAINS = 500, 200
_WITH_CHAINS = troubles.sound_under_student, troubles.censored, troubles.skewed
_WITH_CHAINS += (
    troubles.sound_when_censored,
    troubles.groups_within_schools,
    troubles.groups_with_their_own_slopes,
)


def run() -> Iterator[Row]:
    warnings.simplefilter("ignore", lb.ConvergenceWarning)
    for make in *troubles.SOUND, *troubles.TROUBLED:
        runs = _RUNS_WITH_CHAINS if make in _WITH_CHAINS else _RUNS
        outcomes, name = (
            [troubles.outcome(make, 10_000 + seed) for seed in range(runs)],
            make.__name__.replace("_", " "),
        )
        if make in troubles.SOUND:
            yield _share(f"{name}: any finding", [bool(each.codes) for each in outcomes], most=0.05)
            continue
        missed = f"{np.mean([not each.covered for each in outcomes]):.1%}"
        silent = [not each.codes and not each.covered for each in outcomes]
        yield _share(f"{name}: misses with nothing said", silent, 0.05)._replace(
            peer="no checks", theirs=missed
        )
        yield _share(
            f"{name}: misses after the first remedy",
            [not each.mended for each in outcomes if each.codes],
            0.08,
        )
    yield from _costs()


def _share(work: str, events: list[bool], most: float) -> Row:
    share = np.mean(events)
    return Row(
        work, "", f"{share:.1%}", "", "", f"at most {most:.0%}: {'met' if share <= most else 'MISSED'}"
    )


def _costs() -> Iterator[Row]:
    for rows, slopes in (335, 7), (10_000, 5), (100_000, 50), (2_000_000, 5):
        columns = simulated(rows, slopes)
        formula = "y ~ " + " + ".join(name for name in columns if name != "y")
        frame = pl.DataFrame(columns).with_columns(site="s" + (pl.int_range(rows) // 20).cast(pl.String))
        with scratch() as folder:
            frame.write_csv(folder / "data.csv")
            for name, data in ("a frame", frame), ("CSV", folder / "data.csv"):
                times = (best_time(partial(_summary, formula, data, checks)) for checks in (True, False))
                yield within(f"{rows:,} x {slopes} from {name}", "checks=False", *times, 1.25)


def _summary(formula: str, data: object, checks: bool) -> object:
    return lb.fit(formula, data, checks=checks).summary()
