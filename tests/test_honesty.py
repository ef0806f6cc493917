"""The evaluation rules: nothing leaks, and no shortcut changes a result."""

import runpy

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, by_name, make_frame
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import NearMiss, RandomUnderSampler
from sklearn.base import BaseEstimator
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, confusion_matrix
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from harness import Strategy, evaluate
from harness.ensemble import is_runnable
from harness.models import FastKNN, FastSVC


class SmoteKNN(Strategy):
    sampler, model = SMOTE(), FastKNN()


class Memoriser(Strategy):
    model = ExtraTreesClassifier(20)


def spies(log):
    def note(role, X):
        with log.open("a") as file:
            file.write(f"{role} {' '.join(str(int(tag)) for tag in X[:, 0])}\n")

    class Scaler(BaseEstimator):
        def fit_transform(self, X, y=None):
            note("scaler", X)
            return X

        def transform(self, X):
            return X

    class Sampler(BaseEstimator):
        def fit_resample(self, X, y):
            assert X.dtype == np.float64
            note("sampler", X)
            return X, y

    class Model(LogisticRegression):
        def fit(self, X, y):
            note("model", X)
            return super().fit(X, y)

        def decision_function(self, X):
            note("test", X)
            return super().decision_function(X)

    class Spy(Strategy):
        scaler, sampler, model = Scaler(), Sampler(), Model()

    return Spy


def seen(log):
    lines = (line.split() for line in log.read_text().splitlines())
    calls = [(role, {int(tag) for tag in tags}) for role, *tags in lines]
    # A model is asked for its scores, probabilities and labels in turn, and then for single rows.
    calls = [(role, rows) for role, rows in calls if role != "test" or len(rows) > 1]
    return [call for n, call in enumerate(calls) if call[0] != "test" or call != calls[n - 1]]


def tagged():
    frame = make_frame()
    frame.insert(0, "amount", np.arange(400) + 0.5)
    return frame


def test_no_scaler_sampler_or_model_learns_from_a_test_row(tmp_path):
    run = evaluate(tagged(), strategies=spies(tmp_path / "log"), jobs=1)
    expected = []
    for train, test in run.folds:
        expected += [(role, set(train)) for role in ("scaler", "sampler", "model")]
        expected.append(("test", set(test)))
    assert seen(tmp_path / "log") == expected


def test_a_search_stays_in_the_training_fold_and_resamples_once_per_inner_fold(tmp_path):
    class Searching(spies(tmp_path / "log")):
        grid = {"C": [0.1, 1, 10]}

    frame = tagged().assign(card=np.arange(400) // 4)
    run = evaluate(frame, strategies=Searching, jobs=1, folds=2, group="card")
    calls = seen(tmp_path / "log")
    inner = ["scaler", "sampler", *["model", "test"] * 3]
    assert [role for role, _ in calls] == [*inner * 3, "scaler", "sampler", "model", "test"] * 2
    for (train, _), start in zip(run.folds, (0, len(calls) // 2), strict=True):
        assert all(rows <= set(train) for _, rows in calls[start : start + len(calls) // 2 - 1])
    assert not {row // 4 for row in calls[1][1]} & {row // 4 for row in calls[3][1]}


@pytest.mark.parametrize("trap", ["shuffled", "each row twice", "sorted with row numbers"])
def test_noise_scores_at_chance(trap):
    frame = make_frame(3000, 150, signal=2)
    frame["Class"] = np.random.default_rng(1).permutation(frame.Class)
    if trap == "each row twice":
        frame = pd.concat([frame, frame])
    elif trap == "sorted with row numbers":
        frame = frame.sort_values("Class").assign(n=np.arange(3000))
    run = evaluate(frame, strategies=[SmoteKNN, Memoriser], jobs=1)
    assert run.ranking.roc_auc.tolist() == pytest.approx([0.5, 0.5], abs=0.07)
    assert run.ranking.average_precision.max() < 0.08


def test_the_leak_is_shown_apart_and_changes_no_score():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 20)))
    noise["Class"] = np.arange(1000) < 20
    shown, plain = (
        evaluate(noise, strategies=SmoteKNN, show_leak=leak, jobs=1, require="roc_auc>0.9")
        for leak in (True, False)
    )
    assert shown.results["leak"]["smote-knn"]["roc_auc"] > 0.93
    # With 20 positives, chance is anywhere from 0.35 to 0.65, so the exact value is asserted.
    honest = make_pipeline(StandardScaler(), SMOTE(random_state=0), KNeighborsClassifier())
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    scores = cross_validate(honest, noise.iloc[:, :20], noise.Class, cv=folds, scoring="roc_auc")
    assert shown.ranking.roc_auc.item() == pytest.approx(scores["test_score"].mean())
    assert shown.ranking.equals(plain.ranking)
    assert not shown.ok


def test_columns_are_scaled_before_smote():
    class Unscaled(SmoteKNN):
        scaler = None

    frame = make_frame(2000, 60, signal=3)
    frame["seconds"] = np.random.default_rng(0).uniform(0, 172_800, 2000)
    auc = evaluate(frame, strategies=[SmoteKNN, Unscaled], jobs=1).ranking.roc_auc
    assert auc["smote-knn"] > 0.8
    assert auc["unscaled"] < 0.6


@pytest.mark.xdist_group("keras")
@pytest.mark.filterwarnings("ignore")
def test_pipeline_reproduces_the_scores_of_every_bundled_strategy():
    random = np.random.default_rng(0)
    frame = make_frame(240, 30).assign(
        shop=random.choice(["north", "south", None], 240),
        day=pd.date_range("2024-01-01", periods=240, freq="17h").astype(str),
    )
    frame.loc[::9, "a"] = np.nan
    [_, (train, test)] = StratifiedKFold(2, shuffle=True, random_state=4).split(frame, frame.Class)
    run = evaluate(frame, cv=[(train, test)], seed=4, jobs=1)
    rows = by_name(run.results)
    assert {row["status"] for row in rows.values()} == {"passed"}
    X, y = run.data.X, frame.Class
    for path in (ROOT / "strategies").glob("*.py"):
        for cls in runpy.run_path(str(path)).values():
            if is_runnable(cls):
                with threadpool_limits(1):
                    fitted = cls(seed=4).pipeline().fit(X.iloc[train], y.iloc[train])
                [fold] = rows.pop(cls.name)["folds"]
                method = getattr(fitted, "decision_function", None) or fitted.predict_proba
                scores = method(X.iloc[test]).reshape(len(test), -1)[:, -1]
                expected = run.scores.set_index("row")[cls.name][test]
                np.testing.assert_allclose(scores, expected, atol=1e-9, err_msg=cls.name)
                counts = confusion_matrix(y.iloc[test], fitted.predict(X.iloc[test])).ravel()
                assert [fold[n] for n in ("tn", "fp", "fn", "tp")] == counts.tolist(), cls.name
    assert not rows


def test_scores_equal_plain_imbalanced_learn_with_and_without_a_search():
    class Plain(Strategy):
        sampler, model = SMOTE(), BaggingClassifier(DecisionTreeClassifier(max_features=1))

    class Searched(Strategy):
        sampler, model = SMOTE(), DecisionTreeClassifier()
        grid = {"max_depth": [1, 3, 8], "sampler__k_neighbors": [2, 5]}

    frame, head = make_frame(), (StandardScaler(), SMOTE(random_state=0))
    search = GridSearchCV(
        make_pipeline(*head, DecisionTreeClassifier(random_state=0)),
        {"decisiontreeclassifier__max_depth": [1, 3, 8], "smote__k_neighbors": [2, 5]},
        scoring="average_precision",
        cv=StratifiedKFold(3, shuffle=True, random_state=0),
    )
    bagging = BaggingClassifier(DecisionTreeClassifier(max_features=1), random_state=0)
    run = evaluate(frame, strategies=[Plain, Searched], jobs=1)
    for name, ours, theirs in [
        ("plain", Plain, make_pipeline(*head, bagging)),
        ("searched", Searched, search),
    ]:
        for model in (theirs, ours().pipeline()):
            scores = cross_validate(
                model,
                frame[["a", "b", "c"]],
                frame.Class,
                cv=run.folds,
                scoring="average_precision",
            )
            assert run.ranking.average_precision[name] == pytest.approx(scores["test_score"].mean())


def test_numbers_do_not_depend_on_workers_order_selection_or_cache():
    class Careless(LogisticRegression):
        def decision_function(self, X):
            return super().decision_function(X) + np.random.normal(size=len(X))  # noqa: NPY002

    class Noisy(Strategy):
        sampler, model = SMOTE(), Careless()

    frame = make_frame()
    one = evaluate(frame, strategies=[Noisy, SmoteKNN, Memoriser], jobs=1).scores
    two = evaluate(frame, strategies=[Memoriser, Noisy], jobs=2, no_cache=True).scores
    cached = evaluate(frame, strategies=[SmoteKNN]).scores
    for other in (two, cached):
        pd.testing.assert_frame_equal(one[other.columns], other, check_exact=True)


def test_scores_not_labels_or_saturated_probabilities_feed_the_curves():
    class Sure(BaseEstimator):
        def fit(self, X, y):
            return self

        def decision_function(self, X):
            return (19.5 + X[:, 0] / 4).astype(np.float32)

        def predict_proba(self, X):
            sure = 1 / (1 + np.exp(-self.decision_function(X)))
            return np.column_stack([1 - sure, sure])

        def predict(self, X):
            return np.zeros(len(X), int)

    class Picky(FastSVC):
        def predict(self, X):
            return (self.decision_function(X) > -5).astype(int)

    class Saturated(Strategy):
        model = Sure()

    class OwnThreshold(Strategy):
        model = Picky()

    ranking = evaluate(make_frame(signal=12), strategies=[Saturated, OwnThreshold], jobs=1).ranking
    assert ranking.loc["saturated", ["roc_auc", "average_precision", "recall"]].tolist() == [
        1,
        1,
        0,
    ]
    assert ranking.loc["own-threshold", ["precision", "recall"]].tolist() == [0.1, 1]


def test_with_seven_positives_smote_says_what_it_needs_and_the_others_run():
    ranking = evaluate(make_frame(positives=7), strategies=[SmoteKNN, Memoriser], jobs=1).ranking
    assert ranking.status.tolist() == ["passed", "failed"]
    assert "needs 6 positives per training fold" in ranking.error["smote-knn"]


def test_a_grid_reports_failed_candidates_and_fails_when_all_do():
    class Some(Strategy):
        model, grid = LogisticRegression(), {"C": [-1, 1.0]}

    class Every(Some):
        grid = {"C": [-1, -2]}

    class Misnamed(Some):
        grid = {"depth": [1]}

    class Ranked(Strategy):  # accuracy would pick the stump that never alerts, as it comes first
        model, grid = DecisionTreeClassifier(max_depth=2), {"min_impurity_decrease": [1.0, 0.0]}

    run = evaluate(
        make_frame(1000, 40, signal=1), strategies=[Some, Every, Misnamed, Ranked], jobs=1
    )
    rows = by_name(run.results)
    assert [fold["params"] for fold in rows["some"]["folds"]] == [{"C": 1.0}] * 5
    assert "{'C': -1} failed" in rows["some"]["warnings"][0]
    assert "Every candidate in the grid failed" in rows["every"]["error"]
    assert "'depth' is not a parameter" in rows["misnamed"]["error"]
    assert {f["params"]["min_impurity_decrease"] for f in rows["ranked"]["folds"]} == {0}


def test_what_a_sampler_did_is_in_the_results():
    class Sparse(Strategy):
        sampler, model = NearMiss(version=3), LogisticRegression()

    class Under(Sparse):
        sampler = RandomUnderSampler()

    class Blind(Strategy):
        model = DecisionTreeClassifier(min_impurity_decrease=1)

    apart = by_name(
        evaluate(make_frame(2000, 100, signal=8), strategies=[Sparse, Blind], jobs=1).results
    )
    assert apart["sparse"]["folds"][0]["before"] == [1520, 80]
    assert apart["sparse"]["folds"][0]["after"][0] < 30
    assert apart["sparse"]["warnings"]
    assert "constant" in apart["blind"]["warnings"][0]
    assert apart["blind"]["metrics"]["average_precision"] == pytest.approx(0.05)
    run = evaluate(make_frame(2000, 60), strategies=Under, jobs=1, learning_curves=True)
    [under] = run.results["strategies"]
    assert under["calibration"]["mean_probability"] > 0.15
    assert all(found < given for given, found in under["calibration"]["points"])
    curve = under["curves"]["learning"]
    assert [point["rows"] for point in curve] == [161, 400, 800, 1600]
    folds = run.scores.groupby("fold")
    honest = folds.apply(lambda fold: average_precision_score(fold.y, fold.under)).mean()
    assert curve[-1]["validation"][0] == pytest.approx(honest)
