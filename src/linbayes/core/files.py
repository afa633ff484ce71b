"""Writing files atomically, and never over an input.

Whatever opens an input calls `protect`, and whatever writes goes through `replacing`, so no caller in between has to
know what the inputs were.
"""

import hashlib
import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from linbayes.core.errors import LinbayesError
from linbayes.core.wording import quoted

PathLike = str | os.PathLike[str]

_SAMPLED_BYTES = 1 << 16


@dataclass(frozen=True)
class Fingerprint:
    """What a file is known by under any name and in any folder. It gives away no path."""

    name: str = field(compare=False)
    size: int | None = None
    digest: str | None = None
    """Of its first, middle and last 64 kB. Without it, the name is all that is known."""

    @classmethod
    def of(cls, path: Path, size: int | None = None) -> "Fingerprint":
        """Of the whole file, or of its first `size` bytes."""
        size, digest = path.stat().st_size if size is None else size, hashlib.sha256()
        with path.open("rb") as file:
            for start in 0, size // 2, max(0, size - _SAMPLED_BYTES):
                file.seek(start)
                digest.update(file.read(min(_SAMPLED_BYTES, size - start)))
        return cls(path.name, size, digest.hexdigest()[:32])

    def may_be(self, path: Path) -> bool:
        """Whether that is this file, perhaps since edited or added to."""
        return path.name == self.name or (bool(self.size) and self == Fingerprint.of(path, self.size))


_inputs: dict[object, Path | Fingerprint] = {}
_written: dict[Path, Fingerprint] = {}


def protect(inputs: Iterable[Path | Fingerprint]) -> None:
    """From now on, refuse to write over these files."""
    for each in inputs:
        each = each.resolve() if isinstance(each, Path) else each
        _inputs[each if isinstance(each, Path) else (each.name, each.digest)] = each


def release(path: Path) -> None:
    """Let a file that was an input be replaced."""
    _inputs.pop(path.resolve(), None)


def release_if_written(target: PathLike | None, sources: Iterable[Fingerprint]) -> None:
    """Let this program make again a file that it wrote and then read, unless that is among the result's `sources`."""
    path = Path(target or "").expanduser().resolve()
    is_ours = path in _written and path.is_file() and _written[path] == Fingerprint.of(path)
    if is_ours and not any(source.may_be(path) for source in sources):
        release(path)


@contextmanager
def passing_inputs() -> Iterator[None]:
    """Protect what is opened in the block only until it ends."""
    before = set(_inputs)
    try:
        yield
    finally:
        for key in set(_inputs) - before:
            del _inputs[key]


def writable_path(target: PathLike) -> Path:
    """Refuse a target that is a folder, is in no folder, or is an input."""
    path = Path(target).expanduser()
    shown = quoted(target, longest=300)
    if path.is_dir():
        raise LinbayesError(f"Cannot write to {shown}: it is a folder. Give a file name.")
    if not path.parent.is_dir():
        raise LinbayesError(f"Cannot write to {shown}: there is no folder {quoted(path.parent, 300)}.")
    if not path.exists():
        release(path)
    elif not path.is_file():
        raise LinbayesError(f"Cannot write to {shown}: it is not an ordinary file.")
    elif _is_input(path):
        raise LinbayesError(f"Will not write over {shown}: it is an input. Choose another name.")
    return path


def require_separate_files(targets: Iterable[PathLike | None]) -> None:
    """Refuse targets of which one cannot be written, or two are the same file."""
    paths = [writable_path(target).resolve() for target in targets if target]
    if repeated := [path for path in paths if paths.count(path) > 1]:
        raise LinbayesError(f"Two outputs would both be written to {quoted(repeated[0].name)}.")


@contextmanager
def replacing(target: PathLike) -> Iterator[Path]:
    """Give a path, alone in a private scratch folder, that takes the target's place only if the block ends well."""
    path = writable_path(target).resolve()
    try:
        with tempfile.TemporaryDirectory(".partial", ".", path.parent) as folder, _removed_if_killed(folder):
            yield (scratch := Path(folder, "new"))
            if writable_path(target).exists():  # The block may have opened it.
                shutil.copymode(path, scratch)
            scratch.replace(path)
            _written[path] = Fingerprint.of(path)
    except OSError as error:
        raise LinbayesError(f"Cannot write to {quoted(target, 300)}: {error.strerror or error}.") from error


def writable_folder(folder: PathLike) -> Path:
    """Refuse a folder that is a file, or lies under one. It need not exist."""
    path = Path(folder).expanduser()
    if any(place.exists() and not place.is_dir() for place in (path, *path.parents)):
        raise LinbayesError(f"Cannot put files in {quoted(folder, 300)}: that is a file, not a folder.")
    return path


def write_files(files: Iterable[tuple[str, bytes]], folder: PathLike) -> list[Path]:
    """Write each name and content, making the folder if need be."""
    (folder := writable_folder(folder)).mkdir(parents=True, exist_ok=True)
    paths = []
    for name, content in files:
        paths.append(folder / name)
        with replacing(paths[-1]) as scratch:
            scratch.write_bytes(content)
    return paths


def _is_input(path: Path) -> bool:
    return any(
        each.exists() and path.samefile(each) if isinstance(each, Path) else each.may_be(path)
        for each in list(_inputs.values())
    )


@contextmanager
def _removed_if_killed(folder: str) -> Iterator[None]:
    """SIGTERM ends Python without unwinding. A program that handles the signal itself is left to do so."""

    def remove_and_die(number: int, frame: object) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    in_main_thread = threading.current_thread() is threading.main_thread()
    if ours := in_main_thread and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, remove_and_die)
    try:
        yield
    finally:
        if ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
