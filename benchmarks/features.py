"""Each feature through the command line and through Python."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measure import Bench, report
from benchmarks.scale import jittered
from harness.options import flag

QUICK = ["undersample-lr", "smote-lr"]
EXCEL_ROWS = 50_000
CLUSTER = """
import subprocess, sys, distributed
if __name__ == "__main__":
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(threads_per_worker=1, **local) as c:
        words = [sys.executable, "-m", "harness", *sys.argv[1:], "--scheduler", c.scheduler_address]
        code = subprocess.call(words)
    sys.exit(code)
"""


def features(title: str, path: Path, **given: object) -> None:
    """`given` holds the options that this data needs."""
    bench = Bench(f"Features on {title}")

    def words(options: dict[str, object]) -> list[object]:
        pairs = ([flag(key), *[value] * (value is not True)] for key, value in options.items())
        return [word for pair in pairs for word in pair]

    data = "--data", path, *words(given)

    def both(label: str, names: list[str], then: str = "", **options: object) -> None:
        bench.harness(label, *names, *data, *words(options))
        keywords = {"strategies": names, "cache_dir": "python", **given, **options}
        call = f"harness.evaluate({str(path)!r}, **{keywords})"
        bench.python(
            f"{label}, from Python", "-c", f"import harness; assert (e := {call}).ok; {then}"
        )

    both("a cold run of two strategies", QUICK)
    both("a rerun and its page", QUICK, then="e.write_site()")
    both("adding a strategy", [*QUICK, "undersample-tree"])
    both("tuning", ["undersample-tuned-svc"])
    both("learning curves", QUICK, learning_curves=True)
    both("importances", QUICK, explain=True)
    both("a holdout", QUICK, holdout=0.2)
    bench.harness("explore", "explore", "-k", "lr and not tuned", *data)
    bench.harness("export", "export", "smote-lr", *data)
    past = ["--history", path] * ("entity" in given)
    bench.harness("predict", "predict", "smote-lr.model.zip", path, *past, "-o", "scored.parquet")
    (bench.folder / "cluster.py").write_text(CLUSTER)
    bench.python(
        "a cold run on Dask, with the cluster's start", "cluster.py", *QUICK, *data, "--no-cache"
    )


def many_levels(rows: int = 200_000) -> None:
    """Six columns of up to 20,000 codes each, as in a table of access requests."""
    random = np.random.default_rng(0)
    codes = {
        f"c{n}": random.zipf(1.2, rows) % levels
        for n, levels in enumerate((5, 30, 200, 2000, 8000, 20_000))
    }
    risk = sum(random.normal(size=20_000)[each] for each in codes.values())
    frame = pd.DataFrame(codes).map("k{}".format)
    frame["Class"] = risk + random.logistic(size=rows) > np.quantile(risk, 0.995)
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "levels.csv"), index=False)
        features("many levels", path)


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
