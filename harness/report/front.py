"""The front page: each data set's leader, and the strategies' ranks across the data sets."""

from collections.abc import Iterable
from dataclasses import dataclass

from harness.formats.results import Results
from harness.formats.results.strategy import ScoredStrategy
from harness.report.folders import Folder
from harness.report.pages import render
from harness.score.ranks import MeanRanks, mean_ranks

# Always this one, so that no single run's --rank-by changes the standing on every data set.
OVERALL_METRIC = "average_precision"


@dataclass(frozen=True)
class Overall:
    """Mean ranks, and what was left out of them.

    Attributes:
        winners: The strategies with the best mean rank.
        repeated: For each folder whose data another folder has too, that other folder.
        edited: The strategies that every ranked data set has, but not in one version.
    """

    standing: MeanRanks
    winners: list[str]
    repeated: dict[str, str]
    edited: list[str]


def front_page(folders: Iterable[Folder]) -> str:
    """The site's front page, newest data set first."""
    ordered = sorted(folders, key=lambda f: f.results.created if f.results else "", reverse=True)
    boards = {folder.path.name: folder.results for folder in ordered if folder.results}
    return render("front.html", folders=ordered, overall=overall(boards))


def overall(boards: dict[str, Results]) -> Overall | None:
    """`boards` has the newest first, which stands for any others of the same data."""
    distinct: dict[str, Results] = {}
    repeated = {}
    for name, results in boards.items():
        if twins := [other for other, kept in distinct.items() if _same_data(results, kept)]:
            repeated[name] = twins[0]
        else:
            distinct[name] = results
    scores = {
        name: {_identity(row): row.metrics[OVERALL_METRIC] for row in results.passed}
        for name, results in distinct.items()
    }
    if (found := mean_ranks(scores)) is None:
        return None
    ranks = [(identity.rpartition("\0")[0], rank) for identity, rank in found.ranks]
    everywhere = set.intersection(*({row.name for row in boards[n].passed} for n in found.sets))
    return Overall(
        MeanRanks(found.sets, ranks, found.p, found.critical),
        [name for name, rank in ranks if rank == ranks[0][1]],
        repeated,
        sorted(everywhere - dict(ranks).keys()),
    )


def _same_data(one: Results, other: Results) -> bool:
    """The same rows, or the same question asked of the same file."""
    asked = [(d.source_id, d.target, d.positive) for d in (one.dataset, other.dataset)]
    same_file = bool(one.dataset.source_id) and asked[0] == asked[1]
    return same_file or one.dataset.sha256 == other.dataset.sha256


def _identity(row: ScoredStrategy) -> str:
    """A name and a version. Results from release 0.1 have only the source to go by."""
    return f"{row.name}\0{row.version or [row.source, *row.steps]!r}"
