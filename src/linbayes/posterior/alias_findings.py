"""What a reader should know about a fit, beyond its numbers."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from linbayes.analysis.modes import mode_findings
from linbayes.analysis.tails import moment_orders
from linbayes.analysis.verdict import Verdict
from linbayes.core.findings import Finding
from linbayes.core.wording import counted, listed, printable
from linbayes.design.design import Design, Tally
from linbayes.engine.result import Provenance, Result
from linbayes.model.aliases import Alias
from linbayes.model.building import build_model
from linbayes.posterior.prior_check import prior_findings


def findings_on(result: Result, verdict: Verdict | None) -> tuple[Finding, ...]:
    """All the findings, the serious ones first."""
    found = [
        *filter(None, [verdict.finding if verdict else None]),
        *on_rows(result.provenance.tally),
        *_on_updates(result.provenance),
        *_on_posterior(result),
        *mode_findings(result.chains),
        *prior_findings(result),
        *_on_absorbed_under_shrinkage(result),
        *(_on_alias(result, a) for a in result.model.aliases),
    ]
    return tuple(sorted(found, key=lambda finding: not finding.serious))


def on_rows(tally: Tally) -> Iterator[Finding]:
    """The rows that were left out."""
    if tally.missing or tally.zero_weight:
        yield Finding("rows_dropped", f"Left out of the {counted(tally.read, 'row')}: {tally.reasons()}.")


def _on_updates(provenance: Provenance) -> Iterator[Finding]:
    for name, times in Counter(filter(None, provenance.files)).items():
        if times > 1:
            yield Finding(
                "added_again",
                f"The rows of {printable(name)} were added {times:,} times. Unless it held new rows each time, "
                "they count more than once, and the intervals are too narrow.",
            )


def _on_alias(result: Result, alias: Alias) -> Finding:
    columns = result.design.columns
    name, parts = printable(columns[alias.column]), [printable(columns[part]) for part in alias.multiples]
    if not parts:
        message = f"{name} is left out: it is 0 in every row used."
    elif result.design.has_intercept and list(alias.multiples) == [0]:
        message = f"{name} is left out: it is the same in every row used, so Intercept includes its effect."
    elif factors := _absorbing_terms(result.design, alias):
        message = (
            f"{name} cannot be estimated, and is left out: it does not vary apart from {listed(factors)}, whose "
            "coefficients include its effect. To estimate it, fit the model without that."
        )
        (own,) = (term for term in result.design.terms if alias.column in term.columns)
        if not result.design.has_intercept and (
            kept := set(own.columns) & set(result.model.columns.tolist())
        ):
            others = listed(printable(columns[column]) for column in sorted(kept))
            message += (
                f" Nor is {others} an effect of {printable(own.label)}: it stands in for the intercept."
            )
    else:
        message = (
            f"{name} is left out: it is {'a multiple' if len(parts) == 1 else 'a combination'} of {listed(parts)}, "
            f"whose {'coefficient includes' if len(parts) == 1 else 'coefficients include'} its effect."
        )
    return Finding("aliased", message, columns[alias.column])


def _on_absorbed_under_shrinkage(result: Result) -> Iterator[Finding]:
    """The prior check keeps shrinkage on both sides, so it cannot see that only shrinkage gives an estimate."""
    design, model = result.design, result.model
    is_deficient = len(model.r) <= len(model.names) < model.data.observations
    if not (model.prior.shrinkage and is_deficient and any(term.cells > 1 for term in design.terms)):
        return
    for alias in build_model(replace(result.request, priors=()), design, model.data).aliases:
        if (factors := _absorbing_terms(design, alias)) and (
            name := design.columns[alias.column]
        ) in model.names:
            message = f"The data alone cannot tell {printable(name)} from {listed(factors)}."
            yield Finding("prior_influential", f"{message} Its estimate rests on the prior.", name)


def _absorbing_terms(design: Design, alias: Alias) -> list[str]:
    """The other terms in an alias, if one has more cells than the aliased column's own, as a finer factor has."""
    own = next((term for term in design.terms if alias.column in term.columns), None)
    others = [t for t in design.terms if t is not own and not alias.multiples.keys().isdisjoint(t.columns)]
    is_absorbed = own and any(term.cells > own.cells for term in others)
    return [printable(term.label) for term in others] if is_absorbed else []


def _on_posterior(result: Result) -> Iterator[Finding]:
    exact = result.exact
    if exact and exact.rule is None:
        yield Finding(
            "perfect_fit",
            "The fit is perfect: the columns give the response exactly, to rounding, so sigma2 is 0 and the "
            "coefficients have no spread. Check that no covariate is made from the response.",
            serious=True,
        )
    elif exact and exact.rule and exact.rule.tail_index <= 2:
        yield Finding(
            "no_moments",
            "With so few rows to spare, the posterior's tails are too heavy for some means or SDs to exist. "
            "Those are not given; medians and intervals are sound.",
        )
    elif not exact and (heavy := moment_orders(result) <= 2).any():
        names = listed((printable(n) for n, is_heavy in zip(result.names, heavy, strict=True) if is_heavy), 4)
        yield Finding(
            "no_moments", f"The tail is too heavy for an SD to exist for {names}: use the interval."
        )
