"""Noticing an attacker's search: many near-copies of one input (after Blacklight, Li et al. 2022)."""

from drr.monitoring.monitor import Monitor

__all__ = ["Monitor"]
