"""Parses a message that carries an array's elements, which protobuf would copy twice."""

from collections.abc import Sequence
from typing import Any

_LENGTH_DELIMITED = 2


def split(kind: Any, path: Sequence[str], data: bytes) -> tuple[Any, memoryview]:
    """A message of the class `kind`, and a view of its field of bytes at the end of `path`."""
    message = kind()
    return message, _merge(message, path, memoryview(data))


def _merge(message: Any, path: Sequence[str], data: memoryview) -> memoryview:
    name, *below = path
    number, at = message.DESCRIPTOR.fields_by_name[name].number, 0
    while at < len(data) and data[at] & 7 == _LENGTH_DELIMITED:
        tag, start = _varint_at(data, at)
        length, start = _varint_at(data, start)
        # Protobuf writes it last, though it need not.
        if tag >> 3 == number and start + length == len(data):
            message.MergeFromString(bytes(data[:at]))
            if not below:
                return data[start:]
            getattr(message, name).SetInParent()
            return _merge(getattr(message, name), below, data[start:])
        at = start + length
    message.MergeFromString(bytes(data))
    for each in path:
        message = getattr(message, each)
    return memoryview(message)


def _varint_at(data: memoryview, start: int) -> tuple[int, int]:
    """The number, and where it ends."""
    number = 0
    for count, group in enumerate(data[start : start + 10]):
        number |= (group & 0x7F) << 7 * count
        if group <= 0x7F:
            return number, start + count + 1
    raise ValueError("a varint has no end")
