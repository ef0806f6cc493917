"""The terminal output, and the CSV, Markdown and JUnit files."""

import csv
from dataclasses import replace
from xml.etree import ElementTree

from helpers import COSTS, made_up, results_of, with_failure

from harness.description import StrategyDescription
from harness.formats.results.run import MetricRecord
from harness.formats.results.strategy import Importance
from harness.options import TerminalOptions
from harness.predictions import FitInfo, StrategyPredictions
from harness.report import junit, pages, tables
from harness.report.leaderboard_charts import score_axis
from harness.report.terminal import Terminal
from harness.score.gates import GateFailure


def test_junit_gives_each_reason_as_text_and_is_told_from_pytests():
    results = results_of(with_failure(made_up(), "it \x00\x1b[2Jbroke \ud800"))
    report = junit.junit_xml([(results, [GateFailure("good", "recall is low")])], {"good", "bad"})
    failures = ElementTree.fromstring(report).findall("*/*/failure")
    assert [each.text for each in failures] == ["recall is low", "a traceback"]
    assert b"whole error" not in report
    assert report.startswith(junit.SIGNATURE)
    assert junit.SIGNATURE == b'<testsuites name="imbalance-harness"'  # as release 0.1 wrote it


def test_the_tables_keep_text_as_text():
    results = results_of(with_failure(made_up(), "=1+1 | \x1b[2J<b>"), rank_by="cost", **COSTS)
    assert tables.as_csv(results).startswith(tables.CSV_SIGNATURE)
    good, _, bad = csv.DictReader(tables.as_csv(results).splitlines())
    assert float(good["cost"]) == results.passed[0].metrics["cost"]
    assert bad["error"] == "'=1+1 | <b>"
    assert "| Cost | Status |" in tables.as_markdown(results)
    assert r"failed: =1+1 \| &lt;b&gt; |" in tables.as_markdown(results)


def test_the_terminal_has_the_threshold_and_each_failure_and_warning_in_full(capsys):
    oof = made_up()
    good = oof.strategies[0]
    facts = FitInfo(warnings=["UserWarning"], printed=["UserWarning: Ann \x1b]0;title\x07\r"])
    twin = StrategyPredictions(
        StrategyDescription("twin"), folds=[replace(a, info=facts) for a in good.folds]
    )
    oof = with_failure(replace(oof, strategies=[good, twin]))
    results, terminal = results_of(oof), Terminal(TerminalOptions())
    terminal.results(results, oof, [])
    terminal.summary(1.0, 5, 10)
    out = capsys.readouterr().out
    assert out.replace("\n", "").isprintable()
    assert out.count("warning: twin: UserWarning") == out.count("UserWarning: Ann") == 1
    threshold = f"a calibrated probability of {results.passed[0].goals['f1'].probability:.0%}"
    for words in (
        threshold,
        "  undecided",
        "the whole error",
        "printed words",
        "2 passed, 1 failed",
    ):
        assert words in out


def test_the_terminal_rounds_no_small_cost_or_importance_to_zero(capsys):
    oof = made_up()
    results = results_of(oof, cost_fp=2e-6, cost_fn=15e-6)
    leader = replace(results.passed[0], importances=[Importance("age", 0.0002, (0.0, 0.001))])
    Terminal(TerminalOptions()).results(replace(results, strategies=[leader]), oof, [])
    out = capsys.readouterr().out
    assert float(out.split("at a cost of ")[1].split()[0].rstrip(".,")) > 0
    assert "age 0.0002" in out


def test_a_metric_that_the_reports_do_not_know_appears_in_them_all(capsys):
    oof = made_up()
    results = results_of(oof)
    metric = MetricRecord("Novel score", "novel score", low=None, high=0.0)
    run = replace(results.run, metrics=results.run.metrics | {"novel": metric})
    strategies = [
        replace(
            each,
            metrics=each.metrics | {"novel": -0.654},
            intervals=each.intervals | {"novel": (-0.7, -0.6)},
        )
        for each in results.passed
    ]
    listed = replace(results, run=run, strategies=strategies)
    ranked = replace(listed, run=replace(run, rank_by="novel"))
    assert next(csv.DictReader(tables.as_csv(listed).splitlines()))["novel"] == "-0.654"
    Terminal(TerminalOptions()).results(ranked, oof, [])
    for report in (
        pages.leaderboard_page(listed, False),
        pages.leaderboard_page(ranked, False),
        pages.notebook_view(ranked, []),
        tables.as_markdown(ranked),
        capsys.readouterr().out,
    ):
        assert "Novel score" in report
        assert "0.654" in report


def test_an_axis_stops_at_a_metrics_upper_bound_of_zero():
    assert score_axis(MetricRecord("", "", low=None, high=0.0), [-0.5, -0.001]).high == 0
