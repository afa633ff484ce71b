"""All the checks, in an order that gives one finding for one cause."""

from collections.abc import Collection

import numpy as np

from linbayes.assumptions.bounds import pile
from linbayes.assumptions.curvature import bend
from linbayes.assumptions.dependence import related_rows, scattered_rows
from linbayes.assumptions.dominance import dominant_extreme, dominant_row
from linbayes.assumptions.excerpt import Excerpts
from linbayes.assumptions.residuals import Residuals, Trouble
from linbayes.assumptions.spread import skewed_errors, unequal_variance
from linbayes.core.threads import single_threaded_blas
from linbayes.core.wording import counted
from linbayes.posterior.assumptions import TROUBLES, Assumptions
from linbayes.posterior.protocol import Posterior
from linbayes.rows.source import RowSource
from linbayes.tables.batch import Scan

_MOST_COLUMNS, _FEWEST_SPARE = 200, 6
# A row is named beside a bend or unequal variance, which make such rows, only if it moves a slope by this many SDs.
_BEYOND_OTHER_CAUSES = 4.0
_GREAT_BEND, _ROUNDING = 0.1, 1e-20
# A curve has taken up some of what the errors would show.
_MARGIN = 1.5


def examine(posterior: Posterior, source: RowSource, scan: Scan) -> tuple[Assumptions, list[Trouble]]:
    """What was looked for, and what was found. `source` has the extreme rows that the fit noted, if any."""
    if reason := _unchecked(posterior):
        return Assumptions(unchecked=reason), []
    # Rows with counts have no order, and none stands alone.
    skipped = {"serial_correlation", "dominant_row"} if posterior.request.counts else set()
    sought = tuple(code for code in TROUBLES if code not in posterior.allows_for | skipped)
    with single_threaded_blas(), np.errstate(all="ignore"):
        excerpts = Excerpts(posterior, source, scan)
        size = len(excerpts.neighbours)
        try:
            residuals = Residuals.of(posterior, excerpts.neighbours) if size > _FEWEST_SPARE else None
            if residuals is None or residuals.spare < _FEWEST_SPARE or not residuals.variance > 0:
                return Assumptions(unchecked="too few rows are left to judge them by"), []
            troubles = _troubles(excerpts, residuals, sought)
        except np.linalg.LinAlgError:
            return Assumptions(unchecked="its columns are too nearly collinear"), []
    return Assumptions((), sought, size if excerpts.is_sampled else None), troubles


def _unchecked(posterior: Posterior) -> str | None:
    if reason := posterior.withheld.get("residuals"):
        return reason
    if len(posterior.design.columns) > _MOST_COLUMNS:
        return f"it has more than {counted(_MOST_COLUMNS, 'column')}"
    if posterior.likelihood.has_weights and any(each.code == "several_modes" for each in posterior.findings):
        return "its posterior has several modes, each with residuals of its own"
    factor = posterior.data.factor
    is_perfect = factor.r[-1, -1] ** 2 <= _ROUNDING * factor.centred_norms[-1] ** 2
    return "the fit is perfect" if is_perfect else None


def _troubles(excerpts: Excerpts, residuals: Residuals, sought: Collection[str]) -> list[Trouble]:
    """The one that matters most comes first. Each is sought with those that could mimic it taken out."""
    posterior, design, excerpt = excerpts.posterior, excerpts.posterior.design, excerpts.neighbours
    skewed = skewed_errors(excerpt) if "skewed_errors" in sought else None
    piled = pile(excerpt, posterior) if "piled_at_bound" in sought else None
    # A response of two values is not censored, and its trouble is unequal variance.
    censored, binary = (None, piled) if piled and piled.remedy == {"robust": True} else (piled, None)

    row = dominant_row(residuals, excerpt, posterior) if "dominant_row" in sought else None
    if row:
        excerpt = excerpt.at(np.delete(np.arange(len(excerpt)), row.place))
        residuals = Residuals.of(posterior, excerpt)
    if excerpts.is_sampled and "dominant_row" in sought:  # A row that decides the sample need not decide all.
        row = dominant_extreme(excerpts, excerpt)

    # A bound bends the mean and narrows the spread near it.
    curve = None if piled else bend(residuals, excerpt, design)
    residuals = curve.straightened if curve else residuals
    related = unequal = None
    if residuals.variance > _ROUNDING * excerpt.fitted["observed"].var():
        related = related_rows(residuals, excerpt, design, "serial_correlation" in sought and not censored)
        related = related or scattered_rows(excerpts)
        unequal = None if piled else unequal_variance(residuals, excerpt)

    inflations = [each.inflation for each in (related, unequal) if each]
    is_uneven = bool(unequal) or "unequal_variance" not in sought
    if curve and not curve.is_clear(_MARGIN * max(inflations + [curve.unevenness] * is_uneven, default=0)):
        curve = None
    if row and (curve or related or is_uneven):
        pulls = residuals.influence.T[np.isin(residuals.slopes, row.slope) & is_uneven]
        spread = max((residuals.variances(each).max() ** 0.5 for each in pulls), default=1.0)
        row = row if row.shift > _BEYOND_OTHER_CAUSES * spread else None
    # Clustering allows for unequal variance too.
    if "unequal_variance" not in sought or (related and related.code == "dependent_rows"):
        unequal = binary = None

    found = [censored or binary, related, unequal]
    if related and unequal and unequal.of_slopes > 1.3 * related.of_slopes:
        found[1:] = unequal, related
    if curve:
        found.insert(0 if curve.share > _GREAT_BEND and not related else len(found), curve.trouble)
    return [each for each in (skewed, *found, row.trouble if row else None) if each]
