"""Sum up a site of many data sets: python -m benchmarks.suite SITE"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

from harness.score.compare import mean_ranks
from harness.score.results import read_results


def main(site: Path) -> None:
    scores: dict[str, dict[str, float]] = {}
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for path in site.glob("*/results.json"):
        rows = [row for row in read_results(path)["strategies"] if row["rank"]]
        scores[path.parent.name] = {
            row["name"]: row["metrics"]["average_precision"] for row in rows
        }
        for row in (row for row in rows if row["vs_control"]):
            low, high = row["vs_control"]["interval"]
            ahead = row["vs_control"]["difference"] > 0
            found = {
                "cases": 1,
                "ahead": ahead,
                "clearly helped": low > 0,
                "clearly hurt": high < 0,
            }
            tallies[row["sampler"]["text"]].update(found)
    overall = mean_ranks(scores)
    if overall is None:
        raise SystemExit("The site needs two data sets that share two strategies.")
    print(f"{len(overall['sets'])} data sets; critical difference {overall['critical']:.1f}")
    for name, rank in overall["ranks"]:
        print(f"{rank:5.1f}  {name}")
    for sampler, tally in tallies.items():
        print(sampler, dict(tally))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
