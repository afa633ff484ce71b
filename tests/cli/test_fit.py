import shlex
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import linbayes as lb

FORMULA = "log(wage) ~ education + region"
FIT = ("fit", "simulated.csv", FORMULA)


@pytest.fixture
def linbayes(command):
    lb.example_data().write_csv("simulated.csv")
    return command


def test_the_example_recovers_what_was_simulated_and_shows_its_own_command(command):
    outcome = command("example", "my folder")
    assert "simulated" in outcome.err
    printed = shlex.split(outcome.err.partition("  linbayes")[2].replace("\\\n", ""))
    assert command(*printed).out == outcome.out
    rows = {row["name"]: row for row in command("example", "my folder", "--json").json["parameters"]}
    for name, truth in {"education": 0.09, "union[yes]": 0.15, "sigma2": 0.35**2}.items():
        assert abs(rows[name]["mean"] - truth) < 3 * rows[name]["sd"]


def test_the_example_never_writes_over_other_data(command):
    Path("simulated.csv").write_text("mine")
    assert command("example").status == 2
    assert Path("simulated.csv").read_text() == "mine"


def test_the_command_and_python_give_the_same_json(linbayes):
    options = "--prior weak --prior 'region: normal(mean=0, sd=1)' --noise-prior 'inverse_gamma(shape=1, scale=1/10)'"
    options += (
        " --subset 'hours > 30' --iterations 2000 --burn-in 100 --thin 2 --seed 4 --level 0.9 --derive sigma"
    )
    fit = lb.fit(
        FORMULA,
        "simulated.csv",
        prior={"*": lb.Weak(), "region": lb.Normal(sd=1)},
        noise_prior=lb.InverseGamma(shape=1, scale=0.1),
        subset="hours > 30",
        iterations=2000,
        burn_in=100,
        thin=2,
        seed=4,
    )
    assert linbayes(*FIT, *shlex.split(options), "--json").json == fit.summary(0.9, derive="sigma").to_dict()


def test_show_picks_parameters_and_terms(linbayes):
    names = [
        row["name"]
        for row in linbayes(*FIT, "--show", "sigma2", "--show", "region", "--json").json["parameters"]
    ]
    assert names == ["region[North]", "region[South]", "region[West]", "sigma2"]


@pytest.mark.parametrize("name", ["draws.csv", "draws.parquet"])
def test_saved_draws_are_those_that_were_summarised(linbayes, name):
    summary = linbayes(*FIT, "--sampler", "gibbs", "--save-draws", name, "--json").json
    draws = pl.read_csv(name) if name.endswith("csv") else pl.read_parquet(name)
    assert draws["chain"].unique().sort().to_list() == [1, 2, 3, 4]
    assert draws.mean().row(0)[2:] == pytest.approx([row["mean"] for row in summary["parameters"]])


def test_save_show_update_and_sensitivity(linbayes):
    first = linbayes(*FIT, "--prior", "weak", "--save", "fit.linbayes")
    assert linbayes("show", "fit.linbayes").out == first.out
    lb.example_data()[100:].write_csv("more.csv")
    assert linbayes("update", "fit.linbayes", "more.csv", "--json").json["rows_used"] == 700
    assert linbayes("sensitivity", "fit.linbayes", "--scale", 2, "--save-plot", "s.pdf", "--json").json[
        "scales"
    ] == [2]
    assert Path("s.pdf").read_bytes().startswith(b"%PDF")


def test_a_failed_verdict_is_in_the_output_of_every_format(linbayes):
    short = (*FIT, "--sampler", "metropolis", "--iterations", 100, "--seed", 1)
    assert "Warning: The chain cannot be trusted" in linbayes(*short).out
    assert linbayes(*short, "--json").json["findings"][0]["code"] == "not_converged"
    table = linbayes(*short, "--format", "csv")
    assert table.out.startswith("name,mean,sd")
    assert "cannot be trusted" in table.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("fit", "absent.csv", FORMULA), "absent.csv"),
        (("fit", "simulated.csv", "wage ~ educaton"), "Did you mean 'education'"),
        ((*FIT, "--prior", "normal(0, 1)"), "sd="),
        (("fit", FORMULA, "simulated.csv"), "swapped"),
        (("fit", "simulated.csv", *FORMULA.split()), "in quotes"),
        ((*FIT, "--level", 95), "between 0 and 1"),
        ((*FIT, "--iterations", "many"), "many"),
        ((*FIT, "--save-draws", "simulated.csv"), "it is an input"),
        ((*FIT, "--save", "a.csv", "--save-draws", "a.csv"), "Two outputs"),
        ((*FIT, "--save", "nowhere/fit.linbayes"), "no folder"),
        ((*FIT, "--save-plots", "simulated.csv"), "not a folder"),
        (("show", "simulated.csv"), "not a saved linbayes fit"),
    ],
)
def test_a_mistake_gives_status_2_a_message_and_no_output(linbayes, arguments, message):
    before = Path("simulated.csv").read_bytes()
    outcome = linbayes(*arguments)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


def test_a_plain_run_loads_no_heavy_library(linbayes):
    script = (
        "import sys; from linbayes.cli.main import run\n"
        f"status = run([*{FIT}, '--prior=normal(mean=0, sd=9)', '--iterations=5000', '--burn-in=5000'])\n"
        "sys.exit(status or ' '.join({'numba', 'pandas', 'matplotlib', 'scipy.stats', 'rich'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_two_formats_at_once_are_refused(linbayes):
    outcome = linbayes(*FIT, "--json", "--format", "csv")
    assert (outcome.status, outcome.out) == (2, "") and "not both" in outcome.err
