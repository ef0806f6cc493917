"""Metrics, thresholds and confidence intervals, computed from out-of-fold predictions."""

from harness.score.leaderboard import Leaderboard, score_run

__all__ = ["Leaderboard", "score_run"]
