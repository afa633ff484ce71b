"""Things about a result that its reader should know."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from linbayes.core.dialect import as_typed


@dataclass(frozen=True)
class Finding:
    """One remark in plain words. Programs test `code`; `serious` marks one that puts the result in doubt."""

    code: str
    message: str
    parameter: str | None = None
    serious: bool = False
    remedy: Mapping[str, Any] | None = field(default=None, hash=False)
    """Keywords of `fit` that mend it."""

    def with_advice(self) -> "Finding":
        """The same, with the remedy at the end of its message."""
        return replace(self, message=f"{self.message} Use {as_typed(self.remedy)}.") if self.remedy else self
