"""Dates, durations, encodings and data sets in the files of SAS, SPSS and Stata."""

from datetime import date

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from linbayes.core.errors import DataError
from tests.tables.support import day, read, select

LEAP_DAY = day(2024, 2, 29)
SAS_DAYS = (date(2024, 2, 29) - date(1960, 1, 1)).days
SPSS_SECONDS = (date(2024, 2, 29) - date(1582, 10, 14)).days * 86400


def written(folder, writer, columns, **options):
    getattr(pyreadstat, f"write_{writer}")(pd.DataFrame(columns), path := folder / "data", **options)
    return path


@pytest.mark.parametrize(
    ("writer", "formats", "stored", "kind", "days"),
    [
        (
            "xport",
            "DATE9. YYMMDD10. MONYY7. WORDDATE18. YYQ6. JULIAN7. NLDATE20.",
            SAS_DAYS,
            "date",
            LEAP_DAY,
        ),
        (
            "xport",
            "DATETIME20. DTDATE9. E8601DT19. E8601DN10.",
            (SAS_DAYS + 0.5) * 86400,
            "date",
            LEAP_DAY + 0.5,
        ),
        ("xport", "TIME8. HHMM5. MMSS8.2 HOUR4.", 36 * 3600, "number", 1.5),
        ("xport", "BEST12. DOLLAR8.2 DAYS8. YEARFMT4.", 36, "number", 36),
        ("sav", "DATE11 ADATE10 EDATE10 MOYR8 QYR8 WKYR10 DATETIME20", SPSS_SECONDS, "date", LEAP_DAY),
        ("sav", "TIME8 DTIME12 TIME11.2", -36 * 3600, "number", -1.5),
        ("sav", "F8.2 WKDAY9 MONTH9", 3, "number", 3),
        ("por", "SDATE10", SPSS_SECONDS, "date", LEAP_DAY),
        ("dta", "%td %d %tdDD/NN/CCYY %-tdMon_dd,_CCYY %dM_d,_CY", SAS_DAYS, "date", LEAP_DAY),
        ("dta", "%tc %tC %tcDDmonCCYY_HH:MM", (SAS_DAYS + 0.5) * 864e5, "date", LEAP_DAY + 0.5),
        ("dta", "%tcHH:MM:SS %tcHH:MM:SS.sss %tcHh:MM_am", 36 * 36e5, "number", 1.5),
        ("dta", "%tm %tmMon_CCYY", 64 * 12 + 1, "date", day(2024, 2, 1)),
        ("dta", "%tq", -1, "date", day(1959, 10, 1)),
        ("dta", "%th", 129, "date", day(2024, 7, 1)),
        ("dta", "%tw", 64 * 52 + 2, "date", day(2024, 1, 15)),
        ("dta", "%ty %9.0g %tg", 2024, "number", 2024),
    ],
)
def test_every_display_format_gives_days(writer, formats, stored, kind, days, tmp_path):
    shown = {f"X{place}": name for place, name in enumerate(formats.split())}
    columns = dict.fromkeys(shown, (np.nan, float(stored)))
    path = written(tmp_path, writer, columns, variable_format=shown)
    assert {info.kind for info in select(path).columns.values()} == {kind}
    assert read(path) == {name: [None, days] for name in shown}


def test_a_date_beyond_the_calendar_is_still_a_count_of_days(tmp_path):
    path = written(tmp_path, "sav", {"d": [SPSS_SECONDS + 86400e7]}, variable_format={"d": "DATE11"})
    assert read(path) == {"d": [LEAP_DAY + 1e7]}


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_without_a_file_name(version, tmp_path):
    frame = pd.DataFrame({"dose": np.float32([0.1, 0.2]), "town": ["Genève", "Bern"]})
    frame.to_stata(path := tmp_path / "a.dta", version=version, write_index=False)
    for encoding in (None, "latin-1", "L1", "windows_1252") if version < 118 else (None, "utf8"):
        assert read(path.read_bytes(), encoding=encoding) == {"dose": [0.1, 0.2], "town": ["Genève", "Bern"]}


def test_text_that_cannot_be_decoded_stops_only_its_own_column(tmp_path):
    pd.DataFrame({"y": [1.0], "town": ["Genève"]}).to_stata(path := tmp_path / "a.dta", write_index=False)
    assert read(path, ["y"], encoding="utf-8") == {"y": [1]}
    with pytest.raises(DataError, match="--encoding"):
        read(path, ["town"], encoding="utf-8")


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_of_several_data_sets(version, tmp_path):
    sets = {"DM": {"age": [30.0, 41.0]}, "VS": {"pulse": [60.0, 72.0, 80.0], "arm": ["a", "b", "a"]}}
    first, second = (
        written(tmp_path, "xport", columns, table_name=name, file_format_version=version).read_bytes()
        for name, columns in sets.items()
    )
    both = first + second[240:]
    assert [read(both, sheet=sheet) for sheet in ("DM", "vs", 2)] == [sets["DM"], sets["VS"], sets["VS"]]
    with pytest.raises(DataError, match="2 data sets: 'DM' and 'VS'") as refusal:
        read(both)
    assert refusal.value.sheets == ("DM", "VS")


def test_stata_moments_that_are_shown_as_times_are_dates(tmp_path):
    milliseconds = (day(2020, 1, 1) - day(1960, 1, 1) + 0.25) * 86_400e3
    pyreadstat.write_dta(
        pd.DataFrame({"t": [milliseconds]}), path := tmp_path / "a.dta", variable_format={"t": "%tcHH:MM"}
    )
    assert read(path) == {"t": [day(2020, 1, 1) + 0.25]}
