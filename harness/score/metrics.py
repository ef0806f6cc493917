"""The table of metrics. Each can rank and gate, and has a confidence interval.

To add one, add a `Metric` to `METRICS`, with a plain function as `of_counts` or `of_scores`.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial

from harness.arrays import Floats, Ints
from harness.errors import UsageError, did_you_mean
from harness.formats.results import Results
from harness.formats.results.run import MetricRecord, RunRecord
from harness.formats.results.strategy import FoldMetrics
from harness.options import Goal, ScoreOptions, flag
from harness.predictions import LabelledPredictions
from harness.score import influence
from harness.score.cross_validation import CrossValidation
from harness.score.fold_scores import Counts, FoldScores, ratio
from harness.score.inference import Estimate
from harness.score.strategy_scores import StrategyScores
from harness.sorted_scores import SortedScores

DEFAULT_METRIC = ScoreOptions.rank_by  # it also stands in where the ranking metric cannot serve
IBA_ALPHA = 0.1  # imbalanced-learn's default


@dataclass(frozen=True)
class Metric:
    """The definition of a metric. It needs a name, a title and one function.

    Attributes:
        title: Its heading, or a function of its `options` that gives it.
        of_counts: A function of the confusion counts at the model's own threshold.
        of_scores: A function of one fold's 0/1 labels, scores and (under `--weight`) weights. The
            metric is the folds' mean.
        with_influence: One fold's value with hand-derived influences, which are quicker than the
            block jackknife that `of_scores` gets. Permutation importance needs this.
        of_strategy: The whole estimate, for a metric that fits none of the forms above.
        options: The fields of `ScoreOptions` that define it. `title`, `of_counts` and `of_scores`
            get them as keywords. A run has the metric only if none of them is None.
        low: Its lower bound, or None. `high` is its upper bound.
        goal: The threshold to deploy when this metric ranks.
        shown: Whether short tables have a column for it even when it does not rank.
        short_title: Its heading in the terminal, if `title` is too wide.
        sample_size: The number of cases behind it, if that is not the number of positives.
        is_total: Whether it is a sum over the rows of the counted folds, and not a rate.
        carries_over: Whether its cross-validated value predicts that of a test set of another size.
        takes_weights: Whether rows' weights give the population's value. If not, a run with
            `--weight` does not have it.
    """

    name: str
    title: str | Callable[..., str]
    of_counts: Callable[..., float] | None = None
    of_scores: Callable[..., float] | None = None
    with_influence: Callable[[CrossValidation, FoldScores], influence.FoldEstimate] | None = None
    of_strategy: Callable[[StrategyScores], Estimate] | None = None
    options: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    low: float | None = 0.0
    high: float | None = 1.0
    higher_is_better: bool = True
    goal: Goal = "f1"
    shown: bool = False
    short_title: str = ""
    sample_size: Callable[[StrategyScores], float] | None = None
    is_total: bool = False
    carries_over: bool = True
    takes_weights: bool = True

    @property
    def from_one_fit(self) -> bool:
        """Whether one fit's predictions give it, as a learning curve needs."""
        return bool(self.of_counts or self.of_scores)

    def keywords(self, options: ScoreOptions) -> dict[str, object]:
        """The values of its options."""
        return {name: getattr(options, name) for name in self.options}

    def record(self, options: ScoreOptions) -> MetricRecord:
        """The metric as results.json describes it."""
        title = self.title if isinstance(self.title, str) else self.title(**self.keywords(options))
        is_word = self.name in METRICS and title[1:2].islower()  # unlike ROC AUC, F1 or G-mean
        words = title[0].lower() + title[1:] if is_word else title
        return MetricRecord(title, words, self.higher_is_better, self.low, self.high)

    def estimate(self, scores: StrategyScores) -> Estimate:
        """A strategy's cross-validated value."""
        cv, keywords = scores.cv, self.keywords(scores.cv.options)
        if self.of_strategy:
            found = self.of_strategy(scores)
        elif self.of_counts:
            found = scores.count_estimate(partial(self.of_counts, **keywords))
        elif self.with_influence:
            found = influence.mean_of_folds(cv, [self.with_influence(cv, f) for f in scores.folds])
        else:
            if self.of_scores:
                function = influence.leaving_blocks_out(partial(self.of_scores, **keywords))
            else:  # the user's own
                function = cv.oof.custom_metrics[self.name]
            ranks = cv.options.rank_by in (self.name, *self.aliases)
            found = influence.jackknife(cv, scores.folds, self.name, function, ranks)
        return replace(found, sample_size=self.sample_size(scores)) if self.sample_size else found

    def of_fits(self, fits: Iterable[LabelledPredictions], options: ScoreOptions) -> float:
        """Its value for fits outside the cross-validation, if it is `from_one_fit`."""
        keywords = self.keywords(options)
        if self.of_counts:
            return self.of_counts(Counts.pooled(map(_counts, fits)), **keywords)
        assert self.of_scores is not None
        values = []
        for fit in fits:
            weights = () if fit.weights is None else (fit.weights,)
            values.append(self.of_scores(fit.y, fit.predictions.scores, *weights, **keywords))
        return float(sum(values) / len(values))


def _counts(fit: LabelledPredictions) -> Counts:
    assert fit.predictions.labels is not None
    return Counts.of(fit.y == 1, fit.predictions.labels, fit.weights)


def _iba(counts: Counts) -> float:
    recall, specificity = counts.recall(), counts.specificity()
    return (1 + IBA_ALPHA * (recall - specificity)) * recall * specificity


def _mcc(counts: Counts) -> float:
    tp, fp, fn, tn = counts
    return ratio(tp * tn - fp * fn, math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)))


def _recall_at_fpr(y: Ints, scores: Floats, *weights: Floats, max_fpr: float) -> float:
    by_class = SortedScores.of(y, scores, *weights)
    return by_class.recall_within(max_fpr * by_class.negatives.total)[0]


# In the order in which they are shown.
METRICS = {
    metric.name: metric
    for metric in (
        Metric(
            "precision",
            "Precision",
            of_counts=Counts.precision,
            shown=True,
            sample_size=lambda s: s.cv.sample_size(
                s.counts.tp + s.counts.fp, max(s.cv.row_weights)
            ),
        ),
        Metric("recall", "Recall", of_counts=Counts.recall, shown=True),
        Metric("f1", "F1", of_counts=Counts.f1, shown=True),
        Metric(
            "roc_auc",
            "ROC AUC",
            of_scores=lambda *arrays: SortedScores.of(*arrays).roc_auc(),
            with_influence=influence.roc_auc,
            shown=True,
        ),
        Metric(
            "average_precision",
            "Average precision",
            of_scores=lambda *arrays: SortedScores.of(*arrays).average_precision(),
            with_influence=influence.average_precision,
            shown=True,
            short_title="Avg prec.",
        ),
        Metric("accuracy", "Accuracy", of_counts=lambda c: ratio(c.tp + c.tn, sum(c))),
        Metric(
            "balanced_accuracy",
            "Balanced accuracy",
            of_counts=lambda c: (c.recall() + c.specificity()) / 2,
        ),
        Metric(
            "specificity",
            "Specificity",
            of_counts=Counts.specificity,
            sample_size=lambda s: s.cv.sample_size(s.counts.fp + s.counts.tn, s.cv.row_weights[0]),
        ),
        Metric(
            "g_mean",
            "G-mean",
            of_counts=lambda c: math.sqrt(c.recall() * c.specificity()),
            sample_size=lambda s: 2 * math.sqrt(s.cv.n_positives),  # it is the root of a rate
        ),
        Metric("iba", "Index of balanced accuracy", of_counts=_iba),
        Metric("mcc", "MCC", of_counts=_mcc, low=-1.0),
        Metric(
            "top_k",
            lambda top_k: f"Precision in the top {top_k:,}",
            with_influence=influence.top_k,
            options=("top_k",),
            aliases=("precision_at_k",),
            goal="budget",
            sample_size=lambda s: s.cv.options.top_k / max(s.cv.row_weights),
            carries_over=False,
        ),
        Metric(
            "recall_at_fpr",
            lambda max_fpr: f"Recall at {100 * max_fpr:g}% false positive rate",
            of_scores=_recall_at_fpr,
            with_influence=influence.recall_at_fpr,
            options=("max_fpr",),
            goal="fpr",
        ),
        Metric(
            "cost",
            "Cost",
            of_strategy=StrategyScores.cost_estimate,
            options=("cost_fp", "cost_fn"),
            high=None,
            higher_is_better=False,
            goal="cost",
            is_total=True,
        ),
        Metric(
            "account_precision",
            lambda top_k, account: f"Precision in each day's top {top_k:,} accounts",
            with_influence=influence.account_precision,
            options=("top_k", "account"),
            short_title="Account prec.",
            takes_weights=False,  # a row's weight does not say how many accounts were left out
        ),
    )
}


def lookup(name: str) -> Metric:
    """The metric with this name or alias. Any other name is taken for one of the user's own."""
    known = (each for each in METRICS.values() if name in (each.name, *each.aliases))
    return next(known, None) or Metric(name, name, low=None, high=None)


def run_metrics(options: ScoreOptions, custom: Iterable[str] | None = None) -> dict[str, Metric]:
    """The metrics of a run with these options, by name.

    Args:
        custom: The names of the user's own metrics. The default takes them from `options.metric`.

    Raises:
        UsageError: If `rank_by` is not among them, or one of the user's has a name that is taken.
    """
    metrics = {n: m for n, m in METRICS.items() if None not in m.keywords(options).values()}
    metrics = {n: m for n, m in metrics.items() if m.takes_weights or options.weight is None}
    fold_keys = [each.name for each in fields(FoldMetrics)]  # stored beside a fold's metrics
    for name in [text.rpartition(":")[2] for text in options.metric] if custom is None else custom:
        if lookup(name).name in (*METRICS, *metrics, *fold_keys):
            raise UsageError(f"--metric: the name {name!r} is taken. Rename the function.")
        metrics[name] = lookup(name)
    resolve(options.rank_by, metrics, options, "--rank-by")
    return metrics


def resolve(name: str, metrics: Collection[str], options: ScoreOptions, given_to: str) -> Metric:
    """The metric that the user named, or a `UsageError` that says how to get it among `metrics`."""
    metric = lookup(name)
    if metric.name in metrics:
        return metric
    if unset := [flag(key) for key, value in metric.keywords(options).items() if value is None]:
        raise UsageError(f"{given_to} {name} needs {' and '.join(unset)}.")
    if not metric.takes_weights:
        raise UsageError(f"{given_to} {name} cannot be measured on a sample, as --weight gives.")
    hint = did_you_mean(name, dict.fromkeys([*metrics, *METRICS]))
    raise UsageError(f"{given_to}: there is no metric {name!r}. {hint}")


def default_goal(options: ScoreOptions) -> Goal:
    """The goal whose threshold to deploy: that of a daily budget, of costs, or of the ranking."""
    if options.daily_alerts is not None:
        return "budget"
    return "cost" if options.priced else lookup(options.rank_by).goal


def values_of(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    """The estimates' values, under every name and alias."""
    values = {name: estimate.value for name, estimate in estimates.items()}
    return values | {alias: values[name] for name in values for alias in lookup(name).aliases}


def shown_metrics(results: Results) -> dict[str, MetricRecord]:
    """The columns of a short table: the metrics that are `shown`, and the one that ranks."""
    run = results.run
    shown = [name for name in run.metrics if lookup(name).shown]
    return {name: run.metrics[name] for name in (*shown, run.rank_by)}


def short_title(name: str, run: RunRecord) -> str:
    """A metric's heading in the terminal."""
    return lookup(name).short_title or run.metrics[name].title


def is_total(name: str) -> bool:
    """Whether a metric is a sum over the folds, and not a rate."""
    return lookup(name).is_total
