"""Errors that follow a stationary first-order autoregression. Its innovations are normal, with variance sigma2."""

from dataclasses import KW_ONLY, dataclass

from linbayes.core.errors import PriorError
from linbayes.core.wording import quoted
from linbayes.likelihoods.normal import NormalShape
from linbayes.likelihoods.protocol import Shape

TIME = "time"


@dataclass(frozen=True)
class AR1(NormalShape):
    """`time` is a column of numbers or dates, and `by` one that names each row's series, as a formula writes them.

    Without `time`, the rows of each series are in order.
    """

    name = "ar1"
    takes_columns = True
    time: str | None = None
    _: KW_ONLY
    by: str | None = None

    def __post_init__(self) -> None:
        for setting, value in self.settings().items():
            if not isinstance(value, str):
                raise PriorError(f"In ar1, {setting} is the name of a column, not {quoted(value)}.")

    def __str__(self) -> str:
        settings = ", ".join(filter(None, [self.time, self.by and f"by={self.by}"]))
        return f"ar1({settings})" if settings else "ar1"

    @property
    def sides(self) -> dict[str, str]:
        return {TIME: f"0 + I({self.time})"} if self.time else {}

    @property
    def grouped_by(self) -> tuple[str, ...]:
        return (self.by,) if self.by else ()

    def in_words(self, shape: Shape) -> str:
        within = f", within each {self.by}" if self.by else ""
        return f"normal and AR(1) in {self.time or 'the order of the rows'}{within}"
