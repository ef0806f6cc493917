"""The decision tree `FastTree` and its builder."""
