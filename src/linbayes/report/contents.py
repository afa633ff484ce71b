"""What goes in the HTML report."""

from collections.abc import Sequence

from linbayes.core.wording import listed
from linbayes.plots.catalogue import Subject, available, draw
from linbayes.posterior.protocol import Posterior
from linbayes.render.blocks import Block, Grid, Paragraph
from linbayes.render.numbers import significant
from linbayes.report.answer import answer
from linbayes.report.code import code_for
from linbayes.report.methods import methods_paragraph
from linbayes.report.page import Picture, Section, report_page
from linbayes.results.diagnosis import diagnose_posterior
from linbayes.results.outliers import row_weights
from linbayes.results.summary import Summary
from linbayes.rows.access import RowAccess

_MOST_DESCRIBED = 40


def report_html(summary: Summary, access: RowAccess) -> str:
    """The report as one page. The summary chooses the level, the parameters and the derived quantities."""
    posterior, level, shown = summary.posterior, summary.level, summary.keywords.get("show", ())
    subject, kinds = Subject(posterior, access, level, shown), available(posterior, bool(access.open))

    def pictures(*wanted: str) -> list[Picture]:
        drawn = []
        for kind in (kind for kind in dict.fromkeys(wanted) if kind in kinds):
            access.progress("Plotting", list(kinds).index(kind) / len(kinds))
            drawn.append(Picture.of(kinds[kind].title, draw(kind, subject)))
        return drawn

    of_models, of_rows = ([kind for kind in kinds if kinds[kind].of == of] for of in ("models", "rows"))
    marginals = "density" if len(posterior.unscalable) == len(posterior.scaled_priors) else "prior"
    distrusted = row_weights(posterior, access).blocks() if "weights" in kinds else ()
    sections = [
        answer(summary, subject),
        Section(
            "Findings",
            [*map(Paragraph, summary.gist), *summary.finding_blocks(), _checked(posterior, of_rows)],
        ),
        Section("Data, model and priors", [summary.facts(), *_described_rows(posterior)]),
        Section(
            "Posterior", summary.tables(full=True), pictures(*of_models, "coefficients", marginals, "groups")
        ),
        Section("Model checks", distrusted, pictures(*of_rows)),
        Section("Methods", [Paragraph(methods_paragraph(posterior, level))]),
        Section("To reproduce this", code=list(code_for(summary).items())),
    ]
    if posterior.run.reports:
        diagnosis = diagnose_posterior(posterior, access, subject.chosen, (), level)
        sections.insert(4, Section("Chains", diagnosis.chain_blocks(), pictures("trace")))
    return report_page(posterior.title, posterior.request.formula, sections)


def _checked(posterior: Posterior, plots: Sequence[str]) -> Paragraph:
    """Silence must not pass for a clean bill of health."""
    advice = " The plots under Model checks show what such tests can miss." * bool(plots)
    return Paragraph(
        f"The fit looked for {listed(posterior.checks())}. {posterior.assumptions.in_words()}{advice}"
    )


def _described_rows(posterior: Posterior) -> Sequence[Block]:
    """Means and SDs come from the factor, so they are those of the rows used, and a loaded fit has them too."""
    design, moments = posterior.design, posterior.data.moments
    names = [
        *design.columns[design.has_intercept :],
        design.response + " less the offset" * bool(design.bound_formula.offsets),
    ]
    listed_names = set(posterior.unfolded(names))
    rows = [
        [name, significant(mean, 5), significant(sd, 5)]
        for name, mean, sd in zip(names, moments.mean[1:], moments.sd[1:], strict=True)
        if name in listed_names
    ]
    notes = [f"The first {_MOST_DESCRIBED} of {len(rows):,} columns."] * (len(rows) > _MOST_DESCRIBED)
    return [Grid(["Column", "Mean", "SD"], [rows[-1], *rows[:-1]][:_MOST_DESCRIBED], "The rows used", notes)]
