"""The diagnostics of chains as blocks."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from linbayes.core.wording import counted
from linbayes.diagnostics import classic, heidelberger, raftery
from linbayes.render import numbers
from linbayes.render.blocks import Block, Facts, Grid, Paragraph
from linbayes.render.summary import estimate_cells, sampler_in_words
from linbayes.results.diagnosis import Diagnosis


def diagnosis_blocks(diagnosis: Diagnosis) -> list[Block]:
    """The verdict comes last, where a terminal leaves it in view."""
    verdict = diagnosis.verdict
    return [
        _facts(diagnosis),
        _intervals(diagnosis),
        *chain_blocks(diagnosis),
        *diagnosis.findings,
        verdict.finding or Paragraph(verdict.message),
    ]


def chain_blocks(diagnosis: Diagnosis) -> list[Block]:
    """What a summary does not say already."""
    return [_precision(diagnosis), _stationarity(diagnosis), _run_length(diagnosis), *_tuning(diagnosis)]


def _facts(diagnosis: Diagnosis) -> Facts:
    result, deviance = diagnosis.result, diagnosis.deviance
    size = f"{counted(diagnosis.chains, 'chain')} of {counted(diagnosis.draws, 'draw')}"
    if result is None:
        return Facts([("Chains", f"{diagnosis.title}: {size}")])
    lines = [("Model", diagnosis.title), ("Sampler", sampler_in_words(result))]
    if deviance:
        parts = (numbers.decimals(value, 2) for value in (deviance.dic, deviance.mean, deviance.p_dic))
        lines.append(("DIC", "{}: a mean deviance of {}, and {} effective parameters".format(*parts)))
    elif result.model.errors:
        lines.append(("DIC", "needs the fit's rows: give them as data"))
    return Facts(lines)


def _intervals(diagnosis: Diagnosis) -> Grid:
    keys = "name", "Mean", "SD", "low", "high", "HPD low", "HPD high"
    rows = [[cells[key] for key in keys] for cells in map(estimate_cells, diagnosis.estimates)]
    headers = ["Parameter", "Mean", "SD", *numbers.interval_headers(diagnosis.level), "HPD low", "HPD high"]
    return Grid(headers, rows, f"The draws, with {numbers.percent(diagnosis.level)} intervals")


def _precision(diagnosis: Diagnosis) -> Grid:
    rows = [
        [
            row.name,
            numbers.significant(row.mcse, 2),
            *(numbers.decimals(size, 0) for size in (row.ess, row.ess_bulk, row.ess_tail)),
            *(numbers.decimals(value, 3) for value in (row.rhat, *curve)),
        ]
        for row, curve in zip(diagnosis.estimates, diagnosis.autocorrelations.tolist(), strict=True)
    ]
    headers = [
        "Parameter",
        "MCSE",
        "ESS",
        "Bulk ESS",
        "Tail ESS",
        "R-hat",
        *(f"Lag {n}" for n in diagnosis.lags),
    ]
    return Grid(
        headers, rows, "Mixing and autocorrelation", ["ESS is spectral, as in coda. Lags count kept draws."]
    )


def _stationarity(diagnosis: Diagnosis) -> Grid:
    tests = diagnosis.classic
    columns = tests.geweke_z, tests.stationarity_p, tests.discarded, tests.stationary_mean, tests.half_width
    rows = [_stationarity_cells(*values) for values in np.reshape(columns, (len(columns), -1)).T.tolist()]
    notes = [
        "Geweke compares the first 10% of a chain with its last 50%. Heidelberger-Welch discards 10% at a time until "
        f"its p-value is above {heidelberger.SIGNIFICANCE}, and then asks whether the mean is known to within "
        f"{classic.RELATIVE_HALF_WIDTH:.0%} of itself, which a mean near 0 never is. Sound chains have one z in 20 "
        "beyond 1.96, so go by the verdict, which allows for the number of parameters."
    ]
    headers = ["Geweke z", "Stationary", "p-value", "Discard", "Mean", "Half-width", "Precise"]
    return _by_chain(diagnosis, headers, rows, "Geweke and Heidelberger-Welch", notes)


def _stationarity_cells(
    z: float, p_value: float, discarded: float, mean: float, half_width: float
) -> list[str]:
    passed = not math.isnan(discarded)
    precise = half_width <= classic.RELATIVE_HALF_WIDTH * abs(mean)
    return [
        numbers.decimals(z, 2),
        numbers.ABSENT if math.isnan(p_value) else "yes" if passed else "no",
        numbers.probability(p_value),
        numbers.decimals(discarded, 0),
        *numbers.to_spread([mean, half_width], 10 * half_width),
        ("yes" if precise else "no") if passed else numbers.ABSENT,
    ]


def _run_length(diagnosis: Diagnosis) -> Block:
    tests, least = diagnosis.classic, raftery.INDEPENDENT_DRAWS
    if diagnosis.draws < least:
        return Paragraph(
            f"Raftery-Lewis needs {least:,} draws in a chain, and there are {diagnosis.draws:,}."
        )
    columns = (
        column.ravel().tolist() for column in (tests.burn_in_needed, tests.total_needed, tests.dependence)
    )
    rows = [
        [numbers.decimals(burn_in, 0), numbers.decimals(total, 0), numbers.decimals(dependence, 2)]
        for burn_in, total, dependence in zip(*columns, strict=True)
    ]
    note = (
        f"The kept draws that place the {raftery.QUANTILE:.1%} point to within {raftery.ACCURACY:.1%}, with "
        f"probability {raftery.PROBABILITY}. Dependence is the total over the {least:,} independent draws it takes."
    )
    return _by_chain(diagnosis, ["Burn-in", "Total", "Dependence"], rows, "Raftery-Lewis", [note])


def _by_chain(
    diagnosis: Diagnosis, headers: list[str], rows: Sequence[list[str]], title: str, notes: list[str]
) -> Grid:
    """`rows` holds the chains of the first parameter, and then those of the next."""
    several = diagnosis.chains > 1
    labels = [
        [row.name, *[str(chain + 1)] * several]
        for row in diagnosis.estimates
        for chain in range(diagnosis.chains)
    ]
    labelled = [label + row for label, row in zip(labels, rows, strict=True)]
    return Grid(["Parameter", *["Chain"] * several, *headers], labelled, title, notes)


def _tuning(diagnosis: Diagnosis) -> Iterator[Grid]:
    blocks = [block for report in diagnosis.reports[:1] for block, _ in report.acceptance]
    tuned = any(report.tuning for report in diagnosis.reports)
    rows = []
    for chain, report in enumerate(diagnosis.reports, 1):
        for loop in sorted({step.loop for step in report.tuning}):
            steps = [step for step in report.tuning if step.loop == loop]
            scales = [numbers.significant(step.scale) for step in steps]
            rows.append(
                [str(chain), f"tuning loop {loop}", *(f"{step.acceptance:.3f}" for step in steps), *scales]
            )
        rates = [f"{rate:.3f}" for _, rate in report.acceptance]
        rows.append([str(chain), "sampling", *rates, *[""] * len(blocks) * tuned])
    if blocks:
        headers = [f"Accepted: {block}" for block in blocks] + [f"Scale: {block}" for block in blocks] * tuned
        notes = ["A scale is relative to the first proposal. It is frozen before the burn-in."] * tuned
        yield Grid(
            ["Chain", "Stage", *headers], rows, "Tuning and acceptance" if tuned else "Acceptance", notes, 2
        )
