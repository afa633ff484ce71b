"""Plots of an average over models."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from linbayes.analysis.averaged_prediction import SomePredictions
from linbayes.core.arrays import IntArray
from linbayes.plots.marginals import interval_plot
from linbayes.render import canvas
from linbayes.render.numbers import percent, probability
from linbayes.solvers.averaging.posterior import SelectionSummary

_MOST_TERMS = 40
_MOST_TILES = 12


def inclusion(summary: SelectionSummary) -> canvas.Figure:
    """Each term's posterior and prior probability of being in the model."""
    order, note = _likeliest(summary, _MOST_TERMS)
    terms, places = [summary.terms[term] for term in order], np.arange(len(order))
    figure, axes = _by_term(summary, order)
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


def models(summary: SelectionSummary) -> canvas.Figure:
    """Which terms the best models hold, and with what sign. A model is as wide as it is probable."""
    posterior = summary.result.posterior
    space, best = posterior.space, posterior.search.best
    order, note = _likeliest(summary, _MOST_TERMS)
    slopes = posterior.least_squares(best)[1][:, np.cumsum(space.widths) - 1]
    kinds = (best * np.where(space.widths > 1, 3, 1 + (slopes < 0)))[:, order].T
    known = not np.isnan(posterior.search.best_probabilities).any()
    edges = (
        np.append(0, np.cumsum(posterior.search.best_probabilities)) if known else np.arange(len(best) + 1)
    )
    figure, axes = _by_term(summary, order)
    colours = {
        "Out": "white",
        "Positive": canvas.BLUE,
        "Negative": canvas.ORANGE,
        "Several columns": canvas.GREEN,
    }
    palette = ListedColormap(list(colours.values()))
    axes.pcolormesh(edges, np.arange(len(order) + 1) - 0.5, kinds, cmap=palette, vmin=-0.5, vmax=3.5)
    axes.hlines(np.arange(1, len(order)) - 0.5, 0, edges[-1], color="white", linewidth=1.5)
    axes.vlines(
        edges[1:][np.diff(edges) > edges[-1] / 100], -0.5, len(order) - 0.5, color="white", linewidth=0.6
    )
    axes.set(
        xlim=(0, edges[-1]), xlabel="Cumulative probability of the models" if known else "Rank of the model"
    )
    handles = [
        Patch(color=c, label=label) for k, (label, c) in enumerate(colours.items()) if k and k in kinds
    ]
    figure.legend(handles=handles, loc="outside upper right", ncols=3, frameon=False, fontsize=canvas.SMALL)
    canvas.footnote(figure, f"The {len(best)} most probable models, the best first. {note}")
    return figure


def sizes(summary: SelectionSummary) -> canvas.Figure:
    """The posterior and prior of the number of terms."""
    posterior = summary.result.posterior
    after, before = posterior.search.sizes, posterior.search.prior_sizes
    shown = slice(max(31, 2 * int(np.flatnonzero(after > 1e-4 * after.max())[-1])))
    counts = (np.arange(len(after)) + posterior.space.forced.sum())[shown]
    figure, axes = canvas.single(height=3.2)
    axes.bar(counts, after[shown], color=canvas.BLUE, label="Posterior")
    if not np.isnan(before).any():
        axes.plot(counts, before[shown], "o-", color=canvas.ORANGE, markersize=3, linewidth=1, label="Prior")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.set(xlabel="Number of terms", ylabel="Probability")
    canvas.legend(figure, [axes])
    return figure


def coefficients(summary: SelectionSummary) -> canvas.Figure:
    """The averaged slopes' medians and intervals."""
    design = summary.result.design
    terms = np.sort(_likeliest(summary, _MOST_TERMS)[0])
    rows = [summary.parameters[column] for term in terms for column in design.terms[term].columns]
    return interval_plot(rows, summary.level)


def density(summary: SelectionSummary) -> canvas.Figure:
    """Each slope's density given that it is in, scaled against a bar at 0 for the probability that it is out."""
    design = summary.result.design
    columns = [
        column for term in _likeliest(summary, len(design.terms))[0] for column in design.terms[term].columns
    ]
    figure, tiles = canvas.tiled(min(len(columns), _MOST_TILES))
    for axes, column in zip(tiles, columns, strict=False):
        row, slab = summary.parameters[column], summary.slabs[column]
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
        canvas.title(axes, canvas.shortened(row.name))
    cut = f" The {len(tiles)} most probable of {len(columns):,} slopes." * (len(columns) > len(tiles))
    note = "The bar's height is the probability of 0. The curve, scaled to peak at the rest, is the density if in."
    canvas.footnote(figure, note + cut)
    return figure


def predictions(summary: SelectionSummary, record: SomePredictions) -> canvas.Figure:
    """Each row's averaged prediction with its two intervals, and its response if it was fitted."""
    forecast, level = record.forecast, percent(summary.level)
    places = np.arange(1, len(forecast.mean) + 1)
    figure, axes = canvas.single(7.0, 4.0)
    width = 0.7 if len(places) < 80 else 1.0
    for low, high, colour, label in (
        (forecast.low, forecast.high, "#D5E8F3", "a new observation"),
        (forecast.mean_low, forecast.mean_high, canvas.SKY, "the mean"),
    ):
        axes.bar(places, high - low, width, low, color=colour, linewidth=0, label=f"{level} for {label}")
    axes.use_sticky_edges = False
    size = 5 if len(places) < 80 else 2.5
    axes.plot(places, forecast.mean, "o", color=canvas.BLUE, markersize=0.8 * size, label="Prediction")
    if record.observed is not None:
        axes.plot(
            places, record.observed, "o", color=canvas.INK, ms=size, mfc="none", mew=0.7, label="Observed"
        )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    which = "New" if record.observed is None else "Fitted"
    axes.set(
        xlabel=f"{which} rows, by rising prediction", ylabel=canvas.plain(summary.result.design.response, 55)
    )
    canvas.legend(figure, [axes])
    if len(places) < record.rows:
        canvas.footnote(figure, f"{len(places)} rows, at even steps through all {record.rows:,}.")
    return figure


def _likeliest(summary: SelectionSummary, most: int) -> tuple[IntArray, str]:
    """The places of the most probable terms, and a note if there was no room for some."""
    order = np.argsort(-summary.result.posterior.search.inclusion, kind="stable")
    return order[:most], f"The {most} most probable of {len(order):,} terms." * (len(order) > most)


def _by_term(summary: SelectionSummary, order: IntArray) -> tuple[canvas.Figure, Axes]:
    figure, axes = canvas.single(height=1.4 + (0.28 if len(order) < 20 else 0.18) * len(order))
    labels = [canvas.plain(summary.terms[term].name) for term in order]
    axes.set_yticks(np.arange(len(order)), labels, fontsize=canvas.NORMAL - 1)
    axes.set_ylim(len(order) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    return figure, axes
