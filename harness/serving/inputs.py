"""Read new rows by a model's schema, and make the features that its pipeline takes."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from harness.arrays import Floats
from harness.data.frames import as_frame
from harness.errors import UsageError, join_names
from harness.formats.model import Manifest
from harness.options import ReadOptions
from harness.read.drift import DriftReport, check_drift
from harness.read.formats.files import from_frame, read_table
from harness.read.infer.typed import apply_schema
from harness.read.new_rows import require_columns
from harness.read.sources import errors_prefixed
from harness.read.table import RawTable
from harness.serving.history import History, Joined
from harness.serving.snapshot import FileSnapshot, FrameSnapshot

Rows: TypeAlias = pd.DataFrame | ArrayLike | str | os.PathLike[str]


@dataclass(frozen=True)
class NewRows:
    """Rows to score: the raw `table`, the model's columns as a typed `frame`, and any warnings."""

    table: RawTable
    frame: pd.DataFrame
    unreadable: list[str]
    private: list[str]
    drift: DriftReport


@dataclass(frozen=True)
class Features:
    """The pipeline's input `X`, what is wrong with the history, and the history's last time."""

    X: pd.DataFrame
    faults: DriftReport
    history_end: float = -np.inf


class InputReader:
    """The reader of one model's inputs. It keeps the last history while that is unchanged.

    Args:
        finite: Whether infinity must be read as a missing value.
        own_features: The strategy's `history_features`, as a function of a log and its time column.
    """

    def __init__(
        self,
        manifest: Manifest,
        finite: bool,
        own_features: Callable[[pd.DataFrame, str], pd.DataFrame],
    ) -> None:
        self._manifest, self._finite, self._own_features = manifest, finite, own_features
        self._last: tuple[ReadOptions, FileSnapshot | FrameSnapshot, History] | None = None
        # A new card is no drift, unless the card is itself a feature.
        columns = {
            name: column if name in manifest.features else replace(column, levels=None)
            for name, column in manifest.schema.columns.items()
        }
        self._drift_schema = replace(manifest.schema, columns=columns)

    def read(self, source: Rows, reading: ReadOptions) -> NewRows:
        """Read and type the rows, and compare them with the training rows."""
        schema = self._manifest.schema
        with errors_prefixed(path_of(source)):
            table = require_columns(self._table(source, reading), schema.columns, "The model")
            typed = apply_schema(table, schema, reading, self._finite)
        texts, private = [n.text for n in typed.notes], [n.private for n in typed.notes]
        drift = check_drift(typed.frame, self._drift_schema)
        return NewRows(table, typed.frame, texts, private, drift)

    def features(
        self, new: NewRows, history: Rows | None, reading: ReadOptions, labels: Floats | None = None
    ) -> Features:
        """Add the derived features of a log. `labels` are the new rows' own, where known."""
        manifest, log, rows = self._manifest, self._manifest.log, new.frame
        if history is not None and not manifest.needs_history:
            raise UsageError("This model has no history features, so it takes no history.")
        if log is None:
            return Features(rows, DriftReport())
        X = rows[manifest.features]
        labels = np.full(len(rows), np.nan) if labels is None else labels
        if not manifest.needs_history:
            return Features(log.extend(X, rows, labels), DriftReport())
        if history is None:
            whose = f", with labels, of each {join_names(log.entities)}" * bool(log.entities)
            raise UsageError(
                f"This model needs the earlier rows{whose}. Pass --history FILE, or history= from "
                "Python."
            )
        if (undated := rows[log.time].isna().to_numpy()).any():
            raise UsageError(
                f"Column {log.time!r} has no value in row {join_names(rows.index[undated], 5)}."
            )
        if not len(rows):
            return Features(X, DriftReport())
        past, joined = self._joined(new, history, reading, labels)
        derived = log.derive(joined.frame, joined.labels, len(joined.frame) - len(X))
        # As one array, since pandas takes as long over each column of one row as of thousands.
        parts = [X, pd.DataFrame(derived.to_numpy(), X.index, derived.columns)]
        if manifest.log_columns:
            own = self._own(past.whole_log(rows, joined), log.time)
            parts.append(own.iloc[-len(X) :].set_axis(X.index))
        X = pd.concat(parts, axis=1)
        if manifest.training and X.columns.tolist() != list(manifest.training.inputs):
            X = X[list(manifest.training.inputs)]
        return Features(X, past.report(rows, joined), past.last_time)

    def _own(self, log: pd.DataFrame, time: str) -> pd.DataFrame:
        """The strategy's own features of the whole log."""
        wanted = self._manifest.log_columns
        try:
            return self._own_features(log[[name for name in wanted if name in log]], time)
        except (KeyError, AttributeError):
            if not (absent := [repr(name) for name in wanted if name not in log]):
                raise
        raise UsageError(
            f"The model's own history features need more columns. The history lacks "
            f"{join_names(absent)}."
        )

    def _joined(
        self, new: NewRows, source: Rows, reading: ReadOptions, labels: Floats
    ) -> tuple[History, Joined]:
        manifest, last = self._manifest, self._last  # another thread may replace it
        if last is not None and last[0] == reading and last[1].matches(source):
            joined = last[2].join(new.frame, new.table.frame, labels)
            if last[1].matches(source, joined.related):
                return last[2], joined
        snapshot: FileSnapshot | FrameSnapshot | None = None
        if (path := path_of(source)) is not None:
            snapshot = FileSnapshot(path)
        elif isinstance(source, pd.DataFrame):
            assert manifest.log is not None
            names = {*manifest.log.inputs, *manifest.log_columns, manifest.target}
            snapshot = FrameSnapshot(source, names)
        with errors_prefixed(path):
            history = History(self._table(source, reading), manifest, reading)
        self._last = None if snapshot is None else (reading, snapshot, history)
        return history, history.join(new.frame, new.table.frame, labels)

    def _table(self, source: Rows, reading: ReadOptions) -> RawTable:
        """Read a DataFrame or a file, with the training file's options if of the same type."""
        manifest = self._manifest
        if (name := path_of(source)) is None:
            return from_frame(as_frame(source))
        if Path(name).suffix.lower() == manifest.suffix:
            overrides = {key: value for key, value in asdict(reading).items() if value}
            reading = ReadOptions(**manifest.reading | overrides)
        table = read_table(Path(os.path.expanduser(name)), reading)
        if not (reading.no_header and manifest.reading["no_header"]):
            return table
        width, trained = table.frame.shape[1], manifest.columns
        if width not in (trained, trained - 1):
            raise UsageError(f"It has {width} columns, where the training file had {trained}.")
        names = [f"c{number + 1}" for number in range(trained)]
        if width < trained:  # the target is absent, so the later columns have moved up
            names.remove(manifest.target)
        return replace(table, frame=table.frame.set_axis(names, axis=1))


def path_of(source: object) -> str | None:
    """The path, if the rows are given as one."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def refuse(report: DriftReport, source: object, allow_drift: bool) -> None:
    """Raise if the report has a reason not to score the rows, unless that is allowed."""
    if report.refusals and not allow_drift:
        with errors_prefixed(path_of(source)):
            raise UsageError(f"{' '.join(report.refusals)} --allow-drift scores it all the same.")
