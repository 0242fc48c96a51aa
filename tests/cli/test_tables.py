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


TRAILING = "Sample,D0,D1\n0,1,5,\n1,0,6,\n2,1,7,\n"
TWO_TABLES = "time,v\n0,1\n1,2\n\ntime,w\n0,5\n1,6\n"
SCOPE = (
    "Model,XYZ100\nFirmware Version,1.2\n\nSample Interval,1e-03\nRecord Length,3\n,\nLabel,\n"
    "TIME,CH1\n-1.0e-03,0.25\n0.0e+00,0.5\n1.0e-03,1.5\n"
)
LOGGER = (
    '"TOA5","Site","CR1000","1","OS","CPU:p.CR1","7","Hourly"\r\n'
    '"TIMESTAMP","RECORD","Batt","AirT"\r\n"TS","RN","Volts","Deg C"\r\n"","","Min","Avg"\r\n'
    '"2024-03-01 01:00:00",0,12.5,1.5\r\n"2024-03-01 02:00:00",1,12.4,"NAN"\r\n'
    '"2024-03-01 03:00:00",2,12.3,2.5\r\n'
)
NUMBERED = "x-axis,1,2\nsecond,Volt,Volt\n-1.0E-03,+250.0E-03,+1.0E+00\n+0.0E+00,+0.5,+2.0E+00\n"
LOG = "timestamp value\n2024-03-01 10:00:00 1.5\n2024-03-01 10:00:01 2.5\n"
GERMAN = "Zeit;Temp (°C);Strom (µA)\r\n10:00:00;21,5;3\r\n10:00:01;22,25;4\r\n"


@pytest.mark.parametrize(
    ("content", "flags", "expected"),
    [
        (TRAILING, "--column D1", [5, 6, 7]),
        (TRAILING, "--column 3 --header", [5, 6, 7]),
        (TRAILING, "--column 3", [5, 6, 7]),
        ('"a","b"\n"1","2",\n"3","4",\n', "--column b", [2, 4]),
        ("a,b,\n1,2\n3,4\n", "--column b", [2, 4]),
        (SCOPE, "--column CH1", [0.25, 0.5, 1.5]),
        ("Source,CH1\nPoints,2\nTIME,CH1\n0,3\n1,4\n", "--column CH1", [3, 4]),
        (LOGGER, "--column AirT", [1.5, np.nan, 2.5]),
        (LOGGER, "--column AirT --units", [1.5, np.nan, 2.5]),
        ("Date,2024-01-01\nOperator,ann\n\nx\n7\n8\n", "--column 1", [7, 8]),
        ('x y z\n1 "a, b" 2\n3 "c, d" 4\n', "--column z", [2, 4]),
        ("# x y\n1 2\n3 4\n", "--column y", [2, 4]),
        ("land,2000,2010,sum\nA,1,2,3\nB,3,4,7\n", "--column sum", [3, 7]),
        (NUMBERED, "--column x-axis", [-0.001, 0]),
        ("id,note,n\n1,1e999,4\n2,x,5\n", "--column n", [4, 5]),
        ("id,n\n9007199254740993,0.5\n2,\n", "--column id", [2**53 + 1, 2]),
    ],
)
def test_the_header_is_the_line_with_the_name_and_only_its_column_is_read(
    offline, content, flags, expected
):
    file = offline.file("t.csv", content)
    assert_same(offline.array("convert", file, *flags.split()), np.array(expected))


@pytest.mark.parametrize("space", " \u00a0\u2009\u202f")
def test_any_space_may_group_thousands(offline, space):
    two = offline.file("t.csv", f"id;value\n1;1{space}500,5\n2;-2{space}300{space}000\n")
    assert offline.array("convert", two, "--column", "value").tolist() == [1500.5, -2_300_000]
    one = offline.file("t.csv", f"value\n1{space}500\n2{space}300\n")
    if space == " ":
        assert "--delimiter none" in offline.refusal("convert", one)
    flags = ["--delimiter", "none"] if space == " " else []
    assert offline.array("convert", one, *flags).tolist() == [1500, 2300]


@pytest.mark.parametrize(
    ("content", "flags", "advice", "mended", "expected"),
    [
        (LOG, "--column value", "--lines 2-", "--lines 2- --column 3", [1.5, 2.5]),
        (NUMBERED, "--column 1", "--header", "--column 1 --header", [0.25, 0.5]),
        ("timestamp,value\n", "--column value", "--header", "--column value --header", []),
        ("x\n1\n2\nend\n", "", "--lines 1-3", "--lines 1-3", [1, 2]),
        (TWO_TABLES, "--column v", "--lines 1-4", "--column v --lines 1-4", [1, 2]),
        (SCOPE, "--column 2", "--lines 8-", "--column 2 --lines 8-", [0.25, 0.5, 1.5]),
    ],
)
def test_a_refusal_names_the_flag_that_works(offline, content, flags, advice, mended, expected):
    file = offline.file("t.csv", content)
    assert advice in offline.refusal("convert", file, *flags.split())
    assert offline.array("convert", file, *mended.split()).tolist() == expected


@pytest.mark.parametrize("encoding", ["cp1252", "cp850", "macintosh"])
def test_other_encodings_are_read_by_their_flag(offline, encoding):
    command = ["convert", offline.file("t.csv", GERMAN.encode(encoding)), "--column", "Temp (°C)"]
    said = offline.refusal(*command)
    assert "--encoding" in said
    assert "\ufffd" not in said
    assert offline.array(*command, "--encoding", encoding).tolist() == [21.5, 22.25]
    assert "is unknown" in offline.refusal(*command, "--encoding", "klingon")
    assert "at byte 12" in offline.refusal(*command, "--encoding", "utf-8")


def test_bytes_that_are_no_text_do_not_reach_the_terminal(offline):
    said = offline.refusal("convert", offline.file("t.csv", b"1\n\x9b2J\xb0\n2\n"))
    assert r'"\x9b2J\xb0" is not a number' in said


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("# v in degC\n# time v hum\n1 20 5\n3 40 6\n", [20, 40]),
        ("Setting one: on\n" * 12 + "t;v;w\n1;20;5\n3;40;6\n", [20, 40]),
        ("Name v\nA 1,5\nB 2,5\n", [1.5, 2.5]),
    ],
)
def test_the_name_settles_the_line_and_the_delimiter(offline, content, expected):
    file = offline.file("t.txt", content)
    assert offline.array("convert", file, "--column", "v").tolist() == expected
