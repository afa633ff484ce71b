"""The posterior summary of a fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from linbayes.core.columns import by_column
from linbayes.core.errors import LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.parameters import COEFFICIENTS, SIGMA2
from linbayes.core.records import as_json
from linbayes.core.wording import listed, quoted, suggestion
from linbayes.language.names import resolve_name
from linbayes.model.coordinates import Coordinates
from linbayes.posterior.assumptions import at_level
from linbayes.posterior.estimates import REVISED_NOTE, Estimate, estimate_grids
from linbayes.posterior.protocol import Posterior
from linbayes.render.blocks import Block, Facts, Grid, Paragraph
from linbayes.render.numbers import percent
from linbayes.request.keywords import DEFAULT_LEVEL
from linbayes.results.derived import Derived, derive_all, derived_grids
from linbayes.results.footer import footer_facts, footer_notes, reference_levels, smooth_facts
from linbayes.results.output import Output
from linbayes.results.variance import SIGMA, RSquared, r_squared, sigma_estimate

_MOST_OF_A_KIND = 3
_EFFECTS = "slopes", "means", "contrasts"


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Output):
    """The posterior table. `summary["Age"]` is one row, with `.mean`, `.sd`, `.median`, `.low`, `.high` and so on."""

    posterior: Posterior
    level: float
    parameters: tuple[Estimate, ...]
    standardized: tuple[Estimate, ...]
    derived: tuple[Derived, ...]
    full: bool
    appended: Mapping[str, Output] = field(default_factory=dict)
    """Other results that print with it, by their keys in its JSON."""

    def __getitem__(self, name: str) -> Estimate:
        rows = {row.name: row for row in (*self.derived, *self.parameters)}
        if name == SIGMA and self.sigma:
            return self.sigma
        if name not in rows:
            raise LinbayesError(f"The summary has no row {quoted(name)}. {suggestion(str(name), rows)}")
        return rows[name]

    @cached_property
    def sigma(self) -> Estimate | None:
        """The row for the root of sigma2, if that is among the parameters."""
        rows = (row for row in self.parameters if row.name == SIGMA2.name)
        return next((sigma_estimate(self.posterior, row, self.level) for row in rows), None)

    @cached_property
    def _r_squared(self) -> tuple[list[RSquared], str | None]:
        return r_squared(self.posterior, self.level)

    @property
    def bayesian_r_squared(self) -> list[RSquared]:
        """Each kind that the model has, with `.kind`, `.median`, `.low` and `.high`."""
        return self._r_squared[0]

    def plus(self, **results: Output) -> "Summary":
        """The same with other results after its tables. The keywords are their keys in its JSON."""
        return replace(self, appended={**self.appended, **results})

    @property
    def _findings(self) -> list[Finding]:
        return [at_level(finding, self.parameters) for finding in self.posterior.findings]

    @property
    def gist(self) -> list[str]:
        """What the table says, in a few plain sentences."""
        return self.posterior.gist(self._listed(self.parameters), self.level)

    @property
    def keywords(self) -> dict[str, Any]:
        """Those of `Fit.summary` that give it, where they differ from their defaults."""
        given = {
            "derive": [row.typed for row in self.derived],
            "show": [row.name for row in self.parameters] * self._narrowed,
            "level": self.level != DEFAULT_LEVEL and self.level,
            "show_standardized": bool(self.standardized),
            "show_groups": "groups" in self.appended,
            "full": self.full,
        }
        return {name: value for name, value in given.items() if value}

    def blocks(self, footer: bool = False) -> Sequence[Block]:
        """The findings come last, where a terminal leaves them in view."""
        more = (block for result in self.appended.values() for block in result.blocks())
        more = (block for block in more if block not in self.posterior.findings)
        return [self.facts(), *self.tables(self.full, footer), *more, *self.finding_blocks()]

    def paper_blocks(self) -> Sequence[Block]:
        return self.blocks(footer=True)

    def facts(self) -> Facts:
        """What was fitted, to what, and how."""
        posterior, request = self.posterior, self.posterior.request
        priors = [f"{on}: {prior}" for on, prior in posterior.priors_in_words()]
        if request.standardize:
            centred = posterior.design.has_intercept
            how = "standardized" if centred else "scaled (not centred: there is no intercept)"
            priors.append(f"The coefficients' priors are on the {how} covariates.")
        sections = {
            "Model": [request.formula],
            "Data": [posterior.problem.rows_in_words(), *filter(None, [posterior.problem.provenance.note])],
            "Errors": [posterior.likelihood.in_words({})] * bool(request.errors),
            "Priors": priors,
            "Sampler": posterior.run.lines,
        }
        lines = [(label * (not i), text) for label, texts in sections.items() for i, text in enumerate(texts)]
        sample = posterior.assumptions.sample
        checks = [("Checks", f"on a sample of {sample:,} rows")] if sample else []
        lines += [*smooth_facts(posterior), *posterior.facts(), ("R²", self._explained())]
        return Facts(lines + checks)

    def _explained(self) -> str:
        """The Bayesian R², or else that of least squares if the model has one."""
        shares, reason = self._r_squared
        if shares:
            each = "; ".join(" ".join([share.kind, *share.cells()]).strip() for share in shares)
            return f"{each} (posterior median and {percent(self.level)} interval)"
        details, kinds = self.posterior.details(), {"r_squared": "", "within_r_squared": "within "}
        each = "; ".join(f"{kind}{details[key]:.3f}" for key, kind in kinds.items() if details.get(key))
        return f"{each} (least squares), with no interval: {reason}" if each else f"none: {reason}"

    def tables(self, full: bool, footer: bool = True) -> list[Grid]:
        """With `footer`, the table of estimates can stand without the facts and findings."""
        rows = list(self._listed(self.parameters))
        if self.sigma:
            rows.insert([row.name for row in rows].index(SIGMA2.name) + 1, self.sigma)
        grids = self.posterior.tables(rows, self.level, full)
        # The table of estimates is not the first in a model average.
        main = next((k for k, grid in enumerate(grids) if grid.headers[0] == "Parameter"), 0)
        notes = {"Reference levels": "; ".join(reference_levels(self.posterior, [row.name for row in rows]))}
        notes |= footer_notes(self.posterior) if footer else {}
        facts = footer_facts(self.posterior, self.bayesian_r_squared) if footer else {}
        own = (note for note in grids[main].notes if not (footer and note == REVISED_NOTE))
        grids[main] = replace(
            grids[main],
            footer=[[name, " ".join(cells)] for name, cells in facts.items() if cells],
            notes=[*own, *(f"{heading}: {text}." for heading, text in notes.items() if text)],
        )
        smooths = {smooth.term for smooth in self.posterior.design.smooths}
        folded = {label: names for label, names in self.posterior.folded.items() if label not in smooths}
        if folded and not (self._narrowed or self.full):
            terms = listed(f"{label} ({len(names):,} coefficients)" for label, names in folded.items())
            note = f"Also in the model: {terms}. The full summary lists them."
            grids[0] = replace(grids[0], notes=[note, *grids[0].notes])
        if self.standardized:
            title = "Coefficients of the standardized covariates"
            grids += estimate_grids(
                self._listed(self.standardized), self.level, full, title, marked=self.posterior.confounded
            )
        return grids + derived_grids(self.derived, self.level)

    def finding_blocks(self) -> list[Block]:
        """A passing verdict, and the findings. A long run of one kind is cut short."""
        verdict = self.posterior.verdict
        blocks: list[Block] = [Paragraph(verdict.message)] if verdict and verdict.converged else []
        for code, run in groupby(self._findings, lambda finding: finding.code):
            findings = list(run)
            if len(findings) > _MOST_OF_A_KIND + 1:
                others = listed(finding.parameter or "" for finding in findings[_MOST_OF_A_KIND:])
                likewise = Finding(code, f"Likewise {others}.", serious=findings[0].serious)
                findings[_MOST_OF_A_KIND:] = [likewise]
            blocks += findings
        return blocks

    def to_dict(self) -> dict[str, Any]:
        posterior, request, verdict = self.posterior, self.posterior.request, self.posterior.verdict
        of_run = "sampler", "chains", "iterations", "burn_in", "thin", "acceptance"
        smooths = [vars(each) | {"held_sd": each.held_sd or None} for each in posterior.smoothness]
        return {
            "formula": request.formula,
            **posterior.problem.rows_as_json(),
            "errors": str(posterior.likelihood),
            "priors": [{"on": on, "prior": prior} for on, prior in posterior.priors_in_words()],
            "standardize": request.standardize,
            **{key: getattr(posterior.run, key) for key in of_run},
            "seed": request.sampling.seed,
            "converged": verdict and verdict.converged,
            "verdict": verdict and verdict.message,
            "level": self.level,
            **posterior.details(),
            **({"smooths": smooths} if smooths else {}),
            "log_marginal_likelihood": posterior.log_marginal_likelihood,
            "bayesian_r_squared": [share._asdict() for share in self.bayesian_r_squared],
            "sigma": self.sigma and self.sigma.to_dict(),
            "parameters": [row.to_dict() for row in self.parameters],
            **({"standardized": [row.to_dict() for row in self.standardized]} if self.standardized else {}),
            "derived": [row.to_dict() for row in self.derived],
            "findings": as_json(self._findings),
            **{key: (own := result.to_dict()).get(key, own) for key, result in self.appended.items()},
        }

    def columns(self) -> Mapping[str, Any]:
        effects = (row for key in _EFFECTS for row in getattr(self.appended.get(key), "rows", ()))
        return by_column([row.to_dict() for row in (*self.parameters, *self.derived, *effects)])

    @property
    def _narrowed(self) -> bool:
        return len(self.parameters) < len(self.posterior.names)

    def _listed(self, rows: Sequence[Estimate]) -> Sequence[Estimate]:
        """Long terms are left out of what is printed, unless they were asked for."""
        names = set(self.posterior.unfolded([row.name for row in rows]))
        return [row for row in rows if self._narrowed or self.full or row.name in names]


def summarize(
    posterior: Posterior,
    level: float,
    expressions: Sequence[str] | Mapping[str, str],
    show: Sequence[str],
    standardized: bool,
    full: bool,
) -> Summary:
    """Summarise the parameters in `show`, or all of them, and the derived quantities."""
    shown = set(chosen_names(posterior, show))
    return Summary(
        posterior,
        level,
        tuple(row for row in revised_estimates(posterior, level) if row.name in shown),
        tuple(row for row in _standardized(posterior, level) if row.name in shown) if standardized else (),
        derive_all(posterior, expressions, level),
        full,
    )


def chosen_names(posterior: Posterior, show: Sequence[str]) -> list[str]:
    """The parameters that `show` names, in the model's order. A term stands for all its columns."""
    if not show:
        return list(posterior.names)
    design = posterior.design
    own = {column: posterior.names_for(column) for column in design.columns}
    known = own | {
        label: [name for column in term.columns for name in own[design.columns[column]]]
        for term in design.terms
        for label in (*term.spellings, term.label)
    }
    known |= {name: [name] for name in posterior.names}
    known |= {SIGMA: [SIGMA2.name]} if SIGMA2.name in known else {}
    wanted: set[str] = set()
    for typed in show:
        if (name := resolve_name(typed, list(known))) is None:
            raise LinbayesError(f"There is no parameter {quoted(typed)}. {suggestion(typed, known)}")
        if set(known[name]).isdisjoint(posterior.names):
            raise LinbayesError(f"{quoted(name)} has no estimate: it was left out of the model as aliased.")
        wanted.update(known[name])
    return [name for name in posterior.names if name in wanted]


def listed_names(posterior: Posterior, show: Sequence[str]) -> list[str]:
    """The same, but by default without the coefficients of long terms."""
    return chosen_names(posterior, show) if show else posterior.unfolded(posterior.names)


def revised_estimates(posterior: Posterior, level: float) -> list[Estimate]:
    rows = posterior.estimates(level)
    if not (revised := posterior.revised):
        return rows
    coefficients = set(revised.parameters.names(*COEFFICIENTS))
    others = {row.name: row for row in revised.estimates(level) if row.name in coefficients}
    return [row.revised_to(others[row.name]) if row.name in others else row for row in rows]


def _standardized(posterior: Posterior, level: float) -> list[Estimate]:
    posterior.require("standardized", "There are no standardized coefficients")
    parameters, moments = posterior.parameters, posterior.data.moments
    names = parameters.names(*COEFFICIENTS)
    columns = np.array([parameters.by_name[name].column for name in names], dtype=int)
    means, sds = moments.mean[columns], moments.sd[columns]
    coordinates = Coordinates.standard(means, sds, posterior.design.has_intercept)
    weights = coordinates.from_original(np.eye(len(parameters))[parameters.places(names)])
    return posterior.combinations(names, weights, level)
