"""Rough seconds and bytes for one fit, scaled from the card data, to order the work and to warn."""

from dataclasses import dataclass

from harness.plugins.spec import Workload

CARD_FOLD = 455_000  # rows after SMOTE
CARD_TEST = 57_000
CARD_WIDTH = 30
# Seconds on that fold, by class. A subclass costs what its nearest listed base does.
QUADRATIC = {"FastSVC": 9.0, "SVC": 1000.0, "NuSVC": 1000.0}
NEIGHBOURS = {"FastKNN": 4.0, "KNeighborsClassifier": 60.0}
LINEAR = {"LinearClassifierMixin": 1.0, "KerasMLP": 3.0, "FastTree": 2.0, "BaseDecisionTree": 8.0}
OTHER = 12.0
# What a model adds in memory, as a share of its training rows.
FRUGAL = {"LinearClassifierMixin": 0.2, "HistGradientBoostingClassifier": 0.5}
OTHER_SHARE = 1.5


@dataclass(frozen=True)
class FoldSize:
    """A fold's training `rows` and `positives`, its `test` rows, and the columns."""

    rows: int
    positives: int
    test: int
    width: int

    def sampled(self, work: Workload) -> int:
        """The rows that reach the model."""
        negatives = self.rows - self.positives
        return {"up": 2 * negatives, "down": 2 * self.positives, None: self.rows}[work.resizes]


def _family(bases: tuple[str, ...]) -> str:
    return next((name for name in bases if name in QUADRATIC | NEIGHBOURS | LINEAR), "")


def grows_fast(work: Workload) -> bool:
    """Whether the time grows with the square of the rows."""
    return any(_family(bases) in QUADRATIC | NEIGHBOURS for bases in work.models)


def seconds(work: Workload, size: FoldSize) -> float:
    """One core's time."""
    share, total = size.sampled(work) / CARD_FOLD, 0.0
    for family in map(_family, work.models):
        if family in QUADRATIC:
            total += QUADRATIC[family] * share**2
        elif family in NEIGHBOURS:
            total += NEIGHBOURS[family] * share * size.test / CARD_TEST
        else:
            total += LINEAR.get(family, OTHER) * share
    preparing = (0.2 if work.picks_blindly else 0.5) * size.rows / CARD_FOLD
    total = total * (1 + work.choices) + preparing * (4 if work.choices else 1)
    return total * (size.width + CARD_WIDTH) / (2 * CARD_WIDTH)


def memory(work: Workload, size: FoldSize) -> int:
    """The peak of the prepared fold, its resampled copy and the model."""
    shares = (next((FRUGAL[n] for n in bases if n in FRUGAL), OTHER_SHARE) for bases in work.models)
    sampled = size.sampled(work)
    rows = size.rows + size.test + sampled * (bool(work.resizes) + max(shares, default=OTHER_SHARE))
    return int(8 * size.width * rows)
