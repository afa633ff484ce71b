"""Which solver serves a request."""

from pkgutil import resolve_name

from linbayes.core.errors import LinbayesError, PriorError
from linbayes.core.priors import Shrinkage
from linbayes.core.wording import listed, quoted
from linbayes.design.design import Design
from linbayes.posterior.solver import Solver
from linbayes.request.request import Request

# By name, in the order in which they are asked. Each is imported only if those before it decline.
SOLVERS: dict[str, str | Solver] = {
    "smooth": "linbayes.solvers.smooth.solver:SmoothSolver",
    "normal": "linbayes.solvers.normal.solver:NormalSolver",
    "robust": "linbayes.solvers.robust.solver:RobustSolver",
    "student": "linbayes.solvers.student.solver:StudentSolver",
    "shrinkage": "linbayes.solvers.shrinkage.solver:ShrinkageSolver",
    "averaging": "linbayes.solvers.averaging.solver:AveragingSolver",
    "absorbed": "linbayes.solvers.absorbed.solver:AbsorbedSolver",
    "groups": "linbayes.solvers.groups.solver:GroupSolver",
    "robust absorbed": "linbayes.solvers.robust.absorbed:RobustAbsorbedSolver",
    "sigma_by": "linbayes.solvers.covariance.solver:SpreadSolver",
    "ar1": "linbayes.solvers.covariance.solver:SeriesSolver",
    "censored": "linbayes.solvers.censored.solver:CensoredSolver",
    "censored groups": "linbayes.solvers.censored_groups.solver:CensoredGroupSolver",
    "student shrinkage": "linbayes.solvers.shrinkage.student:StudentShrinkageSolver",
    "quantile": "linbayes.solvers.quantile.solver:QuantileSolver",
}
_TERMS = {"absorbed": "absorbed effects", "groups": "group effects"}


def solver_named(name: str) -> Solver:
    if name not in SOLVERS:
        raise LinbayesError(f"it was made by the solver {quoted(name)}, which this program lacks")
    entry = SOLVERS[name]
    return resolve_name(entry)() if isinstance(entry, str) else entry


def solver_for(request: Request, design: Design) -> Solver:
    """The first that supports the request. That none does is an error."""
    if design.smooths and (request.model_prior or any(isinstance(p, Shrinkage) for _, p in request.prior)):
        what = "select" if request.model_prior else "a shrinkage prior"
        raise PriorError(
            f"A smooth has a prior of its own, which {what} cannot be mixed with. Use a spline of fixed smoothness, "
            "such as ns(x, 5)."
        )
    for solver in map(solver_named, (name for name in SOLVERS if name != "smooth" or design.smooths)):
        if solver.supports(request, design):
            if design.structure <= solver.terms:
                return solver
            return resolve_name("linbayes.solvers.smooth.held:HeldSmoothness")(solver)
    kinds = dict.fromkeys(f"the {prior.name} prior" for _, prior in request.prior)
    others = [name for name in request.given() if name not in Solver.options]
    parts = [
        f"{request.likelihood.name} errors",
        *kinds,
        *others,
        *(_TERMS.get(k, k) for k in sorted(design.structure - {"smooths"})),
    ]
    plainer = request.but(errors=None)
    works = request.errors and any(solver_named(name).supports(plainer, design) for name in SOLVERS)
    advice = " The same works with normal errors." * bool(works)
    advice += " In place of absorbing a factor, write it as a factor() term." * bool(design.absorbed)
    raise PriorError(f"No solver supports {listed(parts)}.{advice}")
