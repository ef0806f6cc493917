"""polars frames and Arrow tables give what the same pandas frame gives."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import clean_table, make_frame

import harness

pytestmark = pytest.mark.pitfall(95)
KINDS = [pl.from_pandas, pa.Table.from_pandas, pa.RecordBatch.from_pandas]


@pytest.mark.parametrize("convert", KINDS)
def test_names_and_kinds_are_kept(convert):
    frame = clean_table().assign(
        shop=pd.Categorical(["a", "b", None] * 20),
        card_id=pd.array([2**60 + 1, 2**60 + 2, None] * 20, "Int64"),
        online=pd.array([True, None, False] * 20),
    )
    frame = frame.sample(frac=1, random_state=0)
    expected = harness.load(frame)
    pd.testing.assert_frame_equal(harness.load(convert(frame)).X, expected.X)
    apart = harness.load(convert(frame.drop(columns="Class")), convert(frame)["Class"])
    assert apart.digest == expected.digest


def test_new_rows_are_matched_by_name():
    frame = make_frame()
    run = harness.evaluate(pl.from_pandas(frame), strategies=["baseline-lr"], jobs=1, folds=2)
    model = harness.load_model(run.export(path="m.model.zip"))
    for convert in KINDS:
        pd.testing.assert_frame_equal(
            model.predict(convert(frame[["c", "b", "a"]])), model.predict(frame)
        )


def test_a_lazy_frame_and_two_columns_of_one_name_are_refused():
    with pytest.raises(harness.UsageError, match="collect"):
        harness.load(pl.from_pandas(make_frame()).lazy())
    with pytest.raises(harness.UsageError, match="both named 'a'"):
        harness.load(pa.table([[1, 2], [3, 4], [0, 1]], names=["a", "a", "Class"]))
