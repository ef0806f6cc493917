"""Refit one strategy of a finished run, and package it with its promise as a model file."""

import math
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from harness.arrays import Ints
from harness.data.dataset import Dataset
from harness.data.folds import time_scale_of
from harness.data.history import LogFeatures
from harness.data.schema import MOST_LEVELS, Schema
from harness.data.splits import Fold
from harness.description import Failure
from harness.errors import UsageError, did_you_mean
from harness.formats.model import Manifest, ModelFile
from harness.formats.model.training import Histogram, TrainingPeriod, TrainingSummary
from harness.formats.results.thresholds import GoalThreshold, ThresholdMetrics
from harness.options import Options, ScoreOptions
from harness.report.formatting import rate
from harness.run.cache import versions
from harness.run.export import fit_for_export
from harness.run.jobs import Plan
from harness.run.protocol import Executor
from harness.run.tasks import PickledPipeline
from harness.score.calibration import calibrate, probability_function
from harness.score.cross_validation import CrossValidation
from harness.score.fold_scores import Counts
from harness.score.strategy_scores import StrategyScores
from harness.score.verdict import describe_goal
from harness.serving.distributions import bloom_filter, histogram, id_hashes, row_hashes
from harness.serving.final_fit import TOLERANCE, FinalFit, Reference, final_fit, row_weights
from harness.serving.rates import RATES, measure
from harness.session import DatasetRun
from harness.sorted_scores import ClassScores
from harness.steps.history import Log

SAVED_READ_OPTIONS = ("no_header", "sep", "encoding", "sheet")
SUMMARY_ROWS = 200_000  # enough for a histogram
MIN_SETTLED_SHARE = 0.1  # of the rows, to describe the history features by
# For each Bloom filter, the values that it holds and the bits for each. With so few bits for an ID,
# no one can tell whether a given customer was in the training rows.
ROW_FILTER, ID_FILTER = (8192, 16), (512, 3)


@dataclass(frozen=True)
class Exported:
    """An exported model, with what to tell the user about it.

    Attributes:
        summary: A few sentences on its threshold and the metrics to expect there.
        needs: The files and environment variables that its code reads, which are not in `file`.
    """

    file: ModelFile
    summary: str
    needs: list[str]


def export(result: DatasetRun, name: str, options: Options, worker: Executor) -> Exported | Failure:
    """Refit the strategy with this name, and give it the threshold for the options' goal."""
    runs = {run.spec.name: run for run in result.runs}
    if name not in runs:
        raise UsageError(f"No fitted strategy is called {name!r}. {did_you_mean(name, runs)}")
    if (failure := runs[name].failure) is not None:
        return failure
    record, plan = result.results.run, result.plan.holdout or result.plan
    scored = next(each for each in result.results.passed if each.name == name)
    if (goal := options.goal or record.goal) not in scored.goals:
        raise UsageError("--goal cost needs --cost-fp and --cost-fn.")
    chosen, goal_text = scored.goals[goal], describe_goal(record, goal)
    if chosen.exact is None and goal != "cost":
        raise UsageError(
            f"No threshold of {name} catches a positive at this goal: {goal_text}."
            + _nearest(chosen)
        )
    counted = [fold.counted for fold in record.fold_details]
    oof = replace(result.oof, folds=list(compress(result.oof.folds, counted)))
    folds = list(compress(next(s.folds for s in oof.strategies if s.about.name == name), counted))
    reference = Reference(oof, folds, math.inf if chosen.exact is None else chosen.exact)
    rows = _training_rows(plan, options)
    final = final_fit(
        lambda train, test: fit_for_export(plan, runs[name], train, test, worker),
        plan, rows, reference, tuned=runs[name].spec.workload.n_candidates > 1,
    )  # fmt: skip
    if isinstance(final, Failure):
        return final
    calibration = reference.calibration
    if final.reached is not None:  # its ties are not those of the folds
        calibration = calibrate([final.served], calibration.margin)

    fitted, dataset = final.pipeline, result.plan.dataset
    own = None if fitted.own_features is None else Log.of(dataset)
    features, log, schema = _inputs(dataset, fitted, own, result.plan.folds[-1])
    expected = _expected(chosen, final, reference)
    manifest = Manifest(
        strategy=name, target=dataset.target, positive=dataset.positive,
        negatives=list(dataset.negatives), threshold=chosen.exact, goal=goal, expected=expected,
        calibration=calibration, schema=schema, features=features, log=log,
        columns=dataset.shape[1], suffix=Path(dataset.origin or "").suffix.lower(),
        reading={option: getattr(options, option) for option in SAVED_READ_OPTIONS},
        data_sha256=dataset.digest, packages=sorted(fitted.packages),
        versions=versions(fitted.packages),
        modules={module: source.is_package for module, source in fitted.sources.items()},
        sample_sizes=_sample_sizes(reference, final, options), score_map=final.score_map,
        log_columns=own.columns if own else [],
        training=_summarize(plan, rows, final, schema, log, reference),
    )  # fmt: skip
    warnings = _warnings(manifest, chosen, final, reference, options.max_fpr)
    file = ModelFile(replace(manifest, warnings=warnings), fitted.pickled, fitted.sources)
    needs = [label.partition(":")[2] for label in fitted.reads]
    return Exported(file, _summary(manifest, chosen, goal_text, final), needs)


def _training_rows(plan: Plan, options: Options) -> Ints:
    """Every row, or the latest `--train-span` as each fold had."""
    rows, times = np.arange(len(plan.dataset.y)), plan.rules.times
    if times is not None and options.train_span:
        span = time_scale_of(plan.dataset).span(options.train_span, "--train-span")
        rows = rows[times > times.max() - span]
    return rows


def _inputs(
    dataset: Dataset, fitted: PickledPipeline, own: Log | None, fold: Fold
) -> tuple[list[str], LogFeatures | None, Schema]:
    """The file's columns that the pipeline takes, the derived features, and the columns to read."""
    features = [name for name in fitted.columns if name in dataset.schema.columns]
    derived = any(name in dataset.X and name not in features for name in fitted.columns)
    log = dataset.log if derived else None
    if own is not None:
        log = dataset.log or LogFeatures(own.time, calendar=False)
    names = [*features, *(log.inputs if log else ()), *(own.columns if own else ())]
    columns = dict(dataset.schema.only(names).columns)
    for name, column in columns.items():
        is_id = (log and name in log.id_columns) or len(column.levels or ()) > MOST_LEVELS
        if name not in features and is_id:
            columns[name] = replace(column, levels=(), low=None, high=None)
        elif name in features and column.new_share is not None:
            # Where the folds tested new levels, the promise allows for them: they are no drift.
            tested = dataset.X[name].iloc[fold.test].dropna()
            new = np.count_nonzero(~tested.isin(dataset.X[name].iloc[fold.train].unique()))
            share = max(column.new_share, new / max(len(tested), 1))
            columns[name] = replace(column, new_share=float(share))
    return features, log, replace(dataset.schema, columns=columns)


def _expected(chosen: GoalThreshold, final: FinalFit, reference: Reference) -> dict[str, float]:
    """The page's figures, unless they are not those of the saved model at the saved threshold."""
    quoted = chosen.quoted
    if final.reached is not None:
        positives, negatives = quoted.tp + quoted.fn, quoted.fp + quoted.tn
        tp, fp = reference.recall_at(final.reached) * positives, final.reached * negatives
        counts = Counts(tp, fp, positives - tp, negatives - fp)
        quoted = ThresholdMetrics(*counts, counts.precision(), counts.recall(), counts.f1())
    return {name: getattr(quoted, name) for name in (*RATES, "f1")}


def _sample_sizes(reference: Reference, final: FinalFit, options: Options) -> dict[str, float]:
    """The effective number of rows behind each promised rate."""
    cv = CrossValidation(reference.oof, options.only(ScoreOptions))
    cut = np.float64(reference.threshold)  # so that it is not rounded to float32 scores' precision
    scores = StrategyScores(cv, [replace(f, labels=f.scores >= cut) for f in reference.folds])
    sizes = {name: float(measure(scores, name)[1]) for name in RATES}
    if final.negatives:  # these follow from the held-out rows, too
        for name in ("false_positive_rate", "alert_rate"):
            sizes[name] = 1 / (1 / sizes[name] + 1 / final.negatives)
    return sizes


def _summarize(
    plan: Plan,
    rows: Ints,
    final: FinalFit,
    schema: Schema,
    log: LogFeatures | None,
    reference: Reference,
) -> TrainingSummary:
    dataset, times, roles = plan.dataset, plan.rules.times, plan.dataset.roles
    fitted, sample = final.pipeline, rows[:: 1 + len(rows) // SUMMARY_ROWS]
    settled = sample
    if times is not None and log is not None and log.windows:
        # Early in a log the windows are still filling, which is no drift in later rows.
        full = sample[times[sample] >= times.min() + log.gap + max(log.windows.values())]
        settled = full if len(full) >= MIN_SETTLED_SHARE * len(sample) else sample
    described = {name: sample if name in schema.columns else settled for name in fitted.columns}
    X = dataset.X if fitted.own_features is None else dataset.X.join(fitted.own_features)
    hashes = row_hashes(pd.DataFrame({n: dataset.column(n) for n in schema.columns}).iloc[rows])
    period = None
    if times is not None and roles.time is not None:
        first, last = float(times.min()), float(times.max())
        pause = float(np.diff(np.sort(times)).max())
        column = dataset.schema.columns[roles.time]
        period = TrainingPeriod(roles.time, column, first, last, plan.rules.label_delay, pause)
    return TrainingSummary(
        prevalence=float(dataset.y.mean()),
        inputs={n: histogram(X[n].iloc[at], row_weights(plan, at)) for n, at in described.items()},
        scores=_score_histogram(final, reference),
        rows=bloom_filter(hashes, *ROW_FILTER),
        duplicate_rate=float(pd.Series(hashes).duplicated(keep=False).mean()),
        ids={
            name: bloom_filter(
                id_hashes(dataset.column(name).dropna().unique().tolist()), *ID_FILTER
            )
            for name in (log.id_columns if log else ())
            if schema.columns[name].kind == "category"
        },
        period=period,
        weight=roles.weight,
        group=roles.group,
    )


def _score_histogram(final: FinalFit, reference: Reference) -> Histogram:
    """The scores to expect on new rows, against which `check` measures drift."""
    like = reference.pooled
    if reference.ties:  # another fit's few scores would fall in other bins
        like = final.served
    elif reference.oof.split == "time" and final.score_map is None:
        like = reference.sorted_folds[-1]
    both = ClassScores.pooled([like.positives, like.negatives])
    return histogram(pd.Series(both.scores), both.weights)


def _summary(manifest: Manifest, chosen: GoalThreshold, goal_text: str, final: FinalFit) -> str:
    if manifest.threshold is None or manifest.calibration is None:
        return f"no threshold ({goal_text} out of fold)."
    expected = manifest.expected
    [probability] = probability_function(manifest.calibration)(np.array([manifest.cutoff]))
    text = (
        f"the threshold {chosen.threshold} ({goal_text} out of fold), which is a calibrated "
        f"probability of {rate(probability)}. Expect precision {expected['precision']:.3f} "
        f"and recall {expected['recall']:.3f}, with alerts on {rate(expected['alert_rate'])} of "
        f"rows and a false positive rate of {rate(expected['false_positive_rate'])}."
    )
    if final.held_out:
        text += (
            f" {final.held_out:,} rows were kept out of the fit, to set the scale of its scores."
        )
    return text


def _nearest(chosen: GoalThreshold) -> str:
    if (nearest := chosen.nearest) is None:
        return ""
    return (
        f" The nearest that it can reach is precision {nearest.precision:.3f} and recall "
        f"{nearest.recall:.3f}, at a false positive rate of {rate(nearest.false_positive_rate)}."
    )


def _warnings(
    manifest: Manifest, chosen: GoalThreshold, final: FinalFit, reference: Reference, max_fpr: float
) -> list[str]:
    if manifest.threshold is None:
        return ["It raises no alert, as that costs less than any threshold."]
    expected, found = manifest.expected, []
    if chosen.unstable:
        found.append(
            "A threshold did not carry over from fold to fold, so these figures are from the rows "
            "that chose it, and are optimistic. Check the model soon."
        )
    falls_short = (
        manifest.goal == "fpr"
        and reference.ties
        and expected["false_positive_rate"] < (1 - TOLERANCE) * max_fpr
    )
    if final.reached is None and chosen.nearest is None and not falls_short:
        return found
    return [
        *found,
        "Its scores tie, so no threshold sits at the goal. The nearest that it can reach is a "
        f"false positive rate of {rate(expected['false_positive_rate'])}, with recall "
        f"{expected['recall']:.3f}.",
    ]
