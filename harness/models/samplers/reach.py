"""Tell cheaply which rows are surely far from every one of some points."""

import numpy as np

from harness.arrays import Flags, Floats, chunks
from harness.models.kernel import TILE_CENTRES, TILE_ROWS, shrinkage, squared_norms


class Reach:
    """`origin` is best put in the thick of the rows that will be asked about."""

    def __init__(self, points: Floats, origin: Floats) -> None:
        self._origin = origin.astype(np.float64)
        placed = points - self._origin
        self._points = placed[np.argsort(squared_norms(placed))]
        self._radii = np.sqrt(squared_norms(self._points))

    def may_touch(self, rows: Floats, distance: float) -> Flags:
        """True for every row within `distance` of a point, and for few others."""
        # Distances that were found from float64 products, far from zero, are off by this much.
        distance = distance * (1 + 1e-5) + 1e-6 * float(np.linalg.norm(self._origin)) + 1e-100
        placed = rows - self._origin
        radii = np.sqrt(squared_norms(placed))
        order = np.argsort(radii)
        touching = np.zeros(len(rows), bool)
        with np.errstate(over="ignore", invalid="ignore"):  # a NaN rules nothing out
            asked = _lifted(placed, radii, distance, 1.0)[order]
            points = _lifted(self._points, self._radii, distance, -2.0)
            points[:, -2:] = points[:, :-3:-1]
            for part in chunks(len(rows), TILE_ROWS):
                who, block = order[part], np.ascontiguousarray(asked[part].T)
                # Only a point about as far from the origin as a row can be near it.
                ends = radii[who[0]] * (1 - 1e-6) - distance, radii[who[-1]] * (1 + 1e-6) + distance
                shell = points[slice(*self._radii.searchsorted(ends))]
                lowest = np.full(len(who), np.inf, np.float32)
                for tile in chunks(len(shell), TILE_CENTRES):
                    np.minimum(lowest, (shell[tile] @ block).min(axis=0), out=lowest)
                touching[who] = ~(lowest > 1)
        return touching


def _lifted(placed: Floats, radii: Floats, unit: float, factor: float) -> Floats:
    """float32 (factor x, |x|², 1) in `unit`s, with the norm cut by what rounding could add."""
    lifted = np.ones((len(placed), placed.shape[1] + 2), np.float32)
    np.multiply(placed, factor / unit, out=lifted[:, :-2], casting="same_kind")
    lifted[:, -2] = shrinkage(placed.shape[1]) * np.square(radii / unit)
    return lifted
