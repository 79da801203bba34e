from dataclasses import dataclass
from typing import Any

from torch import Tensor

from drr.core.modality import Batch, Probe
from drr.signals.base import Signal


@dataclass
class _Probing(Signal):
    """Asks the victim once more about each input, as a probe has altered it."""

    probe: Probe

    def opinions(self, batch: Batch[Any]) -> dict[str, Tensor]:
        return dict.fromkeys(self.score(batch), batch.decision.label(self._probed(batch)))

    def _probed(self, batch: Batch[Any]) -> Tensor:
        return batch.once(("probed", id(self.probe)), lambda: batch.ask(self.probe(batch)))

    def _distance(self, batch: Batch[Any]) -> Tensor:
        return (self._probed(batch) - batch.logits).norm(dim=1)

    def _lead_lost(self, batch: Batch[Any]) -> Tensor:
        return batch.lead(batch.logits) - batch.lead(self._probed(batch))


@dataclass
class Sensitivity(_Probing):
    """The L2 distance that the victim's logits move under a probe."""

    name: str = "sensitivity"

    def score(self, batch: Batch[Any]) -> dict[str, Tensor]:
        return {self.name: self._distance(batch)}


@dataclass
class Fragility(_Probing):
    """How much of its lead the victim's label loses under a probe.

    Unlike `Sensitivity` it has a sign: removing mere noise helps the label as often as it hurts.
    """

    name: str = "fragility"

    def score(self, batch: Batch[Any]) -> dict[str, Tensor]:
        return {self.name: self._lead_lost(batch)}


@dataclass
class Instability(_Probing):
    """Both measures for one query: `instability` is the distance that the logits move, `fragility` the lead lost."""

    def score(self, batch: Batch[Any]) -> dict[str, Tensor]:
        return {"instability": self._distance(batch), "fragility": self._lead_lost(batch)}
