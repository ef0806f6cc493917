"""`prepare = "native"` hands boosting libraries missing values and categories as they are."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_frame
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.under_sampling import RandomUnderSampler, TomekLinks
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from harness import Strategy
from harness.errors import StrategyError
from harness.models import HardNegatives
from harness.steps.native import NativePreparation

LGBMClassifier = pytest.importorskip("lightgbm").LGBMClassifier
CatBoostClassifier = pytest.importorskip("catboost").CatBoostClassifier
TREES = LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1, min_data_per_group=5)
CATBOOST = CatBoostClassifier(iterations=10, depth=3, verbose=0)


def shops(seed):
    """Only the shop tells the classes apart. Each seed has a shop of its own."""
    random, X = np.random.default_rng(seed), make_frame(500, 100, seed, signal=0)
    y = X.pop("Class")
    shop = pd.Series(random.integers(3, size=500) + 3 * y).map("店{}".format)
    X = X.assign(
        a=X.a.mask(X.b > 1),
        shop=shop.mask(X.c > 1.8).mask(X.c < -1.8, f"new{seed}").astype("category"),
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(90, size=500), "D"),
        abroad=X.c > 0,
    )
    return X.rename(columns={"a": "x[1]", "b": "x{1}", "c": '<"額": ,', "shop": "the shop"}), y


def native(**attributes):
    return type("Native", (Strategy,), {"prepare": "native", **attributes})().pipeline()


def test_missing_values_and_the_training_levels_are_kept():
    train = pd.DataFrame({"x": [1, np.nan, np.inf], "on": [True, False, True]})
    prepare = NativePreparation().fit(train.assign(kind=pd.Categorical(["b", "a", None])))
    found = prepare.transform(train.assign(kind=pd.Categorical(["new", "a", None])))
    kind = pd.Categorical([None, "a", None], ["b", "a"])
    expected = pd.DataFrame({"x": [1, np.nan, np.nan], "on": [1.0, 0, 1], "kind": kind})
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize(
    "attributes",
    [
        {"model": TREES},
        {"model": TREES, "columns": ["the*"]},
        {"model": TREES, "sampler": RandomUnderSampler()},
        {"model": TREES, "sampler": [TomekLinks(), RandomOverSampler()]},
        {"model": TREES, "sampler": HardNegatives()},
        {"model": CATBOOST, "validation": 0.2},
        {"model": CATBOOST, "sampler": RandomUnderSampler(), "grid": {"depth": [1, 2]}},
        {"model": make_pipeline(FunctionTransformer(), CATBOOST)},
        {"model": CalibratedClassifierCV(CATBOOST, cv=2)},
    ],
)
def test_a_booster_learns_from_a_category_whatever_the_names(attributes):
    pipeline, (X, y) = native(**attributes).fit(*shops(0)), shops(1)
    assert roc_auc_score(y, pipeline.predict_proba(X)[:, 1]) > 0.9


def test_rows_that_undersampling_drops_are_never_prepared(monkeypatch):
    sizes, compute = [], NativePreparation.compute

    def counted(self, lazy, subset):
        sizes.append(len(subset))
        return compute(self, lazy, subset)

    monkeypatch.setattr(NativePreparation, "compute", counted)
    native(model=TREES, sampler=RandomUnderSampler()).fit(*shops(0))
    assert sizes == [200]


def test_a_sampler_that_cannot_follow_says_why():
    with pytest.raises(StrategyError, match="SMOTE makes synthetic rows"):
        native(model=TREES, sampler=SMOTE()).fit(*shops(0))
