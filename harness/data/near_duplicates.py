"""Find near-duplicates: small sets of rows that are close, and stand apart from all other rows.

What is close is learnt from the positives, whose near-duplicates are what inflates a score. It is a
tolerance in each of a few columns, or else a distance over many columns, of which any may differ.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from harness.arrays import Floats, Ints
from harness.data.compute import Compute
from harness.data.frames import ordinal_encode
from harness.data.schema import kind_of

MOST_COLUMNS = 20
MOST_POSITIVES = 10_000
QUERIES = 200
# Near-duplicates differ by at most this share of a column's rows, or by more in many columns.
CLOSE, LOOSE, FEWEST_LOOSE_COLUMNS = 0.03, 0.15, 5
MOST_MATCHES = 60
OVER_CHANCE = 5.0
EXACT_SEARCH_ROWS = 50_000
FEWEST_DISTANCE_COLUMNS, MOST_DISTANCE_COLUMNS = 10, 300
MOST_PRODUCTS = 5 * 10**10  # of two values, in a search by distance
LINKS = 8  # from each row, to its nearest
CHAINED_SHARE = 0.2  # of the rows. A larger set is a chain of rows that are close by chance.


@dataclass(frozen=True)
class Tolerances:
    """The columns in which near-duplicates agree, and how far each may differ.

    Attributes:
        euclidean: Whether the differences, as shares of their tolerances, must have a length of at
            most 1 together. If not, each must be at most 1.
    """

    by_column: dict[str, float]
    euclidean: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that are compared."""
        return tuple(self.by_column)

    def link(self, X: pd.DataFrame, y: Ints, compute: Compute) -> Ints:
        """An ID for each row, shared by its near-duplicates.

        The labels play no part, unless dense negatives chain a large share of the rows together.
        Of such a set, only the positives are linked.
        """
        tolerances, link = np.array([*self.by_column.values()]), link_rows
        if self.euclidean:
            values, link = _filled(X[list(self.by_column)]), link_by_distance
        else:
            values = np.column_stack([_numbers(X[name]) for name in self.by_column])
        first = np.argsort(-y, kind="stable")
        codes = compute(link, values[first], tolerances)[np.argsort(first)]
        chained = np.bincount(codes)[codes] > max(CHAINED_SHARE * len(y), 2 * MOST_MATCHES)
        codes[chained] = len(y) + np.flatnonzero(chained)
        if (again := chained & (y == 1)).any():
            codes[again] = 2 * len(y) + compute(link, values[again], tolerances)
        return pd.factorize(codes)[0]


def find_tolerances(X: pd.DataFrame, positives: Ints, compute: Compute) -> Iterator[Tolerances]:
    """Each way in which the rows at these positions nearly repeat each other."""
    sample = X.iloc[positives[:MOST_POSITIVES]]
    columns = {str(name): _numbers(v) for name, v in sample.items() if kind_of(v) != "text"}
    distinct = {name: len(np.unique(values)) for name, values in columns.items()}
    varied = sorted((n for n in columns if distinct[n] > 1), key=lambda n: -distinct[n])
    if len(names := varied[:MOST_COLUMNS]) < 2 or len(sample) < 20:
        return
    values = np.column_stack([columns[name] for name in names])
    is_code = np.array([kind_of(X[name]) in ("category", "flag") for name in names])
    found = compute(learn_tolerances, values, is_code)
    if kept := {n: float(each) for n, each in zip(names, found, strict=True) if each < np.inf}:
        yield Tolerances(kept)
    names = [name for name in varied if kind_of(X[name]) != "category"][:MOST_DISTANCE_COLUMNS]
    if len(names) >= FEWEST_DISTANCE_COLUMNS:
        found = compute(learn_distance, _filled(sample[names]))
        if kept := {n: float(each) for n, each in zip(names, found, strict=True) if each < np.inf}:
            yield Tolerances(kept, euclidean=True)


def _filled(X: pd.DataFrame) -> Floats:
    """The columns as floats whose squares do not overflow, with the median for a missing value."""
    numbers = pd.DataFrame({name: ordinal_encode(values) for name, values in X.items()})
    return numbers.fillna(numbers.median().fillna(0)).to_numpy().clip(-1e100, 1e100)


def _numbers(values: pd.Series) -> Floats:
    """The column as floats, in which missing values equal each other and are far from the rest."""
    return np.nan_to_num(ordinal_encode(values), nan=-1e30)


@np.errstate(over="ignore", invalid="ignore")
def learn_tolerances(values: Floats, is_code: Floats) -> Floats:
    """Each column's tolerance: infinity if near-duplicates differ in it, or if there are none."""
    count, found = len(values), np.full(values.shape[1], np.inf)
    ordered = np.sort(values, axis=0)
    below, through = (
        np.array([o.searchsorted(v, side) for o, v in zip(ordered.T, values.T, strict=True)])
        for side in ("left", "right")
    )  # fmt: skip
    queries = np.unique(np.linspace(0, count - 1, QUERIES).astype(int))
    logs = np.log(np.arange(1, count + 2) / count).astype(np.float32)
    surprise, nearest = np.zeros(len(queries)), np.zeros(len(queries), int)
    for place, row in enumerate(queries):
        # The chance that two rows are as close in a column is the share of rows between them.
        between = np.maximum(through, through[:, [row]]) - np.minimum(below, below[:, [row]])
        between[(is_code > 0)[:, None] & (below != below[:, [row]])] = count
        closeness = -logs[between - 1].sum(axis=0)
        closeness[row] = -np.inf
        surprise[place], nearest[place] = closeness.max(), closeness.argmax()

    closest = np.argsort(-surprise)[: max(10, len(queries) // 4)]
    left, right = queries[closest], nearest[closest]
    gaps = np.maximum(below[:, left] - through[:, right], below[:, right] - through[:, left])
    equal = (values[left] == values[right]).mean(axis=0) >= 0.9
    apart = np.where(equal, 0, np.where(is_code > 0, 1, np.quantile(gaps, 0.6, axis=1) / count))
    # The closest pairs understate how far near-duplicates differ, so their differences are widened.
    widths = np.where(equal, 0, np.abs(values[left] - values[right]))
    usual, large = np.quantile(widths, [0.6, 0.85], axis=0)
    attempts = []  # the columns that agree, their tolerances, and the `stretch` to test them by
    if (stable := apart <= CLOSE).sum() >= 2:
        attempts += [(stable, 6 * usual, 2.0), (stable, 6 * large, 2.0)]
    if (stable := apart <= LOOSE).sum() - equal.sum() >= FEWEST_LOOSE_COLUMNS:
        attempts += [(stable, factor * usual, 1.25) for factor in (4, 5, 6.5)]
    for stable, tolerances, stretch in attempts:
        if _are_near_duplicates(values[:, stable], queries, tolerances[stable], stretch):
            found[stable] = _widened(values[:, stable], queries, tolerances[stable], stretch)
            break
    return found


def _are_near_duplicates(values: Floats, queries: Ints, tolerances: Floats, stretch: float) -> bool:
    """Whether the rows within tolerance are few, beyond chance, and apart from all others.

    On a smooth distribution, a tolerance `stretch` times as wide takes in at least that many times
    the rows.
    """
    near, wider, chance = np.zeros((3, len(queries)))
    for place, row in enumerate(queries):
        differences = np.abs(values - values[row])
        inside = differences <= tolerances
        near[place] = inside.all(axis=1).sum() - 1
        wider[place] = (differences <= stretch * tolerances).all(axis=1).sum() - 1
        chance[place] = ((inside.sum(axis=0) - 1) / len(values)).prod() * len(values)
    return _stand_apart(near, wider, chance, stretch)


def _stand_apart(near: Floats, wider: Floats, chance: Floats | float, stretch: float) -> bool:
    """The test of `_are_near_duplicates`, from each query's counts of other rows."""
    matched, growth = near > 0, np.log((1 + wider) / (1 + near)).sum()
    return bool(
        matched.mean() >= 0.15
        and np.median(near[matched]) <= MOST_MATCHES
        and (near > OVER_CHANCE * chance)[matched].mean() >= 0.7
        and growth <= 0.25 * np.log2(stretch) * np.log1p(near).sum()
    )


def learn_distance(values: Floats) -> Floats:
    """Each column's tolerance for a Euclidean distance, or infinity if no rows stand apart."""
    low, high = values.min(axis=0), values.max(axis=0)
    # The standard deviation of a rare flag would make one difference in it outweigh all others.
    is_flag = ((values == low) | (values == high)).all(axis=0)
    spreads = np.where(is_flag, (high - low) / 2, values.std(axis=0))
    spreads[spreads == 0] = np.inf
    points = (values - values.mean(axis=0)) / spreads
    queries = points[np.unique(np.linspace(0, len(points) - 1, QUERIES).astype(int))]
    squares = (queries**2).sum(axis=1)[:, None] + (points**2).sum(axis=1) - 2 * queries @ points.T
    distances = np.sqrt(np.sort(squares.clip(0))[:, 1 : 4 * MOST_MATCHES])
    for radius in np.sqrt(np.median(squares.clip(0))) * np.geomspace(0.7, 0.1, 20):
        near, wider = ((distances <= each * radius).sum(axis=1) for each in (1, 1.25))
        if radius and near.mean() < 0.2 * len(points) and _stand_apart(near, wider, 0, 1.25):
            return np.asarray(radius * spreads)
    return np.full(len(spreads), np.inf)


def link_by_distance(values: Floats, tolerances: Floats) -> Ints:
    """As `link_rows`, by Euclidean distance. Of many rows, each is compared with the first ones."""
    from sklearn.neighbors import NearestNeighbors

    points = (values - np.median(values[:MOST_POSITIVES], axis=0)) / tolerances
    points = points.clip(-1e15, 1e15).astype(np.float32)
    first = points[: max(MOST_POSITIVES, MOST_PRODUCTS // points.size)]
    search = NearestNeighbors(n_neighbors=min(LINKS, len(first)), algorithm="brute").fit(first)
    distances, nearest = search.kneighbors(points)
    found = distances <= 1
    return connected_rows(np.array([np.nonzero(found)[0], nearest[found]]), len(points))


def _widened(values: Floats, queries: Ints, tolerances: Floats, stretch: float) -> Floats:
    """The tolerances, each widened to take in the pairs that it alone keeps apart, if many."""
    close = []
    for row in queries:
        differences = np.delete(np.abs(values - values[row]), row, axis=0)
        close.append(differences[(differences > tolerances).sum(axis=1) <= 1])
    pairs = np.vstack(close)
    outside = pairs > tolerances
    for column in np.flatnonzero(outside.sum(axis=0) > 0.1 * (~outside).all(axis=1).sum()):
        wider = tolerances.copy()
        wider[column] = 1.5 * np.quantile(pairs[outside[:, column], column], 0.8)
        if _are_near_duplicates(values, queries, wider, stretch):
            tolerances = wider
    return tolerances


@np.errstate(over="ignore")
def link_rows(values: Floats, tolerances: Floats) -> Ints:
    """An ID for each row, shared along each chain of rows that agree within the tolerances."""
    from scipy.spatial import KDTree

    codes = _row_codes(values[:, tolerances == 0])
    if not (loose := tolerances > 0).any():
        return codes
    # The tree is slow on equal rows, so it holds one of each.
    distinct = _row_codes(values)
    first = np.unique(distinct, return_index=True)[1]
    # Each tolerance becomes 1, so rows of different codes are out of reach. No value may overflow.
    scaled = (values[np.ix_(first, loose)] / tolerances[loose]).clip(-1e300, 1e300)
    points = np.column_stack([3.0 * codes[first], scaled])
    tree, links = KDTree(points, leafsize=32, balanced_tree=False), []
    # An approximate search is eight times as fast, and finds those well within the tolerance.
    slack = 2 * (len(points) > EXACT_SEARCH_ROWS)
    for rows in np.array_split(tree.indices, 1 + len(points) // 100_000):
        _, nearest = tree.query(points[rows], LINKS, slack, p=np.inf, distance_upper_bound=1.0)
        found = nearest < len(points)
        links.append(np.array([rows.repeat(found.sum(axis=1)), nearest[found]], np.int32))
    return connected_rows(np.hstack(links), len(points))[distinct]


def connected_rows(pairs: Ints, count: int) -> Ints:
    """An ID for each of `count` rows, shared along each chain of the pairs, one to a column."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (count, count))
    return np.asarray(connected_components(graph, directed=False)[1], np.int64)


def _row_codes(values: Floats) -> Ints:
    """An ID for each row, shared by the rows that equal it."""
    if not values.shape[1]:
        return np.zeros(len(values), np.int64)
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(values), index=False))[0]
