"""Each estimate against the scale of the prior."""

from linbayes.render import canvas
from linbayes.render.numbers import percent
from linbayes.render.sensitivity import what_is_scaled
from linbayes.results.sensitivity import Sensitivity

_MOST_TILES = 15


def sensitivity_plot(record: Sensitivity) -> canvas.Figure:
    """The median and interval, with marks where the interval meets 0."""
    figure, tiles = canvas.tiled(min(len(record.names), _MOST_TILES))
    for axes, name, (low, median, high) in zip(
        tiles, record.names, record.values.transpose(0, 2, 1), strict=False
    ):
        axes.fill_between(record.scales, low, high, color=canvas.BLUE, alpha=0.25, linewidth=0)
        axes.plot(record.scales, median, color=canvas.BLUE, linewidth=1.4)
        axes.set_xscale("log")
        axes.minorticks_off()
        axes.axvline(1, color=canvas.INK, linewidth=0.8, linestyle=":", label="The fit's prior")
        if name in record.coefficients:
            axes.axhline(0, color=canvas.GREY, linewidth=0.8, linestyle="--")
        elif high.max() > 30 * low.min():
            axes.set_yscale("log")
        if marks := [crossing.scale for crossing in record.crossings if crossing.name == name]:
            axes.plot(
                marks, [0] * len(marks), "o", color=canvas.RED, markersize=4, label="The interval meets 0"
            )
        canvas.title(axes, canvas.shortened(name))
    canvas.legend(figure, tiles)
    note = (
        f"The first {len(tiles)} parameters: choose others with show."
        if len(record.names) > len(tiles)
        else ""
    )
    canvas.footnote(
        figure,
        f"Median and {percent(record.level)} interval against the multiple of the {what_is_scaled(record)}. {note}",
    )
    return figure
