"""Numba's disk cache, made safe against changed source and damaged files.

Numba keys a function's machine code on its own file alone, though the code holds functions, constants and tuples from
other files too. It also trusts whatever it finds in the cache.
"""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.cloudpickle import loads
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from linbayes.core.files import replacing
from linbayes.core.version import IMPORTED_AT

_DIGEST_BYTES = 32


class CodeCache(FunctionCache):  # type: ignore[misc]
    """Keeps its files where Numba would, and uses one only if it is intact and made from today's source."""

    def __init__(self, loop: Callable[..., Any]) -> None:
        super().__init__(loop)
        self._cache_file = _SealedFiles(Path(self.cache_path, self._impl.filename_base))


class _SealedFiles:
    """One file for each signature and processor. It starts with a digest of the source and of its own content."""

    def __init__(self, stem: Path) -> None:
        self._stem = stem

    def load(self, key: tuple[Any, ...]) -> Any:
        with suppress(OSError):
            stored = self._path(key).read_bytes()
            if stored[:_DIGEST_BYTES] == _seal(content := stored[_DIGEST_BYTES:]):
                return loads(content)
        return None

    def save(self, key: tuple[Any, ...], code: Any) -> None:
        content = dumps(code)
        with suppress(ValueError), replacing(self._path(key)) as scratch:  # A full disk only costs time.
            scratch.write_bytes(_seal(content) + content)

    def _path(self, key: tuple[Any, ...]) -> Path:
        signature, processor, _ = key
        variant = hashlib.sha256(f"{signature}{processor}".encode()).hexdigest()[:16]
        return Path(f"{self._stem}.{variant}.nbc")


def _seal(content: bytes) -> bytes:
    return hashlib.sha256(_source_digest() + content).digest()


@cache
def _source_digest() -> bytes:
    """Of the whole package, which takes a few milliseconds and can miss nothing."""
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        # A file that changed after the import, as in an upgrade, may not be the one that is running.
        digest.update(path.read_bytes() if path.stat().st_mtime < IMPORTED_AT else os.urandom(8))
    return digest.digest()
