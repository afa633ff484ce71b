"""Frozen records to plain lists and dicts, and back."""

import math
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from linbayes.core.declaration import Declaration

R = TypeVar("R")


def as_plain(value: Any, leaf: Callable[[Any], Any]) -> Any:
    """Dataclasses become dicts and tuples lists. `leaf` is applied to all that is neither."""
    if isinstance(value, Declaration):
        value = {value.family: value.name} | value.settings()
    elif is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in fields(value)}
    if isinstance(value, Mapping):
        return {key: as_plain(item, leaf) for key, item in value.items()}
    return [as_plain(item, leaf) for item in value] if isinstance(value, list | tuple) else leaf(value)


def as_json(value: Any) -> Any:
    """As `--json` prints it: a number that does not exist is `None`."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else as_plain(value, as_json)


def rebuilt(kind: type[R], plain: Any) -> R:
    """A record from what `as_plain` made of it, by its annotations. What does not fit them raises an error."""
    return _rebuilt(kind, plain)


def _rebuilt(kind: Any, plain: Any) -> Any:
    if kind is Any:
        return plain
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (UnionType, Union):
        return None if plain is None and type(None) in parts else _rebuilt(parts[0], plain)
    if is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: _rebuilt(hints[name], item) for name, item in plain.items()})  # type: ignore[operator]
    if origin is tuple:
        parts = parts[:1] * len(plain) if parts[-1] is ... else parts
        return tuple(_rebuilt(part, item) for part, item in zip(parts, plain, strict=True))
    if origin in (dict, Mapping):
        return {key: _rebuilt(parts[1], item) for key, item in plain.items()}
    allowed = {float: int | float, int: int, str: str, bool: bool}.get(kind, np.ndarray)
    if not (plain in parts if origin is Literal else isinstance(plain, allowed)):
        raise TypeError(f"{kind} was expected")
    return plain
