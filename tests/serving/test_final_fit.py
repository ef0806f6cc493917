"""The threshold and the calibration hold for the model that is saved."""

import re

import numpy as np
import pytest
from helpers import make_frame
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import harness

FRESH = make_frame(30_000, 900, seed=99)


class Shifting(LogisticRegression):
    """A model whose margins shrink and fall once it has more rows than a fold."""

    def fit(self, X, y):
        self.large_ = y.sum() > 170
        return super().fit(X, y)

    def decision_function(self, X):
        margins = super().decision_function(X)
        return margins / 20 - 3 if self.large_ else margins


class Moves(harness.Strategy):
    model = Shifting()


class Memorizes(harness.Strategy):
    model = DecisionTreeClassifier()


def exported(frame, strategy, **options):
    options |= {"rank_by": "recall_at_fpr", "jobs": 1, "quiet": True}
    run = harness.evaluate(frame, strategies=[strategy], **options)
    return run, harness.load_model(run.export())


@pytest.mark.pitfall(106)
@pytest.mark.parametrize("strategy", [Moves, "undersample-tuned-lr"])
def test_a_final_fit_on_another_scale_delivers_what_was_promised(strategy):
    run, model = exported(make_frame(6000, 180, seed=1), strategy)
    found, y = model.predict(FRESH), FRESH.Class
    assert 0.005 < found.alert[y == 0].mean() < 0.016
    assert found.alert[y == 1].mean() == pytest.approx(model.manifest.expected["recall"], abs=0.12)
    assert found.probability.mean() == pytest.approx(0.03, rel=0.2)
    goal = run.results["strategies"][0]["goals"]["fpr"]
    assert model.manifest.threshold == goal["exact"]
    assert model.manifest.expected["recall"] == goal["expected"]["recall"]
    own = model.pipeline.decision_function(FRESH[["a", "b", "c"]])
    assert np.array_equal(np.argsort(own, kind="stable"), np.argsort(found.score, kind="stable"))


def test_the_promise_is_the_weighted_populations():
    frame = make_frame(12_000, 180, seed=2)
    thinned = (frame.Class == 0) & (frame.a < 1)  # most easy negatives are left out of the sample
    sample = frame.assign(w=np.where(thinned, 5, 1))[~thinned | (frame.index % 5 == 0)]
    found = exported(sample, Moves, weight="w")[1].predict(FRESH)
    assert 0.005 < found.alert[FRESH.Class == 0].mean() < 0.016


@pytest.mark.parametrize("split", [{"time": "day"}, {"group": "day"}])
def test_the_held_out_rows_follow_the_split(split, monkeypatch):
    from harness.serving import export

    fits, original = [], export.fit_for_export
    monkeypatch.setattr(export, "fit_for_export", lambda *a: fits.append(a[2]) or original(*a))
    frame = make_frame(3000, 190).assign(day=np.arange(3000) // 30)
    exported(frame, Moves, max_fpr=0.05, folds=3, **split)
    whole, part = (set(frame.day[rows]) for rows in fits)
    assert len(fits[1]) == 30 * len(part) < 3000
    assert "group" in split or max(part) < min(whole - part)


def test_the_promise_is_for_the_saved_threshold_when_the_folds_chose_unlike_ones():
    frame = make_frame(6000, 300, signal=2).assign(day=np.arange(6000) // 100)
    frame["a"] += 2 * (frame.day >= 45)  # the last fold's threshold is now far too low
    run, model = exported(frame, "baseline-lr", time="day", drop="day", gap=0, folds=3)
    goal = run.results["strategies"][0]["goals"]["fpr"]
    assert goal["expected"]["false_positive_rate"] > 0.03
    assert model.manifest.expected["false_positive_rate"] <= 0.01
    assert model.manifest.expected["recall"] == goal["counts"]["recall"]
    assert "did not carry over" in model.manifest.warnings[0]
    assert goal["unstable"]
    assert re.search(rf"optimistic: .* catching {goal['counts']['tp']} of", repr(run))


class Stretched(LogisticRegression):
    """A model whose margins move with each size of training set."""

    def fit(self, X, y):
        self.shift_ = len(y) / 500
        return super().fit(X, y)

    def decision_function(self, X):
        return super().decision_function(X) + self.shift_


@pytest.mark.parametrize(("drift", "low", "high"), [(0, 0.5, 1.6), (3, 6, 100)])
def test_a_holdouts_refit_is_put_on_the_folds_scale_without_hiding_drift(drift, low, high):
    class Tuned(harness.Strategy):
        model = Stretched()
        grid = {"C": list(np.geomspace(0.003, 30, 5))}

    frame = make_frame(5000, 250, seed=5).sample(frac=1, random_state=0)
    frame["day"] = np.arange(5000) // 100
    frame["a"] += drift * (frame.day >= 40)
    options = {"time": "day", "drop": "day", "gap": 0, "folds": 2, "max_fpr": 0.05}
    run = harness.evaluate(
        frame, strategies=[Tuned], holdout=0.2, rank_by="recall_at_fpr", jobs=1, **options
    )
    [held] = run.results["holdout"]["strategies"]
    assert held["rescaled"]
    assert held["counts"]["fp"] + held["counts"]["tn"] == (frame.Class[frame.day >= 40] == 0).sum()
    promised = run.results["strategies"][0]["goals"]["fpr"]["counts"]["false_positive_rate"]
    assert low < held["counts"]["false_positive_rate"] / promised < high


class SlowStart(LogisticRegression):
    """A model whose margins are far too low while it has few rows."""

    def fit(self, X, y):
        self.few_ = len(y) < 1500
        return super().fit(X, y)

    def decision_function(self, X):
        return super().decision_function(X) - 10 * self.few_


def test_a_logs_first_fold_does_not_distort_the_probability():
    class Young(harness.Strategy):
        model = SlowStart()

    frame = make_frame(6000, 180, seed=4).sample(frac=1, random_state=0)
    frame["day"] = np.arange(6000) // 100
    found = exported(frame, Young, time="day", drop="day", gap=0)[1].predict(FRESH)
    for rows in (found.score < found.score.quantile(0.1), found.alert == 1, found.row > 0):
        rate = FRESH.Class[rows].mean()
        assert found.probability[rows].mean() == pytest.approx(rate, rel=0.2, abs=0.002)


def test_scores_that_tie_say_what_they_can_reach(project):
    make_frame(3000, 90).to_csv("data.csv", index=False)
    run = harness.evaluate("data.csv", strategies=[Memorizes], jobs=1, quiet=True)
    with pytest.raises(harness.UsageError, match=r"nearest .* false positive rate of 2\.\d+%"):
        run.export(goal="fpr")
    _, model = exported("data.csv", Memorizes, max_fpr=0.2)
    said = re.search(r"scores tie.* rate of ([\d.]+)%", model.manifest.warnings[0])
    delivered = model.predict(FRESH).alert[FRESH.Class == 0].mean()
    assert delivered == pytest.approx(float(said[1]) / 100, rel=0.3)


def test_a_tuned_trees_probability_and_score_drift_are_its_own():
    _, model = exported(make_frame(4000, 800, seed=6), "undersample-tree", max_fpr=0.1, folds=3)
    fresh = make_frame(10_000, 2000, seed=7)
    found = model.predict(fresh)
    top = found.score >= found.score.quantile(0.9)
    assert found.probability[top].mean() == pytest.approx(fresh.Class[top].mean(), abs=0.07)
    assert model.check(fresh).models[0].score_drift < 0.05


@pytest.mark.pitfall(110)
def test_export_saves_the_threshold_that_the_run_showed(project):
    project.write(
        "pyproject.toml", '[tool.harness]\nrank-by = "recall_at_fpr"\nfolds = 2\njobs = 1'
    )
    project.run("baseline-lr")
    goal = project.rows()["baseline-lr"]["goals"]["fpr"]
    output = project.run("export", "baseline-lr")
    assert harness.load_model("baseline-lr.model.zip").manifest.threshold == goal["exact"]
    assert f"the threshold {goal['threshold']}" in output
    assert re.search(r"calibrated probability of \d.*alerts on \d", output)


class Both(harness.Ensemble):
    members = ("undersample-lr", "baseline-lr")


def test_an_ensemble_keeps_its_promise_and_gives_reasons():
    run = harness.evaluate(make_frame(6000, 180, seed=3), strategies=[Both], jobs=1, quiet=True)
    found = harness.load_model(run.export("both", goal="fpr")).predict(FRESH, reasons=1)
    assert 0.005 < found.alert[FRESH.Class == 0].mean() < 0.016
    assert found.probability.mean() == pytest.approx(0.03, rel=0.2)
    assert found.reason_1.mode().item() == "a"
