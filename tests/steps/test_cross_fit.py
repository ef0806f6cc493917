"""Whatever is learnt from labels inside a fit follows the outer split."""

import pickle

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE, RandomOverSampler
from joblib import parallel_config
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder
from sklearn.tree import DecisionTreeClassifier

import harness
from harness import Strategy
from harness.data.splits import SplitRules
from harness.steps.ensemble import inner_folds
from harness.steps.native import NativePreparation
from harness.steps.prepare import DefaultPreparation

ROWS = 1200
ACCOUNT = np.arange(ROWS) // 8
RANDOM = np.random.default_rng(0)
Y = (RANDOM.random(ROWS // 8) < 0.2).astype(int)[ACCOUNT]
# Each account has a device and a phrase of its own, which say nothing of any other account.
WORDS = ["".join(RANDOM.choice(list("abcdefghijklmnop"), 9)) for _ in range(ROWS // 8)]
X = pd.DataFrame({
    "x": RANDOM.normal(size=ROWS) + 2 * Y,
    "device": pd.Categorical([f"D{n}" for n in ACCOUNT]),
    "memo": pd.array([f"paid to {WORDS[n]}" for n in ACCOUNT], "string"),
})  # fmt: skip
ENCODED = ["device", "memo.text_score"]


class Linear(Strategy):
    model = LogisticRegression()


def encoded(y, rules):
    return DefaultPreparation().lazy_fit_transform(X, y, rules=rules).to_frame()[ENCODED]


@pytest.mark.pitfall(81)
@pytest.mark.parametrize("unit", ["groups", "duplicates"])
def test_no_row_is_encoded_from_the_labels_of_its_own_group(unit):
    careless, careful = encoded(Y, SplitRules()), encoded(Y, SplitRules(**{unit: ACCOUNT}))
    for name in ENCODED:
        assert roc_auc_score(Y, careless[name]) > 0.95
        assert roc_auc_score(Y, careful[name]) < 0.65


@pytest.mark.pitfall(81)
def test_no_row_is_encoded_from_later_labels_or_those_inside_the_delay():
    times = np.random.default_rng(1).permutation(ROWS).astype(float)
    rules, changed = SplitRules(times=times, label_delay=100), Y.copy()
    young = times >= 500
    changed[young] = np.random.default_rng(2).permutation(Y[young])  # the positive rate stays
    before, after = encoded(Y, rules), encoded(changed, rules)
    np.testing.assert_allclose(after[times < 800], before[times < 800], atol=1e-12)
    assert (after != before)[times >= 800].any().all()
    assert (before[times < 800].nunique() > 2).all()


@pytest.mark.pitfall(81)
def test_a_useless_column_does_no_harm_and_the_pipeline_repeats_the_run():
    class Tuned(Linear):
        grid, columns = {"C": [0.1, 1]}, ["x", "device"]

    class Without(Linear):
        columns = ["x"]

    frame = X[["x", "device"]].assign(account=ACCOUNT, Class=Y)
    run = harness.evaluate(
        frame, strategies=[Linear, Tuned, Without], group="account", folds=3, jobs=1
    )
    scores = run.ranking.average_precision
    assert scores.min() > scores["without"] - 0.01
    train, test = run.folds[0]
    fitted = Linear().pipeline().fit(run.data.X.iloc[train], Y[train], groups=ACCOUNT[train])
    found = fitted.decision_function(run.data.X.iloc[test])
    np.testing.assert_allclose(found, run.scores.linear[test], atol=1e-9)


@pytest.mark.parametrize(("delay", "last_fitted"), [(100, 859), (800, 959)])
def test_early_stopping_leaves_out_the_delay_unless_that_takes_most_rows(delay, last_fitted):
    class Spy(LogisticRegression):
        def fit(self, X, y, X_val=None, y_val=None):
            self.seen_ = X.t.max(), X_val.t.min()
            return super().fit(X, y)

    class Stopped(Strategy):
        prepare, validation, model = None, 0.2, Spy()

    frame = pd.DataFrame({"t": np.arange(ROWS, dtype=float)})
    fitted = Stopped().pipeline().fit(frame, Y, times=frame.t, gap=delay)
    assert fitted[-1].seen_ == (last_fitted, 960)


@pytest.mark.pitfall(102)
def test_metadata_routing_changes_nothing():
    expected = Linear().pipeline().fit(X, Y).decision_function(X)
    with config_context(enable_metadata_routing=True):
        assert (Linear().pipeline().fit(X, Y).decision_function(X) == expected).all()
        assert Linear().pipeline().fit(X[["x"]], Y).predict(X[["x"]]).any()


OWN_ENCODER = make_column_transformer((TargetEncoder(), ["device"]), ("passthrough", ["x"]))
ENCODING = make_pipeline(OWN_ENCODER, LogisticRegression())


@pytest.mark.pitfall(81)
@pytest.mark.parametrize("split", [{"groups": ACCOUNT}, {"times": np.arange(ROWS), "gap": 8}])
@pytest.mark.parametrize(
    "attributes",
    [
        {"prepare": OWN_ENCODER},
        {"prepare": OWN_ENCODER, "grid": {"C": [1]}},
        {"prepare": None, "model": ENCODING, "sampler": RandomOverSampler()},
        {"prepare": None, "model": CalibratedClassifierCV(ENCODING, cv=2)},
    ],
    ids=["prepare", "grid", "after a sampler", "nested"],
)
def test_a_useless_column_does_not_swamp_the_signal_in_the_users_own_encoder(attributes, split):
    own = type("Own", (Linear,), attributes)
    fresh = X.assign(device=X.device.sample(frac=1, random_state=0).array)
    careless, careful = (own().pipeline().fit(X, Y, **given) for given in ({}, split))
    scores = [roc_auc_score(Y, each.predict_proba(fresh)[:, 1]) for each in (careless, careful)]
    assert scores[0] < roc_auc_score(Y, X.x) - 0.05 < scores[1]
    assert len(pickle.dumps(careful)) < 1.2 * len(pickle.dumps(careless))  # it keeps no row


class RowSpy(LogisticRegression):
    """A model that notes the rows that it learnt from and those that it then scored."""

    pairs = []

    def fit(self, X, y):
        self.rows_ = X.row.to_numpy()
        return super().fit(X[["x"]], y)

    def decision_function(self, X):
        self.pairs.append((self.rows_, X.row.to_numpy()))
        return X.x.to_numpy()


def inner_pairs(estimator, resampler=None, **split):
    class Own(Strategy):
        prepare, sampler, model = None, resampler, estimator

    RowSpy.pairs.clear()
    fitted = Own().pipeline().fit(X[["x"]].assign(row=np.arange(ROWS, dtype=float)), Y, **split)
    assert repr(fitted[-1].cv) == repr(estimator.cv)
    return [(train.astype(int), test.astype(int)) for train, test in RowSpy.pairs]


@pytest.mark.parametrize(
    ("model", "tests_every_row"),
    [
        (CalibratedClassifierCV(RowSpy(), cv=3), False),
        (GridSearchCV(RowSpy(), {"C": [1]}, cv=3, scoring="roc_auc"), False),
        (CalibratedClassifierCV(RowSpy(), cv=3, ensemble=False), True),
        (StackingClassifier([("spy", RowSpy())], cv=3, stack_method="decision_function"), True),
    ],
)
def test_an_estimators_own_folds_follow_groups_and_time(model, tests_every_row):
    groups = np.arange(ROWS) % 50
    pairs = inner_pairs(model, groups=groups)
    assert len(pairs) == 3
    assert not any(set(groups[train]) & set(groups[test]) for train, test in pairs)
    pairs = inner_pairs(model, times=np.arange(ROWS), gap=20)
    assert [test.min() - train.max() for train, test in pairs[-3:]] == [21] * 3
    earliest = [(train.min(), test.max()) for train, test in pairs[:-3]]
    assert earliest == [(320, 299)] * tests_every_row


def test_a_named_splitter_is_obeyed():
    pairs = inner_pairs(CalibratedClassifierCV(RowSpy(), cv=KFold(2)), times=np.arange(ROWS))
    assert [test[0] for _, test in pairs] == [0, 600]


@pytest.mark.parametrize("split", [{"groups": ACCOUNT}, {"times": np.arange(ROWS), "gap": 8}])
def test_a_search_after_smote_does_not_reward_remembering_the_accounts(split):
    class Own(Strategy):
        sampler = SMOTE()
        model = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1]}, scoring="roc_auc", cv=3)

    random = np.random.default_rng(0)
    traits = random.normal(size=(ROWS // 8, 6))[ACCOUNT] + 0.05 * random.normal(size=(ROWS, 6))
    y = Y[np.random.default_rng(1).permutation(ROWS // 8) * 8][ACCOUNT]
    careless, careful = (Own().pipeline().fit(traits, y, **given)[-1] for given in ({}, split))
    assert careless.best_score_ > 0.8
    assert careful.best_score_ < 0.65


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingClassifier(early_stopping=True, max_iter=2),
        GradientBoostingClassifier(n_iter_no_change=1, n_estimators=2),
        MLPClassifier(2, early_stopping=True, tol=9, n_iter_no_change=1),
        VotingClassifier([("a", SGDClassifier("log_loss", early_stopping=True))], voting="soft"),
        VotingClassifier([("a", GradientBoostingClassifier(n_iter_no_change=1, n_estimators=2))],
                         voting="soft", n_jobs=2),
    ],
    ids=lambda model: type(model).__name__,
)  # fmt: skip
def test_a_models_own_validation_fraction_takes_the_latest_rows(model):
    """So a small change to them leaves the fitted model as it is."""

    def scores(x, **split):
        own = type("Own", (Strategy,), {"model": model, "prepare": None})
        with parallel_config("threading"):
            return own().pipeline().fit(x, Y, **split).predict_proba(X[["x"]])

    late = np.arange(ROWS) >= 0.9 * ROWS
    shift = 0.1 if isinstance(model, HistGradientBoostingClassifier) else 1e-3  # it bins values
    moved = X[["x"]].assign(x=X.x + shift * late)
    by_time = {"times": np.arange(ROWS)}
    assert np.array_equal(scores(X[["x"]], **by_time), scores(moved, **by_time))
    assert not np.array_equal(scores(X[["x"]]), scores(moved))


def test_catboost_gets_many_levels_encoded_on_folds_that_keep_groups_whole():
    def prepared(**rules):
        lazy = NativePreparation(encode_many=True).lazy_fit_transform
        return lazy(X[["x", "device"]], Y, rules=SplitRules(**rules))

    assert prepared().to_frame().device.dtype == "category"
    grouped = prepared(groups=ACCOUNT)
    assert roc_auc_score(Y, grouped.to_frame().device) < 0.65
    assert roc_auc_score(Y, grouped.prepare.transform(X).device) > 0.95


@pytest.mark.parametrize(("named", "categories"), [(None, []), (["device"], [1]), ([1], [1])])
def test_a_category_that_the_user_names_to_catboost_stays_one(named, categories):
    catboost = pytest.importorskip("catboost")

    class Own(Strategy):
        prepare = "native"
        model = catboost.CatBoostClassifier(iterations=1, verbose=0, cat_features=named)

    fitted = Own().pipeline().fit(X[["x", "device"]], Y, groups=ACCOUNT)
    assert fitted[-1].get_cat_feature_indices() == categories


def test_an_ensembles_pipeline_passes_the_groups_to_its_members():
    class Both(harness.Ensemble):
        members = [Linear]

    rows = X[["x", "device"]]
    member = Both().pipeline().fit(rows, Y, groups=ACCOUNT)[-1].members_["linear"]
    train = inner_folds(SplitRules(groups=ACCOUNT), Y, 0)[0].train
    alone = Linear().pipeline().fit(rows.iloc[train], Y[train], groups=ACCOUNT[train])
    np.testing.assert_allclose(member[-1].coef_, alone[-1].coef_)


def test_an_ensembles_pipeline_repeats_the_run():
    class Tree(Strategy):
        model = DecisionTreeClassifier(max_depth=3)

    class Both(harness.Ensemble):
        members = [Linear, Tree]

    train, test = np.arange(900), np.arange(900, ROWS)
    run = harness.evaluate(X[["x"]].assign(Class=Y), strategies=[Both], cv=[(train, test)], jobs=1)
    found = Both().pipeline().fit(run.data.X.iloc[train], Y[train]).predict_proba(X[["x"]])
    np.testing.assert_allclose(found[test, 1], run.scores.set_index("row").both[test], atol=1e-9)
