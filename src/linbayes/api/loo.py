"""The result of `Fit.loo`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from linbayes.api.work import Work
from linbayes.core import limits
from linbayes.core.errors import LinbayesError
from linbayes.core.files import PathLike
from linbayes.core.findings import Finding
from linbayes.core.request import whole_number
from linbayes.engine.result import Result
from linbayes.posterior.estimates import finite_or_none
from linbayes.posterior.fitted import Columns, joined
from linbayes.render.blocks import Block
from linbayes.render.comparison import loo_blocks
from linbayes.render.frames import write_table
from linbayes.results.loo import LeavingOut, LeftOut
from linbayes.results.output import Output
from linbayes.results.scores import Criteria
from linbayes.rows.source import RowSource

_MOST_HELD_ROWS = 2_000_000
_MOST_INFLUENTIAL = 10_000


class LeaveOneOut(Output):
    """Has `.elpd_loo`, `.se`, `.p_loo`, `.looic`, `.waic`, `.dic` and so on. Its frame has a row for each row."""

    def __init__(self, record: LeftOut, pieces: list[Columns]) -> None:
        self.record, self._pieces = record, pieces

    def __getattr__(self, name: str) -> Any:
        if name == "record" or name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.record.criteria, name)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Rows whose value is undefined or unreliable."""
        return self.record.findings

    @property
    def influential(self) -> list[dict[str, Any]]:
        """The rows that move the posterior most, with their residuals and leverages."""
        columns = self.record.influential
        rows = zip(*(values.tolist() for values in columns.values()), strict=True)
        return [dict(zip(columns, map(finite_or_none, row), strict=True)) for row in rows]

    @property
    def pointwise(self) -> Mapping[str, np.ndarray]:
        """By column, for each row that was used: its number, elpd_loo, influence, any Pareto k and so on."""
        if not self._pieces:
            raise LinbayesError(
                f"The values of single rows are held only up to {_MOST_HELD_ROWS:,} rows, and only if they did "
                "not go to a file. Write them to one with output= or --output."
            )
        if len(self._pieces) > 1:
            self._pieces = [joined(self._pieces)]
        return self._pieces[0]

    def blocks(self) -> Sequence[Block]:
        return loo_blocks(self.record)

    def to_dict(self) -> dict[str, Any]:
        record = self.record
        return {
            "formula": record.formula,
            "observations": round(record.observations),
            "method": "psis" if record.draws else "exact",
            **criteria_as_json(record.criteria),
            "largest_pareto_k": finite_or_none(record.largest_k),
            "influential": self.influential,
            "findings": [asdict(finding) for finding in record.findings],
        }

    def columns(self) -> Mapping[str, Any]:
        return self.pointwise


def criteria_as_json(criteria: Criteria) -> dict[str, Any]:
    """One model's totals."""
    values = asdict(criteria) | {"looic": criteria.looic, "waic": criteria.waic}
    return {name: finite_or_none(value) for name, value in values.items()}


def leave_one_out(
    result: Result, rows: RowSource, work: Work, top: int, output: PathLike | None
) -> LeaveOneOut:
    """Make the pass, and hold the pointwise values or write them as they come."""
    top = whole_number("top", top, 1)
    limits.require_within(top, _MOST_INFLUENTIAL, "The number of influential rows")
    wanted = output is not None or result.model.data.rows <= _MOST_HELD_ROWS
    leaving = LeavingOut(result, rows, work.scan, top, wanted)
    pieces = list(leaving) if output is None else []
    if output is not None:
        write_table(leaving, output)
    return LeaveOneOut(leaving.record, pieces)
