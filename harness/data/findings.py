"""Test each possible dependence between rows: a time, an ID, near-duplicates, the rows' order."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

import numpy as np
import pandas as pd

from harness.arrays import Ints
from harness.data.candidates import (
    Bursts,
    Identifier,
    RateOverTime,
    TimeColumn,
    are_nested,
    attributes_of_runs,
    find_bursts,
    has_serial_column,
    is_fixed_list,
    positives_come_in_runs,
    rate_over_time,
    subdivides,
)
from harness.data.dependence import FEWEST_POSITIVES, SAMPLE_ROWS, ShuffleComparison, SplitComparer
from harness.data.implied_keys import ImpliedKey, find_periods
from harness.data.near_duplicates import MOST_POSITIVES, Tolerances, find_tolerances
from harness.errors import join_names

MOST_TIME_COLUMNS, MOST_IDENTIFIERS = 2, 3  # that are tested
DATE_ALONE = 0.1  # a date gives the label away if it alone adds this much average precision
CLEARLY_LOWER = 0.15  # of `ShuffleComparison.skill_kept`
ROW_BLOCKS = 20

Link = Tolerances | ImpliedKey


@dataclass(frozen=True)
class Finding:
    """The result of testing one time column, one ID, the near-duplicates or the rows' order.

    Attributes:
        comparison: None where a date gives the label away so fully that nothing can be compared.
        kind: "implied" is for a group that no column names, such as a key's prefix.
        codes: Each row's level of the ID, block or set of near-duplicates, or -1.
        bursts: The bursts of positives, if the model with all the features missed them.
        link: What finds the near-duplicates or the implied groups, in any rows.
        features: Words that say which features the comparison used, unless it used all.
        may_be_feature: Whether a date may instead predict the label, as that of a machine's
            installation does. The rows cannot tell which.
    """

    name: str
    kind: Literal["time", "group", "implied", "near", "order"]
    comparison: ShuffleComparison | None
    column: TimeColumn | None = None
    rate: RateOverTime | None = None  # only if the date alone gives the label away
    bursts: Bursts | None = None
    features: str = ""
    link: Link | None = None
    codes: Ints | None = None
    may_be_feature: bool = False

    @property
    def inflated(self) -> bool:
        """Whether shuffled folds would claim too much."""
        return bool(self.rate or self.bursts or (self.comparison and self.comparison.inflated))

    @property
    def skill_kept(self) -> float:
        """As for `ShuffleComparison`."""
        return 0.0 if self.rate or not self.comparison else self.comparison.skill_kept

    @property
    def tested_on(self) -> str:
        """The rows on which the honest score was measured, in words."""
        return {
            "time": f"on other periods of {self.name}",
            "group": f"on new values of {self.name}",
            "implied": f"on new values of {self.name}",
            "near": "with near-duplicates kept together",
            "order": "with consecutive rows kept together",
        }[self.kind]

    def repeats(self, other: "Finding") -> bool:
        """Whether this is the other finding, or its ID's rows passing for near-duplicates."""
        if self.kind != "near" or self.codes is None or other.codes is None:
            return self is other
        both = (self.codes >= 0) & (other.codes >= 0)
        ours, theirs = self.codes[both], other.codes[both]
        return are_nested(ours, theirs) and not subdivides(ours, theirs)

    def evidence(self, folds: str = "shuffled folds") -> str:
        """Both figures, as a clause."""
        clauses = []
        if bursts := self.bursts:
            clauses.append(
                f"{bursts.seen:,} positives directly follow another of the same {bursts.column}, "
                f"where chance gives {bursts.expected:,.0f}"
            )
        if self.rate is not None:
            clauses.append(
                f"{self.name} alone gives the label away, with average precision "
                f"{self.rate.precision:.2f}"
            )
        if (found := self.comparison) and (found.inflated or not self.rate):
            clauses.append(
                f"in a quick test on a sample{self.features}, {folds} would claim average "
                f"precision {found.shuffled:.2f}, against {found.blocked:.2f} {self.tested_on}"
            )
        return ", and ".join(clauses)

    @property
    def option(self) -> str:
        """The option that asks for this split."""
        return f"--{self.kind} {shlex.quote(self.name)}"


def compare_by_time_columns(
    comparer: SplitComparer, time_columns: list[TimeColumn], identifiers: list[Identifier]
) -> Iterator[Finding]:
    """Test the likeliest time columns, until one inflates the score."""
    codes = identifiers[0].codes if identifiers else None
    for column in time_columns[:MOST_TIME_COLUMNS]:
        if column.spans_decades and not column.in_order:
            continue
        rows, rate = comparer.rows[~np.isnan(column.times[comparer.rows])], None
        y = comparer.y[rows]
        # Only for the likeliest date does the rate count. Any other column may be a feature that
        # predicts the label, as age or tenure does.
        if column is time_columns[0] and column.scale.seconds and not column.spans_decades:
            enough = min(y.sum(), len(y) - y.sum()) >= FEWEST_POSITIVES
            rate = rate_over_time(column.times[rows] * column.scale.seconds, y) if enough else None
        abrupt, falls = (rate.abrupt, rate.falls) if rate else (False, False)
        in_doubt = falls and not (abrupt or column.in_order) and column.is_like_a_log
        rate_counts = abrupt or (falls and column.in_order) or in_doubt
        comparison = comparer.by_time(column.name, column.times, codes, rate_counts)
        bursts, features = None, ""
        if comparison and not comparison.inflated:
            # The quick model can miss short bursts that a stronger one would learn.
            others = comparer.X.drop(columns=column.name, errors="ignore")
            bursts = find_bursts(others, rows, column.times, comparer.y)
        if bursts:
            alone = replace(comparer, X=comparer.X[[bursts.column]])
            found = alone.by_time(column.name, column.times, codes, rate_counts)
            if found and found.matters:
                comparison, features = found, f" with only {bursts.column}"
        if not (abrupt and column.name in comparer.X):
            rate = None
        if rate and rate.precision < y.mean() + DATE_ALONE:
            rate = None
        if comparison or rate:
            finding = Finding(column.name, "time", comparison, column, rate, bursts, features)
            yield replace(finding, may_be_feature=in_doubt and column.name in comparer.X)
            if finding.inflated:
                return


def compare_by_identifiers(
    comparer: SplitComparer, identifiers: list[Identifier], implied: pd.DataFrame,
    keys: Mapping[str, ImpliedKey], near: list[Finding],
) -> list[Finding]:  # fmt: skip
    """Test the likeliest IDs, until one leaves no skill.

    Args:
        implied: The IDs that no column names.
        keys: What gives each of those, by its name.
        near: What was found of near-duplicates.
    """
    codes_of = {each.name: each.codes for each in identifiers}
    found: list[Finding] = []
    for each in identifiers[:MOST_IDENTIFIERS]:
        without = []
        # A merchant that only carries signal is a fair feature, and so are the codes nested with
        # it. Without them, a difference means that measurements identify the level.
        if not each.is_subject:
            coarser = {n: c for n, c in codes_of.items() if 2 * c.max() < each.codes.max()}
            categories = comparer.X.select_dtypes("category")
            coded = coarser | {str(n): v.cat.codes.to_numpy() for n, v in categories.items()}
            without = [each.name, *(n for n, c in coded.items() if are_nested(each.codes, c))]
            if each.is_catalogue:
                numbers = comparer.X.select_dtypes("number").items()
                without += [str(name) for name, values in numbers if each.determines(values)]
            if _finer_groups_explain(comparer, each, without, [*found, *near]):
                continue
        if comparison := comparer.by_group(each.codes_to_hold_out, without, as_levels=[each.name]):
            features = _without([name for name in dict.fromkeys(without) if name in comparer.X])
            finding = Finding(each.name, "group", comparison, codes=each.codes, features=features)
            if each.name in implied:  # its codes make the folds, so the untested rows need theirs
                every = implied[each.name].cat.codes.to_numpy(np.int64)
                codes = np.where(np.isin(every, every[each.codes >= 0]), every, -1)
                finding = replace(finding, kind="implied", link=keys[each.name], codes=codes)
            found.append(finding)
            if comparison.inflated and comparison.skill_kept < CLEARLY_LOWER:
                break
    return found


def _finer_groups_explain(
    comparer: SplitComparer, identifier: Identifier, without: list[str], found: list[Finding]
) -> bool:
    """Whether it is only an attribute of groups already found, as a postcode is of customers."""
    for each in found:
        if each.inflated and each.codes is not None and subdivides(each.codes, identifier.codes):
            rows = comparer.rows[each.codes[comparer.rows] >= 0]
            left = replace(comparer, rows=rows, groups=each.codes).by_group(
                identifier.codes, without
            )
            return left is not None and not left.inflated
    return False


def compare_by_periods(comparer: SplitComparer, frame: pd.DataFrame) -> Iterator[Finding]:
    """Test periods that are not written as dates, until one inflates the score."""
    for key in islice(find_periods(frame), MOST_TIME_COLUMNS):
        if found := comparer.by_group(codes := key.codes(frame, comparer.compute)):
            yield Finding(key.name, "implied", found, link=key, codes=codes)
            if found.inflated:
                return


def compare_by_near_duplicates(comparer: SplitComparer) -> Iterator[Finding]:
    """Test the near-duplicates, if there are any."""
    rows, y = comparer.rows, comparer.y
    positives = rows[y[rows] == 1][:MOST_POSITIVES]
    for tolerances in find_tolerances(comparer.X, positives, comparer.compute):
        if len(rows) > MOST_POSITIVES + SAMPLE_ROWS:  # once: the sample is no larger
            negatives = np.random.default_rng(comparer.seed).permutation(rows[y[rows] == 0])
            rows = np.concatenate([positives, negatives[:SAMPLE_ROWS]])
        codes = np.full(len(y), -1)
        codes[rows] = tolerances.link(comparer.X.iloc[rows], y[rows], comparer.compute)
        if is_fixed_list(codes[rows], y[rows]):
            continue
        if found := replace(comparer, rows=rows).by_group(codes):
            yield Finding("near-duplicates", "near", found, link=tolerances, codes=codes)
            if found.inflated and found.skill_kept < CLEARLY_LOWER:
                return


def compare_by_row_order(comparer: SplitComparer) -> Iterator[Finding]:
    """Test blocks of consecutive rows, if the file seems to be in time order but has no time."""
    X, y, rows = comparer.X, comparer.y, comparer.rows
    if not positives_come_in_runs(y[rows]):
        return
    # The file may be sorted by a category, whose lasting risk is a fair feature.
    without = [*map(str, X.select_dtypes("category")), *attributes_of_runs(X)]
    if has_serial_column(X.iloc[rows].drop(columns=without), y[rows]):
        blocks = np.arange(len(y)) * ROW_BLOCKS // len(y)
        if found := comparer.by_group(blocks, without):
            features = _without(without)
            yield Finding("the rows' order", "order", found, codes=blocks, features=features)


def _without(names: list[str]) -> str:
    return f" without {join_names(names, 3)}" if names else ""
