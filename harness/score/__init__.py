"""Metrics, thresholds and comparisons: arrays in, dataclasses out."""

from harness.score.run import Scored, score_run
from harness.score.settings import ScoreSettings

__all__ = ["ScoreSettings", "Scored", "score_run"]
