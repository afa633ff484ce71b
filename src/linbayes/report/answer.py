"""The first section of the report: the size of each effect in a sentence, and its plot."""

from dataclasses import replace

import numpy as np

from linbayes.core.errors import LinbayesError
from linbayes.plots.catalogue import Subject, available, draw
from linbayes.render.blocks import Block, Paragraph
from linbayes.report.page import Picture, Section
from linbayes.results.covariates import columns_by_term
from linbayes.results.effect_question import Question
from linbayes.results.effects import Effects
from linbayes.results.summary import Summary, chosen_names

_MOST_SENTENCES, _MOST_PLOTS, _MOST_LEVELS = 15, 6, 15
_HALF_PAGE = 4.9
_CAUTION = "These compare rows that are alike in the model's other variables. They need not be causes."


def answer(summary: Summary, subject: Subject) -> Section:
    """The effects that the summary carries, or else every variable's average slope. Of many, the clearest."""
    posterior = summary.posterior
    asked = [result for result in summary.appended.values() if isinstance(result, Effects)]
    try:
        results = asked or [
            Question(posterior, subject.access, subject.level, "slopes", among=_shown(subject)).answer()
        ]
    except LinbayesError as error:
        return Section(
            "Effects", [Paragraph(f"No effects are given. {error}")] * bool(posterior.design.covariates)
        )
    said = [pair for result in results for pair in zip(result.rows, result.gist, strict=True)]
    clarity = np.nan_to_num([abs(row.median) / (np.ptp(row.interval) or np.inf) for row, _ in said])
    clearest = np.argsort(-clarity, kind="stable")[:_MOST_SENTENCES]
    blocks: list[Block] = [*filter(None, [posterior.verdict and posterior.verdict.finding])]
    blocks += [Paragraph(said[place][1]) for place in sorted(clearest)]
    caution = (
        f"Those are the {len(clearest)} clearest of {len(said):,}. " * (len(clearest) < len(said)) + _CAUTION
    )
    caution += " Read the warnings under Findings too." * any(
        finding.serious for finding in posterior.findings
    )
    blocks.append(Paragraph(caution))
    blocks += [block for result in asked for block in result.blocks() if block not in posterior.findings]
    pictures = [Picture.of(result.title, result.plot()) for result in asked]
    if "effect" in available(posterior, bool(subject.access.open)):
        names = dict.fromkeys(name for place in clearest for name in said[place][0].variables)
        for name in list(names)[:_MOST_PLOTS]:
            try:
                figure = draw("effect", replace(subject, variable=name))
            except LinbayesError as error:
                blocks.append(Paragraph(f"There is no plot of {name}. {error}"))
            else:
                pictures.append(replace(Picture.of(f"Effect of {name}", figure), width=_HALF_PAGE))
    return Section("Effects", blocks, pictures)


def _shown(subject: Subject) -> set[str]:
    """The variables in the terms that are shown, without factors of many levels."""
    posterior, design = subject.posterior, subject.posterior.design
    chosen = set(chosen_names(posterior, subject.show))
    return {
        name
        for term, names in zip(design.terms, columns_by_term(design), strict=False)
        if any(chosen.intersection(posterior.names_for(design.columns[column])) for column in term.columns)
        for name in names
    } - {each.name for each in design.covariates if len(each.levels or ()) > _MOST_LEVELS}
