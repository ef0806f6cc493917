"""Turn a plan's runs into the table of out-of-fold scores that scoring takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from harness.arrays import Floats
from harness.data.folds import time_scale_of
from harness.data.frames import level_numbers
from harness.data.schema import MOST_LEVELS, kind_of
from harness.data.splits import Fold
from harness.data.times import as_numbers
from harness.description import StrategyDescription
from harness.predictions import (
    CustomMetric,
    FoldRows,
    LabelledPredictions,
    LearningCurveFit,
    OutOfFold,
    Predictions,
    Segments,
    StrategyPredictions,
)
from harness.run.cache import FitResult
from harness.run.jobs import Job, Kind, Plan
from harness.run.runner import StrategyRun

EXTRAS: tuple[Kind, Kind] = ("leak", "explain")
NO_VALUE = "(missing)"

Item = TypeVar("Item")


class _OnDemand(Sequence[Item]):
    """One item for each job, made from its outcome whenever it is asked for."""

    def __init__(self, run: StrategyRun, jobs: list[Job], make: Callable[[Job, FitResult], Item]):
        self._run, self._jobs, self._make = run, jobs, make

    def __len__(self) -> int:
        return len(self._jobs)

    def __getitem__(self, place: Any) -> Any:
        job = self._jobs[place]
        if isinstance(job, list):
            return _OnDemand(self._run, job, self._make)
        return self._make(job, self._run.outcomes[job]())


def out_of_fold(
    plan: Plan, runs: Sequence[StrategyRun], own_metrics: Mapping[str, CustomMetric]
) -> OutOfFold:
    """Every run's scores, with the labels and the columns by which they are judged."""
    dataset, rules, roles = plan.dataset, plan.rules, plan.dataset.roles
    strategies = [_scores(plan, run) for run in runs]
    if roles.baseline_score is not None:
        strategies.append(_baseline(plan, roles.baseline_score, {run.spec.name for run in runs}))
    days = (
        None
        if rules.times is None
        else (rules.times // time_scale_of(dataset).day).astype(np.int64)
    )
    return OutOfFold(
        dataset.y,
        [_tested(plan, fold) for fold in plan.folds],
        strategies,
        dataset.split,
        units=rules.duplicates if rules.groups is None else rules.groups,
        days=days,
        accounts=None if roles.account is None else level_numbers(dataset.column(roles.account)),
        amounts=as_numbers(dataset.column(c)) if isinstance(c := roles.cost_fn, str) else None,
        segments={name: _segments(dataset.column(name)) for name in roles.by},
        own_metrics=own_metrics,
    )


def _tested(plan: Plan, fold: Fold) -> FoldRows:
    train, test, times = fold.train, fold.test, plan.rules.times
    tested = FoldRows(test, len(train), int(plan.dataset.y[train].sum()), fold.repeat)
    if times is None:
        return tested
    period = time_scale_of(plan.dataset).period
    return replace(tested, train_period=period(times[train]), test_period=period(times[test]))


def _scores(plan: Plan, run: StrategyRun) -> StrategyPredictions:
    if run.failure is not None:
        return StrategyPredictions(run.spec.about, run.failure, run.selected)
    y = plan.dataset.y

    def curve(job: Job, outcome: FitResult) -> LearningCurveFit:
        test, (train, seen) = plan.folds[job.number].test, plan.curve_rows(job.number, job.share)
        predictions, cut = outcome.predictions, len(test)
        assert predictions.labels is not None
        training, validation = (
            LabelledPredictions(
                y[rows], Predictions(predictions.scores[part], predictions.labels[part])
            )
            for rows, part in ((seen, slice(cut, None)), (test, slice(cut)))
        )
        return LearningCurveFit(job.share, len(train), training, validation)

    def leaky(_: Job, outcome: FitResult) -> LabelledPredictions:
        assert outcome.truth is not None
        return LabelledPredictions(outcome.truth, outcome.predictions)

    def permuted(_: Job, outcome: FitResult) -> Mapping[str | None, Floats]:
        assert outcome.permuted is not None
        return dict(zip([None, *plan.dataset.X.columns], outcome.permuted, strict=True))

    leaks, explained = (run.done(kind) if run.complete(kind) else [] for kind in EXTRAS)
    asked = any(job.kind == "leak" for job in run.jobs) and (run.selected or bool(leaks))
    return StrategyPredictions(
        run.spec.about,
        selected=run.selected,
        folds=_OnDemand(run, run.done("fold"), lambda _, outcome: outcome.predictions),
        curve=_OnDemand(run, run.done("curve"), curve),
        leak=_OnDemand(run, leaks, leaky) if asked else None,
        permuted=_OnDemand(run, explained, permuted),
    )


def _baseline(plan: Plan, column: str, taken: set[str]) -> StrategyPredictions:
    """The row of the system in use. Only scores of 0 and 1 come with a threshold of their own."""
    scores = as_numbers(plan.dataset.column(column))
    binary, margin = np.isin(scores, (0, 1)).all(), bool(scores.min() < 0 or scores.max() > 1)
    parts = (scores[fold.test] for fold in plan.folds)
    name = f"{column} (in use)" if column in taken else column
    doc = f"The scores that the system in use gave, from the column {column}. Nothing is fitted."
    return StrategyPredictions(
        StrategyDescription(name, doc=doc, marks=("baseline",), version=column),
        folds=[Predictions(part, part == 1 if binary else None, margin=margin) for part in parts],
    )


def _segments(values: "pd.Series[Any]") -> Segments:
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
        return Segments(np.where(codes < 0, len(names), codes), [*names, NO_VALUE])
    return Segments(codes, names)
