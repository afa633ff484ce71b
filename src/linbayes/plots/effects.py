"""Slopes, adjusted means and contrasts as intervals."""

import numpy as np

from linbayes.render import canvas, numbers
from linbayes.results.effects import Effect, Effects

_MOST_PANELS, _MOST_ROWS = 12, 40


def intervals(effects: Effects) -> canvas.Figure:
    """A panel for each variable, since each has its own units. Changes in a log response are in per cent."""
    panels: dict[tuple[str, ...], list[Effect]] = {}
    for row in effects.rows:
        panels.setdefault(row.variables, []).append(row)
    shown = [rows[:_MOST_ROWS] for rows in panels.values()][:_MOST_PANELS]
    heights = [len(rows) + 0.6 for rows in shown]
    figure, tiles = canvas.tiled(len(shown), 1, 6.5, (0.8 + 0.24 * sum(heights)) / len(shown) + 0.3)
    tiles[0].get_gridspec().set_height_ratios(heights)  # type: ignore[union-attr]
    for axes, rows in zip(tiles, shown, strict=True):
        drawn, places = [row.percent or row.original or row for row in rows], np.arange(len(rows))
        ends = np.transpose([(row.low, row.high, row.revised_low, row.revised_high) for row in drawn])
        axes.hlines(places, ends[0], ends[1], canvas.BLUE, linewidth=2)
        axes.hlines(places + 0.25, ends[2], ends[3], canvas.ORANGE, linewidth=2)
        axes.plot([row.median for row in drawn], places, "o", color=canvas.BLUE, mec="white")
        if effects.kind != "means":
            axes.axvline(0, color=canvas.GREY, linewidth=0.8, linestyle="--")
        axes.set_yticks(places, canvas.labels([row.name for row in rows], 60, 1))
        axes.set_ylim(len(rows) - 0.2, -0.8)
    first, count = effects.rows[0], sum(map(len, shown))
    scale = ", in per cent" * bool(first.percent) + ", in original units" * bool(first.original)
    tiles[-1].set_xlabel(canvas.plain(effects.title + scale, 80))
    note = f"Medians and {numbers.percent(effects.level)} intervals."
    note += " Orange: the revised intervals, to go by." * any(
        row.revised_low < np.inf for row in effects.rows
    )
    note += f" The first {count} of {len(effects):,} rows." * (count < len(effects))
    note += " The chains failed, so do not trust these." * any(
        f.code == "not_converged" for f in effects.findings
    )
    canvas.footnote(figure, note)
    return figure
