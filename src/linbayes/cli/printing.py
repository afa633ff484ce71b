"""Printing a result in the format that was asked for."""

import json
import os
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from linbayes.cli.command import option
from linbayes.core.errors import LinbayesError

if TYPE_CHECKING:
    from linbayes.results.output import Output

_FORMATS = ("text", "json", "csv", "markdown", "latex")


@dataclass
class Printer:
    """The options that every command prints by."""

    as_json: Annotated[bool, option("Output", "--json", None, "Print JSON, at full precision.")] = False
    format: Annotated[
        str, option("Output", "--format", "F", "text (default), json, csv, markdown or latex.")
    ] = "text"

    def __post_init__(self) -> None:
        from linbayes.core.request import require_choice

        if self.as_json and self.format.lower() not in ("text", "json"):
            raise LinbayesError("Give either --json or --format, not both.")
        self.format = "json" if self.as_json else self.format.lower()
        require_choice("format", self.format, _FORMATS)

    def print(self, output: "Output") -> None:
        """Write to standard output. Warnings that a bare table would lose go to standard error."""
        from linbayes.core.findings import Finding
        from linbayes.render.text import as_text

        if self.format == "text":
            print(as_text(output.blocks(), styled=sys.stdout.isatty() and not os.environ.get("NO_COLOR")))
        elif self.format == "json":
            print(json.dumps(output.to_dict(), indent=1, allow_nan=False))
        else:
            print(getattr(output, f"to_{self.format}")(), end="")
            if findings := [block for block in output.blocks() if isinstance(block, Finding)]:
                tell(as_text(findings))


def tell(message: str) -> None:
    """Write a line that is not a result to standard error."""
    sys.stdout.flush()
    print(message, file=sys.stderr)
