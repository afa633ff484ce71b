"""A file's format from its first bytes. What a file holds counts for more than what it is called."""

import io
import re
from pathlib import PurePath

from linbayes.core.errors import DataError
from linbayes.core.wording import printable
from linbayes.tables.contents import Contents

_TABLES = {
    "parquet": rb"PAR1\x15",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sav": rb"\$FL[23]",
    "por": rb".{456,470}SPSSPORT",
    "r": rb"RD[ABX][23]\r?\n|X\n\0\0\0|B\n[\x02\x03]\0\0\0|A\r?\n[23]\r?\n(\d{6}\r?\n){2}",
}
_NOT_TABLES = {
    "a web page or XML": rb"(?i)\s*<(!doctype html|html|\?xml|table|svg)",
    "JSON": rb'\s*(\{["\r\n]|\[[{\r\n])',
    "a PDF document": rb"%PDF-",
    "an image": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|BM....\0{4}|\0\0\0.ftyp(hei|avif)",
    "a Word document": rb"\{\\rtf",
    "compressed by something other than gzip, bzip2 or xz": rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a",
    "compressed twice over": rb"\x1f\x8b|BZh[1-9]1AY&SY|\xfd7zXZ",
    "a SAS CPORT file, which only SAS can read": rb"\*\*COMPRESSED\*\*",
    "an SQLite database": rb"SQLite format 3\0",
    "an HDF5 or NetCDF file": rb"\x89HDF|CDF[\x01\x02]",
    "an Arrow or Feather file": rb"ARROW1\0|FEA1\0",
    "a NumPy file or a pickle": rb"\x93NUMPY|\x80[\x02-\x05]",
}
_ZIP_MEMBERS = {
    "fit.json": "a saved linbayes fit",
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
}
# For damaged files. Exports named .xls are often text, so that name decides nothing.
_SUFFIXES = {
    ".parquet": "parquet", ".pq": "parquet", ".xlsx": "workbook", ".sas7bdat": "sas7bdat", ".xpt": "xport",
    ".dta": "dta", ".sav": "sav", ".por": "por", ".rds": "r", ".rda": "r", ".rdata": "r",
}  # fmt: skip


def format_of(name: str, contents: Contents) -> str:
    """The format of a table. Anything else is refused as what it is."""
    start = contents.read(0, 512)
    kind, other = (
        next((key for key, signature in known.items() if re.match(signature, start, re.DOTALL)), None)
        for known in (_TABLES, _NOT_TABLES)
    )
    if kind == "workbook":
        other = _other_than_workbook(name, contents.read(0, contents.size))
    if other:
        raise DataError(
            f"{printable(name)} is {other}, not a table that linbayes reads. Give the data as CSV, Parquet or .xlsx."
        )
    return kind or _SUFFIXES.get(PurePath(name.lower().removesuffix(".gz")).suffix, "text")


def _other_than_workbook(name: str, data: bytes) -> str | None:
    """Workbooks share their two containers, zip and Microsoft's compound file, with other documents."""
    import zipfile

    if not data.startswith(b"PK"):
        word, book = (stream.encode("utf-16-le") in data for stream in ("WordDocument", "Workbook"))
        return "a Word document" if word and not book else None
    try:
        members = set(zipfile.ZipFile(io.BytesIO(data)).namelist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return None
    if b"opendocument.text" in data[:128]:
        return "a text document"
    other = next((what for member, what in _ZIP_MEMBERS.items() if member in members), None)
    if not other and not any(member.startswith(("xl/", "content.xml")) for member in members):
        raise DataError(f"{printable(name)} is a zip archive. Unpack it, and give the data file in it.")
    return other
