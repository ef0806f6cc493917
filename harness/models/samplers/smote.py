"""SMOTE over-sampling that writes its synthetic rows straight into its result."""

import numpy as np
from imblearn.over_sampling import SMOTE
from scipy import sparse
from sklearn.utils import check_random_state

from harness._compat import ResampleMixin, init_neighbors, smote_interpolate
from harness.arrays import Floats, Ints, chunks
from harness.models.numerics import VALUES_PER_CHUNK


class FastSMOTE(ResampleMixin, SMOTE):
    """A `SMOTE` over-sampler with the same rows, in little more memory than its result takes.

    Parameters:
        sampling_strategy: The positives wanted for each negative, or any form that `SMOTE` takes.
        k_neighbors: A new row lies between a positive and one of this many nearest to it.
        random_state: The seed of the random interpolation.

    Example:
        >>> X, y = np.arange(100.0)[:, None], np.arange(100) >= 90
        >>> np.bincount(FastSMOTE(random_state=0).fit_resample(X, y)[1])
        array([90, 90])
    """

    def _resample(self, X: Floats, y: Ints) -> tuple[Floats, Ints]:
        if sparse.issparse(X):
            return self._library_resample(X, y)
        init_neighbors(self)
        total = len(X) + sum(self.sampling_strategy_.values())
        rows, labels = np.empty((total, X.shape[1]), X.dtype), np.empty(total, y.dtype)
        start = len(X)
        rows[:start], labels[:start] = X, y
        for label, count in self.sampling_strategy_.items():
            if count:
                self._synthesise(rows[start : start + count], X[y == label])
                labels[start : start + count] = label
                start += count
        return rows, labels

    def _synthesise(self, synthetic: Floats, minority: Floats) -> None:
        nearest = self.nn_k_.fit(minority).kneighbors(minority, return_distance=False)[:, 1:]
        random = check_random_state(self.random_state)
        pairs = random.randint(0, nearest.size, len(synthetic))
        for part in chunks(len(synthetic), max(1, VALUES_PER_CHUNK // minority.shape[1])):
            rows, ranks = np.divmod(pairs[part], nearest.shape[1])
            steps = random.uniform(size=(len(rows), 1))
            synthetic[part] = smote_interpolate(self, minority, nearest, rows, ranks, steps)
