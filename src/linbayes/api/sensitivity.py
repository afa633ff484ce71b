"""The result of `Fit.sensitivity`."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from linbayes.api.rows import rows_of
from linbayes.core.arrays import FloatArray
from linbayes.core.progress import Progress
from linbayes.engine.fitting import posterior_of
from linbayes.engine.reference import short_run
from linbayes.engine.result import Result
from linbayes.model.model import Model
from linbayes.render.blocks import Block
from linbayes.render.sensitivity import sensitivity_blocks
from linbayes.results import sensitivity
from linbayes.results.output import Output
from linbayes.rows.scan import LocalScan

if TYPE_CHECKING:
    from linbayes.render.canvas import Figure


class Sensitivity(Output):
    """Medians and intervals over a range of prior scales. Its frame has a row for each parameter and scale."""

    def __init__(self, record: sensitivity.Sensitivity) -> None:
        self.record = record

    def plot(self) -> "Figure":
        """The same as a Matplotlib figure."""
        from linbayes.plots.sensitivity import sensitivity_plot

        return sensitivity_plot(self.record)

    def blocks(self) -> Sequence[Block]:
        return sensitivity_blocks(self.record)

    def to_dict(self) -> dict[str, Any]:
        return self.record.to_dict()

    def columns(self) -> Mapping[str, Any]:
        names, scales = self.record.names, self.record.scales
        low, median, high = self.record.values.reshape(-1, 3).T
        place = {"name": [name for name in names for _ in scales], "scale": np.tile(scales, len(names))}
        return place | {"median": median, "low": low, "high": high}


def vary_prior(
    result: Result,
    scales: Sequence[float],
    on: str | None,
    level: float,
    show: Sequence[str],
    data: Any,
    progress: Progress,
) -> Sensitivity:
    """Run the analysis, with short chains at each scale where there is no exact posterior."""
    scan = LocalScan(progress)
    rows = rows_of(result, data) if result.model.errors and sensitivity.scalable_parts(result.model) else None
    sampling = short_run(result.request.sampling)

    def draws_for(model: Model) -> FloatArray:
        _, chains = posterior_of(model, sampling, rows, scan, progress)
        assert chains is not None
        return chains.draws

    return Sensitivity(sensitivity.sensitivity(result, draws_for, progress, on, scales, level, show))
