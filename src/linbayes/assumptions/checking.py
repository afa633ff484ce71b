"""All the checks, in an order that gives one finding for one cause."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

import numpy as np

from linbayes.assumptions.bounds import pile
from linbayes.assumptions.curvature import bend
from linbayes.assumptions.dependence import related_rows
from linbayes.assumptions.dominance import dominant_row
from linbayes.assumptions.excerpt import Excerpt, excerpt_of
from linbayes.assumptions.residuals import Residuals, Trouble, main_slopes
from linbayes.assumptions.spread import skewed_errors, unequal_variance
from linbayes.core.errors import LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.parameters import COEFFICIENTS
from linbayes.core.threads import single_threaded_blas
from linbayes.core.wording import counted, figure, listed
from linbayes.posterior.assumptions import TROUBLES, Assumptions
from linbayes.posterior.protocol import Posterior
from linbayes.posterior.solver import Solver
from linbayes.request.keywords import DEFAULT_LEVEL
from linbayes.rows.source import RowSource
from linbayes.tables.batch import Scan


class Remedies(Protocol):
    def workable(self, remedy: Mapping[str, Any]) -> dict[str, Any] | None:
        """With whatever else must change for a solver to take it, or `None` if none would."""

    def fit(self, keywords: Mapping[str, Any]) -> Posterior: ...


_REVISING = ("dependent_rows", "serial_correlation", "unequal_variance")
_KNOWN_OPTIONS, _KNOWN_ERRORS = {*Solver.options, "robust", "cluster"}, ("normal", "t")
_MOST_COLUMNS, _FEWEST_SPARE = 200, 6
# A row is named beside a bend or unequal variance, which make such rows, only if it moves a slope by this many SDs.
_BEYOND_OTHER_CAUSES = 4.0
_GREAT_BEND, _NEARLY_ALL, _ROUNDING = 0.1, 0.95, 1e-20


def checked(posterior: Posterior, source: RowSource, scan: Scan, remedies: Remedies) -> Posterior:
    """The same posterior with what was found, and with the posterior under the first remedy for its intervals."""
    if reason := _unchecked(posterior):
        return posterior.with_assumptions(Assumptions(unchecked=reason))
    with single_threaded_blas(), np.errstate(all="ignore"):
        excerpt = excerpt_of(posterior, source, scan)
        residuals = Residuals.of(posterior, excerpt) if len(excerpt) > _FEWEST_SPARE else None
        if residuals is None or residuals.spare < _FEWEST_SPARE or not residuals.variance > 0:
            return posterior.with_assumptions(Assumptions(unchecked="too few rows are left to judge them by"))
        try:
            troubles = [
                each
                for each in _troubles(posterior, excerpt, residuals)
                if each and _is_open(each, posterior)
            ]
        except np.linalg.LinAlgError:
            return posterior.with_assumptions(Assumptions(unchecked="its columns are too nearly collinear"))
    findings, revised = [], None
    for trouble in troubles:
        revises = trouble.code in _REVISING and not revised
        words, remedy = trouble.words, trouble.remedy and remedies.workable(trouble.remedy)
        if remedy and (revises or trouble.code == "dominant_row"):
            try:
                mended = remedies.fit(remedy)
            except LinbayesError as error:
                words, remedy = f"{words} The usual remedy fails here. {error}", None
            else:
                if revises and (lost := posterior.data.rows - mended.data.rows):
                    words += f" The remedy leaves out {counted(lost, 'row')} with no value of that."
                if not revises or mended.data.rows >= _NEARLY_ALL * posterior.data.rows:
                    words += _consequence(posterior, mended, "Allowing for that" if revises else "Without it")
                    revised = mended if revises else revised
        findings.append(Finding(trouble.code, words, serious=True, remedy=remedy))
    looked_for = tuple(code for code in TROUBLES if _is_open(Trouble(code, "", None), posterior))
    sample = len(excerpt) if len(excerpt) < posterior.data.rows else None
    return posterior.with_assumptions(Assumptions(tuple(findings), looked_for, sample), revised)


def _unchecked(posterior: Posterior) -> str | None:
    request = posterior.request
    if request.counts:
        return "its rows stand for several each"
    known = set(request.given()) <= _KNOWN_OPTIONS and request.likelihood.name in _KNOWN_ERRORS
    if not known or not posterior.design.structure <= {"absorbed"}:
        return "the checks are not made for this kind of model"
    if len(posterior.design.columns) > _MOST_COLUMNS:
        return f"it has more than {counted(_MOST_COLUMNS, 'column')}"
    if posterior.likelihood.has_weights and any(each.code == "several_modes" for each in posterior.findings):
        return "its posterior has several modes, each with residuals of its own"
    factor = posterior.data.factor
    return (
        "the fit is perfect" if factor.r[-1, -1] ** 2 <= _ROUNDING * factor.centred_norms[-1] ** 2 else None
    )


def _troubles(posterior: Posterior, excerpt: Excerpt, residuals: Residuals) -> Iterator[Trouble | None]:
    """The one that matters most comes first. Each is sought with those that could mimic it taken out."""
    design, heavy_tails = posterior.design, posterior.likelihood.has_weights
    yield skewed_errors(excerpt) if heavy_tails else None
    piled = pile(excerpt, design)
    is_censored = bool(piled and "robust" not in (piled.remedy or ()))
    if row := None if heavy_tails else dominant_row(residuals, excerpt, posterior):
        excerpt = excerpt.without(row.place)
        residuals = Residuals.of(posterior, excerpt)
    # A bound bends the mean and narrows the spread near it.
    curve = None if piled else bend(residuals, excerpt, design)
    residuals = curve.straightened if curve else residuals
    related = unequal = None
    if residuals.variance > _ROUNDING * excerpt.fitted["observed"].var():
        related = related_rows(residuals, excerpt, design, in_series=not is_censored)
        unequal = None if piled else unequal_variance(residuals, excerpt)
    of_errors = [each for each in (related, unequal) if each]
    # The curve has taken up some of what related errors would show, hence the margin.
    is_bent = curve and curve.is_clear(max((1.5 * each.inflation for each in of_errors), default=1.0))
    if related and related.code == "dependent_rows":  # Clustering allows for unequal variance too.
        of_errors, piled = [related], piled if is_censored else None
    elif related and unequal and unequal.of_slopes > 1.3 * related.of_slopes:
        of_errors.reverse()
    found = [*filter(None, [piled]), *of_errors]
    if curve and is_bent:
        found.insert(0 if curve.share > _GREAT_BEND and not related else len(found), curve.trouble)
    if row and (row.shift > _BEYOND_OTHER_CAUSES or not (is_bent or of_errors)):
        found.append(row.trouble)
    yield from found


def _is_open(trouble: Trouble, posterior: Posterior) -> bool:
    """Whether the model is open to it: a remedy that is in use is not offered again."""
    request, heavy_tails = posterior.request, posterior.likelihood.has_weights
    if trouble.code == "unequal_variance" or trouble.remedy == {"robust": True}:
        return not (request.robust or request.cluster)
    closed = {
        "serial_correlation": request.cluster,
        "dominant_row": heavy_tails,
        "skewed_errors": not heavy_tails,
    }
    return not closed.get(trouble.code)


def _consequence(posterior: Posterior, mended: Posterior, opening: str) -> str:
    """For the slope that changes most, or first one that is no longer clear of 0."""
    before, after = ({row.name: row for row in each.estimates(DEFAULT_LEVEL)} for each in (posterior, mended))
    names = main_slopes(posterior) or list(posterior.parameters.names(*COEFFICIENTS))

    def change(name: str) -> tuple[bool, float]:
        old, new = before[name], after[name]
        moved = (abs(new.low - old.low) + abs(new.high - old.high)) / (old.high - old.low)
        return old.low * old.high > 0 > new.low * new.high and moved > 0.1, moved

    if unknown := [name for name in names if name in mended.without_spread]:
        return f" {opening}, the data cannot say how uncertain {listed(unknown)} {'are' if unknown[1:] else 'is'}."
    names = [
        name
        for name in names
        if name in after and all(0 < rows[name].high - rows[name].low < np.inf for rows in (before, after))
    ]
    if not names:
        return ""
    name = max(names, key=change)
    old, new = before[name], after[name]
    if change(name)[1] < 0.1:
        return " The slopes' intervals hardly change."
    spread = min(old.high - old.low, new.high - new.low)
    ends = [
        figure(round(end, 2 - int(np.floor(np.log10(spread)))), 8)
        for end in (new.low, new.high, old.low, old.high)
    ]
    return f" {opening}, {name} lies between {ends[0]} and {ends[1]}, not {ends[2]} and {ends[3]}."
