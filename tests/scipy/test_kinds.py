"""What the kinds of operands and of outputs mean for the calls to the daemon."""

import inspect
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

import gpulane
import gpulane.array as xp
from gpulane import ndimage, signal
from tests.harness.data import assert_same, random_array
from tests.scipy.comparison import assert_close, scipy_of

SOS = scipy.signal.butter(4, 0.2, output="sos")
FUNCTIONS = [getattr(module, name) for module in (ndimage, signal) for name in module.__all__]


@pytest.fixture
def x(rng):
    return random_array(rng, "float32", (40, 300))


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda each: each.__name__)
def test_the_signature_is_scipys(function):
    def parameters(of):
        # SciPy has lately renamed the windows that these take by default.
        return [
            (each.name, each.kind, repr(each.default).replace("_periodic", ""))
            for each in inspect.signature(of).parameters.values()
        ]

    assert parameters(function) == parameters(scipy_of(function))


@pytest.mark.parametrize(
    ("operation", "call"),
    [
        ("convolve", lambda x: ndimage.gaussian_filter(x, 2, mode="nearest")),
        ("convolve", lambda x: ndimage.uniform_filter(x, 4, origin=1)),
        ("convolve", lambda x: ndimage.sobel(x)),
        ("convolve", lambda x: ndimage.convolve(x, np.eye(4), mode="constant", cval=2)),
        ("convolve", lambda x: signal.fftconvolve(x, x[:1, :9], "same")),
        ("convolve", lambda x: signal.lfilter(np.ones(5, "f"), np.float32(2), x)),
        ("rank_filter", lambda x: ndimage.median_filter(x, 5)),
        ("rank_filter", lambda x: ndimage.grey_dilation(x, (2, 7))),
        ("rank_filter", lambda x: signal.medfilt2d(x)),
        ("resample", lambda x: signal.resample_poly(x, 3, 2, padtype="edge")),
        ("resample", lambda x: signal.decimate(x, 4, ftype="fir")),
        ("iir", lambda x: signal.sosfilt(SOS.astype("f"), x)),
        ("iir", lambda x: signal.sosfiltfilt(SOS.astype("f"), x)),
        ("welch", signal.welch),
    ],
)
def test_a_common_call_is_one_step(gpu, x, operation, call):
    call(x)
    assert [step.operation for step in gpu.last_report.steps] == [operation]


def test_the_daemon_knows_an_extreme_by_its_rank(gpu, x):
    ndimage.grey_erosion(x, (15, 15))
    assert gpu.last_report.steps[0].algorithm == "extremes"


def test_the_direct_method_spreads_no_rounding(gpu, rng):
    x, taps = np.zeros(1 << 16, "float32"), random_array(rng, "float32", 1000)
    x[0] = 1e6
    assert not signal.convolve(x, taps, method="direct")[len(taps) :].any()


def test_chains_compose_into_one_request(gpu, x):
    def cleaned(module, image):
        return module.binary_opening(
            module.gaussian_filter(module.median_filter(image, 3), 1) > 0.1
        )

    chain = cleaned(ndimage, gpulane.chain(x.astype(float)))
    with pytest.raises(AttributeError, match="has made no call"):
        _ = gpu.last_report
    assert_same(gpu.run(chain), cleaned(scipy.ndimage, x.astype(float)))


def test_operands_bring_their_client(daemon, x, monkeypatch):
    monkeypatch.setenv("GPULANE_SERVER", "unix:/nonexistent")
    expected = scipy.ndimage.median_filter(x, 3)
    with gpulane.connect(daemon.address) as gpu:
        result = ndimage.median_filter(xp.asarray(x, device=gpu), 3)
        assert result.device is gpu
        assert_same(np.asarray(result), expected)
        assert_same(gpu.run(ndimage.median_filter(gpu.put(x), 3)), expected)
        assert_same(gpu.run(ndimage.median_filter(gpu.put(x) * 2, 3)), expected * 2)
        blocks = gpu.flow(lambda rows: ndimage.median_filter(rows * 2, 3), [x[:7], x[7:]])
        assert_same(np.concatenate([*blocks]), expected * 2)


def test_an_array_among_other_operands_gives_an_array(gpu, x):
    result = signal.convolve(gpulane.chain(x) + 1, xp.asarray(x[:3, :3]))
    assert isinstance(result, xp.Array)
    assert_close(np.asarray(result), scipy.signal.convolve(x + 1, x[:3, :3]))


def test_an_array_takes_its_weights_at_once(gpu, x):
    weights = np.ones((3, 3), "float32")
    expected = scipy.ndimage.convolve(x, weights)
    result = ndimage.convolve(xp.asarray(x), weights)
    weights[...] = 0
    assert_close(np.asarray(result), expected)


def test_lists_give_numpys_arrays(gpu):
    assert_same(signal.convolve([1, 2], [1, 1]), np.array([1, 3, 2]))
    assert_same(ndimage.maximum_filter([[1, 5, 2]], 2), np.array([[1, 5, 5]]))


def test_empty_results_need_no_daemon(monkeypatch):
    monkeypatch.setenv("GPULANE_SERVER", "unix:/nonexistent")
    assert_same(ndimage.sobel(np.empty((0, 3)), output="int8"), np.empty((0, 3), "int8"))


def test_a_length_that_depends_on_the_data(gpu, x):
    chain = gpulane.chain(x)
    positive = chain.filter(chain > 0)
    assert_same(gpu.run(signal.medfilt(positive, 5)), scipy.signal.medfilt(x[x > 0], 5))
    _, *actual = signal.spectrogram(positive)
    for each, expected in zip(
        gpu.run(*actual), scipy.signal.spectrogram(x[x > 0])[1:], strict=True
    ):
        assert_close(each, expected)
    with pytest.raises(NotImplementedError, match="needs the length of axis 0"):
        signal.hilbert(positive)
    array = xp.asarray(x)
    assert_close(np.asarray(signal.hilbert(array[array > 0])), scipy.signal.hilbert(x[x > 0]))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_halves_keep_their_type(gpu, x, dtype):
    half = x.astype(dtype)
    wide = half.astype("float32")
    assert_same(ndimage.median_filter(half, 3), scipy.ndimage.median_filter(wide, 3).astype(dtype))
    smooth = ndimage.gaussian_filter(half, 1)
    assert smooth.dtype == dtype
    np.testing.assert_allclose(
        smooth.astype("f"), scipy.ndimage.gaussian_filter(wide, 1), 1e-2, 1e-5
    )


@pytest.mark.parametrize("kind", [np.asarray, xp.asarray])
@pytest.mark.parametrize("iterations", [0, 300])
def test_more_iterations_than_a_request_has_steps(gpu, kind, iterations):
    seed, maze = np.zeros((2, 21, 40), bool)
    seed[0, 0] = maze[::2] = maze[1::4, -1] = maze[3::4, 0] = True
    actual = ndimage.binary_dilation(kind(seed), None, iterations, maze)
    assert_same(np.asarray(actual), scipy.ndimage.binary_dilation(seed, None, iterations, maze))


@pytest.mark.parametrize("kind", [np.asarray, xp.asarray])
def test_outputs(gpu, x, kind):
    outputs = [np.empty_like(x), np.empty(x.shape, "int16"), np.empty(x.shape, ">f8")]
    outputs += [np.empty(x.shape[::-1], "float32").T, xp.zeros(x.shape, dtype=xp.float64)]
    for output in outputs:
        expected = scipy.ndimage.median_filter(10 * x, 3, output=output.dtype)
        assert ndimage.median_filter(kind(10 * x), 3, output=output) is output
        np.testing.assert_array_equal(np.asarray(output), expected)
        assert output.dtype == expected.dtype


@pytest.mark.parametrize("kind", [np.array, xp.asarray])
def test_the_output_may_be_the_input(gpu, x, kind):
    both = kind(x)
    ndimage.uniform_filter(both, 5, both)
    assert_close(np.asarray(both), scipy.ndimage.uniform_filter(x, 5))


def test_a_chain_takes_only_a_type_as_its_output(gpu, x):
    chain = gpulane.chain(10 * x)
    expected = scipy.ndimage.minimum_filter(10 * x, 3, output="int8")
    assert_same(gpu.run(ndimage.minimum_filter(chain, 3, output="int8")), expected)
    with pytest.raises(TypeError, match="a chain has no elements to put in output"):
        ndimage.minimum_filter(chain, 3, output=np.empty_like(x))


def test_scipy_is_needed_only_for_designs_and_windows(daemon):
    program = f"""
import sys
sys.modules["scipy"] = None
sys.path[:] = {sys.path}
import gpulane
from gpulane import ndimage, signal
gpulane.set_default(gpulane.connect({daemon.address!r}))
print(ndimage.gaussian_filter([2.0, 2.0], 1).round(6), signal.lfilter([1], [1, -1], [1.0, 2]))
signal.welch([1.0] * 300)
"""
    done = subprocess.run([sys.executable, "-B", "-c", program], capture_output=True, text=True)
    assert done.stdout == "[2. 2.] [1. 3.]\n", done.stderr
    assert "pip install 'gpulane[scipy]'" in done.stderr.splitlines()[-1]
