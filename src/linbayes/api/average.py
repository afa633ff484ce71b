"""What `linbayes.select` gives."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from linbayes.api.fit import Fit
from linbayes.posterior.estimates import Estimate
from linbayes.render.blocks import Block
from linbayes.results.output import Output

if TYPE_CHECKING:
    from linbayes.solvers.averaging.posterior import AveragedPosterior
    from linbayes.solvers.averaging.tables import ModelRow


class ModelAverage(Fit, Output):
    """A `Fit` that is its own summary: `average["Age"]` is one coefficient, with `.mean`, `.sd`, `.low` and so on."""

    posterior: "AveragedPosterior"

    def __getitem__(self, name: str) -> Estimate:
        return self.summary()[name]

    @property
    def inclusion(self) -> dict[str, float]:
        """Each term's posterior probability of being in the model."""
        return {term.name: term.inclusion_probability for term in self.posterior.terms}

    @property
    def models(self) -> tuple["ModelRow", ...]:
        """Up to 100 of the most probable models, the best first, each with `.terms` and `.probability`."""
        return self.posterior.models

    def blocks(self) -> Sequence[Block]:
        return self.summary().blocks()

    def to_dict(self) -> dict[str, Any]:
        return self.summary().to_dict()

    def columns(self) -> Mapping[str, Any]:
        return self.summary().columns()
