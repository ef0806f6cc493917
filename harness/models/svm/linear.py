"""The linear support vector machine, by a primal-dual interior-point method.

Each Newton step solves a system only as large as a row is wide, and a few dozen are enough where
libsvm takes hundreds of thousands of small ones.
"""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from harness.arrays import Floats
from harness.models.kernel import middle

MOST_STEPS = 80
# Where no plane beats none, the optimum gives every row one score. libsvm stops just short of it,
# with an order that can still be of use, so such a problem is left to libsvm.
FLAT = 0.1
CLOSE = 1e-6  # a multiplier this near a bound, as a share of its cost, is put on it


def solve_linear(
    X: Floats, signs: Floats, costs: Floats, tolerance: float
) -> tuple[Floats, float] | None:
    """Each row's coefficient and the intercept, which meet libsvm's conditions, or None."""
    centre = middle(X)
    rows = signs[:, None] * np.column_stack([X - centre, np.ones(len(X))])
    plane = np.zeros(rows.shape[1])
    # The multipliers and their room below the cost, then what each is complementary to: a margin's
    # excess over 1 and its shortfall.
    state = np.array([costs / 2, costs / 2, np.ones(len(X)), np.ones(len(X))])
    with np.errstate(all="ignore"):
        for _ in range(MOST_STEPS):
            try:
                _newton_step(rows, plane, state)
            except (LinAlgError, ValueError):
                return None
            if (state[:2] * state[2:] / costs).mean() > 1e-3 * tolerance:
                continue
            share = state[0] / costs
            coef = signs * costs * np.where(share < CLOSE, 0, np.where(share > 1 - CLOSE, 1, share))
            free = (coef != 0) & (np.abs(coef) != costs)
            intercept = float(plane[-1] - plane[:-1] @ centre)
            margins = signs * (X @ (coef @ X) + intercept)
            worst = np.where(free, np.abs(margins - 1), np.where(coef, margins - 1, 1 - margins))
            if np.ptp(signs * margins) < FLAT:
                return None
            if worst.max() < tolerance / 2 and abs(coef.sum()) < tolerance * costs.min():
                return coef, intercept
    return None


def _newton_step(rows: Floats, plane: Floats, state: Floats) -> None:
    """Mehrotra's predictor and corrector, in place."""
    alpha, room, excess, shortfall = state
    penalised = np.append(np.ones(len(plane) - 1), 0)
    weight = 1 / (excess / alpha + shortfall / room)
    factor = cho_factor(rows.T @ (rows * weight[:, None]) + np.diag(penalised))
    unbalanced, missing = alpha @ rows - penalised * plane, 1 - rows @ plane

    def direction(targets: Floats) -> tuple[Floats, Floats, float]:
        """The moves towards these products of the complementary pairs, and the longest step."""
        pull = missing + targets[0] / alpha - targets[1] / room
        turn = cho_solve(factor, unbalanced + (weight * pull) @ rows)
        change = np.outer([1, -1], weight * (pull - rows @ turn))
        move = np.vstack([change, (targets - state[2:] * change) / state[:2] - state[2:]])
        return turn, move, 1 / max(1.0, float((-move / state).max()) / 0.995)

    gap = (state[:2] * state[2:]).mean()
    _, move, step = direction(np.zeros_like(state[:2]))
    tried = state + step * move
    target = gap * ((tried[:2] * tried[2:]).mean() / gap) ** 3
    turn, move, step = direction(target - move[:2] * move[2:])
    plane += step * turn
    state += step * move
