"""The comparison of strategies across data sets, for the front page and for figures."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from harness.formats.results import Results
from harness.formats.results.run import MetricRecord
from harness.formats.results.strategy import ScoredStrategy
from harness.report.charts import Axis, Chart, PointEstimate, interval_chart
from harness.report.formatting import p_value
from harness.report.tables import CsvValue, csv_text
from harness.score.inference import ALPHA
from harness.score.metrics import DEFAULT_METRIC
from harness.score.ranks import MeanRanks, mean_ranks


@dataclass(frozen=True)
class WinsAndLosses:
    """The numbers of data sets on which a strategy beats, equals and trails its `control`."""

    control: str
    wins: int
    ties: int
    losses: int

    @property
    def text(self) -> str:
        """Such as 4/0/2."""
        return f"{self.wins}/{self.ties}/{self.losses}"


@dataclass(frozen=True)
class OverallRanking:
    """The table of data sets by strategies, and what follows from it.

    Attributes:
        scores: The `metric` by data set and then by strategy, in the order of their mean ranks.
        records: For each strategy that has a control.
        remarks: Sentences that name each data set and strategy that is left out, and why.
    """

    metric: MetricRecord
    scores: dict[str, dict[str, float]]
    mean_ranks: MeanRanks
    records: dict[str, WinsAndLosses]
    remarks: list[str]

    @property
    def winners(self) -> list[str]:
        """The strategies with the best mean rank."""
        ranks = self.mean_ranks.ranks
        return [name for name, rank in ranks if rank == ranks[0][1]]

    def best(self, dataset: str) -> list[str]:
        """The strategies with the best score on a data set."""
        row = self.scores[dataset]
        best = (max if self.metric.higher_is_better else min)(row.values())
        return [name for name, value in row.items() if value == best]

    @property
    def test(self) -> str:
        """What the tests of Friedman and Nemenyi find."""
        p, critical = p_value(self.mean_ranks.p), self.mean_ranks.critical
        if self.mean_ranks.p >= ALPHA:
            return (
                f"The order is undecided: by Friedman's test it may be chance ({p}). More data "
                "sets would tell."
            )
        differ = f"Friedman's test finds that they differ ({p})"
        if critical is None:
            return f"{differ}, but there are too few data sets to tell any two of them apart."
        return (
            f"{differ}. Two of them differ at the 5% level if their mean ranks are over "
            f"{critical:.2f} apart, which is Nemenyi's critical difference."
        )

    def chart(self) -> Chart:
        """The mean ranks, each in a bar as long as the critical difference, if there is one."""
        ranks, critical = self.mean_ranks.ranks, self.mean_ranks.critical
        half, best, estimates = (critical or 0) / 2, ranks[0][1], []
        for name, rank in ranks:
            if critical is None:
                estimates.append(PointEstimate(name, rank, None, label="mean rank"))
            else:
                behind = rank - best > critical
                style = ("c1", "behind the best") if behind else ("c0", "not shown to be behind")
                estimates.append(PointEstimate(name, rank, (rank - half, rank + half), *style))
        ends = [min(1, best - half), max(len(ranks), ranks[-1][1] + half)]
        ticks = [(rank, str(rank)) for rank in range(1, len(ranks) + 1, 1 + len(ranks) // 8)]
        span = Axis.around("", ends, 0.03)
        title = f"Mean rank by {self.metric.words} (1 is best)"
        axis, sets = Axis(title, span.low, span.high, fixed_ticks=ticks), len(self.scores)
        if critical is None:
            note = f"{sets} data sets; no two strategies are shown to differ"
            return interval_chart("Mean ranks", axis, "Strategy", estimates, note=note)
        note = (
            f"{sets} data sets; bars that do not overlap differ (Nemenyi, 5%, CD = {critical:.2f})"
        )
        edge = best + half, "end of the best's bar"
        return interval_chart(
            "Critical-difference diagram", axis, "Strategy", estimates, edge, note
        )

    def as_csv(self) -> str:
        """A row for each data set, and then the mean ranks and the records against the controls."""
        names, ranks = zip(*self.mean_ranks.ranks, strict=True)
        rows: list[list[CsvValue]] = [[f"data set ({self.metric.words})", *names]]
        rows += [[dataset, *row.values()] for dataset, row in self.scores.items()]
        rows.append(["mean rank", *ranks])
        for part in ("wins", "ties", "losses", "control"):
            rows.append([part, *(getattr(self.records.get(name), part, None) for name in names)])
        return csv_text(rows)


def overall_ranking(by_folder: Mapping[str, Results]) -> OverallRanking | None:
    """Rank across `by_folder`, which is newest first. The same data counts once, at its newest.

    It is None unless two data sets share two strategies.
    """
    distinct: dict[str, Results] = {}
    remarks = []
    for name, results in by_folder.items():
        if same := [other for other, kept in distinct.items() if _same_data(results, kept)]:
            remarks.append(f"{name} is not counted, as it has the data of {same[0]}.")
        else:
            distinct[name] = results
    if len(distinct) < 2:
        return None
    key, metric = _common_metric(distinct.values())
    sign = 1 if metric.higher_is_better else -1
    strategies = {
        name: {
            _versioned_name(each): each
            for each in results.passed
            if math.isfinite(each.metrics.get(key, math.nan))
        }
        for name, results in distinct.items()
        if results.run.metrics.get(key) == metric
    }
    ranked = mean_ranks(
        {n: {v: sign * s.metrics[key] for v, s in row.items()} for n, row in strategies.items()}
    )
    if ranked is None:
        return None
    table = {name: [strategies[name][v] for v, _ in ranked.ranks] for name in sorted(ranked.sets)}
    scores = {name: {each.name: each.metrics[key] for each in row} for name, row in table.items()}
    ranks = [(versioned.rpartition("\0")[0], rank) for versioned, rank in ranked.ranks]
    for name, results in distinct.items():
        if name not in strategies:
            remarks.append(f"{name} is not counted, as its run did not measure {metric.words}.")
        elif name not in table:
            remarks.append(
                f"{name} is not counted, as it lacks a score for some of these strategies."
            )
        elif results.run.rank_by != key:
            own = results.run.metrics[results.run.rank_by].words
            remarks.append(
                f"{name} counts here by {metric.words}, but its own page ranks by {own}."
            )
    scored = {name: [each.name for each in strategies[name].values()] for name in table}
    remarks += _strategies_left_out(distinct.values(), scored, dict(ranks))
    records = {}
    for name, control in _controls(list(table.values())).items():
        leads = [sign * (row[name] - row[control]) for row in scores.values()]
        counts = sum(x > 0 for x in leads), leads.count(0), sum(x < 0 for x in leads)
        records[name] = WinsAndLosses(control, *counts)
    named = MeanRanks(list(table), ranks, ranked.p, ranked.critical)
    return OverallRanking(metric, scores, named, records, remarks)


def _common_metric(newest_first: Iterable[Results]) -> tuple[str, MetricRecord]:
    """The metric that most runs ranked by. A tie goes to the default one, or else the newest."""
    runs = [results.run for results in newest_first]
    used = Counter((run.rank_by, run.metrics[run.rank_by]) for run in runs)
    return max(used, key=lambda metric: (used[metric], metric[0] == DEFAULT_METRIC))


def _strategies_left_out(
    leaderboards: Iterable[Results], scored: Mapping[str, Collection[str]], ranked: Collection[str]
) -> Iterator[str]:
    """Sentences on the strategies that are not `ranked`. `scored` has each data set's own."""
    by_reason: dict[str, list[str]] = {}
    for name in sorted({s.name for each in leaderboards for s in each.strategies}):
        lacking = ", ".join(dataset for dataset in scored if name not in scored[dataset])
        reason = f"they have no score on {lacking}"
        reason = reason if lacking else "their versions differ between the data sets"
        if name not in ranked:
            by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        yield f"Left out, as {reason}: {', '.join(names)}."


def _controls(table: list[list[ScoredStrategy]]) -> dict[str, str]:
    """Each strategy's control: the same model with no sampler, or else the common one.

    That is the system in use, or the one that is most often a control, or the best with no sampler.
    """
    strategies = {each.name: each for each in table[0]}
    own = {
        each.name: each.vs_control.name
        for row in table
        for each in row
        if each.vs_control and each.vs_control.name in strategies
    }
    uses = Counter(own.values())
    common = max(strategies.values(), key=lambda s: (s.in_use, uses[s.name], not s.sampler.key))
    return {name: own.get(name, common.name) for name in strategies if name != common.name}


def _same_data(one: Results, other: Results) -> bool:
    """Whether they have the same rows, or the same file, target and positive label."""
    tasks = [(d.source_id, d.target, d.positive) for d in (one.dataset, other.dataset)]
    same_file = bool(one.dataset.source_id) and tasks[0] == tasks[1]
    return same_file or one.dataset.sha256 == other.dataset.sha256


def _versioned_name(strategy: ScoredStrategy) -> str:
    """Results from release 0.1 have no version, so the source code stands in for it."""
    return f"{strategy.name}\0{strategy.version or [strategy.source, *strategy.steps]!r}"
