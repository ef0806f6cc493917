"""Files that each released format wrote must open in every later release."""

from conftest import ROOT

from harness.report.pages import front_page, leaderboard_page
from harness.score.results import read_results

FORMATS = ROOT / "tests" / "formats"


def test_results_of_format_1(project):
    results = read_results(FORMATS / "results-1.json")
    for page in (leaderboard_page(results, explored=False), front_page({"data": results}, set())):
        assert results["verdict"][0] in page
    project.run("smote-lr", "-j1", "--compare", FORMATS / "results-1.json")
