"""The numbers on the explore page. They describe all the rows, and no fit ever sees them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import pandas as pd

from harness.arrays import Floats, Ints, stratified_sample
from harness.data.dataset import Dataset
from harness.models.samplers.under_sampling import correlations, iqr_bounds
from harness.report.explore.columns import Form, as_numbers, form_of, peak, present, quantiles
from harness.report.explore.views import View, views_of

MOST_ROWS = 50_000
MOST_BALANCED = 5000  # of each class
MOST_BOUNDED = 4


@dataclass(frozen=True)
class SampledRows:
    """Some rows, with one number for each column. `places` says where in the data they are."""

    X: pd.DataFrame
    y: Ints
    places: Ints

    def scaled(self, centred: bool = True) -> Floats:
        values = self.X.to_numpy() / peak(self.X.to_numpy())
        varied = np.ptp(values, axis=0) > 0
        moved = values - centred * values.mean(axis=0)
        scaled: Floats = np.divide(moved, values.std(axis=0), np.zeros_like(values), where=varied)
        return scaled

    def take(self, rows: Ints) -> "SampledRows":
        return SampledRows(self.X.iloc[rows], self.y[rows], self.places[rows])

    def sample(self, negatives: int, positives: int, seed: int) -> "SampledRows":
        return self.take(stratified_sample(self.y, (negatives, positives), seed))


@dataclass(frozen=True)
class Profile:
    """`original` and `balanced` are among the `drawn` rows, which the `views` describe.

    `correlation` is each column's with the target, on the balanced rows and in its best view.
    One under `chance` may well be luck.
    """

    drawn: SampledRows
    original: SampledRows
    balanced: SampledRows
    forms: Mapping[str, Form]
    views: Mapping[str, View]
    correlation: "pd.Series[float]"
    chance: float

    def strongest(self, count: int, among: Iterable[str] | None = None) -> list[str]:
        """The columns most correlated with the target, strongest first."""
        chosen = self.correlation if among is None else self.correlation[list(among)]
        return list(chosen.abs().nlargest(count).index)


class Bounds(TypedDict):
    """A column's IQR bounds, and the positives' values before and after they are applied."""

    name: str
    low: float
    high: float
    before: Floats
    after: Floats


def profile(dataset: Dataset, seed: int) -> Profile:
    """Draw the samples that the page describes, and rank the columns on them."""
    counts = np.bincount(dataset.y)
    negatives, positives = np.ceil(counts * min(1, MOST_ROWS / counts.sum())).astype(int)
    each = int(min(*counts, MOST_BALANCED))
    sizes = (negatives, positives), (each, each)
    samples = [stratified_sample(dataset.y, size, seed) for size in sizes]
    places = np.union1d(*samples)
    original, even = (np.searchsorted(places, sample) for sample in samples)
    y, chance = dataset.y[places], float(2 / np.sqrt(2 * each))

    def correlation(view: View) -> float:
        values = view.values[even, None]
        found = float(correlations(values / peak(values), y[even])[0])
        return found if view.ordered else max(found, 0.0)

    def merit(view: View) -> float:
        """Another view must beat the plain one by more than chance."""
        return abs(correlation(view)) - chance * bool(view.how)

    forms = {name: form_of(dataset, name) for name in dataset.X.columns}
    views = {
        name: max(views_of(form, dataset.X[name].iloc[places], y, seed), key=merit)
        for name, form in forms.items()
    }
    drawn = SampledRows(
        pd.DataFrame({name: view.values for name, view in views.items()}), y, places
    )
    found = pd.Series({name: correlation(view) for name, view in views.items()})
    return Profile(drawn, drawn.take(original), drawn.take(even), forms, views, found, chance)


def outliers(dataset: Dataset, found: Profile) -> list[Bounds]:
    """The positives' IQR bounds in the strongest numeric columns, each column on its own."""
    numeric = [name for name, form in found.forms.items() if form == "number"]
    described: list[Bounds] = []
    for name in found.strongest(len(numeric), numeric):
        before = present(as_numbers(dataset.X[name][dataset.y == 1]))
        if len(before) and len(set(quantiles(before, 0.25, 0.75))) > 1:
            low, high = (8 * bound for bound in iqr_bounds(before / 8))  # exact, and no overflow
            after = before[(before >= low) & (before <= high)]
            described.append(Bounds(name=name, low=low, high=high, before=before, after=after))
        if len(described) == MOST_BOUNDED:
            break
    return described
