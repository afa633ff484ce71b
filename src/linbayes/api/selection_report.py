"""What goes in the HTML report on an average over models."""

from linbayes.api.selection import PLOTS, ModelAverage
from linbayes.core.progress import Progress, silent
from linbayes.render.blocks import Paragraph
from linbayes.report.contents import described_rows, reproduction
from linbayes.report.page import Picture, Section, report_page
from linbayes.solvers.averaging import tables as layout


def selection_report_html(average: ModelAverage, progress: Progress = silent) -> str:
    """The report as one page."""
    record, result = average.record, average.record.result

    def pictures(*kinds: str) -> list[Picture]:
        progress("Plotting", list(PLOTS).index(kinds[0]) / len(PLOTS))
        return [Picture.of(PLOTS[kind], average.plot(kind)) for kind in kinds]

    terms, coefficients = layout.term_grids(record, average.full)
    sections = [
        Section(
            "Findings", layout.finding_blocks(record) or [Paragraph("The checks found nothing to remark on.")]
        ),
        Section(
            "Data, terms and priors", [layout.facts(record), *described_rows(result.design, result.data)]
        ),
        Section("Which terms matter", [terms], pictures("inclusion")),
        Section("Models", layout.model_grids(record, average.shown_models), pictures("models", "sizes")),
        Section("Coefficients", [coefficients], pictures("coefficients", "density")),
        Section("Predictions", (), pictures("predictions")),
        Section("Methods", [Paragraph(layout.methods_paragraph(record))]),
        reproduction(result.request, result.provenance, "select", average.keywords),
    ]
    return report_page("Bayesian model averaging", result.request.formula, sections)
