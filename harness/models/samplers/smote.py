"""SMOTE that writes its new rows straight into its result."""

from typing import Any

import numpy as np
from imblearn.over_sampling import SMOTE
from scipy import sparse
from sklearn.utils import check_random_state

from harness.arrays import chunks

CELLS_AT_ONCE = 1 << 15


class FastSMOTE(SMOTE):
    """imbalanced-learn's `SMOTE`, bit for bit, in little more memory than its result takes.

    Parameters:
        sampling_strategy: The positives wanted for each negative, or any form that `SMOTE` takes.
        k_neighbors: A new row lies between a positive and one of this many nearest to it.
        random_state: The seed of the draws.

    Example:
        >>> X, y = np.arange(100.0)[:, None], np.arange(100) >= 90
        >>> np.bincount(FastSMOTE(random_state=0).fit_resample(X, y)[1])
        array([90, 90])
    """

    def _fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        if sparse.issparse(X):
            return super()._fit_resample(X, y)  # type: ignore[no-any-return]
        self._validate_estimator()
        total = len(X) + sum(self.sampling_strategy_.values())
        rows, labels = np.empty((total, X.shape[1]), X.dtype), np.empty(total, y.dtype)
        start = len(X)
        rows[:start], labels[:start] = X, y
        for label, count in self.sampling_strategy_.items():
            if count:
                self._fill(rows[start : start + count], X[y == label])
                labels[start : start + count] = label
                start += count
        return rows, labels

    def _fill(self, new: Any, real: Any) -> None:
        nearest = self.nn_k_.fit(real).kneighbors(real, return_distance=False)[:, 1:]
        random = check_random_state(self.random_state)
        pairs = random.randint(0, nearest.size, len(new))
        for part in chunks(len(new), max(1, CELLS_AT_ONCE // real.shape[1])):
            first, neighbour = np.divmod(pairs[part], nearest.shape[1])
            steps = random.uniform(size=(len(first), 1))
            new[part] = self._generate_samples(real, real, nearest, first, neighbour, steps)
