"""Whether an exported model keeps its promise, whether `check` can tell, and how fast it serves.

python -m benchmarks.deployment [PART ...] [--seeds 0:20] [-k EXPR] [--log FILE] [--rows DIR]

`export` uses a table of independent rows, `export-log` a small log, and `export-big` a larger log.
"""

import argparse
import json
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import harness
from benchmarks.measure import ROOT
from harness.data.simulate import simulated_log
from harness.description import Failure
from harness.options import Options
from harness.run.runner import Progress
from harness.serving.export import Exported, export
from harness.session import Session

SHIFTS = {
    "V1": 1.5,
    "V2": 1.2,
    "V3": 1.0,
    "V4": 0.8,
    "V5": 0.0,
    "V6": 0.0,
    "Time": 0.0,
    "Amount": 0.5,
}
PREVALENCE, TRAINING_ROWS, FRESH_ROWS = 0.02, 8000, 20_000
BAND = 0.005, 0.016  # of the false positive rate, for a goal of 1%
MONTHS, MONTHLY_POSITIVES = 25, 100
RECIPE = re.compile(r"^```python\n(# (strategies/\w+\.py)\n.*?)^```", re.DOTALL | re.MULTILINE)
LOG_OPTIONS: dict[str, Any] = {
    "time": "time",
    "gap": "7d",
    "entity": ["card", "terminal"],
    "amount": "amount",
}
PARTS = ("export", "export-log", "export-big", "months", "one-row", "reasons")
RUN: dict[str, Any] = {"jobs": 1, "quiet": True}


def draw(rows: int, seed: int | list[int], positives: int | None = None) -> pd.DataFrame:
    """Rows of a population in which the positives are shifted normals."""
    random = np.random.default_rng(seed)
    y = random.random(rows) < PREVALENCE if positives is None else np.arange(rows) < positives
    X = random.normal(size=(rows, len(SHIFTS))) + y[:, None] * list(SHIFTS.values())
    return pd.DataFrame(X.round(4), columns=list(SHIFTS)).assign(Class=y.astype(int))


def write_recipes(for_logs: bool) -> None:
    """Write the manual's recipes that need a log, or else the others, to ./strategies."""
    Path("strategies").mkdir()
    for text, name in RECIPE.findall((ROOT / "docs" / "recipes.md").read_text("utf-8")):
        if ("history_features" in text) == for_logs:
            Path(name).write_text(text, "utf-8")


def exported(rows: pd.DataFrame, wanted: list[str], **options: Any) -> Iterator[Exported | str]:
    """Export each strategy for 1% false positives, or give its name if it cannot reach that.

    One session serves them all, as `Evaluation.export` would load TensorFlow for each network.
    """
    settings = Options().updated(options | RUN | {"goal": "fpr", "no_cache": True})
    with Session(wanted, settings, selected_only=True) as session:
        plan = session.plan(session.load(rows))
        run = session.score(plan, session.fit(plan, Progress()), Progress())
        for name in (each.spec.name for each in run.runs):
            try:
                found = export(run, name, settings, session.pool.first)
            except harness.UsageError as error:
                if "The nearest that it can reach" not in str(error):
                    raise
                yield name
                continue
            if isinstance(found, Failure):
                raise RuntimeError(f"{name}: {found.full_text}")
            yield found


def delivered(
    exports: Iterator[Exported | str], fresh: pd.DataFrame, history: pd.DataFrame | None
) -> Iterator[dict[str, object]]:
    """Score each exported model on fresh rows, whose last column is the target."""
    y = fresh.iloc[:, -1].to_numpy()
    for each in exports:
        if isinstance(each, str):
            yield {"strategy": each, "said": True}
            continue
        Path("model.zip").write_bytes(each.file.to_bytes())
        model = harness.load_model("model.zip")
        manifest = model.manifest
        found = model.predict(fresh, history if manifest.needs_history else None)
        alerts = found["alert"].to_numpy()
        checked = {} if history is None else {"passes": model.check(fresh, history, gap=0).ok}
        yield {
            "strategy": manifest.strategy,
            "said": any("scores tie" in text for text in manifest.warnings),
            "mapped": manifest.score_map is not None,
            "rate": alerts[y == 0].mean(),
            "promised_rate": manifest.expected["false_positive_rate"],
            "recall": alerts[y == 1].mean(),
            "promised_recall": manifest.expected["recall"],
            "probability": found["probability"].mean() / y.mean(),
            **checked,
        }


def promises(seeds: range, selection: str | None, log_rows: int, file: Path) -> pd.DataFrame:
    """One row for each export: of every strategy on a table, or of a log's recipes.

    Each seed's rows are added to `file` as they come, and a seed that it holds is not run again.
    """
    write_recipes(for_logs=log_rows > 0)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    records = [json.loads(line) for line in file.read_text("utf-8").splitlines()]
    for seed in sorted(set(seeds) - {each["seed"] for each in records}):
        if log_rows:
            log = simulated_log(log_rows, 120, seed)
            past = log[log["time"] < "2025-04-01"]
            models = exported(past, ["strategies"], k=selection, **LOG_OPTIONS)
            found = delivered(models, log[len(past) :], log)
        else:
            models = exported(draw(TRAINING_ROWS, seed), [], all=not selection, k=selection)
            fresh = draw(FRESH_ROWS, [seed, 1], round(PREVALENCE * FRESH_ROWS))
            found = delivered(models, fresh, None)
        rows = [{"seed": seed, **each} for each in found]
        with file.open("a", encoding="utf-8") as out:
            out.writelines(json.dumps(row) + "\n" for row in rows)
        records += rows
    return pd.DataFrame([each for each in records if each["seed"] in seeds])


def show_promises(exports: pd.DataFrame) -> None:
    """Print each strategy's results, and then the totals."""
    if "rate" not in exports:
        print(f"All {len(exports)} exports were refused, with their nearest.")
        return
    saved = exports.dropna(subset="rate")
    saved = saved.assign(
        in_band=saved["rate"].between(*BAND),
        calibrated=saved["probability"].between(0.8, 1.2),
        recall_error=saved["recall"] - saved["promised_recall"],
    )
    table = saved.groupby("strategy").agg(
        saved=("rate", "size"), mapped=("mapped", np.count_nonzero), said=("said", "sum"),
        in_band=("in_band", "sum"), lowest=("rate", "min"), highest=("rate", "max"),
        calibrated=("calibrated", "sum"), recall_error=("recall_error", "mean"),
    )  # fmt: skip
    print(table.round(4).to_string())
    plain, tied = saved[~saved["said"]], saved[saved["said"]]
    as_said = (tied["rate"] - tied["promised_rate"]).abs() <= 0.6 * tied["promised_rate"].clip(
        0.005
    )
    print(
        f"{len(exports)} exports. {len(exports) - len(saved)} were refused, with their nearest.",
        f"{len(tied)} said that they tie, and {as_said.sum()} of those did about as they said.",
        f"Of the other {len(plain)}, {plain['in_band'].mean():.1%} are within 0.5% to 1.6%, and "
        f"{(plain['rate'] + plain['recall'] == 0).sum()} raise no alert.",
        f"The mean probability is within a fifth of the rate in {saved['calibrated'].mean():.1%}.",
        f"Recall less its promise: mean {saved['recall_error'].mean():+.3f}, "
        f"standard deviation {saved['recall_error'].std():.3f}.",
        sep="\n",
    )
    if "passes" in saved:
        print(f"`check` passes {saved['passes'].mean():.1%} on those rows.")


def months(seeds: range) -> None:
    """Print how often `check` passes a sound model, and fails one whose recall has halved."""
    rows, records = round(MONTHLY_POSITIVES / PREVALENCE), []
    for seed in seeds:
        run = harness.evaluate(draw(TRAINING_ROWS, seed), strategies="baseline-lr", **RUN)
        for goal in ("f1", "fpr"):
            model = harness.load_model(run.export(path="model.zip", goal=goal))
            for month in range(MONTHS):
                sound = draw(rows, [seed, 2, month], MONTHLY_POSITIVES)
                # Half of the positives are of a new kind, which the model never catches.
                halved = sound.copy()
                halved.loc[: MONTHLY_POSITIVES // 2 - 1, list(SHIFTS)] -= 2 * np.array(
                    [*SHIFTS.values()]
                )
                recall = model.manifest.expected["recall"]
                records.append((goal, recall, model.check(sound).ok, not model.check(halved).ok))
    table = pd.DataFrame(
        records, columns=["goal", "promised recall", "sound passes", "halved fails"]
    )
    print(f"{len(seeds)} models for each goal, and {MONTHS} months for each model")
    print(table.groupby("goal").mean().round(3).to_string())


def one_row(handbook: Path) -> None:
    """Print the time to score one row, with the handbook's whole log as history."""
    log = pd.read_parquet(handbook)
    history, new = log[:-200], log[-200:].drop(columns="TX_FRAUD")
    run = harness.evaluate(
        history[history["CUSTOMER_ID"] % 50 == 0], strategies="baseline-lr", target="TX_FRAUD",
        time="TX_DATETIME", gap="7d", entity=["CUSTOMER_ID", "TERMINAL_ID"], amount="TX_AMOUNT",
        folds=2, **RUN,
    )  # fmt: skip
    model, times = harness.load_model(run.export(path="model.zip")), []
    for row in (new.iloc[[n]] for n in range(len(new))):
        start = time.perf_counter(), time.process_time()
        model.predict(row, history)
        times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    wall, cpu = 1000 * np.median(times[1:], axis=0)
    print(f"Indexing {len(history):,} rows: {times[0][0]:.1f} s, of which CPU {times[0][1]:.1f} s")
    print(f"One row after that, median: {wall:.1f} ms, of which CPU {cpu:.1f} ms")


def reasons() -> None:
    """Print the time to explain 1,000 alerts of a default LightGBM on the sample's 30 columns."""
    from lightgbm import LGBMClassifier

    class Boosted(harness.Strategy):
        model = LGBMClassifier(reg_lambda=10, verbose=-1)

    run = harness.evaluate(strategies=[Boosted], folds=2, **RUN)
    model, X = harness.load_model(run.export(path="model.zip")), run.data.X
    alerts = X[model.predict(X)["alert"] == 1].sample(1000, replace=True, random_state=0)
    start = time.perf_counter(), time.process_time()
    model.predict(alerts, reasons=3)
    wall, cpu = time.perf_counter() - start[0], time.process_time() - start[1]
    print(f"Reasons for 1,000 alerts: {wall:.1f} s, of which CPU {cpu:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.deployment")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--seeds", default="0:20", help="the first seed, and one past the last")
    parser.add_argument("-k", help="the strategies to export; the default is all, with the recipes")
    parser.add_argument("--log", type=Path, help="the fraud handbook's transactions")
    parser.add_argument("--rows", type=Path, help="a folder to keep the exports' results in")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    seeds, log = range(*map(int, given.seeds.split(":"))), given.log and given.log.absolute()
    kept = given.rows.absolute() if given.rows else Path()
    parts: dict[str, Callable[[], None]] = {
        "export": lambda: show_promises(promises(seeds, given.k, 0, kept / "table.jsonl")),
        "export-log": lambda: show_promises(promises(seeds, given.k, 24_000, kept / "log.jsonl")),
        "export-big": lambda: show_promises(promises(seeds, given.k, 120_000, kept / "big.jsonl")),
        "months": lambda: months(seeds),
        "one-row": lambda: one_row(log) if log else print("It needs --log."),
        "reasons": reasons,
    }
    for part in given.parts or PARTS:
        print(f"\n## {part}\n", flush=True)
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            parts[part]()


if __name__ == "__main__":
    main()
