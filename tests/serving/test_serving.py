"""An exported model, from Python and on tomorrow's data."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import HISTORY, LOG, make_frame, new_project

import harness
from harness import UsageError

pytestmark = pytest.mark.xdist_group("serving")


def payments(rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({
        "amount": random.lognormal(3, 1, rows).round(2),
        "channel": random.choice(["web", "shop"], rows),
        "mcc": random.choice(["5411", "742", "7995"], rows),
        "zip": random.choice(["02115", "10001", "00501"], rows),
    })  # fmt: skip
    risk = (
        np.log(frame.amount)
        + 2 * (frame.mcc == "7995")
        + (frame.zip == "02115")
        + (frame.channel == "web")
    )
    return frame.assign(label=(risk + random.logistic(size=rows) > 9).astype(int))


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serving")
    names = ["undersample-lr", "smote-lr", "undersample-tree", "undersample-svc"]
    run = harness.evaluate(
        payments(12_000, 0),
        strategies=names,
        categorical="mcc,zip",
        no_cache=True,
        jobs=1,
        max_fpr=0.05,
    )
    return run, {name: run.export(name, folder / f"{name}.zip", goal="fpr") for name in names}


@pytest.fixture
def model(served):
    return harness.load_model(served[1]["smote-lr"])


def test_python_and_the_command_line_give_the_same_predictions(served, model, project):
    new = payments(300, 1)
    new.to_csv("new.csv", index=False)
    project.cli("predict", served[1]["smote-lr"], "new.csv", "--keep", "amount", "-o", "out.csv")
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), model.predict(new, keep="amount"))
    assert model.predict(new[200:]).index.tolist() == list(range(200, 300))
    assert list(model.predict(new[:0])) == ["row", "score", "alert", "probability"]


def test_the_probability_is_calibrated_to_the_true_prevalence_and_the_goal_holds(served):
    fresh = payments(40_000, 2)
    for name, path in served[1].items():
        predictions = harness.load_model(path).predict(fresh)
        assert predictions.probability.mean() == pytest.approx(fresh.label.mean(), rel=0.2), name
        assert predictions.sort_values("score").probability.is_monotonic_increasing
        if name == "smote-lr":  # a refit on another small undersample moves the scale
            assert predictions.alert[fresh.label == 0].mean() == pytest.approx(0.05, abs=0.01)
            top = predictions.alert == 1
            assert predictions.probability[top].mean() == pytest.approx(
                fresh.label[top].mean(), rel=0.2
            )


def test_no_kept_column_is_lost_to_its_name(served, project):
    new = payments(5, 1).assign(score=7, score_=8, own="=1")
    new.rename(columns={"own": "self"}).to_csv("new.csv", index=False)
    project.cli("predict", served[1]["smote-lr"], "new.csv", "--keep", "s*", "-o", "out.csv")
    kept = pd.read_csv("out.csv").iloc[0, 4:].to_dict()
    assert kept == {"score__": 7, "score_": 8, "self": "'=1"}


def test_a_code_matches_its_level_however_it_was_respelt(model):
    new = payments(200, 1)
    respelt = new.assign(
        mcc=new.mcc.astype(float), zip=new.zip.astype(int), channel=new.channel.str.upper()
    )
    respelt.to_csv("new.csv", index=False)
    for rows in (respelt, "new.csv"):
        pd.testing.assert_frame_equal(model.predict(rows), model.predict(new))


def test_a_changed_column_is_refused_but_one_odd_row_is_scored(model):
    new = payments(200, 1)
    for changed in (new.assign(channel=None), new.assign(channel="app")):
        with pytest.raises(UsageError, match=r"'channel'.*--allow-drift"):
            model.predict(changed)
        assert len(model.predict(changed, allow_drift=True)) == 200
        assert np.isfinite(model.predict(changed[:1].assign(amount=np.nan)).score.item())
    [remark] = model.predict(new.assign(channel=new.channel.mask(new.index < 7, "app"))).attrs[
        "report"
    ]
    assert "'channel'" in remark
    assert " 7 " in remark


def test_predict_never_replaces_its_input_or_an_added_column(served, project):
    path = served[1]["smote-lr"]
    payments(50, 1).to_csv("new.csv", index=False)
    project.cli("predict", path, "new.csv", "--keep", "*", "-o", "out.csv")
    assert "is an input" in project.cli("predict", path, "out.csv", "-o", "out.csv", code=4)
    pd.read_csv("out.csv").assign(verdict="checked").to_csv("out.csv", index=False)
    assert "'verdict'" in project.cli(
        "predict", path, "new.csv", "--keep", "*", "-o", "out.csv", code=4
    )
    assert "verdict" in pd.read_csv("out.csv")


OWN = """
from sklearn.linear_model import LogisticRegression

class Own(LogisticRegression):
    def decision_function(self, X):
        from src.sign import SIGN
        return SIGN * super().decision_function(X)
"""


def test_two_models_with_helpers_of_one_name_serve_side_by_side_from_threads(tmp_path):
    for name, sign in (("up", 1), ("down", -1)):
        (tmp_path / name).mkdir()
        project = new_project(tmp_path / name)
        project.write("src/model.py", OWN)
        project.write("src/sign.py", f"SIGN = {sign}")
        project.plugin(
            "mine", "from src.model import Own\nclass Mine(Strategy):\n    model = Own()"
        )
        project.run("export", "mine", "-j1", "--folds", 2, "-o", tmp_path / f"{name}.zip")
        shutil.rmtree(project.path)
    models, new = [harness.load_model(f"{name}.zip") for name in ("up", "down")], make_frame(seed=1)
    with ThreadPoolExecutor(4) as threads:
        scores = list(threads.map(lambda model: model.predict(new).score, models * 20))
    assert scores[0][new.Class == 1].mean() > scores[0].mean()
    for number, each in enumerate(scores):
        assert each.equals(scores[0] * (-1) ** number)
    assert not {"src.model", "src.sign"} & sys.modules.keys()


def test_a_log_scored_day_by_day_gets_the_features_and_scores_of_one_pass(project):
    LOG[LOG.time < "2025-03-01"].to_csv("data.csv", index=False)
    words = "--time", "time", "--gap", "7d", "--entity", "card,terminal", "--amount", "amount"
    assert "--history PAST" in project.run("export", "baseline-lr", *words, "-j1", "--folds", 2)
    model, X = harness.load_model("baseline-lr.model.zip"), harness.load(LOG, **HISTORY).X
    expected, features = model.pipeline.decision_function(X), []
    original = model.pipeline["prepare"].transform
    model.pipeline["prepare"].transform = lambda rows: features.append(rows) or original(rows)
    for day in pd.date_range("2025-03-20", periods=6):
        today = LOG[LOG.time.dt.floor("D") == day]
        predictions = model.predict(today.drop(columns="fraud"), LOG[LOG.time < day])
        np.testing.assert_allclose(features[-1], X.loc[today.index], rtol=1e-12)
        np.testing.assert_allclose(predictions.score, expected[today.index], atol=1e-9)
    np.testing.assert_allclose(model.predict(today, LOG).score, predictions.score)
    with pytest.raises(UsageError, match="needs the earlier rows"):
        model.predict(today)
    today.to_csv("today.csv", index=False)
    LOG[LOG.time < day].to_parquet("past.parquet")
    project.cli(
        "predict", "baseline-lr.model.zip", "today.csv", "--history", "past.parquet", "-o", "a.csv"
    )
    np.testing.assert_allclose(pd.read_csv("a.csv").score, predictions.score)


def test_infinity_is_scored_as_a_missing_value(model):
    new = payments(5, 1)
    missing, infinite = (
        model.predict(new.assign(amount=value)).score for value in (np.nan, np.inf)
    )
    assert missing.equals(infinite)
