"""All the diagnostics of some chains, whether a fit's or another program's."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linbayes.core import limits
from linbayes.core.arrays import FloatArray
from linbayes.core.checking import whole_number
from linbayes.core.columns import by_column
from linbayes.core.findings import Finding
from linbayes.core.quantiles import probabilities_for
from linbayes.core.records import as_json
from linbayes.core.wording import counted
from linbayes.diagnostics import classic, heidelberger, raftery
from linbayes.diagnostics.autocorrelation import autocorrelations
from linbayes.diagnostics.classic import Classic, classic_diagnostics
from linbayes.diagnostics.summary import summarize_chains
from linbayes.posterior.deviance import Deviance
from linbayes.posterior.estimates import Estimate, cell_grid, drawn_estimates
from linbayes.posterior.protocol import Posterior
from linbayes.render import numbers
from linbayes.render.blocks import Block, Facts, Grid, Paragraph
from linbayes.results.output import Output
from linbayes.rows.access import RowAccess
from linbayes.samplers.protocol import ChainReport
from linbayes.samplers.verdict import Verdict, verdict_on_draws

DEFAULT_LAGS = (1, 5, 10, 50)


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis(Output):
    """The diagnostics of coda and SAS, R-hat and ESS, and a verdict: `.converged`, and `.message` for why.

    Arrays lead with the parameter. Lags and lengths count kept draws. The last three fields are a fit's alone.
    """

    title: str
    draws: int
    level: float
    estimates: Sequence[Estimate]
    lags: tuple[int, ...]
    autocorrelations: FloatArray
    classic: Classic
    verdict: Verdict
    findings: tuple[Finding, ...] = ()
    facts: Sequence[tuple[str, str]] = ()
    deviance: Deviance | None = None
    reports: tuple[ChainReport, ...] = ()

    @property
    def chains(self) -> int:
        return self.classic.geweke_z.shape[1]

    @property
    def converged(self) -> bool:
        return self.verdict.converged

    @property
    def message(self) -> str:
        return self.verdict.message

    def blocks(self) -> Sequence[Block]:
        """The verdict comes last, where a terminal leaves it in view."""
        size = f"{counted(self.chains, 'chain')} of {counted(self.draws, 'draw')}"
        keys, title = ("Mean", "SD", "low", "high", "HPD low", "HPD high"), "The draws, with {} intervals"
        cells = [row.cells() for row in self.estimates]
        return [
            Facts(self.facts or [("Chains", f"{self.title}: {size}")]),
            cell_grid(cells, keys, self.level, title.format(numbers.percent(self.level))),
            *self.chain_blocks(),
            *self.findings,
            self.verdict.finding or Paragraph(self.message),
        ]

    def chain_blocks(self) -> list[Block]:
        """What a summary does not say already."""
        return [_precision(self), _stationarity(self), _run_length(self), *_tuning(self)]

    def columns(self) -> Mapping[str, Any]:
        """One row for each parameter and chain."""
        rows = []
        for row in self.to_dict()["parameters"]:
            lags = {f"lag_{lag}": value for lag, value in row.pop("autocorrelation").items()}
            for chain in range(self.chains):
                own = {key: value[chain] if isinstance(value, list) else value for key, value in row.items()}
                rows.append({"name": row["name"], "chain": chain + 1} | own | lags)
        return by_column(rows)

    def to_dict(self) -> dict[str, Any]:
        deviance = self.deviance
        return {
            "source": self.title,
            "chains": self.chains,
            "draws": self.draws,
            "level": self.level,
            "converged": self.verdict.converged,
            "verdict": self.verdict.message,
            "failures": as_json(self.verdict.failures),
            "parameters": [row.to_dict() | self._tests(place) for place, row in enumerate(self.estimates)],
            **{key: deviance and as_json(getattr(deviance, key)) for key in ("dic", "p_dic")},
            "acceptance": [dict(report.acceptance) for report in self.reports],
            "tuning": [as_json(report.tuning) for report in self.reports],
            "findings": as_json(self.findings),
        }

    def _tests(self, place: int) -> dict[str, Any]:
        by_chain = vars(self.classic) | {"dependence": self.classic.dependence}
        lags = dict(zip(map(str, self.lags), as_json(self.autocorrelations[place]), strict=True))
        return {"autocorrelation": lags} | {key: as_json(values[place]) for key, values in by_chain.items()}


def diagnose_draws(
    title: str, names: Sequence[str], draws: FloatArray, lags: Sequence[int], level: float
) -> Diagnosis:
    """Of draws of shape (parameter, chain, draw)."""
    lags = tuple(sorted({whole_number("A lag", lag, 0) for lag in lags or DEFAULT_LAGS}))
    limits.require_within(len(lags), limits.LAGS, "The number of lags")
    marginals, mixing = summarize_chains(draws, probabilities_for(level), level)
    verdict = verdict_on_draws(names, draws, mixing)
    estimates = drawn_estimates(names, marginals, mixing)
    curves, tests = autocorrelations(draws, lags), classic_diagnostics(draws)
    return Diagnosis(title, draws.shape[2], level, estimates, lags, curves, tests, verdict)


def diagnose_posterior(
    posterior: Posterior, access: RowAccess, names: Sequence[str], lags: Sequence[int], level: float
) -> Diagnosis:
    """Of the named parameters. The verdict is the fit's own, which covers all of them."""
    draws, formula, deviance = posterior.draws, posterior.request.formula, posterior.deviance(access)
    if len(names := posterior.with_spread(names)) < len(draws):
        draws = draws[posterior.parameters.places(names)]
    facts = [("Model", formula), ("Sampler", posterior.run.lines[0])]
    if deviance:
        parts = (numbers.decimals(value, 2) for value in (deviance.dic, deviance.mean, deviance.p_dic))
        facts.append(("DIC", "{}: a mean deviance of {}, and {} effective parameters".format(*parts)))
    elif posterior.likelihood.needs_rows:
        facts.append(("DIC", "needs the fit's rows: give them as data"))
    verdict = posterior.verdict or Verdict(
        (), "The draws are independent and exact, so there is no chain to converge."
    )
    diagnosis = diagnose_draws(formula, names, draws, lags, level)
    return replace(diagnosis, verdict=verdict, facts=facts, deviance=deviance, reports=posterior.run.reports)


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
    headers = ["Parameter", "MCSE", "ESS", "Bulk ESS", "Tail ESS", "R-hat"]
    headers += [f"Lag {lag}" for lag in diagnosis.lags]
    note = "ESS is spectral, as in coda. Lags count kept draws."
    return Grid(headers, rows, "Mixing and autocorrelation", [note])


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
