"""The pages, in Chromium and Firefox. Every test reads the one site that `site` builds.

A browser keeps a page that a test has only read, so tests of one page stand together.
"""

import re
import shutil
import subprocess
from dataclasses import replace
from urllib.parse import quote

import browsers
import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, make_frame, new_project

import harness
from harness.data.folds import make_folds, split_rules
from harness.data.holdout import join_holdout
from harness.description import Component, Failure, StrategyDescription
from harness.formats.results import read_results
from harness.options import FitOptions, Options
from harness.predictions import (
    FitInfo,
    LabelledPredictions,
    LearningCurveFit,
    Predictions,
    StrategyPredictions,
)
from harness.record import build_results
from harness.report.explore.page import page_values, plane
from harness.report.explore.profile import profile
from harness.report.pages import leaderboard_page
from harness.report.scores import scores_frame
from harness.report.site import Site
from harness.run.jobs import Plan
from harness.run.out_of_fold import out_of_fold
from harness.run.tasks import DecisionRegions
from harness.score.holdout import with_holdout

pytestmark = pytest.mark.xdist_group("pages")

HOSTILE = "=1+1</script><img src=x onerror=console.error(1)>|*$x^$ 100%"
LONG = "the_number_of_card_payments_that_were_declined_in_the_last_days_"
FOREIGN = "取引金額", "거래 금액", "लेनदेन की राशि"
SETS = "scores", "threshold", "tuned", "resampling", "accuracy", "more"
PAGES = "index.html", "data/index.html", "data/explore.html", "log/index.html"
ROW = "#ranking .ranking > tbody > tr:first-child"
COSTS = {"cost_fp": 999.6, "cost_fn": "Amount"}
# Each strategy's sampler, its model, and how far its scores set the positives apart.
STRATEGIES = {
    "smote-lr": ("SMOTE", "LogisticRegression", 2.4),
    "baseline-lr": ("", "LogisticRegression", 2.3),
    HOSTILE: ("RandomUnderSampler", "LogisticRegression", 2.0),
    LONG * 2: ("", "HistGradientBoostingClassifier", 1.8),
    "undersample-scratch-lr": ("RandomUnderSampler", "ScratchLogisticRegression", 1.5),
    "baseline-tree": ("", "DecisionTreeClassifier", 0.6),
}
BROKEN = StrategyDescription("broken"), Failure("failed", "OSError: no", "a traceback")


def table():
    """Columns of every kind, with names that are hard to draw."""
    frame = make_frame().rename(columns={"a": HOSTILE, "b": LONG + "7"})
    random, rows, y = np.random.default_rng(1), len(frame), frame.pop("Class")
    noise = {name: random.normal(size=rows) for name in (LONG + "30", *FOREIGN, "d.month")}
    days = pd.to_timedelta(random.integers(0, 200, rows) + 150 * y, "D")
    minutes = random.integers(0, 24 * 60, rows)
    return frame.assign(
        **noise,
        Amount=(frame.c.abs() * 9000).round(2),
        contract=np.where(random.random(rows) < 0.1 + 0.85 * y, "level-monthly", "level-yearly"),
        d=pd.Timestamp("2024-01-01") + days,
        opened=[f"{minute // 60:02}:{minute % 60:02}:00" for minute in minutes],
        abroad=random.choice(["Yes", "No"], rows),
        latitude=51.5 + random.normal(size=rows).round(2) / 100,
        Class=y,
    )


def log(rows):
    frame = make_frame(1500, 150)[:rows]
    shops = np.random.default_rng(2).choice(["north", FOREIGN[0], LONG, HOSTILE], 1500)[:rows]
    shops[5::200] = "a-rare-shop"
    when = pd.date_range("2024-01-01", periods=rows, freq="3h")
    return frame.assign(when=when, shop=shops, Amount=(frame.c.abs() * 9000).round(2))


def made_up_strategy(name, oof, options):
    """Random scores in place of fits. A tree gives margins, and the others probabilities."""
    sampler, model, shift = STRATEGIES[name]
    random, margin = np.random.default_rng(len(name)), "tree" in name
    params = {"C": 0.5} if name == HOSTILE else None
    info = FitInfo(shift, 0.1, (180, 20), (180, 180), params, [(1, 0.7), (2, 0.4)])

    def predicted(y, shift=shift):
        margins = random.normal(size=len(y)) + shift * y - 1
        scores = margins if margin else 1 / (1 + np.exp(-margins))
        return Predictions(scores, margins > 0, None if margin else scores, margin, info)

    def labelled(y, shift):
        return LabelledPredictions(y, predicted(y, shift))

    tests = [oof.y[fold.rows] for fold in oof.folds]
    folds = list(map(predicted, tests))
    about = StrategyDescription(
        name, "mine.py", name, f"name = {name!r}", ("core",) if sampler else ("control",),
        (f"{model}()",), Component(*[sampler] * 3), Component(*[model] * 3), version="1",
    )  # fmt: skip
    curve = [
        LearningCurveFit(share, int(200 * share), labelled(y, 3), labelled(y, shift * share))
        for share in (0.5, 1.0)
        for y in tests
    ]
    permuted = [
        {None: fold.scores, "a": predicted(y, 0).scores, LONG: predicted(y, 0.9 * shift).scores}
        for fold, y in zip(folds, tests, strict=True)
    ]
    leak = [labelled(y, 4) for y in tests] if sampler else None
    return StrategyPredictions(about, None, True, folds, curve, leak, permuted * options.explain)


def made_up_run(dataset, names, options):
    """The data's real folds, and made-up scores on them."""

    def scored(dataset, rules, folds):
        oof = out_of_fold(Plan(dataset, rules, folds, FitOptions()), [], {})
        return replace(oof, strategies=[made_up_strategy(name, oof, options) for name in names])

    rules = split_rules(dataset, options)
    oof = scored(dataset, rules, make_folds(dataset, rules, options))
    if dataset.holdout is None:
        oof = replace(oof, strategies=[*oof.strategies, StrategyPredictions(*BROKEN)])
    about = {"folds_sha256": "", "versions": {}, "split_reason": dataset.split_reason}
    results = build_results(dataset, options, oof, selection=["--all"], **about)
    if dataset.holdout is not None:
        whole, rules, fold = join_holdout(dataset, options)
        results = with_holdout(results, scored(whole, rules, [fold]), options)
    return results, scores_frame(dataset, oof)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A table with an explore page, and a log that was run twice."""
    project = new_project(tmp_path_factory.mktemp("pages"))
    written = Site(project.path / "leaderboard")

    def run(name, frame, names, **options):
        frame.to_csv(project.path / f"{name}.csv", index=False)
        dataset = harness.load(project.path / f"{name}.csv", **COSTS, **options)
        results, scores = made_up_run(dataset, names, Options().updated(COSTS | options))
        written.write_leaderboard(dataset, results)
        scores.to_parquet(project.path / f"{name}.parquet")
        return dataset

    data = run(
        "data", table(), STRATEGIES, learning_curves=True, show_leak=True, folds=2, repeats=3
    )
    points, y, box = plane(found := profile(data, 0), 0)
    fits = [
        (StrategyDescription("smote-lr"), DecisionRegions(points, y, np.arange(100) > 60)),
        BROKEN,
    ]
    written.write_explore_page(data, page_values(data, found, 0, box, lambda: fits))
    views = {"holdout": "0.2", "by": "shop", "explain": True, "rank_by": "cost"}
    for rows in (1200, 1500):
        run("log", log(rows), ["smote-lr", "baseline-tree"], time="when", folds=3, **views)
    return project


@pytest.fixture
def visit(browser, site):
    return lambda name="data/index.html", **how: browser.open(
        site.path / "leaderboard" / name, **how
    )


only_chromium = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


def names_shown(page):
    return page.texts(f"{ROW} summary bdi")


def opened(page):
    return page.js(
        "() => [...document.querySelectorAll('.opened')].filter((row) => row.checkVisibility())"
        ".map((row) => row.parentNode.id.slice(2))"
    )


def open_all(page):
    page.change("() => document.querySelectorAll('details').forEach((each) => (each.open = true))")


def number(text):
    return float(text.replace(",", "").replace("\N{MINUS SIGN}", "-"))


@pytest.mark.pitfall(119)
def test_the_first_screen_says_what_to_deploy(site, visit):
    page, leader = visit(width=375), site.results()["strategies"][0]
    advice = leader["goals"]["cost"]
    assert page.text("#answer h2").startswith(f"Deploy {leader['name']}")
    tiles = dict(zip(page.texts(".tiles dt"), page.texts(".tiles dt + dd"), strict=True))
    expected = advice["expected"]
    assert {title: number(text.rstrip("%")) for title, text in tiles.items()} == {
        "Alert from a calibrated probability of": pytest.approx(
            100 * advice["probability"], abs=0.5
        ),
        "Alerts on": pytest.approx(100 * (expected["tp"] + expected["fp"]) / 1200, abs=0.5),
        "Catches": round(expected["tp"] / 3, 1),
        "False positives": round(expected["fp"] / 3, 1),
        "Costs": round(expected["cost"]),
    }
    assert "1 of 7 strategies failed" in page.text("#cautions")
    assert "of 40 positives" in page.text(".tiles")  # not of 120, for three repeats
    assert page.js("() => document.querySelector('.tiles').getBoundingClientRect().bottom") < 667
    rivals = [
        n for n, row in site.rows().items() if (row.get("vs_leader") or {}).get("distinct") is False
    ]
    assert rivals
    assert page.texts("#undecided a") == rivals
    assert len(page.texts(f"{ROW} summary .undecided")) == len(rivals)
    assert not set(page.text("main")) & set("≈~≃")


SHOWN = """() => {
  const read = (place) => Object.fromEntries(
    [...place.querySelectorAll("[data-show]")].map((e) => [e.dataset.show, e.textContent]));
  const all = (css) => [...document.querySelectorAll(css)];
  const found = all("[data-counts]").map((e) => [e.dataset.counts, read(e)]);
  const [explorer, choice, slider] = all("#explorer, #explored, #slider");
  for (const option of choice.options) {
    option.selected = true;
    choice.dispatchEvent(new Event("input", { bubbles: true }));
    for (let stop = 0; stop <= slider.max; stop++) {
      slider.value = stop;
      slider.dispatchEvent(new Event("input", { bubbles: true }));
      found.push([option.value, read(explorer)]);
    }
  }
  return found.filter(([, shown]) => "threshold" in shown);
}"""


def counted_scores(site, name):
    """The saved scores beside their rows. Under a split by time, the first fold is not counted."""
    scores = pd.read_parquet(site.path / f"{name}.parquet")
    rows = pd.read_csv(site.path / f"{name}.csv").iloc[scores.row]
    scores["amount"] = rows.Amount.to_numpy()
    if name == "log":
        return scores.assign(level=rows.shop.to_numpy())[scores.fold > 0], 1
    return scores, 3


def recount(scores, strategy, threshold):
    alert, y = scores[strategy].to_numpy() >= float(threshold), scores.y.to_numpy() == 1
    counts = {"tp": alert & y, "fp": alert & ~y, "fn": ~alert & y, "tn": ~alert & ~y}
    counts = {part: rows.sum() for part, rows in counts.items()}
    amounts = scores.amount.to_numpy()
    cost = 999.6 * counts["fp"] + amounts[~alert & y].sum()
    return counts | {"cost": cost, "nothing": amounts[y].sum()}


@pytest.mark.parametrize("name", ["data", "log"])
def test_the_slider_starts_at_the_goal_and_every_threshold_gives_the_counts_beside_it(
    site, visit, name
):
    page, (scores, repeats) = visit(f"{name}/index.html"), counted_scores(site, name)
    strays = "[data-show=threshold]:not([data-counts] *, [data-segments] *)"
    assert page.js("(css) => document.querySelectorAll(css).length", strays) == 0
    first = next(iter(site.rows(name).values()))["goals"]
    assert first["cost"]["threshold"] != first["f1"]["threshold"]
    assert float(page.text("#explorer [data-show=threshold]")) == first["cost"]["threshold"]
    found = page.change(SHOWN)
    passed = {name for name, row in site.rows(name).items() if row["rank"]}
    assert {strategy for strategy, _ in found} == passed
    assert len(found) > 30 * len(passed)
    for strategy, shown in found:
        assert {"tp", "fp", "cost"} <= shown.keys()
        for part, total in recount(scores, strategy, shown["threshold"]).items():
            if part in shown:
                slack = 0.5 if part in ("cost", "nothing") else 0.05
                assert number(shown[part]) == pytest.approx(total / repeats, abs=slack + 1e-6)
    nothing = {page.text("#nothing"), page.text("#explorer [data-show=nothing]")}
    assert nothing == {f"{scores.amount[scores.y == 1].sum() / repeats:,.0f}"}


def test_segments_give_their_counts_and_name_no_small_level(site, visit):
    page, (scores, _) = visit("log/index.html"), counted_scores(site, "log")
    leader = next(iter(site.rows("log")))
    threshold = page.text("#segments [data-show=threshold]")
    levels = page.texts("#segments tbody bdi")
    assert set(levels) == {"north", FOREIGN[0], LONG, HOSTILE}
    for part in ("tp", "fp", "fn"):
        groups = [*(scores.level == level for level in levels), scores.level == "a-rare-shop"]
        expected = [recount(scores[group], leader, threshold)[part] for group in groups]
        assert list(map(number, page.texts(f"#segments [data-show={part}]"))) == expected
    assert b"a-rare-shop" not in b"".join(site.site().values())


def test_a_log_shows_its_folds_holdout_importances_and_trend(site, visit):
    page, results = visit("log/index.html"), site.results("log")
    assert results["run"]["split_reason"] in page.text("#split")
    assert results["run"]["split_reason"]
    for line, fold in zip(
        page.texts("#folds tbody tr"), results["run"]["fold_details"], strict=True
    ):
        parts = *fold["test_period"], *fold["train_period"], fold["rows"], fold["positives"]
        assert all(str(part) in line for part in parts)
    held = results["holdout"]["strategies"][0]
    cells = page.texts("#holdout tbody tr:first-child > *")
    assert cells[0] == held["name"]
    assert number(cells[1].split()[0]) == pytest.approx(held["metrics"]["cost"], abs=0.5)
    assert number(cells[2].split()[0]) == pytest.approx(held["predicted"]["cost"], abs=0.5)
    assert float(cells[-1]) == held["threshold"]
    expected = results["strategies"][0]["goals"]["cost"]["expected"]
    daily = re.search(r"or ([\d.]+) a day", page.text(".tiles"))[1]
    assert float(daily) == pytest.approx(8 * expected["alert_rate"], abs=0.1)  # 8 rows a day
    assert page.texts("#importance tbody bdi")[0] == "a"
    assert "the data has changed" in page.text("#trend")
    assert len(page.texts("#trend [aria-label=Runs] tbody tr")) == 2
    assert f"{results['missed_by_all']['missed']} of the" in page.text("#missed")


def test_the_switch_changes_the_columns_of_the_one_table(site, visit):
    page = visit()
    headings = "#ranking .ranking > thead th[data-set]"
    default = ["Average precision", "Precision", "Recall", "F1", "ROC AUC", "Against the leader"]
    assert page.texts(headings) == default
    titles = "Threshold", "Cost, tuned", "Control", "MCC", "Seconds per fold"
    for name, title in zip(SETS[1:], titles, strict=True):
        page.click(f".switch [value={name}]")
        assert page.texts(headings)[0] == "Average precision"
        assert title in page.texts(headings)
        assert "ROC AUC" not in page.texts(headings)
        assert names_shown(page) == list(site.rows())
    page.click("#resampling [data-columns]")
    assert "Control" in page.texts(headings)


def test_sort_by_keyboard_and_filter(site, visit):
    page, rows = visit(), site.rows()
    recall = {name: row["metrics"]["recall"] for name, row in rows.items() if row["rank"]}
    page.press("[aria-label='Sort by Recall']", "Enter")
    assert names_shown(page) == [*sorted(recall, key=lambda name: -recall[name]), "broken"]
    page.press("[aria-label='Sort by Recall']", "Enter")
    assert names_shown(page) == [*sorted(recall, key=recall.get), "broken"]
    page.type("#filter", "control logistic")
    assert names_shown(page) == ["baseline-lr"]


@pytest.mark.pitfall(123)
def test_the_ticked_strategies_have_curves_whatever_the_filter(site, visit):
    page, names = visit(), list(site.rows())

    def drawn():
        assert page.texts("#ranking path[data-curve]") == 2 * page.texts("#overlaid > *")
        return page.texts("#overlaid > *")

    assert drawn() == names[:3]
    page.click("[data-overlay='1']")
    page.click("[data-overlay='5']")
    page.click("[data-overlay='6']")
    assert drawn() == [names[n] for n in (1, 2, 4, 5)]
    page.type("#filter", "broken")
    assert drawn() == [names[n] for n in (1, 2, 4, 5)]


STATE = """() => ({
  chosen: explored.value, counted: explorer.dataset.counts, stop: +slider.value,
  costs: +document.getElementById("cost-fp").value, filter: filter.value,
  curve: JSON.parse(sliders.textContent)[explored.selectedIndex],
  ticked: [...document.querySelectorAll("[data-overlay]:checked")]
    .map((box) => box.closest("tbody").id.slice(2)),
})"""


@pytest.mark.pitfall(121)
def test_after_the_back_button_the_controls_and_the_figures_agree(site, visit):
    page = visit()
    page.press("#explored", "End")
    page.press("#slider", "Home")
    page.type("#cost-fp", "1")
    page.click("[data-overlay='6']")
    page.type("#filter", "tree")
    assert page.js(STATE)["counted"] == "baseline-tree"
    page.click(".top a[href='../index.html']")
    page.back()
    page.settle()
    state = page.js(STATE)
    curve, stop = state["curve"], state["stop"]
    assert state["chosen"] == state["counted"]
    assert float(page.text("#explorer [data-show=threshold]")) == curve["threshold"][stop]
    cost = (state["costs"] * curve["fp"][stop] + curve["missed"][stop]) / 3
    assert number(page.text("#explorer [data-show=cost]")) == pytest.approx(cost, abs=0.5)
    assert page.texts("#overlaid > *") == state["ticked"]
    assert names_shown(page) == [name for name in site.rows() if state["filter"] in name]


def test_a_link_opens_its_strategy_every_time(site, visit):
    page = visit(anchor=f"#s-{quote(HOSTILE)}")
    assert opened(page) == [HOSTILE, "broken"]
    assert "Chosen hyperparameters" in page.text("#ranking")
    for _ in range(2):
        page.click("#leak a[href='#s-smote-lr']")
        assert "smote-lr" in opened(page)
        page.click("#s-smote-lr summary")
        assert "smote-lr" not in opened(page)
    page.type("#filter", "tree")
    page.click("#leak a[href='#s-smote-lr']")
    assert "smote-lr" in opened(page)


def test_the_theme_is_remembered(visit):
    page = visit("index.html")
    before = page.style("body", "backgroundColor")
    page.click("#theme")
    assert visit("index.html").style("body", "backgroundColor") != before
    page.click("#theme")
    assert visit("index.html").style("body", "backgroundColor") == before


def poppler(program, *words):
    if not shutil.which(program):
        pytest.skip(f"needs {program}, from poppler-utils")
    return subprocess.check_output([program, *words], stderr=subprocess.DEVNULL)


def printed(page, path):
    """Each sheet's text, after a check that no word crosses the right margin."""
    path.write_bytes(page.a4())

    def read(option):
        return poppler("pdftotext", option, path, "-").decode()

    assert max(map(float, re.findall(r'xMax="([\d.]+)"', read("-bbox")))) < 595 - 25
    return read("-layout").split("\f")


# One printout of a learning curve's dots, then the ranking with each of two sets of columns.
TO_PRINT = """() => {
  const plot = learning.querySelector(".plot");
  plot.querySelectorAll(".band, text").forEach((each) => each.remove());
  ranking.replaceChildren(ranking.querySelector(".controls"), ranking.querySelector(".scroll"));
  ranking.style.breakBefore = "page";
  const more = ranking.cloneNode(true);
  more.querySelectorAll("[name=columns]").forEach((each) => (each.name = "other"));
  more.querySelector("[value=more]").checked = true;
  document.querySelector("main").replaceChildren(plot, ranking, more);
}"""


def test_a4_has_a_curve_of_one_point_and_every_column_on_every_sheet(site, visit, tmp_path):
    results = read_results(site.path / "leaderboard/data/results.json")
    row = results.passed[0]
    first = replace(
        row,
        metrics=row.metrics | {"roc_auc": 0.99996},
        curves=replace(row.curves, learning=row.curves.learning[-1:]),
    )
    row = replace(results.passed[1], seconds=77.77, metrics=row.metrics | {"roc_auc": 0.777})
    rows = [replace(row, name=f"row-{rank}-x", rank=rank) for rank in range(7, 50)]
    run = replace(results.run, min_precision=0.9995)
    results = replace(results, run=run, strategies=[first, *results.passed[1:], *rows])
    # Their details are not printed, and would take most of the time to load.
    text = re.sub(
        r'(?s)<tr class="opened">.*?</div></td></tr>\n', "", leaderboard_page(results, False)
    )
    (site.path / "edited.html").write_text(text, encoding="utf-8")
    page = visit("../edited.html")
    assert "A false positive costs 999.6," in page.text("#threshold")
    assert "precision of 0.9995" in page.text("#threshold")
    assert "0.99996" in page.texts(ROW)[0]
    page.change(TO_PRINT)
    sheets = [
        sheet for sheet in printed(page, tmp_path / "a4.pdf") if re.search(r"row-\d+-x", sheet)
    ]
    for value, heading in (("0.777", "ROC AUC"), ("77.77", "Seconds")):
        found = [sheet for sheet in sheets if value in sheet]
        assert len(found) > 1
        assert sum(len(re.findall(r"row-\d+-x", sheet)) for sheet in found) == len(rows)
        for sheet in found:
            assert sheet.count(value) >= len(re.findall(r"row-\d+-x", sheet))
            assert all(word in sheet for word in ("Strategy", "Average", *heading.split()))
    picture = poppler("pdftoppm", "-singlefile", tmp_path / "a4.pdf").split(b"\n", 3)[3]
    red, _, blue = np.frombuffer(picture, np.uint8).reshape(-1, 3).astype(int).T
    assert (red - blue > 100).sum() > 20  # the training score's dot
    assert (blue - red > 100).sum() > 20  # the validation score's


@only_chromium
@pytest.mark.parametrize("name", PAGES)
def test_each_page_fits_a4(visit, tmp_path, name):
    page = visit(name)
    open_all(page)
    assert "Made with imbalance-harness" in "".join(printed(page, tmp_path / "a4.pdf"))


ON_A_PHONE = """() => {
  const drawn = (css) => [...document.querySelectorAll(css)].filter((e) => e.checkVisibility());
  const box = (e) => e.getBoundingClientRect();
  const size = (e) => parseFloat(getComputedStyle(e).fontSize) * (e.getScreenCTM?.().a ?? 1);
  const covered = (name) => {
    const frame = name.closest(".scroll");
    return frame.scrollWidth > frame.clientWidth ? box(name).width / frame.clientWidth : 0;
  };
  const cue = (frame) => getComputedStyle(frame, "::before").content.includes("more columns");
  const brokenWords = (element) => [...element.childNodes].filter((node) => node.data).flatMap(
    (node) => [...node.data.matchAll(/[A-Z]?[a-z]{2,}|[A-Z]{2,}/g)].filter(({ 0: word, index }) => {
      const range = document.createRange();
      range.setStart(node, index);
      range.setEnd(node, index + word.length);
      return new Set([...range.getClientRects()].flatMap((r) => (r.width ? r.top : []))).size > 1;
    }).map(([word]) => word));
  return {
    page: document.documentElement.scrollWidth,
    metric: Math.max(0, ...drawn(".ranking > * > tr > .lead").map((e) => box(e).right)),
    pinned: Math.max(...drawn(".scroll .name").map(covered)),
    text: Math.min(...drawn("svg text, figcaption, .axis, th, td, small").map(size)),
    pictures: document.images.length,
    broken: drawn(":is(th, td, figcaption, .names) bdi, thead th").flatMap(brokenWords),
    uncued: drawn(".scroll").filter((e) => e.scrollWidth > e.clientWidth + 1 && !cue(e)).length,
  };
}"""


@pytest.mark.pitfall(123)
@pytest.mark.parametrize("name", PAGES)
def test_each_page_keeps_text_as_text_and_can_be_read_at_375_px(visit, name):
    page = visit(name, width=375)
    assert HOSTILE in page.text("main")
    open_all(page)
    for columns in SETS if name == "data/index.html" else [None]:
        if columns:
            page.change("(css) => document.querySelector(css).click()", f"[value={columns}]")
        page.settle()
        found = page.js(ON_A_PHONE)
        assert found["page"] <= 375
        assert found["metric"] <= 375 - 12
        assert found["pinned"] < 0.4
        assert found["text"] >= 11
        assert (found["pictures"], found["broken"], found["uncued"]) == (0, [], 0)


UNDER_THE_NAMES = """(css) => [...document.querySelectorAll(css + " tbody td")].filter((cell) => {
  const range = document.createRange();
  range.selectNodeContents(cell);
  const { left, right } = range.getBoundingClientRect();
  const edge = cell.parentNode.cells[0].getBoundingClientRect().right;
  return cell.colSpan === 1 && left < edge - 1 && right > edge;
}).map((cell) => cell.checkVisibility({ opacityProperty: true }))"""


@pytest.mark.pitfall(123)
def test_no_figure_shows_with_its_sign_under_the_names(visit):
    page, frame, cut = (
        visit("data/explore.html", width=375),
        "[aria-label='Summary statistics']",
        [],
    )
    for left in (130, 145, 160, 0):
        page.js("([css, left]) => (document.querySelector(css).scrollLeft = left)", [frame, left])
        page.settle()
        cut += page.js(UNDER_THE_NAMES, frame)
    assert set(cut) == {False}
    assert page.texts(f"{frame} tr > .cut:nth-child(-n+3)") == []


@pytest.mark.pitfall(123)
def test_each_heat_map_has_a_scale(visit):
    assert len(visit("data/explore.html").texts("#correlations .scale")) >= 1
    assert re.search(r"\d\.\d", visit().text("#resampling .scale"))


def test_a_phone_shows_every_main_metric_without_scrolling(visit):
    page = visit(width=375)
    box = "() => document.querySelector('[aria-label=\"Sort by ROC AUC\"]').getBoundingClientRect()"
    assert 300 < page.js(f"() => ({box})().right") <= 375 - 11


def test_details_open_and_columns_switch_without_script(site, chromium):
    page = browsers.Chromium(chromium.browser, java_script_enabled=False, color_scheme="dark")
    page.open(site.path / "leaderboard/data/index.html", anchor="#s-baseline-lr")
    assert page.style("body", "backgroundColor") == "rgb(17, 21, 27)"
    assert page.texts(".needs-script") == []
    page.click("#s-smote-lr summary")
    assert set(opened(page)) == {"smote-lr", "baseline-lr", "broken"}
    page.click(".switch [value=threshold]")
    assert "Threshold" in page.texts("#ranking .ranking > thead th")
    assert page.problems == []
    page.page.close()


@pytest.mark.parametrize("name", ["results-1.json", "results-1-full.json"])
def test_results_of_release_0_1_render_whole(site, visit, name):
    results = read_results(ROOT / "tests" / "formats" / name)
    (site.path / "edited.html").write_text(leaderboard_page(results, False), encoding="utf-8")
    page = visit("../edited.html")
    open_all(page)
    assert page.text("#verdict") == " ".join(results.verdict)
    assert names_shown(page) == [row.name for row in results.strategies]
    for row in results.passed:
        shown = page.text(f"#s-{row.name}")
        assert all(f"{value:.3f}" in shown for value in (row.metrics["f1"], row.tuned.f1))
        assert ("Learning curve" in shown) == bool(row.curves.learning)
        assert ("Training loss" in shown) == bool(row.curves.loss)
    assert len(page.texts("#leak tbody tr")) == len(results.leak or ())
    assert page.text("#explorer [data-show=recall]")


def test_the_pages_link_to_each_other_and_the_front_names_the_winner(site, visit):
    page = visit("index.html")
    ranks = [
        {name: site.rows(d)[name]["metrics"]["average_precision"] for name in site.rows("log")}
        for d in ("data", "log")
    ]
    winners = {max(each, key=each.get) for each in ranks}
    assert set(page.text("#overall h2 bdi").split(", ")) == winners
    page.click("main a[href='data/explore.html']")
    assert "broken is not drawn" in page.text("#samplers")
    page.click(".top a[href='index.html']")
    assert page.text("#command") == site.results()["run"]["command"]


@pytest.mark.pitfall(117)
def test_explore_ranks_categories_and_dates_and_names_common_levels(site, visit):
    page = visit("data/explore.html")
    strongest = page.texts("[aria-label='Most correlated'] bdi")
    assert set(strongest[:3]) == {"contract", "d", HOSTILE}
    assert set(strongest[:3]) <= set(page.texts("#correlations figcaption bdi"))
    assert "level-monthly" in page.text("#correlations")


def test_explore_draws_whole_names_as_text(visit):
    captions = visit("data/explore.html").texts("#columns figcaption")
    assert captions == list(table().columns[:-1])


def test_explore_describes_each_column_in_its_own_terms(visit):
    page, frame = visit("data/explore.html"), table()
    lines = (line.split("\t") for line in page.texts("[aria-label='Summary statistics'] tr"))
    rows = {name: cells for name, *cells in lines}
    assert rows["d"][0] == "date (UTC)"
    assert rows["d"][4::4] == [f"{frame.d.min():%Y-%m-%d}", f"{frame.d.max():%Y-%m-%d}"]
    assert rows["d.month"][0] == "number"
    assert rows["abroad"][0] == "flag"
    assert f"yes in {(frame.abroad == 'Yes').sum()} rows" in rows["abroad"][2]
    quartiles = frame.latitude.quantile([0, 0.25, 0.5, 0.75, 1])
    assert list(map(number, rows["latitude"][4:])) == pytest.approx(list(quartiles), abs=1e-4)
    assert rows["opened"][0] == "time"
    assert rows["opened"][4::4] == [frame.opened.min()[:5], frame.opened.max()[:5]]
