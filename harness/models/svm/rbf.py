"""The RBF support vector machine's solver: on a subsample first, then checked on every row.

The subsamples only choose the starting point and the rows to solve first. The result is exact
because `_check_every_row` holds each row to libsvm's optimality (KKT) conditions. The dual problem
is solved by sequential minimal optimisation (SMO) on nested working sets.
"""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import daxpy
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from harness.arrays import Floats, Ints, chunks, distinct
from harness.models.svm.kernel import (
    RbfEvaluator,
    TaylorApproximation,
    linear_dependencies,
    rbf_matrix,
    reduce_centres,
)

MAX_LIBSVM_ROWS = 1500  # libsvm solves a subsample of up to this many rows
SUBSAMPLE_RATIO = 4  # each subsample is this many times smaller
COARSE_TOLERANCE = 0.05
BANDS = (0.6, 1.6)  # rows nearest the margin, as multiples of the support vectors
MIN_BAND_ROWS = 1000
REDUCE_MIN_ROWS = 12_000  # reducing costs as much as the sums of about 3,000 rows
# A step in NumPy takes as long as libsvm spends on this many terms of a kernel value.
STEP_COST = 10_000
# Each subsample may take this many steps whatever its size, as they cost about 50 ms.
MIN_STEPS = 5000
SMO_ROWS = 512  # the most rows that SMO solves on a full kernel matrix
WORKING_SET_RATIO = 5  # a working set is this many times smaller than its problem
MAX_WORKING_SET = 16_000
CACHED_ROWS = 4096  # a copy of so many stays in the CPU cache


@dataclass(frozen=True)
class SvmSolution:
    """A fitted SVM: support vectors (positions and augmented rows), coefficients and intercept."""

    support: Ints
    centres: Floats
    weights: Floats
    intercept: float


def solve_rbf(augmented: Floats, signs: Floats, costs: Floats, tolerance: float) -> SvmSolution:
    """The optimum, to within `tolerance`. May raise `TooManyStepsError`.

    `signs` are the labels as ±1, and `costs` each row's C.
    """
    coarse = _solve_subsample(augmented, signs, costs)
    taylor = TaylorApproximation(augmented)
    terms = coarse.centres, coarse.weights
    norm = abs(float(coarse.weights @ RbfEvaluator(coarse.centres).sums(*terms))) ** 0.5
    sums, error = taylor.sums(*terms, norm)
    unbounded = np.isinf(error)
    sums[unbounded] = RbfEvaluator(augmented[unbounded]).sums(*terms)
    problem = _ActiveSet(augmented, signs, costs, coarse, sums)
    _check_every_row(problem, taylor, tolerance)
    support = np.flatnonzero(problem.dual.coef)
    intercept = problem.dual.take(np.flatnonzero(problem.active)).intercept()
    return SvmSolution(support, augmented[support], problem.dual.coef[support], intercept)


class _ActiveSet:
    """A dual problem of which only the `active` rows are optimised and have an exact residual.

    It starts roughly solved on the rows near the margin of the `coarse` solution.
    """

    def __init__(
        self, augmented: Floats, signs: Floats, costs: Floats, coarse: SvmSolution, sums: Floats
    ) -> None:
        margins = signs * (sums + coarse.intercept)
        coef = _warm_start(margins, signs, costs, float(np.abs(coarse.weights).sum()) / 2)
        bounds = signs * costs
        self.signs = signs
        self.dual = DualProblem(
            augmented, np.minimum(bounds, 0), np.maximum(bounds, 0), coef, signs.copy()
        )
        self.active = np.zeros(len(signs), bool)
        self._steps_used, self._reducible = 0.0, True
        nearest = np.argsort(np.abs(margins - 1))
        support = np.count_nonzero(coef)
        # Each class's rows at the warm start's edge make sure that something can rise and fall.
        edges = [np.where((signs == s) & (coef != 0), margins, -np.inf).argmax() for s in (-1, 1)]
        edges += [np.where((signs == s) & (coef == 0), margins, np.inf).argmin() for s in (-1, 1)]
        for band in BANDS:
            rows = distinct(np.append(nearest[: max(MIN_BAND_ROWS, int(band * support))], edges))
            self.activate(rows, COARSE_TOLERANCE)

    def activate(self, rows: Ints, tolerance: float) -> "DualProblem":
        """Make `rows` active, then solve and return the problem of all the active rows."""
        dual, new = self.dual, rows[~self.active[rows]]
        support = np.flatnonzero(dual.coef)
        dual.residual[new] = self.signs[new] - self._sums(new, support)
        self.active[new] = True
        active = np.flatnonzero(self.active)
        part = dual.take(active)
        # libsvm computes a kernel row for each support vector: never spend much more than that.
        count, width = dual.augmented.shape
        allowed = MIN_STEPS + count * len(support) * (width + 20) / STEP_COST
        budget = StepBudget(max(allowed - self._steps_used, MIN_STEPS))
        self._steps_used += budget.steps
        optimise(part, tolerance, budget)
        self._steps_used -= budget.steps
        dual.coef[active], dual.residual[active] = part.coef, part.residual
        return part

    def _sums(self, at: Ints, support: Ints) -> Floats:
        """The kernel sums at some rows, from fewer centres and rows where those span the rest."""
        augmented = self.dual.augmented
        rows, terms = augmented[at], (augmented[support], self.dual.coef[support])
        reduced = None
        if self._reducible and len(at) >= REDUCE_MIN_ROWS:
            reduced = reduce_centres(*terms)
            self._reducible = reduced is not None
        if reduced is None:
            return RbfEvaluator(rows).sums(*terms)
        sums, dependencies = np.zeros(len(at)), list(linear_dependencies(rows, self.signs[at]))
        direct = np.ones(len(at), bool)
        for _, rest, _ in dependencies:
            direct[rest] = False
        sums[direct] = reduced.sums(RbfEvaluator(rows[direct]), *terms)
        for basis, rest, combinations in dependencies:
            sums[rest] = sums[basis] @ combinations
        return sums


def _check_every_row(problem: _ActiveSet, taylor: TaylorApproximation, tolerance: float) -> None:
    """Activate every row that a bound cannot show to be optimal, until none is left."""
    dual = problem.dual
    part = problem.activate(np.flatnonzero(dual.coef), COARSE_TOLERANCE)
    support = np.flatnonzero(dual.coef)
    # Every support vector is active, so the residuals hold the norm of the sum.
    norm = abs(float(dual.coef[support] @ (problem.signs - dual.residual)[support])) ** 0.5
    sums, error = taylor.sums(dual.augmented[support], dual.coef[support], 1.01 * norm)
    solved = False
    while True:
        rising, falling = part.movable_residuals()
        residual = problem.signs - sums
        # An inactive row has a zero coefficient: a positive can only rise, a negative only fall.
        may_violate = np.where(
            problem.signs > 0, residual + error > rising.max(), residual - error < falling.min()
        )
        candidates = np.flatnonzero(may_violate & ~problem.active)
        if solved and not len(candidates):
            return
        before = dual.coef.copy()
        part, solved = problem.activate(candidates, tolerance), True
        moved, rest = np.flatnonzero(dual.coef != before), np.flatnonzero(~problem.active)
        terms = dual.augmented[moved], (dual.coef - before)[moved]
        for chunk in chunks(len(rest) if len(moved) else 0, CACHED_ROWS):
            sums[rest[chunk]] += RbfEvaluator(dual.augmented.take(rest[chunk], 0)).sums(*terms)


def _solve_subsample(augmented: Floats, signs: Floats, costs: Floats) -> SvmSolution:
    """A rough solution on a subsample of each class, with its costs scaled up to the whole."""
    random = np.random.default_rng(0)
    samples, scaled_costs = [], []
    for sign in (-1, 1):
        members = np.flatnonzero(signs == sign)
        count = max(len(members) // SUBSAMPLE_RATIO, MAX_LIBSVM_ROWS // 3)
        kept = random.permutation(members)[:count]
        samples.append(kept)
        scaled_costs.append(costs[kept] * costs[members].sum() / costs[kept].sum())
    sample = np.concatenate(samples)
    augmented, signs, costs = augmented[sample], signs[sample], np.concatenate(scaled_costs)
    if len(sample) > MAX_LIBSVM_ROWS:
        return solve_rbf(augmented, signs, costs, COARSE_TOLERANCE)
    model = SVC(gamma=1.0, tol=COARSE_TOLERANCE, max_iter=20 * len(signs))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(augmented[:, :-2], signs, sample_weight=costs)
    support = model.support_
    return SvmSolution(support, augmented[support], model.dual_coef_[0], float(model.intercept_[0]))


def _warm_start(margins: Floats, signs: Floats, costs: Floats, total: float) -> Floats:
    """Starting coefficients: each class's rows of lowest margin, at their bound up to `total`.

    Both classes get the same total, so that the coefficients sum to zero.
    """
    coef = np.zeros(len(signs))
    total = min(total, costs[signs < 0].sum(), costs[signs > 0].sum())
    for sign in (-1, 1):
        members = np.flatnonzero(signs == sign)
        members = members[np.argsort(margins[members])]
        before = np.cumsum(costs[members]) - costs[members]
        coef[members] = sign * np.clip(total - before, 0, costs[members])
    return coef


class TooManyStepsError(Exception):
    """An error that says libsvm's compiled loop would be faster, as the steps are many and tiny."""


@dataclass
class StepBudget:
    """The number of steps that the solver may still take."""

    steps: float


@dataclass
class DualProblem:
    """The SVM's dual problem on some rows, with its current solution.

    A row's `coef` is its label (±1) times its Lagrange multiplier, and lies between `low` and
    `high`. Its `residual` is its label less the kernel sum. At the optimum no row whose coefficient
    can rise has a larger residual than one whose coefficient can fall, and the value that separates
    them is the intercept.
    """

    augmented: Floats
    low: Floats
    high: Floats
    coef: Floats
    residual: Floats

    def take(self, rows: Ints) -> "DualProblem":
        return DualProblem(*(values[rows] for values in vars(self).values()))

    def movable_residuals(self) -> tuple[Floats, Floats]:
        """The residuals of the rows that can rise (else -inf) and that can fall (else inf)."""
        return (
            np.where(self.coef < self.high, self.residual, -np.inf),
            np.where(self.coef > self.low, self.residual, np.inf),
        )

    def intercept(self) -> float:
        rising, falling = self.movable_residuals()
        free = np.isfinite(rising) & np.isfinite(falling)
        if free.any():
            return float(self.residual[free].mean())
        return float(rising.max() + falling.min()) / 2


def optimise(dual: DualProblem, tolerance: float, budget: StepBudget) -> None:
    """Solve `dual` in place, through ever smaller working sets of its worst violators."""
    count = len(dual.coef)
    if count <= SMO_ROWS:
        _smo(dual, tolerance, budget)
        return
    rows = RbfEvaluator(dual.augmented)
    nested = count > 2 * WORKING_SET_RATIO * SMO_ROWS
    size = min(count // WORKING_SET_RATIO, MAX_WORKING_SET) if nested else SMO_ROWS
    moved = np.empty(0, np.intp)
    while True:
        rising, falling = dual.movable_residuals()
        violation = rising.max() - falling.min()
        if violation < tolerance:
            return
        chosen = _working_set(rising, falling, moved, size)
        part = dual.take(chosen)
        if not nested:
            _smo(part, max(0.8 * tolerance, 0.1 * violation), budget)
        else:  # the update below is costly, so go further before making it
            optimise(part, max(0.8 * tolerance, 0.002 * violation), budget)
        change = part.coef - dual.coef[chosen]
        moved = chosen[change != 0]
        if not len(moved):  # rounding leaves no step that helps
            raise TooManyStepsError
        dual.coef[chosen] = part.coef
        dual.residual -= rows.sums(dual.augmented[moved], change[change != 0])


def _working_set(rising: Floats, falling: Floats, moved: Ints, size: int) -> Ints:
    """The worst violators on each side, with the free and last moved rows against zigzagging."""
    half = size // 2
    worst = [np.argpartition(-rising, half)[:half], np.argpartition(falling, half)[:half]]
    free = np.flatnonzero(np.isfinite(rising) & np.isfinite(falling))
    return distinct(np.concatenate([*worst, moved[:half], free if len(free) <= size else free[:0]]))


def _smo(dual: DualProblem, tolerance: float, budget: StepBudget) -> None:
    """Sequential minimal optimisation with second-order choice of the pair, as in libsvm."""
    kernel = rbf_matrix(dual.augmented)
    inverse_distance: dict[int, Floats] = {}
    coef, low, high = dual.coef.tolist(), dual.low.tolist(), dual.high.tolist()
    residual = dual.residual
    no_rise = np.where(dual.coef < dual.high, 0, -np.inf)
    no_fall = np.where(dual.coef > dual.low, 0, -np.inf)
    work = np.empty(len(coef))
    steps = 0
    while steps < 4 * len(coef):
        i = int(np.add(residual, no_rise, out=work).argmax())
        top = work[i]
        np.subtract(no_fall, residual, out=work)
        work += top
        if steps % 8 == 0 and work.max() < tolerance:
            break
        if i not in inverse_distance:
            inverse_distance[i] = np.maximum(2 - 2 * kernel[i], 1e-12) ** -0.5
        work *= inverse_distance[i]
        j = int(work.argmax())
        if work[j] <= 0:
            break
        room_i, room_j = high[i] - coef[i], coef[j] - low[j]
        step = min(float(work[j] * inverse_distance[i][j]), room_i, room_j)
        coef[i] = high[i] if step == room_i else coef[i] + step
        coef[j] = low[j] if step == room_j else coef[j] - step
        no_fall[i] = no_rise[j] = 0
        if step == room_i:
            no_rise[i] = -np.inf
        if step == room_j:
            no_fall[j] = -np.inf
        daxpy(kernel[i], residual, a=-step)
        daxpy(kernel[j], residual, a=step)
        steps += 1
    dual.coef[:] = coef
    budget.steps -= steps + 100
    if budget.steps < 0:
        raise TooManyStepsError
