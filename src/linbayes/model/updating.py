"""Making a fit ready for more rows, so that adding them equals one fit of them all."""

from dataclasses import replace

import numpy as np

from linbayes.design.design import Design
from linbayes.design.learn import with_new_groups
from linbayes.design.relearn import cannot_update, relearn
from linbayes.linalg.moments import Moments
from linbayes.model.data import DataSummary
from linbayes.tables.batch import ColumnSource, Scan


def ready_for_update(
    design: Design, data: DataSummary, column_source: ColumnSource, scan: Scan
) -> tuple[Design, DataSummary]:
    """The design with its constants learned from the selection's rows too, and the fitted rows' summary in it."""
    for side in design.bound_formula.sides.values():
        if learned := [part for step in side.right_side for part in step.unlearned({})]:
            raise cannot_update(learned[0], "it is in a group term")
    design, change = relearn(design, data.observations, column_source, scan)
    design = with_new_groups(design, column_source, scan)
    if change is None:
        return design, data
    if type(data) is not DataSummary:
        learned = [part for step in design.bound_formula.with_constants for part in step.unlearned({})]
        raise cannot_update(learned[0], "the fit keeps sums for each group")
    moments = data.unweighted
    if moments:
        # Unweighted products of columns are not kept. Those within one poly() are 0, so it needs none.
        for block in design.layout.blocks:
            learned = [
                s for v in block.variables for s in design.bound_formula.variables[v].step.unlearned({})
            ]
            sources = np.count_nonzero(change[1:, 1 + block.start :][:, : block.width], axis=0)
            if len(block.variables) > 1 and sources.max() > 1:
                raise cannot_update(learned[0], "it is in an interaction in a weighted fit")
        moments = Moments(moments.count, moments.mean @ change, moments.squares @ change**2)
    return design, replace(data, factor=data.factor.transformed(change), unweighted=moments)
