"""Fit a strategy's pipeline on the training rows of one split."""

import re
import time
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from imblearn.pipeline import Pipeline as SamplingPipeline
from sklearn.pipeline import Pipeline

from harness.arrays import Floats, Ints
from harness.data.splits import SplitRules
from harness.errors import StrategyError
from harness.steps import fit_arguments
from harness.steps.prepare import DefaultPreparation
from harness.steps.step_cache import FittedStep, ReusePolicy, StepCache, own_view

# How NumPy, scikit-learn, imbalanced-learn and CatBoost say that an array is no DataFrame.
WANTS_NAMES = re.compile(
    r"using strings|dataframe|feature names|only integers, slices|no categorical features"
    r"|ndarray' object has no attribute",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class FitParams:
    """What only some fits use: the `rules` of any further split, and each row's weight."""

    rules: SplitRules = SplitRules()
    weights: Floats | None = None

    def among(self, rows: Ints) -> "FitParams":
        """The same for a part of the rows."""
        weights = None if self.weights is None else self.weights[rows]
        return FitParams(self.rules.among(rows), weights)


@dataclass(frozen=True)
class FittedPipeline:
    """A fitted pipeline, its last `model`, and the `test` rows as that takes them.

    `counts` are the negatives and positives that the model was fitted on.
    """

    pipeline: Any
    model: Any
    test: Any
    counts: list[int]
    seconds: float


@dataclass
class FoldTrainer:
    """The `train` rows of a table with their labels, and `test` rows without.

    Pipelines that are fitted one after another share their equal first steps.
    """

    table: pd.DataFrame
    train: Ints
    y: Ints
    test: Ints | None
    seed: int
    _chains: dict[bytes, StepCache] = field(default_factory=dict)

    def stages(self, steps: list[Any], reuse: ReusePolicy) -> list[FittedStep]:
        """The rows after each of these steps."""
        return self._chain(np.arange(len(self.y)), None).run(steps, reuse)

    def fit(self, pipeline: Any, fit_params: FitParams, reuse: ReusePolicy) -> FittedPipeline:
        """Fit `pipeline` in place. Its steps may be swapped for equal ones that are fitted."""
        try:
            return self._fit(pipeline, fit_params, reuse)
        except Exception as error:
            default = isinstance(pipeline.named_steps.get("prepare"), DefaultPreparation)
            if default and WANTS_NAMES.search(str(error)) and not isinstance(error, StrategyError):
                raise StrategyError(
                    "A step seems to ask for columns by name or type, but the default preparation "
                    "gives it an array. Set `prepare = None` to give it the DataFrame, or set "
                    "`prepare` to your own transformer."
                ) from error
            raise

    def _fit(self, pipeline: Any, fit_params: FitParams, reuse: ReusePolicy) -> FittedPipeline:
        kept: Ints = np.arange(len(self.y))
        held = None
        if share := pipeline.validation:
            # Every training label is known by the time of the fit, so no gap is needed here.
            split = replace(fit_params.rules, gap=0).set_aside(self.y, share, self.seed)
            if not split.has_both_classes(self.y):
                raise StrategyError(f"`validation = {share:g}` leaves a side with only one class.")
            kept, held = split.train, split.test
        places, last = step_places(pipeline)
        stages = self._chain(kept, held).run([steps[n][1] for steps, n in places], reuse)
        for (steps, number), stage in zip(places, stages, strict=False):
            steps[number] = steps[number][0], stage.step
        final, start = stages[-1], time.perf_counter()
        arguments: dict[str, Any] = {}
        if pipeline.weight is not None:
            assert fit_params.weights is not None
            weights = fit_arguments.checked_weights(fit_params.weights[kept])
            arguments |= fit_arguments.weight_argument(last, weights, stages)
        if held is not None:
            arguments |= fit_arguments.validation_argument(
                last, own_view(final.others[-1]), self.y[held]
            )
        last.fit(final.X, final.y, **arguments)
        test = None if self.test is None else own_view(final.others[0])
        seconds = final.seconds + time.perf_counter() - start
        return FittedPipeline(
            pipeline, last, test, np.unique_counts(final.y).counts.tolist(), seconds
        )

    def _chain(self, kept: Ints, held: Ints | None) -> StepCache:
        key = b"" if held is None else held.tobytes()
        if key not in self._chains:
            self._chains.clear()
            others = [] if self.test is None else [self.test]
            others += [] if held is None else [self.train[held]]
            self._chains[key] = StepCache(
                self.table, self.train[kept], self.y[kept], others, self.seed
            )
        return self._chains[key]


def step_places(pipeline: Any, opened: bool = False) -> tuple[list[tuple[list[Any], int]], Any]:
    """Where each step before the model stands, as a list of steps and a position; and the model.

    A model that is itself a pipeline is opened if weights or held-out rows have to pass through its
    steps, or if what its samplers leave has to be counted.
    """
    steps, last = pipeline.steps, pipeline.steps[-1][1]
    places = [(steps, n) for n in range(len(steps) - 1) if steps[n][1] not in (None, "passthrough")]
    opened |= any(getattr(pipeline, name, None) for name in ("weight", "validation"))
    if type(last) in (Pipeline, SamplingPipeline) and (
        opened or any(hasattr(step, "fit_resample") for _, step in last.steps)
    ):
        inner, last = step_places(last, opened)
        places += inner
    return places, last
