"""The explore page's numbers. test_pages.py looks at the page itself."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from helpers import make_frame, shared
from threadpoolctl import threadpool_limits

import harness
from harness.report.explore.page import page_values, plane
from harness.report.explore.profile import CHANCE_Z, profile, summaries
from harness.report.site import Site


def explored(data):
    with warnings.catch_warnings(action="error"), threadpool_limits(1):
        found = profile(data, 0)
        points, _, box = plane(found, 0)
        values = page_values(data, found, 0, box, list)
    assert np.isfinite(points).all()
    page = Site("site").write_explore_page(data, values).read_text(encoding="utf-8")
    assert not re.search(r"\b(nan|inf)\b", page)
    return page


def test_correlations_are_pearsons_on_the_balanced_rows():
    frame = make_frame(2000, 300)
    frame["plan"] = np.where((frame.a > 1) ^ (frame.c > 1), "monthly", "yearly")
    found = profile(harness.load(frame), 0)
    plain = frame.assign(plan=frame.plan == "monthly").iloc[found.balanced.indices].corr().Class
    assert found.balanced.y.mean() == 0.5
    assert [found.associations[name].r for name in "ab"] == pytest.approx(list(plain[["a", "b"]]))
    assert found.associations["plan"].r == pytest.approx(abs(plain["plan"]), abs=0.02)


def test_many_rare_levels_do_not_pass_for_a_signal():
    frame = make_frame(3000, 300)
    frame["shop"] = [f"s{n}" for n in np.random.default_rng(3).integers(0, 600, 3000)]
    data = harness.load(frame, keep="shop")
    found = profile(data, 0)
    assert found.associations["shop"].z < CHANCE_Z
    assert f"({frame.shop.nunique()} levels)" in explored(data)


def test_a_column_with_few_values_does_not_rank_first_by_chance():
    frame = make_frame(600, 300, signal=0.8)
    frame["rare"] = np.nan
    frame.loc[frame.groupby("Class").head(2).index, "rare"] = frame.Class + frame.c / 100
    found = profile(harness.load(frame, keep="rare"), 0)
    assert found.associations["rare"].r > 0.99
    assert found.strongest(1) == ["a"]


def test_a_column_is_ranked_by_its_most_correlated_encoding():
    frame, random = make_frame(2000, 300), np.random.default_rng(3)
    y, start = frame.Class.to_numpy(), pd.Timestamp("2024-01-01")
    weeks = start + pd.to_timedelta(7 * random.integers(0, 100, 2000), "D")
    frame["day"] = weeks + pd.to_timedelta(np.where(y, 2, random.integers(0, 7, 2000)), "D")
    frame["night"] = weeks + pd.to_timedelta(np.where(y, 3, random.integers(0, 24, 2000)), "h")
    frame["income"] = np.where(random.random(2000) < 0.05 + 0.8 * y, np.nan, frame.c)
    found = profile(harness.load(frame), 0)
    assert {name: found.associations[name].label for name in found.strongest(4)} == {
        "night": "by hour (UTC)",
        "day": "by weekday",
        "income": "by missing values",
        "a": "",
    }


@pytest.mark.parametrize("where", ["two rows", "everywhere", "tiny"])
def test_cells_at_the_limits_of_a_float(where):
    frame = make_frame(120, 30)
    if where == "two rows":
        frame.loc[frame.index[frame.Class == 1][:2], "b"] = [1e308, -1e308]
    else:
        frame["b"] = frame.b / frame.b.abs().max() * (1.7e308 if where == "everywhere" else 1e-310)
    data = harness.load(frame)
    assert f"{frame.b.max():.4g}" in summaries(data)[1].statistics[-1]
    assert f"{frame.b.max():.4g}" in explored(data)


@pytest.mark.parametrize("column", ["a", "kind", "sparse", "day"])
def test_a_table_of_one_column_and_few_positives(column):
    frame = make_frame(60, 6)
    frame["kind"] = np.where(frame.c > 0, "up", "down")
    frame["sparse"] = frame.a.where(frame.Class == 0)
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta((frame.c > 0) * 1, "D")
    assert f"<bdi>{column}</bdi>" in explored(harness.load(frame[[column, "Class"]]))


def test_the_contract_leads_on_telco():
    found = profile(harness.load(shared("as-published/Telco-Customer-Churn.csv")), 0)
    assert found.strongest(2) == ["Contract", "tenure"]
    assert found.associations["Contract"].r == pytest.approx(0.49, abs=0.03)
