"""What is known of a kind of plot before Matplotlib is imported."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Plot:
    title: str
    function: str
    """As "module:name". It takes a `linbayes.plots.catalogue.Subject`, and gives a figure."""
    needs: str = ""
    """A posterior that withholds any of these words has no such plot."""
    of: Literal["parameters", "rows", "variable", "models", "groups"] = "parameters"
    """Plots of "rows" and of a "variable" read the fit's rows, and `show` narrows those of "parameters"."""

    @property
    def needs_rows(self) -> bool:
        return self.of in ("rows", "variable")
