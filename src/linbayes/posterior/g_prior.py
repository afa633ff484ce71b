"""Whether the g-prior shrinks the response's level, as it does where no intercept takes that up."""

from collections.abc import Iterator

from linbayes.core.findings import Finding
from linbayes.design.design import Design

# At the default g, the first share goes with a move of the coefficients by half an SD.
_MATERIAL_SHARE, _SERIOUS_SHARE = 0.2, 0.5


def g_prior_findings(design: Design, share: float) -> Iterator[Finding]:
    """`share` is the part of sigma2 that is the coefficients' distance from 0 under the prior, and not residuals."""
    if share > _MATERIAL_SHARE and not (design.has_intercept or design.absorbed):
        message = (
            "With no intercept, the g prior shrinks the level of the response towards 0 along with the slopes. That "
            f"makes up {share:.0%} of sigma2, and widens every interval. Add an intercept, or raise g."
        )
        yield Finding("prior_influential", message, serious=share > _SERIOUS_SHARE)
