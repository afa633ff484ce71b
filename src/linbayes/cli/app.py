"""The command that opens the web app."""

import contextlib
import threading
import webbrowser
from typing import Annotated

from linbayes.cli.command import option
from linbayes.cli.printing import tell
from linbayes.core.limits import UPLOAD_MEGABYTES


def app(
    port: Annotated[
        int | None,
        option("Server", "--port", "N", "8000, or any free port if that is taken.", min=0, max=65535),
    ] = None,
    no_browser: Annotated[bool, option("Server", "--no-browser", None, "Only print the address.")] = False,
    host: Annotated[
        str, option("Server", "--host", "ADDRESS", "Where to listen: 127.0.0.1, which is this computer only.")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, option("Server", "--allow-host", "NAME", "Another name to answer to. Repeatable.")
    ] = None,
    max_upload: Annotated[
        int, option("Server", "--max-upload", "MB", f"The largest upload ({UPLOAD_MEGABYTES}).", min=1)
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
        serve(host, port, allow_host or (), max_upload, ready)
