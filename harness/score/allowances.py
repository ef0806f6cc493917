"""How much of the spread between folds to count as the luck of training.

No formula gives it, as the folds share their training rows. These figures are set by the simulation
in benchmarks/intervals.py, and docs/statistics.md has what they achieve.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingVariance:
    """What to add to the variance that the test rows give.

    It is a `share` of the variance of the folds' mean or, if that is more, `excess` times the part
    of it that the rows do not explain. Testing each row r times divides that variance by r to the
    power `repeat_gain`.
    """

    share: float
    excess: float
    repeat_gain: float


OF_SCORES = TrainingVariance(0.3, 4, 0.5)
# Where a threshold falls depends on the training rows much more than the order of scores does.
AT_A_THRESHOLD = TrainingVariance(1, 4, 0)
# Two strategies train on the same rows, so much of their luck cancels in a difference.
PAIRED = TrainingVariance(0.5, 1, 0.5)
# With nothing known of the rows: Nadeau and Bengio's correction, as it is for five folds.
FOLDS_ALONE = TrainingVariance(2.25, 0, 0)
