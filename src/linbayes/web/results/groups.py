"""The effect of each group, or absorbed level."""

from htmltools import TagChild, TagList

import linbayes as lb
from linbayes.api.toolkit import Progress
from linbayes.web import widgets as w
from linbayes.web.results.lines import plot
from linbayes.web.results.summary import level_of
from linbayes.web.visit import Visit


def panel(visit: Visit) -> TagChild:
    fit, level = visit.run.fit, level_of(visit)
    return TagList(
        w.region("groups_plot", plot, visit, "groups") if "groups" in fit.plots else None,
        w.region("groups", visit.need, _table, fit, level),
        w.download("Download all the groups (CSV)", "groups.csv"),
    )


def _table(progress: Progress, fit: lb.Fit, level: float) -> TagChild:
    return w.blocks(fit.group_effects(level).blocks())
