"""Sum up a site of many data sets: python -m benchmarks.suite SITE"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

from harness.formats.results import read_results
from harness.score.ranks import mean_ranks


def main(site: Path) -> None:
    scores: dict[str, dict[str, float]] = {}
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for path in site.glob("*/results.json"):
        rows = read_results(path).passed
        scores[path.parent.name] = {row.name: row.metrics["average_precision"] for row in rows}
        for row in rows:
            if row.vs_control is None:
                continue
            low, high = row.vs_control.interval
            ahead = row.vs_control.difference > 0
            found = {
                "cases": 1,
                "ahead": ahead,
                "clearly helped": low > 0,
                "clearly hurt": high < 0,
            }
            tallies[row.sampler.text].update(found)
    overall = mean_ranks(scores)
    if overall is None:
        raise SystemExit("The site needs two data sets that share two strategies.")
    print(f"{len(overall.sets)} data sets; Friedman's p = {overall.p:.2g}")
    if overall.critical is not None:
        print(f"critical difference {overall.critical:.1f}")
    for name, rank in overall.ranks:
        print(f"{rank:5.1f}  {name}")
    for sampler, tally in tallies.items():
        print(sampler, dict(tally))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
