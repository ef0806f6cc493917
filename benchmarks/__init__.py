"""Timings, as ratios from one run on one machine. See docs/performance.md."""
