"""Gather the results of a plan's jobs into the out-of-fold predictions that scoring takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from harness.arrays import Floats
from harness.data.folds import time_scale_of
from harness.data.frames import group_codes
from harness.data.schema import MOST_LEVELS, kind_of
from harness.data.splits import Fold, are_forward
from harness.data.times import as_numbers
from harness.description import StrategyDescription
from harness.predictions import (
    CustomMetric,
    FoldRows,
    LabelledPredictions,
    LearningCurveFit,
    OutOfFold,
    Predictions,
    SegmentCodes,
    StrategyPredictions,
)
from harness.run.cache import FitResult
from harness.run.jobs import Job, JobKind, Plan
from harness.run.runner import StrategyRun

EXTRAS: tuple[JobKind, JobKind] = ("leak", "explain")
MISSING_LEVEL = "(missing)"

Converted = TypeVar("Converted")


class _LazyResults(Sequence[Converted]):
    """A sequence with one item for each job, made from its result each time it is read."""

    def __init__(
        self, run: StrategyRun, jobs: list[Job], make: Callable[[Job, FitResult], Converted]
    ):
        self._run, self._jobs, self._make = run, jobs, make

    def __len__(self) -> int:
        return len(self._jobs)

    def __getitem__(self, index: Any) -> Any:
        job = self._jobs[index]
        if isinstance(job, list):
            return _LazyResults(self._run, job, self._make)
        return self._make(job, self._run.results[job]())


def out_of_fold(
    plan: Plan, runs: Sequence[StrategyRun], custom_metrics: Mapping[str, CustomMetric]
) -> OutOfFold:
    """Every run's predictions, with the labels and the other columns that scoring needs."""
    dataset, rules, roles = plan.dataset, plan.rules, plan.dataset.roles
    strategies = [_strategy_predictions(plan, run) for run in runs]
    if roles.baseline_score is not None:
        strategies.append(_baseline(plan, roles.baseline_score, {run.spec.name for run in runs}))
    days = (
        None
        if rules.times is None
        else (rules.times // time_scale_of(dataset).day).astype(np.int64)
    )
    return OutOfFold(
        dataset.y,
        [_fold_rows(plan, fold) for fold in plan.folds],
        strategies,
        dataset.split,
        units=rules.duplicates if rules.groups is None else rules.groups,
        days=days,
        dated=days is not None and time_scale_of(dataset).seconds > 0,
        forward=dataset.split == "given" and are_forward(plan.folds),
        has_history=bool(roles.entity),
        weights=plan.population_weights,
        accounts=None if roles.account is None else group_codes(dataset.column(roles.account)),
        amounts=as_numbers(dataset.column(c)) if isinstance(c := roles.cost_fn, str) else None,
        segments={name: _segments(dataset.column(name)) for name in roles.by},
        custom_metrics=custom_metrics,
    )


def _fold_rows(plan: Plan, fold: Fold) -> FoldRows:
    train, test, times = fold.train, fold.test, plan.rules.times
    rows = FoldRows(test, len(train), int(plan.dataset.y[train].sum()), fold.repeat)
    if times is None:
        return rows
    period = time_scale_of(plan.dataset).period
    before, during = times[train], times[test]
    return replace(
        rows,
        train_period=period(before),
        test_period=period(during),
        test_times=(float(during.min()), float(during.max())),
        trained_on_past=bool(before.max() <= during.min()),
    )


def _strategy_predictions(plan: Plan, run: StrategyRun) -> StrategyPredictions:
    if run.failure is not None:
        return StrategyPredictions(run.spec.description, run.failure, run.selected)
    y, weights = plan.dataset.y, plan.population_weights

    def curve(job: Job, result: FitResult) -> LearningCurveFit:
        test = plan.folds[job.number].test
        train, train_sample = plan.curve_rows(job.number, job.share)
        predictions, cut = result.predictions, len(test)
        assert predictions.labels is not None
        training, validation = (
            LabelledPredictions(
                y[rows],
                Predictions(predictions.scores[part], predictions.labels[part]),
                None if weights is None else weights[rows],
            )
            for rows, part in ((train_sample, slice(cut, None)), (test, slice(cut)))
        )
        return LearningCurveFit(job.share, len(train), training, validation)

    def leaky(_: Job, result: FitResult) -> LabelledPredictions:
        assert result.y_true is not None
        return LabelledPredictions(result.y_true, result.predictions)

    def permuted(_: Job, result: FitResult) -> Mapping[str | None, Floats]:
        assert result.permuted is not None
        names = [None, *plan.dataset.X.columns, *result.own_features]
        return dict(zip(names, result.permuted, strict=True))

    leaks, explained = (run.done(kind) if run.all_done(kind) else [] for kind in EXTRAS)
    asked = any(job.kind == "leak" for job in run.jobs) and (run.selected or bool(leaks))
    return StrategyPredictions(
        run.spec.description,
        selected=run.selected,
        folds=_LazyResults(run, run.done("fold"), lambda _, result: result.predictions),
        curve=_LazyResults(run, run.done("curve"), curve),
        leak=_LazyResults(run, leaks, leaky) if asked else None,
        permuted=_LazyResults(run, explained, permuted),
    )


def _baseline(plan: Plan, column: str, taken: set[str]) -> StrategyPredictions:
    """The `--baseline-score` column as a strategy. Only 0/1 scores have their own threshold."""
    scores = as_numbers(plan.dataset.column(column))
    binary, margin = np.isin(scores, (0, 1)).all(), bool(scores.min() < 0 or scores.max() > 1)
    parts = (scores[fold.test] for fold in plan.folds)
    name = f"{column} (in use)" if column in taken else column
    doc = f"The scores that the system in use gave, from the column {column}. Nothing is fitted."
    return StrategyPredictions(
        StrategyDescription(name, doc=doc, marks=("baseline",), version=column),
        folds=[Predictions(part, part == 1 if binary else None, margin=margin) for part in parts],
    )


def _segments(values: "pd.Series[Any]") -> SegmentCodes:
    """The segments of a `--by` column: its months, its quintiles or its levels."""
    if kind_of(values) == "text":  # its words are never published
        return SegmentCodes(np.where(values == "", 1, 0), ["has text", MISSING_LEVEL])
    if kind_of(values) == "date":
        codes, months = pd.factorize(values.to_numpy("datetime64[M]"), sort=True)
        names = [str(month)[:7] for month in months]
    elif kind_of(values) == "number" and values.nunique() > MOST_LEVELS:
        codes, ranges = pd.factorize(pd.qcut(values, 5, duplicates="drop"), sort=True)
        names = [f"{each.left:.4g} to {each.right:.4g}" for each in ranges]
    else:
        codes, levels = pd.factorize(values, sort=True)
        names = [f"{level:.15g}" if isinstance(level, float) else str(level) for level in levels]
    if (codes < 0).any():
        return SegmentCodes(np.where(codes < 0, len(names), codes), [*names, MISSING_LEVEL])
    return SegmentCodes(codes, names)
