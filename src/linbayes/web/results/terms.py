"""Whether each term belongs: a joint test of chosen terms in this fit, and a Bayes factor for every term."""

import shlex
from collections.abc import Iterator
from typing import Any

from htmltools import TagChild, TagList, tags

import linbayes as lb
from linbayes.api.keywords import AnovaOptions
from linbayes.api.toolkit import Progress, declared, listed
from linbayes.web import widgets as w
from linbayes.web.analysis import Run
from linbayes.web.choices import OF_THE_DESIGN
from linbayes.web.results.lines import Lines, as_flags, as_keywords
from linbayes.web.results.summary import without_warnings
from linbayes.web.visit import Visit


def _tested(visit: Visit) -> tuple[str, ...]:
    return tuple(term for term in visit.choices.several("tested") if term in visit.run.fit.terms)


def panel(visit: Visit) -> TagChild:
    run, tested = visit.run, _tested(visit)
    return TagList(
        w.row(w.some_of(visit.choices.but(tested=tested), "tested", run.fit.terms)),
        w.region("joint_test", visit.need, _joint_test, run.fit, tested) if tested else None,
        tags.h2("A Bayes factor for each term"),
        w.region("terms", visit.need, _bayes_factors, run),
    )


def _joint_test(progress: Progress, fit: lb.Fit, terms: tuple[str, ...]) -> TagChild:
    return without_warnings(fit, fit.test(*terms).blocks())


def _options(run: Run) -> dict[str, Any] | None:
    """The keywords of `anova`, if it can take the fit's model."""
    if not run.choices or len(run.files) > 1:
        return None
    options = run.choices.but(standardize="").options(*OF_THE_DESIGN)
    return options if options.keys() <= declared(AnovaOptions).keys() else None


def _bayes_factors(progress: Progress, run: Run) -> TagChild:
    if not run.choices or len(run.files) > 1:
        return w.hint("These need all the rows in one file, opened in the Data step.")
    if (options := _options(run)) is None:
        others = run.choices.in_words(
            name for name in run.choices.options("Model", "Rows") if name not in declared(AnovaOptions)
        )
        return w.hint(
            f"These are for normal errors of equal variance, so not with {listed(others)}. Use the test above."
        )
    found = lb.anova(run.fit.formula, run.choices.file, checks=False, progress=progress, **options)
    return w.blocks(found.blocks())


def repeating(visit: Visit) -> Iterator[Lines]:
    run = visit.run
    if tested := _tested(visit):
        visit.need(_joint_test, run.fit, tested)
        yield Lines(
            f"print(fit.test({', '.join(map(repr, tested))}))",
            f"show fit.linbayes {as_flags({'test': tested})}",
        )
    if (options := _options(run)) is not None:
        visit.need(_bayes_factors, run)
        formula, file, options = run.fit.formula, run.files[0].name, options | {"checks": False}
        command = f"anova {shlex.join([f'./{file}', formula])} {as_flags(options)}"
        yield Lines(f"print(lb.anova({formula!r}, {file!r}, {as_keywords(options)}))", command)
