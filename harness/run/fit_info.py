"""What a fit leaves besides its scores, in forms that may be published."""

import linecache
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from harness.errors import StrategyWarning
from harness.locations import is_own_code, published
from harness.plugins.parameters import ParameterFormatter
from harness.plugins.spec import SourceLine, StrategySpec
from harness.plugins.tracebacks import last_own, public_text
from harness.predictions import Parameter
from harness.steps.estimators import walk
from harness.steps.search import FailedCandidateWarning, search_in

MOST_WARNINGS = 10
LONGEST_WARNING = 2000
LOSS_POINTS = 100


def formatter_for(spec: StrategySpec) -> ParameterFormatter:
    """What spells this strategy's values."""
    return ParameterFormatter(spec.about.source, spec.reads_outside)


@contextmanager
def noting_warnings(
    place: SourceLine | None, formatter: ParameterFormatter
) -> Iterator[dict[str, str]]:
    """Map each distinct warning to its public form. It is printed too, for a failure's report."""
    noted: dict[str, str] = {}

    def note(message: Any, category: type[Warning], path: str, line: int, *_: Any) -> None:
        kind = "" if category is StrategyWarning else f"{category.__name__}: "
        whole = kind + " ".join(str(message).split())[:LONGEST_WARNING]
        if whole in noted or len(noted) >= MOST_WARNINGS:
            return
        if isinstance(message, FailedCandidateWarning):
            reason = public_text(message.error, place)
            noted[whole] = f"The choice {formatter.text(message.choice)} failed: {reason}"
        elif is_own_code(path):
            own = SourceLine(published(path), line, linecache.getline(path, line))
            noted[whole] = public_text(message, own)
        else:
            noted[whole] = public_text(message, last_own(_plugin_frames()) or place)
        with suppress(OSError, ValueError):  # the plugin may have closed it
            print(whole, file=sys.stderr)

    with warnings.catch_warnings(action="always"):
        warnings.simplefilter("ignore", ResourceWarning)
        warnings.showwarning = note  # type: ignore[assignment]
        yield noted


def _plugin_frames() -> list[traceback.FrameSummary]:
    """The stack below the task. Under --pdb, the frames above it are the user's too."""
    frames = traceback.extract_stack()
    return frames[max(n for n, frame in enumerate(frames) if frame.name == "carry_out") :]


def chosen(pipeline: Any, formatter: ParameterFormatter) -> dict[str, Parameter] | None:
    """What a search chose."""
    if (search := search_in(pipeline)) is None:
        return None
    formatter.offer(*walk(search.pipeline))
    return {key: formatter.plain(v, key in search.drawn) for key, v in search.best_params_.items()}


def loss_curve(model: Any) -> list[list[float]] | None:
    """Up to 100 (step, loss) pairs, if the model keeps its losses."""
    while isinstance(model, Pipeline):
        model = model[-1]
    losses = getattr(model, "loss_curve_", getattr(model, "loss_history_", None))
    if not (isinstance(losses, list | np.ndarray) and np.ndim(losses) == 1 and len(losses) > 1):
        return None
    steps = np.unique(np.linspace(0, len(losses) - 1, LOSS_POINTS).astype(int)).tolist()
    return [[step, float(losses[step])] for step in steps if np.isfinite(losses[step])]
