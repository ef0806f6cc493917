"""The numbers on the explore page. They describe all the rows, and no fit ever sees them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from harness.arrays import Floats, Ints, stratified_sample
from harness.data.dataset import Dataset
from harness.data.schema import kind_of
from harness.models.samplers import correlations, iqr_bounds
from harness.steps.prepare import Prepare

MOST_DESCRIBED = 300
MOST_PLOTTED = 30
MOST_ROWS = 50_000
MOST_BALANCED = 5000  # of each class
STRONGEST = 4


@dataclass(frozen=True)
class Rows:
    """Some rows, imputed and encoded but in the file's own units."""

    X: pd.DataFrame
    y: Ints

    def scaled(self) -> Floats:
        values: Floats = StandardScaler().fit_transform(self.X.to_numpy())
        return values

    def sample(self, negatives: int, positives: int, seed: int) -> "Rows":
        rows = stratified_sample(self.y, (negatives, positives), seed)
        return Rows(self.X.iloc[rows], self.y[rows])


@dataclass(frozen=True)
class Profile:
    """`correlation` is each column's with the target, on the `balanced` rows."""

    original: Rows
    balanced: Rows
    correlation: "pd.Series[float]"
    numeric: list[str]

    def strongest(self, count: int, among: Any = None) -> list[str]:
        """The columns most correlated with the target, in the file's order."""
        sizes = self.correlation.abs() if among is None else self.correlation[among].abs()
        chosen = sizes.nlargest(count).index
        return [name for name in sizes.index if name in chosen]

    def leaning(self, sign: int) -> list[str]:
        signed = sign * self.correlation[self.numeric]
        return list(signed[signed > 0].nlargest(STRONGEST).index)


def profile(dataset: Dataset, seed: int) -> Profile:
    counts = np.bincount(dataset.y)
    negatives, positives = np.ceil(counts * min(1, MOST_ROWS / counts.sum())).astype(int)
    each = int(min(*counts, MOST_BALANCED))
    drawn = stratified_sample(dataset.y, (negatives, positives), seed)
    even = stratified_sample(dataset.y, (each, each), seed)
    prepare = Prepare()
    original = Rows(prepare.fit_transform(dataset.X.iloc[drawn]), dataset.y[drawn])
    balanced = Rows(prepare.transform(dataset.X.iloc[even]), dataset.y[even])
    correlation = pd.Series(correlations(balanced.X.to_numpy(), balanced.y), balanced.X.columns)
    numeric = [name for name, kind in prepare.kinds_.items() if kind == "number"]
    return Profile(original, balanced, correlation, numeric)


def describe_columns(X: pd.DataFrame) -> list[dict[str, Any]]:
    described = []
    for name, values in X.iloc[:, :MOST_DESCRIBED].items():
        kind, present = kind_of(values), values.dropna()
        column: dict[str, Any] = {"name": name, "kind": kind, "missing": len(values) - len(present)}
        if kind == "number" and len(present):
            quartiles = np.percentile(present, [0, 25, 50, 75, 100]).tolist()
            column["figures"] = [present.mean(), present.std(ddof=len(present) > 1), *quartiles]
        elif kind == "date" and len(present):
            column["text"] = f"{present.min():%Y-%m-%d} to {present.max():%Y-%m-%d}"
        else:
            column["text"] = f"{present.nunique():,} levels"
        described.append(column)
    return described


def outliers(dataset: Dataset, found: Profile) -> list[dict[str, Any]]:
    """The positives' IQR bounds in the strongest columns, each column on its own."""
    positives = dataset.X[dataset.y == 1]
    spread = [n for n in found.numeric if positives[n].quantile(0.75) > positives[n].quantile(0.25)]
    described = []
    for name in found.strongest(STRONGEST, spread):
        before = positives[name].dropna().to_numpy()
        low, high = iqr_bounds(before)
        after = before[(before >= low) & (before <= high)]
        described.append({"name": name, "low": low, "high": high, "before": before, "after": after})
    return described
