"""A chart that is saved from a page stands alone."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from helpers import ROOT

from harness.formats.results import read_results
from harness.report.pages import leaderboard_page

pytestmark = pytest.mark.xdist_group("pages")

OLD = read_results(ROOT / "tests" / "formats" / "results-1-full.json")
NAME = "<b>&$x_1$ 模型"
# Presses the button, and gives the name and the text of the file that the page offers.
SAVE = """async (title) => {
  let file, name;
  URL.createObjectURL = (blob) => { file = blob; return "#"; };
  HTMLAnchorElement.prototype.click = function () { name = this.download; };
  const buttons = [...document.querySelectorAll(`.save[title^="Save as SVG: ${title}"]`)];
  buttons.find((each) => each.checkVisibility()).click();
  return [name, await file.text()];
}"""
# Each line's colour, and whether all the drawing lies within the picture.
INSPECT = """() => {
  const frame = document.documentElement.getBoundingClientRect();
  const inside = (box) => box.left >= frame.left && box.right <= frame.right
    && box.top >= frame.top && box.bottom <= frame.bottom;
  const styles = [...document.querySelectorAll("path")].map((each) => getComputedStyle(each));
  return {
    fills: styles.map((style) => style.fill),
    strokes: styles.map((style) => style.stroke),
    inside: [...document.querySelectorAll("path, text")]
      .every((each) => inside(each.getBoundingClientRect())),
  };
}"""


@pytest.mark.parametrize(
    ("title", "words", "lines"),
    [("ROC curve", {"False positive rate", "Recall", "chance"}, 3), ("Ranking", {"leader"}, 2)],
)
def test_a_saved_chart_opens_on_its_own(browser, tmp_path, title, words, lines):
    results = replace(OLD, strategies=[replace(OLD.passed[0], name=NAME), *OLD.passed[1:]])
    (tmp_path / "page.html").write_text(leaderboard_page(results, False), encoding="utf-8")
    page = browser.open(tmp_path / "page.html", width=375)
    page.js("() => { document.documentElement.dataset.theme = 'dark'; }")
    name, text = page.js(SAVE, title)
    assert name.startswith(title.lower().replace(" ", "-"))
    assert not re.search(r"var\(|light-dark|class=|href=|<style|<script", text)
    shown = {each.text for each in ElementTree.fromstring(text).findall(".//{*}text")}
    assert shown >= {title, NAME, OLD.passed[1].name, *words}

    (tmp_path / name).write_text(text, encoding="utf-8")
    drawing = browser.open(tmp_path / name).js(INSPECT)
    assert set(drawing["fills"]) == {"none"}
    assert "rgb(0, 100, 160)" in drawing["strokes"]  # the light theme's blue
    assert len(set(drawing["strokes"])) > lines
    assert drawing["inside"]
