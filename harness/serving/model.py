"""Load an exported model, read new rows by its schema, and score them."""

import os
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from harness.arrays import Floats, Ints
from harness.data.frames import as_frame, concat_rows
from harness.errors import UsageError, join_names
from harness.formats.model import Manifest, read_model
from harness.formats.model.migrations import load_pipeline
from harness.options import ReadOptions
from harness.plugins.bundle import PACKAGE, SourceBundle
from harness.plugins.importer import Importer
from harness.read.drift import check_drift
from harness.read.formats.files import from_frame, read_table
from harness.read.infer.typed import apply_schema
from harness.read.new_rows import require_columns
from harness.read.sources import errors_prefixed
from harness.read.table import RawTable
from harness.read.target import encode_known_labels
from harness.run.cache import versions
from harness.serving.calibration import probability_function
from harness.steps.predict import predict_all, predict_scores
from harness.steps.prepare import DefaultPreparation

Rows: TypeAlias = pd.DataFrame | ArrayLike | str | os.PathLike[str]

# A process has one `sys.modules`, so only one model's own modules can be in it at a time.
_MODULES_LOCK = threading.RLock()


class Model:
    """A fitted model from `export`. It needs no strategy file, and threads may share it.

    The file holds a pickle, so open only one that you trust.

    Args:
        path: The model's file.

    Attributes:
        manifest: What was saved with it, such as `threshold`, `goal`, `expected` and `schema`.
        pipeline: The fitted pipeline, which takes typed features.
        notes: Any difference between the libraries that saved it and those that are here.

    Example:
        >>> model = harness.load_model("smote-lr.model.zip")
        >>> model.predict(pd.read_csv("today.csv")).query("alert == 1")
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        file = read_model(Path(path).expanduser())
        self.manifest, calibration = file.manifest, file.manifest.calibration
        self._calibrate = None if calibration is None else probability_function(calibration)
        self._importer = Importer(SourceBundle(sources=file.sources), search=False)
        # The user's helper modules may be imported as late as the first prediction.
        self._has_helpers = any(not name.startswith(PACKAGE) for name in file.sources)
        with _MODULES_LOCK, self._importer.mounted(), warnings.catch_warnings(action="ignore"):
            try:
                self.pipeline = load_pipeline(file.pickled, file.format)
            except ModuleNotFoundError as error:
                raise UsageError(f"{path} needs the module {error.name}. Install it.") from None
        # The default preparation itself treats infinity as a missing value.
        self._needs_finite = bool(self.manifest.log) or not isinstance(
            self.pipeline[0], DefaultPreparation
        )
        # scikit-learn does not promise that a model pickled by one version works in another.
        installed = versions(self.manifest.packages)
        self.notes = [
            f"The model was saved with {name} {version}, "
            f"and this is {installed.get(name, 'missing')}."
            for name, version in self.manifest.versions.items()
            if name in ("scikit-learn", "imbalanced-learn") and installed.get(name) != version
        ]

    def predict(
        self,
        frame: Rows,
        history: Rows | None = None,
        *,
        keep: Iterable[str] = (),
        allow_drift: bool = False,
        **reading: Any,
    ) -> pd.DataFrame:
        """Score new rows: each gets a `row` number, `score`, `alert` and `probability`.

        The result keeps the frame's index. Its `attrs["report"]` lists unreadable cells, unseen
        levels and mild drift.

        Args:
            frame: A DataFrame, or the path of a file.
            history: Earlier rows with labels, in either form, for a model with history features.
            keep: Columns to copy into the result. One whose name is taken gains an underscore.
            allow_drift: Score a batch in which a column has gone empty or has only new levels.
            **reading: The reading options, such as `date_order`.

        Raises:
            UsageError: If a column or the history is missing, or a column has drifted too far.
        """
        manifest, settings = self.manifest, ReadOptions(**reading)
        with errors_prefixed(_path_of(frame)):
            table = require_columns(
                _read_rows(frame, manifest, settings), manifest.schema.columns, "The model"
            )
            patterns = [keep] if isinstance(keep, str) else keep
            kept = [name for pattern in patterns for name in table.columns(pattern, "--keep")]
            typed = apply_schema(table, manifest.schema, settings, self._needs_finite)
            drift = check_drift(typed.frame, manifest.schema)
            if drift.refusals and not allow_drift:
                raise UsageError(
                    f"{' '.join(drift.refusals)} --allow-drift scores it all the same."
                )
        scores, probabilities = self._scores(_features(typed.frame, history, manifest, settings))
        alerts = scores >= (np.inf if manifest.threshold is None else manifest.threshold)
        columns: dict[str, object] = {"row": np.arange(1, len(scores) + 1), "score": scores}
        columns["alert"] = alerts.astype(int)
        if probabilities is not None:
            columns["probability"] = probabilities
        for name in dict.fromkeys(kept):
            unique = name
            while unique in columns or (unique != name and unique in kept):
                unique += "_"
            columns[unique] = table.frame[name].array
        index = frame.index if isinstance(frame, pd.DataFrame) else None
        predictions = pd.DataFrame(columns, index, copy=False)
        unreadable = (f"{note.text} {note.private}".strip() for note in typed.notes)
        predictions.attrs["report"] = [*unreadable, *drift.refusals, *drift.remarks]
        return predictions

    def _scores(self, X: pd.DataFrame) -> tuple[Floats, Floats | None]:
        if not len(X):
            return np.empty(0), np.empty(0)
        with self._own_modules():
            if self._calibrate is None:
                predictions = predict_all(self.pipeline, X)
                return predictions.scores, predictions.probabilities
            scores = predict_scores(self.pipeline, X)
        return scores, self._calibrate(scores)

    @contextmanager
    def _own_modules(self) -> Iterator[None]:
        if not self._has_helpers:
            yield
            return
        with _MODULES_LOCK, self._importer.mounted():
            yield


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open a model that `export` saved. Its `predict` scores new rows."""
    model = Model(path)
    for text in model.notes:
        warnings.warn(text, stacklevel=2)
    return model


def _path_of(source: object) -> str | None:
    """The path, if the rows are given as one."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def _read_rows(source: Rows, manifest: Manifest, reading: ReadOptions) -> RawTable:
    """Read a DataFrame or a file, with the training file's options if it has the same suffix."""
    if (name := _path_of(source)) is None:
        return from_frame(as_frame(source))
    if Path(name).suffix.lower() == manifest.suffix:
        overrides = {key: value for key, value in asdict(reading).items() if value}
        reading = ReadOptions(**manifest.reading | overrides)
    table = read_table(Path(name).expanduser(), reading)
    if not (reading.no_header and manifest.reading["no_header"]):
        return table
    width, trained = table.frame.shape[1], manifest.columns
    if width not in (trained, trained - 1):
        raise UsageError(f"It has {width} columns, where the training file had {trained}.")
    names = [f"c{number + 1}" for number in range(trained)]
    if width < trained:  # the target is absent, so the later columns have moved up
        names.remove(manifest.target)
    return replace(table, frame=table.frame.set_axis(names, axis=1))


def _features(
    rows: pd.DataFrame, history: Rows | None, manifest: Manifest, reading: ReadOptions
) -> pd.DataFrame:
    """The pipeline's input: the typed `rows`, with the derived features of a log."""
    log = manifest.log
    if history is not None and not (log and log.entities):
        raise UsageError("This model has no history features, so it takes no history.")
    if log is None:
        return rows
    X, unknown = rows[manifest.features], np.full(len(rows), np.nan)
    if not log.entities:
        return log.extend(X, rows, unknown)
    if history is None:
        raise UsageError(
            f"This model needs the earlier rows, with labels, of each {join_names(log.entities)}. "
            "Pass --history FILE, or history= from Python."
        )
    if (undated := rows[log.time].isna()).any():
        raise UsageError(
            f"Column {log.time!r} has no value in row {join_names(rows.index[undated], 5)}."
        )
    with errors_prefixed(_path_of(history)):
        table = _read_rows(history, manifest, reading)
        table = require_columns(table, [*log.inputs, manifest.target], "The history")
        past = apply_schema(table, manifest.schema.only(log.inputs), reading).frame
        labels = encode_known_labels(
            table.frame[manifest.target], manifest.positive, manifest.negatives, table.unit
        )
    relevant = np.any([past[name].isin(rows[name]) for name in log.entities], axis=0)
    past, labels = past[relevant], labels[relevant]
    if (positions := _positions_in(past, rows[log.inputs])) is not None:  # count them only once
        others = np.setdiff1d(np.arange(len(past)), positions)
        return log.extend(X, rows, labels[positions], (past.iloc[others], labels[others]))
    return log.extend(X, rows, unknown, (past, labels))


def _positions_in(past: pd.DataFrame, rows: pd.DataFrame) -> Ints | None:
    """Each new row's position in the history, or None unless the history holds them all."""
    if rows.empty or past.empty or not rows.iloc[:, 0].isin(past.iloc[:, 0]).all():
        return None
    hashes = pd.util.hash_pandas_object(concat_rows([past, rows]), index=False)
    old, new = (
        pd.MultiIndex.from_arrays([part, part.groupby(part).cumcount()])
        for part in (hashes[: len(past)], hashes[len(past) :])
    )
    positions = old.get_indexer(new)
    return positions if (positions >= 0).all() else None
