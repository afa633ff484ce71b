"""Bayesian linear regression from a data file and a formula: exact where possible, checked where not.

The public names are imported on first use, so that `linbayes --help` and the like stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from linbayes.core.version import __version__ as __version__

if TYPE_CHECKING:
    from linbayes.api.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name.startswith("_") and name != "__all__":
            raise AttributeError(name)
        try:
            return getattr(import_module("linbayes.api.public"), name)
        except AttributeError:
            raise AttributeError(f"module 'linbayes' has no attribute {name!r}") from None

    def __dir__() -> list[str]:
        return [*import_module("linbayes.api.public").__all__, "__version__"]
