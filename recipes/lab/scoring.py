"""From scores to the cells of a result file."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import torch
from numpy.typing import ArrayLike

from drr import Guard, Result
from drr.metrics import auc, separation

Cell = dict[str, Any]


def cell(benign: ArrayLike, attacks: ArrayLike) -> Cell:
    """AUC with its interval, true positive rates and counts."""
    return {key: round(value, 4) for key, value in asdict(separation(benign, attacks)).items()}


def signal_study(guard: Guard, benign: Result, attacks: Result) -> Cell:
    """For each fused signal: its AUC alone, the guard's AUC without it, and its share of the attacks' scores."""
    fusion = guard.detector.fusion
    names = [name for name, weight in fusion.weights.items() if weight]

    def fused(result: Result, kept: list[str]) -> torch.Tensor:
        signals: Mapping[str, torch.Tensor] = {name: torch.from_numpy(result.signals[name]) for name in kept}
        return fusion(signals)

    study = {}
    for name in names:
        others = [other for other in names if other != name]
        study[name] = {
            "alone": round(auc(benign.signals[name], attacks.signals[name]), 4),
            "without": round(auc(fused(benign, others), fused(attacks, others)), 4) if others else 0.5,
            "share": round(float(fused(attacks, [name]).sum() / attacks.score.sum()), 4),
        }
    return study
