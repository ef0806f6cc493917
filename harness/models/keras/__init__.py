"""The neural network `KerasMLP` and its training loop."""
