"""The effects of single groups, and how well whole groups are predicted."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from linbayes.core.columns import Columns, by_row, highest, joined, taken
from linbayes.core.errors import LinbayesError
from linbayes.core.files import PathLike
from linbayes.core.findings import Finding
from linbayes.core.records import as_json
from linbayes.core.wording import counted, listed, quoted, suggestion
from linbayes.language.names import resolve_name
from linbayes.posterior.groups import EffectByGroup
from linbayes.posterior.protocol import Posterior
from linbayes.render import numbers
from linbayes.render.blocks import Block, Facts, Grid
from linbayes.render.frames import write_table
from linbayes.results.output import Output
from linbayes.results.scores import tenths
from linbayes.rows.access import RowAccess

_MOST_LISTED, _AT_EACH_END = 50, 10
_LARGEST_GOOD_K = 0.7


@dataclass(frozen=True, repr=False, eq=False)
class GroupEffects(Output):
    """Each group's effect, with its interval. Of many it prints the extremes, and its frame and `save` give all."""

    effects: tuple[EffectByGroup, ...]
    level: float

    def save(self, path: PathLike) -> None:
        """Write every group's effects to `path`, a .csv or .parquet file."""
        write_table([self.columns()], path)

    def blocks(self) -> Sequence[Block]:
        return list(map(self._grid, self.effects))

    def to_dict(self) -> dict[str, Any]:
        return {"level": self.level, "groups": by_row(self.columns())}

    def columns(self) -> Mapping[str, Any]:
        return _with_text(joined(list(map(_columns_of, self.effects))))

    def _grid(self, each: EffectByGroup) -> Grid:
        places, notes = np.arange(len(each.mean)), [each.note] * bool(each.note)
        if len(places) > _MOST_LISTED:
            order = np.argsort(each.mean, kind="stable")[: np.count_nonzero(~np.isnan(each.mean))]
            places = np.delete(order, slice(_AT_EACH_END, -_AT_EACH_END))
            notes.append(
                f"The lowest and highest {_AT_EACH_END} of {len(each.mean):,} groups. For all of them, use "
                "--save-groups FILE or group_effects().to_polars()."
            )
        values = np.array([each.mean, each.sd, each.low, each.high])[:, places]
        spreads = values[1, np.isfinite(values[1]) & (values[1] > 0)]
        spread = float(np.median(spreads) if spreads.size else np.nan_to_num(each.mean).std() / 10)
        rows = [
            [each.labels[place], f"{each.rows[place]:,.0f}", *numbers.to_spread(row, spread)]
            for place, row in zip(places.tolist(), values.T.tolist(), strict=True)
        ]
        headers = [each.grouping, "Rows", "Mean", "SD", *numbers.interval_headers(self.level)]
        return Grid(headers, rows, each.title, notes)


def group_effects(posterior: Posterior, level: float) -> GroupEffects:
    posterior.require("groups", "There are no group effects")
    return GroupEffects(tuple(posterior.group_effects(level)), level)


@dataclass(frozen=True, repr=False, eq=False)
class LeaveGroupOut(Output):
    """How well a new group would be predicted. Has `.elpd_loo` and `.se`, and its frame has a row for each group."""

    formula: str
    grouping: str
    pointwise: Columns

    @property
    def elpd_loo(self) -> float:
        return float(self.pointwise["elpd_loo"].sum())

    @property
    def se(self) -> float:
        """For groups of these sizes: a large group's low score is no sign of noise."""
        scores, rows = self.pointwise["elpd_loo"], self.pointwise["rows"]
        return float((scores - rows * scores.sum() / rows.sum()).std(ddof=1) * math.sqrt(len(scores)))

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Groups whose value is undefined or unreliable."""
        scores, found = self.pointwise["elpd_loo"], []
        shapes = self.pointwise.get("pareto_k", 0 * scores)
        for code, marked, what in (
            ("loo_undefined", ~np.isfinite(scores), "the other groups cannot predict"),
            ("high_pareto_k", shapes > _LARGEST_GOOD_K, "the draws are too few for"),
        ):
            if marked.any():
                groups = listed(map(quoted, self.pointwise["group"][marked]))
                found.append(Finding(code, f"The score cannot be trusted: {what} {groups}.", serious=True))
        return tuple(found)

    def blocks(self) -> Sequence[Block]:
        groups = counted(len(self.pointwise["group"]), "group")
        facts = [
            ("Model", self.formula),
            ("Left out", f"each of the {groups} of {self.grouping} in turn, with all its rows"),
            ("Predicts", "a new group, not another row of a known group"),
        ]
        total = Grid(["", "elpd", "SE"], [["Leave-one-group-out", *tenths(self.elpd_loo, self.se)]])
        per_row = self.pointwise["elpd_loo"] / self.pointwise["rows"]
        worst = taken(self.pointwise | {"per_row": per_row}, highest(-per_row, _AT_EACH_END))
        rows = [
            [row["group"], f"{row['rows']:,.0f}", *tenths(score), numbers.decimals(each, 2)]
            for row, score, each in zip(by_row(worst), worst["elpd_loo"], worst["per_row"], strict=True)
        ]
        headers = [self.grouping, "Rows", "elpd", "For each row"]
        return [
            Facts(facts),
            total,
            Grid(headers, rows, "The groups that are predicted worst"),
            *self.findings,
        ]

    def to_dict(self) -> dict[str, Any]:
        record = {"formula": self.formula, "by": self.grouping, "groups": len(self.pointwise["group"])}
        return as_json(record | {"elpd_loo": self.elpd_loo, "se": self.se, "findings": self.findings})

    def columns(self) -> Mapping[str, Any]:
        return _with_text(self.pointwise)


def leave_group_out(
    posterior: Posterior, access: RowAccess, by: str, output: PathLike | None
) -> LeaveGroupOut:
    posterior.require("group_scores", "Whole groups cannot be left out")
    known = list(dict.fromkeys(term.grouping for term in posterior.design.group_terms))
    if not (grouping := resolve_name(str(by), known)):
        raise LinbayesError(f"The model has no grouping {quoted(by)}. {suggestion(str(by), known)}")
    result = LeaveGroupOut(posterior.request.formula, grouping, posterior.group_scores(grouping, access))
    if output is not None:
        write_table([result.columns()], output)
    return result


def _columns_of(each: EffectByGroup) -> Columns:
    return {
        "grouping": np.full(len(each.mean), each.grouping, dtype=object),
        "group": np.array(each.labels, dtype=object),
        "effect": np.full(len(each.mean), each.effect, dtype=object),
        "rows": each.rows.astype(int),
        **{name: getattr(each, name) for name in ("mean", "sd", "low", "high")},
    }


def _with_text(columns: Columns) -> dict[str, Any]:
    return {name: values.tolist() if values.dtype == object else values for name, values in columns.items()}
