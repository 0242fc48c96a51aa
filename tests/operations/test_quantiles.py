import numpy as np
import pytest

from tests.harness import flow
from tests.harness.calls import refused
from tests.harness.data import assert_same, pick, random_array, sprinkle, widened
from tests.harness.dtypes import HALVES
from tests.harness.elementwise import operand
from tests.harness.moves import some_axes
from tests.harness.service import DTYPES

# NumPy warns of lines that have nothing but NaN.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NUMBERS = [each for each in DTYPES if each != "bool"]
METHODS = ["linear", "lower", "higher", "nearest", "midpoint"]


def quantile(q, method="linear", **how):
    fractions = {"quantiles" if np.ndim(q) else "quantile": q}
    return {"quantile": fractions | {"method": f"INTERPOLATION_{method.upper()}", **how}}


def median(**how):
    return {"reduce": {"op": "REDUCTION_MEDIAN", **how}}


def random_case(rng, dtype):
    x = random_array(rng, dtype, [pick(rng, [1, 2, 3, 6, 41]) for _ in range(rng.integers(4))])
    if x.dtype.kind == "f":
        x = sprinkle(rng, x, [np.nan, 0, 1], pick(rng, [0, 0.05, 0.6]))
    keep, skip = map(bool, rng.integers(2, size=2))
    how = {"axes": some_axes(rng, x), "keep_dims": keep, "skip_nan": skip}
    return x, how, {"axis": tuple(how["axes"]) or None, "keepdims": keep}


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize("method", METHODS)
def test_quantiles(service, rng, dtype, method):
    for _ in range(12):
        x, how, numpys = random_case(rng, dtype)
        q = pick(rng, [0.5, 1.0, [0.25], [0, 0.1, 0.5, 0.75, 0.99, 1]])
        picks = method in ["lower", "higher", "nearest"]
        # In its own type, NumPy's difference of two integers can wrap.
        wide = x if picks else x.astype(np.float64)
        function = np.nanquantile if how["skip_nan"] and x.dtype.kind == "f" else np.quantile
        expected = np.asarray(function(wide, q, method=method, **numpys))
        expected = expected.astype(dtype) if x.dtype.kind == "f" else expected
        assert_same(service.apply(x, **quantile(q, method, **how)), expected, (x, q, how))


@pytest.mark.parametrize("dtype", DTYPES)
def test_medians(service, rng, dtype):
    for _ in range(25):
        x, how, numpys = random_case(rng, dtype)
        function = np.nanmedian if how["skip_nan"] and x.dtype.kind == "f" else np.median
        assert_same(service.apply(x, **median(**how)), np.asarray(function(x, **numpys)), (x, how))


@pytest.mark.large
def test_long_lines(service, rng):
    x = random_array(rng, "float64", (300_001, 3))
    assert_same(service.apply(x, **quantile([0.5, 0.999])), np.quantile(x, [0.5, 0.999]))
    assert_same(service.apply(x, **median(axis=0)), np.median(x, 0))


PATTERNS = ["random", "sorted", "constant", "two", "narrow", "periodic", "nan", "zeros"]
FLOATS = ["float32", "float64", *HALVES]
# How many lines lie before the reduced axis and after it, as powers of one number.
LAYOUTS = {"last": (1, 0), "first": (0, 1), "middle": (0.5, 0.5)}


def patterned(rng, pattern, dtype, shape):
    """Data of a kind that is hard for a selection along the middle one of three axes."""
    if pattern == "narrow":
        # Neighbouring values differ in their last bits alone.
        bits = np.array(1, dtype).view(f"u{np.dtype(dtype).itemsize}")
        return (bits + rng.integers(1 if dtype == "bool" else 100, size=shape, dtype="u1")).view(
            dtype
        )
    if pattern == "periodic":
        period = random_array(rng, dtype, pick(rng, [2, 3, 32, 256, 1024]))
        return np.broadcast_to(period[np.arange(shape[1]) % period.size, None], shape)
    if pattern in ["constant", "two"]:
        return rng.choice(random_array(rng, dtype, 1 + (pattern == "two")), shape)
    x = random_array(rng, dtype, shape)
    if pattern == "sorted":
        return np.sort(widened(x), 1).astype(dtype)[:, :: pick(rng, [1, -1])]
    if pattern == "nan" and dtype in FLOATS:
        return sprinkle(rng, x, [np.nan, -np.nan], pick(rng, [0.7 / shape[1], 0.3, 0.9]))
    return sprinkle(rng, x, [0, -0.0], 0.4) if pattern == "zeros" else x


def from_sorted_lines(x, q, method, skip_nan):
    """numpy.quantile along the middle axis. That takes long for many quantiles or with NaN."""
    lines = np.sort(widened(x), 1)
    counts = np.count_nonzero(~np.isnan(lines), 1, keepdims=True)
    places = np.maximum(counts - 1, 0) * np.reshape(q, (-1, 1))
    rounding = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}.get(method)
    if rounding:
        found = np.take_along_axis(lines, rounding(places).astype(int), 1).astype(x.dtype)
    else:
        low, high = (
            np.take_along_axis(lines, way(places).astype(int), 1).astype(np.float64)
            for way in [np.floor, np.ceil]
        )
        share = places % 1 if method == "linear" else 0.5
        found = np.where(share < 0.5, low + (high - low) * share, high - (high - low) * (1 - share))
        # numpy.median takes the mean of the two, which can round otherwise.
        found = (low + high) / 2 if method == "median" else found
        found = found.astype(lines.dtype if lines.dtype.kind == "f" else np.float64)
    if not skip_nan:
        found = np.where(counts < x.shape[1], np.array(np.nan).astype(found.dtype), found)
    return np.moveaxis(found, 1, 0)


def check_selection(service, rng, pattern, dtype, length, layout, lines):
    outer, inner = (int(np.ceil(lines**power)) for power in LAYOUTS[layout])
    x = patterned(rng, pattern, dtype, (outer, length, inner))
    # The two ends come first, and no quantile is in order.
    fractions = np.r_[1, 0, rng.random(98)]
    q = pick(rng, [fractions[2:3], fractions[2:5], fractions[:9], fractions]).tolist()
    method, skip = pick(rng, METHODS), bool(rng.integers(2))
    steps = [quantile(q, method, axes=[1], skip_nan=skip) | {"outputs": ["quantiles"]}]
    steps += [median(axis=1, skip_nan=not skip) | {"input": "x", "outputs": ["median"]}]
    outputs = service.run({"x": x}, *steps, outputs=["quantiles", "median"]).outputs
    context = f"{pattern} {dtype}{x.shape}, {len(q)} {method}, skip_nan {skip}"
    assert_same(outputs["quantiles"], from_sorted_lines(x, q, method, skip), context)
    middles = from_sorted_lines(x, 0.5, "median", not skip)[0]
    assert_same(outputs["median"], middles, f"the median of {context}")


def type_for(rng, pattern):
    return pick(rng, FLOATS if pattern in ["nan", "zeros"] else NUMBERS + FLOATS)


@pytest.mark.parametrize("middle", [2, 8, 16, 32, 64, 1024, 4096, 8192])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_selection_either_side_of_a_length(service, rng, layout, middle):
    for length in [middle - 1, middle, middle + 1]:
        for pattern in rng.permutation(PATTERNS)[:4]:
            lines = pick(rng, [3, 37, 300] if middle < 1024 else [2, 5])
            check_selection(service, rng, pattern, type_for(rng, pattern), length, layout, lines)


@pytest.mark.parametrize("dtype", DTYPES + HALVES)
def test_selection_in_every_type(service, rng, dtype):
    for length in [13, 700, 3001, 9000]:
        for pattern in PATTERNS:
            check_selection(service, rng, pattern, dtype, length, pick(rng, list(LAYOUTS)), 2)


@pytest.mark.large
@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(("length", "lines"), [(4097, 70), (70_000, 3), (300_000, 2)])
def test_selection_in_long_lines(service, rng, pattern, length, lines):
    for layout in LAYOUTS:
        check_selection(service, rng, pattern, type_for(rng, pattern), length, layout, lines)


@pytest.mark.large
@pytest.mark.parametrize("dtype", ["int8", "uint16", *HALVES])
def test_selection_in_lines_with_four_elements_for_each_value_of_their_type(service, rng, dtype):
    for pattern in PATTERNS:
        length = 4 * 256 ** np.dtype(dtype).itemsize - int(rng.integers(2))
        check_selection(service, rng, pattern, dtype, length, pick(rng, list(LAYOUTS)), 2)


@pytest.mark.large
@pytest.mark.parametrize("pattern", PATTERNS)
def test_selection_in_a_line_of_millions(service, rng, pattern):
    dtype = pick(rng, ["float32", type_for(rng, pattern)])
    check_selection(service, rng, pattern, dtype, 3_000_000, "last", 1)


def test_infinities_and_the_largest_floats(service):
    x, most = np.array([-np.inf, 1, np.inf, np.inf]), np.finfo(np.float64).max
    found = service.apply(x, **quantile([0, 0.1, 1 / 3, 0.5, 0.9, 1]))
    assert found.tolist() == [-np.inf, -np.inf, 1, np.inf, np.inf, np.inf]
    assert service.apply(np.array([-most, most]), **quantile(0.5)) == 0


@pytest.mark.parametrize("kept", [0, 1, 4])
def test_of_a_length_that_depends_on_the_data(service, kept):
    x = np.int8([5, 1, 9, 3, 7])
    few = {"filter": {"condition": operand(np.arange(5) < kept)}}
    assert_same(service.run({"x": x}, few, median()).result, np.asarray(np.median(x[:kept])))


def test_those_of_each_row_flow(service, rng):
    x = random_array(rng, "float32", (50, 9))
    for sizes in flow.chunkings(rng, x):
        assert_same(
            flow.run(service, {"x": x}, median(axis=1), sizes=sizes).result, np.median(x, 1)
        )
    for step in [median(axis=0), quantile([0.5], axes=[1])]:
        with refused("cannot flow"):
            flow.run(service, {"x": x}, step)


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ({"quantile": {}}, "needs one of quantile and quantiles"),
        ({"quantile": {"quantile": 0, "quantiles": [0]}}, "needs one of quantile and quantiles"),
        (quantile(50), "a quantile is 50 but must be from 0 to 1"),
        (quantile([0.5, np.nan]), "a quantile is nan"),
        (quantile([0.5] * 2049), "may have 2048"),
        (quantile(0.5, axes=[2]), "allows -2 to 1"),
        (quantile(0.5, "lower", axes=[1]), "empty where it is reduced"),
        (median(ddof=1), "var and std alone"),
    ],
)
def test_refusals(service, step, words):
    with refused(words):
        service.apply(np.ones((3, 0), np.int8), **step)
