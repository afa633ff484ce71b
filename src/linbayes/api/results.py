"""The classes of results, and the few functions on data and results that an interface needs."""
# All that is imported here is exported.
# ruff: noqa: F401
# mypy: implicit-reexport

from typing import TYPE_CHECKING

from linbayes.language.tokens import spelled
from linbayes.model.prior_ranges import PriorRanges, Range
from linbayes.results.derived import derived_grids
from linbayes.results.description import ColumnDescription, Description
from linbayes.results.effects import Effects
from linbayes.results.output import Output
from linbayes.results.prediction import Prediction
from linbayes.results.sensitivity import Sensitivity
from linbayes.results.summary import Summary
from linbayes.tables.batch import Detected
from linbayes.tables.contents import forget_copies

if TYPE_CHECKING:
    from linbayes.render.canvas import Figure
