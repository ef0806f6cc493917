"""Models that each release exported must give the same answers in every later one."""

import io

import pandas as pd
import pytest
from helpers import ROOT

import harness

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
