"""Turns messages into the frozen dataclasses of `gpulane.reports`."""

import dataclasses
from typing import Any, TypeVar, get_args, get_origin

from gpulane._rpc.arrays import Dtype, decode_dtype
from gpulane._rpc.contract import Message

Record = TypeVar("Record")


def record_from(kind: type[Record], message: Message, **given: object) -> Record:
    """Each field that is not `given` comes from the message's field of that name, or is None."""
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        if field.name in given:
            continue
        value, described = (
            getattr(message, field.name),
            message.DESCRIPTOR.fields_by_name[field.name],
        )
        if described.containing_oneof and not message.HasField(field.name):
            given[field.name] = None
        elif described.enum_type is None:
            given[field.name] = _convert(field.type, value)
        else:
            given[field.name] = _from_enum(described.enum_type, value)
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
    words_of_prefix = sum(map(str.isupper, enum.name))
    return str(known.name.split("_", words_of_prefix)[-1].lower() if known else number)
