"""The `linbayes` command. Commands import the library when they run, so that help and typos answer at once."""

import io
import sys
import warnings
from typing import Annotated

import typer

from linbayes.cli import compare, describe, diagnose, fit, predict, select, sensitivity
from linbayes.cli.app import app as web_app
from linbayes.cli.options import with_groups
from linbayes.cli.printing import tell
from linbayes.core.errors import ConvergenceWarning, LinbayesError
from linbayes.core.version import __version__

COMMANDS = [
    fit.fit,
    fit.show,
    predict.predict,
    fit.update,
    compare.compare,
    compare.loo,
    describe.describe,
    diagnose.diagnose,
    sensitivity.sensitivity,
    select.select,
    web_app,
    fit.example,
]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"linbayes {__version__}")
        raise typer.Exit


def _overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Bayesian linear regression from a data file and a formula. To see it work, run: linbayes example"""


def run(arguments: list[str]) -> int:
    """Carry out one command line, and give its exit status."""
    app = typer.Typer(
        callback=_overview,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    # Typer takes a millisecond or two to build each command.
    for command in [c for c in COMMANDS if [c.__name__] == arguments[:1]] or COMMANDS:
        app.command()(with_groups(command))
    try:
        with warnings.catch_warnings(
            action="ignore", category=ConvergenceWarning
        ):  # The output has the verdict.
            app(arguments, prog_name="linbayes")
    except SystemExit as stop:
        return int(stop.code or 0)
    except (LinbayesError, OSError) as error:
        tell(f"Error: {error}")
    except MemoryError:
        tell("Error: There is not enough memory for this. Use fewer columns or draws.")
    return 2


def main() -> None:
    """The entry point of the installed command."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    sys.exit(run(sys.argv[1:]))
