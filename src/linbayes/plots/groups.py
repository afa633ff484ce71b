"""The caterpillar plot of group effects."""

import numpy as np

from linbayes.plots.catalogue import Subject
from linbayes.render import canvas
from linbayes.render.numbers import percent

_MOST_TILES, _MOST_NAMED, _MOST_GROUPS = 8, 40, 250


def caterpillar(subject: Subject) -> canvas.Figure:
    """Each group's effect with its interval, in rising order."""
    effects = subject.posterior.group_effects(subject.level)
    note = f"Posterior means, with {percent(subject.level)} intervals where those are known."
    if len(effects) > _MOST_TILES:
        note += f" The first {_MOST_TILES} of {len(effects)} effects."
    effects = effects[:_MOST_TILES]
    most = max(len(each.mean) for each in effects)
    if most > _MOST_GROUPS:
        note += f" At most {_MOST_GROUPS} groups are drawn, at even steps from the lowest to the highest."
    named = max((len(each.mean) for each in effects if len(each.mean) <= _MOST_NAMED), default=0)
    columns = min(len(effects), 2)
    figure, tiles = canvas.tiled(len(effects), columns, 7.0 / columns, max(3.0, 1.0 + 0.15 * named))
    for axes, each in zip(tiles, effects, strict=True):
        order = np.argsort(each.mean, kind="stable")[: np.count_nonzero(~np.isnan(each.mean))]
        ranks = np.linspace(0, len(order) - 1, min(len(order), _MOST_GROUPS)).round().astype(int)
        shown, few = order[ranks], len(each.mean) <= _MOST_NAMED
        axes.axvline(0, color=canvas.GREY, linewidth=0.8, linestyle="--")
        axes.hlines(
            ranks + 1, each.low[shown], each.high[shown], color=canvas.SKY, linewidth=1.4 if few else 0.6
        )
        axes.plot(each.mean[shown], ranks + 1, "o", color=canvas.BLUE, markersize=4 if few else 1.5)
        axes.set_xlabel(canvas.plain(each.title, 45))
        if few:
            labels = canvas.labels([each.labels[place] for place in shown], 32, lines=1)
            axes.set_yticks(ranks + 1, labels, fontsize=canvas.NORMAL - 2)
        else:
            axes.set_ylabel("Rank")
    canvas.footnote(figure, note)
    return figure
