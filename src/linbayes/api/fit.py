"""A fitted model, and all that can be asked of it. Each method imports what it needs, so that a small fit is quick."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, Unpack

from linbayes.api.arrays import as_table
from linbayes.api.work import Work, working
from linbayes.core.checking import checked_level, require_choice, several
from linbayes.core.errors import ConvergenceWarning, LinbayesError
from linbayes.core.files import PathLike, release, release_if_written, replacing, write_files
from linbayes.core.findings import Finding
from linbayes.core.progress import Progress
from linbayes.engine.fitting import update
from linbayes.posterior.protocol import Posterior
from linbayes.render.plot_kinds import Plot
from linbayes.request.keywords import (
    DEFAULT_LEVEL,
    PLOT_FORMATS,
    Client,
    Derive,
    DrawCount,
    DrawSeed,
    FittedRows,
    Full,
    Lags,
    LeftOutBy,
    Level,
    OnProgress,
    OriginalUnits,
    OutputFile,
    PlotFormat,
    ReadingOptions,
    Scales,
    Scheduler,
    Show,
    ShowGroups,
    ShowStandardized,
    Top,
    VariedPrior,
)
from linbayes.request.option import documented, known_keywords
from linbayes.request.reading import Reading
from linbayes.results.derived import Derived, derive
from linbayes.results.draws import Draws
from linbayes.results.summary import Summary, chosen_names, summarize
from linbayes.rows.access import RowAccess
from linbayes.rows.source import RowSource
from linbayes.samplers.verdict import Verdict
from linbayes.tables.open import with_empty_rows

if TYPE_CHECKING:
    from linbayes.plots.catalogue import Subject
    from linbayes.render.canvas import Figure
    from linbayes.results.diagnosis import Diagnosis
    from linbayes.results.groups import GroupEffects, LeaveGroupOut
    from linbayes.results.loo import LeaveOneOut
    from linbayes.results.outliers import Outliers
    from linbayes.results.prediction import Prediction
    from linbayes.results.sensitivity import Sensitivity

AnyFit = TypeVar("AnyFit", bound="Fit")


class Fit:
    """What `linbayes.fit` gives. It never changes, and prints as its summary."""

    level: float = DEFAULT_LEVEL
    """The probability of its intervals, where a method is given none."""
    full: bool = False

    def __init__(
        self,
        posterior: Posterior,
        rows: RowSource | None = None,
        data: Any = None,
        origin: Path | None = None,
    ) -> None:
        """`rows` were opened from `data`. `origin` is the saved fit that this one comes from."""
        self.posterior, self._rows, self._origin = posterior, rows, origin
        # A stream cannot be opened again.
        self._data = None if hasattr(data, "read") or (isinstance(data, str) and data == "-") else data

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the path or the frame, which is opened again when its rows are needed."""
        return vars(self) | {"_rows": None}

    @property
    def formula(self) -> str:
        return self.posterior.request.formula

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that it was fitted with, where they differ from their defaults."""
        return self.posterior.request.keywords

    @property
    def names(self) -> tuple[str, ...]:
        """The parameters: the coefficients, sigma2, and then any others."""
        return self.posterior.names

    @property
    def terms(self) -> dict[str, tuple[str, ...]]:
        """The columns of each term."""
        design = self.posterior.design
        return {term.label: tuple(design.columns[column] for column in term.columns) for term in design.terms}

    @property
    def variables(self) -> tuple[str, ...]:
        """The columns of data that a new row needs."""
        return tuple(covariate.name for covariate in self.posterior.design.covariates)

    @property
    def draws(self) -> Draws:
        """`draws["Age"]` is an array of shape (chain, draw). Where no chain ran, they are made on first use."""
        return Draws(self.posterior)

    @property
    def verdict(self) -> Verdict | None:
        """Whether the chains can be trusted (`.converged`), and why (`.message`). `None` if no chain ran."""
        return self.posterior.verdict

    @property
    def findings(self) -> tuple[Finding, ...]:
        """What a reader should know about the fit, the serious things first."""
        return self.posterior.findings

    @property
    def plots(self) -> dict[str, Plot]:
        """The kinds of plot that it has, the most telling first."""
        from linbayes.plots.catalogue import available

        return available(self.posterior)

    @property
    def offers(self) -> set[str]:
        """Some of rows, outliers, groups, chains, original_units, and "scaled PRIOR" for each prior to vary."""
        posterior = self.posterior
        applies = {f"scaled {part}": part not in posterior.unscalable for part in posterior.scaled_priors} | {
            "rows": self._rows is not None or self._data is not None,
            "outliers": "weights" not in posterior.withheld,
            "groups": "groups" not in posterior.withheld,
            "chains": bool(posterior.run.reports),
            "original_units": bool(posterior.design.response_scale.stages),
        }
        return {name for name, does in applies.items() if does}

    @documented
    def summary(
        self,
        level: Level = None,
        *,
        derive: Derive = (),
        show: Show = (),
        show_standardized: ShowStandardized = False,
        show_groups: ShowGroups = False,
        full: Full = False,
    ) -> Summary:
        """The posterior table."""
        asked = several(derive), several(show), show_standardized, full or self.full
        summary = summarize(self.posterior, self._level(level), *asked)
        return summary.plus(groups=self.group_effects(level)) if show_groups else summary

    @documented
    def group_effects(self, level: Level = None) -> "GroupEffects":
        """The effect of each group, or absorbed level, with its interval and number of rows."""
        from linbayes.results.groups import group_effects

        return group_effects(self.posterior, self._level(level))

    @documented
    def derive(self, expression: str, level: Level = None) -> Derived:
        """Summarise a function of the parameters, or give the probability of a condition.

        Args:
            expression: Such as "exp(x) - 1" or "x > 0.5".
        """
        return derive(self.posterior, expression, self._level(level))

    @documented
    def diagnose(
        self,
        *,
        lags: Lags = (),
        level: Level = None,
        show: Show = (),
        data: FittedRows = None,
        progress: OnProgress = None,
    ) -> "Diagnosis":
        """Autocorrelations, ESS, R-hat, Geweke, Heidelberger-Welch, Raftery-Lewis, DIC and the tuning."""
        from linbayes.results.diagnosis import diagnose_posterior

        names = chosen_names(self.posterior, several(show))
        with self._access(data, progress) as access:
            return diagnose_posterior(self.posterior, access, names, several(lags), self._level(level))

    @documented
    def plot(
        self,
        kind: str | None = None,
        show: Show = (),
        *,
        variable: str | None = None,
        new_data: Any = None,
        level: Level = None,
        data: FittedRows = None,
        progress: OnProgress = None,
    ) -> "Figure":
        """A Matplotlib figure: keep it with `.savefig(path)`, or open it with `.show()`.

        Args:
            kind: One of `plots`, the first by default. Of the posterior: "coefficients", "density", "trace",
                "prior", "pairs" and "groups". Of the rows: "residuals", "qq", "predictive", "influence", "effect"
                and "weights".
            variable: The one whose "effect" is drawn.
            new_data: The rows whose "predictions" a model average draws, in place of the fitted ones.
        """
        from linbayes.plots.catalogue import draw

        kind = kind or next(iter(self.plots), "coefficients")
        if new_data is not None and kind != "predictions":
            raise LinbayesError(f'The {kind} plot has no use for new_data. Ask for the plot "predictions".')
        prediction = None if new_data is None else self.predict(new_data, level, progress=progress)
        with self._subject(show, level, data, progress) as subject:
            return draw(kind, replace(subject, variable=variable, prediction=prediction))

    @documented
    def save_plots(
        self,
        folder: PathLike,
        format: PlotFormat = "png",
        *,
        show: Show = (),
        level: Level = None,
        data: FittedRows = None,
        progress: OnProgress = None,
    ) -> list[Path]:
        """Write a panel for each parameter, and every other kind of plot, and give their paths.

        Args:
            folder: It is made if need be.
        """
        from linbayes.plots.catalogue import plot_files

        require_choice("plot format", format, PLOT_FORMATS)
        with self._subject(show, level, data, progress) as subject:
            return write_files(plot_files(subject, format), folder)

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

    @documented
    def loo(
        self,
        data: FittedRows = None,
        *,
        by: LeftOutBy = None,
        top: Top = 10,
        output: OutputFile = None,
        progress: OnProgress = None,
        scheduler: Scheduler = None,
        client: Client = None,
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
        scales: Scales = (),
        *,
        on: VariedPrior = None,
        level: Level = None,
        show: Show = (),
        data: FittedRows = None,
        progress: OnProgress = None,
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
    def outliers(self, data: FittedRows = None, *, progress: OnProgress = None) -> "Outliers":
        """Each row's posterior mean weight under Student-t errors."""
        from linbayes.results.outliers import row_weights

        with self._access(data, progress) as access:
            return row_weights(self.posterior, access)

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
            posterior = update(
                self.posterior, work.open(data, self._reading(reading)), work.scan, work.progress
            )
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
        save(self.posterior, path)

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

    def _level(self, given: float | None) -> float:
        return self.level if given is None else checked_level(given)

    def _reading(self, given: Mapping[str, Any]) -> Reading:
        """For later files, which keep the fit's missing codes and how its values were written."""
        old, notation = self.posterior.request.reading, self.posterior.problem.provenance.notation
        kept = {"missing": old.missing, "date_order": old.date_order, "earlier": notation}
        return Reading(**kept | known_keywords(ReadingOptions, given))

    def _rows_in(self, data: Any, work: Work) -> RowAccess:
        """The rows in `data`, or else its own. A pass over them ends in an error unless they are the fitted ones."""
        posterior, rows, advice = self.posterior, self._rows, "It has changed since the fit. Fit it again."
        if data is not None:
            rows, advice = None, "Give the data that was fitted, with the rows of any updates."
        elif "rows" not in self.offers:
            return RowAccess(None, work.scan, work.progress)
        notation = posterior.problem.provenance.notation
        reading = posterior.request.reading.but(earlier=notation, keep_empty_rows=True)
        # Opened at once, so that nothing is written over it.
        table = (
            with_empty_rows(rows.table) if rows else work.open(self._data if data is None else data, reading)
        )

        def verified() -> RowSource:
            same = rows if rows and rows.table is table else None
            source = same or RowSource(posterior.design, table, posterior.design.select(table))
            precision = posterior.problem.provenance.precision
            return posterior.in_context(source.verified(posterior.data, advice, precision))

        return RowAccess(verified, work.scan, work.progress)

    @contextmanager
    def _access(self, data: Any, progress: Progress | None) -> Iterator[RowAccess]:
        with working(progress) as work:
            yield self._rows_in(data, work)

    @contextmanager
    def _subject(self, show: Show, level: Level, data: Any, progress: Progress | None) -> Iterator["Subject"]:
        from linbayes.plots.catalogue import Subject

        with self._access(data, progress) as access:
            yield Subject(self.posterior, access, self._level(level), several(show))


def judged(fit: AnyFit) -> AnyFit:
    """The new fit, after a warning to the caller's caller if its chains cannot be trusted."""
    if fit.verdict and not fit.verdict.converged:
        warnings.warn(fit.verdict.message, ConvergenceWarning, stacklevel=3)
    return fit
