"""The support vector machine `FastSVC` and its solvers."""
