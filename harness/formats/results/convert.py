"""Dataclasses to and from JSON's plain values, guided by their annotations."""

import math
from collections.abc import Callable, Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

Json = dict[str, Any]
Record = TypeVar("Record")
Reader = Callable[[Any], Any]

# As a field's metadata: its dict is spread among the other fields, and takes the keys they leave.
INLINE = {"inline": True}
WRONG_KIND, UNKNOWN = "has the wrong kind of value", "has an unknown value"


class MismatchError(ValueError):
    """A value is missing, or is not of the kind that its field declares."""

    def __init__(self, problem: str, place: str = "") -> None:
        super().__init__(f"{place.lstrip('.') or 'it'} {problem}")
        self.problem, self.place = problem, place


def to_plain(value: Any) -> Any:
    """Dicts, lists and scalars that strict JSON can hold. A number that is not finite is None."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: to_plain(item) for key, item in value.items()}
    if not is_dataclass(value):
        return value
    plain: Json = {}
    for each in fields(value):
        item = to_plain(getattr(value, each.name))
        plain |= item if each.metadata == INLINE else {each.name: item}
    return plain


def from_plain(kind: type[Record], plain: object) -> Record:
    """The reverse of `to_plain`. Absent fields take their defaults, and unknown keys are ignored.

    Raises:
        MismatchError: It names the first value that does not fit.
    """
    annotation: Any = kind
    record: Record = _reader(annotation)(plain)
    return record


@cache
def _reader(kind: Any) -> Reader:
    origin, parts = get_origin(kind), get_args(kind)
    if is_dataclass(kind):
        return _record(kind)
    if origin in (Union, UnionType):
        return _either([_reader(part) for part in parts])
    if origin is Literal:
        return _checked(parts.__contains__, problem=UNKNOWN)
    if origin is dict:
        key, item = map(_reader, parts)
        return _checked(_of(dict), lambda d: {key(k): _at(k, item, v) for k, v in d.items()})
    if origin is list:
        item = _reader(parts[0])
        return _checked(_of(list), lambda items: [_at(n, item, v) for n, v in enumerate(items)])
    if origin is tuple:
        readers = [_reader(part) for part in parts]
        return _checked(
            lambda items: type(items) is list and len(items) == len(readers),
            lambda items: tuple(read(item) for read, item in zip(readers, items, strict=True)),
        )
    if kind is float:
        return _checked(lambda value: type(value) in (int, float) and abs(value) < 1e308)
    return _checked(_of(type(None) if kind is None else kind))


def _of(kind: type) -> Callable[[object], bool]:
    return lambda value: type(value) is kind


def _checked(
    fits: Callable[[Any], bool], convert: Reader | None = None, problem: str = WRONG_KIND
) -> Reader:
    def read(value: object) -> object:
        if not fits(value):
            raise MismatchError(problem)
        return convert(value) if convert else value

    return read


def _at(key: object, read: Reader, value: object) -> object:
    try:
        return read(value)
    except MismatchError as error:
        raise MismatchError(error.problem, f".{key}{error.place}") from None


def _either(readers: list[Reader]) -> Reader:
    def read(value: object) -> object:
        errors = []
        for each in readers:
            try:
                return each(value)
            except MismatchError as error:
                errors.append(error)
        # A record whose tag does not match is not the one that was meant.
        raise min(errors, key=lambda error: error.problem == UNKNOWN)

    return read


def _record(kind: Any) -> Reader:
    readers = {name: _reader(hint) for name, hint in get_type_hints(kind).items()}
    inline = [each.name for each in fields(kind) if each.metadata == INLINE]
    needed = [f.name for f in fields(kind) if f.default is MISSING and f.default_factory is MISSING]

    def read(plain: Json) -> object:
        for name in inline:
            plain = plain | {name: {key: plain[key] for key in plain if key not in readers}}
        values = {key: _at(key, readers[key], plain[key]) for key in plain if key in readers}
        if absent := [name for name in needed if name not in values]:
            raise MismatchError("is missing", f".{absent[0]}")
        return kind(**values)

    return _checked(_of(dict), read)
