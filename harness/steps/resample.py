from harness.steps.wrappers import SamplerStep

__all__ = ["SamplerStep"]
