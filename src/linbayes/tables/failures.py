"""The failures of other libraries as messages that name the file."""

import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from linbayes.core.errors import DataError, LinbayesError
from linbayes.core.wording import printable


@contextmanager
def reading_errors(title: str) -> Iterator[None]:
    """Turn the errors of the system and of decompression into messages."""
    try:
        yield
    except EOFError as error:
        raise DataError(f"{printable(title)} is cut off: copy or download it again.") from error
    except (OSError, zlib.error, lzma.LZMAError) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"Cannot read {printable(title)}: {printable(str(reason))}.") from error


def first_line(error: BaseException) -> str:
    """A library's own words for what went wrong, short enough for a message."""
    return printable(str(error).strip().partition("\n")[0][:200].rstrip(".") or type(error).__name__) + "."


@contextmanager
def parsing_errors(title: str) -> Iterator[None]:
    """Turn any error of a library's parser into a message: on a damaged file it may raise anything."""
    try:
        yield
    except BaseException as error:
        # Every Rust extension has a PanicException class of its own, which is no Exception.
        is_failure = isinstance(error, Exception) or type(error).__name__ == "PanicException"
        if not is_failure or isinstance(error, LinbayesError | MemoryError):
            raise
        if isinstance(error, UnicodeError) or "encoding" in str(error):
            cause = "has text that cannot be decoded. Name its encoding with --encoding (encoding= in Python)"
        else:
            cause = "is damaged or cut off, or is of a kind that cannot be read"
        raise DataError(f"{printable(title)} {cause}: {first_line(error)}") from error


def undecodable(title: str, encoding: str | None) -> DataError:
    tried = printable(encoding) if encoding else "UTF-8, Windows-1252 or marked UTF-16"
    return DataError(
        f"{printable(title)} is not {tried} text throughout, or is cut off. If it is text, name its encoding "
        "with --encoding (encoding= in Python), such as cp1251, shift_jis or utf-16-le."
    )
