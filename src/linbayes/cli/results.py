"""What `fit`, `select`, `show` and `update` print and write."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import linbayes as lb
from linbayes.api import keywords
from linbayes.api.toolkit import (
    Option,
    checked_level,
    counted,
    listed,
    require_choice,
    require_separate_files,
    table_path,
    writable_folder,
    write_files,
)
from linbayes.cli.printing import tell

if TYPE_CHECKING:
    from linbayes.api.results import Summary

_file = partial(Option, "Files", "FILE", kind=Path)
_EFFECTS = "slopes", "means", "contrasts"
_EFFECT_OPTIONS = {
    "by": _EFFECTS,
    "at": _EFFECTS,
    "reference": ("contrasts",),
    "negligible": ("slopes", "contrasts"),
}


@dataclass
class ResultOptions:
    """The options that say what to show of a fit, and which files to write."""

    derive: keywords.Derive = ()
    test: keywords.Tested = ()
    level: keywords.Level = None
    full: keywords.Full = False
    show: keywords.Show = ()
    show_standardized: keywords.ShowStandardized = False
    show_groups: keywords.ShowGroups = False
    slopes: keywords.Slopes = ()
    means: keywords.Means = ()
    contrasts: keywords.Contrasts = ()
    by: keywords.By = ()
    at: keywords.At = ()
    reference: keywords.Reference = None
    negligible: keywords.Negligible = None
    original_units: keywords.OriginalUnits = False
    save: Annotated[Path | None, _file("Save the fit, for show, predict and update.")] = None
    save_draws: Annotated[Path | None, _file("Write the draws as .csv or .parquet.")] = None
    save_weights: Annotated[Path | None, _file("Write each row's Student-t weight as .csv or .parquet.")] = (
        None
    )
    save_groups: Annotated[Path | None, _file("Write each group's effects as .csv or .parquet.")] = None
    save_plots: Annotated[Path | None, Option("Files", "FOLDER", "Write all the plots here.", Path)] = None
    plot_format: keywords.PlotFormat = "png"
    report: Annotated[Path | None, _file("Write a self-contained HTML report.")] = None

    def __post_init__(self) -> None:
        """Refuse a slip before the work is done."""
        checked_level(keywords.DEFAULT_LEVEL if self.level is None else self.level)
        require_choice("plot format", self.plot_format, keywords.PLOT_FORMATS)
        for flag, users in _EFFECT_OPTIONS.items():
            if getattr(self, flag) and not any(getattr(self, user) for user in users):
                raise lb.LinbayesError(f"--{flag} goes with {listed((f'--{u}' for u in users), last='or')}.")
        self.check()

    def check(self, table: keywords.OutputFile = None) -> None:
        """Refuse files that could not be written, with the command's own `table` if it has one."""
        if self.save_plots:
            writable_folder(self.save_plots)
        tables = [
            table_path(path) for path in (self.save_draws, self.save_weights, self.save_groups, table) if path
        ]
        require_separate_files([self.save, *tables, self.report])

    def deliver(self, fit: "lb.Fit", data: str | None = None, predicted: bool = False) -> "Summary":
        """Write the files, and give the summary to print. `data` gives a saved fit its rows."""
        # Every input is opened before anything is written.
        fit = fit.with_rows(data) if data else fit
        self.check()
        # The fit is saved first, so that a slip in --derive or --show does not cost a long run.
        if self.save:
            fit.save(self.save)
            tell(f"Saved the fit to {self.save}")
        summary = fit.summary(
            self.level,
            derive=self.derive,
            show=self.show,
            show_standardized=self.show_standardized,
            show_groups=self.show_groups,
            full=self.full,
        )
        if self.original_units and not (predicted or self.slopes or self.means or self.contrasts):
            raise lb.LinbayesError("--original-units goes with --slopes, --means or --contrasts.")
        effects = {}
        for kind in (kind for kind in _EFFECTS if getattr(self, kind)):
            options = {name: getattr(self, name) for name, users in _EFFECT_OPTIONS.items() if kind in users}
            effects[kind] = getattr(fit, kind)(
                getattr(self, kind), original_units=self.original_units, level=self.level, **options
            )
        summary = summary.plus(**effects)
        if self.test:
            summary = summary.plus(test=fit.test(self.test))
        if self.save_draws:
            fit.draws.save(self.save_draws)
            tell(f"Wrote the draws to {self.save_draws}")
        if self.save_groups:
            fit.group_effects(self.level).save(self.save_groups)
            tell(f"Wrote the effects of the groups to {self.save_groups}")
        if self.save_weights or {"outliers", "rows"} <= fit.offers:
            summary = summary.plus(outliers=(outliers := fit.outliers()))
            if self.save_weights:
                outliers.save(self.save_weights)
                tell(f"Wrote the weights to {self.save_weights}")
        if self.report:
            fit.report(self.report, summary)
            tell(f"Wrote the report to {self.report}")
        if self.save_plots:
            folder, form = self.save_plots, self.plot_format
            written = fit.save_plots(folder, form, show=self.show, level=self.level)
            images = ((f"{kind}.{form}", result.plot().image(form)) for kind, result in effects.items())
            written += write_files(images, folder)
            tell(f"Wrote {counted(len(written), 'plot')} to {self.save_plots}")
        return summary
