"""A fit with the checks of its assumptions, which may fit it again under a remedy."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from linbayes.assumptions.checking import checked
from linbayes.assumptions.excerpt import is_sampled
from linbayes.core.errors import LinbayesError
from linbayes.core.priors import OTHERS
from linbayes.core.progress import Progress
from linbayes.design.learn import learn_design
from linbayes.engine.fitting import fit_rows, fit_table
from linbayes.model.assignment import assign_priors
from linbayes.posterior.protocol import Posterior
from linbayes.request.request import Request
from linbayes.rows.access import RowAccess
from linbayes.rows.source import RowSource
from linbayes.solvers.catalogue import solver_for
from linbayes.tables.batch import Scan, Table

# What a remedy may have to give up as well, the least first.
_PLAINER = dict[str, Any](errors="normal") | dict.fromkeys(
    ("robust", "sigma_by", "group_prior", "correlation_prior", "noise_prior")
)
_GROUPS_OR_SMOOTHS = re.compile(r"\||\bs\(")


def fit_and_check(
    request: Request, table: Table, scan: Scan, progress: Progress
) -> tuple[Posterior, RowSource]:
    """Like `fit_table`. If the checks will see only a sample, the fit notes the extreme rows for them."""
    design, columns = learn_design(request, table, scan)
    source = RowSource(design, table, columns)
    is_large = columns.estimated_rows is None or is_sampled(columns.estimated_rows, design)
    watched = replace(source, extremes=[]) if is_large else source
    return with_checks(fit_rows(request, watched, scan, progress), watched, scan, progress), source


def with_checks(posterior: Posterior, source: RowSource, scan: Scan, progress: Progress) -> Posterior:
    extremes, source = [each.batch for each in source.extremes or ()], replace(source, extremes=None)
    return checked(posterior, source, extremes, scan, _Remedies(posterior, source, scan, progress))


@dataclass(frozen=True)
class _Remedies:
    posterior: Posterior
    source: RowSource
    scan: Scan
    progress: Progress

    def workable(self, remedy: Mapping[str, Any]) -> dict[str, Any] | None:
        design, priors = self.source.design, self.posterior.request.prior
        if "formula" in remedy and any(isinstance(v, tuple) for _, p in priors for v in vars(p).values()):
            remedy = {**remedy, "prior": "weak"}  # A vector has no place for another coefficient.
        formulas = design.formula + remedy["formula"] if "formula" in remedy else ""
        relearn = _GROUPS_OR_SMOOTHS.search(formulas) or (formulas and any(on != OTHERS for on, _ in priors))
        if remedy.keys() <= {"formula", "subset"} and not relearn:
            return dict(remedy)
        for keywords in self._with_less(remedy):
            with suppress(LinbayesError):
                request = self._changed(keywords)
                design = learn_design(request, self.source.table, self.scan)[0] if relearn else design
                assign_priors(request.prior, design)
                solver_for(request, design).check(request, design, None)
                return keywords
        return None

    def _with_less(self, remedy: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        """The remedy alone, and then with more and more given up. Nothing is given up for a formula's sake."""
        request = self.posterior.request
        given = {} if remedy.keys() <= {"formula", "prior"} else request.given()
        plainer = [pair for pair in (*_PLAINER.items(), ("prior", "weak")) if pair[0] in given]
        of_chains = dict.fromkeys(name for name in request.sampling.given() if name != "seed")
        for count in range(len(plainer) + 1):
            yield (keywords := {**remedy, **dict(plainer[:count]), **remedy})
            if of_chains:
                yield keywords | of_chains

    def fit(self, keywords: Mapping[str, Any]) -> Posterior:
        """Robust intervals for a plain fit start from its design and its summary of the rows."""
        request, problem = self._changed(keywords), self.posterior.problem
        if keywords != {"robust": True}:
            return fit_table(request, self.source.table, self.scan, self.progress)[0]
        access = RowAccess(lambda: self.source, self.scan, self.progress)
        return solver_for(request, problem.design).solve(replace(problem, request=request), access)

    def _changed(self, keywords: Mapping[str, Any]) -> Request:
        options = {"formula": self.posterior.request.formula, **self.posterior.request.keywords, **keywords}
        return Request.of(options.pop("formula"), options)
