import pickle
import re
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import by_name, make_frame
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier

import harness
from harness import Ensemble, Strategy
from harness.data.splits import TRAIN
from harness.options import Options
from harness.run import ensembles
from harness.run.runner import Progress
from harness.session import Session
from harness.steps.ensemble import PlattScaling, WeightedMean


def trio():
    """An ensemble whose tree and neighbours memorise their training rows, so that a leak shows."""

    class Linear(Strategy):
        model = LogisticRegression()

    class Tree(Strategy):
        model = DecisionTreeClassifier()

    class Near(Strategy):
        model = KNeighborsClassifier(15, weights="distance")

    class Trio(Ensemble):
        members = [Linear, Tree, Near]

    return Trio


def evaluate(frame, strategies=None, **options):
    return harness.evaluate(frame, strategies=strategies or trio(), quiet=True, jobs=1, **options)


def curved(rows, seed):
    """Rows whose risk has a linear part and a part that only the neighbours can find."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 3))
    logit = 1.5 * X[:, 0] + 1.5 * X[:, 1] * X[:, 2] - 3
    y = random.random(rows) < 1 / (1 + np.exp(-logit))
    return pd.DataFrame(X, columns=["a", "b", "c"]).assign(Class=y.astype(int))


MEMBERS = """
    from sklearn.naive_bayes import GaussianNB
    from harness import parametrize

    class Own(GaussianNB):
        def predict_proba(self, X):
            return super().predict_proba(X)

    class Bayes(Strategy):
        columns = ["a"]
        model = Own()

    @parametrize(model__C=[0.1, 1])
    class Sweep(Strategy):
        columns = ["b"]
        model = LogisticRegression()
"""
MIX = """
    from harness import Ensemble

    class Mix(Ensemble):
        members = {}
"""


def fits(output):
    return re.findall(r"^(\S+) (fold|inner) \d+ PASSED", output, re.M)


def test_an_ensemble_scores_at_chance_on_noise():
    run = evaluate(make_frame(1500, 300, signal=0))
    assert run.ranking.roc_auc["trio"] == pytest.approx(0.5, abs=0.05)
    assert run.ranking.average_precision["trio"] < 0.25


@pytest.mark.parametrize("layout", ["k-fold", "two folds", "past only", "large"])
def test_flipping_a_test_folds_labels_changes_none_of_its_scores(layout, monkeypatch):
    frame, rows = make_frame(600, 120), np.arange(600)
    count = 2 if layout == "two folds" else 4
    cv = [(rows[rows % count != n], rows[rows % count == n]) for n in range(count)]
    if layout == "past only":
        cv = [(rows[:start], rows[start : start + 120]) for start in (240, 360, 480)]
    if layout == "large":
        for name, value in {"LARGE_ROWS": 300, "SLOW_SECONDS": 0, "MIN_NEGATIVES": 100}.items():
            monkeypatch.setattr(ensembles, name, value)
        monkeypatch.setattr(ensembles, "MIN_NEGATIVES_PER_POSITIVE", 0.1)
    flipped = frame.copy()
    flipped.loc[cv[1][1], "Class"] ^= 1
    before, after = (evaluate(each, cv=cv, positive="1").scores for each in (frame, flipped))
    tested = before.fold == sorted(set(before.fold))[1]
    assert tested.sum() == len(cv[1][1])
    assert before.trio[tested].tolist() == after.trio[tested].tolist()
    assert not np.allclose(before.trio[~tested], after.trio[~tested])


@pytest.mark.parametrize(
    "split", [{"group": "shop"}, {"time": "day", "gap": "3"}, {"time": "day", "group": "shop"}]
)
def test_by_group_or_time_only_training_labels_reach_a_folds_scores(split):
    frame = make_frame(600, 150).assign(day=np.arange(600) // 5, shop=np.arange(600) // 8)
    frame = frame.drop(columns=list({"day", "shop"} - set(split.values())))
    with Session([trio()], Options(**split, folds=3, jobs=1, no_cache=True)) as session:
        plan = session.plan(session.load(frame))
        # Folds by group are stratified, so the labels are flipped after the folds are cut.
        flipped = plan.dataset.y ^ (plan.folds[1].sides != TRAIN)
        other = replace(plan, dataset=replace(plan.dataset, y=flipped))
        runs = [session.fit(each, Progress())[0] for each in (plan, other)]
    before, after = ([run.results[job]().predictions for job in run.jobs] for run in runs)
    assert before[1].scores.tolist() == after[1].scores.tolist()
    assert before[1].labels.tolist() == after[1].labels.tolist()
    assert not np.allclose(before[2].scores, after[2].scores)


def test_the_cross_validated_score_tracks_the_exports_on_fresh_rows():
    ensemble, fresh = trio(), curved(20_000, 1)
    run = evaluate(curved(4000, 0), [ensemble, *ensemble.members])
    assert run.ranking.index[0] == "trio"
    model = harness.load_model(run.export("trio"))
    predicted = model.predict(fresh)
    found = average_precision_score(fresh.Class, predicted.score)
    assert found == pytest.approx(run.ranking.average_precision["trio"], abs=0.04)
    assert predicted.score.mean() == pytest.approx(fresh.Class.mean(), abs=0.02)
    assert run.ranking.f1["trio"] > run.ranking.f1.drop("trio").max()


def test_members_in_other_files_are_fitted_once_for_each_pair_of_folds_and_exported(project):
    project.plugin("members", MEMBERS)
    project.plugin("mix", MIX.format(["bayes", "sweep"]))
    project.plugin("pair", MIX.format(["Bayes", "sweep[C=1]"]).replace("Mix", "Pair"))
    made = fits(project.run("mix", "pair", "-v", "-j1"))
    assert sorted(made) == [
        (n, "inner") for n in ("bayes", "sweep[C=0.1]", "sweep[C=1]") for _ in range(10)
    ]
    weights = project.rows()["mix"]["weights"]
    assert max(weights, key=weights.get) == "bayes"
    assert sum(weights.values()) == pytest.approx(1, abs=1e-3)
    before = project.rows()["mix"]["metrics"]
    assert fits(project.run("bayes", "-v", "-j1")) == [("bayes", "fold")] * 5
    assert project.rows()["mix"]["metrics"] == before

    project.run("export", "mix", "-o", "mix.zip")
    assert any("members" in name for name in zipfile.ZipFile(project.path / "mix.zip").namelist())
    (project.path / "strategies" / "members.py").unlink()
    fresh = make_frame(seed=1)
    scores = harness.load_model(project.path / "mix.zip").predict(fresh).score
    assert roc_auc_score(fresh.Class, scores) > 0.8


def test_by_time_inner_folds_keep_the_label_delay_and_share_the_members_own_fits():
    frame = make_frame(1200, 240).assign(day=np.arange(1200) // 10)
    ensemble = trio()
    run = evaluate(frame, [ensemble, *ensemble.members], time="day", gap="3")
    (combined,) = (each for each in run._run.runs if each.spec.members)
    jobs, day = combined.member_jobs["linear"], frame.day.to_numpy()
    for (train, _), inner in zip(run.folds, jobs.inner, strict=True):
        assert inner
        for task in (job.make_task() for job in inner):
            assert set(task.split.rows) < set(train)
            assert day[task.split.rows].max() + 3 < day[task.test].min()
    (own,) = (each for each in run._run.runs if each.spec.name == "linear")
    assert [job.key for (job,) in jobs.scoring] == [job.key for job in own.jobs]
    assert len(jobs.all) == 7


def test_inner_folds_keep_groups_whole():
    frame = make_frame(600, 120).assign(shop=np.arange(600) // 6)
    (run,) = evaluate(frame, group="shop", folds=2)._run.runs
    for task in (job.make_task() for job in run.member_jobs["tree"].all):
        assert not set(frame.shop[task.split.rows]) & set(frame.shop[task.test])


def test_a_member_that_fails_or_lacks_a_library_is_left_out_with_a_warning():
    class Broken(Strategy):
        model = LogisticRegression(C=-1)

    class Absent(Strategy):
        requires = ["no_such_library"]
        model = GaussianNB()

    class Bayes(Strategy):
        model = GaussianNB()

    class Some(Ensemble):
        members = [Broken, Absent, Bayes]

    class Empty(Ensemble):
        members = [Broken, Absent]

    rows = by_name(evaluate(make_frame(), [Some, Empty]).results)
    assert rows["some"]["weights"] == {"bayes": 1}
    assert re.findall(r"leaves out (\w+)", str(rows["some"]["warnings"])) == ["broken", "absent"]
    assert rows["empty"]["status"] == "failed"
    assert "needs no_such_library" in rows["empty"]["error"]


def test_a_library_that_cannot_be_imported_skips_its_strategies_but_not_the_ensemble(project):
    project.write("boosting/__init__.py", "raise OSError('no /opt/secret/libomp.dylib')")
    needs = "class {}(Strategy):\n    model = LogisticRegression()\n    requires = ['boosting']\n"
    project.plugin("early", "import boosting\n" + needs.format("Early"))
    project.plugin("late", needs.format("Late"))
    project.plugin("mix", MIX.format(["early", "late", "baseline-lr"]))
    project.run("mix", "early", "late", "-j1", "--folds", 3)
    rows, reason = project.rows(), "needs boosting, which cannot be imported (OSError about libomp"
    for name in ("early", "late"):
        assert rows[name]["status"] == "skipped"
        assert reason in rows[name]["error"]
    assert rows["mix"]["weights"] == {"baseline-lr": 1}
    assert f"leaves out early, late: {reason}" in str(rows["mix"]["warnings"])
    assert not any(b"/opt/secret" in content for content in project.site().values())


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"members": ["baseline-lrr"]}, "Did you mean baseline-lr"),
        ({"members": "baseline-lr"}, "must be a list"),
        ({"members": [GaussianNB()]}, "Member 1 is not a strategy"),
        ({"members": ["bad"]}, "Its only member is itself"),
        ({"members": ["baseline-lr"], "columns": ["a"]}, "Set it on a member"),
    ],
)
def test_a_wrong_ensemble_fails_with_the_reason(attributes, message):
    assert message in evaluate(make_frame(), type("Bad", (Ensemble,), attributes)).errors["bad"]


def test_an_ensemble_works_with_repeats_a_holdout_and_permutation_importance():
    run = evaluate(make_frame(800, 160), folds=3, repeats=2, holdout=0.25, explain=True)
    row = by_name(run.results)["trio"]
    assert len(row["folds"]) == 6
    assert [each["column"] for each in row["importances"]] == ["a", "b", "c"]
    assert "trio" in str(run.results["holdout"])


def test_explaining_takes_no_second_fit(project):
    words = "baseline-lr", "--folds", "3", "-j1"
    assert "(3 fits" in project.run(*words, "--explain")
    explained = project.rows()["baseline-lr"]
    assert explained["importances"]
    assert "(0 fits" in project.run(*words)
    project.run(*words, "--no-cache")
    assert project.rows()["baseline-lr"]["metrics"] == explained["metrics"]


def test_with_weights_the_probabilities_are_the_populations():
    frame = make_frame(1500, 500)
    frame["stands_for"] = np.where(frame.Class, 1, 20)
    scores = evaluate(frame, weight="stands_for").scores.trio
    rate = np.average(frame.Class, weights=frame.stands_for)
    assert np.average(scores, weights=frame.stands_for) == pytest.approx(rate, rel=0.15)


def test_the_pipeline_fits_outside_a_run_with_members_by_name():
    class Mine(Ensemble):
        members = ["baseline-lr", trio()]

    data, fresh = harness.load(make_frame()), make_frame(seed=1)
    pipeline = Mine().pipeline().fit(data.X, data.y)
    assert [name for name, _ in pipeline["model"].members] == [
        "baseline-lr",
        "linear",
        "tree",
        "near",
    ]
    assert sum(pipeline["model"].weights_.values()) == pytest.approx(1)
    scores = pickle.loads(pickle.dumps(pipeline)).predict_proba(fresh[["a", "b", "c"]])[:, 1]
    assert roc_auc_score(fresh.Class, scores) > 0.8


def test_platt_scaling_matches_logistic_regression_and_weights_go_to_the_useful_member():
    random = np.random.default_rng(0)
    y = (random.random(20_000) < 0.2).astype(int)
    good, noise, weights = 50 * (random.normal(size=len(y)) + y), random.random(len(y)), 3.0 - y
    oracle = LogisticRegression(C=1e9, tol=1e-8).fit(good[:, None], y, weights)
    expected = oracle.predict_proba(good[:, None])[:, 1]
    assert PlattScaling.fit(good, True, y, weights)(good) == pytest.approx(expected, abs=2e-3)
    assert WeightedMean.fit({"good": (good, True), "noise": (noise, False)}, y).weights == {
        "good": 1
    }


def test_a_members_failure_names_its_own_line(project):
    bad = "    class Bad(Strategy):\n        model = LogisticRegression(C=-1)\n"
    project.plugin("mix", bad + MIX.format("[Bad]"))
    project.run("mix", "bad", "-j1", "--folds", "2", code=1)
    assert "class Bad(Strategy)" in project.rows()["bad"]["error"]
