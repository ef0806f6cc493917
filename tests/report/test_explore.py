"""The explore page's numbers. test_pages.py looks at the page itself."""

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
from harness.report.explore.page import page_values, plane
from harness.report.explore.privacy import publishable_levels
from harness.report.explore.profile import CHANCE_Z, profile, summaries
from harness.report.site import Site


def explore(data):
    with warnings.catch_warnings(action="error"), threadpool_limits(1):
        found = profile(data, 0)
        points, _, box = plane(found, 0)
        values = page_values(data, found, 0, box, list)
    assert np.isfinite(points).all()
    page = Site("site").write_explore_page(data, values).read_text(encoding="utf-8")
    assert not re.search(r"\b(nan|inf)\b", page)
    return page, values


def explored(data):
    return explore(data)[0]


def table_rows(page, label):
    """The cells of a table's body, by the name of their row. A tooltip stands for its cell."""
    body = page.split(f'aria-label="{label}"')[1].split("<tbody>")[1].split("</tbody>")[0]
    body = re.sub(r'<td[^>]* title="([^"]*)">.*?</td>', r"<td>\1</td>", body)
    rows = {}
    for row in re.findall("<tr>(.*?)</tr>", body, re.DOTALL):
        cells = re.findall("<t[hd][^>]*>(.*?)</t[hd]>", row, re.DOTALL)
        name, *cells = (html.unescape(re.sub("<[^>]+>", "", cell)).strip() for cell in cells)
        rows[name.partition("\xa0")[0]] = [cell for cell in cells if cell]
    return rows


def assert_rounds(texts, values):
    """Each text is its value, to the digits that it shows."""
    for text, value in zip(texts, values, strict=True):
        digits = text.replace(",", "").replace("\N{MINUS SIGN}", "-")
        if digits.endswith("%"):
            digits, value = digits[:-1], 100 * value
        slack = 0.5001 * 10.0 ** -len(digits.partition(".")[2])
        assert float(digits) == pytest.approx(value, abs=slack), text


def loans(rows=3000):
    """Missing values that tell of the target, levels of every size, zoned dates, and free text."""
    frame, random = make_frame(rows, 300), np.random.default_rng(5)
    y = frame.pop("Class")

    def blanked(values, share):
        return pd.Series(values).mask(random.random(rows) < share)

    hours = 24 * random.integers(0, 300, rows) + np.where(y, 3, random.integers(0, 24, rows))
    when = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(hours, "h")
    jobs = pd.Series(np.where(random.random(rows) < 0.2 + 0.6 * y, "sales", "office"))
    jobs = blanked(jobs, 0.9 - 0.5 * y)
    jobs[:39] = ["twenty"] * 20 + ["nineteen"] * 19
    vocabulary = ["secret" + first + second for first in "bcdfghklm" for second in "aeiou"]
    words = [" ".join(random.choice(vocabulary, n)) for n in random.integers(6, 12, rows) + y * 5]
    return pd.DataFrame({
        "debt": blanked(frame.a * 20_000 + 70_000, 0.1),
        "value": blanked(frame.b * 9000 + 100_000, 0.02 + 0.7 * y),
        "twin": frame.b + frame.c / 2,
        "job": jobs,
        "shop": [f"shop-{n}" for n in random.geometric(0.1, rows)],
        "late": blanked(1.0 * (random.random(rows) < 0.1 + 0.5 * y), 0.3),
        "when": blanked(when.tz_convert("Asia/Tokyo"), 0.05),
        "note": blanked(words, 0.2),
        "Class": y,
    })  # fmt: skip


@pytest.fixture(scope="module", params=[50_000, 1000], ids=["whole", "sampled"])
def loans_page(request, tmp_path_factory):
    """The page, its template's values, and the table with its dates and text as numbers too."""
    frame = loans()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("explore"))
        patch.setattr("harness.report.explore.profile.MAX_ROWS", request.param)
        patch.setattr("harness.report.explore.page.EMBEDDED_ROWS", 20)
        page, values = explore(harness.load(frame, keep=["shop", "when"]))
        assert not any(b"secret" in path.read_bytes() for path in Path("site").rglob("*.*"))
    frame["when"] = frame.when.dt.tz_convert("UTC").dt.tz_localize(None)
    seconds = (frame.when - pd.Timestamp(0)).dt.total_seconds()
    return page, values, frame, frame.assign(when=seconds, note=frame.note.str.split().str.len())


@pytest.mark.pitfall(116)
def test_every_correlation_is_that_of_pandas(loans_page):
    page, values, frame, numbers = loans_page
    found, names = values["profile"], ["debt", "value", "twin", "late", "when", "Class"]
    for title, sample in ("Original rows", found.original), ("50:50 undersample", found.balanced):
        shown = table_rows(page, f"Correlations: {title}")
        assert list(shown) == names
        for name, row in numbers[names].iloc[sample.indices].corr().iterrows():
            assert_rounds(shown[name], row)
        assert float(shown["value"][2]) > 0.85  # and not that of its missing flag
    assert ("are a sample of 1,000" in page) == (len(found.original.y) < len(frame))
    rows, shown = numbers.iloc[found.balanced.indices], table_rows(page, "Most correlated")
    assert list(rows.Class.value_counts()) == [300, 300]
    assert "undersample of 600 rows" in page
    signed = {
        **{name: rows[name] for name in ("debt", "twin", "late")},
        "value by missing values": rows.value.isna() * 1.0,
        "note by length in words": rows.note,
    }
    for label, column in signed.items():
        assert_rounds(shown.pop(label), [column.corr(rows.Class), column.count()])
    # Cross-fitting gives a little less than each level's rate on these very rows would.
    levels = {"job by level": rows.job, "when by hour (UTC)": rows.when // 3600 % 24}
    for label, column in levels.items():
        rates = rows.Class.groupby(column, dropna=False).transform("mean")
        assert -0.005 < rates.corr(rows.Class) - float(shown.pop(label)[0]) < 0.03
    assert list(shown) == ["shop by level"]
    assert float(shown["shop by level"][0]) < 0.08


@pytest.mark.pitfall(117)
def test_every_table_of_statistics_is_that_of_pandas(loans_page):
    page, _, frame, numbers = loans_page
    for name, shown in table_rows(page, "Class balance").items():
        rows = frame.Class == (name == "Positive")
        assert_rounds(shown, [rows.sum(), rows.mean()])
    shown = table_rows(page, "Summary statistics")
    assert_rounds([cells[1] for cells in shown.values()], frame.isna().sum()[:-1])
    for name in ("debt", "value", "twin"):
        assert_rounds(shown[name][2:], frame[name].describe()[1:])
    assert shown["when"][0] == "date (UTC)"
    assert shown["when"][4:] == [f"{day:%Y-%m-%d}" for day in frame.when.describe()[2:]]
    for name in ("job", "shop"):
        sizes = frame[name].value_counts()
        assert shown[name][2] == (
            f"{len(sizes)} levels; the commonest, {sizes.index[0]}, is in "
            f"{sizes.max():,} rows ({sizes.max() / len(frame):.1%})"
        )
    assert shown["late"][2] == f"1 in {frame.late.sum():.0f} rows ({frame.late.eq(1).mean():.1%})"
    assert shown["note"][2] == f"free text, with a median of {numbers.note.median():.0f} words"
    shown = table_rows(page, "IQR bounds")
    assert set(shown) == {"debt", "value", "twin"}
    for name, cells in shown.items():
        column = frame[name][frame.Class == 1].dropna()
        q1, q3 = column.quantile([0.25, 0.75])
        low, high = q1 - 1.5 * (q3 - q1), q3 + 1.5 * (q3 - q1)
        kept = column.between(low, high)
        assert_rounds(cells, [low, high, len(column), (~kept).sum(), kept.sum()])


def assert_bars(chart, levels, groups):
    """Each bar is its level's share of all the rows of its group, and no row is left out."""
    bars = {
        (each.label, each.tooltip.rpartition(", ")[0]): max(x for x, _ in each.parts[0])
        for each in chart.series
    }
    levels, named = levels.astype(object).fillna("(missing)"), {level for _, level in bars}
    others = levels[~levels.isin(named)]
    levels = levels.mask(
        ~levels.isin(named), f"({others.nunique()} other{'s' * (others.nunique() > 1)})"
    )
    expected = levels.groupby(groups).value_counts(normalize=True)
    assert {key: share for key, share in bars.items() if share} == pytest.approx(dict(expected))
    return named


def assert_boxes(chart, *columns):
    """Each box has the quartiles of its column, and whiskers to the last values within 1.5 IQR."""
    rules = [each.parts for each in chart.series if each.mark == "rule"]
    for (left, right, median), column in zip(rules, columns, strict=True):
        q1, q2, q3 = column.quantile([0.25, 0.5, 0.75])
        near = column[column.between(q1 - 1.5 * (q3 - q1), q3 + 1.5 * (q3 - q1))]
        drawn = [x for x, _ in (*left, median[0], *right)]
        assert drawn == pytest.approx([near.min(), q1, q2, q3, near.max()])


def assert_histogram(chart, column):
    column, heights = column.dropna(), []
    for bar in chart.series[0].parts:
        xs, ys = zip(*bar, strict=True)
        assert max(ys) == pytest.approx(column.between(min(xs), max(xs)).mean())
        heights.append(max(ys))
    assert sum(heights) >= 0.989


@pytest.mark.pitfall(117)
def test_every_chart_is_that_of_pandas_and_names_levels_of_20_rows(loans_page):
    page, values, frame, numbers = loans_page
    found, late = values["profile"], frame.late.map({0: "0", 1: "1"})
    charts, everyone = {c.title: c for c in values["distributions"]}, ["all rows"] * len(frame)
    named = assert_bars(charts["job"], frame.job, everyone)
    assert named == {"office", "sales", "twenty", "(1 other)", "(missing)"}
    assert "nineteen" not in page
    assert len(assert_bars(charts["shop"], frame.shop, everyone)) == 11
    assert_bars(charts["late"], late, everyone)
    for name in ("debt", "value", "twin", "when", "note"):
        assert_histogram(charts[name], numbers[name].iloc[found.original.indices])
        assert_boxes(charts[name], numbers[name].iloc[found.original.indices])
        assert (f"{frame[name].isna().mean():.1%} missing" in charts[name].note) == (name != "twin")

    charts = {chart.title: chart for chart in values["by_class"]}
    classes = frame.Class.map({0: "negatives", 1: "positives"})
    levels = {
        "job": frame.job,
        "late": late,
        "value": frame.value.notna().map({True: "present"}),
        "when": frame.when.dt.strftime("%H:00"),
    }
    assert charts["when"].note == "by hour (UTC)"
    for name, column in levels.items():
        assert_bars(charts.pop(name), column, classes)
    assert set(charts) == {"debt", "twin", "note"}
    for name, chart in charts.items():
        by_class = numbers.iloc[found.sampled.indices].groupby("Class")[name]
        assert_boxes(chart, *(column for _, column in by_class))

    for fit, both in zip(values["normal_fits"], values["before_and_after"], strict=True):
        column = frame[fit.title][frame.Class == 1]
        q1, q3 = column.quantile([0.25, 0.75])
        assert_histogram(fit, column)
        assert_boxes(
            both, column, column[column.between(q1 - 1.5 * (q3 - q1), q3 + 1.5 * (q3 - q1))]
        )


@pytest.mark.pitfall(117)
def test_no_identifier_or_sentence_is_named_however_many_rows_it_has(monkeypatch):
    monkeypatch.setattr("harness.report.explore.page.charts.embeddings", lambda *_: [])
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
    explore(harness.load(frame, group="ward", keep=kept, categorical=[*kept, "band"]))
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


def test_the_command_draws_each_strategy_or_says_why_not(project):
    project.plugin("odd", "class Broken(Strategy):\n    model = LogisticRegression(C=-1)")
    project.run("explore", "smote-lr", "broken")
    page = project.site()["leaderboard/data/explore.html"].decode()
    assert "broken is not drawn" in page
    assert "<bdi>smote-lr</bdi>" in page.split('id="samplers"')[1]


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
