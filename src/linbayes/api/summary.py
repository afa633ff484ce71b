"""The summary of a fit, and of one derived quantity."""

from collections.abc import Mapping, Sequence
from typing import Any

from linbayes.core.errors import LinbayesError
from linbayes.core.wording import quoted, suggestion
from linbayes.posterior.estimates import Estimate
from linbayes.render.blocks import Block
from linbayes.render.summary import derived_grids, summary_blocks
from linbayes.results import derived, summary
from linbayes.results.output import Output, by_column


class Summary(Output):
    """The posterior table. `summary["Age"]` is one row, with `.mean`, `.sd`, `.median`, `.low`, `.high` and so on."""

    def __init__(self, record: summary.Summary, full: bool = False) -> None:
        self.record, self._full = record, full

    def __getitem__(self, name: str) -> Estimate:
        rows = {row.name: row for row in (*self.record.derived, *self.record.parameters)}
        if name not in rows:
            raise LinbayesError(f"The summary has no row {quoted(name)}. {suggestion(str(name), rows)}")
        return rows[name]

    def blocks(self) -> Sequence[Block]:
        return summary_blocks(self.record, self._full)

    def to_dict(self) -> dict[str, Any]:
        return self.record.to_dict()

    def columns(self) -> Mapping[str, Any]:
        return by_column([row.to_dict() for row in (*self.record.parameters, *self.record.derived)])


class Derived(Output):
    """A derived quantity, with the attributes of a summary's row. A condition has `.probability`."""

    def __init__(self, record: derived.Derived, level: float) -> None:
        self.record, self._level = record, level

    def __getattr__(self, name: str) -> Any:
        if name == "record":
            raise AttributeError(name)
        return getattr(self.record, name)

    def __float__(self) -> float:
        """The probability of a condition, or the mean of a quantity."""
        return self.record.mean

    def blocks(self) -> Sequence[Block]:
        return derived_grids([self.record], self._level)

    def to_dict(self) -> dict[str, Any]:
        return self.record.to_dict()

    def columns(self) -> Mapping[str, Any]:
        return by_column([self.to_dict()])
