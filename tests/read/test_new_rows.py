"""New rows are read by the schema alone, and a batch that has plainly broken is told apart."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import UsageError
from harness.data.schema import ColumnSchema, Schema, TextFormat
from harness.options import ReadOptions
from harness.read.drift import DriftReport, check_drift
from harness.read.formats.files import from_frame
from harness.read.infer.typed import apply_schema, infer_types

pytestmark = pytest.mark.filterwarnings("error")
LONG = "1234567890123456789"


def learn(frame, **kinds):
    frame = pd.DataFrame(frame)
    return infer_types(
        from_frame(frame), {name: kinds.get(name) for name in frame}, ReadOptions()
    ).schema


def read(schema, frame, **reading):
    return apply_schema(from_frame(pd.DataFrame(frame)), schema, ReadOptions(**reading)).frame


@pytest.mark.parametrize(
    ("cell", "level"),
    [
        *((cell, "5411") for cell in ("5411", "5411.0", 5411, 5411.0, " 5411", "5,411", "5411,0")),
        *((cell, "02115") for cell in ("2115", 2115.0, "002115", '="02115"')),
        *((cell, "120000") for cell in ("1.2E+5", "1.20E+05", "1,2E+05")),
        *((cell, LONG) for cell in (int(LONG), float(LONG), repr(float(LONG)))),
        ("WEB", "Web"),
        ("phone", "phone"),
        (9999.0, "9999"),
        ("9999.0", "9999"),
        ("7", "7"),
    ],
)
def test_a_code_finds_its_level_and_an_unseen_one_stays_itself(cell, level):
    schema = learn({"x": ["5411", "02115", "120000", "Web", LONG, "07", "007"]}, x="category")
    assert read(schema, {"x": [cell]}).x.tolist() == [level]


POOLS = {
    "amount": ["1,5", "1.234", "1,234", "1.234,5", "2.5", "12", "5 %", "-", "oops", "1e3", None],
    "when": [
        *("01/02/24", "13/02/2024", "02/13/2024", "01/02/60", "2024-03-04", "2024-03-04 05"),
        *("9999-12-31", "2024-03-04T05:06:07.123456789+02:00", "45000", "0", "3 Feb 61", None),
    ],
    "open_date": ["20240131", "99991231", "0", "45000", "2024-01-31", "20241399", None],
    "ticked": ["Yes", "no", "1", "0.0", "maybe", None],
    "shop": ["a", "A", "5411.0", "new", "NEW", "NA", None],
}
SCHEMA = learn({
    "amount": ["1,5", "2,25"],
    "when": ["13/02/24", "01/03/24"],
    "open_date": [20240101, 20240301],
    "ticked": ["Yes", None],
    "shop": ["a", "5411"],
})  # fmt: skip


@settings(max_examples=60, suppress_health_check=["function_scoped_fixture"])
@given(st.data(), st.sampled_from(list(POOLS)))
def test_no_row_changes_another(data, name):
    cells = data.draw(st.lists(st.sampled_from(POOLS[name]), min_size=2, max_size=5, unique=True))
    schema, stated = SCHEMA.only([name]), {"decimal": ",", "date_order": "dmy"}
    together = read(schema, {name: [*cells, POOLS[name][0]]}, **stated)[name].tolist()
    alone = [read(schema, {name: [cell]})[name].iloc[0] for cell in cells]
    shown = [[None if pd.isna(value) else value for value in each] for each in (alone, together)]
    assert shown[0] == shown[1][:-1]


def test_a_lone_row_is_read_as_the_training_rows_were():
    row = {
        "amount": "1.234",
        "when": "01/02/24",
        "open_date": 20240131,
        "ticked": None,
        "shop": "A",
    }
    assert read(SCHEMA, [row]).iloc[0].tolist() == [
        *(1234, datetime(2024, 2, 1), datetime(2024, 1, 31), False, "a")
    ]
    births = learn({"dob": ["25/03/50", "25/03/99"], "birth_date": [15_000, 30_000]})
    found = read(births, {"dob": ["01/02/45"], "birth_date": [16_469]})
    assert found.iloc[0].tolist() == [datetime(1945, 2, 1)] * 2


def test_rows_formatted_unlike_the_training_rows_are_never_misread():
    schema = learn({"a": ["1.5", "2.25"], "n": ["1", "7"]})
    assert read(schema, {"a": ["1,5", "2,25"], "n": ["1", "2"]}).a.tolist() == [1.5, 2.25]
    german = {"a": ["1,5", "2,25"], "n": ["1", "1.234"]}
    with pytest.raises(UsageError, match=r"Row 2, column 'n'.*--decimal"):
        read(schema, german)
    assert read(schema, german, decimal=",").n.tolist() == [1, 1234]
    with pytest.raises(UsageError, match="--date-order"):
        read(learn({"d": ["2024-01-02"]}), {"d": ["01/02/2024", "13/02/2024"]})


@pytest.mark.parametrize(
    ("name", "cells", "message"),
    [
        ("amount", ["yes", "no"], "holds no numbers"),
        ("amount", pd.to_datetime(["2024-01-01", "2024-01-02"]), "holds no numbers"),
        ("when", [1.5, 2.5], "holds no dates"),
        ("ticked", ["web", "shop"], "holds no yes or no"),
    ],
)
def test_a_whole_column_of_the_wrong_kind_is_refused(name, cells, message):
    with pytest.raises(UsageError, match=f"'{name}' {message}"):
        read(SCHEMA.only([name]), {name: cells})
    with pytest.raises(UsageError, match=f"missing column.*'{name}'"):
        read(SCHEMA.only([name]), {"other": cells})


def test_a_schema_that_knows_only_kinds():
    columns = {
        "a": ColumnSchema("number"),
        "c": ColumnSchema("category"),
        "d": ColumnSchema("date"),
    }
    rows = {"a": ["yes", "0:01"], "c": [5411.0, None], "d": ["01/02/68", "01/02/69"]}
    found = read(Schema(columns, TextFormat(".", "mdy")), rows)
    assert found.iloc[0].tolist() == [1, "5411", datetime(2068, 1, 2)]
    assert (found.a[2], found.d[2]) == (60, datetime(1969, 1, 2))


def draw(rows, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame({
        "amount": random.lognormal(3, 0.5, rows),
        "rare": np.where(random.random(rows) < 0.05, random.random(rows), np.nan),
        "channel": random.choice(["web", "shop", "phone"], rows),
        "merchant_id": random.integers(0, 100, rows),
        "account": [f"A{seed}-{row // 10}" for row in range(rows)],
        "ticked": np.where(random.random(rows) < 0.3, "Yes", None),
        "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 99, rows), "D"),
    })  # fmt: skip


TRAINED = learn(draw(2000))


def judged(frame):
    return check_drift(read(TRAINED, frame), TRAINED)


@pytest.mark.parametrize("rows", [3, 100_000])
def test_typed_rows_pass_through_uncopied_but_for_infinities(rows):
    frame = read(TRAINED, draw(rows))
    assert np.shares_memory(read(TRAINED, frame).amount.to_numpy(), frame.amount.to_numpy())
    frame.loc[2, "amount"] = np.inf
    assert read(TRAINED, frame[frame.columns[::-1]]).amount.isna().tolist()[:3] == [0, 1, 0]
    assert frame.amount[2] == np.inf


@pytest.mark.parametrize("rows", [5, 30, 300, 3000])
def test_ordinary_batches_are_not_refused_though_every_account_is_new(rows):
    for seed in range(1, 6):
        found = judged(draw(rows, seed))
        assert not found.refusals
        assert [remark.split("'")[1] for remark in found.remarks] == ["account"]


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        *((name, None, "has gone empty") for name in ("amount", "channel", "ticked", "when")),
        ("channel", "app", "1 level(s) that training lacked, in 200 of 200 rows"),
        ("merchant_id", np.arange(200) + 1000, "200 level(s)"),
    ],
)
def test_a_broken_column_is_refused_by_name_but_a_few_rows_are_scored(name, value, words):
    frame = draw(200).assign(**{name: value})
    (refusal,) = judged(frame).refusals
    assert f"'{name}'" in refusal
    assert words in refusal
    assert not judged(frame[:5]).refusals
    assert judged(frame[:1]) == DriftReport()


@pytest.mark.parametrize(
    ("name", "value", "rows", "words"),
    [
        ("amount", np.nan, 60, "blank in 60 of 200 rows, against 0%"),
        ("amount", 1e6, 3, "far outside its training range in 3 row(s)"),
        ("channel", "app", 7, "in 7 of 200 rows"),
        ("merchant_id", 1000, 200, "1 level(s)"),
    ],
)
def test_milder_drift_is_counted(name, value, rows, words):
    frame = draw(200)
    frame.loc[: rows - 1, name] = value
    found = judged(frame)
    assert not found.refusals
    assert [words in remark for remark in found.remarks] == [True]
