"""What one fit leaves behind."""

from dataclasses import dataclass, field
from typing import Any

from harness.arrays import Flags, Floats


@dataclass(frozen=True)
class Outcome:
    """A model's answers for the rows of one test fold, in their order.

    `truth` is set only by the leaky comparison, whose test rows are its own. `facts` is JSON: the
    times, the class counts `before` and `after` sampling, `warnings`, `params` and `loss`.
    """

    scores: Floats
    labels: Flags
    probabilities: Floats | None = None
    truth: Flags | None = None
    facts: dict[str, Any] = field(default_factory=dict)
