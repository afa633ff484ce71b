"""The checks of a model's assumptions, which may fit it again under a remedy."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from linbayes.assumptions.checking import checked
from linbayes.core.errors import LinbayesError
from linbayes.core.progress import Progress
from linbayes.engine.fitting import fit_table
from linbayes.posterior.protocol import Posterior
from linbayes.request.request import Request
from linbayes.rows.source import RowSource
from linbayes.solvers.catalogue import solver_for
from linbayes.tables.batch import Scan

# What a remedy may have to give up as well, the least first.
_PLAINER = {"errors": "normal", "robust": None, "noise_prior": None, "prior": "weak"}


def with_checks(posterior: Posterior, source: RowSource, scan: Scan, progress: Progress) -> Posterior:
    return checked(posterior, source, scan, _Remedies(posterior.request, source, scan, progress))


@dataclass(frozen=True)
class _Remedies:
    request: Request
    source: RowSource
    scan: Scan
    progress: Progress

    def workable(self, remedy: Mapping[str, Any]) -> dict[str, Any] | None:
        given = self.request.given()
        of_chains = dict.fromkeys(name for name in self.request.sampling.given() if name != "seed")
        plainer = [(name, value) for name, value in _PLAINER.items() if name in given]
        for count in range(len(plainer) + 1):
            for keywords in (
                {**remedy, **dict(plainer[:count]), **remedy},
                {**remedy, **dict(plainer[:count]), **of_chains, **remedy},
            ):
                with suppress(LinbayesError):
                    request = self._changed(keywords)
                    solver_for(request, self.source.design).check(request, self.source.design, None)
                    return keywords
        return None

    def fit(self, keywords: Mapping[str, Any]) -> Posterior:
        return fit_table(self._changed(keywords), self.source.table, self.scan, self.progress)[0]

    def _changed(self, keywords: Mapping[str, Any]) -> Request:
        options = {"formula": self.request.formula, **self.request.keywords, **keywords}
        return Request.of(options.pop("formula"), options)
