"""How long work reports its progress and is stopped."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with the stage ("Reading", "Sampling") and the share of it that is done, from 0 to 1.

Long work calls it several times a second, on the thread that started the work. To stop the work, raise from
the callback: the exception reaches the caller and no partial result is kept.
"""


def silent(stage: str, share: float) -> None:
    """The progress callback that shows nothing."""
