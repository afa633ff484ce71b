"""The rules by which release 0.1.0 built a model, since its files do not record what they decided."""

from linbayes.core.priors import Weak
from linbayes.core.request import Request
from linbayes.design.design import Design
from linbayes.model.assignment import assign_priors
from linbayes.model.data import DataSummary
from linbayes.model.decisions import Decisions
from linbayes.model.weak import weak_about_means


def version_1_decisions(request: Request, design: Design, data: DataSummary) -> Decisions:
    """The weak prior was scaled by SDs even with no intercept, and the last of dependent columns was left out."""
    is_weak = any(isinstance(each.prior, Weak) for each in assign_priors(request.priors, design))
    return Decisions(weak_about_means(data, design.has_intercept) if is_weak else None, None)
