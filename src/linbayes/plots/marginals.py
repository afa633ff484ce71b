"""Plots of the marginal posteriors: densities, alone and beside the prior."""

import numpy as np

from linbayes.plots.catalogue import Subject
from linbayes.render import canvas
from linbayes.render.numbers import percent

_MOST_TILES = 15


def densities(subject: Subject) -> canvas.Figure:
    """Each marginal density, shaded over its equal-tail interval."""
    posterior, (names, note) = subject.posterior, subject.names(_MOST_TILES)
    rows = {row.name: row for row in posterior.estimates(subject.level)}
    figure, tiles = canvas.tiled(len(names))
    for axes, name, label in zip(tiles, names, canvas.labels(names), strict=True):
        points, heights = posterior.density(name)
        inside = np.clip(points, rows[name].low, rows[name].high)
        axes.fill_between(
            inside, np.interp(inside, points, heights), color=canvas.BLUE, alpha=0.25, linewidth=0
        )
        axes.plot(points, heights, color=canvas.BLUE, linewidth=1.4)
        if points[0] < 0 < points[-1]:
            axes.axvline(0, color=canvas.GREY, linewidth=0.8, linestyle="--")
        canvas.as_density(axes)
        canvas.heading(axes, label)
    canvas.footnote(figure, f"Shaded: the {percent(subject.level)} interval. {note}")
    return figure


def against_prior(subject: Subject) -> canvas.Figure:
    """The posterior, the prior, and what the data says alone."""
    posterior, (names, note) = subject.posterior, subject.names(_MOST_TILES)
    # One tile of the usual width is narrower than the legend.
    figure, tiles = canvas.tiled(len(names)) if len(names) > 1 else canvas.tiled(1, width=6.0, height=3.6)
    for axes, name, label in zip(tiles, names, canvas.labels(names), strict=True):
        points, heights = posterior.density(name)
        axes.fill_between(points, heights, color=canvas.BLUE, alpha=0.35, linewidth=0, label="Posterior")
        axes.plot(points, heights, color=canvas.BLUE, linewidth=1.2)
        if alone := posterior.density_without_priors(name):
            axes.plot(*alone, color=canvas.INK, linewidth=1, linestyle=":", label="Data alone")
        if prior := posterior.prior_density(name, *axes.get_xlim(), heights.max()):
            kind, curve = prior
            axes.spines["bottom"].set_position(("outward", 3))
            axes.plot(
                *curve,
                clip_on=bool(curve[1].max() > heights.max()),
                color=canvas.ORANGE,
                linewidth=1.6,
                linestyle="-" if kind == "Prior" else "--",
                label=kind,
            )
        axes.set_ylim(top=min(axes.get_ylim()[1], 3 * heights.max()))
        canvas.as_density(axes)
        canvas.heading(axes, label)
    canvas.legend(figure, tiles)
    canvas.footnote(figure, f"A prior that lies along the axis is much wider than the posterior. {note}")
    return figure
