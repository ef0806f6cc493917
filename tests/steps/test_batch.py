"""A strategy whose score for a row depends on the batch fails, and an honest one does not."""

import numpy as np
import pytest
from helpers import make_frame
from scipy.stats import rankdata, zscore
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import harness
from harness import Strategy

pytestmark = [pytest.mark.xdist_group("batch"), pytest.mark.pitfall(105)]


def less_median(X):
    return X[["a", "b"]] - X.groupby("shop")[["a", "b"]].transform("median")


def with_rounding(X):
    return X + 1e-12 * len(X)


class Ranked(LogisticRegression):
    def decision_function(self, X):
        return rankdata(super().decision_function(X)) / len(X)


class Single(LogisticRegression):
    def decision_function(self, X):
        return (X.astype(np.float32) @ self.coef_.T.astype(np.float32)).squeeze() + 1e-8 * len(X)


class Dropout(LogisticRegression):
    def decision_function(self, X):
        return super().decision_function(X) + np.random.normal(size=len(X))  # noqa: NPY002


DEPENDENT = {
    "median": {"prepare": FunctionTransformer(less_median)},
    "tree": {"prepare": FunctionTransformer(less_median), "model": DecisionTreeClassifier()},
    "tuned": {"prepare": FunctionTransformer(less_median), "grid": {"C": [0.1, 1]}},
    "inside": {"model": make_pipeline(FunctionTransformer(zscore), LogisticRegression())},
    "ranked": {"model": Ranked()},
}
HONEST = {
    "rounding": {"scaler": make_pipeline(FunctionTransformer(with_rounding), PCA())},
    "float32": {"model": Single()},
    "random": {"model": Dropout()},
}


@pytest.fixture(scope="module")
def ranking():
    classes = [
        type(name, (Strategy,), {"model": LogisticRegression(), **attributes})
        for name, attributes in (DEPENDENT | HONEST).items()
    ]
    frame = make_frame().assign(shop=np.resize(list("xyz"), 400))
    return harness.evaluate(frame, strategies=classes, folds=2, jobs=1, no_cache=True).ranking


@pytest.mark.parametrize("name", DEPENDENT)
def test_a_score_that_depends_on_the_batch_fails_with_the_reason(ranking, name):
    assert ranking.status[name] == "failed"
    assert ("alone" if name == "inside" else "depends on the other rows") in ranking.error[name]


@pytest.mark.parametrize("name", HONEST)
def test_rounding_and_randomness_are_not_taken_for_it(ranking, name):
    assert ranking.status[name] == "passed"
