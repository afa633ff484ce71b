"""From a request and data to a Bayes factor for each term."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linbayes.core.dialect import as_typed
from linbayes.core.errors import DataError, FormulaError, LinbayesError
from linbayes.core.findings import Finding
from linbayes.core.progress import Progress
from linbayes.core.threads import single_threaded_blas
from linbayes.core.wording import counted, listed, printable, quoted
from linbayes.design.design import Design
from linbayes.design.learn import learn_design
from linbayes.design.steps import Step
from linbayes.engine.checks import with_checks
from linbayes.engine.fitting import fit_rows
from linbayes.posterior.provenance import Provenance
from linbayes.request.request import Request
from linbayes.results.anova import SCALE_MULTIPLES, Anova, TermEvidence
from linbayes.rows.source import RowSource
from linbayes.solvers.anova.evidence import COVARIATE_SHARE, GROUP_SCALE, Collinear, Evidence
from linbayes.solvers.anova.sums import Coding, Sums, main_effects
from linbayes.tables.batch import Scan, Table

# The standard error of each log marginal likelihood: at the chosen scale, and at its multiples.
_TOLERANCES = 0.0007, 0.006, 0.006
_MOST_CODES = 6


def analyse_terms(
    request: Request, scale: float, checks: bool, table: Table, scan: Scan, progress: Progress
) -> Anova:
    """Each term is added to the model of all the terms that do not contain it."""
    design, column_source = learn_design(request, table, scan)
    _require_anova(design)
    source = RowSource(main_effects(design), table, column_source)
    main, row_counts = source.summarize(scan)
    coding = Coding(source.design, main)
    sums, terms = coding.sums(source, scan), design.terms
    powers = [sum((_powers(coding.variables[v].step) for v in term), Counter[str]()) for term in coding.terms]
    bases = [frozenset(i for i, each in enumerate(powers) if not own <= each) for own in powers]
    models = sorted({*bases, *(base | {place} for place, base in enumerate(bases))}, key=len)
    scales, found = [scale * multiple for multiple in (1, *SCALE_MULTIPLES)], {}
    with single_threaded_blas():
        for done, model in enumerate(models):
            progress("Comparing models", done / len(models))
            try:
                found[model] = np.array(list(Evidence(coding, sums, model).at(scales, _TOLERANCES)))
            except Collinear:
                labels = listed(quoted(terms[place].label) for place in sorted(model))
                raise DataError(
                    f"Among {labels}, a term with a covariate is constant or follows from the others. Leave it out."
                ) from None
    rows = []
    for place, base in enumerate(bases):
        (larger, its_error), (smaller, error) = found[base | {place}].T, found[base].T
        chosen, *others = (larger - smaller).tolist()
        rows.append(
            TermEvidence(terms[place].label, chosen, math.hypot(its_error[0], error[0]), tuple(others))
        )
    findings = [*Provenance((), row_counts, None, None).findings(), *_coded_factors(design, sums)]
    for place, base in enumerate(bases):
        if coding.rank(sums, base | {place}) == coding.rank(sums, base):
            message = f"{quoted(terms[place].label)} follows from the other terms in these rows, so its Bayes factor "
            findings.append(Finding("aliased", message + "says nothing of its own effect.", serious=True))
    if checks and not design.group_terms:
        findings += _cautions(request, replace(source, design=design), scan, progress)
    priors = {"factors": scale, "covariates": scale * COVARIATE_SHARE, "group effects": GROUP_SCALE}
    kinds = {"factors" if variable.is_factor else "covariates" for variable in coding.variables}
    used = {
        kind: r for kind, r in priors.items() if kind in kinds or (kind == "group effects" and coding.within)
    }
    size = round(main.observations)
    return Anova(request.formula, size, column_source.note, scale, used, tuple(rows), tuple(findings))


def _powers(step: Step) -> Counter[str]:
    """The degree of each factor of a product, so that I(x^2) contains x as a:b contains a."""
    if step.operation == "infix" and set(step.setting) == {"*"}:
        return sum(map(_powers, step.operands), Counter[str]())
    if step.operation == "infix" and step.setting == ("^",) and step.operands[1].setting in range(1, 10):
        return Counter({name: n * step.operands[1].setting for name, n in _powers(step.operands[0]).items()})
    return Counter([step.title])


def _require_anova(design: Design) -> None:
    if design.structure - {"groups"}:
        raise FormulaError(
            "anova has no default prior for absorbed effects or smooths. Write (1 | g) for groups, and poly() or "
            "ns() for a curve. Or test terms with `test`, after a fit."
        )
    if not design.has_intercept or not design.terms:
        raise FormulaError("anova needs an intercept, and at least one term to test.")
    for term in design.group_terms:
        if term.columns != ("Intercept",):
            raise FormulaError(
                f"anova has no default prior for slopes that vary by {quoted(term.grouping)}. Write "
                f"(1 | {term.grouping}), and add (1 | {term.grouping}:a) to let the effect of a factor a vary."
            )
    present = {frozenset(), *(term.variables for term in design.terms)}
    for each in design.terms:
        for margin in (each.variables - {variable} for variable in sorted(each.variables)):
            if margin not in present:
                raise FormulaError(
                    f"anova tests {quoted(each.label)} as an interaction, so the formula needs "
                    f"{quoted(':'.join(sorted(margin)))} too. Write * for : or /."
                )


def _coded_factors(design: Design, sums: Sums) -> Iterator[Finding]:
    for variable, values in zip(design.bound_formula.variables, sums.distinct, strict=True):
        is_number = variable.step.operation == "column" and not variable.is_factor
        if is_number and len(values) <= min(_MOST_CODES, sums.products[0, 0] / 2):
            yield Finding(
                "numeric_codes",
                f"{printable(variable.label)} has only {counted(len(values), 'value')}, and is tested as a covariate, "
                f"with one slope. If they stand for groups, write factor({printable(variable.text)}).",
            )


def _cautions(request: Request, source: RowSource, scan: Scan, progress: Progress) -> Iterator[Finding]:
    """What `fit` finds wrong with the model of all the terms. Only a new formula can mend it here."""
    try:
        posterior = with_checks(fit_rows(request, source, scan, progress), source, scan, progress)
    except LinbayesError:  # The flat prior needs more rows than these priors do.
        return
    for finding in posterior.assumptions.findings:
        advice = "The Bayes factors do not allow for this."
        if finding.remedy and set(finding.remedy) - {"formula", "subset"}:
            advice += f" For a test that does, use `test` after a fit with {as_typed(finding.remedy)}."
            finding = replace(finding, remedy=None)
        yield replace(finding, message=f"{finding.message} {advice}").with_advice()
