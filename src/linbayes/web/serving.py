"""Running the app until it is interrupted."""

import errno
import os
import signal
import socket
import sys
from collections.abc import Callable, Sequence

import uvicorn

import linbayes as lb
from linbayes.api.toolkit import quoted
from linbayes.web.app import make_app
from linbayes.web.tasks import Task, end_all_work
from linbayes.web.warming import warm_up

USUAL_PORT = 8000
_EVERYWHERE = ("0.0.0.0", "::")


def serve(
    host: str, port: int | None, names: Sequence[str], megabytes: int, ready: Callable[[str], None]
) -> None:
    """Without a `port` it takes the usual one, or any if that is in use. `ready` is given the address."""
    everywhere = host in _EVERYWHERE
    app = make_app([*names, *[host] * (not everywhere)], megabytes)
    with _listening(host, port) as listener:
        name = "localhost" if everywhere else f"[{host}]" if ":" in host else host
        ready(f"http://{name}:{listener.getsockname()[1]}/")
        # The event loop waits this long for the interpreter each time that it wakes while a thread is at work.
        sys.setswitchinterval(0.0005)
        Task(warm_up)
        settings = uvicorn.Config(
            app,
            log_level="warning",
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=3,
        )
        server = uvicorn.Server(settings)
        # Closing the terminal must delete the visitors' files too.
        if (hang_up := getattr(signal, "SIGHUP", None)) and signal.getsignal(hang_up) == signal.SIG_DFL:
            signal.signal(hang_up, server.handle_exit)
        try:
            server.run([listener])
        finally:
            end_all_work()


def _listening(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, USUAL_PORT if port is None else port), family=family)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listening(host, 0)
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise lb.LinbayesError(
            f"Cannot listen on {quoted(host)}, port {USUAL_PORT if port is None else port}: {reason}. "
            "Choose another --port or --host."
        ) from None
    # Connections inherit this. Without it, each small message waits 40 ms for the last to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
