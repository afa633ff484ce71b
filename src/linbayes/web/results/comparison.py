"""A comparison of the models fitted so far. Those that cannot be ranked with the others are set aside."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from htmltools import TagChild, TagList, tags

import linbayes as lb
from linbayes.api.toolkit import Block, Facts, Grid, Progress
from linbayes.web import widgets as w
from linbayes.web.analysis import MOST_RUNS, Run
from linbayes.web.choices import Choices
from linbayes.web.results.lines import shown
from linbayes.web.visit import Visit, action

_MODEL_NUMBERS = re.compile(r"\b[Mm]odels? \d+(?:(?:, | and )\d+)*")


@action
def compare(visit: Visit, number: str, on: str) -> None:
    for run in visit.analysis.runs:
        run.compared = bool(on) if str(run.number) == number else run.compared


def ticked(visit: Visit) -> list[Run]:
    return [run for run in visit.analysis.runs if run.compared]


def panel(visit: Visit) -> TagChild:
    runs = visit.analysis.runs
    if len(runs) < 2:
        return tags.p(
            f"Change the model or its priors and press Go! again. The last {MOST_RUNS} fits are compared here."
        )
    settings = [
        (run.choices or Choices()).but(formula="").in_words()
        + [f"With {file.name}" for file in run.files[1:]]
        for run in runs
    ]
    shared = [each for each in settings[0] if all(each in others for others in settings)]

    def tick(run: Run, own: list[str]) -> TagChild:
        label = "; ".join(
            [f"Model {run.number}: {run.fit.formula}", *(each for each in own if each not in shared)]
        )
        return w.tick(label, run.compared, w.edit(compare, run.number))

    return TagList(
        tags.fieldset(tags.legend("Models to compare"), *map(tick, runs, settings), id="compared"),
        w.hint(f"All with {'; '.join(shared)}.") if shared else None,
        w.region("comparison", _ranked, visit) if len(ticked(visit)) > 1 else w.hint("Tick two or more."),
    )


def _ranked(visit: Visit) -> TagChild:
    runs, content = visit.need(_ranking, ticked(visit))
    fits = "".join(f"{run.python}\nmodel_{run.number} = fit\n" for run in runs)
    python = f"{fits}print(lb.compare({', '.join(f'model_{run.number}' for run in runs)}))"
    return shown(visit, python, "", _ranking, ticked(visit))[1] if len(runs) > 1 else content


def _ranking(progress: Progress, runs: list[Run]) -> tuple[list[Run], TagChild]:
    """The largest set that can be ranked, and the latest such, with its tables and why each other is left out."""

    def compared(some: Sequence[Run]) -> list[Block]:
        return [
            _renumbered(block, some)
            for block in lb.compare(*(run.fit for run in some), progress=progress).blocks()
        ]

    def obstacle(*pair: Run) -> str:
        try:
            compared(pair)
        except lb.LinbayesError as error:
            return _with_numbers(str(error), pair)
        return ""

    with suppress(lb.LinbayesError):
        return runs, w.blocks(compared(runs))
    sets: list[list[Run]] = []
    for run in reversed(runs):
        if (alike := next((each for each in sets if not obstacle(each[0], run)), None)) is None:
            sets.append(alike := [])
        alike.insert(0, run)
    ranked = max(sets, key=lambda each: (len(each), len(each) > 1 or not obstacle(*each, *each)))
    reasons = {
        run.number: obstacle(run, run) or obstacle(ranked[-1], run) for run in runs if run not in ranked
    }
    notes = [
        lb.Finding("set_aside", f"Model {number} is set aside. {why}") for number, why in reasons.items()
    ]
    return ranked, w.blocks([*notes, *(compared(ranked) if len(ranked) > 1 else ())])


def _with_numbers(text: str, runs: Sequence[Run]) -> str:
    """The library numbers models from 1 in the order given, and the page by when they were fitted."""
    return _MODEL_NUMBERS.sub(
        lambda found: re.sub(r"\d+", lambda n: str(runs[int(n[0]) - 1].number), found[0]), text
    )


def _renumbered(block: Block, runs: Sequence[Run]) -> Block:
    if isinstance(block, Facts):
        return Facts([line for line in block.lines if not line[0].startswith(("Model", "All with"))])
    if isinstance(block, Grid):
        return replace(
            block, rows=[[_with_numbers(f"Model {first}", runs), *rest] for first, *rest in block.rows]
        )
    return (
        replace(block, message=_with_numbers(block.message, runs)) if isinstance(block, lb.Finding) else block
    )
