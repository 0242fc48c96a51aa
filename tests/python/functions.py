"""The elementwise functions of the contract, read from its descriptors, and their references."""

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
