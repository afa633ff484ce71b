"""One sheet of an Excel workbook as a table."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from linbayes.core.errors import DataError
from linbayes.core.reading import Reading
from linbayes.core.wording import counted, listed, printable, quoted, suggestion
from linbayes.tables.batch import Detected
from linbayes.tables.conversion import labels_of
from linbayes.tables.header import HEAD_ROWS, column_names, find_header, is_value, skipping
from linbayes.tables.held import NUMBER, TEXT, Column, HeldTable
from linbayes.tables.numbers import Stored, marks_shown, stored
from linbayes.tables.origins import Rows
from linbayes.tables.series import first_line, polars_errors
from linbayes.tables.spelling import BOOLEANS, Conventions
from linbayes.tables.totals import LAST_ROWS, refuse_labelled

if TYPE_CHECKING:
    import polars as pl


@contextmanager
def _workbook_errors(title: str) -> Iterator[None]:
    from fastexcel import FastExcelError

    try:
        yield
    except BaseException as error:
        # Every Rust extension has a PanicException class of its own.
        if isinstance(error, (FastExcelError, *polars_errors())) or type(error).__name__ == "PanicException":
            raise DataError(
                f"{printable(title)} is damaged, cut off or locked by a password, or is not a workbook: "
                f"{first_line(error)}"
            ) from error
        raise


class _Sheet:
    """Every cell twice over, since the library's text for a number is rounded to nine decimals."""

    def __init__(self, book: Any, name: str) -> None:
        import polars as pl

        def load(dtype: str) -> Any:
            return book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)

        loaded = load("string")
        self.name, self.visible = name, loaded.visible == "visible"
        self.texts, self.numbers = pl.DataFrame(loaded), pl.DataFrame(load("float"))
        if any(column.str.contains(r"^[^a-zA-Z]*\d,\d").any() for column in self.texts):
            # Among decimal commas, the text "1.234" is not the number 1.234. Only real numbers load as booleans.
            real = zip(self.numbers, pl.DataFrame(load("boolean")), strict=True)
            self.numbers = pl.DataFrame([numbers.set(truth.is_null(), None) for numbers, truth in real])
        filled = np.zeros(self.texts.height, bool)
        for column in self.texts:
            filled |= (column.str.strip_chars().fill_null("") != "").to_numpy()
        self.filled = np.flatnonzero(filled)

    def cells(self, position: int, rows: np.ndarray) -> list[str]:
        texts, numbers = (
            frame.to_series(position).gather(rows).to_list() for frame in (self.texts, self.numbers)
        )
        return [
            stored(number) if number is not None and text not in BOOLEANS else text or ""
            for text, number in zip(texts, numbers, strict=True)
        ]

    def rows(self, rows: np.ndarray) -> list[list[str]]:
        columns = [self.cells(position, rows) for position in range(self.texts.width)]
        return [
            [cell if type(cell) is Stored else cell.strip() for cell in row]
            for row in zip(*columns, strict=True)
        ]

    def column(self, position: int, rows: np.ndarray) -> Column:
        texts: pl.Series = self.texts.to_series(position).gather(rows)
        numbers = self.numbers.to_series(position).gather(rows)
        if numbers.null_count() == texts.null_count() and not texts.is_in(list(BOOLEANS)).any():
            return Column(NUMBER, numbers.to_numpy())
        return Column(TEXT, labels_of(self.cells(position, rows)))


def _sectors_loop(data: bytes) -> bool:
    """Whether an .xls file's chain of sectors runs in a circle, which the library would follow until memory ran out.

    The header lists up to 109 sectors of a table that gives each sector's successor ([MS-CFB], 2.2 and 2.3).
    """
    if not data.startswith(b"\xd0\xcf") or len(data) < 512 or data[30] not in (9, 12):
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


def workbook_table(data: bytes, title: str, paths: tuple[Path, ...], reading: Reading) -> HeldTable:
    import fastexcel

    if _sectors_loop(data):
        raise DataError(f"{printable(title)} is damaged: copy or download it again.")
    with _workbook_errors(title):
        book = fastexcel.read_excel(data)
        sheets = tuple(book.sheet_names)
        sheet = _choose(book, sheets, reading.sheet, title)
    used = sheet.filled[sheet.filled >= (reading.skip_rows or 0)]
    if not len(used):
        raise DataError(
            f"Sheet {quoted(sheet.name)} of {printable(title)} is empty: there is no data to read."
        )

    head = sheet.rows(np.arange(used[0], used[:HEAD_ROWS][-1] + 1)[: 4 * HEAD_ROWS])
    start, has_names = find_header(head, reading.header)
    if reading.skip_rows is not None and start:
        start, has_names = 0, not any(map(is_value, head[0])) if reading.header is None else reading.header
    top = int(used[0]) + start
    used = used[used >= top + has_names]
    used = used[: max(0, len(used) - (reading.skip_footer or 0))]
    first = [row for row in head[start + has_names :] if any(row)]
    header, remarks = column_names(head[start] if has_names else None, first, sheet.texts.width)
    rows = Rows(0, len(used), title, used + 1, "sheet row")

    def load(positions: list[int]) -> tuple[list[Column], Rows]:
        if not len(used):
            raise DataError(
                f"Sheet {quoted(sheet.name)} of {printable(title)} has a header but no rows of data."
            )
        if reading.skip_footer is None:
            refuse_labelled(
                sheet.rows(used[-LAST_ROWS:]),
                lambda: sheet.rows(used[:-LAST_ROWS]),
                lambda from_end: rows.place(len(used) - from_end),
            )
        return [sheet.column(position, used) for position in positions], rows

    marks = marks_shown(
        [cell for cell in column if type(cell) is not Stored] for column in zip(*first, strict=True)
    )
    conventions = Conventions(reading, decimal=marks.pop() if len(marks) == 1 else None)
    which = [f"sheet {quoted(sheet.name)}, one of {len(sheets):,}"] if len(sheets) > 1 else []
    remarks = [*which, *skipping(top, reading.skip_footer, "row"), *remarks]
    detected = Detected("workbook", header=has_names, skip_rows=top, sheet=sheet.name, sheets=sheets)
    return HeldTable(title, header, load, conventions, detected, paths, tuple(remarks))


def _choose(book: Any, sheets: tuple[str, ...], wanted: str | int | None, title: str) -> _Sheet:
    """The sheet asked for, or else the first visible one that has more than a note on it."""
    if wanted is None:
        best = None
        for sheet in (_Sheet(book, name) for name in sheets):
            merit = sheet.visible and len(sheet.filled) > 1, sheet.texts.width > 1
            if all(merit):
                return sheet
            best = best or (sheet if merit[0] else None)
        if best:
            return best
        wanted = 1
    if wanted in sheets:
        return _Sheet(book, str(wanted))
    if not str(wanted).isdecimal():
        hint = suggestion(str(wanted), sheets)
        raise DataError(f"There is no sheet {quoted(wanted)} in {printable(title)}. {hint}")
    if not 1 <= float(wanted) <= len(sheets):
        raise DataError(
            f"There is no sheet {quoted(wanted)} in {printable(title)}. It has {counted(len(sheets), 'sheet')}, "
            f"numbered from 1: {listed(map(quoted, sheets))}."
        )
    return _Sheet(book, sheets[int(wanted) - 1])
