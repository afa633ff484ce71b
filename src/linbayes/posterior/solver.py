"""A way to find the posterior of some kinds of model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from linbayes.core.priors import Flat, G, Gaussian, Prior, Weak, is_on_sd
from linbayes.design.design import Design, RowCounts
from linbayes.likelihoods.protocol import Likelihood
from linbayes.model.data import DataSummary
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.request.request import Request
from linbayes.rows.access import RowAccess
from linbayes.rows.source import RowSource
from linbayes.tables.batch import Scan


class Solver(ABC):
    """It supports only what it lists, so a new likelihood, prior or option is refused until a solver takes it on."""

    name: ClassVar[str]
    """What a saved fit calls it."""
    likelihoods: ClassVar[tuple[type[Likelihood], ...]]
    priors: ClassVar[tuple[type[Prior], ...]] = (Flat, Gaussian, Weak, G)
    options: ClassVar[tuple[str, ...]] = (
        "prior",
        "noise_prior",
        "errors",
        "standardize",
        "subset",
        "weights",
        "counts",
    )
    terms: ClassVar[frozenset[str]] = frozenset()
    """The kinds of term that it takes beyond plain columns: some of `Design.structure`."""
    summary_type: ClassVar[type[DataSummary]] = DataSummary

    def supports(self, request: Request, design: Design) -> bool:
        """A smooth is a normal prior on some columns, so a solver need not list it, nor the priors on its SD."""
        on_coefficients = [prior for target, prior in request.prior if not is_on_sd(target)]
        return (
            design.structure <= self.terms | {"smooths"}
            and isinstance(request.likelihood, self.likelihoods)
            and all(isinstance(prior, self.priors) for prior in on_coefficients)
            and set(request.given()) <= {*self.options, *["group_prior"] * bool(design.smooths)}
        )

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        """Refuse what it can before the rows are read. There are about so many, if that is known."""
        return

    def summarize(self, source: RowSource, scan: Scan) -> tuple[DataSummary, RowCounts]:
        """What it keeps of the rows, as its `summary_type`. An update merges that with the fit's."""
        return source.summarize(scan)

    @abstractmethod
    def solve(self, problem: Problem, access: RowAccess) -> Posterior: ...

    @abstractmethod
    def restore(self, problem: Problem, state: Mapping[str, Any]) -> Posterior:
        """The posterior whose `state` this is, in plain form. Any error is taken for a damaged file."""
