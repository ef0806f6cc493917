"""A failure here means that a new version of a library has moved or changed a private name."""

import io
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from imblearn.base import BaseSampler
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import NearMiss, RandomUnderSampler
from scipy import sparse
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import StratifiedShuffleSplit, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from harness import _compat

X, y = np.arange(12.0).reshape(6, 2), np.array([0, 0, 0, 0, 1, 1])


def test_it_loads_only_the_standard_library_and_os_exit_skips_clean_up():
    program = (
        "import atexit, runpy, sys; atexit.register(print, 'cleaned up');"
        "runpy.run_path(sys.argv[1])['exit_now'](7)"
    )
    # -S hides every installed package.
    command = [sys.executable, "-I", "-S", "-c", program, ROOT / "harness" / "_compat.py"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (7, "", "")


def test_os_environ_has_its_class_and_its_dict_of_encoded_variables(monkeypatch):
    raw = _compat.raw_environ()
    monkeypatch.setenv("HARNESS_COMPAT", "value")
    assert type(os.environ) is _compat.Environ
    decode = _compat.decode_environ
    assert {decode(name): decode(value) for name, value in raw.items()} == dict(os.environ)


def test_a_call_on_a_large_stack_maps_no_memory_at_any_depth():
    resource = pytest.importorskip("resource")

    def descend(depth):
        for _ in range(200):
            (lambda: None)()
        return depth and descend(depth - 1)

    def page_faults():
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        descend(600)
        return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

    assert _compat.on_large_stack(page_faults) < 100


def test_sys_getframe_counts_from_its_caller():
    assert (lambda: _compat.get_frame(1))() is _compat.get_frame(0)


def test_pickle_memo_holds_nested_objects():
    unpickler = pickle.Unpickler(io.BytesIO(pickle.dumps({"deep": [(SVC(),)]})))
    nested = unpickler.load()["deep"][0][0]
    assert any(each is nested for each in _compat.unpickled_objects(unpickler))


def test_sklearn_safe_indexing_takes_rows_by_position():
    assert _compat.safe_indexing(pd.DataFrame(X, index=list("abcdef")), [4]).index == ["e"]
    assert _compat.safe_indexing(sparse.csr_array(X), [4]).toarray().tolist() == [[8, 9]]


def test_sklearn_check_sample_weight_defaults_to_ones_and_refuses_negatives():
    np.testing.assert_array_equal(_compat.check_sample_weight(None, X), np.ones(6), strict=True)
    with pytest.raises(ValueError, match="Negative"):
        _compat.check_sample_weight(-y, X)


def test_sklearn_validate_params_names_the_invalid_hyperparameter():
    _compat.validate_params(SVC())
    with pytest.raises(ValueError, match="'C' parameter"):
        _compat.validate_params(SVC(C=-1))


@pytest.mark.parametrize(
    "model",
    [
        HistGradientBoostingClassifier(early_stopping=True, max_iter=1),
        GradientBoostingClassifier(n_iter_no_change=1, n_estimators=1),
        MLPClassifier(2, early_stopping=True, tol=9, n_iter_no_change=1),
        SGDClassifier(early_stopping=True),
    ],
    ids=lambda model: type(model).__name__,
)
def test_sklearn_models_draw_their_validation_fraction_by_stratified_shuffle_split(model):
    def refuse(labels, size):
        raise LookupError(f"{len(labels)} rows, {size}")

    original = StratifiedShuffleSplit.split
    with pytest.raises(LookupError, match=r"6 rows, 0\.4"), _compat.validation_drawn_by(refuse):
        model.set_params(validation_fraction=0.4).fit(X, y)
    assert StratifiedShuffleSplit.split is original


def test_a_validation_draw_leaves_other_callers_and_threads_alone():
    class Own(SGDClassifier):
        def fit(self, X, y):
            train_test_split(X, test_size=2, stratify=y)
            return super().fit(X, y)

    model = Own(early_stopping=True, validation_fraction=0.4)
    original, asked = StratifiedShuffleSplit.split, []
    there = _compat.validation_drawn_by(lambda *_: asked.append("there"))
    with ThreadPoolExecutor(1) as thread:
        with _compat.validation_drawn_by(lambda *_: asked.append("here")):
            thread.submit(model.fit, X, y).result()
            thread.submit(there.__enter__).result()
            model.fit(X, y)
        thread.submit(model.fit, X, y).result()  # the draw that began second also ends second
        thread.submit(there.__exit__, None, None, None).result()
    assert asked == ["here", "there"]
    assert StratifiedShuffleSplit.split is original


def test_sklearn_tree_state_takes_new_nodes():
    model = DecisionTreeClassifier().fit(X, y)
    leaf = {"left_child": -1, "right_child": -1, "feature": -2, "threshold": -2}
    root = {"left_child": 1, "right_child": 2, "feature": 1, "threshold": 2}
    values = np.array([[[0.5, 0.5]], [[0, 1]], [[1, 0]]])
    _compat.replace_tree_nodes(model, [root, leaf, leaf], values, depth=1)
    assert model.predict(X).tolist() == [1, 0, 0, 0, 0, 0]


def test_imblearn_validate_estimator_makes_the_neighbor_searches():
    smote, nearmiss = SMOTE(k_neighbors=2), NearMiss(n_neighbors=4)
    _compat.init_neighbors(smote)
    _compat.init_neighbors(nearmiss)
    assert (smote.nn_k_.n_neighbors, nearmiss.nn_.n_neighbors) == (3, 4)


def test_imblearn_generate_samples_interpolates():
    neighbors, first, steps = np.array([[4, 2]]), np.array([0]), np.array([[0.25]])
    assert _compat.smote_interpolate(SMOTE(), X, neighbors, first, first, steps).tolist() == [
        [2, 3]
    ]


def test_imblearn_fit_resample_is_the_hook_of_a_sampler():
    class Reversed(_compat.ResampleMixin, RandomUnderSampler):
        def _resample(self, X, y):
            return tuple(each[::-1] for each in self._library_resample(X, y))

    assert Reversed().fit_resample(X, y)[1].tolist() == [1, 1, 0, 0]


def test_imblearn_bypass_sampling_type_needs_no_class_ratio():
    class Odd(_compat.RowFilterMixin, BaseSampler):
        def __init__(self):
            pass

        def _resample(self, X, y):
            return X[1::2], y[1::2]

    assert Odd().fit_resample(X, y)[1].tolist() == [0, 0, 1]
