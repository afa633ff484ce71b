"""Visitors' files: each visitor has a private folder, and the browser never names a path.

Shiny's own upload is not used. It has no size limit, and the path that it reports is an input like any other,
which a browser can set.
"""

import asyncio
import bz2
import contextlib
import gzip
import lzma
import re
import secrets
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response

from linbayes.api.results import forget_copies

SLOTS = ("data", "new_data")
UNPACKED_TIMES = 10
_LONGEST_NAME = 200
"""In bytes."""


class Folder:
    """One visitor's files. `arrived` holds the last complete upload of each slot, until the page takes it."""

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(24)
        self.arrived: dict[str, Path] = {}
        self.receiving: dict[str, Path] = {}
        self._root = Path(tempfile.mkdtemp(prefix="linbayes-"))

    def new_file(self, name: str) -> Path:
        """A place for a file that keeps its name, so that messages and the lines that repeat a run have it too."""
        return Path(tempfile.mkdtemp(dir=self._root)) / file_name(name)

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


class Uploads:
    """The folders of all visitors, and the route that fills them."""

    def __init__(self, megabytes: int) -> None:
        self.limit = megabytes * 1_000_000
        self.refusal = (
            f"The limit for an upload is {megabytes:,} MB. The command line reads files of any size."
        )
        self._folders: dict[str, Folder] = {}

    def open(self) -> Folder:
        """A folder for a new visitor."""
        folder = Folder()
        self._folders[folder.token] = folder
        return folder

    async def close(self, folder: Folder) -> None:
        """Delete a visitor's files, and take no more."""
        self._folders.pop(folder.token).delete()
        await asyncio.to_thread(forget_copies)  # It waits for any file that is being unpacked.

    async def receive(self, request: Request) -> Response:
        """Write the request's body to a new file, counting as it comes."""
        folder, slot = self._folders.get(request.path_params["token"]), request.path_params["slot"]
        if folder is None or slot not in SLOTS:
            return PlainTextResponse("This visit has ended. Reload the page.", 404)
        if int(request.headers.get("content-length", 0)) > self.limit:
            return PlainTextResponse(self.refusal, 413)
        path = None
        try:
            folder.receiving[slot] = path = folder.new_file(request.query_params.get("name", ""))
            with path.open("wb") as file:
                async for chunk in request.stream():
                    if file.tell() + len(chunk) > self.limit:
                        return PlainTextResponse(self.refusal, 413)
                    if folder.receiving[slot] != path:
                        return PlainTextResponse("A later upload took this one's place.", 409)
                    file.write(chunk)
            if await asyncio.to_thread(_unpacks_beyond, path, UNPACKED_TIMES * self.limit):
                return PlainTextResponse(
                    f"This file unpacks to over {UNPACKED_TIMES} times the limit. {self.refusal}", 413
                )
            folder.arrived[slot], path = path, folder.arrived.get(slot)
            return Response(status_code=204)
        except ClientDisconnect:
            return Response(status_code=400)
        except OSError as error:
            return PlainTextResponse(f"The file could not be stored: {error.strerror}.", 507)
        finally:
            folder.discard(path)
