"""The version of this release, and when this process loaded it."""

import time

__version__ = "0.2.0"
IMPORTED_AT = time.time()
