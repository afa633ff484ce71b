"""Draws of each parameter against each other one."""

import numpy as np

from linbayes.plots.catalogue import Subject
from linbayes.render import canvas

_MOST_PARAMETERS = 6
_MOST_POINTS = 1500


def pairs(subject: Subject) -> canvas.Figure:
    """Densities on the diagonal, and a sample of the draws below it."""
    posterior, (names, note) = subject.posterior, subject.names(_MOST_PARAMETERS)
    draws = posterior.draws[posterior.parameters.places(names)].reshape(len(names), -1)
    sample = draws[:, :: -(-draws.shape[1] // _MOST_POINTS)]
    curves = [posterior.drawn_density(name) for name in names]
    size = max(4.5, 1.45 * len(names) + 1)
    figure = canvas.Figure(figsize=(size, size))
    margins = {"left": 0.95 / size, "bottom": 1.1 / size, "right": 1 - 0.2 / size, "top": 1 - 0.2 / size}
    grid = figure.add_gridspec(len(names), len(names), wspace=0.12, hspace=0.12, **margins)
    for row, column in np.transpose(np.tril_indices(len(names))).tolist():
        axes = canvas.styled(figure.add_subplot(grid[row, column]))
        axes.set_xlim(*curves[column][0][[0, -1]])
        for axis, name, shown in (
            (axes.xaxis, names[column], row == len(names) - 1),
            (axes.yaxis, names[row], not column),
        ):
            axis.set_major_formatter("{x:.4g}")
            axis.get_major_locator().set_params(nbins=3)  # type: ignore[call-arg]
            axis.set_label_text(canvas.plain(name, 18) * bool(shown))
            axis.set_tick_params(label1On=bool(shown))
        axes.tick_params(axis="x", labelrotation=30)
        if row == column:
            axes.fill_between(*curves[row], color=canvas.BLUE, alpha=0.35, linewidth=0)
            canvas.as_density(axes)
        else:
            axes.plot(
                sample[column],
                sample[row],
                ".",
                color=canvas.BLUE,
                markersize=3,
                markeredgewidth=0,
                alpha=0.3,
                rasterized=True,
            )
            axes.set_ylim(*curves[row][0][[0, -1]])
    if note:
        canvas.footnote(figure, note)
    return figure
