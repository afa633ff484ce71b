"""Visitors' files: each visitor has a private folder, and the browser never names a path."""

import asyncio
import bz2
import contextlib
import gzip
import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response

from linbayes import LinbayesError

SLOTS = ("open_file", "open_new_rows", "add_rows", "give_rows")
"""The actions that take an upload."""
UNPACKED_TIMES = 10
_LONGEST_NAME = 200
"""In bytes."""


class Folder:
    """One visitor's files. `arrived` holds the last complete upload of each slot, until the page takes it."""

    def __init__(self) -> None:
        self.arrived: dict[str, Path] = {}
        self.receiving: dict[str, Path] = {}
        self.made: dict[str, Path] = {}
        """The last download of each name."""
        self._taken: set[Path] = set()
        self._root = Path(tempfile.mkdtemp(prefix="linbayes-"))

    def new_file(self, name: str) -> Path:
        """A place for a file that keeps its name, so that messages and the lines that repeat a run have it too."""
        return Path(tempfile.mkdtemp(dir=self._root)) / file_name(name)

    def take(self, slot: str) -> Path:
        """The file that has just arrived."""
        if slot not in self.arrived:
            raise LinbayesError("The file did not arrive. Choose it again.")
        self._taken.add(path := self.arrived.pop(slot))
        return path

    def keep_only(self, needed: Collection[Path | None]) -> None:
        """Delete the other files that have been taken."""
        for path in self._taken - set(needed):
            self._taken.remove(path)
            self.discard(path)

    def discard(self, path: Path | None) -> None:
        """Delete one of its files."""
        if path and path.parent.parent == self._root:
            shutil.rmtree(path.parent, ignore_errors=True)

    def delete(self) -> None:
        """Delete them all."""
        shutil.rmtree(self._root, ignore_errors=True)


def file_name(given: str) -> str:
    """The last part of a name, without what a file system would refuse or a command would take for a pattern."""
    name = re.sub(r'[<>:"|?*]', "_", re.split(r"[/\\]", given)[-1])
    name = "".join(c if c.isprintable() else "_" for c in name)
    return name.encode()[-_LONGEST_NAME:].decode(errors="ignore").strip(". ") or "data"


def _unpacks_beyond(path: Path, limit: int) -> bool:
    """Whether a compressed file or a workbook holds more than so many bytes. A damaged one is left for the reader."""
    damage = (
        OSError,
        EOFError,
        ValueError,
        NotImplementedError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
    )
    openers: list[Callable[..., Any]] = [open, gzip.open, bz2.open, lzma.open]
    for opener in openers:
        with contextlib.suppress(*damage), opener(path, "rb") as file:
            if opener is not open and file.seek(limit + 1) > limit:
                return True
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > limit:
                    return True
    return False


def refusal(megabytes: int) -> str:
    return f"The limit for an upload is {megabytes:,} MB. The command line reads files of any size."


async def receive(request: Request, folder: Folder, megabytes: int) -> Response:
    """Write the request's body to a new file, counting as it comes."""
    slot, limit, path = request.path_params["slot"], megabytes * 1_000_000, None
    if slot not in SLOTS:
        return Response(status_code=404)
    if int(request.headers.get("content-length", 0)) > limit:
        return PlainTextResponse(refusal(megabytes), 413)
    try:
        folder.receiving[slot] = path = folder.new_file(request.query_params.get("name", ""))
        with path.open("wb") as file:
            async for chunk in request.stream():
                if file.tell() + len(chunk) > limit:
                    return PlainTextResponse(refusal(megabytes), 413)
                if folder.receiving[slot] != path:
                    return PlainTextResponse("A later upload took this one's place.", 409)
                file.write(chunk)
        if await asyncio.to_thread(_unpacks_beyond, path, UNPACKED_TIMES * limit):
            message = f"This file unpacks to over {UNPACKED_TIMES} times the limit. {refusal(megabytes)}"
            return PlainTextResponse(message, 413)
        folder.arrived[slot], path = path, folder.arrived.get(slot)
        return Response(status_code=204)
    except ClientDisconnect:
        return Response(status_code=400)
    except OSError as error:
        return PlainTextResponse(f"The file could not be stored: {error.strerror}.", 507)
    finally:
        folder.discard(path)
