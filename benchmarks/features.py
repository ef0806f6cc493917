"""Each feature through the command line and through Python."""

from pathlib import Path

import numpy as np
import pandas as pd

import harness
from benchmarks.measure import Bench, report

QUICK = ["undersample-lr", "smote-lr"]
IMPORTS = "import pandas, imblearn, matplotlib.pyplot"
NOT_QUADRATIC = "not (smote-svc or smote-knn)"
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


def daily(card: Path) -> None:
    bench, data = Bench("The daily loop on the full card data"), ("--data", card)
    one, two = (
        bench.harness(f"-m core -j {j}", "-m", "core", "--no-cache", "-j", j, *data) for j in (1, 2)
    )
    report("-j 1 / -j 2", f"{one.wall / two.wall:.2f}")
    every = bench.harness("--all -j 2", "--all", "-j", 2, *data)
    report("--all / -m core", f"{every.wall / two.wall:.2f}")
    imports = min(bench.python("the libraries' imports", "-c", IMPORTS).wall for _ in range(2))
    report("rerun / imports", f"{bench.harness('--all again', '--all', *data).wall / imports:.2f}")
    bench.harness("new", "new", "mine")
    bench.harness("--all with one new strategy", "--all", *data)
    bench.harness("--help", "--help")


def features(title: str, path: Path) -> None:
    bench, data = Bench(f"Features on {title}"), ("--data", path)

    def both(label: str, names: list[str], *flags: str, then: str = "") -> None:
        bench.harness(label, *names, *data, *flags)
        keywords = "".join(f", {flag[2:].replace('-', '_')}=True" for flag in flags)
        call = f"harness.evaluate({str(path)!r}, strategies={names}, cache_dir='python'{keywords})"
        bench.python(
            f"{label}, from Python", "-c", f"import harness; assert (e := {call}).ok; {then}"
        )

    both("a cold run of two strategies", QUICK)
    both("a rerun and its page", QUICK, then="e.write_site()")
    both("adding a strategy", [*QUICK, "undersample-tree"])
    both("tuning", ["undersample-tuned-svc"])
    both("learning curves", QUICK, "--learning-curves")
    bench.harness("explore", "explore", *data)
    bench.harness("export", "export", "smote-lr", *data)
    bench.harness("predict", "predict", "smote-lr.model.zip", path, "-o", "scored.parquet")
    (bench.folder / "cluster.py").write_text(CLUSTER)
    bench.python(
        "a cold run on Dask, with the cluster's start", "cluster.py", *QUICK, *data, "--no-cache"
    )


def _frame(path: Path, times: int) -> pd.DataFrame:
    """The rows, `times` over. Each repeat is jittered by 5% of a column's spread."""
    data, random = harness.load(path), np.random.default_rng(0)
    spread = 0.05 * data.X.std().to_numpy()
    parts = [data.X + bool(n) * spread * random.normal(size=data.X.shape) for n in range(times)]
    return pd.concat(parts, ignore_index=True).assign(Class=np.tile(data.y, times))


def _timed(bench: Bench, label: str, setup: str, statement: str) -> float:
    code = f"{setup}; import timeit; print(timeit.timeit(lambda: {statement}, number=1))"
    seconds = float(bench.python(label, "-c", code).output.split()[-1])
    report(f"{label}, less imports", f"{seconds:.2f}")
    return seconds


def loading(card: Path) -> None:
    import pyarrow as pa
    import pyarrow.csv

    bench, setup = Bench("Loading and checking"), "import harness.api, harness.read.sources"
    for times in (1, 10):
        frame = _frame(card, times)
        pyarrow.csv.write_csv(pa.table(frame), bench.folder / f"x{times}.csv")
        ours = _timed(bench, f"CSV, rows x {times}", setup, f"harness.load('x{times}.csv')")
        bare = f"pandas.read_csv('x{times}.csv').duplicated()"
        report("ours / pandas", f"{ours / _timed(bench, 'pandas', 'import pandas', bare):.2f}")
    part = _frame(card, 1).sample(EXCEL_ROWS, random_state=0)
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


def scale(card: Path, folds: int) -> None:
    bench = Bench(f"Ten times the card data, {folds} folds")
    _frame(card, 10).to_parquet(bench.folder / "ten.parquet")
    words = "-m", "core", "-k", NOT_QUADRATIC, "--folds", folds, "--data"
    small = bench.harness("13 core strategies, rows x 1", *words, card)
    large = bench.harness("13 core strategies, rows x 10", *words, "ten.parquet")
    report("CPU, x 10 / x 1", f"{large.cpu / small.cpu:.1f}")
    slow = "smote-svc", "smote-knn", "--data", "ten.parquet", "--timeout", 40
    stopped = bench.harness("smote-svc and smote-knn, 5 folds, --timeout 40", *slow, code=1)
    said = [line for line in stopped.output.splitlines() if "may take" in line or "TIMEOUT" in line]
    print("", *said, sep="\n")
