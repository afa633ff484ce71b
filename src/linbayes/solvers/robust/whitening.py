"""From rows of [1 X y] to the orthonormal columns and the residuals that the sandwich is made of."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from linbayes.core.arrays import FloatArray
from linbayes.core.wording import listed
from linbayes.design.design import DesignRows
from linbayes.solvers.robust.estimate import Residuals
from linbayes.solvers.robust.sandwich import Sandwich
from linbayes.tables.batch import Batch


@dataclass(frozen=True)
class Whitening:
    """[Z e] is `(matrix - centre) @ loadings`, less a row of each table of `effects`. It can be sent to a cluster."""

    centre: FloatArray
    loadings: FloatArray
    mean_weight: float
    clusters: Sequence[str]
    effects: Mapping[str, FloatArray] = field(default_factory=dict)
    """By absorbed factor, of shape (level, column of [Z e])."""
    crossing: Mapping[str, FloatArray] = field(default_factory=dict)
    """1 over the weight of each level, for the absorbed factors that cross the clusters and are not columns of Z."""
    as_precisions: bool = False
    """Whether the rows are multiplied by the roots of their weights, and then count as unweighted."""
    controls: Sequence[str] = ()
    """The absorbed factors that are columns of Z."""
    kept_share: float = 1.0
    """The share of the observations that the `crossing` factors leave."""

    def __call__(self, batch: Batch, rows: DesignRows) -> Residuals:
        values = np.subtract(rows.matrix, self.centre, out=rows.matrix) @ self.loadings
        for name, table in self.effects.items():
            values -= table.take(rows.side[name], axis=0)
        # Dividing z by the root of 1 - d makes z / sqrt(1 - z'z) into z / sqrt(1 - d - z'z), as CR2 has it.
        for name, inverses in self.crossing.items():
            left = 1 - rows.precisions * inverses.take(rows.side[name])
            values[:, :-1] /= np.sqrt(np.where(left > 1e-9, left, np.inf))[:, None]
        weights = None if rows.weights is None else rows.weights / self.mean_weight
        if weights is not None and self.as_precisions:
            values, weights = values * np.sqrt(weights)[:, None], None
        return Residuals(values, weights, rows.counts, [rows.side[name] for name in self.clusters])

    def discounted(self, sandwich: Sandwich) -> Sandwich:
        """With its degrees of freedom times `kept_share`."""
        return replace(sandwich, expected=sandwich.expected * self.kept_share**0.5)

    def stand_ins(self) -> Iterator[str]:
        """What is not exactly CR2, in words."""
        if self.crossing:
            yield (
                f"The effects of {listed(self.crossing)} are too many for exact CR2 here. In its place each row's "
                "leverage includes its share of its own level, and the degrees of freedom are cut in proportion."
            )
        if self.as_precisions:
            yield "With so many absorbed effects, CR2 corrects for leverage as if the weights were inverse variances."
