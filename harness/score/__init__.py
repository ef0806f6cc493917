"""Metrics, thresholds and comparisons: arrays in, dataclasses out."""

from harness.score.leaderboard import Leaderboard, score_run

__all__ = ["Leaderboard", "score_run"]
