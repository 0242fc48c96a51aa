"""sort --by-column, on columns that are not plain numbers."""

import pytest


def table_of(cli, cells):
    rows = "".join(f'"{cell}";{i}\n' for i, cell in enumerate(cells))
    return cli.file("t.csv", f"key;row\n{rows}")


# Each is in its right order.
@pytest.mark.parametrize(
    ("cells", "warning"),
    [
        (["Zoe", "al", "ann", "bob", "émile", ""], ""),
        (["2023-12-31 23:00:00", "2024-03-01", "2024-03-01 9:05", "2024-03-01 10:00:00.5"], ""),
        (["2024-03-01T10:00:00+02:00", "2024-03-01T09:00:00Z", "2024-03-01T05:00-05:00"], ""),
        (["2024/9/30", "2024/10/1", "NA"], ""),
        (["9:05", "10:00", "1:30 PM"], ""),
        (["02/01/2024", "13/01/2024", "01/02/2024"], "DD/MM/YYYY"),
        (["12/31/2023 11:00 AM", "12/31/2023 1:00 PM", "1/2/2024"], "MM/DD/YYYY"),
        (["02.01.2024", "01.02.2024"], "DD.MM.YYYY"),
        (["31-Dec-99", "1-Jan-00", "1-Apr-00"], "DD-Mon-YY"),
        (["March 9, 2024", "April 1, 2024"], "Mon DD, YYYY"),
        (["Jan-24", "Feb-24", "Mar-24"], "Mon-YY"),
        (["Tue, 05 Mar 2024 10:00:00 GMT", "Mon, 01 Apr 2024 09:00:00 GMT"], "Day, DD Mon YYYY"),
        (["Tue Mar  5 10:00:00 2024", "Mon Apr  1 09:00:00 2024"], "Day Mon DD"),
        (["week 10", "week 9"], "sorted as text"),
        ([-(2**63), 0.5, 2**53, 2**53 + 1, 2**64, 2**64 + 1, ""], ""),
        (["10 kg", "9 kg"], "sorted as text"),
    ],
    ids=str,
)
def test_text_dates_and_large_integers_sort(cli, cells, warning):
    file = table_of(cli, reversed(cells))
    done = cli("sort", file, "--by-column", "key")
    rows = [int(line.rpartition(";")[2]) for line in done.stdout.splitlines()[1:]]
    assert rows == list(reversed(range(len(cells))))
    assert warning in done.stderr if warning else done.stderr == ""


def test_equal_text_keeps_its_order_either_way(cli):
    file = table_of(cli, "baba")
    command = ["sort", file, "--by-column", "key", "--indices"]
    assert cli.array(*command).tolist() == [1, 3, 0, 2]
    assert cli.array(*command, "--descending", "--top", 3).tolist() == [0, 2, 1]


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["01/02/2024", "02/01/2024"], "may be DD/MM/YYYY or MM/DD/YYYY"),
        (["2024-03-01", "soon"], 'line 3, column 1: "soon" is not a date'),
        (["2024-03-01", "2024-02-30"], '"2024-02-30" is not a date'),
        (["10", "9", "1o"], '"1o" is not a number'),
    ],
)
def test_an_order_that_is_in_doubt_is_refused(cli, cells, words):
    assert words in cli.refusal("sort", table_of(cli, cells), "--by-column", "key")
