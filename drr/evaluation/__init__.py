"""Measuring a guard on one's own benign inputs and attacks."""

from drr.evaluation.measuring import evaluate
from drr.evaluation.outcome import AttackOutcome, Evaluation, Rate

__all__ = ["AttackOutcome", "Evaluation", "Rate", "evaluate"]
