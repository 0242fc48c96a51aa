import json

import numpy as np
import pytest
import scipy.ndimage

from tests.harness.calls import stalled
from tests.harness.convolution import assert_close, reference
from tests.harness.daemon import Daemon
from tests.harness.data import assert_same, assert_same_bits, random_array


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("increment", "4 2 3"),
        ("increment --by -3", "0 -2 -1"),
        ("increment --by 9007199254740993", "9007199254740996 9007199254740994 9007199254740995"),
        ("increment --by 0.5 --dtype float32", "3.5 1.5 2.5"),
        ("convolve --mask 1,2,1", "7 7 5"),
        ("convolve --mask 1.0,2,1", "7.0 7.0 5.0"),
        ("convolve --mask -1,1 --mode valid", "2 -1"),
        ("convolve --mask -1,1 --mode valid --correlate", "-2 1"),
        ("convolve --mask 1,1 --mode causal --boundary wrap", "5 4 3"),
        ("convolve --mask box:2 --mode full", "1.5 2.0 1.5 1.0"),
        ("sort", "1 2 3"),
        ("sort --descending --indices", "0 2 1"),
        ("reduce --op sum", "6"),
        ("reduce --op std --ddof 1", "1.0"),
        ("reduce --op count_nonzero --transport stream", "3"),
    ],
)
def test_from_standard_input_to_standard_output(cli, command, expected):
    name, *flags = command.split()
    done = cli(name, "-", *flags, stdin=b"3 1 2\n")
    assert (done.stdout, done.stderr) == (expected.replace(" ", "\n") + "\n", "")


def test_sorts_a_large_npy(cli, rng, backend):
    x = random_array(rng, "float32", 20_000_000)
    reply = cli.json("sort", cli.file("x.npy", x), "-o", "x.npy")
    assert np.array_equal(np.load(cli.folder / "x.npy"), np.sort(x))
    assert (reply["device"]["kind"], reply["transport"]) == (backend, "local")
    assert reply["timing"]["bytes_in"] == x.nbytes
    assert reply["result"] == {"dtype": "float32", "shape": [x.size]}


def test_json_is_one_object_with_the_result(cli):
    reply = cli.json("increment", cli.file("x.txt", "1.5 nan -inf"))
    assert reply["result"]["values"] == [2.5, "nan", "-inf"]
    assert reply["timing"]["total_ms"] > reply["timing"]["kernel_ms"] > 0
    assert [step["algorithm"] for step in reply["steps"]] == ["elementwise"]
    assert reply["device"]["name"] in cli("increment", "x.txt", "--timing").stderr


@pytest.mark.parametrize("transport", ["unary", "stream"])
def test_a_long_mask_from_a_file(cli, rng, transport):
    x, mask = random_array(rng, "float32", (9000, 2)), random_array(rng, "float32", 5000)
    flags = ["--mask", cli.file("mask.npy", mask), "--axis", 0, "--transport", transport]
    result = cli.array("convolve", cli.file("x.npy", x), *flags)
    assert_close(result, reference(x, mask, axes=[0]), x, mask)


def test_typed_masks_leave_float32_alone(cli, rng):
    x, mask = random_array(rng, "float32", (20, 30)), np.array([[1, 0], [0.5, -1]])
    for given in ["1,0;0.5,-1", cli.file("mask.csv", "1,0\n0.5,-1\n")]:
        result = cli.array("convolve", cli.file("x.npy", x), "--mask", given)
        assert result.dtype == np.float32
        assert_close(result, reference(x, mask), x, mask)


@pytest.mark.parametrize("sigma", [0.1, 0.625, 3])
def test_gaussian_is_scipys(cli, rng, sigma):
    x = rng.standard_normal((30, 40))
    flags = ["--mask", f"gaussian:{sigma}", "--boundary", "reflect", "--axis", "0,1"]
    result = cli.array("convolve", cli.file("x.npy", x), *flags)
    np.testing.assert_allclose(result, scipy.ndimage.gaussian_filter(x, sigma), atol=1e-14)


def test_sort_by_keys_in_another_file(cli):
    flags = ["--by", cli.file("keys.txt", "0.3 0.1 0.2")]
    assert_same_bits(
        cli.array("sort", cli.file("x.npy", np.int8([7, 8, 9])), *flags), np.int8([8, 9, 7])
    )


def test_a_table_of_several_columns_needs_to_be_told_how_to_sort(cli):
    table = cli.file("t.csv", "a,b\n3,0\n1,9\n2,5\n")
    assert "--by-column" in cli.refusal("sort", table)
    assert cli("sort", table, "--by-column", "a").stdout == "a,b\n1,9\n2,5\n3,0\n"
    assert cli("sort", table, "--axis", 0).stdout == "a,b\n1,0\n2,5\n3,9\n"
    assert cli("sort", table, "--axis", 1).stdout == "0,3\n1,9\n2,5\n"
    assert cli("sort", table, "--column", "b").stdout == "0\n5\n9\n"
    rows = cli.array("sort", table, "--by-column", 2, "--descending")
    assert_same(rows, np.array([[1, 9], [2, 5], [3, 0]]))
    assert cli.array("sort", cli.file("t.npy", rows), "--by-column", 2)[:, 0].tolist() == [3, 2, 1]


def test_sorted_rows_keep_their_text_as_text(cli):
    table = cli.file("t.csv", 'name,=score\n"Ng, ""Al""",2.50\n=1+1,-1\n@x,NA\n')
    cli("sort", table, "--by-column", "=score", "-o", "sorted.csv")
    expected = "name,'=score\n'=1+1,-1\n" + '"Ng, ""Al""",2.50\n' + "'@x,NA\n"
    assert (cli.folder / "sorted.csv").read_text() == expected


def test_the_decimal_mark_applies_to_a_mask_file_too(cli):
    flags = ["--mask", cli.file("mask.csv", "0,5\n0,25\n"), "--decimal", ","]
    assert cli("convolve", "-", *flags, stdin=b"4\n8\n").stdout == "2.0\n5.0\n"


def test_a_timeout_is_named(offline):
    # The timeout also bounds connecting, so it is long, and the daemon is made to wait.
    with Daemon("--backend", "cpu", "--device-memory", "16MiB") as daemon:
        x = np.zeros(5 << 20, np.uint8)
        with stalled(daemon.service, x):
            daemon.service.await_usage(jobs_running=1)
            flags = ["--server", daemon.address, "--timeout", "1s"]
            done = offline("increment", offline.file("x.npy", x), *flags, status=1)
    assert "longer than --timeout 1s" in done.stderr


def test_reduce_flags(cli):
    table = cli.file("t.csv", "1,2\n3,NA\n")
    assert cli("reduce", table, "--op", "sum", "--axis", 1).stdout == "3.0\nnan\n"
    assert (
        cli("reduce", table, "--op", "max", "--axis", 0, "--skip-nan", "--keep-dims").stdout
        == "3.0,2.0\n"
    )
    assert cli("reduce", table, "--op", "dot", "--with", table, "--skip-nan").stdout == "14.0\n"


def test_devices_and_health(cli, backend):
    status = cli.json("devices")["devices"][0]
    assert (status["device"]["kind"], status["usage"]["lanes"]) == (backend, 12)
    assert status["device"]["name"] in cli("devices").stdout
    assert cli("health").stdout == "SERVING\n"
    assert json.loads(cli("health", "--json").stdout) == {"status": "SERVING"}


def test_the_first_server_that_answers(cli, daemon):
    assert (
        cli("health", "--server", f"unix:{cli.folder}/none,{daemon.address}").stdout == "SERVING\n"
    )


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("convolve x.txt --mask 1,2,3,4 --mode valid", "mask has 4 taps but the input has 3"),
        ("convolve x.txt --mask 1,2;3", "rows have 2 and 1"),
        ("convolve x.txt --mask 1,x", '"x" is not a number'),
        ("convolve x.txt --mask absent.npy", '"absent.npy" is not a number, a file'),
        ("convolve x.txt --mask gaussian:-1", "sigma above 0"),
        ("convolve x.txt --mask box:0", "box needs 1 to"),
        ("convolve x.txt --mask 1 --mode some", "none of same, full, valid, causal"),
        ("convolve x.txt --mask 1 --algorithm quick", '"quick"'),
        ("convolve x.txt", "--mask is required"),
        ("increment x.txt --by 0.5", "whole number"),
        ("increment x.txt --by 1,000", "not a number"),
        ("increment x.txt --dtype float128", "float128"),
        ("increment x.txt --normalize", "for sound and images"),
        ("increment x.txt --device 5", "devices 0 to 0"),
        ("increment x.txt --timeout soon", "not a time"),
        ("increment absent.txt", "absent.txt: No such file"),
        ("increment .", "Is a directory"),
        ("reduce x.txt --op mode", "none of sum, prod"),
        ("reduce x.txt --op dot", "--with"),
        ("sort x.txt --axis 1", "axis is 1"),
        ("sort x.txt --frobnicate", "--frobnicate"),
        ("shuffle x.txt", "shuffle"),
    ],
)
def test_refusals(cli, command, words):
    cli.file("x.txt", "3 1 2")
    assert words in cli.refusal(*command.split(), "-o", "out.npy")


def test_no_daemon_is_exit_status_1(offline):
    for command in [["health"], ["devices"], ["sort", offline.file("x.txt", "1")]]:
        assert "no daemon answers" in offline(*command, status=1).stderr


def test_a_table_of_one_row_keeps_its_names_while_they_fit(cli):
    table = cli.file("t.csv", "a,b\n2,1\n")
    assert cli("increment", table).stdout == "a,b\n3,2\n"
    assert cli("sort", table).stdout == "1\n2\n"


def test_a_raw_file_with_a_shape_is_no_pipe(cli):
    flags = ["--raw", "uint8", "--shape", "2,3", "--op", "sum", "--axis", 1]
    assert cli("reduce", "-", *flags, stdin=bytes(range(6))).stdout == "3\n12\n"
