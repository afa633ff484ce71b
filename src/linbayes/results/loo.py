"""Leave-one-out for one fit, with the rows that influence it most."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from linbayes.core import limits
from linbayes.core.checking import whole_number
from linbayes.core.columns import Columns, by_row, highest, joined, taken
from linbayes.core.errors import LinbayesError
from linbayes.core.files import PathLike
from linbayes.core.findings import Finding
from linbayes.core.records import as_json
from linbayes.core.wording import counted
from linbayes.design.matrix import DesignRows
from linbayes.posterior.fitted import Fitted
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.scoring import Scorer
from linbayes.render import numbers
from linbayes.render.blocks import Block, Facts, Grid
from linbayes.render.frames import write_table
from linbayes.results.output import Output
from linbayes.results.scores import POINTWISE, Criteria, LooTotals, scorer_of, tenths
from linbayes.rows.access import RowAccess
from linbayes.rows.small_parts import in_small_parts
from linbayes.tables.batch import Batch

_MOST_HELD_ROWS = 2_000_000
_MOST_INFLUENTIAL = 10_000


@dataclass(frozen=True, repr=False, eq=False)
class LeaveOneOut(Output, Criteria):
    """Has `.elpd_loo`, `.se`, `.p_loo`, `.looic`, `.waic`, `.dic` and so on. Its frame has a row for each row."""

    formula: str
    observations: float
    left_out_row_is: str
    draws: int | None
    """`None` where the answer is exact."""
    approximation: str
    largest_k: float
    largest_good_k: float
    findings: tuple[Finding, ...]
    """Rows whose value is undefined or unreliable."""
    _top: Columns
    _pointwise: Columns

    @property
    def influential(self) -> list[dict[str, Any]]:
        """The rows that move the posterior most, with their residuals and leverages."""
        return by_row(self._top)

    @property
    def pointwise(self) -> Columns:
        """By column, for each row that was used: its number, elpd_loo, influence, any Pareto k and so on."""
        if not self._pointwise:
            raise LinbayesError(
                f"The values of single rows are held only up to {_MOST_HELD_ROWS:,} rows, and only if they did "
                "not go to a file. Write them to one with output= or --output."
            )
        return self._pointwise

    def columns(self) -> Mapping[str, Any]:
        return self.pointwise

    def to_dict(self) -> dict[str, Any]:
        return {
            "formula": self.formula,
            "observations": round(self.observations),
            "method": "psis" if self.draws else "approximate" if self.approximation else "exact",
            **self.totals(),
            "largest_pareto_k": as_json(self.largest_k),
            "influential": self.influential,
            "findings": as_json(self.findings),
        }

    def blocks(self) -> Sequence[Block]:
        how = self.approximation or "exact"
        if self.draws:
            k, good = numbers.decimals(self.largest_k, 2), self.largest_good_k
            how = (
                f"Pareto-smoothed from {self.draws:,} draws; the largest k is {k} (up to {good:.2g} is good)"
            )
        left_out = f"each of {counted(round(self.observations), 'row')} in turn; {how}"
        rows = [
            ["Leave-one-out", *tenths(self.elpd_loo, self.se, self.p_loo, self.looic)],
            ["WAIC", *tenths(self.elpd_waic, self.se_waic, self.p_waic, self.waic)],
            ["DIC", *tenths(-self.dic / 2, math.nan, self.p_dic, self.dic)],
        ]
        note = "elpd is the log density expected for new rows: higher is better. "
        note += "p is the effective number of parameters."
        criteria = Grid(["", "elpd", "SE", "p", "-2 elpd"], rows, notes=[note])
        predicted = [("Predicts", self.left_out_row_is)] * bool(self.left_out_row_is)
        facts = Facts([("Model", self.formula), ("Left out", left_out), *predicted])
        return [facts, criteria, _influence_grid(self._top), *self.findings]


def leave_one_out(posterior: Posterior, access: RowAccess, top: int, output: PathLike | None) -> LeaveOneOut:
    """Make one pass, and hold the pointwise values or write them as they come."""
    top = whole_number("top", top, 1)
    limits.require_within(top, _MOST_INFLUENTIAL, "The number of influential rows")
    scorer, wanted = scorer_of(posterior), output is not None or posterior.data.rows <= _MOST_HELD_ROWS
    work = partial(_score, scorer, posterior.fitted(), top, wanted)
    batches = access.source.map(work, in_small_parts(access.scan) if scorer.draws else access.scan)
    totals, influential, first = next(batches)

    def chunks() -> Iterator[Columns]:
        nonlocal totals, influential
        yield first
        for later, candidates, pointwise in batches:
            for columns in filter(None, (candidates, pointwise)):
                columns["row"] = columns["row"] + totals.read
            totals, candidates = totals.merge(later), joined([influential, candidates])
            influential = taken(candidates, highest(candidates["influence"], top))
            yield pointwise

    held = list(filter(None, chunks())) if output is None else []
    if output is not None:
        write_table(chunks(), output)
    return LeaveOneOut(
        **vars(totals.criteria(0, posterior)),
        formula=posterior.request.formula,
        observations=totals.defined.observations,
        left_out_row_is=posterior.left_out_row_is,
        draws=scorer.draws,
        approximation=scorer.approximation,
        largest_k=float(totals.largest_k[0]),
        largest_good_k=scorer.largest_good_k,
        findings=tuple(totals.findings([""], [scorer])),
        _top=influential,
        _pointwise=joined(held) if held else {},
    )


def _score(
    scorer: Scorer, fitted: Fitted, top: int, keep: bool, batch: Batch, rows: DesignRows
) -> tuple[LooTotals, Columns, Columns]:
    scores = scorer(rows)
    pointwise: Columns = {"row": rows.numbers} | ({} if rows.counts is None else {"count": rows.counts})
    pointwise |= {name: scores[name] for name in (*POINTWISE, "pareto_k") if name in scores}
    chosen = highest(scores["influence"], top)
    influential = taken(pointwise, chosen) | fitted(rows.at(chosen))
    totals = LooTotals.of([scores], [scorer], pointwise["row"], rows.counts, batch.size)
    return totals, influential, pointwise if keep else {}


def _influence_grid(influential: Columns) -> Grid:
    top = {name: values.tolist() for name, values in influential.items()}
    spread = float(abs(influential["observed"] - influential["fitted"]).max())
    columns = {
        "Row": [f"{row:,}" for row in top["row"]],
        "Observed": numbers.to_spread(top["observed"], spread),
        "Fitted": numbers.to_spread(top["fitted"], spread),
        "Residual": [numbers.decimals(value, 2) for value in top["residual"]],
        "Leverage": [numbers.significant(value, 2) for value in top["leverage"]],
        "Influence": [numbers.significant(value, 2) for value in top["influence"]],
    }
    if "pareto_k" in top:
        columns["Pareto k"] = [numbers.decimals(value, 2) for value in top["pareto_k"]]
    note = (
        "Residuals are standardized. Influence is how far the posterior moves without the row, as a "
        "Kullback-Leibler divergence: 0.5 is like a shift of one posterior SD."
    )
    return Grid(list(columns), list(zip(*columns.values(), strict=True)), "The most influential rows", [note])
