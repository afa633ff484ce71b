"""The first section of the report: the size of each effect in a sentence, and its plot."""

from dataclasses import replace

import numpy as np

from linbayes.core.errors import LinbayesError
from linbayes.plots.catalogue import Subject, available, draw
from linbayes.posterior.estimates import Estimate
from linbayes.render.blocks import Block, Paragraph
from linbayes.report.page import Picture, Section
from linbayes.results.covariates import columns_by_term
from linbayes.results.effect_question import Question
from linbayes.results.effects import Effects
from linbayes.results.summary import Summary

_MOST_SENTENCES, _MOST_PLOTS, _MOST_LEVELS = 15, 6, 15
_HALF_PAGE = 4.9
_CAUTION = "These compare rows that are alike in the model's other variables. They need not be causes."


def answer(summary: Summary, subject: Subject) -> Section:
    """The effects that the summary carries, or else every variable's average slope. Of many, the clearest."""
    posterior = summary.posterior
    asked = [result for result in summary.appended.values() if isinstance(result, Effects)]
    results, names, notes = list(asked), [] if asked else _clearest_variables(summary), set[str]()
    # Without the rows some slopes can be given and others not, so each is asked for alone.
    for among in filter(None, [names]) if subject.access.open else ([name] for name in names):
        try:
            results.append(Question(posterior, subject.access, subject.level, "slopes", among=among).answer())
        except LinbayesError as error:
            notes.add(f"{'Some' if len(among) < len(names) else 'The'} slopes are not given. {error}")
    if not asked:
        notes |= {f.message for result in results for f in result.findings if f.code == "not_estimable"}
    said = [pair for result in results for pair in zip(result.rows, result.gist, strict=True)]
    clearest = sorted(range(len(said)), key=lambda place: -_clarity(said[place][0]))[:_MOST_SENTENCES]
    failure = posterior.verdict.finding if posterior.verdict else None
    blocks: list[Block] = [failure] if failure else []
    blocks += [Paragraph(said[place][1]) for place in sorted(clearest)]
    is_cut = len(said) > len(clearest) or (not asked and len(posterior.design.covariates) > _MOST_SENTENCES)
    caution = "Only the clearest effects are given. " * is_cut + _CAUTION
    caution += " Read the warnings under Findings too." * any(f.serious for f in posterior.findings)
    blocks += map(Paragraph, [*[caution] * bool(said), *sorted(notes)])
    blocks += [block for result in asked for block in result.blocks() if block not in posterior.findings]
    pictures = [Picture.of(result.title, result.plot()) for result in asked]
    if "effect" in available(posterior, bool(subject.access.open)):
        spoken_of = (name for place in clearest for name in said[place][0].variables)
        for name in list(dict.fromkeys([*spoken_of, *names]))[:_MOST_PLOTS]:
            try:
                figure = draw("effect", replace(subject, variable=name))
            except LinbayesError as error:
                blocks.append(Paragraph(f"There is no plot of {name}. {error}"))
            else:
                pictures.append(replace(Picture.of(f"Effect of {name}", figure), width=_HALF_PAGE))
    return Section("Effects", blocks, pictures)


def _clarity(row: Estimate) -> float:
    """How far a row lies from 0, in widths of its interval."""
    return float(np.nan_to_num(abs(row.median) / (np.ptp(row.interval) or np.inf)))


def _clearest_variables(summary: Summary) -> list[str]:
    """Of those whose coefficients the summary has, without factors of many levels."""
    posterior, design = summary.posterior, summary.posterior.design
    rows, best = {row.name: row for row in summary.parameters}, dict[str, float]()
    for term, names in zip(design.terms, columns_by_term(design), strict=False):
        own = [name for column in term.columns for name in posterior.names_for(design.columns[column])]
        if shown := [_clarity(rows[name]) for name in own if name in rows]:
            best |= {name: max(best.get(name, 0.0), *shown) for name in names}
    short = [c.name for c in design.covariates if c.name in best and len(c.levels or ()) <= _MOST_LEVELS]
    return sorted(short, key=lambda name: -best[name])[:_MOST_SENTENCES]
