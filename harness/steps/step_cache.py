from harness.steps.training import ReusePolicy, seed_globals

__all__ = ["ReusePolicy", "seed_globals"]
