"""Under --weight, every figure is the population's, and its uncertainty is the sample's."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from helpers import make_frame, results_of, table
from sklearn import metrics
from sklearn.naive_bayes import GaussianNB

from harness import Strategy, UsageError, evaluate
from harness.options import GateOptions, ScoreOptions
from harness.predictions import Predictions, SegmentCodes
from harness.score.gates import Gates
from harness.score.history import with_history
from harness.score.holdout import with_holdout
from harness.score.scorer import StrategyScorer
from harness.score.strategy_scores import StrategyScores

pytestmark = pytest.mark.pitfall(88)
COSTS = {"cost_fp": 2, "cost_fn": "amount", "top_k": 150}


class Bayes(Strategy):
    model = GaussianNB()


def sample(repeated, seed=0, places=2, folds=3, scale=1):
    """900 rows with whole weights, or the same rows repeated as often."""
    random = np.random.default_rng(seed)
    y = (random.random(900) < 0.15).astype(int)
    weights = np.where(y, random.integers(1, 4, 900), random.integers(1, 12, 900))
    scores = (1 / (1 + np.exp(2.5 - random.normal(size=900) - 2.5 * y))).round(places)
    amounts, levels = random.integers(1, 90, 900).astype(float), random.integers(0, 3, 900)
    rows = np.arange(900).repeat(weights if repeated else 1)
    tests = [np.flatnonzero(rows % folds == fold) for fold in range(folds)]
    oof = table(y[rows], {"a": scores[rows]}, tests, amounts=amounts[rows])
    given = [Predictions(scores[rows[t]], scores[rows[t]] > 0.4, margin=False) for t in tests]
    given = [replace(each, probabilities=each.scores) for each in given]
    return replace(
        oof,
        strategies=[replace(oof.strategies[0], folds=given)],
        segments={"level": SegmentCodes(levels[rows], list("xyz"))},
        weights=None if repeated else weights * float(scale),
    )


@pytest.mark.parametrize(("seed", "places"), [(0, 1), (1, 2), (2, 9)])
def test_whole_weights_give_the_figures_of_repeated_rows(seed, places):
    weighted = results_of(sample(False, seed, places), weight="w", **COSTS)
    repeated = results_of(sample(True, seed, places), **COSTS)
    [found], [wanted] = weighted.passed, repeated.passed
    assert weighted.missed_by_all == repeated.missed_by_all
    assert found.metrics == pytest.approx(wanted.metrics)
    assert (found.confusion, found.classes) == (wanted.confusion, wanted.classes)
    assert (found.own, found.cost) == (wanted.own, wanted.cost)
    for goal, threshold in found.goals.items():
        assert threshold.probability == pytest.approx(wanted.goals[goal].probability)
        # `unstable` is a test of significance, so like an interval it rests on the sampled rows.
        apart = {"probability": 0, "unstable": False}
        assert replace(threshold, **apart) == replace(wanted.goals[goal], **apart)
    assert found.curves == wanted.curves
    assert astuple(found.calibration)[:2] == pytest.approx(astuple(wanted.calibration)[:2])
    counts = [{s.name: s.counts for s in each.segments[0].segments} for each in (found, wanted)]
    assert counts[0] == counts[1]


def test_a_larger_population_behind_the_same_sample_narrows_no_interval():
    small, large = (
        results_of(sample(False, scale=n), weight="w", top_k=150 * n).passed[0] for n in (1, 100)
    )
    for name, interval in small.intervals.items():
        assert large.intervals[name] == pytest.approx(interval, abs=1e-6), name
    for one, other in zip(small.segments[0].segments, large.segments[0].segments, strict=True):
        assert one.precision_interval == pytest.approx(other.precision_interval)


def test_fractional_weights_equal_scikit_learns_sample_weight():
    oof = sample(False, folds=1, scale=0.37)
    [found], [given] = results_of(oof, weight="w").passed, oof.strategies[0].folds
    for name, function, predicted in [
        ("average_precision", metrics.average_precision_score, given.scores),
        ("roc_auc", metrics.roc_auc_score, given.scores),
        ("precision", metrics.precision_score, given.labels),
        ("f1", metrics.f1_score, given.labels),
        ("mcc", metrics.matthews_corrcoef, given.labels),
    ]:
        wanted = function(oof.y, predicted, sample_weight=oof.weights)
        assert found.metrics[name] == pytest.approx(wanted), name


def test_a_holdout_is_the_populations_too():
    def held(repeated, **options):
        results = results_of(sample(repeated), **options)
        later = sample(repeated, seed=5, folds=1)
        return with_holdout(results, later, ScoreOptions(**options)).holdout.strategies[0]

    found, wanted = held(False, weight="w", **COSTS), held(True, **COSTS)
    assert found.counts == wanted.counts
    assert found.metrics == pytest.approx(wanted.metrics)
    assert found.predicted == pytest.approx(wanted.predicted)


def test_importances_are_the_drops_in_scikit_learns_weighted_metric():
    oof, random = sample(False, scale=0.37), np.random.default_rng(0)
    [strategy], drops, permuted = oof.strategies, [], []
    for fold, given in zip(oof.folds, strategy.folds, strict=True):
        permuted.append({None: given.scores, "x": random.permutation(given.scores)})
        y, weights = oof.y[fold.rows], oof.weights[fold.rows]
        intact, broken = (
            metrics.average_precision_score(y, scores, sample_weight=weights)
            for scores in permuted[-1].values()
        )
        drops.append(intact - broken)
    oof = replace(oof, strategies=[replace(strategy, permuted=permuted)])
    [found] = results_of(oof, weight="w").passed[0].importances
    assert found.drop == pytest.approx(np.mean(drops))


@pytest.mark.parametrize(
    ("name", "function", "predict"),
    [
        ("average_precision", metrics.average_precision_score, lambda p: p),
        ("f1", metrics.f1_score, lambda p: p > 0.5),
    ],
)
def test_a_learning_curve_ends_at_scikit_learns_weighted_scores(name, function, predict):
    frame = make_frame().assign(w=lambda rows: 10 - 9 * rows.Class)
    run = evaluate(frame, strategies=Bayes, weight="w", jobs=1, learning_curves=True, rank_by=name)
    X, y, weights = run.data.X, run.data.y, frame.w.to_numpy()
    wanted = []
    for number, (train, test) in enumerate(run.folds):
        p = GaussianNB().fit(X.iloc[train], y[train]).predict_proba(X)[:, 1]
        parts = run._run.plan.curve_rows(number, 1.0)[1], test  # a sample of the training rows
        wanted.append([function(y[r], predict(p[r]), sample_weight=weights[r]) for r in parts])
    last = run.results["strategies"][0]["curves"]["learning"][-1]
    found = last["training"][0], last["validation"][0]
    assert found == pytest.approx(tuple(np.mean(wanted, axis=0)), abs=1e-3)


def test_intervals_cover_the_populations_value_when_one_negative_in_ten_is_kept():
    random = np.random.default_rng(0)

    def draw(positives):
        y = random.permutation(np.arange(11 * positives) < positives).astype(int)
        return y, random.normal(size=len(y)) + 2.5 * y - 2, np.where(y, 1.0, 10.0)

    y, scores, weights = draw(20_000)
    truth = {
        "average_precision": metrics.average_precision_score(y, scores, sample_weight=weights),
        "precision": metrics.precision_score(y, scores > 0, sample_weight=weights),
        "roc_auc": metrics.roc_auc_score(y, scores, sample_weight=weights),
    }
    covered = []
    for _ in range(100):
        y, scores, weights = draw(200)
        tests = [np.argsort(y)[fold::5] for fold in range(5)]
        oof = table(y, {"a": scores}, tests, weights=weights)
        scorer = StrategyScorer(oof, ScoreOptions(weight="w"))
        scored = StrategyScores(scorer.cv, oof.strategies[0].folds)
        found = scorer.intervals({name: scorer.metrics[name].estimate(scored) for name in truth})
        covered.append([low <= truth[name] <= high for name, (low, high) in found.items()])
    assert np.mean(covered, axis=0).min() >= 0.9


def test_the_history_compares_no_weighted_score_with_an_unweighted_one():
    before = results_of(replace(sample(False), weights=None))
    changes = with_history(results_of(sample(False), weight="w"), before).changes
    assert (changes.new_options, changes.moves) == (["--weight"], [])


def test_compare_accepts_no_file_with_other_weights(tmp_path):
    path, old = tmp_path / "old.json", results_of(sample(False), weight="w")
    path.write_text(old.to_text())
    gates = Gates(GateOptions(compare=str(path), weight="w"), {"a"}, "data", "folds")
    assert gates.breaches(old) == []
    [breach] = gates.breaches(results_of(sample(False, scale=2), weight="w"))
    assert "--weight have changed" in breach.text
    with pytest.raises(UsageError, match="has --weight"):
        Gates(GateOptions(compare=str(path)), {"a"}, "data", "folds")


def test_an_own_metric_gets_the_weights_or_is_refused():
    frame = make_frame().assign(w=lambda rows: 10 - 9 * rows.Class)
    options = {"strategies": Bayes, "weight": "w", "jobs": 1}
    run = evaluate(frame, metric=metrics.average_precision_score, **options)
    [found] = run.ranking.itertuples()
    assert found.average_precision_score == pytest.approx(found.average_precision)
    assert run.scores.w.sum() == frame.w.sum()
    with pytest.raises(UsageError, match="must take a sample_weight"):
        evaluate(frame, metric=lambda y, scores: y.mean(), **options)
