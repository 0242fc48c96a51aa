"""Stored arrays and shared regions, through stock gRPC and the standard library."""

import mmap
import os
import socket

import numpy as np

from tests.harness.service import MESSAGES, SERVICE, Reply, describe, message, unpack

CHUNK = 2 << 20


def create(service, array, **fields):
    return service.call("CreateArray", **describe(array), **fields).array.handle


def upload_call(service):
    return service.default_channel.stream_unary(
        f"{SERVICE}/Upload",
        lambda fields: message("UploadRequest", **fields).SerializeToString(),
        MESSAGES["gpulane.v1.UploadResponse"].FromString,
    )


def upload(service, handle, data, offset=0, length=None, chunk=CHUNK):
    length = len(data) if length is None else length
    first = {"range": {"handle": handle, "offset": offset, "length": length}}
    rest = [{"data": data[at : at + chunk]} for at in range(0, len(data), chunk)]
    return upload_call(service)(iter([first, *rest]), timeout=60)


def put(service, array, **fields):
    handle = create(service, array, **fields)
    upload(service, handle, array.tobytes())
    return handle


def download(service, handle, offset=0, length=None, **fields):
    """The stream of responses."""
    return service.default_channel.unary_stream(
        f"{SERVICE}/Download",
        lambda fields: message("DownloadRequest", **fields).SerializeToString(),
        MESSAGES["gpulane.v1.DownloadResponse"].FromString,
    )({"range": {"handle": handle, "offset": offset, "length": length}, **fields}, timeout=60)


def get(service, handle):
    responses = list(download(service, handle))
    return unpack(responses[0].array, b"".join(each.data for each in responses))


def delete(service, *handles):
    for handle in handles:
        service.call("DeleteArray", handle=handle)


def show_ticket(offer, ticket=None, most=512):
    """Gives the connection, and what the daemon answered: some bytes and some descriptors."""
    connection = socket.socket(socket.AF_UNIX)
    connection.connect("\0" + offer.socket)
    connection.sendall((ticket or offer.ticket).encode())
    return connection, *socket.recv_fds(connection, most, 1)[:2]


class Region:
    def __init__(self, service, size):
        self.offer = service.call("OpenRegion", bytes=size)
        self.connection, said, (self.descriptor,) = show_ticket(self.offer)
        assert said == b"\0"
        self.bytes = np.frombuffer(mmap.mmap(self.descriptor, size), np.uint8)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()
        os.close(self.descriptor)

    def span(self, offset, length):
        return {"region": self.offer.region, "offset": offset, "length": length}

    def place(self, array, offset=0):
        """Copies an array in, and gives its Array message."""
        self.bytes[offset : offset + array.nbytes] = np.frombuffer(array.tobytes(), np.uint8)
        return describe(array) | {"region": self.span(offset, array.nbytes)}

    def read(self, array):
        span = array.region
        assert span.region == self.offer.region
        return unpack(array, self.bytes[span.offset : span.offset + span.length].tobytes())


def run_stored(service, inputs, *steps, **fields):
    """As Service.run, with every input and output a stored array."""
    handles = {name: put(service, array) for name, array in inputs.items()}
    named = [{"name": name, "array": {"handle": handle}} for name, handle in handles.items()]
    try:
        response = service.call("Run", inputs=named, steps=steps, options={"store": {}}, **fields)
    finally:
        delete(service, *handles.values())
    outputs = {each.name: get(service, each.array.handle) for each in response.outputs}
    delete(service, *(each.array.handle for each in response.outputs))
    return Reply(outputs, response.report)


def run_shared(service, inputs, *steps, room=4 << 20, **fields):
    """As Service.run, with every input and output in a region, and the inputs at odd offsets."""
    offsets = np.cumsum([room + 1, *(array.nbytes for array in inputs.values())]).tolist()
    with Region(service, offsets[-1]) as region:
        named = [
            {"name": name, "array": region.place(array, offset)}
            for (name, array), offset in zip(inputs.items(), offsets, strict=False)
        ]
        options = {"output_region": region.span(0, room)}
        response = service.call("Run", inputs=named, steps=steps, options=options, **fields)
        return Reply(
            {each.name: region.read(each.array) for each in response.outputs}, response.report
        )
