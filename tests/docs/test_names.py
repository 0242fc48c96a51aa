"""Every method, command and step that docs/names.md names exists, and so do their arguments."""

import ast
import inspect
import re
import subprocess
from pathlib import Path

import pytest

import gpulane
from tests.harness.cli import PROGRAM
from tests.harness.contract import FUNCTIONS, POOL

PAGE = Path("docs/names.md").read_text()
ROWS = [line.split("|")[1:-1] for line in PAGE.splitlines() if line.startswith("| `")]
METHODS, COMMANDS, STEPS = (
    [re.findall("`(.*?)`", row[column]) for row in ROWS if row[column] != " None "]
    for column in [1, 2, 3]
)
OPERATIONS = POOL.FindOneofByName("gpulane.v1.Step.operation").fields


@pytest.mark.parametrize("cell", METHODS, ids=" ".join)
def test_the_method_takes_its_arguments(cell):
    [text] = cell
    call = ast.parse(text, mode="eval").body
    signature = inspect.signature(getattr(gpulane.Client, call.func.id))
    signature.bind("self", *call.args, **{each.arg: each.value for each in call.keywords})
    assert {each.arg for each in call.keywords} <= set(signature.parameters)
    if call.func.id == "transform":
        assert call.args[1].value in FUNCTIONS


@pytest.mark.parametrize("cell", COMMANDS, ids=" ".join)
def test_the_command_has_its_flags(cell):
    [text] = cell
    command = text.split()[0]
    known = subprocess.check_output([PROGRAM, command, "--help"], text=True)
    # An unknown command prints the help of the whole program.
    assert f"gpulane {command} [OPTIONS]" in known
    assert set(re.findall(r"--[a-z-]+", text)) <= set(re.findall(r"--[a-z-]+", known))


@pytest.mark.parametrize("cell", STEPS, ids=" ".join)
def test_the_step_has_its_fields(cell):
    step, *settings = cell
    fields = {each.name: each.message_type for each in OPERATIONS}[step].fields_by_name
    for name, _, value in (each.partition(": ") for each in settings):
        assert name in fields
        assert not value or value in fields[name].enum_type.values_by_name
