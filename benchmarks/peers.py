"""The core strategies against the plain loop and PyCaret, on the same cores and folds."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import harness
from benchmarks.measure import Bench, Cost, report
from harness.data.folds import make_folds, split_rules
from harness.options import SplitOptions

HERE = Path(__file__).parent
JOBS = os.cpu_count() or 1
SLOW_CELLS = 5_000_000  # past this the plain SVC takes many minutes a fold, so a set gets 2 folds


def write_job(bench: Bench, data: Path | None, most_folds: int, **settings: Any) -> None:
    """The harness's own features and folds, for a peer to read at no cost."""
    options = SplitOptions(**settings)
    dataset = harness.load(data)
    folds = make_folds(dataset, split_rules(dataset, options), options)[:most_folds]
    tests = [np.isin(np.arange(len(dataset.y)), fold.test) for fold in folds]
    np.savez(bench.folder / "job.npz", dataset.X.to_numpy(), dataset.y, tests)


def cold(bench: Bench, label: str, *words: object) -> Cost:
    return bench.harness(label, "-m", "core", "--cache-clear", "--name", "x", *words)


def plain(bench: Bench, label: str) -> Cost:
    return bench.python(label, HERE / "plain.py", "job.npz", "plain.json", JOBS)


def our_folds(bench: Bench) -> dict[str, list[dict[str, Any]]]:
    newest = max(bench.folder.glob("leaderboard/*/results.json"), key=os.path.getmtime)
    return {row["name"]: row["folds"] for row in json.loads(newest.read_text())["strategies"]}


def agreement(bench: Bench) -> str:
    """Each model's largest difference from the plain loop, in any fold's ROC AUC or AP."""
    ours, gaps = our_folds(bench), dict.fromkeys(("lr", "tree", "svc", "knn"), 0.0)
    for name, folds in json.loads((bench.folder / "plain.json").read_text()).items():
        if (model := name.split("-")[1]) in gaps:
            for theirs, mine in zip(folds, ours[name], strict=False):
                each = (abs(theirs[key] - mine[key]) for key in ("roc_auc", "average_precision"))
                gaps[model] = max(gaps[model], *each)
    return ", ".join(f"{model} {gap:.4f}" for model, gap in gaps.items())


def full(card: Path, reference: Path | None) -> None:
    bench = Bench("The full card data against the plain loop")
    write_job(bench, card, 1, split_copies=True)
    words = "--data", card, "--split-copies", "--save-scores", "scores.parquet"
    ours = cold(bench, "harness, 5 folds", *words)
    if reference is not None:
        _check_reference(bench, reference)
    theirs = plain(bench, "plain loop, 1 fold")
    report("plain CPU per fold / ours", f"{5 * theirs.cpu / ours.cpu:.1f}")
    report("largest differences", agreement(bench))


def _check_reference(bench: Bench, reference: Path) -> None:
    ours = our_folds(bench)
    expected = pd.read_csv(reference / "creditcard-folds.csv").query("strategy in @ours")
    pairs = zip(expected.strategy, expected.fold, strict=True)
    got = pd.DataFrame([ours[name][fold] for name, fold in pairs], index=expected.index)
    for columns in (["tp", "fp", "fn", "tn"], ["roc_auc", "average_precision"]):
        gap = (got[columns] - expected[columns]).abs().to_numpy().max()
        report(f"largest difference from the reference in {', '.join(columns)}", f"{gap:.2g}")
    scores = pd.read_parquet(bench.folder / "scores.parquet").query("fold == 0")["smote-svc"]
    gap = np.abs(scores - np.load(reference / "smote-svc-fold0.npy")).max()
    report("largest difference from libsvm's decision values", f"{gap:.2g}")


def sample(pycaret: Path | None) -> None:
    bench = Bench("The bundled sample against the peers")
    write_job(bench, None, 5)
    ours = cold(bench, "harness")
    report("plain / ours", f"{plain(bench, 'plain loop').wall / ours.wall:.1f}")
    report("largest differences", agreement(bench))
    if pycaret is not None:
        theirs = bench.run("PyCaret", pycaret, HERE / "peer_pycaret.py", "job.npz", JOBS)
        report("PyCaret / ours", f"{theirs.wall / ours.wall:.1f}")


def sets(paths: list[Path]) -> None:
    bench = Bench("Other data sets against the plain loop")
    for cells, path in sorted((harness.load(path).X.size, path) for path in paths):
        name, folds = path.name.split(".")[0], 2 if cells > SLOW_CELLS else 5
        write_job(bench, path, folds, folds=folds)
        ours = cold(bench, f"{name}: harness, {folds} folds", "--data", path, "--folds", folds)
        theirs = plain(bench, f"{name}: plain loop")
        report(f"{name}: plain / ours", f"{theirs.wall / ours.wall:.1f} ({agreement(bench)})")
