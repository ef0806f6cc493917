"""Fit strategies on folds in guarded workers, and store their scores."""
