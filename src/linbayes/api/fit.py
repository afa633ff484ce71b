"""A fitted model, and all that can be asked of it."""

import warnings
from pathlib import Path
from typing import Any, Self, TypeVar, Unpack

from linbayes.api.methods.checks import CheckMethods
from linbayes.api.methods.effects import EffectMethods
from linbayes.api.methods.estimates import EstimateMethods
from linbayes.api.methods.plots import PlotMethods
from linbayes.api.work import working
from linbayes.core.errors import ConvergenceWarning
from linbayes.core.files import PathLike, release, replacing
from linbayes.engine.fitting import update
from linbayes.request.keywords import Client, FittedRows, OnProgress, ReadingOptions, Scheduler
from linbayes.request.option import documented
from linbayes.results.summary import Summary

AnyFit = TypeVar("AnyFit", bound="Fit")


class Fit(EstimateMethods, EffectMethods, PlotMethods, CheckMethods):
    """What `linbayes.fit` gives. It never changes, and prints as its summary."""

    @documented
    def update(
        self,
        data: Any,
        *,
        progress: OnProgress = None,
        scheduler: Scheduler = None,
        client: Client = None,
        **reading: Unpack[ReadingOptions],
    ) -> Self:
        """A new fit with more rows, where the model allows it. The old rows are not needed.

        Args:
            data: The new rows alone.
        """
        with working(progress, data, scheduler, client) as work:
            table = work.open(data, self._reading(reading))
            posterior = update(self.posterior, table, work.scan, work.progress)
        return judged(type(self)(posterior, origin=self._origin))

    @documented
    def report(
        self,
        path: PathLike,
        summary: Summary | None = None,
        *,
        data: FittedRows = None,
        progress: OnProgress = None,
    ) -> None:
        """Write one self-contained HTML page.

        Args:
            path: The file.
            summary: One of this fit's, to choose the level, the parameters and derived quantities.
        """
        from linbayes.report.contents import report_html

        with self._access(data, progress) as access, replacing(path) as scratch:
            scratch.write_text(report_html(summary or self.summary(), access), encoding="utf-8")

    def with_rows(self, data: Any) -> Self:
        """A saved or updated fit with the `data` that it was fitted to, so that no method needs them again."""
        with working(None) as work:
            return type(self)(self.posterior, self._rows_in(data, work).source, data, self._origin)

    def code(self, summary: Summary | None = None) -> dict[str, str]:
        """The "Python" lines, and for a single file the "Command line", that repeat the fit and print `summary`."""
        from linbayes.report.code import code_for

        return code_for(summary or self.summary())

    def save(self, path: PathLike) -> None:
        """Write the fit to the file `path`, without its data rows, for `linbayes.load`."""
        from linbayes.storage.saved import is_saved_fit, save

        if is_saved_fit(path) and (target := Path(path).expanduser().resolve()) != self._origin:
            release(target)  # One fit may take the place of another that it owes nothing to.
        save(self._with_residuals(), path)

    @documented
    def to_arviz(self, data: FittedRows = None, *, log_likelihood: bool = True) -> Any:
        """The posterior, log likelihood and observed data: an `InferenceData`, or from ArviZ 1.0 a `DataTree`.

        Args:
            log_likelihood: Without it there is just the posterior, which needs no rows.
        """
        from linbayes.results.inference_data import inference_data

        with self._access(data, None) as access:
            return inference_data(self.posterior, access if log_likelihood else None)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def judged(fit: AnyFit) -> AnyFit:
    """The new fit, after a warning to the caller's caller if its chains cannot be trusted."""
    if fit.verdict and not fit.verdict.converged:
        warnings.warn(fit.verdict.message, ConvergenceWarning, stacklevel=3)
    return fit
