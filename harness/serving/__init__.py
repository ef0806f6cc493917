"""Export a fitted strategy, and score new rows with it."""
