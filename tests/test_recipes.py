"""Each recipe in the manual gives the scores of a plain loop on the same folds."""

import runpy

import numpy as np
import pandas as pd
import pytest
from helpers import EXAMPLE, HISTORY, ROOT, by_name, new_project
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import RandomizedSearchCV, StratifiedKFold
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import harness
from harness.data.simulate import simulated_log
from harness.data.splits import SplitRules
from harness.read.sources import SAMPLE_FILE

pytestmark = pytest.mark.xdist_group("keras")  # so that one process imports TensorFlow

RECIPES = [text for _, text in EXAMPLE.findall((ROOT / "docs" / "recipes.md").read_text("utf-8"))]
CARDS = pd.read_parquet(SAMPLE_FILE)[::12].drop_duplicates().reset_index(drop=True)
NUMBERS, Y = list(CARDS.columns[:-1]), CARDS.Class.to_numpy()
# By falling count, which is the order of the harness's one-hot columns.
CHANNELS = np.random.default_rng(0).choice(["a", "b", "c"], len(Y), p=[0.6, 0.3, 0.1])
X = CARDS[NUMBERS].astype(float).assign(channel=pd.Categorical(CHANNELS))


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    project, classes = new_project(tmp_path_factory.mktemp("recipes")), {}
    for text in RECIPES:
        if "history_features" in text:
            continue
        project.write(name := text.split()[1], text)
        classes |= runpy.run_path(str(project.path / name))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.path)
        run = harness.evaluate(X, Y, strategies="strategies", folds=2, jobs=1)
        assert run.ok, run.errors
        stored = sorted(project.path.glob(".harness_cache/*/*.npz"))
        stamps = [path.stat().st_mtime_ns for path in stored]
        harness.evaluate(X, Y, strategies="strategies", folds=2, jobs=1)
    assert [
        p.stat().st_mtime_ns for p in sorted(project.path.glob(".harness_cache/*/*.npz"))
    ] == stamps
    return run, classes


def encoder():
    return make_column_transformer((StandardScaler(), NUMBERS), (OneHotEncoder(), ["channel"]))


def held_out(train):
    split = SplitRules().set_aside(Y[train], 0.2, 0)
    return train[split.train], train[split.test]


def native(classes, train, test):
    kept, held = held_out(train)
    model = clone(classes["Native"].model).set_params(random_state=0)
    model.fit(X.iloc[kept], Y[kept], eval_X=X.iloc[held], eval_y=Y[held])
    return model.predict(X.iloc[test], raw_score=hasattr(model, "decision_function"))


def focal(classes, train, test):
    kept, held = held_out(train)
    prepared = encoder().fit(X.iloc[kept]).transform(X)
    model = clone(classes["Focal"].model).set_params(random_state=0)
    model.fit(prepared[kept], Y[kept], X_val=prepared[held], y_val=Y[held])
    return model.decision_function(prepared[test])


def plain(build, sign=1):
    def scores(classes, train, test):
        return sign * build(classes).fit(X.iloc[train], Y[train]).decision_function(X.iloc[test])

    return scores


def random_search(classes):
    return RandomizedSearchCV(
        make_pipeline(encoder(), classes["RandomSearch"].model),
        {f"logisticregression__{key}": v for key, v in classes["RandomSearch"].grid.items()},
        n_iter=6, scoring="average_precision", random_state=0,
        cv=StratifiedKFold(3, shuffle=True, random_state=0),
    )  # fmt: skip


def on(names):
    scaled = make_column_transformer((StandardScaler(), names))
    return plain(lambda classes: make_pipeline(scaled, clone(classes["Features"].model)))


def ratio(classes):
    class OneLevel(SMOTE):
        def _fit_resample(self, rows, y):
            rows, y = super()._fit_resample(rows, y)
            return np.column_stack([rows[:, :-3], np.eye(3)[rows[:, -3:].argmax(axis=1)]]), y

    sampler = OneLevel(sampling_strategy=0.3, random_state=0)
    return make_pipeline(encoder(), sampler, clone(classes["Ratio"].model))


def forest(classes):
    return make_pipeline(encoder(), clone(classes["Anomalies"].model).set_params(random_state=0))


LOOPS = {
    "native": native,
    "existing": plain(lambda classes: clone(classes["Existing"].model)),
    "features[components]": on(NUMBERS[1:-1]),
    "features[plain]": on(["Time", "Amount"]),
    "ratio[sampling_strategy=0.3]": plain(ratio),
    "random-search": plain(random_search),
    "focal": focal,
    "anomalies": plain(forest, sign=-1),
}


@pytest.mark.parametrize("name", LOOPS)
def test_a_recipe_equals_the_plain_loop(evaluated, name):
    run, classes = evaluated
    for train, test in run.folds:
        np.testing.assert_allclose(
            run.scores[name][test], LOOPS[name](classes, train, test), atol=1e-4
        )


def test_the_history_recipes_equal_a_loop_over_each_rows_past(project):
    [text] = [text for text in RECIPES if "history_features" in text]
    project.write("recipes.py", text)
    classes, log = runpy.run_path("recipes.py"), simulated_log(1200, days=30)
    data = harness.load(log, **HISTORY)
    found = [
        classes[name]().pipeline().history.extend(data).iloc[:, -1]
        for name in ("DistinctTerminals", "RunningMedian", "SinceLast")
    ]
    for row in log[::25].itertuples():
        past = log[: row.Index + 1].query("card == @row.card")
        sizes, waits = np.log1p(past.amount[-30:]), past.time.diff().dt.total_seconds()
        today = past.terminal[past.time.dt.date == row.time.date()]
        expected = [today.nunique(), sizes.iloc[-1] - sizes.median(), np.log1p(waits.iloc[-1])]
        np.testing.assert_allclose([each[row.Index] for each in found], expected, atol=1e-12)


def test_outliers_rank_the_right_way_up_and_sampled_hyperparameters_are_shown(evaluated):
    rows = by_name(evaluated[0].results)
    assert rows["anomalies"]["metrics"]["roc_auc"] > 0.85
    assert rows["anomalies"]["metrics"]["recall"] > 0.5
    assert 0.001 < rows["random-search"]["folds"][0]["params"]["C"] < 10
