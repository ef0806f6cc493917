"""Metrics, thresholds and comparisons: pure functions of the stored out-of-fold scores."""
