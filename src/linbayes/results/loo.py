"""Leave-one-out for one fit, with the rows that influence it most."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from linbayes.core.findings import Finding
from linbayes.design.design import Rows
from linbayes.engine.result import Result
from linbayes.posterior.fitted import Columns, Fitted, highest, joined, row_numbers, some_rows, taken
from linbayes.results.scores import POINTWISE, Account, Criteria, Scorer
from linbayes.rows.small_parts import in_small_parts
from linbayes.rows.source import RowSource
from linbayes.tables.batch import Batch, Scan


@dataclass(frozen=True)
class LeftOut:
    """`draws` is `None` where the answer is exact."""

    formula: str
    observations: float
    draws: int | None
    criteria: Criteria
    largest_k: float
    largest_good_k: float
    influential: Columns
    findings: tuple[Finding, ...]


class LeavingOut:
    """One pass over the rows. It gives their pointwise values batch by batch, and afterwards the `record`."""

    def __init__(self, result: Result, rows: RowSource, scan: Scan, top: int, pointwise: bool) -> None:
        self._result, self._rows, self._top, self._pointwise = result, rows, top, pointwise
        self._scan = scan if result.exact else in_small_parts(scan)
        self._scorer = Scorer.of(result)
        self._account: Account | None = None
        self._influential: list[Columns] = []

    def __iter__(self) -> Iterator[Columns]:
        work = partial(_score, self._scorer, Fitted.of(self._result), self._top, self._pointwise)
        for account, influential, pointwise in self._rows.map(work, self._scan):
            for columns in influential, pointwise:
                if columns and self._account:
                    columns["row"] = columns["row"] + self._account.read
            self._account = self._account.merge(account) if self._account else account
            candidates = joined([*self._influential, influential])
            self._influential = [taken(candidates, highest(candidates["influence"], self._top))]
            if pointwise:
                yield pointwise

    @property
    def record(self) -> LeftOut:
        account, scorer = self._account, self._scorer
        assert account is not None
        return LeftOut(
            self._result.request.formula,
            account.defined.observations,
            scorer.draws,
            account.criteria(0, self._result),
            float(account.largest_k[0]),
            scorer.largest_good_k,
            self._influential[0],
            tuple(account.findings([""], [scorer])),
        )


def _score(
    scorer: Scorer, fitted: Fitted, top: int, keep: bool, batch: Batch, rows: Rows
) -> tuple[Account, Columns, Columns]:
    scores, numbers = scorer(rows), row_numbers(rows)
    pointwise: Columns = {"row": numbers} | ({} if rows.counts is None else {"count": rows.counts})
    pointwise |= {name: scores[name] for name in (*POINTWISE, "pareto_k") if name in scores}
    chosen = highest(scores["influence"], top)
    influential = taken(pointwise, chosen) | fitted(some_rows(rows, chosen))
    account = Account.of([scores], [scorer], numbers, rows.counts, batch.size)
    return account, influential, pointwise if keep else {}
