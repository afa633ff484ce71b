"""Reading a whole table into plain lists, and one simulated table saved in every way."""

import csv
import gzip
import io
from contextlib import contextmanager
from datetime import date, timedelta

import numpy as np
import pytest

from linbayes.request.reading import Reading
from linbayes.tables.batch import Labels
from linbayes.tables.open import open_table


def values_in(column_source):
    """Each column as a list, with None for missing."""
    found = {name: [] for name in column_source.columns}
    for part in column_source.parts():
        batch = part.read()
        for name, values in batch.columns.items():
            assert isinstance(values, Labels) == (column_source.columns[name].kind == "text")
            if isinstance(values, Labels):
                cells = [values.levels[code] if code >= 0 else None for code in values.codes]
            else:
                assert values.dtype == np.float64
                cells = [None if value != value else value for value in values.tolist()]
            assert len(cells) == batch.size
            found[name] += cells
    return found


def select(source, names=None, factors=(), **options):
    table = open_table(io.BytesIO(source) if isinstance(source, bytes) else source, Reading(**options))
    return table.select(table.names if names is None else names, factors)


def read(source, names=None, factors=(), **options):
    return values_in(select(source, names, factors, **options))


@contextmanager
def pieces_of(size, polars=True):
    """Make small files take the paths of large ones."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("linbayes.tables.text.file.WHOLE_BYTES", size)
        for module in ("columns", "table"):
            patch.setattr(f"linbayes.tables.text.{module}.POLARS_FROM_BYTES", 1 if polars else 1 << 40)
        yield


def day(year, month, number):
    return float((date(year, month, number) - date(1970, 1, 1)).days)


def simulated(rows=60):
    rng = np.random.default_rng(1)
    return {
        "name": [f"Person {i}" for i in range(rows)],
        "income": [None if i == 7 else round(float(v), 2) for i, v in enumerate(rng.normal(4e4, 9e3, rows))],
        "change": rng.normal(size=rows).round(4).tolist(),
        "visits": rng.integers(0, 3000, rows).astype(float).tolist(),
        "region": [None if i == 9 else ("Zürich", "Genève", "Bern, Mitte")[i % 3] for i in range(rows)],
        "hired": [date(2019, 12, 25) + timedelta(17 * i) for i in range(rows)],
    }


def as_read(table):
    """What reading should give for a table of Python values."""
    return {
        name: [day(v.year, v.month, v.day) if isinstance(v, date) else v for v in values]
        for name, values in table.items()
    }


def text_of(table, separator=",", number=repr, dated="%Y-%m-%d", missing="", quoting=csv.QUOTE_MINIMAL):
    def cell(value):
        if value is None:
            return missing
        if isinstance(value, date):
            return value.strftime(dated)
        return value if isinstance(value, str) else number(value)

    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator="\n", quoting=quoting)
    writer.writerows([list(table), *(map(cell, row) for row in zip(*table.values(), strict=True))])
    return out.getvalue()


def _grouped(group, mark):
    return lambda value: f"{value:,}".removesuffix(".0").translate({ord(","): group, ord("."): mark})


def _each_line(text, change):
    return "".join(change(number, line) + "\n" for number, line in enumerate(text.splitlines()))


TEXT_WAYS = {
    "plain": text_of,
    "semicolons": lambda t: text_of(t, ";"),
    "tabs": lambda t: text_of(t, "\t"),
    "bars": lambda t: text_of(t, "|"),
    "blanks": lambda t: text_of(t, " ", missing="NA", quoting=csv.QUOTE_ALL).replace('" "', '" \t "'),
    "single blanks": lambda t: text_of(t, " ", missing="."),
    "decimal commas": lambda t: text_of(t, ";", _grouped("", ",")),
    "decimal commas in quotes": lambda t: text_of(t, ",", _grouped("", ",")),
    "decimal commas and tabs": lambda t: text_of(t, "\t", _grouped("", ",")),
    "thousands commas": lambda t: text_of(t, ",", _grouped(",", ".")),
    "thousands points": lambda t: text_of(t, ";", _grouped(".", ",")),
    "thousands spaces": lambda t: text_of(t, ";", _grouped("\u202f", ",")),
    "thousands apostrophes": lambda t: text_of(t, ";", _grouped("'", ".")),
    "exponents": lambda t: text_of(t, number=lambda v: f"{v:.17E}"),
    "minus signs": lambda t: text_of(t, number=lambda v: repr(v).replace("-", "−")),
    "accounts": lambda t: text_of(t, number=lambda v: f"(${-v:,})" if v < 0 else f"${v:,}"),
    "all quoted": lambda t: text_of(t, quoting=csv.QUOTE_ALL),
    "byte-order mark": lambda t: text_of(t).encode("utf-8-sig"),
    "utf-16": lambda t: text_of(t, "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": lambda t: ("\ufeff" + text_of(t)).encode("utf-16-be"),
    "windows-1252": lambda t: text_of(t).encode("cp1252"),
    "crlf": lambda t: text_of(t).replace("\n", "\r\n"),
    "cr": lambda t: text_of(t).replace("\n", "\r"),
    "cr cr lf": lambda t: text_of(t).replace("\n", "\r\r\n"),
    "no last line end": lambda t: text_of(t).rstrip(),
    "titles": lambda t: "Survey of 2021, second wave\nExported: today\n\n" + text_of(t),
    "padded titles": lambda t: (
        "Survey" + ";" * (len(t) - 1) + "\n" + ";" * (len(t) - 1) + "\n" + text_of(t, ";")
    ),
    "units": lambda t: text_of(t).replace("\n", "\n" + ",".join(["(unit)"] * len(t)) + "\n", 1),
    "footnotes": lambda t: text_of(t) + "\nFigures for 2021 are provisional\nSource: our survey\n",
    "comments": lambda t: "# a note, with commas, in it\n" * 150 + text_of(t) + "# the end\n",
    "sep line": lambda t: "sep=~\n" + text_of(t, "~"),
    "blank rows": lambda t: _each_line(
        text_of(t), lambda i, line: line + ("\n \n" + "," * (len(t) - 1)) * (i % 9 == 4)
    ),
    "trailing columns": lambda t: _each_line(text_of(t, ";"), lambda i, line: line + ";;;"),
    "trailing separator on rows": lambda t: _each_line(text_of(t), lambda i, line: line + "," * (i > 0)),
    "padded cells": lambda t: text_of(t, ";").replace(";", "  ; "),
    "padded quotes": lambda t: text_of(t, quoting=csv.QUOTE_ALL).replace('","', '" , "'),
    "write.csv": lambda t: _each_line(text_of(t), lambda i, line: f'"{i or ""}",{line}'),
    "write.table": lambda t: _each_line(
        text_of(t, " ", missing="NA"), lambda i, line: f'"{i}" ' * (i > 0) + line
    ),
    "gzip": lambda t: gzip.compress(text_of(t).encode()),
    "gzipped utf-16": lambda t: gzip.compress(text_of(t).encode("utf-16")),
    **{
        f"missing as {code}": lambda t, c=code: text_of(t, missing=c)
        for code in ("NA", "N/A", "#N/A", "NaN", ".")
    },
    **{
        f"dates as {form}": lambda t, f=form: text_of(t, dated=f)
        for form in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d%b%Y", "%B %d, %Y", "%d-%b-%y")
    },
}


def _workbook(table, path, top=0):
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        if top:
            book.add_worksheet("Notes").write_column(0, 0, ["About this survey", "See the next sheet"])
        sheet = book.add_worksheet("Data")
        if top:
            sheet.write(1, 1, "Survey of 2021")
        for number, row in enumerate([list(table), *zip(*table.values(), strict=True)]):
            sheet.write_row(top + number + (top and number > 20), bool(top), row)


def _old_workbook(table, path):
    import xlwt

    book, dated = xlwt.Workbook(), xlwt.easyxf(num_format_str="YYYY-MM-DD")
    sheet = book.add_sheet("Data")
    for number, row in enumerate([list(table), *zip(*table.values(), strict=True)]):
        for position, value in enumerate(row):
            sheet.write(number, position, value, *[dated] * isinstance(value, date))
    book.save(path)


def _by_readstat(writer, **options):
    def save(table, path):
        import pandas as pd
        import pyreadstat

        getattr(pyreadstat, writer)(pd.DataFrame(table), path, **options)

    return save


def _parquet(table, path):
    import polars as pl

    pl.DataFrame(table).write_parquet(path)


BINARY_WAYS = {
    "plain.xlsx": _workbook,
    "titles.xlsx": lambda table, path: _workbook(table, path, top=3),
    "old.xls": _old_workbook,
    "stata.dta": _by_readstat("write_dta"),
    "spss.sav": _by_readstat("write_sav"),
    "spss.zsav": _by_readstat("write_sav", compress=True),
    "sas.xpt": _by_readstat("write_xport"),
    "plain.parquet": _parquet,
}
WAYS = [*TEXT_WAYS, *BINARY_WAYS]


def saved(table, way, folder):
    path = folder / (way if way in BINARY_WAYS else "data.csv")
    if way in BINARY_WAYS:
        BINARY_WAYS[way](table, path)
    else:
        content = TEXT_WAYS[way](table)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
