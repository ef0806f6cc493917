"""`auto-ensemble` beside AutoGluon, on the same folds and one thread.

python -m benchmarks.automl DATA PYTHON [--times 10] [--keep FOLDER] [TABLE ...]
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

import harness
from benchmarks.measure import Bench
from harness.data.splits import SplitRules

SECONDS_A_FOLD = 25.0
FOLDS = 5
BENCHMARK_SETS = "abalone coil_2000 mammography ozone_level satimage thyroid_sick us_crime"
# The portfolio's members were compared on the second group. Each table is a file and its options.
TEST_TABLES: dict[str, tuple[str, dict[str, str]]] = {
    **{n: (f"benchmark/{n}.csv.gz", {}) for n in [*BENCHMARK_SETS.split(), "wine_quality"]},
    "ai4i": (
        "as-published/ai4i2020.csv",
        {"target": "Machine failure", "drop": "TWF,HDF,PWF,OSF,RNF"},
    ),
    "bank": ("as-published/bank-additional.csv", {"target": "y", "drop": "duration"}),
    "hmeq": ("as-published/hmeq.csv.gz", {"target": "BAD"}),
    "telco": ("as-published/Telco-Customer-Churn.csv", {"target": "Churn"}),
}
DEVELOPMENT_SETS = (
    "abalone_19 arrhythmia car_eval_34 ecoli letter_img oil sick_euthyroid solar_flare_m0 "
    "spectrometer yeast_me2"
)
DEVELOPMENT_TABLES: dict[str, tuple[str, dict[str, str]]] = {
    name: (f"benchmark/{name}.csv.gz", {}) for name in DEVELOPMENT_SETS.split()
}


def write_table(source: Path, options: dict[str, str], path: Path) -> None:
    """The features, the labels and the harness's stratified folds, for both sides to read."""
    data = harness.load(source, shuffle=True, **options)
    tested_in = np.zeros(len(data.y), int)
    for number, fold in enumerate(SplitRules(data.duplicates).folds(data.y, FOLDS, 0)):
        tested_in[fold.test] = number
    pd.concat([data.X, pd.DataFrame({"__label": data.y, "__fold": tested_in})], axis=1).to_parquet(
        path
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.automl")
    parser.add_argument("data", type=Path, help="a folder with benchmark/ and as-published/")
    parser.add_argument("python", type=Path, help="the Python of an environment with AutoGluon")
    parser.add_argument("tables", nargs="*", help="the default is all")
    parser.add_argument("--times", type=float, help="give AutoGluon this multiple of our CPU time")
    parser.add_argument("--keep", type=Path, help="keep the folds and AutoGluon's results here")
    given = parser.parse_intermixed_args()
    bench = Bench("auto-ensemble against AutoGluon")
    kept = (given.keep or bench.folder).absolute()
    kept.mkdir(exist_ok=True)
    found = []
    for name, (file, options) in (TEST_TABLES | DEVELOPMENT_TABLES).items():
        if given.tables and name not in given.tables:
            continue
        if not (table := kept / f"{name}.parquet").exists():
            write_table(given.data / file, options, table)
        words = "--data", table, "--target", "__label", "--fold-column", "__fold"
        ours = bench.harness(name, "auto-ensemble", *words, "-j1", "--no-cache")
        results = json.loads((bench.folder / "leaderboard" / name / "results.json").read_text())
        scores = {each["name"]: each["metrics"] for each in results["strategies"]}
        seconds = round(given.times * ours.cpu / FOLDS) if given.times else SECONDS_A_FOLD
        if not (answer := kept / f"{name}.ag{seconds:g}.json").exists():
            script = Path(__file__).with_name("peer_autogluon.py")
            bench.run("", given.python.absolute(), script, table, answer, seconds)
        theirs = json.loads(answer.read_text())
        found.append({
            "group": "test" if name in TEST_TABLES else "development", "table": name,
            "auto-ensemble": scores["auto-ensemble"]["average_precision"],
            "AutoGluon": np.mean(theirs["average_precision"]),
            "our CPU": ours.cpu, "its CPU": theirs["cpu_seconds"],
        })  # fmt: skip
    figures = pd.DataFrame(found).set_index(["group", "table"])
    print(figures.round(4), figures.groupby("group").mean().round(4), sep="\n\n")


if __name__ == "__main__":
    main()
