"""Step 6: the files to take away, and the lines that repeat the run."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from htmltools import Tag, TagChild, TagList, tags

import linbayes as lb
from linbayes.api.example import EXAMPLE_FILE
from linbayes.api.results import Summary
from linbayes.api.toolkit import Progress, listed
from linbayes.web import widgets as w
from linbayes.web.results import comparison, derived, effects, predictions
from linbayes.web.results.summary import level_of, summary_options
from linbayes.web.steps.results import TABS, no_results, warnings
from linbayes.web.tasks import Task
from linbayes.web.visit import Visit, action


def _on_screen(visit: Visit) -> tuple[Any, ...]:
    """The arguments of `_summary` that give all that the tabs have shown."""
    fit, opened = visit.run.fit, visit.run.shown
    options = summary_options(visit) | {"show_groups": "Groups" in opened}
    return fit, options, derived.typed(visit), effects.question(visit) if "Effects" in opened else None


def _summary(
    progress: Progress, fit: lb.Fit, options: dict[str, Any], lines: list[str], effect: tuple[str, Any] | None
) -> Summary:
    summary = fit.summary(**options, derive=derived.evaluated(progress, fit, lines, options["level"])[0])
    with suppress(lb.LinbayesError):  # The tab says what is wrong with it.
        return summary.plus(**{effect[0]: effects.answer(progress, fit, *effect)}) if effect else summary
    return summary


@action
def download(visit: Visit, name: str) -> None:
    """Start making a download. The page fetches it once it is there."""
    fit, level, choices, asked = visit.run.fit, level_of(visit), visit.choices, _on_screen(visit)
    runs = comparison.ticked(visit) or [visit.run]
    new_rows, predicting = visit.analysis.new_rows, predictions.options(visit)

    def graphs(progress: Progress, path: Path) -> None:
        with ZipFile(path, "w") as archive:
            for file in fit.save_plots(path.parent, choices["plot_format"], level=level, progress=progress):
                archive.write(file, file.name)

    def models(progress: Progress, path: Path) -> None:
        lb.table(
            *(run.fit for run in runs), labels=[f"Model {run.number}" for run in runs], level=level
        ).save(path)

    writers: dict[str, Callable[[Progress, Path], object]] = {
        "report.html": lambda progress, path: fit.report(path, _summary(progress, *asked), progress=progress),
        "chains.csv": lambda _, path: fit.draws.save(path),
        "graphs.zip": graphs,
        "summary.csv": lambda progress, path: path.write_bytes(_summary(progress, *asked).to_csv().encode()),
        "groups.csv": lambda _, path: path.write_bytes(fit.group_effects(level).to_csv().encode()),
        "predictions.csv": lambda progress, path: fit.predict(
            new_rows, **predicting, output=path, progress=progress
        ),
        "fit.linbayes": lambda _, path: fit.save(path),
        f"models.{choices['table_format']}": models,
    }
    write = writers[name]
    if earlier := visit.saving.get(name):
        earlier.stop()
    visit.folder.discard(visit.folder.made.get(name))
    visit.folder.made[name] = visit.folder.new_file(name)
    visit.saving[name] = Task(write, visit.folder.made[name])


@action
def taken(visit: Visit, name: str) -> None:
    visit.saving.pop(name, None)


def panel(visit: Visit) -> TagChild:
    if not visit.analysis.runs:
        return no_results(visit)

    def item(name: str, label: str, meaning: str, formats: str = "") -> Tag:
        more = w.radios(visit.choices, formats) if formats else None
        return tags.div(w.download(label, name), w.hint(meaning), more, class_="download")

    files = w.card(
        "Files",
        item("report.html", "Report (HTML)", "Everything on one printable page."),
        item("chains.csv", "Posterior chains (CSV)", "Every draw of every parameter."),
        item("graphs.zip", "Posterior graphs (zip)", "Every plot, each in a file of its own.", "plot_format"),
        item("summary.csv", "Summary table (CSV)", "The estimates at full precision."),
        item(
            f"models.{visit.choices['table_format']}",
            "Table of models",
            "Those ticked in Compare, side by side.",
            "table_format",
        ),
        item("fit.linbayes", "Saved fit", "To open here again, or from Python. It holds no rows."),
    )
    return TagList(
        warnings(visit), w.columns(files, w.card("To repeat this run", w.region("code", _code, visit)))
    )


def _code(visit: Visit) -> TagChild:
    run = visit.run
    more = [lines for title in TABS for lines in run.shown.get(title, ())]
    code = run.fit.code(visit.need(_summary, *_on_screen(visit)))
    if run.statements:
        printing = code["Python"][code["Python"].index("\nprint(") :]
        code = {"Python": f"import linbayes as lb\n\n{run.statements}{printing}"}
    code["Python"] += "".join(f"\n{python}" for python, _ in more)
    commands = [f"\nlinbayes {command}" for _, command in more if command]
    if commands and "Command line" in code:
        code["Command line"] += " --save fit.linbayes" + "".join(commands)
    name = listed(file.name for file in run.files)
    made = ", which the command linbayes example writes" * (name == EXAMPLE_FILE)
    advice = w.hint(f"Run these in the folder that holds {name}{made}. They repeat each tab that you opened.")
    return TagList(advice, *(_listing(*pair) for pair in code.items()))


def _listing(label: str, text: str) -> Tag:
    copy = tags.button("Copy", type="button", aria_label=f"Copy: {label}", data_copy=True)
    return tags.div(
        tags.div(tags.h3(label), copy, class_="heading"), tags.pre(text, tabindex=0), class_="listing"
    )
