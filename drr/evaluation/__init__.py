"""Measuring a guard on one's own inputs. `drr.evaluate` and `guard.audit` are the ways in."""

from drr.evaluation.findings import AttackOutcome, Rate
from drr.evaluation.outcome import Evaluation

__all__ = ["AttackOutcome", "Evaluation", "Rate"]
