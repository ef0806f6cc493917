"""The exported model: a zip of a manifest, the pickled pipeline and the strategy's source."""

import io
import json
import math
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from harness.data.history import LogFeatures
from harness.data.schema import Schema
from harness.errors import UsageError
from harness.formats.model.training import TrainingSummary
from harness.plugins.bundle import ModuleSource
from harness.predictions import CalibrationTable

FORMAT = 3
SUFFIX = ".model.zip"
MANIFEST = "harness-model.json"
PIPELINE = "pipeline.pkl"


@dataclass(frozen=True)
class ScoreMap:
    """An increasing map from the pipeline's own scores to the scale of the out-of-fold scores.

    It is linear between the points (`own`, `served`), and has the `slope` beyond them.
    """

    own: list[float]
    served: list[float]
    slope: float


@dataclass(frozen=True)
class Manifest:
    """The metadata of an exported model: all that it holds besides its pipeline and source.

    Attributes:
        threshold: The lowest score that raises an alert for the `goal`, or None if none does.
        expected: The `precision`, `recall`, `f1`, `false_positive_rate` and `alert_rate` to expect
            at that threshold. Formats 1 and 2 have the first three.
        calibration: None for a model that gives its own probabilities, as format 1 did.
        schema: How to read the columns that new rows must have.
        features: The columns that the pipeline takes, besides the history features from `log`.
        columns: The training file's number of columns; `suffix` and `reading` say how it was read.
        modules: Whether each of the strategy's modules is a package.
        sample_sizes: For the rates in `expected`, the effective number of rows behind each.
        score_map: None if the pipeline's own scores are served.
        log_columns: The columns that the strategy's own `history_features` takes, if it has any.
        training: What new rows are compared with. Formats 1 and 2 have none.
        warnings: Why the threshold may not meet the goal, or raises no alert, if that is so.
    """

    strategy: str
    target: str
    positive: str
    negatives: list[str]
    threshold: float | None
    goal: str
    expected: dict[str, float]
    calibration: CalibrationTable | None
    schema: Schema
    features: list[str]
    log: LogFeatures | None
    columns: int
    suffix: str
    reading: dict[str, Any]
    data_sha256: str
    packages: list[str]
    versions: dict[str, str]
    modules: dict[str, bool]
    sample_sizes: dict[str, float] = field(default_factory=dict)
    score_map: ScoreMap | None = None
    log_columns: list[str] = field(default_factory=list)
    training: TrainingSummary | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def cutoff(self) -> float:
        """The `threshold`, or infinity if no score raises an alert."""
        return math.inf if self.threshold is None else self.threshold

    @property
    def needs_history(self) -> bool:
        """Whether new rows can be scored only with the rows before them."""
        return bool(self.log_columns or (self.log and self.log.entities))


@dataclass(frozen=True)
class ModelFile:
    """An opened model file. `format` is the one in which its pipeline was pickled."""

    manifest: Manifest
    pickled: bytes
    sources: Mapping[str, ModuleSource]
    format: int = FORMAT

    def to_bytes(self) -> bytes:
        stored = {
            "format": FORMAT,
            **asdict(self.manifest),
            "schema": self.manifest.schema.to_json(),
        }
        written = io.BytesIO()
        with zipfile.ZipFile(written, "w") as archive:
            archive.writestr(MANIFEST, json.dumps(stored, indent=1, allow_nan=False))
            archive.writestr(PIPELINE, self.pickled)
            for name, source in self.sources.items():
                archive.writestr(f"source/{name}.py", source.code)
        return written.getvalue()


def read_model(path: Path) -> ModelFile:
    """Read a model file of this or any earlier format. Nothing is unpickled yet."""
    try:
        with zipfile.ZipFile(path) as archive:
            stored = json.loads(archive.read(MANIFEST))
            if (version := stored.pop("format")) > FORMAT:
                raise UsageError(f"{path} comes from a later release. Upgrade the harness.")
            manifest = _manifest(_migrated(stored, version))
            sources = {
                name: ModuleSource(
                    f"{path}/source/{name}.py", archive.read(f"source/{name}.py"), package
                )
                for name, package in manifest.modules.items()
            }
            return ModelFile(manifest, archive.read(PIPELINE), sources, version)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from None
    except (
        zipfile.BadZipFile,
        json.JSONDecodeError,
        msgspec.ValidationError,
        KeyError,
        TypeError,
        AttributeError,
    ):
        raise UsageError(f"{path} is not a whole model from `python -m harness export`.") from None


def _migrated(stored: dict[str, Any], version: int) -> dict[str, Any]:
    """The manifest's JSON, converted from format `version` to the current one."""
    if version == 1:
        kinds = stored.pop("features")
        columns = {name: {"kind": kind} for name, kind in kinds.items()}
        stored["schema"] = {"columns": columns, "spelling": stored.pop("spelling")}
        stored |= {"features": list(kinds), "negatives": [], "goal": "", "log": None}
        stored["calibration"] = None
        del stored["main"]
    if version == 2:
        for column in stored["schema"]["columns"].values():
            column["missing_rate"] = column.pop("gap_share")
    return stored


def _manifest(stored: dict[str, Any]) -> Manifest:
    parts: dict[str, Any] = {
        "schema": Schema.from_json(stored["schema"]),
        "calibration": stored["calibration"] and CalibrationTable(**stored["calibration"]),
        "log": stored["log"] and LogFeatures(**stored["log"]),
        "score_map": msgspec.convert(stored.get("score_map"), ScoreMap | None),
        "training": msgspec.convert(stored.get("training"), TrainingSummary | None),
    }
    return Manifest(**stored | parts)
