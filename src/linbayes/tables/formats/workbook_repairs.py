"""A workbook's bytes, changed where Calamine, the library that reads them, would misread or refuse them."""

import io
import re
import zipfile
from collections.abc import Callable

import numpy as np

_OLD_EXCEL = b"\xd0\xcf"
_BIFF8_START = re.compile(rb"\x09\x08\x10\x00\x00\x06\x05\x00")
_PASSWORD, _CODE_PAGE = 0x2F, 0x42
_UTF16 = (1200).to_bytes(2, "little")
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_ERROR_CELL = re.compile(rb"""(\bt=["']e["'][^>]*+>(?:<[^>]*+>|[^<]++){0,4}?<(?:\w+:)?v>)#[^<]*+""")
_ODS_TIME = re.compile(rb'office:time-value="(-?)PT(\d+)H(\d\d)M(\d\d(?:\.\d+)?)S"')


def repaired(data: bytes) -> bytes:
    if data.startswith(_OLD_EXCEL):
        return _without_code_page(data)
    if b"opendocument.spreadsheet" in data[:128]:
        # The library drops a duration of 24 hours or more.
        return _rewritten(data, lambda xml: _ODS_TIME.sub(rb'office:string-value="\1\2:\3:\4"', xml))
    return data


def with_plain_errors(data: bytes) -> bytes:
    """An .xlsx file with every error cell made #N/A. The library stops at newer ones, such as #SPILL!."""
    return _rewritten(data, lambda xml: _ERROR_CELL.sub(rb"\1#N/A", xml))


def _rewritten(data: bytes, change: Callable[[bytes], bytes]) -> bytes:
    out = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(out, "w") as new:
        for name in dict.fromkeys(old.namelist()):
            new.writestr(name, change(old.read(name)) if name.endswith(".xml") else old.read(name))
    return out.getvalue()


def _without_code_page(data: bytes) -> bytes:
    """Text in an .xls file from Excel 97 on is Unicode, but the library decodes it by any code page declared."""
    at = _first_records(data).get(_CODE_PAGE)
    return data if at is None else data[:at] + _UTF16 + data[at + 2 :]


def is_locked(data: bytes) -> bool:
    """Whether it is encrypted: an .xlsx file is then wrapped in the container of an .xls file."""
    return data.startswith(_OLD_EXCEL) and (_ENCRYPTED in data or _PASSWORD in _first_records(data))


def _first_records(data: bytes) -> dict[int, int]:
    """Where the contents of an .xls file's first records are, by their type."""
    places: dict[int, int] = {}
    at = start.start() if (start := _BIFF8_START.search(data)) else len(data)
    for _ in range(16):
        kind, size = (int.from_bytes(data[i : i + 2], "little") for i in (at, at + 2))
        places.setdefault(kind, at + 4)
        at += 4 + size
    return places


def sectors_loop(data: bytes) -> bool:
    """Whether an .xls file's chain of sectors runs in a circle, which the library would follow until memory ran out.

    The header lists up to 109 sectors of a table that gives each sector's successor ([MS-CFB], 2.2 and 2.3).
    """
    if not data.startswith(_OLD_EXCEL) or len(data) < 512 or data[30] not in (9, 12):
        return False
    size = 1 << data[30]
    table = b"".join(
        data[(at + 1) * size : (at + 2) * size] for at in np.frombuffer(data, "<u4", 109, 76).tolist()
    )
    count = min(len(table) // 4, max(0, len(data) // size - 1))
    following = np.append(np.minimum(np.frombuffer(table, "<u4", count), count), count)
    for _ in range(count.bit_length()):
        following = following[following]
    return bool(np.any(following < count))
