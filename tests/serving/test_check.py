"""`check`: saved models on newly labelled rows."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from helpers import HISTORY, LOG, ROOT, make_frame
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

import harness
from harness import UsageError
from harness.options import Options
from harness.serving.check import check_models

pytestmark = pytest.mark.xdist_group("check")
RUN = {"jobs": 1, "quiet": True, "no_cache": True}


def month(seed, rows=2000):
    frame = make_frame(rows, rows // 20, seed, signal=2)
    return frame.assign(shop=np.random.default_rng(seed).choice(["SECRET-1", "SECRET-2"], rows))


class Weak(harness.Strategy):
    columns = ("b",)
    model = LogisticRegression()


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("check"), ["baseline-lr", "weighted-lr"]
    run = harness.evaluate(month(0, 4000), strategies=[*names, Weak], **RUN)
    return {name: run.export(name, folder / f"{name}.model.zip") for name in (*names, "weak")}


@pytest.fixture
def model(paths):
    return harness.load_model(paths["baseline-lr"])


def test_a_sound_model_passes_with_the_figures_of_a_plain_script(model):
    rows = month(1)
    report, found, y = model.check(rows), model.predict(rows), rows.Class
    assert report.ok
    assert report.table.delivered.to_dict() == pytest.approx({
        "recall": found.alert[y == 1].mean(),
        "precision": y[found.alert == 1].mean(),
        "false_positive_rate": found.alert[y == 0].mean(),
        "alert_rate": found.alert.mean(),
    })  # fmt: skip
    assert report.table.promised.recall == model.manifest.expected["recall"]
    [checked] = report.models
    precision = average_precision_score(y, found.score)
    assert checked.metrics["average_precision"].value == pytest.approx(precision)
    assert checked.overall.probability == pytest.approx(found.probability.mean())
    assert max(checked.score_drift, *report.drift) < 0.1


def test_lost_recall_and_more_false_positives_each_fail(model):
    rows = month(2)
    missed = rows.assign(a=rows.a.mask((rows.Class == 1) & (rows.index % 2 == 0), -2))
    assert model.check(missed).table.query("broken").index.tolist() == ["recall"]
    report = model.check(rows.assign(a=rows.a + 1))
    assert report.table.query("broken").index.tolist() == ["false_positive_rate"]
    edges = np.quantile(month(0, 4000).a, np.arange(1, 10) / 10)
    shares = np.bincount(np.digitize(rows.a + 1, edges)) / len(rows)
    assert report.drift.a == pytest.approx(np.sum((shares - 0.1) * np.log(shares / 0.1)), rel=0.02)
    assert report.drift.index[0] == "a"


def test_an_empty_column_is_reported_and_not_refused(model):
    report = model.check(month(3).assign(shop=None))
    assert report.drift.shop > 1
    assert "'shop' has gone empty" in report.text()


def test_training_rows_are_refused_even_as_a_part_of_a_file(model):
    pd.concat([month(4), month(0, 4000)[:300]]).to_csv("mixed.csv", index=False)
    with pytest.raises(UsageError, match=r"trained on about 1\d% of these rows"):
        model.check("mixed.csv")


def test_rows_that_repeat_by_nature_are_not_taken_for_training_rows():
    def coarse(seed):
        return make_frame(2000, 200, seed).round()

    run = harness.evaluate(coarse(0), strategies="baseline-lr", **RUN)
    assert harness.load_model(run.export()).check(coarse(1)).rows == 2000


def test_unlabelled_rows_are_left_out_and_one_class_is_refused(model):
    rows = month(5)
    assert model.check(rows.assign(Class=rows.Class.mask(rows.index < 500))).rows == 1500
    with pytest.raises(UsageError, match="both positives and negatives"):
        model.check(rows.assign(Class=0))
    with pytest.raises(UsageError, match="missing column"):
        model.check(rows.drop(columns="Class"))


def test_weights_give_the_populations_figures(model):
    rows = month(6).assign(w=lambda frame: 1 + 2 * (frame.c > 0))
    weighted = model.check(rows, weight="w").table.delivered
    repeated = model.check(rows.loc[rows.index.repeat(rows.w)]).table.delivered
    pd.testing.assert_series_equal(weighted, repeated)


def test_the_first_model_is_kept_unless_another_is_clearly_better(paths, project):
    month(1).to_csv("may.csv", index=False)

    def verdict(*names):
        return project.cli("check", *(paths[name] for name in names), "--data", "may.csv", "-q")

    assert "Switch to baseline-lr" in verdict("weak", "baseline-lr")
    assert "Keep weighted-lr: its difference from baseline-lr is undecided" in verdict(
        "weighted-lr", "baseline-lr", "weak"
    )


def test_a_better_model_that_fails_does_not_replace_one_that_passes(paths):
    models = [harness.load_model(paths[name]) for name in ("weak", "baseline-lr")]
    rows = month(1)
    report = check_models(models, rows.assign(a=rows.a + 1), None, Options())
    assert [bool(each) for each in report.failures.values()] == [False, True]
    assert report.verdict[0].startswith("Keep weak: baseline-lr ranks the rows better")


def test_the_command_writes_a_page_and_a_junit_report_and_gates(paths, project):
    month(1).to_csv("may.csv", index=False)
    words = "check", paths["baseline-lr"], "--data", "may.csv", "--junitxml", "j.xml"
    output = project.cli(*words, "--require", "recall>=0.99", code=1)
    assert "not >= 0.99" in output
    assert "not >= 0.99" in ElementTree.parse("j.xml").find(".//failure").text
    page = Path("leaderboard/may/check.html").read_text("utf-8")
    assert "False positive rate" in page
    assert "may/check.html" in Path("leaderboard/index.html").read_text("utf-8")
    for private in (b"SECRET", str(paths["weak"].parent).encode(), str(project.path).encode()):
        assert not any(private in content for content in project.site().values())
    assert "one --data file" in project.cli("check", paths["weak"], code=4)


def test_a_log_is_checked_on_its_later_rows_whose_labels_are_in():
    old, new = LOG[LOG.time < "2025-03-01"], LOG[LOG.time >= "2025-03-01"]
    run = harness.evaluate(old, strategies="baseline-lr", folds=3, **HISTORY, **RUN)
    model = harness.load_model(run.export())
    report, mature = model.check(new, old), new[new.time <= new.time.max() - pd.Timedelta("7D")]
    assert report.rows == len(mature)
    alerts = model.predict(mature, LOG).alert  # as if labels had come in during the month
    assert report.table.delivered.recall == pytest.approx(alerts[mature.fraud == 1].mean())
    assert model.check(new, old, gap=0).rows == len(new)
    assert max(report.drift[["card.count_30d", "card.known_30d"]]) < 0.1  # as windows fill
    with pytest.raises(UsageError, match="in the time that baseline-lr was trained on"):
        model.check(LOG[LOG.time >= "2025-02-27"], old)


def test_epoch_seconds_are_checked_as_dates_are():
    def rows(seed, start):
        frame = make_frame(1500, 150, seed, signal=2)
        return frame.assign(at=pd.date_range(start, periods=1500, freq="30min", unit="s"))

    def in_seconds(frame):
        return frame.assign(at=frame["at"].astype("int64"))

    old, new, tables = rows(0, "2025-01-01"), rows(1, "2025-03-01"), []
    for written in (pd.DataFrame, in_seconds):
        options = {"time": "at", "gap": 0, "drop": "at", "folds": 2}
        run = harness.evaluate(written(old), strategies="baseline-lr", **options, **RUN)
        model = harness.load_model(run.export())
        tables.append(model.check(written(new)).table.drop(columns="promised"))
    pd.testing.assert_frame_equal(*tables)
    with pytest.raises(UsageError, match="in the time that baseline-lr was trained on"):
        model.check(in_seconds(rows(1, "2025-01-20")))


def test_a_model_of_an_earlier_release_is_checked_as_far_as_it_can_be():
    folder = ROOT / "tests" / "formats" / "models-2"
    model, rows = harness.load_model(folder / "smote-lr.zip"), pd.read_csv(folder / "rows.csv")
    labels = [model.manifest.positive, model.manifest.negatives[0]]
    report = model.check(rows.assign(**{model.manifest.target: np.resize(labels, len(rows))}))
    assert report.table.promised.recall == model.manifest.expected["recall"]
    assert "older format" in report.write_site().read_text("utf-8")
