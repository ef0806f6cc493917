"""What the recorder sees, and when it knows that it cannot."""

import ast
import os

import pyarrow  # noqa: F401
import pytest

from harness._compat import Environ
from harness.locations import BUNDLED_STRATEGIES
from harness.plugins.bundle import ModuleSource
from harness.plugins.recorder import digests_now, recording
from harness.plugins.syntax import may_read_unseen

pytestmark = pytest.mark.pitfall(99)


def test_a_variable_is_tracked_in_any_case_where_names_have_none(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", Environ({"MODEL_C": "1"}, str.upper, str, str, str))
        with recording() as recorder:
            assert os.environ["model_c"] == "1"  # noqa: SIM112
    assert digests_now(recorder.reads, {"MODEL_C": "1"}) == recorder.reads
    assert digests_now(recorder.reads, {"MODEL_C": "2"}) != recorder.reads


def unseen(code):
    imports = [n for n in ast.walk(ast.parse(code)) if isinstance(n, ast.Import | ast.ImportFrom)]
    libraries = {(getattr(n, "module", None) or n.names[0].name).split(".")[0] for n in imports}
    return may_read_unseen(libraries, [ModuleSource("mine.py", code.encode())])


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import polars", True),
        ("from pyarrow import csv", True),
        ("import lightgbm; lightgbm.Booster(model_file=name)", True),
        ("import lightgbm; lightgbm.Dataset('train.bin')", True),
        ("import lightgbm; lightgbm.Dataset(source)", True),
        ("import xgboost; xgboost.DMatrix(data=f'{name}.svm')", True),
        ("import catboost; catboost.Pool(X_train[rows], y)", False),
        ("import catboost; catboost.CatBoost().load_model(name)", True),
        ("import sqlite3; db.execute('ATTACH ? AS other', [name])", True),
        ("from concurrent.futures import ProcessPoolExecutor", True),
        ("import lightgbm; lightgbm.train({}, lightgbm.Dataset(X, y))", False),
        ("import harness, sqlite3; harness.load_model(name)", False),
        ("import pandas; pandas.read_csv(name)", False),
    ],
)
def test_compiled_readers_are_known(code, expected):
    assert unseen(code) == expected


def test_the_bundled_strategies_can_be_cached():
    paths = list(BUNDLED_STRATEGIES.glob("*.py"))
    assert paths
    assert not [path.name for path in paths if unseen(path.read_text(encoding="utf-8"))]
