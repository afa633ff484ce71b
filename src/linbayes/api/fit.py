"""A fitted model, and all that can be asked of it."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from linbayes.analysis.verdict import Verdict, verdict_on
from linbayes.api.options import ReadingOptions, make_reading, several
from linbayes.api.rows import rows_of
from linbayes.api.summary import Derived, Summary
from linbayes.api.work import working_on
from linbayes.core.errors import ConvergenceWarning
from linbayes.core.files import PathLike, replacing
from linbayes.core.findings import Finding
from linbayes.core.progress import Progress
from linbayes.core.request import DEFAULT_LEVEL, checked_level
from linbayes.engine import fitting as run
from linbayes.engine.result import Result
from linbayes.posterior.alias_findings import findings_on
from linbayes.render.progress import shown_progress
from linbayes.results.derived import derive as derive_quantity
from linbayes.results.draws import Draws
from linbayes.results.summary import chosen_names, summarize
from linbayes.rows.scan import LocalScan

if TYPE_CHECKING:
    from linbayes.api.diagnosis import Diagnosis
    from linbayes.api.loo import LeaveOneOut
    from linbayes.api.outliers import Outliers
    from linbayes.api.sensitivity import Sensitivity
    from linbayes.plots.catalogue import Subject
    from linbayes.render.canvas import Figure
    from linbayes.results.prediction import Prediction


class Fit:
    """What `linbayes.fit` gives. It never changes, and prints as its summary."""

    def __init__(self, result: Result) -> None:
        self.result = result

    @property
    def formula(self) -> str:
        return self.result.request.formula

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters: the coefficients, sigma2, and then any others."""
        return self.result.names

    @cached_property
    def draws(self) -> Draws:
        """`draws["Age"]` is an array of shape (chain, draw). The exact sampler makes them on first use."""
        return Draws(self.result)

    @cached_property
    def verdict(self) -> Verdict | None:
        """Whether the chains can be trusted (`.converged`), and why (`.message`). `None` if no chain ran."""
        return verdict_on(self.result)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """What a reader should know about the fit, the serious things first."""
        return findings_on(self.result, self.verdict)

    def summary(
        self,
        level: float = DEFAULT_LEVEL,
        *,
        derive: str | Sequence[str] = (),
        show: str | Sequence[str] = (),
        show_standardized: bool = False,
        full: bool = False,
    ) -> Summary:
        """The posterior table, with intervals that hold `level`.

        `derive` adds derived quantities, `show` picks parameters or terms, `show_standardized` adds the
        coefficients of the standardized covariates, and `full` prints quartiles and HPD intervals too.
        """
        asked = several(derive), several(show), show_standardized
        return Summary(summarize(self.result, self.verdict, self.findings, level, *asked), full)

    def derive(self, expression: str, level: float = DEFAULT_LEVEL) -> Derived:
        """Summarise a function of the parameters, such as "exp(x) - 1", or a condition, such as "x > 0.5"."""
        return Derived(derive_quantity(self.result, expression, checked_level(level)), level)

    def diagnose(
        self,
        *,
        lags: int | Sequence[int] = (),
        level: float = DEFAULT_LEVEL,
        show: str | Sequence[str] = (),
        data: Any = None,
        progress: Progress | None = None,
    ) -> "Diagnosis":
        """Autocorrelations at `lags`, ESS, R-hat, Geweke, Heidelberger-Welch, Raftery-Lewis, DIC and the tuning."""
        from linbayes.api.diagnosis import Diagnosis
        from linbayes.posterior.deviance import dic
        from linbayes.results.diagnosis import diagnose_fit

        result, names = self.result, chosen_names(self.result, several(show))
        with shown_progress(progress) as report:
            rows = rows_of(result, data) if result.rows or data is not None else None
            deviance = dic(result, rows, LocalScan(report))
        return Diagnosis(diagnose_fit(result, self.verdict, deviance, names, several(lags), level))

    def plot(
        self,
        kind: str = "coefficients",
        show: str | Sequence[str] = (),
        *,
        variable: str | None = None,
        level: float = DEFAULT_LEVEL,
        data: Any = None,
    ) -> "Figure":
        """A Matplotlib figure: keep it with `.savefig(path)`, or open it with `.show()`.

        Of the posterior: "coefficients", "density", "trace", "prior" and "pairs", where `show` picks parameters.
        Of the rows, which a loaded fit takes as `data`: "residuals", "qq", "predictive", "influence", the
        "effect" of one `variable`, and for Student-t errors "weights".
        """
        from linbayes.plots.catalogue import draw

        with shown_progress() as progress:
            return draw(kind, self.plot_subject(show, level, variable, data, progress))

    def save_plots(
        self,
        folder: PathLike,
        format: str = "png",
        *,
        show: str | Sequence[str] = (),
        level: float = DEFAULT_LEVEL,
        data: Any = None,
        progress: Progress | None = None,
    ) -> list[Path]:
        """Write a panel for each parameter, and every other kind of plot, as png, svg or pdf."""
        from linbayes.api.plots import save_planned
        from linbayes.plots.files import planned_plots

        with shown_progress(progress) as report:
            with_rows = self.result.rows is not None or data is not None
            plan = planned_plots(self.plot_subject(show, level, None, data, report), format, with_rows)
            return save_planned(plan, folder)

    def plot_subject(
        self, show: str | Sequence[str], level: float, variable: str | None, data: Any, progress: Progress
    ) -> "Subject":
        """What `render.plots` draws from."""
        from linbayes.plots.catalogue import Subject
        from linbayes.results.residual_sample import glance

        scan = LocalScan(progress)
        rows = cache(lambda: rows_of(self.result, data))
        seen = cache(lambda: glance(self.result, rows(), scan))
        return Subject(self.result, several(show), checked_level(level), variable, rows, seen, scan, progress)

    def predict(
        self,
        new_data: Any = None,
        level: float = DEFAULT_LEVEL,
        *,
        original_units: bool = False,
        draws: int = 0,
        seed: int | None = None,
        output: PathLike | None = None,
        progress: Progress | None = None,
        scheduler: str | None = None,
        client: Any = None,
        **reading: Unpack[ReadingOptions],
    ) -> "Prediction":
        """For each row, the mean with its interval and the interval for a new observation.

        Without `new_data` the rows are the fit's own, including those whose response was missing.
        `original_units` gives medians of y for a response such as log(y). `draws` adds that many predictive
        draws. `output` writes to a .csv or .parquet file as it goes, so that any number of rows will do.
        """
        from linbayes.results.prediction import as_table, predict

        result, own = self.result, new_data is None
        data = rows_of(result) if own else as_table(new_data, result.design)
        how = replace(make_reading(reading, result), keep_empty_rows=True)
        with working_on(data, how, progress, scheduler, client) as work:
            return predict(result, work, own, level, original_units, draws, seed, output)

    def loo(
        self,
        data: Any = None,
        *,
        top: int = 10,
        output: PathLike | None = None,
        progress: Progress | None = None,
        scheduler: str | None = None,
        client: Any = None,
    ) -> "LeaveOneOut":
        """How well each row is predicted from the others, with WAIC, DIC and the `top` most influential rows.

        It is exact wherever the posterior is. A loaded fit takes its rows as `data`. `output` writes each
        row's values to a .csv or .parquet file.
        """
        from linbayes.api.loo import leave_one_out

        rows = rows_of(self.result, data)
        with working_on(rows, self.result.request.reading, progress, scheduler, client) as work:
            return leave_one_out(self.result, rows, work, top, output)

    def sensitivity(
        self,
        scales: float | Sequence[float] = (),
        *,
        on: str | None = None,
        level: float = DEFAULT_LEVEL,
        show: str | Sequence[str] = (),
        data: Any = None,
        progress: Progress | None = None,
    ) -> "Sensitivity":
        """Each estimate and interval as the prior's scale is multiplied by each of `scales`.

        `on` is "coefficients" or "noise". Without `scales`, they run from where the prior overrules the data to
        where it no longer matters. Student-t errors are fitted again at each, and need the rows.
        """
        from linbayes.api.sensitivity import vary_prior

        with shown_progress(progress) as report:
            return vary_prior(self.result, several(scales), on, level, several(show), data, report)

    def outliers(self, data: Any = None, *, progress: Progress | None = None) -> "Outliers":
        """Each row's posterior mean weight under Student-t errors. A loaded fit takes its rows as `data`."""
        from linbayes.api.outliers import Outliers
        from linbayes.results.outliers import require_student, row_weights

        require_student(self.result)
        with shown_progress(progress) as report:
            rows = rows_of(self.result, data)
            record = row_weights(self.result, rows, LocalScan(report))
        return Outliers(record)

    def update(
        self,
        data: Any,
        *,
        progress: Progress | None = None,
        scheduler: str | None = None,
        client: Any = None,
        **reading: Unpack[ReadingOptions],
    ) -> "Fit":
        """A new fit with these rows added, for normal errors. The old rows are not needed."""
        how = make_reading(reading, self.result)
        with working_on(data, how, progress, scheduler, client) as work:
            return checked_fit(run.update(self.result, work.table, work.scan, work.progress))

    def report(
        self,
        path: PathLike,
        summary: Summary | None = None,
        *,
        data: Any = None,
        progress: Progress | None = None,
    ) -> None:
        """Write one self-contained HTML page. Give a `summary` to choose its level and derived quantities."""
        from linbayes.report.contents import report_html

        with shown_progress(progress) as shown, replacing(path) as scratch:
            scratch.write_text(report_html(self, summary, data, shown), encoding="utf-8")

    def save(self, path: PathLike) -> None:
        """Write the fit to one file, without its data rows, for `linbayes.load`."""
        from linbayes.storage.saved import save

        save(self.result, path)

    def to_arviz(self, data: Any = None, *, log_likelihood: bool = True) -> Any:
        """The posterior, log likelihood and observed data: an `InferenceData`, or from ArviZ 1.0 a `DataTree`.

        A loaded fit takes its rows as `data`. Without `log_likelihood` it gives just the posterior, and needs none.
        """
        from linbayes.results.inference_data import inference_data

        with shown_progress() as progress:
            rows = rows_of(self.result, data) if log_likelihood else None
            return inference_data(self.result, rows, LocalScan(progress))

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def checked_fit(result: Result) -> Fit:
    """A new fit, with a warning to the caller's caller if its chains cannot be trusted."""
    fit = Fit(result)
    if fit.verdict and not fit.verdict.converged:
        warnings.warn(fit.verdict.message, ConvergenceWarning, stacklevel=3)
    return fit
