"""Predictions in rising order, with their intervals."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from linbayes.core.columns import taken
from linbayes.core.errors import DataError
from linbayes.design.matrix import DesignRows
from linbayes.plots.catalogue import Subject
from linbayes.render import canvas
from linbayes.render.numbers import percent

_MOST_ROWS = 300


def predictions(subject: Subject) -> canvas.Figure:
    """Of new rows, or else of the fitted ones beside their responses."""
    posterior, level = subject.posterior, percent(subject.level)
    if subject.prediction is None:
        typical, total = subject.sample.typical, subject.sample.observations
        typical = taken(typical, slice(None, None, -(-len(typical["row"]) // _MOST_ROWS)))
        forecast = posterior.predictor(subject.level)(
            DesignRows.from_columns(typical | {"matrix": typical["matrix"][:, :-1]})
        )
        offset = typical["observed"] - typical["matrix"][:, -1]
        rows = {name: values + offset for name, values in forecast._asdict().items()}
        rows["observed"] = typical["observed"]
    else:
        rows = {name: subject.prediction[name] for name in subject.prediction.names}
        known = np.flatnonzero(np.isfinite(rows["mean"]))
        if not (total := len(known)):
            raise DataError("No row of the new data has a prediction, so there is nothing to plot.")
        rows = taken(rows, known[:: -(-total // _MOST_ROWS)])
    rows = taken(rows, np.argsort(rows["mean"], kind="stable"))
    places = np.arange(1, len(rows["mean"]) + 1)
    figure, axes = canvas.single(7.0, 4.0)
    width = 0.7 if len(places) < 80 else 1.0
    for low, high, colour, label in (
        (rows["low"], rows["high"], "#D5E8F3", "a new observation"),
        (rows["mean_low"], rows["mean_high"], canvas.SKY, "the mean"),
    ):
        axes.bar(places, high - low, width, low, color=colour, linewidth=0, label=f"{level} for {label}")
    axes.use_sticky_edges = False
    size = 5 if len(places) < 80 else 2.5
    axes.plot(places, rows["mean"], "o", color=canvas.BLUE, markersize=0.8 * size, label="Prediction")
    if "observed" in rows:
        axes.plot(
            places, rows["observed"], "o", color=canvas.INK, ms=size, mfc="none", mew=0.7, label="Observed"
        )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    which = "Fitted" if "observed" in rows else "New"
    axes.set(xlabel=f"{which} rows, by rising prediction", ylabel=canvas.plain(posterior.design.response, 55))
    canvas.legend(figure, [axes])
    if len(places) < total:
        canvas.footnote(figure, f"{len(places)} rows, at even steps through all {total:,}.")
    return figure
