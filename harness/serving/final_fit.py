"""Fit the model to save, so that the out-of-fold threshold and calibration hold for it.

A new fit need not score on the folds' scale: a search may choose other hyperparameters, and a
sampler other rows. So the fit on all rows is kept only if its scores bear that scale out. Otherwise
some rows are held out of a second fit, whose scores are mapped so that the held-out negatives have
the quantiles of the out-of-fold negatives. benchmarks/deployment.py measures the result.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from harness.arrays import Floats, Ints, distinct
from harness.description import Failure
from harness.formats.model import ScoreMap
from harness.predictions import CalibrationTable, OutOfFold, Predictions
from harness.run.jobs import Plan
from harness.run.tasks import PickledPipeline
from harness.score.calibration import calibrate_folds, probability_function
from harness.score.scales import clearly_more, hold_out, scores_tie
from harness.sorted_scores import ClassScores, SortedScores

TOLERANCE = 0.15  # the relative difference within which two fits count as on one scale
# False positives among the held-out rows: as many as are wanted, and the fewest worth a refit.
WANTED_ABOVE, FEWEST_ABOVE = 100, 15
FEWEST_FOR_QUANTILE = 4
MIN_SHARE = 0.05
MAX_SHARE, MAX_SHARE_WITH_POSITIVES = 1 / 3, 0.2
KNOTS = 12

# It fits on the first positions, and scores the second.
Fitter = Callable[[Ints, Ints], PickledPipeline | Failure]


@dataclass(frozen=True)
class Reference:
    """A strategy's out-of-fold scores, with the threshold that came from them.

    `oof` has only the folds that the threshold was tuned on, and `folds` has their predictions.
    """

    oof: OutOfFold
    folds: list[Predictions]
    threshold: float

    @cached_property
    def calibration(self) -> CalibrationTable:
        """The calibration that the page's probabilities come from."""
        return calibrate_folds(self.folds, self.sorted_folds, self.oof.split)

    @cached_property
    def tested(self) -> Ints:
        """The row of each score. With repeats, a row has several."""
        return np.concatenate([fold.rows for fold in self.oof.folds])

    @cached_property
    def rows(self) -> Ints:
        """The distinct rows."""
        return distinct(self.tested)

    @cached_property
    def pooled(self) -> SortedScores:
        """All the folds' scores together."""
        return self.sort(self.tested, np.concatenate([each.scores for each in self.folds]))

    @cached_property
    def false_positives(self) -> float:
        """The number of rows, whatever their weights, that the false positive rate rests on."""
        above = np.count_nonzero(self.pooled.negatives.scores >= self.threshold)
        return float(above * len(self.rows) / len(self.tested))

    @cached_property
    def ties(self) -> bool:
        """Whether the negatives near the threshold share few scores, as those of one tree do."""
        return scores_tie(self.sorted_folds, round(2 * self.false_positives / len(self.folds)))

    @cached_property
    def sorted_folds(self) -> list[SortedScores]:
        """Each fold's scores."""
        pairs = zip(self.oof.folds, self.folds, strict=True)
        return [self.sort(fold.rows, each.scores) for fold, each in pairs]

    def sort(self, rows: Ints, scores: Floats) -> SortedScores:
        """Sort any scores of these rows by class."""
        return SortedScores.of(self.oof.y[rows], scores.astype(float), self.oof.weights_of(rows))

    def rate(self, scores: ClassScores) -> float:
        """The share of the scores that raise an alert."""
        return float(scores.above(self.threshold) / scores.total)

    def recall_at(self, false_positive_rate: float) -> float:
        """The folds' mean recall at a false positive rate. Tied rows count pro rata."""
        recalls = []
        for fold in self.sorted_folds:
            allowed = false_positive_rate * fold.negatives.total
            cut = float(fold.negatives.highest(allowed))
            tp, fp = np.transpose([fold.tp_fp(cut, strictly=True), fold.tp_fp(cut)])
            recalls.append(np.interp(allowed, fp, tp) / fold.positives.total)
        return float(np.mean(recalls))


@dataclass(frozen=True)
class FinalFit:
    """The pipeline to save.

    Attributes:
        served: Its served scores, at the true prevalence: of its training rows, or with a
            `score_map` of the held-out negatives and the training positives.
        score_map: What puts its scores on the out-of-fold scale, if they are not on it.
        held_out: The number of rows that were left out of the fit to estimate that map.
        negatives: The number of negatives among those.
        reached: Its false positive rate, if ties keep that from the out-of-fold one.
    """

    pipeline: PickledPipeline
    served: SortedScores
    score_map: ScoreMap | None = None
    held_out: int = 0
    negatives: int = 0
    reached: float | None = None


def final_fit(
    fit: Fitter, plan: Plan, rows: Ints, reference: Reference, tuned: bool
) -> FinalFit | Failure:
    """Fit on the `rows` of the plan's data, or on most of them. `tuned` says that it searches."""
    if isinstance(whole := fit(rows, reference.rows), Failure):
        return whole
    in_sample = reference.sort(reference.rows, whole.scores)
    if _is_on_scale(in_sample, reference):
        return FinalFit(whole, in_sample)
    keeps_positives = plan.dataset.split == "stratified" and plan.rules.groups is None
    most = MAX_SHARE if keeps_positives else MAX_SHARE_WITH_POSITIVES
    share = min(max(WANTED_ABOVE / (reference.false_positives or 1), MIN_SHARE), most)
    # A refit would cost positives, or give a map that is rougher than what it is to correct.
    costly = (
        not keeps_positives or reference.ties or share * reference.false_positives < FEWEST_ABOVE
    )
    if costly and not (tuned or _is_off_scale(in_sample, reference) or _folds_differ(reference)):
        return FinalFit(whole, in_sample)
    y = plan.dataset.y
    if plan.dataset.split == "given":
        train, held = plan.folds[-1].train, plan.folds[-1].test
    else:
        train, held = hold_out(rows, y, plan.rules, share, plan.fitting.seed)
    negatives, positives = held[y[held] == 0], rows[y[rows] == 1]
    if not len(negatives) or len(np.unique(y[train])) < 2:
        return FinalFit(whole, in_sample)
    scored = np.concatenate([negatives, positives])
    if isinstance(part := fit(train, scored), Failure):
        return part
    own = SortedScores.of(y[scored], part.scores, row_weights(plan, scored))
    score_map, reached = _quantile_map(own, reference)
    served = _served(own, score_map, reference.pooled)
    return FinalFit(part, served, score_map, len(rows) - len(train), len(negatives), reached)


def apply_map(score_map: ScoreMap, scores: Floats) -> Floats:
    """The served scores for a pipeline's own."""
    beyond = scores - scores.clip(score_map.own[0], score_map.own[-1])
    served: Floats = np.interp(scores, score_map.own, score_map.served) + score_map.slope * beyond
    return served


def row_weights(plan: Plan, rows: Ints) -> Floats | None:
    """The `--weight` of these rows, or None if each counts once."""
    name = plan.dataset.roles.weight
    return None if name is None else plan.dataset.column(name).to_numpy(float)[rows]


def _is_on_scale(in_sample: SortedScores, reference: Reference) -> bool:
    """Whether a fit treats the rows as the folds did, so is neither shifted nor overfitted."""
    ours, theirs = in_sample.negatives, reference.pooled.negatives
    rate, promised = reference.rate(ours), reference.rate(theirs)
    to_probabilities = probability_function(reference.calibration)
    mean, usual = (
        float(np.average(to_probabilities(each.scores), weights=each.weights))
        for each in (ours, theirs)
    )
    return (
        abs(rate - promised) <= max(TOLERANCE * promised, 1.5 / len(ours.scores))
        and abs(mean - usual) <= TOLERANCE / 2 * usual
        and not _is_off_scale(in_sample, reference)
    )


def _is_off_scale(in_sample: SortedScores, reference: Reference) -> bool:
    """Whether a fit does worse than promised even on its own training rows."""
    pooled, rate = reference.pooled, reference.rate
    positives, negatives = in_sample.positives, in_sample.negatives
    # Both sides scored the same rows, which about halves the standard error.
    return (
        clearly_more(rate(negatives), rate(pooled.negatives), 4 * len(negatives.scores))
        or clearly_more(rate(pooled.positives), rate(positives), 4 * len(positives.scores))
        or rate(positives) == 0 < rate(pooled.positives)
    )


def _folds_differ(reference: Reference) -> bool:
    """Whether some fold's false positive rate is clearly not that of all the folds."""
    pooled = reference.rate(reference.pooled.negatives)
    folds = reference.sorted_folds[-1:] if reference.oof.split == "time" else reference.sorted_folds
    rates = ((reference.rate(fold.negatives), len(fold.negatives.scores)) for fold in folds)
    return any(clearly_more(max(r, pooled), min(r, pooled), rows) for r, rows in rates)


def _quantile_map(own: SortedScores, reference: Reference) -> tuple[ScoreMap, float | None]:
    """The map that gives `own` negatives the reference's quantiles, and the rate that ties force.

    Beyond the last quantile that enough rows support, a probability goes straight to 0 or 1, and a
    margin goes on at the mean slope.
    """
    held, target, threshold = own.negatives, reference.pooled.negatives, reference.threshold
    last = min(FEWEST_FOR_QUANTILE / len(held.scores), 0.25)
    shares = np.r_[0.99, 0.9, 0.75, np.geomspace(0.5, last, KNOTS)]
    x = np.unique(held.highest(shares * held.total))
    middles = (held.above(x) + held.above(x, strictly=True)) / 2 / held.total
    y = target.highest(middles * target.total)
    bounded = not reference.calibration.margin and x[0] >= 0 and x[-1] <= 1
    slope = 0.0 if bounded else float(np.ptp(y) / np.ptp(x)) if np.ptp(x) and np.ptp(y) else 1.0
    if bounded:
        inner = (x > 0) & (x < 1)
        x, y = np.r_[0, x[inner], 1], np.r_[0, y[inner], 1]
    x, y = _increasing(x, y)
    free = ScoreMap(x.tolist(), y.tolist(), slope)
    if not math.isfinite(threshold):
        return free, None
    rate, reached = reference.rate(target), None
    if rate >= last:
        cut, reached = _cut(own, rate)
    elif (apply_map(free, own.positives.scores) >= threshold).any():
        return free, None
    else:  # too far out to measure, yet the model must not go silent: keep the recall
        cut = float(
            own.positives.highest(reference.rate(reference.pooled.positives) * own.positives.total)
        )
    below, above = (x < cut) & (y < threshold), (x > cut) & (y > threshold)
    x, y = np.r_[x[below], cut, x[above]], np.r_[y[below], threshold, y[above]]
    # With no point below the threshold, lower scores must still fall short of it.
    return ScoreMap(x.tolist(), y.tolist(), slope if below.any() else slope or 1.0), reached


def _served(own: SortedScores, score_map: ScoreMap, pooled: SortedScores) -> SortedScores:
    """The mapped scores, with each class weighted to its size in `pooled`."""

    def served(scores: ClassScores, like: ClassScores) -> ClassScores:
        weights = np.ones(len(scores.scores)) if scores.weights is None else scores.weights
        return ClassScores(apply_map(score_map, scores.scores), weights * like.total / scores.total)

    return SortedScores(
        served(own.positives, pooled.positives), served(own.negatives, pooled.negatives)
    )


def _increasing(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The points without those that would make a flat step, and so tie scores that differ."""
    first = np.diff(y, prepend=-np.inf) > 0
    return x[first], y[first]


def _cut(own: SortedScores, rate: float) -> tuple[float, float | None]:
    """The score with the false positive rate nearest to `rate`, and that rate if it is not near."""
    held = own.negatives
    cut = float(held.highest(rate * held.total))
    more, fewer = (float(held.above(cut, strictly) / held.total) for strictly in (False, True))
    if more <= (1 + TOLERANCE) * rate or np.count_nonzero(held.scores == cut) == 1:
        return cut, None
    higher = np.concatenate([each.scores[each.scores > cut] for each in (held, own.positives)])
    if more - rate > rate - fewer and (own.positives.scores > cut).any():
        cut, more = float(higher.min()), fewer
    return cut, None if abs(more - rate) <= TOLERANCE * rate else more
