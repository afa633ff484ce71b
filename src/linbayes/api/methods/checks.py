"""Checks of the chains, the priors and the rows."""

import warnings
from typing import TYPE_CHECKING

from linbayes.api.methods.base import FitBase
from linbayes.api.work import working
from linbayes.core.checking import several
from linbayes.core.errors import ConvergenceWarning
from linbayes.core.files import release_if_written
from linbayes.request import keywords
from linbayes.request.option import documented
from linbayes.results.summary import chosen_names

if TYPE_CHECKING:
    from linbayes.results.diagnosis import Diagnosis
    from linbayes.results.groups import LeaveGroupOut
    from linbayes.results.loo import LeaveOneOut
    from linbayes.results.outliers import Outliers
    from linbayes.results.sensitivity import Sensitivity


class CheckMethods(FitBase):
    @documented
    def diagnose(
        self,
        *,
        lags: keywords.Lags = (),
        level: keywords.Level = None,
        show: keywords.Show = (),
        data: keywords.FittedRows = None,
        progress: keywords.OnProgress = None,
    ) -> "Diagnosis":
        """Autocorrelations, ESS, R-hat, Geweke, Heidelberger-Welch, Raftery-Lewis, DIC and the tuning."""
        from linbayes.results.diagnosis import diagnose_posterior

        names = chosen_names(self.posterior, several(show))
        with self._access(data, progress) as access:
            return diagnose_posterior(self.posterior, access, names, several(lags), self._level(level))

    @documented
    def loo(
        self,
        data: keywords.FittedRows = None,
        *,
        by: keywords.LeftOutBy = None,
        top: keywords.Top = 10,
        output: keywords.OutputFile = None,
        progress: keywords.OnProgress = None,
        scheduler: keywords.Scheduler = None,
        client: keywords.Client = None,
    ) -> "LeaveOneOut | LeaveGroupOut":
        """How well each row is predicted from the others, with WAIC and DIC. It is exact wherever the posterior is."""
        from linbayes.results.groups import leave_group_out
        from linbayes.results.loo import leave_one_out

        release_if_written(output, self.posterior.problem.provenance.files)
        with working(progress, data, scheduler, client) as work:
            if by is not None:
                return leave_group_out(self.posterior, self._rows_in(data, work), by, output)
            return leave_one_out(self.posterior, self._rows_in(data, work), top, output)

    @documented
    def sensitivity(
        self,
        scales: keywords.Scales = (),
        *,
        on: keywords.VariedPrior = None,
        level: keywords.Level = None,
        show: keywords.Show = (),
        data: keywords.FittedRows = None,
        progress: keywords.OnProgress = None,
    ) -> "Sensitivity":
        """Each estimate and interval as the prior's scale varies.

        By default the scales run from where the prior overrules the data to where it no longer matters.
        """
        from linbayes.results.sensitivity import sensitivity

        with self._access(data, progress) as access:
            varied = sensitivity(
                self.posterior, access, on, several(scales), self._level(level), several(show)
            )
        for finding in varied.findings:
            warnings.warn(finding.message, ConvergenceWarning, stacklevel=2)
        return varied

    @documented
    def outliers(
        self, data: keywords.FittedRows = None, *, progress: keywords.OnProgress = None
    ) -> "Outliers":
        """Each row's posterior mean weight under Student-t errors."""
        from linbayes.results.outliers import row_weights

        with self._access(data, progress) as access:
            return row_weights(self.posterior, access)
