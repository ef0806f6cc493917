"""The nearest-neighbour classifier `FastKNN` and its exact search."""
