"""A model before it is fitted: its coefficients, its rows, and what a choice of priors would imply."""

from collections.abc import Collection, Mapping
from functools import cached_property
from itertools import product
from typing import Any, Unpack

from linbayes.api.work import working
from linbayes.core.progress import Progress
from linbayes.design.learn import learn_design
from linbayes.language.priors import parse_errors
from linbayes.language.tokens import tokenize
from linbayes.model.building import build_model
from linbayes.model.prior_ranges import PriorRanges, prior_ranges
from linbayes.request.keywords import FitOptions
from linbayes.request.request import Request
from linbayes.rows.source import RowSource
from linbayes.storage.saved import is_saved_fit

__all__ = ["Draft", "is_saved_fit", "parse_errors", "tokenize"]


class Draft:
    """Takes the arguments of `fit`, and raises whatever a fit would about the formula or the data.

    `names` are the coefficients' and `terms` the terms'. Without `count_rows` the rows are read only to find levels
    and constants, and there is nothing more.
    """

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        count_rows: bool = True,
        progress: Progress | None = None,
        **options: Unpack[FitOptions],
    ) -> None:
        request = Request.of(formula, options)
        with working(progress) as work:
            table = work.open(data, request.reading)
            self._design, column_source = learn_design(request, table, work.scan)
            if count_rows:
                self._data, self.row_counts = RowSource(self._design, table, column_source).summarize(
                    work.scan
                )
        self.names, self.terms = self._design.columns, tuple(term.label for term in self._design.terms)

    @cached_property
    def references(self) -> dict[str, str]:
        """The reference levels that each coefficient is measured against, and those at which it holds."""
        layout, variables = self._design.layout, self._design.bound_formula.variables
        contrasted = [
            {
                v: layout.parts[v][0]
                for v, skip in zip(b.variables, b.skipped, strict=True)
                if skip and variables[v].is_factor
            }
            for b in layout.blocks
        ]
        with_contrasts = [
            (set(b.variables), levels) for b, levels in zip(layout.blocks, contrasted, strict=True) if levels
        ]

        def in_words(own: Collection[int], against: Mapping[int, str]) -> str:
            # A factor that keeps all its levels stands in for the intercept.
            core = {v for v in own if v in against or not variables[v].is_factor}
            at = {
                level
                for whole, levels in with_contrasts
                if core <= whole
                for v, level in levels.items()
                if v not in own
            }
            phrases = {"against": sorted(against.values()), "at": sorted(at)}
            return ", ".join(f"{word} {' and '.join(levels)}" for word, levels in phrases.items() if levels)

        words = [in_words((), {})] * self._design.has_intercept
        for block, against in zip(layout.blocks, contrasted, strict=True):
            words += [in_words(block.variables, against)] * block.width
        return dict(zip(self.names, words, strict=True))

    @cached_property
    def meanings(self) -> dict[str, str]:
        """Each coefficient in words that change with its reference levels, and not with the order of terms."""
        layout, cells = self._design.layout, ["Intercept"] * self._design.has_intercept
        for block in layout.blocks:
            parts = [layout.parts[v][skip:] for v, skip in zip(block.variables, block.skipped, strict=True)]
            cells += [" × ".join(sorted(cell)) for cell in product(*reversed(parts))]
        return {
            name: f"{cell} {self.references[name]}".strip()
            for name, cell in zip(self.names, cells, strict=True)
        }

    def prior_ranges(self, **priors: Unpack[FitOptions]) -> PriorRanges:
        """The central 95% of each prior, for the options of `fit` that choose them."""
        return prior_ranges(build_model(Request.of(self._design.formula, priors), self._design, self._data))
