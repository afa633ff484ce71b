"""What a solver is given, and what every posterior remembers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linbayes.core.wording import counted, listed
from linbayes.design.design import Design
from linbayes.model.building import build_model
from linbayes.model.data import DataSummary
from linbayes.model.decisions import Decisions
from linbayes.model.model import Model
from linbayes.model.smooths import Smoothness
from linbayes.posterior.provenance import Provenance
from linbayes.request.request import Request


@dataclass(frozen=True)
class Problem:
    """A request, whose seed is set, with the design and the summary of the rows that it has led to."""

    request: Request
    design: Design
    data: DataSummary
    provenance: Provenance
    held: tuple[Smoothness, ...] = ()
    """The SDs of the smooths, for a solver that does not integrate over them."""

    def model(self, state: Mapping[str, Any] | None = None) -> Model:
        """The one model that the request declares. A saved posterior's `state` holds what was decided about it."""
        decisions = Decisions.from_dict(state["decisions"], len(self.design.columns)) if state else None
        return build_model(self.request, self.design, self.data, decisions, self.held)

    def without_priors(self) -> "Problem":
        return replace(self, request=self.request.without_priors())

    def rows_as_json(self) -> dict[str, Any]:
        row_counts = self.provenance.row_counts
        return {
            "rows_used": self.data.rows,
            "rows_dropped": row_counts.missing,
            "rows_outside_subset": row_counts.outside_subset,
            "rows_zero_weight": row_counts.zero_weight,
            "missing_by_column": dict(row_counts.missing_by_column),
            "observations": round(self.data.observations),
            "reading": self.provenance.note,
        }

    def rows_in_words(self) -> str:
        """Where the rows came from, and how many were used."""
        request, data, read = self.request, self.data, self.provenance.row_counts.read
        sources, text = self.provenance.sources, counted(data.rows, "row")
        if not all(source.in_memory for source in sources):
            text = f"{listed(source.title for source in sources)}: {text}"
        if read > data.rows:
            text += f" used of {read:,}"
        if request.subset:
            text += f", where {request.subset}"
        if request.counts:
            text += f", which stand for {data.observations:,.0f} by the counts in {request.counts}"
        return text + (f", weighted by {request.weights}" if request.weights else "")

    def generator(self, seed: int | None = None) -> np.random.Generator:
        """Random numbers that the fit's seed fixes unless another is given, and that no chain has used."""
        return np.random.default_rng([self.request.sampling.seed if seed is None else seed, 1])
