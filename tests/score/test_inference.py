"""Intervals and tests, against worked values and against simulations with a known truth."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import in_process, table
from scipy import stats
from sklearn import metrics
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit

from harness.options import ScoreOptions
from harness.score import score_run
from harness.score.inference import (
    compare,
    confidence_interval,
    corrected_best,
    critical_value,
    holm,
    wilson,
)
from harness.score.ranks import mean_ranks
from harness.score.scorer import StrategyScorer
from harness.score.strategy_scores import StrategyScores

SETTINGS = ScoreOptions(top_k=60, max_fpr=0.05, cost_fp=1, cost_fn=8)
AP = "average_precision"


def estimates(oof, settings=SETTINGS, only=None):
    scorer = StrategyScorer(oof, settings)
    trials = [StrategyScores(scorer.cv, each.folds) for each in oof.strategies]
    return scorer, [
        scorer.metrics[only].estimate(t) if only else scorer.estimates(t) for t in trials
    ]


def test_holm_and_wilson_match_worked_values():
    assert holm([0.01, 0.04, 0.03, 0.5]) == pytest.approx([0.04, 0.09, 0.09, 0.5])
    for hits in (0, 7, 20):
        known = stats.binomtest(hits, 20).proportion_ci(method="wilson")
        assert wilson(hits / 20, 20, critical_value(np.inf)) == pytest.approx(known)


@pytest.mark.parametrize("places", [0, 6], ids=["ties", "no ties"])
@pytest.mark.parametrize(
    ("name", "function"),
    [(AP, metrics.average_precision_score), ("roc_auc", metrics.roc_auc_score)],
)
def test_influence_is_the_slope_in_a_groups_weight(name, function, places):
    random = np.random.default_rng(0)
    y, groups = (random.random(300) < 0.2).astype(int), np.arange(300) % 15
    scores = (random.normal(size=300) + y).round(places)
    oof = table(y, {"a": scores}, [np.arange(300)], split="group", units=groups)
    [found] = estimates(oof, only=name)[1]
    nudged = [function(y, scores, sample_weight=1 + 1e-6 * (groups == g)) for g in range(15)]
    slopes = (np.array(nudged) - function(y, scores)) / 1e-6
    assert np.sort(found.influence[found.influence != 0]) == pytest.approx(
        np.sort(slopes), abs=1e-6
    )


def sample(random, rows=1500, positives=120, shift=1.6, names=("a",)):
    y = (np.arange(rows) < positives).astype(int)
    return y, {name: random.normal(size=rows) + shift * y - 1.5 for name in names}


def folds_of(y, kind):
    splitter = {
        "five": StratifiedKFold(5, shuffle=True, random_state=0),
        "overlapping": StratifiedShuffleSplit(4, test_size=0.5, random_state=0),
    }.get(kind)
    return [test for _, test in splitter.split(y, y)] if splitter else [np.arange(len(y))]


@pytest.mark.parametrize("kind", ["five", "one", "overlapping"])
def test_every_interval_covers_the_truth(kind):
    random = np.random.default_rng(0)
    y, _ = sample(random)
    tests = folds_of(y, kind)
    tested = sum(map(len, tests))
    big_y, big = sample(random, 300_000, 24_000)
    wide = replace(SETTINGS, top_k=round(60 * 300_000 / tested))
    [truth] = estimates(
        table(big_y, big, folds_of(big_y, "one" if kind == "one" else "five")), wide
    )[1]
    true = {name: each.value for name, each in truth.items()}
    true["cost"] *= tested / 300_000
    covered = {name: [] for name in true}
    for _ in range(150):
        scorer, [found] = estimates(table(y, sample(random)[1], tests))
        for name, (low, high) in scorer.intervals(found).items():
            covered[name].append(low <= true[name] <= high)
    shares = {name: np.mean(hits) for name, hits in covered.items()}
    assert min(shares.values()) >= 0.89, shares
    # Nothing is trained here, so the allowance for training can only widen them.
    assert np.mean(list(shares.values())) <= (0.97 if kind == "one" else 0.995), shares


def width(oof, name=AP, settings=SETTINGS):
    scorer, [found] = estimates(oof, settings, name)
    return np.ptp(confidence_interval(found, scorer.metric_records[name]))


def test_copies_groups_days_and_repeats_are_no_new_evidence():
    y, scores = sample(np.random.default_rng(1), 600, 60)
    order = np.random.default_rng(2).permutation(600)
    y, scores, rows = y[order], {"a": scores["a"][order]}, np.arange(600)
    once = width(table(y, scores, [rows]))
    units = rows.repeat(9)
    many = y[units], {"a": scores["a"][units]}, [np.arange(5400)]
    assert width(table(*many)) < 0.45 * once
    assert width(table(*many, units=units)) == pytest.approx(once, rel=0.15)
    assert width(table(*many, units=units * 10**12 - 5, split="group")) > 0.85 * once
    assert width(table(*many, days=units // 20, split="time")) > 0.7 * once
    repeated = table(y, scores, [rows] * 4, repeats=range(4))
    assert width(repeated) == pytest.approx(once, rel=0.02)


def test_a_perfect_score_on_few_cases_is_not_certain():
    y = (np.arange(200) % 20 == 0).astype(int)
    [row] = score_run(table(y, {"a": y - 0.5}, folds_of(y, "five")), SETTINGS).strategies
    for name in (AP, "precision", "recall"):
        assert row.metrics[name] == row.intervals[name][1] == 1
        assert row.intervals[name][0] < 0.8


def test_raising_no_alert_on_these_rows_is_not_certain_either():
    y = (np.arange(2000) % 50 == 0).astype(int)
    [row] = score_run(table(y, {"a": -1.0 - y}, folds_of(y, "five")), SETTINGS).strategies
    assert row.intervals["cost"][0] < row.metrics["cost"] == row.cost.nothing
    assert row.intervals["g_mean"][1] > 0.2


def test_one_fold_of_one_group_decides_nothing():
    y, scores = sample(np.random.default_rng(0), 200, 20, names="ab")
    oof = table(y, scores, [np.arange(200)], split="group", units=np.zeros(200, int))
    leader, other = score_run(oof, SETTINGS).strategies
    assert (leader.intervals[AP], other.undecided) == ((0, 1), True)


def test_equal_rows_are_seldom_called_behind_and_the_pick_is_corrected():
    random, names = np.random.default_rng(0), [f"s{n:02}" for n in range(15)]
    behind, leaders, corrected, everyone = [], [], [], []
    for _ in range(60):
        y, scores = sample(random, 1000, 100, names=names)
        scorer, found = estimates(table(y, scores, folds_of(y, "five")), only=AP)
        best, *others = sorted(found, key=lambda each: -each.value)
        differences = [compare(each, best, "", scorer.metric_records[AP]).p for each in others]
        behind.append(np.sum(np.array(holm(differences)) < 0.05) / 15)
        leaders.append(best.value)
        corrected.append(corrected_best(found, True))
        everyone += [each.value for each in found]
    assert np.mean(behind) <= 0.05
    luck = np.mean(leaders) - np.mean(everyone)
    assert luck > 0.05
    assert abs(np.mean(corrected) - np.mean(everyone)) < luck / 3


def test_a_row_that_is_behind_is_found_and_a_twin_is_undecided():
    random = np.random.default_rng(0)
    y, scores = sample(random, 6000, 400, shift=2.2)
    scores |= {"twin": scores["a"], "noisy": scores["a"] + random.normal(0, 0.55, 6000)}
    scored = score_run(table(y, scores, folds_of(y, "five")), SETTINGS)
    _, twin, noisy = scored.strategies
    assert (twin.vs_leader.p, twin.undecided) == (1, True)
    assert -0.12 < noisy.vs_leader.difference < -0.05
    assert noisy.vs_leader.distinct
    assert "twin is undecided" in " ".join(scored.verdict)
    assert scored.picked.corrected == pytest.approx(scored.picked.score, abs=1e-3)


def test_an_own_metric_gets_about_the_interval_of_its_built_in_twin():
    y, scores = sample(np.random.default_rng(0), 3000, 300)
    own = {"mine": in_process(metrics.roc_auc_score)}
    for kind in ("five", "one"):
        oof = table(y, scores, folds_of(y, kind), custom_metrics=own)
        assert 0.6 < width(oof, "mine", ScoreOptions(rank_by="mine")) / width(oof, "roc_auc") < 1.7


def test_mean_ranks_use_the_sets_that_share_strategies():
    scores = {f"set{n}": {"a": 0.9, "b": 0.5 + n / 10, "c": 0.6} for n in range(4)}
    found = mean_ranks(scores | {"odd one": {"z": 1.0}})
    assert len(found.sets) == 4
    assert found.ranks == [("a", 1), ("b", 2.375), ("c", 2.625)]
    columns = [[each[name] for each in scores.values()] for name in "abc"]
    assert found.p == pytest.approx(stats.friedmanchisquare(*columns).pvalue)
    assert found.critical == pytest.approx(2.343 * np.sqrt(0.5), abs=1e-3)
    assert mean_ranks({"only": scores["set0"]}) is None


def test_there_is_no_critical_difference_unless_friedmans_test_finds_one():
    assert mean_ranks({"x": {"a": 1, "b": 0}, "y": {"a": 0, "b": 1}}).critical is None
    assert mean_ranks({"x": {"a": 1, "b": 1}, "y": {"a": 1, "b": 1}}).p == 1
