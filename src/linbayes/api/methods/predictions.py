"""What a fit says of rows."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from linbayes.api.arrays import as_grid, as_table
from linbayes.api.methods.base import FitBase
from linbayes.api.work import working
from linbayes.core.arrays import FloatArray
from linbayes.core.errors import LinbayesError
from linbayes.core.files import release_if_written
from linbayes.posterior.protocol import Posterior
from linbayes.request import keywords
from linbayes.request.option import documented
from linbayes.rows.source import RowSource

if TYPE_CHECKING:
    from linbayes.results.held_out import Score
    from linbayes.results.prediction import Prediction


class PredictionMethods(FitBase):
    @documented
    def predict(
        self,
        new_data: Any = None,
        level: keywords.Level = None,
        *,
        at: Mapping[str, Any] | None = None,
        original_units: keywords.OriginalUnits = False,
        draws: keywords.DrawCount = 0,
        seed: keywords.DrawSeed = None,
        output: keywords.OutputFile = None,
        progress: keywords.OnProgress = None,
        scheduler: keywords.Scheduler = None,
        client: keywords.Client = None,
        **reading: Unpack[keywords.ReadingOptions],
    ) -> "Prediction":
        """For each row, the mean with its interval and the interval for a new observation.

        Args:
            new_data: Anything that `fit` reads, or a matrix with a column for each of `variables`. By default the
                fit's own rows, including those whose response was missing.
            at: In place of `new_data`, a value or several for each column. Every combination is predicted.
        """
        from linbayes.results.prediction import predict

        if at and new_data is not None:
            raise LinbayesError("Give either new rows or values at which to predict, not both.")
        grid = as_grid(at, self.posterior.design) if at else {}
        new_data = grid or new_data
        release_if_written(output, self.posterior.problem.provenance.files)
        design, how = self.posterior.design, self._reading(reading).but(keep_empty_rows=True)
        posterior = self._with_residuals() if original_units else self.posterior
        with working(progress, new_data, scheduler, client) as work:
            if new_data is None:
                source = self._rows_in(None, work).source
            else:
                table = work.open(as_table(new_data, design), how)
                source = RowSource(design, table, design.select(table, response=False))
            asked = original_units, draws, seed, output
            return replace(predict(posterior, source, work.scan, self._level(level), *asked), at=grid)

    @documented
    def score(
        self,
        test_data: Any,
        level: keywords.Level = None,
        *,
        original_units: keywords.OriginalUnits = False,
        progress: keywords.OnProgress = None,
        scheduler: keywords.Scheduler = None,
        client: keywords.Client = None,
        **reading: Unpack[keywords.ReadingOptions],
    ) -> "Score":
        """How well it predicts held-out rows: `.rmse`, `.log_score` and `.coverage`.

        Args:
            test_data: Anything that `fit` reads, with the response.
        """
        from linbayes.results.held_out import score

        posterior = self._with_residuals() if original_units else self.posterior
        with working(progress, test_data, scheduler, client) as work:
            how = self._reading(reading).but(keep_empty_rows=True)
            table = work.open(as_table(test_data, posterior.design), how)
            return score(posterior, table, work.scan, self._level(level), original_units)

    @documented
    def fitted(self, data: keywords.FittedRows = None, *, progress: keywords.OnProgress = None) -> FloatArray:
        """The fitted value of each row of the data, in order. It is NaN in a row that was left out."""
        from linbayes.results.residual_sample import in_row_order

        with self._access(data, progress) as access:
            return in_row_order(self.posterior, access, "fitted")

    @documented
    def residuals(
        self,
        data: keywords.FittedRows = None,
        *,
        standardized: bool = False,
        progress: keywords.OnProgress = None,
    ) -> FloatArray:
        """The response less the fitted value in each row of the data, in order. It is NaN in a row that was left out.

        Args:
            standardized: Give each in units of its own SD, as the plots of residuals do.
        """
        from linbayes.results.residual_sample import in_row_order

        with self._access(data, progress) as access:
            return in_row_order(self.posterior, access, "residual" if standardized else "difference")

    def _with_residuals(self) -> Posterior:
        """Its posterior, which from now on has the residuals that smearing needs, if its rows can still be read."""
        from linbayes.results.smearing import has_smearing, with_residuals

        if has_smearing(self.posterior) and not self.posterior.problem.provenance.residuals:
            with suppress(LinbayesError, OSError), self._access(None, None) as access:
                self.posterior = with_residuals(self.posterior, access)
        return self.posterior
