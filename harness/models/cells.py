"""Rows sorted into k-means cells, so that a bound can rule out a whole cell at once."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from harness.arrays import Floats, Ints, chunks
from harness.models.kernel import TILE_ROWS, squared_norms


@dataclass(frozen=True)
class KMeansCells:
    """Each cell's centre, and the positions of its rows."""

    centres: Floats
    members: Sequence[Ints]


def partition(points: Floats, count: int, rows: Ints | None = None) -> KMeansCells:
    """At most `count` cells of `rows` (by default all), none empty.

    A point goes to the centre that is nearest in float32, so a bound may not assume more than that
    it is in some cell.
    """
    rows = np.arange(len(points)) if rows is None else rows
    sample = points[np.random.default_rng(0).permutation(rows)[: 30 * max(1, count)]]
    origin = np.median(sample, axis=0)
    if count <= 1:
        return KMeansCells(origin[None], [rows])
    unit = float(np.abs(sample - origin).max()) or 1.0

    def placed(values: Floats) -> Floats:
        lifted = np.ones((len(values), values.shape[1] + 1), np.float32)
        np.divide(values - origin, unit, out=lifted[:, :-1], casting="same_kind")
        return lifted

    means = KMeans(count, init="random", n_init=1, max_iter=6, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        centres = means.fit(placed(sample)[:, :-1]).cluster_centers_
    columns = np.vstack([-2 * centres.T, squared_norms(centres)])
    labels = np.empty(len(rows), np.int16)
    with np.errstate(over="ignore", invalid="ignore"):
        for part in chunks(len(rows), TILE_ROWS):
            labels[part] = (placed(points[rows[part]]) @ columns).argmin(axis=1)
    sizes = np.bincount(labels, minlength=count)
    members = np.split(rows[np.argsort(labels, kind="stable")], np.cumsum(sizes[sizes > 0])[:-1])
    return KMeansCells(origin + unit * centres[sizes > 0].astype(np.float64), members)
