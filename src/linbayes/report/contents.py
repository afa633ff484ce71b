"""What goes in the HTML report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from linbayes.api.summary import Summary
from linbayes.core.progress import Progress, silent
from linbayes.core.request import DEFAULT_LEVEL, Request
from linbayes.design.design import Design
from linbayes.engine.result import Provenance
from linbayes.model.data import DataSummary
from linbayes.plots.catalogue import KINDS, available, draw
from linbayes.render import summary as layout
from linbayes.render.blocks import Block, Grid, Paragraph
from linbayes.render.diagnosis import chain_blocks
from linbayes.render.plain import effects_in_words
from linbayes.report.code import command_line, python_lines
from linbayes.report.methods import methods_paragraph
from linbayes.report.page import Picture, Section, report_page
from linbayes.results.sensitivity import scalable_parts

if TYPE_CHECKING:
    from linbayes.api.fit import Fit

_MOST_DESCRIBED = 40


def report_html(
    fit: "Fit", summary: Summary | None = None, data: Any = None, progress: Progress = silent
) -> str:
    """The report on a fit as one page. `summary` chooses the level, parameters and derived quantities."""
    record, result = (summary or fit.summary()).record, fit.result
    shown = [row.name for row in record.parameters] if len(record.parameters) < len(result.names) else []
    subject = fit.plot_subject(shown, record.level, None, data, progress)
    with_rows = result.rows is not None or data is not None
    kinds = [kind for kind in available(result, with_rows) if not KINDS[kind].needs_variable]

    def pictures(*wanted: str) -> Iterator[Picture]:
        for kind in (kind for kind in wanted if kind in kinds):
            progress("Plotting", kinds.index(kind) / len(kinds))
            yield Picture.of(KINDS[kind].title, draw(kind, subject))

    options: dict[str, Any] = {"derive": [row.name for row in record.derived], "show": shown}
    options |= {
        "level": record.level != DEFAULT_LEVEL and record.level,
        "show_standardized": bool(record.standardized),
    }
    tables = [*layout.parameter_grids(record, full=True), *layout.derived_grids(record.derived, record.level)]
    has_priors = bool(scalable_parts(result.model))
    checks = layout.finding_blocks(record) or [Paragraph("The checks found nothing to remark on.")]
    distrusted = fit.outliers(data, progress=progress).blocks() if "weights" in kinds else ()
    sections = [
        Section("Findings", [*map(Paragraph, effects_in_words(record)), *checks]),
        Section(
            "Data, model and priors",
            [layout.model_facts(record), *described_rows(result.design, result.model.data)],
        ),
        Section("Posterior", tables, list(pictures("coefficients", "prior" if has_priors else "density"))),
        Section("Chains", _diagnostics(fit, shown, data), list(pictures("trace")) if result.chains else ()),
        Section(
            "Model checks", distrusted, list(pictures(*(kind for kind in kinds if KINDS[kind].needs_rows)))
        ),
        Section("Methods", [Paragraph(methods_paragraph(record))]),
        reproduction(result.request, result.provenance, summary={k: v for k, v in options.items() if v}),
    ]
    return report_page("Bayesian linear regression", fit.formula, sections)


def reproduction(
    request: Request,
    provenance: Provenance,
    function: str = "fit",
    more: Mapping[str, Any] | None = None,
    summary: Mapping[str, Any] | None = None,
) -> Section:
    """The lines that repeat a run. Only a single file has a command."""
    name, *updates = provenance.files
    code = [("Python", python_lines(request, name, function, more, summary, updates))]
    if name and not updates:
        code.append(
            ("Command line", command_line(request, name, function, {**(more or {}), **(summary or {})}))
        )
    return Section("To reproduce this", code=code)


def described_rows(design: Design, data: DataSummary) -> Sequence[Block]:
    """Means and SDs come from the factor, so they are those of the rows used, and a loaded fit has them too."""
    from linbayes.render.numbers import significant

    moments = data.moments
    names = [
        *design.columns[design.has_intercept :],
        design.response + " less the offset" * bool(design.outline.offsets),
    ]
    rows = [
        [name, significant(mean, 5), significant(sd, 5)]
        for name, mean, sd in zip(names, moments.mean[1:], moments.sd[1:], strict=True)
    ]
    notes = [f"The first {_MOST_DESCRIBED} of {len(rows):,} columns."] * (len(rows) > _MOST_DESCRIBED)
    return [Grid(["Column", "Mean", "SD"], [rows[-1], *rows[:-1]][:_MOST_DESCRIBED], "The rows used", notes)]


def _diagnostics(fit: "Fit", shown: Sequence[str], data: Any) -> Sequence[Block]:
    if not fit.result.chains:
        return []
    return chain_blocks(fit.diagnose(show=shown, data=data).record)
