"""Things about a result that its reader should know."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """One remark in plain words. Programs test `code`; `serious` marks one that puts the result in doubt."""

    code: str
    message: str
    parameter: str | None = None
    serious: bool = False
