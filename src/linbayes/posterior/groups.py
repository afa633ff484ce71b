"""What a posterior says of single groups, which are too many to be parameters."""

from collections.abc import Sequence
from dataclasses import dataclass

from linbayes.core.arrays import FloatArray


@dataclass(frozen=True)
class EffectByGroup:
    """One effect, such as the intercept, in every group of one grouping. What is not known is NaN."""

    grouping: str
    effect: str
    labels: Sequence[str]
    rows: FloatArray
    """How many each group has."""
    mean: FloatArray
    sd: FloatArray
    low: FloatArray
    high: FloatArray
    note: str = ""
    """What the effects are measured from, as a sentence."""

    @property
    def title(self) -> str:
        return f"{self.effect} by {self.grouping}"
