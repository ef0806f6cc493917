"""Models that each release exported must give the same predictions in every later one."""

import io
import pickle
import pickletools

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

import harness
from harness.formats.model import migrations, read_model
from harness.models import FastSVC, KerasMLP

FORMATS = ROOT / "tests" / "formats"
KEPT = sorted(FORMATS.glob("models-*/*.zip"))


def test_a_model_of_format_1(project):
    expected = pd.read_csv(FORMATS / "model-1.csv")
    output = project.cli("predict", FORMATS / "model-1.zip", FORMATS / "model-1.csv")
    answers = pd.read_csv(io.StringIO(output[output.index("row,score") :]))
    assert answers.score.tolist() == pytest.approx(expected.score.tolist(), abs=1e-6)
    assert answers.alert.tolist() == expected.alert.tolist()


@pytest.mark.parametrize("path", KEPT, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_each_kept_model_gives_its_old_answers(path):
    expected = pd.read_csv(path.parent / "answers.csv").query("model == @path.stem")
    expected = expected.drop(columns="model").dropna(axis=1).reset_index(drop=True)
    history = next(path.parent.glob("history.csv"), None)
    answers = harness.load_model(path).predict(path.parent / "rows.csv", history)
    pd.testing.assert_frame_equal(answers, expected, atol=1e-6)


def globals_named(pickled):
    """Each (module, name) that a pickle names, read from its opcodes without running it."""
    memo, pushed = [], []
    for opcode, argument, _ in pickletools.genops(pickled):
        if opcode.name == "STACK_GLOBAL":
            yield tuple(pushed[-2:])
        if opcode.name == "MEMOIZE":
            memo.append(pushed[-1])
        elif opcode.name != "FRAME":
            pushed.append(memo[argument] if opcode.name.endswith("BINGET") else argument)


def test_every_harness_class_that_a_kept_model_names_resolves():
    named = {
        (file.format, module, name)
        for file in map(read_model, [FORMATS / "model-1.zip", *KEPT])
        for module, name in globals_named(file.pickled)
        if module.startswith("harness.")
    }
    for version, module, name in named:
        assert migrations._MigratingUnpickler(b"", version).find_class(module, name)
    # So each entry of the table is exercised by a real file, too.
    paths = {f"{module}.{name}".removeprefix("harness.") for _, module, name in named}
    assert paths >= migrations.MOVED_SINCE_2.keys() | migrations.REPLACED_SINCE_1.keys()


class UsersSVC(FastSVC):
    pass


def test_attributes_are_migrated_at_any_depth_and_in_a_users_subclass():
    X = np.arange(8.0)[:, None]
    svc, network = UsersSVC().fit(X, X[:, 0] > 3), KerasMLP()
    scores = svc.decision_function(X)
    del svc._reduced_set, network.build, network.loss, network.class_weight, network.patience
    loaded = migrations.load_pipeline(pickle.dumps([{"members": (svc, network)}]), 1)
    svc, network = loaded[0]["members"]
    assert np.array_equal(svc.decision_function(X), scores)
    assert network.get_params() == KerasMLP().get_params()
