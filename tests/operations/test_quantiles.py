import numpy as np
import pytest

from tests.harness import flow
from tests.harness.calls import refused
from tests.harness.data import assert_same, pick, random_array, sprinkle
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
