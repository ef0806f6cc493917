"""Out-of-fold scores and results for tests, made without fitting anything."""

from types import SimpleNamespace

import numpy as np
import pandas as pd

from harness import outcomes
from harness.description import Description
from harness.options import Options
from harness.record import build_results


def table(y, scores, tests, repeats=None, **rest):
    """Each strategy has one score for each row, and its own threshold is 0."""
    strategies = [
        outcomes.Scores(
            Description(name, version="1"),
            folds=[outcomes.Answers(values[rows], values[rows] > 0) for rows in tests],
        )
        for name, values in scores.items()
    ]
    pairs = zip(tests, repeats or [0] * len(tests), strict=True)
    folds = [outcomes.TestedRows(rows, 10, 1, repeat) for rows, repeat in pairs]
    return outcomes.OutOfFold(y, folds, strategies, **rest)


def in_process(function):
    """A function of (y, scores) as an own metric."""

    def metric(y, scores, blocks):
        kept = [blocks != block for block in range(blocks.max() + 1)]
        return np.array([function(y[rows], scores[rows]) for rows in (slice(None), *kept)])

    return metric


def made_up(seed=0, rows=2000, **rest):
    """A good and a poor strategy on five folds."""
    random = np.random.default_rng(seed)
    y = (random.random(rows) < 0.08).astype(int)
    shifts = {"good": 2.5, "poor": 1.0}
    scores = {name: random.normal(size=rows) + shift * y - 1 for name, shift in shifts.items()}
    return table(y, scores, np.array_split(np.arange(rows), 5), **rest)


def results_of(oof, digest="data", origin=None, selection=("--all",), **options):
    names = {"name": "data", "target": "Class", "positive": "1", "origin": origin}
    dataset = SimpleNamespace(**names, X=pd.DataFrame(), y=oof.y, digest=digest, notes=[])
    dataset.roles = SimpleNamespace(group=options.get("group"), time=options.get("time"))
    return build_results(
        dataset,
        Options().updated(options),
        oof,
        folds_sha256="folds",
        versions={},
        selection=selection,
    )
