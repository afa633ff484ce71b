"""The parameters, and functions of them."""

from typing import TYPE_CHECKING

from linbayes.api.methods.base import FitBase
from linbayes.core.checking import several
from linbayes.request.keywords import (
    Derive,
    Full,
    Level,
    Show,
    ShowGroups,
    ShowStandardized,
)
from linbayes.request.option import documented
from linbayes.results.derived import Derived, derive
from linbayes.results.summary import Summary, summarize

if TYPE_CHECKING:
    from linbayes.results.groups import GroupEffects


class EstimateMethods(FitBase):
    @documented
    def summary(
        self,
        level: Level = None,
        *,
        derive: Derive = (),
        show: Show = (),
        show_standardized: ShowStandardized = False,
        show_groups: ShowGroups = False,
        full: Full = False,
    ) -> Summary:
        """The posterior table."""
        asked = several(derive), several(show), show_standardized, full or self.full
        summary = summarize(self.posterior, self._level(level), *asked)
        return summary.plus(groups=self.group_effects(level)) if show_groups else summary

    @documented
    def group_effects(self, level: Level = None) -> "GroupEffects":
        """The effect of each group, or absorbed level, with its interval and number of rows."""
        from linbayes.results.groups import group_effects

        return group_effects(self.posterior, self._level(level))

    @documented
    def derive(self, expression: str, level: Level = None) -> Derived:
        """Summarise a function of the parameters, or give the probability of a condition.

        Args:
            expression: Such as "exp(x) - 1" or "x > 0.5".
        """
        return derive(self.posterior, expression, self._level(level))
