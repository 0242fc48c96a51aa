"""Protobuf's framing of a field, for messages that are put together from bytes.

Serialized messages can be joined, which merges them. So the constant parts of a request are
serialized once, and an array's elements are copied once, in place of three times.
"""

import functools
from typing import Any, TypeAlias

from gpulane._rpc.contract import message_class

# Bytes, or a view of them, whose len() is their number.
Part: TypeAlias = Any

_LENGTH_DELIMITED = 2


def varint(number: int) -> bytes:
    groups = bytearray()
    while number > 0x7F:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    groups.append(number)
    return bytes(groups)


@functools.lru_cache(maxsize=4096)
def prefix(kind: str, field: str, length: int) -> bytes:
    """What goes before the bytes of a field of the message `kind`, if they have this length."""
    number = message_class(f"gpulane.v1.{kind}").DESCRIPTOR.fields_by_name[field].number
    return varint(number << 3 | _LENGTH_DELIMITED) + varint(length)


def nested(kind: str, field: str, parts: list[Part]) -> list[Part]:
    """A message of `kind`, in which `field` has these parts."""
    return [prefix(kind, field, sum(map(len, parts))), *parts]
