"""From scores to the cells of a result file."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import torch
from numpy.typing import ArrayLike

from drr import Guard, Result
from drr.core.fusion import Fusion
from drr.evaluation.metrics import auc, separation
from drr.guard import judge_of

Cell = dict[str, Any]


def cell(benign: ArrayLike, attacks: ArrayLike) -> Cell:
    """AUC with its interval, true positive rates and counts."""
    return {key: round(value, 4) for key, value in asdict(separation(benign, attacks)).items()}


def signal_study(guard: Guard, benign: Result, attacks: Result) -> Cell:
    """For each fused signal: its AUC alone, the guard's AUC without it, and its share of the attacks' scores."""
    fusion = judge_of(guard).detector.fusion
    names = [name for name, weight in fusion.weights.items() if weight]

    shares = fusion.shares({name: torch.from_numpy(attacks.signals[name]) for name in names}, _outcomes(attacks))
    study = {}
    for name in names:
        others = [other for other in names if other != name]
        study[name] = {
            "alone": round(auc(benign.signals[name], attacks.signals[name]), 4),
            "without": round(auc(_fused(fusion, benign, others), _fused(fusion, attacks, others)), 4)
            if others
            else 0.5,
            "share": round(float(shares[name].numpy() @ attacks.score / attacks.score.sum()), 4),
        }
    return study


def summed_auc(guard: Guard, benign: Result, attacks: Result) -> float:
    """Of the guard without its decisive signals, which shows what those cost on attacks that they are not for."""
    fusion = judge_of(guard).detector.fusion
    return round(
        auc(*(_fused(fusion, one, fusion.weights.keys() - fusion.decisive.keys()) for one in (benign, attacks))), 4
    )


def _fused(fusion: Fusion, result: Result, names: Iterable[str]) -> torch.Tensor:
    return fusion({name: torch.from_numpy(result.signals[name]) for name in names}, _outcomes(result))


def _outcomes(result: Result) -> torch.Tensor:
    """The recipes' victims have one softmax head, whose outcome is its label."""
    return torch.from_numpy(result.label)
