"""Columns that sort the rows into any number of groups: absorbed factors, group effects and clusters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from linbayes.core.arrays import FloatArray, IntArray
from linbayes.design.batch_view import BatchView
from linbayes.design.binding import Schema, info_of
from linbayes.design.labels import in_order, number_name, readings_of, recode, value_names
from linbayes.design.steps import Step
from linbayes.language.tree import EXACT_INTEGERS
from linbayes.tables.batch import ColumnInfo, Labels

# Collating more names than this would take longer than the fit, so they stay in the order of reading.
_MOST_COLLATED = 20_000


class BatchGroups(NamedTuple):
    """The groups of one batch, laid out like `Grouping.keys` and `Grouping.texts`."""

    keys: FloatArray
    texts: tuple[tuple[str, ...], ...]


@dataclass(frozen=True, eq=False)
class Grouping:
    """A group for each combination of the values of `steps` that occurs in the fitted rows."""

    name: str
    steps: tuple[Step, ...]
    infos: tuple[ColumnInfo, ...]
    keys: FloatArray
    """Each group's values, of shape (step, group). For text, a value is a place in `texts`."""
    texts: tuple[tuple[str, ...], ...]

    @classmethod
    def empty(cls, name: str, steps: tuple[Step, ...], columns: Schema) -> "Grouping":
        """A grouping that has seen no rows."""
        infos = tuple(info_of(step, columns) for step in steps)
        return cls(name, steps, infos, np.empty((len(steps), 0)), ((),) * len(steps))

    @property
    def size(self) -> int:
        """The number of groups."""
        return self.keys.shape[1]

    @property
    def columns(self) -> list[str]:
        """The columns of the data that it reads."""
        return [name for step in self.steps for name in step.columns()]

    def labels_in(self, view: BatchView, most: int) -> list[str]:
        """The names of the first few groups in some rows, fitted or not."""
        return replace(self, **self.groups_in(view)._asdict()).labels(slice(most))

    def labels(self, codes: IntArray | Sequence[int] | slice = slice(None)) -> list[str]:
        """The names of some groups, such as "Ohio" or "Ohio:2004"."""
        parts = []
        for values, texts, info in zip(self.keys[:, codes].tolist(), self.texts, self.infos, strict=True):
            names = [texts[int(v)] if info.kind == "text" else number_name(v, info.kind) for v in values]
            labels = value_names(info)
            is_clear = len(set(labels.values())) == len(labels)
            parts.append([labels.get(name, name) for name in names] if is_clear else names)
        return list(map(":".join, zip(*parts, strict=True)))

    def codes(self, view: BatchView) -> IntArray:
        """Each row's group, or -1 if that is new or missing, or if the rows lack its column."""
        if not all(map(view.has, self.columns)):
            return np.full(view.size, -1)
        return self._index([self._values(view, place) for place in range(len(self.steps))])

    def _values(self, view: BatchView, place: int) -> FloatArray:
        """Each row's key for one step, or NaN if it has none."""
        step, info = self.steps[place], self.infos[place]
        if info.kind == "text":
            labels = self._texts_in(view, place)
            return self._vocabularies[place].places(labels.levels)[labels.codes]
        cells = view.as_read(step.setting) if step.operation == "column" else view.value(step)
        if not isinstance(cells, Labels):
            return cells
        readings = [readings_of(level, info) for level in cells.levels]
        if max(map(len, readings), default=0) > 1:
            view.column(step.setting)  # It refuses a label that several codes share.
        return recode(cells, (codes[0] if codes else np.nan for codes in readings), np.nan)

    def _texts_in(self, view: BatchView, place: int) -> Labels:
        step = self.steps[place]
        return view.labels(step) if self.infos[place].value_labels else view.matched(step, self.texts[place])

    def groups_in(self, view: BatchView) -> BatchGroups:
        """The groups that occur in complete rows, fitted or not."""
        columns, texts = [], []
        for place, step in enumerate(self.steps):
            labels = self._texts_in(view, place) if step.kind == "text" else None
            texts.append(labels.levels if labels else ())
            columns.append(labels.codes if labels else view.finite(step))
        keys = _distinct_keys(columns)
        for step, values, column in zip(self.steps, keys, columns, strict=True):
            if np.abs(values).max(initial=0) >= EXACT_INTEGERS:
                view.require_exact(step.title, column)
        return BatchGroups(keys, tuple(texts))

    @cached_property
    def _index(self) -> "_KeyIndex":
        return _KeyIndex(self.keys)

    @cached_property
    def _vocabularies(self) -> list["_Vocabulary"]:
        return list(map(_Vocabulary, self.texts))

    def __reduce__(self) -> tuple[Any, ...]:
        """The look-up tables are quicker made again than sent."""
        return Grouping, (self.name, self.steps, self.infos, self.keys, self.texts)


class GroupCollector:
    """Gathers the groups of many batches, in memory that grows with the groups alone."""

    def __init__(self, known: Grouping) -> None:
        self.known = known
        self._vocabularies = list(map(_Vocabulary, known.texts))
        self._keys = [known.keys[:, :0]]

    def add(self, seen: BatchGroups) -> None:
        """Take in one batch."""
        for values, texts, vocabulary in zip(seen.keys, seen.texts, self._vocabularies, strict=True):
            if texts:
                values[:] = vocabulary.places(texts, grow=True)[values.astype(np.intp)]
        self._keys.append(seen.keys)
        if sum(keys.size for keys in self._keys) > 4 * self._keys[0].size + 1_000_000:
            self._keys = [_distinct_keys(np.hstack(self._keys))]

    def grouping(self) -> Grouping:
        """The known groups with their codes unchanged, and then the new ones in order."""
        known, keys, texts = self.known, _distinct_keys(np.hstack(self._keys)), []
        for values, old, vocabulary, info in zip(
            keys, known.texts, self._vocabularies, known.infos, strict=True
        ):
            if info.kind == "text":
                names, used = vocabulary.texts, _distinct(values).astype(np.intp)
                new = used[used >= len(old)]
                if len(new) <= _MOST_COLLATED:
                    ordered = in_order([names[place] for place in new], info.level_order)
                    new = np.array([vocabulary.known[name] for name in ordered], np.intp)
                places = np.arange(len(names))
                places[new] = len(old) + np.arange(len(new))
                values[:] = places[values.astype(np.intp)]
                old += (
                    names
                    if len(new) == len(names) > _MOST_COLLATED
                    else tuple(names[i] for i in new.tolist())
                )
            texts.append(old)
        if any(texts):
            keys = _distinct_keys(keys)
        if known.size:
            keys = np.hstack([known.keys, keys[:, known._index(keys) < 0]])
        return replace(known, keys=keys, texts=tuple(texts))


class _Vocabulary:
    """Texts by their places. The parts of one frame share their levels, which are looked up only once."""

    def __init__(self, texts: tuple[str, ...]) -> None:
        self._first = texts
        self._last = texts, np.append(np.arange(len(texts)), np.nan)

    @cached_property
    def known(self) -> Mapping[str, int]:
        return dict(zip(self._first, count()))

    @property
    def texts(self) -> tuple[str, ...]:
        return tuple(self.known)

    def places(self, levels: tuple[str, ...], grow: bool = False) -> FloatArray:
        """The place of each level, or NaN, and a last NaN for the code -1."""
        asked, places = self._last
        if asked is not levels:
            if grow and not self.known:
                self.known = dict(zip(dict.fromkeys(levels), count()))
                asked, places = self.texts, np.append(np.arange(len(self.known)), np.nan)
            if asked != levels:
                known: Any = self.known
                found = [known.setdefault(t, len(known)) for t in levels] if grow else map(known.get, levels)
                places = np.array([*found, None], float)
            self._last = levels, places
        return places


class _Index:
    """Finds numbers among distinct ones: by a table if they are whole and close together, and else by hashing."""

    def __init__(self, known: FloatArray) -> None:
        self.size = len(known)
        if dense := _as_dense(known):
            self.low, places = dense
            self.table = np.full(places.max(initial=0) + 3, -1, np.int32)
            self.table[places + 1] = np.arange(len(known))
            self.hashed = None
        else:
            import pandas as pd

            self.hashed = pd.Index(known)
            # Its table is made on first use, which threads must not share.
            self.hashed.get_indexer(known[:1])

    def __call__(self, values: FloatArray) -> IntArray:
        if self.hashed is not None:
            return self.hashed.get_indexer(values)
        shifted = values - (self.low - 1)
        with np.errstate(invalid="ignore"):
            places = shifted.astype(np.intp)
        places[places != shifted] = 0
        return self.table.take(places, mode="clip").astype(np.intp)


class _KeyIndex:
    """Finds combinations of values, by coding the first two, then that code with the third, and so on."""

    def __init__(self, keys: FloatArray) -> None:
        self.first = _Index(keys[0] if len(keys) == 1 else _distinct(keys[0]))
        self.rest: list[tuple[_Index, _Index]] = []
        for place, values in enumerate(keys[1:], 2):
            index = _Index(_distinct(values))
            pairs = self(keys[: place - 1]) * float(index.size) + index(values)
            self.rest.append((index, _Index(pairs if place == len(keys) else _distinct(pairs))))

    def __call__(self, columns: Sequence[FloatArray] | FloatArray) -> IntArray:
        codes = self.first(columns[0])
        for values, (index, pairs) in zip(columns[1:], self.rest, strict=True):
            more = index(values)
            codes = pairs(np.where((codes < 0) | (more < 0), -1.0, codes * float(index.size) + more))
        return codes


def _as_dense(values: np.ndarray) -> tuple[float, IntArray] | None:
    """The lowest value and each one's distance from it, if they are whole numbers that suit a table."""
    if not len(values):
        return 0.0, np.zeros(0, np.intp)
    low = float(values.min())
    if not low.is_integer() or values.max() - low > 16 * len(values) + 100_000:
        return None
    shifted = values - low
    places = shifted.astype(np.intp)
    return (low, places) if (places == shifted).all() else None


def _distinct(values: np.ndarray) -> FloatArray:
    if not (dense := _as_dense(values)):
        return np.unique(values) + 0.0
    seen = np.zeros(dense[1].max(initial=0) + 1, bool)
    seen[dense[1]] = True
    return np.add(np.flatnonzero(seen), dense[0])


def _distinct_keys(columns: Sequence[np.ndarray] | FloatArray) -> FloatArray:
    """The combinations that occur, in order, of shape (column, combination)."""
    keys = _distinct(columns[0])[None]
    codes = _Index(keys[0])(columns[0]) if len(columns) > 1 else columns[0]
    for values in columns[1:]:
        levels = _distinct(values)
        pairs = codes * float(len(levels)) + _Index(levels)(values)
        found = _distinct(pairs)
        codes = _Index(found)(pairs)
        earlier, last = np.divmod(found.astype(np.int64), max(len(levels), 1))
        keys = np.vstack([keys[:, earlier], levels[last]])
    return keys
