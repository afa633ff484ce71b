"""Generated input gives the right result or a LinbayesError, and the fast reader agrees with the exact one."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from linbayes.core.errors import LinbayesError
from tests.tables.support import pieces_of, read, select, text_of

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

FRAGMENTS = [
    *',;\t| "\n\n\r#.-%$\0é−', "x", "y", "1", "2.5", "1,234", "NA", "Total", "true", "01/02/2024", "2024-01-31",
    " 12:30", "sep=", "1e999", "\ufeff", '""',
]  # fmt: skip
soup = st.lists(st.sampled_from(FRAGMENTS), max_size=6).map("".join)
options = st.fixed_dictionaries(
    {},
    optional={
        "separator": st.sampled_from(",; \t."),
        "decimal": st.sampled_from(".,"),
        "header": st.booleans(),
        "skip_rows": st.integers(0, 3),
        "skip_footer": st.integers(0, 3),
        "encoding": st.sampled_from(["utf-8", "utf-16", "cp1251"]),
        "date_order": st.sampled_from(["dmy", "ymd"]),
        "missing": soup,
    },
)


def outcome(content, **options):
    try:
        return read(content, **options)
    except LinbayesError as error:
        return str(error)


@seeded
@given(st.lists(soup, max_size=12).map("".join).map(str.encode) | st.binary(max_size=60), options)
def test_any_bytes_give_a_result_or_a_message(content, options):
    for size in (16, 1 << 20):
        with pieces_of(size, polars=False):
            found = outcome(content, **options)
        assert found.isprintable() if isinstance(found, str) else len(set(map(len, found.values()))) == 1


@seeded
@given(
    st.sampled_from(",;\t"),
    st.lists(st.lists(st.sampled_from(FRAGMENTS) | soup, min_size=3, max_size=3), max_size=4),
)
def test_the_fast_reader_agrees_with_the_exact_one(separator, rows):
    rows = [["a", "b", "c"], *[["1", "2", "u"]] * 5, *rows]
    content = "\n".join(separator.join(row) for row in rows).encode()
    with pieces_of(1 << 20):
        fast = outcome(content)
    assert fast == outcome(content)


@seeded
@given(st.lists(st.lists(st.sampled_from(["1", "2.5", "", " ", "NA"]), max_size=4).map(",".join), max_size=4))
def test_the_fast_reader_places_every_row_of_bare_numbers_rightly(lines):
    content = "\n".join(["a,b,c", *["1,2,3"] * 5, *lines, "4,5,6"]).encode()

    def last_place():
        with suppress(LinbayesError):
            batch = next(select(content).parts()).read()
            return batch.origin.place(batch.size - 1)

    with pieces_of(1 << 20):
        fast = outcome(content), last_place()
    assert fast == (outcome(content), last_place())


words = st.text(st.sampled_from('ab ,;|\t"\né−😀'), max_size=8).map(lambda text: f"w{text}z")


@seeded
@given(
    st.lists(st.tuples(words, st.floats(allow_nan=False), st.integers(-9999, 9999)), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
)
def test_a_written_table_reads_back_exactly(rows, separator):
    table = dict(zip(["word", "x", "n"], map(list, zip(*rows, strict=True)), strict=True))
    assert read(text_of(table, separator).encode(), decimal=".") == table


cells = st.one_of(
    st.none(), st.booleans(), st.integers(), st.floats(), soup, st.dates(), st.datetimes(), st.timedeltas(),
    st.decimals(), st.binary(max_size=3), st.times(),
)  # fmt: skip


@seeded
@given(st.lists(cells, max_size=5), st.sets(st.just("x")))
def test_any_list_gives_a_column_or_a_message(values, factors):
    with suppress(LinbayesError):
        assert len(read({"x": values}, factors=factors)["x"]) == len(values)
