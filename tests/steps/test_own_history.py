"""A strategy's own history features use only the past, and reach every part of a run."""

import numpy as np
import pandas as pd
import pytest
from helpers import HISTORY, by_name, make_frame
from sklearn.linear_model import LogisticRegression

import harness
from harness import Strategy
from harness.data.simulate import simulated_log
from harness.errors import StrategyError
from harness.steps.history import HistoryFeatures

LOG = simulated_log(3000).sample(frac=1, random_state=0, ignore_index=True)
IN_ORDER = LOG.sort_values("time", kind="stable")


@pytest.fixture(scope="module")
def data():
    return harness.load(LOG, **HISTORY)


def share_of_most(log):
    return pd.DataFrame({"share": log.amount / log.groupby("card").amount.cummax()})


AHEAD = {
    "card_mean": lambda log: log.groupby("card").amount.transform("mean"),
    "card_max": lambda log: log.groupby("card").amount.transform("max"),
    "of_max": lambda log: log.amount / log.amount.max(),
    "next": lambda log: log.amount.shift(-1),
    "next_terminal": lambda log: log.groupby("card").terminal.shift(-1),
    "that_day": lambda log: log.groupby(["card", log.time.dt.date]).amount.transform("sum"),
    "next_hour": lambda log: log.groupby("terminal").time.diff(-1) > pd.Timedelta("-1h"),
    "cards": lambda log: len(log.card.cat.categories),
}


@pytest.mark.parametrize("name", AHEAD)
def test_a_feature_that_looks_ahead_fails_by_its_name_alone(data, name):
    history = HistoryFeatures(lambda log: share_of_most(log).assign(**{name: AHEAD[name](log)}))
    with pytest.raises(StrategyError, match=f"Look-ahead in `history_features`: '{name}' changed"):
        history.extend(data)


def test_features_of_any_type_and_order_meet_their_rows(data):
    def features(log):
        cards = log.groupby("card")
        return pd.DataFrame({
            "spread": cards.amount.expanding().std().droplevel(0),
            "wait": cards.time.diff(),
            "last": cards.terminal.shift(),
            "was_large": (log.amount > 50).groupby(log.card).shift(),
        })[::-1]  # fmt: skip

    X, expected = HistoryFeatures(features).extend(data), features(IN_ORDER).sort_index()
    np.testing.assert_allclose(X.spread, expected.spread)
    np.testing.assert_allclose(X.wait, expected.wait.dt.total_seconds())
    np.testing.assert_allclose(X.was_large, expected.was_large.astype(float))
    assert X["last"].astype("str").equals(expected["last"].astype("str"))


def test_code_that_needs_a_late_level_is_not_accused(data):
    late = IN_ORDER.terminal.drop_duplicates().iloc[-1]
    for pick in (slice(None), [late]):
        history = HistoryFeatures(
            lambda log, c=pick: pd.get_dummies(log.terminal).loc[:, c].cumsum()
        )
        assert history.extend(data)[late].max() == (LOG.terminal == late).sum()


def test_the_log_has_the_unlabelled_rows_and_nothing_from_the_labels():
    def features(log):
        assert list(log) == ["time", "card", "terminal", "amount"]
        assert log.time.is_monotonic_increasing
        return log.groupby("card").cumcount().rename("before")

    pending = LOG.index % 5 == 0
    data = harness.load(LOG.assign(fraud=LOG.fraud.mask(pending)), **HISTORY)
    expected = IN_ORDER.groupby("card").cumcount().sort_index()[~pending]
    assert HistoryFeatures(features).extend(data).before.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (lambda log: None, "must return a DataFrame"),
        (lambda log: log.assign(one=1), "has already"),
        (lambda log: pd.DataFrame(np.ones((len(log), 1))), "a name of its own"),
        (lambda log: log.groupby("card").amount.expanding().max(), "droplevel"),
    ],
)
def test_a_result_that_cannot_be_joined_is_explained(data, method, message):
    with pytest.raises(StrategyError, match=message):
        HistoryFeatures(method).extend(data)


def test_a_table_with_no_time_has_no_history():
    with pytest.raises(StrategyError, match="--time"):
        HistoryFeatures(share_of_most).extend(harness.load(make_frame()))


PLUGIN = """
import pandas as pd
from harness import Ensemble

class Plain(Strategy):
    model = LogisticRegression(max_iter=1000)

class Own(Plain):
    def history_features(self, log):
        print(len(log), file=open("calls", "a"))
        return pd.DataFrame({"share": log.amount / log.groupby("card").amount.%s})

class Both(Ensemble):
    members = [Plain, Own]
"""


def test_a_run_computes_them_once_explains_them_and_refits_when_they_change(project):
    project.plugin("own", PLUGIN % "cummax()")
    options = {"strategies": "strategies/own.py", "folds": 2, "jobs": 1, **HISTORY}
    run = harness.evaluate(LOG, explain=True, **options)
    assert run.ok, run.errors
    assert (project.path / "calls").read_text().split().count("3000") == 1
    explained = {name: str(row["importances"]) for name, row in by_name(run.results).items()}
    assert "share" in explained["own"]
    assert "share" in explained["both"]
    assert "share" not in explained["plain"]

    train, test = run.folds[1]
    X = run.data.X.join(share_of_most(IN_ORDER))
    plain = type("Plain", (Strategy,), {"model": LogisticRegression(max_iter=1000)})
    fitted = plain().pipeline().fit(X.iloc[train], run.data.y[train])
    found = run.scores.set_index("row").own[test]
    np.testing.assert_allclose(found, fitted.decision_function(X.iloc[test]), atol=1e-6)

    project.plugin("own", PLUGIN % 'transform("max")')
    assert "'share' changed" in harness.evaluate(LOG, **options).ranking.error["own"]
