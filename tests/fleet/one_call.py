"""One call, described by its facts, which either client can make: here, or by one_call.cc."""

import contextlib
import dataclasses
import math
import os
import subprocess
from dataclasses import dataclass

import numpy as np

import gpulane
from tests.harness.service import message

LANGUAGES = ["c++", "python"]


@dataclass(frozen=True)
class Call:
    """One elementwise step on float32 arrays, or what `method` does with the first of them."""

    # Each as PLACE:LENGTH,LENGTH, with spaces between them. A place is host, region or stored.
    inputs: str
    # One of run, store (run, and leave the result there), flow, describe, put, get and delete.
    method: str = "run"
    # By default square for one input, and add for two.
    function: str = ""
    # Memory for the result, written as an input is.
    out: str = ""
    transport: str = "auto"
    timeline: bool = False
    # The device of the stored inputs.
    stored_on: int = 0
    prefer: str = ""
    retry_for: float = 30
    timeout: float = 120

    @property
    def function_name(self):
        return self.function or ("add" if " " in self.inputs else "square")

    def arrays(self):
        """The inputs' elements."""
        shapes = map(_shape_of, self.inputs.split())
        return [
            np.float32((np.arange(math.prod(shape)) + position) % 251 + 1).reshape(shape)
            for position, shape in enumerate(shapes)
        ]


@dataclass(frozen=True)
class Outcome:
    code: str = "OK"
    reason: str = ""
    words: str = ""
    # These two are known only of a call that computed.
    transport: str = ""
    device: int | None = None
    # The result's handle, if it is stored.
    handle: str = ""
    # Otherwise its elements, or of a description, its shape as int64.
    data: bytes = dataclasses.field(default=b"", repr=False)


def prepared(language, call, addresses, folder):
    """Connects and puts the inputs in their places. Gives a function that makes the call."""
    address = ",".join(addresses)
    return _in_cpp(call, address, folder) if language == "c++" else _in_python(call, address)


def _shape_of(spec):
    return tuple(map(int, spec.split(":")[1].split(",")))


@contextlib.contextmanager
def _in_cpp(call, address, folder):
    number = message("Transform", function=f"FUNCTION_{call.function_name.upper()}").function
    result = folder / "result"
    named = dataclasses.asdict(call) | {"function": number, "address": address, "result": result}
    command = [os.environ["ONE_CALL"], *(f"{name}={value}" for name, value in named.items())]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def make():
        print(file=process.stdin, flush=True)
        *words, device, handle = process.stdout.readline().removesuffix("\n").split("\t")
        return Outcome(*words, int(device) if device else None, handle, result.read_bytes())

    with subprocess.Popen(command, **pipes) as process:
        assert process.stdout.readline() == "ready\n"
        yield make
    assert process.returncode == 0


@contextlib.contextmanager
def _in_python(call, address):
    def allocate(spec):
        zeros = gpu.shared_zeros if spec.startswith("region:") else np.zeros
        return zeros(_shape_of(spec), np.float32)

    def place(spec, elements):
        if spec.startswith("stored:"):
            return gpu.put(elements, device=call.stored_on)
        array = allocate(spec)
        array[...] = elements
        return array

    def make():
        try:
            return _call_in_python(gpu, call, inputs, out)
        except gpulane.Error as error:
            return Outcome(error.code, error.reason or "", str(error))

    with gpulane.connect(address, prefer=call.prefer or None, retry_for=call.retry_for) as gpu:
        inputs = list(map(place, call.inputs.split(), call.arrays()))
        out = allocate(call.out) if call.out else None
        yield make


def _call_in_python(gpu, call, inputs, out):
    def step(x, *operands):
        return gpulane.chain(x).transform(call.function_name, *operands)

    def computed(**result):
        report = gpu.last_report
        return Outcome(transport=report.transport, device=report.device.index, **result)

    options = {"transport": call.transport, "timeout": call.timeout}
    match call.method:
        case "run":
            result = gpu.run(step(*inputs), out=out, timeline=call.timeline, **options)
            return computed(data=result.tobytes())
        case "store":
            return computed(handle=gpu.put(step(*inputs), **options).detach())
        case "flow":
            blocks = gpu.flow(step, *([x] for x in inputs), timeout=call.timeout)
            return computed(data=b"".join(rows.tobytes() for rows in blocks))
        case "describe":
            (output,) = gpu.describe(step(*inputs), timeout=call.timeout).outputs
            return Outcome(data=np.int64(output.shape).tobytes())
        case "put":
            return Outcome(handle=gpu.put(inputs[0], **options).detach())
        case "get":
            return Outcome(data=inputs[0].get(**options).tobytes())
        case "delete":
            inputs[0].delete(timeout=call.timeout)
            return Outcome()
    raise ValueError(call.method)
