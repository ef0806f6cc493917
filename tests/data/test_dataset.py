import hashlib
import shlex
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest
from helpers import make_frame
from imblearn.over_sampling import SMOTE, RandomOverSampler

import harness
from harness.read import sources


def notes(dataset):
    return {note.check: note.text for note in dataset.notes}


@pytest.mark.parametrize(
    ("negative", "positive"),
    [("legit", "fraud"), (1, 2), (2, 1), (-1, 1), ("0", "1"), (False, True), ("None", "Failure")],
)
def test_any_two_labels_give_the_same_data_and_the_rarer_is_positive(negative, positive):
    frame = make_frame()
    dataset = harness.load(frame.assign(Class=[(negative, positive)[y] for y in frame.Class]))
    assert dataset.positive == str(positive)
    assert dataset.digest == harness.load(frame).digest


def test_labels_merge_across_variants_and_unlabelled_rows_are_counted():
    labels = ["no", "No ", '"NO"', "no", "Yes", " yes", None, "?"]
    dataset = harness.load(pd.DataFrame({"a": np.arange(8) / 3, "isFraud": labels}))
    assert dataset.y.tolist() == [0, 0, 0, 0, 1, 1]
    assert "2 row(s) with no label: row 7, 8" in notes(dataset)["unlabelled"]


def test_the_target_is_asked_for_when_it_is_not_obvious():
    frame = make_frame().rename(columns={"Class": "bad"}).assign(sex=np.resize(["f", "m"], 400))
    with pytest.raises(harness.UsageError, match=r"--target.*'bad', 'sex'"):
        harness.load(frame)
    with pytest.raises(harness.UsageError, match="--target"):
        harness.load(frame.rename(columns={"bad": "label", "sex": "y"}))
    with pytest.raises(harness.UsageError, match="Did you mean bad"):
        harness.load(frame, target="bda")
    with pytest.raises(harness.UsageError, match="needs two classes"):
        harness.load(frame.assign(bad=0), target="bad")
    three = frame.assign(bad=np.resize(["a", "b", "c", "c"], 400))
    with pytest.raises(harness.UsageError, match=r"3 labels.*--positive"):
        harness.load(three, target="bad")
    assert harness.load(three, target="BAD", positive="B").y.sum() == 100


def test_identifiers_go_and_unique_features_stay():
    random = np.random.default_rng(0)
    frame = make_frame().assign(
        n=np.arange(400),
        shuffled=random.permutation(400) + 1000,
        account_id=random.integers(1e9, size=400),
        reference=[f"T{n}" for n in range(400)],
        same=3,
        blank=np.nan,
        Time=np.arange(400),
        cents=random.permutation(10**6)[:400],
        unnamed_measure=random.normal(size=400),
        shop_id=np.arange(400) % 5,
    )
    dataset = harness.load(frame)
    assert list(dataset.X) == ["a", "b", "c", "Time", "cents", "unnamed_measure", "shop_id"]
    said = " ".join(note.text for note in dataset.notes)
    for text in (
        "row number: n, shuffled",
        "identifier: account_id, reference",
        "constant: same",
        "empty: blank",
    ):
        assert text in said
    assert list(harness.load(frame, keep="n", drop=["a,b", "Time"]).X)[:3] == ["c", "n", "cents"]


def test_a_stray_word_is_reported_by_line_and_the_column_stays_numeric():
    frame = make_frame().astype({"a": object}).assign(rooms=np.resize(["1", "2", "3", "4+"], 400))
    frame.loc[10, "a"] = "oops"
    frame.to_csv("t.csv", index=False)
    dataset = harness.load("t.csv")
    assert dataset.X.dtypes[["a", "rooms"]].astype(str).tolist() == ["float64", "category"]
    assert (
        "'a' has 1 unreadable cell(s), taken as missing: line 12" in notes(dataset)["stray-cells"]
    )


def test_checks_name_what_would_mislead():
    frame = make_frame(2000, 100).assign(visits=np.arange(2000) % 7)
    assert notes(harness.load(frame)) == {}
    leaky = frame.assign(
        refunded=frame.Class * (frame.c > 0),
        loss=frame.Class * (5 + frame.c) - frame.b.abs() / 9,
        closed=frame.b.where(frame.Class == 0),
    )
    assert notes(harness.load(leaky))["giveaway"].startswith("refunded, loss, closed may be target")
    assert "5 rows are dup" in notes(harness.load(pd.concat([frame, frame[:5]])))["repeated-rows"]
    assert "few-positives" in notes(harness.load(make_frame(positives=12)))
    X, y = frame.drop(columns="Class").astype(float), frame.Class
    for sampler, sign in ((SMOTE, "fractions in visits"), (RandomOverSampler, "are duplicates")):
        more = sampler(sampling_strategy=0.3, random_state=0).fit_resample(X, y)
        assert "over-sampled" in notes(harness.load(*more))
        assert sign in notes(harness.load(*more, shuffle=True))["over-sampled"]


def test_the_bundled_sample():
    sample = harness.load()
    assert (sample.name, len(sample.y), sample.y.sum()) == ("creditcard-sample", 20_000, 492)
    assert "14 times" in notes(sample)["sample"]
    assert "giveaway" not in notes(sample)
    assert sources.SAMPLE_FILE.stat().st_size < 3e6


def test_the_card_data_is_downloaded_once_and_checked(tmp_path, monkeypatch):
    served = tmp_path / "served"
    served.mkdir()
    make_frame().to_csv(served / "cards.csv", index=False)
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("HARNESS_CREDITCARD_URL", f"http://127.0.0.1:{server.server_port}/cards.csv")
    monkeypatch.setenv("HARNESS_DATA_DIR", str(tmp_path / "kept"))
    try:
        with pytest.raises(harness.UsageError, match="did not match its SHA-256"):
            harness.load("creditcard")
        assert not list((tmp_path / "kept").iterdir())
        digest = hashlib.sha256((served / "cards.csv").read_bytes()).hexdigest()
        monkeypatch.setattr(sources, "CARD_SHA256", digest)
        assert len(harness.load("creditcard").y) == 400
    finally:
        server.shutdown()
        server.server_close()
    assert harness.load("creditcard").name == "creditcard"
    monkeypatch.setenv("HARNESS_DATA_DIR", str(tmp_path / "empty"))
    with pytest.raises(harness.UsageError, match=r"failed.*kaggle\.com.*--data"):
        harness.load("creditcard")


def test_the_option_that_drops_a_leak_can_be_pasted_into_a_shell():
    frame = make_frame()
    frame["refund ($)"] = frame.Class * 5.0
    advice = notes(harness.load(frame))["giveaway"].partition("Leave it out with ")[2]
    assert shlex.split(advice) == ["--drop", "refund ($)"]
