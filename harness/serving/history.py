"""The earlier rows of a log at `predict`: index them once, check them, and join the new rows."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from harness.arrays import Floats, Ints, distinct
from harness.data.frames import concat_rows
from harness.data.schema import ColumnSchema
from harness.data.times import TimeScale, as_numbers
from harness.errors import UsageError, join_names
from harness.formats.model import Manifest
from harness.options import ReadOptions
from harness.read.drift import MIN_VALUES, DriftReport, check_drift
from harness.read.infer.levels import infer_levels, match_levels
from harness.read.infer.texts import TextCells
from harness.read.infer.typed import apply_schema
from harness.read.new_rows import require_columns
from harness.read.table import RawTable
from harness.read.target import encode_known_labels
from harness.serving.distributions import id_hashes, row_hashes, share_held

PAUSE_FACTOR = 2  # a pause this many times as long as any in training means missing rows
HOLE_SHARE = 0.25  # of the time that the features look back; less may be a real outage
FOREIGN_SHARE = 0.2  # a history with fewer of training's IDs than this may be of other entities


class _EntityIndex:
    """The rows of each ID of one entity column."""

    def __init__(self, cells: pd.Series) -> None:
        self.values = infer_levels(TextCells(cells), isinstance(cells.dtype, pd.CategoricalDtype))
        self.ids, codes = self.values.categories.tolist(), self.values.codes
        self._schema = ColumnSchema("category", levels=tuple(self.ids))
        self._codes = {each: code for code, each in enumerate(self.ids)}
        self._order = np.argsort(codes, kind="stable")
        self._starts = np.searchsorted(codes[self._order], np.arange(len(self.ids) + 1))

    def match(self, typed: pd.Series, cells: pd.Series) -> "pd.Categorical[str]":
        """New rows' IDs as the history spells them. Their raw `cells` are read only if need be."""
        values = typed.array
        if isinstance(values, pd.Categorical) and all(n in self._codes for n in values.categories):
            return values
        return match_levels(cells, self._schema)

    def encode(self, values: "pd.Categorical[str]") -> Ints:
        """Each value's code, or -1 if it is missing. New IDs get codes after the history's."""
        levels = enumerate(values.categories.tolist(), len(self.ids))
        codes = [*(self._codes.get(each, new) for new, each in levels), -1]
        return np.take(codes, values.codes)

    def rows(self, codes: Ints) -> list[Ints]:
        """The positions of the rows of each of these IDs that the history has."""
        known = np.unique(codes[(codes >= 0) & (codes < len(self.ids))])
        return [self._order[self._starts[code] : self._starts[code + 1]] for code in known]


@dataclass(frozen=True)
class Joined:
    """New rows, with the history's rows that share an entity with them.

    Attributes:
        ids: The new rows' entity columns, spelt as in the history.
        related: The positions of those earlier rows.
        repeated: The positions of the ones that are the new rows themselves.
        frame: The built-in features' inputs, with IDs as codes: the related rows that are not
            repeated, and then the new rows. `labels` goes with it.
        unknown: The entity columns in which the history has no ID of any new row.
    """

    ids: dict[str, "pd.Categorical[str]"]
    related: Ints
    repeated: Ints
    frame: pd.DataFrame
    labels: Floats
    unknown: list[str]


class History:
    """A history, read by a model's schema and indexed by entity."""

    def __init__(self, table: RawTable, manifest: Manifest, reading: ReadOptions) -> None:
        assert manifest.log is not None
        log = self._log = manifest.log
        self._training = manifest.training
        targets = [manifest.target] if log.entities else []
        needed = [name for name in log.inputs if name not in log.dates]
        table = require_columns(table, [*needed, *targets], "The history")
        for name in manifest.log_columns:  # the strategy's own features need not use them all
            with suppress(UsageError):
                table = require_columns(table, [name], "")
        names = [n for n in dict.fromkeys([*manifest.log_columns, *needed]) if n in table.frame]
        self._entities = {name: _EntityIndex(table.frame[name]) for name in log.id_columns}
        others = manifest.schema.only(name for name in names if name not in self._entities)
        typed = apply_schema(table, others, reading).frame
        ids = {name: index.values for name, index in self._entities.items()}
        self._frame = typed.assign(**ids)[names]
        self._arrays = {name: typed[name].to_numpy() for name in needed if name not in ids}
        # The distance to another date takes nothing from earlier rows.
        self._arrays |= dict.fromkeys(log.dates, self._arrays[log.time])
        self._times, self._scale = as_numbers(typed[log.time]), TimeScale.detect(typed[log.time])
        self._labels = np.full(len(typed), np.nan)
        if targets:
            self._labels = encode_known_labels(
                table.frame[manifest.target], manifest.positive, manifest.negatives, table.unit
            )
        dated = ~np.isnan(self._times)
        self._sorted = np.sort(self._times[dated])
        self._labelled = np.sort(self._times[dated & ~np.isnan(self._labels)])
        pauses = np.diff(self._sorted)
        self._period = manifest.training and manifest.training.period
        longest = self._period.longest_pause if self._period else pauses.max(initial=0)
        self._usual_pause = PAUSE_FACTOR * longest
        self._allowed_pause = max(
            self._usual_pause, min(log.windows.values(), default=self._scale.day)
        )
        self._holes = np.flatnonzero(pauses > self._allowed_pause)
        columns = {name: replace(manifest.schema.columns[name], levels=None) for name in names}
        drift = check_drift(self._frame, replace(manifest.schema, columns=columns))
        self._faults = [f"In the history: {text}" for text in drift.refusals]
        self._faults += self._label_faults(manifest.target) if targets else []
        self._recognised = self._recognise()

    @property
    def last_time(self) -> float:
        """The time of the latest row."""
        return float(self._sorted[-1]) if len(self._sorted) else -np.inf

    def join(self, rows: pd.DataFrame, cells: pd.DataFrame, labels: Floats) -> Joined:
        """Find the past of the typed `rows`, whose raw `cells` give their IDs.

        A row that the history also holds counts once, with the history's label if it has none.
        """
        ids = {name: each.match(rows[name], cells[name]) for name, each in self._entities.items()}
        codes = {name: self._entities[name].encode(values) for name, values in ids.items()}
        found = {name: self._entities[name].rows(each) for name, each in codes.items()}
        times = as_numbers(rows[self._log.time])
        parts = [part for each in found.values() for part in each]
        if not codes or np.all([each < 0 for each in codes.values()], axis=0).any():
            parts.append(np.flatnonzero(np.isin(self._times, times)))  # no ID leads to these
        related = distinct(np.concatenate([np.empty(0, np.intp), *parts]))
        old = {name: values[related] for name, values in self._arrays.items()}
        new = {name: rows[name].to_numpy() for name in old}
        for name, each in codes.items():
            old[name], new[name] = map(
                _as_floats, (self._entities[name].values.codes[related], each)
            )
        same = np.full(len(rows), -1)
        if len(candidates := np.flatnonzero(np.isin(self._times[related], times))):
            held = self._frame.iloc[related[candidates]]
            same = np.append(candidates, -1)[_positions_in(held, rows.assign(**ids)[held.columns])]
        kept, repeated = np.ones(len(related), bool), related[same[same >= 0]]
        kept[same[same >= 0]], labels = False, labels.copy()
        given = labels[same >= 0]
        labels[same >= 0] = np.where(np.isnan(given), self._labels[repeated], given)
        columns = {name: np.concatenate([old[name][kept], new[name]]) for name in old}
        labels = np.concatenate([self._labels[related[kept]], labels])
        unknown = [name for name, each in found.items() if not each and (codes[name] >= 0).any()]
        return Joined(ids, related, repeated, pd.DataFrame(columns, copy=False), labels, unknown)

    def whole_log(self, rows: pd.DataFrame, joined: Joined) -> pd.DataFrame:
        """All the dated history followed by the new rows."""
        kept = ~np.isnan(self._times)
        kept[joined.repeated] = False
        return concat_rows([self._frame[kept], rows.assign(**joined.ids)[self._frame.columns]])

    def report(self, rows: pd.DataFrame, joined: Joined) -> DriftReport:
        """What makes this the wrong history for the new rows."""
        if not len(self._sorted):
            return DriftReport([f"The history has no row with a time in {self._log.time!r}."])
        report = DriftReport(list(self._faults))
        times = np.sort(as_numbers(rows[self._log.time]))
        self._check_times(float(times[0]), report)
        latest = self._sorted[(self._sorted.searchsorted(times[1:], "right") - 1).clip(0)]
        pause = (times[1:] - np.maximum(times[:-1], latest)).max(initial=0)
        if pause > self._allowed_pause:
            report.remarks.append(
                f"The new rows pause for {self._span(pause)}, and the history does not fill that."
            )
        self._check_ids(joined.unknown, len(rows), report)
        return report

    def _label_faults(self, target: str) -> list[str]:
        positives, negatives = ((self._labels == label).sum() for label in (1, 0))
        if not negatives:
            return [f"The history has no {'negative ' * bool(positives)}label in {target!r}."]
        expected = negatives * self._training.prevalence if self._training else 0
        if not positives and expected >= MIN_VALUES:
            return [f"The history has no positive in {target!r}, where {expected:,.0f} are usual."]
        return []

    def _recognise(self) -> dict[str, bool | None]:
        """Whether each entity column holds the IDs of training, or None if that is not clear."""
        found: dict[str, bool | None] = dict.fromkeys(self._entities)
        for name, held in self._training.ids.items() if self._training else ():
            share, margin = share_held(held, id_hashes(self._entities[name].ids))
            if share > margin or (share < FOREIGN_SHARE and margin < 1 - FOREIGN_SHARE):
                found[name] = share > margin
        return found

    def _check_times(self, first: float, report: DriftReport) -> None:
        """Look for rows or labels that are missing from the time before the `first` new row."""
        log, times, allowed = self._log, self._sorted, self._allowed_pause
        began = self._period.first if self._period else times[0]
        start = max(began, first - log.gap - max(log.windows.values(), default=allowed))
        earlier = int(times.searchsorted(first, "right"))
        lag = first - (times[earlier - 1] if earlier else began)
        holes = self._holes[(times[self._holes + 1] > start) & (self._holes + 1 < earlier)]
        if lag > self._usual_pause:
            text = f"The history has no row in the {self._span(lag)} before the new rows."
            (report.refusals if lag > allowed else report.remarks).append(text)
        elif len(holes):
            lengths = times[holes + 1] - np.maximum(times[holes], start)
            hole = holes[lengths.argmax()]
            ends = self._scale.period(times[hole : hole + 2])
            text = f"The history has no row between {ends[0]} and {ends[1]}."
            grave = lengths.sum() > HOLE_SHARE * (first - start)
            (report.refusals if grave else report.remarks).append(text)
        if lag <= allowed and times[0] - start > allowed:
            report.refusals.append(
                f"The history starts {self._span(first - times[0])} before the new rows, and the "
                f"features look back at least {self._span(first - start)}."
            )
        if len(self._labelled) and not report.refusals:
            known = int(self._labelled.searchsorted(first - log.gap, "right"))
            late = first - log.gap - (self._labelled[known - 1] if known else times[0])
            if late > allowed:
                text = f"The history's labels are {self._span(late)} later than --gap allows."
                (report.refusals if late > log.gap else report.remarks).append(text)

    def _check_ids(self, unknown: list[str], rows: int, report: DriftReport) -> None:
        """Tell new customers, who are scored, from a history of other IDs, which is refused."""
        if not unknown:
            return
        text = f"The history holds no {join_names(map(repr, unknown))} of any new row."
        known = [self._recognised[name] for name in unknown]
        all_new = len(unknown) == len(self._entities) and (len(unknown) > 1 or None in known)
        if False in known:
            report.refusals.append(f"{text} Its IDs are not those that the model was trained on.")
        elif rows >= MIN_VALUES:
            (report.refusals if all_new else report.remarks).append(text)

    def _span(self, length: float) -> str:
        if not self._scale.seconds or self._scale.code:
            return f"{length:,.4g} units of {self._log.time!r}"
        days = length / self._scale.day
        return f"{days:,.1f} days" if days >= 1 else f"{24 * days:.1f} hours"


def _as_floats(codes: Ints) -> Floats:
    return np.where(codes < 0, np.nan, codes.astype(float))


def _positions_in(old: pd.DataFrame, new: pd.DataFrame) -> Ints:
    """For each new row, the position of an equal old one, or -1.

    No old row is matched twice, so a payment that was really made twice still counts twice.
    """
    before, after = (
        pd.MultiIndex.from_arrays([hashes, hashes.groupby(hashes).cumcount()])
        for hashes in (pd.Series(row_hashes(old)), pd.Series(row_hashes(new)))
    )
    return before.get_indexer(after)
