"""The exported model: a zip of a manifest, the pickled pipeline and the strategy's source."""

import io
import json
import math
import warnings
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cloudpickle
import pandas as pd

from harness.arrays import Floats, Ints
from harness.data.schema import kind_of
from harness.errors import UsageError
from harness.formats.old_models import load_pipeline
from harness.plugins.bundle import Bundle, Source, importable
from harness.plugins.spec import Spec
from harness.run.jobs import Plan
from harness.run.versions import versions

FORMAT = 1
SUFFIX = ".model.zip"
MANIFEST = "harness-model.json"
PIPELINE = "pipeline.pkl"
READING = ("no_header", "sep", "encoding", "sheet")


def pack(
    spec: Spec, plan: Plan, pickled: bytes, threshold: float, expected: dict[str, Any]
) -> bytes:
    dataset, bundle = plan.dataset, spec.ref.bundle
    assert bundle is not None, "only the command line exports, and its strategies have files"
    manifest = {
        "format": FORMAT,
        "strategy": spec.name,
        "target": dataset.target,
        "positive": dataset.positive,
        "threshold": threshold if math.isfinite(threshold) else None,
        "expected": {name: expected[name] for name in ("precision", "recall", "f1")},
        "features": {name: kind_of(values) for name, values in dataset.X.items()},
        "columns": dataset.width,
        "spelling": asdict(dataset.spelling),
        "suffix": Path(dataset.origin or "").suffix.lower(),
        "reading": {name: getattr(plan.options, name) for name in READING},
        "data_sha256": dataset.digest,
        "packages": sorted(spec.packages),
        "versions": versions(spec.packages),
        "main": bundle.main,
        "modules": {name: source.is_package for name, source in bundle.sources.items()},
    }
    written = io.BytesIO()
    with zipfile.ZipFile(written, "w") as archive:
        archive.writestr(MANIFEST, json.dumps(manifest, indent=1, allow_nan=False))
        archive.writestr(PIPELINE, pickled)
        for name, source in bundle.sources.items():
            archive.writestr(f"source/{name}.py", source.code)
    return written.getvalue()


def unpack(path: Path) -> tuple[dict[str, Any], Bundle, bytes]:
    try:
        with zipfile.ZipFile(path) as archive:
            manifest = json.loads(archive.read(MANIFEST))
            if manifest["format"] != FORMAT:
                raise UsageError(f"{path} comes from a later release. Upgrade the harness.")
            sources = {
                name: Source(f"{path}/source/{name}.py", archive.read(f"source/{name}.py"), package)
                for name, package in manifest["modules"].items()
            }
            return manifest, Bundle(manifest["main"], sources), archive.read(PIPELINE)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}") from None
    except (zipfile.BadZipFile, KeyError):
        raise UsageError(f"{path} is not a whole model from `python -m harness export`.") from None


def drift(manifest: dict[str, Any]) -> list[str]:
    """scikit-learn does not promise that a model pickled by one version works in another."""
    now = versions(manifest["packages"])
    return [
        f"The model was saved with {name} {version}, and this is {now.get(name, 'missing')}."
        for name, version in manifest["versions"].items()
        if name in ("scikit-learn", "imbalanced-learn") and now.get(name) != version
    ]


def fit_all(spec: Spec, seed: int, y: Ints, scheme: dict[str, Any]) -> bytes:
    """In a worker: the pipeline, fitted on every held row and pickled."""
    from harness.run.tasks import held_rows, seeded_pipeline

    extras = {f"search__{key}": value for key, value in scheme.items()} if spec.tuned else {}
    with seeded_pipeline(spec, seed, by_value=False) as pipeline:
        pickled: bytes = cloudpickle.dumps(pipeline.fit(held_rows(), y, **extras), 5)
    return pickled


def score(bundle: Bundle, pickled: bytes, rows: pd.DataFrame) -> tuple[Floats, Floats | None]:
    """In a worker: the scores, and the probabilities if there are any."""
    from harness.steps.respond import probabilities_of, scores_of

    with importable(bundle), warnings.catch_warnings(action="ignore"):
        pipeline = load_pipeline(pickled)
        scores = scores_of(pipeline, rows)
        return scores, probabilities_of(pipeline, rows, scores)
