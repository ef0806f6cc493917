"""python -m benchmarks.features --card FILE --log FILE [--released FOLDER] [TABLE ...]

Time each feature through the command line and through Python, and beside the last release.
"""

import argparse
import json
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import ROOT, Bench, report
from benchmarks.scale import jittered
from harness.options import flag

QUICK = ["undersample-lr", "smote-lr"]
EXCEL_ROWS = 50_000
LOG_OPTIONS = {
    "target": "TX_FRAUD", "time": "TX_DATETIME", "gap": "7d", "train_span": "7d", "test_span": "7d",
    "folds": 4, "entity": "CUSTOMER_ID,TERMINAL_ID", "amount": "TX_AMOUNT",
}  # fmt: skip
CLUSTER = """
import subprocess, sys, distributed
if __name__ == "__main__":
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(threads_per_worker=1, **local) as c:
        words = [sys.executable, "-m", "harness", *sys.argv[1:], "--scheduler", c.scheduler_address]
        code = subprocess.call(words)
    sys.exit(code)
"""
# It prints each statement's wall and CPU seconds. A fork server counts its ended workers' time.
STOPWATCH = """
import json, sys, time, psutil, harness.api, harness.read.load, harness.serving.model
def now():
    own = psutil.Process()
    return time.perf_counter(), sum(sum(p.cpu_times()[:4]) for p in [own, *own.children(True)])
harness.evaluate(strategies="undersample-lr", folds=2, shuffle=True, no_cache=True, quiet=True)
times = []
for statement in sys.argv[1:]:
    start = now()
    exec(statement)
    times.append([after - before for before, after in zip(start, now())])
print(json.dumps(times))
"""


@dataclass(frozen=True)
class Feature:
    """The `words` of a command, and the Python `statement` that does the same, if there is one."""

    words: list[object]
    statement: str = ""
    in_release: bool = False


@dataclass(frozen=True)
class Table:
    """A data set: how to `make` its rows and some later ones, and the features to time by default.

    Attributes:
        shell: The features to time on the command line. `python` and `released` are likewise.
        options: What every run on it needs.
    """

    make: Callable[[], tuple[pd.DataFrame, pd.DataFrame]]
    shell: Collection[str]
    python: Collection[str] = ()
    released: Collection[str] = ()
    options: Mapping[str, object] = field(default_factory=dict)


def features(given: Mapping[str, object], by: str) -> dict[str, Feature]:
    """Each feature, in the order in which they run. They share a cache, as a user's runs do."""

    def flags(options: Mapping[str, object]) -> list[object]:
        return [w for key, value in options.items() for w in (flag(key), value) if w is not True]

    def run(
        names: list[str], in_release: bool, data: str = "rows.parquet", **more: object
    ) -> Feature:
        options = {**given, **more}
        call = f"run = harness.evaluate({data!r}, strategies={names}, **{options})"
        words = ["-m", "harness", *names, "--data", data, *flags(options)]
        return Feature(words, f"{call}; assert run.ok; run.write_site()", in_release)

    def command(*words: object, statement: str = "", in_release: bool = True) -> Feature:
        return Feature(["-m", "harness", *words], statement, in_release)

    data = "--data", "rows.parquet", *flags(given)
    past = {"history": "rows.parquet"} if "entity" in given else {}
    scoring = "predict", "m.zip", "new.parquet", "-o", "scored.parquet", *flags(past)
    model, new = "harness.load_model('m.zip')", f"'new.parquet', **{past}"
    return {
        "cold": run(QUICK, True),
        "repeat": run(QUICK, True),
        "rescore": run(QUICK, True, rank_by="roc_auc"),
        "export": command(
            "export", "smote-lr", *data, "-o", "m.zip", statement="run.export('smote-lr', 'm.zip')"
        ),
        "predict": command(*scoring, statement=f"{model}.predict({new})"),
        "reasons": command(
            *scoring, "--reasons", 3, statement=f"{model}.predict({new}, reasons=3)",
            in_release=False,
        ),
        "check": command(
            "check", "m.zip", "--data", "new.parquet", *flags(past),
            statement=f"{model}.check({new})", in_release=False,
        ),
        "figures": command("figures", statement="run.plot('roc')", in_release=False),
        "explore": command("explore", "-k", "lr and not tuned", *data),
        "by": run(QUICK, True, by=by),
        "explain": run(QUICK, True, explain=True),
        "curves": run(QUICK, True, learning_curves=True),
        "holdout": run(QUICK, True, holdout=0.2),
        "tuning": run(["undersample-tuned-svc"], True),
        "time-limit": run(QUICK, False, time_limit="10min", no_cache=True),
        "weight": run(QUICK, False, "weighted.parquet", weight="stands_for"),
        "five-sets": run(QUICK, False, "part-*.parquet"),
        "dask": Feature(["cluster.py", *QUICK, *data, "--no-cache"], in_release=True),
    }  # fmt: skip


def simulated(
    rows: int, numbers: int, levels: tuple[int, ...] = (), text: bool = False
) -> Iterator[pd.DataFrame]:
    """Endless tables of one population, of which 3% is positive."""
    random = np.random.default_rng(0)
    slopes = random.normal(size=numbers) / np.arange(1, numbers + 1)
    effects = random.normal(size=20_000)
    words = np.array(["".join(each) for each in random.choice([*"etaoinshrdlu"], (20_000, 6))])
    while True:
        frame = pd.DataFrame(random.normal(size=(rows, numbers))).add_prefix("x")
        risk = 2 * frame.to_numpy() @ slopes + random.logistic(size=rows)
        for count in levels:
            codes = random.zipf(1.2, rows) % count
            frame[f"of_{count}"], risk = words[codes], risk + effects[codes]
        if text:
            codes = random.zipf(1.2, (rows, 12)) % len(words)
            frame["text"], risk = list(map(" ".join, words[codes])), risk + effects[codes].sum(1)
        yield frame.assign(Class=(risk > np.quantile(risk, 0.97)).astype(int))


def tables(card: Path, log: Path) -> dict[str, Table]:
    """The data sets. By default only the small one gets every feature, to end in ten minutes."""

    def first_two(
        frames: Iterator[pd.DataFrame],
    ) -> Callable[[], tuple[pd.DataFrame, pd.DataFrame]]:
        return lambda: (next(frames), next(frames))

    def ten_times() -> tuple[pd.DataFrame, pd.DataFrame]:
        *copies, later = jittered(card, 11)
        return pd.concat(copies), later

    def with_next_weeks() -> tuple[pd.DataFrame, pd.DataFrame]:
        rows, span = pd.read_parquet(log), pd.Timedelta(days=14)  # twice the label delay
        last = rows[rows.TX_DATETIME.max() - span < rows.TX_DATETIME]
        return rows, last.assign(TX_DATETIME=last.TX_DATETIME + span)

    every, basic = list(features({}, "")), ["cold", "repeat", "export", "predict"]
    usual = [*basic, "reasons", "explore", "explain"]
    most = [name for name in every if name not in ("figures", "time-limit", "five-sets", "dask")]
    return {
        "small": Table(first_two(simulated(2000, 10, (5,))), every, every, [*basic, "explore"]),
        "card": Table(first_two(jittered(card, 2)), most, basic, [*basic, "explain"]),
        "log": Table(with_next_weeks, [*basic, "check", "explore", "dask"], options=LOG_OPTIONS),
        "wide": Table(first_two(simulated(2400, 300)), [*usual, "tuning"], usual),
        "text": Table(first_two(simulated(20_000, 3, text=True)), usual),
        "levels": Table(first_two(simulated(200_000, 1, (5, 30, 200, 2000, 8000, 20_000))), usual),
        "ten-times": Table(ten_times, basic, options={"shuffle": True}),
    }


Seconds = dict[str, tuple[float, float]]  # wall and CPU, by feature


def measure(
    title: str, table: Table, released: Path | None, only: Collection[str]
) -> dict[str, Seconds]:
    """The seconds on the command line, from Python and in the release. `only` names features."""
    bench, (rows, new) = Bench(f"Features on {title}"), table.make()
    known = features(
        table.options, "TX_AMOUNT" if table.options is LOG_OPTIONS else rows.columns[1]
    )
    files = {"rows": rows, "new": new}
    if "weight" in {*table.shell, *only}:
        files["weighted"] = rows.assign(stands_for=1 + np.arange(len(rows)) % 3)
    if "five-sets" in {*table.shell, *only}:
        files |= {f"part-{number}": rows[number::5] for number in range(5)}
    for name, frame in files.items():
        frame.to_parquet(bench.folder / f"{name}.parquet", index=False)
    del rows, new, files, frame
    (bench.folder / "cluster.py").write_text(CLUSTER)
    shared = list(bench.folder.iterdir())

    def chosen(side: str, default: Collection[str]) -> dict[str, Feature]:
        (bench.folder / side).mkdir()
        for path in shared:
            (bench.folder / side / path.name).hardlink_to(path)
        return {name: each for name, each in known.items() if name in (only or default)}

    found: dict[str, Seconds] = {"shell": {}, "python": {}, "released": {}}
    for side, default, home in (
        ("shell", table.shell, ROOT),
        ("released", table.released, released),
    ):
        for name, each in chosen(side, default).items():
            if home is not None and (side == "shell" or each.in_release):
                codes = (0, 1) if name == "check" else (0,)
                command = sys.executable, *each.words
                cost = bench.run(f"{name}, {side}", *command, codes=codes, home=home, inside=side)
                found[side][name] = cost.wall, cost.cpu
    if calls := {n: f.statement for n, f in chosen("python", table.python).items() if f.statement}:
        cost = bench.run("", sys.executable, "-c", STOPWATCH, *calls.values(), inside="python")
        found["python"] = dict(zip(calls, json.loads(cost.output.splitlines()[-1]), strict=True))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in ("--card", "--log", "--released"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    parser.add_argument("--only", help="'all', or features such as export,predict")
    parser.add_argument("--cpu", action="store_true", help="tabulate CPU time, not wall time")
    parser.add_argument("tables", nargs="*", metavar="TABLE")
    given = parser.parse_args()
    known, every = tables(given.card, given.log), list(features({}, ""))
    only = every if given.only == "all" else given.only.split(",") if given.only else []
    if unknown := {*given.tables, *only} - {*known, *every}:
        parser.error(f"{unknown.pop()!r} is not one of {', '.join([*known, *every])}")
    found = {
        name: measure(name, known[name], given.released, only) for name in given.tables or known
    }

    def cell(sides: dict[str, Seconds], feature: str) -> str:
        forms = {"shell": "{:.1f}", "python": "({:.1f})", "released": "[{:.1f}]"}
        timed = (side for side in forms if feature in sides[side])
        return " ".join(forms[side].format(sides[side][feature][given.cpu]) for side in timed)

    print("\nSeconds on the command line, (from Python, less its start) and [in the release]\n")
    print("| Feature |", " | ".join(found), "|\n| --- |" + " ---: |" * len(found))
    for feature in only or every:
        print(f"| `{feature}` |", " | ".join(cell(each, feature) for each in found.values()), "|")


def _timed(bench: Bench, label: str, setup: str, statement: str) -> float:
    code = f"{setup}; import timeit; print(timeit.timeit(lambda: {statement}, number=1))"
    seconds = float(bench.python(label, "-c", code).output.split()[-1])
    report(f"{label}, less imports", f"{seconds:.2f}")
    return seconds


def loading(card: Path) -> None:
    import pyarrow as pa
    import pyarrow.csv

    bench, setup = Bench("Loading and checking"), "import harness.api, harness.read.load"
    for times in (1, 10):
        frame = pd.concat(jittered(card, times))
        pyarrow.csv.write_csv(pa.table(frame), bench.folder / f"x{times}.csv")
        ours = _timed(bench, f"CSV, rows x {times}", setup, f"harness.load('x{times}.csv')")
        bare = f"pandas.read_csv('x{times}.csv').duplicated()"
        report("ours / pandas", f"{ours / _timed(bench, 'pandas', 'import pandas', bare):.2f}")
    part = next(jittered(card, 1)).sample(EXCEL_ROWS, random_state=0)
    header = "".join(f"@attribute {name} real\n" for name in part.columns)
    (bench.folder / "p.arff").write_text(
        f"@relation p\n{header}@data\n{part.to_csv(index=False, header=False)}"
    )
    part.to_csv(
        bench.folder / "p.csv.gz", index=False, compression={"method": "gzip", "compresslevel": 1}
    )
    part.to_csv(bench.folder / "p-commas.csv", index=False, sep=";", decimal=",")
    part.to_parquet(bench.folder / "p.parquet", index=False)
    part.to_excel(bench.folder / "p.xlsx", index=False)
    for name in ("p.parquet", "p.csv.gz", "p-commas.csv", "p.arff", "p.xlsx"):
        _timed(bench, f"{name}, {EXCEL_ROWS:,} rows", setup, f"harness.load({name!r})")


if __name__ == "__main__":
    main()
