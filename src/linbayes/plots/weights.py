"""The weight of each row."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from linbayes.plots.catalogue import Subject
from linbayes.render import canvas
from linbayes.results.outliers import DISTRUSTED_BELOW, MOST_LISTED, row_weights

_MOST_POINTS = 4000


def weights(subject: Subject) -> canvas.Figure:
    """Each weight against its row, with the numbers of the rows that are the most distrusted."""
    record = row_weights(subject.posterior, subject.access)
    count, weight = len(record.rows), record.weights
    across = record.rows if record.files is None else np.arange(1, count + 1)
    listed = record.lowest[:MOST_LISTED]
    shown = np.union1d(np.arange(0, count, -(-count // _MOST_POINTS)), record.lowest[: _MOST_POINTS // 20])
    figure, axes = canvas.single()
    for low, colour in (False, canvas.BLUE), (True, canvas.RED):
        places = shown[(weight[shown] < DISTRUSTED_BELOW) == low]
        size, alpha = (14, 0.8) if count < 1000 else (5, 0.5)
        axes.scatter(across[places], weight[places], size, colour, alpha=alpha, linewidths=0, clip_on=False)
    axes.axhline(DISTRUSTED_BELOW, color=canvas.GREY, linewidth=0.8, linestyle="--")
    axes.set(
        xlabel="Row" if record.files is None else "Row used, over all files", ylabel="Posterior mean weight"
    )
    axes.set_ylim(0, 1.05 * max(weight.max(), 1.0))
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    # Labels that would print over one of a lower weight are left out.
    spots = np.column_stack([across[listed] / np.ptp(axes.get_xlim()), weight[listed] / axes.get_ylim()[1]])
    room = [0.012 * len(str(record.rows.max())) + 0.005, 0.035]
    for rank, place in enumerate(listed):
        if not (np.abs(spots[:rank] - spots[rank]) < room).all(axis=1).any():
            at = float(across[place]), float(weight[place])
            label = axes.annotate(
                str(record.rows[place]), at, (3, 3), textcoords="offset points", fontsize=canvas.SMALL
            )
            label.set_bbox({"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.5})
    canvas.title(axes, "How far the model trusts each row")
    if len(shown) < count:
        canvas.footnote(
            figure, f"{len(shown):,} of {count:,} rows: the lowest, and an even sample of the rest."
        )
    return figure
