"""The size of a Parquet file's row groups, which Polars does not tell.

The footer is a `FileMetaData` of parquet.thrift in Thrift's compact protocol. Its field 4 lists the row groups,
and field 3 of a group is its number of rows.
"""

from collections.abc import Iterator

from linbayes.tables.contents import Contents

_TRUE, _FALSE, _BYTE, _DOUBLE, _BINARY, _LIST, _SET, _STRUCT = 1, 2, 3, 7, 8, 9, 10, 12
_INTEGERS = (4, 5, 6)


def first_group_rows(contents: Contents) -> int | None:
    """Writers give all groups but the last much the same size. Only speed depends on the answer."""
    end = contents.size - 8
    length = int.from_bytes(contents.read(max(0, end), end + 4), "little")
    if not 0 < length < end:
        return None
    footer = _Thrift(contents.read(end - length, min(end, end - length + (4 << 20))))
    try:
        if footer.find(4) and footer.list_start()[0] and footer.find(3):
            return footer.varint() >> 1
    except (IndexError, RecursionError, ValueError):
        pass
    return None


class _Thrift:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def find(self, wanted: int) -> bool:
        """Move to the value of one field of the struct that starts here."""
        for number, kind in self._fields():
            if number == wanted:
                return True
            self._skip(kind)
        return False

    def varint(self) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self._byte()
            value |= (byte & 127) << shift
            if byte < 128:
                return value
        raise ValueError("an integer is too long")

    def list_start(self) -> tuple[int, int]:
        size, kind = divmod(self._byte(), 16)
        return self.varint() if size == 15 else size, kind

    def _byte(self) -> int:
        self._at += 1
        return self._data[self._at - 1]

    def _fields(self) -> Iterator[tuple[int, int]]:
        number = 0
        while header := self._byte():
            step, kind = divmod(header, 16)
            number = number + step if step else self.varint() >> 1
            yield number, kind

    def _skip(self, kind: int) -> None:
        if kind in _INTEGERS:
            self.varint()
        elif kind in (_BYTE, _DOUBLE, _BINARY):
            size = self.varint() if kind == _BINARY else 8 if kind == _DOUBLE else 1
            self._at += size - 1
            self._byte()
        elif kind in (_LIST, _SET):
            size, item = self.list_start()
            for _ in range(size):
                self._skip(_BYTE if item in (_TRUE, _FALSE) else item)
        elif kind == _STRUCT:
            for _, field in self._fields():
                self._skip(field)
        elif kind not in (_TRUE, _FALSE):
            raise ValueError("a type that Parquet does not use")
