"""Every feature on inputs of several shapes, each beside one a tenth of its size. There is no peer here.

The first table times whole commands on a CSV file, with their peak memory. The second times calls in a warm process
on a frame, and the third steps in the web app. Name inputs to run only those:

    python -m benchmarks.features small wide
"""

import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import linbayes as lb
from benchmarks import harness
from tests.support.web import Visitor, chromium, running_app, wait_until

# Rows, numeric columns and the levels of a factor.
INPUTS = {
    "small": (30, 3, 0),
    "tall/10": (300_000, 8, 0),
    "tall": (3_000_000, 8, 0),
    "wide/10": (5000, 100, 0),
    "wide": (5000, 1000, 0),
    "levels/10": (50_000, 3, 50),
    "levels": (50_000, 3, 500),
}
PATIENCE = 20
"""Seconds, after which a command is stopped."""
FIT = ["fit", "data.csv", "y ~ .", "--seed=1"]
Feature = tuple[list[str], Callable[[pl.DataFrame, lb.Fit], object]]


def _model(formula: str = "y ~ .", **options: object) -> Feature:
    """A fit by the command and in Python. Only a formula that names `firm` has that column, with 20 rows a firm."""
    flags = [
        f"--{name.replace('_', '-')}" + f"={value}" * (value is not True) for name, value in options.items()
    ]
    panel = "firm" in formula
    return (
        ["fit", "panel.csv" if panel else "data.csv", formula, "--seed=1", *flags],
        lambda data, fit: lb.fit(formula, with_firms(data) if panel else data, seed=1, **options),
    )


FEATURES: dict[str, Feature] = {
    "describe": (["describe", "data.csv"], lambda data, fit: lb.describe(data)),
    "fit": _model(),
    "weak prior": _model(prior="weak"),
    "gibbs": _model(sampler="gibbs"),
    "metropolis": _model(sampler="metropolis", iterations=20_000),  # A long model would run on to its cap.
    "Student-t": _model(errors="t"),
    "lasso": _model(prior="lasso"),
    "horseshoe": _model(prior="horseshoe"),
    "robust": _model(robust=True),
    "absorbed, clustered": _model("y ~ . - firm | firm", cluster="firm"),
    "group intercepts": _model("y ~ . - firm + (1 | firm)"),
    "sigma_by": _model(sigma_by="x1"),
    "ar1": _model(errors="ar1"),
    "censored": _model(censored_below=5),
    "quantile": _model(quantile=0.75),
    "smooth": _model("y ~ . + s(x1)"),
    "select": (["select", *FIT[1:]], lambda data, fit: lb.select("y ~ .", data, seed=1)),
    "anova": (
        ["anova", "data.csv", "y ~ x1 * x2 + x3"],
        lambda data, fit: lb.anova("y ~ x1 * x2 + x3", data),
    ),
    "slopes": (["show", "fit.linbayes", "--data=data.csv", "--slopes=."], lambda data, fit: fit.slopes()),
    "table": (["table", "fit.linbayes", "fit.linbayes"], lambda data, fit: lb.table(fit, fit)),
    "diagnose": (["diagnose", "fit.linbayes"], lambda data, fit: fit.diagnose()),
    "sensitivity": (["sensitivity", "fit.linbayes"], lambda data, fit: fit.sensitivity()),
    "predict": (
        ["predict", "fit.linbayes", "data.csv", "--output=out.parquet"],
        lambda data, fit: fit.predict(data),
    ),
    "score": (["score", "fit.linbayes", "data.csv"], lambda data, fit: fit.score(data)),
    "loo": (["loo", "fit.linbayes", "--data=data.csv"], lambda data, fit: fit.loo()),
    "compare": (["compare", *FIT[1:], "y ~ x1"], lambda data, fit: lb.compare("y ~ .", "y ~ x1", data=data)),
    "update": (["update", "fit.linbayes", "data.csv"], lambda data, fit: fit.update(data)),
    "report": ([*FIT, "--report=report.html"], lambda data, fit: fit.report("report.html")),
}


def with_firms(data: pl.DataFrame) -> pl.DataFrame:
    firms = np.random.default_rng(8).permutation(len(data)) % max(6, len(data) // 20)
    return data.with_columns(firm=firms, y=data["y"] + np.sin(firms))


def made_up(rows: int, columns: int, levels: int) -> pl.DataFrame:
    """Skewed, correlated columns in mixed units, of which five matter; a factor of uneven levels; t(6) noise."""
    rng = np.random.default_rng(7)
    x = (rng.gamma(3, size=(rows, columns)) + rng.normal(size=(rows, 1))) * 10.0 ** rng.integers(
        -1, 4, columns
    )
    y = 2 + (x / x.std(axis=0))[:, :5].sum(axis=1) / 2 + rng.standard_t(6, rows)
    data = pl.DataFrame(x.round(4), schema=[f"x{place + 1}" for place in range(columns)])
    if levels:
        codes = (levels * rng.random(rows) ** 2).astype(int)
        data, y = (
            data.with_columns(site="s" + pl.Series(codes).cast(str)),
            y + rng.normal(size=levels)[codes] / 2,
        )
    return data.with_columns(y=y.round(4))


def command(arguments: list[str], folder: Path, **environment: str) -> str:
    """The time and the peak memory of one whole command, and a mark if its chains did not converge."""
    # A small process starts it, since a child's peak memory begins at that of its parent.
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, "
        f"timeout={PATIENCE})\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    line = [sys.executable, "-Sc", launcher, harness.LINBAYES, *arguments]
    done = subprocess.run(line, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    if "TimeoutExpired" in done.stderr:
        return f"over {PATIENCE} s"
    if done.returncode:
        return "refused" if "Error: " in done.stderr and "status 2" in done.stderr else "FAILED"
    mark = " †" * ("cannot be trusted" in " ".join(done.stdout.split()))
    return f"{time.perf_counter() - start:.1f} s, {int(done.stdout.split()[-1]) / 1024:,.0f} MB{mark}"


def call(work: Callable[[], object]) -> str:
    """The time of a call and of printing its result. A quick one is timed again, now that it is warm."""
    try:
        first = harness.best_time(lambda: str(work()), 1, warm_ups=0)
    except lb.LinbayesError:
        return "refused"
    return harness.seconds(harness.best_time(lambda: str(work()), 1, warm_ups=0) if first < 3 else first)


def clicks(folder: Path) -> dict[str, str]:
    """The wait after each step in a newly started app, on data.csv. Each is looked for every 20 ms."""
    with harness.scratch() as own, running_app(own) as server, chromium() as browser:
        visitor, times = Visitor(browser, server), {}
        wait_until(server.is_idle)

        def timed(name: str, action: Callable[[], object], selector: str) -> None:
            start = time.perf_counter()
            action()
            visitor.page.wait_for_function("s => document.querySelector(s)", arg=selector, polling=20)
            times[name] = f"{time.perf_counter() - start:.1f} s"

        timed("upload and preview", lambda: visitor.send(folder / "data.csv"), "#data_preview table")
        visitor.open("Model")
        visitor["formula"].fill("y ~ .")
        visitor.open("Priors")
        visitor.choose("prior", "Weak")
        timed("Go!, weak prior", visitor["go"].click, "#summary table")
        timed("Plots", lambda: visitor.open("Plots"), "#plot img")
        timed("Prior scale", lambda: visitor.open("Prior scale"), "#scaled table")
        timed("Checks", lambda: visitor.open("Checks"), "#left_out table")
        visitor.page.close()
        return times


def table(title: str, columns: dict[str, dict[str, str]]) -> Iterator[str]:
    yield f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}"
    for feature in next(iter(columns.values())):
        yield f"| {feature} | {' | '.join(column[feature] for column in columns.values())} |"


def many_draws(folder: Path) -> dict[str, dict[str, str]]:
    made_up(*INPUTS["small"]).write_csv(folder / "data.csv")
    jobs = {
        "exact, a ratio and draws to Parquet": ["--derive=x1/x2", "--save-draws=draws.parquet"],
        "gibbs": ["--sampler=gibbs", "--save=chain.linbayes"],
        "metropolis": ["--sampler=metropolis"],
        "Student-t": ["--errors=t"],
    }
    return {
        f"{draws:,} draws": {
            name: command([*FIT, f"--iterations={draws}", *more], folder) for name, more in jobs.items()
        }
        | {"diagnose": command(["diagnose", "chain.linbayes"], folder)}
        for draws in (100_000, 1_000_000)
    }


def first_runs(folder: Path) -> dict[str, dict[str, str]]:
    made_up(*INPUTS["small"]).write_csv(folder / "data.csv")
    features = "fit", "gibbs", "metropolis", "Student-t", "horseshoe", "select"
    return {
        state: {
            name: command(FEATURES[name][0], folder, NUMBA_CACHE_DIR=str(folder / name)) for name in features
        }
        for state in ("cold Numba cache", "warm")
    }


def fill_cache(folder: Path) -> None:
    """Compile each loop, so that no other figure includes that."""
    made_up(*INPUTS["wide/10"]).write_csv(folder / "data.csv")
    for name in "metropolis", "horseshoe", "select":
        command(FEATURES[name][0], folder)
    for errors in "normal", "t":
        command([*FEATURES["gibbs"][0], f"--errors={errors}", "--prior=normal(sd=9)", "--chains=8"], folder)


def main(wanted: list[str]) -> None:
    commands, calls, waits = {}, {}, {}
    with harness.scratch() as folder, chdir(folder), warnings.catch_warnings(action="ignore"):
        fill_cache(folder)
        print(
            *table("First run", first_runs(folder)), *table("Draws", many_draws(folder)), sep="\n", flush=True
        )
        for name in wanted or INPUTS:
            data = made_up(*INPUTS[name])
            data.write_csv(folder / "data.csv")
            with_firms(data).write_csv(folder / "panel.csv")
            fit, title = lb.fit("y ~ .", data, prior="weak", seed=1), "{:,} x {:,}".format(*INPUTS[name])
            fit.save(folder / "fit.linbayes")
            title += f" and {INPUTS[name][2]} levels" * bool(INPUTS[name][2])
            commands[title], calls[title], waits[title] = {}, {}, clicks(folder)
            print(title, waits[title], file=sys.stderr)
            for feature, (arguments, work) in FEATURES.items():
                start = time.perf_counter()
                commands[title][feature] = command(arguments, folder)
                # Where the work dwarfs the start-up and the reading, a call would only repeat it.
                long = time.perf_counter() - start > 4
                calls[title][feature] = "as above" if long else call(partial(work, data, fit))
                print(title, feature, commands[title][feature], calls[title][feature], file=sys.stderr)
    print(*table("Command", commands), *table("Python", calls), *table("Web app", waits), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
