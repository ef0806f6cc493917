"""Fit strategies on folds in worker processes, and cache their predictions."""
