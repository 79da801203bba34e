from dataclasses import dataclass
from typing import Any

from torch import Tensor

from drr.modality import Batch, Probe
from drr.signals.base import Signal


@dataclass
class Sensitivity(Signal):
    """The L2 distance that the victim's logits move under a probe. Costs one query per input."""

    probe: Probe
    name: str = "sensitivity"

    def score(self, batch: Batch[Any]) -> dict[str, Tensor]:
        return {self.name: (batch.ask(self.probe(batch)) - batch.logits).norm(dim=1)}
