"""The registry of metrics. Each one in it can rank and gate, and has an interval."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, fields
from functools import partial

from harness.errors import UsageError, nearest
from harness.formats.results.run import MetricRecord
from harness.formats.results.strategy import FoldMetrics
from harness.options import ScoreOptions
from harness.score import influence
from harness.score.accounts import AccountPrecision
from harness.score.cross_validation import CrossValidation
from harness.score.fold_scores import FoldScores
from harness.score.inference import Estimate
from harness.score.influence import FoldValue
from harness.score.own import own_estimate
from harness.score.strategy_scores import StrategyScores

ALIASES = {"precision_at_k": "top_k"}
NEEDS = {"cost": "--cost-fp and --cost-fn", "account_precision": "--account"}
InFold = Callable[[CrossValidation, FoldScores], FoldValue]


@dataclass(frozen=True)
class Metric:
    """`in_fold` is set for a metric that needs no threshold, and is the mean of its folds."""

    record: MetricRecord
    estimate: Callable[[StrategyScores], Estimate]
    in_fold: InFold | None = None


def _record(title: str, low: float = 0.0) -> MetricRecord:
    words = title if title[:2].isupper() or title == "G-mean" else title[0].lower() + title[1:]
    return MetricRecord(title, words, low=low)


def _of_counts(name: str, title: str, low: float = 0.0) -> dict[str, Metric]:
    return {name: Metric(_record(title, low), lambda trial: trial.count_estimates[name])}


def _of_scores(
    name: str, title: str, in_fold: InFold, cases: int | None = None
) -> dict[str, Metric]:
    def estimate(trial: StrategyScores) -> Estimate:
        parts = [in_fold(trial.design, fold) for fold in trial.folds]
        return influence.averaged(trial.design, parts, cases)

    return {name: Metric(_record(title), estimate, in_fold)}


def registry(settings: ScoreOptions, own: Iterable[str] | None = None) -> dict[str, Metric]:
    """The metrics that a run with these settings has, in the order in which to show them.

    `own` names the user's metrics. The default is the functions that `settings.metric` names.

    Raises:
        UsageError: If `rank_by` is not among them, or one of the user's has a name that is taken.
    """
    k, rate = settings.top_k, f"{100 * settings.max_fpr:g}%"
    metrics = {
        **_of_counts("precision", "Precision"),
        **_of_counts("recall", "Recall"),
        **_of_counts("f1", "F1"),
        **_of_scores("roc_auc", "ROC AUC", influence.roc_auc),
        **_of_scores("average_precision", "Average precision", influence.average_precision),
        **_of_counts("accuracy", "Accuracy"),
        **_of_counts("balanced_accuracy", "Balanced accuracy"),
        **_of_counts("specificity", "Specificity"),
        **_of_counts("g_mean", "G-mean"),
        **_of_counts("iba", "Index of balanced accuracy"),
        **_of_counts("mcc", "MCC", low=-1.0),
        **_of_scores("top_k", f"Precision in the top {k:,}", influence.top_k, cases=k),
        **_of_scores("recall_at_fpr", f"Recall at {rate} false alarms", influence.recall_at_fpr),
    }
    if settings.priced:
        record = MetricRecord("Cost", "cost", higher_is_better=False, high=None)
        metrics["cost"] = Metric(record, StrategyScores.cost_estimate)
    if settings.account is not None:
        metrics |= _of_scores("account_precision", "Account precision", AccountPrecision())
    reserved = {*ALIASES, *NEEDS, *(each.name for each in fields(FoldMetrics))}
    for name in [text.rpartition(":")[2] for text in settings.metric] if own is None else own:
        if name in metrics or name in reserved:
            raise UsageError(f"--metric: the name {name!r} is taken. Rename the function.")
        record = MetricRecord(name, name, low=None, high=None)
        metrics[name] = Metric(record, partial(own_estimate, name))
    resolve(settings.rank_by, metrics, "--rank-by")
    return metrics


def resolve(name: str, metrics: Collection[str], option: str) -> str:
    """The metric that the user means by `name`, or a refusal that says how to get it."""
    name = ALIASES.get(name, name)
    if name in metrics:
        return name
    if name in NEEDS:
        raise UsageError(f"{option} {name} needs {NEEDS[name]}.")
    raise UsageError(f"{option}: there is no metric {name!r}. {nearest(name, [*metrics, *NEEDS])}")


def values_of(estimates: dict[str, Estimate]) -> dict[str, float]:
    """A strategy's `metrics`, under every name that can rank or gate."""
    values = {name: estimate.value for name, estimate in estimates.items()}
    return values | {alias: values[name] for alias, name in ALIASES.items()}
