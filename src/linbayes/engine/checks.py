"""A fit with the checks of its assumptions, and what each trouble means for its intervals."""

from dataclasses import replace

import numpy as np

from linbayes.assumptions.checking import examine
from linbayes.assumptions.excerpt import is_sampled
from linbayes.assumptions.remedies import is_within_effects, remedies_for
from linbayes.assumptions.residuals import MATTERS, Trouble, main_slopes
from linbayes.core.errors import LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.parameters import COEFFICIENTS
from linbayes.core.progress import Progress
from linbayes.core.wording import counted, figure, listed
from linbayes.design.learn import learn_design
from linbayes.engine.fitting import fit_rows
from linbayes.engine.remedies import Remedies
from linbayes.posterior.assumptions import intervals_in_words
from linbayes.posterior.protocol import Posterior
from linbayes.request.keywords import DEFAULT_LEVEL
from linbayes.request.request import Request
from linbayes.rows.source import RowSource
from linbayes.tables.batch import Scan, Table

_REVISING = ("dependent_rows", "serial_correlation", "unequal_variance")
_NO_CHANGE = " The slopes' intervals hardly change."
_NO_REMEDY = " No option allows for that in this kind of model, so its intervals may be too narrow."
_NOT_TRIED = " With so many rows the remedy takes much memory, so it was not tried."
_NEARLY_ALL = 0.95
# Of both ends of an interval together, as a share of its width.
_SMALL_MOVE, _SMALL_MOVE_BY_A_ROW = MATTERS - 1, 0.35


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
    """The same posterior with what was found, and with revised intervals for the first trouble with the errors."""
    assumptions, troubles = examine(posterior, source, scan)
    remedies = Remedies(posterior, replace(source, extremes=None), scan, progress)
    findings, revised = [], None
    for trouble in troubles:
        finding, mended = _finding(trouble, posterior, remedies, trouble.code in _REVISING and not revised)
        findings += [finding] if finding else []
        revised = revised or mended
    return posterior.with_assumptions(replace(assumptions, findings=tuple(findings)), revised)


def _finding(
    trouble: Trouble, posterior: Posterior, remedies: Remedies, revises: bool
) -> tuple[Finding | None, Posterior | None]:
    """With the posterior that gives the revised intervals, if it `revises` and there is one."""
    choices = remedies_for(trouble, posterior)
    remedy = next(filter(None, map(remedies.workable, choices)), None)

    def saying(words: str, slope: str | None = None) -> Finding:
        return Finding(trouble.code, trouble.words + words, slope, serious=True, remedy=remedy)

    if not remedy:
        return saying(_NO_REMEDY if trouble.code in _REVISING else ""), None
    if not revises and trouble.code != "dominant_row":
        return saying(""), None
    try:
        own = remedies.around_estimate(choices[-1]) if "cluster" in choices[-1] else None
        if not own and remedies.is_too_large(remedy):
            widening = (
                f" A slope's interval may need to be {figure(trouble.of_slopes**0.5, 2)} times as wide."
            )
            return saying(widening * (trouble.of_slopes > MATTERS**2) + _NOT_TRIED), None
        mended = own or remedies.fit(remedy)
    except LinbayesError as error:
        return replace(saying(f" The usual remedy fails here. {error}"), remedy=None), None
    slope, words = _consequence(posterior, mended, revises)
    if words == _NO_CHANGE and (not revises or is_within_effects(trouble, posterior.design)):
        return None, None  # A penalty restrains the row, or the groups' effects allow for all that matters.
    if not revises:
        return saying(words.replace(" lies ", " lies with 95% probability ")), None
    lost = posterior.data.rows - mended.data.rows
    loss = f" The remedy leaves out {counted(lost, 'row')} with no value of that." if lost else ""
    is_comparable = mended.data.rows >= _NEARLY_ALL * posterior.data.rows
    return (saying(loss + words, slope), mended) if is_comparable else (saying(loss), None)


def _consequence(posterior: Posterior, mended: Posterior, revises: bool) -> tuple[str | None, str]:
    """The slope that changes most, or first one that is no longer clear of 0, and a sentence on it."""
    opening, least = ("Allowing for that", _SMALL_MOVE) if revises else ("Without it", _SMALL_MOVE_BY_A_ROW)
    names = posterior.unfolded(main_slopes(posterior) or posterior.parameters.names(*COEFFICIENTS))
    if unknown := [name for name in names if name in mended.without_spread]:
        verb = "are" if unknown[1:] else "is"
        return None, f" {opening}, the data cannot say how uncertain {listed(unknown)} {verb}."
    before, after = _intervals(posterior), _intervals(mended)

    def change(name: str) -> tuple[bool, float]:
        (low, high), (new_low, new_high) = before[name], after[name]
        moved = (abs(new_low - low) + abs(new_high - high)) / (high - low)
        return low * high > 0 > new_low * new_high and moved > least, moved

    name = max((name for name in names if name in before and name in after), key=change, default=None)
    if name is None:
        return None, ""
    if change(name)[1] < least:
        return None, _NO_CHANGE
    return name, f" {opening}, {name} {intervals_in_words(after[name], before[name])}"


def _intervals(posterior: Posterior) -> dict[str, tuple[float, float]]:
    """At the default level, for the parameters that have one."""
    ends = posterior.quantiles(0.5 + np.array([-0.5, 0.5]) * DEFAULT_LEVEL).tolist()
    pairs = zip(posterior.names, ends, strict=True)
    return {name: (low, high) for name, (low, high) in pairs if 0 < high - low < np.inf}
