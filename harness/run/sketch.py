"""A strategy fitted on two dimensions, to be drawn."""

from dataclasses import dataclass

from harness.arrays import Flags, Floats, Ints

GRID = 70


@dataclass(frozen=True)
class Sketch:
    """The rows after sampling, and the model's label at each point of a square grid."""

    points: Floats
    y: Ints
    alerts: Flags
