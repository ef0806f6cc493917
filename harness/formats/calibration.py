"""The calibration that scoring fits and an exported model holds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CalibrationTable:
    """A calibration curve: a lookup table from a score to the probability of a positive.

    Let s be the score if it is a `margin` (a decision function), or else its logit, and let
    t = (s - centre) / spread. `chances` holds the probabilities at equal steps of t / (1 + |t|),
    from -1 to 1.
    """

    margin: bool
    centre: float
    spread: float
    chances: list[float]
