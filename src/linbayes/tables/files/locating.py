"""From what the user typed to the bytes of one or more files."""

import os
import re
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from linbayes.core.errors import DataError
from linbayes.core.wording import counted, listed, quoted, suggestion
from linbayes.tables.contents import Contents, InMemory, OnDisk
from linbayes.tables.failures import reading_errors
from linbayes.tables.files.folders import in_folder, matching

_URL = re.compile(r"([a-z][a-z0-9+.-]+)://", re.IGNORECASE)


@dataclass(frozen=True)
class Located:
    title: str
    sources: list[tuple[str, Contents]]
    """Each file's name for messages, and its bytes."""
    paths: tuple[Path, ...] = ()
    remarks: tuple[str, ...] = ()


def locate(source: Any) -> Located:
    """Only a `str` can be a URL, a pattern or "-". A path object always means that very file or folder."""
    if hasattr(source, "read"):
        return _from_stream(source, "the data")
    if not isinstance(source, str):
        return _from_path(Path(os.fsdecode(source)))
    if source == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise DataError("'-' means standard input, but nothing is piped in. Give a file name instead.")
        return _from_stream(getattr(sys.stdin, "buffer", sys.stdin), "standard input")
    if scheme := _URL.match(source):
        if scheme[1].lower() not in ("http", "https"):
            raise DataError(
                f"Cannot read {quoted(source, 300)}: only http and https addresses are supported."
            )
        from linbayes.tables.files.download import download

        title, data = download(source)
        return Located(title, [(title, InMemory(data))])
    if not source.strip():
        raise DataError("The name of the data file is empty.")
    name = os.path.expanduser(source)  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if any(character in name for character in "*?[") and "\0" not in name and not os.path.lexists(name):
        if not (files := matching(name)):
            raise DataError(f"No file matches {quoted(source, 300)}.")
        fixed = re.split(r"[*?\[]", name, maxsplit=1)[0] + "_"
        return _several(source, files, Path(fixed).parent)
    return _from_path(Path(name))


def _from_stream(stream: Any, title: str) -> Located:
    with reading_errors(title):
        data = stream.read()
    data = data.encode(errors="surrogateescape") if isinstance(data, str) else data
    return Located(title, [(title, InMemory(data))], _file_behind(stream))


def _file_behind(stream: Any) -> tuple[Path, ...]:
    """The file that a stream was opened on, or that the shell redirected to it."""
    with suppress(AttributeError, OSError, ValueError):
        for name in f"/dev/fd/{stream.fileno()}", str(getattr(stream, "name", "")):
            if (path := Path(name).resolve()).is_file():
                return (path,)
    return ()


def _from_path(path: Path) -> Located:
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        nearest = ""
        if os.path.isdir(path.parent) and os.access(path.parent, os.R_OK):  # noqa: PTH112
            nearest = suggestion(path.name, (other.name for other in path.parent.iterdir()))
        hint = f" {nearest}" if nearest.startswith("Did you mean") else ""
        raise DataError(f"There is no file {quoted(path, 300)}.{hint}")
    if path.is_dir():
        files, left_out = in_folder(path)
        if not files:
            raise DataError(
                f"The folder {quoted(path, 300)} has no .csv, .tsv or .parquet files. For other names, "
                "give a pattern such as 'folder/*.txt'."
            )
        remark = f"{counted(len(left_out), 'subfolder')} left out ({listed(map(quoted, left_out), 4)})"
        remarks = (f"{remark}, which a pattern with ** would take in",) if left_out else ()
        return replace(_several(path.resolve().name or str(path), files, path), remarks=remarks)
    if not path.is_file():
        # A pipe, such as the shell makes for <(command), can be read only once.
        with reading_errors(str(path)), path.open("rb") as pipe:
            return _from_stream(pipe, str(path))
    return Located(path.name, [(path.name, OnDisk.at(path))], (path.absolute(),))


def _several(title: str, files: list[Path], root: Path) -> Located:
    """Files in the order that a person would put them: part-2 comes before part-10."""

    def natural(path: Path) -> list[str]:
        return [re.sub(r"\d+", lambda digits: digits[0].zfill(30), path.as_posix()), path.as_posix()]

    files = sorted(set(files), key=natural)
    sources: list[tuple[str, Contents]] = [(os.path.relpath(path, root), OnDisk.at(path)) for path in files]
    return Located(title, sources, tuple(path.absolute() for path in files))
