"""Fetching a data file over http or https."""

import gzip
import re
import zlib
from http.client import HTTPException, HTTPResponse, IncompleteRead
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
            data = _whole_file(response)
    except HTTPError as error:
        error.close()
        answer = printable(f"{error.code} {error.reason}")
        raise DataError(f"Cannot fetch {shown}: the server answered {answer}.") from error
    except (IncompleteRead, EOFError) as error:
        raise DataError(f"The download of {shown} was cut off. Try again.") from error
    except (OSError, HTTPException, ValueError, zlib.error) as error:
        raise DataError(
            f"Cannot fetch {shown}: {printable(str(getattr(error, 'reason', error)))}."
        ) from error
    return unquote(parts.path).rstrip("/").rpartition("/")[2] or parts.netloc, data


def _whole_file(response: HTTPResponse) -> bytes:
    """The body, with the server's own compression undone."""
    data = response.read()
    if response.status == 206 and not re.fullmatch(
        rf"bytes 0-\d+/{len(data)}", response.headers["Content-Range"] or ""
    ):
        raise ValueError("the server sent only part of the file (206 Partial Content)")
    for coding in reversed(re.findall(r"[\w-]+", response.headers.get("Content-Encoding", "").lower())):
        if coding in ("gzip", "x-gzip"):
            data = gzip.decompress(data)
        elif coding == "deflate":
            data = zlib.decompress(data)
        elif coding in ("br", "zstd", "compress"):
            raise ValueError(f"the server compressed it with {coding}, which linbayes cannot undo")
    return data
