"""The command that writes a simulated data set."""

import shlex
from pathlib import Path
from typing import Annotated

import linbayes as lb
from linbayes.api.toolkit import Option, write_files
from linbayes.cli.command import argument
from linbayes.cli.printing import Printer, tell

_NAMES = "wages (the default), panel, trial, schools, sales, assay, houses or markers."


def example(
    printer: Printer,
    folder: Annotated[Path, argument("[FOLDER]", "Where to write it: here by default.", kind=Path)] = Path(),
    name: Annotated[str, Option("Model", "NAME", f"Which data set: {_NAMES}")] = "wages",
) -> None:
    """Write a small simulated data set, and fit it."""
    from linbayes.api.example import EXAMPLES

    content, chosen = lb.example_data(name).write_csv().encode(), EXAMPLES[name]
    if not (path := folder / chosen.file).exists():
        write_files([(chosen.file, content)], folder)
    elif path.read_bytes() != content:
        raise lb.LinbayesError(f"{path} already exists, with other data in it. Give another folder.")
    derive = "".join(f' \\\n    --derive "{each}"' for each in chosen.derive)
    tell(f"Wrote {path}: {chosen.about}. Fitting it as this command would:\n")
    tell(f'  linbayes fit {shlex.quote(str(path))} "{chosen.formula}"{derive} --seed 1\n')
    printer.print(lb.fit(chosen.formula, path, seed=1).summary(derive=chosen.derive))
