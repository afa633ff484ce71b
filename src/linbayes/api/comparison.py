"""Comparing models: fits that exist, or formulas that are fitted here on the same rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from linbayes.analysis.verdict import verdict_on
from linbayes.api.loo import criteria_as_json
from linbayes.api.options import make_request
from linbayes.api.rows import rows_of
from linbayes.api.work import working_on
from linbayes.core.findings import Finding
from linbayes.core.progress import Progress
from linbayes.core.wording import counted
from linbayes.engine.common_rows import run_rivals
from linbayes.engine.result import Result
from linbayes.posterior.alias_findings import findings_on
from linbayes.posterior.estimates import finite_or_none
from linbayes.render.blocks import Block
from linbayes.render.comparison import comparison_blocks
from linbayes.results import comparison
from linbayes.results.output import Output, by_column


class Comparison(Output):
    """`comparison[0]` is the first model given, with `.elpd_diff`, `.se_diff`, `.probability` and `.criteria`."""

    def __init__(self, record: comparison.Comparison) -> None:
        self.record = record

    def __len__(self) -> int:
        return len(self.record.entries)

    def __getitem__(self, model: int) -> comparison.Entry:
        return self.record.entries[model]

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What a reader should know, such as why there are no Bayes factors."""
        return self.record.findings

    def blocks(self) -> Sequence[Block]:
        return comparison_blocks(self.record)

    def to_dict(self) -> dict[str, Any]:
        return {
            "observations": round(self.record.observations),
            "units": self.record.units,
            "models": [_as_json(entry) for entry in self.record.entries],
            "findings": [asdict(finding) for finding in self.record.findings],
        }

    def columns(self) -> Mapping[str, Any]:
        return by_column(self.to_dict()["models"])


def compare_results(
    results: Sequence[Result], data: Any, progress: Progress | None, scheduler: str | None, client: Any
) -> Comparison:
    """Each fit reads its own rows, or else `data`."""
    sources = [rows_of(result, data) for result in results]
    with working_on(sources[0], results[0].request.reading, progress, scheduler, client) as work:
        record = comparison.compare(results, sources, work.scan, shared=False)
    unconverged = _of_each(results, lambda code: code == "not_converged")
    return Comparison(replace(record, findings=(*unconverged, *record.findings)))


def compare_formulas(
    formulas: Sequence[str],
    data: Any,
    options: Mapping[str, Any],
    progress: Progress | None,
    scheduler: str | None,
    client: Any,
) -> Comparison:
    """Fit each to the rows that all can use."""
    first = make_request(formulas[0], options)
    with working_on(data, first.reading, progress, scheduler, client) as work:
        results = run_rivals(first, formulas, work.table, work.scan, work.progress)
        record = comparison.compare(results, [rows_of(result) for result in results], work.scan, shared=True)
    findings = [*_of_each(results, lambda code: code != "rows_dropped"), *record.findings]
    tally = results[0].provenance.tally
    if tally.read > tally.used:
        message = f"Left out of the {counted(tally.read, 'row')} by all models: {tally.reasons()}."
        findings.append(Finding("rows_dropped", message))
    if not all(result.exact for result in results):
        findings.append(Finding("seed", f"The chains ran with seed {results[0].request.sampling.seed}."))
    return Comparison(replace(record, findings=tuple(findings)))


def _of_each(results: Sequence[Result], wanted: Callable[[str], bool]) -> list[Finding]:
    """The fits' own findings, by their codes."""
    return [
        replace(finding, message=f"Model {number}: {finding.message}")
        for number, result in enumerate(results, 1)
        for finding in findings_on(result, None if result.exact else verdict_on(result))
        if wanted(finding.code)
    ]


def _as_json(entry: comparison.Entry) -> dict[str, Any]:
    texts = {"formula": entry.formula, "options": entry.options}
    values = {name: finite_or_none(value) for name, value in vars(entry).items() if isinstance(value, float)}
    values["largest_pareto_k"] = values.pop("largest_k")
    return texts | criteria_as_json(entry.criteria) | values
