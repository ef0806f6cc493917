"""Gather what the explore page shows."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.manifold import TSNE
from sklearn.preprocessing import StandardScaler

from harness.arrays import Floats, Ints
from harness.data.dataset import Dataset
from harness.description import Failure
from harness.plugins.spec import Spec
from harness.report.explore import figures
from harness.report.explore.profile import MOST_PLOTTED, Profile, Rows, describe_columns, outliers
from harness.report.privacy import scrub
from harness.run.sketch import Sketch
from harness.score.records import describe_dataset

MAPPED = 500  # of each class
SKETCHED = 1200, 100  # negatives, positives


def _two_wide(points: Floats) -> Floats:
    return np.pad(points, ((0, 0), (0, max(0, 2 - points.shape[1]))))


def plane(found: Profile, seed: int) -> tuple[Floats, Ints, Floats]:
    """An imbalanced sample on its first two principal components, and a box around most of it."""
    negatives = found.original.sample(SKETCHED[0], 0, seed)
    positives = found.balanced.sample(0, min(SKETCHED[1], max(10, len(negatives.y) // 4)), seed)
    scaled = StandardScaler().fit_transform(np.vstack([negatives.X, positives.X]))
    points = StandardScaler().fit_transform(
        PCA(2, random_state=seed).fit_transform(_two_wide(scaled))
    )
    low, high = np.percentile(points, [0.5, 99.5], axis=0)
    room = 0.1 * (high - low) + 0.1
    return points, np.concatenate([negatives.y, positives.y]), np.array([low - room, high + room])


def embeddings(rows: Rows, seed: int) -> dict[str, Floats]:
    X = _two_wide(rows.scaled())
    tsne = TSNE(
        perplexity=min(30, (len(X) - 1) / 3), max_iter=400, init="random", random_state=seed
    )
    # On centred columns a truncated SVD is only PCA again, so it gets them uncentred.
    uncentred = _two_wide(StandardScaler(with_mean=False).fit_transform(rows.X.to_numpy()))
    return {
        "t-SNE": tsne.fit_transform(X),
        "PCA": PCA(2, random_state=seed).fit_transform(X),
        "Truncated SVD": TruncatedSVD(2, random_state=seed).fit_transform(uncentred),
    }


def page_values(
    dataset: Dataset,
    found: Profile,
    seed: int,
    box: Floats,
    sketches: Callable[[], list[tuple[Spec, Sketch | Failure]]],
) -> dict[str, Any]:
    """`sketches` is called last, so that a worker makes them while the rest is drawn."""
    plotted = found.strongest(MOST_PLOTTED)
    extremes = outliers(dataset, found)
    mapped = found.balanced.sample(MAPPED, MAPPED, seed)
    samples = {"Original rows": found.original, "50:50 undersample": found.balanced}
    with figures.styled():
        return {
            "dataset": describe_dataset(dataset),
            "seed": seed,
            "columns": describe_columns(dataset.X),
            "sizes": [len(rows.y) for rows in (found.original, found.balanced, mapped)],
            "distributions": figures.distributions(found.original.X[plotted]),
            "heat_maps": figures.heat_maps(samples, plotted, dataset.target),
            "leaning": [
                (word, names, figures.boxes_by_class(found.balanced, found.correlation[names]))
                for word, sign in (("negatively", -1), ("positively", 1))
                if (names := found.leaning(sign))
            ],
            "outliers": extremes,
            "normal_fits": extremes and figures.normal_fits(extremes),
            "before_and_after": extremes and figures.before_and_after(extremes),
            "maps": figures.maps(embeddings(mapped, seed), mapped.y),
            **_boundaries(sketches(), box),
        }


def _boundaries(sketches: list[tuple[Spec, Sketch | Failure]], box: Floats) -> dict[str, Any]:
    by_sampler: dict[str, dict[str, Sketch]] = {}
    undrawn = []
    for spec, drawn in sketches:
        if isinstance(drawn, Failure):
            undrawn.append((spec.name, scrub(drawn.message, message=True)))
        else:
            by_sampler.setdefault(scrub(spec.sampler.text), {})[spec.name] = drawn
    pictures = [(name, figures.boundaries(each, box)) for name, each in sorted(by_sampler.items())]
    return {"boundaries": pictures, "undrawn": undrawn}
