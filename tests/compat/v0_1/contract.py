"""The wire contract of 0.1, as a program with its own generated code has it."""

from pathlib import Path

import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor import FieldDescriptor

from tests.compat.v0_1.programs import TIMEOUT

SERVICE = "gpulane.v1.GpuLaneService"
HEALTH = "grpc.health.v1.Health"

FILES = descriptor_pb2.FileDescriptorSet.FromString(
    Path(__file__).with_name("contract.protoset").read_bytes()
)
POOL = descriptor_pool.DescriptorPool()
for each in FILES.file:
    POOL.Add(each)


def values_of(enum):
    """The names of an enum's values, in lower case and without the prefix, but for the zero."""
    values = POOL.FindEnumTypeByName(f"gpulane.v1.{enum}").values
    return [value.name.partition("_")[2].lower() for value in values if value.number != 0]


def fields_of(message):
    return next(m.field for file in FILES.file for m in file.message_type if m.name == message)


def check_fields(record, message, but=()):
    """Checks that a JSON object or a Python report has the message's fields, in their types."""
    in_json = isinstance(record, dict)
    plain = {
        FieldDescriptor.TYPE_BOOL: bool,
        FieldDescriptor.TYPE_DOUBLE: (int, float) if in_json else float,
        FieldDescriptor.TYPE_ENUM: str,
        FieldDescriptor.TYPE_INT32: int,
        FieldDescriptor.TYPE_INT64: int,
        FieldDescriptor.TYPE_STRING: str,
    }
    for field in fields_of(message):
        if field.name in but:
            continue
        value = record[field.name] if in_json else getattr(record, field.name)
        repeated = field.label == field.LABEL_REPEATED
        assert not repeated or isinstance(value, list if in_json else tuple), field.name
        for item in value if repeated else [value]:
            if field.type == field.TYPE_MESSAGE:
                check_fields(item, field.type_name.rpartition(".")[2])
            else:
                assert isinstance(item, plain[field.type]), field.name


def open_channel(address):
    return grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])


class Stub:
    """Has a service's RPCs as methods. They take a request's fields, or a stream of such dicts."""

    def __init__(self, channel, service=SERVICE, metadata=()):
        self.channel, self.service, self.metadata = channel, service, metadata

    def __getattr__(self, name):
        method = POOL.FindMethodByName(f"{self.service}.{name}")
        request = message_factory.GetMessageClass(method.input_type)
        response = message_factory.GetMessageClass(method.output_type)
        streams = method.client_streaming, method.server_streaming
        kind = "_".join("stream" if each else "unary" for each in streams)
        rpc = getattr(self.channel, kind)(
            f"/{self.service}/{name}", request.SerializeToString, response.FromString
        )

        def call(messages=(), /, **fields):
            sent = (request(**each) for each in messages) if streams[0] else request(**fields)
            return rpc(sent, timeout=TIMEOUT, metadata=self.metadata)

        return call
