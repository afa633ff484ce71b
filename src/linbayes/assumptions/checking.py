"""All the checks, in an order that gives one finding for one cause."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from linbayes.assumptions.bounds import pile
from linbayes.assumptions.curvature import bend
from linbayes.assumptions.dependence import related_rows, scattered_rows
from linbayes.assumptions.dominance import dominant_extreme, dominant_row
from linbayes.assumptions.excerpt import Excerpt, Excerpts, is_sampled
from linbayes.assumptions.remedies import remedies_for
from linbayes.assumptions.residuals import Residuals, Trouble, main_slopes
from linbayes.assumptions.spread import skewed_errors, unequal_variance
from linbayes.core.errors import LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.parameters import COEFFICIENTS
from linbayes.core.threads import single_threaded_blas
from linbayes.core.wording import counted, listed
from linbayes.posterior.assumptions import TROUBLES, Assumptions, intervals_in_words
from linbayes.posterior.protocol import Posterior
from linbayes.request.keywords import DEFAULT_LEVEL
from linbayes.rows.source import RowSource
from linbayes.tables.batch import Batch, Scan


class Remedies(Protocol):
    def workable(self, remedy: Mapping[str, Any]) -> dict[str, Any] | None:
        """With whatever else must change for a solver to take it, or `None` if none would."""

    def fit(self, keywords: Mapping[str, Any]) -> Posterior: ...


_REVISING = ("dependent_rows", "serial_correlation", "unequal_variance")
_NO_CHANGE = " The slopes' intervals hardly change."
_MOST_COLUMNS, _FEWEST_SPARE = 200, 6
# A row is named beside a bend or unequal variance, which make such rows, only if it moves a slope by this many SDs.
_BEYOND_OTHER_CAUSES = 4.0
_GREAT_BEND, _NEARLY_ALL, _ROUNDING = 0.1, 0.95, 1e-20


def checked(
    posterior: Posterior, source: RowSource, extremes: Sequence[Batch], scan: Scan, remedies: Remedies
) -> Posterior:
    """The same posterior with what was found, and with the posterior under the first remedy for its intervals."""
    if reason := _unchecked(posterior):
        return posterior.with_assumptions(Assumptions(unchecked=reason))
    with single_threaded_blas(), np.errstate(all="ignore"):
        excerpts = Excerpts(posterior, source, scan)
        excerpt = excerpts.neighbours()
        try:
            residuals = Residuals.of(posterior, excerpt) if len(excerpt) > _FEWEST_SPARE else None
            if residuals is None or residuals.spare < _FEWEST_SPARE or not residuals.variance > 0:
                return posterior.with_assumptions(
                    Assumptions(unchecked="too few rows are left to judge them by")
                )
            troubles = list(_troubles(excerpts, excerpt, extremes, residuals))
        except np.linalg.LinAlgError:
            return posterior.with_assumptions(Assumptions(unchecked="its columns are too nearly collinear"))
    findings, revised = [], None
    for trouble in troubles:
        revises = trouble.code in _REVISING and not revised
        words, slope = trouble.words, None
        remedy = next(filter(None, map(remedies.workable, remedies_for(trouble, posterior))), None)
        if not remedy and trouble.code in _REVISING:
            words += " No option allows for that in this kind of model, so its intervals may be too narrow."
        if remedy and (revises or trouble.code == "dominant_row"):
            try:
                mended = remedies.fit(remedy)
            except LinbayesError as error:
                words, remedy = f"{words} The usual remedy fails here. {error}", None
            else:
                if revises and (lost := posterior.data.rows - mended.data.rows):
                    words += f" The remedy leaves out {counted(lost, 'row')} with no value of that."
                if not revises or mended.data.rows >= _NEARLY_ALL * posterior.data.rows:
                    slope, more = _consequence(
                        posterior, mended, "Allowing for that" if revises else "Without it"
                    )
                    if (
                        more == _NO_CHANGE
                        and trouble.code == "dependent_rows"
                        and "cluster" in remedy
                        and posterior.design.group_terms
                    ):
                        continue  # The groups' effects allow for all of it that matters.
                    # Only the revised intervals are kept, to be quoted at any level.
                    words += more if revises else more.replace(" lies ", " lies with 95% probability ")
                    slope, revised = (slope, mended) if revises else (None, revised)
        findings.append(Finding(trouble.code, words, slope, serious=True, remedy=remedy))
    looked_for = tuple(code for code in TROUBLES if code not in _closed(posterior))
    sample = len(excerpt) if is_sampled(posterior.data.rows, posterior.design) else None
    return posterior.with_assumptions(Assumptions(tuple(findings), looked_for, sample), revised)


def _unchecked(posterior: Posterior) -> str | None:
    if reason := posterior.withheld.get("residuals"):
        return reason
    if len(posterior.design.columns) > _MOST_COLUMNS:
        return f"it has more than {counted(_MOST_COLUMNS, 'column')}"
    if posterior.likelihood.has_weights and any(each.code == "several_modes" for each in posterior.findings):
        return "its posterior has several modes, each with residuals of its own"
    factor = posterior.data.factor
    return (
        "the fit is perfect" if factor.r[-1, -1] ** 2 <= _ROUNDING * factor.centred_norms[-1] ** 2 else None
    )


def _troubles(
    excerpts: Excerpts, excerpt: Excerpt, extremes: Sequence[Batch], residuals: Residuals
) -> Iterator[Trouble]:
    """The one that matters most comes first. Each is sought with those that could mimic it taken out."""
    posterior = excerpts.posterior
    design, closed, sampled = (
        posterior.design,
        _closed(posterior),
        is_sampled(excerpts.rows, posterior.design),
    )
    if "skewed_errors" not in closed and (skewed := skewed_errors(excerpt)):
        yield skewed
    piled = None if "piled_at_bound" in closed else pile(excerpt, posterior)
    is_censored = bool(piled and "robust" not in (piled.remedy or ()))
    # Files often hold the censored rows together.
    limits = posterior.request.censored_below, posterior.request.censored_above
    in_series = not is_censored and limits == (None, None) and "serial_correlation" not in closed
    if row := None if "dominant_row" in closed else dominant_row(residuals, excerpt, posterior):
        excerpt = excerpt.at(np.delete(np.arange(len(excerpt)), row.place))
        residuals = Residuals.of(posterior, excerpt)
    if sampled and "dominant_row" not in closed:  # A row that decides the sample need not decide the whole.
        row = dominant_extreme(excerpts.of(extremes), excerpt, posterior) if extremes else None
    # A bound bends the mean and narrows the spread near it.
    curve = None if piled else bend(residuals, excerpt, design)
    residuals = curve.straightened if curve else residuals
    related = unequal = None
    if residuals.variance > _ROUNDING * excerpt.fitted["observed"].var():
        related = related_rows(residuals, excerpt, design, in_series)
        related = related or (scattered_rows(excerpts, excerpt, design) if sampled else None)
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
    for each in found:
        if "unequal_variance" not in closed or each.remedy != {"robust": True}:
            yield each


def _closed(posterior: Posterior) -> frozenset[str]:
    """What is not looked for. Rows with counts have no order, and none stands alone."""
    return posterior.allows_for.union(
        ("serial_correlation", "dominant_row") if posterior.request.counts else ()
    )


def _consequence(posterior: Posterior, mended: Posterior, opening: str) -> tuple[str | None, str]:
    """The slope that changes most, or first one that is no longer clear of 0, and a sentence on it."""
    before, after = ({row.name: row for row in each.estimates(DEFAULT_LEVEL)} for each in (posterior, mended))
    names = posterior.unfolded(main_slopes(posterior) or posterior.parameters.names(*COEFFICIENTS))

    def change(name: str) -> tuple[bool, float]:
        old, new = before[name], after[name]
        moved = (abs(new.low - old.low) + abs(new.high - old.high)) / (old.high - old.low)
        return old.low * old.high > 0 > new.low * new.high and moved > 0.1, moved

    if unknown := [name for name in names if name in mended.without_spread]:
        return (
            None,
            f" {opening}, the data cannot say how uncertain {listed(unknown)} {'are' if unknown[1:] else 'is'}.",
        )
    names = [
        name
        for name in names
        if name in after and all(0 < rows[name].high - rows[name].low < np.inf for rows in (before, after))
    ]
    if not names:
        return None, ""
    name = max(names, key=change)
    old, new = before[name], after[name]
    if change(name)[1] < 0.1:
        return None, _NO_CHANGE
    return name, f" {opening}, {name} {intervals_in_words((new.low, new.high), (old.low, old.high))}"
