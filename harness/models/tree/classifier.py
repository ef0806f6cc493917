"""A decision tree classifier that builds scikit-learn's tree sooner on many rows."""

from copy import deepcopy
from numbers import Integral
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import check_random_state
from sklearn.utils.validation import validate_data

from harness._compat import replace_tree_nodes
from harness.arrays import Floats, chunks
from harness.models.numerics import Labels
from harness.models.tree.builder import TreeBuilder

# With fewer rows for each leaf, NumPy's overhead for each node and column outweighs the gain.
MIN_ROWS_PER_LEAF = 400
FAST_PARAMETERS = {"max_depth", "min_samples_leaf", "random_state"}


class FastTree(DecisionTreeClassifier):
    """A faster `DecisionTreeClassifier`, with the same splits and tie-breaks.

    Its own builder takes binary problems on dense floats with no missing values or sample weights,
    from 400 * 2**max_depth rows on, if only the parameters below are set. scikit-learn builds every
    other tree.

    Parameters:
        max_depth: The maximum depth of the tree.
        min_samples_leaf: The minimum number of rows in a leaf.
        random_state: The seed of the order in which columns are tried, which settles ties.
        The others are `DecisionTreeClassifier`'s.

    Example:
        >>> FastTree(max_depth=6).fit([[0], [1], [2], [3]], [0, 0, 0, 1]).predict([[2.6]])
        array([1])
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        check_input: bool = True,
    ) -> Self:
        if not _is_float_table(X) or np.shape(X)[0] < MIN_ROWS_PER_LEAF:
            super().fit(X, y, sample_weight, check_input)
            return self
        by_column = _as_columns(np.asarray(X)).T  # scikit-learn is faster on this layout too
        if sample_weight is not None or not self._grow(by_column, np.asarray(y)):
            super().fit(by_column, y, sample_weight, check_input)
        validate_data(self, X, skip_check_array=True)  # sets `feature_names_in_`
        return self

    def _grow(self, X: Floats, y: Labels) -> bool:
        """Build the tree with `TreeBuilder` if that is possible and faster, and say if it was."""
        defaults, params = DecisionTreeClassifier().get_params(), self.get_params()
        if not (
            all(
                np.array_equal(params.get(n, defaults[n]), defaults[n])
                for n in defaults.keys() - FAST_PARAMETERS
            )
            and isinstance(self.min_samples_leaf, Integral)
            and isinstance(self.max_depth, Integral)
            and np.log2(len(X) / MIN_ROWS_PER_LEAF) >= self.max_depth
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
        builder = TreeBuilder(X.T, int(self.max_depth), int(self.min_samples_leaf), int(seed))
        builder.grow((np.flatnonzero(y == classes[0]), np.flatnonzero(y == classes[1])))
        replace_tree_nodes(self, builder.nodes, np.array(builder.values)[:, None], builder.depth)
        return True


def _is_float_table(X: object) -> bool:
    if not isinstance(X, np.ndarray | pd.DataFrame) or X.ndim != 2:
        return False
    kinds = [X.dtype] if isinstance(X, np.ndarray) else list(X.dtypes)
    return all(isinstance(kind, np.dtype) and kind.kind == "f" for kind in kinds)


def _as_columns(X: Floats) -> Floats:
    """The float32 transpose, made in pieces that stay in the CPU cache."""
    if X.dtype == np.float32 and X.flags.f_contiguous:
        return X.T
    columns = np.empty(X.shape[::-1], np.float32)
    with np.errstate(over="ignore"):  # scikit-learn refuses the infinities
        for part in chunks(len(X), 1024):
            columns[:, part] = X[part].T
    return columns
