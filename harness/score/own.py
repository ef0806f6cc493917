"""The user's own metrics. Their form is unknown, so blocks of rows are left out in turn."""

from dataclasses import replace

import numpy as np

from harness.errors import UsageError
from harness.score.allowances import FOLDS_ALONE
from harness.score.inference import Estimate
from harness.score.strategy_scores import StrategyScores

BLOCKS = 20


def own_estimate(name: str, trial: StrategyScores) -> Estimate:
    """The folds' mean. Leaving blocks out takes many calls, so it is done only where it counts."""
    design = trial.design
    thorough = name == design.settings.rank_by or len(trial.folds) < 2
    values, influence, used = [], np.zeros(BLOCKS), set()
    for tested in trial.folds:
        truth = tested.fold.truth
        present, blocks = np.unique(tested.fold.cells // 2 % BLOCKS, return_inverse=True)
        # Without a block that holds all of a class, most metrics are undefined.
        if not thorough or min(np.ptp(blocks[truth]), np.ptp(blocks[~truth])) == 0:
            present, blocks = present[:0], np.full(len(truth), -1)
        found = design.oof.own_metrics[name](truth.astype(int), tested.scores, blocks)
        if not np.isfinite(found).all():
            raise UsageError(f"--metric: {name} must give a finite number for every fold.")
        values.append(found[0])
        if count := len(present):
            influence[present] += (np.mean(found[1:]) - found[1:]) * np.sqrt((count - 1) / count)
            used |= set(present.tolist())
    estimate = design.estimate(float(np.mean(values)), np.array(values), influence / len(values))
    freedom = min(design.freedom, max(len(used) - 1, 0))
    return replace(estimate, freedom=freedom, allowance=estimate.allowance if used else FOLDS_ALONE)
