"""Precision among the accounts that analysts would review each day."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.arrays import Flags, Ints
from harness.score.cross_validation import CrossValidation, ScoringFold
from harness.score.fold_scores import FoldScores
from harness.score.influence import FoldValue


@dataclass(frozen=True)
class AccountDays:
    """A fold's rows, gathered into one entry for each account on each day.

    Attributes:
        order: The rows, sorted by day and account.
        starts: Where each entry starts in that order.
        days: The entries of each day.
    """

    order: Ints
    starts: Ints
    accounts: Ints
    positive: Flags
    days: Sequence[Ints]

    @classmethod
    def of(cls, design: CrossValidation, fold: ScoringFold) -> "AccountDays":
        """Without days, the fold is one day. A row with no account is an account of its own."""
        oof = design.oof
        assert oof.accounts is not None
        given = oof.accounts[fold.rows]
        accounts = np.unique(np.where(given < 0, -1 - fold.rows, given), return_inverse=True)[1]
        days = np.zeros(len(given), int) if oof.days is None else oof.days[fold.rows]
        order = np.lexsort((accounts, days))
        accounts, days = accounts[order], days[order]
        starts = np.flatnonzero(np.r_[True, (np.diff(accounts) != 0) | (np.diff(days) != 0)])
        by_day = np.split(np.arange(len(starts)), np.flatnonzero(np.diff(days[starts])) + 1)
        positive = np.maximum.reduceat(fold.truth[order], starts)
        return cls(order, starts, accounts[starts], positive, by_day)


class AccountPrecision:
    """The metric for one run's folds. Accounts with equal scores are taken in a fixed order."""

    def __init__(self) -> None:
        self._gathered: dict[ScoringFold, AccountDays] = {}

    def __call__(self, design: CrossValidation, tested: FoldScores) -> FoldValue:
        fold, k = tested.fold, design.settings.top_k
        if fold not in self._gathered:
            self._gathered[fold] = AccountDays.of(design, fold)
        entries = self._gathered[fold]
        scores = np.maximum.reduceat(tested.scores[entries.order], entries.starts)
        caught = np.zeros(entries.accounts.max() + 1, bool)
        hits, sums = 0, np.zeros_like(fold.sizes)
        for day in entries.days:
            waiting = day[~caught[entries.accounts[day]]]
            queue = waiting[np.argsort(-scores[waiting], kind="stable")]
            found = entries.positive[queue[:k]]
            caught[entries.accounts[queue[:k][found]]] = True
            hits += int(found.sum())
            # An account that enters the top pushes out one from its edge.
            edge = entries.positive[queue[k // 2 : 3 * k // 2 + 1]].mean() if len(queue) > k else 0
            sums += fold.sums(found - float(edge), entries.order[entries.starts[queue[:k]]])
        reviews = k * len(entries.days)
        return FoldValue(hits / reviews, sums / reviews)
