"""The declared options, for building a command or a form from them."""

from linbayes.request.keywords import *  # noqa: F403
from linbayes.request.values import typed_values as typed_values
