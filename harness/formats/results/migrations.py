"""Fill in what results.json lacked in earlier releases. No stored figure or verdict is changed."""

from typing import Any

Json = dict[str, Any]

# The metrics that release 0.1 knew, with their titles.
TITLES_0_1 = {
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "roc_auc": "ROC AUC",
    "average_precision": "Average precision",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "specificity": "Specificity",
    "g_mean": "G-mean",
    "iba": "Index of balanced accuracy",
    "mcc": "MCC",
    "top_k": "Top-k precision",
}


def upgraded(plain: Json) -> Json:
    """The document as this release would have written it, as far as its figures allow.

    A damaged one may raise `KeyError` or `TypeError`.
    """
    if "split" in plain["run"]:
        return plain
    strategies = [_strategy(s) if s["status"] == "passed" else s for s in plain["strategies"]]
    return plain | {"run": _run(plain["run"]), "strategies": strategies}


def _run(run: Json) -> Json:
    metrics: Json = {
        name: {"title": title, "words": title if title[:2].isupper() else title.lower()}
        for name, title in TITLES_0_1.items()
    }
    metrics["mcc"]["low"] = -1.0
    priced = run["cost_fp"] is not None
    if priced:
        metrics["cost"] = {
            "title": "Cost",
            "words": "cost",
            "higher_is_better": False,
            "high": None,
        }
    return run | {
        "split": "time" if run["time"] else "group" if run["group"] else "stratified",
        "curve_metric": run["rank_by"],
        "goal": "cost" if priced else "f1",
        "metrics": metrics,
    }


def _strategy(strategy: Json) -> Json:
    cost = {"cost": strategy["cost"]["tuned"]} if strategy["cost"] else {}
    counts, curves = strategy["confusion"], strategy["curves"]
    # The slider pooled all the folds, also under a split by time.
    totals = {"positives": counts["tp"] + counts["fn"], "negatives": counts["fp"] + counts["tn"]}
    return strategy | {
        "metrics": strategy["metrics"] | {"top_k": strategy["top_k"]} | cost,
        "curves": curves | {"slider": curves["slider"] | totals},
    }
