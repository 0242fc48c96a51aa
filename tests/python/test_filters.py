"""Each argument of the filters and spectra reaches the daemon, by every kind of call."""

import asyncio

import numpy as np
import pytest
from scipy import ndimage, signal

import gpulane
from gpulane import aio
from tests.harness.data import assert_same
from tests.python.helpers import WAYS

# Large enough not to go in the request itself.
X = np.random.default_rng(1).standard_normal((150, 7, 40))
TAPS, MASK = X[0, 0, :5], X[1:4, :3, :3]
FACTORS = [X[0, 1, :3], X[0, 2, :5], X[0, 3, :3]]
BOX = np.einsum("i,j,k", *FACTORS)
BENT = np.array([[1, 1, 0], [0, 1, 0], [0, 2, 1]])
SOS, (B, A) = signal.butter(4, 0.3, output="sos"), signal.butter(3, 0.3)
WINDOW = signal.get_window("hamming", 16)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, 1e-9, 1e-9, strict=True)


def stft(hop=8, axis=-1, boundary=None, padded=False, **options):
    """SciPy's, unscaled and with the frequencies last."""
    options |= {"noverlap": 16 - hop, "boundary": boundary, "padded": padded}
    spectra = signal.stft(np.moveaxis(X, axis, -1), 1, WINDOW, 16, **options)[2] * WINDOW.sum()
    return np.moveaxis(spectra, -1, axis % X.ndim)


def power(spectra):
    return abs(spectra) ** 2 * [1, *[2] * 7, 1]


def call(name, *arguments, **keywords):
    return lambda target, *x, **options: getattr(target, name)(
        *x, *arguments, **keywords, **options
    )


# A call of a client or of a chain, and its result for X.
CALLS = {
    "convolve in 3-D": (call("convolve", MASK, "full"), lambda: signal.convolve(X, MASK)),
    "convolve, origin and constant": (
        call("convolve", MASK, origin=(1, 0, -1), constant=2.5),
        lambda: ndimage.convolve(X, MASK, mode="constant", cval=2.5, origin=(1, 0, -1)),
    ),
    "correlate with a complex mask": (
        call("convolve", MASK * 1j, correlate=True),
        lambda: signal.correlate(X, MASK * 1j, "same"),
    ),
    "separable": (
        call("convolve_separable", FACTORS, "valid"),
        lambda: signal.convolve(X, BOX, "valid"),
    ),
    "separable, axes and the rest": (
        call(
            "convolve_separable",
            FACTORS,
            axes=(2, 0, 1),
            boundary="mirror",
            correlate=True,
            origin=1,
        ),
        lambda: ndimage.correlate(X, BOX.transpose(1, 2, 0), mode="mirror", origin=1),
    ),
    "separable, channels": (
        call("convolve_separable", [X[:3, :, 0]], channel_axis=1),
        lambda: signal.fftconvolve(X, X[:3, :, 0].T[None], "same", axes=2),
    ),
    "separable, constant": (
        call("convolve_separable", [TAPS], constant=np.float32(3)),
        lambda: ndimage.convolve1d(X, TAPS, mode="constant", cval=3),
    ),
    "rank 0": (call("rank_filter", 0, 2), lambda: ndimage.rank_filter(X, 0, 2)),
    "rank -2": (
        call("rank_filter", np.int8(-2), footprint=BENT, axes=(0, 2), origin=(0, 1)),
        lambda: ndimage.rank_filter(X, -2, footprint=BENT[:, None], origin=(0, 0, 1)),
    ),
    "median over every axis": (call("median_filter", 3), lambda: ndimage.median_filter(X, 3)),
    "median, one size for the last axis": (
        call("median_filter", [4], boundary="zero", constant=1),
        lambda: ndimage.median_filter(X, (1, 1, 4), mode="constant", cval=1),
    ),
    "median, a footprint for the last axis": (
        call("median_filter", footprint=[True, False, True, True]),
        lambda: ndimage.median_filter(X, footprint=[[[1, 0, 1, 1]]]),
    ),
    "minimum": (
        call("minimum_filter", np.array(5), axes=[0, 1], boundary="nearest", origin=-2),
        lambda: ndimage.minimum_filter(X, (5, 5, 1), mode="nearest", origin=(-2, -2, 0)),
    ),
    "maximum, a footprint in Fortran's order": (
        call("maximum_filter", footprint=np.asfortranarray(BENT[:2])),
        lambda: ndimage.maximum_filter(X, footprint=BENT[None, :2]),
    ),
    "maximum, a full footprint": (
        call("maximum_filter", footprint=np.ones((2, 3))),
        lambda: ndimage.maximum_filter(X, (1, 2, 3)),
    ),
    "resample": (call("resample", TAPS, 3, np.int64(2)), lambda: signal.upfirdn(TAPS, X, 3, 2)),
    "resample, same": (
        call("resample", TAPS, down=2, axis=0, mode="same"),
        lambda: signal.resample_poly(X, 1, 2, window=TAPS),
    ),
    "resample, boundary": (
        call("resample", TAPS, 2, boundary="nearest"),
        lambda: signal.upfirdn(TAPS, X, 2, mode="edge"),
    ),
    "resample, constant": (
        call("resample", TAPS, constant=4),
        lambda: signal.upfirdn(TAPS, X, cval=4),
    ),
    "sections": (call("iir", SOS, axis=0), lambda: signal.sosfilt(SOS, X, 0)),
    "one section": (call("iir", list(SOS[0])), lambda: signal.sosfilt(SOS[:1], X)),
    "b and a": (call("iir", b=2 * B, a=2 * A), lambda: signal.lfilter(B, A, X)),
    "b alone": (call("iir", b=[1, 2]), lambda: signal.lfilter([1, 2], 1, X)),
    "zero phase": (call("iir", SOS, zero_phase=True), lambda: signal.sosfiltfilt(SOS, X)),
    "fft": (call("fft"), lambda: np.fft.fft(X)),
    "fft, lengths alone": (
        call("fft", lengths=(5, 43), inverse=True, norm="ortho"),
        lambda: np.fft.ifft2(X, (5, 43), norm="ortho"),
    ),
    "fft, real": (
        call("fft", (2, 1), real=True, norm="forward"),
        lambda: np.fft.rfftn(X, axes=(2, 1), norm="forward"),
    ),
    "stft": (call("stft", WINDOW), stft),
    "stft, ends": (
        call("stft", WINDOW, 5, axis=0, boundary="zero", pad_end=np.True_, scale=2),
        lambda: 2 * stft(5, 0, "zeros", padded=True),
    ),
    "stft, segments": (
        call("stft", WINDOW, fft_length=np.int32(20), detrend="linear", two_sided=True),
        lambda: stft(nfft=20, detrend="linear", return_onesided=False),
    ),
    "stft, power": (call("stft", WINDOW, power=True), lambda: power(stft())),
    "welch": (
        call("welch", WINDOW, axis=0, detrend="constant", scale=1 / (WINDOW**2).sum()),
        lambda: signal.welch(X, window=WINDOW, axis=0)[1],
    ),
    "welch, the rest": (
        call("welch", WINDOW, 3, fft_length=18, two_sided=True, boundary="zero", pad_end=True),
        lambda: (abs(stft(3, -1, "zeros", True, nfft=18, return_onesided=False)) ** 2).mean(2),
    ),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_client_a_chain_and_a_stored_array_agree_with_scipy(gpu, name):
    method, reference = CALLS[name]
    result = method(gpu, X)
    assert_close(result, reference())
    assert_same(gpu.run(method(gpulane.chain(X))), result)
    with gpu.put(X) as stored:
        assert_same(gpu.run(method(stored)), result)
    [described] = gpu.describe(method(gpulane.chain(X))).outputs
    assert (described.dtype, described.shape) == (result.dtype, result.shape)


@pytest.mark.parametrize("way", WAYS)
def test_every_transport(gpu, way):
    for name in [
        "separable",
        "rank -2",
        "resample, same",
        "sections",
        "fft",
        "stft, ends",
        "welch",
    ]:
        method, reference = CALLS[name]
        assert_close(method(gpu, X, transport=way), reference())
        assert gpu.last_report.transport == way


def test_asyncio(daemon):
    async def main():
        async with aio.connect(daemon.address) as gpu:
            results = await asyncio.gather(*(method(gpu, X) for method, _ in CALLS.values()))
            async with await gpu.put(X) as stored:
                return results, await gpu.iir_with_state(stored.median_filter(1), None, SOS)

    results, (filtered, _) = asyncio.run(main())
    for result, (_, reference) in zip(results, CALLS.values(), strict=True):
        assert_close(result, reference())
    assert_close(filtered, signal.sosfilt(SOS, X))


def test_zeros_are_skipped_only_on_request(gpu):
    x, mask = [1, np.nan, 3], [1.0, 0.0, 1.0]
    for convolve, masks in [(gpu.convolve, mask), (gpu.convolve_separable, [mask])]:
        assert_same(convolve(x, masks, "valid"), np.array([np.nan]))
        assert_same(convolve(x, masks, "valid", skip_zeros=True), np.array([4.0]))


@pytest.mark.parametrize("design", [{"sos": SOS}, {"b": B, "a": A}], ids=["sos", "b and a"])
def test_a_state_carries_a_filter_from_call_to_call(gpu, design):
    first, state = gpu.iir_with_state(X[:60], None, axis=0, **design)
    second, state = gpu.iir_with_state(X[60:], state, axis=0, **design)
    scipys = signal.sosfilt if "sos" in design else signal.lfilter
    expected, final = scipys(*design.values(), X, axis=0, zi=np.zeros(state.shape))
    assert_close(np.concatenate([first, second]), expected)
    assert_close(state, final)


def test_the_final_state_is_made_only_if_it_is_read(gpu):
    result, state = gpulane.chain(X).iir_with_state(None, SOS)
    for wanted, count in [([result], 1), ([state], 2), ([result, state], 2)]:
        [step] = gpu.describe(*wanted).steps
        assert len(step.results) == count
    assert_close(gpu.run(state), signal.sosfilt(SOS, X, zi=np.zeros((2, 150, 7, 2)))[1])


def test_operands_may_be_stored_or_computed(gpu):
    with gpu.put(TAPS) as taps, gpu.put(WINDOW / 2) as window, gpu.put(BENT) as footprint:
        both = signal.convolve(X, np.outer(TAPS, -TAPS)[None], "same")
        assert_close(gpu.convolve_separable(X, iter([taps, -taps])), both)
        assert_close(gpu.resample(X, taps.flip()), signal.upfirdn(TAPS[::-1], X))
        assert_close(gpu.stft(X, window * 2), stft())
        lowest = ndimage.minimum_filter(X, footprint=BENT[None])
        assert_same(gpu.minimum_filter(X, footprint=footprint), lowest)
        resumed = gpu.iir_with_state(TAPS, taps[:3], b=B, a=A)[0]
        assert_close(resumed, signal.lfilter(B, A, TAPS, zi=TAPS[:3])[0])


def test_a_footprint_is_read_at_once(gpu):
    footprint = np.array([True, True, False])
    lowest = gpulane.chain([3, 1, 2]).minimum_filter(footprint=footprint)
    footprint[:] = True
    assert_same(gpu.run(lowest), np.array([3, 1, 1]))


def test_float16_operands_are_widened(gpu):
    half = np.float16([1, 2, 3, 4])
    assert gpu.convolve_separable(half, [half]).dtype == np.float32
    assert gpu.median_filter(half, 3).dtype == np.float32
    assert gpu.stft(half, half).dtype == np.complex64


@pytest.mark.parametrize(
    "build",
    [
        lambda x, operand: x.convolve_separable([operand], "full"),
        lambda x, operand: x.resample(operand, 2),
        lambda x, operand: x.stft(operand, 10),
        lambda x, operand: x.welch(operand, 10),
        lambda x, operand: x.iir_with_state(operand, b=np.ones(101))[0],
    ],
    ids=["factors", "taps", "stft's window", "welch's window", "state"],
)
def test_an_operand_with_as_many_rows_as_the_signal_does_not_flow(gpu, rng, build):
    x, operand = rng.standard_normal((2, 100))
    result = build(gpulane.chain(x), operand)
    assert_close(gpu.run(result, transport="flow"), gpu.run(result))


def test_a_live_signal_is_mixed_filtered_and_turned_into_spectra(gpu, rng):
    x, state = rng.standard_normal(5000), rng.standard_normal((2, 2))

    def receive(samples):
        mixed = samples * gpulane.sequence(samples, 0.0, 0.1).cos()
        smooth = mixed.median_filter(3).resample(TAPS, 1, 2).iir_with_state(state, SOS)[0]
        return smooth.stft(WINDOW, power=True)

    rows = gpu.flow(receive, np.split(x, [1, 10, 11, 3000]))
    assert_close(np.concatenate(list(rows)), gpu.run(receive(gpulane.chain(x))))


@pytest.mark.parametrize(
    "build",
    [
        lambda x: x.fft(),
        lambda x: x.iir(SOS, zero_phase=True),
        lambda x: x.iir_with_state(None, SOS),
        lambda x: x.median_filter(3, boundary="wrap"),
    ],
    ids=["fft", "zero phase", "final state", "wrap"],
)
def test_what_needs_the_whole_signal_cannot_flow(gpu, build):
    with pytest.raises(gpulane.InvalidArgumentError) as caught:
        list(gpu.flow(build, [np.zeros(99)]))
    assert caught.value.reason == "cannot-flow"


def test_an_old_daemon_convolves_with_the_defaults(old):
    expected = ndimage.convolve(X, MASK[:1], mode="constant")
    assert_close(old.convolve(X, MASK[0]), expected)
    assert_close(old.convolve(X, MASK[0], origin=(0, 0), constant=0.0, skip_zeros=False), expected)


@pytest.mark.parametrize(
    ("field", "method"),
    [
        ("Convolve.origins", call("convolve", TAPS, origin=1)),
        ("Convolve.constant", call("convolve", TAPS, constant=1)),
        ("Convolve.skip_zeros", call("convolve", TAPS, skip_zeros=True)),
        ("Convolve.factors", call("convolve_separable", [TAPS])),
        ("Step.rank_filter", call("median_filter", 3)),
        ("Step.resample", call("resample", TAPS)),
        ("Step.iir", call("iir", SOS)),
        ("Step.fft", call("fft")),
        ("Step.stft", call("stft", WINDOW)),
        ("Step.welch", call("welch", WINDOW)),
    ],
)
def test_an_old_daemon_gets_nothing_newer(old, field, method):
    with pytest.raises(gpulane.FailedPreconditionError, match=f"{field} needs") as caught:
        method(old, X)
    assert caught.value.reason == "daemon-too-old"


@pytest.mark.parametrize(
    ("kind", "words", "method"),
    [
        (ValueError, "at least one factor", call("convolve_separable", [])),
        (TypeError, "factors is a int", call("convolve_separable", 3)),
        (TypeError, "constant is a complex", call("convolve", TAPS, constant=1j)),
        (TypeError, "integer", call("convolve", TAPS, origin=0.5)),
        (ValueError, "either a size or a footprint", call("median_filter")),
        (ValueError, "either a size or a footprint", call("median_filter", 3, footprint=BENT)),
        (ValueError, "at least one axis", call("median_filter", ())),
        (ValueError, "at least one axis", call("median_filter", footprint=True)),
        (ValueError, "empty sequence", call("maximum_filter", 3, axes=())),
        (ValueError, "boundary is 'constant'", call("minimum_filter", 3, boundary="constant")),
        (TypeError, "integer", call("median_filter", 2.5)),
        (TypeError, "integer", call("rank_filter", None, 3)),
        (TypeError, "no elements", call("median_filter", footprint=gpulane.chain(BENT))),
        (TypeError, "integer", call("resample", TAPS, 1.5)),
        (ValueError, "mode is 'all'", call("resample", TAPS, mode="all")),
        (ValueError, "either sos, or b", call("iir")),
        (ValueError, "either sos, or b", call("iir", a=A)),
        (ValueError, "either sos, or b", call("iir", SOS, a=A)),
        (ValueError, "either sos, or b", call("iir_with_state", None, SOS, b=B)),
        (ValueError, r"shape \(6, 2\)", call("iir", SOS.T)),
        (ValueError, "a is empty", call("iir", b=B, a=[])),
        (ValueError, "b has 2 axes", call("iir", b=SOS)),
        (TypeError, "b is complex128", call("iir", b=[1j])),
        (ValueError, "norm is None", call("fft", norm=None)),
        (ValueError, "empty sequence", call("fft", [])),
        (ValueError, "detrend is True", call("welch", WINDOW, detrend=True)),
        (ValueError, "boundary is 'zeros'", call("stft", WINDOW, boundary="zeros")),
        (TypeError, r"get_window\('hann'", call("stft", "hann")),
        (TypeError, "scale is a str", call("welch", WINDOW, scale="density")),
    ],
)
def test_a_wrong_argument_is_raised_before_any_call(kind, words, method):
    with pytest.raises(kind, match=words):
        method(gpulane.chain(X))


@pytest.mark.parametrize(
    ("words", "method"),
    [
        ("size", call("median_filter", 0)),
        ("footprint", call("median_filter", footprint=np.zeros(3))),
        ("rank", call("rank_filter", 27, 3)),
        ("origin", call("convolve", TAPS, origin=3)),
        ("up", call("resample", TAPS, 0)),
        ("state", call("iir_with_state", np.zeros(3), SOS)),
        ("length", call("fft", lengths=0)),
        ("hop", call("stft", WINDOW, 0)),
        ("fft_length", call("welch", WINDOW, fft_length=0)),
    ],
)
def test_the_daemon_names_the_others(gpu, words, method):
    with pytest.raises(gpulane.InvalidArgumentError, match=words) as caught:
        method(gpu, X)
    assert caught.value.request_id
