"""Each column gets one kind, from all its cells."""

import json
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from helpers import make_frame

import harness
from harness.data.schema import Schema
from harness.options import ReadOptions
from harness.read.formats.files import from_frame
from harness.read.infer.kinds import likely_codes, reason_to_leave_out
from harness.read.infer.typed import infer_types
from harness.read.target import encode_known_labels

pytestmark = pytest.mark.filterwarnings("error")
DAYS = pd.date_range("2023-01-05", periods=120, freq="3D", unit="us")


def typed(cells, name="x", kind=None):
    return infer_types(from_frame(pd.DataFrame({name: cells})), {name: kind}, ReadOptions())


def column(cells, name="x", kind=None):
    return typed(cells, name, kind).frame[name]


def through_csv(**columns):
    rows = len(next(iter(columns.values())))
    make_frame(rows, rows // 5).assign(**columns).to_csv("t.csv", index=False)
    return harness.load("t.csv", shuffle=True)


@pytest.mark.parametrize(
    ("cells", "dtype", "values"),
    [
        (["Yes", "no", "YES"], "bool", [True, False, True]),
        (["t", "f", "?"], "boolean", [True, False, pd.NA]),
        ([True, False, True], "bool", [True, False, True]),
        ([True, False, None], "boolean", [True, False, pd.NA]),
        (["Yes", None, " "], "bool", [True, False, False]),
        (["1", None, "1"], "bool", [True, False, True]),
        ([1, np.nan, 1], "bool", [True, False, True]),
        (["No", None, "no"], "boolean", [False, pd.NA, False]),
        (["0", "1", "1"], "float64", [0, 1, 1]),
        (["yes", "no", "None"], "category", ["yes", "no", "None"]),
        (["F", "F", "M"], "category", ["F", "F", "M"]),
    ],
)
def test_flags(cells, dtype, values):
    found = column(cells)
    assert (str(found.dtype), found.tolist()) == (dtype, values)


@pytest.mark.parametrize("tick", ["Yes", 1, "x", "No", 5])
def test_one_value_beside_blanks_is_a_feature(tick):
    found = through_csv(flagged=[tick, None, None, None] * 25).X.flagged
    assert pd.factorize(found, use_na_sentinel=False)[0].tolist() == [0, 1, 1, 1] * 25


@pytest.mark.parametrize("sentinel", [0, -1, 99991231, 99999999])
@pytest.mark.parametrize("form", ["digits", "serial", "%d/%m/%Y"])
def test_a_sentinel_among_dates_is_missing(form, sentinel):
    serials = (DAYS - pd.Timestamp("1899-12-30")).days
    cells = list(serials if form == "serial" else DAYS.strftime(form.replace("digits", "%Y%m%d")))
    cells[::3] = [sentinel] * 40
    dataset = through_csv(open_date=cells)
    assert dataset.X.open_date[::3].isna().all()
    assert dataset.X.open_date[1::3].tolist() == DAYS[1::3].tolist()
    assert "stray-cells" not in [note.check for note in dataset.notes]


@pytest.mark.parametrize("name", ["spend_per_day", "paid_to_date", "day_total", "updates"])
def test_an_amount_is_not_a_date(name):
    assert column(np.linspace(30_000, 60_000, 51), name).dtype == float


@pytest.mark.parametrize(
    "text",
    [
        *("2024-04-20-21:30:00 ", "2024-04-20-21.30.00.000000", "2024-04-20_21:30"),
        *("20/Apr/2024:23:30:00 +0200", "2024-04-20T21:30:00Z", "20240420T213000"),
        *("4/20/24 9:30 PM", "Sat, 20 Apr 2024 21:30:00 GMT", "20-APR-24 21:30", "2024/4/20 21:30"),
        *("April 20th, 2024 at 9:30pm", "20.04.2024, 21.30", "2024-04-20 21:30:00.000000000"),
        *("Sat Apr 20 21:30:00 2024", "Sat Apr 20 23:30:00 CEST 2024"),
        "Sat Apr 20 22:30:00 +0100 2024",
    ],
)
def test_formats_of_a_datetime_beside_the_year_9999(text):
    found = column([text, "9999-12-31", "2024-01-01 10:00:00+05:00", "2024-01-01 10:00:00"])
    assert found.dtype == "datetime64[us]"
    assert found.tolist() == [
        datetime(2024, 4, 20, 21, 30),
        datetime(9999, 12, 31),
        datetime(2024, 1, 1, 5),
        datetime(2024, 1, 1, 10),
    ]


NOW = date.today().year


@pytest.mark.parametrize("form", ["%d-%m-%y", "%d %b %y"])
@pytest.mark.parametrize(
    ("name", "years"),
    [
        ("dob", range(NOW - 99, NOW + 1)),
        ("x", range(NOW - 82, NOW - 27)),
        ("x", range(NOW - 97, NOW - 18)),
        ("x", range(NOW - 2, NOW + 30)),
        ("x", [NOW - 57, NOW - 1, NOW]),
    ],
)
def test_two_digit_years_get_their_century(name, years, form):
    days = pd.DatetimeIndex([datetime(year, 3, 25) for year in years])
    assert column(days.strftime(form), name).tolist() == days.tolist()


def test_a_column_in_both_date_orders_is_a_question():
    with pytest.raises(harness.UsageError, match=r"Row 5.*both ways.*--date-order"):
        column(["13/02/2024", "02/13/2024"] * 2 + ["01/02/2024"])


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["PERU", "Peru", "Peru.", "Chile", "Peru "], ["Chile", "Peru"]),
        (["10", "9", "NA", "9.0", "1e+05", "007"], ["007", "9", "10", "100000"]),
        ([10.5, 2.0, np.nan], ["2", "10.5"]),
        (["1.10", "1.1", "b"], ["1.1", "1.10", "b"]),
        (pd.Categorical(["a", "A"], ["z", "a", "A"]), ["A", "a"]),
    ],
)
def test_levels_are_merged_and_sorted(cells, levels):
    assert column(cells, kind="category").cat.categories.tolist() == levels


def test_a_merged_level_keeps_its_rows():
    assert column(["b", "A", "B", "a", "a", "B", None]).cat.codes.tolist() == [0, 1, 0, 1, 1, 0, -1]


@pytest.mark.parametrize(
    ("name", "levels", "dtype"),
    [
        *((name, 80, "category") for name in ("merchant_id", "TERMINAL_ID", "userId", "card_no")),
        *(
            (name, 80, "float64")
            for name in ("paid", "month_id", "id_02", "price_index", "num_card_uses")
        ),
        ("has_id", 2, "float64"),
    ],
)
def test_an_id_that_repeats_is_a_category(name, levels, dtype):
    assert through_csv(**{name: np.arange(400) % levels}).X[name].dtype == dtype


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("order_id", np.arange(400) * 7919 % 100_003, "an identifier"),
        ("order_id", np.arange(400) % 380 * 7919, "an identifier"),
        ("order_id", np.arange(400) + 2**60, "an identifier"),
        ("ref", [f"T{row}" for row in range(400)], "an identifier"),
        ("Unnamed: 0", np.arange(400) % 250, "a row number"),
        ("ok", ["yes"] * 400, "constant"),
        ("customer", [f"C{row // 2}" for row in range(400)], None),
    ],
)
def test_what_is_left_out(name, cells, reason):
    assert reason_to_leave_out(name, column(cells, name)) == reason


def test_codes_are_told_from_counts_ages_and_amounts():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({
        "mcc": random.choice([5411, 742, 7995], 5000),
        "ROLE_FAMILY": 117_000 + random.zipf(1.4, 5000) * 7919 % 3000,
        "home": random.choice([2115, 10001, 94103, 60601, 30301], 5000),
        "visits": random.poisson(300, 5000),
        "x1": random.integers(18, 90, 5000),
        "x2": random.choice([199, 499, 999, 1250, 5000], 5000),
        "x3": random.lognormal(6, 1, 5000).round(),
        "x4": random.integers(1950, 2005, 5000),
        "x5": random.integers(1, 50, 5000) * 10_000,
        "x6": random.choice([128, 256, 512, 1024], 5000),
    })  # fmt: skip
    assert likely_codes(frame.astype(float)) == ["mcc", "ROLE_FAMILY", "home"]


def test_columns_by_name_position_list_or_pattern():
    table = from_frame(pd.DataFrame(columns=["V1", "V2", "a,b", "V*", "zip"]))
    assert table.columns("a,b", "--drop") == ["a,b"]
    assert table.columns("V*", "--drop") == ["V*"]
    assert table.columns("v[0-9], 5,V1", "--drop") == ["V1", "V2", "zip"]
    with pytest.raises(harness.UsageError, match=r"--drop: there is no column 'W\*'"):
        table.columns("zip,W*", "--drop")


@pytest.mark.parametrize("positive", [None, "1"])
@pytest.mark.parametrize(
    ("slips", "lines"), [({5: "1 2024-01-01", 9: "O"}, "line 7, 11"), ({399: "40"}, "line 401")]
)
def test_corrupt_labels_and_totals_are_refused_with_their_lines(slips, lines, positive):
    frame = make_frame().astype({"Class": "str"})
    frame.loc[list(slips), "Class"] = list(slips.values())
    frame.to_csv("t.csv", index=False)
    with pytest.raises(harness.UsageError, match=f"{lines} holds neither") as raised:
        harness.load("t.csv", positive=positive)
    assert "--positive" not in str(raised.value)


def test_later_labels_follow_the_first():
    later = pd.Series(["YES", "1.0", "false", None, "no"], name="y")
    np.testing.assert_equal(encode_known_labels(later, "Yes", ["No"]), [1, 1, 0, np.nan, 0])
    assert encode_known_labels(pd.Series([0, 0]), "1", ["0"]).tolist() == [0, 0]
    assert encode_known_labels(pd.Series(["a", "d"]), "a", ["b", "c"]).tolist() == [1, 0]
    with pytest.raises(harness.UsageError, match="line 1 holds neither: '2'"):
        encode_known_labels(pd.Series([0, 2]), "1", ["0"])


def test_a_schema_survives_json():
    frame = pd.DataFrame(
        {"a": ["1,5", "2"], "b": ["y", None], "c": ["p", "q"], "d": DAYS[:2], "e": None}
    )
    schema = infer_types(from_frame(frame), dict.fromkeys(frame), ReadOptions()).schema
    assert Schema.from_json(json.loads(json.dumps(schema.to_json(), allow_nan=False))) == schema


@pytest.mark.pitfall(91)
@pytest.mark.parametrize("codes", [["V50", "V51", "E812.1"], ["V50"] * 40, ["107A", "85C", "2A41"]])
def test_codes_with_letters_among_codes_without_are_a_category(codes):
    cells = [*map(str, range(100, 160))] * 10 + codes
    assert column(cells, "diagnosis").tolist() == cells


@pytest.mark.pitfall(91)
@pytest.mark.parametrize("typos", [["x12"], ["10k", "12k", "5kg"], ["unknown"] * 9])
def test_typos_and_units_make_no_category_of_numbers(typos):
    values = column([*map(str, range(100, 160))] * 10 + typos)
    assert (values.dtype, values.isna().sum()) == (float, len(typos))


@pytest.mark.pitfall(93)
@pytest.mark.parametrize(
    ("text", "utc"),
    [
        ("Sat Oct 26 2024 12:00:00 GMT+0200", "10:00"),
        ("Sat Oct 26 2024 12:00:00 GMT-0430 (Venezuela Time)", "16:30"),
        ("2024-10-26 12:00:00 UTC+02:00", "10:00"),
        ("2024-10-26T12:00:00+02:00[Europe/Paris]", "10:00"),
        ("26/10/2024 12:00 GMT-3", "15:00"),
        ("26/10/2024 12:00 UTC+530", "06:30"),
        ("2024-10-26 12:00:00 EDT", "16:00"),
        ("10/26/2024 1:00 PM PST", "21:00"),
        ("2024-10-26 12:00:00.000 ACST", "02:30"),
        ("2024-10-26 12:00:00 UTC", "12:00"),
    ],
)
def test_a_named_time_zone_gives_the_right_moment(text, utc):
    assert column([text] * 3).tolist() == [pd.Timestamp(f"2024-10-26 {utc}")] * 3


@pytest.mark.pitfall(93)
@pytest.mark.parametrize("form", ["%b-%Y", "%B %Y", "%Y-%m", "%b-%y"])
def test_a_month_with_its_year_is_its_first_day(form):
    months = pd.date_range("1998-01", periods=60, freq="MS")
    assert column(months.strftime(form)).tolist() == months.tolist()


@pytest.mark.parametrize(
    ("first", "step", "form"),
    [
        ("2019-12-30", "W-MON", lambda day: day.strftime("%G-W%V")),
        ("2019-10-01", "QS", lambda day: f"{day.year}Q{day.quarter}"),
        ("2019-10-01", "QS", lambda day: f"Q{day.quarter} {day.year}"),
        ("2019-10-01", "MS", lambda day: day.strftime("%b-%y")),
        ("2009-10-01", "QS", lambda day: day.strftime("%B %y")),
    ],
)
def test_a_period_is_its_first_day(first, step, form):
    days = pd.date_range(first, periods=60, freq=step)
    assert column([*map(form, days), None]).tolist() == [*days, pd.NaT]


@pytest.mark.parametrize(
    "months",
    [
        pd.date_range("1985", "2012", freq="MS").append(pd.DatetimeIndex(["1946-01", "1955-03"])),
        pd.date_range("1992", "2012", freq="YS"),
        pd.date_range("2024-01", "2024-06", freq="MS").delete(3),
    ],
)
def test_months_with_short_years_need_not_be_an_unbroken_run(months):
    assert column(months.strftime("%b-%y"), "born").tolist() == months.tolist()


@pytest.mark.parametrize(("count", "step"), [(365, "D"), (52, "7D"), (14, "D"), (24, "SMS")])
def test_days_with_no_year_are_not_months(count, step):
    days = pd.date_range("2023-02-20", periods=count, freq=step)
    assert column(days.strftime("%b-%d")).dtype == "category"


@pytest.mark.parametrize(
    "cells",
    [
        ["Market 10", "Market 20", "Market 35", "Market 40"],
        ["Junior 32", "Junior 33", "Junior 34", "Junior 35"],
        ["MAR-32", "DEC-40", "SEP-75", "MAR-41"],
    ],
)
def test_codes_that_start_like_a_month_are_categories(cells):
    assert column(cells * 5).dtype == "category"


@pytest.mark.parametrize("cell", ["Jan {:2} 10:15:00", "{:02} Jan 10:15:00", "20{0}-{1}"])
def test_times_with_no_year_and_seasons_are_not_dates(cell):
    assert column([cell.format(n, n + 1) for n in range(10, 20)]).dtype == "category"


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        (["12:30 AM", "9:00 am", "12:00 PM", "11:30:00PM"], [0.5, 9, 12, 23.5]),
        (["-1 days +18:00:00", "-1 day, 23:00:00", "2 Days 01:00:00"], [-6, -1, 49]),
    ],
)
def test_times_of_day_and_durations_become_seconds(cells, hours):
    assert (column(cells) / 3600).tolist() == hours


def test_a_day_that_does_not_exist_is_missing_and_noon_is_told_from_midnight():
    found = column(["31 Feb 2024 10:00", "1 Mar 2024 12:05:00 AM", "1 Mar 2024 12:05 PM"])
    assert found.tolist() == [pd.NaT, datetime(2024, 3, 1, 0, 5), datetime(2024, 3, 1, 12, 5)]


def test_a_time_zone_with_several_meanings_is_refused():
    with pytest.raises(harness.UsageError, match="IST has several meanings"):
        column(["2024-10-26 12:00:00 IST"] * 3)


@pytest.mark.pitfall(94)
@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M+00:00", "%Y/%m/%d", "%d/%m/%Y", "%d %b %Y"]
)
def test_dates_are_read_by_each_allowed_version_of_arrow(spelling):
    assert column(DAYS.strftime(spelling)).tolist() == DAYS.tolist()
