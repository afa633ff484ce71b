"""A way to find the posterior of some kinds of model."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

from linbayes.core.priors import Flat, G, Gaussian, Prior, Weak
from linbayes.design.design import Design
from linbayes.likelihoods.protocol import Likelihood
from linbayes.posterior.problem import Problem
from linbayes.posterior.protocol import Posterior
from linbayes.request.request import Request
from linbayes.rows.access import RowAccess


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

    def supports(self, request: Request) -> bool:
        return (
            isinstance(request.likelihood, self.likelihoods)
            and all(isinstance(prior, self.priors) for _, prior in request.prior)
            and set(request.given()) <= set(self.options)
        )

    def check(self, request: Request, design: Design, rows: int | None) -> None:
        """Refuse what it can before the rows are read. There are about so many, if that is known."""
        return

    @abstractmethod
    def solve(self, problem: Problem, access: RowAccess) -> Posterior: ...

    @abstractmethod
    def restore(self, problem: Problem, state: Mapping[str, Any]) -> Posterior:
        """The posterior whose `state` this is, in plain form. Any error is taken for a damaged file."""
