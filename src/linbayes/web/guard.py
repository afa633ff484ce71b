"""Keeps other sites out, by the Host and Origin of each request. Any page could otherwise drive the app."""

import re
from collections.abc import Iterable

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = ("localhost", "127.0.0.1", "::1")

_HOST = re.compile(r"(?:\[(?P<bracketed>[0-9a-f:.]+)\]|(?P<plain>[a-z0-9_.-]+))(?::\d{1,5})?")
_POLICY = (
    "default-src 'self'; img-src 'self' data:; "
    "style-src 'self' 'unsafe-inline'; object-src 'none'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)


class Guard:
    """Passes on only what is addressed to a known name and comes from the app's own page."""

    def __init__(self, app: ASGIApp, names: Iterable[str] = ()) -> None:
        self._app, self._names = app, {name.lower().strip("[]") for name in (*LOOPBACK, *names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        headers = Headers(scope=scope)

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                added = MutableHeaders(scope=message)
                added["Content-Security-Policy"] = _POLICY
                added["X-Content-Type-Options"] = "nosniff"
                added.setdefault("Cache-Control", "no-cache")
            await send(message)

        if not (reason := self._objection(headers)):
            await self._app(scope, receive, send_with_policy)
        else:
            await PlainTextResponse(reason, 403)(scope, receive, send)

    def _objection(self, headers: Headers) -> str | None:
        host = ",".join(headers.getlist("host")).lower()
        parts = _HOST.fullmatch(host)
        if not parts or (parts["bracketed"] or parts["plain"]) not in self._names:
            return "The app does not answer to this name. To add one, start it with --allow-host NAME."
        if any(
            origin.lower() not in (f"http://{host}", f"https://{host}")
            for origin in headers.getlist("origin")
        ):
            return "The app takes no requests from other sites."
        return None
