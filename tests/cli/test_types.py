"""Complex numbers, 16-bit floats and radio samples, in files and in pipes."""

import numpy as np
import pytest
import scipy.io.wavfile

from tests.harness.data import assert_same, assert_same_bits, random_array
from tests.harness.dtypes import COMPLEX, HALVES, every_pattern, nearest_half

# Each type of a radio sample's parts, with its silence and its full scale.
PARTS = {"uint8": (128, 128), "int8": (0, 128), "int16": (0, 2**15), "int32": (0, 2**31)}


@pytest.mark.parametrize("dtype", COMPLEX)
def test_complex_files_of_any_order(offline, rng, dtype):
    x = random_array(rng, dtype, (3, 4, 5))
    for stored in [x, x.astype(x.dtype.newbyteorder(">"), order="F")]:
        assert_same_bits(offline.array("convert", offline.file("x.npy", stored)), x)
    raw = offline.file("x.bin", x.tobytes())
    assert_same_bits(offline.array("convert", raw, "--raw", dtype, "--shape", "3,-1,5"), x)


def test_bfloat16_is_stored_as_ml_dtypes_does_it(cli):
    x = every_pattern("bfloat16")
    assert_same_bits(cli.array("reverse", cli.file("x.npy", x)).view(x.dtype), x[::-1].copy())
    assert_same_bits(cli.array("reverse", "result.npy").view(x.dtype), x)
    assert '"V2"' in cli.refusal("reverse", cli.file("bytes.npy", np.zeros(2, "V2")))


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("source", ["float64", "int64"])
def test_the_input_is_rounded_once_to_16_bits(offline, rng, source, dtype):
    near_ties = [2049, 2051, 1 + 2**-11 + 2**-40, 1 + 2**-8 + 2**-40, 257, 259]
    x = np.r_[rng.normal(size=500) * 1000, near_ties].astype(source)
    actual = offline.array("convert", offline.file("x.npy", x), "--dtype", dtype)
    assert_same_bits(actual.view(dtype), nearest_half(x, dtype))


def test_float16_travels_in_16_bits_and_is_widened_unless_asked_for(cli, rng):
    x = random_array(rng, "float16", 100_000)
    file = cli.file("x.npy", x)
    assert_same(cli.array("sort", file), np.sort(x).astype(np.float32))
    assert_same(cli.array("sort", file, "--dtype", "float16"), np.sort(x))
    assert_same(cli.array("run", file, "sort", "--outputs", "input"), x.astype(np.float32))
    report = cli.json("sort", file, "-o", "sorted.npy")
    assert int(report["timing"]["bytes_in"]) == x.nbytes


@pytest.mark.parametrize(
    ("text", "number"), [("2j", 2j), ("1-2.5j", 1 - 2.5j), ("1e-1+1e+1j", 0.1 + 10j)]
)
def test_a_complex_operand(cli, text, number):
    x = np.float32([1, -2])
    assert_same(cli.array("run", cli.file("x.npy", x), f"add {text}"), x + number)


def test_complex_numbers_as_text_and_as_json(cli):
    x = np.complex64([1 - 2.5j, 0.1 + 3j, complex(np.inf, np.nan)])
    file = cli.file("x.npy", x)
    assert cli("run", file, "copy").stdout.split() == ["1.0-2.5j", "0.1+3.0j", "inf+nanj"]
    result = cli.json("run", file, "copy")["result"]
    assert (result["dtype"], result["shape"]) == ("complex64", [3])
    assert result["values"] == [1, -2.5, 0.1, 3, "inf", "nan"]


@pytest.mark.parametrize("dtype", HALVES)
def test_16_bit_floats_as_text_and_as_sound(cli, dtype):
    file = cli.file("x.npy", np.float32([0.5, -0.25]))
    assert cli("run", file, f"cast {dtype}").stdout.split() == ["0.5", "-0.25"]
    cli("run", file, f"cast {dtype}", "--rate", 8000, "-o", "x.wav")
    assert_same(scipy.io.wavfile.read(cli.folder / "x.wav")[1], np.float32([0.5, -0.25]))


@pytest.mark.parametrize(
    "flags",
    [
        "-o x.png",
        "-o x.tif",
        "-o x.png --normalize",
        "-o x.wav --rate 8000",
        "--dtype float32",
        "--dtype float16",
    ],
)
def test_the_imaginary_part_is_never_dropped(offline, flags):
    file = offline.file("x.npy", np.ones((2, 2), np.complex64))
    assert "needs real numbers" in offline.refusal("convert", file, *flags.split())


@pytest.mark.parametrize("part", PARTS)
def test_radio_samples(cli, rng, part):
    silence, full = PARTS[part]
    pairs = random_array(rng, part, (5000, 2))
    file, flags = cli.file("x.bin", pairs.tobytes()), ["--raw", f"complex-{part}"]
    parts = ((pairs.astype(np.float64) - silence) / full).astype("f8" if part == "int32" else "f4")
    samples = parts[:, 0] + 1j * parts[:, 1]
    assert_same(cli.array("convert", file, *flags), samples)
    assert_same(cli.array("convert", file, *flags, "--shape", "-1,50"), samples.reshape(-1, 50))

    # A pipe gives pairs for a complex result, and single numbers for a real one.
    for step, expected in [("slice 1::2", pairs[1::2]), ("imag", pairs[:, 1])]:
        cli("run", "-", step, *flags, "--block", 700, "-o", "out.raw", stdin=pairs.tobytes())
        assert (cli.folder / "out.raw").read_bytes() == expected.tobytes()
    cut = cli.file("cut.bin", pairs.tobytes()[: -pairs.itemsize])
    assert "into a frame" in cli.refusal("convert", cut, *flags, "-o", "x.npy")
