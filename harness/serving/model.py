"""An exported model, loaded to score new rows."""

import os
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from harness.arrays import Floats
from harness.errors import UsageError
from harness.formats.model import read_model
from harness.formats.model.migrations import load_pipeline
from harness.options import ReadOptions
from harness.plugins.bundle import PACKAGE, SourceBundle
from harness.plugins.importer import Importer
from harness.read.drift import check_drift
from harness.read.infer.typed import apply_schema
from harness.read.new_rows import with_columns
from harness.read.sources import about_file
from harness.run.cache import versions
from harness.serving.calibration import chance_function
from harness.serving.inputs import features_of, name_of, open_rows
from harness.steps.predict import predictions_of, scores_of
from harness.steps.prepare import DefaultPreparation

# `sys.modules` is one for the process, so only one model's modules are mounted at a time.
_MOUNT = threading.RLock()


class Model:
    """A model from `export`. It needs no strategy file, and several threads may use it at once.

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
        self._chances = None if calibration is None else chance_function(calibration)
        self._importer = Importer(SourceBundle(sources=file.sources), search=False)
        # A helper may be imported as late as the first score.
        self._has_helpers = any(not name.startswith(PACKAGE) for name in file.sources)
        with _MOUNT, self._importer.mounted(), warnings.catch_warnings(action="ignore"):
            try:
                self.pipeline = load_pipeline(file.pickled, file.format)
            except ModuleNotFoundError as error:
                raise UsageError(f"{path} needs the module {error.name}. Install it.") from None
        # The default preparation takes infinity for a gap itself.
        self._needs_finite = bool(self.manifest.log) or not isinstance(
            self.pipeline[0], DefaultPreparation
        )
        # scikit-learn does not promise that a model pickled by one version works in another.
        now = versions(self.manifest.packages)
        self.notes = [
            f"The model was saved with {name} {version}, and this is {now.get(name, 'missing')}."
            for name, version in self.manifest.versions.items()
            if name in ("scikit-learn", "imbalanced-learn") and now.get(name) != version
        ]

    def predict(
        self,
        frame: Any,
        history: Any = None,
        *,
        keep: Iterable[str] = (),
        allow_drift: bool = False,
        **reading: Any,
    ) -> pd.DataFrame:
        """Each row's `row` number, `score`, `alert` and `probability`, on the frame's own index.

        The result's `attrs["report"]` lists unreadable cells, unseen levels and mild drift.

        Args:
            frame: A DataFrame, or the path of a file.
            history: The labelled past, in either form, for a model with history features.
            keep: Columns to copy into the result.
            allow_drift: Score a batch in which a column has gone empty or has only new levels.
            **reading: The reading options, such as `date_order`.

        Raises:
            UsageError: If a column or the history is missing, or a column has changed its nature.
        """
        manifest, settings = self.manifest, ReadOptions(**reading)
        with about_file(name_of(frame)):
            table = with_columns(
                open_rows(frame, manifest, settings), manifest.schema.columns, "The model"
            )
            kept = [
                n
                for text in ([keep] if isinstance(keep, str) else keep)
                for n in table.columns(text, "--keep")
            ]
            typed = apply_schema(table, manifest.schema, settings, self._needs_finite)
            found = check_drift(typed.frame, manifest.schema)
            if found.refusals and not allow_drift:
                raise UsageError(
                    f"{' '.join(found.refusals)} --allow-drift scores it all the same."
                )
        scores, probabilities = self._scores(features_of(typed.frame, history, manifest, settings))
        alerts = scores >= (np.inf if manifest.threshold is None else manifest.threshold)
        columns: dict[str, Any] = {"row": np.arange(1, len(scores) + 1), "score": scores}
        columns["alert"] = alerts.astype(int)
        if probabilities is not None:
            columns["probability"] = probabilities
        columns |= {n + "_" * (n in columns): table.frame[n].array for n in kept}
        index = frame.index if isinstance(frame, pd.DataFrame) else None
        answers = pd.DataFrame(columns, index, copy=False)
        unreadable = (f"{note.text} {note.private}".strip() for note in typed.notes)
        answers.attrs["report"] = [*unreadable, *found.refusals, *found.remarks]
        return answers

    def _scores(self, X: pd.DataFrame) -> tuple[Floats, Floats | None]:
        if not len(X):
            return np.empty(0), np.empty(0)
        with self._own_modules():
            if self._chances is None:
                answers = predictions_of(self.pipeline, X)
                return answers.scores, answers.probabilities
            scores = scores_of(self.pipeline, X)
        return scores, self._chances(scores)

    @contextmanager
    def _own_modules(self) -> Iterator[None]:
        if not self._has_helpers:
            yield
            return
        with _MOUNT, self._importer.mounted():
            yield


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open a model that `export` saved. Its `predict` scores new rows."""
    model = Model(path)
    for text in model.notes:
        warnings.warn(text, stacklevel=2)
    return model
