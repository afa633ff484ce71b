"""`linbayes.table`."""

from collections.abc import Mapping, Sequence
from typing import Any

from linbayes.api.fit import Fit
from linbayes.core.checking import several, whole_number
from linbayes.core.errors import LinbayesError
from linbayes.results.table import ModelTable


def table(
    *fits: Fit,
    keep: str | Sequence[str] = (),
    labels: Mapping[Any, str] | Sequence[str] | None = None,
    level: float | None = None,
    digits: int | None = None,
    inline: bool = False,
) -> ModelTable:
    """Models side by side, for a paper. It has `to_latex`, `to_markdown`, `to_html`, `to_csv` and `save`.

    Args:
        fits: One or more, each as an argument.
        keep: The parameters or terms to show, in order. By default all, but for long factors.
        labels: Such as {"educ": "Education", 1: "Pooled"}, where a number is a model. A list labels the models.
        level: The probability of each interval (0.95).
        digits: The number of decimal places. By default each row has those that its interval supports.
        inline: Put each interval beside its estimate, and not under it.
    """
    if not fits or not all(isinstance(fit, Fit) for fit in fits):
        raise LinbayesError("table takes one or more fits, each as an argument. lb.load opens a saved one.")
    if not isinstance(labels, Mapping):
        labels = dict(enumerate(several(labels), 1))
    digits = None if digits is None else whole_number("digits", digits, 0)
    posteriors = [fit.posterior for fit in fits]
    return ModelTable(posteriors, [*map(str, several(keep))], labels, fits[0]._level(level), digits, inline)
