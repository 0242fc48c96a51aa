"""What tools/generate writes is up to date, and follows from the proto alone."""

import inspect
import os
import runpy
import shutil
import subprocess
import sys
import typing
from pathlib import Path

import pytest

PACKAGE = Path("client/python/gpulane")
ADVICE = "run tools/generate"


def generate(proto, output):
    command = [sys.executable, "-B", "client/python/generate_functions.py", proto, output]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def proto_with(tmp_path):
    """A copy of the contract with one more value in the enum Function."""

    def copy(lines):
        folder = shutil.copytree("proto/gpulane", tmp_path / "proto/gpulane")
        file, first = folder / "v1/operations.proto", "  FUNCTION_UNSPECIFIED = 0;\n"
        file.chmod(0o644)
        file.write_text(file.read_text().replace(first, first + lines))
        return folder.parent

    return copy


def test_the_descriptors_are_the_bytes_that_the_build_makes():
    built = Path(os.environ["GPULANE_PROTOSET"])
    assert (PACKAGE / "gpulane.protoset").read_bytes() == built.read_bytes(), ADVICE


def test_the_methods_are_those_of_the_proto(tmp_path):
    assert generate("proto", tmp_path / "functions.py").stderr == ""
    ours = (PACKAGE / "_expr/functions.py").read_text()
    assert ours == (tmp_path / "functions.py").read_text(), ADVICE


def test_a_new_value_becomes_a_method(proto_with, tmp_path):
    words = r'Mixes "x" \n with the others. ' * 5
    value = 'FUNCTION_BLEND_IN = 999 [(operands) = "other share", (value_revision) = 9];'
    proto = proto_with(f"// {words}\n// Types as FUNCTION_ADD.\n{value}\n")
    output = tmp_path / "functions.py"
    assert generate(proto, output).stderr == ""
    assert max(map(len, output.read_text().splitlines())) <= 100
    module = runpy.run_path(output)

    class Recorder(module["ElementwiseMethods"]):
        def transform(self, *arguments):
            return arguments

    assert "blend_in" in typing.get_args(module["Function"])
    assert Recorder().blend_in(share=2, other=1) == ("blend_in", 1, 2)
    assert inspect.getdoc(Recorder.blend_in).split() == f"{words} Types as `add`.".split()


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("// Both.\nFUNCTION_AND = 999;\n", "keyword"),
        ('// Scales.\nFUNCTION_SCALE_BY = 999 [(operands) = "lambda"];\n', "keyword"),
        ("FUNCTION_MYSTERY = 999;\n", "needs a comment"),
    ],
)
def test_a_value_that_makes_no_method_is_refused(proto_with, tmp_path, lines, complaint):
    done = generate(proto_with(lines), tmp_path / "functions.py")
    assert done.returncode == 1
    assert complaint in done.stderr
    assert not (tmp_path / "functions.py").exists()
