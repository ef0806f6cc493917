"""What a worker does with a task, run in this process."""

import numpy as np
import pytest
from helpers import make_frame
from sklearn.linear_model import LogisticRegression

import harness
from harness.description import Failure
from harness.run import tasks
from harness.run.precompute import ComputeArray
from harness.run.state import WorkerState
from harness.steps.training import FitParams, FoldTrainer, ReusePolicy


@pytest.mark.parametrize("copies", [1, 2, 9])
def test_stacked_permutations_score_as_each_does_alone(copies, monkeypatch):
    class Mine(harness.Strategy):
        columns, model = ["a", "c", "shop", "flag"], LogisticRegression()

    frame = make_frame().assign(shop=[*"wxyz"] * 100, flag=[True, False, None, True] * 100)
    data = harness.load(frame.sample(frac=1, random_state=0), shuffle=True)
    train, test = np.split(np.arange(400), [300])
    trainer = FoldTrainer(data.X, train, data.y[train], test, 0)
    fitted, X = trainer.fit(Mine().pipeline(), FitParams(), ReusePolicy()), data.X.iloc[test]
    order = np.random.default_rng(0).permutation(100)
    frames = [X, *(X.assign(**{name: X[name].array[order]}) for name in X)]
    monkeypatch.setattr(tasks, "STACKED_CELLS", copies * X.size)
    np.testing.assert_allclose(
        tasks._permuted_scores(fitted, X, 0),
        [fitted.pipeline.decision_function(each) for each in frames],
        atol=1e-12,
    )


def test_a_trial_that_raises_is_a_failure_and_spares_the_worker():
    reply = ComputeArray(function=np.ones, arguments=(-1,)).execute(WorkerState())
    assert isinstance(reply.value, Failure)
    assert "negative dimensions" in reply.value.full_text
    assert not reply.needs_restart
