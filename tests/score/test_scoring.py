"""Each metric and threshold, against the libraries or a slow and obvious search."""

import re
from dataclasses import astuple, replace

import numpy as np
import pandas as pd
import pytest
from helpers import by_name, in_process, made_up, make_frame, results_of, table
from hypothesis import given, settings
from hypothesis import strategies as st
from imblearn import metrics as imbalanced
from imblearn.under_sampling import RandomUnderSampler
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from harness import Strategy, UsageError, evaluate
from harness.description import Component, Failure, StrategyDescription
from harness.options import ScoreOptions
from harness.predictions import Predictions, SegmentCodes, StrategyPredictions
from harness.score import curves, score_run
from harness.score.cross_validation import CrossValidation
from harness.score.fold_scores import Counts
from harness.score.holdout import contenders, with_holdout
from harness.score.metrics import METRICS, run_metrics
from harness.sorted_scores import SortedScores

COSTS = {"cost_fp": 2.0, "cost_fn": 15.0}


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=40)
@given(seed=st.integers(0, 10_000), places=st.integers(-1, 3), cut=st.floats(-4, 5))
def test_every_metric_equals_the_libraries(seed, places, cut):
    y = (np.arange(200) < 25).astype(int)
    scores = np.round(np.random.default_rng(seed).normal(size=200) + y, places)
    labels = (scores >= cut).astype(int)
    counts, ranked = Counts.of(y == 1, labels == 1), SortedScores.of(y, scores)
    report = imbalanced.classification_report_imbalanced(y, labels, output_dict=True)
    report = report.get(1) or report["1"]
    assert {n: m.of_counts(counts) for n, m in METRICS.items() if m.of_counts} == pytest.approx({
        "precision": metrics.precision_score(y, labels),
        "recall": metrics.recall_score(y, labels),
        "f1": metrics.f1_score(y, labels),
        "accuracy": metrics.accuracy_score(y, labels),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, labels),
        "specificity": imbalanced.specificity_score(y, labels),
        "g_mean": imbalanced.geometric_mean_score(y, labels),
        "iba": report["iba"],
        "mcc": metrics.matthews_corrcoef(y, labels),
    })  # fmt: skip
    negative = [column[0] for column in metrics.precision_recall_fscore_support(y, labels)]
    other = Counts(*reversed(counts))
    assert [other.precision(), other.recall(), other.f1(), other.tp + other.fn] == pytest.approx(
        negative
    )
    assert ranked.roc_auc() == pytest.approx(metrics.roc_auc_score(y, scores))
    assert ranked.average_precision() == pytest.approx(metrics.average_precision_score(y, scores))
    precisions = np.array(curves.precision_recall([ranked]))[1:, 1]
    assert precisions.mean() == pytest.approx(ranked.average_precision(), abs=1e-3)
    assert metrics.auc(*np.array(curves.roc([ranked])).T) == pytest.approx(
        ranked.roc_auc(), abs=0.01
    )


def test_the_areas_of_an_ordered_and_of_a_constant_score():
    assert SortedScores.of(np.array([0, 0, 1, 1]), np.array([0.1, 0.2, 0.3, 0.4])).roc_auc() == 1
    assert SortedScores.of(
        np.arange(1000) < 10, np.ones(1000)
    ).average_precision() == pytest.approx(0.01)


def test_calibration_equals_scikit_learns():
    random = np.random.default_rng(0)
    given = random.random(2000).round(2)
    y = (random.random(2000) < given**2).astype(int)
    found, claimed = calibration_curve(y, given, n_bins=10)
    np.testing.assert_allclose(
        curves.calibration([(y == 1, given, None)]).points, np.c_[claimed, found], atol=1e-4
    )


def test_ties_at_the_top_k_count_pro_rata():
    ranked = SortedScores.of(np.array([1, 1, 0, 0, 0, 0]), np.array([9.0, 5, 5, 5, 5, 1]))
    assert [ranked.positives_in_top(k) for k in (1, 3, 6)] == [1, 1.5, 2]


def test_operating_points_equal_a_brute_force_search_of_the_other_folds():
    class Under(Strategy):
        sampler, model = RandomUnderSampler(), LogisticRegression()

    class Control(Strategy):
        model = LogisticRegression()

    class Unmatched(Under):
        model = GaussianNB()

    frame = make_frame(2000, 100, signal=2).assign(Amount=np.arange(2000) % 90 + 0.5)
    run = evaluate(
        frame, strategies=[Under, Control, Unmatched], cost_fp=3, cost_fn="Amount", top_k=50, jobs=1
    )
    rows, table = by_name(run.results), run.scores.assign(amount=frame.Amount)
    row = rows["under"]

    def cost(part, cut):
        y, scores, amounts = (part[name].to_numpy() for name in ("y", "under", "amount"))
        return 3 * ((scores >= cut) & (y == 0)).sum() + amounts[(scores < cut) & (y == 1)].sum()

    alerts, precise, bill, hits = np.zeros(2000, bool), np.zeros(2000, bool), 0, 0
    for fold in range(5):
        own, rest = table[table.fold == fold], table[table.fold != fold]
        precision, recall, cuts = metrics.precision_recall_curve(rest.y, rest.under)
        f1 = 2 * precision * recall / (precision + recall + 1e-300)
        alerts[own.index] = own.under >= cuts[f1[:-1].argmax()]
        reached = np.where(precision >= 0.8, recall, -1)[:-1]
        precise[own.index] = own.under >= cuts[reached == reached.max()].max()
        bill += cost(own, min(sorted(rest.under[rest.y == 1])[::-1], key=lambda c: cost(rest, c)))
        hits += own.nlargest(10, "under").y.sum()
    assert row["tuned"]["f1"] == pytest.approx(metrics.f1_score(table.y, alerts))
    assert row["tuned"]["f1"] > row["metrics"]["f1"] + 0.1
    assert row["at_precision"]["recall"] == pytest.approx(metrics.recall_score(table.y, precise))
    assert row["top_k"] == hits / 50
    bills = [row["cost"][name] for name in ("tuned", "default", "nothing")]
    assert bills == pytest.approx([bill, cost(table, 0), cost(table, np.inf)])
    brier = metrics.brier_score_loss(table.y, 1 / (1 + np.exp(-table.under)))
    assert row["calibration"]["brier"] == pytest.approx(brier)
    difference = (
        row["metrics"]["average_precision"] - rows["control"]["metrics"]["average_precision"]
    )
    assert (row["vs_control"]["name"], row["vs_control"]["difference"]) == (
        "control",
        pytest.approx(difference),
    )
    assert rows["unmatched"]["vs_control"] is None


def saved(oof, counted_only=True):
    """The first strategy's scores, as --save-scores would hold them."""
    parts = zip(oof.folds, oof.strategies[0].folds, strict=True)
    frames = [
        pd.DataFrame({"row": f.rows, "y": oof.y[f.rows], "score": a.scores, "fold": number})
        for number, (f, a) in enumerate(parts)
    ]
    return pd.concat(frames[counted_only and oof.split == "time" :], ignore_index=True)


def recount(rows, threshold):
    alerts = rows.score >= (np.inf if threshold is None else threshold)
    return int((alerts & (rows.y == 1)).sum()), int((alerts & (rows.y == 0)).sum())


SHAPES = {
    "margins": lambda s: s,
    "ties": np.round,
    "saturated": lambda s: 1 / (1 + np.exp(-12 * s)),
    "float32": lambda s: (1 / (1 + np.exp(-6 * s))).astype(np.float32),
    "float32 tenths": lambda s: s.round(1).astype(np.float32),
    "offset": lambda s: s + 1e9,
    "tiny": lambda s: s * 1e-30,
    "constant": np.zeros_like,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("split", ["stratified", "time", "repeats"])
def test_every_threshold_reproduces_its_counts_and_all_count_the_same_rows(shape, split):
    random = np.random.default_rng(0)
    y = (random.random(1500) < 0.1).astype(int)
    scores = {"a": SHAPES[shape](random.normal(size=1500) + 2 * y)}
    tests, repeats = np.array_split(np.arange(1500), 3), 2 if split == "repeats" else 1
    split = split.replace("repeats", "stratified")
    oof = table(y, scores, tests * repeats, [n // 3 for n in range(3 * repeats)], split=split)
    [row], rows = results_of(oof, **COSTS).passed, saved(oof)
    slider, positives = row.curves.slider, rows.y.sum()
    for numbers in (rows, rows.astype({"score": float})):
        assert [recount(numbers, t) for t in slider.threshold] == [
            *zip(slider.tp, slider.fp, strict=True)
        ]
        for tuned in row.goals.values():
            counts = tuned.counts.tp, tuned.counts.fp
            assert recount(numbers, tuned.threshold) == recount(numbers, tuned.exact) == counts
    tallies = [row.own, *(t for a in row.goals.values() for t in (a.counts, a.expected))]
    assert {t.tp + t.fn for t in tallies} == {positives} == {slider.positives}
    assert {t.fp + t.tn for t in tallies} == {len(rows) - positives} == {slider.negatives}
    assert row.cost.nothing == slider.at_stake / repeats == 15 * positives / repeats
    assert row.metrics["cost"] == pytest.approx(row.goals["cost"].expected.cost)
    assert slider.threshold == sorted(set(slider.threshold))


def test_each_goal_gets_its_best_threshold():
    oof = made_up()
    row = results_of(oof, top_k=70, max_fpr=0.02, min_precision=0.9, **COSTS).passed[0]
    rows = saved(oof)
    tp, fp = np.array([recount(rows, cut) for cut in rows.score.nlargest(500)]).T
    fn, found = rows.y.sum() - tp, {goal: tuned.counts for goal, tuned in row.goals.items()}
    assert found["f1"].f1 == (2 * tp / (2 * tp + fp + fn)).max()
    assert found["precision"].tp == tp[tp / (tp + fp) >= 0.9].max()
    assert found["fpr"].tp == tp[fp <= 0.02 * (rows.y == 0).sum()].max()
    assert found["budget"].tp == tp[tp + fp <= 70].max()
    assert found["cost"].cost == (2 * fp + 15 * fn).min()
    assert all(len(repr(tuned.threshold)) <= 9 for tuned in row.goals.values())


def test_a_threshold_is_chosen_by_its_own_repeat_and_never_by_the_future():
    y, halves = np.arange(8) % 2, [np.arange(4), np.arange(4, 8)]
    repeated = CrossValidation(table(y, {}, halves * 2, [0, 0, 1, 1]), ScoreOptions())
    assert repeated.tuning_folds == [[1], [0], [3], [2]]
    timed = CrossValidation(table(y, {}, np.split(np.arange(6), 3), split="time"), ScoreOptions())
    assert timed.tuning_folds == [[], [0], [0, 1]]


@pytest.mark.parametrize("repeats", [[0, 0], [0, 1]])
def test_folds_that_overlap_never_choose_on_their_own_rows(repeats):
    y, scores = np.array([1, 0, 1, 0, 1, 0]), np.array([9.0, 0, 5, 0, 7, 0])
    [row] = results_of(
        table(y, {"a": scores}, [np.arange(4), np.arange(2, 6)], repeats, split="given")
    ).passed
    assert row.tuned.thresholds == [7, 9]


def test_one_fold_has_a_threshold_but_no_honest_estimate():
    oof = made_up()
    one = table(oof.y, {"a": saved(oof).score.to_numpy()}, [np.arange(2000)], split="given")
    [row] = results_of(one, **COSTS).passed
    assert (row.tuned, row.spread, row.cost.tuned) == (None, {}, row.cost.default)
    assert row.goals["f1"].counts.f1 >= row.metrics["f1"]


def test_scores_with_no_threshold_take_the_other_folds():
    oof = made_up()
    bare = replace(
        oof.strategies[0], folds=[Predictions(a.scores, None) for a in oof.strategies[0].folds]
    )
    [row] = results_of(replace(oof, strategies=[bare])).passed
    assert row.metrics["f1"] == row.tuned.f1 == results_of(oof).passed[0].tuned.f1


@pytest.mark.parametrize("places", [0, 9])
@pytest.mark.parametrize("rate", [0.0001, 0.01, 0.2, 1])
def test_recall_at_a_false_positive_rate_is_read_from_the_roc_curve(rate, places):
    oof = made_up()
    scores = saved(oof).score.round(places).to_numpy()
    oof = table(oof.y, {"a": scores}, [fold.rows for fold in oof.folds])
    points = [
        metrics.roc_curve(oof.y[f.rows], scores[f.rows], drop_intermediate=False) for f in oof.folds
    ]
    wanted = np.mean([tpr[fpr <= rate].max() for fpr, tpr, _ in points])
    assert results_of(oof, max_fpr=rate).passed[0].metrics["recall_at_fpr"] == pytest.approx(wanted)


@pytest.mark.parametrize("k", [1, 8, 500])
def test_account_precision_equals_a_slow_review_of_each_day(k):
    accounts, days = np.random.default_rng(1).integers(60, size=2000), np.arange(2000) // 100
    oof = made_up(accounts=accounts, days=days, split="time")
    by_fold = []
    for _, fold in saved(oof, False).assign(account=accounts, day=days).groupby("fold"):
        caught, daily = [], []
        for _, day in fold.groupby("day"):
            waiting = day[~day.account.isin(caught)]
            top = waiting.groupby("account")[["score", "y"]].max().nlargest(k, "score")
            caught += list(top.index[top.y == 1])
            daily.append(top.y.sum() / k)
        by_fold.append(np.mean(daily))
    results = results_of(oof, account="card", top_k=k, rank_by="account_precision")
    [row] = (row for row in results.passed if row.name == "good")
    assert [fold.metrics["account_precision"] for fold in row.folds] == pytest.approx(by_fold)
    assert row.metrics["account_precision"] == pytest.approx(np.mean(by_fold))


EVERY = ScoreOptions(**COSTS, account="card", metric=("mine.py:lift",))


@pytest.mark.parametrize("name", [*run_metrics(EVERY), "precision_at_k"])
def test_every_metric_can_rank(name):
    own = {"lift": in_process(lambda y, s: s[y == 1].mean() - 100)}
    oof = made_up(accounts=np.arange(2000) % 700, custom_metrics=own)
    good, poor = oof.strategies
    resampled = replace(good, about=replace(good.about, sampler=Component("SMOTE", "", "key")))
    scored = score_run(replace(oof, strategies=[poor, resampled]), replace(EVERY, rank_by=name))
    first, second = scored.strategies
    difference = second.metrics[name] - first.metrics[name]
    assert (difference > 0) == (name == "cost")
    assert second.vs_leader.difference == pytest.approx(difference)
    low, high = first.intervals[scored.rank_by]
    assert low < first.metrics[name] < high
    if name != "specificity":  # the two differ only in their positives
        assert (first.name, second.undecided) == ("good", False)
        assert "clearly helped in 1 of 1" in scored.verdict[-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rank_by": "avg_precision"}, "Did you mean average_precision"),
        ({"rank_by": "cost"}, "needs --cost-fp"),
        ({"rank_by": "account_precision"}, "needs --account"),
        ({"metric": ("mine:f1",)}, "'f1' is taken"),
        ({"metric": ("a:same", "b:same")}, "'same' is taken"),
    ],
)
def test_a_metric_that_the_run_cannot_have_is_refused(options, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        run_metrics(ScoreOptions(**options))


def test_an_own_metric_must_be_a_number():
    with pytest.raises(UsageError, match="finite number"):
        results_of(made_up(custom_metrics={"odd": in_process(lambda y, s: np.nan)}))


def test_only_scores_clearly_worse_than_chance_are_called_reversed():
    oof = made_up()
    good, noise = saved(oof).score.to_numpy(), np.random.default_rng(1).normal(size=2000)
    scores = {"good": good, "upside-down": -good, "noise": noise, "opposite noise": -noise}
    rows = results_of(table(oof.y, scores, [fold.rows for fold in oof.folds])).passed
    assert [row.name for row in rows if "reversed" in str(row.warnings)] == ["upside-down"]


def test_segments_recount_and_name_no_small_level():
    codes = np.r_[np.arange(1962) % 3, [3] * 19, [4] * 19]
    by = {
        "shop": SegmentCodes(codes, list("abcde")),
        "many": SegmentCodes(np.arange(2000) % 50, [*map(str, range(50))]),
    }
    once = made_up(segments=by)
    tests, scores = [fold.rows for fold in once.folds], {"a": saved(once).score.to_numpy()}
    twice = table(once.y, scores, tests * 2, [0] * 5 + [1] * 5, segments=by)
    shop, many = results_of(twice).passed[0].segments
    assert ([each.name for each in shop.segments], shop.unnamed) == (["a", "b", "c", None], 2)
    assert (len(many.segments), many.unnamed) == (41, 10)
    rows = saved(twice)
    for code, each in enumerate(shop.segments):
        part = rows[codes[rows.row].clip(max=3) == code]
        assert (each.counts.tp, each.counts.fp) == recount(part, shop.threshold)
    counts = shop.segments[0].counts
    known = stats.binomtest(counts.tp // 2, (counts.tp + counts.fn) // 2).proportion_ci(
        method="wilson"
    )
    assert shop.segments[0].recall_interval == pytest.approx(known, abs=0.005)


def test_the_positives_that_every_strategy_misses():
    oof = made_up()
    results = results_of(oof)
    scores = [np.concatenate([a.scores for a in each.folds]) for each in oof.strategies]
    quiet = [s < row.goals["f1"].threshold for s, row in zip(scores, results.passed, strict=True)]
    assert astuple(results.missed_by_all) == (oof.y[quiet[0] & quiet[1]].sum(), oof.y.sum(), 2)


def test_importance_is_the_fall_when_a_column_is_shuffled():
    oof = made_up()
    good, poor = oof.strategies
    pairs = zip(good.folds, poor.folds, strict=True)
    permuted = [{None: a.scores, "unused": a.scores, "used": b.scores} for a, b in pairs]
    results = results_of(replace(oof, strategies=[replace(good, permuted=permuted), poor]))
    used, unused = results.passed[0].importances
    assert (used.column, used.drop) == ("used", -results.passed[1].vs_leader.difference)
    assert used.interval[0] > 0 == unused.drop


def test_the_holdout_uses_the_folds_thresholds_and_changes_nothing_else():
    results = results_of(made_up(), **COSTS)
    assert contenders(results) == ["good"]
    later = saved(made_up(seed=1, rows=1000))
    held = table(later.y.to_numpy(), {"good": later.score.to_numpy()}, [np.arange(1000)])
    broken = StrategyPredictions(
        StrategyDescription("other"), Failure("failed", "it broke", detail="a cell")
    )
    held = replace(held, strategies=[*held.strategies, broken])
    both = with_holdout(results, held, ScoreOptions(**COSTS))
    assert replace(both, holdout=None) == results
    [row], leader = both.holdout.strategies, results.passed[0]
    tp, fp = recount(later, leader.goals["cost"].threshold)
    assert (row.counts.tp, row.counts.fp) == (tp, fp)
    assert row.metrics["cost"] == 2 * fp + 15 * (later.y.sum() - tp)
    assert row.predicted["cost"] == leader.metrics["cost"] / 2
    assert row.metrics["roc_auc"] == pytest.approx(metrics.roc_auc_score(later.y, later.score))
    assert both.holdout.failed == {"other": "it broke"}
