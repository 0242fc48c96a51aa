"""What the contract lists, read from its descriptors so that the tests follow it."""

import grpc

from tests.harness.service import MESSAGES

POOL = MESSAGES["gpulane.v1.Step"].DESCRIPTOR.file.pool
METHODS = POOL.FindServiceByName("gpulane.v1.GpuLaneService").methods

# The table in the comments of service.proto, which descriptors lack. A test compares the two.
REASONS = {
    reason: grpc.StatusCode[code]
    for code, reasons in {
        "UNAVAILABLE": "queue-full draining out-of-memory device-fault exchange-expired",
        "RESOURCE_EXHAUSTED": "message-too-large job-too-large array-too-large too-much-work "
        "store-full regions-full",
        "NOT_FOUND": "unknown-handle unknown-region unknown-job",
        "INVALID_ARGUMENT": "unknown-field unsupported-algorithm cannot-flow",
        "DEADLINE_EXCEEDED": "stalled ran-too-long",
        "ABORTED": "cancelled-by-operator cancelled-by-caller",
    }.items()
    for reason in reasons.split()
}


def _option(options, name):
    """The options of a descriptor have a class that knows none of the contract's extensions."""
    ours = MESSAGES[options.DESCRIPTOR.full_name].FromString(options.SerializeToString())
    return ours.Extensions[POOL.FindExtensionByName(f"gpulane.v1.{name}")]


def _revision_option(options):
    return "field_revision" if options.DESCRIPTOR.name == "FieldOptions" else "value_revision"


def revision_in(options):
    """The first revision that has the field or the enum value with these options."""
    return _option(options, _revision_option(options)) or 1


def mark(declared, revision):
    """Gives the descriptor proto of a field or an enum value the option for its revision."""
    options = MESSAGES[declared.options.DESCRIPTOR.full_name]()
    option = POOL.FindExtensionByName(f"gpulane.v1.{_revision_option(options)}")
    options.Extensions[option] = revision
    declared.options.MergeFromString(options.SerializeToString())


def paths_in(kind):
    """Every field of a message type at any depth, as the fields that lead to it and itself."""
    for field in kind.fields:
        yield (field,)
        if field.message_type:
            yield from ((field, *rest) for rest in paths_in(field.message_type))


FUNCTIONS = {
    value.name.removeprefix("FUNCTION_").lower(): value
    for value in POOL.FindEnumTypeByName("gpulane.v1.Function").values
    if value.number
}
# The casts take a type, and have their own tests.
_OPTIONS = {
    name: value.GetOptions() for name, value in FUNCTIONS.items() if name not in ["cast", "astype"]
}
# The names of each function's operands beside the step's input, and the first revision that has it.
OPERANDS = {name: _option(options, "operands").split() for name, options in _OPTIONS.items()}
REVISIONS = {name: revision_in(options) for name, options in _OPTIONS.items()}
