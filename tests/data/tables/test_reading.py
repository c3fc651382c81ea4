from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from vadkit import VadkitError
from vadkit.data.tables import csv_file
from vadkit.data.tables.encoding import Encoding
from vadkit.data.tables.table import Table


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(text, decimal=None):
    Path("t.csv").write_bytes(text.encode())
    return Table(Path("t.csv"), ["a"], decimal)


def learn(opened, **declared):
    return Encoding.learn(opened, list(opened.frame.columns), np.arange(len(opened)), declared)


def column(name, cells):
    pd.DataFrame({"a": np.arange(len(cells)) / 8, name: cells}).to_csv("t.csv", index=False)
    return Table(Path("t.csv"))


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("a;b\n950;0,5\n1.200;2\n12.500;3\n", None, [950, 1200, 12500]),
        ("a;b\n950;1\n1.200;2\n12.500;3\n", "comma", [950, 1200, 12500]),
        ("a;b\n950;1\n1.200;2\n12.500;3\n", "point", [950, 1.2, 12.5]),
        ("a;b\n1.200;1\n1.200.000;2\n", None, [1200, 1_200_000]),
        ("a;b\n1.200;0.5\n2.125;2\n", None, [1.2, 2.125]),
        ("a;b\n1.200;1\n0.500;2\n", "comma", [1.2, 0.5]),
        ('a,b\n1.250,"1,2"\n2.500,3\n', None, [1.25, 2.5]),
        ('a,b\n1.250,"1.234,5"\n950,3\n', None, [1250, 950]),
        ('a,b\n"1,250",0.5\n950,3\n', None, [1250, 950]),
        ("a,b\n1.250,192.168.100.200\n2,x\n3,y\n", None, [1.25, 2, 3]),
    ],
)
def test_a_mark_is_settled_by_the_column_the_user_or_the_file(text, decimal, expected):
    assert table(text, decimal).numbers(["a"]).ravel().tolist() == expected


@pytest.mark.parametrize(
    "text",
    [
        "a;b\n950;1\n1.200;2\n12.500;3\n",
        "a\tb\n950\t1\n1.200 €\t2\n",
        "a;b\n950;1\n1,200;2\n",
        "a,b\n950,1\n1.200,2\n",
        "a;version\n950;1.1\n1.200;2.4\n",
        "a;note\n1;2.5\n1.234;fine\n2;good\n",
    ],
)
def test_a_number_with_two_readings_is_refused(text):
    with pytest.raises(VadkitError, match=r"line 3: a '1[.,]2.*thousands or decimals.*--decimal"):
        table(text).numbers(["a"])


def test_new_rows_get_the_marks_of_training_unless_their_file_differs():
    encoding = learn(table("a;b\n1.200;1\n950;2\n", "comma"))
    assert encoding.apply(table("a;b\n2.500;1\n")).tolist() == [[2500, 1]]
    assert encoding.apply(table("a,b\n2.500,1\n")).tolist() == [[2.5, 1]]
    with pytest.raises(VadkitError, match="thousands or decimals"):
        encoding.apply(table("a;b\n2.500;0.5\n"))


def test_a_run_of_format_1_reads_cells_as_it_did_in_training():
    old = Encoding({"a": 1.0, "code": 7.0}, [], {"city": ["new york", "new\u00a0york"]}, [])
    assert old.apply(table("a;code;city\n1.200;007;New\u00a0York\n")).tolist() == [[1.2, 7, 0, 1]]
    assert old.apply(table('a,code,city,tags\n1.250,7,new york,"1,2"\n')).tolist() == [[1250, 7, 1, 0]]


DAYS = pd.Timestamp("2024-02-20 14:05") + pd.to_timedelta(np.arange(60) // 3, "D")
SERIALS, RANDOM = 45_342 + np.arange(60) // 3, np.random.default_rng(0)
SPELLINGS = "%Y-%m-%d|%d.%m.%Y|%d.%m.%y|%m/%d/%y %I:%M %p|%d-%b-%y|%A, %B %d, %Y|%Y-%m-%dT%H:%M:%S+01:00|%m/%Y"
KINDS = {
    "left out": [
        *(("x", DAYS.strftime(spelling)) for spelling in SPELLINGS.split("|")),
        ("date", DAYS.strftime("%Y%m%d")),
        *(("Date", SERIALS), ("OrderDate", SERIALS + 0.25), ("created_at", DAYS.astype("datetime64[s]").astype(int))),
        *((name, RANDOM.permutation(60) * 977) for name in ("TransactionID", "customer.id", "ID_order", "UUID")),
        *((name, 7000 + np.arange(60)) for name in ("userid", "Invoice No.", "row_index", "Order #")),
        ("x", [f"order {each}" for each in range(60)]),
    ],
    "number": [
        *((name, RANDOM.normal(1.5, 0.1, 60)) for name in ("refractive_index", "pipe_ID", "index")),
        *((name, RANDOM.permutation(900)[:60]) for name in ("air quality index", "amount_paid", "response_time")),
        ("salary", RANDOM.integers(41_000, 49_000, 60)),
        ("salary", 500 * RANDOM.integers(82, 98, 60)),
        *((name, RANDOM.integers(9e8, 1.1e9, 60)) for name in ("cpu_time", "bytes_received", "time", "elapsed")),
        *((name, SERIALS) for name in ("fan_speed", "year_to_date", "SalesToDate", "pressure", "month", "x")),
        *((name, np.sort(RANDOM.integers(20_000, 90_000, 60))) for name in ("amount_paid", "bid", "index", "key")),
        ("rate", [f"1.{1950 + each}" for each in range(60)]),
        ("cents", [f"{each * 37:08}" for each in range(60)]),
        ("nanoseconds", [f"{4 * 10**17 + each * 10**9}" for each in range(60)]),
        ("weight", [f"{each / 4} kg" for each in range(60)]),
        ("customer_id", RANDOM.integers(0, 60, 60)),
        ("zip", 10_000 + np.arange(60) * 7),
        ("hour", [f"{each % 24:02}" for each in range(60)]),
        ("year", 2000 + np.arange(60) % 20),
    ],
    "category": [
        *(("x", cells * 20) for cells in (["007", "07", "7"], ["07", "7", "8"], ["01234", "90210", "10001"])),
        *((name, [1101, 1102, 2207] * 20) for name in ("store_id", "ZipCode")),
        ("network", ["3G", "4G", "5G"] * 20),
        ("version", ["1.1", "1.10", "2.0"] * 20),
        *(("x", cells * 20) for cells in (["May", "June", "July"], ["Market 1", "Set 2", "1.2.10"])),
        ("x", ["New York", "new\u00a0york", " new  york\u200b", "Zu\u0308rich", "Zürich", "O\u2019Hare", "o'hare"] * 9),
    ],
}


@pytest.mark.parametrize(("kind", "name", "cells"), [(kind, *each) for kind in KINDS for each in KINDS[kind]])
def test_a_columns_kind_is_told_from_its_name_and_cells(kind, name, cells, caplog):
    encoding = learn(column(name, cells))
    assert name in {"left out": encoding.left_out, "number": encoding.medians, "category": encoding.categories}[kind]
    assert (f"leaving out {name} (" in caplog.text) == (kind == "left out")
    assert kind != "category" or len(encoding.categories[name]) == 3


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *((cell, -1065.19) for cell in ("$(1065.19)", "($1,065.19)", "$ (1,065.19)", "1065.19-", "$1,065.19 -")),
        *((cell, -1065.19) for cell in ("-$1065.19", "(1.065,19) €", "1.065,19- EUR", "USD \u20131065.19")),
        ("(12.5%)", -0.125),
        (" $ -   ", 0),
        ("₹1,06,519.50", 106_519.5),
    ],
)
def test_amounts_as_accountants_write_them(cell, expected):
    assert table(f"a;b\n{cell};x\n7;y\n").numbers(["a"]).ravel().tolist() == [expected, 7]


@pytest.mark.parametrize("cell", ["-5.25-", "(-5.25)", "5.25 CR"])
def test_an_unclear_sign_is_refused(cell):
    with pytest.raises(VadkitError, match=r"line 2: a .* is no finite number"):
        learn(table(f"a;b\n{cell};x\n7;y\n8;y\n"))


def test_new_rows_must_have_the_unit_of_training():
    encoding = learn(table("a,b\n1.5 kg,1\n2.5 kg,2\nN/A,3\n"))
    assert encoding.apply(table("a,b\n40 kg,1\n7,1\n"))[:, 0].tolist() == [40, 7]
    with pytest.raises(VadkitError, match="line 2: a '40 g' is no finite number"):
        encoding.apply(table("a,b\n40 g,1\n"))


def test_a_word_that_never_changed_and_a_phrase_that_recurs_in_free_text_are_kept(caplog):
    assert learn(column("x", ["ok"] * 9)).apply(table("a,x\n0,ok\n0,error\n"))[:, 1].tolist() == [1, 0]
    encoding = learn(column("x", ["chargeback"] * 3 + [f"call {each}" for each in range(30)]))
    assert encoding.apply(table("a,x\n0,Chargeback\n0,b\n0,c\n"), is_new=True)[:, 1].tolist() == [1, 0, 0]
    assert not caplog.text


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.sampled_from(["1,x\n", '"2","y, z"\r\n', "3", ",", ",", "\n", "\n", " ", '"', "\r", "4,y\0\n"]), max_size=9
    )
)
def test_the_quick_reader_gives_what_the_careful_one_does(pieces):
    def read():
        try:
            return table("Title,\na,b\n" + "".join(pieces)).frame.to_dict()
        except VadkitError as error:
            return str(error)

    quick = read()
    with mock.patch.object(csv_file, "_read_regular", return_value=None):
        assert quick == read()


def test_a_declared_kind_is_kept_and_whole_numbers_match_with_or_without_a_gap_in_their_column():
    assert "x" in learn(column("x", SERIALS), x="number").medians
    encoding = learn(column("x", [1, 2, None] * 3), x="category")
    assert encoding.categories == {"x": ["", "1", "2"]}
    assert encoding.apply(table("a,x\n0,2\n0,3\n")).tolist() == [[0, 0, 0, 1], [0, 0, 0, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,b,c\n1,x,0\n2,"y,0\n3,x,1\n4,"z,0\n5,x,1\n', "line 3: an unclosed quote .* line 5"),
        ('a,b,c\n1,"x,0\n2,y,0\n3,5 inch",1\n', "line 2: an unclosed quote .* line 4"),
        ('a,b,c\n1,x,0\n2,"y,0\n3,x,1\n', "line 3: an unclosed quote"),
        ('a,b,c\n1,5",0\n2,y,"cut sh', "line 3: an unclosed quote"),
        ("a,b,c\n1,x,0\n2,y", "line 3: has 2 of the header's 3 cells"),
        ("a,b,c\n" + "1,x,0\n" * 10 + "2,y,", "line 12: ends where c should be"),
        ('a,b,c\n1,"two\nlines",0\n2,y\n3,x,1\n', "line 4: has 2 of"),
        ("a,b,c\n1,x,\n2,y\n3,x\n", "line 3: has 2 of"),
        ("a,b,c\n1,x,0\n2,y,z,0\n", "line 3: has 4 cells"),
        ("b,a,c\nx,1,0\ny,2,1\nTotal,3,\n", "line 4: starts with 'Total'"),
    ],
)
def test_a_damaged_line_is_named(text, message):
    with pytest.raises(VadkitError, match=message):
        table(text)


def test_texts_of_several_lines_and_rows_that_always_omit_empty_ends_are_read(caplog):
    frame = table('a,b\n1,"Hello\nworld, again"\n2,"Big" Bob,\n\ufeffa,b\n3\n4\n').frame
    assert frame["b"].to_dict() == {2: "Hello\nworld, again", 4: "Big Bob", 6: "", 7: ""}
    assert "lines 6, 7 have too few cells" in caplog.text
