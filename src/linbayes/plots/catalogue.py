"""The kinds of plot that a fit has. A new kind is one function and one line here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from linbayes.core.errors import LinbayesError
from linbayes.core.progress import Progress
from linbayes.core.request import require_choice
from linbayes.engine.result import Result
from linbayes.results.residual_sample import Glance
from linbayes.results.summary import chosen_names
from linbayes.rows.source import RowSource
from linbayes.solvers.normal.left_out import can_leave_out
from linbayes.tables.batch import Scan

if TYPE_CHECKING:
    from linbayes.render.canvas import Figure


@dataclass(frozen=True)
class Subject:
    """What to draw. `rows` gives the fit's rows, or says why it cannot. `glance` reads them only once."""

    result: Result
    show: Sequence[str]
    level: float
    variable: str | None
    rows: Callable[[], RowSource]
    glance: Callable[[], Glance]
    scan: Scan
    progress: Progress

    def names(self, most: int) -> tuple[list[str], str]:
        """The parameters to draw, and a note if there was no room for some."""
        names = chosen_names(self.result, self.show)
        if len(names) <= most:
            return names, ""
        others = [name for name in names if name not in self.result.model.names]
        note = f"{most} of {len(names):,} parameters. Choose others with show."
        if self.result.model.prior.shrinkage:  # Most slopes are near 0, and those furthest from it tell most.
            rows = dict(zip(self.result.names, self.result.quantiles, strict=True))
            names = [name for name in names if name not in others]
            names.sort(key=lambda name: -abs(rows[name][2]) / (rows[name][4] - rows[name][0] or 1))
        return names[: most - len(others)] + others, note


def _always(result: Result) -> str | None:
    return None


def _needs_spread(result: Result) -> str | None:
    return "the fit is perfect" if result.exact and not result.exact.rule else None


def _needs_spare_row(result: Result) -> str | None:
    return _needs_spread(result) or (None if can_leave_out(result.exact) else "it has no row to spare")


def _needs_slopes(result: Result) -> str | None:
    return None if result.model.names else "the model has no coefficients"


def _needs_variables(result: Result) -> str | None:
    return None if result.design.covariates else "the model has no variables"


def _needs_student(result: Result) -> str | None:
    return None if result.model.errors else "only Student-t errors give the rows weights"


@dataclass(frozen=True)
class Kind:
    """`function` is "module.name" in this package, and takes a `Subject`."""

    title: str
    function: str
    obstacle: Callable[[Result], str | None] = _always
    """Why a fit has no such plot, if it has none."""
    needs_rows: bool = False
    needs_variable: bool = False


KINDS = {
    "coefficients": Kind("Coefficients", "marginals.coefficients", _needs_slopes),
    "density": Kind("Posterior densities", "marginals.densities", _needs_spread),
    "trace": Kind("Trace, autocorrelation and density", "chains.panels", _needs_spread),
    "prior": Kind("Prior against posterior", "marginals.against_prior", _needs_spread),
    "pairs": Kind("Pairs of parameters", "pairs.pairs", _needs_spread),
    "residuals": Kind("Residuals against fitted values", "checks.residuals", _needs_spread, needs_rows=True),
    "qq": Kind("Quantiles of the residuals", "checks.qq", _needs_spread, needs_rows=True),
    "predictive": Kind("Posterior predictive check", "checks.predictive", _needs_spread, needs_rows=True),
    "influence": Kind("Influential rows", "checks.influence", _needs_spare_row, needs_rows=True),
    "effect": Kind("Effect", "checks.effect_of_variable", _needs_variables, True, needs_variable=True),
    "weights": Kind("Weights of the rows", "weights.weights", _needs_student, needs_rows=True),
}


def available(result: Result, with_rows: bool = True) -> list[str]:
    """The kinds that this fit has."""
    return [
        name
        for name, kind in KINDS.items()
        if not kind.obstacle(result) and (with_rows or not kind.needs_rows)
    ]


def draw(kind: str, subject: Subject) -> "Figure":
    """One figure."""
    require_choice("plot", kind, tuple(KINDS))
    if reason := KINDS[kind].obstacle(subject.result):
        raise LinbayesError(f"There is no {kind} plot for this fit: {reason}.")
    module, function = KINDS[kind].function.split(".")
    return getattr(import_module(f"{__package__}.{module}"), function)(subject)
