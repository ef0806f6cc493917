"""One module for each command of `python -m harness`, each with a `main`."""
