"""Parses a message that carries an array's elements, which protobuf would copy twice."""

from collections.abc import Sequence
from typing import Any

_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def split(kind: Any, path: Sequence[str], data: bytes) -> tuple[Any, list[memoryview]]:
    """A message of the class `kind`, less the field of bytes at the end of `path`.

    With it comes a view of that field for each message within it that could have one.
    """
    message = kind()
    return message, _merge(message, path, memoryview(data))


def _merge(message: Any, path: Sequence[str], data: memoryview) -> list[memoryview]:
    name, *below = path
    wanted = message.DESCRIPTOR.fields_by_name[name].number << 3 | _LENGTH_DELIMITED
    views = [] if below else [data[:0]]
    merged = at = 0
    while at < len(data):
        tag, start, end = _field_at(data, at)
        if tag == wanted:
            message.MergeFromString(bytes(data[merged:at]))
            merged = end
            if below:
                inner = getattr(message, name)
                inner = inner.add() if hasattr(inner, "add") else inner
                inner.SetInParent()
                views += _merge(inner, below, data[start:end])
            else:
                views = [data[start:end]]
        at = end
    message.MergeFromString(bytes(data[merged:]))
    return views


def _field_at(data: memoryview, at: int) -> tuple[int, int, int]:
    """The tag of a field, and where its value starts and ends."""
    tag, start = _varint_at(data, at)
    if tag & 7 == _LENGTH_DELIMITED:
        length, start = _varint_at(data, start)
    elif tag & 7 == _VARINT:
        length = _varint_at(data, start)[1] - start
    else:
        length = _FIXED_BYTES[tag & 7]
    if start + length > len(data):
        raise ValueError("a field is cut short")
    return tag, start, start + length


def _varint_at(data: memoryview, start: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = 0
    for count, group in enumerate(data[start : start + 10]):
        number |= (group & 0x7F) << 7 * count
        if group <= 0x7F:
            return number, start + count + 1
    raise ValueError("a varint has no end")
