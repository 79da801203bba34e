import copy
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from drr.core.modality import Batch, Probe
from drr.signals.base import Signal


@dataclass
class _Probing(Signal):
    """Asks the victim once more about each input, as a probe has altered it."""

    probe: Probe
    gated: bool = field(default=False, kw_only=True)
    """Whether to ask only about inputs that the other signals doubt."""

    def suited_to(self, batch: Batch[Any]) -> Signal:
        suited = copy.copy(self)
        suited.probe = self.probe.suited_to(batch)
        return suited

    def score(self, batch: Batch[Any]) -> dict[str, Tensor]:
        return {} if self.gated else self._measure(batch)

    def follow_up(self, batch: Batch[Any]) -> dict[str, Tensor]:
        return self._measure(batch) if self.gated else {}

    def opinions(self, batch: Batch[Any]) -> dict[str, Tensor]:
        return dict.fromkeys(self._measure(batch), batch.decision.label(self._probed(batch)))

    @abstractmethod
    def _measure(self, batch: Batch[Any]) -> dict[str, Tensor]: ...

    def _probed(self, batch: Batch[Any]) -> Tensor:
        def ask() -> Tensor:
            rows, copies = batch.doubtful if self.gated else range(len(batch)), self.probe(batch)
            return batch.ask_instead(rows, (copies[row] for row in rows))

        return batch.once(("probed", id(self.probe), self.gated), ask)

    def _distance(self, batch: Batch[Any]) -> Tensor:
        return (self._probed(batch) - batch.logits).norm(dim=1)

    def _lead_lost(self, batch: Batch[Any]) -> Tensor:
        return batch.lead(batch.logits) - batch.lead(self._probed(batch))


@dataclass
class Sensitivity(_Probing):
    """The L2 distance that the victim's logits move under a probe."""

    name: str = "sensitivity"

    def _measure(self, batch: Batch[Any]) -> dict[str, Tensor]:
        return {self.name: self._distance(batch)}


@dataclass
class Fragility(_Probing):
    """How much of its lead the victim's label loses under a probe.

    Unlike `Sensitivity` it has a sign: removing mere noise helps the label as often as it hurts.
    """

    name: str = "fragility"

    def _measure(self, batch: Batch[Any]) -> dict[str, Tensor]:
        return {self.name: self._lead_lost(batch)}


@dataclass
class Instability(_Probing):
    """Both measures for one query: `instability` is the distance that the logits move, `fragility` the lead lost."""

    def _measure(self, batch: Batch[Any]) -> dict[str, Tensor]:
        return {"instability": self._distance(batch), "fragility": self._lead_lost(batch)}
