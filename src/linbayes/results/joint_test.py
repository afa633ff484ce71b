"""A test of whether several coefficients are all zero."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from linbayes.core.columns import by_column
from linbayes.core.errors import LinbayesError
from linbayes.core.parameters import COEFFICIENTS
from linbayes.core.records import as_json
from linbayes.core.wording import listed, quoted
from linbayes.posterior.joint import ZeroTail
from linbayes.posterior.protocol import Posterior
from linbayes.render import numbers
from linbayes.render.blocks import Block, Grid
from linbayes.results.footer import chain_warnings
from linbayes.results.output import Output
from linbayes.results.summary import chosen_names


@dataclass(frozen=True, repr=False)
class JointTest(Output):
    """`probability` is the share of the joint posterior of `names` that lies further out than zero does."""

    names: tuple[str, ...]
    tail: ZeroTail
    revised: bool
    """Whether it is of the posterior under the remedy for a broken assumption, as the revised intervals are."""
    warnings: tuple[str, ...] = ()

    @property
    def probability(self) -> float:
        return self.tail.probability

    def to_dict(self) -> dict[str, Any]:
        return as_json({"names": self.names, "revised": self.revised} | self.tail._asdict())

    def columns(self) -> Mapping[str, Any]:
        return by_column([self.to_dict() | {"names": "; ".join(self.names)}])

    def blocks(self) -> list[Block]:
        tail, least = self.tail, max(self.tail.resolution, 1e-6)
        shown = f"<{least:.1g}" if tail.probability < least else numbers.significant(tail.probability, 2)
        row = {"Coefficients": listed(self.names, most=4), "Probability beyond zero": shown}
        if tail.degrees > 0:
            row |= {
                "F": numbers.significant(tail.f_statistic),
                "df": f"{len(self.names)}, {tail.degrees:.4g}",
            }
        note = (
            f"Zero lies {'outside' if tail.probability < 0.05 else 'inside'} the joint 95% region. The probability is "
            f"the share of the posterior that lies further from its centre than zero does ({tail.method}). Like a "
            "p-value, it is not the probability that all are zero, and a large one does not show that they are."
        )
        revision = ["Like the revised intervals, it allows for what the checks found."] * self.revised
        notes = [note, *revision, *self.warnings]
        return [Grid(list(row), [list(row.values())], "Joint test that all are zero", notes)]


def joint_test(posterior: Posterior, typed: Sequence[str]) -> JointTest:
    """Each of `typed` is a coefficient, a term, or a pattern in which * stands for any text."""
    coefficients, wanted = posterior.parameters.names(*COEFFICIENTS), []
    for text in typed:
        pattern = re.compile(".*".join(map(re.escape, text.split("*"))))
        matches = list(filter(pattern.fullmatch, coefficients))
        wanted += [text] if text in coefficients else matches or [text]
    if not wanted:
        raise LinbayesError('Name the coefficients to test, a term, or a pattern such as "lead*".')
    names = _without_shrunken_columns(posterior, chosen_names(posterior, wanted))
    if others := [name for name in names if name not in coefficients]:
        raise LinbayesError(
            f"Only coefficients can be tested against zero, not {listed(map(quoted, others))}."
        )
    revised = posterior.revised if posterior.revised and {*names} <= {*posterior.revised.names} else None
    tested = revised or posterior
    return JointTest(tuple(names), tested.zero_tail(names), bool(revised), chain_warnings(tested))


def _without_shrunken_columns(posterior: Posterior, names: list[str]) -> list[str]:
    """A whole smooth is tested on its smoothest columns, as many as its effective degrees of freedom (Wood 2013).

    The others are little but their prior, and would drown what those say.
    """
    design, spreads, shrunken = posterior.design, posterior.data.moments.sd, set[str]()
    for smooth, found in zip(design.smooths, posterior.smoothness, strict=True):
        by_size = sorted(smooth.penalised, key=lambda column: -spreads[column + (not design.has_intercept)])
        own = [posterior.names_for(design.columns[column]) for column in by_size]
        has_line = smooth.line is not None
        if set(names).issuperset(chain(*own)):
            shrunken.update(*own[max(round(found.effective_df), 1) - has_line :])
    return [name for name in names if name not in shrunken]
