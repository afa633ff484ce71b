"""The bytes of a source, with random access whether they are in memory, on disk or compressed."""

import codecs
import importlib
import io
import os
import re
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from linbayes.core.errors import DataError
from linbayes.core.wording import printable
from linbayes.tables.failures import reading_errors, undecodable

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_COMPRESSION = re.compile(rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh[1-9]1AY&SY)|(?P<lzma>\xfd7zXZ\0)")
"""Each group is named after the module that unpacks it."""
_BLOCK = 1 << 20
_SPOOL_BYTES = 64 << 20
KEPT_BYTES = 4 << 30
"""Unpacked copies are kept for later passes until they take this much disk."""


@dataclass(frozen=True)
class InMemory:
    data: bytes

    @property
    def size(self) -> int:
        return len(self.data)

    def read(self, start: int, stop: int) -> bytes:
        return self.data[start:stop]


@dataclass(frozen=True)
class OnDisk:
    """A file as it was when it was opened."""

    path: Path
    size: int
    modified: int
    """Its time of last change, so that an unpacked copy of an older version is not used."""

    @classmethod
    def at(cls, path: Path) -> "OnDisk":
        with reading_errors(str(path)):
            status = path.stat()
        return cls(path.absolute(), status.st_size, status.st_mtime_ns)

    def require_unchanged(self) -> None:
        # Copies on the machines of a cluster have their own times, so only the size is compared.
        if OnDisk.at(self.path).size != self.size:
            raise DataError(f"{printable(str(self.path))} changed while it was being read. Try again.")

    def read(self, start: int, stop: int) -> bytes:
        self.require_unchanged()
        with reading_errors(str(self.path)), self.path.open("rb") as file:
            file.seek(start)
            return file.read(max(0, min(stop, self.size) - start))


@dataclass(frozen=True)
class Unpacked:
    """Other contents, decompressed or else recoded as UTF-8 with plain line ends.

    It holds no data: each process that reads it makes its own temporary copy.
    """

    packed: "Contents"
    title: str
    encoding: str | None = None
    """`None` for compressed contents."""

    @property
    def size(self) -> int:
        with (copies := _copies).lock:
            return copies.of(self).size

    def read(self, start: int, stop: int) -> bytes:
        with (copies := _copies).lock:
            copy = copies.of(self)
            copy.spool.file.seek(copy.start + start)
            return copy.spool.file.read(max(0, min(stop, copy.size) - start))

    def blocks(self) -> Iterator[bytes]:
        with reading_errors(self.title), _stream(self.packed if self.encoding else self) as stream:
            if self.encoding is None:
                yield from iter(lambda: stream.read(_BLOCK), b"")
                return
            try:
                text = io.TextIOWrapper(stream, self.encoding)
                yield from iter(lambda: text.read(_BLOCK).encode(), b"")
            except UnicodeError as error:
                raise undecodable(self.title, self.encoding) from error


Contents = InMemory | OnDisk | Unpacked


def _stream(contents: Contents) -> Any:
    if isinstance(contents, Unpacked):
        return importlib.import_module(str(_compression(contents.packed))).open(path_or_file(contents.packed))
    source = path_or_file(contents)
    return source.open("rb") if isinstance(source, Path) else source


def path_or_file(contents: Contents) -> Any:
    """The contents in a form that other libraries read."""
    if isinstance(contents, OnDisk):
        contents.require_unchanged()
        return contents.path
    return io.BytesIO(contents.read(0, contents.size))


def decompressed(contents: Contents, title: str) -> Contents:
    if not contents.size:
        raise DataError(f"{printable(title)} is empty: there is no data to read.")
    return Unpacked(contents, title) if _compression(contents) else contents


def _compression(contents: Contents) -> str | None:
    signature = _COMPRESSION.match(contents.read(0, 10))
    return signature.lastgroup if signature else None


class _Spool:
    """An unnamed temporary file. Small copies share one, since a process may have only so many files open."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115

    def __del__(self) -> None:
        self.file.close()


class _Copy(NamedTuple):
    spool: _Spool
    start: int
    size: int


class _Copies:
    """Unpacked copies, each kept while its source is in use. The latest are kept longer, for a cluster's workers."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._made: WeakKeyDictionary[Unpacked, _Copy] = WeakKeyDictionary()
        self._recent: deque[tuple[Unpacked, _Copy]] = deque(maxlen=4)
        self._written = 0

    def of(self, source: Unpacked) -> _Copy:
        if copy := self._made.get(source):
            return copy
        if self._written > KEPT_BYTES:
            self._made, self._written = WeakKeyDictionary(self._recent), 0
        last = self._recent[-1][1].spool if self._recent else None
        spool = last if last and last.file.seek(0, 2) < _SPOOL_BYTES else _Spool()
        start = spool.file.tell()
        with reading_errors(source.title):
            spool.file.writelines(source.blocks())
            spool.file.flush()
        copy = self._made[source] = _Copy(spool, start, spool.file.tell() - start)
        self._recent.append((source, copy))
        self._written += copy.size
        return copy


_copies = _Copies()


def forget_copies() -> None:
    """Delete the temporary copies. One that is needed again is made again."""
    global _copies
    _copies = _Copies()


if hasattr(os, "register_at_fork"):
    # A child would share its parent's position in each file.
    os.register_at_fork(after_in_child=forget_copies)
