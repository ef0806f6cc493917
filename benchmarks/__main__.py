"""python -m benchmarks --card FILE --sets FOLDER [--pycaret PYTHON] [PART ...]"""

import argparse
import os
import platform
from collections.abc import Callable
from pathlib import Path

from benchmarks import features, peers
from harness.read.sources import SAMPLE_FILE


def main() -> None:
    def path(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("--card", type=path, required=True, help="the full card data")
    parser.add_argument("--sets", type=path, required=True, help="a folder of other data sets")
    parser.add_argument("--pycaret", type=path, help="the Python of an environment with PyCaret")
    parser.add_argument("--reference", type=path, help="a folder of the plain libraries' results")
    parser.add_argument("--scale-folds", type=int, default=5, help="folds at ten times the rows")
    parts: dict[str, Callable[[], None]] = {
        "sample": lambda: peers.sample(given.pycaret),
        "full": lambda: peers.full(given.card, given.reference),
        "sets": lambda: peers.sets(sets),
        "daily": lambda: features.daily(given.card),
        "loading": lambda: features.loading(given.card),
        "features-small": lambda: features.features(by_size[0].name, by_size[0]),
        "features-other": lambda: features.features(by_size[-1].name, by_size[-1]),
        "features-sample": lambda: features.features("the sample", SAMPLE_FILE),
        "features-full": lambda: features.features("the full card data", given.card),
        "scale": lambda: features.scale(given.card, given.scale_folds),
    }
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()!r}")
    sets = sorted(given.sets.glob("*.csv*"))
    by_size = sorted(sets, key=os.path.getsize)
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for part in given.parts or parts:
        parts[part]()


if __name__ == "__main__":
    main()
