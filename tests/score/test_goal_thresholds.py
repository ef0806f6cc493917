"""Thresholds under a daily budget, on differing scales, on ties and on the user's folds."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import made_up, results_of, table
from scipy import special

from harness import UsageError
from harness.options import ScoreOptions
from harness.predictions import FitInfo, SegmentCodes
from harness.score.cross_validation import CrossValidation
from harness.score.history import with_history
from harness.score.holdout import with_holdout
from harness.score.scales import at_false_positive_rate
from harness.score.verdict import describe_goal
from harness.sorted_scores import SortedScores


def log(**rest):
    """50 days of 200 rows, in five folds."""
    return made_up(rows=10_000, split="time", days=np.arange(10_000) // 200, dated=True, **rest)


def shifted(oof, shifts, tuned=False):
    """The first strategy, with each fold's scores moved as another model would move them."""
    folds = [
        replace(fold, scores=fold.scores + by, info=FitInfo(1, params={"C": by} if tuned else None))
        for fold, by in zip(oof.strategies[0].folds, shifts, strict=True)
    ]
    return replace(oof, strategies=[replace(oof.strategies[0], folds=folds)])


@pytest.mark.pitfall(111)
def test_a_daily_budget_counts_days_and_top_k_counts_all_the_rows():
    daily, total = (results_of(log(), **{name: 10}) for name in ("daily_alerts", "top_k"))
    assert daily.run.goal == "budget"
    goal, scores = daily.passed[0].goals["budget"], log().strategies[0].folds[1:]
    alerts = sum((fold.scores >= goal.threshold).sum() for fold in scores)
    assert 9.5 < alerts / 40 == goal.counts.daily_alerts <= 10
    assert goal.expected.daily_alerts == pytest.approx(10, abs=1.5)
    counts = total.passed[0].goals["budget"].counts
    assert counts.tp + counts.fp == 10
    assert describe_goal(daily.run, "budget").endswith("10 alerts a day")
    assert describe_goal(total.run, "budget").endswith("10 alerts in all the tested rows")


def test_a_daily_budget_needs_a_split_by_time():
    with pytest.raises(UsageError, match="needs a split by time"):
        results_of(made_up(), daily_alerts=10)


@pytest.mark.pitfall(106)
@pytest.mark.parametrize(
    ("oof", "shifts", "tuned"),
    [
        (made_up(rows=10_000), [0, 0.4, -0.4, 0, 0.4], True),
        (made_up(rows=10_000), [0, 5, 0, 0, 0], False),
        (log(), [-5, 0, 0, 0, 0], False),
    ],
)
def test_the_figures_to_expect_do_not_depend_on_each_folds_scale(oof, shifts, tuned):
    plain, moved = (
        results_of(o, max_fpr=0.01).passed[0] for o in (oof, shifted(oof, shifts, tuned))
    )
    found, wanted = moved.goals["fpr"], plain.goals["fpr"]
    assert found.expected.false_positive_rate == pytest.approx(0.01, abs=0.004)
    assert found.counts.false_positive_rate == pytest.approx(0.01, abs=0.002)
    assert found.expected.recall == pytest.approx(wanted.expected.recall, abs=0.06)


def held_out(shift, holdout):
    """A strategy whose scales differ, its result on a shifted holdout, and the scores there."""
    results = results_of(shifted(made_up(rows=10_000), [0, 5, 0, 0, 0]), holdout=holdout)
    later = made_up(seed=1, rows=5000)
    scores = np.concatenate([fold.scores for fold in later.strategies[0].folds]) + shift
    held = table(later.y, {"good": scores}, [np.arange(5000)])
    [found] = with_holdout(results, held, ScoreOptions()).holdout.strategies
    return results.passed[0], found, scores


def test_a_random_holdout_on_yet_another_scale_gets_the_same_false_positive_rate():
    strategy, found, scores = held_out(-3, "0.2")
    assert found.counts.recall == pytest.approx(strategy.goals["f1"].expected.recall, abs=0.06)
    assert found.counts.tp + found.counts.fp == (scores >= found.threshold).sum()


def test_a_holdout_file_that_has_drifted_shows_its_false_positives():
    strategy, found, _ = held_out(6, "later.csv")
    assert strategy.scales_differ
    assert found.threshold == strategy.goals["f1"].threshold
    assert found.counts.false_positive_rate > 0.3


@pytest.mark.parametrize("rate", [0, 0.002, 0.005])
def test_a_carried_threshold_counts_the_false_positives_that_new_rows_give(rate):
    random, y = np.random.default_rng(0), np.arange(1050) < 50
    folds = [SortedScores.of(y, random.normal(3.0 * y)) for _ in range(500)]
    cuts = np.array([at_false_positive_rate(fold, rate) for fold in folds])
    counted = np.mean([fold.negatives.above(cut) for fold, cut in zip(folds, cuts, strict=True)])
    assert counted == pytest.approx(1000 * special.ndtr(-cuts).mean(), abs=0.3)


def test_a_carried_threshold_stays_above_a_score_that_most_negatives_share():
    y = np.arange(100) < 5
    assert at_false_positive_rate(SortedScores.of(y, 0.7 * y), 0) == 0.7


@pytest.mark.parametrize("split", ["group", "given"])
def test_groups_that_score_unalike_show_their_false_positives(split):
    oof = shifted(made_up(rows=10_000, split=split), [0, 3, 0, 0, 0])
    [found] = results_of(oof, max_fpr=0.01).passed
    assert not found.scales_differ
    assert found.goals["fpr"].expected.false_positive_rate > 0.05


def test_drift_is_found_between_any_two_folds_that_were_tuned_alike():
    oof = shifted(log(), [0, 1, 2, 3, 4])
    pairs = zip(oof.strategies[0].folds, [1, 2, 1, 2, 1], strict=True)
    folds = [replace(fold, info=FitInfo(1, params={"C": c})) for fold, c in pairs]
    oof = replace(oof, strategies=[replace(oof.strategies[0], folds=folds)])
    assert not results_of(oof).passed[0].scales_differ


def test_a_rising_prevalence_costs_no_recall_across_unlike_scales():
    random, rows = np.random.default_rng(0), np.arange(10_000)
    y = (random.random(10_000) < 0.01 * (1 + rows // 2000)).astype(int)
    scores = random.normal(4.0 * y) - 5 * (rows < 2000)
    oof = replace(table(y, {"good": scores}, np.array_split(rows, 5)), split="time")
    plain = results_of(oof, max_fpr=0.01).passed[0]
    moved = results_of(shifted(oof, [0] * 5, True), max_fpr=0.01).passed[0]
    assert moved.scales_differ
    assert moved.goals["fpr"].expected.recall == pytest.approx(
        plain.goals["fpr"].counts.recall, abs=0.05
    )


def test_skipped_rows_do_not_shorten_a_day():
    oof = log()
    oof = replace(oof, folds=[replace(fold, rows=fold.rows[::2]) for fold in oof.folds])
    days = [fold.days for fold in CrossValidation(oof, ScoreOptions()).folds]
    assert days[1:] == pytest.approx([10] * 4)


def test_a_first_fold_that_is_not_counted_moves_no_probability():
    plain, moved = (results_of(shifted(log(), [by, 0, 0, 0, 0])).passed[0] for by in (-5, -15))
    assert moved.goals["f1"].probability == plain.goals["f1"].probability


def test_folds_that_had_little_history_lower_no_promise():
    oof = log(has_history=True)
    sizes = zip(oof.folds, [1600, 4600, 7600, 10_600, 13_600], strict=True)
    oof = replace(oof, folds=[replace(fold, train_rows=rows) for fold, rows in sizes])
    assert CrossValidation(oof, ScoreOptions()).tuning_folds == [[], [], [1], [2], [2, 3]]
    plain, moved = (results_of(shifted(oof, [0, by, 0, 0, 0])).passed[0] for by in (-5, -15))
    assert moved.goals["fpr"].quoted.recall == plain.goals["fpr"].quoted.recall
    assert moved.goals["fpr"].probability == plain.goals["fpr"].probability
    assert CrossValidation(replace(oof, has_history=False), ScoreOptions()).counted == [1, 2, 3, 4]


def test_a_precision_threshold_that_catches_no_positive_is_none():
    y = np.tile([0] * 199 + [1], 3)
    scores = np.tile(np.arange(200.0), 3)
    scores[0] = 500  # the top score of all is a negative's
    oof = shifted(table(y, {"a": scores}, np.array_split(np.arange(600), 3)), [900, 0, 1], True)
    goal = results_of(oof, min_precision=0.9).passed[0].goals["precision"]
    assert goal.threshold is None
    assert goal.nearest.precision == 0.5


def test_one_folds_tied_top_scores_give_no_threshold_beyond_the_goal():
    y, scores = np.tile(np.arange(200) >= 190, 3).astype(int), np.tile(np.arange(200.0), 3)
    scores[100:200] = 500
    oof = shifted(table(y, {"a": scores}, np.array_split(np.arange(600), 3)), [900, 0, 1], True)
    goal = results_of(oof, max_fpr=0.01).passed[0].goals["fpr"]
    assert goal.threshold is None
    assert goal.nearest.fp == 90


def test_scores_that_keep_drifting_show_their_false_positives():
    goal = results_of(shifted(log(), [0, 1, 2, 3, 4]), max_fpr=0.01).passed[0].goals["fpr"]
    assert goal.expected.false_positive_rate > 0.05


def test_scores_that_tie_say_what_they_can_reach():
    y, flags = np.tile([1, 0, 0, 0, 0, 0, 0, 0, 0, 0], 60), np.tile([1.0, 1] + [0] * 8, 60)
    oof = table(y, {"a": flags}, np.array_split(np.arange(600), 3))
    goals = results_of(oof, max_fpr=0.01, min_precision=0.9, top_k=30).passed[0].goals
    assert goals["fpr"].threshold is None
    assert goals["fpr"].nearest.false_positive_rate == pytest.approx(1 / 9)
    assert goals["precision"].nearest.precision == 0.5
    assert (goals["budget"].threshold, goals["budget"].nearest.alert_rate) == (1, 0.2)
    assert goals["f1"].nearest is None


@pytest.mark.pitfall(84)
def test_the_users_later_folds_never_choose_an_earlier_threshold():
    def tuning(oof):
        return CrossValidation(oof, ScoreOptions()).tuning_folds

    def timed(spans):
        folds = [replace(f, test_times=span) for f, span in zip(oof.folds, spans, strict=True)]
        return replace(oof, folds=folds)

    oof, earlier = made_up(split="given"), [list(range(n)) for n in range(5)]
    assert tuning(replace(oof, forward=True)) == earlier
    assert tuning(timed([(n, n + 1) for n in range(5)])) == earlier
    assert tuning(timed([(n, 90 + n) for n in range(5)]))[0] == [1, 2, 3, 4]


def test_each_segment_has_its_false_positive_rate_and_alert_rate():
    codes = np.arange(2000) % 2
    oof = made_up(segments={"half": SegmentCodes(codes, ["0", "1"])})
    [found] = results_of(oof).passed[0].segments
    alerts = np.concatenate([fold.scores for fold in oof.strategies[0].folds]) >= found.threshold
    for segment in found.segments:
        rows = codes == int(segment.name)
        assert segment.alert_rate == pytest.approx(alerts[rows].mean())
        assert segment.false_positive_rate == pytest.approx(alerts[rows & (oof.y == 0)].mean())


@pytest.mark.pitfall(118)
def test_each_cost_is_tested_against_the_cheapest():
    good, poor = results_of(made_up(), cost_fp=2, cost_fn=15).passed
    assert good.vs_cheapest is None
    assert poor.vs_cheapest.distinct


@pytest.mark.pitfall(122)
def test_the_history_names_a_change_of_the_ranking_metric():
    before, now = (results_of(made_up(), rank_by=name) for name in ("average_precision", "roc_auc"))
    assert with_history(now, before).changes.rank_by_before == "average_precision"


def test_each_strategy_is_compared_with_the_system_in_use():
    oof = made_up()
    *others, last = oof.strategies
    in_use = replace(last, about=replace(last.about, marks=("baseline",), file="", steps=()))
    passed = results_of(replace(oof, strategies=[*others, in_use])).passed
    [theirs] = (each for each in passed if each.in_use)
    assert theirs.vs_in_use is None
    assert [each.vs_in_use.difference for each in passed if each is not theirs] == pytest.approx([
        each.metrics["average_precision"] - theirs.metrics["average_precision"]
        for each in passed
        if each is not theirs
    ])  # fmt: skip
    assert others
