"""One sheet of an Excel or OpenDocument workbook as a table."""

import logging
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from linbayes.core.errors import DataError
from linbayes.core.polars import pl
from linbayes.core.wording import printable, quoted
from linbayes.request.reading import Reading
from linbayes.tables.cells.conventions import Conventions
from linbayes.tables.cells.labels import labels_of
from linbayes.tables.cells.numbers import Stored, stored
from linbayes.tables.cells.recognition import BOOLEANS
from linbayes.tables.column import NUMBER, TEXT, Column
from linbayes.tables.failures import parsing_errors
from linbayes.tables.finding.footer import footnote_rows, refuse_other_rows
from linbayes.tables.finding.grid import SEARCHED_ROWS
from linbayes.tables.finding.header import find_header
from linbayes.tables.formats.sheets import chosen
from linbayes.tables.formats.workbook_repairs import is_locked, repaired, sectors_loop, with_plain_errors
from linbayes.tables.loaded import LoadedTable
from linbayes.tables.origins import RowSpan

_CODE = r"^(?:0\d+|\d+\.\d*0|\d{16,})$"
"""Text that its number would not give back, such as 007, 1.10 or a long identifier."""
_NEAR_DAY_ZERO = r"^(?:189|190)\d-\d\d-\d\d "

# The library logs a warning for a sheet that is a chart, which Python would otherwise print.
logging.getLogger("calamine").addHandler(logging.NullHandler())


class _Sheet:
    """A sheet's cells, loaded both as text and as numbers: the library's text for a number is rounded."""

    def __init__(self, book: Any, name: str) -> None:
        self.book, self.name = book, name
        loaded = self._load("string")
        self.visible = loaded.visible == "visible"
        self.texts, self.numbers = pl.DataFrame(loaded), pl.DataFrame(self._load("float"))
        if any(column.str.contains(r"^[^a-zA-Z]*\d,\d").any() for column in self.texts):
            # Among decimal commas, the text "1.234" is not the number 1.234. Only real numbers load as booleans.
            real = zip(self.numbers, pl.DataFrame(self._load("boolean")), strict=True)
            self.numbers = pl.DataFrame([numbers.set(truth.is_null(), None) for numbers, truth in real])
        filled = np.zeros(self.texts.height, bool)
        for column in self.texts:
            filled |= (column.str.strip_chars().fill_null("") != "").to_numpy()
        self.filled = np.flatnonzero(filled)

    def _load(self, dtype: str | None, first: int = 0, **options: Any) -> Any:
        return self.book.load_sheet(self.name, header_row=None, skip_rows=first, dtypes=dtype, **options)

    def cells(self, position: int, rows: np.ndarray) -> list[str]:
        texts, numbers = (frame.to_series(position).gather(rows) for frame in (self.texts, self.numbers))
        numbers = numbers.set(_are_words(texts), None)
        pairs = zip(texts.to_list(), numbers.to_list(), strict=True)
        return [text or "" if number is None else stored(number) for text, number in pairs]

    def rows(self, rows: np.ndarray) -> list[list[str]]:
        columns = [self.cells(position, rows) for position in range(self.texts.width)]
        return [
            [cell if type(cell) is Stored else cell.strip() for cell in row]
            for row in zip(*columns, strict=True)
        ]

    def column(self, position: int, rows: np.ndarray) -> Column:
        texts: pl.Series = self.texts.to_series(position).gather(rows)
        numbers = self.numbers.to_series(position).gather(rows)
        if numbers.null_count() == texts.null_count() and not _are_words(texts).any():
            return Column(NUMBER, numbers.to_numpy())
        cells = self.cells(position, rows)
        early = texts.str.contains(_NEAR_DAY_ZERO).arg_true()
        if len(early):
            spans = self._spans.to_series(position).gather(rows).dt.total_milliseconds().to_list()
            # Excel has no true dates before March 1900. Later ones are durations if the cell's format says so.
            first = self._load(None, int(rows[early[0]]), n_rows=1, use_columns=[texts.name])
            if (
                max(filter(None, spans), default=0) < 61 * 86_400_000
                or first.selected_columns[0].dtype == "duration"
            ):
                cells = [
                    cell if span is None else _clock(span) for cell, span in zip(cells, spans, strict=True)
                ]
        return Column(TEXT, labels_of(cells))

    @cached_property
    def _spans(self) -> "pl.DataFrame":
        """Each date or time as the time since Excel's day zero, which is how it is stored."""
        return pl.DataFrame(self._load("duration"))


def _are_words(texts: "pl.Series") -> "pl.Series":
    """Which cells are to stay text, though the library can make numbers of them."""
    return (texts.is_in(list(BOOLEANS)) | texts.str.contains(_CODE)).fill_null(False)


def _clock(milliseconds: int) -> str:
    minutes, rest = divmod(abs(milliseconds), 60_000)
    text = f"{minutes // 60}:{minutes % 60:02}:{rest / 1000:06.3f}".removesuffix(".000")
    return f"-{text}" if milliseconds < 0 else text


def workbook_table(data: bytes, title: str, reading: Reading) -> LoadedTable:
    import fastexcel

    if is_locked(data):
        raise DataError(f"{printable(title)} is locked by a password. Save a copy without one.")
    if sectors_loop(data):
        raise DataError(f"{printable(title)} is damaged: copy or download it again.")
    with parsing_errors(title):
        try:
            sheet = _choose(fastexcel.read_excel(repaired(data)), reading.sheet, title)
        except fastexcel.CalamineError as error:
            if "cell error value" not in str(error):
                raise
            sheet = _choose(fastexcel.read_excel(with_plain_errors(data)), reading.sheet, title)
    return _sheet_table(sheet, title, reading)


def _sheet_table(sheet: _Sheet, title: str, reading: Reading) -> LoadedTable:
    sheets = tuple(sheet.book.sheet_names)
    used = sheet.filled[sheet.filled >= (reading.skip_rows or 0)]
    where = f"Sheet {quoted(sheet.name)} of {printable(title)}"
    if not len(used):
        raise DataError(f"{where} is empty: there is no data to read.")

    head = sheet.rows(np.arange(used[0], used[:SEARCHED_ROWS][-1] + 1)[: 4 * SEARCHED_ROWS])
    header = find_header(head, reading)
    header.refuse_doubt()
    top = int(used[0]) + header.start
    used = used[used >= top + header.size]

    def last_rows() -> list[list[str]]:
        span = np.arange(used[0], used[-1] + 1) if len(used) else used
        few = sheet.rows(span[-12:])
        return (
            few if few and len(span) == len(used) and any(few[-1][1:]) else sheet.rows(span[-SEARCHED_ROWS:])
        )

    footer = reading.skip_footer
    if footer is None:
        footer = footnote_rows(last_rows(), sheet.texts.width)
    used = used[: max(0, len(used) - footer)]
    if reading.keep_empty_rows and len(used):
        used = np.arange(top + header.size, used[-1] + 1)
    rows = RowSpan(0, len(used), title, used + 1, "sheet row", footer)

    def load(positions: list[int]) -> tuple[list[Column], RowSpan]:
        if not len(used):
            raise DataError(f"{where} has a header but no rows of data.")
        if reading.skip_footer is None:
            last = [row for row in last_rows() if any(row) or not reading.keep_empty_rows]
            refuse_other_rows(
                last, lambda: sheet.rows(used), lambda count: rows.place(len(used) - count), footer
            )
        return [sheet.column(position, used) for position in positions], rows

    conventions = Conventions(reading, shown=header.decimal, marks_text=True)
    which = [f"sheet {quoted(sheet.name)}, one of {len(sheets):,}"] if len(sheets) > 1 else []
    remarks = (*which, *header.described(top, footer, "row"))
    detected = replace(header.detected("workbook", top), sheet=sheet.name, sheets=sheets)
    skips = len(used) and len(used) <= used[-1] - top - header.size
    again = partial(_sheet_table, sheet, title, reading.but(keep_empty_rows=True)) if skips else None
    return LoadedTable(title, header.names, conventions, detected, remarks, again, load=load)


def _choose(book: Any, wanted: str | int | None, title: str) -> _Sheet:
    """The sheet asked for, or else the first visible one that has more than a note on it."""
    sheets = book.sheet_names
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
    return _Sheet(book, chosen(sheets, wanted, title, "sheet"))
