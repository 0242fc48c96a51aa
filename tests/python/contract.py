"""The contract's functions and revisions, read from its descriptors and not through the package."""

import numpy as np

from tests.harness.service import MESSAGES


def _option_of_each(name):
    options = MESSAGES["google.protobuf.EnumValueOptions"]
    pool = options.DESCRIPTOR.file.pool
    option = pool.FindExtensionByName(f"gpulane.v1.{name}")
    found = {}
    for value in pool.FindEnumTypeByName("gpulane.v1.Function").values:
        given = options.FromString(value.GetOptions().SerializeToString())
        found[value.name.removeprefix("FUNCTION_").lower()] = given.Extensions[option]
    # A cast takes a type, and has its own tests.
    del found["unspecified"], found["cast"]
    return found


# The names of each function's operands, and the first revision that has it.
OPERANDS = {name: words.split() for name, words in _option_of_each("operands").items()}
REVISIONS = {name: number or 1 for name, number in _option_of_each("value_revision").items()}


def reference(name, *arrays):
    """NumPy's function of the same name."""
    with np.errstate(all="ignore"):
        return getattr(np, {"negate": "negative"}.get(name, name))(*arrays)


def mark(declared, revision):
    """Gives the descriptor proto of a field or an enum value the option for its revision."""
    kind = "field" if declared.DESCRIPTOR.name == "FieldDescriptorProto" else "value"
    options = MESSAGES[declared.options.DESCRIPTOR.full_name]()
    option = options.DESCRIPTOR.file.pool.FindExtensionByName(f"gpulane.v1.{kind}_revision")
    options.Extensions[option] = revision
    declared.options.MergeFromString(options.SerializeToString())
