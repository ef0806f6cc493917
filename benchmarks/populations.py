"""Real tables to draw samples from, and models quick enough to fit thousands of times."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit
from sklearn.tree import DecisionTreeClassifier

import harness
from harness.arrays import Bools, Floats, Ints
from harness.predictions import Predictions, SplitKind

FOLDS = 5
DELAY = 7  # days until a label is known


@dataclass(frozen=True)
class Sides:
    """One fold of a sample. `fresh` rows are like its test rows, but were not drawn."""

    train: Ints
    test: Ints
    fresh: Ints
    repeat: int = 0


@dataclass(frozen=True)
class Draw:
    X: Floats
    y: Ints
    folds: list[Sides]
    split: SplitKind = "stratified"
    units: Ints | None = None
    days: Ints | None = None


@dataclass(frozen=True)
class Model:
    """Ridge regression, or a tree of some `depth`, on a `share` of the columns.

    It trains on `ratio` negatives for each positive, drawn at random. The columns that it lacks are
    the best ones.
    """

    ratio: int
    share: float = 1.0
    depth: int | None = None

    def fit(
        self, X: Floats, y: Ints, rows: Ints, random: np.random.Generator
    ) -> Callable[[Floats], Predictions]:
        positives, negatives = rows[y[rows] == 1], rows[y[rows] == 0]
        kept = np.r_[positives, random.permutation(negatives)[: self.ratio * len(positives)]]
        width = round(self.share * X.shape[1])
        A, labels = X[kept, :width], y[kept]
        if self.depth:
            tree = DecisionTreeClassifier(max_depth=self.depth, min_samples_leaf=10, random_state=0)
            tree.fit(A, labels)
            return lambda new: _answers(tree.predict_proba(new[:, :width])[:, 1])
        centre = A.mean(axis=0)
        A = A - centre
        weights = np.linalg.solve(A.T @ A + 10 * np.eye(width), A.T @ labels)
        return lambda new: _answers(new[:, :width] @ weights + (labels.mean() - centre @ weights))


def _answers(scores: Floats) -> Predictions:
    return Predictions(scores, scores > 0.3)


MODELS = {
    **{f"ridge-{ratio}": Model(ratio) for ratio in (1, 3, 10)},
    **{f"ridge-{share:.0%}": Model(5, share) for share in (0.98, 0.96, 0.94, 0.8, 0.5)},
    **{f"tree-{depth}": Model(3, depth=depth) for depth in (4, 8)},
}
# They differ only in the negatives that they draw.
EQUALS = {f"equal-{number}": Model(1) for number in range(15)}


def _standardised(frame: pd.DataFrame, y: Ints) -> Floats:
    """The columns, scaled and in rising order of their correlation with the label."""
    X = pd.get_dummies(frame).to_numpy(float)
    X = np.nan_to_num((X - np.nanmean(X, axis=0)) / (np.nanstd(X, axis=0) + 1e-12))
    ordered: Floats = np.ascontiguousarray(X[:, np.argsort(np.abs(y @ X))])
    return ordered


@dataclass(frozen=True)
class Table:
    """Independent rows."""

    X: Floats
    y: Ints

    @classmethod
    def read(cls, path: str, target: str | None = None) -> "Table":
        data = harness.load(path, target=target)
        return cls(_standardised(data.X, data.y), data.y)

    def draw(
        self, random: np.random.Generator, positives: int, negatives: int, repeats: int = 1
    ) -> Draw:
        ones, zeros = (random.permutation(np.flatnonzero(self.y == label)) for label in (1, 0))
        drawn = np.r_[ones[:positives], zeros[:negatives]]
        spare = zeros[negatives:]
        fresh = np.r_[ones[positives:][: len(spare) * positives // negatives], spare]
        folds = []
        for repeat in range(repeats):
            splits = StratifiedKFold(FOLDS, shuffle=True, random_state=repeat).split(
                drawn, self.y[drawn]
            )
            folds += [Sides(drawn[train], drawn[test], fresh, repeat) for train, test in splits]
        return Draw(self.X, self.y, folds)

    def draw_overlapping(self, random: np.random.Generator, positives: int, negatives: int) -> Draw:
        """Folds such as a user may give: each tests a random 30% of the sample."""
        draw = self.draw(random, positives, negatives)
        first = draw.folds[0]
        drawn = np.r_[first.train, first.test]
        splitter = StratifiedShuffleSplit(FOLDS, test_size=0.3, random_state=0)
        splits = splitter.split(drawn, self.y[drawn])
        folds = [Sides(drawn[a], drawn[b], first.fresh, n) for n, (a, b) in enumerate(splits)]
        return replace(draw, folds=folds, split="given")


@dataclass(frozen=True)
class Log:
    """Sixty days of card transactions. A terminal that is taken over gives weeks of fraud."""

    X: Floats
    y: Ints
    terminals: Ints
    days: Ints

    @classmethod
    def read(cls, path: str) -> "Log":
        log = pd.read_parquet(path)
        days = (log.TX_DATETIME - log.TX_DATETIME.min().normalize()).dt.days.to_numpy()
        terminals, y = pd.factorize(log.TERMINAL_ID)[0], log.TX_FRAUD.to_numpy(int)
        shape = terminals.max() + 1, days.max() + 1
        cells = np.ravel_multi_index((terminals, days), shape)
        totals = np.array(
            [np.bincount(cells, w, math.prod(shape)).reshape(shape) for w in (None, y)]
        )
        totals, used = totals.cumsum(axis=2), days > days.max() - 60
        amount = log.TX_AMOUNT
        usual = amount.groupby(log.CUSTOMER_ID).transform("median")
        frame = pd.DataFrame({"amount": amount, "ratio": amount / usual, "large": amount > 220})[
            used
        ]
        terminals, days, y = terminals[used], days[used], y[used]
        for window in (1, 3, 7, 14, 30):
            ends = (totals[:, terminals, days - DELAY - back] for back in (0, window))
            rows, frauds = np.subtract(*ends)
            frame[f"known {window}"], frame[f"risk {window}"] = rows, frauds / rows.clip(1)
        return cls(_standardised(frame, y), y, terminals, days - days.min())

    def _terminals(self, random: np.random.Generator) -> tuple[Ints, Bools, Bools]:
        """Each row's terminal in a random order, the rows drawn, and three times as many others."""
        place = random.permutation(self.terminals.max() + 1)[self.terminals]
        share = place / place.max()
        return place, share < 0.1, share > 0.7

    def draw_groups(self, random: np.random.Generator) -> Draw:
        place, drawn, fresh = self._terminals(random)
        others, home = np.flatnonzero(fresh), place % FOLDS
        folds = [
            Sides(np.flatnonzero(drawn & (home != n)), np.flatnonzero(drawn & (home == n)), others)
            for n in range(FOLDS)
        ]
        return Draw(self.X, self.y, folds, "group", self.terminals)

    def draw_time(self, random: np.random.Generator) -> Draw:
        """The harness is not told of the terminals."""
        _, drawn, fresh = self._terminals(random)
        period = self.days // 10
        sides = (
            (drawn & (period < n), drawn & (period == n), fresh & (period == n))
            for n in range(1, FOLDS + 1)
        )
        folds = [
            Sides(np.flatnonzero(a), np.flatnonzero(b), np.flatnonzero(c)) for a, b, c in sides
        ]
        return Draw(self.X, self.y, folds, "time", days=self.days)
