"""Printing a result in the format that was asked for."""

import io
import json
import os
import sys
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from linbayes import Finding, LinbayesError
from linbayes.api.toolkit import Option, as_text, require_choice

if TYPE_CHECKING:
    from linbayes.api.results import Output, Prediction

_MOST_PRINTED = 1000
_FORMATS = ("text", "json", "csv", "markdown", "latex", "html")


@dataclass
class Printer:
    """The options that every command prints by."""

    as_json: Annotated[
        bool, Option("Output", None, "Print JSON, at full precision.", bool, flag="--json")
    ] = False
    format: Annotated[str, Option("Output", "F", "text (default), json, csv, markdown, latex or html.")] = (
        "text"
    )

    def __post_init__(self) -> None:
        if self.as_json and self.format.lower() not in ("text", "json"):
            raise LinbayesError("Give either --json or --format, not both.")
        self.format = "json" if self.as_json else self.format.lower()
        require_choice("format", self.format, _FORMATS)

    def print(self, output: "Output") -> None:
        """Write to standard output. Warnings that a bare table would lose go to standard error."""
        if self.format == "text":
            print(as_text(output.blocks(), styled=sys.stdout.isatty() and not os.environ.get("NO_COLOR")))
        elif self.format == "json":
            print_json(output.to_dict())
        else:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(encoding="utf-8")  # A Windows code page would lose names.
            print(getattr(output, f"to_{self.format}")(), end="")
            tell_findings(output)

    def print_prediction(self, prediction: "Prediction") -> None:
        """Print the predictions, or say where they went."""
        if prediction.path and self.format != "json":
            tell(repr(prediction))
            return
        self.print(replace(prediction, shown=_MOST_PRINTED))
        if len(prediction) > _MOST_PRINTED and self.format not in ("json", "csv"):
            tell("For all the rows, add --output FILE.")


def print_json(record: dict[str, Any]) -> None:
    print(json.dumps(record, indent=1, allow_nan=False))


def tell_findings(output: "Output") -> None:
    if findings := [block for block in output.blocks() if isinstance(block, Finding)]:
        tell(as_text(findings))


def tell(message: str) -> None:
    """Write a line that is not a result to standard error."""
    sys.stdout.flush()
    print(message, file=sys.stderr)
