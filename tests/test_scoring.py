import numpy as np
import pytest
from conftest import by_name, make_frame
from hypothesis import given, settings
from hypothesis import strategies as st
from imblearn import metrics as imbalanced
from imblearn.under_sampling import RandomUnderSampler
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB

from harness import Strategy, evaluate
from harness.ranking import Ranked
from harness.score import curves, thresholds
from harness.score.compare import Corrected, holm, mean_ranks
from harness.score.metrics import Counts


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=40)
@given(seed=st.integers(0, 10_000), places=st.integers(-1, 3), cut=st.floats(-4, 5))
def test_every_metric_equals_the_libraries(seed, places, cut):
    y = (np.arange(200) < 25).astype(int)
    scores = np.round(np.random.default_rng(seed).normal(size=200) + y, places)
    labels = (scores >= cut).astype(int)
    counts, ranked = Counts.of(y == 1, labels == 1), Ranked.of(y, scores)
    report = imbalanced.classification_report_imbalanced(y, labels, output_dict=True)
    report = report.get(1) or report["1"]
    assert {**counts.main(), **counts.others()} == pytest.approx({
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
    assert list(counts.by_class()["negative"].values()) == pytest.approx(negative)
    assert ranked.roc_auc() == pytest.approx(metrics.roc_auc_score(y, scores))
    assert ranked.average_precision() == pytest.approx(metrics.average_precision_score(y, scores))
    precisions = np.array(curves.precision_recall([ranked]))[1:, 1]
    assert precisions.mean() == pytest.approx(ranked.average_precision(), abs=1e-3)
    assert metrics.auc(*np.array(curves.roc([ranked])).T) == pytest.approx(
        ranked.roc_auc(), abs=0.01
    )


def test_the_areas_of_an_ordered_and_of_a_constant_score():
    assert Ranked.of(np.array([0, 0, 1, 1]), np.array([0.1, 0.2, 0.3, 0.4])).roc_auc() == 1
    assert Ranked.of(np.arange(1000) < 10, np.ones(1000)).average_precision() == pytest.approx(0.01)


def test_calibration_equals_scikit_learns():
    random = np.random.default_rng(0)
    given = random.random(2000).round(2)
    y = (random.random(2000) < given**2).astype(int)
    found, claimed = calibration_curve(y, given, n_bins=10)
    np.testing.assert_allclose(curves.calibration(y, given), np.c_[claimed, found], atol=1e-4)


def test_the_corrected_test_and_holm_match_worked_values():
    ours, theirs = [0.80, 0.84, 0.79, 0.88, 0.83], [0.78, 0.80, 0.80, 0.82, 0.79]
    corrected = stats.ttest_rel(ours, theirs).statistic * np.sqrt(0.2 / 0.45)
    assert Corrected(0.25).paired(ours, theirs)["p"] == pytest.approx(2 * stats.t.sf(corrected, 4))
    assert Corrected(0.25).paired(ours, ours)["p"] == 1
    assert holm([0.01, 0.04, 0.03, 0.5]) == pytest.approx([0.04, 0.09, 0.09, 0.5])


def share_called_different(strengths):
    """Two mean-difference classifiers, each with its own five features, on fresh data each time."""
    random, y = np.random.default_rng(0), (np.arange(1000) < 100).astype(int)
    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(y, y))
    called = []
    for _ in range(400):
        scores = []
        for strength in strengths:
            X = random.normal(size=(1000, 5)) + strength * y[:, None]
            weights = [
                X[a][y[a] == 1].mean(axis=0) - X[a][y[a] == 0].mean(axis=0) for a, _ in folds
            ]
            ranked = (Ranked.of(y[b], X[b] @ w) for (_, b), w in zip(folds, weights, strict=True))
            scores.append([fold.average_precision() for fold in ranked])
        called.append(Corrected(0.25).paired(*scores)["p"] < 0.05)
    return np.mean(called)


def test_equal_strategies_are_rarely_called_different_and_a_better_one_is_found():
    assert share_called_different([0.6, 0.6]) <= 0.05
    assert share_called_different([1.1, 0.4]) >= 0.95


def test_mean_ranks_use_the_sets_that_share_strategies():
    scores = {f"set{n}": {"a": 0.9, "b": 0.5 + n / 10, "c": 0.6} for n in range(4)}
    found = mean_ranks(scores | {"odd one": {"z": 1.0}})
    assert len(found["sets"]) == 4
    assert found["ranks"] == [("a", 1), ("b", 2.375), ("c", 2.625)]
    assert found["critical"] == pytest.approx(2.343 * np.sqrt(0.5), abs=1e-3)
    assert mean_ranks({"only": scores["set0"]}) is None


def test_a_threshold_is_taught_by_its_own_repeat_and_never_by_the_future():
    assert thresholds.teachers([0, 0, 1, 1], timed=False) == [[1], [0], [3], [2]]
    assert thresholds.teachers([0, 0, 0], timed=True) == [[], [0], [0, 1]]


def test_ties_at_the_top_k_count_pro_rata():
    ranked = Ranked.of(np.array([1, 1, 0, 0, 0, 0]), np.array([9.0, 5, 5, 5, 5, 1]))
    assert [thresholds.hits_in_top(ranked, k) for k in (1, 3, 6)] == [1, 1.5, 2]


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
        alert = part.under >= cut
        return 3 * (alert & (part.y == 0)).sum() + part.amount[~alert & (part.y == 1)].sum()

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
    gap = row["metrics"]["average_precision"] - rows["control"]["metrics"]["average_precision"]
    assert (row["vs_control"]["name"], row["vs_control"]["difference"]) == (
        "control",
        pytest.approx(gap),
    )
    assert rows["unmatched"]["vs_control"] is None
