"""What a fit says of rows."""

from typing import TYPE_CHECKING, Any, Unpack

from linbayes.api.arrays import as_table
from linbayes.api.methods.base import FitBase
from linbayes.api.work import working
from linbayes.core.files import release_if_written
from linbayes.request.keywords import (
    Client,
    DrawCount,
    DrawSeed,
    Level,
    OnProgress,
    OriginalUnits,
    OutputFile,
    ReadingOptions,
    Scheduler,
)
from linbayes.request.option import documented
from linbayes.rows.source import RowSource

if TYPE_CHECKING:
    from linbayes.results.prediction import Prediction


class PredictionMethods(FitBase):
    @documented
    def predict(
        self,
        new_data: Any = None,
        level: Level = None,
        *,
        original_units: OriginalUnits = False,
        draws: DrawCount = 0,
        seed: DrawSeed = None,
        output: OutputFile = None,
        progress: OnProgress = None,
        scheduler: Scheduler = None,
        client: Client = None,
        **reading: Unpack[ReadingOptions],
    ) -> "Prediction":
        """For each row, the mean with its interval and the interval for a new observation.

        Args:
            new_data: Anything that `fit` reads, or a matrix with a column for each of `variables`. By default the
                fit's own rows, including those whose response was missing.
        """
        from linbayes.results.prediction import predict

        release_if_written(output, self.posterior.problem.provenance.files)
        design, how = self.posterior.design, self._reading(reading).but(keep_empty_rows=True)
        with working(progress, new_data, scheduler, client) as work:
            if new_data is None:
                source = self._rows_in(None, work).source
            else:
                table = work.open(as_table(new_data, design), how)
                source = RowSource(design, table, design.select(table, response=False))
            asked = original_units, draws, seed, output
            return predict(self.posterior, source, work.scan, self._level(level), *asked)
