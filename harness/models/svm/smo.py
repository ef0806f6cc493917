"""The dual of the RBF support vector machine on a fixed set of rows, solved in nested blocks.

A row's coefficient is its label (±1) times its multiplier, and lies between `low` and `high`.
Its residual is its label less the kernel sum. At the optimum no row that can rise has a larger
residual than a row that can fall, and the level that separates them is the intercept.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import daxpy

from harness.arrays import Floats, Ints
from harness.models.kernel import RbfRows, rbf_matrix

BLOCK = 512
SHRINK = 5
LARGEST_SUBSET = 16_000


class OverBudgetError(Exception):
    """The problem needs so many tiny steps that libsvm's compiled loop is the quicker way."""


@dataclass
class Budget:
    """The steps that a solver may still take."""

    steps: float


@dataclass
class Dual:
    """The rows of the dual problem, with their bounds, coefficients and residuals."""

    lifted: Floats
    low: Floats
    high: Floats
    coef: Floats
    residual: Floats

    def take(self, rows: Ints) -> "Dual":
        return Dual(*(values[rows] for values in vars(self).values()))

    def sides(self) -> tuple[Floats, Floats]:
        """The residuals of the rows that can rise (else -inf) and that can fall (else inf)."""
        return (
            np.where(self.coef < self.high, self.residual, -np.inf),
            np.where(self.coef > self.low, self.residual, np.inf),
        )

    def intercept(self) -> float:
        rising, falling = self.sides()
        free = np.isfinite(rising) & np.isfinite(falling)
        if free.any():
            return float(self.residual[free].mean())
        return float(rising.max() + falling.min()) / 2


def optimise(dual: Dual, tolerance: float, budget: Budget) -> None:
    """Bring `dual` to its optimum, in place, by solving ever smaller sets of its worst rows."""
    count = len(dual.coef)
    if count <= BLOCK:
        _pair_steps(dual, tolerance, budget)
        return
    rows = RbfRows(dual.lifted)
    size = min(count // SHRINK, LARGEST_SUBSET) if count > 2 * SHRINK * BLOCK else BLOCK
    moved = np.empty(0, np.intp)
    while True:
        rising, falling = dual.sides()
        gap = rising.max() - falling.min()
        if gap < tolerance:
            return
        chosen = _working_set(dual, rising, falling, moved, size)
        part = dual.take(chosen)
        if size == BLOCK:
            _pair_steps(part, max(0.8 * tolerance, 0.1 * gap), budget)
        else:  # the update below is dear, so go further before making it
            optimise(part, max(0.8 * tolerance, 0.002 * gap), budget)
        change = part.coef - dual.coef[chosen]
        moved = chosen[change != 0]
        if not len(moved):  # rounding leaves no step that helps
            raise OverBudgetError
        dual.coef[chosen] = part.coef
        dual.residual -= rows.sums(dual.lifted[moved], change[change != 0])


def _working_set(dual: Dual, rising: Floats, falling: Floats, moved: Ints, size: int) -> Ints:
    """The worst rows on each side, the free rows and the last movers, which stop zigzags."""
    half = size // 2
    worst = [np.argpartition(-rising, half)[:half], np.argpartition(falling, half)[:half]]
    free = np.flatnonzero(np.isfinite(rising) & np.isfinite(falling))
    return np.unique(
        np.concatenate([*worst, moved[:half], free if len(free) <= size else free[:0]])
    )


def _pair_steps(dual: Dual, tolerance: float, budget: Budget) -> None:
    """Sequential minimal optimisation with second-order choice of the pair, as in libsvm."""
    kernel = rbf_matrix(dual.lifted)
    reach: dict[int, Floats] = {}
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
        if i not in reach:
            reach[i] = np.maximum(2 - 2 * kernel[i], 1e-12) ** -0.5
        work *= reach[i]
        j = int(work.argmax())
        if work[j] <= 0:
            break
        room_i, room_j = high[i] - coef[i], coef[j] - low[j]
        step = min(float(work[j] * reach[i][j]), room_i, room_j)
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
        raise OverBudgetError
