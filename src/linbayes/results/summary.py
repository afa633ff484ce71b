"""The posterior summary of a fit."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from linbayes.analysis.statements import prior_statements
from linbayes.analysis.tails import moment_orders
from linbayes.analysis.verdict import Verdict
from linbayes.core.errors import LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.request import DEFAULT_LEVEL, checked_level, probabilities_for
from linbayes.core.wording import quoted, suggestion
from linbayes.diagnostics.marginals import describe_draws
from linbayes.diagnostics.summary import summarize_chains
from linbayes.engine.result import Provenance, Result
from linbayes.language.quantities import resolve_name
from linbayes.model.data import DataSummary
from linbayes.posterior.estimates import Estimate, drawn_estimates, exact_estimates
from linbayes.results.derived import Derived, derive


@dataclass(frozen=True)
class Summary:
    """The rows that were asked for, beside the result that they come from."""

    result: Result
    level: float
    parameters: tuple[Estimate, ...]
    standardized: tuple[Estimate, ...]
    derived: tuple[Derived, ...]
    verdict: Verdict | None
    findings: tuple[Finding, ...]

    @property
    def log_marginal_likelihood(self) -> float | None:
        return self.result.exact.log_marginal_likelihood if self.result.exact else None

    @property
    def changed_by_aliases(self) -> set[str]:
        """The coefficients that include the effect of a column that was left out."""
        return {self.result.design.columns[part] for a in self.result.model.aliases for part in a.multiples}

    def to_dict(self) -> dict[str, Any]:
        """The summary as JSON holds it."""
        result, chains = self.result, self.result.chains
        return {
            "formula": result.request.formula,
            **rows_record(result.model.data, result.provenance),
            "errors": str(result.model.errors or "normal"),
            "priors": [{"on": on, "prior": prior} for on, prior in prior_statements(result)],
            "standardize": result.request.standardize,
            "sampler": result.sampler,
            "seed": result.request.sampling.seed,
            "chains": chains and len(chains.reports),
            **{key: chains and getattr(chains, key) for key in ("iterations", "burn_in", "thin")},
            "acceptance": chains and chains.acceptance,
            "converged": self.verdict and self.verdict.converged,
            "verdict": self.verdict and self.verdict.message,
            "level": self.level,
            "r_squared": result.model.r_squared,
            "log_marginal_likelihood": self.log_marginal_likelihood,
            "parameters": [row.to_dict() for row in self.parameters],
            **({"standardized": [row.to_dict() for row in self.standardized]} if self.standardized else {}),
            "derived": [row.to_dict() for row in self.derived],
            "findings": [asdict(finding) for finding in self.findings],
        }


def rows_record(data: DataSummary, provenance: Provenance) -> dict[str, Any]:
    """What became of the rows, as JSON holds it."""
    tally = provenance.tally
    return {
        "rows_used": data.rows,
        "rows_dropped": tally.missing,
        "rows_outside_subset": tally.outside_subset,
        "rows_zero_weight": tally.zero_weight,
        "missing_by_column": dict(tally.missing_by_column),
        "observations": round(data.observations),
        "reading": provenance.note,
    }


def summarize(
    result: Result,
    verdict: Verdict | None,
    findings: tuple[Finding, ...],
    level: float = DEFAULT_LEVEL,
    expressions: Sequence[str] = (),
    show: Sequence[str] = (),
    standardized: bool = False,
) -> Summary:
    """Summarise the parameters in `show`, or all of them, and the derived quantities."""
    level, shown = checked_level(level), set(chosen_names(result, show))
    return Summary(
        result,
        level,
        tuple(row for row in parameter_estimates(result, level) if row.name in shown),
        tuple(row for row in _standardized(result, level) if row.name in shown) if standardized else (),
        tuple(derive(result, expression, level) for expression in expressions),
        verdict,
        findings,
    )


def chosen_names(result: Result, show: Sequence[str]) -> list[str]:
    """The parameters that `show` names, in the model's order. A term stands for all its columns."""
    if not show:
        return list(result.names)
    design = result.design
    known = {
        label: [design.columns[column] for column in term.columns]
        for term in design.terms
        for label in (*term.aliases, term.label)
    } | {name: [name] for name in result.names}
    wanted: set[str] = set()
    for typed in show:
        if (name := resolve_name(typed, list(known))) is None:
            raise LinbayesError(f"There is no parameter {quoted(typed)}. {suggestion(typed, known)}")
        if set(known[name]).isdisjoint(result.names):
            raise LinbayesError(f"{quoted(name)} has no estimate: it was left out of the model as aliased.")
        wanted.update(known[name])
    return [name for name in result.names if name in wanted]


def parameter_estimates(result: Result, level: float) -> list[Estimate]:
    """A row for every parameter."""
    chains, exact = result.chains, result.exact
    if chains is None:
        assert exact is not None
        coefficients, variance = exact.marginals()
        return exact_estimates(result.model.names, coefficients, level) + exact_estimates(
            ["sigma2"], variance, level
        )
    marginals, mixing = chains.statistics
    if level != DEFAULT_LEVEL:
        marginals = describe_draws(chains.draws, probabilities_for(level), level)
    rows = drawn_estimates(chains.names, marginals, mixing)
    # Draws always have a mean and an SD, but under heavy tails they would estimate nothing.
    if not exact:
        orders = moment_orders(result)
        rows = [_without(row, order <= 1, order <= 2) for row, order in zip(rows, orders, strict=True)]
    elif exact.rule and exact.rule.tail_index <= 2:
        moments = np.hstack([[marginal.mean, marginal.sd] for marginal in exact.marginals()]).T
        rows = [_without(row, *np.isnan(pair)) for row, pair in zip(rows, moments, strict=True)]
    return rows


def _without(row: Estimate, no_mean: bool, no_sd: bool) -> Estimate:
    absent = ["mean"] * bool(no_mean) + ["sd", "naive_se", "mcse"] * bool(no_sd)
    return replace(row, **dict.fromkeys(absent, math.nan))  # type: ignore[arg-type]


def _standardized(result: Result, level: float) -> list[Estimate]:
    names, coordinates = result.model.names, result.model.standardized
    exact = result.exact and result.exact.combinations(coordinates.from_original(np.eye(len(names))))
    if exact and not result.chains:
        return exact_estimates(names, exact, level)
    draws = result.draws[: len(names)]
    draws = coordinates.from_original(draws.reshape(len(names), -1)).reshape(draws.shape)
    rows = drawn_estimates(names, *summarize_chains(draws, probabilities_for(level), level))
    return list(map(_without, rows, np.isnan(exact.mean), np.isnan(exact.sd))) if exact else rows
