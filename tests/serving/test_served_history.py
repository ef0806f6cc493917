"""The history that `predict` is given: its checks, its index, and a strategy's own features."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import HISTORY, LOG
from sklearn.linear_model import LogisticRegression

import harness
from harness import UsageError
from harness.serving import inputs, snapshot

pytestmark = pytest.mark.xdist_group("served history")

CUT = pd.Timestamp("2025-03-24")
OLD, NEW = LOG[LOG.time < CUT], LOG[LOG.time >= CUT].drop(columns="fraud")
RUN = {"folds": 2, "jobs": 1, "quiet": True, "no_cache": True}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    run = harness.evaluate(OLD, strategies="baseline-lr", **HISTORY, **RUN)
    return run.export(path=tmp_path_factory.mktemp("history") / "m.zip")


@pytest.fixture
def model(path):
    return harness.load_model(path)


def days_before(days):
    return OLD.time < CUT - pd.Timedelta(days=days)


WRONG = {
    r"no row in the 45\.0 days": OLD[days_before(45)],
    "no row between 2025-03-0": OLD[days_before(20) | ~days_before(2)],
    r"starts 5\.0 days before": OLD[~days_before(5)],
    "has no row with a time": OLD[:0],
    "no row with a time in 'time'": OLD.assign(time=pd.NaT),
    "no label in 'fraud'": OLD.assign(fraud=np.nan),
    "no positive in 'fraud'": OLD.assign(fraud=0),
    r"labels are 23\.0 days later": OLD.assign(fraud=OLD.fraud.where(days_before(30))),
    "'amount' has gone empty": OLD.assign(amount=np.nan),
    "no 'card' of any new row": OLD.assign(card=OLD.card.str[1:]),
}


@pytest.mark.pitfall(107)
@pytest.mark.parametrize("cause", WRONG)
def test_a_wrong_history_is_refused_with_the_cause(model, cause):
    for rows in (NEW, NEW[:1]):
        with pytest.raises(UsageError, match=cause):
            model.predict(rows, WRONG[cause])
    assert model.predict(NEW, WRONG[cause], allow_drift=True).attrs["report"]


def test_a_daily_jobs_history_draws_no_remark(model):
    waiting = OLD.assign(fraud=OLD.fraud.where(days_before(7)))
    report = model.predict(NEW, waiting).attrs["report"]
    assert not [text for text in report if "history" in text]


@pytest.mark.pitfall(108)
def test_new_rows_that_the_history_holds_count_once(model):
    rows = pd.concat([NEW, NEW[-1:]], ignore_index=True)  # one payment really was made twice
    expected = model.predict(rows, OLD).score
    for held in (rows, rows[:-1], rows[::2]):
        np.testing.assert_allclose(model.predict(rows, pd.concat([OLD, held])).score, expected)


@pytest.mark.pitfall(112)
def test_new_cards_are_scored(model):
    rows = NEW[:30].assign(card=[f"N{n}" for n in range(30)])
    assert np.isfinite(model.predict(rows, OLD).score).all()


@pytest.mark.pitfall(113)
def test_the_file_holds_no_id_that_the_model_does_not_use(path):
    with zipfile.ZipFile(path) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not [each for each in {*OLD.card, *OLD.terminal} if each.encode() in content]


@pytest.mark.pitfall(109)
def test_a_refund_gets_a_sane_score(model):
    times = CUT + pd.to_timedelta([1, 2, 3], "min")
    rows = pd.DataFrame(
        {"time": times, "card": "N", "terminal": "U", "amount": [5.37, 20.2, -25.57]}
    )
    assert model.predict(rows, OLD).score.abs().max() < 100


def test_ids_match_the_history_however_they_are_spelt(model):
    respelt = NEW.assign(card=NEW.card.str.lower())
    assert model.predict(respelt, OLD).score.equals(model.predict(NEW, OLD).score)


@pytest.mark.parametrize("few", [0, snapshot.FEW_ROWS])
def test_the_history_is_indexed_once_and_again_when_it_changes(model, path, monkeypatch, few):
    built, original = [], inputs.History
    monkeypatch.setattr(inputs, "History", lambda *a: built.append(1) or original(*a))
    monkeypatch.setattr(snapshot, "FEW_ROWS", few)
    history, row = OLD.copy(), NEW[:1]
    own = (history.card == row.card.item()).to_numpy()
    before = model.predict(row, history).score.item()
    model.predict(NEW[1:2], history)
    assert len(built) == 1

    def through_numpy():
        history.amount.array[own] = 3.0

    def label():
        history.loc[own, "fraud"] = 1

    def card():
        history.loc[history.index[-50:], "card"] = row.card.item()

    for change in (through_numpy, label, card):
        change()
        after = model.predict(row, history).score.item()
        assert before != after == harness.load_model(path).predict(row, history).score.item()
        before = after


def test_a_rewritten_history_file_is_read_again(model, monkeypatch):
    monkeypatch.setattr(snapshot, "CLOCK_TICK_NS", 0)
    scores = []
    for history in (OLD, OLD.assign(amount=OLD.amount * 3)):
        history.to_parquet("past.parquet")
        scores.append(model.predict(NEW[:1], "past.parquet").score.item())
        assert scores[-1] == model.predict(NEW[:1], "past.parquet").score.item()
    assert scores[0] != scores[1]


class Own(harness.Strategy):
    model = LogisticRegression(max_iter=1000)

    def history_features(self, log):
        cards = log.groupby("card")
        return pd.DataFrame({
            "share_of_most": log.amount / cards.amount.cummax(),
            "since_last": cards.time.diff(),
            "recent_mean_of_all": log.amount.rolling(50, min_periods=1).mean(),
        })  # fmt: skip


@pytest.mark.parametrize(
    "options", [HISTORY | {"entity": ["card", "card+terminal"]}, {"time": "time", "keep": "card"}]
)
def test_own_features_scored_day_by_day_give_the_scores_of_one_pass(options):
    run = harness.evaluate(OLD, strategies=[Own], **options, **RUN)
    model, data = harness.load_model(run.export()), harness.load(LOG, **options)
    X = data.X.join(Own().history_features(LOG))
    X["since_last"] = X.since_last.dt.total_seconds()
    expected = model.score(X)[0]
    for day in pd.date_range(CUT, periods=4):
        today = NEW[NEW.time.dt.floor("D") == day]
        found = model.predict(today, LOG[LOG.time < day], reasons=20)
        np.testing.assert_allclose(found.score, expected[today.index], atol=1e-9)
    named = model.predict(NEW, LOG, reasons=20).filter(like="reason").stack().dropna()
    assert "share_of_most" in set(named)
    with pytest.raises(UsageError, match="needs the earlier rows"):
        model.predict(today)
