"""A model before it is fitted: its coefficients, its rows, and what a choice of priors would imply."""

from typing import Any, Unpack

from linbayes.api.options import FitOptions, make_request
from linbayes.api.work import working_on
from linbayes.core.progress import Progress
from linbayes.design.learn import learn_design
from linbayes.model.building import build_model
from linbayes.model.prior_ranges import PriorRanges, prior_ranges
from linbayes.rows.source import RowSource


class Draft:
    """Reads the rows once, so it raises whatever a fit would about the formula or the data."""

    def __init__(
        self, formula: str, data: Any, *, progress: Progress | None = None, **options: Unpack[FitOptions]
    ) -> None:
        request = make_request(formula, options)
        with working_on(data, request.reading, progress) as work:
            self.design, selection = learn_design(request, work.table, work.scan)
            self._data, self.tally = RowSource(self.design, work.table, selection).summarize(work.scan)

    def prior_ranges(self, **priors: Unpack[FitOptions]) -> PriorRanges:
        """The central 95% of each prior, for the options of `fit` that choose them."""
        return prior_ranges(build_model(make_request(self.design.formula, priors), self.design, self._data))


def coefficients_and_terms(
    formula: str, data: Any, *, progress: Progress | None = None, **options: Unpack[FitOptions]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Only the names, which take a pass over the rows only if there are levels or constants to learn."""
    request = make_request(formula, options)
    with working_on(data, request.reading, progress) as work:
        design, _ = learn_design(request, work.table, work.scan)
    return design.columns, tuple(term.label for term in design.terms)
