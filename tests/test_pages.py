"""The site, in Chromium and as files."""

import csv
import getpass
import io
import os
import shutil

import pytest
from conftest import make_frame, new_project

from harness import evaluate
from harness.report.privacy import scrub

pytestmark = pytest.mark.xdist_group("pages")

HOSTILE = "=1+1</script><img src=x onerror=console.error(1)>|*$x^$"
PLUGIN = f"""
class Odd(Strategy):
    {HOSTILE!r}
    name = {HOSTILE!r}
    sampler, model = RandomUnderSampler(), LogisticRegression()
    grid = {{"C": [0.5, 2]}}

class Model(LogisticRegression):
    def fit(self, X, y):
        print("printed", X[0])
        raise OSError(f"{{__file__}} https://me:hunter2@db.example/x?token=hunter2 {{X[:2]}}")

class Leaking(Strategy):
    model = Model()
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    project = new_project(tmp_path_factory.mktemp("pages"))
    frame = make_frame().rename(columns={"a": HOSTILE})
    frame.assign(Amount=frame.c.abs() * 50).to_csv(project.path / "data.csv", index=False)
    project.plugin("odd", PLUGIN)
    names = (
        "strategies/odd.py",
        "smote-lr",
        "baseline-lr",
        "baseline-tree",
        "undersample-scratch-lr",
    )
    options = "--cost-fp", 2, "--cost-fn", "Amount", "--learning-curves", "--show-leak"
    project.cli(*names, *options, "--data", project.path / "data.csv", code=1)
    project.run("explore", *names)
    return project


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("needs Chromium on PATH, or its path in CHROMIUM")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


@pytest.fixture
def visit(site, browser):
    """Opens a page, and afterwards demands no console error and no request but for pages."""
    problems, pages = [], []

    def open_page(name="data/index.html", **options):
        page = browser.new_page(**options)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda r: r.is_navigation_request() or problems.append(r.url))
        page.goto((site.path / "leaderboard" / name).as_uri())
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []


def names_shown(page):
    return page.locator(".ranking tbody tr:visible a").all_inner_texts()


def test_sort_by_keyboard_and_filter(site, visit):
    page, rows = visit(), site.rows()
    assert names_shown(page) == list(rows)
    page.locator(".ranking").get_by_role("button", name="Recall").press("Enter")
    assert names_shown(page) == sorted(
        rows, key=lambda name: -(rows[name]["metrics"]["recall"] or -1)
    )
    page.keyboard.press("Enter")
    assert names_shown(page)[0].startswith("baseline")
    assert names_shown(page)[-1] == "leaking"
    page.fill("#filter", "control logistic")
    assert names_shown(page) == ["baseline-lr"]


def test_ticking_rows_overlays_their_curves(site, visit):
    page, names = visit(), list(site.rows())
    page.uncheck("[data-overlay='1']")
    page.check("[data-overlay='5']")
    assert page.locator("#ranking .legend > :visible").all_inner_texts() == [
        names[n] for n in (1, 2, 4)
    ]
    assert page.locator("#ranking g[data-curve]:visible").count() == 6


def test_the_slider_moves_the_matrix_and_the_cost(site, visit):
    page = visit()
    page.select_option("#explored", "smote-lr")

    def shown(*names):
        cells = (page.inner_text(f"#explorer [data-show={name}]") for name in names)
        return [float(cell.replace(",", "")) for cell in cells]

    page.locator("#slider").press("Home")
    tp, fp, fn, tn, cost = shown("tp", "fp", "fn", "tn", "cost")
    assert (tp, fn, fp + tn, cost) == (40, 0, 360, 2 * fp)
    page.locator("#slider").press("End")
    tp, fp, cost, nothing = shown("tp", "fp", "cost", "nothing")
    assert tp + fp < 5
    assert nothing == pytest.approx(site.rows()["smote-lr"]["cost"]["nothing"], abs=0.01)
    assert 0.7 * nothing < cost


def test_a_name_opens_its_details(visit):
    page = visit()
    page.locator(".ranking").get_by_text(HOSTILE).click()
    page.get_by_text("Chosen parameters").wait_for()
    page.locator(".ranking").get_by_text("undersample-scratch-lr").click()
    page.get_by_text("Training loss, first fold").wait_for()
    assert page.locator("#learning figure").count() == 5
    assert page.locator("#leak tbody tr").count() == 3


@pytest.mark.parametrize("name", ["index.html", "data/index.html", "data/explore.html"])
def test_each_page_fits_a_phone_reads_without_script_and_keeps_text_as_text(visit, name):
    page = visit(name, viewport={"width": 375, "height": 700}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 21, 27)"
    plain = visit(name, java_script_enabled=False)
    assert HOSTILE in plain.inner_text("main")
    assert plain.locator("img[src=x], .needs-script:visible").count() == 0


def test_a_phone_shows_every_headline_metric_without_scrolling(visit):
    page = visit(viewport={"width": 375, "height": 700})
    box = page.locator(".ranking thead th", has_text="ROC AUC").bounding_box()
    assert box["x"] + box["width"] <= 375 - 12


def test_the_pages_link_to_each_other(visit):
    page = visit("index.html")
    page.click("main h2 a")
    page.get_by_text("Explore the data").click()
    assert page.locator("img").count() >= 9
    assert "leaking is not drawn" in page.inner_text("#samplers")
    page.get_by_role("link", name="Leaderboard").click()
    assert "ranks first" in page.inner_text("#verdict")


def test_spreadsheets_and_markdown_get_text(site):
    files = {name: content.decode() for name, content in site.site().items()}
    cells = [
        cell
        for row in csv.reader(io.StringIO(files["leaderboard/data/results.csv"]))
        for cell in row
    ]
    assert f"'{HOSTILE}" in cells
    assert not any(cell.startswith("=") for cell in cells)
    markdown = files["leaderboard/data/results.md"]
    assert "<img" not in markdown
    assert r"\|\*\$x^\$" in markdown


def test_nothing_private_is_published(site):
    assert (
        site.rows()["leaking"]["error"] == "OSError: strategies/odd.py https://db.example/x?… [[…]]"
    )
    for content in site.site().values():
        for secret in (str(site.path), site.path.parent.name, "hunter2", "printed ["):
            assert secret.encode() not in content


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ('File "/home/ann lee/my work/a.py", line 3', 'File "…/a.py", line 3'),
        (r"cannot open C:\Users\ann\x.csv now", "cannot open …/x.csv now"),
        ("in /home/ann and /srv/data/x.csv", "in … and …/x.csv"),
        ("denied for annlee", "denied for …"),
        (
            "a / b, n/a, 1/2 and https://example.org/a/b",
            "a / b, n/a, 1/2 and https://example.org/a/b",
        ),
    ],
)
def test_scrubbing(text, left, monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "annlee")
    assert scrub(text, message=True) == left


def test_evaluate_takes_arrays_and_its_page_does_not_grow_with_the_rows():
    sizes = []
    for rows in (4000, 80_000):
        frame = make_frame(rows, rows // 10)
        run = evaluate(frame[["a", "b"]].to_numpy(), frame.Class, strategies="baseline-lr", jobs=1)
        sizes.append(run.write_site("site").stat().st_size)
    assert sizes[1] < 1.03 * sizes[0]
    assert len(run.scores) == 80_000
    assert "baseline-lr ranks first" in run._repr_html_()
