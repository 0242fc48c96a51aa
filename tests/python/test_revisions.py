"""The revision that a message needs follows from the marks in its descriptors."""

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

import gpulane
from gpulane._rpc.contract import message, read_files
from gpulane._rpc.revisions import CONTRACT, Revisions
from tests.harness.contract import REVISIONS, mark

FILE = """
name: "own.proto" package: "own" syntax: "proto3"
enum_type {
  name: "Color"
  value { name: "COLOR_NONE" number: 0 }
  value { name: "COLOR_RED" number: 1 }
  value { name: "COLOR_TEAL" number: 2 }
  value { name: "COLOR_GREY" number: 3 }
}
message_type {
  name: "Tree"
  field { name: "children" number: 1 label: LABEL_REPEATED type_name: ".own.Tree" }
  field { name: "leaf" number: 2 type_name: ".own.Tree.Leaf" }
  field { name: "label" number: 3 type: TYPE_STRING }
  field { name: "fruit" number: 4 type_name: ".own.Tree.Leaf" }
  nested_type {
    name: "Leaf"
    field { name: "color" number: 1 type_name: ".own.Color" }
    field { name: "spots" number: 2 label: LABEL_REPEATED type_name: ".own.Color" }
    field { name: "width" number: 3 type: TYPE_INT32 }
    field { name: "age" number: 4 type: TYPE_INT32 oneof_index: 0 }
    oneof_decl { name: "life" }
  }
}
"""


@pytest.fixture(scope="module")
def needed_by():
    file = text_format.Parse(FILE, descriptor_pb2.FileDescriptorProto())
    (tree,), (color,) = file.message_type, file.enum_type
    mark(color.value[2], 2)
    mark(color.value[3], 300)
    mark(tree.field[3], 5)
    mark(tree.nested_type[0].field[2], 3)
    mark(tree.nested_type[0].field[3], 4)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    kind = message_factory.GetMessageClass(pool.FindMessageTypeByName("own.Tree"))
    revisions = Revisions([*read_files(), file])
    return lambda fields: revisions.needed_by(kind(**fields))


@pytest.mark.parametrize(
    ("fields", "revision", "name"),
    [
        ({}, 1, ""),
        ({"label": "oak", "leaf": {"color": "COLOR_RED", "spots": ["COLOR_RED"]}}, 1, ""),
        ({"leaf": {"color": "COLOR_TEAL"}}, 2, "COLOR_TEAL"),
        ({"leaf": {"spots": ["COLOR_RED", "COLOR_TEAL"]}}, 2, "COLOR_TEAL"),
        ({"leaf": {"width": 7, "color": "COLOR_TEAL"}}, 3, "Leaf.width"),
        # A default is not sent, unless the field tells whether it is set.
        ({"leaf": {"width": 0}}, 1, ""),
        ({"leaf": {"age": 0}}, 4, "Leaf.age"),
        ({"fruit": {}}, 5, "Tree.fruit"),
        ({"fruit": {"color": "COLOR_GREY"}}, 300, "COLOR_GREY"),
        ({"children": [{}, {"children": [{"leaf": {"width": 1}}]}, {}]}, 3, "Leaf.width"),
    ],
)
def test_the_highest_mark_counts_wherever_it_is(needed_by, fields, revision, name):
    assert needed_by(fields) == (revision, name)


@pytest.mark.parametrize("name", REVISIONS)
def test_each_function_of_the_contract(name):
    steps = [{"copy": {}}, {"transform": {"function": f"FUNCTION_{name.upper()}"}}]
    assert CONTRACT.needed_by(message("RunRequest", steps=steps)).revision == REVISIONS[name]


def test_reports_tell_the_revision(gpu, daemon):
    revision = daemon.service.call("ListDevices").revision
    assert gpu.status().revision == revision >= 2
    for call in [gpu.sort, gpu.put, lambda x: list(gpu.flow(abs, [x]))]:
        call([1])
        assert gpu.last_report.revision == revision


def test_a_report_can_be_made_without_one(gpu):
    gpu.sort([1])
    for record in [gpu.last_report, gpu.status()]:
        fields = {name: value for name, value in vars(record).items() if name != "revision"}
        assert type(record)(**fields).revision == 1


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda gpu: gpu.attach("0" * 32), "unknown-handle"),
        (lambda gpu: list(gpu.flow(gpulane.Chain.sort, [[1]])), "cannot-flow"),
        (lambda gpu: gpu.sort([1], axis=3), None),
    ],
)
def test_an_error_of_any_status_has_its_reason(gpu, call, reason):
    with pytest.raises(gpulane.Error) as caught:
        call(gpu)
    assert caught.value.reason == reason
