"""A new metric takes one entry in the table, and one field for an option of its own."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import helpers
import numpy as np
import pytest
from helpers import make_frame
from sklearn.metrics import fbeta_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB

from harness import Strategy, UsageError, evaluate
from harness.formats.results import read_results
from harness.options import ScoreOptions
from harness.score.gates import Gates
from harness.score.metrics import METRICS, Metric


def test_a_function_of_scores_ranks_with_a_jackknife_interval(monkeypatch):
    monkeypatch.setitem(METRICS, "auc", Metric("auc", "AUC", of_scores=roc_auc_score))
    good, poor = helpers.results_of(helpers.made_up(), rank_by="auc").passed
    assert good.metrics["auc"] == pytest.approx(good.metrics["roc_auc"])
    assert poor.intervals["auc"] == pytest.approx(poor.intervals["roc_auc"], abs=0.02)
    assert poor.vs_leader.distinct


def test_an_option_of_a_new_metric_is_recorded_and_compared(monkeypatch):
    @dataclass(frozen=True, kw_only=True)
    class WithBeta(helpers.Options):
        beta: float = field(default=1.0, metadata={"group": "reporting", "parse": float})

    def f_beta(c, beta):
        return (1 + beta**2) * c.tp / ((1 + beta**2) * c.tp + beta**2 * c.fn + c.fp)

    known = ScoreOptions.__dataclass_fields__ | {"beta": WithBeta.__dataclass_fields__["beta"]}
    monkeypatch.setattr(ScoreOptions, "__dataclass_fields__", known)
    monkeypatch.setattr(helpers, "Options", WithBeta)
    monkeypatch.setitem(METRICS, "fb", Metric("fb", "F-beta", f_beta, options=("beta",)))
    oof = helpers.made_up()
    results = helpers.results_of(oof, rank_by="fb", beta=2)
    labels = np.concatenate([fold.labels for fold in oof.strategies[0].folds])
    value, (low, high) = results.passed[0].metrics["fb"], results.passed[0].intervals["fb"]
    assert low < value < high
    assert value == pytest.approx(fbeta_score(oof.y, labels, beta=2))
    assert "--beta 2.0" in results.run.command
    Path("old.json").write_text(results.to_text())
    assert read_results(Path("old.json")).run.option("beta") == 2
    Gates(WithBeta(compare="old.json", rank_by="fb", beta=2), {"good"}, "data", "folds")
    with pytest.raises(UsageError, match="no fb under these options"):
        Gates(WithBeta(compare="old.json", rank_by="fb", beta=3), {"good"}, "data", "folds")


@pytest.mark.pitfall(103)
def test_two_lambdas_and_a_partial_each_count_as_a_metric():
    class Bayes(Strategy):
        model = GaussianNB()

    def constant(y, scores, value):
        return value

    given = [lambda y, scores: 1.0, lambda y, scores: 2.0, partial(constant, value=3.0)]
    ranking = evaluate(make_frame(), strategies=Bayes, metric=given, jobs=1).ranking
    assert ranking[["lambda", "lambda_2", "constant"]].to_numpy().tolist() == [[1, 2, 3]]
