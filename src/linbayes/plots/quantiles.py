"""The plots of quantile regression."""

import numpy as np

from linbayes.plots.catalogue import Subject
from linbayes.render import canvas
from linbayes.render.numbers import percent
from linbayes.results.checks import defined_points

_MOST_TILES, _MOST_BINS = 12, 20


def coefficients_by_quantile(subject: Subject) -> canvas.Figure:
    """Each coefficient against the quantile, with its interval."""
    posterior, chosen = subject.posterior, set(subject.chosen)
    rows = {row.name: row for row in posterior.estimates(subject.level)}
    quantiles = posterior.request.quantile
    columns = [
        column for column in posterior.design.columns if chosen.intersection(posterior.names_for(column))
    ]
    figure, tiles = canvas.tiled(min(len(columns), _MOST_TILES), height=2.6)
    for axes, column, label in zip(tiles, columns, canvas.labels(columns[:_MOST_TILES]), strict=False):
        own = [rows[name] for name in posterior.names_for(column)]
        low, median, high = np.array([(row.low, row.median, row.high) for row in own]).T
        axes.fill_between(quantiles, low, high, color=canvas.SKY, alpha=0.35, linewidth=0)
        axes.plot(quantiles, median, "o-", color=canvas.BLUE, markersize=3.5, linewidth=1.4)
        if low.min() < 0 < high.max():
            axes.axhline(0, color=canvas.GREY, linewidth=0.8, linestyle="--")
        axes.set(xlabel="Quantile", xlim=(0, 1))
        canvas.heading(axes, label)
    note = f"Medians, with {percent(subject.level)} intervals at each point. A level slope moves all quantiles alike."
    if len(columns) > _MOST_TILES:
        note += f" {_MOST_TILES} of {len(columns):,} coefficients. Choose others with show."
    canvas.footnote(figure, note)
    return figure


def shares_below(subject: Subject) -> canvas.Figure:
    """The residuals, and the share of them that is negative among like fitted values."""
    from scipy.stats import binom

    points, (quantile,) = defined_points(subject.sample), subject.posterior.request.quantile
    fitted, residual, weights = points["fitted"], points["residual"], points["stands_for"]
    count = int(np.clip(weights.sum() * min(quantile, 1 - quantile) / 5, 2, _MOST_BINS))
    edges = np.quantile(fitted, np.arange(1, count) / count)
    bins = np.unique(np.searchsorted(edges, fitted), return_inverse=True)[1]
    sizes = np.bincount(bins, weights)
    centres, shares = (np.bincount(bins, weights * values) / sizes for values in (fitted, residual < 0))
    is_sample = len(fitted) < subject.posterior.data.rows
    trials = np.minimum(sizes.round(), np.bincount(bins)) if is_sample else sizes.round()
    low, high = np.array(binom.interval(subject.level, trials, quantile)) / trials
    figure, (cloud, axes) = canvas.tiled(2, width=4.0, height=3.6)
    step = -(-len(fitted) // 5000)
    cloud.plot(fitted[::step], residual[::step], ".", color=canvas.BLUE, ms=4.5, alpha=0.55, mew=0)
    cloud.axhline(0, color=canvas.GREY, linewidth=0.8, linestyle="--")
    axes.vlines(centres, low, high, color=canvas.GREY, alpha=0.3, linewidth=5)
    axes.axhline(quantile, color=canvas.GREY, linewidth=0.8, linestyle="--")
    axes.plot(centres, shares, "o", color=canvas.RED, markersize=4)
    label = canvas.plain(f"Fitted {subject.posterior.estimand} of {subject.posterior.design.response}", 55)
    cloud.set(xlabel=label, ylabel="Standardized residual")
    axes.set(xlabel=label, ylabel="Share of rows below the fit")
    note = f"If the model is right, about {percent(subject.level)} of the shares lie within their bars."
    canvas.footnote(figure, f"{note} The spread of the residuals may vary freely.")
    return figure
