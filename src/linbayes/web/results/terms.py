"""Whether each term belongs: a joint test of chosen terms in this fit, and a Bayes factor for every term."""

import shlex
from pathlib import Path
from typing import Any

from htmltools import TagChild, TagList, tags

import linbayes as lb
from linbayes.api.keywords import AnovaOptions
from linbayes.api.toolkit import Progress, declared, listed
from linbayes.web import widgets as w
from linbayes.web.choices import OF_THE_DESIGN
from linbayes.web.results.lines import as_flags, as_keywords, shown
from linbayes.web.results.summary import without_warnings
from linbayes.web.visit import Visit


def panel(visit: Visit) -> TagChild:
    fit = visit.run.fit
    tested = tuple(term for term in visit.choices.several("tested") if term in fit.terms)
    python = f"print(fit.test({', '.join(map(repr, tested))}))"
    command = f"show fit.linbayes {as_flags({'test': tested})}"
    return TagList(
        w.row(w.some_of(visit.choices.but(tested=tested), "tested", fit.terms)),
        w.region("joint_test", shown, visit, python, command, _joint_test, fit, tested) if tested else None,
        tags.h2("A Bayes factor for each term"),
        w.region("terms", _bayes_factors, visit),
    )


def _joint_test(progress: Progress, fit: lb.Fit, terms: tuple[str, ...]) -> TagChild:
    return without_warnings(fit, fit.test(*terms).blocks())


def _bayes_factors(visit: Visit) -> TagChild:
    choices, formula, (file, *more_files) = visit.run.choices, visit.run.fit.formula, visit.run.files
    if not choices or more_files:
        return w.hint("These need all the rows in one file, opened in the Data step.")
    options = choices.but(standardize="").options(*OF_THE_DESIGN)
    if unfit := choices.in_words(name for name in options if name not in declared(AnovaOptions)):
        reason = f"These are for normal errors of equal variance, so not with {listed(unfit)}."
        return w.hint(f"{reason} Use the test above.")
    options["checks"] = False
    python = f"print(lb.anova({formula!r}, {file.name!r}, {as_keywords(options)}))"
    command = f"anova {shlex.join([f'./{file.name}', formula])} {as_flags(options)}"
    return shown(visit, python, command, _anova, formula, file, options)


def _anova(progress: Progress, formula: str, file: Path, options: dict[str, Any]) -> TagChild:
    return w.blocks(lb.anova(formula, file, progress=progress, **options).blocks())
