"""Every call that the Python package of 0.1 took still binds, and means the same."""

import inspect
import pkgutil

import pytest

import gpulane
from tests.compat.v0_1.contract import fields_of

# A default of ... stands for any: it decides no result. **options stands for OPTIONS.
OPTIONS = ["device", "timeout", "transport", "timeline"]
CONVOLVE = (
    "mask, mode='same', *, boundary='zero', axes=None, channel_axis=None, second_mask=None, "
    "correlate=False, algorithm=..."
)
SORT = "axis=-1, *, descending=False, top=None"
REDUCE = "op, axis=None, *, keepdims=False, skip_nan=False, ddof=0"
SCAN = "op='sum', axis=None, *, exclusive=False"

# Chains have these. The client has them with the input first, and with options.
STEPS = {
    "increment": "by=1",
    "convolve": CONVOLVE,
    "sort": SORT,
    "argsort": SORT,
    "sort_pairs": f"payload, {SORT}",
    "reduce": REDUCE,
    "dot": "other, axis=None, *, keepdims=False, skip_nan=False",
    "scan": SCAN,
    "transform": "function, *operands",
    "cast": "dtype",
    "take": "indices, axis=None",
    "filter": "condition",
    "argfilter": "condition",
    "partition": "condition",
    "unique": "",
    "unique_counts": "",
    "flip": "axis=None",
    "copy": "",
}
METHODS = {
    "Chain": {
        **STEPS,
        **dict.fromkeys(["sum", "min", "max", "mean"], "axis=None, *, keepdims=False"),
        **dict.fromkeys(["sqrt", "exp", "log"], ""),
        "std": "axis=None, *, keepdims=False, ddof=0",
        "clip": "min=None, max=None",
    },
    "Client": {
        **{
            name: ", ".join(filter(None, ["keys" if "pairs" in name else "x", rest, "**options"]))
            for name, rest in STEPS.items()
        },
        "full": "shape, fill_value, dtype=None, **options",
        "sequence": "shape, start=0, step=1, dtype=None, **options",
        "run": "x, /, *more, **options",
        "put": "x, /, *more, expiry=None, **options",
        "attach": "handle, *, timeout=...",
        "shared_zeros": "shape, dtype=..., *, timeout=...",
        "flow": "function, source, /, *more, device=None, timeout=..., timeline=False",
        **dict.fromkeys(["arrays", "status", "healthy"], "*, timeout=..."),
        "close": "",
    },
    "StoredArray": {
        "get": "*, out=None, timeout=..., transport=...",
        "delete": "*, timeout=...",
        "detach": "",
    },
}
FUNCTIONS = {
    "connect": (
        "address=None, *, timeout=..., retry_for=..., prefer=None, tls=None, tls_ca=None, "
        "tls_cert=None, tls_key=None, tls_name=None, token=None, token_file=None, insecure=False"
    ),
    "chain": "x",
    "where": "condition, x, y",
    "full": "shape, fill_value, dtype=None",
    "sequence": "shape, start=0, step=1, dtype=None",
}
DASK = {
    "convolve": (
        "x, mask, mode='same', *, boundary='zero', axes=None, correlate=False, algorithm=..., "
        "server=None"
    ),
    "reduce": f"x, {REDUCE}, server=None",
    "scan": f"x, {SCAN}, server=None",
    "top": "x, k, axis=-1, *, descending=True, server=None",
}
# Each report is built from the fields of a message, by keyword.
REPORTS = {
    "DaemonStatus": "ListDevicesResponse",
    **{name: name for name in ["Device", "DeviceDetails", "DeviceStatus", "DeviceUsage"]},
    **{name: name for name in ["Limits", "Report", "Span", "StepReport", "Timing"]},
}
ERRORS = {
    "Error": ("UNKNOWN", Exception),
    "DeadlineExceededError": ("DEADLINE_EXCEEDED", TimeoutError),
    "FailedPreconditionError": ("FAILED_PRECONDITION", Exception),
    "InvalidArgumentError": ("INVALID_ARGUMENT", ValueError),
    "NotFoundError": ("NOT_FOUND", LookupError),
    "OutOfRangeError": ("OUT_OF_RANGE", IndexError),
    "PermissionDeniedError": ("PERMISSION_DENIED", Exception),
    "ResourceExhaustedError": ("RESOURCE_EXHAUSTED", Exception),
    "UnauthenticatedError": ("UNAUTHENTICATED", Exception),
    "UnavailableError": ("UNAVAILABLE", ConnectionError),
}

SIGNATURES = {
    **FUNCTIONS,
    **{f"dask.{name}": text for name, text in DASK.items()},
    **{
        f"{kind}.{name}": f"self, {text}" if "/" in text else f"self, /, {text}"
        for kind, methods in METHODS.items()
        for name, text in methods.items()
    },
}


def check_binds(function, parameters):
    then = inspect.signature(eval(f"lambda {parameters}: None")).parameters
    now = inspect.signature(function)
    names = list(now.parameters)
    for position, old in enumerate(then.values()):
        if old.kind == old.VAR_KEYWORD:
            now.bind_partial(**dict.fromkeys(OPTIONS))
        elif old.kind == old.VAR_POSITIONAL:
            now.bind_partial(*range(position + 2))
        elif old.kind == old.POSITIONAL_ONLY:
            now.bind_partial(*range(position + 1))
        else:
            now.bind_partial(**{old.name: None})
            if old.kind == old.POSITIONAL_OR_KEYWORD:
                assert now.bind_partial(*range(position + 1)).arguments.get(old.name) == position
            if old.default not in (old.empty, ...) and old.name in names:
                assert now.parameters[old.name].default == old.default, old.name
    required = [each for each in then.values() if each.default is each.empty]
    now.bind(
        *[None for each in required if each.kind <= each.POSITIONAL_OR_KEYWORD],
        **{each.name: None for each in required if each.kind == each.KEYWORD_ONLY},
    )


@pytest.mark.parametrize("name", SIGNATURES)
def test_signatures(name):
    if name.startswith("dask."):
        pytest.importorskip("dask.array")
    check_binds(pkgutil.resolve_name(f"gpulane.{name}"), SIGNATURES[name])


@pytest.mark.parametrize("name", REPORTS)
def test_reports_can_be_built_and_compared(name):
    fields = [field.name for field in fields_of(REPORTS[name])] + ["transport"] * (name == "Report")
    values = {field: number for number, field in enumerate(fields)}
    kind = getattr(gpulane.reports, name)
    assert {field: getattr(kind(**values), field) for field in fields} == values
    assert len({kind(**values), kind(**values)}) == 1


@pytest.mark.parametrize("name", ERRORS)
def test_exceptions(name):
    code, builtin = ERRORS[name]
    error = getattr(gpulane, name)("why")
    assert isinstance(error, gpulane.Error)
    assert isinstance(error, builtin)
    assert (type(error).__name__, error.code, str(error)) == (name, code, "why")
    assert (error.reason, error.request_id) == (None, None)


def test_exported_names():
    assert {*FUNCTIONS, *METHODS, *ERRORS, "reports"} <= set(gpulane.__all__)
    assert set(REPORTS) <= set(gpulane.reports.__all__)
    assert isinstance(gpulane.__version__, str)
    assert issubclass(gpulane.StoredArray, gpulane.Chain)
