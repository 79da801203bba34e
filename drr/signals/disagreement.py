from dataclasses import dataclass
from typing import Any

from torch import Tensor

from drr.core.modality import Batch, View
from drr.signals.base import Signal
from drr.signals.ridge import fit_ridge


@dataclass
class Disagreement(Signal):
    """A second opinion: how far a linear model of the view prefers another class to the victim's.

    It is fitted to the victim's logits, so it needs no labels and has an opinion on classes that `fit` never saw.
    An attack is tailored to the victim and moves an unrelated view much less.
    """

    view: View

    def observe(self, batch: Batch[Any]) -> Tensor:
        return batch.view(self.view).flatten(1)

    def fit(self, observed: Tensor, logits: Tensor) -> dict[str, Tensor]:
        weight, bias = fit_ridge(observed, logits)
        return {"weight": weight, "bias": bias}

    def score(self, batch: Batch[Any]) -> dict[str, Tensor]:
        return {"disagreement": -batch.lead(self._logits(batch))}

    def opinions(self, batch: Batch[Any]) -> dict[str, Tensor]:
        return {"disagreement": batch.decision.label(self._logits(batch))}

    def _logits(self, batch: Batch[Any]) -> Tensor:
        return self.observe(batch) @ self.state["weight"] + self.state["bias"]
