from harness.steps.prepare import CategoryEncoder, level_codes

__all__ = ["CategoryEncoder", "level_codes"]
