"""The pages, in Chromium and Firefox. Every test reads the one site that `site` builds."""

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

from harness.formats.results import read_results
from harness.report.pages import leaderboard_page

pytestmark = pytest.mark.xdist_group("pages")

HOSTILE = "=1+1</script><img src=x onerror=console.error(1)>|*$x^$ 100%"
LONG = "the_number_of_card_payments_that_were_declined_in_the_last_days_"
FOREIGN = "取引金額", "거래 금액", "लेनदेन की राशि"
SETS = "scores", "threshold", "tuned", "resampling", "accuracy", "more"
PAGES = "index.html", "data/index.html", "data/explore.html", "log/index.html"
ROW = "#ranking .ranking > tbody > tr:first-child"
PLUGIN = f"""
class Odd(Strategy):
    {HOSTILE!r}
    name = {HOSTILE!r}
    sampler, model = RandomUnderSampler(), LogisticRegression()
    grid = {{"C": [0.5, 2]}}

class Long(Strategy):
    name = "{LONG * 2}"
    model = LogisticRegression(C=0.001)

class Model(LogisticRegression):
    def fit(self, X, y):
        raise OSError("no")

class Broken(Strategy):
    model = Model()
"""
COSTS = "--cost-fp", 999.6, "--cost-fn", "Amount"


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


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    project = new_project(tmp_path_factory.mktemp("pages"))
    table().to_csv(project.path / "data.csv", index=False)
    project.plugin("odd", PLUGIN)
    names = (
        "strategies/odd.py",
        "smote-lr",
        "baseline-lr",
        "baseline-tree",
        "undersample-scratch-lr",
    )
    views = "--learning-curves", "--show-leak", "--save-scores", "data.parquet"
    project.run(*names, *COSTS, *views, "--folds", 2, "--repeats", 3, "-j1", code=1)
    project.run("explore", "smote-lr", "broken")
    for rows in (1200, 1500):
        log(rows).to_csv(project.path / "log.csv", index=False)
        views = "--holdout", 0.2, "--by", "shop", "--explain", "--save-scores", "log.parquet"
        split = "--time", "when", "--folds", 3, "--rank-by", "cost"
        project.cli("smote-lr", "baseline-tree", "--data", "log.csv", *split, *COSTS, *views, "-j1")
    return project


@pytest.fixture(scope="module")
def chromium():
    with browsers.chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def firefox():
    with browsers.firefox() as browser:
        yield browser


@pytest.fixture(params=["chromium", "firefox"])
def visit(request, site):
    """Opens a page, and afterwards demands no console error and no request but for pages."""
    browser = request.getfixturevalue(request.param)
    browser.problems.clear()
    yield lambda name="data/index.html", **how: browser.open(
        site.path / "leaderboard" / name, **how
    )
    assert browser.problems == []


only_chromium = pytest.mark.parametrize("visit", ["chromium"], indirect=True)


def names_shown(page):
    return page.texts(f"{ROW} summary bdi")


def opened(page):
    return page.js(
        "() => [...document.querySelectorAll('.opened')].filter((row) => row.checkVisibility())"
        ".map((row) => row.parentNode.id.slice(2))"
    )


def open_all(page):
    page.js("() => document.querySelectorAll('details').forEach((each) => (each.open = true))")


def number(text):
    return float(text.replace(",", "").replace("\N{MINUS SIGN}", "-"))


def test_the_first_screen_says_what_to_deploy(site, visit):
    page, leader = visit(width=375), site.results()["strategies"][0]
    advice = leader["goals"]["cost"]
    assert page.text("#answer h2").startswith(f"Deploy {leader['name']}")
    assert page.texts(".tiles dt")[0] == f"Alert from a {leader['scale']} of"
    assert float(page.text(".tiles [data-show=threshold]")) == advice["threshold"]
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
def test_every_threshold_gives_the_counts_beside_it(site, visit, name):
    page, (scores, repeats) = visit(f"{name}/index.html"), counted_scores(site, name)
    strays = "[data-show=threshold]:not([data-counts] *, [data-segments] *)"
    assert page.js("(css) => document.querySelectorAll(css).length", strays) == 0
    found = page.js(SHOWN)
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
    assert "On the holdout it caught" in page.text("#answer")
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


def test_only_strategies_that_are_ticked_and_not_filtered_out_have_curves(site, visit):
    page, names = visit(), list(site.rows())

    def drawn():
        assert page.texts("#ranking path[data-curve]") == 2 * page.texts("#overlaid > *")
        return page.texts("#overlaid > *")

    assert drawn() == names[:3]
    page.click("[data-overlay='1']")
    page.click("[data-overlay='5']")
    page.click("[data-overlay='6']")
    assert drawn() == [names[n] for n in (1, 2, 4, 5)]
    page.type("#filter", "baseline")
    assert drawn() == [names[n] for n in (1, 2, 4, 5) if "baseline" in names[n]]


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
    page = visit()
    before = page.style("body", "backgroundColor")
    page.click("#theme")
    page.reload()
    assert page.style("body", "backgroundColor") != before
    page.click("#theme")
    page.reload()
    assert page.style("body", "backgroundColor") == before


def test_numbers_keep_their_digits_and_one_point_is_a_curve(site, visit):
    results = read_results(site.path / "leaderboard/data/results.json")
    row = results.passed[0]
    row = replace(
        row,
        metrics=row.metrics | {"roc_auc": 0.99996},
        curves=replace(row.curves, learning=row.curves.learning[-1:]),
    )
    results = replace(results, run=replace(results.run, min_precision=0.9995), strategies=[row])
    (site.path / "edited.html").write_text(leaderboard_page(results, False), encoding="utf-8")
    page = visit("../edited.html")
    assert "A false positive costs 999.6," in page.text("#threshold")
    assert "precision of 0.9995" in page.text("#threshold")
    assert "0.99996" in page.text(ROW)
    page.js("() => document.querySelector('main').replaceChildren(learning.querySelector('.plot'))")
    page.js("() => document.querySelectorAll('.plot :is(.band, text)').forEach((e) => e.remove())")
    (site.path / "dots.pdf").write_bytes(page.a4())
    picture = poppler("pdftoppm", "-singlefile", site.path / "dots.pdf").split(b"\n", 3)[3]
    red, _, blue = np.frombuffer(picture, np.uint8).reshape(-1, 3).astype(int).T
    assert (red - blue > 100).sum() > 20  # the training score's dot
    assert (blue - red > 100).sum() > 20  # the validation score's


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


@pytest.mark.parametrize(("columns", "last"), [("scores", "ROC AUC"), ("more", "Seconds")])
def test_a4_has_every_column_under_its_heading_on_every_sheet(site, visit, tmp_path, columns, last):
    results = read_results(site.path / "leaderboard/data/results.json")
    row = replace(results.passed[1], seconds=77.77)
    rows = [replace(row, name=f"row-{rank}-x", rank=rank) for rank in range(2, 60)]
    results = replace(results, strategies=[*results.passed, *rows])
    (site.path / "edited.html").write_text(leaderboard_page(results, False), encoding="utf-8")
    page = visit("../edited.html")
    page.click(f".switch [value={columns}]")
    end = "77.77" if columns == "more" else f"{row.metrics['roc_auc']:.3f}"
    ranked = re.compile(rf"\d+ +row-\d+-x.*(?:\n.*)?{end}|{end}.*\n.*\d+ +row-\d+-x")
    sheets = [sheet for sheet in printed(page, tmp_path / "a4.pdf") if ranked.search(sheet)]
    assert len(sheets) > 1
    for sheet in sheets:
        assert all(word in sheet for word in ("Strategy", "Average", *last.split()))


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
  return {
    page: document.documentElement.scrollWidth,
    metric: Math.max(0, ...drawn(".ranking > * > tr > .lead").map((e) => box(e).right)),
    pinned: Math.max(...drawn(".scroll .name").map(covered)),
    text: Math.min(...drawn("svg text, figcaption, .axis, th, td, small").map(size)),
    pictures: document.images.length,
  };
}"""


@pytest.mark.parametrize("name", PAGES)
def test_each_page_can_be_read_at_375_px(visit, name):
    page = visit(name, width=375)
    open_all(page)
    for columns in SETS if name == "data/index.html" else [None]:
        if columns:
            page.click(f".switch [value={columns}]")
        found = page.js(ON_A_PHONE)
        assert found["page"] <= 375
        assert found["metric"] <= 375 - 12
        assert found["pinned"] < 0.4
        assert found["text"] >= 11
        assert found["pictures"] == 0


def test_a_phone_shows_every_main_metric_without_scrolling(visit):
    page = visit(width=375)
    box = "() => document.querySelector('[aria-label=\"Sort by ROC AUC\"]').getBoundingClientRect()"
    assert 300 < page.js(f"() => ({box})().right") <= 375 - 11


@only_chromium
def test_details_open_and_columns_switch_without_script(visit):
    page = visit(java_script_enabled=False, color_scheme="dark", anchor="#s-baseline-lr")
    assert page.style("body", "backgroundColor") == "rgb(17, 21, 27)"
    assert page.texts(".needs-script") == []
    page.click("#s-smote-lr summary")
    assert set(opened(page)) == {"smote-lr", "baseline-lr", "broken"}
    page.click(".switch [value=threshold]")
    assert "Threshold" in page.texts("#ranking .ranking > thead th")


@pytest.mark.parametrize("name", PAGES)
def test_text_stays_text(visit, name):
    page = visit(name)
    assert HOSTILE in page.text("main")
    assert page.js("() => document.images.length") == 0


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


def test_explore_ranks_categories_and_dates_and_names_no_level(site, visit):
    page = visit("data/explore.html")
    strongest = page.texts("[aria-label='Most correlated'] bdi")
    assert set(strongest[:3]) == {"contract", "d", HOSTILE}
    assert set(strongest[:3]) <= set(page.texts("#correlations figcaption bdi"))
    assert b"level-" not in site.site()["leaderboard/data/explore.html"]


def test_explore_draws_whole_names_as_text(visit):
    captions = visit("data/explore.html").texts("#columns figcaption")
    assert captions == list(table().columns[:-1])


def test_explore_describes_each_column_in_its_own_terms(visit):
    page, frame = visit("data/explore.html"), table()
    lines = (line.split("\t") for line in page.texts("[aria-label='Summary statistics'] tr"))
    rows = {name: cells for name, *cells in lines}
    assert rows["d"][0] == "date"
    assert rows["d"][4::4] == [f"{frame.d.min():%Y-%m-%d}", f"{frame.d.max():%Y-%m-%d}"]
    assert rows["d.month"][0] == "number"
    assert rows["abroad"][0] == "flag"
    assert f"yes in {(frame.abroad == 'Yes').sum()} rows" in rows["abroad"][2]
    quartiles = frame.latitude.quantile([0, 0.25, 0.5, 0.75, 1])
    assert list(map(number, rows["latitude"][4:])) == pytest.approx(list(quartiles), abs=1e-4)
    assert rows["opened"][0] == "time"
    assert rows["opened"][4::4] == [frame.opened.min()[:5], frame.opened.max()[:5]]
