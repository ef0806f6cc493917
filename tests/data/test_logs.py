"""Logs: the split that suits them, features from the past alone, spans and the holdout."""

import numpy as np
import pandas as pd
import pytest
from helpers import HISTORY, LOG, by_name, folds_of, make_frame, shared
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import harness
from benchmarks.splits import false_alarms
from harness import Strategy, UsageError
from harness.data.history import LogFeatures


class Linear(Strategy):
    model = LogisticRegression(max_iter=1000)


def small_log(seed):
    """Unordered rows with equal times, and gaps in every column that may have them."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({
        "t": random.integers(25, size=50).astype(float),
        "e": pd.Categorical(random.choice(["a", "b", "c", None], 50)),
        "x": random.choice([0.1, 2.5, 7, 1e3, np.nan], 50),
    })  # fmt: skip
    return frame, random.choice([0, 0, 1, np.nan], 50)


def obvious(frame, labels, gap, windows):
    log, rows = [*frame.assign(y=labels).itertuples()], []
    for row in log:
        own = [r for r in log if r is row or (r.e == row.e and pd.notna(r.e))]
        known = [r for r in own if r.t <= row.t - gap and r.t < row.t and pd.notna(r.y)]
        features = {}
        for name, length in windows.items():
            recent = [r.x for r in own if row.t - length < r.t <= row.t]
            amounts = [x for x in recent if pd.notna(x)]
            told = [r.y for r in known if r.t > row.t - gap - length]
            features[f"count_{name}"] = len(recent)
            features[f"mean_{name}"] = np.mean(amounts or [np.nan])
            features[f"known_{name}"], features[f"risk_{name}"] = len(told), np.mean(told or [0])
        features["ratio"] = row.x / features[f"mean_{max(windows, key=windows.get)}"]
        for name, label in ("since_positive", 1), ("since_negative", 0):
            features[name] = row.t - max((r.t for r in known if r.y == label), default=np.nan)
        rows.append(features | {"streak": features["since_negative"] - features["since_positive"]})
    return pd.DataFrame(rows, dtype=float).add_prefix("e.")


@settings(max_examples=10)
@given(seed=st.integers(0, 10_000), gap=st.sampled_from([0, 1, 4]))
def test_history_features_equal_an_obvious_implementation(seed, gap):
    (frame, labels), windows = small_log(seed), {"9": 9, "1": 1}
    log, first = LogFeatures("t", False, ("e",), "x", windows, gap), len(frame) // 2
    ours = log.derive(frame, labels)
    assert log.derive(frame, labels, first).equals(ours.iloc[first:])
    pd.testing.assert_frame_equal(ours, obvious(frame, labels, gap, windows))


@settings(max_examples=60)
@given(seed=st.integers(0, 10_000), gap=st.sampled_from([0, 1, 4]), now=st.integers(3, 22))
def test_no_later_row_and_no_label_inside_the_delay_changes_a_feature(seed, gap, now):
    (frame, labels), (other, other_labels) = small_log(seed), small_log(seed + 1)
    log = LogFeatures("t", False, ("e",), "x", {"3": 3, "20": 20}, gap)
    changed = frame.mask(frame.t > now, other.assign(t=other.t + now + 1), axis=0)
    young = (frame.t > now - gap) | (frame.t >= now)
    after = log.derive(changed, np.where(young, other_labels, labels))
    before = log.derive(frame, labels)
    pd.testing.assert_frame_equal(after[frame.t <= now], before[frame.t <= now], check_exact=True)


def test_a_pair_of_entities_equals_a_column_that_joins_them():
    log = LOG[:3000].assign(terminal=LOG.terminal.mask(LOG.index % 7 == 0))
    paired = harness.load(log, **HISTORY | {"entity": "card,card+terminal"}).X
    joined = log.drop(columns="terminal").assign(**{"card+terminal": log.terminal + log.card})
    expected = harness.load(joined, **HISTORY | {"entity": ["card", "card+terminal"]}).X
    pd.testing.assert_frame_equal(paired, expected)
    assert paired["card+terminal.count_30d"].max() > 1


@pytest.mark.pitfall(109)
def test_a_refund_that_cancels_the_purchases_has_a_sane_ratio():
    refund = LOG[:3].assign(card="new", amount=[10.1, 20.2, -30.3])
    X = harness.load(pd.concat([refund, LOG[3:3000]]), **HISTORY).X
    assert X["card.ratio"][:3].tolist() == pytest.approx([1, 20.2 / 15.15, -1.5])


def test_load_gives_the_same_features_in_any_order_and_zone():
    X = harness.load(LOG, **HISTORY).X
    assert list(X)[:5] == ["amount", "time.hour", "time.weekday", "card.count_1d", "card.mean_1d"]
    assert X.shape[1] == 3 + 2 * 16
    mixed = LOG.sample(frac=1, random_state=0)
    zoned = mixed.assign(time=mixed.time.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
    pd.testing.assert_frame_equal(
        harness.load(zoned, **HISTORY).X.set_axis(mixed.index).sort_index(), X
    )
    pending = LOG.assign(fraud=LOG.fraud.mask(LOG.index % 5 == 0))
    counts = harness.load(pending, **HISTORY).X["card.count_30d"]
    assert counts.tolist() == X["card.count_30d"][LOG.index % 5 > 0].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"entity": "card", "time": "time"}, "needs --gap"),
        ({"entity": "card"}, "needs --time"),
        ({**HISTORY, "windows": "7"}, "such as 7d"),
        ({"time": "time", "skip_known": True}, "needs --account"),
        ({"time": "time", "shuffle": True}, "different folds"),
        ({"holdout": "absent.csv"}, "absent.csv: There is no such file"),
    ],
)
def test_log_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        harness.load(LOG[::40], **options)


def test_a_log_is_split_by_time_and_is_offered_history_features():
    runs = [
        harness.evaluate(LOG, strategies=Linear, jobs=1, **options)
        for options in ({}, {"shuffle": True}, HISTORY)
    ]
    assert [run.results["run"]["split"] for run in runs] == ["time", "stratified", "time"]
    assert "shuffled folds would claim" in runs[0].results["run"]["split_reason"]
    assert all(LOG.time[a].max() < LOG.time[b].min() for a, b in runs[0].folds)
    [hint] = [note.text for note in runs[0].data.notes if note.check == "history"]
    assert hint.endswith("--time time --entity card --entity terminal --amount amount --gap 7d")
    honest, shuffled, informed = (run.ranking.average_precision.item() for run in runs)
    assert honest < min(shuffled, informed) - 0.1
    assert runs[0].scores.time.tolist() == LOG.time[runs[0].scores.row].tolist()
    with pytest.raises(UsageError, match="drop --repeats"):  # the trial fits are in the cache
        harness.evaluate(LOG, strategies=Linear, jobs=1, repeats=2)


def test_rows_that_share_an_accounts_label_stay_together():
    random = np.random.default_rng(0)
    accounts = pd.DataFrame({"home": random.normal(size=300), "label": random.random(300) < 0.15})
    frame = accounts.rename_axis("account_id").reset_index().loc[np.repeat(range(300), 8)]
    frame = frame.assign(amount=random.normal(size=2400)).reset_index(drop=True)
    for options in ({}, {"drop": "account_id"}):
        data = harness.load(frame, **options)
        assert (data.split, list(data.X)) == ("group", ["home", "amount"])
    ids = frame.account_id
    assert not any(set(ids[fold.train]) & set(ids[fold.test]) for fold in folds_of(frame))


def test_independent_rows_keep_stratified_folds():
    """The first of the tables of `python -m benchmarks.splits --false-alarms`."""
    assert false_alarms(8) == 0


def test_spans_run_from_midnight_and_known_accounts_are_skipped():
    options = {"time": "time", "gap": "7d", "test_span": "7d", "train_span": "14d", "folds": 3}
    day = (LOG.time - pd.Timestamp("2025-01-01")).dt.days
    skipping = folds_of(LOG, **options, account="card", skip_known=True)
    for start, fold, fewer in zip((69, 76, 83), folds_of(LOG, **options), skipping, strict=True):
        assert fold.test.tolist() == LOG.index[day.between(start, start + 6)].tolist()
        assert fold.train.tolist() == LOG.index[day.between(start - 21, start - 8)].tolist()
        first = day[(LOG.fraud == 1) & (day >= start - 21)].groupby(LOG.card).min()
        known = LOG.card.map(first) <= day - 8
        assert fewer.test.tolist() == [row for row in fold.test if not known[row]]
        assert len(fewer.test) < len(fold.test)


def test_the_users_own_folds():
    frame = make_frame().assign(part=np.resize([0, 1, 2, -1], 400), card=np.arange(400) // 5)
    folds = folds_of(frame, fold_column="part")
    assert [fold.test.tolist() for fold in folds] == [list(range(n, 400, 4)) for n in range(3)]
    frame = frame.drop(columns="part")
    run = harness.evaluate(frame, strategies=Linear, cv=GroupKFold(4), group="card", jobs=1)
    plain = make_pipeline(StandardScaler(), Linear.model)
    scores = cross_val_score(
        plain,
        frame.iloc[:, :3],
        frame.Class,
        groups=frame.card,
        cv=GroupKFold(4),
        scoring="roc_auc",
    )
    assert (run.results["run"]["split"], run.ranking.roc_auc.item()) == (
        "given",
        pytest.approx(scores.mean()),
    )
    unlabelled = frame.assign(Class=frame.Class.mask(frame.index < 10))
    [fold] = folds_of(unlabelled, cv=iter([(range(300), range(300, 400))]))
    assert fold.test.tolist() == list(range(290, 390))
    with pytest.raises(UsageError, match="trains on 100 of its own test rows"):
        folds_of(frame, cv=[(range(300), range(200, 400))])


def test_a_holdout_takes_no_part_in_the_ranking_and_a_file_equals_a_span():
    later = LOG.time >= "2025-03-18"
    LOG[later].to_csv("later.csv", index=False, sep=";", decimal=",")
    common = {"strategies": Linear, "jobs": 1, "folds": 2, **HISTORY}
    alone, by_file = (
        harness.evaluate(LOG[~later], holdout=h, **common) for h in (None, "later.csv")
    )
    by_span = harness.evaluate(LOG, holdout="14d", **common)
    whole = harness.load(LOG, **HISTORY)
    train = (LOG.time < LOG.time[later].min() - pd.Timedelta("7D")).to_numpy()
    fitted = Linear().pipeline().fit(whole.X[train], whole.y[train])
    expected = average_precision_score(whole.y[later], fitted.decision_function(whole.X[later]))
    for run in (by_file, by_span):
        assert run.ranking.drop(columns="seconds_per_fold").equals(
            alone.ranking.drop(columns="seconds_per_fold")
        )
        [row] = run.results["holdout"]["strategies"]
        assert row["metrics"]["average_precision"] == pytest.approx(expected)


def test_a_share_is_held_out_by_whole_groups():
    data = harness.load(
        make_frame(1000, 100).assign(card=np.arange(1000) // 4), group="card", holdout=0.2
    )
    assert not set(data.column("card")) & set(data.holdout.column("card"))
    assert (len(data.holdout.y), data.holdout.y.sum()) == (
        pytest.approx(200, abs=16),
        pytest.approx(20, abs=1),
    )


def test_a_search_finds_inner_folds_despite_the_label_delay():
    class Tuned(Linear):
        grid = {"C": [0.01, 1]}

    options = {
        "strategies": Tuned,
        "jobs": 1,
        "time": "time",
        "gap": "7d",
        "test_span": "7d",
        "folds": 2,
    }
    for span, warned in (("10d", 0), ("6d", 1)):
        [row] = harness.evaluate(LOG, train_span=span, **options).results["strategies"]
        assert row["status"] == "passed"
        assert sum("too short for --gap" in text for text in row["warnings"]) == warned


def test_the_handbooks_protocol():
    def flags(X):
        return np.column_stack([X.iloc[:, 0] >= 5, X.iloc[:, 1] <= 6])

    class Book(Strategy):
        columns = ["TX_*", "CUSTOMER_ID.[cm]*", "TERMINAL_ID.known_*", "TERMINAL_ID.risk_*"]
        prepare = make_pipeline(
            ColumnTransformer(
                [
                    (
                        "flags",
                        FunctionTransformer(flags),
                        ["TX_DATETIME.weekday", "TX_DATETIME.hour"],
                    )
                ],
                remainder="passthrough",
            ),
            StandardScaler(),
        )
        model = LogisticRegression()

    # The first fold's features reach back 79 days: 28 to test, 7 to train, two delays and a window.
    log = pd.read_parquet(shared("handbook.parquet"))
    log = log[log.TX_DATETIME.max() - pd.Timedelta("80D") < log.TX_DATETIME]
    run = harness.evaluate(
        log, strategies=[Book, "log-blend"], target="TX_FRAUD",
        time="TX_DATETIME", gap="7d", train_span="7d", test_span="7d", folds=4, amount="TX_AMOUNT",
        entity=["CUSTOMER_ID", "TERMINAL_ID"], account="CUSTOMER_ID", skip_known=True,
    )  # fmt: skip
    assert [(len(rows), run.data.y[rows].sum()) for rows in run.folds[0]] == [
        (67_240, 598),
        (58_264, 385),
    ]
    metrics = by_name(run.results)["book"]["metrics"]
    found = [metrics[name] for name in ("roc_auc", "average_precision", "account_precision")]
    assert found == pytest.approx([0.868, 0.623, 0.297], abs=0.002)
    assert run.ranking.average_precision["log-blend"] >= 0.70
