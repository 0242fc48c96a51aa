"""The contract marks what its last release lacks, so that no client sends it to an old daemon."""

import os
import re
from pathlib import Path

import pytest
from google.protobuf import descriptor_pb2

from tests.harness.contract import REASONS, mark, revision_in

SERVICE_PROTO = Path("proto/gpulane/v1/service.proto").read_text()


class Contract:
    """The messages, enums and RPCs of a descriptor set, by name."""

    def __init__(self, path):
        self.messages, self.enums, self.methods = {}, {}, {}
        for file in descriptor_pb2.FileDescriptorSet.FromString(Path(path).read_bytes()).file:
            if file.package == "gpulane.v1":
                self._add(".gpulane.v1", file.message_type, file.enum_type)
                self.methods |= {rpc.name: rpc for each in file.service for rpc in each.method}

    def _add(self, scope, messages, enums):
        self.enums |= {f"{scope}.{each.name}": each for each in enums}
        for each in messages:
            self.messages[f"{scope}.{each.name}"] = each
            self._add(f"{scope}.{each.name}", each.nested_type, each.enum_type)

    def members(self, kind):
        """The fields of a message or the values of an enum, by number."""
        members = self.messages[kind].field if kind in self.messages else self.enums[kind].value
        return {each.number: each for each in members}

    def in_requests(self):
        """The names of the messages and enums that a request can hold."""
        found, pending = set(), [rpc.input_type for rpc in self.methods.values()]
        while pending:
            kind = pending.pop()
            if kind in self.messages and kind not in found:
                pending += [field.type_name for field in self.messages[kind].field]
            found.add(kind)
        return found - {""}

    def revision(self):
        """The highest that it marks."""
        kinds = [*self.messages, *self.enums]
        return max(revision_in(each.options) for k in kinds for each in self.members(k).values())


def wrongly_marked(current, released):
    """A new type needs no marks, since only a marked field or a new RPC leads to it."""
    last, wrong = released.revision(), set()
    for kind in released.in_requests():
        old = released.members(kind)
        for number, member in current.members(kind).items():
            revision = revision_in(member.options)
            if revision != revision_in(old[number].options) if number in old else revision <= last:
                wrong.add(f"{kind.removeprefix('.gpulane.v1.')}.{member.name}")
    return wrong


@pytest.fixture
def current():
    return Contract(os.environ["GPULANE_PROTOSET"])


@pytest.fixture
def released():
    return Contract("proto/released.binpb")


def test_what_is_new_in_requests_has_a_later_revision_and_the_rest_keeps_its_own(current, released):
    assert wrongly_marked(current, released) == set()


def test_a_missing_or_changed_mark_would_be_found(current, released):
    sort, later = current.messages[".gpulane.v1.Sort"], released.revision() + 1
    sort.field.add(name="forgotten", number=900)
    mark(sort.field.add(name="marked", number=901), later)
    mark(sort.field[0], later)
    current.enums[".gpulane.v1.Dtype"].value.add(name="DTYPE_FORGOTTEN", number=900)
    current.messages[".gpulane.v1.Report"].field.add(name="in_a_reply", number=900)
    expected = {"Sort.forgotten", "Sort.axis", "Dtype.DTYPE_FORGOTTEN"}
    assert wrongly_marked(current, released) == expected


def test_a_new_rpc_states_its_revision(current, released):
    """It needs no option, because an older daemon answers UNIMPLEMENTED."""
    for name in current.methods.keys() - released.methods.keys():
        comment = re.search(rf"((?:  //.*\n)+)  rpc {name}\(", SERVICE_PROTO)[1]
        stated = re.search(r"From revision (\d+)\.", " ".join(comment.replace("//", "").split()))
        assert stated, name
        assert int(stated[1]) > released.revision()


def test_the_daemon_has_every_revision_that_is_marked(service, current):
    assert service.call("ListDevices").revision >= current.revision()


def test_the_tests_know_the_reasons_that_it_lists():
    listed, code = {}, None
    for status, reason in re.findall(r"^//   ([A-Z_ ]{20})([a-z-]+)  ", SERVICE_PROTO, re.M):
        listed[reason] = code = status.strip() or code
    assert listed == {reason: code.name for reason, code in REASONS.items()}
