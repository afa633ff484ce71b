"""An average over models as blocks."""

import math
from collections.abc import Sequence

from linbayes.core.wording import counted, listed
from linbayes.render import numbers
from linbayes.render.blocks import Block, Facts, Grid, Paragraph
from linbayes.render.summary import data_in_words, shortened_findings
from linbayes.report.methods import closing_sentences, rows_in_a_paper
from linbayes.solvers.averaging.posterior import AveragedEstimate, SelectionSummary, TermRow

_MOST_TERMS = 60
_MOST_IN_A_MODEL = 20
_MODELS_IN_A_TABLE = 6
_LARGEST_FACTOR = 1e6


def selection_blocks(summary: SelectionSummary, models: int = 5, full: bool = False) -> list[Block]:
    """The facts, the terms, the coefficients and the best `models`."""
    return [
        facts(summary),
        *term_grids(summary, full),
        *model_grids(summary, models),
        *finding_blocks(summary),
    ]


def term_grids(summary: SelectionSummary, full: bool) -> tuple[Grid, Grid]:
    """The terms and their coefficients. Without `full`, long tables are cut."""
    terms = sorted(summary.terms, key=lambda term: -term.inclusion_probability)
    shown = terms if full else terms[:_MOST_TERMS]
    cut = [f"The {len(shown)} most probable of {len(terms):,} terms. Ask for full to see all."] * (
        shown != terms
    )
    design, hidden = summary.result.design, {term.name for term in terms[len(shown) :]}
    left_out = {column for term in design.terms if term.label in hidden for column in term.columns}
    rows = [row for place, row in enumerate(summary.parameters) if place not in left_out]
    return _term_grid(shown, summary.converged is not None, cut), _coefficient_grid(rows, summary.level, cut)


def finding_blocks(summary: SelectionSummary) -> list[Block]:
    """A passing verdict, and the findings."""
    verdict: list[Block] = [Paragraph(summary.verdict or "")] if summary.converged else []
    return [*verdict, *shortened_findings(summary.findings)]


def methods_paragraph(summary: SelectionSummary) -> str:
    """The models, the priors, the computation and its checks."""
    result = summary.result
    request, space, search = result.request, result.posterior.space, result.posterior.search
    sentences = [
        f"We averaged over the linear regressions, with normal errors, that can be made from the "
        f"{counted(len(summary.terms), 'term')} of {request.formula}, each fitted to "
        + rows_in_a_paper(request, result.data, result.provenance)
    ]
    if forced := [term.name for term in summary.terms if term.forced]:
        sentences.append(f"Every model included {listed(forced, most=_MOST_IN_A_MODEL)}.")
    if any(space.needs):
        sentences.append("An interaction was allowed only with its main effects.")
    if space.least_pivot:
        sentences.append("Rank-deficient models were given probability zero.")
    sentences.append(
        f"The priors were Zellner's g-prior with g = {space.g:.12g} for the slopes, "
        f"{'flat for the intercept, ' * result.design.has_intercept}Jeffreys' for the error variance, and "
        f"{result.candidates.model_prior} for the models."
    )
    if run := search.sampled:
        sentences.append(
            f"We sampled the models with {counted(run.chains, 'chain')} of a Gibbs sampler for "
            f"{counted(run.iterations, 'pass', 'passes')} over the terms after a burn-in of {run.burn_in:,}, and "
            "judged convergence by the batch-means standard errors of the inclusion probabilities."
        )
        if not summary.converged:
            sentences.append("That check failed, so the results should not be relied on.")
    else:
        sentences.append(f"We enumerated all the models, {search.count:,} in number.")
    return " ".join([*sentences, closing_sentences(request, summary.level)])


def facts(summary: SelectionSummary) -> Facts:
    """What was averaged over, and how."""
    result = summary.result
    space, search, note = result.posterior.space, result.posterior.search, result.provenance.note
    seed, flat = result.request.sampling.seed, "; Intercept: flat" * result.design.has_intercept
    models = f"models: {result.candidates.model_prior}"
    if any(space.needs):
        models += ", over those in which every interaction has its main effects"
    lines = [
        ("Terms", result.request.formula),
        ("Data", data_in_words(result.request, result.data, result.provenance)),
        *[("", note or "")] * bool(note),
        ("Priors", f"slopes: g(g={space.g:.12g}){flat}; sigma2: jeffreys"),
        ("", models),
    ]
    if forced := [term.name for term in summary.terms if term.forced]:
        lines.append(("Forced", listed(forced, most=_MOST_IN_A_MODEL)))
    how = f"exact, over {counted(search.count or 0, 'model')}; seed {seed} for any draws"
    if run := search.sampled:
        how = (
            f"gibbs, {counted(run.chains, 'chain')} of {counted(run.iterations, 'iteration')} over all the terms, "
            f"after a burn-in of {run.burn_in:,}; seed {seed}"
        )
    likely = listed(summary.median_model, most=_MOST_IN_A_MODEL) or "none"
    size = f"{summary.mean_size:.1f} of {counted(len(summary.terms), 'term')} on average"
    return Facts([*lines, ("Sampler", how), ("Size", f"{size}; more likely in than out: {likely}")])


def _term_grid(terms: Sequence[TermRow], sampled: bool, notes: list[str]) -> Grid:
    headers = ["Term", "Probability", *["MCSE"] * sampled]
    rows = [
        [term.name, "forced" if term.forced else numbers.probability(term.inclusion_probability)]
        + ["" if term.forced else numbers.decimals(term.mcse, 4)] * sampled
        for term in terms
    ]
    if not any(math.isnan(term.prior_probability) for term in terms):
        headers += ["Prior", "Bayes factor"]
        for term, row in zip(terms, rows, strict=True):
            factor = ">1e6" if term.bayes_factor > _LARGEST_FACTOR else numbers.significant(term.bayes_factor)
            row += ["", ""] if term.forced else [numbers.probability(term.prior_probability), factor]
    return Grid(headers, rows, "Inclusion probabilities", notes)


def _coefficient_grid(estimates: Sequence[AveragedEstimate], level: float, notes: list[str]) -> Grid:
    rows = []
    for row in estimates:
        values = [row.mean, row.sd, row.low, row.high, row.mean_if_included, row.sd_if_included]
        cells = numbers.to_spread(values, row.sd_if_included if row.sd_if_included > 0 else row.sd)
        cells[4:4] = [numbers.probability(row.probability_positive)]
        rows.append([row.name, *cells])
    rows[-1][5:] = ["", "", ""]  # sigma2 is positive, and in every model.
    headers = ["Parameter", "Mean", "SD", *numbers.interval_headers(level), "P(>0)", "Mean if in", "SD if in"]
    note = "A coefficient counts as 0 in the models without it. The last two columns leave those models out."
    return Grid(headers, rows, "Coefficients, averaged over the models", [note, *notes])


def model_grids(summary: SelectionSummary, count: int) -> list[Grid]:
    """The best models side by side, a few to a table."""
    models, grids = summary.models[:count], []
    ranked = [term.name for term in sorted(summary.terms, key=lambda term: -term.inclusion_probability)]
    title = "The most probable models" + " that the chains met" * (summary.converged is not None)
    for first in range(0, len(models), _MODELS_IN_A_TABLE):
        some = models[first : first + _MODELS_IN_A_TABLE]
        held = [set(model.terms) for model in some]
        names = [name for name in ranked if any(name in terms for terms in held)]
        rows = [[name, *("x" if name in terms else "·" for terms in held)] for name in names[:_MOST_TERMS]]
        rows += [
            ["Number of terms", *(f"{len(terms):,}" for terms in held)],
            ["Probability", *(_model_probability(model.probability) for model in some)],
            ["Log Bayes factor", *(numbers.decimals(model.log_bayes_factor, 2) for model in some)],
            ["R²", *(numbers.decimals(model.r_squared, 3) for model in some)],
        ]
        notes = ["x marks a term that is in. The Bayes factor is against the model with no terms."] * (
            not first
        )
        if len(names) > _MOST_TERMS:
            notes.append(f"The {_MOST_TERMS} most probable of their {len(names):,} terms are shown.")
        if not first and math.isnan(some[0].probability):
            notes.append("The chains met these models too seldom to give their probabilities.")
        headers = ["Term", *(f"Model {first + place + 1}" for place in range(len(some)))]
        grids.append(Grid(headers, rows, "" if first else title, notes))
    return grids


def _model_probability(value: float) -> str:
    return numbers.significant(value) if value < 0.01 else numbers.probability(value)
