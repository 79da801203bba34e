"""Training the guard's own small networks."""

from drr.training.loop import Schedule, has_bfloat16, seeded, train

__all__ = ["Schedule", "has_bfloat16", "seeded", "train"]
