"""The daemon's messages and methods, built from descriptors.

Generated code would need protoc to install, tie the package to one version of protobuf, and clash
with stubs that a program generates for itself. After a change in proto/, run tools/generate.
"""

import functools
from collections.abc import Iterable, Iterator
from importlib import resources
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Message: TypeAlias = Any

SERVICE = "gpulane.v1.GpuLaneService"


_OPTIONS_FILE = "google/protobuf/descriptor.proto"


def read_files() -> list[Message]:
    """The contract, as FileDescriptorProtos."""
    descriptors = resources.files("gpulane").joinpath("gpulane.protoset").read_bytes()
    files = descriptor_pb2.FileDescriptorSet.FromString(descriptors).file
    return [file for file in files if file.name != _OPTIONS_FILE]


def _load() -> tuple[Any, list[Any]]:
    """The pool, and the descriptors of its files."""
    pool, files = descriptor_pool.DescriptorPool(), read_files()
    for file in files:
        # The file that the options extend is of protoc's version, which an older protobuf may not
        # take. So the pool does without both, and options are read from `read_files`.
        file.ClearField("extension")
        if _OPTIONS_FILE in file.dependency:
            file.dependency.remove(_OPTIONS_FILE)
        # The C++ back end of protobuf 4, which conda has, crashes on fields that are Cords.
        for field in (field for kind in file.message_type for field in kind.field):
            if field.options.HasField("ctype"):
                field.ClearField("options")
        pool.Add(file)
    return pool, [pool.FindFileByName(file.name) for file in files]


def _classes_of(descriptors: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    for each in descriptors:
        yield each.full_name, message_factory.GetMessageClass(each)
        yield from _classes_of(each.nested_types)


_POOL, _FILES = _load()

# protobuf holds a class only weakly, and crashes if one thread uses it while another collects it.
# So all are kept, also those that only appear as fields.
_CLASSES = dict(_classes_of(x for file in _FILES for x in file.message_types_by_name.values()))

METHODS = {
    **_POOL.FindServiceByName(SERVICE).methods_by_name,
    "Check": _POOL.FindServiceByName("grpc.health.v1.Health").methods_by_name["Check"],
}


def message_class(full_name: str) -> Any:
    return _CLASSES[full_name]


def message(name: str, /, **fields: object) -> Message:
    """A message of gpulane.v1. Fields that are None stay unset."""
    return message_class(f"gpulane.v1.{name}")(**fields)


@functools.cache
def choices(enum: str) -> dict[str, int]:
    """The numbers of an enum by their short names, such as "same" for MODE_SAME."""
    values = _POOL.FindEnumTypeByName(f"gpulane.v1.{enum}").values
    return {each.name.partition("_")[2].lower(): each.number for each in values if each.number}
