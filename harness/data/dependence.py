"""Measure what shuffling adds: score the same rows twice, with and without their related rows.

A quick boosted model is trained on a sample. One training set leaves out the test rows' groups, or
has only earlier rows. The other, of the same size, is drawn at random. The sample is drawn here,
and the public functions below, which fit, may run in a worker.
"""

import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from harness.arrays import Bools, Floats, Ints, together
from harness.data.compute import Computation, Compute
from harness.data.schema import MOST_LEVELS, kind_of
from harness.data.times import DAY, as_numbers

SAMPLE_ROWS = 6000
SAMPLE_POSITIVES = 1500
FEWEST_GROUPS = 150  # that a sample draws its positives from, if there are as many
FEWEST_POSITIVES = 20
GROUP_FOLDS = 3
ENCODING_PARTS = 4
MATCHING_BINS = 24
RESAMPLES = 60
# Shuffling inflates the score if it adds this much average precision, this share of its own score,
# or this share of what the other score lacks of 1, by this many standard errors. The last is for
# very rare positives: a sample rich in them scores near 1 either way.
LEAST_DIFFERENCE, LEAST_SHARE, LEAST_SHARE_OF_ERRORS = 0.04, 0.25, 0.5
LEAST_Z = 3.5
EXPLAINED_SHARE = 0.5
TREES, LEAVES, LEAF_ROWS, LEARNING_RATE, COLUMNS_PER_TREE = 25, 48, 3, 0.15, 25

_importing = threading.Lock()


@dataclass(frozen=True)
class ShuffleComparison:
    """Average precision on a sample, under shuffled folds and with related rows held out together.

    Attributes:
        error: The standard error of the difference.
        chance: The average precision of guessing.
    """

    shuffled: float
    blocked: float
    error: float
    chance: float

    @property
    def matters(self) -> bool:
        """Whether shuffling adds enough to matter."""
        shares = LEAST_SHARE * self.shuffled, LEAST_SHARE_OF_ERRORS * (1 - self.blocked)
        return self.shuffled - self.blocked > min(LEAST_DIFFERENCE, *shares)

    @property
    def inflated(self) -> bool:
        """Whether shuffling adds enough to matter, and too much to be chance."""
        return self.matters and self.shuffled - self.blocked >= LEAST_Z * self.error

    @property
    def is_close_call(self) -> bool:
        """Whether another seed could well change `inflated`."""
        return (
            self.matters and abs(self.shuffled - self.blocked - LEAST_Z * self.error) < self.error
        )

    @property
    def skill_kept(self) -> float:
        """The share of the shuffled score above chance that remains. It compares across samples."""
        return max(self.blocked - self.chance, 0) / max(self.shuffled - self.chance, 1e-9)


@dataclass(frozen=True)
class SplitComparer:
    """Runs the comparisons on one table.

    Attributes:
        X: The features that shuffled folds would use.
        rows: The positions of the rows to draw from.
        groups: The user's groups, if any, which even the shuffled folds keep whole.
    """

    X: pd.DataFrame
    y: Ints
    rows: Ints
    groups: Ints | None
    seed: int
    compute: Compute

    def by_group(
        self, codes: Ints, without: Collection[str] = (), as_levels: Collection[str] = ()
    ) -> ShuffleComparison | None:
        """Compare with folds that keep each code's rows together. None if positives are too few.

        Args:
            codes: Each row's group, or -1 if it is alone.
            without: Columns that neither model may use.
            as_levels: Columns of numbers to treat as categories.
        """
        rows = self._sample(self.rows, codes)
        groups = own_codes(codes[rows])
        if len(np.unique(groups[self.y[rows] == 1])) < GROUP_FOLDS:
            return None
        return self._compare(score_by_group, rows, groups, without, as_levels, {})

    def by_time(
        self, name: str, times: Floats, codes: Ints | None, rate_counts: bool
    ) -> ShuffleComparison | None:
        """Compare with training on earlier rows only. None if positives are too few.

        Args:
            name: The time column's name.
            codes: Groups to sample whole, so that a large log's bursts stay in the sample.
            rate_counts: Whether a change in the positive rate counts. If not, every period of the
                sample has one rate, so that a column which only predicts the label shows nothing.
        """
        rows = self.rows[~np.isnan(times[self.rows])]
        if not rate_counts:
            rows = _match_rates(rows, times[rows], self.y[rows], np.random.default_rng(self.seed))
        rows = self._sample(rows, codes)
        elapsed = {name: times[rows]} if name in self.X else {}
        return self._compare(score_by_time, rows, times[rows], (), (), elapsed)

    def features_explain(self, young: Bools) -> bool:
        """Whether the features alone predict that these last rows, not in `rows`, are negative."""
        known = self._sample(self.rows, None)
        new = np.random.default_rng(self.seed).permutation(np.flatnonzero(young))[:SAMPLE_ROWS]
        numbers, levels = _as_arrays(self.X.iloc[np.concatenate([known, new])], (), {})
        rate = float(self.y[self.rows].mean())
        [share] = self.compute(expected_share, numbers, levels, self.y[known], rate)
        return bool(share < EXPLAINED_SHARE)

    def _sample(self, rows: Ints, codes: Ints | None) -> Ints:
        """Whole groups drawn regardless of their labels, in which each class is thinned evenly."""
        random = np.random.default_rng(self.seed)
        share = SAMPLE_POSITIVES / max(self.y[rows].sum(), 1)
        if codes is not None and share < 1 and len(rows) > SAMPLE_ROWS:
            groups = own_codes(codes[rows])
            share = max(share, FEWEST_GROUPS / len(np.unique(groups[self.y[rows] == 1])))
            rows = rows[random.random(groups.max() + 1)[groups] < share]
        if len(rows) > SAMPLE_ROWS:
            positives, negatives = rows[self.y[rows] == 1], rows[self.y[rows] == 0]
            wanted = min(len(positives), max(SAMPLE_POSITIVES, SAMPLE_ROWS - len(negatives)))
            rows = np.concatenate([
                random.choice(positives, wanted, replace=False),
                random.choice(negatives, SAMPLE_ROWS - wanted, replace=False),
            ])  # fmt: skip
        return random.permutation(rows)

    def _compare(
        self, score: Computation, rows: Ints, split_by: Ints | Floats, without: Collection[str],
        as_levels: Collection[str], elapsed: Mapping[str, Floats],
    ) -> ShuffleComparison | None:  # fmt: skip
        y = self.y[rows]
        if min(y.sum(), len(y) - y.sum()) < FEWEST_POSITIVES:
            return None
        sample = self.X.iloc[rows].drop(columns=list(without), errors="ignore")
        numbers, levels = _as_arrays(sample, as_levels, elapsed)
        units = np.arange(len(rows)) if self.groups is None else own_codes(self.groups[rows])
        found = self.compute(score, numbers, levels, y, split_by, units, self.seed)
        # The bootstrap does not see the noise of training, so a close call is repeated.
        if any(each.is_close_call for each in _comparisons(found)):
            seeds = self.seed + 1, self.seed + 2
            more = [self.compute(score, numbers, levels, y, split_by, units, n) for n in seeds]
            found = np.mean([found, *more], axis=0)
        return _deciding(_comparisons(found))


def _comparisons(found: Floats) -> list[ShuffleComparison]:
    return [ShuffleComparison(*map(float, row)) for row in found]


def _deciding(comparisons: list[ShuffleComparison]) -> ShuffleComparison | None:
    """The first comparison that shows inflation, or else the first."""
    # The last has the most rows to go by, so if it shows no gain, the others' is chance.
    if comparisons and comparisons[-1].shuffled <= comparisons[-1].blocked:
        return comparisons[-1]
    return max(comparisons, key=lambda each: each.inflated, default=None)


def own_codes(codes: Ints) -> Ints:
    """Codes from 0, in which each -1 is replaced by a code of its own."""
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


def _match_rates(rows: Ints, times: Floats, y: Ints, random: np.random.Generator) -> Ints:
    """A subset of the rows in which every period has about the same positive rate."""
    if not y.any():
        return rows
    count = int(np.clip(y.sum() // 20, 4, MATCHING_BINS))
    edges = np.quantile(times[y == 1], np.linspace(0, 1, count + 1), method="lower")
    inside = (times >= edges[0]) & (times <= edges[-1])
    bins = np.unique(edges[1:-1]).searchsorted(times, "right")
    positives = np.bincount(bins, y).clip(1)
    odds = (np.bincount(bins[inside], 1 - y[inside], len(positives)) / positives).clip(1e-9)
    wanted = float(np.clip(np.median(odds), 1, max(3, SAMPLE_ROWS / y.sum())))
    kept = np.where(y == 1, (odds / wanted)[bins], (wanted / odds)[bins])
    matched: Ints = rows[inside & (random.random(len(rows)) < kept)]
    return matched


def _as_arrays(
    sample: pd.DataFrame, as_levels: Collection[str], elapsed: Mapping[str, Floats]
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """The sample's numbers and its categories' codes. Dates give what the strategies derive."""
    numbers: list[Floats] = [np.zeros(len(sample))]
    dates: list[Floats] = []
    levels = []
    for name, values in sample.items():
        if kind_of(values) == "category" or name in as_levels:
            levels.append(pd.factorize(values, use_na_sentinel=False)[0])
            # Strategies one-hot encode few levels, and so tell apart those with equal rates.
            numbers += [levels[-1].astype(float)] * bool(levels[-1].max() < MOST_LEVELS)
        elif kind_of(values) == "date":
            seconds = as_numbers(values)
            numbers += [seconds - 1.5e9, seconds % DAY, seconds // DAY % 7]
            numbers += [seconds - other for other in dates[-3:]]
            dates.append(seconds)
        elif kind_of(values) != "text":
            column = elapsed.get(str(name), as_numbers(values))
            numbers.append(column - (np.nanmin(column) if name in elapsed else 0))
    limit = np.finfo(np.float32).max
    return (
        np.column_stack(numbers).clip(-limit, limit).astype(np.float32),
        np.array(levels, np.int32).reshape(len(levels), len(sample)),
    )


def score_by_group(
    numbers: Floats, levels: Ints, y: Ints, groups: Ints, units: Ints, seed: int
) -> Floats:
    """The fields of the `ShuffleComparison` of shuffled folds with grouped ones, as one row."""
    random = np.random.default_rng(seed)
    dealt = [_deal(each, y, GROUP_FOLDS * ENCODING_PARTS, random) for each in (units, groups)]
    shuffled, blocked = together(*(partial(_cross_predict, numbers, levels, y, d) for d in dealt))
    everything, weights = np.ones(len(y), bool), _bootstrap_weights(units, random)
    return np.array([_difference(y, shuffled, everything, blocked, everything, weights)])


def score_by_time(
    numbers: Floats, levels: Ints, y: Ints, times: Floats, units: Ints, seed: int
) -> Floats:
    """The fields of three `ShuffleComparison`s of shuffled folds with folds by time, a row each.

    The later half of the rows is tested in two blocks. The first comparison is on those rows. The
    second takes the shuffled score from all rows, and so sees skill that only the early ones allow.
    The third tests each third of the time on the other two, and so has the most rows to go by.
    There are no rows if the earlier or the later half lacks a class.
    """
    random = np.random.default_rng(seed)
    periods = np.unique(times)
    cuts = np.quantile(times, [0.5, 0.75], method="higher").clip(periods[min(1, len(periods) - 1)])
    later = times >= cuts[0]
    if any(min(y[half].sum(), (1 - y[half]).sum()) < 5 for half in (later, ~later)):
        return np.empty((0, 4))
    halves = _deal(units, y, 2 * ENCODING_PARTS, random)
    everything, weights = np.ones(len(y), bool), _bootstrap_weights(units, random)
    dealt = _deal(units, y, GROUP_FOLDS * ENCODING_PARTS, random)
    parts = np.sort(times).searchsorted(times) * GROUP_FOLDS * ENCODING_PARTS // len(y)
    parts = parts // ENCODING_PARTS + GROUP_FOLDS * (parts % ENCODING_PARTS)
    mixed, thirds, shuffled, blocked = together(
        partial(_cross_predict, numbers, levels, y, dealt),
        partial(_cross_predict, numbers, levels, y, parts),
        partial(_cross_predict, numbers, levels, y, halves, 2),
        partial(_predict_forward, numbers, levels, y, times, np.unique(cuts)),
    )
    return np.array([
        _difference(y, shuffled, later, blocked, later, weights),
        _difference(y, shuffled, everything, blocked, later, weights),
        _difference(y, mixed, everything, thirds, everything, weights),
    ])  # fmt: skip


def expected_share(numbers: Floats, levels: Ints, y: Ints, rate: float) -> Floats:
    """The positive rate that a model expects in the rows after those of `y`, over that in others.

    Columns in which most of the new rows exceed the others, as a time does, are not used.
    """
    known, frame = np.arange(len(y)), pd.DataFrame(numbers)
    rising = frame[len(y) :].median() > frame[: len(y)].quantile(0.8)
    train, test = known[len(y) // 4 :], np.ones(len(numbers), bool)
    test[train] = False
    scores = _fit_predict(numbers[:, ~rising], levels, y, train, train % ENCODING_PARTS, test)
    usual, new = np.split(1 / (1 + np.exp(-scores)), [len(y) // 4])
    # The sample is rich in positives, so each class of it gets the weight that it has in the table.
    weights = np.where(y == 1, rate / y.mean(), (1 - rate) / (1 - y.mean()))[: len(usual)]
    return np.array([new.mean() / np.average(usual, weights=weights)])


def _deal(groups: Ints, y: Ints, count: int, random: np.random.Generator) -> Ints:
    """Each row's part, of `count`. Groups stay whole, and the positives are spread evenly."""
    positives = np.bincount(groups, y)
    parts = np.empty(len(positives), np.int64)
    parts[np.lexsort([random.random(len(parts)), positives])] = np.arange(len(parts)) % count
    return parts[groups]


def _cross_predict(
    numbers: Floats, levels: Ints, y: Ints, parts: Ints, folds: int = GROUP_FOLDS
) -> Floats:
    scores = np.zeros(len(y))
    for fold in range(folds):
        test = parts % folds == fold
        train = np.flatnonzero(~test)
        scores[test] = _fit_predict(numbers, levels, y, train, parts[train] // folds, test)
    return scores


def _predict_forward(numbers: Floats, levels: Ints, y: Ints, times: Floats, cuts: Floats) -> Floats:
    """The scores of the rows after each cut, from a model of at most half of all rows before it."""
    scores = np.zeros(len(y))
    for start in cuts:
        train = np.flatnonzero(times < start)[: len(y) // 2]  # the rows are in random order
        blocks = np.argsort(np.argsort(times[train])) * ENCODING_PARTS // len(train)
        scores[times >= start] = _fit_predict(numbers, levels, y, train, blocks, times >= start)
    return scores


def _fit_predict(
    numbers: Floats, levels: Ints, y: Ints, train: Ints, parts: Ints, test: Bools
) -> Floats:
    """The test rows' scores. Categories are target-encoded, cross-fitted over `parts`."""
    labels = y[train]
    if not test.any() or not 0 < labels.sum() < len(labels):
        return np.zeros(test.sum())
    rate, fitted_on, tested_on = labels.mean(), [numbers[train]], [numbers[test]]
    for codes in levels:
        own, size = codes[train], (codes.max() + 1) * ENCODING_PARTS
        rows, positives = (
            np.bincount(own * ENCODING_PARTS + parts, weights, size).reshape(-1, ENCODING_PARTS)
            for weights in (None, labels)
        )
        rates = (positives.sum(1) + 2 * rate) / (rows.sum(1) + 2)
        others = (positives.sum(1)[:, None] - positives + 2 * rate) / (
            rows.sum(1)[:, None] - rows + 2
        )
        fitted_on.append(others[own, parts])
        tested_on.append(rates[codes[test]])
    return _boosted_scores(np.column_stack(fitted_on), labels, np.column_stack(tested_on))


def _boosted_scores(X: Floats, y: Ints, new: Floats) -> Floats:
    share = min(1.0, COLUMNS_PER_TREE / X.shape[1])
    try:
        with _importing:  # or a second thread could get the module while its import is failing
            import lightgbm
    except (ImportError, OSError):  # on macOS it needs an OpenMP library that may be absent
        from sklearn.ensemble import HistGradientBoostingClassifier

        model = HistGradientBoostingClassifier(
            max_iter=TREES, max_leaf_nodes=LEAVES, min_samples_leaf=LEAF_ROWS, max_bins=63,
            learning_rate=LEARNING_RATE, l2_regularization=1.0, max_features=share,
            early_stopping=False, random_state=0,
        )  # fmt: skip
        filled = ~np.isnan(X).all(axis=0)
        return np.asarray(model.fit(X[:, filled], y).decision_function(new[:, filled]))
    settings = {
        "objective": "binary", "num_leaves": LEAVES, "min_data_in_leaf": LEAF_ROWS, "max_bin": 63,
        "learning_rate": LEARNING_RATE, "lambda_l2": 1.0, "feature_fraction": share, "seed": 0,
        "num_threads": 1, "deterministic": True, "force_row_wise": True, "verbose": -1,
    }  # fmt: skip
    booster = lightgbm.train(settings, lightgbm.Dataset(X, y), TREES)
    return np.asarray(booster.predict(new, raw_score=True, num_threads=1))


def _bootstrap_weights(units: Ints, random: np.random.Generator) -> Floats:
    """A row of ones, and then a row for each Poisson bootstrap sample of whole units."""
    return np.vstack(
        [np.ones(len(units)), random.poisson(1, (RESAMPLES, units.max() + 1))[:, units]]
    )


def _difference(
    y: Ints, shuffled: Floats, claimed_on: Bools, blocked: Floats, tested_on: Bools, weights: Floats
) -> list[float]:
    """The fields of a `ShuffleComparison`, with the error of a paired bootstrap."""
    claimed, honest = (
        _average_precisions(y[rows], scores[rows], weights[:, rows])
        for scores, rows in ((shuffled, claimed_on), (blocked, tested_on))
    )
    return [claimed[0], honest[0], float(np.std((claimed - honest)[1:])), y[tested_on].mean()]


def _average_precisions(y: Ints, scores: Floats, weights: Floats) -> Floats:
    """The average precision under each row of `weights`. Ties stay in the sample's random order."""
    order = np.argsort(-scores, kind="stable")
    weights, positive = weights[:, order], y[order] == 1
    found = weights[:, positive]
    precisions = found.cumsum(1) / weights.cumsum(1)[:, positive].clip(1)
    return np.asarray((found * precisions).sum(1) / found.sum(1).clip(1))
