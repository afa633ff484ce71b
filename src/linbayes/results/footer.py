"""What stands under a table of estimates in a paper: the facts that tell models apart, and notes on them."""

from collections.abc import Callable, Collection, Sequence

from linbayes.core.wording import listed
from linbayes.posterior.assumptions import TROUBLES
from linbayes.posterior.protocol import Posterior
from linbayes.render import numbers
from linbayes.results.variance import RSquared

_NOT_CONVERGED = "the chains did not converge, so these numbers cannot be trusted"


def footer_facts(
    posterior: Posterior, shares: Sequence[RSquared], label: Callable[[str], str] = str
) -> dict[str, list[str]]:
    """Each row's label and its cells: one, or an estimate and its interval. A row that does not apply is empty."""
    request, design, data, details = posterior.request, posterior.design, posterior.data, posterior.details()
    sizes = {name: f"{label(name)} ({grouping.size:,})" for name, grouping in design.groupings.items()}
    limits = {"≤": request.censored_below, "≥": request.censored_above}
    fitted = {"R² (least squares)": "r_squared", "Within R² (least squares)": "within_r_squared"}
    if request.errors or request.sigma_by:  # Least squares would then be another fit, with other slopes.
        fitted = {}
    priors = listed(dict.fromkeys(prior.name for _, prior in request.prior))
    facts = {
        "Response": label(design.response),
        **{f"Fixed effects: {label(name)}": "Yes" for name in design.absorbed},
        "Groups": listed(dict.fromkeys(sizes[term.grouping] for term in design.group_terms)),
        "Clusters": listed(sizes[name] for name in design.clusters),
        "Intervals": request.robust and not design.clusters and "robust",
        "Errors": request.errors and str(request.errors),
        "Sigma by": request.sigma_by and label(request.sigma_by),
        "Censored": listed(
            f"{side} {limit if isinstance(limit, str) else numbers.significant(limit, 6)}"
            for side, limit in limits.items()
            if limit is not None
        ),
        "Quantile": request.quantile and posterior.estimand.strip("quantiles "),
        "Weights": request.weights and label(request.weights),
        "Counts": request.counts and label(request.counts),
        "Subset": request.subset,
        "Prior": "averaged" if request.model_prior else priors or "flat",
        **{f"Effective df: {label(s.name)}": f"{s.effective_df:.1f}" for s in posterior.smoothness},
        "N": f"{data.observations:,.0f}",
        **{name: details.get(key) is not None and f"{details[key]:.3f}" for name, key in fitted.items()},
    }
    bayesian = {f"Bayesian {share.kind} R²".replace("  ", " "): [*share.cells()] for share in shares}
    return {name: [str(cell)] if cell else [] for name, cell in facts.items()} | bayesian


def smooth_facts(posterior: Posterior) -> list[tuple[str, str]]:
    """A line for each smooth, under one label."""
    lines: list[tuple[str, str]] = []
    for found, smooth in zip(posterior.smoothness, posterior.design.smooths, strict=True):
        most = len(smooth.penalised) + (smooth.line is not None)
        line = f"{found.name}: {found.effective_df:.1f} effective degrees of freedom, of at most {most}"
        line += " (a larger k may bend more)" * (found.effective_df > 0.9 * most >= 3)
        if found.held_sd:
            line += (
                f"; sd({found.name}) is held at its posterior mode, {numbers.significant(found.held_sd, 3)}"
            )
        lines.append(("Smooths" * (not lines), line))
    return lines


def reference_levels(posterior: Posterior, shown: Collection[str]) -> list[str]:
    """Those of the factors in the terms that have a coefficient among the `shown`."""
    design, shown = posterior.design, set(shown)
    places = {k for k, column in enumerate(design.columns) if shown.intersection(posterior.names_for(column))}
    terms = (term for term in design.terms if places.intersection(term.columns))
    return list(dict.fromkeys(level for term in terms for level in term.references))


def footer_notes(posterior: Posterior, label: Callable[[str], str] = str) -> dict[str, str]:
    """By heading. A note that does not apply is empty."""
    priors = [f"{on}: {prior}" for on, prior in posterior.priors_in_words()]
    priors += ["on the standardized covariates"] * posterior.request.standardize
    return {
        "Revised": _revision(posterior, label),
        "Priors": "; ".join(priors),
        "Warning": _NOT_CONVERGED * bool(chain_warnings(posterior)),
    }


def chain_warnings(posterior: Posterior) -> tuple[str, ...]:
    """A note for any table that is shown without the summary's findings, if the chains failed."""
    verdicts = (each.verdict for each in (posterior, posterior.revised) if each)
    return (f"Warning: {_NOT_CONVERGED}.",) * any(verdict and not verdict.converged for verdict in verdicts)


def _revision(posterior: Posterior, label: Callable[[str], str]) -> str:
    if not (revised := posterior.revised):
        return ""
    found = listed(dict.fromkeys(TROUBLES[finding.code] for finding in posterior.assumptions.findings))
    request, groups = revised.request, [term.grouping for term in revised.design.group_terms]
    allowances = {
        f"clusters of {listed(map(label, revised.design.clusters))}": revised.design.clusters,
        f"effects of {listed(map(label, dict.fromkeys(groups)))}": groups,
        "unequal variance": request.robust or request.sigma_by,
        f"errors that are {revised.likelihood.in_words({})}": request.errors,
    }
    allowed = listed(what for what, applies in allowances.items() if applies)
    return f"the checks found {found}. Go by the revised intervals, which allow for {allowed}"
