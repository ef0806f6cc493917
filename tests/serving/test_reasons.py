"""The reasons for an alert."""

import io

import numpy as np
import pandas as pd
import pytest
from helpers import make_frame
from sklearn.linear_model import LogisticRegression

import harness
from harness.serving.distributions import histogram
from harness.serving.reasons import contributions, top_reasons


def test_a_linear_models_reasons_are_its_exact_contributions(project):
    random, frame = np.random.default_rng(0), make_frame(1500, 150)
    risky = random.random(1500) < 0.2 + 0.5 * frame.Class
    frame["shop"] = np.where(risky, "web", random.choice(["till", "post"], 1500))
    frame["=spent"] = random.lognormal(frame.Class / 2).round(2)
    frame["abroad"] = random.random(1500) < 0.95 - 0.2 * frame.Class
    run = harness.evaluate(frame, strategies="baseline-lr", jobs=1, quiet=True, folds=2)
    model, X = harness.load_model(run.export()), run.data.X
    found = model.predict(frame, reasons=2)
    alerts = found.alert == 1

    prepared = pd.DataFrame(np.asarray(model.pipeline[:-1].transform(X)))
    terms = (prepared - prepared.mean()) * model.pipeline[-1].coef_[0]
    names = model.pipeline.get_feature_names_out()
    sources = [max((c for c in X if name.startswith(c)), key=len) for name in names]
    exact = terms.T.groupby(sources).sum().T[X.columns][alerts]
    inputs = model.manifest.training.inputs
    np.testing.assert_allclose(contributions(model._margins, X[alerts], inputs), exact, atol=1e-8)
    assert found.reason_1[alerts].tolist() == exact.idxmax(axis=1).tolist()
    assert found.reason_1[~alerts].isna().all()

    frame.to_csv("new.csv", index=False)
    output = project.cli("predict", "baseline-lr.model.zip", "new.csv", "--reasons", 2)
    written = pd.read_csv(io.StringIO(output))
    assert written.reason_1.dropna().tolist() == [
        f"'{name}" if name[0] == "=" else name for name in found.reason_1.dropna()
    ]
    with pytest.raises(harness.UsageError, match="--reasons"):
        model.predict(frame, reasons=0)


def test_two_causes_that_each_saturate_the_score_are_both_named_and_no_other():
    X = make_frame().drop(columns="Class")
    histograms = {name: histogram(X[name]) for name in X}
    rows = pd.DataFrame({"a": [5.0, 0.0], "b": [0.0, 0.0], "c": [5.0, 5.0]})
    found = top_reasons(lambda X: ((X.a > 4) | (X.c > 4)).to_numpy(float), rows, histograms, 4)
    assert found.tolist() == [["a", "c", None, None], ["c", None, None, None]]


class Plain(harness.Strategy):
    model = LogisticRegression(max_iter=1000)


def test_dates_text_many_levels_and_missing_values_can_be_reasons():
    random, frame = np.random.default_rng(0), make_frame(900, 150, signal=0)
    kind = np.where(frame.Class == 1, random.integers(1, 4, 900), 0)
    words = ["please", "send", "the", "parcel", "today", "thanks", "order", "late", "again", "box"]
    frame["a"] = frame.a.mask(kind == 1)
    frame["店"] = np.where(kind == 2, "bad", [f"s{n}" for n in random.integers(40, size=900)])
    frame["note"] = [
        " ".join(random.choice(words, 8)) + " urgent wire" * (k == 3) for k in kind.tolist()
    ]
    frame["born"] = pd.Timestamp("1980-01-01") + pd.to_timedelta(
        random.integers(9000, size=900), "D"
    )
    run = harness.evaluate(frame, strategies=[Plain], jobs=1, quiet=True, folds=2, shuffle=True)
    found = harness.load_model(run.export()).predict(frame, reasons=1).reason_1
    assert [found[kind == k].mode().item() for k in (1, 2, 3)] == ["a", "店", "note"]
