"""Evaluating expressions on some rows of a batch."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

import numpy as np

from linbayes.core.arrays import BoolArray, FloatArray, IntArray
from linbayes.core.errors import DataError
from linbayes.core.wording import listed, quoted
from linbayes.design.binding import TEXT_FUNCTIONS, Schema, info_of
from linbayes.design.intervals import cut_labels
from linbayes.design.labels import (
    as_labels,
    code_name,
    in_order,
    number_name,
    readings_of,
    recode,
    require_few_levels,
    spellings_by_number,
    value_names,
    values_at,
)
from linbayes.design.steps import LARGEST, LEARNED, SUMMARIES, Constants, Step
from linbayes.language.arithmetic import FUNCTIONS, UNARY, apply_infix
from linbayes.language.names import in_any_case
from linbayes.language.parser import COMPARISONS
from linbayes.language.tree import EXACT_INTEGERS
from linbayes.tables.batch import Batch, Labels, Values

# OpenBLAS hands a longer dot product to its threads, which is far slower on a busy machine.
_UNTHREADED = 10_000


class RowError(Exception):
    """Trouble in the batch's row at `index`. Finding its place in a file can be slow, so that is put off."""

    def __init__(self, index: int, trouble: str, advice: str) -> None:
        self.index, self.trouble, self.advice = index, trouble, advice


@contextmanager
def naming_rows(batch: Batch) -> Iterator[None]:
    """Work on a batch without NumPy's warnings, and with errors that name the row."""
    try:
        with np.errstate(all="ignore"):
            yield
    except RowError as error:
        raise DataError(f"{error.trouble} in {batch.origin.place(error.index)}. {error.advice}") from None


def is_surely_finite(values: FloatArray) -> bool:
    """In one quick pass: true only if no value is missing, infinite or huge."""
    for start in range(0, len(values), _UNTHREADED):
        chunk = values[start : start + _UNTHREADED]
        if not chunk.dot(chunk) < LARGEST * LARGEST:
            return False
    return True


def _is_among(subject: Values, values: frozenset[Any], ranges: list[tuple[float, float]]) -> FloatArray:
    if isinstance(subject, Labels):
        return recode(subject, (level in values for level in subject.levels), np.nan)
    found = subject == next(iter(values)) if len(values) == 1 else np.isin(subject, list(values))
    for low, high in ranges:
        found |= (subject >= low) & (subject <= high) & (subject == np.floor(subject))
    return np.where(np.isnan(subject), np.nan, found)


def _crossed(first: Labels, second: Labels, separator: str) -> Labels:
    """The combinations that occur, which are missing where either part is."""
    present, size = (first.codes >= 0) & (second.codes >= 0), len(first.levels)
    codes = np.full(len(present), -1)
    cells, codes[present] = np.unique(
        (second.codes.astype(int) * size + first.codes)[present], return_inverse=True
    )
    names = (first.levels[cell % size] + separator + second.levels[cell // size] for cell in cells.tolist())
    return Labels(codes, tuple(names))


class BatchView:
    """The rows of a batch at `kept` (all, if that is `None`), with the constants that steps need."""

    def __init__(
        self, batch: Batch, columns: Schema, constants: Constants, kept: IntArray | None = None
    ) -> None:
        self.batch, self.columns, self.constants, self.kept = batch, columns, constants, kept
        self.size = batch.size if kept is None else len(kept)
        self._read: dict[str, Values] = {}

    def narrowed(self, keep: BoolArray) -> "BatchView":
        """A view of only the marked rows."""
        if keep.all():
            return self
        kept = np.flatnonzero(keep) if self.kept is None else self.kept[keep]
        return BatchView(self.batch, self.columns, self.constants, kept)

    def error(self, row: int, trouble: str, advice: str) -> RowError:
        """The error for a row, given by its place in this view."""
        return RowError(int(row if self.kept is None else self.kept[row]), trouble, advice)

    def has(self, name: str) -> bool:
        """Whether the batch has a column, in any letter case."""
        columns = self.batch.columns
        return name in columns or bool(in_any_case(name, columns.keys() - self.columns.keys()))

    def source(self, name: str) -> Values:
        """A column of the whole batch, as it was read. New data may name it in another letter case."""
        columns = self.batch.columns
        if name not in columns:
            name = in_any_case(name, columns.keys() - self.columns.keys()) or name
        return columns[name]

    def column(self, name: str) -> Any:
        """A column as the kind that the design knows it by. New data may have been read as another."""
        if name not in self._read:
            self._read[name] = self._converted(name, lambda code: code)
        return self._read[name]

    def as_read(self, name: str) -> Values:
        """A column's values in these rows, before any conversion to the fitted kind."""
        return self.source(name) if self.kept is None else values_at(self.source(name), self.kept)

    def copy_column(self, name: str, target: FloatArray) -> None:
        """Write a column of numbers to `target`, with no array in between."""
        values = self.source(name)
        if self.kept is None or isinstance(values, Labels) or not values.flags.contiguous:
            target[:] = self.column(name)
        else:
            values.take(self.kept, out=target, mode="clip")

    def require_exact(self, name: str, identifiers: np.ndarray) -> None:
        """Refuse a whole number that a float cannot tell from its neighbours."""
        if (rounded := np.abs(identifiers) >= EXACT_INTEGERS).any():
            trouble = f"Column {quoted(name)} has an identifier that is too long for floating point"
            raise self.error(int(rounded.argmax()), trouble, "Store it as text or an integer.")

    def _converted(self, name: str, meaning: Callable[[Any], object]) -> Values:
        """A label that several codes share stands for any of them, if all have the same `meaning`."""
        values, info = self.as_read(name), self.columns[name]
        if not isinstance(values, Labels):
            if info.kind != "text":
                return values
            self.require_exact(name, values)
            return as_labels(values, "number")
        if info.kind == "text" and not info.value_labels:
            return values
        readings = [readings_of(level, info) for level in values.levels]
        unclear = (len(set(map(meaning, codes))) != 1 for codes in readings)
        if (strays := recode(values, unclear, False)).any():
            row = int(strays.argmax())
            raise self.unclear(row, name, values.levels[values.codes[row]], readings[values.codes[row]])
        if info.kind == "text":
            return Labels(values.codes, tuple(codes[0] for codes in readings))
        return recode(values, (codes[0] if codes else np.nan for codes in readings), np.nan)

    def matched(self, step: Step, known: Collection[str]) -> Labels:
        """Like `labels`, with each cell spelled as the known level that it stands for, if there is one.

        New data may give labels for codes, text for numbers, or numbers for text such as "1.10".
        """
        if step.operation != "column":
            return self.labels(step)
        cells, info = self.as_read(step.setting), self.columns[step.setting]
        if not isinstance(cells, Labels):
            if info.kind != "text":
                return self.labels(step)
            cells, spellings = self.column(step.setting), spellings_by_number(known)
            readings = [spellings.get(cell, []) for cell in cells.levels]
        elif info.kind == "text" and not info.value_labels:
            return cells
        else:
            readings = [
                [code_name(code, info.kind) for code in readings_of(cell, info)] for cell in cells.levels
            ]
            readings = [[level for level in each if level in known] or each[:1] for each in readings]
        if (unclear := recode(cells, (len(each) > 1 for each in readings), False)).any():
            code = cells.codes[row := int(unclear.argmax())]
            raise self.unclear(row, step.setting, cells.levels[code], readings[code])
        pairs = zip(readings, cells.levels, strict=True)
        return Labels(cells.codes, tuple(each[0] if each else cell for each, cell in pairs))

    def unclear(self, row: int, name: str, cell: str, readings: Sequence[float | str]) -> RowError:
        """The error for a cell of new data that stands for no value of the fitted column, or for several."""
        kind = self.columns[name].kind
        advice = f"In the fitted data, each value was a {kind}."
        if readings:
            codes = listed(quoted(code_name(code, kind)) for code in readings)
            advice = f"That fits {codes}, which the model tells apart. Give the one that is meant, in quotes."
        return self.error(row, f"Column {quoted(name)} holds {quoted(cell)}", advice)

    def numbers(self, step: Step) -> FloatArray:
        """The value in each row of a step that is not text."""
        values = self.value(step)
        return values if np.shape(values) == (self.size,) else np.full(self.size, values)

    def labels(self, step: Step) -> Labels:
        """The value in each row of any step, as text."""
        if step.kind != "text":
            values = self.numbers(step)
            if not is_surely_finite(values):
                self.require_finite(step, np.where(self.absent(step), 0.0, values))
            labels = as_labels(values, step.kind)
            require_few_levels(step.title, len(labels.levels))
            return labels
        labels = self.value(step)
        return Labels(np.broadcast_to(labels.codes, self.size), labels.levels)

    def finite(self, step: Step) -> FloatArray:
        """Like `numbers`, but a value that is undefined, infinite or huge is an error."""
        values = self.numbers(step)
        self.require_finite(step, values)
        return values

    def require_finite(self, step: Step, values: FloatArray) -> None:
        """Refuse the first of a step's values that is undefined, infinite or huge."""
        if is_surely_finite(values) or (fine := np.abs(values) <= LARGEST).all():
            return
        row = int(fine.argmin())
        value = float(values[row])
        state = (
            "undefined" if np.isnan(value) else "infinite" if np.isinf(value) else f"too large ({value:g})"
        )
        advice = "Correct the value, or leave the row out with a subset."
        if step.operation == "column":
            raise self.error(row, f"Column {quoted(step.setting)} is {state}", advice)
        causes = [
            f"{quoted(name)} is {number_name(float(self.column(name)[row]), self.columns[name].kind)}"
            for name in step.columns(SUMMARIES)
            if self.columns[name].kind != "text"
        ]
        if step.operation == "function" and step.setting.startswith("log") and state == "infinite":
            advice = (
                "Use another transform, such as log1p() or sqrt(), or leave such rows out with a subset. If 0 marks a "
                "censored response, keep its rows: write log(pmax(y, limit)), censored below log(limit)."
            )
        trouble = f"{step.title} is {state}" + (f" where {listed(causes, most=4)}," if causes else "")
        raise self.error(row, trouble, advice)

    def value(self, step: Step) -> Any:
        """An array, `Labels`, or one number for all rows. NaN and code -1 mark what is missing."""
        operands, setting = step.operands, step.setting
        match step.operation:
            case "column":
                return self.column(setting)
            case "constant":
                return (
                    Labels(np.zeros(1, np.intp), (setting,)) if step.kind == "text" else np.float64(setting)
                )
            case "function":
                return FUNCTIONS[setting][0](*map(self.value, operands))
            case "infix":
                if setting[0] in COMPARISONS and [each.operation for each in operands] == ["column"] * 2:
                    left, right = map(self.value, operands)
                    self.require_exact(operands[0].setting, left * (left == right))
                return apply_infix(setting, map(self.value, operands))
            case "unary":
                return UNARY[setting](self.value(operands[0]))
            case "scale":
                centre, spread = self.constants[step.text]
                return (self.value(operands[0]) - centre) / spread
            case "collate":
                return apply_infix(setting[0], self._ranks(operands, setting[1])[0])
            case "in":
                return _is_among(self._subject(operands[0], *setting), *setting)
            case "is.na":
                return self.absent(operands[0]).astype(float)
            case "relabel":
                labels = self.value(operands[0])
                return Labels(labels.codes, tuple(map(TEXT_FUNCTIONS[setting], labels.levels)))
            case "ifelse":
                return self._choose(step)
            case "cut":
                labels = cut_labels(step, self.numbers(operands[0]), self.constants)
                numbers = range(1, len(labels.levels) + 1)
                return labels if step.kind == "text" else recode(labels, numbers, np.nan)
            case "addNA":
                labels = self._named(operands[0])
                return Labels(
                    np.where(labels.codes < 0, len(labels.levels), labels.codes), (*labels.levels, "NA")
                )
            case "interaction":
                return reduce(partial(_crossed, separator=setting), map(self._named, operands))
        return np.float64(self.constants[step.text][0])

    def _named(self, step: Step) -> Labels:
        """Like `labels`, with value labels in place of codes."""
        labels, names = self.labels(step), value_names(info_of(step, self.columns))
        return Labels(labels.codes, tuple(names.get(level, level) for level in labels.levels))

    def _subject(self, step: Step, values: frozenset[Any], ranges: list[tuple[float, float]]) -> Values:
        """The left side of %in% or ==, where a shared label need only be in or out as a whole."""
        if step.operation != "column" or ranges:
            return self.value(step)
        name = step.setting
        if step.kind == "text" and not isinstance(self.source(name), Labels):
            numbers, spellings = self.column(name), spellings_by_number(values)
            lost = (spellings.get(level, [level]) != [level] for level in numbers.levels)
            if (unclear := recode(numbers, lost, False)).any():
                cell = numbers.levels[numbers.codes[row := int(unclear.argmax())]]
                raise self.unclear(row, name, cell, sorted({cell, *spellings[cell]}))
        return (
            self._converted(name, values.__contains__)
            if self.columns[name].value_labels
            else self.column(name)
        )

    def _ranks(
        self, steps: tuple[Step, ...], declared: tuple[str, ...] | None = None
    ) -> tuple[list[FloatArray], list[str]]:
        """The values of text steps as places in one ordered list of their levels, and that list."""
        texts = [self.value(step) if step.kind == "text" else Labels(np.array([-1]), ()) for step in steps]
        levels = in_order({level for text in texts for level in text.levels}, declared, numerically=False)
        rank = {level: place for place, level in enumerate(levels)}
        return [recode(text, map(rank.__getitem__, text.levels), np.nan) for text in texts], levels

    def _choose(self, step: Step) -> Values:
        test, branches = self.numbers(step.operands[0]), step.operands[1:]
        if step.kind != "text":
            return np.where(np.isnan(test), np.nan, np.where(test, *map(self.value, branches)))
        (yes, no), levels = self._ranks(branches)
        ranks = np.where(test, yes, no)
        return Labels(np.where(np.isnan(ranks + test), -1, ranks).astype(np.intp), tuple(levels))

    def absent(self, step: Step) -> BoolArray:
        """The rows where a step has no value because a value in the data is missing, or outside cut()'s breaks."""
        if step.operation == "column":
            return self.gaps(step.setting)
        if step.operation == "constant":
            return np.full(self.size, step.kind != "text" and np.isnan(step.setting))
        if step.operation in ("is.na", "addNA", *SUMMARIES):
            return np.zeros(self.size, dtype=bool)
        # Which rows are used is settled before anything is learned from them.
        if step.operation == "ifelse" and not any(s.operation in LEARNED for s in step.operands[0].walk()):
            test, yes, no = step.operands
            return self.absent(test) | np.where(self.numbers(test), self.absent(yes), self.absent(no))
        absent = self.absent(step.operands[0])
        if step.operation == "cut" and not step.unlearned(self.constants):
            values = self.numbers(step.operands[0])
            absent |= (cut_labels(step, values, self.constants).codes < 0) & ~np.isnan(values)
        for operand in step.operands[1:]:
            if operand.operation != "constant":
                absent |= self.absent(operand)
        return absent

    def gaps(self, name: str) -> BoolArray:
        """The rows where a column is missing."""
        values = self.source(name)
        gaps = values.codes < 0 if isinstance(values, Labels) else np.isnan(values)
        return gaps if self.kept is None else gaps[self.kept]
