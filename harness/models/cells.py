"""Rows sorted into k-means cells, so that a bound can rule out a whole cell at once."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from harness.arrays import Floats, Ints


@dataclass(frozen=True)
class Cells:
    centres: Floats
    members: Sequence[Ints]


def partition(points: Floats, count: int) -> Cells:
    """At most `count` cells, none empty, with each point in the cell of its nearest centre."""
    if count <= 1:
        return Cells(points.mean(axis=0, keepdims=True), [np.arange(len(points))])
    sample = points[np.random.default_rng(0).permutation(len(points))[: 30 * count]]
    means = KMeans(count, init="random", n_init=1, max_iter=6, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        labels = means.fit(sample).predict(points)
    used, sizes = np.unique(labels, return_counts=True)
    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1])
    return Cells(means.cluster_centers_[used], members)
