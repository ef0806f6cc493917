"""Cloning keeps every parameter, and CatBoost works wherever a scikit-learn model does."""

import json
import os

import numpy as np
import pytest
from helpers import make_frame
from sklearn.base import clone
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from harness import Strategy
from harness.models import FastSVC
from harness.steps.estimators import clone_any
from harness.steps.search import FailedCandidateWarning

CatBoostClassifier = pytest.importorskip("catboost").CatBoostClassifier
X = make_frame(200).assign(shop=np.resize(list("xyz"), 200))
Y = X.pop("Class")


def catboost(**params):
    return CatBoostClassifier(iterations=3, depth=2, verbose=0, **params)


def plain(**params):
    model = catboost(thread_count=1, allow_writing_files=False, **{"random_seed": 0} | params)
    return model.fit(X, Y).predict_proba(X)


def pipeline(**attributes):
    return type("Cat", (Strategy,), {"prepare": None, **attributes})().pipeline()


@pytest.mark.pitfall(100)
@pytest.mark.parametrize(
    "params",
    [
        {"monotone_constraints": [1, -1, 0, 0]},
        {"feature_weights": [1, 1, 0.1, 0.1], "class_names": [0, 1]},
        {"class_weights": {0: 1, 1: 5}, "ignored_features": [2]},
        {"per_float_feature_quantization": ["0:border_count=4"], "cat_features": np.array([3])},
    ],
)
@pytest.mark.parametrize(
    "wrap", [lambda m: m, make_pipeline, lambda m: VotingClassifier([("m", m)], voting="soft")]
)
def test_catboost_with_lists_equals_plain_catboost(params, wrap):
    params = {"cat_features": ["shop"], **params}
    fitted = clone(pipeline(model=wrap(catboost(**params)))).fit(X, Y)
    np.testing.assert_allclose(fitted.predict_proba(X), plain(**params))


@pytest.mark.pitfall(100)
@pytest.mark.parametrize("key", ["random_seed", "random_state"])
def test_catboosts_seed_can_be_searched(key):
    fitted = pipeline(model=catboost(cat_features=["shop"]), grid={key: [5]}).fit(X, Y)
    np.testing.assert_allclose(fitted.predict_proba(X), plain(cat_features=["shop"], random_seed=5))


@pytest.mark.pitfall(101)
@pytest.mark.parametrize(("given", "threads"), [({}, 1), ({"thread_count": 2}, 2)])
def test_catboost_takes_one_thread_and_leaves_no_files(given, threads):
    model = pipeline(prepare="default", model=catboost(**given)).fit(X, Y)[-1]
    assert json.loads(model.get_metadata()["params"])["system_options"]["thread_count"] == threads
    assert not os.listdir()


@pytest.mark.pitfall(98)
def test_a_clone_that_drops_a_parameter_is_not_used():
    class Forgetful(LogisticRegression):
        def __sklearn_clone__(self):
            return Forgetful()

    model = make_pipeline(Forgetful(class_weight={1: 5}))
    assert clone_any(model)[0].class_weight == {1: 5}


@pytest.mark.pitfall(98)
@pytest.mark.xdist_group("keras")
@pytest.mark.filterwarnings("ignore")
def test_kerass_wrapper_trains_for_its_epochs_and_keeps_no_validation_rows():
    keras = pytest.importorskip("keras")

    def network(X, y):
        model = keras.Sequential([keras.Input(X.shape[1:]), keras.layers.Dense(2, "softmax")])
        model.compile("sgd", "categorical_crossentropy", run_eagerly=True)
        return model

    settings = {"epochs": 3, "verbose": 0, "batch_size": 200}
    model = keras.wrappers.SKLearnClassifier(network, fit_kwargs=dict(settings))
    fitted = clone(pipeline(prepare="default", validation=0.2, model=model)).fit(X, Y)[-1]
    assert len(fitted.history_.history["val_loss"]) == 3
    assert fitted.fit_kwargs == settings


def test_a_search_shares_a_kernel_among_values_of_c_and_names_the_one_that_fails():
    class Separate(FastSVC):
        """A subclass is fitted once for each candidate."""

    X, grid = make_frame(300, 60), {"C": [0.01, -1, 1, 30], "kernel": ["sigmoid", "rbf"]}
    y, best = X.pop("Class"), []
    for model in (FastSVC(), Separate()):
        pipeline = type("Tuned", (Strategy,), {"model": model, "grid": grid})().pipeline()
        with pytest.warns(FailedCandidateWarning) as caught:
            best.append(pipeline.fit(X, y)[-1].best_params_)
        assert [each.message.params["C"] for each in caught] == [-1, -1]
    assert best[0] == best[1]
