"""A file as users really save it gives the clean file's numbers, or a message with the cause."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from helpers import GOOD, assert_clean, clean_table, load, zipped
from hypothesis import given, settings
from hypothesis import strategies as st

import harness
from harness import machine


@settings(max_examples=120, suppress_health_check=["function_scoped_fixture"])
@given(
    seed=st.integers(0, 9),
    sep=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    marks=st.sampled_from(
        [("", "."), (",", "."), ("", ","), (".", ","), ("\xa0", ","), ("'", ".")]
    ),
    money=st.sampled_from(["{}", "${}", "{} €"]),
    missing=st.sampled_from(["", "NA", "?", "null", "#N/A", "-"]),
    dates=st.sampled_from(
        ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"]
    ),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    extras=st.sets(st.sampled_from(["padding", "title", "blank rows", "blank column"])),
)
def test_a_table_reads_back_from_any_dialect(
    seed, sep, encoding, newline, marks, money, missing, dates, quoting, extras
):
    def number(value, places):
        return f"{value:,.{places}f}".translate({ord(","): marks[0], ord("."): marks[1]})

    table = clean_table(seed)
    rows = [list(table.columns)] + [
        [missing if np.isnan(a) else money.format(number(a, 2)), number(n, 0), t, f"{d:{dates}}", c]
        for a, n, t, d, c in table.itertuples(index=False)
    ]
    if "padding" in extras:
        rows = [[f" {cell} " for cell in row] for row in rows]
    if "blank column" in extras:
        rows = [[*row[:2], "", *row[2:]] for row in rows]
    if "blank rows" in extras:
        rows = [*rows[:9], [], [""] * len(rows[0]), *rows[9:], []]
    if "title" in extras:
        rows = [["Card report, March 2024"], [], *rows]
    written = io.StringIO()
    csv.writer(written, delimiter=sep, lineterminator=newline, quoting=quoting).writerows(rows)
    assert_clean(load(written.getvalue().encode(encoding)), seed)


def test_every_format_gives_the_same_data():
    table = clean_table()
    text = table.to_csv(index=False)
    assert load(gzip.compress(text.encode()), "my.cards.csv.gz").name == "my.cards"
    assert_clean(harness.load("my.cards.csv.gz"))
    assert_clean(load(zipped(t_csv=text, readme_txt="hello"), "t.zip"))
    assert_clean(load(table.to_parquet(), "t.parquet"))
    assert_clean(load(table.to_csv()))
    assert_clean(load("# made by a script\n# " + text))
    assert_clean(load("sep=;\n" + table.to_csv(index=False, sep=";")))
    assert_clean(load(text + text.split("\n")[0]))
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame({"About": ["a cover"]}).to_excel(book, sheet_name="Notes")
        table.to_excel(book, sheet_name="Cards", index=False, startrow=2, startcol=1)
    assert_clean(harness.load("t.xlsx"))
    with pd.ExcelWriter("t.xlsx", mode="a") as book:
        clean_table(1).to_excel(book, sheet_name="Later", index=False)
    with pytest.raises(harness.UsageError, match=r"'Cards', 'Later'.*--sheet"):
        harness.load("t.xlsx")
    assert_clean(harness.load("t.xlsx", sheet="Later"), seed=1)


@pytest.mark.parametrize(
    "body",
    ["1.5, 'a b', no\n% a comment\n?, c, no\n0, c, yes\n", "{0 1.5}\n{0 ?, 1 c}\n{1 c, 2 yes}\n"],
)
def test_arff_and_keel(body):
    head = (
        "% notes\n@relation r\n@attribute 'the size' real [0.0, 2.0]\n@attribute kind {'a b', c}\n"
    )
    dataset = load(head + "@attribute sick{no, yes}\n@outputs sick\n@data\n" + body, "t.dat")
    assert dataset.X.fillna({"the size": -1}).to_numpy().tolist() == [
        [1.5, "a b"],
        [-1, "c"],
        [0, "c"],
    ]
    assert (dataset.target, dataset.y.tolist()) == ("sick", [0, 0, 1])


def test_signs_percentages_and_times_of_day():
    dataset = load(
        "a;b;c;y\n(1,50);12,5%;00:01:30;0\n2,25-;-3 %;10:00;0\n\u22123;100%;23:59:59;1\n"
    )
    assert dataset.X.to_numpy().T.tolist() == [
        [-1.5, -2.25, -3],
        [0.125, -0.03, 1],
        [90, 36000, 86399],
    ]


@pytest.mark.parametrize("written", ["serial", "digits"])
def test_dates_written_as_numbers_in_a_column_named_for_them(written):
    table = clean_table()
    serial = (table.day - pd.Timestamp("1899-12-30")).dt.days
    table["day"] = serial if written == "serial" else table.day.dt.strftime("%Y%m%d")
    table.loc[::2, "town"] = table.town[::2].str.replace(" ", "\xa0")
    assert_clean(load(table.to_csv(index=False)))
    assert load(table.rename(columns={"day": "updates"}).to_csv()).X.updates.dtype == float


def test_a_trailing_comma_on_data_rows_shifts_nothing():
    header, *rows = clean_table().to_csv(index=False).splitlines()
    assert_clean(load("\n".join([header, *(row + "," for row in rows)])))
    assert_clean(load("\n".join([header, *rows[:5], rows[5] + ",", *rows[6:]])))


def test_numbers_and_na_may_name_columns_and_categories():
    dataset = load("0,1,target\n.5,NA,0\n.7,None,0\n.1,EU,1\n.2,,0\n")
    assert list(dataset.X) == ["0", "1"]
    assert list(dataset.X["1"].cat.categories) == ["EU", "NA", "None"]


@pytest.mark.parametrize(
    ("text", "message", "options", "first"),
    [
        ("a;y\n1.234;0\n5;0\n7;1\n", r"Line 2, column 'a'.*--decimal", {"decimal": ","}, 1234),
        ('a,y\n"1,234",0\n5,0\n7,1\n', r"Line 2, column 'a'.*--decimal", {"decimal": ","}, 1.234),
        (
            "a,y\n01/02/2024,0\n03/04/2024,0\n05/06/2024,1\n",
            r"Line 2, column 'a'.*--date-order",
            {"date_order": "dmy"},
            pd.Timestamp("2024-02-01"),
        ),
        ("4,no\n5,no\n6,yes\n", "--no-header", {"no_header": True, "target": "c2"}, 4),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(text, message, options, first):
    with pytest.raises(harness.UsageError, match=message):
        load(text)
    assert load(text, **options).X.iloc[0, 0] == first


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,y\n" + GOOD + "4.5,0\n" + GOOD, "Line 5 has 2 cells.*column 3"),
        ("a,b,y\n" + GOOD + "4,5,x,0\n" + GOOD, "Line 5 has 4 cells.*column 4"),
        ("a,y\n" + GOOD, "Line 2, column 3"),
        ("y,b,y\n" + GOOD, "Line 1: columns 1 and 3 are both named 'y'"),
        ('a,y,b\n1,0,x\n2,1,"x\n3,0,x\n4,1,x\n', "Line 3, column 3: a quote"),
        ("a,b,y\n", "no row of data"),
        ("", "empty"),
        (bytes(range(256)) * 4, "binary"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:4d\nsize 1\n", "git lfs pull"),
        ("<!doctype html><p>Sign in</p>", "HTML"),
        (gzip.compress(GOOD.encode() * 99)[:-12], "cannot be read"),
        (b"PAR1\0 cut short", "cannot be read"),
        (zipped(a_csv=GOOD, b_csv=GOOD), r"a\.csv, b\.csv"),
    ],
    ids=range(13),
)
def test_a_bad_file_gets_one_line_with_the_cause(content, message):
    with pytest.raises(harness.UsageError, match=message) as raised:
        load(content)
    assert str(raised.value).startswith("t.csv: ")
    assert "\n" not in str(raised.value)


def test_data_past_the_machines_limits_is_refused(monkeypatch):
    monkeypatch.setattr(machine, "total_memory", lambda: 1_000_000)
    with pytest.raises(harness.UsageError, match="Unpacked"):
        load(gzip.compress(GOOD.encode() * 100_000), "t.csv.gz")
    with pytest.raises(harness.UsageError, match="over 22,222 cells"):
        load("a,b,y\n" + GOOD * 3000)


@pytest.mark.parametrize(
    ("usual", "last", "first_value", "last_value"),
    [
        ("{}", "7.5", 1, 7.5),
        ("{}", "7,5", 1, 7.5),
        ("{},125", "7,5", 1.125, 7.5),
        ("{}.125", "7.5", 1.125, 7.5),
        ("{},125", "1,007.5", 1125, 1007.5),
        ("{}.125", "1.007,5", 1125, 1007.5),
        ("{},5", "1.007", 1.5, 1007),
    ],
)
def test_the_last_cell_of_a_long_column_can_settle_its_decimal_mark(
    usual, last, first_value, last_value
):
    cells = [*(usual.format(1 + row % 7) for row in range(400)), last]
    lines = (f"{cell};{int(row % 6 == 0)}\n" for row, cell in enumerate(cells))
    amounts = load("amount;Class\n" + "".join(lines)).X["amount"]
    assert (amounts.iloc[0], amounts.iloc[-1]) == (first_value, last_value)
