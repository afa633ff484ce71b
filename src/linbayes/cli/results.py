"""What `fit`, `show` and `update` print and write."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from linbayes.cli.command import option
from linbayes.cli.options import Level, PlotFolder, PlotFormat, ReportFile, Show
from linbayes.cli.printing import Printer, tell
from linbayes.core.files import require_separate_files
from linbayes.core.wording import counted

if TYPE_CHECKING:
    from linbayes.api.fit import Fit


@dataclass
class ResultOptions:
    """The options that say what to show of a fit, and which files to write."""

    derive: Annotated[
        list[str] | None,
        option(
            "Output",
            "--derive",
            "EXPR",
            'A function of the parameters, such as "exp(x) - 1", or a condition, such as "x > 0". Repeatable.',
        ),
    ] = None
    level: Level = 0.95
    full: Annotated[bool, option("Output", "--full", None, "Add quartiles and HPD intervals.")] = False
    show: Show = None
    show_standardized: Annotated[
        bool,
        option("Output", "--show-standardized", None, "Add the coefficients of the standardized covariates."),
    ] = False
    save: Annotated[
        Path | None, option("Files", "--save", "FILE", "Save the fit, for show, predict and update.")
    ] = None
    save_draws: Annotated[
        Path | None, option("Files", "--save-draws", "FILE", "Write the draws as .csv or .parquet.")
    ] = None
    save_weights: Annotated[
        Path | None,
        option("Files", "--save-weights", "FILE", "Write each row's Student-t weight as .csv or .parquet."),
    ] = None
    save_plots: PlotFolder = None
    plot_format: PlotFormat = "png"
    report: ReportFile = None

    def check(self) -> None:
        """Refuse what could not be written, before the work is done and before anything else is written."""
        from linbayes.core.request import checked_level, require_choice
        from linbayes.render.frames import table_path

        checked_level(self.level)
        if self.save_plots:
            from linbayes.api.plots import plot_folder
            from linbayes.plots.files import FORMATS

            plot_folder(self.save_plots)
            require_choice("plot format", self.plot_format, FORMATS)
        tables = [table_path(path) for path in (self.save_draws, self.save_weights) if path]
        require_separate_files([self.save, *tables, self.report])

    def deliver(self, fit: "Fit", printer: Printer, data: str | None = None) -> None:
        """Print the summary and write the files. `data` gives a saved fit its rows."""
        if data:
            from linbayes.api.rows import rows_of

            rows_of(fit.result, data)  # Every input is opened before anything is written.
        self.check()
        # The fit is saved first, so that a slip in --derive or --show does not cost a long run.
        if self.save:
            fit.save(self.save)
            tell(f"Saved the fit to {self.save}")
        summary = fit.summary(
            self.level,
            derive=self.derive or (),
            show=self.show or (),
            show_standardized=self.show_standardized,
            full=self.full,
        )
        if self.save_draws:
            fit.draws.save(self.save_draws)
            tell(f"Wrote the draws to {self.save_draws}")
        if self.save_weights or (fit.result.model.errors and (fit.result.rows or data)):
            from linbayes.api.outliers import SummaryWithOutliers

            outliers = fit.outliers(data)
            if self.save_weights:
                outliers.save(self.save_weights)
                tell(f"Wrote the weights to {self.save_weights}")
            summary = SummaryWithOutliers(summary, outliers)
        printer.print(summary)
        if self.report:
            fit.report(self.report, summary, data=data)
            tell(f"Wrote the report to {self.report}")
        if self.save_plots:
            written = fit.save_plots(
                self.save_plots, self.plot_format, show=self.show or (), level=self.level, data=data
            )
            tell(f"Wrote {counted(len(written), 'plot')} to {self.save_plots}")
