"""What the checks of a model's assumptions looked for, and found."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from linbayes.core.findings import Finding
from linbayes.core.wording import figure, listed
from linbayes.posterior.estimates import Estimate

TROUBLES = {
    "unequal_variance": "unequal variance",
    "dependent_rows": "groups of related rows",
    "serial_correlation": "serial correlation",
    "piled_at_bound": "a pile of responses at a bound",
    "curvature": "a bend",
    "dominant_row": "a row that decides a coefficient",
    "skewed_errors": "skewed errors",
}
_INTERVALS = re.compile(r"lies between \S+ and \S+, not \S+ and \S+\.")


@dataclass(frozen=True)
class Assumptions:
    findings: tuple[Finding, ...] = ()
    """Their messages lack the remedy, which is worded for the interface in use."""
    looked_for: tuple[str, ...] = ()
    sample: int | None = None
    """How many rows were looked at, if not all."""
    unchecked: str | None = None
    """Why nothing was looked for."""

    def in_words(self) -> str:
        if self.unchecked:
            return f"The model's assumptions were not checked: {self.unchecked}."
        rows = f", in a sample of {self.sample:,} rows that keeps neighbours together" if self.sample else ""
        return f"The model's assumptions were checked for {listed(TROUBLES[code] for code in self.looked_for)}{rows}."

    def after_update(self) -> "Assumptions":
        """New rows do not mend what the old ones showed."""
        earlier = "Before the update: "
        findings = (
            replace(each, message=earlier + each.message.removeprefix(earlier)) for each in self.findings
        )
        return Assumptions(tuple(findings), unchecked="an update does not have all the rows")


def intervals_in_words(new: tuple[float, float], old: tuple[float, float]) -> str:
    """Such as "lies between -0.044 and 0.183, not 0.004 and 0.135."."""
    decimals = 2 - math.floor(math.log10(min(high - low for low, high in (new, old))))
    return "lies between {} and {}, not {} and {}.".format(
        *(figure(round(end, decimals), 8) for end in new + old)
    )


def at_level(finding: Finding, rows: Sequence[Estimate]) -> Finding:
    """With the intervals that it quotes taken from a table, whose level may not be the default."""
    for row in rows:
        if finding.code in TROUBLES and row.name == finding.parameter and row.revised_low < row.revised_high:
            words = intervals_in_words((row.revised_low, row.revised_high), (row.low, row.high))
            return replace(finding, message=_INTERVALS.sub(words, finding.message))
    return finding
