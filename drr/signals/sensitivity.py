from dataclasses import dataclass
from typing import Any

from torch import Tensor

from drr.labels import lead
from drr.modality import Batch, Probe
from drr.signals.base import Signal


@dataclass
class Sensitivity(Signal):
    """The L2 distance that the victim's logits move under a probe. Costs one query per input."""

    probe: Probe
    name: str = "sensitivity"

    def score(self, batch: Batch[Any]) -> dict[str, Tensor]:
        return {self.name: (batch.ask(self.probe(batch)) - batch.logits).norm(dim=1)}


@dataclass
class Fragility(Signal):
    """How much of its lead the victim's label loses under a probe. Costs one query per input.

    Unlike `Sensitivity` it has a sign: removing mere noise helps the label as often as it hurts.
    """

    probe: Probe
    name: str = "fragility"

    def score(self, batch: Batch[Any]) -> dict[str, Tensor]:
        labels = batch.logits.argmax(1)
        return {self.name: lead(batch.logits, labels) - lead(batch.ask(self.probe(batch)), labels)}
