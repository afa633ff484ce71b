"""Step 5: the warnings, and under them the tabs of results."""

from types import ModuleType

from htmltools import Tag, TagChild, TagList, tags

from linbayes import Finding, LinbayesError
from linbayes.web import widgets as w
from linbayes.web.choices import OF_THE_FIT
from linbayes.web.results import (
    checks,
    comparison,
    derived,
    diagnostics,
    effects,
    groups,
    plots,
    predictions,
    prior_scale,
    summary,
    terms,
    update,
)
from linbayes.web.steps.prior_grid import unused
from linbayes.web.visit import Visit, action, fit_run

TABS: dict[str, ModuleType] = {
    "Summary": summary,
    "Effects": effects,
    "Groups": groups,
    "Terms": terms,
    "Plots": plots,
    "Diagnostics": diagnostics,
    "Derived": derived,
    "Checks": checks,
    "Prior scale": prior_scale,
    "Predict": predictions,
    "Compare": comparison,
    "Update": update,
}


@action
def remedy(visit: Visit, number: str, code: str) -> None:
    """Set the boxes as a finding advises, and fit again."""
    run = visit.run
    if str(run.number) != number or visit.analysis.is_stale:
        raise LinbayesError("That advice was for earlier choices. Press Go! first.")
    keywords = next(finding.remedy for finding in run.fit.findings if finding.code == code and finding.remedy)
    visit.analysis.choices = visit.choices.with_keywords(keywords).but(tab="Summary")
    visit.start(fit_run, visit.choices.only(*OF_THE_FIT), visit.analysis.seen, run)


def panel(visit: Visit) -> TagChild:
    if not visit.analysis.runs:
        return no_results(visit)
    titles = [title for title in TABS if title != "Groups" or "groups" in visit.run.fit.offers]
    tab = visit.choices.among("tab", titles)
    visit.set(tab=tab)
    visit.run.shown[tab] = []
    heading = tags.div(
        tags.code(visit.run.fit.formula), w.box(visit.choices, "level"), class_="heading fitted"
    )
    content = w.region(f"{tab.replace(' ', '_')}_tab", TABS[tab].panel, visit)
    dimmed = "true" if visit.is_fitting else None
    return TagList(
        warnings(visit),
        w.card("", heading, w.tabs("tab", titles, tab), content, class_="results", data_dimmed=dimmed),
    )


def no_results(visit: Visit) -> TagChild:
    words = tags.p("There are no results yet. Press Go! to fit the model.")
    return None if visit.is_fitting else w.card("", words)


def warnings(visit: Visit) -> Tag:
    """All that puts the results in doubt. It stands above every tab, and above the downloads."""
    run, is_stale = visit.run, visit.analysis.is_stale

    def warning(finding: Finding) -> Tag:
        name = f"Refit for {finding.code.replace('_', ' ')}"
        button = w.button("Refit this way", remedy, run.number, finding.code, aria_label=name)
        can_refit = finding.remedy and not (run.statements or is_stale)
        return tags.div(w.blocks([finding]), button if can_refit else None, class_="warning")

    def serious() -> TagChild:
        return TagList(*map(warning, visit.need(summary.warnings_of, run, summary.level_of(visit))))

    advice = " Your choices have changed since these results were made. Press Go! to renew them."
    stale = tags.p(tags.strong("Stale."), advice, class_="stale", id="stale")
    return tags.div(
        stale if is_stale and not visit.is_fitting else None,
        unused(run.unused),
        w.region("warnings", serious),
        id="doubts",
    )
