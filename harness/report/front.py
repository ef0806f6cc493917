"""The front page's ranking of the strategies across data sets."""

from dataclasses import dataclass, replace

from harness.formats.results import Results
from harness.formats.results.strategy import ScoredStrategy
from harness.score.metrics import DEFAULT_METRIC
from harness.score.ranks import MeanRanks, mean_ranks

# Always this one, so that no single run's --rank-by changes the ranks on every data set.


@dataclass(frozen=True)
class OverallRanking:
    """The strategies' mean ranks across data sets, and what was left out of them.

    Attributes:
        winners: The strategies with the best mean rank.
        duplicates: For each folder that has the same data as a newer one, that newer folder.
        edited: The strategies that every ranked data set has, but in different versions.
    """

    mean_ranks: MeanRanks
    winners: list[str]
    duplicates: dict[str, str]
    edited: list[str]


def overall_ranking(by_folder: dict[str, Results]) -> OverallRanking | None:
    """Rank across `by_folder`, which is newest first. The same data counts once, at its newest."""
    distinct: dict[str, Results] = {}
    duplicates = {}
    for name, results in by_folder.items():
        if same := [other for other, kept in distinct.items() if _same_data(results, kept)]:
            duplicates[name] = same[0]
        else:
            distinct[name] = results
    scores = {
        name: {_versioned_name(each): each.metrics[DEFAULT_METRIC] for each in results.passed}
        for name, results in distinct.items()
    }
    if (ranked := mean_ranks(scores)) is None:
        return None
    ranks = [(versioned.rpartition("\0")[0], rank) for versioned, rank in ranked.ranks]
    everywhere = set.intersection(*({s.name for s in distinct[n].passed} for n in ranked.sets))
    return OverallRanking(
        replace(ranked, ranks=ranks),
        [name for name, rank in ranks if rank == ranks[0][1]],
        duplicates,
        sorted(everywhere - dict(ranks).keys()),
    )


def _same_data(one: Results, other: Results) -> bool:
    """Whether they have the same rows, or the same file, target and positive label."""
    tasks = [(d.source_id, d.target, d.positive) for d in (one.dataset, other.dataset)]
    same_file = bool(one.dataset.source_id) and tasks[0] == tasks[1]
    return same_file or one.dataset.sha256 == other.dataset.sha256


def _versioned_name(strategy: ScoredStrategy) -> str:
    """Results from release 0.1 have no version, so the source code stands in for it."""
    return f"{strategy.name}\0{strategy.version or [strategy.source, *strategy.steps]!r}"
