"""Turns messages into the frozen dataclasses of `gpulane.reports`."""

import dataclasses
from typing import Any, TypeVar, get_args, get_origin

from gpulane._rpc.arrays import Dtype, decode_dtype
from gpulane._rpc.contract import Message

Record = TypeVar("Record")


def record_from(kind: type[Record], message: Message, **given: object) -> Record:
    """Each field that is not `given` comes from the message's field of that name."""
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        if field.name in given:
            continue
        value = getattr(message, field.name)
        enum = message.DESCRIPTOR.fields_by_name[field.name].enum_type
        given[field.name] = _convert(field.type, value) if enum is None else _from_enum(enum, value)
    return kind(**given)


def _convert(kind: Any, value: Any) -> object:
    if get_origin(kind) is tuple:
        return tuple(_convert(get_args(kind)[0], each) for each in value)
    return record_from(kind, value) if dataclasses.is_dataclass(kind) else value  # type: ignore[arg-type]


def _from_enum(enum: Any, number: int) -> Dtype | str:
    if enum.name == "Dtype":
        return decode_dtype(number)
    # A newer daemon may send a number that has no name here.
    known = enum.values_by_number.get(number)
    return str(known.name.partition("_")[2].lower() if known else number)
