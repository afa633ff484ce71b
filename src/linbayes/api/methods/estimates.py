"""The parameters, and functions of them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

from linbayes.api.methods.base import FitBase
from linbayes.core.checking import several
from linbayes.request import keywords
from linbayes.request.option import documented
from linbayes.results.coefficients import NamedArray, covariance, of_coefficients
from linbayes.results.derived import Derived, DerivedQuantities, derive, derive_all
from linbayes.results.joint_test import JointTest, joint_test
from linbayes.results.summary import Summary, summarize

if TYPE_CHECKING:
    from linbayes.results.groups import GroupEffects


class EstimateMethods(FitBase):
    @cached_property
    def coefficients(self) -> NamedArray:
        """The posterior means. `coefficients["Age"]` is one, and NumPy takes the whole as a vector."""
        return of_coefficients(self.posterior, "mean")

    @cached_property
    def covariance(self) -> NamedArray:
        """The coefficients' posterior covariance. `covariance["Age", "Age"]` is one entry."""
        return covariance(self.posterior)

    @documented
    def summary(
        self,
        level: keywords.Level = None,
        *,
        derive: keywords.Derive = (),
        show: keywords.Show = (),
        show_standardized: keywords.ShowStandardized = False,
        show_groups: keywords.ShowGroups = False,
        full: keywords.Full = False,
    ) -> Summary:
        """The posterior table."""
        asked = derive, several(show), show_standardized, full or self.full
        summary = summarize(self.posterior, self._level(level), *asked)
        return summary.plus(groups=self.group_effects(level)) if show_groups else summary

    @documented
    def group_effects(self, level: keywords.Level = None) -> "GroupEffects":
        """The effect of each group, or absorbed level, with its interval and number of rows."""
        from linbayes.results.groups import group_effects

        return group_effects(self.posterior, self._level(level))

    @overload
    def derive(self, expression: str, level: keywords.Level = None) -> Derived: ...

    @overload
    def derive(
        self, expression: Mapping[str, str] | list[str], level: keywords.Level = None
    ) -> DerivedQuantities: ...

    @documented
    def derive(self, expression: Any, level: keywords.Level = None) -> Derived | DerivedQuantities:
        """Summarise a function of the parameters, or give the probability of a condition.

        Args:
            expression: Such as "exp(x) - 1", "x > 0.5" or "gap = a - b". A dict such as {"gap": "a - b"}, or a list,
                gives several, which are looked up by name.
        """
        level = self._level(level)
        if isinstance(expression, Mapping | list | tuple):
            return DerivedQuantities(derive_all(self.posterior, expression, level), level)
        return derive(self.posterior, expression, level)

    def test(self, *names: str | Sequence[str]) -> JointTest:
        """Test whether several coefficients are all zero, by how far out zero lies in their joint posterior.

        Under the flat prior it equals the F test, and with `robust` or `cluster` Hotelling's test on the sandwich.

        Args:
            names: Coefficients, terms, or patterns such as "lead*" and "year[-*]".
        """
        return joint_test(self.posterior, [str(name) for each in names for name in several(each)])
