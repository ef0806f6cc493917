import importlib.util
import json
import os
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from harness.models import KerasMLP

network = pytest.importorskip("harness.models.keras.network")
keras = pytest.importorskip("keras")
pytestmark = pytest.mark.xdist_group("keras")
Dense = keras.layers.Dense


@pytest.fixture
def without_xla(monkeypatch):
    """Train as a plain graph, for tests of many networks: XLA takes seconds to compile each."""

    def graph(function, jit=True, compiled=network.compiled):
        return compiled(function, jit=False)

    monkeypatch.setattr("harness.models.keras.custom_network.compiled", graph)
    monkeypatch.setattr(network, "compiled", graph)
    monkeypatch.setattr(network, "_default_loop", cache(network._default_loop.__wrapped__))


def rows(count, seed=0):
    draws = np.random.default_rng(seed)
    y = (draws.random(count) < 0.25).astype(int)
    X = draws.normal(size=(count, 4))
    X[:, :2] += 2 * y[:, None]
    return X, y


def noisy(width):
    layers = [Dense(8, "relu"), keras.layers.BatchNormalization(), keras.layers.Dropout(0.3)]
    return keras.Sequential([keras.Input((width,)), *layers, Dense(1)])


def penalised(width):
    return keras.Sequential([Dense(8, "tanh", kernel_regularizer="l2"), Dense(1)])


def test_mlp_trains_as_plain_keras_does():
    X, y = rows(100)
    start = KerasMLP(epochs=0, random_state=0).fit(X, y).weights_
    ours = KerasMLP(epochs=30, batch_size=128, random_state=0).fit(X, y)
    layers = [keras.layers.Dense(4, "relu"), keras.layers.Dense(32, "relu"), keras.layers.Dense(1)]
    plain = keras.Sequential([keras.Input((4,)), *layers])
    plain.set_weights(start)
    plain.compile(keras.optimizers.Adam(1e-3), keras.losses.BinaryCrossentropy(from_logits=True))
    losses = [plain.train_on_batch(X, y) for _ in range(30)]
    assert ours.loss_curve_[0] == pytest.approx(losses[0], abs=1e-5)
    np.testing.assert_allclose(ours.decision_function(X), plain(X).numpy()[:, 0], atol=1e-4)


def test_mlp_trains_on_every_row_of_a_samplers_sorted_output():
    X, y = rows(3000)
    order = np.argsort(y)
    model = KerasMLP(random_state=0).fit(X[order], y[order])
    assert len(model.loss_curve_) == 20
    assert roc_auc_score(y, model.decision_function(X)) > 0.95
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.03)


@pytest.mark.parametrize("build", [None, penalised])
def test_a_focal_loss_with_weights_trains_as_plain_keras_does(build):
    X, y = rows(100)
    weight = np.linspace(0, 2, 100)
    focal = keras.losses.BinaryFocalCrossentropy(from_logits=True)
    model = KerasMLP(build=build, loss=focal, class_weight={0: 1, 1: 3}, random_state=0)
    start = clone(model).set_params(epochs=0).fit(X, y).weights_
    model.set_params(batch_size=128).fit(X, y, sample_weight=weight)
    plain = build(4) if build else keras.Sequential([Dense(4, "relu"), Dense(32, "relu"), Dense(1)])
    plain.build((None, 4))
    plain.set_weights(start)
    plain.compile(keras.optimizers.Adam(1e-3), focal)
    losses = [plain.train_on_batch(X, y[:, None], weight * (1 + 2 * y)) for _ in range(20)]
    assert model.loss_curve_[0] == pytest.approx(losses[0], abs=1e-5)
    np.testing.assert_allclose(model.decision_function(X), plain(X).numpy()[:, 0], atol=1e-4)


def test_balanced_classes_are_weights_on_the_rows():
    X, y = rows(300)
    balanced = KerasMLP(class_weight="balanced", random_state=0).fit(X, np.array(["a", "b"])[y])
    weighted = KerasMLP(random_state=0).fit(X, y, sample_weight=(150 / np.bincount(y))[y])
    plain = KerasMLP(random_state=0).fit(X, y)
    assert np.array_equal(balanced.decision_function(X), weighted.decision_function(X))
    assert balanced.decision_function(X).mean() > plain.decision_function(X).mean() + 0.2


@pytest.mark.parametrize("build", [None, noisy])
def test_early_stopping_goes_back_to_the_best_epoch(build):
    (X, y), (X_val, y_val) = rows(60), rows(300, seed=1)
    model = KerasMLP(build=build, epochs=500, patience=3, learning_rate=0.03, random_state=0)
    curve = model.fit(X, y, X_val=X_val, y_val=y_val).validation_loss_curve_
    assert len(model.loss_curve_) == len(curve) == model.best_epoch_ + 3 < 500
    assert log_loss(y_val, model.predict_proba(X_val)) == pytest.approx(min(curve), abs=1e-5)
    assert min(curve) == curve[model.best_epoch_ - 1] < curve[-1] - 1e-4


def test_validation_rows_are_checked():
    X, y = rows(60)
    with pytest.warns(UserWarning, match="patience has no effect"):
        KerasMLP(patience=2, epochs=1).fit(X, y)
    with pytest.raises(ValueError, match="both X_val and y_val"):
        KerasMLP().fit(X, y, X_val=X)
    with pytest.raises(ValueError, match="label that y does not"):
        KerasMLP().fit(X, y, X_val=X, y_val=y + 1)


@pytest.mark.usefixtures("without_xla")
def test_an_own_network_depends_on_its_seed_alone_and_a_score_on_its_row_alone():
    X, y = rows(300)
    state = random.getstate()
    first, other, again = (
        KerasMLP(build=noisy, epochs=3, random_state=seed).fit(X, y) for seed in (0, 1, 0)
    )
    assert random.getstate() == state
    scores = first.decision_function(X)
    assert np.array_equal(pickle.loads(pickle.dumps(again)).decision_function(X), scores)
    assert not np.allclose(other.decision_function(X), scores)
    with ThreadPoolExecutor(4) as pool:
        alone = pool.map(lambda i: (first, other)[i % 2].decision_function(X[[i]])[0], range(8))
    assert list(alone)[::2] == list(scores[:8:2])


def test_frames_and_sparse_rows_give_the_scores_of_arrays():
    X, y = rows(300)
    forms = (X, pd.DataFrame(X, columns=list("abcd")), sparse.csr_array(X), sparse.csc_matrix(X))
    scores = [KerasMLP(epochs=2, random_state=0).fit(x, y).answer(x)[0] for x in forms]
    assert (np.array(scores) == scores[0]).all()
    assert KerasMLP(epochs=2, random_state=0).fit(X, y).decision_function(X[7:8]) == scores[0][7]


def ending(*layers):
    return lambda width: keras.Sequential([Dense(3), *(make() for make in layers)])


SHARED = Dense(1)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"loss": keras.losses.BinaryFocalCrossentropy()}, "expect probabilities"),
        ({"loss": "binary_crossentropy"}, "expect probabilities"),
        ({"loss": "mse"}, "expect probabilities"),
        ({"loss": lambda y, p: -keras.ops.log(y * p + (1 - y) * (1 - p))}, "expect probabilities"),
        ({"loss": lambda y, z: keras.ops.mean(keras.ops.softplus(z) - y * z)}, "for each row"),
        ({"loss": keras.losses.BinaryCrossentropy}, "must be an instance"),
        ({"build": ending(lambda: Dense(1, "sigmoid"))}, "no logit"),
        (
            {"build": ending(lambda: Dense(1), lambda: keras.layers.Lambda(keras.ops.sigmoid))},
            "no logit",
        ),
        ({"build": ending(lambda: Dense(2))}, "one logit for each row"),
        ({"build": ending(lambda: SHARED)}, "new layers each time"),
        ({"build": keras.Sequential([Dense(1)])}, "must be a function"),
        ({"build": lambda width: None}, "must return a Keras model"),
    ],
)
def test_a_network_or_loss_that_would_go_wrong_is_refused(parameters, message):
    with pytest.raises((TypeError, ValueError), match=message):
        KerasMLP(**parameters).fit(*rows(50))


@pytest.mark.usefixtures("without_xla")
def test_a_logit_that_starts_at_zero_and_a_loss_function_are_accepted():
    X, y = rows(300)
    model = KerasMLP(
        build=ending(lambda: Dense(1, kernel_initializer="zeros")),
        loss=lambda labels, logits: keras.ops.softplus(logits) - labels * logits,
        learning_rate=0.03,
        random_state=0,
    )
    assert roc_auc_score(y, model.fit(X, y).decision_function(X)) > 0.95


FIT = """
import numpy as np
from harness.models import KerasMLP
X = np.random.default_rng(0).normal(size=(200, 4))
weights = KerasMLP(random_state=SEED).fit(X, X[:, 0] > 1).weights_[0].tobytes().hex()
"""
OWN = """
import keras
build = lambda width: keras.Sequential([keras.layers.Dropout(0.1), keras.layers.Dense(1)])
own = KerasMLP(build=build, learning_rate=0.1, random_state=0).fit(X, X[:, 0] > 1)
print(keras.backend.backend(), own.weights_[0].dtype, own.score(X, X[:, 0] > 1) > 0.9)
"""


@pytest.mark.parametrize("settings", [{"backend": "jax"}, {"floatx": "float64"}], ids=str)
def test_the_users_keras_settings_hold_and_leave_the_default_network_alone(settings, tmp_path):
    here = {seed: {"SEED": seed} for seed in (8, 7)}
    for names in here.values():
        exec(FIT, names)
    (tmp_path / "keras.json").write_text(json.dumps(settings))
    environment = {**os.environ, "KERAS_HOME": str(tmp_path)}
    environment.pop("KERAS_BACKEND", None)
    backend = settings.get("backend", "tensorflow")
    own = OWN if importlib.util.find_spec(backend) else ""
    command = [sys.executable, "-c", f"SEED = 7{FIT}print(weights){own}"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    fresh, *said = done.stdout.split()
    assert here[7]["weights"] == fresh != here[8]["weights"]
    assert said == ([backend, settings.get("floatx", "float32"), "True"] if own else [])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.usefixtures("without_xla")
def test_scikit_learns_estimator_checks():
    results = check_estimator(KerasMLP(epochs=15, batch_size=64, learning_rate=0.05), on_fail=None)
    assert sum(result["status"] == "passed" for result in results) > 40
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    # Repeating a row changes the batches, which weighting it does not.
    assert {name: why for name, why in failed.items() if "equivalence" not in name} == {}
