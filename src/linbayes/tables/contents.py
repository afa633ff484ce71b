"""The bytes of a source, with random access whether they are in memory, on disk or compressed."""

import codecs
import io
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, Protocol

from linbayes.core.errors import DataError
from linbayes.core.wording import printable

GZIP_MAGIC = b"\x1f\x8b"
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_BLOCK = 1 << 20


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
    except (OSError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"Cannot read {printable(title)}: {printable(str(reason))}.") from error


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

    It holds no data: each process that reads it makes its own temporary copy, and keeps the last few.
    """

    packed: Contents
    title: str
    encoding: str | None = None
    """`None` for gzip."""

    @property
    def size(self) -> int:
        with _COPY_LOCK:
            return _copy_of(self).seek(0, 2)

    def read(self, start: int, stop: int) -> bytes:
        with _COPY_LOCK:
            copy = _copy_of(self)
            copy.seek(start)
            return copy.read(max(0, stop - start))


_COPY_LOCK = threading.RLock()


class _Copy:
    """An unnamed temporary file that is closed when it is forgotten."""

    def __init__(self) -> None:
        import tempfile

        self.file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115

    def __del__(self) -> None:
        self.file.close()


def _copy_of(source: Unpacked) -> IO[bytes]:
    return _unpack(source).file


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


@lru_cache(maxsize=4)
def _unpack(source: Unpacked) -> _Copy:
    import gzip

    copy = _Copy()
    packed = io.BufferedReader(_Stream(source.packed), _BLOCK)
    with reading_errors(source.title):
        if source.encoding is None:
            with gzip.open(packed) as inflated:
                copy.file.writelines(iter(lambda: inflated.read(_BLOCK), b""))
            return copy
        try:
            text = io.TextIOWrapper(packed, source.encoding)
            copy.file.writelines(iter(lambda: text.read(_BLOCK).encode(), b""))
        except UnicodeError as error:
            raise undecodable(source.title, source.encoding) from error
    return copy


def forget_copies() -> None:
    """Delete the temporary copies. One that is needed again is made again."""
    with _COPY_LOCK:
        _unpack.cache_clear()


def undecodable(title: str, encoding: str | None) -> DataError:
    tried = printable(encoding) if encoding else "UTF-8, Windows-1252 or marked UTF-16"
    return DataError(
        f"{printable(title)} is not {tried} text throughout, or is cut off. If it is text, name its encoding "
        "with --encoding (encoding= in Python), such as cp1251, shift_jis or utf-16-le."
    )
