"""What a fit says of each variable, through all the terms that it is in."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from linbayes.api.methods.base import FitBase
from linbayes.request import keywords
from linbayes.request.option import documented

if TYPE_CHECKING:
    from linbayes.results.effects import Effects


class EffectMethods(FitBase):
    @documented
    def slopes(
        self,
        variable: str | Sequence[str] = (),
        *,
        by: keywords.By = (),
        at: keywords.At = None,
        negligible: keywords.Negligible = None,
        original_units: keywords.OriginalUnits = False,
        level: keywords.Level = None,
        data: keywords.FittedRows = None,
        progress: keywords.OnProgress = None,
    ) -> "Effects":
        """How the response changes with a variable, averaged over the rows, as in `fit.slopes("age", by="sex")`.

        Args:
            variable: One or several, and by default all. A factor gives each level's difference from the first.
        """
        return self._effects(
            level, data, progress, "slopes", variable, by, at, None, negligible, original_units
        )

    @documented
    def means(
        self,
        variable: str | Sequence[str] = (),
        *,
        by: keywords.By = (),
        at: keywords.At = None,
        original_units: keywords.OriginalUnits = False,
        level: keywords.Level = None,
        data: keywords.FittedRows = None,
        progress: keywords.OnProgress = None,
    ) -> "Effects":
        """The mean at each level, with other numbers at their means and other levels weighted equally.

        Args:
            variable: A factor, or a number with values in `at`. "a:b" gives every combination.
        """
        return self._effects(level, data, progress, "means", variable, by, at, None, None, original_units)

    @documented
    def contrasts(
        self,
        variable: str | Sequence[str] = (),
        *,
        by: keywords.By = (),
        at: keywords.At = None,
        reference: keywords.Reference = None,
        negligible: keywords.Negligible = None,
        original_units: keywords.OriginalUnits = False,
        level: keywords.Level = None,
        data: keywords.FittedRows = None,
        progress: keywords.OnProgress = None,
    ) -> "Effects":
        """The differences between adjusted means: each level less each one before it, or less the reference.

        Args:
            variable: As for `means`.
        """
        asked = variable, by, at, reference, negligible, original_units
        return self._effects(level, data, progress, "contrasts", *asked)

    def _effects(
        self, level: keywords.Level, data: Any, progress: keywords.OnProgress, *asked: Any
    ) -> "Effects":
        from linbayes.results.effect_question import Question

        with self._access(data, progress) as access:
            return Question(self.posterior, access, self._level(level), *asked).answer()
