"""Figures."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from linbayes.api.methods.predictions import PredictionMethods
from linbayes.core.checking import require_choice, several
from linbayes.core.errors import LinbayesError
from linbayes.core.files import PathLike, write_files
from linbayes.core.progress import Progress
from linbayes.render.plot_kinds import Plot
from linbayes.request import keywords
from linbayes.request.option import documented

if TYPE_CHECKING:
    from linbayes.plots.catalogue import Subject
    from linbayes.render.canvas import Figure


class PlotMethods(PredictionMethods):
    @property
    def plots(self) -> dict[str, Plot]:
        """The kinds of plot that it has, the most telling first."""
        from linbayes.plots.catalogue import available

        return available(self.posterior)

    @documented
    def plot(
        self,
        kind: str | None = None,
        show: keywords.Show = (),
        *,
        variable: str | None = None,
        new_data: Any = None,
        level: keywords.Level = None,
        data: keywords.FittedRows = None,
        progress: keywords.OnProgress = None,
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
        format: keywords.PlotFormat = "png",
        *,
        show: keywords.Show = (),
        level: keywords.Level = None,
        data: keywords.FittedRows = None,
        progress: keywords.OnProgress = None,
    ) -> list[Path]:
        """Write a panel for each parameter, and every other kind of plot, and give their paths.

        Args:
            folder: It is made if need be.
        """
        from linbayes.plots.catalogue import plot_files

        require_choice("plot format", format, keywords.PLOT_FORMATS)
        with self._subject(show, level, data, progress) as subject:
            return write_files(plot_files(subject, format), folder)

    @contextmanager
    def _subject(
        self, show: keywords.Show, level: keywords.Level, data: Any, progress: Progress | None
    ) -> Iterator["Subject"]:
        from linbayes.plots.catalogue import Subject

        with self._access(data, progress) as access:
            yield Subject(self.posterior, access, self._level(level), several(show))
