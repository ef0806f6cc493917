"""scikit-learn's decision tree, grown more quickly on many rows."""

from copy import deepcopy
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from harness.arrays import Floats, chunks
from harness.models.tree.builder import Grower

# NumPy's cost for each node and column is repaid from about this many rows to a leaf.
ROWS_PER_LEAF = 400
SUPPORTED = {"max_depth", "min_samples_leaf", "random_state"}


class FastTree(DecisionTreeClassifier):
    """`DecisionTreeClassifier`, with its splits and its tie-breaks, sooner.

    Two classes on dense rows with no gaps or weights take the quick way, from 400 * 2**max_depth
    rows on, if only the parameters below are set. scikit-learn grows every other tree.

    Parameters:
        max_depth: The most splits from the root to a leaf.
        min_samples_leaf: The fewest rows in a leaf.
        random_state: The seed of the order in which columns are tried, which settles ties.
        The others are `DecisionTreeClassifier`'s.

    Example:
        >>> FastTree(max_depth=6).fit([[0], [1], [2], [3]], [0, 0, 0, 1]).predict([[2.6]])
        array([1])
    """

    tree_: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        given = X
        if _is_float_table(X) and len(X) >= ROWS_PER_LEAF:
            X = _as_columns(np.asarray(X)).T  # scikit-learn is quicker on this layout too
        quick = X is not given and sample_weight is None and self._grow(X, np.asarray(y))
        if not quick:
            super().fit(X, y, sample_weight, check_input)
        if X is not given:
            validate_data(self, given, skip_check_array=True)  # for the names of its columns
        return self

    def _grow(self, X: Floats, y: Any) -> bool:
        """Grow the tree here, if that is possible and quicker."""
        usual, asked = DecisionTreeClassifier().get_params(), self.get_params()
        if not (
            all(np.array_equal(asked.get(n, usual[n]), usual[n]) for n in usual.keys() - SUPPORTED)
            and isinstance(self.min_samples_leaf, Integral)
            and isinstance(self.max_depth, Integral)
            and np.log2(len(X) / ROWS_PER_LEAF) >= self.max_depth
            and y.shape == (len(X),)
            and y.dtype.kind in "biufU"
            and all(np.isfinite(column).all() for column in X.T)
        ):
            return False
        classes = np.unique(y)
        if len(classes) != 2:
            return False
        # This is the seed that scikit-learn draws as it fits two rows below, which checks the
        # parameters and sets every attribute.
        seed = deepcopy(check_random_state(self.random_state)).randint(0, 2**31 - 1)
        super().fit(X[:2], classes)
        grower = Grower(X.T, int(self.max_depth), int(self.min_samples_leaf), int(seed))
        grower.grow((np.flatnonzero(y == classes[0]), np.flatnonzero(y == classes[1])))
        # Loaded as pickle would: only a new tree may be given a state.
        kind, arguments, state = self.tree_.__reduce__()
        self.tree_ = kind(*arguments)
        self.tree_.__setstate__(grower.state(state["nodes"].dtype))
        return True


def _is_float_table(X: Any) -> bool:
    if not (isinstance(X, np.ndarray) or hasattr(X, "iloc")) or X.ndim != 2:
        return False
    kinds = [X.dtype] if isinstance(X, np.ndarray) else X.dtypes
    return all(isinstance(kind, np.dtype) and kind.kind == "f" for kind in kinds)


def _as_columns(X: Floats) -> Floats:
    """The float32 transpose, made in pieces that stay in the processor's cache."""
    if X.dtype == np.float32 and X.flags.f_contiguous:
        return X.T
    columns = np.empty(X.shape[::-1], np.float32)
    with np.errstate(over="ignore"):  # scikit-learn refuses the infinities
        for part in chunks(len(X), 1024):
            columns[:, part] = X[part].T
    return columns
