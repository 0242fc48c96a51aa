import numpy as np
import pytest

from tests.harness.data import assert_same, assert_same_bits, random_array

TABLE = np.array([[1.5, -2], [3000, 0.04]])


@pytest.mark.parametrize(
    "content",
    [
        "1.5,-2\n3000,0.04\n",
        "1.5, -2\r\n3e3, +.04",
        "1.5\t-2\r3000\t0.04\r",
        "  1.5   -2\n\n 3000 \t0.04 \n\n",
        "1.5|-2\n3000|0.04\n",
        "1,5;-2\n3000;0,04\n",
        "1,5;\u22122\n3.000;0,04\n",
        '"1.5","-2"\n"3,000","0.04"\n',
        '"1,5","-2"\n"3000","0,04"\n',
        "\ufeffa,b\n1.5,-2\n3000,0.04\n",
        "a\tb\n1.5\t-2\n3000\t0.04\n".encode("utf-16"),
        "1.5,-2\n3000,0.04\n".encode("utf-16-be"),
        "\xb5m;\xb0C\n1.5;-2\n3000;0.04\n".encode("latin-1"),
        'sep=;\n"a;\nb";c\n1.5;-2\n3000;0.04\n',
        "# made by a logger\n1.5 -2\n# paused\n3000 0.04\n",
        "Run 7\n\na,b\n1.5,-2\n3000,0.04\n",
        "Run seven,\n,\na,b\n1.5,-2\n,\n3000,0.04\n",
        "a,b,\n1.5,-2,\n3000,0.04,\n",
        "1,5 -2\n3000 0,04\n",
        "1.5 -2\t\n3000 0.04\t\n",
        "\t1.5,-2\n\t3000,0.04\n",
        '"x" "y"\n"1" 1.5 -2\n"2" 3000 0.04\n',
        "STATION,WAVE_HEIGHT\n1.5,-2\n3000,0.04\n",
        "PAR1,PAR2\n1.5,-2\n3000,0.04\n",
        "dns.time,dns.id\n1.5,-2\n3000,0.04\n",
    ],
    ids=ascii,
)
def test_one_table_in_many_spellings(offline, content):
    assert_same(offline.array("convert", offline.file("t.csv", content)), TABLE)


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        ("1,2\n3,4\n", "", [[1, 2], [3, 4]]),
        ("1,2,3", "", [1, 2, 3]),
        ("7", "", [7]),
        ("signal level\n1\n2\n", "", [1, 2]),
        ("9223372036854775807\n-9223372036854775808\n", "", [2**63 - 1, -(2**63)]),
        ("1\n2.0\n", "", [1.0, 2.0]),
        ("nan\n-inf\nInfinity\n1e-999\n", "", [np.nan, -np.inf, np.inf, 0]),
        ("1,5\n2,25\n", "--decimal ,", [1.5, 2.25]),
        ("1,05\n2,25\n", "--delimiter ,", [[1, 5], [2, 25]]),
        ("1,234;5\n", "--decimal .", [1234, 5]),
        ("1,234\n12,500\n", "--delimiter none --decimal .", [1234, 12500]),
        ("1,234\n12,50\n", "", [[1, 234], [12, 50]]),
        ("255,128,100\n", "", [255, 128, 100]),
        ("1,5 2,5\n3,5 4,5\n", "--column 1", [1.5, 3.5]),
        ("a;b\n1.234;1\n2.345;2\n", "--column a", [1.234, 2.345]),
        ("debit\tcredit\n10\t\n\t20\n30\t\n", "--column 1", [10, np.nan, 30]),
        ("10\t\n\t20\n30\t\n", "--column 2", [np.nan, 20, np.nan]),
        ("ann,1990\nbob,1985\n", "--column 2", [1990, 1985]),
        ("2048,2048\n3000,100\n", "", [[2048, 2048], [3000, 100]]),
        ("2023,2024\n1,2\n", "--header", [1, 2]),
        ("day,n\n2026-01-02,4\n2026-01-03,5\n", "--column n", [4, 5]),
        ("ann,4\nbob,5\n", "--column 2", [4, 5]),
        ("name,n\nann,4\n", "--column N", [4]),
        ("bob,NA\nal,3\n", "--column 2", [np.nan, 3]),
        ("#,n\n1,5\n2,6\n", "--column n", [5, 6]),
        ("color,n\n#ff0000,5\nred,6\n# a, note\n#####,7\n", "--column n", [5, 6, 7]),
        (",0,1\n0,1.5,2.5\n1,3.5,4.5\n", "", [[1.5, 2.5], [3.5, 4.5]]),
        ('"","x"\n"1",10\n"2",20\n', "", [10, 20]),
        (",2,3\n,5,6\n", "--column 2", [2, 5]),
        (",2,3\n,5,6\n", "", [[2, 3], [5, 6]]),
        ("n,tags\n1,a|b\n2,c|d\n", "--column n", [1, 2]),
        ('parts,kg\n"1,5",1.250\n"2,3",2.500\n', "--column kg", [1.25, 2.5]),
        ("a;b\n1,5;1,250\n2,5;2,500\n", "--column b", [1.25, 2.5]),
        ("who,mass\n-,kg\nann,4\n", "--units --column mass", [4]),
        ("1,2,3\nx,y\r\n4,5\r6,7\nend", "--lines 2-4", [[4, 5], [6, 7]]),
    ],
)
def test_types_shapes_and_flags(offline, content, flags, expected):
    file = offline.file("t.csv", content)
    assert_same(offline.array("convert", file, *flags.split()), np.array(expected))


@pytest.mark.parametrize(
    ("content", "output", "words"),
    [
        ("1,\nNA,4\n#N/A,5\n", "1.0,nan\nnan,4.0\nnan,5.0\n", "3 empty or NA cells"),
        ("1\n\n2\n", "1\n2\n", "line 2 has no value"),
        ("# of units,price\n3,2\n1,4\n", "3,2\n1,4\n", "line 1 is skipped as a comment"),
        ("Title\na,b\n1,2\n3,4\n", "a,b\n1,2\n3,4\n", "above line 2"),
        ("t,v\ns,m/s\n1,2\n3,4\n", "t,v\n1,2\n3,4\n", "line 2 is taken as units"),
        ("x\n\n1\n2\n", "1\n2\n", "line 2 has no value"),
        ("1,2\n,\n3,4\n", "1,2\n3,4\n", "line 2 has no value"),
        (",a,b\n0,1,2\n1,3,4\n", "a,b\n1,2\n3,4\n", "row labels"),
        ("0.5\n9007199254740993\n", "0.5\n9007199254740992.0\n", "rounds"),
    ],
)
def test_whatever_is_assumed_is_said(offline, content, output, words):
    done = offline("convert", offline.file("t.csv", content))
    assert done.stdout == output
    assert words in done.stderr


@pytest.mark.parametrize(
    ("content", "flags", "words"),
    [
        ("\n# nothing\n", "", "no numbers"),
        ("1,2,3\n4,5\n6,7,8\n", "", "line 2 has 2 cells"),
        ("0\n1,2,3\n4,5\n6,7,8\n", "--lines 2-", "line 3 has 2 cells"),
        ("1\n", "--lines 3-2", "no range of lines"),
        ("1,2\n3,x\n5,6\n", "", 'line 2, column 2: "x" is not a number; write NA'),
        ("ann,2\nbob,4\n", "", '"ann" is not a number; --column picks'),
        ("1.o\n2\n3\n", "", '"1.o" is not a number'),
        ("1\n1e999\n", "", '"1e999"'),
        ("1\n\x1b[2Jx\n2\n", "", r'"\x1b[2Jx"'),
        ("1,234;5\n6;7\n", "", "--decimal"),
        ("version;price\n1.2;1,250\n1.3;2,500\n", "--column price", "--decimal"),
        ("1,x\n2,3\n4,5\n", "", "--header or --no-header"),
        ("name,2019,2020\na,1,2\nb,3,4\n", "--column 2", "--header or --no-header"),
        ("0,1,2\n1.5,2.5,3.5\n", "", "--header or --no-header"),
        ("land,2000,2010\nA,1,2\nB,3,4\n", "--column 2", "--header or --no-header"),
        ("land,2023\nA,1\nB,3\n", "--column 2", "--header or --no-header"),
        ("land,code,2024,2023\nA,a,1,2\nB,b,3,4\n", "--column 3", "--header or --no-header"),
        ("1,234\n12,500\n", "", "for thousands"),
        ("1,234.50\n2,145.75\n", "--decimal .", "for thousands"),
        ("1,050,000\n2,345,678\n", "", "for thousands"),
        ("n\tp\n1.234\t2,5\n987\t3,5\n", "--column n", 'line 2 has "1.234", whose point'),
        ("Ort;Zahl\nUlm;126.329\nAu;987\n", "--column 2", 'line 2 has "126.329", whose point'),
        (b"PAR1\x15\x04\x15\x10", "", "Parquet"),
        ("#DIV/0!\n2\n3\n", "", '"#DIV/0!" is not a number'),
        ("value\n1,5\n2,5\n", "", "--decimal"),
        ("1,5\n2\n3,25\n", "", "--decimal"),
        ("1,05\n2,25\n", "", "--decimal"),
        ("1,5;2\n3.25;4\n", "", "mixes decimal points and commas"),
        ('1,2\n3,"4\n', "", "line 2 opens a quote"),
        ("a,b\n1,2\n", "--column c", 'no column "c"; give a number from 1 to 2 or one of "a", "b"'),
        ("a,a\n1,2\n", "--column a", "several columns"),
        ("1,2\n3,4\n", "--column 0", "from 1 to 2"),
        (b"\1\2\3\0\0\xff", "", "not text"),
        (b"\xff\xd8\xff\xe0", "", "JPEG"),
    ],
    ids=ascii,
)
def test_refusals(offline, content, flags, words):
    assert words in offline.refusal("convert", offline.file("t.csv", content), *flags.split())


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.txt"])
@pytest.mark.parametrize("bits", [32, 64])
def test_floats_read_back_to_the_same_bits(offline, rng, name, bits):
    x = random_array(rng, f"uint{bits}", (500, 4)).view(f"float{bits}")
    x = np.where(np.isnan(x), -0.0, x)
    # The first is a float32 whose shortest text, read as float64, rounds to its neighbour.
    x[0] = [np.uint32(0x15AE43FD).view(np.float32), np.inf, 1, 1e22]
    offline("convert", offline.file("x.npy", x), "-o", name)
    assert_same_bits(offline.array("convert", name, "--dtype", x.dtype), x)


def test_a_header_is_kept(offline):
    offline("convert", offline.file("t.csv", '"a b";+c\n1;2\n3;4\n'), "-o", "t.txt")
    assert (offline.folder / "t.txt").read_text() == '"a b" \'+c\n1 2\n3 4\n'
