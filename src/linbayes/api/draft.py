"""A model before it is fitted: its coefficients, its rows, and what a choice of priors would imply."""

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
    def meanings(self) -> dict[str, str]:
        """Each coefficient in words that change with its reference levels, and not with the order of terms."""
        layout, meanings = self._design.layout, ["Intercept"] * self._design.has_intercept
        for block in layout.blocks:
            variables = [
                [f"{part} against {parts[0]}" for part in parts[1:]] if skipped else parts
                for parts, skipped in zip(
                    (layout.parts[v] for v in block.variables), block.skipped, strict=True
                )
            ]
            meanings += [" × ".join(sorted(cell)) for cell in product(*reversed(variables))]
        return dict(zip(self.names, meanings, strict=True))

    def prior_ranges(self, **priors: Unpack[FitOptions]) -> PriorRanges:
        """The central 95% of each prior, for the options of `fit` that choose them."""
        return prior_ranges(build_model(Request.of(self._design.formula, priors), self._design, self._data))
