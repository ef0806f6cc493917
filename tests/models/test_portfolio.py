"""The sampler and the transformer of the bundled portfolio, and the portfolio as a whole."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.metrics import average_precision_score
from sklearn.pipeline import make_pipeline

import harness
from harness.models import PairwiseFeatures, ThinNegatives


def mixed_table(rows, seed=0):
    """The label depends on the ratio of two columns, among a category and missing values."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.lognormal(0, 1.5, (rows, 3)), columns=["paid", "limit", "noise"])
    X["shop"] = pd.Categorical(random.choice(["a", "b", None], rows))
    X["empty"] = np.nan
    X.loc[::50, "noise"] = np.nan
    return X, (abs(np.log(X.paid / X.limit) - 1) < 0.2).to_numpy(int)


def test_thinning_leaves_small_data_alone():
    X, y = mixed_table(500)
    kept, labels = ThinNegatives().fit_resample(X, y)
    pd.testing.assert_frame_equal(kept, X)
    assert labels.tolist() == y.tolist()


def test_thinning_keeps_every_positive_and_the_negatives_among_them():
    X, _ = mixed_table(40_000)
    y = (X.paid.rank(ascending=False) <= 100).to_numpy(int) * (np.arange(len(X)) % 2)
    kept, labels = ThinNegatives(random_state=0).fit_resample(X, y)
    assert np.bincount(labels).tolist() == [8000, y.sum()]
    assert set(X.paid.nlargest(100).index) <= set(kept.index)
    assert kept.paid.quantile(0.05) < X.paid.quantile(0.2)
    assert kept.dtypes.equals(X.dtypes)


def test_pairs_find_a_ratio_that_small_trees_cannot():
    (X, y), (fresh, truth) = mixed_table(1500), mixed_table(1500, seed=1)
    trees = LGBMClassifier(n_estimators=30, num_leaves=4, verbose=-1)
    plain = average_precision_score(truth, trees.fit(X, y).predict_proba(fresh)[:, 1])
    paired = make_pipeline(PairwiseFeatures(3), trees).fit(X, y).predict_proba(fresh)[:, 1]
    assert plain < 0.5
    assert average_precision_score(truth, paired) > 0.9


@pytest.mark.parametrize("as_array", [False, True])
def test_pairs_are_the_plain_arithmetic_and_never_infinite(as_array):
    X, y = mixed_table(400)
    X = X[["paid", "limit"]].assign(limit=X.limit.mask(X.index == 3, 0))
    pairs = PairwiseFeatures().fit(X.to_numpy() if as_array else X, y)
    a, b = X.to_numpy().T[pairs.columns_]
    ratio = np.divide(a, b, out=np.full(len(a), np.nan), where=b != 0)
    found = pairs.transform(X.to_numpy() if as_array else X)
    np.testing.assert_array_equal(found, np.column_stack([X, a - b, a * b, ratio]))


def test_pairs_add_nothing_without_two_quantities():
    X, y = mixed_table(200)
    for columns in (["shop"], ["shop", "paid"]):
        assert PairwiseFeatures().fit_transform(X[columns], y).equals(X[columns])


def test_the_portfolio_runs_without_a_warning_on_every_kind_of_column():
    X, y = mixed_table(400)
    X["день, [1]"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(400) * 37 % 400, "D")
    X["memo"] = pd.array([f"paid {n * 7} to the shop " * (n % 3) for n in range(400)], "string")
    run = harness.evaluate(X, y, m="portfolio", folds=2, shuffle=True, jobs=1, quiet=True)
    assert run.ok, run.errors
    assert run.data.X.memo.dtype == "string"
    assert {each["name"]: each["warnings"] for each in run.results["strategies"]} == {
        name: [] for name in run.ranking.index
    }
    assert "pairs" in run.ranking.index[0]
