"""The package's modules import in one direction only, and its folders form layers."""

import ast
import graphlib
from pathlib import Path

import pytest

import gpulane

ROOT = Path(gpulane.__file__).parent

# The other folders that each may import. "" has the modules at the package's top.
BELOW = {
    "_rpc": set(),
    "_gpu": {"_rpc"},
    "_expr": {"_rpc", "_gpu"},
    "_fleet": {"_rpc", "_gpu"},
    "_transport": {"_rpc", "_gpu", "_expr", "_fleet"},
    "": {"_rpc", "_gpu", "_expr", "_fleet", "_transport"},
    "array": {"_rpc", "_gpu", "_expr", "_fleet", "_transport", ""},
    "_scipy": {"_rpc", "_gpu", "_expr", "_fleet", "_transport", "", "array"},
    "ndimage": {"_rpc", "_gpu", "_expr", "array", "_scipy"},
    "signal": {"_rpc", "_gpu", "_expr", "_scipy"},
    "dask": {"_rpc", "_expr", ""},
}


def file_of(module):
    path = ROOT.parent.joinpath(*module.split("."))
    return next(filter(Path.exists, [path.with_suffix(".py"), path / "__init__.py"]), None)


def imports_of(file):
    """Those within functions and under TYPE_CHECKING count too."""
    found = set()
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            found |= {file_of(each.name) for each in node.names if each.name.startswith("gpulane")}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file} has a relative import"
            if node.module.startswith("gpulane"):
                whole = file_of(node.module)
                found |= {file_of(f"{node.module}.{each.name}") or whole for each in node.names}
    return found


def folder_of(file):
    return "/".join(file.relative_to(ROOT).parts[:-1])


@pytest.fixture(scope="module")
def imports():
    return {file: imports_of(file) for file in ROOT.rglob("*.py")}


def test_the_folders_form_layers(imports):
    assert set(map(folder_of, imports)) == BELOW.keys()
    for file, imported in imports.items():
        assert set(map(folder_of, imported)) <= {folder_of(file), *BELOW[folder_of(file)]}, file


def test_there_is_no_cycle_and_no_long_chain(imports):
    chains = {}
    # It raises CycleError, which names the files.
    for file in graphlib.TopologicalSorter(imports).static_order():
        chains[file] = [file.name, *max(map(chains.get, imports[file]), key=len, default=[])]
    longest = chains[ROOT / "__init__.py"]
    assert longest[1] == "_client.py"
    assert len(longest) <= 10, longest
