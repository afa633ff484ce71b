"""The app as one ASGI callable. A page sends its edits, and is sent back the whole of what it should show."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from concurrent import futures
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from linbayes import LinbayesError
from linbayes.api.results import forget_copies
from linbayes.api.toolkit import UPLOAD_MEGABYTES, speaking
from linbayes.web import page, uploads
from linbayes.web.guard import Guard
from linbayes.web.visit import IDLE_MINUTES, UNWATCHED_SECONDS, Visit

_LONGEST_MESSAGE = 4_000_000
_SECONDS_BETWEEN_REPORTS = 0.25
_SECONDS_BETWEEN_SWEEPS = 10
_ENDED = (
    f"Your earlier work is gone: linbayes was stopped, or this page was away for over {IDLE_MINUTES} minutes."
)


class Visits:
    """All the visits, by the secret tokens that their tabs keep."""

    def __init__(self, megabytes: int) -> None:
        self.megabytes = megabytes
        self.by_token: dict[str, Visit] = {}

    def exchange(self, token: str, load: str, done: int, edits: Sequence[Any], wait: bool) -> Response:
        """Make the edits of one `load` of the page. `done` came before them. One that comes twice is made once."""
        if is_new := token not in self.by_token:
            visit = Visit()
            visit.refusal = LinbayesError(_ENDED) if token else None
            self.by_token[token := secrets.token_urlsafe(24)] = visit
        visit = self.by_token[token]
        with visit.lock, speaking("app"):
            if is_new or (visit.page != load and not done):
                visit.page, visit.edits_done = load, done + len(edits) * (is_new and bool(visit.refusal))
            if visit.page != load:
                return PlainTextResponse(
                    "This analysis is now open in another tab. Reload to carry on here.", 409
                )
            visit.last_seen = time.monotonic()
            for name, *arguments in edits[max(0, visit.edits_done - done) :]:
                visit.edit(name, arguments)
            visit.edits_done = max(visit.edits_done, done + len(edits))
            awaited = visit.awaited if wait else []
        futures.wait([task.ended for task in awaited], _SECONDS_BETWEEN_REPORTS, futures.FIRST_COMPLETED)
        with visit.lock, speaking("app"):
            html = str(visit.show(lambda visit: page.content(visit, self.megabytes)))
            return JSONResponse({"token": token, "html": html, "working": bool(visit.awaited)})

    async def view(self, request: Request) -> Response:
        if not 0 < int(request.headers.get("content-length", 0)) <= _LONGEST_MESSAGE:
            return PlainTextResponse("That is more text than the app takes at once. Reload the page.", 413)
        try:
            return await run_in_threadpool(self.exchange, **await request.json())
        except (ClientDisconnect, ValueError, TypeError):
            return Response(status_code=400)

    async def upload(self, request: Request) -> Response:
        if visit := self.by_token.get(request.path_params["token"]):
            return await uploads.receive(request, visit.folder, self.megabytes)
        return PlainTextResponse("This visit has ended. Reload the page.", 404)

    def download(self, request: Request) -> Response:
        visit, name = self.by_token.get(request.path_params["token"]), request.path_params["name"]
        path = visit and visit.folder.made.get(name)
        return FileResponse(path, filename=name) if path and path.is_file() else Response(status_code=404)

    def sweep(self, now: float) -> None:
        """Stop the work of pages that have gone, and in time delete their files."""
        for token, visit in list(self.by_token.items()):
            if now - visit.last_seen > UNWATCHED_SECONDS:
                visit.stop_all()
            if now - visit.last_seen > 60 * IDLE_MINUTES:
                self.by_token.pop(token).folder.delete()
                forget_copies()

    @asynccontextmanager
    async def lifespan(self, app: Starlette) -> AsyncIterator[None]:
        async def keep_sweeping() -> None:
            while True:
                await asyncio.sleep(_SECONDS_BETWEEN_SWEEPS)
                await run_in_threadpool(self.sweep, time.monotonic())

        sweeper = asyncio.create_task(keep_sweeping())
        try:
            yield
        finally:
            sweeper.cancel()
            self.sweep(float("inf"))


def make_app(names: Iterable[str] = (), megabytes: int = UPLOAD_MEGABYTES) -> ASGIApp:
    """`names` are the hosts that it answers to besides loopback, and `megabytes` is the limit for an upload."""
    visits, frame = Visits(megabytes), page.frame(megabytes)
    routes = [
        Route("/", lambda _: HTMLResponse(frame)),
        Route("/view", visits.view, methods=["POST"]),
        Route("/upload/{token}/{slot}", visits.upload, methods=["POST"]),
        Route("/download/{token}/{name}", visits.download),
        Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
    ]
    return Guard(Starlette(routes=routes, lifespan=visits.lifespan), names)
