"""Plots of an average over models."""

from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from linbayes.core.arrays import IntArray
from linbayes.core.parameters import Role
from linbayes.plots.catalogue import Subject
from linbayes.render import canvas
from linbayes.render.numbers import probability
from linbayes.results.summary import chosen_names
from linbayes.solvers.averaging.posterior import AveragedPosterior
from linbayes.solvers.averaging.tables import AveragedEstimate

_MOST_TERMS = 40
_MOST_TILES = 12
_KINDS = {"Out": "white", "Positive": canvas.BLUE, "Negative": canvas.ORANGE, "Several columns": canvas.GREEN}


def inclusion(subject: Subject) -> canvas.Figure:
    """Each term's posterior and prior probability of being in the model."""
    average = cast(AveragedPosterior, subject.posterior)
    order, note = _likeliest(average, _MOST_TERMS)
    terms, places = [average.terms[term] for term in order], np.arange(len(order))
    figure, axes = _by_term(average, order)
    after = np.array([term.inclusion_probability for term in terms])
    forced = np.array([term.forced for term in terms])
    for group, colour, label in (~forced, canvas.BLUE, "Posterior"), (forced, canvas.GREY, "Forced"):
        if group.any():
            axes.barh(places[group], after[group], height=0.65, color=colour, label=label)
    before = np.where(forced, np.nan, [term.prior_probability for term in terms])
    if not np.isnan(before).all():
        axes.plot(before, places, "|", color=canvas.ORANGE, markersize=10, markeredgewidth=2, label="Prior")
    axes.set(xlim=(0, 1), xlabel="Inclusion probability")
    canvas.legend(figure, [axes])
    canvas.footnote(figure, note)
    return figure


def models(subject: Subject) -> canvas.Figure:
    """Which terms the best models hold, and with what sign. A model is as wide as it is probable."""
    average = cast(AveragedPosterior, subject.posterior)
    mixture = average.mixture
    space, best = mixture.space, mixture.search.best
    order, note = _likeliest(average, _MOST_TERMS)
    slopes = mixture.least_squares(best)[1][:, np.cumsum(space.widths) - 1]
    kinds = (best * np.where(space.widths > 1, 3, 1 + (slopes < 0)))[:, order].T
    known = not np.isnan(mixture.search.best_probabilities).any()
    edges = np.append(0, np.cumsum(mixture.search.best_probabilities)) if known else np.arange(len(best) + 1)
    figure, axes = _by_term(average, order)
    palette = ListedColormap(list(_KINDS.values()))
    axes.pcolormesh(edges, np.arange(len(order) + 1) - 0.5, kinds, cmap=palette, vmin=-0.5, vmax=3.5)
    axes.hlines(np.arange(1, len(order)) - 0.5, 0, edges[-1], color="white", linewidth=1.5)
    borders = edges[1:][np.diff(edges) > edges[-1] / 100]
    axes.vlines(borders, -0.5, len(order) - 0.5, color="white", linewidth=0.6)
    axes.set_xlim(0, edges[-1])
    axes.set_xlabel("Cumulative probability of the models" if known else "Rank of the model")
    handles = [Patch(color=c, label=name) for k, (name, c) in enumerate(_KINDS.items()) if k and k in kinds]
    figure.legend(handles=handles, loc="outside upper right", ncols=3, frameon=False, fontsize=canvas.SMALL)
    canvas.footnote(figure, f"The {len(best)} most probable models, the best first. {note}")
    return figure


def sizes(subject: Subject) -> canvas.Figure:
    """The posterior and prior of the number of terms."""
    average = cast(AveragedPosterior, subject.posterior)
    mixture = average.mixture
    after, before = mixture.search.sizes, mixture.search.prior_sizes
    shown = slice(max(31, 2 * int(np.flatnonzero(after > 1e-4 * after.max())[-1])))
    counts = (np.arange(len(after)) + mixture.space.forced.sum())[shown]
    figure, axes = canvas.single(height=3.2)
    axes.bar(counts, after[shown], color=canvas.BLUE, label="Posterior")
    if not np.isnan(before).any():
        axes.plot(counts, before[shown], "o-", color=canvas.ORANGE, markersize=3, linewidth=1, label="Prior")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="Number of terms", ylabel="Probability")
    canvas.legend(figure, [axes])
    return figure


def density(subject: Subject) -> canvas.Figure:
    """Each slope's density given that it is in, scaled against a bar at 0 for the probability that it is out."""
    average = cast(AveragedPosterior, subject.posterior)
    slopes = average.parameters.names(Role.SLOPE)
    chosen = [name for name in chosen_names(average, subject.show) if name in slopes]
    names = average.most_telling(chosen or slopes)
    rows = {row.name: row for row in average.estimates(subject.level)}
    figure, tiles = canvas.tiled(min(len(names), _MOST_TILES))
    for axes, name, label in zip(tiles, names, canvas.labels(names[:_MOST_TILES]), strict=False):
        row, slab = cast(AveragedEstimate, rows[name]), average.slabs.get(name)
        if slab:
            low, high = slab.quantiles(np.array([0.001, 0.999]))[0]
            points = np.linspace(low, high, 200)
            heights = np.gradient(slab.cdf(points[None])[0])
            heights *= row.inclusion_probability / heights.max()
            axes.fill_between(points, heights, color=canvas.BLUE, alpha=0.25, linewidth=0)
            axes.plot(points, heights, color=canvas.BLUE, linewidth=1.4)
        axes.vlines(0, 0, 1 - row.inclusion_probability, color=canvas.INK, linewidth=2.5)
        axes.set_ylim(0, 1.03)
        axes.set_xlabel(f"Inclusion probability {probability(row.inclusion_probability)}", size=canvas.SMALL)
        canvas.heading(axes, label)
    cut = f" The {len(tiles)} most probable of {len(names):,} slopes." * (len(names) > len(tiles))
    note = "The bar's height is the probability of 0. The curve, scaled to peak at the rest, is the density if in."
    canvas.footnote(figure, note + cut)
    return figure


def _likeliest(average: AveragedPosterior, most: int) -> tuple[IntArray, str]:
    """The places of the most probable terms, and a note if there was no room for some."""
    order = np.argsort(-average.mixture.search.inclusion, kind="stable")
    return order[:most], f"The {most} most probable of {len(order):,} terms." * (len(order) > most)


def _by_term(average: AveragedPosterior, order: IntArray) -> tuple[canvas.Figure, Axes]:
    figure, axes = canvas.single(height=1.4 + (0.28 if len(order) < 20 else 0.18) * len(order))
    labels = canvas.labels([average.terms[term].name for term in order], 44, lines=1)
    axes.set_yticks(np.arange(len(order)), labels, fontsize=canvas.NORMAL - 1)
    axes.set_ylim(len(order) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    return figure, axes
