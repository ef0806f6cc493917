"""Check that a row's score does not depend on the batch that it is scored in."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from sklearn.preprocessing import FunctionTransformer

from harness._compat import safe_indexing
from harness.arrays import Floats, Ints
from harness.errors import StrategyError
from harness.steps.estimators import Matrix, walk
from harness.steps.predict import METHODS, predict_scores, transformed
from harness.steps.training import FittedPipeline, step_positions

# Libraries whose transformers and models treat each row by itself.
ROW_WISE = {"catboost", "harness", "imblearn", "keras", "lightgbm", "sklearn", "xgboost"}
CHECKED_RANKS = (0, 0.01, 0.05, 0.5)  # shares of the test rows that score higher
ROUNDING = 1e-3  # of the scores' range; float32 networks differ by far less between batch sizes


def check_batch_independence(
    fitted: FittedPipeline, table: pd.DataFrame, test: Ints, scores: Floats
) -> None:
    """Score a few of the `test` rows of `table` alone, and raise unless they get their `scores`."""
    positions, model = step_positions(fitted.pipeline, flatten=True)
    steps = [steps[n][1] for steps, n in positions]
    trusted = _is_row_wise([model])
    if trusted and _is_row_wise(steps):
        return
    order = np.argsort(-scores, kind="stable")
    rows = np.unique(order[(np.array(CHECKED_RANKS) * len(order)).astype(int)])
    tolerance = ROUNDING * np.ptp(scores) + 1e-6 * np.abs(scores).max()
    before_model = len(step_positions(fitted.pipeline)[0])
    for row in rows:
        # The row twice, since honest code may squeeze a batch of one into a scalar.
        twice = table.iloc[test[[row, row]]].reset_index(drop=True)
        try:
            alone = transformed(steps, twice)
            score = predict_scores(model, alone)
            if np.abs(score - scores[row]).max() <= tolerance:
                continue
            if trusted:  # rounding in the features can tip a tree's split, or tied neighbours
                batch = transformed(steps[before_model:], fitted.test)
                if _are_close(alone, safe_indexing(batch, [row, row])):
                    continue
            if not np.array_equal(score, predict_scores(model, transformed(steps, twice))):
                return  # its scores are random, so a difference proves nothing
        except Exception as error:
            raise StrategyError(
                "It scores a batch, but cannot score one of its rows alone, as it must once it is "
                "deployed."
            ) from error
        raise StrategyError(
            "A row's score depends on the other rows that are scored with it, so it would change "
            "once rows arrive one at a time. Learn any mean, median, rank or count in `fit`, and "
            "not in `transform` or `predict`. For a log, write `history_features`."
        )


def _is_row_wise(steps: Iterable[object]) -> bool:
    """Whether these steps are made only of library parts that are known to treat rows apart."""
    for part in walk(list(steps)):
        function = part.func if isinstance(part, FunctionTransformer) else None
        if not (function in (None, np.asarray) or isinstance(function, np.ufunc)):
            return False
        acts = any(hasattr(type(part), method) for method in ("transform", *METHODS))
        if acts and type(part).__module__.partition(".")[0] not in ROW_WISE:
            return False
    return True


def _are_close(first: Matrix, second: Matrix) -> bool:
    a, b = (pd.DataFrame(X.toarray() if hasattr(X, "toarray") else X) for X in (first, second))
    try:
        pd.testing.assert_frame_equal(
            a.reset_index(drop=True), b.reset_index(drop=True), check_categorical=False, atol=1e-6
        )
    except AssertionError:
        return False
    return True
