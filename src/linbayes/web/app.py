"""The app as one ASGI callable: the guard, the routes, and the wiring of a visit."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from shiny import App, Inputs, Outputs, Session
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from linbayes.api.toolkit import UPLOAD_MEGABYTES
from linbayes.web import runs
from linbayes.web.choices import Choices
from linbayes.web.guard import Guard
from linbayes.web.page import page
from linbayes.web.saving import Saver
from linbayes.web.steps import data, downloads, model, priors, results, sampling
from linbayes.web.uploads import Uploads
from linbayes.web.visit import Visit


def make_app(names: Iterable[str] = (), megabytes: int = UPLOAD_MEGABYTES) -> ASGIApp:
    """`names` are the hosts that it answers to besides loopback, and `megabytes` is the limit for an upload."""
    uploads = Uploads(megabytes)

    def server(input: Inputs, output: Outputs, session: Session) -> None:
        visit = Visit(input, session, uploads.open())
        session.on_ended(partial(uploads.close, visit.folder))
        address = {
            "address": f"upload/{visit.folder.token}",
            "limit": uploads.limit,
            "refusal": uploads.refusal,
        }
        visit.effect(lambda: visit.tell("uploads", address))
        _serve(visit)

    shiny = App(page(megabytes), server, static_assets={"/static": Path(__file__).with_name("static")})
    routes = [
        Route("/upload/{token}/{slot}", uploads.receive, methods=["POST"]),
        # Shiny's own upload has no limit, so it is closed.
        Route("/session/{session}/upload/{job:path}", Response(status_code=404)),
        Mount("/", shiny),
    ]
    return Guard(Starlette(routes=routes), names)


def _serve(visit: Visit) -> None:
    opened = data.serve(visit)
    specified = model.serve(visit, opened)
    chosen_priors = priors.serve(visit, specified)
    done = runs.serve(
        visit,
        opened.file,
        opened.reading,
        lambda: Choices(specified.specification(), chosen_priors(), sampling.chosen(visit)),
    )
    saver = Saver(visit)
    results.serve(visit, done, saver)
    downloads.serve(visit, done, saver)
    held: set[Path] = set()

    @visit.effect
    async def _follow_the_file() -> None:
        """A file is deleted once neither the page nor the results on show need it."""
        file, run = opened.file(), done.latest()
        needed = {path for path in (file, run and run.choices.specification.source.path) if path}
        for path in held - needed:
            visit.folder.discard(path)
        held.intersection_update(needed)
        held.update(needed)
        await visit.tell("flags", {"file": bool(file)})
