"""Score exported models on newly labelled rows, and compare each with what it promised."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import numpy as np
import pandas as pd

from harness.arrays import Bools, Floats
from harness.data.frames import group_codes
from harness.data.schema import ColumnSchema, Schema
from harness.data.times import TimeScale, as_numbers, young_labels_start
from harness.errors import UsageError
from harness.formats.model import Manifest
from harness.options import GateOptions, Goal, Options, ReadOptions, ScoreOptions
from harness.predictions import FoldRows, OutOfFold, Predictions
from harness.read.infer.typed import apply_schema
from harness.read.new_rows import require_columns
from harness.read.sources import errors_prefixed
from harness.read.target import encode_known_labels
from harness.report.check import CalibrationBin, CheckedModel, CheckReport, Figure, Promise
from harness.score.gates import Gates
from harness.score.inference import Estimate, compare, critical_value, holm, wilson
from harness.score.metrics import values_of
from harness.score.scorer import StrategyScorer
from harness.score.strategy_scores import StrategyScores
from harness.serving.distributions import row_hashes, share_held, stability_index
from harness.serving.inputs import Features, NewRows, Rows, path_of, refuse
from harness.serving.rates import RATES, is_broken, measure

if TYPE_CHECKING:
    from harness.serving.model import Model

CALIBRATION_BINS = 5
MIN_OVERLAP = 0.02  # the share of training rows, beyond the usual duplicates, that is refused


@dataclass(frozen=True)
class _Batch:
    """The rows as one model reads them. `times` is None unless it was split by time."""

    model: "Model"
    new: NewRows
    labels: Floats
    features: Features
    times: pd.Series | None


def check_models(
    models: Sequence["Model"], data: Rows, history: Rows | None, options: Options
) -> CheckReport:
    """Check the models on the same rows. The first is the one in use."""
    if (options.cost_fp is None) != (options.cost_fn is None):
        raise UsageError("Give both --cost-fp and --cost-fn.")
    options = replace(options, metric=(), compare=None, daily_alerts=None)
    gates, notes = Gates(options.only(GateOptions), (), "", ""), list[str]()
    any_needs = any(model.manifest.needs_history for model in models)
    batches = [
        _read(
            model, data, history if model.manifest.needs_history or not any_needs else None, options
        )
        for model in models
    ]
    first = batches[0]
    if any(not np.array_equal(each.labels, first.labels, equal_nan=True) for each in batches):
        raise UsageError("These models predict different labels, so they cannot be compared.")
    times = next((each.times for each in batches if each.times is not None), None)
    with errors_prefixed(path_of(data)):
        kept = _mature(batches, options, notes)
        for batch in batches:
            _refuse_training_rows(batch, kept)
        oof = _as_one_fold(first, times, kept, options, notes)
    scorer = StrategyScorer(oof, options.only(ScoreOptions))
    results = [_check(batch, kept, scorer, gates) for batch in batches]
    checked = _compared(results, scorer)
    origin = path_of(data)
    return CheckReport(
        name=options.name or (Path(origin).name.partition(".")[0] if origin else "check"),
        origin=origin and str(Path(os.path.expanduser(origin)).absolute()),
        digest=hashlib.sha256(row_hashes(first.new.frame).tobytes()).hexdigest(),
        rows=len(oof.y),
        positives=int(oof.y.sum()),
        prevalence=float(np.average(oof.y, weights=oof.weights)),
        period=None if times is None else TimeScale.detect(times).period(as_numbers(times)[kept]),
        rank_by=scorer.rank_by,
        metrics=scorer.metric_records,
        models=checked,
        notes=notes,
        out=options.out,
    )


def _read(model: "Model", data: Rows, history: Rows | None, options: Options) -> _Batch:
    manifest, reading = model.manifest, options.only(ReadOptions)
    new, times = model.inputs.read(data, reading), None
    with errors_prefixed(path_of(data)):
        table = require_columns(new.table, [manifest.target], "The check")
        labels = encode_known_labels(
            table.frame[manifest.target], manifest.positive, manifest.negatives, table.unit
        )
        period = manifest.training and manifest.training.period
        if manifest.log is not None:
            times = new.frame[manifest.log.time]
        elif period and (period.label_delay or options.gap or period.column in table.frame):
            times = _column(new, period.column, period.schema, options)
    features = model.inputs.features(new, history, reading, labels)
    refuse(features.faults, history, options.allow_drift)
    return _Batch(model, new, labels, features, times)


def _column(new: NewRows, name: str, column: ColumnSchema, options: Options) -> pd.Series:
    """A column that the check needs and the model does not."""
    table = require_columns(new.table, [name], "The check")
    return apply_schema(table, Schema({name: column}), options.only(ReadOptions)).frame[name]


def _mature(batches: list[_Batch], options: Options, notes: list[str]) -> Bools:
    """The rows that have a label which is old enough to be final."""
    labels = batches[0].labels
    kept: Bools = ~np.isnan(labels)
    if not kept.all():
        notes.append(f"{np.count_nonzero(~kept):,} rows have no label, and are left out.")
    timed = [(each, each.times) for each in batches if each.times is not None]
    if options.gap is not None and not timed:
        raise UsageError("--gap needs a model that was exported with a split by time.")
    labelled = kept.sum()
    for batch, column in timed:
        times, delay = as_numbers(column), _label_delay(batch.model.manifest)
        if options.gap is not None:
            delay = TimeScale.detect(column).span(options.gap, "--gap", may_be_zero=True)
        # The labels were read no earlier than the latest row, and nothing shows that it was later.
        now = np.fmax.reduce(times, initial=batch.features.history_end)
        kept &= times <= now - delay
        if options.gap is None and kept.any():  # the positives may also show that they are late
            start = young_labels_start(times[kept], labels[kept].astype(np.int64))
            kept &= times < (np.inf if start is None else start)
    if young := int(labelled - kept.sum()):
        notes.append(
            f"{young:,} rows are left out, as they have no time or are so recent that their "
            "labels may not be in yet. If they are, pass --gap 0."
        )
    if len(np.unique(labels[kept])) < 2:
        raise UsageError(" ".join(["A check needs both positives and negatives.", *notes]))
    return kept


def _label_delay(manifest: Manifest) -> float:
    if manifest.training and manifest.training.period:
        return manifest.training.period.label_delay
    return manifest.log.gap if manifest.log else 0.0


def _refuse_training_rows(batch: _Batch, kept: Bools) -> None:
    manifest, name = batch.model.manifest, batch.model.name
    if (training := manifest.training) is None:
        return
    period = training.period
    # A time that is no date, epoch time or calendar code may start again from 0 in each file.
    if period and batch.times is not None and (scale := TimeScale.detect(batch.times)).seconds:
        times = as_numbers(batch.times)[kept]
        if inside := np.count_nonzero((times >= period.first) & (times < period.last)):
            start, end = scale.period(np.array([period.first, period.last]))
            raise UsageError(
                f"{inside:,} rows lie in the time that {name} was trained on, {start} to {end}, "
                "and would flatter it. Give only later rows."
            )
    usual = training.duplicate_rate
    share, margin = share_held(training.rows, row_hashes(batch.new.frame[kept]), usual)
    if share - usual > max(margin, MIN_OVERLAP):
        raise UsageError(
            f"{name} was trained on about {(share - usual) / (1 - usual):.0%} of these rows, which "
            "would flatter it. Give only new rows."
        )


def _as_one_fold(
    first: _Batch, times: pd.Series | None, kept: Bools, options: Options, notes: list[str]
) -> OutOfFold:
    """The kept rows as the one test fold of a run."""
    y, training = first.labels[kept].astype(np.int64), first.model.manifest.training

    def numbers(name: str, needed: Bools) -> Floats:
        values = as_numbers(_column(first.new, name, ColumnSchema("number"), options))[kept]
        if bad := np.count_nonzero(~(values[needed] >= 0)):
            raise UsageError(f"Column {name!r} is missing or negative in {bad:,} row(s).")
        return values

    oof = OutOfFold(y, [FoldRows(np.arange(len(y)), 0, 0)], [])
    weight = options.weight
    if weight is None and training and training.weight in first.new.table.frame:
        weight = training.weight
    elif weight is None and training and training.weight:
        notes.append(f"There is no column {training.weight!r} of weights, so each row counts once.")
    if weight is not None:
        oof = replace(oof, weights=numbers(weight, y >= 0))
        notes.append(f"Every rate and metric is the population's, by the weights in {weight!r}.")
    if isinstance(options.cost_fn, str):
        oof = replace(oof, amounts=numbers(options.cost_fn, y == 1))
    if training and training.group in first.new.table.frame:
        groups = group_codes(first.new.table.frame[training.group][kept])
        oof = replace(oof, split="group", units=groups)
    if times is not None:
        days = as_numbers(times)[kept] // TimeScale.detect(times).day
        oof = replace(oof, split="time", days=days.astype(np.int64))
    if options.account is not None:
        if oof.days is None:
            raise UsageError("--account needs a model that was exported with a split by time.")
        accounts = _column(first.new, options.account, ColumnSchema("category"), options)
        oof = replace(oof, accounts=group_codes(accounts[kept]))
    return oof


def _check(
    batch: _Batch, kept: Bools, scorer: StrategyScorer, gates: Gates
) -> tuple[CheckedModel, Estimate]:
    """One model's results, and its estimate of the metric that compares models."""
    model, manifest, oof = batch.model, batch.model.manifest, scorer.cv.oof
    X = batch.features.X[kept]
    values, alerts, probabilities = model.score(X)
    fixed: dict[Goal, float] = dict.fromkeys(get_args(Goal), manifest.cutoff)
    scores = StrategyScores(scorer.cv, [Predictions(values, alerts, probabilities)], fixed)
    estimates = scorer.estimates(scores)
    intervals, score_drift, drift = scorer.intervals(estimates), None, {}
    notes = [
        *model.notes,
        *batch.new.unreadable,
        *batch.new.drift.texts,
        *batch.features.faults.texts,
    ]
    if training := manifest.training:
        score_drift = stability_index(training.scores, pd.Series(values), oof.weights)
        drift = {
            name: stability_index(reference, X[name], oof.weights)
            for name, reference in training.inputs.items()
            if reference.kind != "date"  # later rows have later dates
        }
    else:
        notes.append(
            "Its file has an older format, so drift is not measured, and training rows would not "
            "be recognised. Export it again for those."
        )
    calibration = [] if probabilities is None else _calibration(oof, probabilities)
    promises = [_promise(name, manifest, scores) for name in RATES]
    metrics = {name: Figure(each.value, intervals[name]) for name, each in estimates.items()}
    # A rate that the page shows twice must have one confidence interval.
    metrics |= {p.name: p.delivered for p in promises if p.name in metrics and p.delivered}
    checked = CheckedModel(
        name=model.name,
        strategy=manifest.strategy,
        threshold=manifest.threshold,
        alerts=int(alerts.sum()),
        promises=promises,
        metrics=metrics,
        unmet=gates.unmet(values_of(estimates)),
        overall=calibration[0] if calibration else None,
        calibration=calibration[1:],
        score_drift=score_drift,
        drift=dict(sorted(drift.items(), key=lambda item: -item[1])),
        notes=notes,
    )
    return checked, estimates[scorer.rank_by]


def _figure(rate: float, rows: float) -> Figure:
    return Figure(rate, wilson(rate, rows, critical_value(np.inf)))


def _calibration(oof: OutOfFold, probabilities: Floats) -> list[CalibrationBin]:
    """One bin of all rows, then bins of rising probability that expect equally many positives."""
    weights = np.ones(len(oof.y)) if oof.weights is None else oof.weights
    _, levels = np.unique(probabilities, return_inverse=True)
    expected = np.bincount(levels, weights * probabilities)
    shares = (np.cumsum(expected) - expected / 2) / (expected.sum() or 1)
    bins, found = (CALIBRATION_BINS * shares).astype(int)[levels], []
    for rows in (bins >= 0, *(bins == number for number in np.unique(bins))):
        if total := float(weights[rows].sum()):
            mean, rate = (
                float(weights[rows] @ each[rows]) / total for each in (probabilities, oof.y)
            )
            effective = total**2 / float(np.square(weights[rows]).sum())
            found.append(CalibrationBin(mean, _figure(min(rate, 1), effective)))
    return found


def _promise(name: str, manifest: Manifest, scores: StrategyScores) -> Promise:
    delivered = measure(scores, name)
    shown = _figure(*delivered) if delivered[1] else None
    if name not in manifest.expected:
        return Promise(name, None, shown, False)
    # An older format lacks the sample size, so it is taken to be this one's.
    promised = manifest.expected[name], manifest.sample_sizes.get(name, delivered[1])
    stated = _figure(*promised) if name in manifest.sample_sizes else Figure(promised[0], None)
    return Promise(name, stated, shown, is_broken(name, promised, delivered))


def _compared(
    results: list[tuple[CheckedModel, Estimate]], scorer: StrategyScorer
) -> list[CheckedModel]:
    """Give the models distinct names, and each after the first its paired test against that."""
    (first, in_use), metric = results[0], scorer.metric_records[scorer.rank_by]
    tests = [compare(estimate, in_use, first.name, metric) for _, estimate in results[1:]]
    models, seen = [first], Counter([first.name])
    for (model, _), test, p in zip(results[1:], tests, holm([t.p for t in tests]), strict=True):
        seen[model.name] += 1
        name = model.name + f" ({seen[model.name]})" * (seen[model.name] > 1)
        models.append(replace(model, name=name, vs_first=replace(test, p=p)))
    return models
