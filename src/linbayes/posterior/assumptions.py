"""What the checks of a model's assumptions looked for, and found."""

from dataclasses import dataclass, replace

from linbayes.core.findings import Finding
from linbayes.core.wording import listed

TROUBLES = {
    "unequal_variance": "unequal variance",
    "dependent_rows": "groups of related rows",
    "serial_correlation": "serial correlation",
    "piled_at_bound": "a pile of responses at a bound",
    "curvature": "a bend",
    "dominant_row": "a row that decides a coefficient",
    "skewed_errors": "skewed errors",
}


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
