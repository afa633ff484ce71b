"""A fit's summary as blocks."""

import math
from collections.abc import Collection, Sequence
from itertools import groupby

from linbayes.analysis.statements import prior_statements
from linbayes.core.findings import Finding
from linbayes.core.request import QUANTILES, Request
from linbayes.core.wording import counted, listed
from linbayes.engine.result import Provenance, Result
from linbayes.model.data import DataSummary
from linbayes.posterior.estimates import Estimate
from linbayes.render import numbers
from linbayes.render.blocks import Block, Facts, Grid, Paragraph
from linbayes.results.derived import Derived
from linbayes.results.summary import Summary

_MOST_OF_A_KIND = 3


def summary_blocks(summary: Summary, full: bool = False) -> list[Block]:
    """The findings come last, where a terminal leaves them in view."""
    return [
        model_facts(summary),
        *parameter_grids(summary, full),
        *derived_grids(summary.derived, summary.level),
        *finding_blocks(summary),
    ]


def model_facts(summary: Summary) -> Facts:
    """What was fitted, to what, and how."""
    result = summary.result
    request, note = result.request, result.provenance.note
    data = data_in_words(request, result.model.data, result.provenance)
    lines = [("Model", request.formula), ("Data", data), *[("", note)] * bool(note)]
    if request.errors:
        df = request.errors.df
        lines.append(("Errors", f"Student-t with {f'{df:g}' if df else 'nu'} degrees of freedom"))
    priors = [f"{on}: {prior}" for on, prior in prior_statements(result)]
    if request.standardize:
        how = "standardized" if result.model.has_intercept else "scaled (not centred: there is no intercept)"
        priors.append(f"The coefficients' priors are on the {how} covariates.")
    lines += [("Priors" * (index == 0), text) for index, text in enumerate(priors)]
    lines.append(("Sampler", sampler_in_words(result)))
    if result.chains and result.chains.acceptance:
        rates = listed(f"{rate:.2f} for {block}" for block, rate in result.chains.acceptance.items())
        loops = max((loop.loop for report in result.chains.reports for loop in report.tuning), default=0)
        lines.append(("", f"acceptance {rates}" + f", after {counted(loops, 'tuning loop')}" * bool(loops)))
    return Facts([*lines, ("Fit", _quality(summary))])  # type: ignore[list-item]


def sampler_in_words(result: Result) -> str:
    """For example "gibbs, 1 chain of 5,000 iterations after a burn-in of 5,000; seed 1"."""
    chains, seed = result.chains, result.request.sampling.seed
    if chains is None:
        return f"exact, with no Monte Carlo error; seed {seed} for any draws"
    thinned = f", thinned by {chains.thin:,}" if chains.thin > 1 else ""
    return (
        f"{chains.sampler}, {counted(len(chains.reports), 'chain')} of {counted(chains.iterations, 'iteration')} "
        f"after a burn-in of {chains.burn_in:,}{thinned}; seed {seed}"
    )


def parameter_grids(summary: Summary, full: bool = False) -> list[Grid]:
    """The table of parameters, and that of the standardized coefficients if they were asked for."""
    result = summary.result
    drawn, marked = result.chains is not None, summary.changed_by_aliases
    positive = set(result.names[len(result.model.names) :])
    grids = estimate_grids(summary.parameters, summary.level, drawn, full, "", positive, marked)
    if summary.standardized:
        title = "Coefficients of the standardized covariates"
        grids += estimate_grids(summary.standardized, summary.level, drawn, full, title, (), marked)
    return grids


def estimate_grids(
    rows: Sequence[Estimate],
    level: float,
    drawn: bool,
    full: bool = False,
    title: str = "",
    positive: Collection[str] = (),
    marked: Collection[str] = (),
) -> list[Grid]:
    """One table, and with `full` a second of quantiles and intervals. Names in `positive` have no P(>0)."""
    low, high = numbers.interval_headers(level)
    cells = [estimate_cells(row) | {"name": row.name + " *" * (row.name in marked)} for row in rows]
    for row, shown in zip(rows, cells, strict=True):
        shown["P(>0)"] = "" if row.name in positive else shown["P(>0)"]
    notes = ["* includes the effect of an aliased column, which is left out."] * any(
        r.name in marked for r in rows
    )
    columns = ["Mean", "SD", "low", *["Median"] * (not drawn), "high", "P(>0)"]
    if drawn:
        columns += ["Naive SE", "MCSE", "ESS", "R-hat"]
        notes.append("MCSE is the time-series SE of the mean; the naive SE ignores autocorrelation.")
    grids = [_grid(cells, columns, {"low": low, "high": high}, title, notes)]
    if full:
        columns = [*map(numbers.percent, QUANTILES), "HPD low", "HPD high"]
        intervals = f"Quantiles, and the {numbers.percent(level)} highest-density (HPD) interval"
        grids.append(_grid(cells, columns, {}, f"{title}. {intervals}" if title else intervals, []))
    return grids


def derived_grids(derived: Sequence[Derived], level: float) -> list[Grid]:
    """Quantities, led by median and interval, and then probabilities."""
    grids = []
    if quantities := [row for row in derived if not row.is_condition]:
        cells = [estimate_cells(row) | ({"MCSE": "exact"} if row.exact else {}) for row in quantities]
        notes = [
            f"{row.name} has no mean or SD here, because a few draws dominate them. Its MCSE is the median's."
            for row in quantities
            if math.isnan(row.mean) and not row.exact
        ]
        headers = dict(zip(("low", "high"), numbers.interval_headers(level), strict=True)) | {
            "name": "Derived"
        }
        grids.append(
            _grid(cells, ["Median", "low", "high", "Mean", "SD", "P(>0)", "MCSE"], headers, "", notes)
        )
    if conditions := [row for row in derived if row.is_condition]:
        grids.append(Grid(["Condition", "Probability", "MCSE"], [_condition(row) for row in conditions]))
    return grids


def finding_blocks(summary: Summary) -> list[Block]:
    """A passing verdict, and the findings."""
    verdict = summary.verdict
    blocks: list[Block] = [Paragraph(verdict.message)] if verdict and verdict.converged else []
    return [*blocks, *shortened_findings(summary.findings)]


def shortened_findings(found: Sequence[Finding]) -> list[Finding]:
    """A long run of one kind is cut short."""
    blocks: list[Finding] = []
    for code, run in groupby(found, lambda finding: finding.code):
        findings = list(run)
        if len(findings) > _MOST_OF_A_KIND + 1:
            others = listed(finding.parameter or "" for finding in findings[_MOST_OF_A_KIND:])
            findings[_MOST_OF_A_KIND:] = [Finding(code, f"Likewise {others}.", serious=findings[0].serious)]
        blocks += findings
    return blocks


def _grid(
    cells: Sequence[dict[str, str]],
    columns: Sequence[str],
    headers: dict[str, str],
    title: str,
    notes: list[str],
) -> Grid:
    keys, headers = ["name", *columns], {"name": "Parameter"} | headers
    return Grid(
        [headers.get(key, key) for key in keys], [[row[key] for key in keys] for row in cells], title, notes
    )


def estimate_cells(row: Estimate) -> dict[str, str]:
    """All of a row's numbers as text, by column."""
    values = {"Mean": row.mean, "SD": row.sd, "Median": row.median, "low": row.low, "high": row.high}
    values |= dict(zip(map(numbers.percent, QUANTILES), row.quantiles, strict=True))
    values |= {"HPD low": row.hpd_low, "HPD high": row.hpd_high}
    # The quartiles give a spread even where the SD does not exist or a tail inflates it.
    spread = min(row.quantiles[3] - row.quantiles[1], row.sd)
    return dict(zip(values, numbers.to_spread(list(values.values()), spread), strict=True)) | {
        "name": row.name,
        "P(>0)": numbers.ABSENT if row.mean == row.sd == 0 else numbers.probability(row.probability_positive),
        "Naive SE": numbers.significant(row.naive_se, 2),
        "MCSE": numbers.significant(row.mcse, 2),
        "ESS": numbers.decimals(row.ess, 0),
        "R-hat": numbers.decimals(row.rhat, 3),
    }


def _condition(row: Derived) -> list[str]:
    if not row.exact:
        shown = numbers.decimals(row.probability, 4)
        return [row.name, shown, numbers.significant(row.mcse, 2) if row.mcse > 0 else "all draws agree"]
    shown = numbers.significant(row.probability, 3) if row.probability < 0.001 else f"{row.probability:.4f}"
    return [row.name, ">0.9999" if shown == "1.0000" else shown, "exact"]


def data_in_words(request: Request, data: DataSummary, provenance: Provenance) -> str:
    """Where the rows came from, and how many were used."""
    tally = provenance.tally
    text = f"{listed(provenance.titles)}: {counted(data.rows, 'row')}"
    if tally.read > data.rows:
        text += f" used of {tally.read:,}"
    if request.subset:
        text += f", where {request.subset}"
    if request.counts:
        text += f", which stand for {data.observations:,.0f} by the counts in {request.counts}"
    return text + (f", weighted by {request.weights}" if request.weights else "")


def _quality(summary: Summary) -> str:
    model, evidence = summary.result.model, summary.log_marginal_likelihood
    about = "" if model.has_intercept else ", about 0"
    text = f"R² {numbers.decimals(math.nan if model.r_squared is None else model.r_squared, 3)} (least squares{about})"
    if evidence is not None:
        return f"{text}; log marginal likelihood {evidence:,.3f}"
    return text + ("; no marginal likelihood, since a prior is improper" if summary.result.exact else "")
