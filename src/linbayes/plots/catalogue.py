"""The kinds of plot that a fit has. A new kind is one function and one line here."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from linbayes.core.checking import require_choice
from linbayes.core.errors import LinbayesError
from linbayes.core.parameters import COEFFICIENTS
from linbayes.posterior.protocol import Posterior
from linbayes.render.plot_kinds import Plot
from linbayes.results.prediction import Prediction
from linbayes.results.residual_sample import ResidualSample, residual_sample
from linbayes.results.summary import listed_names
from linbayes.rows.access import RowAccess

if TYPE_CHECKING:
    from linbayes.render.canvas import Figure

_MOST_EFFECTS = 20


@dataclass(frozen=True)
class Subject:
    """What to draw."""

    posterior: Posterior
    access: RowAccess
    level: float
    show: Sequence[str] = ()
    variable: str | None = None
    prediction: Prediction | None = None
    """Of new rows."""
    _samples: list[ResidualSample] = field(default_factory=list)

    @property
    def sample(self) -> ResidualSample:
        """The rows are read once for a subject and all its copies."""
        if not self._samples:
            self._samples.append(residual_sample(self.posterior, self.access))
        return self._samples[0]

    @property
    def chosen(self) -> list[str]:
        """The parameters that were asked for, or else all but those of long terms."""
        return self.posterior.with_spread(listed_names(self.posterior, self.show))

    def names(self, most: int) -> tuple[list[str], str]:
        """The parameters to draw, and a note if there was no room for some."""
        names, roles = self.chosen, self.posterior.parameters.by_name
        if len(names) <= most:
            return names, ""
        others = [name for name in names if roles[name].role not in COEFFICIENTS]
        coefficients = self.posterior.most_telling([name for name in names if name not in others])
        note = f"{most} of {len(names):,} parameters. Choose others with show."
        return coefficients[: most - len(others)] + others, note


def _plot(title: str, function: str, needs: str, of: Any = "parameters") -> Plot:
    return Plot(title, f"linbayes.plots.{function}", needs, of)


KINDS = {
    "coefficients": _plot("Coefficients", "coefficients:coefficients", "coefficients"),
    "density": _plot("Posterior densities", "marginals:densities", "spread"),
    "trace": _plot("Trace, autocorrelation and density", "chains:panels", "trace"),
    "prior": _plot("Prior against posterior", "marginals:against_prior", "prior_density"),
    "pairs": _plot("Pairs of parameters", "pairs:pairs", "spread"),
    "groups": _plot("Effects of the groups", "groups:caterpillar", "groups", "groups"),
    "residuals": _plot("Residuals against fitted values", "checks:residuals", "spread residuals", "rows"),
    "qq": _plot("Quantiles of the residuals", "checks:qq", "spread error_quantiles", "rows"),
    "predictive": _plot("Posterior predictive check", "checks:predictive", "spread new_observations", "rows"),
    "influence": _plot("Influential rows", "checks:influence", "leave_one_out", "rows"),
    "effect": _plot("Effect", "checks:effect_of_variable", "variables", "variable"),
    "weights": _plot("Weights of the rows", "weights:weights", "weights", "rows"),
}


def available(posterior: Posterior, with_rows: bool = True) -> dict[str, Plot]:
    """The kinds that this fit has, its own first."""
    kinds, withheld = {**posterior.plots, **KINDS, **posterior.plots}, posterior.withheld
    return {
        name: p
        for name, p in kinds.items()
        if withheld.keys().isdisjoint(p.needs.split()) and (with_rows or not p.needs_rows)
    }


def draw(kind: str, subject: Subject) -> "Figure":
    """One figure."""
    kinds = {**KINDS, **subject.posterior.plots}
    require_choice("plot", kind, kinds)
    for reason in filter(None, map(subject.posterior.withheld.get, kinds[kind].needs.split())):
        raise LinbayesError(f"There is no {kind} plot for this fit: {reason}.")
    return resolve_name(kinds[kind].function)(subject)


def plot_files(subject: Subject, format: str) -> Iterator[tuple[str, bytes]]:
    """The name and content of a file for each plot, drawn one at a time."""
    plan, taken = list(_every_plot(subject)), set()
    for done, (stem, kind, each) in enumerate(plan):
        subject.access.progress("Plotting", done / len(plan))
        # Only letters, digits and a few marks reach the file system, and no two names differ in case alone.
        name = stem = re.sub(r"[^\w+-]+", "_", stem)[:60].strip("_")
        copy = 1
        while name.casefold() in taken:
            copy += 1
            name = f"{stem}_{copy}"
        taken.add(name.casefold())
        yield f"{name}.{format}", draw(kind, each).image(format)


def _every_plot(subject: Subject) -> Iterator[tuple[str, str, Subject]]:
    """A trace for each parameter if chains ran, an effect for each variable, and one of each other kind."""
    posterior = subject.posterior
    for kind, plot in available(posterior, bool(subject.access.open)).items():
        if kind == "trace":
            for name in subject.chosen if posterior.run.reports else ():
                yield f"trace-{name}", kind, replace(subject, show=[name])
        elif plot.of == "variable":
            for covariate in posterior.design.covariates[:_MOST_EFFECTS]:
                yield f"{kind}-{covariate.name}", kind, replace(subject, variable=covariate.name)
        else:
            yield kind, kind, subject
