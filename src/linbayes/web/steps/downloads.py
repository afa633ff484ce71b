"""Step 6: the files to take away, and the lines that repeat the run."""

from pathlib import Path
from zipfile import ZipFile

from htmltools import Tag, TagChild, TagList, tags
from shiny import ui

from linbayes.api.example import EXAMPLE_FILE
from linbayes.api.keywords import PLOT_FORMATS
from linbayes.api.results import Summary
from linbayes.api.toolkit import Progress
from linbayes.web import widgets as w
from linbayes.web.results import derived
from linbayes.web.results.summary import level_of, summary_options
from linbayes.web.runs import Runs
from linbayes.web.saving import Saver
from linbayes.web.steps.results import with_results
from linbayes.web.tasks import Work
from linbayes.web.visit import Visit, present


def panel() -> TagList:
    def item(id: str, label: str, meaning: str, *more: TagChild) -> Tag:
        return tags.div(w.button(id, label), w.hint(meaning), *more, class_="download")

    formats = ui.input_radio_buttons("plot_format", None, PLOT_FORMATS, inline=True)
    files = w.card(
        "Files",
        item("save_report", "Report (HTML)", "Everything on one printable page."),
        item("save_chains", "Posterior chains (CSV)", "Every draw of every parameter."),
        item("save_graphs", "Posterior graphs (zip)", "Every plot, each in a file of its own.", formats),
        item("save_table", "Summary table (CSV)", "The estimates at full precision."),
        item("save_fit", "Saved fit", "For linbayes show, predict and update. It holds no rows."),
    )
    return with_results(w.columns(files, w.card("To repeat this run", ui.output_ui("code"))))


def serve(visit: Visit, runs: Runs, saver: Saver) -> None:
    def summarizing() -> Work[Summary]:
        """As the Results step has been told."""
        fit, asked, lines = runs.fit(), summary_options(visit, runs.fit()), derived.typed(visit)
        return lambda progress: fit.summary(derive=derived.usable(fit, lines, progress), **asked)

    def report(path: Path) -> Work[None]:
        fit, summary = runs.fit(), summarizing()
        return lambda progress: fit.report(path, summary(progress), progress=progress)

    def table(path: Path) -> Work[int]:
        summary = summarizing()
        return lambda progress: path.write_bytes(summary(progress).to_csv().encode())

    def chains(path: Path) -> Work[None]:
        fit = runs.fit()
        return lambda _: fit.draws.save(path)

    def saved_fit(path: Path) -> Work[None]:
        fit = runs.fit()
        return lambda _: fit.save(path)

    def graphs(path: Path) -> Work[None]:
        fit, format, level = runs.fit(), visit.text("plot_format"), level_of(visit)

        def work(progress: Progress) -> None:
            with ZipFile(path, "w") as archive:
                for file in fit.save_plots(path.parent, format, level=level, progress=progress):
                    archive.write(file, file.name)

        return work

    saver.offer("save_report", "report.html", report)
    saver.offer("save_chains", "chains.csv", chains)
    saver.offer("save_graphs", "graphs.zip", graphs)
    saver.offer("save_table", "summary.csv", table)
    saver.offer("save_fit", "fit.linbayes", saved_fit)

    @visit.slow_output
    def code() -> Work[TagChild]:
        fit, summary, name = (
            runs.fit(),
            summarizing(),
            present(runs.latest()).choices.specification.source.path.name,
        )

        def work(progress: Progress) -> TagChild:
            made = ", which the command linbayes example writes" * (name == EXAMPLE_FILE)
            advice = w.hint(f"Run either in the folder that holds {name}{made}. It gives the same numbers.")
            return TagList(advice, *(_listing(*pair) for pair in fit.code(summary(progress)).items()))

        return work


def _listing(label: str, text: str) -> Tag:
    copy = tags.button(
        "Copy", type="button", class_="btn btn-plain btn-sm", aria_label=f"Copy: {label}", data_copy=True
    )
    return tags.div(
        tags.div(tags.h3(label), copy, class_="heading"), tags.pre(text, tabindex=0), class_="listing"
    )
