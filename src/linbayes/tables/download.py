"""Fetching a data file over http or https."""

from http.client import HTTPException, IncompleteRead
from urllib import request
from urllib.error import HTTPError
from urllib.parse import quote, unquote, urlsplit

from linbayes.core.errors import DataError
from linbayes.core.version import __version__
from linbayes.core.wording import printable, quoted

TIMEOUT_SECONDS = 30


def download(url: str) -> tuple[str, bytes]:
    """The file's name and its bytes. Messages leave out the query and any password, which may be secret."""
    # No handlers for file or ftp addresses, so that a redirection cannot lead to one.
    opener = request.OpenerDirector()
    for handler in (
        request.ProxyHandler, request.HTTPHandler, request.HTTPSHandler, request.HTTPRedirectHandler,
        request.HTTPDefaultErrorHandler, request.HTTPErrorProcessor, request.UnknownHandler,
    ):  # fmt: skip
        opener.add_handler(handler())
    opener.addheaders = [("User-Agent", f"linbayes/{__version__}")]
    shown = "that address"
    try:
        parts = urlsplit(url)
        shown = quoted(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}", 300)
        if "@" in parts.netloc:
            raise ValueError("a user name in the address is not supported")
        path, query = (quote(text, safe="%/:=&?+,;@!$'()*[]") for text in (parts.path, parts.query))
        address = parts._replace(path=path, query=query).geturl()
        with opener.open(address, timeout=TIMEOUT_SECONDS) as response:
            data = response.read()
    except HTTPError as error:
        error.close()
        answer = printable(f"{error.code} {error.reason}")
        raise DataError(f"Cannot fetch {shown}: the server answered {answer}.") from error
    except IncompleteRead as error:
        raise DataError(f"The download of {shown} was cut off. Try again.") from error
    except (OSError, HTTPException, ValueError) as error:
        raise DataError(
            f"Cannot fetch {shown}: {printable(str(getattr(error, 'reason', error)))}."
        ) from error
    return unquote(parts.path).rstrip("/").rpartition("/")[2] or parts.netloc, data
