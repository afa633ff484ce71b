"""Titles, headers of several rows, row names and footers, the same in text and in a sheet."""

import csv
import io
import re

import pytest
import xlsxwriter

from linbayes.core.errors import DataError, LinbayesError
from linbayes.request.reading import Reading
from linbayes.tables.open import open_table
from tests.tables.support import pieces_of, read, select

ROWS = [[f"p{i}", 20 + 3 * i, i * i % 7, "AB"[i % 2]] for i in range(12)]
NAMES = ["id", "age", "score", "team"]
QUESTIONS = ["Response ID", "How old are you?", "How did you do?", "Your team"]
IMPORT_IDS = [f'{{"ImportId":"QID{i}"}}' for i in range(4)]


def table_of(names, rows=ROWS):
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def as_text(rows):
    out = io.StringIO()
    csv.writer(out).writerows(rows)
    return out.getvalue().encode()


def as_padded_text(rows):
    width = max(map(len, rows))
    return as_text([row + [""] * (width - len(row)) for row in rows])


def as_sheet(rows):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return out.getvalue()


@pytest.fixture(params=[as_text, as_padded_text, as_sheet])
def save(request):
    return request.param


@pytest.mark.parametrize("title", [[], [["Wave 2"], []]])
@pytest.mark.parametrize(
    ("header", "names"),
    [
        ([NAMES, QUESTIONS, IMPORT_IDS], NAMES),
        ([NAMES, QUESTIONS], NAMES),
        ([NAMES, ["", "years", "%", ""]], NAMES),
        ([NAMES, ["-", "winters", "marks", "-"]], NAMES),
        ([NAMES, ["", "years", "", ""]], NAMES),
        ([NAMES, ["", "-", "-", ""]], NAMES),
        ([NAMES, ["", "Millions", "Index", ""]], NAMES),
        ([NAMES, ["", "(000)", "($000)", ""]], NAMES),
        ([NAMES, ["", 1000, "%", ""]], NAMES),
        ([NAMES, ["", "2015=100", "$000", ""]], NAMES),
        ([NAMES, ["(1)", "(2)", "(3)", "(4)"]], NAMES),
        ([NAMES, ["", 2019, 2020, ""]], NAMES),
        ([NAMES, ["5s", "3n", "3n", "1s"]], NAMES),
        ([NAMES, ["(text)", "(n)", "(n)", "(text)"]], NAMES),
        ([NAMES, ["", "Open-Ended Response", "Response", "Response"]], NAMES),
        ([["id", "About you", "", "team"], ["", "age", "score", "Response"]], NAMES),
        ([["id", "Rate", "", "team"], ["", "1", "2", "Response"]], ["id", "1", "2", "team"]),
        ([["id", "Tell us", "", ""], ["", "age", "score", "team"]], NAMES),
    ],
)
def test_a_header_of_several_rows(save, title, header, names):
    data = save(title + header + ROWS)
    assert read(data) == table_of(names)
    assert f"{len(header)} header rows" in select(data).note


def test_names_come_from_the_first_row_even_if_one_repeats(save):
    data = save([["id", "age", "Q2", "Q2"], QUESTIONS, IMPORT_IDS, *ROWS])
    assert read(data, ["age"]) == {"age": [row[1] for row in ROWS]}


def test_a_survey_with_no_numbers(save):
    rows = [[row[0], row[3]] for row in ROWS]
    data = save([["id", "team"], ["Response ID", "Your team"], IMPORT_IDS[:2], *rows])
    assert read(data) == table_of(["id", "team"], rows)


def test_check_boxes_are_named_by_the_answers_that_they_repeat(save):
    rows = [[100 + i, "Tea" if i % 2 else None, "Milk" if i % 3 else None] for i in range(9)]
    data = save([["id", "What do you drink?", ""], ["", "Tea", "Milk"], *rows])
    assert read(data) == table_of(["id", "Tea", "Milk"], rows)


def test_parts_that_two_questions_share_are_named_after_both(save):
    rows = [[100 + i, i % 2, i % 3, i % 4, i % 5] for i in range(9)]
    data = save([["id", "Like", "", "Buy", ""], ["", "Tea", "Milk", "Tea", "Beer"], *rows])
    assert read(data) == table_of(["id", "Like Tea", "Milk", "Buy Tea", "Beer"], rows)


def test_the_number_of_header_rows_can_be_given(save):
    assert read(save([NAMES, ["", 1, 2, ""], *ROWS]), header_rows=2) == table_of(NAMES)
    assert read(save([NAMES, QUESTIONS, *ROWS]), ["team"], header_rows=1)["team"][0] == "Your team"
    assert read(save(ROWS), header_rows=0) == table_of(["V1", "V2", "V3", "V4"])
    with pytest.raises(DataError, match="no rows"):
        read(save([NAMES, *ROWS]), header_rows=99)
    with pytest.raises(LinbayesError, match="contradict"):
        Reading(header=False, header_rows=2)


@pytest.mark.parametrize("first", [["p", "", "", "C"], ["p", "NA", "NA", "A"], ["p", "?", "?", "C"]])
def test_a_first_row_of_gaps_is_data(save, first):
    assert len(read(save([NAMES, first, *ROWS]), missing="?")["age"]) == 13


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("# Tank log\n#   depth cm\n", ["V1", "V2", "V3"]),
        ("# wage on educ\n", ["V1", "V2", "V3"]),
        ("Line 7 of a long and even description\n" * 40 + "\nx n y\n", ["x", "n", "y"]),
        ("x,n,y\nwinters,throws,marks\n", ["x", "n", "y"]),
        ("Tank log\n\n", ["V1", "V2", "V3"]),
        ("Results of the trial\n\n", ["V1", "V2", "V3"]),
        ("x n y\n\nm kg s\n", ["x", "n", "y"]),
        ("# x n y\n", ["x", "n", "y"]),
        ("putting trial from the club\nlength, tries, hits\nx n y\n", ["x", "n", "y"]),
        ("Second putting trial\nx n y\n", ["x", "n", "y"]),
        ("x n y\nm kg s\n", ["x", "n", "y"]),
        ("Trial, day two, by Ann\nx,n,y\n", ["x", "n", "y"]),
    ],
)
def test_a_title_does_not_name_the_columns(top, names):
    rows = [[i, 2 * i + 1, i * i] for i in range(9)]
    separator = "," if ",y\n" in top else " "
    text = top + "".join(separator.join(map(str, row)) + "\n" for row in rows)
    assert read(text.encode()) == table_of(names, rows)


@pytest.mark.parametrize(
    ("cells", "are_row_names"),
    [
        ([1, 2, 3, 4], True),
        ([0, 1, 0, 1], True),
        ([5012, 77, 90311, 4], True),
        (["Fiat", "Mazda", "Volvo", "Saab"], True),
        ([199011, 199012, 199101, 199102], False),
        ([1990, 1991, 1992, 1993], False),
        (["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-04"], False),
        (["Chad", "Chad", "Peru", "Peru"], False),
        ([3, 3, 0, 7], True),
    ],
)
def test_an_unnamed_first_column_is_kept(save, cells, are_row_names):
    table = open_table(io.BytesIO(save([["", "x", "y"], *([cell, 1.5, 2] for cell in cells)])))
    assert table.names == ("V1", "x", "y")
    assert table.detected.row_names == ("V1" if are_row_names else None)


def test_row_names_do_not_take_the_name_of_another_column():
    assert read(b'"","V1","V2"\n"1",5,6\n"2",7,8\n') == {"V1_": [1, 2], "V1": [5, 7], "V2": [6, 8]}


@pytest.mark.parametrize(
    "notes",
    [
        [["Source: ONS"]],
        [["(12 rows)"]],
        [["Source: BLS", 2020]],
        [[], ["Retrieved March 3", 2020]],
        [[], [1, "Provisional"], [2, "Revised"]],
        [[], ["Symbols"], [":", "not available"]],
        [[], ["Updated", "2024-01-31"]],
        [["---"], *([f"Caveat {i} on these figures"] for i in range(70))],
        [["* provisional"], ["Ages are those at the last birthday"]],
        [[], ["Collected by the club in 2021"], [], ["Note: rounded"], []],
    ],
)
def test_footnotes_end_the_table(save, notes):
    data = save([NAMES, *ROWS, *notes])
    assert read(data) == table_of(NAMES)
    assert "skipped at the end" in select(data).note
    with pieces_of(100):
        assert read(data) == table_of(NAMES)


def test_rows_that_open_like_footnotes_are_data(save):
    rows = [[f"Source: {i}", i] for i in range(5)] + [["*p", 7]]
    assert read(save([["id", "x"], *rows])) == table_of(["id", "x"], rows)
    assert read(save([["id", "x"], *rows[:5]])) == table_of(["id", "x"], rows[:5])


def test_the_last_lines_of_a_quoted_cell_are_not_footnotes():
    text = b'x,remark\n1,fine\n2,"See below.\n\nNote: it rained all day\nand all night"\n'
    assert read(text)["x"] == [1, 2]


@pytest.mark.parametrize(
    "second",
    [
        [["Yearly"], NAMES],
        [NAMES],
        [["year", "total"]],
        [["Year", 2019, 2020, "team"]],
        [["Group means"], ["A", 30, 2, "A"]],
        [["N", 12, 12, "A"]],
        [[label, 5, 5, "A"] for label in ("Mean", "SD", "Min", "Max")],
    ],
)
def test_a_second_table_gets_the_option_that_leaves_it_out(save, second):
    more = [row[: len(second[-1])] for row in ROWS[:5]]
    data = save([NAMES, *ROWS, [], *second, *more, ["Source: us"]])
    with pytest.raises(DataError, match="--skip-footer") as refusal:
        read(data)
    count = int(re.search(r"--skip-footer (\d+)", str(refusal.value))[1])
    assert read(data, skip_footer=count) == table_of(NAMES)


def test_unlabelled_summaries_below_a_table_are_refused(save):
    with pytest.raises(DataError, match="--skip-footer 2"):
        read(save([NAMES, *ROWS, [], ["", 36.5, 2.1, ""], ["", 10.8, 1.5, ""]]))


def test_a_short_table_is_not_the_title_of_a_long_one(save):
    data = save([NAMES, *ROWS[:4], [], [*NAMES, "z"], *([*row, 1] for row in ROWS * 3)])
    with pytest.raises(DataError, match="--skip-footer 37"):
        read(data)
    assert read(data, NAMES, skip_footer=37) == table_of(NAMES, ROWS[:4])
    assert len(read(data, skip_rows=6)["z"]) == 36


@pytest.mark.parametrize("between", [[[]], [[], ["Asia", "", "", ""]]])
def test_blocks_and_sections_are_one_table(save, between):
    data = save([NAMES, *between[1:], *ROWS[:6], *between, *ROWS[6:]])
    assert [age for age in read(data)["age"] if age] == [row[1] for row in ROWS]


@pytest.mark.parametrize("cells", [["ND", "ND"], ["BDL", "n.d."], ["none", "none"], ["missing", "refused"]])
def test_a_first_row_without_results_is_not_a_header(save, cells):
    with pytest.raises(DataError, match=f"has '{cells[0]}' in row 1"):
        read(save([["x", "y"], cells, *(row[1:3] for row in ROWS)]))


@pytest.mark.parametrize(
    "names", [["id", 2020, 2019], ["id", "2020Q1", "2020Q2"], ["id", "2020-01", "2020-02"], ["", 0, 1]]
)
def test_periods_and_positions_name_columns(save, names):
    rows = [row[:3] for row in ROWS]
    assert read(save([names, *rows])) == table_of([names[0] or "V1", *map(str, names[1:])], rows)


def test_given_header_rows_take_in_a_seeming_title_before_any_data(save):
    rows = [row[1:3] for row in ROWS]
    data = save([["Age at entry", "Final score"], ["a", "s"], *rows])
    assert read(data) == table_of(["a", "s"], rows)
    assert read(data, header_rows=2) == table_of(["Age at entry", "Final score"], rows)


@pytest.mark.parametrize("labels", [["1947", "1948", "1949"], ["48", "48.1", "7"]])
def test_whatever_r_writes_as_row_names_is_row_names(labels):
    rows = "".join(f'"{label}",1,2\n' for label in labels)
    for header in '"","x","y"\n', '"x","y"\n':
        assert open_table(io.StringIO(header + rows)).detected.row_names == "V1"


def test_a_row_of_numbers_can_be_commented_out():
    text = b"x,y\n#0,9\n1,2\n3,4\n# 4,9\n5,6\n7,8\n9,1\n#9,9\n"
    with pieces_of(1 << 20):
        assert read(text) == {"x": [1, 3, 5, 7, 9], "y": [2, 4, 6, 8, 1]}
    assert read(b"x,y\n#1,2\n#2,4\n") == {"x": ["#1", "#2"], "y": [2, 4]}


def test_a_first_row_that_counts_the_columns_needs_the_option(save):
    rows = [row[:3] for row in ROWS]
    data = save([["Wave 2"], [], ["name", 1, 2], *rows])
    with pytest.raises(DataError, match="--header or --no-header"):
        read(data)
    assert read(data, header=True) == table_of(["name", "1", "2"], rows)
    assert read(data, header=False)["V1"][0] == "name"
