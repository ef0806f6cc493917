"""Single features against the plain libraries' way of doing the same."""

import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

import harness
from benchmarks.measure import Bench, report
from harness.data.history import LogFeatures
from harness.steps.predict import predict_scores

DAY = 86_400.0
LIGHTGBM = """
from lightgbm import LGBMClassifier
from harness import Strategy
class Light(Strategy):
    prepare, model = None, LGBMClassifier(verbose=-1)
class Nothing(Strategy):
    prepare, model, columns = None, LGBMClassifier(verbose=-1, n_estimators=1), ["V1"]
"""
PLAIN_LIGHTGBM = """
import sys, pandas as pd
from lightgbm import LGBMClassifier
from sklearn.model_selection import StratifiedKFold, cross_validate
X = pd.read_parquet(sys.argv[1])
y, trees = X.pop("Class"), int(sys.argv[2])
cross_validate(
    LGBMClassifier(verbose=-1, n_jobs=1, n_estimators=trees), X if trees > 1 else X[["V1"]], y,
    cv=StratifiedKFold(5, shuffle=True, random_state=0), n_jobs=-1,
    scoring=["precision", "recall", "f1", "roc_auc", "average_precision"],
)
"""


def history(handbook: Path) -> None:
    Bench("History features of the handbook's log, in CPU seconds")
    log, entities = pd.read_parquet(handbook), ("CUSTOMER_ID", "TERMINAL_ID")
    windows = {f"{days}d": days * DAY for days in (1, 7, 30)}
    features = LogFeatures("TX_DATETIME", False, entities, "TX_AMOUNT", windows, 7 * DAY)

    def rolling() -> None:
        """The windows alone: not the time since a label, nor putting the rows back in order."""
        for entity in entities:
            groups = log.set_index("TX_DATETIME").groupby(entity)
            for column, spans in (("TX_AMOUNT", (1, 7, 30)), ("TX_FRAUD", (7, 8, 14, 37))):
                for days in spans:
                    groups[column].rolling(f"{days}D").agg(["count", "sum"])

    ours, theirs = (
        timeit.timeit(work, number=1, timer=time.process_time)
        for work in (lambda: features.derive(log, log.TX_FRAUD.to_numpy(float)), rolling)
    )
    report("ours / groupby().rolling()", f"{ours:.2f} / {theirs:.2f} = {ours / theirs:.2f}")


def serving(card: Path) -> None:
    bench, X = Bench("A loaded model against its bare pipeline"), harness.load(card).X
    for name in ("smote-lr", "undersample-forest"):
        bench.harness(f"export {name}", "export", name, "--data", card, "-o", f"{name}.zip")
        model = harness.load_model(bench.folder / f"{name}.zip")
        for rows, calls in ((X[:100_000], 2), (X[:1], 100)):
            ours, bare = _quickest(
                calls, partial(model.predict, rows), partial(predict_scores, model.pipeline, rows)
            )
            report(
                f"{name}, {len(rows):,} rows",
                f"{1e3 * ours:.2f} ms / {1e3 * bare:.2f} ms = {ours / bare:.2f}",
            )


def _quickest(calls: int, *works: Callable[[], object]) -> list[float]:
    rounds = [[timeit.timeit(work, number=calls) / calls for work in works] for _ in range(7)]
    return [min(times) for times in zip(*rounds, strict=True)]


def lightgbm(card: Path) -> None:
    """Start-up is what a run of one tree on one column takes."""
    bench = Bench("LightGBM against a plain parallel loop")
    (bench.folder / "light.py").write_text(LIGHTGBM)
    words = "--data", card, "--no-cache"
    ours, start = (
        min(bench.harness(name, f"light.py::{name}", *words).wall for _ in range(3))
        for name in ("Light", "Nothing")
    )
    theirs, their_start = (
        min(
            bench.python(f"plain, {trees} trees", "-c", PLAIN_LIGHTGBM, card, trees).wall
            for _ in range(3)
        )
        for trees in (100, 1)
    )
    report(
        "ours / plain",
        f"{ours / theirs:.2f}; less start-up, {(ours - start) / (theirs - their_start):.2f}",
    )
