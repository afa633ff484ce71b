"""The command that opens the web app."""

import contextlib
import threading
import webbrowser
from collections.abc import Sequence
from functools import partial
from typing import Annotated

from linbayes.api.toolkit import UPLOAD_MEGABYTES, Option
from linbayes.cli.printing import tell

_server = partial(Option, "Server")


def app(
    port: Annotated[
        int | None, _server("N", "8000, or any free port if that is taken.", int, most=65535)
    ] = None,
    no_browser: Annotated[bool, _server(None, "Only print the address.", bool)] = False,
    host: Annotated[
        str, _server("ADDRESS", "Where to listen: 127.0.0.1, which is this computer only.")
    ] = "127.0.0.1",
    allow_host: Annotated[Sequence[str], _server("NAME", "Another name to answer to.", repeated=True)] = (),
    max_upload: Annotated[
        int, _server("MB", f"The largest upload ({UPLOAD_MEGABYTES}).", int, least=1)
    ] = UPLOAD_MEGABYTES,
) -> None:
    """Open the point-and-click app in a browser."""
    from linbayes.web.guard import LOOPBACK
    from linbayes.web.serving import serve

    def ready(address: str) -> None:
        if host not in LOOPBACK:
            tell(
                "Warning: the app has no login. Anyone who can reach this address can run fits on this computer."
            )
        print(f"linbayes is at {address} (press Ctrl-C to stop)", flush=True)
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    with contextlib.suppress(KeyboardInterrupt):
        serve(host, port, allow_host, max_upload, ready)
