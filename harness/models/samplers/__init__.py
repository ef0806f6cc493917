"""Over-samplers and under-samplers with imbalanced-learn's interface."""
