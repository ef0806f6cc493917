"""What the explore page names and ranks, and odd tables. test_explore_numbers.py has its sums."""

import html
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_frame, shared
from threadpoolctl import threadpool_limits

import harness
from harness.report.explore.charts import distribution
from harness.report.explore.page import page_values, plane
from harness.report.explore.privacy import publishable_levels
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


@pytest.mark.pitfall(117)
def test_no_identifier_or_sentence_is_named_however_many_rows_it_has():
    frame, row = make_frame(3000, 300)[["a", "Class"]], np.arange(3000)
    hidden = ["jo@example.com", "4111-1111-1111-1111", "(555) 010-9999", "10.1.2.3", "C7734001"]
    hidden += ["9f86d081884c7d659a2f", "Jo rang on Monday about the card she lost"]
    bands = ["100000-199999", "$100,000-$149,999", ">200000", "Self-employed, not incorporated"]
    frame["odd"] = np.resize(hidden, 3000)
    frame["band"] = np.resize(bands, 3000)
    frame["origin"] = np.where(row < 600, "guest", [f"secret{n % 110}" for n in row])
    frame["ward"] = [f"secret{n % 13}" for n in row]
    frame.loc[frame.Class == 1, ["odd", "ward"]] = hidden[0], "secret0"  # so, also drawn by class
    kept = ["odd", "origin", "ward"]
    explored(harness.load(frame, group="ward", keep=kept, categorical=[*kept, "band"]))
    site = html.unescape("".join(p.read_text("utf-8") for p in Path("site").rglob("*.*")))
    assert [text for text in [*hidden, "secret"] if text in site] == []
    assert all(text in site for text in [*bands, "guest", "(7 levels)", "(13 levels)"])


@pytest.mark.pitfall(117)
def test_people_are_not_named_but_categories_are():
    surnames = [f"{a}{b}son" for a in "BDGHJKLMNP" for b in ("ar", "el", "in", "ol", "ur")]
    people = {
        "x1": [f"Jo {name}" for name in surnames[:3]],
        "x2": ["unassigned", "DE LA CRUZ, A.", "Ana de Souza", "Иван Петров"],
        "x3": [f"jo.{name.lower()}" for name in surnames[:8]],
        "x4": surnames,
        **dict.fromkeys(["Surname", "approved_by", "doctorName", "patient_no"], surnames[:4]),
        "姓名": ["王伟", "李娜"],
        "phone": [5550100123, 5550100777, 5550100999],
    }
    categories = {
        "customer_type": ["Small Business", "Private Person"],
        "PaymentMethod": ["Credit Card", "Bank Transfer", "Cash"],
        "country_name": ["New Zealand", "South Africa"],
        "state": [first + second for first in "ACMNW" for second in "ADEIY"],
        "x5": ["Fiber optic", "DSL", "No internet service"],
    }
    columns = people | categories
    frame = pd.DataFrame({name: np.resize(levels, 1500) for name, levels in columns.items()})
    data = harness.load(frame.assign(Class=make_frame(1500, 150).Class), keep=list(columns))
    named = {name: publishable_levels(data, name) for name in columns}
    assert named == {n: set() for n in people} | {n: set(c) for n, c in categories.items()}
    page = explored(data) + Path("site/data/explore.json").read_text()
    assert not re.search(r"Barson|Souza|王伟|555,?010", page, re.IGNORECASE)


@pytest.mark.pitfall(117)
def test_countries_merchants_jobs_and_products_are_named_however_many_there_are():
    many = [f"{a}{b}ia {c}ora" for a in "BDGHJKLMNP" for b in ("ar", "el", "in") for c in "TVWYZ"]
    named = ["country", "country_of_birth", "Nationality", "国家", "merchant", "merchant_name"]
    named += ["job_title", "emp_title", "jobtitle", "ProductName", "name_of_product", "lead_source"]
    hidden = ["store_manager", "manager_of_store", "name_of_doctor", "account_title", "source"]
    columns = dict.fromkeys(named + hidden, many)
    columns["x1"] = ["Sales Manager", "Data Scientist", "Registered Nurse", "Head Chef"]
    columns["x2"] = ["Acme Ltd", "Corner Shop", "Globex, Inc.", "Blue Bottle"]
    columns["x3"] = ["Doctor Barson", "Nurse Delson", "Jo Driver"]
    frame = pd.DataFrame({name: np.resize(levels, 3000) for name, levels in columns.items()})
    frame["revenue_per_customer"] = 100_000 + 7 * (np.arange(3000) % 500)
    data = harness.load(frame.assign(Class=make_frame(3000, 150).Class), keep=list(frame))
    assert {name: publishable_levels(data, name) for name in columns} == {
        name: set() if name in (*hidden, "x3") else set(levels) for name, levels in columns.items()
    }
    assert summaries(data)[-1].kind == "number"


def test_a_rate_that_is_mostly_0_or_1_is_not_drawn_as_two_wide_bars():
    chart = distribution("risk", "number", np.array([0.0] * 60 + [0.3] * 5 + [1.0] * 35))
    assert [bar[2][1] for bar in chart.series[0].parts] == [0.6, 0.05, 0.35]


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
