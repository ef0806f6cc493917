"""The linear support vector machine's solver, a primal-dual interior-point method.

Each Newton step solves a system with one equation for each feature, and a few dozen steps are
enough where libsvm takes hundreds of thousands of small ones.
"""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from harness.arrays import Floats
from harness.models.numerics import approximate_median

MAX_STEPS = 80
# If the optimal weights are zero, every row gets one score. libsvm stops just short of that, with
# a ranking that can still be of use, so a problem whose scores span less than this is left to it.
MIN_SCORE_RANGE = 0.1
BOUND_TOLERANCE = 1e-6  # a multiplier this near a bound, as a share of its cost, is set to it


def solve_linear(
    X: Floats, signs: Floats, costs: Floats, tolerance: float
) -> tuple[Floats, float] | None:
    """Each row's dual coefficient and the intercept, or None to leave the problem to libsvm.

    They meet libsvm's optimality conditions. `signs` are the labels as ±1; `costs` each row's C.
    """
    centre = approximate_median(X)
    rows = signs[:, None] * np.column_stack([X - centre, np.ones(len(X))])
    primal = np.zeros(rows.shape[1])
    # The multipliers and their room below the cost, then what each is complementary to: a margin's
    # excess over 1 and its shortfall.
    state = np.array([costs / 2, costs / 2, np.ones(len(X)), np.ones(len(X))])
    with np.errstate(all="ignore"):
        for _ in range(MAX_STEPS):
            try:
                _newton_step(rows, primal, state)
            except (LinAlgError, ValueError):
                return None
            if (state[:2] * state[2:] / costs).mean() > 1e-3 * tolerance:
                continue
            share = state[0] / costs
            share[share < BOUND_TOLERANCE], share[share > 1 - BOUND_TOLERANCE] = 0, 1
            coef = signs * costs * share
            free = (coef != 0) & (np.abs(coef) != costs)
            intercept = float(primal[-1] - primal[:-1] @ centre)
            margins = signs * (X @ (coef @ X) + intercept)
            violations = np.where(
                free, np.abs(margins - 1), np.where(coef, margins - 1, 1 - margins)
            )
            if np.ptp(signs * margins) < MIN_SCORE_RANGE:
                return None
            if violations.max() < tolerance / 2 and abs(coef.sum()) < tolerance * costs.min():
                return coef, intercept
    return None


def _newton_step(rows: Floats, primal: Floats, state: Floats) -> None:
    """Mehrotra's predictor and corrector, in place."""
    alpha, room, excess, shortfall = state
    penalised = np.append(np.ones(len(primal) - 1), 0)
    weight = 1 / (excess / alpha + shortfall / room)
    factor = cho_factor(rows.T @ (rows * weight[:, None]) + np.diag(penalised))
    dual_residual, margin_residual = alpha @ rows - penalised * primal, 1 - rows @ primal

    def direction(targets: Floats) -> tuple[Floats, Floats, float]:
        """The moves towards these products of the complementary pairs, and the longest step."""
        right_side = margin_residual + targets[0] / alpha - targets[1] / room
        primal_move = cho_solve(factor, dual_residual + (weight * right_side) @ rows)
        change = np.outer([1, -1], weight * (right_side - rows @ primal_move))
        move = np.vstack([change, (targets - state[2:] * change) / state[:2] - state[2:]])
        return primal_move, move, 1 / max(1.0, float((-move / state).max()) / 0.995)

    duality_gap = (state[:2] * state[2:]).mean()
    _, move, step = direction(np.zeros_like(state[:2]))
    tried = state + step * move
    target = duality_gap * ((tried[:2] * tried[2:]).mean() / duality_gap) ** 3
    primal_move, move, step = direction(target - move[:2] * move[2:])
    primal += step * primal_move
    state += step * move
