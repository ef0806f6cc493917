"""The RBF support vector machine on many rows: coarse to fine, then checked on every row.

The coarse levels only choose where to start and which rows to look at first. The result is exact
because `_check_every_row` holds each row to libsvm's optimality conditions.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from harness.arrays import Floats, Ints
from harness.models.kernel import RbfRows
from harness.models.svm.expansion import Expansion
from harness.models.svm.reduced_set import merge
from harness.models.svm.smo import Budget, Dual, optimise

COARSEST = 1500
THINNING = 4
COARSE_TOLERANCE = 0.05
BANDS = (0.6, 1.6)  # rows nearest the margin, as multiples of the support vectors
SMALLEST_BAND = 1000
MERGE_FOR_ROWS = 12_000  # merging costs as much as the sums of about 3,000 rows
# A step in NumPy takes as long as libsvm spends on this many terms of a kernel value.
STEP_COST = 10_000
# Each level may take this many steps whatever its size, as they cost about 50 ms.
FREE_STEPS = 5000


@dataclass(frozen=True)
class Machine:
    """Support vectors (their positions, and lifted), their coefficients and the intercept."""

    support: Ints
    centres: Floats
    weights: Floats
    intercept: float

    def norm(self) -> float:
        squared = self.weights @ RbfRows(self.centres).sums(self.centres, self.weights)
        return float(np.sqrt(abs(squared)))


def solve(lifted: Floats, signs: Floats, costs: Floats, tolerance: float) -> Machine:
    """The optimum, to within `tolerance`. May raise `OverBudgetError`."""
    coarse = _coarse(lifted, signs, costs)
    expansion = Expansion(lifted)
    sums, error = expansion.sums(coarse.centres, coarse.weights, coarse.norm())
    rough = np.isinf(error)
    sums[rough] = RbfRows(lifted[rough]).sums(coarse.centres, coarse.weights)
    level = _Level(lifted, signs, costs, coarse, sums)
    _check_every_row(level, expansion, tolerance)
    support = np.flatnonzero(level.dual.coef)
    intercept = level.dual.take(np.flatnonzero(level.known)).intercept()
    return Machine(support, lifted[support], level.dual.coef[support], intercept)


class _Level:
    """A problem solved roughly on the rows near a coarser solution's margin.

    Only the `known` rows have an exact residual, and only their coefficients move.
    """

    def __init__(
        self, lifted: Floats, signs: Floats, costs: Floats, coarse: Machine, sums: Floats
    ) -> None:
        margins = signs * (sums + coarse.intercept)
        coef = _warm_start(margins, signs, costs, float(np.abs(coarse.weights).sum()) / 2)
        bounds = signs * costs
        self.signs = signs
        self.dual = Dual(lifted, np.minimum(bounds, 0), np.maximum(bounds, 0), coef, signs.copy())
        self.known = np.zeros(len(signs), bool)
        self._spent, self._merges = 0.0, True
        nearest = np.argsort(np.abs(margins - 1))
        support = np.count_nonzero(coef)
        # The partly filled row of each class makes sure that something can rise and fall.
        edges = [np.where((signs == s) & (coef != 0), margins, -np.inf).argmax() for s in (-1, 1)]
        edges += [np.where((signs == s) & (coef == 0), margins, np.inf).argmin() for s in (-1, 1)]
        for band in BANDS:
            rows = np.union1d(nearest[: max(SMALLEST_BAND, int(band * support))], edges)
            self.take_in(rows, COARSE_TOLERANCE)

    def take_in(self, rows: Ints, tolerance: float) -> Dual:
        """Make `rows` known, and solve for all the known rows, which are returned."""
        dual, new = self.dual, rows[~self.known[rows]]
        support = np.flatnonzero(dual.coef)
        dual.residual[new] = self.signs[new] - self._sums(new, support)
        self.known[new] = True
        known = np.flatnonzero(self.known)
        part = dual.take(known)
        # libsvm computes a kernel row for each support vector: never spend much more than that.
        count, width = dual.lifted.shape
        allowed = FREE_STEPS + count * len(support) * (width + 20) / STEP_COST
        budget = Budget(max(allowed - self._spent, FREE_STEPS))
        self._spent += budget.steps
        optimise(part, tolerance, budget)
        self._spent -= budget.steps
        dual.coef[known], dual.residual[known] = part.coef, part.residual
        return part

    def _sums(self, at: Ints, support: Ints) -> Floats:
        rows = RbfRows(self.dual.lifted[at])
        terms = self.dual.lifted[support], self.dual.coef[support]
        if self._merges and len(at) >= MERGE_FOR_ROWS:
            if merged := merge(*terms):
                return merged.sums(rows, *terms)
            self._merges = False
        return rows.sums(*terms)


def _check_every_row(level: _Level, expansion: Expansion, tolerance: float) -> None:
    """Take in every row that a bound cannot show to be optimal, until none is left."""
    dual = level.dual
    part = level.take_in(np.flatnonzero(dual.coef), COARSE_TOLERANCE)
    support = np.flatnonzero(dual.coef)
    # Every support vector is known, so the residuals hold the norm of the sum.
    norm = abs(float(dual.coef[support] @ (level.signs - dual.residual)[support])) ** 0.5
    sums, error = expansion.sums(dual.lifted[support], dual.coef[support], 1.01 * norm)
    solved = False
    while True:
        rising, falling = part.sides()
        residual = level.signs - sums
        # An unknown row has a zero coefficient: a positive can only rise, a negative only fall.
        doubt = np.where(
            level.signs > 0, residual + error > rising.max(), residual - error < falling.min()
        )
        suspects = np.flatnonzero(doubt & ~level.known)
        if solved and not len(suspects):
            return
        before = dual.coef.copy()
        part, solved = level.take_in(suspects, tolerance), True
        moved, rest = np.flatnonzero(dual.coef != before), ~level.known
        change = (dual.coef - before)[moved]
        sums[rest] += RbfRows(dual.lifted[rest]).sums(dual.lifted[moved], change)


def _coarse(lifted: Floats, signs: Floats, costs: Floats) -> Machine:
    """A rough solution on a random part of each class, its costs raised to stand for the whole."""
    random = np.random.default_rng(0)
    samples, raised = [], []
    for sign in (-1, 1):
        members = np.flatnonzero(signs == sign)
        kept = random.permutation(members)[: max(len(members) // THINNING, COARSEST // 3)]
        samples.append(kept)
        raised.append(costs[kept] * costs[members].sum() / costs[kept].sum())
    sample = np.concatenate(samples)
    lifted, signs, costs = lifted[sample], signs[sample], np.concatenate(raised)
    if len(sample) > COARSEST:
        return solve(lifted, signs, costs, COARSE_TOLERANCE)
    model = SVC(gamma=1.0, tol=COARSE_TOLERANCE, max_iter=20 * len(signs))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(lifted[:, :-2], signs, sample_weight=costs)
    support = model.support_
    return Machine(support, lifted[support], model.dual_coef_[0], float(model.intercept_[0]))


def _warm_start(margins: Floats, signs: Floats, costs: Floats, mass: float) -> Floats:
    """Fill the rows of lowest margin, to the same mass in each class so that the sum is zero."""
    coef = np.zeros(len(signs))
    mass = min(mass, costs[signs < 0].sum(), costs[signs > 0].sum())
    for sign in (-1, 1):
        members = np.flatnonzero(signs == sign)
        members = members[np.argsort(margins[members])]
        before = np.cumsum(costs[members]) - costs[members]
        coef[members] = sign * np.clip(mass - before, 0, costs[members])
    return coef
