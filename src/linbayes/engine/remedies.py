"""Fitting a model again under a remedy."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from linbayes.core.errors import LinbayesError
from linbayes.core.parameters import SIGMA2
from linbayes.core.priors import OTHERS
from linbayes.core.progress import Progress
from linbayes.design.learn import learn_design
from linbayes.engine.fitting import fit_rows
from linbayes.model.assignment import assign_priors
from linbayes.posterior.protocol import Posterior
from linbayes.request.request import Request
from linbayes.rows.access import RowAccess
from linbayes.rows.source import RowSource
from linbayes.solvers.catalogue import solver_for
from linbayes.tables.batch import Scan

# What a remedy may have to give up as well, the least first.
_PLAINER = dict[str, Any](errors="normal") | dict.fromkeys(
    ("robust", "sigma_by", "group_prior", "correlation_prior", "noise_prior")
)
_MOST_HELD_VALUES = 8_000_000
_GROUPS_OR_SMOOTHS = re.compile(r"\||\bs\(")


@dataclass(frozen=True)
class Remedies:
    posterior: Posterior
    source: RowSource
    scan: Scan
    progress: Progress
    _learned: dict[str, RowSource] = field(default_factory=dict)

    def workable(self, remedy: Mapping[str, Any]) -> dict[str, Any] | None:
        """With whatever else must change for a solver to take it, or `None` if none would."""
        priors = self.posterior.request.prior
        if "formula" in remedy and any(isinstance(v, tuple) for _, p in priors for v in vars(p).values()):
            remedy = {**remedy, "prior": "weak"}  # A vector has no place for another coefficient.
        # Learning a design may take a pass over the rows, and most new terms change neither solver nor priors.
        is_new_model = "formula" in remedy and (
            _GROUPS_OR_SMOOTHS.search(self.source.design.formula + remedy["formula"])
            or any(on != OTHERS for on, _ in priors)
        )
        if remedy.keys() <= {"formula", "subset"} and not is_new_model:
            return dict(remedy)
        for keywords in self._with_less(remedy):
            with suppress(LinbayesError):
                request = self._changed(keywords)
                design = (self._rows(keywords) if is_new_model else self.source).design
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

    def is_too_large(self, keywords: Mapping[str, Any]) -> bool:
        """Whether a fit that nobody asked for would have to hold many rows, as a series or another group term may."""
        data, holds = self.posterior.data, keywords.get("errors") not in (None, "normal")
        holds |= "formula" in keywords and "cluster" not in keywords
        return holds and data.rows * (len(data.factor.shift) + 10) > _MOST_HELD_VALUES

    def fit(self, keywords: Mapping[str, Any]) -> Posterior:
        """Robust intervals for a plain fit start from its design and its summary of the rows."""
        request, problem = self._changed(keywords), self.posterior.problem
        if keywords != {"robust": True}:
            return fit_rows(request, self._rows(keywords), self.scan, self.progress)
        access = RowAccess(lambda: self.source, self.scan, self.progress)
        return solver_for(request, problem.design).solve(replace(problem, request=request), access)

    def around_estimate(self, remedy: Mapping[str, Any]) -> Posterior | None:
        """The remedy's clusters around the model's own estimate, if that is exact and has one random intercept."""
        posterior, design = self.posterior, self.source.design
        is_simple = [term.columns for term in design.group_terms] == [("Intercept",)] and not design.smooths
        if not is_simple or posterior.verdict or SIGMA2.name not in posterior.names or design.absorbed:
            return None
        grouping, keywords = design.group_terms[0].grouping, self.workable(remedy)
        if not keywords or grouping not in (rows := self._rows(keywords)).design.clusters:
            return None
        from linbayes.solvers.robust.generalised import GeneralisedSolver

        medians = dict(zip(posterior.names, posterior.quantiles(np.array([0.5]))[:, 0], strict=True))
        ratio = medians[f"sd(Intercept | {grouping})"] ** 2 / medians[SIGMA2.name]
        solver = GeneralisedSolver(grouping, posterior.data.blocks[grouping], ratio)  # type: ignore[attr-defined]
        clustered = fit_rows(self._changed(keywords), rows, self.scan, self.progress, solver)
        return clustered if clustered.data.rows == posterior.data.rows else None

    def _rows(self, keywords: Mapping[str, Any]) -> RowSource:
        if (key := repr(keywords)) not in self._learned:
            design, columns = learn_design(self._changed(keywords), self.source.table, self.scan)
            self._learned[key] = RowSource(design, self.source.table, columns)
        return self._learned[key]

    def _changed(self, keywords: Mapping[str, Any]) -> Request:
        options = {"formula": self.posterior.request.formula, **self.posterior.request.keywords, **keywords}
        return Request.of(options.pop("formula"), options)
