"""Flows through stock gRPC."""

import itertools

import numpy as np

from tests.harness.service import collect, describe, pack


def header(flowing, *steps, fixed=None, known=False, **fields):
    """Unless their length is `known`, the flowing arrays give only the type and shape of a row."""
    inputs = [
        {"name": name, "array": describe(x) | {"shape": [len(x) if known else -1, *x.shape[1:]]}}
        for name, x in flowing.items()
    ]
    inputs += [{"name": name, "array": pack(x)} for name, x in (fixed or {}).items()]
    return {"header": {"inputs": inputs, "steps": steps, **fields}}


def chunk(data, name=""):
    return {"chunk": {"name": name, "data": bytes(data)}}


def cut(name, x, sizes):
    """Chunks of these sizes in bytes, over and over."""
    data, start = x.tobytes(), 0
    for size in itertools.cycle(sizes):
        if start >= len(data):
            return
        yield chunk(data[start : start + size], name)
        start += size


def run(service, flowing, *steps, sizes=(1 << 20,), **fields):
    turns = itertools.zip_longest(*(cut(name, x, sizes) for name, x in flowing.items()))
    requests = itertools.chain(
        [header(flowing, *steps, **fields)], filter(None, itertools.chain.from_iterable(turns))
    )
    return collect(service.stream(requests, method="Flow"))


def chunkings(rng, x):
    """Row by row, at random bytes, and all at once."""
    row = x.itemsize * int(np.prod(x.shape[1:]))
    return [[row], rng.integers(1, 9 * row, 7).tolist(), [max(x.nbytes, 1)]]
