from dataclasses import dataclass
from typing import Any

from torch import Tensor

from drr.core.modality import Batch
from drr.signals.base import Signal


@dataclass
class Margin(Signal):
    """Minus the lead of the victim's label. Catches attacks that stop as soon as the label flips."""

    needs_scores = True

    def score(self, batch: Batch[Any]) -> dict[str, Tensor]:
        return {"margin": -batch.lead(batch.logits)}
