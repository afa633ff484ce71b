"""Step 6: the files to take away, and the lines that repeat the run."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from htmltools import Tag, TagChild, TagList, tags
from shiny import ui

from linbayes.api import selection
from linbayes.api.example import EXAMPLE_FILE
from linbayes.api.fit import Fit
from linbayes.core.progress import Progress
from linbayes.core.request import DEFAULT_LEVEL, require_choice
from linbayes.plots.files import FORMATS, planned_plots, plot_files
from linbayes.report.contents import reproduction
from linbayes.web import widgets as w
from linbayes.web.results import derived
from linbayes.web.results.summary import level_of
from linbayes.web.runs import Runs
from linbayes.web.saving import Saver
from linbayes.web.steps.results import with_results
from linbayes.web.tasks import Work
from linbayes.web.visit import Visit


def panel() -> TagList:
    def item(id: str, label: str, meaning: str, *more: TagChild, only_fits: bool = False) -> Tag:
        return tags.div(
            w.button(id, label), w.hint(meaning), *more, class_="download" + " unless-average" * only_fits
        )

    formats = ui.input_radio_buttons(
        "plot_format", None, {name: name.upper() for name in FORMATS}, inline=True
    )
    files = w.card(
        "Files",
        item("save_report", "Report (HTML)", "Everything on one printable page."),
        item("save_chains", "Posterior chains (CSV)", "Every draw of every parameter.", only_fits=True),
        item("save_graphs", "Posterior graphs (zip)", "Every plot, each in a file of its own.", formats),
        item("save_table", "Summary table (CSV)", "The estimates at full precision."),
        item(
            "save_fit",
            "Saved fit",
            "For linbayes show, predict and update. It holds no rows.",
            only_fits=True,
        ),
    )
    return with_results(w.columns(files, w.card("To repeat this run", ui.output_ui("code"))))


def serve(visit: Visit, runs: Runs, saver: Saver) -> None:
    def summary_options() -> Callable[[Fit, Progress], dict[str, Any]]:
        """What the Results step has been told, as the keywords of `Fit.summary`."""
        level, lines = level_of(visit), derived.typed(visit)
        options = {
            "level": level != DEFAULT_LEVEL and level,
            "show_standardized": bool(visit.value("show_standardized")),
        }
        return lambda fit, progress: {
            key: value
            for key, value in (options | {"derive": derived.usable(fit, lines, progress)}).items()
            if value
        }

    def report(path: Path) -> Work[None]:
        result, options = runs.result(), summary_options()

        if not isinstance(result, Fit):
            return lambda progress: result.report(path, progress=progress)
        return lambda progress: result.report(
            path, result.summary(**options(result, progress)), progress=progress
        )

    def table(path: Path) -> Work[int]:
        result, options = runs.result(), summary_options()
        return lambda progress: path.write_bytes(
            (result.summary(**options(result, progress)) if isinstance(result, Fit) else result)
            .to_csv()
            .encode()
        )

    def chains(path: Path) -> Work[None]:
        fit = runs.fit()
        return lambda _: fit.draws.save(path)

    def saved_fit(path: Path) -> Work[None]:
        fit = runs.fit()
        return lambda _: fit.save(path)

    def graphs(path: Path) -> Work[None]:
        result, format, level = runs.result(), visit.text("plot_format"), level_of(visit)
        return lambda progress: _write_zip(path, _plot_files(result, format, level, progress))

    saver.offer("save_report", "report.html", report)
    saver.offer("save_chains", "chains.csv", chains)
    saver.offer("save_graphs", "graphs.zip", graphs)
    saver.offer("save_table", "summary.csv", table)
    saver.offer("save_fit", "fit.linbayes", saved_fit)

    @visit.slow_output
    def code() -> Work[TagChild]:
        result, options = runs.result(), summary_options()

        def work(progress: Progress) -> TagChild:
            if isinstance(result, Fit):
                provenance = result.result.provenance
                lines = reproduction(result.result.request, provenance, summary=options(result, progress))
            else:
                provenance = result.record.result.provenance
                lines = reproduction(result.request, provenance, "select", result.keywords)
            name = provenance.titles[0]
            made = ", which the command linbayes example writes" * (name == EXAMPLE_FILE)
            advice = w.hint(f"Run either in the folder that holds {name}{made}. It gives the same numbers.")
            return TagList(advice, *(_listing(label, text) for label, text in lines.code))

        return work


def _listing(label: str, text: str) -> Tag:
    copy = tags.button(
        "Copy", type="button", class_="btn btn-plain btn-sm", aria_label=f"Copy: {label}", data_copy=True
    )
    return tags.div(
        tags.div(tags.h3(label), copy, class_="heading"), tags.pre(text, tabindex=0), class_="listing"
    )


def _plot_files(
    result: Fit | selection.ModelAverage, format: str, level: float, progress: Progress
) -> Iterator[tuple[str, bytes]]:
    from linbayes.render.canvas import image

    if isinstance(result, Fit):
        yield from plot_files(
            planned_plots(result.plot_subject((), level, None, None, progress), format, True)
        )
        return
    require_choice("plot format", format, FORMATS)
    for done, kind in enumerate(selection.PLOTS):
        progress("Plotting", done / len(selection.PLOTS))
        yield f"{kind}.{format}", image(result.plot(kind), format)


def _write_zip(path: Path, files: Iterator[tuple[str, bytes]]) -> None:
    with ZipFile(path, "w") as archive:
        for name, content in files:
            archive.writestr(name, content)
