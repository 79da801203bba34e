from dataclasses import dataclass
from typing import Any

from torch import Tensor

from drr.labels import lead
from drr.modality import Batch
from drr.signals.base import Signal


@dataclass
class Margin(Signal):
    """The victim's second logit minus its first. Catches attacks that stop as soon as the label flips."""

    def score(self, batch: Batch[Any]) -> dict[str, Tensor]:
        return {"margin": -lead(batch.logits, batch.logits.argmax(1))}
