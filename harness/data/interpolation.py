"""Find the rows that SMOTE made before the file was saved. Each lies between two real ones."""

from itertools import islice

import numpy as np
import pandas as pd

from harness.arrays import Bools, Floats, Ints, chunks
from harness.data.compute import Compute
from harness.data.frames import ordinal_encode

NEIGHBORS, SAMPLED_ROWS, MAX_COMPARED_ROWS, MAX_MEASURES = 25, 100, 100_000, 30
OPPOSITE_COSINE = -0.9995
# Of a step between two rounded rows: its error in last digits, and the most radians that this turns
# it by. In d columns, about `angle ** (d - 1)` of all directions lie within an angle.
ROUNDING, MAX_ANGLE, CHANCE = 0.6, 0.5, 1e-5
MIN_INTERPOLATED_SHARE = 0.2
# Rows lie in a plane if the third axis of a few close ones is under this share of the first.
FLAT, FLAT_NEIGHBORS = 0.05, 6
PASS_ROWS = 10_000  # among which neighbours are looked for at one time
LAST_PASS_SHARE = 0.02
COMMON_FRACTION = 0.1  # SMOTE's fractions are uniform, so none has this share


def interpolated_rows(X: pd.DataFrame, positive: Bools, compute: Compute) -> Bools:
    """The positives that SMOTE made, wherever they are. If that is in doubt, there are none."""
    made, positives = np.zeros(len(X), bool), np.flatnonzero(positive)
    if min(len(positives), len(X) - len(positives)) <= NEIGHBORS:
        return made
    if appended := _appended(X, positive):
        made[-appended:] = True
        return made
    names, between, _ = _sample_on_lines(X, positive)
    # In three columns, too many real rows lie on a line by chance.
    if len(between) and len(names) > 3:
        points, sampled = _points(X, names, positives), positives.searchsorted(between)
        if not (_is_flat(points[sampled]) or _has_even_steps(points, sampled)):
            made[positives] = compute(all_between, points)
    # One such column may be a real one that follows the label. Imputed means repeat, as halves do.
    counts = [name for name in counts_with_fractions(X, positive) if _fractions_vary(X[name])]
    if len(counts) > 1:
        fractions = X[counts].to_numpy() % 1
        if len(between) or _share_a_fraction(fractions[positives]):
            made |= (fractions > 0).any(axis=1)
    return made


def interpolated_share(X: pd.DataFrame, positive: Bools) -> float:
    """The share of positives between two others, or 0 if the negatives' is not far lower."""
    return _sample_on_lines(X, positive)[2]


def counts_with_fractions(X: pd.DataFrame, positive: Bools) -> list[str]:
    """The columns of counts that have fractions between their whole numbers, in positives alone."""
    numbers = ((str(name), v.to_numpy()) for name, v in X.items() if v.dtype.kind == "f")
    return [name for name, values in numbers if _has_fractions(values, positive)]


def _has_fractions(values: Floats, positive: Bools) -> bool:
    sampled = slice(None, None, 1 + len(values) // 200)
    if (values[sampled][~positive[sampled]] % 1 > 0).any():
        return False
    of_positives = values[positive]
    if np.count_nonzero(of_positives % 1 > 0) <= 0.1 * len(of_positives):
        return False
    of_negatives = values[~positive & ~np.isnan(values)]
    if not len(of_negatives) or (of_negatives % 1).any():
        return False
    # A column that is filled in for positives alone has no counts to lie between.
    whole_ends = np.nanmin(of_positives) % 1 == np.nanmax(of_positives) % 1 == 0
    return bool(whole_ends and of_negatives.min() < of_negatives.max())


def _fractions_vary(values: pd.Series) -> bool:
    fractions = (values % 1).round(6)
    return bool(fractions[fractions > 0].value_counts(normalize=True).max() < COMMON_FRACTION)


def _share_a_fraction(fractions: Floats) -> bool:
    """Whether many rows are equally far from a whole number in two columns, as after SMOTE."""
    apart = np.sort(np.where(fractions > 0, abs(fractions - 0.5), np.nan)[(fractions > 0).any(1)])
    return bool((np.diff(apart) < 1e-5).any(axis=1).mean() > MIN_INTERPOLATED_SHARE)


def _appended(X: pd.DataFrame, positive: Bools) -> int:
    """How many rows SMOTE appended: the last, unbroken run of positives, if those lie on lines.

    Real positives may lie on lines too, as balances do. So the earlier positives must not.
    """
    start, positives = len(X) - int(np.argmin(positive[::-1])), np.flatnonzero(positive)
    if min(len(X) - start, int(np.count_nonzero(positives < start))) < NEIGHBORS:
        return 0
    positives = positives[:MAX_COMPARED_ROWS]
    names = _measures(X.iloc[positives])
    made, real = (
        _on_lines(X, names, rows, positives)[1]
        for rows in (positives[positives >= start], positives[positives < start])
    )
    return len(X) - start if made >= MIN_INTERPOLATED_SHARE + 4 * real else 0


def _sample_on_lines(X: pd.DataFrame, positive: Bools) -> tuple[list[str], Ints, float]:
    """The columns compared, the sampled positives that lie between two others, and their share.

    There are none unless the negatives' share is far lower.
    """
    positives = np.flatnonzero(positive)[:MAX_COMPARED_ROWS]
    names = _measures(X.iloc[positives])
    between, share = _on_lines(X, names, positives, positives)
    if share >= MIN_INTERPOLATED_SHARE:
        negatives = np.flatnonzero(~positive)[:MAX_COMPARED_ROWS]
        if share >= MIN_INTERPOLATED_SHARE + 2 * _on_lines(X, names, negatives, negatives)[1]:
            return names, between, share
    return names, between[:0], 0.0


def _measures(X: pd.DataFrame) -> list[str]:
    """The first columns that have many values and no missing one."""
    columns = ((str(name), ordinal_encode(values)) for name, values in X.items())
    varied = ((name, v) for name, v in columns if len(np.unique(v[:1000])) > NEIGHBORS)
    return list(islice((name for name, v in varied if not np.isnan(v).any()), MAX_MEASURES))


def _points(X: pd.DataFrame, names: list[str], rows: Ints) -> Floats:
    return np.column_stack([ordinal_encode(X[name].iloc[rows]) for name in names])


def _on_lines(X: pd.DataFrame, names: list[str], rows: Ints, among: Ints) -> tuple[Ints, float]:
    """Those of a sample of `rows` that lie between two neighbours in `among`, and their share."""
    if len(names) < 3:  # in a plane, many rows lie on a line by chance
        return rows[:0], 0.0
    points = _points(X, names, among)
    complete = ~np.isnan(points).any(axis=1)
    points, first = np.unique(points[complete], axis=0, return_index=True)
    positions = among[complete][first]
    if not len(asked := np.flatnonzero(np.isin(positions, rows))):
        return rows[:0], 0.0
    asked = asked[:: -(-len(asked) // SAMPLED_ROWS)]
    found = _are_between(points, asked)
    return positions[asked[found]], float(found.mean())


def all_between(points: Floats) -> Bools:
    """Which rows lie between two others.

    Those that are found are set aside and the search is repeated, as they hide the farther rows
    that others lie between.
    """
    points, inverse = np.unique(np.nan_to_num(points), axis=0, return_inverse=True)
    left, random = np.arange(len(points)), np.random.default_rng(0)
    while True:
        parts = np.array_split(random.permutation(left), -(-len(left) // PASS_ROWS))
        found = np.concatenate([_are_between(points[each], np.arange(len(each))) for each in parts])
        left = np.concatenate(parts)[~found]
        if found.mean() < LAST_PASS_SHARE:
            return ~np.isin(inverse, left)


def _are_between(points: Floats, asked: Ints) -> Bools:
    """Whether each of the `asked` among these distinct rows has neighbours on opposite sides."""
    found = np.zeros(len(asked), bool)
    if len(points) <= NEIGHBORS:
        return found
    scaled, raw = _standardized(points), points / max(abs(points).max(), np.finfo(float).tiny)
    # Rounding turns a short step. That is allowed for as far as chance would seldom give the angle.
    units = np.diff(np.sort(scaled, axis=0), axis=0)
    rounding = ROUNDING * np.linalg.norm(units.min(axis=0, initial=1, where=units > 0))
    most = min(MAX_ANGLE, CHANCE ** (1 / (points.shape[1] - 1)))
    # SMOTE may have looked for neighbours before the columns were scaled, or after.
    for space in (scaled, raw - raw.mean(axis=0)):
        halves = (space**2).sum(axis=1) / 2
        for part in chunks(len(asked), 1 + 1_000_000 // len(points)):
            distances = halves - space[asked[part]] @ space.T
            near = np.argpartition(distances, NEIGHBORS)[:, : NEIGHBORS + 1]
            steps = scaled[near] - scaled[asked[part], None]
            # Rows that differ in one or two columns, as retries of a payment do, are not SMOTE's.
            differ = np.count_nonzero(steps, axis=2) > max(2, points.shape[1] / 2)
            lengths = np.where(differ, np.linalg.norm(steps, axis=2), np.inf)
            steps /= lengths[..., None]
            slack = np.minimum(rounding / lengths, most) ** 2 / 2
            cosines = steps @ steps.transpose(0, 2, 1) - slack[:, None] - slack[..., None]
            found[part] |= (cosines < OPPOSITE_COSINE).any(axis=(1, 2))
    return found


def _standardized(points: Floats) -> Floats:
    points = points / np.maximum(abs(points).max(axis=0), np.finfo(float).tiny)  # no overflow
    spread = np.maximum(points.std(axis=0), np.finfo(float).eps)
    return np.asarray((points - points.mean(axis=0)) / spread)


def _is_flat(points: Floats) -> bool:
    """Whether the rows lie on a few lines or planes, as real ones do whose balances add up."""
    points = _standardized(points)
    steps = points - points[:, None]
    near = np.argsort((steps**2).sum(axis=2))[:, : FLAT_NEIGHBORS + 1]
    axes = np.linalg.svd(np.take_along_axis(steps, near[..., None], 1), compute_uv=False)
    return len(points) <= FLAT_NEIGHBORS or bool(np.mean(axes[:, 2] < FLAT * axes[:, 0]) > 0.5)


def _has_even_steps(points: Floats, asked: Ints) -> bool:
    """Whether many `asked` rows lie midway between their two nearest, as a panel's months do."""
    points, midway = _standardized(np.nan_to_num(points[:MAX_COMPARED_ROWS])), []
    for row in points[asked]:
        steps = points - row
        squares = np.where(steps.any(axis=1), (steps**2).sum(axis=1), np.inf)
        first, second = steps[np.argpartition(squares, 1)[:2]]
        midway.append(np.linalg.norm(first + second) < 0.15 * np.linalg.norm(first))
    return bool(np.mean(midway) > 0.3)
