"""The bytes of a source, with random access whether they are in memory, on disk or compressed."""

import codecs
import importlib
import io
import lzma
import os
import re
import tempfile
import threading
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol
from weakref import WeakKeyDictionary

from linbayes.core.errors import DataError, LinbayesError
from linbayes.core.wording import printable

UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_COMPRESSION = re.compile(rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh[1-9]1AY&SY)|(?P<lzma>\xfd7zXZ\0)")
"""Each group is named after the module that unpacks it."""
_BLOCK = 1 << 20
_SPOOL_BYTES = 64 << 20
KEPT_BYTES = 4 << 30
"""Unpacked copies are kept for later passes until they take this much disk."""


class Contents(Protocol):
    @property
    def size(self) -> int: ...

    def read(self, start: int, stop: int) -> bytes: ...


@contextmanager
def reading_errors(title: str) -> Iterator[None]:
    """Word what the system and the decompressor raise."""
    try:
        yield
    except EOFError as error:
        raise DataError(f"{printable(title)} is cut off: copy or download it again.") from error
    except (OSError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"Cannot read {printable(title)}: {printable(str(reason))}.") from error


def first_line(error: BaseException) -> str:
    """A library's own words for what went wrong, short enough for a message."""
    return printable(str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__) + "."


@contextmanager
def parsing_errors(title: str) -> Iterator[None]:
    """On a damaged file, a library's parser raises whatever the step in hand happens to."""
    try:
        yield
    except (LinbayesError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, UnicodeError) or "encoding" in str(error):
            cause = "has text that cannot be decoded. Name its encoding with --encoding (encoding= in Python)"
        else:
            cause = "is damaged or cut off, or is of a kind that cannot be read"
        raise DataError(f"{printable(title)} {cause}: {first_line(error)}") from error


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

    packed: Contents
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
        packed = io.BufferedReader(_Stream(self.packed), _BLOCK)
        with reading_errors(self.title):
            if self.encoding is None:
                with importlib.import_module(str(_compression(self.packed))).open(packed) as inflated:
                    yield from iter(lambda: inflated.read(_BLOCK), b"")
                return
            try:
                text = io.TextIOWrapper(packed, self.encoding)
                yield from iter(lambda: text.read(_BLOCK).encode(), b"")
            except UnicodeError as error:
                raise undecodable(self.title, self.encoding) from error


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


class _Stream(io.RawIOBase):
    """Contents as a file that is read from start to end."""

    def __init__(self, contents: Contents) -> None:
        self._contents, self._position = contents, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._contents.read(self._position, self._position + len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class _Spool:
    """An unnamed temporary file. Small copies share one, since a process may have only so many files open."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115

    def __del__(self) -> None:
        self.file.close()


@dataclass(frozen=True)
class _Copy:
    spool: _Spool
    start: int
    size: int


class _Copies:
    """A copy lasts as long as its source. The last few last longer, for a worker that gets a source anew each time."""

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
        # Recoded contents may read from another copy as they are written, so they have a file to themselves.
        spool = last if last and not source.encoding and last.file.seek(0, 2) < _SPOOL_BYTES else _Spool()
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


def undecodable(title: str, encoding: str | None) -> DataError:
    tried = printable(encoding) if encoding else "UTF-8, Windows-1252 or marked UTF-16"
    return DataError(
        f"{printable(title)} is not {tried} text throughout, or is cut off. If it is text, name its encoding "
        "with --encoding (encoding= in Python), such as cp1251, shift_jis or utf-16-le."
    )
