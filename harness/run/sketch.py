"""A strategy fitted on two dimensions, to be drawn. This runs in a worker."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.arrays import Flags, Floats, Ints
from harness.plugins.spec import Spec
from harness.run.tasks import seeded_pipeline
from harness.steps.chain import Chain
from harness.steps.search import untuned

GRID = 70


@dataclass(frozen=True)
class Sketch:
    """The rows after sampling, and the model's label at each point of a grid."""

    points: Floats
    y: Ints
    alerts: Flags


def sketch(spec: Spec, seed: int, points: Floats, y: Ints, box: Floats) -> Sketch:
    """`points` are scaled already, so the strategy's own scaler is left out."""
    grid = np.stack(np.meshgrid(*np.linspace(box[0], box[1], GRID).T), axis=-1).reshape(-1, 2)
    with seeded_pipeline(spec, seed) as pipeline, warnings.catch_warnings(action="ignore"):
        *head, model = untuned(pipeline).set_params(prepare__scaler=None).named_steps.values()
        stage = Chain(pd.DataFrame(points), y, pd.DataFrame(grid), seed).run(head, spec.key)
        alerts = np.asarray(model.fit(stage.X, stage.y).predict(stage.test)) == 1
    return Sketch(np.array(stage.X), np.array(stage.y), alerts)
