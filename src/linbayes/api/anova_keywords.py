"""The options of `anova`."""

from typing import Annotated

from linbayes.request.keywords import ReadingOptions, Subset
from linbayes.request.option import Option


class AnovaOptions(ReadingOptions, total=False):
    subset: Subset
    counts: Annotated[str | None, Option("Rows", "COLUMN", "How many rows each row stands for.")]


EffectScale = Annotated[
    float,
    Option(
        "Model", "R", "Of the prior on effects: 0.5 (default) is medium, 0.707 wide and 1 ultrawide.", float
    ),
]
