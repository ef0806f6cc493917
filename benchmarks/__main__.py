"""python -m benchmarks --card FILE --sets FOLDER [--log FILE] [--released FOLDER] [PART ...]"""

import argparse
import os
import platform
from collections.abc import Callable
from pathlib import Path

from benchmarks import features, parts, peers, scale


def main() -> None:
    def path(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("--card", type=path, required=True, help="the full card data")
    parser.add_argument("--sets", type=path, required=True, help="a folder of other data sets")
    parser.add_argument("--pycaret", type=path, help="the Python of an environment with PyCaret")
    parser.add_argument("--reference", type=path, help="a folder of the plain libraries' results")
    parser.add_argument("--log", type=path, help="the fraud handbook's transactions")
    parser.add_argument("--released", type=path, help="a checkout of the last release")
    runs: dict[str, Callable[[], None]] = {
        "sample": lambda: peers.sample(given.pycaret),
        "full": lambda: peers.full(given.card, given.reference),
        "sets": lambda: peers.sets(sets),
        "card": lambda: scale.card_runs(given.card, given.released),
        "commands-small": lambda: scale.commands(by_size[0], given.released),
        "commands-full": lambda: scale.commands(given.card, given.released),
        "ten-times": lambda: scale.ten_times(given.card, given.released),
        "ten-times-ensemble": lambda: scale.ten_times_ensemble(given.card),
        "ten-million": lambda: scale.ten_million(given.card),
        "history": lambda: parts.history(given.log),
        "serving": lambda: parts.serving(given.card),
        "lightgbm": lambda: parts.lightgbm(given.card),
        "loading": lambda: features.loading(given.card),
    }
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(runs)}")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(runs):
        parser.error(f"there is no part {unknown.pop()!r}")
    sets = sorted(given.sets.glob("*.csv*"))
    by_size = sorted(sets, key=os.path.getsize)
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for part in given.parts or runs:
        runs[part]()


if __name__ == "__main__":
    main()
