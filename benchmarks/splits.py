"""Does the default score hold on the next rows? python -m benchmarks.splits [--draws N] [--unseen]

Each table is run with default options. The strategy is exported, and scored on the rows that come
next. docs/splits.md gives the results, and says which were blind.
"""

import argparse
import tempfile
from contextlib import chdir
from dataclasses import dataclass

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.metrics import average_precision_score

import harness
from benchmarks import (
    everyday_families,
    families,
    misleading_families,
    realistic_families,
    unseen_families,
)
from benchmarks.families import Family
from harness.data.dataset import Dataset

ALLOWANCE = 0.05


class Flexible(harness.Strategy):
    """A quick model that can memorise its rows."""

    model = LGBMClassifier(n_estimators=40, min_child_samples=5, verbose=-1)


@dataclass(frozen=True)
class Outcome:
    """One table's run.

    Attributes:
        lost_feature: Whether any row or possible feature was left out.
        lowest: The lower end of the claim's confidence interval.
        refused: Whether `predict` took the next rows for drift. They are scored all the same.
    """

    split: str
    lost_feature: bool = False
    claimed: float = np.nan
    lowest: float = np.nan
    delivered: float = np.nan
    refused: bool = False

    @property
    def too_high(self) -> bool:
        return self.lowest - self.delivered > ALLOWANCE


def lost_feature(table: pd.DataFrame, data: Dataset) -> bool:
    """Whether a row was left out, or a column that is neither constant nor an unused unique key."""
    split_by = data.roles.group, data.roles.time
    return len(data.y) < len(table) or any(
        name in split_by or 1 < table[name].nunique() < table[name].count()
        for name in table.columns.difference([*data.X, data.target])
    )


def outcome(family: Family, seed: int) -> Outcome:
    """Run one table in the working folder, and score its next rows."""
    table, later = family(np.random.default_rng(seed))
    try:
        run = harness.evaluate(table, strategies=[Flexible], quiet=True, jobs=1, no_cache=True)
    except harness.UsageError:
        return Outcome("question")
    [scored] = run.results["strategies"]
    model = harness.load_model(run.export())
    rows, refused = later.drop(columns="Class"), False
    try:
        scores = model.predict(rows).score
    except harness.UsageError:
        scores, refused = model.predict(rows, allow_drift=True).score, True
    return Outcome(
        run.data.split + ", blocks" * (run.data.blocks is not None),
        lost_feature(table, run.data),
        scored["metrics"]["average_precision"],
        scored["intervals"]["average_precision"][0],
        average_precision_score(later.Class, scores),
        refused,
    )


def false_alarms(tables: int) -> int:
    """How many tables of independent rows, whose dates and levels predict, are not stratified."""
    random, fired = np.random.default_rng(0), 0
    for _ in range(tables):
        rows, levels = random.integers(200, 3000), random.choice([12, 50, 400])
        shop, day = random.integers(levels, size=rows), random.integers(365, size=rows)
        risk = (
            random.uniform(0, 1.5) * random.normal(size=levels)[shop]
            + random.uniform(0, 5) * day / 365
        )
        noisy = risk + random.logistic(size=rows)
        frame = pd.DataFrame({
            "shop": [f"s{n}" for n in shop],
            "age": random.integers(18, 90, rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "label": noisy > np.quantile(noisy, random.uniform(0.6, 0.97)),
        })  # fmt: skip
        fired += harness.load(frame).split != "stratified"
    return fired


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.splits")
    parser.add_argument("--draws", type=int, default=5, help="the tables of each family")
    parser.add_argument("--seed", type=int, default=100, help="the first seed")
    parser.add_argument("--unseen", action="store_true", help="run the unseen families")
    parser.add_argument("--false-alarms", action="store_true", help="run 150 independent tables")
    given = parser.parse_args()
    if given.false_alarms:
        print(f"{(fired := false_alarms(150))} of 150 tables were not stratified; 1 is allowed.")
        raise SystemExit(fired > 1)
    seen = [families, realistic_families, misleading_families, everyday_families]
    modules = [unseen_families] if given.unseen else seen
    records = []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for kind in ("INDEPENDENT", "DEPENDENT"):
            for family in (each for module in modules for each in getattr(module, kind)):
                for seed in range(given.seed, given.seed + given.draws):
                    found = outcome(family, seed)
                    names = {"kind": kind.lower(), "family": family.__name__}
                    records.append(names | vars(found) | {"too_high": found.too_high})
    frame = pd.DataFrame(records).assign(question=lambda each: each.split == "question")
    counts = dict.fromkeys(["too_high", "question", "lost_feature", "refused"], "sum")
    means = dict.fromkeys(["claimed", "delivered"], "mean")
    splits = {"split": lambda each: " / ".join(each.unique())}
    print(frame.groupby(["kind", "family"]).agg(splits | means | counts).round(3).to_string())
    print(frame.groupby("kind").agg({"family": "size"} | counts).rename(columns={"family": "n"}))


if __name__ == "__main__":
    main()
