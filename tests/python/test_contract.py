"""The package keeps in step with proto/."""

import dataclasses
import gc
import os
import typing
import weakref
from pathlib import Path

import numpy as np
import pytest
from google.protobuf import descriptor_pb2

import gpulane
from gpulane._expr import steps as _steps
from gpulane._rpc.contract import choices, message
from tests.python.helpers import run_python


def files_of(path):
    described = descriptor_pb2.FileDescriptorSet.FromString(Path(path).read_bytes())
    return {file.name: file for file in described.file}


def test_the_descriptors_are_those_of_the_build():
    ours = Path(gpulane.__file__).with_name("gpulane.protoset")
    advice = "run tools/generate"
    assert files_of(ours) == files_of(os.environ["GPULANE_PROTOSET"]), advice


def test_no_field_is_a_cord():
    for name in ["Array", "Chunk", "UploadRequest", "DownloadResponse"]:
        assert not message(name).DESCRIPTOR.fields_by_name["data"].GetOptions().HasField("ctype")


def test_they_do_not_clash_with_a_program_of_its_own_stubs():
    program = """
import gpulane
from google.protobuf import descriptor_pb2, descriptor_pool
own = descriptor_pb2.FileDescriptorProto(name="gpulane/v1/array.proto", package="gpulane.v1")
own.message_type.add(name="Array")
descriptor_pool.Default().Add(own)
print(len(descriptor_pool.Default().FindMessageTypeByName("gpulane.v1.Array").fields))
"""
    assert run_python(program) == "0\n"


@pytest.mark.parametrize("name", gpulane.reports.__all__)
def test_a_report_has_the_fields_of_its_message(name):
    ours = {field.name for field in dataclasses.fields(getattr(gpulane.reports, name))}
    answers = {"DaemonStatus": "ListDevicesResponse", "JobList": "ListJobsResponse"}
    theirs = message(answers.get(name, name)).DESCRIPTOR.fields_by_name
    known_to_the_client = {"transport", "through_host"}
    assert ours - known_to_the_client == set(theirs)


@pytest.mark.parametrize(
    "enum", ["Mode", "Boundary", "Reduction", "Function", "Interpolation", "Norm", "Detrend"]
)
def test_the_annotations_list_every_choice(enum):
    own_methods = {"dot", "cast", "astype"}
    assert set(typing.get_args(getattr(_steps, enum))) == choices(enum).keys() - own_methods


def test_the_report_of_a_call(gpu, backend):
    x = np.arange(9000)
    gpu.sort(x, timeline=True)
    report = gpu.last_report
    assert (report.device.kind, report.steps[0].operation) == (backend, "sort")
    assert report.timing.bytes_in == x.nbytes
    assert report.timing.total_ms > 0
    assert {span.activity for span in report.timeline} == {"copy_in", "kernel", "copy_out"}
    with pytest.raises(dataclasses.FrozenInstanceError):
        report.request_id = ""
    gpu.sort(x)
    assert gpu.last_report.timeline == ()
    assert gpu.last_report.request_id != report.request_id


def test_the_status_of_the_daemon(gpu):
    status = gpu.status()
    assert status.server_version == gpulane.__version__
    assert status.limits.max_steps == 256
    assert status.devices[0].usage.memory_budget_bytes == 4 << 30
    assert isinstance(status.devices[0].details.peers, tuple)


def test_the_class_of_a_field_is_never_collected():
    """protobuf would crash a thread that used it meanwhile."""
    report = message("RunResponse").report
    classes = [weakref.ref(type(each)) for each in [report, report.steps.add()]]
    del report
    gc.collect()
    gc.collect()
    assert all(each() is not None for each in classes)
