"""The comparison of strategies across data sets: its metric, its table and what it leaves out."""

import csv
import io
import re
from dataclasses import replace

import pandas as pd
import pytest
from helpers import ROOT

from harness.description import Component
from harness.formats.results import read_results
from harness.formats.results.run import MetricRecord
from harness.formats.results.strategy import Comparison
from harness.report import pages
from harness.report.front import overall_ranking

OLD = read_results(ROOT / "tests" / "formats" / "results-1-full.json")
G_MEAN = MetricRecord("G-mean", "G-mean")


def leaderboard(name, scores, metric=G_MEAN, controls=None):
    """Results ranked by `metric`, whose average precisions are in the opposite order."""
    first, controls = OLD.passed[0], controls or {}
    strategies = [
        replace(
            first,
            name=strategy,
            version="1",
            metrics=first.metrics | {"mine": score, "average_precision": 1 - score},
            sampler=Component(key="smote" * (strategy in controls)),
            vs_control=Comparison(controls[strategy], 0, (0, 0), 1)
            if strategy in controls
            else None,
        )
        for strategy, score in scores.items()
    ]
    run = replace(OLD.run, rank_by="mine", metrics=OLD.run.metrics | {"mine": metric})
    dataset = replace(OLD.dataset, name=name, sha256=name, source_id=name)
    return replace(OLD, dataset=dataset, run=run, strategies=strategies)


def ranking(table, **how):
    return overall_ranking({name: leaderboard(name, row, **how) for name, row in table.items()})


def page_text(overall):
    page = pages.render("front.html", folders=[], skipped=[], overall=overall).partition("<main>")[
        2
    ]
    return " ".join(re.sub(r"<[^>]*>", " ", page).split())


TABLE = {
    "one": {"plain": 0.5, "smote": 0.7, "tree": 0.6, "smote-tree": 0.6},
    "two": {"plain": 0.4, "smote": 0.4, "tree": 0.3, "smote-tree": 0.1},
    "three": {"plain": 0.3, "smote": 0.9, "tree": 0.1, "smote-tree": 0.2},
}


@pytest.mark.pitfall(120)
@pytest.mark.parametrize("higher", [True, False])
def test_the_front_page_follows_the_metric_that_the_runs_ranked_by(higher):
    overall = ranking(TABLE, metric=replace(G_MEAN, higher_is_better=higher))
    ranks = pd.DataFrame(TABLE).rank(ascending=not higher).mean(axis=1)
    assert dict(overall.mean_ranks.ranks) == pytest.approx(ranks.to_dict())
    assert overall.scores == TABLE
    assert set(overall.best("two")) == ({"plain", "smote"} if higher else {"smote-tree"})
    winners = "smote has" if higher else "smote-tree, tree share"
    assert f"{winners} the best mean rank across 3 data sets" in page_text(overall)
    assert "strategies, by G-mean." in page_text(overall)


def test_wins_ties_and_losses_are_against_the_same_model_with_no_sampler():
    overall = ranking(TABLE, controls={"smote": "plain", "smote-tree": "tree"})
    assert {name: (each.control, each.text) for name, each in overall.records.items()} == {
        "smote": ("plain", "2/1/0"),
        "smote-tree": ("tree", "1/1/1"),
        "tree": ("plain", "1/0/2"),
    }
    assert "2/1/0 against plain" in page_text(overall)


@pytest.mark.pitfall(120)
def test_every_data_set_and_strategy_that_is_left_out_is_named():
    boards = {name: leaderboard(name, row) for name, row in TABLE.items()}
    boards["one"] = leaderboard("one", TABLE["one"] | {"mine": 0.99})
    boards["lone"] = leaderboard("lone", {"plain": 0.5})
    boards["other"] = leaderboard("other", TABLE["two"], MetricRecord("Top 50", "top 50"))
    shown = page_text(overall_ranking(boards))
    assert "across 3 data sets" in shown
    assert "Left out, as they have no score on three, two: mine." in shown
    assert "lone is not counted, as it lacks a score" in shown
    assert "other is not counted, as its run did not measure G-mean" in shown


@pytest.mark.pitfall(120)
def test_a_critical_difference_wider_than_the_ranks_is_not_shown():
    row = {f"s{number}": number / 40 for number in range(35)}
    overall = ranking({"one": row, "two": row})
    assert overall.mean_ranks.p < 0.05
    assert overall.mean_ranks.critical is None
    assert "too few data sets" in page_text(overall)
    assert "ritical" not in page_text(overall)
    assert [series.mark for series in overall.chart().series] == ["dots"]


def test_the_csv_has_every_digit_and_no_formula():
    table = {"=one": {"@a": 1 / 3, "+b": 0.5}, "two": {"@a": 0.1, "+b": 0.2}}
    assert list(csv.reader(io.StringIO(ranking(table).as_csv()))) == [
        ["data set (G-mean)", "'+b", "'@a"],
        ["'=one", "0.5", repr(1 / 3)],
        ["two", "0.2", "0.1"],
        ["mean rank", "1.0", "2.0"],
        ["wins", "", "0"],
        ["ties", "", "0"],
        ["losses", "", "2"],
        ["control", "", "'+b"],
    ]
