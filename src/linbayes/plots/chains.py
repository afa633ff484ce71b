"""The panel of trace, autocorrelation and density."""

import numpy as np
from matplotlib.axes import Axes

from linbayes.core.arrays import FloatArray
from linbayes.diagnostics.autocorrelation import autocorrelations
from linbayes.plots.catalogue import Subject
from linbayes.posterior.marginals import exact_density
from linbayes.posterior.protocol import Posterior
from linbayes.render import canvas

_MOST_PANELS = 12
_LAGS = 50
_TRACE_POINTS = 1500


def panels(subject: Subject) -> canvas.Figure:
    """One row for each parameter, or one larger panel for a single parameter."""
    posterior, (names, note) = subject.posterior, subject.names(_MOST_PANELS)
    # Margins are fixed, since working them out would take longer than drawing.
    if len(names) == 1:
        figure = canvas.Figure(figsize=(8, 5))
        grid = figure.add_gridspec(2, 2, left=0.1, right=0.97, top=0.92, bottom=0.1, hspace=0.45, wspace=0.15)
        places = [(grid[0, :], grid[1, 0], grid[1, 1])]
    else:
        height = 1.6 * len(names) + 0.5
        figure = canvas.Figure(figsize=(10, height))
        margins = {"left": 0.07, "right": 0.98, "top": 1 - 0.45 / height, "bottom": 0.7 / height}
        grid = figure.add_gridspec(len(names), 3, width_ratios=[2, 1, 1.2], hspace=0.7, wspace=0.2, **margins)
        places = [(grid[row, 0], grid[row, 1], grid[row, 2]) for row in range(len(names))]
    labels = canvas.labels(names, 56 if len(names) > 1 else 90, lines=1)
    for name, label, cells in zip(names, labels, places, strict=True):
        trace, lags, density = (canvas.styled(figure.add_subplot(cell)) for cell in cells)
        draws = posterior.draws_of(name)
        _trace(trace, draws, posterior.run.thin or 1)
        _autocorrelation(lags, draws)
        _density(density, posterior, name)
        canvas.heading(trace, label)
        if name == names[0]:
            canvas.title(lags, "Autocorrelation")
            canvas.title(density, "Density")
            density.legend(frameon=False, fontsize=canvas.SMALL - 1, handlelength=1.2, loc="upper right")
    trace.set_xlabel("Iteration after burn-in" if posterior.run.reports else "Independent draw")
    lags.set_xlabel("Lag, in kept draws")
    if note:
        canvas.footnote(figure, note)
    return figure


def _trace(axes: Axes, draws: FloatArray, thin: int) -> None:
    """A long chain is drawn as the lowest and highest draw of each stretch, which looks the same."""
    stretch = -(-2 * draws.shape[1] // _TRACE_POINTS)
    starts = np.arange(0, draws.shape[1], stretch if stretch > 2 else 1)
    for index, chain in enumerate(draws):
        ends = np.column_stack([np.minimum.reduceat(chain, starts), np.maximum.reduceat(chain, starts)])
        colour = canvas.SERIES[index % len(canvas.SERIES)]
        alpha = 1.0 if len(draws) == 1 else 0.6
        axes.plot(np.repeat((starts + 1) * thin, 2), ends.ravel(), color=colour, linewidth=0.4, alpha=alpha)
    axes.set_xlim(0, draws.shape[1] * thin)


def _autocorrelation(axes: Axes, draws: FloatArray) -> None:
    curve = autocorrelations(draws[None], range(min(_LAGS + 1, draws.shape[1])))[0]
    axes.vlines(np.arange(len(curve)), 0, curve, color=canvas.BLUE, linewidth=1.2)
    axes.axhline(0, color=canvas.GREY, linewidth=0.6)
    axes.set_ylim(min(-0.1, np.nanmin(curve, initial=0) - 0.05), 1.02)


def _density(axes: Axes, posterior: Posterior, name: str) -> None:
    axes.fill_between(
        *posterior.drawn_density(name), color=canvas.BLUE, alpha=0.35, linewidth=0, label="Draws"
    )
    if known := posterior.marginal(name):
        axes.plot(*exact_density(known), color=canvas.INK, linewidth=1, label="Exact")
    canvas.as_density(axes)
