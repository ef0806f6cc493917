"""How an ensemble learns its weights: the inner folds, the calibration and the selection.

The parent process combines its members' cached predictions, so this needs only NumPy.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from harness.arrays import Floats, Ints
from harness.data.splits import Fold, SplitRules
from harness.logistic import expit, fit_logistic

INNER_FOLDS = 4
LARGE_ROWS = 60_000  # with more, predicting is what costs, and negatives are thinned
TIME_EDGES = (0.6, 0.8)  # the inner test blocks start at these quantiles of the training times
MIN_TRAIN_SHARE = 0.3  # of the training rows; a model of fewer says little about one of them all
FIT_MARK = ", fit "
SELECTION_STEPS = 25
STANDARD_ERRORS = 2.0  # a member this far behind the best gets 60% of the best one's prior weight
MIN_WEIGHT = 0.03
MIN_SLOPE = 0.01  # for each standard deviation of the scores: calibration never reverses a ranking
# Added to both sides of the odds. Votes of trees or neighbours reach 0, which overstates the case.
VOTE_SMOOTHING, SMOOTHING = 0.01, 1e-9


def inner_folds(rules: SplitRules, y: Ints, seed: int) -> list[Fold]:
    """Folds of one training set that follow its `rules`. Each has both classes to train on.

    By time, they test the latest rows. The label delay is dropped only if it leaves no fold.
    """
    if rules.times is None:
        folds = rules.folds(y, INNER_FOLDS, seed)
    else:
        folds = rules.blocks([*np.quantile(rules.times, TIME_EDGES), np.inf])
    folds = [fold for fold in folds if is_usable(fold, y, len(y))]
    if not folds and rules.label_delay:
        return inner_folds(replace(rules, label_delay=0), y, seed)
    return folds


def fit_name(member: str, number: int) -> str:
    """The name of one of a member's fits, where several are averaged. The first has number 0."""
    return f"{member}{FIT_MARK}{number + 1}" if number else member


def is_usable(inner: Fold, y: Ints, training_rows: int) -> bool:
    """Whether an inner fold has rows to test, and enough of both classes to train on."""
    train, test = inner.sizes
    return test > 0 and train >= MIN_TRAIN_SHARE * training_rows and bool(np.ptp(y[inner.train]))


@dataclass(frozen=True)
class PlattScaling:
    """A logistic curve from a member's scores to probabilities.

    It takes decision values as they are, or with a `smoothing` the log-odds of probabilities.
    """

    smoothing: float | None
    slope: float = 1.0
    intercept: float = 0.0

    def __call__(self, scores: Floats) -> Floats:
        return expit(self.slope * self._log_odds(scores) + self.intercept)

    def _log_odds(self, scores: Floats) -> Floats:
        if self.smoothing is None:
            return scores
        scores = scores.clip(0, 1)
        return np.log((scores + self.smoothing) / (1 - scores + self.smoothing))

    @classmethod
    def fit(cls, scores: Floats, margin: bool, y: Ints, weights: Floats) -> Self:
        """Fit it to Platt's smoothed targets, which make separable scores safe."""
        votes = (scores <= 0).any() or (scores >= 1).any()
        plain = cls(None if margin else VOTE_SMOOTHING if votes else SMOOTHING)
        if not _has_both_classes(y, weights):
            return plain
        values = plain._log_odds(scores)
        centre, spread = values.mean(), values.std() or 1.0
        terms = np.stack([np.ones(len(y)), (values - centre) / spread])
        weights = weights / weights[y == 1].mean()
        negatives, positives = np.bincount(y, weights)
        target = np.where(y == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
        intercept, slope = fit_logistic(terms, weights * target, weights)
        if slope <= MIN_SLOPE:
            intercept, slope = np.log(positives / negatives), MIN_SLOPE
        return cls(plain.smoothing, slope / spread, intercept - slope * centre / spread)


@dataclass(frozen=True)
class Term:
    """One member's part in a `WeightedMean`."""

    member: str
    weight: float
    scaling: PlattScaling


@dataclass(frozen=True)
class WeightedMean:
    """What an ensemble learns: a weighted mean of calibrated scores, and its own threshold."""

    terms: tuple[Term, ...]
    threshold: float = 0.5
    is_calibrated: bool = True

    @classmethod
    def fit(
        cls, scores: Mapping[str, tuple[Floats, bool]], y: Ints, weights: Floats | None = None
    ) -> Self:
        """Learn from each member's inner predictions, and whether they are decision values.

        If those rows lack a class, the members get equal weights and are not calibrated.
        """
        weights = np.ones(len(y)) if weights is None else weights
        scalings = {name: PlattScaling.fit(*each, y, weights) for name, each in scores.items()}
        if not _has_both_classes(y, weights):
            equal = (Term(name, 1 / len(scores), each) for name, each in scalings.items())
            return cls(tuple(equal), is_calibrated=False)
        calibrated = np.array([scalings[name](each) for name, (each, _) in scores.items()])
        chosen = _member_weights(calibrated - y, weights / weights.sum())
        terms = (Term(n, float(w), scalings[n]) for n, w in zip(scores, chosen, strict=True) if w)
        # For calibrated scores, F1 peaks at half of its own highest value (Lipton et al., 2014).
        # That is far steadier than the threshold at which a few positives happened to peak.
        return cls(tuple(terms), _best_f1(chosen @ calibrated, y, weights) / 2)

    @classmethod
    def average(cls, means: Sequence[Self]) -> Self:
        """The mean of several, such as those of a run's folds."""
        terms = (replace(t, weight=t.weight / len(means)) for each in means for t in each.terms)
        return cls(tuple(terms), float(np.mean([each.threshold for each in means])))

    def over_fits(self, count: int) -> Self:
        """The same mean, with each member's weight shared by `count` fits, named by `fit_name`."""
        terms = (
            Term(fit_name(term.member, number), term.weight / count, term.scaling)
            for number in range(count)
            for term in self.terms
        )
        return replace(self, terms=tuple(terms))

    @property
    def weights(self) -> dict[str, float]:
        """The weight of each member that has any, over all its fits."""
        weights: dict[str, float] = {}
        for term in self.terms:
            name = term.member.partition(FIT_MARK)[0]
            weights[name] = weights.get(name, 0) + term.weight
        return weights

    def __call__(self, scores: Mapping[str, Floats]) -> Floats:
        """The probabilities, from the scores of the members with weight."""
        total = sum(term.weight * term.scaling(scores[term.member]) for term in self.terms)
        return np.asarray(total).clip(0, 1)


def _has_both_classes(y: Ints, weights: Floats) -> bool:
    return bool(np.bincount(y, weights, minlength=2).all())


def _member_weights(errors: Floats, shares: Floats) -> Floats:
    """Weights for members with these errors on rows that have these shares of the population.

    Greedy selection on the Brier score (Caruana et al., 2004) overfits a few positives. So half of
    the weight is spread over the members that are not clearly behind the best one.
    """
    products = (errors * shares) @ errors.T
    brier, counts = np.diag(products), np.zeros(len(errors))
    for _ in range(SELECTION_STEPS):
        counts[np.argmin(2 * products @ counts + brier)] += 1
    excess = brier - brier.min()
    deviations = errors**2 - errors[brier.argmin()] ** 2 - excess[:, None]
    z = excess / (np.sqrt(deviations**2 @ shares**2) + 1e-15)
    prior = np.exp(-((z / STANDARD_ERRORS) ** 2) / 2)
    weights = (counts / SELECTION_STEPS + prior / prior.sum()) / 2
    weights[weights < min(MIN_WEIGHT, weights.max())] = 0
    return np.asarray(weights / weights.sum())


def _best_f1(scores: Floats, y: Ints, weights: Floats) -> float:
    order = np.argsort(-scores, kind="stable")
    caught, alerts = np.cumsum((weights * y)[order]), np.cumsum(weights[order])
    ends = np.diff(scores[order], append=-1) != 0  # a threshold cannot part equal scores
    return float((2 * caught / (alerts + caught[-1]))[ends].max())
