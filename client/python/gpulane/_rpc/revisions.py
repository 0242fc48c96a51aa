"""Which revision of the contract a daemon needs, to understand all of a message.

A daemon of revision 1 ignores the fields that it does not know, and would compute something else
than was asked for. The contract marks what came later with the options `field_revision` and
`value_revision`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from google.protobuf import empty_pb2, unknown_fields

from gpulane._rpc.contract import Message, read_files


class Requirement(NamedTuple):
    revision: int
    # The RPC, field or value that needs it.
    name: str


ANY_REVISION = Requirement(1, "")


class _Field(NamedTuple):
    own: Requirement
    repeated: bool
    # The full name of its message or enum, if it has one.
    type_name: str


class Revisions:
    """The marks in some FileDescriptorProtos, among which is the one that defines the options."""

    def __init__(self, files: Sequence[Message]) -> None:
        numbers = {each.name: each.number for file in files for each in file.extension}
        # Only what is marked, or can hold something that is. So a walk skips all else.
        self._values: dict[str, dict[int, Requirement]] = {}
        self._fields: dict[str, dict[str, _Field]] = {}

        unmarked: dict[tuple[str, str], _Field] = {}
        scopes = [each for file in files for each in _scopes(file.package, file, file.message_type)]
        for scope, declared in scopes:
            for enum in declared.enum_type:
                for value in enum.value:
                    if (revision := _mark(value, numbers["value_revision"])) > 1:
                        marked = self._values.setdefault(f"{scope}.{enum.name}", {})
                        marked[value.number] = Requirement(revision, value.name)
            # A file has no fields of its own.
            for field in getattr(declared, "field", ()):
                revision = _mark(field, numbers["field_revision"])
                own = Requirement(revision, f"{declared.name}.{field.name}")
                repeated = field.label == field.LABEL_REPEATED
                unmarked[scope, field.name] = _Field(own, repeated, field.type_name.lstrip("."))

        while found := [key for key, field in unmarked.items() if self._matters(field)]:
            for scope, name in found:
                self._fields.setdefault(scope, {})[name] = unmarked.pop((scope, name))

    def needed_by(self, message: Message) -> Requirement:
        """The highest that anything in it needs, and of several that need it, the first."""
        return highest(*self._walk(message))

    def _matters(self, field: _Field) -> bool:
        holds_marks = field.type_name in self._values or field.type_name in self._fields
        return holds_marks or field.own.revision > 1

    def _walk(self, message: Message) -> Iterator[Requirement]:
        fields = self._fields.get(message.DESCRIPTOR.full_name, {})
        for descriptor, content in message.ListFields() if fields else ():
            if (field := fields.get(descriptor.name)) is None:
                continue
            yield field.own
            for each in content if field.repeated else [content]:
                if field.type_name in self._values:
                    yield self._values[field.type_name].get(each, ANY_REVISION)
                elif field.type_name in self._fields:
                    yield from self._walk(each)


def highest(*requirements: Requirement) -> Requirement:
    return max((ANY_REVISION, *requirements), key=lambda each: each.revision)


def revision_of(reply: Message) -> int:
    """That of the daemon which sent a Report or a ListDevicesResponse. Revision 1 sends 0."""
    return max(int(reply.revision), 1)


def _scopes(
    name: str, declared: Message, messages: Sequence[Message]
) -> Iterator[tuple[str, Message]]:
    """A file or a message, and all the messages within it, each with its full name."""
    yield name, declared
    for each in messages:
        yield from _scopes(f"{name}.{each.name}", each, each.nested_type)


def _mark(declared: Message, option: int) -> int:
    """It is read as an unknown field, which needs no extension to be registered in any pool."""
    if not declared.HasField("options"):
        return 1
    options = unknown_fields.UnknownFieldSet(
        empty_pb2.Empty.FromString(declared.options.SerializeToString())
    )
    return next((int(each.data) for each in options if each.field_number == option), 1)


CONTRACT = Revisions(read_files())
