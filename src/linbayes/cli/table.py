"""The command that sets saved fits side by side."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import linbayes as lb
from linbayes.api.keywords import Level
from linbayes.api.toolkit import Option, quoted
from linbayes.cli.command import argument
from linbayes.cli.printing import Printer, tell, tell_findings

_output = partial(Option, "Output")


def table(
    saved: Annotated[list[str], argument("FIT...", "Files from `fit --save`.", repeated=True)],
    printer: Printer,
    keep: Annotated[Sequence[str], _output("NAME", "Only this parameter or term.", repeated=True)] = (),
    label: Annotated[
        Sequence[str],
        _output("NAME=TEXT", 'As in "educ=Education", or "1=Pooled" for a model.', repeated=True),
    ] = (),
    level: Level = None,
    digits: Annotated[
        int | None, _output("N", "Decimal places, in place of those that suit each row.", int, least=0)
    ] = None,
    inline: Annotated[bool, _output(None, "Put each interval beside its estimate.", bool)] = False,
    output: Annotated[
        Path | None, Option("Files", "FILE", "Write it as .txt, .md, .tex, .html or .csv.", Path)
    ] = None,
) -> None:
    """Set saved fits side by side, in a table for a paper."""
    if output and printer.format != "text":
        raise lb.LinbayesError("The ending of --output sets its format, so leave out --format and --json.")
    labels = {}
    for typed in label:
        name, *text = re.split(r"=(?![^\[]*\]|[^(]*\))", typed, maxsplit=1)  # Not an = within brackets.
        if not text:
            raise lb.LinbayesError(
                f'Say what {quoted(typed)} labels, as in "educ=Education", or "1=Pooled" for a model.'
            )
        labels[name.strip()] = text[0].strip()
    made = lb.table(*map(lb.load, saved), keep=keep, labels=labels, level=level, digits=digits, inline=inline)
    if output:
        made.save(output)
        tell(f"Wrote the table to {output}")
        tell_findings(made)
    else:
        printer.print(made)
