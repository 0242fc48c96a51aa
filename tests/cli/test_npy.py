import io

import numpy as np
import pytest

from tests.harness.data import CASES, assert_same, assert_same_bits, random_array
from tests.harness.service import DTYPES


def saved(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "read_" in case["op"]])
def test_file_case(offline, name):
    case = CASES[name]
    file = offline.file(f"x.{case['op'][5:]}", bytes.fromhex(case["input"]["file_hex"]))
    expected = np.array(case["expected"], case["expected_dtype"]).reshape(case["expected_shape"])
    assert_same(offline.array("convert", file), expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_any_shape_order_and_byte_order(offline, rng, dtype):
    for shape in [(), (0,), (5,), (2, 0), (3, 4, 5)]:
        x = random_array(rng, dtype, shape)
        for stored in [x, x.astype(x.dtype.newbyteorder(">"), order="F")]:
            assert_same_bits(offline.array("convert", "-", stdin=saved(stored)), x)


def test_a_long_pipe(offline, rng):
    x = rng.standard_normal(100_000)
    assert_same(offline.array("convert", "-", stdin=saved(x)), x)


def test_dtype_rounds_saturates_and_says_so(offline):
    file = offline.file("x.npy", np.array([0.5, 1.5, -3, 300, np.nan]))
    done = offline("convert", file, "--dtype", "uint8")
    assert done.stdout.split() == ["0", "2", "0", "255", "0"]
    assert "3 values that uint8 cannot hold" in done.stderr


GOOD = saved(np.arange(6.0))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"1,2,3", "not a .npy file"),
        (GOOD[:-1], "cut short"),
        (GOOD[:40], "cut short"),
        (GOOD + GOOD, "more than one array"),
        (GOOD.replace(b"(6,), }" + b" " * 14, b"(999999999999999,), }"), "cut short"),
        (GOOD.replace(b"(6,), } ", b"(-6,), }"), "no array can have"),
        (GOOD.replace(b"shape", b"sharp"), "malformed"),
        (GOOD.replace(b"NUMPY\x01", b"NUMPY\x09"), "version 9"),
        (saved(np.array([None])), "pickled"),
        (saved(np.clongdouble([1j])), '"c32"'),
        (saved(np.zeros(2, "i4,f8")), "structured"),
        (saved(np.array(["a"])), '"U1"'),
        (b"PK\3\4", ".npz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(offline, content, words):
    assert words in offline.refusal("convert", offline.file("x.npy", content))


@pytest.mark.parametrize("order", "<>")
def test_every_float16_is_widened(offline, order):
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16).reshape(256, 256)
    stored = saved(x.astype(f"{order}f2", order="F"))
    assert_same(offline.array("convert", "-", stdin=stored), x.astype(np.float32))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_each_version(offline, version):
    file, x = io.BytesIO(), np.arange(6.0).reshape(2, 3)
    np.lib.format.write_array(file, x, version)
    assert_same(offline.array("convert", "-", stdin=file.getvalue()), x)


def test_raw_elements_take_a_shape(offline, rng):
    x = random_array(rng, "int16", (3, 4, 5))
    raw = offline.file("x.raw", x.tobytes()), "--raw", "int16", "--shape"
    for shape in ["3,4,5", "3x4x5", "-1,4,5"]:
        assert_same(offline.array("convert", *raw, shape), x)
    assert "int16[3, 4, 5]" in offline("convert", *raw, "3,4,5", "-o", "y.bin").stderr
    assert (offline.folder / "y.bin").read_bytes() == x.tobytes()
    for shape in ["3,4,4", "-1,7", "99999999999,99999"]:
        assert "120 bytes" in offline.refusal("convert", *raw, shape)
    assert "only one" in offline.refusal("convert", *raw, "-1,-1")


def packed(save, **arrays):
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_its_only_array_or_the_one_that_is_named(cli, save):
    x = np.array([[3, 1], [2, 0]], ">i2", order="F")
    one = cli.file("one.npz", packed(save, x=x))
    assert cli("reduce", one, "--op", "sum").stdout == "6\n"
    assert cli.array("convert", one, "--column", "x").tolist() == x.tolist()
    assert cli.array("convert", one, "--column", 2).tolist() == [1, 0]
    assert cli.array("sort", one, "--by-column", 1).tolist() == [[2, 0], [3, 1]]

    two = cli.file("two.npz", packed(save, x=x, größe=np.zeros(100_000), notes=np.array([None])))
    assert_same(cli.array("convert", two, "--column", "größe"), np.zeros(100_000))
    assert '3 arrays; --column picks one of "x", "größe"' in cli.refusal("convert", two)
    assert "--column applies only to the input" in cli.refusal("add", one, two)
    assert 'no column "y"' in cli.refusal("convert", two, "--column", "y")
    assert "pickled" in cli.refusal("convert", two, "--column", "notes")


def test_an_archive_that_is_damaged_too_large_or_of_other_files(offline):
    good = packed(np.savez, x=np.frombuffer(b"payload!", np.uint8))
    for content in [good[:-30], good.replace(b"payload", b"PAYLOAD")]:
        assert "damaged" in offline.refusal("convert", offline.file("x.npz", content))
    large = offline.file("x.npz", packed(np.savez_compressed, x=np.zeros(1 << 20)))
    assert "--max-unpacked" in offline.refusal("convert", large, "--max-unpacked", "1MiB")
    sheet = offline.file("x.xlsx", good.replace(b"x.npy", b"x.xml"))
    assert "save it as CSV" in offline.refusal("convert", sheet)
