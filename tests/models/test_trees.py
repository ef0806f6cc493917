import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier

from harness.models import FastTree
from harness.models.tree import builder
from harness.models.tree import classifier as tree

SHAPES = {
    "plain": lambda X: X,
    "discrete": np.round,
    "flags": lambda X: (X > 0.8).astype(float),
    "tied columns": lambda X: np.c_[X[:, :3], X[:, :3], -X[:, :3]],
    "constant columns": lambda X: np.c_[X[:, :3] > 0, 0 * X[:, :3], X[:, :3] > 0, X[:, 3]],
    "too close to split": lambda X: X * [1e-7, 1e-6, 3e-8, 1e-5, 1e-4, 1e-8],
    "huge": lambda X: X * 1e30,
}


def rows(count, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, 6))
    return X, (X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=count) > 1.5).astype(int)


def assert_same(ours, theirs):
    inner = theirs.tree_.feature >= 0
    for name in ("feature", "threshold", "children_left", "children_right", "value", "impurity"):
        np.testing.assert_array_equal(getattr(ours.tree_, name), getattr(theirs.tree_, name))
    assert np.array_equal(*(each.tree_.missing_go_to_left[inner] for each in (ours, theirs)))
    assert np.array_equal(ours.feature_importances_, theirs.feature_importances_)
    assert np.array_equal(ours.classes_, theirs.classes_)
    assert ours.get_depth() == theirs.get_depth()


@pytest.fixture
def grown(monkeypatch):
    """The trees that took the fast path, which any size now does."""
    builders, real = [], tree.TreeBuilder
    monkeypatch.setattr(tree, "MIN_ROWS_PER_LEAF", 0.01)
    monkeypatch.setattr(
        tree, "TreeBuilder", lambda *given: builders.append(real(*given)) or builders[-1]
    )
    return builders


@pytest.mark.parametrize("shape", SHAPES)
def test_the_tree_is_scikit_learns_node_for_node(shape, grown, monkeypatch):
    for seed in range(8):
        monkeypatch.setattr(builder, "BOUND_QUANTILES", (4, 256)[seed % 2])
        X, y = rows(700, seed)
        X = SHAPES[shape](X)
        parameters = {"max_depth": 2 + seed, "min_samples_leaf": 1 + seed % 5, "random_state": seed}
        assert_same(*(cls(**parameters).fit(X, y) for cls in (FastTree, DecisionTreeClassifier)))
    assert len(grown) == 8


def test_a_frame_with_text_labels_keeps_its_names_and_pickles(grown):
    X, y = rows(500)
    X, y = pd.DataFrame(X, columns=list("abcdef")), np.array(["no", "yes"])[y]
    ours, theirs = (
        cls(max_depth=4, random_state=0).fit(X, y) for cls in (FastTree, DecisionTreeClassifier)
    )
    assert grown
    assert list(ours.feature_names_in_) == list("abcdef")
    assert np.array_equal(pickle.loads(pickle.dumps(ours)).predict(X), theirs.predict(X))


@pytest.mark.parametrize(
    "case", ["missing", "sparse", "weights", "three classes", "one class", "entropy", "a share"]
)
def test_scikit_learn_grows_what_the_fast_path_cannot(case, grown):
    X, y = rows(500)
    X = {"missing": np.where(X > 1, np.nan, X), "sparse": sparse.csr_array(X)}.get(case, X)
    y = {"three classes": np.arange(500) % 3, "one class": 0 * y}.get(case, y)
    weight = np.arange(500) if case == "weights" else None
    more = {"entropy": {"criterion": "entropy"}, "a share": {"min_samples_leaf": 0.1}}.get(case, {})
    models = (
        cls(max_depth=4, random_state=0, **more) for cls in (FastTree, DecisionTreeClassifier)
    )
    assert_same(*(model.fit(X, y, weight) for model in models))
    assert not grown
