import io
import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import make_frame
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_recall_curve
from sklearn.preprocessing import StandardScaler


def predicted(project, *words):
    return pd.read_csv(io.StringIO(project.cli("predict", *words)))


def test_an_export_is_fitted_on_all_rows_and_needs_no_strategy_file(project):
    project.write(
        "strategies/_own.py",
        "from sklearn import linear_model\nclass Own(linear_model.LogisticRegression): pass",
    )
    project.plugin("mine", "from _own import Own\nclass Mine(Strategy):\n    model = Own()")
    project.run("mine", "-j1", "--save-scores", "oof.parquet")
    project.run("export", "mine")
    shutil.rmtree(project.path / "strategies")

    train, new = make_frame(), make_frame(50, 10, seed=1).assign(ref="=1+1")
    new[["ref", "c", "a", "b"]].to_csv("new.csv", index=False, sep=";", decimal=",")
    predictions = predicted(project, "mine.model.zip", "new.csv", "--keep", "ref")
    scaler = StandardScaler().fit(train[["a", "b", "c"]])
    model = LogisticRegression().fit(scaler.transform(train[["a", "b", "c"]]), train.Class)
    np.testing.assert_allclose(
        predictions.score, model.decision_function(scaler.transform(new[["a", "b", "c"]]))
    )
    assert set(predictions.ref) == {"'=1+1"}

    oof = pd.read_parquet("oof.parquet")
    precision, recall, cuts = precision_recall_curve(oof.y, oof.mine)
    best = cuts[np.nanargmax((precision * recall / (precision + recall + 1e-300))[:-1])]
    manifest = json.loads(zipfile.ZipFile("mine.model.zip").read("harness-model.json"))
    assert manifest["threshold"] == best
    assert predictions.alert.tolist() == (predictions.score >= best).tolist()

    new.drop(columns="b").to_csv("new.csv", index=False)
    assert "missing column(s) 'b'" in project.cli("predict", "mine.model.zip", "new.csv", code=4)
    assert "not written by" in project.cli(
        "predict", "mine.model.zip", "data.csv", "-o", "data.csv", code=4
    )
    assert "not a whole model" in project.cli("predict", "data.csv", "data.csv", code=4)


def test_kept_cells_come_out_as_written_unless_they_are_formulas(project):
    project.run("export", "baseline-lr", "-j1")
    cells = ["-0.5", "-1,234.50", "-2e-05", "-3%", "007", "-1+1", "-A1", "+1", "@x"]
    make_frame(9, 3).assign(ref=cells).to_csv("new.csv", index=False)
    predictions = predicted(
        project, "baseline-lr.model.zip", "new.csv", "--keep", "ref", "--keep", "a"
    )
    assert predictions.ref.tolist() == [*cells[:5], *(f"'{cell}" for cell in cells[5:])]
    assert predictions.a.tolist() == make_frame(9, 3).a.tolist()


def test_a_saved_mlp_scores_headerless_rows_in_a_new_process(project):
    frame = make_frame(signal=4).assign(shop=np.resize(["x", "y", "z"], 400))
    frame[["Class", "a", "shop", "b"]].to_csv("data.csv", index=False, header=False)
    project.run(
        "export", "smote-mlp", "--no-header", "--target", "c1", "-j1", "--folds", 2, "-o", "m.zip"
    )
    frame[["a", "shop", "b"]].to_csv("new.csv", index=False, header=False)
    predictions = predicted(project, "m.zip", "new.csv")
    assert (predictions.alert == frame.Class).mean() > 0.93
    assert predictions.probability.mean() == pytest.approx(0.1, abs=0.02)
