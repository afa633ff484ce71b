"""The `linbayes` command. Commands import the library when they run, so that help and typos answer at once."""

import gc
import io
import sys
import warnings
from collections.abc import Callable

import click

from linbayes import ConvergenceWarning, LinbayesError, __version__
from linbayes.api.toolkit import passing_inputs, speaking
from linbayes.cli import after_fit, fit
from linbayes.cli.anova import anova
from linbayes.cli.app import app as web_app
from linbayes.cli.command import SETTINGS, Command
from linbayes.cli.example import example
from linbayes.cli.printing import tell
from linbayes.cli.table import table

_ABOUT = "Bayesian linear regression from a data file and a formula. To see it work, run: linbayes example"
COMMANDS: list[Callable[..., None]] = [
    fit.fit,
    fit.show,
    after_fit.predict,
    after_fit.score,
    fit.update,
    after_fit.compare,
    anova,
    table,
    after_fit.loo,
    after_fit.describe,
    after_fit.diagnose,
    after_fit.sensitivity,
    fit.select,
    web_app,
    example,
]


class _Overview(click.Group):
    """Lists the commands in the order above, each with all of its description."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(command.__name__, command.__doc__ or "") for command in COMMANDS])


def run(arguments: list[str]) -> int:
    """Carry out one command line, and give its exit status."""
    wanted = [command for command in COMMANDS if [command.__name__] == arguments[:1]] or COMMANDS
    overview = _Overview(commands=list(map(Command, wanted)), help=_ABOUT, context_settings=SETTINGS)
    click.version_option(__version__, message="linbayes %(version)s", help="Print the version.")(overview)
    try:
        # The output has the verdict.
        with (
            speaking("command"),
            passing_inputs(),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            overview.main(arguments or ["--help"], "linbayes", windows_expand_args=False)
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
        sys.stdout.reconfigure(errors="backslashreplace")
    # Most of a small run is imports, whose objects the collector would search again and again, and once more at exit.
    gc.set_threshold(200_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
