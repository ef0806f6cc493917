"""The one answer, and that every report gives it. test_pages.py looks at it in a browser."""

import html
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import COSTS, ROOT, made_up, results_of, table, with_failure

from harness.data.notes import Note
from harness.description import NOT_REACHED, Failure, StrategyDescription
from harness.formats.results import read_results
from harness.options import ScoreOptions, TerminalOptions
from harness.predictions import FitInfo, SegmentCodes, StrategyPredictions
from harness.report import pages, tables
from harness.report.answer import answer
from harness.report.ranking_table import ranking_columns
from harness.report.terminal import Terminal
from harness.score.history import with_history
from harness.score.holdout import with_holdout


def page_text(results, section="answer"):
    page = pages.leaderboard_page(results, False)
    end = '<nav class="contents"' if section == "answer" else "</section>"
    part = page.split(f'id="{section}">')[1].split(end)[0]
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", part)).split())


def printed(capsys, results, oof):
    terminal = Terminal(TerminalOptions())
    terminal.results(results, oof, [])
    return capsys.readouterr().out


def against_a_system_in_use(shift):
    """`new` has a shift of 2, and `old` is the system in use."""
    random = np.random.default_rng(1)
    y = (random.random(2000) < 0.08).astype(int)
    scores = {"new": random.normal(size=2000) + 2 * y, "old": random.normal(size=2000) + shift * y}
    oof = table(y, scores, np.array_split(np.arange(2000), 5))
    new, old = oof.strategies
    return replace(
        oof, strategies=[new, replace(old, about=replace(old.about, marks=("baseline",)))]
    )


@pytest.mark.pitfall(118)
@pytest.mark.parametrize(
    ("shift", "leader", "headline"),
    [(3, "old", "Keep old"), (1.8, "new", "Keep old"), (0.8, "new", "Deploy new")],
)
def test_the_system_in_use_is_kept_unless_clearly_beaten(capsys, shift, leader, headline):
    oof = against_a_system_in_use(shift)
    results = results_of(oof)
    assert results.passed[0].name == leader
    [chosen] = (each for each in results.passed if each.name == headline.split()[1])
    for report in (
        page_text(results),
        printed(capsys, results, oof),
        pages.notebook_view(results, []),
        tables.as_markdown(results),
    ):
        assert re.findall(r"(?:Keep|Deploy) \w+", report) == [headline]
        assert f"{chosen.tuned.tp} of {oof.y.sum()} positives" in report
        own = f"a score of {chosen.goals['f1'].threshold}"
        assert (own in report) == chosen.in_use != ("a calibrated probability of" in report)


@pytest.mark.pitfall(118)
def test_a_clearly_cheaper_strategy_is_named():
    """`many` finds the many small frauds, and `dear` only the few large ones."""
    random = np.random.default_rng(0)
    y = (random.random(4000) < 0.1).astype(int)
    large = y * (random.random(4000) < 0.3)
    scores = {"many": 5 * (y - large), "dear": 5 * large}
    scores = {name: each + random.normal(size=4000) for name, each in scores.items()}
    oof = table(y, scores, np.array_split(np.arange(4000), 5), amounts=1 + 99.0 * large)
    results = results_of(oof, cost_fp=20.0, cost_fn="amount")
    many, dear = (each.goals["cost"].expected.cost for each in results.passed)
    assert answer(results).headline.count("many") == 1
    [caution] = answer(results).cautions
    assert caution.startswith("dear is clearly cheaper")
    assert f"{1 - dear / many:.0%} less" in caution
    assert caution in page_text(results)
    assert answer(results_of(made_up(), **COSTS)).cautions == []


@pytest.mark.pitfall(118)
def test_failures_and_strategies_not_reached_are_counted_in_three_lines(capsys):
    oof = with_failure(made_up())
    failures = {"slow": Failure("timeout", "slow"), "absent": Failure("skipped", "needs it")}
    failures |= {f"late-{n}": Failure("skipped", NOT_REACHED) for n in range(3)}
    more = [StrategyPredictions(StrategyDescription(n), f) for n, f in failures.items()]
    oof = replace(oof, strategies=[*oof.strategies, *more])
    results, terminal = results_of(oof), Terminal(TerminalOptions())
    terminal.results(results, oof, [])
    below = capsys.readouterr().out.split("skipped\n")[-1].strip().splitlines()
    assert below == answer(results).sentences
    assert len(below) == 3
    assert below[2].startswith("2 of 8 strategies failed. --time-limit did not reach 3 strategies")
    assert below[2] in page_text(results)
    assert "late-0 , late-1 , late-2 ." in page_text(results, "ranking")
    terminal.summary(1.0, 0, 0)
    assert "--time-limit: late-0, late-1, late-2\n" in capsys.readouterr().out


@pytest.mark.pitfall(119)
def test_the_answer_has_only_the_expected_figures_and_no_margin():
    results = results_of(made_up(3), **COSTS)
    chosen = results.passed[0].goals["cost"]
    expected, optimistic = chosen.expected, chosen.counts
    assert expected.cost > optimistic.cost
    for text in (page_text(results), " ".join(answer(results).sentences)):
        numbers = set(re.findall(r"\d[\d,.]*\d%?", text))
        assert {f"{n:,.0f}" for n in (expected.tp, expected.fp, expected.cost)} <= numbers
        assert not {f"{n:,.0f}" for n in (optimistic.fp, optimistic.cost)} & numbers
        assert f"calibrated probability of {chosen.probability:.0%}" in text
        assert f"{(expected.tp + expected.fp) / 2000:.0%} of rows" in text
        assert "margin" not in text


def test_with_one_fold_the_figures_are_called_optimistic():
    oof = made_up()
    strategies = [replace(each, folds=each.folds[:1]) for each in oof.strategies]
    results = results_of(replace(oof, folds=oof.folds[:1], strategies=strategies))
    for text in (page_text(results), answer(results).threshold):
        assert "optimistic" in text
        assert "expect" not in text.lower()


def test_a_wide_interval_for_roc_auc_alone_does_not_make_a_model_chance():
    results = results_of(made_up())
    leader, *others = results.strategies
    wide = replace(leader, intervals=leader.intervals | {"roc_auc": (0.4, 0.9)})
    assert answer(replace(results, strategies=[wide, *others])).headline == f"Deploy {leader.name}"


def test_the_table_has_the_strategy_that_the_answer_names(capsys):
    oof = against_a_system_in_use(0.8)
    new, old = oof.strategies
    oof = replace(oof, strategies=[replace(new, selected=False), old])
    text = printed(capsys, results_of(oof), oof)
    assert "\n  1  new " in text
    assert "The page keeps" not in text


@pytest.mark.parametrize("shift", [3, 1.8, 0.8])
def test_the_stored_verdict_agrees_with_the_answer(shift):
    results = results_of(against_a_system_in_use(shift))
    verdict, reason = " ".join(results.verdict), answer(results).reason
    assert re.findall(r"\d\.\d+", verdict)[0] == re.findall(r"\d\.\d+", reason)[0]
    assert ("undecided" in verdict) == ("not been shown" in reason) == (shift == 1.8)
    assert not re.search("Deploy|Keep", verdict)


def test_noise_is_not_recommended_and_nor_is_nothing():
    random = np.random.default_rng(0)
    oof = table(made_up().y, {"noise": random.normal(size=2000)}, np.split(np.arange(2000), 5))
    assert answer(results_of(oof)).headline.startswith("Deploy nothing yet")
    assert answer(results_of(oof)).threshold.startswith("If you deploy it all the same")
    failed = results_of(with_failure(replace(oof, strategies=[])))
    assert answer(failed).sentences == ["No strategy has a score.", "1 of 1 strategy failed."]
    assert "No strategy has a score" in page_text(failed)


@pytest.mark.parametrize(
    ("gap", "words"), [("7d", "a label delay of 7d"), (None, "no label delay")]
)
def test_the_split_and_the_label_delay_are_stated(capsys, gap, words):
    oof = made_up(split="time")
    results = results_of(oof, time="when", gap=gap)
    results = replace(results, run=replace(results.run, split_reason="Shuffling adds 0.2."))
    assert f"5 time-ordered folds and {words}" in printed(capsys, results, oof)
    for report in page_text(results), pages.notebook_view(results, []), tables.as_markdown(results):
        assert f"5 time-ordered folds and {words}" in report
        assert "Shuffling adds 0.2." in report


def test_a_rerun_repeats_warnings_but_not_notes(capsys):
    results, oof = results_of(made_up()), made_up()
    notes = [Note("a", "old note"), Note("b", "a leak", "warning"), Note("c", "new note")]
    previous = replace(results, dataset=replace(results.dataset, notes=notes[:2]))
    names = dict.fromkeys(["name", "target", "positive"], "")
    data = SimpleNamespace(**names, y=oof.y, X=np.empty((0, 0)), notes=notes)
    for verbose in (False, True):
        Terminal(TerminalOptions(verbose=verbose)).dataset(data, "Shuffling adds 0.", previous)
        out = capsys.readouterr().out
        assert all(text in out for text in ("a leak", "new note", "split: Shuffling adds 0."))
        assert ("old note" in out) == verbose


def test_a_warning_that_strategies_share_is_printed_once(capsys):
    oof, info = made_up(), FitInfo(warnings=["It did not converge."])
    warned = [replace(s, folds=[replace(f, info=info) for f in s.folds]) for s in oof.strategies]
    oof = replace(oof, strategies=warned)
    lines = printed(capsys, results_of(oof), oof).splitlines()
    assert [line for line in lines if "converge" in line] == [
        "warning: good, poor: It did not converge."
    ]


@pytest.mark.pitfall(122)
def test_segments_say_that_the_first_fold_is_left_out_under_a_split_by_time(capsys):
    segments = {"shop": SegmentCodes(np.arange(2000) % 2, ["east", "west"])}
    for split in ("time", "stratified"):
        oof = made_up(split=split, segments=segments)
        results = results_of(oof)
        counts = results.passed[0].segments[0].segments[0].counts
        for text in (page_text(results, "segments"), printed(capsys, results, oof)):
            assert ("The first fold (400 rows) is left out" in text) == (split == "time")
            assert f"{counts.fp / (counts.fp + counts.tn):.1%}" in text
            assert f"{(counts.tp + counts.fp) / (800 if split == 'time' else 1000):.1%}" in text


@pytest.mark.pitfall(122)
def test_a_change_of_the_ranking_metric_is_not_called_a_change_of_lead():
    oof = made_up()
    good = oof.strategies[0]
    eager = [replace(each, labels=each.labels | True) for each in oof.strategies[1].folds]
    oof = replace(oof, strategies=[good, replace(oof.strategies[1], folds=eager)])
    results = with_history(results_of(oof, rank_by="recall"), results_of(oof))
    text = page_text(results, "trend")
    assert "now by recall, and was by average precision" in text
    assert "good led; by this, poor does" in text
    assert "taken the lead" not in text


@pytest.mark.pitfall(122)
def test_importances_name_their_strategy():
    oof = made_up()
    good, poor = (
        replace(s, permuted=[{None: f.scores, "age": f.scores[::-1]} for f in s.folds])
        for s in oof.strategies
    )
    text = page_text(results_of(replace(oof, strategies=[oof.strategies[0], poor])), "importance")
    assert "good has not been explained" in text
    assert "For poor , which ranks 2 of 2" in text
    text = page_text(results_of(replace(oof, strategies=[good, poor])), "importance")
    assert re.findall(r"For (\w+) ,", text) == ["good", "poor"]


def held_out(results, strategy="good"):
    """The results with a holdout on which `good` gives the scores of this strategy."""
    fresh = made_up(9)
    [scores] = (each for each in fresh.strategies if each.about.name == strategy)
    good = replace(fresh.strategies[0], folds=scores.folds[:1])
    return with_holdout(
        results, replace(fresh, folds=fresh.folds[:1], strategies=[good]), ScoreOptions()
    )


@pytest.mark.pitfall(122)
def test_the_runs_that_scored_a_holdout_are_counted():
    results = with_history(results_of(made_up(5)), None)  # this run has no holdout
    for seed in (0, 1, 1, 2, 3):
        results = with_history(held_out(results_of(made_up(seed))), results)
        assert ("has been scored on" in page_text(results, "holdout")) == (seed > 0)
    assert "scored on 4 different runs" in page_text(results, "holdout")


@pytest.mark.pitfall(119)
def test_figures_from_the_rows_that_chose_a_threshold_are_marked_wherever_they_stand():
    def marked(results):
        sections = "answer", "ranking", "threshold", "holdout"
        marks = "did not carry over", "optimistic counts", "optimistically expected"
        texts = {name: page_text(results, name) for name in sections}
        found = {name for name, text in texts.items() if any(mark in text for mark in marks)}
        rows = [[c.cell(each).subtext for c in ranking_columns(results)] for each in results.passed]
        return found, ["optimistic" in row for row in rows]

    results = held_out(results_of(made_up(5)), "good")
    others = [False] * (len(results.passed) - 1)
    assert marked(results) == (set(), [False, *others])
    goals = results.passed[0].goals
    goals["f1"] = replace(goals["f1"], unstable=True)
    assert marked(results) == ({"answer", "ranking", "threshold", "holdout"}, [True, *others])


def test_a_holdout_that_falls_short_is_in_the_answer():
    results = results_of(made_up())
    assert answer(held_out(results)).cautions == []
    assert "clearly worse on the holdout" in page_text(held_out(results, "poor"))


def test_an_ensembles_entry_has_its_weights_and_the_members_left_out():
    results = results_of(made_up())
    weights, warning = {"forest": 0.75, "linear": 0.25, "tree": 0.0}, "The member x is left out."
    ensemble = replace(results.passed[0], weights=weights, warnings=[warning])
    text = page_text(replace(results, strategies=[ensemble]), "ranking")
    assert "forest 75% linear 25% tree not chosen" in text
    assert warning in text


def test_weighted_figures_are_called_the_populations(capsys):
    oof = made_up()
    oof = replace(oof, weights=np.where(oof.y, 1.0, 10.0))
    results = results_of(oof)
    results = replace(results, run=replace(results.run, weight="w"))
    rows = int(oof.weights.sum())
    assert f"on {rows:,} new rows of the population that w stands for" in page_text(results)
    assert "In the weighted population" in printed(capsys, results, oof)


@pytest.mark.parametrize("path", sorted((ROOT / "tests" / "formats").glob("results-*.json")))
def test_results_of_earlier_releases_have_an_answer(path):
    results = read_results(path)
    assert results.passed[0].name in answer(results).headline
    assert answer(results).reason in page_text(results)
