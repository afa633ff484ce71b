"""Draws of each parameter against each other one."""

import numpy as np
from matplotlib.axes import Axes

from linbayes.core.arrays import FloatArray
from linbayes.plots.catalogue import Subject
from linbayes.render import canvas

_MOST_PARAMETERS = 6
_MOST_POINTS = 1500


def pairs(subject: Subject) -> canvas.Figure:
    """Densities on the diagonal, and a sample of the draws below it. A chosen pair has the figure to itself."""
    posterior, (names, note) = subject.posterior, subject.names(_MOST_PARAMETERS)
    draws = posterior.draws[posterior.parameters.places(names)].reshape(len(names), -1)
    sample = draws[:, :: -(-draws.shape[1] // _MOST_POINTS)]
    curves = [posterior.drawn_density(name) for name in names]
    limits = [tuple(points[[0, -1]]) for points, _ in curves]
    if len(names) == 2:
        figure, axes = canvas.single(5.5, 5.0)
        _cloud(axes, *sample)
        across, up = canvas.labels(names, 60)
        axes.set(xlabel=across, ylabel=up, xlim=limits[0], ylim=limits[1])
        return figure
    size, labels = max(4.5, 1.45 * len(names) + 1.4), canvas.labels(names, 20, lines=3)
    figure = canvas.Figure(figsize=(size, size))
    margins = {"left": 1.3 / size, "bottom": 1.3 / size, "right": 1 - 0.2 / size, "top": 1 - 0.2 / size}
    grid = figure.add_gridspec(len(names), len(names), wspace=0.18, hspace=0.18, **margins)
    for row, column in np.transpose(np.tril_indices(len(names))).tolist():
        axes = canvas.styled(figure.add_subplot(grid[row, column]))
        axes.set_xlim(limits[column])
        for axis, place, shown in (axes.xaxis, column, row == len(names) - 1), (axes.yaxis, row, not column):
            axis.set_major_formatter("{x:.5g}")
            axis.get_major_locator().set_params(nbins=3)  # type: ignore[call-arg]
            axis.set_label_text(labels[place] * bool(shown), fontsize=canvas.SMALL)
            axis.set_tick_params(label1On=bool(shown))
        if row == column:
            axes.fill_between(*curves[row], color=canvas.BLUE, alpha=0.35, linewidth=0)
            canvas.as_density(axes)
        else:
            _cloud(axes, sample[column], sample[row])
            axes.set_ylim(limits[row])
    if note:
        canvas.footnote(figure, note)
    return figure


def _cloud(axes: Axes, across: FloatArray, up: FloatArray) -> None:
    axes.plot(
        across, up, ".", color=canvas.BLUE, markersize=3, markeredgewidth=0, alpha=0.35, rasterized=True
    )
