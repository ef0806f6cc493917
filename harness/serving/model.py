"""Load an exported model, and score new rows with it."""

import os
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import logit

from harness.arrays import Bools, Floats
from harness.errors import UsageError
from harness.formats.model import SUFFIX, read_model
from harness.formats.model.migrations import load_pipeline
from harness.options import Options, ReadOptions
from harness.plugins.bundle import PACKAGE, SourceBundle
from harness.plugins.importer import Importer
from harness.read.sources import errors_prefixed
from harness.run.cache import versions
from harness.score.calibration import probability_function
from harness.serving.final_fit import apply_map
from harness.serving.inputs import InputReader, Rows, path_of, refuse
from harness.serving.reasons import top_reasons
from harness.steps.predict import predict_all, predict_scores
from harness.steps.prepare import DefaultPreparation

if TYPE_CHECKING:
    from harness.report.check import CheckReport

SMALLEST_PROBABILITY = 1e-12

# A process has one `sys.modules`, so only one model's own modules can be in it at a time.
_MODULES_LOCK = threading.RLock()


class Model:
    """A fitted model from `export`. It needs no strategy file, and threads may share it.

    The file holds a pickle, so open only one that you trust.

    Args:
        path: The model's file.

    Attributes:
        name: The file's name, without its suffix.
        manifest: What was saved with it, such as `threshold`, `goal`, `expected` and `schema`.
        pipeline: The fitted pipeline, which takes typed features and gives the model's own scores.
        inputs: The reader that makes those features from new rows.
        notes: Any difference between the libraries that saved it and those that are here.

    Example:
        >>> model = harness.load_model("smote-lr.model.zip")
        >>> model.predict(pd.read_csv("today.csv")).query("alert == 1")
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        file = read_model(Path(os.path.expanduser(path)))
        self.name = Path(path).name.removesuffix(SUFFIX).removesuffix(".zip")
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
        finite = bool(self.manifest.log) or not isinstance(self.pipeline[0], DefaultPreparation)
        self.inputs = InputReader(self.manifest, finite, self._own_features)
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
        reasons: int | None = None,
        allow_drift: bool = False,
        **reading: Any,
    ) -> pd.DataFrame:
        """Score new rows: each gets a `row` number, `score`, `alert` and `probability`.

        The result keeps the frame's index. Its `attrs["report"]` lists unreadable cells, unseen
        levels and mild drift.

        Args:
            frame: A DataFrame, or the path of a file.
            history: Earlier rows with labels, in either form, for a model with history features.
                It is indexed once, and again only when it has changed.
            keep: Columns to copy into the result. One whose name is taken gains an underscore.
            reasons: Add `reason_1` to `reason_N`: the columns that raised each alert most.
            allow_drift: Score the rows even if a column has gone empty or has only new levels, or
                the history looks wrong.
            **reading: The reading options, such as `date_order`.

        Raises:
            UsageError: If a column or the history is missing, or either is too unlike training's.
        """
        settings = ReadOptions(**reading)
        new = self.inputs.read(frame, settings)
        with errors_prefixed(path_of(frame)):
            patterns = [keep] if isinstance(keep, str) else keep
            kept = [name for pattern in patterns for name in new.table.columns(pattern, "--keep")]
        refuse(new.drift, frame, allow_drift)
        features = self.inputs.features(new, history, settings)
        refuse(features.faults, history, allow_drift)
        scores, alerts, probabilities = self.score(features.X)
        columns: dict[str, object] = {"row": np.arange(1, len(scores) + 1), "score": scores}
        columns["alert"] = alerts.astype(int)
        if probabilities is not None:
            columns["probability"] = probabilities
        if reasons is not None:
            columns |= self._reasons(features.X, alerts, reasons)
        for name in dict.fromkeys(kept):
            unique = name
            while unique in columns or (unique != name and unique in kept):
                unique += "_"
            columns[unique] = new.table.frame[name].array
        index = frame.index if isinstance(frame, pd.DataFrame) else None
        predictions = pd.DataFrame(columns, index, copy=False)
        predictions.attrs["report"] = [
            *(" ".join(pair).strip() for pair in zip(new.unreadable, new.private, strict=True)),
            *new.drift.texts,
            *features.faults.texts,
        ]
        return predictions

    def check(self, frame: Rows, history: Rows | None = None, **options: Any) -> "CheckReport":
        """Score newly labelled rows, and compare the result with what `export` promised.

        Args:
            frame: A DataFrame or the path of a file, with the target.
            history: As for `predict`.
            **options: Those of `python -m harness check`, such as `require` or `gap`.

        Raises:
            UsageError: As `predict` does, and if the model was trained on these rows.

        Example:
            >>> report = model.check("october.csv")
            >>> report.ok, report.table, report.drift, report.write_site()
        """
        from harness.serving.check import check_models

        return check_models([self], frame, history, Options().updated(options))

    def score(self, X: pd.DataFrame) -> tuple[Floats, Bools, Floats | None]:
        """The scores, alerts and probabilities of rows that `inputs` has turned into features."""
        manifest = self.manifest
        if not len(X):
            return np.empty(0), np.empty(0, bool), np.empty(0)
        with self._own_modules():
            if self._calibrate is None:
                found = predict_all(self.pipeline, X)
                return found.scores, found.scores >= manifest.cutoff, found.probabilities
            scores = predict_scores(self.pipeline, X)
        if manifest.score_map is not None:
            scores = apply_map(manifest.score_map, scores)
        return scores, scores >= manifest.cutoff, self._calibrate(scores)

    def _reasons(self, X: pd.DataFrame, alerts: Bools, count: int) -> dict[str, object]:
        count = Options().updated({"reasons": count}).reasons or 0
        if (training := self.manifest.training) is None:
            raise UsageError("This model's format is too old for --reasons. Export it again.")
        names = np.full((len(X), count), None)
        with self._own_modules():
            names[alerts] = top_reasons(
                self._margins, X.loc[alerts, list(training.inputs)], training.inputs, count
            )
        return {f"reason_{n + 1}": pd.array(names[:, n], dtype="str") for n in range(count)}

    def _margins(self, X: pd.DataFrame) -> Floats:
        """The pipeline's own scores, on the scale on which a linear model's terms add up."""
        scores = predict_scores(self.pipeline, X)
        if not hasattr(self.pipeline, "decision_function"):
            scores = logit(scores.clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY))
        return scores

    def _own_features(self, log: pd.DataFrame, time: str) -> pd.DataFrame:
        assert self.pipeline.history is not None
        with self._own_modules():
            return self.pipeline.history(log, time)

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
